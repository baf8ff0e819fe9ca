//! `sys` and `time`.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use crate::Document;
use crate::error::{Cause, Error, Result};
use crate::eval::Interpreter;
use crate::value::{Bound, Module, Native, Value};

pub(crate) static SYS: Module = Module {
    functions: &[Native::new("exit", "code=None", exit)],
    source: &[include_str!("../../library/sys.py")],
    ..Module::new("sys", "Python's system module.")
};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) static TIME: Module = Module {
    functions: &[
        Native::new("perf_counter", "", |_, _| Ok(START.elapsed().as_secs_f64().into())),
        Native::new("monotonic", "", |_, _| Ok(START.elapsed().as_secs_f64().into())),
        Native::new("sleep", "seconds", |this, args| {
            let start = Instant::now();
            let seconds = this.float(&args["seconds"])?;
            while start.elapsed().as_secs_f64() < seconds {
                this.check_interrupt()?;
                std::thread::sleep(Duration::from_millis(1));
            }
            Ok(Value::None)
        }),
        Native::new("time", "", |_, _| {
            Ok(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64().into())
        }),
    ],
    ..Module::new("time", "Python's clocks.")
};

pub(super) fn exit(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let code = match args.some("code").map(|code| (code, code.as_int())) {
        None => 0,
        Some((_, Some(code))) => code as u8,
        Some((message, None)) => {
            let message = Document::of_prose(this.str(message)?);
            this.output.diagnose(&message);
            1
        }
    };
    Err(Error::new(Cause::Exit(code)))
}

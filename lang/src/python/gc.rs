//! `gc`.

use crate::error::raise;
use crate::eval::GC_DISABLED;
use crate::value::{Module, Native, Value};

pub(crate) static GC: Module = Module {
    functions: &[
        // Every collection is a full one, which covers each generation.
        Native::new("collect", "generation=2", |this, args| {
            if !(0..=2).contains(&this.index(&args["generation"])?) {
                raise!(ValueError, "the generation must be 0, 1 or 2");
            }
            Ok(this.collect_garbage()?.into())
        }),
        Native::new("enable", "", |this, _| {
            this.library.state.borrow_mut().remove(&GC_DISABLED.into()).map(|_| Value::None)
        }),
        Native::new("disable", "", |this, _| {
            this.library.state.borrow_mut().set_named(GC_DISABLED, true.into());
            Ok(Value::None)
        }),
        Native::new("isenabled", "", |this, _| {
            Ok(this.library.state.borrow().named(GC_DISABLED).is_none().into())
        }),
    ],
    ..Module::new("gc", "Python's garbage collector.")
};

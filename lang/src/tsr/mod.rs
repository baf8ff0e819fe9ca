//! The `tsr` module: the commands, as functions that a script can assert on.

mod explain;
mod raises;

pub(crate) use explain::traced;
use tsr_engine::{AccumulateTable, Column, Tolerance};

use crate::error::{Result, exception, raise};
use crate::eval::Interpreter;
use crate::show::Sameness;
use crate::value::{Arguments, Bound, Module, Native, Value};
use crate::{files, show};

pub(crate) static TSR: Module =
    Module { functions: FUNCTIONS, ..Module::new("tsr", "tsr's commands, as functions.") };

static FUNCTIONS: &[Native] = &[
    Native::new("compare", "function, *devices, rtol=None, atol=None", compare).help(
        "Calls function on each device. Your session does not change. The result has .agree, and \
         for each device [name].value, .error, .accumulate, .cause, .origin, .estimate, .uncertain, \
         .source, .hardware and .on_host.",
    ),
    Native::new("assert_same", "a, b, *, rtol=None, atol=None", assert_same).help(
        "Fails unless the shapes and the initialized elements are the same. It \
         fails too if no element is initialized in both.",
    ),
    Native::new("raises", "expected, *, match=None", raises::raises).help(
        "In `with`: fails unless the block raises that class, with a message in which the \
         pattern `match` is found. The exception is then its .value.",
    ),
    Native::new("sweep", "function, *devices", sweep).help(
        "Calls function on its tensors in other layouts and dtypes. The result has .agree, and \
         .cells, a dict from (device, layout, dtype or None) to the verdict.",
    ),
    Native::new("why", "x", explain::why)
        .help("Lists the ops that made x, and the rule behind each stride, dtype, size and copy."),
    Native::new("trace", "function, only=None", explain::trace).help(
        "Lists each op that function calls, with its layout, copies and accumulator. Your session \
         does not change. `only` is 'copies', 'formats', or a part of the name of an op or a layer.",
    ),
    Native::new("findings", "", explain::findings).help(
        "Returns the findings so far. Each has .kind, .message, .file, .line, .column, .story and \
         .remedy.",
    ),
    Native::new("load", "path, device=None", files::load_checkpoint).help(
        "Reads a .pt, .pth, .safetensors, .npy or .npz file, a sharded model or a folder of files, \
         onto the default device or another.",
    ),
    Native::new("save", "obj, path", files::save)
        .help("Writes a tensor or a dict of them, in the format that the path's extension names."),
    Native::new("uninitialized", "x", |this, args| {
        Ok(this.tensor(&args["x"])?.uninitialized()?.into())
    })
    .help(
        "Returns a bool tensor that is True where x is uninitialized, or was computed from \
         uninitialized elements.",
    ),
    Native::new("memory_format", "x", |this, args| {
        Ok(Value::MemoryFormat(this.tensor(&args["x"])?.memory_format()))
    })
    .help(
        "Returns the memory format that ops assume for x, as PyTorch's suggest_memory_format \
         does.",
    ),
    Native::new("acc_type", "dtype, device='cpu'", acc_type).help(
        "Returns the accumulator dtype that PyTorch declares. An op may use a different one.",
    ),
    Native::new("set", "**settings", set).help("Changes settings for the session, as %set does."),
];

fn tolerance(this: &mut Interpreter, args: &Bound) -> Result<Tolerance> {
    let mut tolerance = this.view.tolerance;
    for (name, part) in [("rtol", &mut tolerance.rtol), ("atol", &mut tolerance.atol)] {
        *part = args.some(name).map_or(Ok(*part), |given| this.float(given))?;
        if part.is_nan() || *part < 0.0 {
            raise!(ValueError, "{name} must not be negative");
        }
    }
    Ok(tolerance)
}

fn function<'a>(this: &Interpreter, value: &'a Value) -> Result<&'a Value> {
    let hint = || Some("pass `lambda: EXPR`, so that tsr can run it".to_owned());
    if this.is_callable(value) {
        Ok(value)
    } else {
        Err(value.is_not("a function").with_hint(hint()))
    }
}

fn columns(this: &mut Interpreter, args: &Bound) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for device in args
        .rest("devices")
        .iter()
        .flat_map(|devices| devices.items().unwrap_or(vec![devices.clone()]))
    {
        columns.extend(Column::parse_list(&this.str(&device)?)?);
    }
    Ok(columns)
}

fn sweep(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let function = function(this, &args["function"])?;
    let columns = columns(this, args)?;
    let call = |this: &mut Interpreter| this.call(function, Arguments::default());

    this.sweep(columns, &call).map(Value::object)
}

fn compare(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let function = function(this, &args["function"])?;
    let columns = columns(this, args)?;
    let columns = this.columns_or_default(columns)?;
    let tolerance = tolerance(this, args)?;
    let call = |this: &mut Interpreter| this.call(function, Arguments::default());
    this.side_by_side(&columns, tolerance, &call).map(Value::object)
}

fn assert_same(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let a = this.tensor(&args["a"])?;
    let b = this.tensor(&args["b"])?;
    let tolerance = tolerance(this, args)?;
    match show::sameness(&a, &b, tolerance)? {
        Sameness::Same(note) => {
            if let Some(note) = note.filter(|_| !this.output.is_captured()) {
                this.output.diagnose(&note);
            }
            Ok(Value::None)
        }
        Sameness::Different(message, details) => {
            Err(exception!(AssertionError, "{message}").with_details(details))
        }
    }
}

fn acc_type(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let Value::DType(dtype) = args["dtype"] else { return Err(args["dtype"].is_not("a dtype")) };
    let device = this.str(&args["device"])?;
    let kind = device.split(':').next().unwrap_or_default();
    let table = AccumulateTable::of(kind).ok_or_else(|| {
        exception!(
            ValueError,
            "PyTorch declares accumulate types for cpu, cuda, rocm, mps and xpu, and not for {kind}"
        )
    })?;
    table
        .get(dtype)
        .map(Value::DType)
        .ok_or_else(|| exception!(ValueError, "the table has no entry for {dtype}"))
}

fn set(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let mut settings = this.engine.settings();
    for (name, value) in args.keywords("settings") {
        settings.set(&name, &this.str(&value)?)?;
    }
    *this.engine.settings_mut() = settings;
    Ok(Value::None)
}

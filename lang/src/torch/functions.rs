//! The functions of `torch` that are not ops: settings, seeds and files.

use tsr_engine::{Device, PrintOptions, Settings};

use super::{generator, storage};
use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::files;
use crate::value::{Bound, Native, Value};

/// No float has more digits after its point.
const MAX_DIGITS: usize = 1074;

pub(super) static FUNCTIONS: &[Native] = &[
    Native::new("manual_seed", "seed", generator::manual_seed)
        .help("Seeds the random generator, which all devices share."),
    Native::new("get_rng_state", "", generator::get_state)
        .help("The generator's state, for set_rng_state."),
    Native::new("set_rng_state", "new_state", generator::set_state)
        .help("Restores a state from get_rng_state."),
    Native::new("get_default_dtype", "", |this, _| Ok(this.engine.settings().default_dtype.into()))
        .help("The dtype of new float tensors."),
    Native::new("set_default_dtype", "d", |this, args| match args["d"] {
        Value::DType(dtype)
            if this.engine.settings_mut().set("default_dtype", dtype.name()).is_ok() =>
        {
            Ok(Value::None)
        }
        _ => Err(args["d"].is_not("a float dtype")),
    })
    .help("Sets the dtype of new float tensors."),
    Native::new("get_default_device", "", |this, _| {
        Ok(Value::Device(this.engine.default_device().plain()))
    })
    .help("The device of new tensors."),
    Native::new("set_default_device", "device", |this, args| {
        let name = args.some("device").map_or(Ok("cpu".to_owned()), |device| this.str(device))?;
        let device = name.parse::<Device>()?.meant_beside(this.engine.default_device());
        this.engine.set_default_device(device);
        Ok(Value::None)
    })
    .help("Sets the device of new tensors."),
    Native::new(
        "set_printoptions",
        "precision=None, threshold=None, edgeitems=None, linewidth=None, \
         profile=None, sci_mode=None",
        set_printoptions,
    )
    .help("Sets how tensors are printed."),
    Native::new("initial_seed", "", |this, _| Ok(Value::Int(this.engine.seed().into())))
        .help("The last seed."),
    Native::new(
        "load",
        "f, map_location=None, pickle_module=?, *, weights_only=None, mmap=None",
        files::torch_load,
    )
    .help(
        "Reads a file that torch.save wrote. It runs no code, so objects of other classes become \
         placeholders.",
    ),
    Native::new("save", "obj, f, pickle_module=?, pickle_protocol=?", files::torch_save)
        .help("Writes tensors with their strides and shared storages, in dicts, lists and tuples."),
    Native::new("get_num_threads", "", |_, _| Ok(Value::Int(1)))
        .help("1, as tsr's results are always those of PyTorch on one thread."),
    Native::new("is_storage", "obj", |_, args| {
        Ok([storage::TYPED, storage::UNTYPED].contains(&args["obj"].class()).into())
    })
    .help("Whether obj is a storage."),
    Native::new("is_tensor", "obj", |_, args| Ok(args["obj"].tensor().is_ok().into()))
        .help("Whether obj is a tensor."),
    Native::new("is_inference_mode_enabled", "", |this, _| {
        Ok(this.engine.is_inference_mode().into())
    })
    .help("True under inference_mode."),
    Native::new("is_grad_enabled", "", |this, _| Ok(this.engine.is_grad_enabled().into()))
        .help("False under no_grad."),
    Native::new("use_deterministic_algorithms", "mode, *, warn_only=False", |this, args| {
        let settings = this.engine.settings_mut();
        (settings.deterministic, settings.warn_only) =
            (flag(&args["mode"])?, flag(&args["warn_only"])?);
        Ok(Value::None)
    })
    .help("Fills new memory with NaN, or with an integer type's greatest value."),
    Native::new("are_deterministic_algorithms_enabled", "", |this, _| {
        Ok(this.engine.settings().deterministic.into())
    })
    .help("Whether deterministic mode is on."),
    Native::new("is_deterministic_algorithms_warn_only_enabled", "", |this, _| {
        Ok(this.engine.settings().warn_only.into())
    })
    .help("Whether deterministic mode lets the ops run that it cannot make deterministic."),
    Native::new("get_deterministic_debug_mode", "", |this, _| {
        let Settings { deterministic, warn_only, .. } = this.engine.settings();
        Ok(Value::Int(if deterministic { 2 - i128::from(warn_only) } else { 0 }))
    })
    .help("0 if deterministic mode is off, 1 if it only warns, and 2 if it refuses."),
    Native::new("set_deterministic_debug_mode", "debug_mode", set_debug_mode)
        .help("Takes 0, 1 or 2; or 'default', 'warn' or 'error'."),
    Native::new("_assert", "condition, message", |this, args| {
        if this.truth(&args["condition"])? {
            return Ok(Value::None);
        }
        Err(Error::raising("AssertionError", vec![args["message"].clone()]))
    })
    .help("The assert statement, as a function."),
    Native::new("_assert_async", "input", |this, args| {
        args["input"].tensor()?;
        if !this.truth(&args["input"])? {
            raise!(RuntimeError, "the asserted element is zero");
        }
        Ok(Value::None)
    })
    .help("Fails unless the only element is not zero."),
    Native::new("set_memory_format_propagation", "enabled", |this, args| {
        this.engine.settings_mut().memory_format_propagation = flag(&args["enabled"])?;
        Ok(Value::None)
    })
    .help(
        "False makes copies contiguous, as before PyTorch 1.5. It was \
         proposed for PyTorch, and exists only in tsr.",
    ),
    Native::new("get_memory_format_propagation", "", |this, _| {
        Ok(this.engine.settings().memory_format_propagation.into())
    })
    .help("Whether copies keep their input's format. It exists only in tsr."),
];

fn set_printoptions(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let mut options = if args.some("profile").is_some() {
        PrintOptions::default()
    } else {
        this.view.print_options
    };
    match args.some("profile").map(Value::str).transpose()? {
        Some("short") => (options.precision, options.edge_items) = (2, 2),
        Some("full") => options.threshold = usize::MAX,
        _ => {}
    }
    for (name, option) in [
        ("precision", &mut options.precision),
        ("threshold", &mut options.threshold),
        ("edgeitems", &mut options.edge_items),
        ("linewidth", &mut options.line_width),
    ] {
        *option = args
            .some(name)
            .map_or(Ok(*option), |given| this.float(given).map(|given| given as usize))?;
    }
    if options.precision > MAX_DIGITS {
        raise!(ValueError, "the precision is at most {MAX_DIGITS}");
    }
    options.scientific = args.some("sci_mode").map(|mode| this.truth(mode)).transpose()?;
    this.view.print_options = options;
    Ok(Value::None)
}

fn set_debug_mode(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let level = match &args["debug_mode"] {
        Value::Str(name) => ["default", "warn", "error"].iter().position(|it| *it == &**name),
        Value::Int(level) => usize::try_from(*level).ok().filter(|&level| level <= 2),
        other => return Err(other.is_not("an int or a str")),
    };
    let Some(level) = level else { raise!(RuntimeError, "there is no such debug mode") };
    let settings = this.engine.settings_mut();
    (settings.deterministic, settings.warn_only) = (level > 0, level == 1);
    Ok(Value::None)
}

fn flag(value: &Value) -> Result<bool> {
    match value {
        Value::Bool(flag) => Ok(*flag),
        other => Err(other.is_not("a bool")),
    }
}

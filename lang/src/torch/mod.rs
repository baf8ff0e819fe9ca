//! The `torch` module. Its ops come from the engine's table; here is all the rest.

mod borrowed;
mod cuda;
mod generator;
mod storage;
mod testing;

use std::rc::Rc;

pub(crate) use borrowed::OWNERS_OF_OPS;
use ruff_python_ast::Operator;
use tsr_engine::{DType, Device, MemoryFormat, Namespace, PrintOptions};

use crate::error::{Result, raise};
use crate::eval::Interpreter;
use crate::files;
use crate::value::{Bound, Module, Native, Tuple, TupleKind, Value};

pub(crate) static TORCH: Module = Module {
    ops: Some(Namespace::Torch),
    functions: FUNCTIONS,
    values,
    source: &[
        include_str!("../../library/torch/modes.py"),
        include_str!("../../library/torch/dtypes.py"),
        include_str!("../../library/torch/namespaces.py"),
    ],
    ..Module::new("torch", "PyTorch's API, run by tsr's own engine.")
};

pub(crate) static FUNCTIONAL: Module = Module {
    ops: Some(Namespace::Functional),
    ..Module::new("torch.nn.functional", "The functions behind the layers.")
};

/// The methods of tensors that are written in the language.
pub(crate) static TENSOR: Module = Module {
    source: &[include_str!("../../library/torch/tensor.py")],
    ..Module::new("torch.Tensor", "")
};

pub(crate) static NN: Module = Module {
    values: |_| {
        vec![
            ("functional", Value::Module(&FUNCTIONAL)),
            ("init", Value::Module(&INIT)),
            ("utils", Value::Module(&NN_UTILS)),
            ("Parameter", Value::Class("torch.nn.Parameter")),
        ]
    },
    source: &[
        include_str!("../../library/nn/module.py"),
        include_str!("../../library/nn/containers.py"),
        include_str!("../../library/nn/linear.py"),
        include_str!("../../library/nn/convolution.py"),
        include_str!("../../library/nn/normalization.py"),
        include_str!("../../library/nn/stateless.py"),
        include_str!("../../library/nn/windows.py"),
        include_str!("../../library/nn/attention.py"),
    ],
    ..Module::new("torch.nn", "Layers.")
};

static INIT: Module = Module {
    source: &[include_str!("../../library/nn/init.py")],
    ..Module::new("torch.nn.init", "Ways to fill a parameter.")
};

static NN_UTILS: Module = Module {
    source: &[include_str!("../../library/nn/utils.py")],
    ..Module::new("torch.nn.utils", "Ways to limit gradients.")
};

static AUTOGRAD: Module = Module {
    source: &[
        include_str!("../../library/autograd/passes.py"),
        include_str!("../../library/autograd/function.py"),
        include_str!("../../library/autograd/gradcheck.py"),
    ],
    ..Module::new("torch.autograd", "Gradients.")
};

static OPTIM: Module = Module {
    source: &[include_str!("../../library/torch/optim.py")],
    ..Module::new("torch.optim", "Optimizers.")
};

static LINALG: Module =
    Module { ops: Some(Namespace::Linalg), ..Module::new("torch.linalg", "Norms of vectors.") };

static UTILS: Module = Module {
    values: |_| vec![("deterministic", Value::Module(&DETERMINISTIC))],
    ..Module::new("torch.utils", "Utilities.")
};

static DETERMINISTIC: Module = Module {
    values: |this| {
        vec![("fill_uninitialized_memory", this.engine.settings().fill_uninitialized_memory.into())]
    },
    ..Module::new("torch.utils.deterministic", "What deterministic mode does with new memory.")
};

/// No float has more digits after its point.
const MOST_DIGITS: usize = 1074;

const DTYPE_ALIASES: [(&str, DType); 9] = [
    ("half", DType::Float16),
    ("float", DType::Float32),
    ("double", DType::Float64),
    ("short", DType::Int16),
    ("int", DType::Int32),
    ("long", DType::Int64),
    ("chalf", DType::Complex32),
    ("cfloat", DType::Complex64),
    ("cdouble", DType::Complex128),
];

/// The dtype that `torch` has under `name`.
pub(crate) fn dtype_named(name: &str) -> Option<DType> {
    DType::from_name(name)
        .or(DTYPE_ALIASES.iter().find(|(alias, _)| *alias == name).map(|(_, dtype)| *dtype))
}

fn values(_: &Interpreter) -> Vec<(&'static str, Value)> {
    let dtypes = DType::ALL.iter().map(|&dtype| (dtype.name(), dtype)).chain(DTYPE_ALIASES);
    let mut values: Vec<_> = dtypes.map(|(name, dtype)| (name, Value::DType(dtype))).collect();
    values.extend(MemoryFormat::ALL.map(|format| (format.name(), Value::MemoryFormat(format))));
    values.extend([
        ("nn", Value::Module(&NN)),
        ("autograd", Value::Module(&AUTOGRAD)),
        ("optim", Value::Module(&OPTIM)),
        ("cuda", Value::Module(&cuda::CUDA)),
        ("testing", Value::Module(&testing::TESTING)),
        ("linalg", Value::Module(&LINALG)),
        ("Generator", Value::Class("torch.Generator")),
        ("utils", Value::Module(&UTILS)),
        ("Tensor", Value::Class("torch.Tensor")),
        ("Size", Value::Class("torch.Size")),
        ("device", Value::Class("torch.device")),
        ("dtype", Value::Class("torch.dtype")),
        ("memory_format", Value::Class("torch.memory_format")),
        ("inf", f64::INFINITY.into()),
        ("nan", f64::NAN.into()),
        ("pi", std::f64::consts::PI.into()),
        ("e", std::f64::consts::E.into()),
        ("__version__", concat!("2.16.0+tsr.", env!("CARGO_PKG_VERSION")).into()),
    ]);
    values
}

static FUNCTIONS: &[Native] = &[
    Native::new("manual_seed", "seed", generator::manual_seed)
        .help("Restarts the random generator, which every device shares."),
    Native::new("get_rng_state", "", generator::get_state).help("The generator's state, for set_rng_state."),
    Native::new("set_rng_state", "new_state", generator::set_state).help("Puts the generator back."),
    Native::new("get_default_dtype", "", |this, _| Ok(this.engine.settings().default_dtype.into()))
        .help("The dtype of new float tensors."),
    Native::new("set_default_dtype", "d", |this, args| match args["d"] {
        Value::DType(dtype) if this.engine.settings_mut().set("default_dtype", dtype.name()).is_ok() => Ok(Value::None),
        _ => Err(args["d"].is_not("a float dtype")),
    })
    .help("Sets the dtype of new float tensors."),
    Native::new("get_default_device", "", |this, _| Ok(Value::Device(this.engine.default_device().plain())))
        .help("The device of new tensors."),
    Native::new("set_default_device", "device", |this, args| {
        let name = args.some("device").map_or(Ok("cpu".to_owned()), |device| this.str(device))?;
        let device = name.parse::<tsr_engine::Device>()?.meant_beside(this.engine.default_device());
 this.engine.set_default_device(device);
        Ok(Value::None)
    })
    .help("Sets the device of new tensors."),
    Native::new(
        "set_printoptions",
        "precision=None, threshold=None, edgeitems=None, linewidth=None, profile=None, sci_mode=None",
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
    .help("Reads a file of torch.save. It runs nothing: other objects become placeholders."),
    Native::new("save", "obj, f, pickle_module=?, pickle_protocol=?", files::torch_save)
        .help("Writes tensors with their strides and shared storages, in dicts, lists and tuples."),
    Native::new("is_tensor", "obj", |_, args| Ok(args["obj"].tensor().is_ok().into()))
        .help("Whether obj is a tensor."),
Native::new("is_grad_enabled", "", |this, _| Ok(this.engine.is_grad_enabled().into()))
        .help("False under no_grad."),
    Native::new("use_deterministic_algorithms", "mode, *, warn_only=False", |this, args| {
        this.engine.settings_mut().deterministic = flag(&args["mode"])?;
        Ok(Value::None)
    })
    .help("Fills new memory with NaN, or with an integer type's greatest value."),
    Native::new("are_deterministic_algorithms_enabled", "", |this, _| {
        Ok(this.engine.settings().deterministic.into())
    })
    .help("Whether deterministic mode is on."),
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
    let mut options =
        if args.some("profile").is_some() { PrintOptions::default() } else { this.print_options };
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
    if options.precision > MOST_DIGITS {
        raise!(ValueError, "the precision is at most {MOST_DIGITS}");
    }
    options.scientific = args.some("sci_mode").map(|mode| this.truth(mode)).transpose()?;
    this.print_options = options;
    Ok(Value::None)
}

fn flag(value: &Value) -> Result<bool> {
    match value {
        Value::Bool(flag) => Ok(*flag),
        other => Err(other.is_not("a bool")),
    }
}

static CONSTRUCTORS: &[Native] = &[
    Native::new("torch.device", "type, index=None", device)
        .help("A device, from a name such as 'cuda:0'."),
    Native::new("torch.Size", "sizes=''", |this, args| {
        let items = this
            .collect(&args["sizes"])?
            .iter()
            .map(|size| Ok(Value::Int(this.index(size)?.into())))
            .collect::<Result<_>>()?;
        Ok(Value::Tuple(Rc::new(Tuple { items, kind: TupleKind::Size })))
    })
    .help("A shape."),
    Native::new("torch.Generator", "device='cpu'", generator::construct)
        .help("A source of random numbers."),
    Native::new("torch.nn.Parameter", "data, requires_grad=True", |this, args| {
        this.op("parameter", [args["data"].clone(), args["requires_grad"].clone()])
    })
    .help("A tensor that a layer learns."),
    Native::new("torch.Tensor", "*arguments, device=None", |this, args| {
        let dtype = this.engine.settings().default_dtype.into();
        this.call_library(
            &TORCH,
            "_legacy",
            [args["arguments"].clone(), dtype, args["device"].clone()],
        )
    })
    .help("From sizes, a tensor that nobody wrote; from a sequence, a tensor of its numbers."),
];

/// What calling each of `torch`'s classes does.
pub(crate) fn constructors() -> impl Iterator<Item = &'static Native> {
    CONSTRUCTORS.iter()
}

fn device(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let name = match &args["type"] {
        Value::Int(index) => format!("cuda:{index}"),
        named @ (Value::Str(_) | Value::Device(_)) => this.str(named)?,
        other => return Err(other.is_not("the name of a device")),
    };
    let index = args.some("index").map(|index| this.index(index)).transpose()?;
    Ok(Value::Device(
        index.map_or(name.clone(), |index| format!("{name}:{index}")).parse::<Device>()?,
    ))
}

pub(crate) static SIZE_METHODS: &[Native] = &[Native::new("numel", "self", |this, args| {
    this.fold(Operator::Mult, &Value::Int(1), &args["self"])
})];

pub(crate) static TENSOR_METHODS: &[Native] =
    &[Native::new("untyped_storage", "self", storage::untyped_storage)
        .help("The memory that this tensor and its views share.")];

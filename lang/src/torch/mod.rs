//! The `torch` module. Its ops come from the engine's table; here is all the rest.

mod autograd;
mod classes;
mod cuda;
mod functions;
mod generator;
mod mps;
mod nn;
mod storage;
mod testing;

use std::sync::LazyLock;

pub(crate) use classes::{CONSTRUCTORS, SIZE_METHODS, TENSOR_METHODS};
pub(crate) use nn::{FUNCTIONAL, NN};
pub(crate) use storage::prepare_set;
use tsr_engine::{DType, MemoryFormat, Namespace};

use crate::eval::Interpreter;
use crate::value::{Module, Native, Value};

pub(crate) static TORCH: Module = Module {
    functions: functions::FUNCTIONS,
    values,
    source: &[
        include_str!("../../library/torch/modes.py"),
        include_str!("../../library/torch/dtypes.py"),
        include_str!("../../library/torch/conversion.py"),
        include_str!("../../library/torch/aten.py"),
        include_str!("../../library/torch/namespaces.py"),
    ],
    ..Module::of_ops(Namespace::TORCH)
};

/// The methods of tensors that are written in the language.
pub(crate) static TENSOR: Module = Module {
    source: &[include_str!("../../library/torch/tensor.py")],
    ..Module::new("torch.Tensor", "")
};

static AMP: Module = Module {
    source: &[include_str!("../../library/torch/amp.py")],
    ..Module::new("torch.amp", "Training in mixed precision.")
};

static OPTIM: Module = Module {
    source: &[include_str!("../../library/torch/optim.py")],
    ..Module::new("torch.optim", "Optimizers.")
};

/// The submodules of `torch` that hold only ops, such as `linalg`, by their names.
static OP_MODULES: LazyLock<Vec<(&str, Module)>> = LazyLock::new(|| {
    let submodule = |&namespace: &Namespace| {
        let name = namespace.path().strip_prefix("torch.")?;
        let is_child = !name.contains('.') && namespace != Namespace::TENSOR;
        is_child.then(|| (name, Module::of_ops(namespace)))
    };
    Namespace::ALL.iter().filter_map(submodule).collect()
});

static SIGNAL: Module = Module {
    values: |_| vec![("windows", Value::Module(&WINDOWS))],
    ..Module::new("torch.signal", "Signal processing.")
};

static WINDOWS: Module = Module::of_ops(Namespace::WINDOWS);

// These two modules offer functions of `torch` once more.
static NATIVE: Module = Module {
    functions: &[Native::new("_get_privateuse1_backend_name", "", |_, _| {
        Ok("privateuseone".into())
    })],
    values: |this| again(this, &["is_grad_enabled"]),
    ..Module::new("torch._C", "The few names of PyTorch's core that scripts use.")
};

static RANDOM: Module = Module {
    values: |this| again(this, &["manual_seed", "initial_seed", "get_rng_state", "set_rng_state"]),
    ..Module::new("torch.random", "The default generator.")
};

fn again(this: &Interpreter, names: &[&'static str]) -> Vec<(&'static str, Value)> {
    names.iter().filter_map(|&name| Some((name, TORCH.get(this, name)?))).collect()
}

static UTILS: Module = Module {
    values: |_| {
        vec![("deterministic", Value::Module(&DETERMINISTIC)), ("hooks", Value::Module(&HOOKS))]
    },
    ..Module::new("torch.utils", "Utilities.")
};

static HOOKS: Module = Module {
    source: &[include_str!("../../library/torch/hooks.py")],
    ..Module::new("torch.utils.hooks", "The handles of hooks.")
};

static DETERMINISTIC: Module = Module {
    values: |this| {
        vec![("fill_uninitialized_memory", this.engine.settings().fill_uninitialized_memory.into())]
    },
    ..Module::new("torch.utils.deterministic", "What deterministic mode does with new memory.")
};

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
    values.extend(OP_MODULES.iter().map(|(name, module)| (*name, Value::Module(module))));
    values.extend([
        ("nn", Value::Module(&NN)),
        ("autograd", Value::Module(&autograd::AUTOGRAD)),
        ("amp", Value::Module(&AMP)),
        ("optim", Value::Module(&OPTIM)),
        ("signal", Value::Module(&SIGNAL)),
        ("cuda", Value::Module(&cuda::CUDA)),
        ("mps", Value::Module(&mps::MPS)),
        ("testing", Value::Module(&testing::TESTING)),
        ("Generator", Value::Class("torch.Generator")),
        ("utils", Value::Module(&UTILS)),
        ("Tensor", Value::Class("torch.Tensor")),
        ("_C", Value::Module(&NATIVE)),
        ("random", Value::Module(&RANDOM)),
        ("default_generator", generator::default()),
        ("TypedStorage", Value::Class(storage::TYPED)),
        ("UntypedStorage", Value::Class(storage::UNTYPED)),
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

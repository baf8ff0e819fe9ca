//! `torch.autograd` and its submodules.

use crate::value::{Module, Value};

pub(super) static AUTOGRAD: Module = Module {
    values: |_| {
        let children = [&FUNCTION, &FUNCTIONAL, &GRAD_MODE, &GRAPH];
        let name = |module: &Module| module.name.trim_start_matches("torch.autograd.");
        children.map(|module| (name(module), Value::Module(module))).into()
    },
    source: &[
        include_str!("../../library/autograd/passes.py"),
        include_str!("../../library/autograd/custom.py"),
        include_str!("../../library/autograd/gradcheck.py"),
    ],
    ..Module::new("torch.autograd", "Gradients.")
};

static FUNCTION: Module = Module {
    source: &[include_str!("../../library/autograd/function.py")],
    ..Module::new("torch.autograd.function", "Functions with a backward pass of your own.")
};

static FUNCTIONAL: Module = Module {
    source: &[include_str!("../../library/autograd/functional.py")],
    ..Module::new("torch.autograd.functional", "Jacobians, Hessians, and their products.")
};

static GRAD_MODE: Module = Module {
    source: &[include_str!("../../library/autograd/grad_mode.py")],
    ..Module::new("torch.autograd.grad_mode", "The switches of autograd.")
};

static GRAPH: Module = Module {
    source: &[include_str!("../../library/autograd/graph.py")],
    ..Module::new("torch.autograd.graph", "The nodes that ops leave behind.")
};

//! `torch.nn` and the modules below it.

use tsr_engine::Namespace;

use crate::value::{Module, Value};

pub(crate) static NN: Module = Module {
    values: |_| {
        vec![
            ("functional", Value::Module(&FUNCTIONAL)),
            ("init", Value::Module(&INIT)),
            ("utils", Value::Module(&UTILS)),
            ("Parameter", Value::Class("torch.nn.Parameter")),
        ]
    },
    source: &[
        include_str!("../../library/nn/hooks.py"),
        include_str!("../../library/nn/state.py"),
        include_str!("../../library/nn/module.py"),
        include_str!("../../library/nn/containers.py"),
        include_str!("../../library/nn/parameters.py"),
        include_str!("../../library/nn/linear.py"),
        include_str!("../../library/nn/embeddings.py"),
        include_str!("../../library/nn/convolution.py"),
        include_str!("../../library/nn/stateless.py"),
        include_str!("../../library/nn/normalization.py"),
        include_str!("../../library/nn/windows.py"),
        include_str!("../../library/nn/losses.py"),
        include_str!("../../library/nn/attention.py"),
        include_str!("../../library/nn/transformer.py"),
        include_str!("../../library/nn/recurrent.py"),
        include_str!("../../library/nn/lazy.py"),
        include_str!("../../library/nn/submodules.py"),
    ],
    ..Module::new("torch.nn", "Layers.")
};

pub(crate) static FUNCTIONAL: Module = Module {
    source: &[include_str!("../../library/nn/functional.py")],
    ..Module::of_ops(Namespace::FUNCTIONAL)
};

static INIT: Module = Module {
    source: &[include_str!("../../library/nn/init.py")],
    ..Module::new("torch.nn.init", "Functions that initialize parameters.")
};

static UTILS: Module = Module {
    values: |_| vec![("rnn", Value::Module(&SEQUENCES))],
    source: &[
        include_str!("../../library/nn/utils.py"),
        include_str!("../../library/nn/reparametrizations.py"),
    ],
    ..Module::new("torch.nn.utils", "Functions on parameters and their gradients.")
};

static SEQUENCES: Module = Module {
    source: &[include_str!("../../library/nn/sequences.py")],
    ..Module::new("torch.nn.utils.rnn", "Sequences of several lengths, padded or packed.")
};

//! An op with a bug, with which tests check that a session survives one. Release builds lack it.

use crate::op::{Op, RunsIn};

pub(super) static OPS: &[Op] = &[
    #[cfg(debug_assertions)]
    Op::composite("_panic", &["input: Tensor"], |_, _| panic!("a planted fault"))
        .runs_in(RunsIn::Engine)
        .help("Panics."),
];

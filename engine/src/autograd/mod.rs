//! Reverse-mode autograd. Each derivative is a formula of ordinary ops in its op's record, so the
//! backward pass runs on every device, with marks, findings and a history.

mod backward;
mod custom;
mod derivative;
mod explain;
#[cfg(test)]
mod finite_differences;
mod graph;
mod nonfinite;
mod pieces;
mod references;
mod saving;
mod step;
mod track;
mod views;

pub use backward::{Host, Pass};
pub(crate) use derivative::{Backward, Derivative};
pub(crate) use explain::LastPass;
pub use graph::Callback;
pub(crate) use graph::{AutogradMeta, Grad, Node};
pub use references::GraphRef;
pub(crate) use views::{UNDER_NO_GRAD, restrided};

/// The node that PyTorch gives an op for which it has no derivative. Backward refuses to run it.
pub(crate) const NO_DERIVATIVE: &str = "NotImplemented";

//! The graph that the forward pass leaves behind. Each derivative is a formula of ordinary ops in
//! its op's record; `backward/` runs them.

pub(crate) mod derivative;
mod edges;
pub(crate) mod explain;
mod grad_fn;
pub(crate) mod graph;
mod pieces;
mod references;
pub(crate) mod saved;
pub(crate) mod saving;
mod track;
pub(crate) mod views;

pub(crate) use derivative::{Backward, Derivative};
pub use grad_fn::{GradFn, Moment, WeakGradFn};
pub(crate) use graph::{AutogradMeta, Grad, Node};
pub use graph::{Callback, HookHandle};
pub use references::GraphRef;
pub(crate) use track::Tracker;
pub(crate) use views::{UNDER_NO_GRAD, restrided};

/// The node that PyTorch gives an op for which it has no derivative. Backward refuses to run it.
pub(crate) const NO_DERIVATIVE: &str = "NotImplemented";

/// What autograd keeps beside the graph.
#[derive(Default)]
pub(crate) struct Autograd {
    pub is_in_backward: bool,
    pub last_pass: Option<explain::LastPass>,
}

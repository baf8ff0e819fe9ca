//! The hooks that user code has put around a node.

use super::Host;
use crate::autograd::graph::{Callback, Hook, NodeHooks};
use crate::error::ensure;
use crate::{Result, Tensor};

type Gradients = Vec<Option<Tensor>>;

impl NodeHooks {
    /// The gradients of the node's outputs, once each hook has had its say.
    pub(super) fn run_before<H: Host>(
        &self,
        host: &mut H,
        grads: Gradients,
    ) -> Result<Gradients, H::Error> {
        let hooks = Hook::present(&self.before.borrow());
        run(host, &hooks, grads, &[])
    }

    /// As [`Self::run_before`], for the gradients of its edges.
    pub(super) fn run_after<H: Host>(
        &self,
        host: &mut H,
        of_edges: Gradients,
        of_outputs: &[Option<Tensor>],
    ) -> Result<Gradients, H::Error> {
        let hooks = Hook::present(&self.after.borrow());
        run(host, &hooks, of_edges, of_outputs)
    }
}

fn run<H: Host>(
    host: &mut H,
    hooks: &[Callback],
    mut grads: Gradients,
    shown: &[Option<Tensor>],
) -> Result<Gradients, H::Error> {
    for hook in hooks {
        let replaced = host.call_back(hook, [&grads, shown].concat())?;
        check_replacements(&grads, &replaced)?;
        grads = replaced;
    }
    Ok(grads)
}

fn check_replacements(old: &[Option<Tensor>], new: &[Option<Tensor>]) -> Result<()> {
    let (count, given) = (old.len(), new.len());
    ensure!(given == count, Runtime, "the hook must give {count} gradients, not {given}");
    for (old, new) in old.iter().zip(new) {
        let Some(new) = new else { continue };
        let traits = |grad: &Tensor| (grad.shape(), grad.dtype(), grad.device());
        ensure!(
            old.as_ref().map(traits) == Some(traits(new)),
            Runtime,
            "a hook must keep each gradient's shape, dtype and device, and cannot replace None"
        );
    }
    Ok(())
}

//! A tensor that a backward pass needs, and the changes to it that PyTorch refuses.

use super::graph::Grad;
use crate::error::error;
use crate::tensor::{Version, WeakTensor};
use crate::{Error, Result, Storage, Tensor};

pub(crate) struct Saved {
    /// That of its parameter, or `result`.
    pub name: &'static str,
    storage: Storage,
    /// With its stamp at the time, unless it is a private copy.
    version: Option<(Version, u64)>,
    /// The tensor itself, if it had a node.
    attached: Option<WeakTensor>,
}

impl Saved {
    /// Later writes do not reach it.
    pub(crate) fn private(name: &'static str, tensor: &Tensor) -> Self {
        Self { name, storage: tensor.storage(), version: None, attached: None }
    }

    /// The user's code can still write to it, and backward then refuses to run.
    pub(crate) fn shared(name: &'static str, tensor: &Tensor) -> Result<Self> {
        let version = tensor.state().version.clone();
        if version.is_inference() {
            let error = error!(Runtime, "inference tensors cannot be saved for backward");
            return Err(error.with_hint(format!("clone() `{name}` outside inference_mode")));
        }
        let has_node = name != "result" && matches!(tensor.stored_grad(), Grad::Node(..));
        let (stamp, attached) = (version.stamp(), has_node.then(|| tensor.downgrade()));
        Ok(Self { version: Some((version, stamp)), attached, ..Self::private(name, tensor) })
    }

    /// The op that saves it has written to it as well.
    pub(crate) fn overwritten(name: &'static str, tensor: &Tensor) -> Self {
        let version = tensor.state().version.clone();
        let before = version.stamp().wrapping_sub(1);
        Self { version: Some((version, before)), ..Self::private(name, tensor) }
    }

    /// Why the `node` that saved it cannot run, if it cannot.
    pub(crate) fn refusal(&self, node: &str) -> Option<Error> {
        let tensor = self.attached.as_ref().and_then(WeakTensor::upgrade);
        if tensor.is_some_and(|tensor| matches!(tensor.stored_grad(), Grad::Off)) {
            let error = error!(Runtime, "a tensor that {node} needs has been detached in place");
            return Some(error.with_hint("use detach(), which leaves the tensor itself as it is"));
        }
        self.version.as_ref().filter(|(version, stamp)| version.stamp() != *stamp)?;
        let error =
            error!(Runtime, "a tensor that {node} needs has been modified by an inplace operation");
        Some(
            error.with_hint(
                "use the op that is not in place there, or clone() the tensor before it",
            ),
        )
    }

    /// The latest op that wrote to it, and where.
    pub(crate) fn changed_by(&self) -> Option<String> {
        self.storage.write_log().latest().map(|write| write.to_string())
    }
}

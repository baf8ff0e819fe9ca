//! How an op counts in `_version`.

use crate::op::{ActiveOp, Call, Writes};
use crate::tensor::Version;
use crate::{Tensor, Value};

/// The counts of a call's tensors before it ran.
pub(super) struct Versions(Vec<(Version, usize)>);

impl Versions {
    pub(super) fn before(op: &ActiveOp) -> Self {
        let versions = op.tensors.iter().map(|(_, tensor)| tensor.state().version.clone());
        Self(versions.map(|version| (version.clone(), version.get())).collect())
    }

    /// However many steps an op took, it counts as one write, and what it made is new.
    pub(super) fn settle(self, result: &Value) {
        for (version, before) in &self.0 {
            version.set(version.get().min(before + 1));
        }
        result.each_tensor(&mut |tensor| {
            let version = &tensor.state().version;
            if version.get() > 0 && self.0.iter().all(|(old, _)| !old.is(version)) {
                version.set(0);
            }
        });
    }
}

pub(super) fn count_write(call: &Call) {
    let mut count = |tensor: &Tensor| tensor.state().version.count_write();

    match call.target() {
        // These write nothing. A resize counts itself, if it changes the shape.
        Some(_) if matches!(call.entry.op.writes, Writes::GradFlags | Writes::Size) => {}
        Some(target) => count(target),
        None => call.value("out").each_tensor(&mut count),
    }
}

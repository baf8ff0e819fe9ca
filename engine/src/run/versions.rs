//! How an op counts in `_version`.

use smallvec::SmallVec;

use crate::op::{ActiveOp, Call, Writes};
use crate::tensor::Version;
use crate::{Tensor, Value};

/// The counts of a call's tensors before it ran.
pub(super) struct Versions {
    counts: SmallVec<[(Version, usize); 3]>,
    /// A result with a lower serial was there before, as the one that `.grad` gives.
    first_serial: u64,
}

impl Versions {
    /// `None` for one plan of the engine's own that writes to nothing, and so changes no count.
    #[inline]
    pub(super) fn before(op: &ActiveOp) -> Option<Self> {
        let is_plain = |call: &Call| {
            !(call.has_targets() || call.settings.fallback || call.device.is_measured())
        };
        if !op.is_composite() && op.call.as_deref().is_some_and(is_plain) {
            return None;
        }
        let mut counts = SmallVec::new();
        for (_, tensor) in &op.tensors {
            let version = &tensor.state().version;
            counts.push((version.clone(), version.get()));
        }
        Some(Self { counts, first_serial: op.first_serial })
    }

    /// However many steps an op took, it counts as one write, and what it made is new.
    pub(super) fn settle(&self, result: &Value) {
        for (version, before) in &self.counts {
            version.set(version.get().min(before + 1));
        }
        result.each_tensor(&mut |tensor| {
            let version = &tensor.state().version;
            let is_new = tensor.serial() >= self.first_serial;
            if is_new && version.get() > 0 && self.counts.iter().all(|(old, _)| !old.is(version)) {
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

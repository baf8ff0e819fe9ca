//! Writes over memory that the op still reads, or writes again. The CPU goes through the elements
//! in order, and an accelerator's threads do not.

use super::unspecified::substitute;
use super::{Uncertainties, Uncertainty, UncertaintyKind};
use crate::op::Call;
use crate::tensor::Array;
use crate::{Place, Result};

/// Whether the call writes to a storage that it also reaches in another way.
pub(crate) fn may_overlap(call: &Call) -> bool {
    call.targets().into_iter().any(|target| {
        let storage = target.storage();
        let mut sharing = 0;
        for value in &call.values {
            value.each_tensor(&mut |tensor| sharing += usize::from(tensor.state().is_on(&storage)));
        }
        sharing > 1 || !target.storage_layout().is_spaced()
    })
}

impl Uncertainties {
    /// Notes or varies the result of a call that has run, and would get the finding `overlap`.
    pub(crate) fn after_overlap(&mut self, call: &Call, place: Option<Place>) -> Result<()> {
        let uncertainty = Uncertainty {
            op: call.entry.to_string().into(),
            place,
            kind: UncertaintyKind::Unspecified,
            what: "the order in which it reads and writes overlapping elements".to_owned(),
        };
        let trial = self.trial_of(&uncertainty);
        self.note(uncertainty);
        let Some(trial) = trial else { return Ok(()) };
        for target in call.targets() {
            let others = target.values().map(|value| substitute(value, target.dtype(), trial));
            Array::from(target).set(&Vec::from_iter(others.enumerate()))?;
        }
        Ok(())
    }
}

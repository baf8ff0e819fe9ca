//! Writes over memory that the op still reads, or writes again. The CPU goes through the elements
//! in order, and an accelerator's threads do not.

use super::unspecified::substitute;
use super::{Uncertainty, UncertaintyKind};
use crate::compare::Replay;
use crate::op::Call;
use crate::run::Array;
use crate::{Args, Context, FindingKind, Result, Tensor};

/// Whether the call writes to a storage that it also reaches in another way.
fn may_overlap(call: &Call) -> bool {
    call.targets().into_iter().any(|target| {
        let storage = target.storage();
        let mut sharing = 0;
        for value in &call.values {
            value.each_tensor(&mut |tensor| sharing += usize::from(tensor.state().is_on(&storage)));
        }
        sharing > 1 || !target.storage_layout().is_spaced()
    })
}

impl Context {
    /// Whether a call that is about to run on a model would get the finding `overlap`.
    pub(crate) fn has_uncertain_overlap(&mut self, call: &Call, args: &Args) -> Result<bool> {
        let is_modelled = !call.device.has_host_rules() && !call.device.is_measured();
        if !is_modelled || self.uncertainties().is_none() || !may_overlap(call) {
            return Ok(false);
        }
        let replay = Replay::of(call.entry, args, &self.globals).on_model().with_findings();
        let column = call.device.followed().into();
        let (run, found) =
            self.probe(|cx| cx.replay(&replay, call.device, &column, |_, _| Ok(None)));
        run.map(|_| found.contains(&FindingKind::Overlap))
    }

    /// For such a call, once it has run.
    pub(crate) fn note_overlap(&mut self, call: &Call) -> Result<()> {
        let uncertainty = Uncertainty {
            op: call.entry.to_string().into(),
            place: self.place.clone(),
            kind: UncertaintyKind::Unspecified,
            what: "the order in which it reads and writes overlapping elements".to_owned(),
        };
        let Some(column) = self.uncertainties() else { return Ok(()) };
        let trial = column.trial_of(&uncertainty);
        column.note(uncertainty);
        let vary = |target: &Tensor, trial| {
            let others = target.values().map(|value| substitute(value, target.dtype(), trial));
            Array::from(target).set(&Vec::from_iter(others.enumerate()))
        };
        match trial {
            Some(trial) => call.targets().into_iter().try_for_each(|target| vary(target, trial)),
            None => Ok(()),
        }
    }
}

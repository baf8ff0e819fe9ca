//! Making a call again on private copies, to learn something about it.

use std::mem;

use crate::compare::Replay;
use crate::findings::WriteToCopy;
use crate::layout::cells;
use crate::op::Call;
use crate::uncertainty::may_overlap;
use crate::{
    Args, Column, ColumnMode, Context, Device, ErrorKind, FindingKind, MemoryFormat, Outcome,
    Result, Run, Tensor, Value, args, op,
};

/// What a replay does to each argument first. `None` leaves it as it is.
pub(crate) type Change = fn(&mut Context, &Value) -> Result<Option<Value>>;

impl Context {
    /// Makes the call in `column`, which stands in for the device `from` in the arguments too.
    pub(crate) fn replay(
        &mut self,
        replay: &Replay,
        from: Device,
        column: &Column,
        change: Change,
    ) -> Result<Run> {
        self.replay_with(replay, from, column, false, change)
    }

    /// As [`Self::replay`], and also gives the kinds of its findings. The user hears of none.
    pub(crate) fn probe(
        &mut self,
        replay: &Replay,
        from: Device,
        column: &Column,
    ) -> Result<(Run, Vec<FindingKind>)> {
        let own = mem::take(&mut self.findings);
        let mut cx = scopeguard::guard(self, |cx| cx.findings = own);
        let run = cx.replay_with(replay, from, column, true, |_, _| Ok(None))?;
        cx.findings.settle();
        Ok((run, cx.findings.take().iter().map(|finding| finding.kind).collect()))
    }

    fn replay_with(
        &mut self,
        replay: &Replay,
        from: Device,
        column: &Column,
        reports_findings: bool,
        change: Change,
    ) -> Result<Run> {
        let mode = if replay.is_as_written { ColumnMode::AsWritten } else { ColumnMode::Moved };
        let is_from = |device: &Device| device.meant_beside(from).resolved() == from.resolved();
        let (run, error) = Self::in_column(self, column, mode, |cx| {
            if let Some(entered) = cx.columns.innermost() {
                entered.reports_findings = reports_findings;
                // No later op can discard what is unknown, and nothing asks for an estimate.
                entered.uncertainties = None;
            }
            cx.globals.settings = replay.settings;
            // The call may write to tensors that were made in inference mode.
            (cx.globals.grad_enabled, cx.globals.inference_mode) = (false, true);
            let mut failure = None;
            let args = replay.args.map(&mut |value| match value {
                Value::Device(device) if !replay.is_as_written && is_from(device) => {
                    Some(column.device().into())
                }
                _ => change(cx, value).unwrap_or_else(|error| failure.replace(error).and(None)),
            });
            let result = failure.map_or_else(|| cx.invoke(replay.entry, args), Err);
            (Outcome::of(&result), result.err())
        });
        let is_fatal = |kind| matches!(kind, ErrorKind::Interrupted | ErrorKind::Unavailable);
        error.filter(|error| is_fatal(error.kind())).map_or(Ok(run), Err)
    }

    /// Whether a call that is about to run on a model would get the finding `overlap`.
    pub(super) fn has_uncertain_overlap(&mut self, call: &Call, args: &Args) -> Result<bool> {
        let is_modelled = !call.device.has_host_rules() && !call.device.is_measured();
        if !is_modelled || self.columns.uncertainties().is_none() || !may_overlap(call) {
            return Ok(false);
        }
        let replay = Replay::of(call.entry, args, &self.globals).on_model().with_findings();
        let (_, found) = self.probe(&replay, call.device, &call.device.followed().into())?;
        Ok(found.contains(&FindingKind::Overlap))
    }

    /// The finding that a call is about to give, apart from those that follow bad elements.
    pub(super) fn finding_of(&mut self, call: &Call, args: &Args) -> Result<Option<FindingKind>> {
        // A copy shares the findings that wait on its elements, and must not make them count.
        let is_unfit = |it: &Tensor| it.storage().is_tainted() || !it.storage().has_data();
        if !call.settings.findings || call.has_operand(is_unfit) {
            return Ok(None);
        }
        let replay = Replay::of(call.entry, args, &self.globals);
        let history = mem::take(&mut self.history);
        let mut cx = scopeguard::guard(self, |cx| cx.history = history);
        let (_, found) = cx.probe(&replay, call.device, &call.device.into())?;
        let is_followed =
            |kind: &FindingKind| matches!(kind, FindingKind::UninitRead | FindingKind::NonFinite);
        Ok(found.into_iter().find(|kind| !is_followed(kind)))
    }

    /// If the call writes to a view that sees cells twice: what it would do to a plain copy.
    pub(super) fn write_to_copy(&mut self, call: &Call, args: &Args) -> Option<WriteToCopy> {
        let target = WriteToCopy::needed_for(call)?;
        let is_wanted =
            self.is_watching() && self.findings.is_new(FindingKind::Overlap, &self.location);
        if !is_wanted || !cells::sees_twice(&target.layout()) {
            return None;
        }
        Self::isolated(self, |cx| {
            cx.globals.grad_enabled = false;
            let contiguous = args![target; memory_format = MemoryFormat::Contiguous];
            let after = cx.invoke_tensor(op!(clone), contiguous).ok()?;
            let before = after.snapshot();
            let args = args.map(&mut |it| it.as_tensor()?.is(target).then(|| (&after).into()));
            cx.invoke(call.entry, args).ok()?;
            let has_data = after.storage().has_data();
            has_data.then(|| WriteToCopy { target: target.clone(), before, after })
        })
    }
}

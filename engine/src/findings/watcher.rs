//! The points at which the path of an op calls the findings.
//!
//! What a kernel shows is only a suspicion, since a later kernel or a later op may mask it away.
//! [`Watcher::after_op`] goes on with those that the result confirms.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use tsr_kernels::{Combine, Domain, FloatToInt, Kernel, Written};

use super::taint::TaintSource;
use super::{Finding, FindingKind, Findings, WriteToCopy, nonfinite, precision, uninit, updates};
use crate::op::{ActiveOp, Launched};
use crate::place::Location;
use crate::tensor::Array;
use crate::{Result, Value};

/// An operand that a kernel overwrites is copied for the story, up to this many elements.
const MAX_COPIED: usize = 1 << 14;

/// The findings, looking at the op that is running.
pub(crate) struct Watcher<'a> {
    pub findings: &'a mut Findings,
    pub op: &'a ActiveOp,
    pub location: &'a Location,
    pub interrupt: &'a AtomicBool,
    /// False if findings are turned off, or the column under way reports none.
    pub is_on: bool,
    /// Whether it leaves reasons for `%why`, which it also does where it reports nothing.
    pub explains: bool,
    pub is_in_backward: bool,
}

/// What the kernels of the op that is running have shown so far.
#[derive(Default)]
pub(super) struct Suspicions {
    /// The findings that wait for their elements to count.
    opened: Vec<Rc<TaintSource>>,
    /// Whether any bad element may have been written.
    pub(super) has_tainted: bool,
    /// What the result is to know of lost updates.
    pub(super) stalls: Option<Vec<updates::Stall>>,
    pub(super) precision_loss: Option<precision::PrecisionLoss>,
    /// These are reported unless the op fails.
    pub(super) certain: Vec<Finding>,
}

impl Suspicions {
    fn is_empty(&self) -> bool {
        let Self { opened, has_tainted, stalls, precision_loss, certain } = self;
        let has_lost = stalls.is_some() || precision_loss.is_some();
        !has_tainted && !has_lost && opened.is_empty() && certain.is_empty()
    }
}

/// What a kernel was about to read.
#[derive(Default)]
pub(crate) struct Before {
    /// `None` for an input that was all finite, too large to copy, and is overwritten. The list is
    /// empty until it is needed, unless the kernel overwrites an input.
    pub(super) inputs: Vec<Option<Array>>,
    /// For a scatter that combines: what each value found in its cell at the start.
    pub(super) met: Option<Array>,
    reads: Vec<uninit::Read>,
}

impl Watcher<'_> {
    /// One for each output, or none if all that the kernel reads is written, and outlasts it.
    pub(crate) fn before_kernel(&self, launched: &Launched) -> Result<Vec<Before>> {
        let is_at_stake =
            |input: &Array| input.storage.has_marks() || input.storage.is(&launched.output.storage);
        let is_scatter = matches!(launched.kernel, Kernel::Scatter { .. });
        if !is_scatter && !launched.inputs.iter().any(is_at_stake) {
            return Ok(Vec::new());
        }
        launched.each_output().map(|launched| self.before_writing(&launched)).collect()
    }

    fn before_writing(&self, launched: &Launched) -> Result<Before> {
        let Launched { kernel, inputs, output, .. } = launched;
        if !self.is_on || output.layout.numel() == 0 {
            return Ok(Before::default());
        }
        let mut before = Before { reads: self.unwritten_inputs(launched)?, ..Before::default() };
        if !nonfinite::is_possible(launched) {
            return Ok(before);
        }
        if let Kernel::Scatter { combine: Combine::Add | Combine::Multiply, .. } = kernel {
            // A bad index is for the scatter itself to report.
            let Ok(met) = scatter_targets(launched) else { return Ok(Before::default()) };
            before.met = Some(met);
        }
        if inputs.iter().any(|input| input.storage.is(&output.storage)) {
            before.inputs = preserve_all(launched)?;
        }
        Ok(before)
    }

    pub(crate) fn after_kernel(
        &mut self,
        launched: &Launched,
        befores: Vec<Before>,
        written: Written,
    ) -> Result<()> {
        let is_sound = written.is_finite() && matches!(launched.kernel, Kernel::Map { .. });
        if !self.is_on || (is_sound && befores.is_empty()) {
            return Ok(());
        }
        let mut befores = befores.into_iter();
        for launched in launched.each_output() {
            let before = befores.next().unwrap_or_default();
            if launched.output.layout.numel() > 0 {
                self.after_writing(&launched, before, written)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn after_writing(
        &mut self,
        launched: &Launched,
        mut before: Before,
        written: Written,
    ) -> Result<()> {
        self.suspect_reads(launched, std::mem::take(&mut before.reads))?;
        // A backward pass looks at what each node gives, and not at its kernels.
        let is_map = matches!(launched.kernel, Kernel::Map { .. });
        let is_settled = is_map && (written.is_finite() || self.is_in_backward);
        if is_settled || !nonfinite::is_possible(launched) {
            return Ok(());
        }
        if before.inputs.is_empty() {
            before.inputs = preserve_all(launched)?;
        }
        // Most infinities come from a mask, and are only passed on.
        if is_map && launched.is_on_host() {
            let inputs = Vec::from_iter(before.inputs.iter().flatten());
            if !launched.output.may_be_less_finite(&inputs)? {
                return Ok(());
            }
        }
        let results = match before.met {
            Some(_) => &scatter_targets(launched)?,
            None => launched.output,
        };
        if !written.is_finite() && !results.peak(launched.executor)?.is_finite() {
            if self.is_in_backward {
                return Ok(());
            }
            return self.suspect_nonfinite(launched, &before, results);
        }
        if let Kernel::Linalg(routine) = launched.kernel {
            return self.watch_solve(launched, *routine);
        }
        if launched.kernel.accumulates() || before.met.is_some() {
            self.suspect_precision_loss(launched, &before, results)?;
        }
        Ok(())
    }

    /// Looks at a copy or a ramp, whose dtype may not hold its numbers.
    pub(crate) fn after_conversion(&mut self, launched: &Launched, written: Written) -> Result<()> {
        let to = launched.output.dtype();
        // The temporaries of an op are not the user's.
        let is_users = match launched.inputs {
            [source] => source.dtype() != to && self.op.is_given(&source.storage),
            _ => self.op.is_direct(),
        };
        if !self.explains
            || !is_users
            || !launched.has_data()
            || launched.output.layout.numel() == 0
        {
            Ok(())
        } else if to.is_float() && !to.is_storage_only() {
            self.watch_rounding(launched, written)
        } else {
            self.watch_cast(launched)
        }
    }

    /// Reports the suspicions that the result of the user's op confirms.
    pub(crate) fn after_op(&mut self, result: &Value, copy: Option<&WriteToCopy>) -> Result<()> {
        if !self.is_on || (self.findings.suspicions.is_empty() && copy.is_none()) {
            return Ok(());
        }
        let Suspicions { opened, has_tainted, stalls, precision_loss, certain } =
            std::mem::take(&mut self.findings.suspicions);
        let results = result.tensors();
        for finding in certain {
            self.report(finding);
        }
        if let Some(stalls) = stalls {
            self.pass_on_stalls(stalls, &results);
        }
        if let Some(copy) = copy {
            self.compare_with_copy(copy)?;
        }
        if let Some(loss) = precision_loss {
            self.confirm_precision_loss(loss, &results);
        }
        if has_tainted { self.follow_results(&results, &opened) } else { Ok(()) }
    }

    /// Whether a finding of this kind would be reported here.
    pub(super) fn wants(&self, kind: FindingKind) -> bool {
        self.is_on && self.findings.is_new(kind, self.location)
    }

    pub(super) fn report(&mut self, finding: Finding) {
        self.findings.reports.borrow_mut().add(finding.at(self.location));
    }

    /// Holds `finding` back until the elements that are about to be tainted with it count.
    pub(super) fn open(&mut self, finding: Finding) -> Rc<TaintSource> {
        let source = self.findings.open(Some(finding.at(self.location)));
        self.findings.suspicions.opened.push(Rc::clone(&source));
        self.findings.suspicions.has_tainted = true;
        source
    }

    /// Leaves a reason in the history of the op's result.
    pub(super) fn explain(&self, topic: &'static str, text: String) {
        if let Some(call) = &self.op.call {
            call.because(topic, text);
        }
    }

    /// The op that the user's code called, and the layer that it is part of.
    pub(super) fn op_name(&self) -> String {
        let name = &self.op.callee;
        match (&self.location.module, self.location.is_backward) {
            (Some(module), false) => format!("{name} in {module}"),
            (Some(module), true) => format!("{name} in the backward pass of {module}"),
            (None, false) => name.to_string(),
            (None, true) => format!("{name} in the backward pass"),
        }
    }
}

fn preserve_all(launched: &Launched) -> Result<Vec<Option<Array>>> {
    launched.inputs.iter().map(|input| preserved(launched, input)).collect()
}

/// An input in a form that the kernel's writes do not reach.
fn preserved(launched: &Launched, input: &Array) -> Result<Option<Array>> {
    if !input.storage.is(&launched.output.storage) {
        return Ok(Some(input.clone()));
    }
    if input.layout.numel() > MAX_COPIED && input.peak(launched.executor)?.is_finite() {
        return Ok(None);
    }
    let copy = (launched.executor, &Kernel::Copy(FloatToInt::X86), Domain::Numbers(input.dtype()));
    Array::computed(
        copy,
        std::slice::from_ref(input),
        (input.dtype(), &input.layout.shape),
        launched.interrupt,
    )
    .map(Some)
}

/// For each value of a scatter, what its cell holds now.
fn scatter_targets(launched: &Launched) -> Result<Array> {
    let Launched { kernel: Kernel::Scatter { lookups, .. }, inputs, output, .. } = *launched else {
        return Ok(launched.output.clone());
    };
    let gather = &Kernel::Gather(lookups.clone());
    let operands = Vec::from_iter([output].into_iter().chain(&inputs[1..]).cloned());
    let job = (launched.executor, gather, Domain::Numbers(output.dtype()));
    Array::computed(job, &operands, (output.dtype(), &output.layout.shape), launched.interrupt)
}

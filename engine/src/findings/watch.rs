//! Where the findings look on: before and after each kernel, and when the user's op has ended.
//!
//! What a kernel shows is only a suspicion. A later step of the same op may mask it away.

use tsr_kernels::{Combine, Domain, FloatToInt, Kernel, Written};

use super::overlap::Rehearsal;
use super::{Finding, FindingKind, nonfinite, precision, uninit};
use crate::run::{Array, Launched, Outermost};
use crate::{Context, Result, Value};

/// An operand that a kernel overwrites is copied for the story, up to this many elements.
const MAX_COPIED: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Suspicions {
    pub(super) reads: Vec<uninit::Read>,
    pub(super) nonfinite: Vec<nonfinite::Birth>,
    pub(super) drift: Option<precision::Drift>,
    /// Those that nothing can clear, but a failure of the op.
    pub(super) certain: Vec<Finding>,
}

/// What a kernel was about to read.
pub(crate) struct Before {
    /// `None` for an input that was all finite, too large to copy, and is overwritten.
    pub(super) inputs: Vec<Option<Array>>,
    /// For a scatter that combines: what each value found in its cell at the start.
    pub(super) met: Option<Array>,
    reads: Vec<uninit::Read>,
}

impl Context {
    /// Gives nothing if there is no need to look again afterwards.
    pub(crate) fn watch_before(&mut self, launched: &Launched) -> Result<Option<Before>> {
        let Launched { kernel, inputs, output, .. } = launched;
        if !self.is_watching() || output.layout.numel() == 0 {
            return Ok(None);
        }
        self.watch_cast(launched)?;
        let reads = self.unwritten_inputs(launched)?;
        if !nonfinite::is_possible(launched) {
            return Ok((!reads.is_empty()).then(|| Before {
                inputs: Vec::new(),
                met: None,
                reads,
            }));
        }
        let met = match kernel {
            Kernel::Scatter { combine: Combine::Add | Combine::Multiply, .. } => {
                // A bad index is for the scatter itself to report.
                let Ok(met) = scatter_targets(launched) else { return Ok(None) };
                Some(met)
            }
            _ => None,
        };
        let mut kept = Vec::with_capacity(inputs.len());
        for input in *inputs {
            kept.push(preserved(launched, input)?);
        }
        Ok(Some(Before { inputs: kept, met, reads }))
    }

    pub(crate) fn watch_after(
        &mut self,
        launched: &Launched,
        mut before: Before,
        written: Written,
    ) -> Result<()> {
        self.suspect_reads(launched, std::mem::take(&mut before.reads))?;
        if !nonfinite::is_possible(launched) {
            return Ok(());
        }
        let results = match before.met {
            Some(_) => &scatter_targets(launched)?,
            None => launched.output,
        };
        if written != Written::Finite && !results.peak(launched.executor)?.is_finite() {
            return match self.is_in_backward {
                true => Ok(()),
                false => self.suspect_nonfinite(launched, &before, results),
            };
        }
        if launched.kernel.accumulates() || before.met.is_some() {
            self.suspect_drift(launched, &before, results)?;
        }
        Ok(())
    }

    pub(super) fn suspicions(&mut self) -> &mut Suspicions {
        &mut self.outermost.as_mut().expect("kernels run within an op").suspicions
    }

    pub(super) fn is_suspected(&mut self, kind: FindingKind) -> bool {
        self.suspicions().certain.iter().any(|finding| finding.kind == kind)
    }

    /// Reports the suspicions that the result of the user's op bears out.
    pub(crate) fn judge(
        &mut self,
        outer: &mut Outermost,
        result: &Value,
        rehearsal: Option<Rehearsal>,
    ) -> Result<()> {
        if !self.is_watching() {
            return Ok(());
        }
        let Suspicions { reads, nonfinite, drift, certain } = std::mem::take(&mut outer.suspicions);
        let results = result.tensors();
        certain.into_iter().for_each(|finding| self.report(finding));
        self.judge_reads(reads, &results)?;
        rehearsal.into_iter().try_for_each(|rehearsal| self.judge_rehearsal(outer, &rehearsal))?;
        drift.into_iter().for_each(|drift| self.judge_drift(drift, &results));
        self.judge_nonfinite(outer, nonfinite, &results)
    }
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

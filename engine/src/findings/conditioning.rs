//! The condition number behind a solve, and `precision` where that has cost every digit.
//!
//! A large condition number only allows a large error: a diagonal matrix is solved exactly, however
//! it is scaled. So the error itself is measured, by one step of iterative refinement.

use tsr_kernels::{Domain, Executor, Factors, Kernel, Routine};

use super::{Finding, FindingKind, Watcher};
use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{DType, Layout, Result};

/// From this relative error on, not even the first digit is right.
const RUINOUS: f64 = 0.1;
/// The estimate of a condition number may be too low by up to this factor.
const MARGIN: f64 = 100.0;

/// A condition number, and what it means in `dtype`.
pub(crate) fn condition_in_words(condition: f64, dtype: DType) -> String {
    let dtype = dtype.to_real();
    let digits = -spacing(1.0, dtype).log10().round();
    let cost = match condition.log10().floor() {
        ..2.0 => return format!("the condition number is about {condition:.1}"),
        lost if lost >= digits => "all".to_owned(),
        lost => lost.to_string(),
    };
    format!(
        "the condition number is about {condition:.0e}, which can cost {cost} of the {digits} \
         digits of {dtype}"
    )
}

impl Watcher<'_> {
    /// Looks at a routine whose results are finite.
    pub(super) fn watch_solve(&mut self, launched: &Launched, routine: Routine) -> Result<()> {
        let Routine::Solve { factors, adjoint } = routine else { return Ok(()) };
        if matches!(factors, Factors::Ldl { .. }) || launched.output.storage.has_marks() {
            return Ok(());
        }
        let stored = &launched.inputs[0];
        let distinct =
            Array { layout: without_repeated_matrices(&stored.layout), ..stored.clone() };
        let (_, condition) = worst(launched, Routine::Condition(factors), &[distinct])?;
        let cause = condition_in_words(condition, launched.dtype);
        self.explain("condition", cause.clone());

        let dtype = launched.dtype.to_real();
        let is_suspect = MARGIN * condition * spacing(1.0, dtype) >= RUINOUS;
        let has_matrix = launched.inputs.len() == 4;
        if !is_suspect || !has_matrix || !self.wants(FindingKind::Precision) {
            return Ok(());
        }
        let system = [launched.inputs, &launched.outputs[..1]].concat();
        let (nth, error) = worst(launched, Routine::SolveError { adjoint }, &system)?;
        if error < RUINOUS {
            return Ok(());
        }
        let index = batch_of(&stored.layout).index_of(nth);
        let remedy = match dtype {
            DType::Float32 => "solve in float64, or regularize the matrix",
            _ => "regularize the matrix, or use lstsq or pinv with a tolerance",
        };
        let message = format!("{} loses all its digits in {dtype}", self.op_name());
        let error =
            format!("about {:.0}% of the result's greatest element", 100.0 * error.min(1.0));
        let finding = Finding::new(FindingKind::Precision, message)
            .telling("matrix", (!index.is_empty()).then(|| format!("{index:?}")))
            .telling("error", error)
            .telling("cause", cause)
            .mended_by(remedy);
        self.findings.suspicions.certain.push(finding);
        Ok(())
    }
}

fn batch_of(matrices: &Layout) -> Layout {
    matrices.select_dims(0..matrices.rank() - 2)
}

fn without_repeated_matrices(matrices: &Layout) -> Layout {
    let own = matrices.select_dims(matrices.rank() - 2..matrices.rank());
    Layout::from_dims(batch_of(matrices).without_repeats().dims().chain(own.dims()), own.offset)
}

/// The matrix for which `routine` gives the greatest number, and that number.
fn worst(launched: &Launched, routine: Routine, inputs: &[Array]) -> Result<(usize, f64)> {
    let job = (Executor::Cpu, &Kernel::Linalg(routine), Domain::Numbers(launched.dtype));
    let result = (DType::Float64, &batch_of(&inputs[0].layout).shape[..]);
    let numbers = Array::computed(job, inputs, result, launched.interrupt)?.floats()?;
    let greater =
        |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    Ok(numbers.into_iter().enumerate().fold((0, 0.0), greater))
}

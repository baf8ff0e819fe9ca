//! `precision`: a sum stalled or cancelled, beyond what ordinary rounding explains.
//!
//! `screening.rs` picks the suspects among the elements of a result, whose terms are then examined.

use tsr_kernels::{Combine, Fold, Kernel, Order, Running};

use super::terms::Terms;
use super::watcher::Before;
use super::{Finding, FindingKind, Watcher, screening, words};
use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::{MAX_ULPS, spacing};
use crate::{DType, Result, Scalar, Tensor};

/// A sum in a tree that is longer than this is a suspect only if it ends in many zero bits.
const SHORT: usize = 64;
/// From this length on, a second look takes longer than a user would like to wait for nothing.
const LONG: usize = 1 << 16;

pub(super) struct PrecisionLoss {
    finding: Finding,
    exact: f64,
    error: f64,
}

/// How a result follows from its terms.
#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Sum,
    Mean,
    Norm(f64),
}

impl Reduction {
    fn of(kernel: &Kernel) -> Option<Self> {
        match *kernel {
            Kernel::Reduce { fold: Fold::Mean { .. }, .. } => Some(Self::Mean),
            Kernel::Reduce { fold: Fold::Norm(p), .. } if p >= 1.0 && p.is_finite() => {
                Some(Self::Norm(p))
            }
            Kernel::Reduce { fold: Fold::Sum, .. }
            | Kernel::Scan { running: Running::Sum, .. }
            | Kernel::Scatter { combine: Combine::Add, .. }
            | Kernel::Matmul { tf32: false } => Some(Self::Sum),
            _ => None,
        }
    }

    fn term(self, value: f64) -> f64 {
        if let Self::Norm(p) = self { value.abs().powf(p) } else { value }
    }

    fn result(self, sum: f64, count: usize) -> f64 {
        match self {
            Self::Sum => sum,
            Self::Mean => sum / count as f64,
            Self::Norm(p) => sum.powf(p.recip()),
        }
    }
}

/// Whether the kernel adds in a tree, which cannot stall.
fn is_tree(kernel: &Kernel) -> bool {
    matches!(kernel, Kernel::Reduce { order, fold }
        if matches!(order, Order::Block(_) | Order::Halving)
            || (matches!(order, Order::Cascade(_)) && !matches!(fold, Fold::Norm(_))))
}

/// Whether the accumulator is so narrow, or a run of additions so long, that any element may stall.
fn may_stall(launched: &Launched, accumulator: DType) -> bool {
    const LONG_RUN: usize = 1 << 12;
    let terms = launched.inputs[0].layout.numel() / launched.output.layout.numel();
    match launched.kernel {
        _ if accumulator.is_half() => true,
        Kernel::Scan { .. } => true,
        Kernel::Reduce { .. } => terms >= LONG_RUN && !is_tree(launched.kernel),
        _ => false,
    }
}

impl Watcher<'_> {
    pub(super) fn suspect_precision_loss(
        &mut self,
        launched: &Launched,
        before: &Before,
        results: &Array,
    ) -> Result<()> {
        // A scatter accumulates in the output.
        let accumulator = if before.met.is_some() { results.dtype() } else { launched.dtype };
        // On a GPU, only the likeliest sums are worth a trip to the host.
        let is_watched =
            accumulator.is_half() || (accumulator == DType::Float32 && launched.is_on_host());
        let is_marked = launched.output.storage.has_marks();
        let Some(reduction) = Reduction::of(launched.kernel).filter(|_| is_watched && !is_marked)
        else {
            return Ok(());
        };
        if !self.wants(FindingKind::Precision) || self.findings.suspicions.precision_loss.is_some()
        {
            return Ok(());
        }
        launched.fetch()?;
        let sample = screening::by_sample(results);
        let suspects = if results.dtype().is_float() && may_stall(launched, accumulator) {
            screening::by_error(launched, before, results)?
        } else {
            sample.clone()
        };
        let scale = sample.iter().map(|&nth| results.nth(nth).to_f64().abs()).fold(0.0, f64::max);
        for nth in suspects {
            let Some(terms) = Terms::of(launched, before, nth)? else { continue };
            let (got, dtype) = (results.nth(nth).to_f64(), results.dtype());
            let sum = Sum { terms, reduction, accumulator, got, dtype };
            if let Some(fault) =
                sum.is_suspect(launched.kernel).then(|| sum.examine(scale)).flatten()
            {
                let finding = self.describe_precision_loss(&sum, fault, launched, nth)?;
                let exact = reduction.result(fault.exact, sum.terms.len());
                self.findings.suspicions.precision_loss =
                    Some(PrecisionLoss { finding, exact, error: (got - exact).abs() });
                break;
            }
        }
        Ok(())
    }

    /// The op's result may be of a coarser dtype than the kernel's.
    pub(super) fn confirm_precision_loss(
        &mut self,
        PrecisionLoss { finding, exact, error }: PrecisionLoss,
        results: &[&Tensor],
    ) {
        let shows = |result: &&Tensor| {
            result.dtype().is_float() && error > MAX_ULPS * spacing(exact, result.dtype())
        };
        if results.iter().any(shows) {
            self.report(finding);
        }
    }

    fn describe_precision_loss(
        &self,
        sum: &Sum,
        fault: Fault,
        launched: &Launched,
        nth: usize,
    ) -> Result<Finding> {
        let Sum { accumulator, got, dtype, .. } = *sum;
        let exact = sum.reduction.result(fault.exact, sum.terms.len());
        let [got, exact] = [got, exact].map(|value| words::number(value.into(), dtype));
        let (verb, cause) = match fault.cancelled {
            Some(peak) => {
                let [peak, ulp] = [peak, spacing(peak, accumulator)]
                    .map(|it| words::number(it.into(), accumulator));
                let cause = format!(
                    "terms as large as {peak} cancel; beside them one ULP of {accumulator} is \
                     {ulp}, so the small terms are lost"
                );
                ("cancels", cause)
            }
            None => ("stalls", sum.stall()),
        };
        let region = &launched.output.layout;
        let index = match launched.kernel {
            Kernel::Scatter { .. } => {
                let view = self.op.given(&launched.output.storage);
                let view = view.map(|(_, tensor)| tensor.storage_layout());
                let copy = || {
                    Some(crate::layout::strides::preserved(&self.op.tensors.first()?.1.layout()))
                };
                launched.scattered()?[nth].and_then(|cell| view.or_else(copy)?.index_at(cell))
            }
            // A scan sees its dim last, wherever the result has it.
            Kernel::Scan { .. } => {
                let shape = self.op.tensors.first().map(|(_, input)| input.shape());
                let cell = region.position(&region.index_of(nth)) - region.offset;
                shape.and_then(|shape| crate::Layout::contiguous(&shape).index_at(cell))
            }
            _ => Some(region.index_of(nth)),
        };
        let message =
            format!("{} {verb} in {accumulator}: it gives {got} for {exact}", self.op_name());
        let wider = if accumulator.is_half() { "float32" } else { "float64" };
        Ok(Finding::new(FindingKind::Precision, message)
            .telling("step", self.op.inner_op().map(|step| step.to_string()))
            .telling("element", index.filter(|it| !it.is_empty()).map(|index| format!("{index:?}")))
            .telling("float64", format!("{exact}, from {} terms", sum.terms.values().count()))
            .telling("cause", cause)
            .mended_by(format!("accumulate in {wider}")))
    }
}

/// One element of a result, and how it was added up.
struct Sum {
    terms: Terms,
    reduction: Reduction,
    accumulator: DType,
    got: f64,
    dtype: DType,
}

#[derive(Clone, Copy)]
struct Fault {
    exact: f64,
    /// The greatest term, if the large terms cancel.
    cancelled: Option<f64>,
}

/// Some terms in float64: their sum, the sum of their sizes, and the greatest size.
struct Tally {
    sum: f64,
    sizes: f64,
    peak: f64,
}

impl Tally {
    const ZERO: Self = Self::of(0.0);

    const fn of(term: f64) -> Self {
        Self { sum: term, sizes: term.abs(), peak: term.abs() }
    }

    fn add(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            sizes: self.sizes + other.sizes,
            peak: self.peak.max(other.peak),
        }
    }
}

impl Sum {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.terms.values().map(|value| self.reduction.term(value))
    }

    /// A tree cannot stall. If it has cancelled, what is left is a multiple of a coarse step.
    fn is_suspect(&self, kernel: &Kernel) -> bool {
        let len = self.terms.len();
        let sum = if self.reduction == Reduction::Mean { self.got * len as f64 } else { self.got };
        // Rounding to a 16-bit result has cleared 13 or 16 bits by itself.
        let zeros = match self.dtype {
            DType::Float16 if len >= LONG && self.reduction == Reduction::Sum => 16,
            DType::BFloat16 if len >= LONG && self.reduction == Reduction::Sum => 19,
            _ => 10,
        };
        let is_coarse = (sum as f32).to_bits().trailing_zeros() >= zeros;
        len > 1 && (len <= SHORT || !is_tree(kernel) || self.accumulator.is_half() || is_coarse)
    }

    /// `scale` is the size of the result's other elements.
    fn examine(&self, scale: f64) -> Option<Fault> {
        let reduction = self.reduction;
        let tally = |values: &[f64]| {
            values
                .iter()
                .map(|&value| Tally::of(reduction.term(value)))
                .fold(Tally::ZERO, Tally::add)
        };
        let Tally { sum: exact, sizes, peak } =
            self.terms.in_chunks(tally).into_iter().fold(Tally::ZERO, Tally::add);
        let count = self.terms.len();
        let result = self.reduction.result(exact, count);
        let error = (self.got - result).abs();
        if error <= MAX_ULPS * spacing(result, self.dtype) {
            return None;
        }
        // Roundings that go either way add up to about the root of their number.
        let ordinary = (4.0 * spacing(sizes, self.accumulator))
            .max((count as f64).sqrt() * spacing(exact, self.accumulator));
        if error > (self.reduction.result(exact.abs() + ordinary, count) - result.abs()).abs() {
            return Some(Fault { exact, cancelled: None });
        }
        // Chance also gives sums near zero, but not sums that only the small terms make.
        let gap = spacing(1.0, self.accumulator).sqrt();
        let small_terms = |values: &[f64]| -> f64 {
            values
                .iter()
                .map(|&value| reduction.term(value))
                .filter(|term| term.abs() < peak * gap)
                .sum()
        };
        let small: f64 = self.terms.in_chunks(small_terms).into_iter().sum();
        let is_left_over = small != 0.0 && (exact - small).abs() <= 1e-3 * small.abs();
        let matters = error > 0.01 * result.abs() && error > MAX_ULPS * spacing(scale, self.dtype);
        (is_left_over && matters).then_some(Fault { exact, cancelled: Some(peak) })
    }

    /// Where adding the terms in turn begins to lose them, if that is what the kernel did.
    fn stall(&self) -> String {
        let round = |value: f64| Scalar::from(value).cast(self.accumulator).to_f64();
        let shown = |value: f64| words::number(value.into(), self.accumulator);
        let (mut total, mut lost, mut first) = (0.0, 0, None);
        for (nth, term) in self.values().enumerate() {
            let next = round(total + term);
            if next == total && term != 0.0 {
                lost += 1;
                first.get_or_insert((nth, total, term));
            }
            total = next;
        }
        let in_turn = Scalar::from(self.reduction.result(total, self.terms.len())).cast(self.dtype);
        match first.filter(|_| in_turn.to_f64() == self.got) {
            Some((nth, total, term)) => format!(
                "after {nth} terms the sum is {}, where one ULP of {} is {}, so adding {} \
                 changes nothing; {lost} terms are lost",
                shown(total),
                self.accumulator,
                shown(spacing(total, self.accumulator)),
                shown(term),
            ),
            None => {
                format!("the sum grows until {} rounds most of each term away", self.accumulator)
            }
        }
    }
}

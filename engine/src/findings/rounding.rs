//! Numbers that a float cannot hold. Distinct whole numbers that become equal are a `lossy-cast`.
//! Any other rounding of a whole number, and an underflow to zero, is only told to `%why`.

use foldhash::{HashMap, HashSet};
use tsr_kernels::{Kernel, Written};

use super::taint::WRONG;
use super::{Finding, FindingKind, Watcher, words};
use crate::history::{Event, OperandSnapshot};
use crate::op::{Call, Launched, Reads, Reason};
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{DType, Result, Scalar, numerals};

/// The topic under which an op tells that a number became zero.
const UNDERFLOW: &str = "underflow";
/// An epsilon is looked for among this many of the ops before a NaN or an infinity.
const MAX_SEARCHED: usize = 8;

/// Up to here, `dtype` holds every whole number.
fn exact_limit(dtype: DType) -> f64 {
    2.0 / spacing(1.0, dtype)
}

fn whole(value: Scalar) -> Option<i128> {
    match value {
        Scalar::Int(int) => Some(int.into()),
        Scalar::UInt(int) => Some(int.into()),
        Scalar::Float(float) if float.fract() == 0.0 => Some(float as i128),
        _ => None,
    }
}

impl Watcher<'_> {
    /// Looks at a kernel that has converted the user's tensor to a float, or has counted in one.
    pub(super) fn watch_rounding(&mut self, launched: &Launched, written: Written) -> Result<()> {
        let Launched { kernel, inputs, output, executor, .. } = *launched;
        let limit = exact_limit(output.dtype());
        match (kernel, inputs) {
            (Kernel::Ramp { start, step, .. }, _) => {
                let (Some(start), Some(step)) = (whole(*start), whole(*step)) else {
                    return Ok(());
                };
                let nth_number =
                    |nth: usize| start.saturating_add(step.saturating_mul(nth as i128));
                let reach = start.abs().max(nth_number(output.layout.numel() - 1).abs());
                if reach as f64 > limit {
                    self.watch_whole_numbers(output, || (0..).map(nth_number))?;
                }
            }
            (_, [source]) if source.dtype().is_integral() => {
                let can_round =
                    source.dtype().integer_range().is_some_and(|it| it.1 as f64 > limit);
                if can_round && output.peak(executor)? >= limit {
                    source.storage.fetch()?;
                    self.watch_whole_numbers(output, || source.values().filter_map(whole))?;
                }
            }
            (_, [source]) if source.dtype().is_float() && !source.dtype().is_storage_only() => {
                if written != Written::Intact {
                    self.watch_underflow(launched, source)?;
                }
                // Beyond its own limit every float is whole, and stands for no count.
                let own_limit = exact_limit(source.dtype());
                let may_be_whole = !launched.is_on_host() || whole(source.nth(0)).is_some();
                if own_limit > limit
                    && may_be_whole
                    && (limit..=own_limit).contains(&source.peak(executor)?)
                {
                    source.storage.fetch()?;
                    if source.values().all(|value| whole(value).is_some()) {
                        self.watch_whole_numbers(output, || source.values().filter_map(whole))?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// `numbers` gives what each element of `output` stands for.
    fn watch_whole_numbers<I: Iterator<Item = i128>>(
        &mut self,
        output: &Array,
        numbers: impl Fn() -> I,
    ) -> Result<()> {
        let (storage, dtype) = (&output.storage, output.dtype());
        storage.fetch()?;
        let (limit, is_tainted) = (exact_limit(dtype), storage.tainted_cells()?);
        let large = || {
            let cells = output.layout.positions().zip(numbers());
            let cells =
                cells.filter(|&(cell, _)| storage.mark(cell).is_none() && !is_tainted(cell));
            let floats = cells.map(|(cell, number)| (cell, number, storage.get(cell).to_f64()));
            floats.filter(|(.., float)| float.is_finite() && float.abs() >= limit)
        };
        let Some((_, number, float)) = large().find(|&(_, number, float)| float as i128 != number)
        else {
            return Ok(());
        };
        self.explain("rounding", format!("{number} becomes {} in {dtype}", float as i128));
        if !self.wants(FindingKind::LossyCast) {
            return Ok(());
        }

        let (mut firsts, mut merged) = (HashMap::default(), HashSet::default());
        let mut example = None;
        for (_, number, float) in large() {
            let first = *firsts.entry(float as i128).or_insert(number);
            if first != number {
                merged.insert(float as i128);
                example.get_or_insert((first, number, float as i128));
            }
        }
        let Some((first, second, both)) = example else { return Ok(()) };
        let lost = large().filter(|&(_, number, float)| {
            float as i128 != number && merged.contains(&(float as i128))
        });
        let cells = Vec::from_iter(lost.map(|(cell, ..)| cell));
        let op = self.op_name();
        let message = format!("{op} turns both {first} and {second} into {both}, in {dtype}");
        let range = format!("{dtype} holds every whole number only up to {limit}");
        let finding = Finding::new(FindingKind::LossyCast, message)
            .telling("range", range)
            .telling("merged", format!("{} with a neighbour", words::elements(cells.len())))
            .mended_by("keep positions, ids and counts in an integer dtype, or in a wider float");
        storage.taint(&self.open(finding), &cells, WRONG)
    }

    fn watch_underflow(&self, launched: &Launched, source: &Array) -> Result<()> {
        let output = launched.output;
        let has_less_range = source.dtype() == DType::Float64
            || (output.dtype() == DType::Float16 && source.dtype() != DType::Float16);
        if !has_less_range || !launched.is_on_host() || output.storage.has_marks() {
            return Ok(());
        }
        if let Some(tiny) = output.first_vanished(source)? {
            let tiny = words::number(tiny, source.dtype());
            self.explain(UNDERFLOW, format!("{tiny} is zero in {}", output.dtype()));
        }
        Ok(())
    }

    /// Looks for an epsilon or a scale among the arguments that is zero in the tensor's dtype.
    pub(super) fn watch_constants(&self, call: &Call) {
        const GREATEST_THAT_VANISHES: f64 = 3e-8;
        for value in &call.values {
            let Some(tiny @ Scalar::Float(number)) = value.as_scalar() else { continue };
            if number == 0.0 || number.abs() > GREATEST_THAT_VANISHES {
                continue;
            }
            let dtype = match call.operands().first() {
                Some((_, input)) if call.entry.op.reads == Reads::Aligned => Some(input.dtype()),
                // Such an op may well apply it in a wider dtype.
                Some(_) => None,
                None => call.optional("dtype"),
            };
            if let Some(dtype) = dtype.filter(|&it| it.is_float() && !tiny.cast(it).is_nonzero()) {
                self.explain(UNDERFLOW, format!("{} is zero in {dtype}", numerals::number(tiny)));
            }
        }
    }

    /// A number that became zero in this op or shortly before it.
    pub(super) fn recent_underflow(&self) -> Option<String> {
        let own = self.op.call.iter().find_map(|call| {
            call.reasons.borrow().iter().find_map(|reason| match reason {
                Reason::Said(UNDERFLOW, text) => Some(text.clone()),
                _ => None,
            })
        });
        if own.is_some() {
            return own;
        }
        let sources = |operands: &[OperandSnapshot]| {
            Vec::from_iter(operands.iter().rev().filter_map(OperandSnapshot::source))
        };
        let mut events = sources(&OperandSnapshot::of_all(self.op));
        for nth in 0..MAX_SEARCHED {
            let event: &Event = events.get(nth)?;
            let mut reasons = event.reasons().into_iter();
            if let Some((_, text)) = reasons.find(|(topic, _)| *topic == UNDERFLOW) {
                return Some(format!("{text}, in {event}"));
            }
            events.extend(sources(&event.operands));
        }
        None
    }
}

//! Where a result depends on a bad element, and is not bad itself.

use tsr_kernels::{Activation, Fold, Function, Kernel, Running};

use super::{SPECIAL, Taint, TaintSource, WRONG, widen};
use crate::findings::{FindingKind, Watcher};
use crate::op::Launched;
use crate::tensor::Array;
use crate::tensor::marks::Marks;
use crate::{DType, Result};

/// Whether the kernel only asks which elements are NaN or infinite. That neither counts nor masks,
/// as whoever asks may be hunting for them.
pub(crate) fn only_tests(launched: &Launched) -> bool {
    let Kernel::Map { function, .. } = launched.kernel else { return false };
    let is_special_number = |input: &Array| {
        input.layout.without_repeats().numel() == 1
            && !input.storage.is_tainted()
            && input.peak(launched.executor).is_ok_and(|peak| !peak.is_finite())
    };
    match (function, launched.inputs) {
        (Function::IsNan | Function::IsInf | Function::IsFinite, _) => true,
        (Function::Equal | Function::NotEqual, [a, b]) => {
            a.is_same_view(b) || is_special_number(a) || is_special_number(b)
        }
        _ => false,
    }
}

/// The flags of `input` that can reach the output that is being looked at.
pub(crate) fn flags_read(
    source: &TaintSource,
    launched: &Launched,
    input: &Array,
) -> Result<Option<Marks>> {
    let Some(mut flags) = input.storage.flags_of(source)?.filter(|_| !only_tests(launched)) else {
        return Ok(None);
    };
    // An infinity that comes last in an order decides no index.
    let losers: &[f64] = match *launched.kernel {
        _ if launched.output.dtype() != DType::Int64 || !launched.has_data() => &[],
        Kernel::Sort { .. } => &[f64::NEG_INFINITY, f64::INFINITY],
        Kernel::Reduce { fold: Fold::ArgExtreme { greatest: false, .. }, .. }
        | Kernel::Reduce { fold: Fold::Extreme { greatest: false, .. }, .. }
        | Kernel::Scan { running: Running::ArgExtreme { greatest: false }, .. } => &[f64::INFINITY],
        Kernel::Reduce { .. } | Kernel::Scan { .. } | Kernel::Pool { .. } => &[f64::NEG_INFINITY],
        _ => &[],
    };
    if !losers.is_empty() {
        input.storage.fetch()?;
        flags.edit(input.dtype(), |codes| {
            for cell in input.layout.without_repeats().positions() {
                if codes[cell] == SPECIAL && losers.contains(&input.storage.get(cell).to_f64()) {
                    codes[cell] = 0;
                }
            }
        })?;
    }
    Ok(Some(flags))
}

impl Watcher<'_> {
    /// Clears the flags that a kernel has carried to elements which are not bad. `read` has the
    /// flags of each input. It gives the number of cells that the kernel has written.
    pub(crate) fn mask(
        &mut self,
        taint: &mut Taint,
        launched: &Launched,
        read: &[Option<Marks>],
    ) -> Result<usize> {
        self.findings.suspicions.has_tainted = true;
        if !launched.has_data() {
            let Array { storage, layout } = launched.output;
            widen(&mut taint.reach, 0..layout.end(), storage.dtype());
            taint.fresh = WRONG;
            taint.end_if_clean()?;
            return Ok(layout.numel());
        }
        launched.fetch()?;
        read.iter().flatten().try_for_each(|flags| flags.codes.fetch().map(drop))?;
        let (source, storage) = (&*taint.source, &launched.output.storage);
        let (dtype, is_open) = (storage.dtype(), source.is_open());
        let is_cast = matches!(launched.kernel, Kernel::Copy(_))
            && dtype != DType::Bool
            && !launched.inputs[0].dtype().is_integral();
        // Garbage might have been any number, so no bound hides it.
        let can_lose = source.kind() != FindingKind::UninitRead;

        let (cells, mut fresh, mut has_nan) = (launched.written_cells()?, 0, false);
        taint.flags.edit(dtype, |codes| {
            for &(nth, cell) in &cells {
                if codes[cell] == 0 {
                    continue;
                }
                let value = storage.get(cell).to_complex();
                codes[cell] = match codes[cell] {
                    SPECIAL if !value.is_finite() => SPECIAL,
                    // What has been reported is followed only to explain NaN and inf.
                    _ if !is_open => 0,
                    SPECIAL if !dtype.is_integral() => 0,
                    SPECIAL if is_cast => WRONG,
                    WRONG if can_lose && has_lost(launched, read, nth) => 0,
                    flag => flag,
                };
                if codes[cell] != 0 {
                    widen(&mut taint.reach, cell..cell + 1, dtype);
                }
                fresh = fresh.max(codes[cell]);
                has_nan |= codes[cell] == SPECIAL && value.is_nan();
            }
        })?;
        if has_nan {
            self.note_first_nan(source);
        }
        taint.fresh = taint.fresh.max(fresh);
        if fresh == 0 {
            taint.end_if_clean()?;
        }
        Ok(cells.len())
    }

    fn note_first_nan(&self, source: &TaintSource) {
        source.amend(|finding| {
            if !std::mem::replace(&mut finding.makes_nan, true) {
                let place = self.location.place.as_ref().map(|place| format!(" at {place}"));
                let op = format!("{}{}", self.op_name(), place.unwrap_or_default());
                finding.story.push(("NaN", format!("{op} turns it into NaN")));
            }
        });
    }
}

/// Whether a sound operand alone gave the `nth` result: as a bound, or as a factor of zero.
fn has_lost(launched: &Launched, read: &[Option<Marks>], nth: usize) -> bool {
    let Kernel::Map { function, .. } = launched.kernel else { return false };
    let result = launched.output.nth(nth);
    // An operand that the result has overwritten tells nothing any more.
    let operands = launched.inputs.iter().zip(read);
    let mut equal = operands
        .filter(|(input, _)| !input.storage.is(&launched.output.storage))
        .filter(|(input, _)| input.nth(nth).to_complex() == result.to_complex())
        .map(|(input, flags)| {
            let cell = input.layout.position(&input.layout.index_of(nth));
            flags.as_ref().is_none_or(|flags| flags.code(cell, input.dtype()) == 0)
        })
        .peekable();
    match function {
        Function::Maximum | Function::Minimum | Function::Clamp { .. } => {
            equal.peek().is_some() && equal.all(|is_sound| is_sound)
        }
        Function::Activation(Activation::Relu) => !result.is_nonzero() && equal.next().is_none(),
        Function::Mul | Function::BitAnd => !result.is_nonzero() && equal.any(|is_sound| is_sound),
        _ => false,
    }
}

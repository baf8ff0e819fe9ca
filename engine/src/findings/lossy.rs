//! `lossy-cast`: a value becomes an integer that cannot hold it.

use tsr_kernels::Kernel;

use super::taint::WRONG;
use super::{Finding, FindingKind, Watcher, words};
use crate::op::Launched;
use crate::tensor::Array;
use crate::{Category, DType, Result, Scalar};

/// The least and the greatest value of an integer dtype.
fn range(dtype: DType) -> Option<(i128, i128)> {
    let (least, greatest) =
        dtype.integer_range().filter(|_| dtype.category() == Category::Integer)?;
    Some((least.into(), if dtype == DType::UInt64 { u64::MAX.into() } else { greatest.into() }))
}

fn fits(value: Scalar, (least, greatest): (i128, i128)) -> bool {
    let whole = match value {
        Scalar::Bool(_) => 0,
        Scalar::Int(int) => int.into(),
        Scalar::UInt(int) => int.into(),
        _ if value.to_f64().is_nan() => return false,
        _ => value.to_f64() as i128,
    };
    (least..=greatest).contains(&whole)
}

impl Watcher<'_> {
    /// Looks at the numbers that a kernel is about to be given as `dtype`.
    pub(crate) fn before_numbers(&mut self, numbers: &[Scalar], dtype: DType) {
        let Some(bounds @ (least, greatest)) = range(dtype) else { return };
        let Some(&number) = numbers.iter().find(|&&number| !fits(number, bounds)) else { return };
        // The constants of an op's inner ops are not the user's.
        let mut arguments = self.op.call.iter().flat_map(|call| &call.values);
        let is_given =
            self.op.is_direct() || arguments.any(|value| value.as_scalar() == Some(number));
        if !is_given || !self.wants(FindingKind::LossyCast) {
            return;
        }
        let [from, to] = [number, number.cast(dtype)].map(crate::numerals::number);
        let message = format!("{} wraps {from} to {to}, to fit {dtype}", self.op_name());
        let finding = Finding::new(FindingKind::LossyCast, message)
            .telling("range", format!("{dtype} holds {least} to {greatest}"))
            .telling("cause", "a Python int never widens the dtype of an integer tensor".to_owned())
            .mended_by("convert the tensor to a wider dtype first");
        self.findings.suspicions.certain.push(finding);
    }

    /// Looks at a kernel that has converted one of the user's tensors.
    pub(super) fn watch_cast(&mut self, launched: &Launched) -> Result<()> {
        let (Kernel::Copy(_), [source]) = (launched.kernel, launched.inputs) else { return Ok(()) };
        let (from, to) = (source.dtype(), launched.output.dtype());
        let Some(bounds @ (least, greatest)) = range(to) else { return Ok(()) };
        // Between integers of one width, a cast keeps every bit.
        let is_wider = range(from).is_some_and(|(low, high)| {
            from.size() == to.size() || (least <= low && high <= greatest)
        });
        let given = self.op.given(&source.storage);
        let Some((name, operand)) = given.cloned().filter(|_| from != DType::Bool && !is_wider)
        else {
            return Ok(());
        };
        if !self.wants(FindingKind::LossyCast)
            || (from.is_float()
                && least < 0
                && fits(source.peak(launched.executor)?.into(), bounds))
        {
            return Ok(());
        }

        source.storage.fetch()?;
        let Array { storage, layout } = source;
        let is_tainted = storage.tainted_cells()?;
        let is_lost = |&cell: &usize| {
            !fits(storage.get(cell), bounds) && storage.mark(cell).is_none() && !is_tainted(cell)
        };
        let mut lost = layout.without_repeats().positions().filter(is_lost);
        let listed: Vec<usize> = lost.by_ref().take(words::MAX_LISTED + 1).collect();
        let count = listed.len() + lost.count();
        if count == 0 {
            return Ok(());
        }
        let view = operand.storage_layout();
        let places = words::indices(listed.iter().filter_map(|&cell| view.index_at(cell)));
        let values = listed.iter().map(|&cell| words::number(storage.get(cell), from));
        let (outcome, remedy) = match listed[..] {
            [only] if from.is_integral() => (
                format!(
                    "it wraps around, to {}",
                    crate::numerals::number(storage.get(only).cast(to))
                ),
                "convert the other tensor to a wider dtype, or clamp this one",
            ),
            _ if from.is_integral() => ("they wrap around".to_owned(), "clamp first"),
            _ => (
                "the result is undefined, and differs between devices".to_owned(),
                "use nan_to_num and clamp first",
            ),
        };
        let what = words::elements(count);
        let message = format!("{} converts {what} that {to} cannot hold", self.op_name());
        let finding = Finding::new(FindingKind::LossyCast, message)
            .telling("elements", (view.rank() > 0).then(|| format!("{places} of `{name}`")))
            .telling("values", format!("{} ({from})", words::some(values, " ")))
            .telling("range", format!("{to} holds {least} to {greatest}; {outcome}"))
            .mended_by(remedy);
        let cells = layout.positions().zip(launched.output.layout.positions());
        let cells = Vec::from_iter(cells.filter(|(from, _)| is_lost(from)).map(|(_, to)| to));
        launched.output.storage.taint(&self.open(finding), &cells, WRONG)
    }
}

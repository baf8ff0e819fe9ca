//! `uninit-read`: a result is computed from an element that nobody wrote.

use std::rc::Rc;

use tsr_kernels::{Combine, Kernel};

use super::{Finding, FindingKind, Findings, Watcher, words};
use crate::op::Launched;
use crate::tensor::Array;
use crate::{Mark, MarkKind, Origin, Result, Storage, Tensor};

/// An op has been given elements of one allocation that nobody wrote.
pub(super) struct Read {
    origin: Rc<Origin>,
    finding: Finding,
}

impl Findings {
    fn is_blamed(&self, origin: &Rc<Origin>) -> bool {
        self.blamed.iter().any(|known| known.as_ptr() == Rc::as_ptr(origin))
    }

    fn could_blame(&self, storage: &Storage) -> bool {
        let is_news = |origin| !self.is_blamed(origin);
        storage.has_marks() && storage.contents().marks.iter().any(|it| it.origins().any(is_news))
    }
}

impl Watcher<'_> {
    /// The unwritten elements that a kernel is about to compute with, or to choose by.
    pub(super) fn unwritten_inputs(&self, launched: &Launched) -> Result<Vec<Read>> {
        let Launched { kernel, inputs, output, .. } = launched;
        // A window may step over elements, so there the count is only a bound.
        let reads_all =
            !matches!(kernel, Kernel::Convolve(_) | Kernel::Pool { .. } | Kernel::Blend(_));
        let mut reads = Vec::new();
        for (nth, input) in inputs.iter().enumerate() {
            if (kernel.computes() || kernel.controls(nth))
                && self.findings.could_blame(&input.storage)
            {
                input.storage.fetch_marks()?;
                let counts = input.storage.mark_counts(&input.layout.without_repeats());
                let describe = |(mark, count)| self.read(input, &mark, reads_all.then_some(count));
                reads.extend(counts.into_iter().filter_map(describe));
            }
        }
        if let Kernel::Scatter { combine, .. } = kernel
            && *combine != Combine::Replace
            && self.findings.could_blame(&output.storage)
        {
            output.storage.fetch_marks()?;
            let mut cells: Vec<usize> = launched.scattered()?.into_iter().flatten().collect();
            cells.sort_unstable();
            cells.dedup();
            let marks: Vec<Mark> = cells.iter().filter_map(|&at| output.storage.mark(at)).collect();
            reads.extend(marks.first().and_then(|mark| self.read(output, mark, Some(marks.len()))));
        }
        Ok(reads)
    }

    /// Keeps the reads if the kernel, which has run, left a mark on its output.
    pub(super) fn suspect_reads(&mut self, launched: &Launched, reads: Vec<Read>) -> Result<()> {
        let Array { storage, layout } = launched.output;
        if !reads.is_empty() && storage.has_marks() {
            storage.fetch_marks()?;
            let is_scatter = matches!(launched.kernel, Kernel::Scatter { .. });
            if is_scatter || !storage.mark_counts(layout).is_empty() {
                self.findings.suspicions.reads.extend(reads);
            }
        }
        Ok(())
    }

    /// Looks at a tensor whose every element decides something, such as a number or a shape.
    pub(crate) fn before_reading(&mut self, tensor: &Tensor) {
        if !tensor.storage().has_marks() {
            return;
        }
        let counts = tensor.mark_counts();
        let has_garbage = counts.iter().any(|(mark, _)| mark.kind == MarkKind::Garbage);
        self.findings.garbage_reads += usize::from(has_garbage);
        if self.is_on && self.findings.could_blame(&tensor.storage()) {
            for (mark, count) in counts {
                if let Some(read) = self.read(&tensor.into(), &mark, Some(count)) {
                    self.blame(read);
                }
            }
        }
    }

    pub(super) fn confirm_reads(&mut self, reads: Vec<Read>, results: &[&Tensor]) -> Result<()> {
        if reads.is_empty() {
            return Ok(());
        }
        results.iter().try_for_each(|result| result.storage().fetch_marks())?;
        let counts = results.iter().flat_map(|result| result.mark_counts());
        let marked: usize = counts.map(|(_, count)| count).sum();
        let all: usize = results.iter().map(|result| result.numel()).sum();
        if marked > 0 || results.is_empty() {
            let spread = (all > 1).then(|| format!("{marked} of the result's {all} elements"));
            for Read { origin, finding } in reads {
                self.blame(Read { origin, finding: finding.telling("taints", spread.clone()) });
            }
        }
        Ok(())
    }

    /// One allocation gives one finding, however often its elements are read.
    fn blame(&mut self, Read { origin, finding }: Read) {
        if !self.findings.is_blamed(&origin) {
            self.findings.blamed.retain(|known| known.strong_count() > 0);
            self.findings.blamed.push(Rc::downgrade(&origin));
            self.report(finding);
        }
    }

    /// Tells of the elements with `mark` in `input`, as they lie in the user's own operand.
    fn read(&self, input: &Array, mark: &Mark, count: Option<usize>) -> Option<Read> {
        let origin = mark.origin.clone().filter(|origin| !self.findings.is_blamed(origin))?;
        let is_same =
            |other: &Mark| other.origin.as_ref().is_some_and(|it| Rc::ptr_eq(it, &origin));
        let has_it = |tensor: &Tensor| tensor.mark_counts().iter().any(|(it, _)| is_same(it));
        let own = self.op.given(&input.storage).filter(|(_, tensor)| has_it(tensor));
        let operand = own.or_else(|| self.op.tensors.iter().find(|(_, tensor)| has_it(tensor)));
        let Array { storage, layout } = operand.map_or(input.clone(), |(_, tensor)| tensor.into());

        let layout = layout.without_repeats();
        let cells = layout.positions().enumerate();
        let cells = cells.filter(|&(_, cell)| storage.mark(cell).is_some_and(|it| is_same(&it)));
        let cells: Vec<_> = cells.take(words::MAX_LISTED + 1).collect();
        let places = operand.and_then(|(name, tensor)| match &tensor.state().base {
            _ if layout.rank() > 0 => {
                let indices = cells.iter().map(|&(nth, _)| layout.index_of(nth));
                Some(format!("{} of `{name}`", words::indices(indices)))
            }
            Some(base) => {
                let index = base.storage_layout().index_at(layout.offset)?;
                Some(format!("{index:?} of the tensor that `{name}` views"))
            }
            None => None,
        });
        let values =
            cells.iter().map(|&(_, cell)| words::number(storage.get(cell), storage.dtype()));
        let kind = match mark.kind {
            MarkKind::Garbage => "garbage",
            MarkKind::Filled => "filled in, by the backend or by deterministic mode",
        };
        let carriers = operand.map(|(_, tensor)| tensor.carriers()).unwrap_or_default();
        let through = words::some(carriers.iter().map(ToString::to_string), ", ");

        let what = count.map_or("elements".to_owned(), words::elements);
        let message = format!("{} reads {what} that nobody wrote", self.op_name());
        let mut finding = Finding::new(FindingKind::UninitRead, message)
            .telling("elements", places)
            .telling(
                "values",
                storage.has_data().then(|| format!("{} ({kind})", words::some(values, " "))),
            )
            .telling("origin", origin.to_string())
            .telling("through", (!carriers.is_empty()).then_some(through));
        finding.remedy = origin.remedy.map(str::to_owned);
        Some(Read { origin, finding })
    }
}

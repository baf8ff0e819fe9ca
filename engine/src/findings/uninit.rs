//! `uninit-read`: a result is computed from an element that nobody wrote.

use std::rc::Rc;

use tsr_kernels::{Combine, Kernel};

use super::taint::{Route, TaintSource, WRONG, only_tests};
use super::{Finding, FindingKind, Findings, Watcher, words};
use crate::op::Launched;
use crate::tensor::Array;
use crate::{Mark, MarkKind, Origin, Result, Storage, Tensor};

/// An op has been given elements of one allocation that nobody wrote.
pub(super) struct Read {
    origin: Rc<Origin>,
    account: Account,
    /// Whether they are the user's index or condition, and so count at once.
    selects: bool,
}

enum Account {
    /// An earlier op has computed them from that allocation.
    Open(Rc<TaintSource>),
    New(Box<Finding>),
}

impl Mark {
    fn is_from(&self, origin: &Rc<Origin>) -> bool {
        self.origin.as_ref().is_some_and(|own| Rc::ptr_eq(own, origin))
    }
}

impl Findings {
    fn is_blamed(&self, origin: &Rc<Origin>) -> bool {
        self.reports.borrow().is_blamed(origin)
    }

    /// Whether it has unwritten elements that have had no finding.
    pub(crate) fn could_blame(&self, storage: &Storage) -> bool {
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
                && !only_tests(launched)
            {
                input.storage.fetch_marks()?;
                let counts = input.storage.mark_counts(&input.layout.without_repeats());
                let describe = |(mark, count)| self.read(input, &mark, reads_all.then_some(count));
                let selects = kernel.controls(nth) && self.op.is_given(&input.storage);
                let found = counts.into_iter().filter_map(describe);
                reads.extend(found.map(|read| Read { selects, ..read }));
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

    /// Taints what the kernel, which has run, has made of the reads.
    pub(super) fn suspect_reads(&mut self, launched: &Launched, reads: Vec<Read>) -> Result<()> {
        let storage = &launched.output.storage;
        if reads.is_empty() || !storage.has_marks() {
            return Ok(());
        }
        storage.fetch_marks()?;
        let written = launched.written_cells()?;
        for Read { origin, account, selects } in reads {
            let cells = written.iter().map(|&(_, cell)| cell);
            let has_origin =
                |&cell: &usize| storage.mark(cell).is_some_and(|it| it.is_from(&origin));
            let cells = Vec::from_iter(cells.filter(has_origin));
            if cells.is_empty() {
                continue;
            }
            let source = self.source_of(account);
            if selects {
                source.report(
                    &self.deciding_choice(),
                    self.location.place.as_ref(),
                    &Route::default(),
                );
            } else {
                self.findings.suspicions.has_tainted = true;
                storage.taint(&source, &cells, WRONG)?;
            }
        }
        Ok(())
    }

    /// Looks at a tensor whose every element decides something, such as a number or a shape.
    pub(crate) fn before_reading(&mut self, tensor: &Tensor) -> Result<()> {
        if self.is_on && !self.is_in_backward && tensor.storage().is_tainted() {
            let fate = format!("is read by {}", self.op_name());
            Array::from(tensor).report_taints(&fate, self.location.place.as_ref())?;
        }
        if !tensor.storage().has_marks() {
            return Ok(());
        }
        let counts = tensor.mark_counts();
        let has_garbage = counts.iter().any(|(mark, _)| mark.kind == MarkKind::Garbage);
        self.findings.garbage_reads += usize::from(has_garbage);
        if self.is_on && self.findings.could_blame(&tensor.storage()) {
            for (mark, count) in counts {
                if let Some(finding) = self.describe_read(&tensor.into(), &mark, Some(count)) {
                    self.report(finding);
                }
            }
        }
        Ok(())
    }

    /// The finding for `count` elements with `mark` that an op outside the engine has read.
    pub(super) fn source_of_read(
        &mut self,
        input: &Array,
        mark: &Mark,
        count: usize,
    ) -> Option<Rc<TaintSource>> {
        self.read(input, mark, Some(count)).map(|read| self.source_of(read.account))
    }

    fn source_of(&mut self, account: Account) -> Rc<TaintSource> {
        match account {
            Account::Open(source) => source,
            Account::New(finding) => self.open(*finding),
        }
    }

    fn read(&self, input: &Array, mark: &Mark, count: Option<usize>) -> Option<Read> {
        let origin = mark.origin.clone().filter(|origin| !self.findings.is_blamed(origin))?;
        let is_own = |source: &Rc<TaintSource>| {
            source.origin.as_ref().is_some_and(|own| Rc::ptr_eq(own, &origin))
        };
        // A step of a composite may get marks from an operand by a way that its flags do not take.
        let given =
            self.op.tensors.iter().flat_map(|(_, operand)| operand.storage().taint_sources());
        let account = match input.storage.taint_sources().into_iter().chain(given).find(is_own) {
            Some(source) => Account::Open(source),
            None if self.wants(FindingKind::UninitRead) => {
                Account::New(Box::new(self.describe_read(input, mark, count)?))
            }
            None => {
                self.findings.reports.borrow_mut().blame(&origin);
                return None;
            }
        };
        Some(Read { origin, account, selects: false })
    }

    /// Tells of the elements with `mark` in `input`, as they lie in the user's own operand.
    fn describe_read(&self, input: &Array, mark: &Mark, count: Option<usize>) -> Option<Finding> {
        let origin = mark.origin.clone().filter(|origin| !self.findings.is_blamed(origin))?;
        let is_same = |other: &Mark| other.is_from(&origin);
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
        finding.story.splice(..0, origin.owner.clone());
        finding.remedy = origin.remedy.map(str::to_owned);
        Some(Finding { origin: Some(origin), ..finding })
    }
}

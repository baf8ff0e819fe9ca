//! `overlap`: a write goes to cells that other elements see too, and PyTorch lets it.

use super::{Finding, FindingKind, Watcher, words};
use crate::layout::cells::{self, CellSet, Cells};
use crate::layout::shape;
use crate::op::{Call, Form, OverlapCheck, Reads, Writes};
use crate::{Layout, Result, Scalar, Storage, Tensor, Tuple};

/// A write through a view that sees cells twice is checked up to this many elements.
const MAX_COPIED: usize = 1 << 24;
const WRITE_TO_A_COPY: &str = "clone() the tensor first, or use the op that is not in place";

/// A write to a tensor that sees some cells twice, made first on a copy that does not.
pub(crate) struct WriteToCopy {
    pub target: Tensor,
    /// The copy, before and after the write.
    pub before: Tensor,
    pub after: Tensor,
}

impl WriteToCopy {
    /// The target of `call`, if only a write to a copy can tell whether its repeats matter.
    pub(crate) fn needed_for(call: &Call) -> Option<&Tensor> {
        let &[target] = &call.targets()[..] else { return None };
        let layout = target.layout();
        let is_uniform = call.entry.op.writes == Writes::OneValue;
        let is_risky = !is_uniform && layout.numel() <= MAX_COPIED && !layout.is_spaced();
        is_risky.then_some(target)
    }
}

/// Which elements of a view are `cell`.
fn sharing(layout: &Layout, cell: usize) -> String {
    let sharers = layout.positions().enumerate().filter(|&(_, at)| at == cell);
    let sharers = words::indices(sharers.map(|(nth, _)| layout.index_of(nth)));
    format!("with the strides {}, {sharers} are one cell", Tuple(&layout.strides))
}

fn is_same(a: Scalar, b: Scalar) -> bool {
    crate::Tolerance::EXACT.accepts(a, b)
}

impl Watcher<'_> {
    pub(super) fn compare_with_copy(&mut self, copy: &WriteToCopy) -> Result<()> {
        let WriteToCopy { target, before, after: meant } = copy;
        let layout = target.storage_layout();
        if self.op.writes.is_empty() || layout.shape != before.shape() {
            return Ok(());
        }
        [target, before, meant].iter().try_for_each(|tensor| tensor.storage().fetch())?;
        let pairs = target.values().zip(meant.values()).enumerate();
        let wrong: Vec<usize> =
            pairs.filter(|&(_, (a, b))| !is_same(a, b)).map(|(nth, _)| nth).collect();
        let Some(&first) = wrong.first() else {
            self.suspect_second_reads(copy);
            return Ok(());
        };

        let (index, dtype) = (layout.index_of(first), target.dtype());
        let cell = layout.position(&index);
        let [old, wanted] = [before, meant].map(|copy| copy.storage().get(first));
        let (op, what) = (self.op_name(), words::elements(wrong.len()));
        let message = if is_same(old, wanted) {
            format!("{op} changes {what} that it did not select")
        } else {
            format!("{op} writes one cell through several elements, which spoils {what}")
        };
        let [got, wanted] = [target.storage().get(cell), wanted].map(|it| words::number(it, dtype));
        let repeater = target.made_so_by(|before, after| {
            !after.layout.is_spaced() && before.is_none_or(|before| before.layout.is_spaced())
        });
        let finding = Finding::new(FindingKind::Overlap, message)
            .telling("elements", words::indices(wrong.iter().map(|&nth| layout.index_of(nth))))
            .telling("values", format!("{index:?} is now {got}, where a copy gets {wanted}"))
            .telling("cause", sharing(&layout, cell))
            .telling(
                "origin",
                repeater.map(|op| format!("{op} made this view; its base changes too")),
            )
            .mended_by(WRITE_TO_A_COPY);
        self.report(finding);
        Ok(())
    }

    /// Where the engine computes into a temporary, it gives what a copy gets. PyTorch may work in
    /// place, and then reads through one element what it has written through another.
    fn suspect_second_reads(&mut self, WriteToCopy { target, before, after }: &WriteToCopy) {
        let is_read = self.op.tensors.iter().any(|(name, it)| *name != "out" && it.is(target));
        if !(is_read && self.op.has_computed && self.op.has_stored) {
            return;
        }
        let (layout, mut seen) = (target.storage_layout(), CellSet::default());
        let mut cells = layout.positions().zip(before.values().zip(after.values()));
        let changed = cells.find(|&(cell, (old, new))| !seen.insert(cell) && !is_same(old, new));
        let Some((cell, _)) = changed else { return };
        let message = format!("{} changes a cell that it reads more than once", self.op_name());
        let finding = Finding::new(FindingKind::Overlap, message)
            .telling("cause", sharing(&layout, cell))
            .telling("effect", "the result depends on the order of a kernel's loops".to_owned())
            .mended_by(WRITE_TO_A_COPY);
        self.report(finding);
    }

    /// Looks at any call, inner ones too, that has run after `earlier` writes of the user's op.
    pub(crate) fn after_call(&mut self, call: &Call, earlier: usize) {
        if self.explains {
            self.watch_constants(call);
        }
        let writes = &self.op.writes[earlier..];
        // An assignment leaves its write to another op, which knows its operands better.
        if writes.is_empty() || call.device.hides_strides() || call.entry.op.writes == Writes::Part
        {
            return;
        }
        let mut suspected = self.findings.suspicions.certain.iter();
        if suspected.all(|finding| finding.kind != FindingKind::Overlap) {
            let found = self.first_clash(call, writes);
            self.findings.suspicions.certain.extend(found);
        }
    }

    /// The finding for the first operand that `writes` may have changed before it was read.
    fn first_clash(&self, call: &Call, writes: &[(Storage, Cells)]) -> Option<Finding> {
        for target in call.targets() {
            let storage = target.storage();
            for (name, operand) in call.operands() {
                let is_at_risk =
                    operand.state().is_on(&storage) && !is_safe(call, name, operand, target);
                if !is_at_risk || !self.wants(FindingKind::Overlap) {
                    continue;
                }
                let written =
                    writes.iter().filter(|(to, _)| to.is(&storage)).map(|(_, cells)| cells);
                let Some(cell) = clash(call, operand, target, written) else { continue };
                let given = self.op.tensors.iter().find(|(_, given)| given.is(operand));
                let name = given.map_or(name, |(name, _)| name);
                let is_aligned = call.entry.op.reads == Reads::Aligned;
                return Some(self.order_matters((name, operand), target, cell, is_aligned));
            }
        }
        None
    }

    fn order_matters(
        &self,
        (name, operand): (&str, &Tensor),
        target: &Tensor,
        cell: usize,
        is_aligned: bool,
    ) -> Finding {
        let read = operand.storage_layout().index_at(cell).unwrap_or_default();
        let place = cell * operand.dtype().size() / target.dtype().size();
        let written = target.storage_layout().index_at(place).unwrap_or_default();
        let aligned = shape::broadcast_to(&operand.storage_layout(), &target.shape()).ok();
        let reader = aligned.filter(|_| is_aligned).and_then(|aligned| {
            let own = target.storage_layout();
            let nth = aligned
                .positions()
                .zip(own.positions())
                .position(|(from, to)| from == cell && to != cell)?;
            Some(format!(", and is read for {:?}", own.index_of(nth)))
        });
        let origin = if operand.is(target) {
            Some(format!("`{name}` is the very tensor that is written"))
        } else {
            operand.made_so_by(|_, _| true).map(|op| format!("`{name}` is from {op}"))
        };
        let message = format!("{} overwrites `{name}` while it may still read it", self.op_name());
        Finding::new(FindingKind::Overlap, message)
            .telling(
                "elements",
                format!(
                    "{read:?} of `{name}` is written as {written:?}{}",
                    reader.unwrap_or_default()
                ),
            )
            .telling("origin", origin)
            .telling("effect", "the result depends on the order of a kernel's loops".to_owned())
            .mended_by(format!("clone() `{name}` first"))
    }
}

/// Whether PyTorch is done with each element of `operand` before it writes that cell.
fn is_safe(call: &Call, name: &str, operand: &Tensor, target: &Tensor) -> bool {
    let op = call.entry.op;
    let is_same_view = operand.dtype().size() == target.dtype().size()
        && operand.storage_layout() == target.storage_layout();
    let is_updated = name == "input"
        && (call.is_in_place() || op.has(Form::InPlace) || op.reads == Reads::InputFirst);
    let is_fill_value = op.overlap_check == OverlapCheck::None && operand.rank() == 0;
    is_fill_value || (is_same_view && (is_updated || op.reads == Reads::Aligned))
}

/// A cell of `operand` that is written for another element than the one that reads it.
fn clash<'a>(
    call: &Call,
    operand: &Tensor,
    target: &Tensor,
    written: impl Iterator<Item = &'a Cells>,
) -> Option<usize> {
    let (read, own) = (operand.storage_layout(), target.storage_layout());
    let (read_size, own_size) = (operand.dtype().size(), target.dtype().size());
    if read_size != own_size {
        let unit = read_size.min(own_size);
        let own = Cells::Viewed(cells::in_parts(&own, own_size, unit));
        return first_among(&cells::in_parts(&read, read_size, unit), &own)
            .map(|at| at * unit / read_size);
    }
    let aligned = shape::broadcast_to(&read, &own.shape).ok();
    let Some(aligned) = aligned.filter(|_| call.entry.op.reads == Reads::Aligned) else {
        return written.into_iter().find_map(|cells| first_among(&read, cells));
    };
    if !cells::may_meet(&read, &own) {
        return None;
    }
    let pairs = || own.positions().zip(aligned.positions());
    // A cell that is copied onto itself stays as it is.
    let is_copy =
        call.entry.op.writes == Writes::Copies && operand.storage().reads_same(&target.storage());
    let changed: CellSet =
        pairs().filter(|(to, from)| !is_copy || to != from).map(|(to, _)| to).collect();
    pairs().find(|&(to, from)| to != from && changed.contains(from)).map(|(_, from)| from)
}

fn first_among(layout: &Layout, cells: &Cells) -> Option<usize> {
    let set = cells.may_meet(layout).then(|| cells.to_set())?;
    layout.without_repeats().positions().find(|&cell| set.contains(cell))
}

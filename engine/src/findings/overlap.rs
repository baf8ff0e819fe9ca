//! `overlap`: a write goes to cells that other elements see too, and PyTorch lets it.

use super::{Finding, FindingKind, words};
use crate::layout::cells::{self, CellSet, Cells};
use crate::layout::shape;
use crate::op::{Call, Form, Reads, Writes};
use crate::run::Outermost;
use crate::{
    Args, Context, Layout, MemoryFormat, Outcome, Result, Scalar, Storage, Tensor, Tuple, Value,
    args, op,
};

/// A write through a view that sees cells twice is judged up to this many elements.
const MAX_REHEARSED: usize = 1 << 24;

/// A write to a tensor that sees some cells twice, tried on a copy that does not.
pub(crate) struct Rehearsal {
    target: Tensor,
    before: Tensor,
    meant: Tensor,
}

fn is_same(a: Scalar, b: Scalar) -> bool {
    crate::Tolerance::EXACT.accepts(a, b)
}

impl Context {
    /// For the user's op, before it runs.
    pub(crate) fn rehearse(&mut self, call: &Call, args: &Args) -> Option<Rehearsal> {
        let &[target] = &call.targets()[..] else { return None };
        let layout = target.layout();
        let is_uniform = call.entry.op.writes == Writes::OneValue;
        let is_risky = !is_uniform && layout.numel() <= MAX_REHEARSED && !layout.is_spaced();
        if !is_risky || !self.wants(FindingKind::Overlap) || !cells::sees_twice(&layout) {
            return None;
        }
        self.enter_in_place();
        let rehearsal = self.write_to_copy(call, args, target);
        self.leave(Outcome::Value(Value::None));
        rehearsal.ok()
    }

    fn write_to_copy(&mut self, call: &Call, args: &Args, target: &Tensor) -> Result<Rehearsal> {
        self.set_grad_enabled(false);
        let meant = self
            .invoke_tensor(op!(clone), args![target; memory_format = MemoryFormat::Contiguous])?;
        let before = meant.snapshot();
        let args = args.map(&mut |value| value.as_tensor()?.is(target).then(|| (&meant).into()));
        self.invoke(call.entry, args)?;
        Ok(Rehearsal { target: target.clone(), before, meant })
    }

    pub(super) fn judge_rehearsal(
        &mut self,
        outer: &Outermost,
        rehearsal: &Rehearsal,
    ) -> Result<()> {
        let Rehearsal { target, before, meant } = rehearsal;
        let layout = target.storage_layout();
        if outer.writes.is_empty() || layout.shape != before.shape() {
            return Ok(());
        }
        [target, before, meant].iter().try_for_each(|tensor| tensor.storage().fetch())?;
        let pairs = target.values().zip(meant.values()).enumerate();
        let wrong: Vec<usize> =
            pairs.filter(|&(_, (a, b))| !is_same(a, b)).map(|(nth, _)| nth).collect();
        let Some(&first) = wrong.first() else { return Ok(()) };

        let (index, dtype) = (layout.index_of(first), target.dtype());
        let cell = layout.position(&index);
        let [old, wanted] = [before, meant].map(|copy| copy.storage().get(first));
        let (op, what) = (self.name_of(outer.call.entry), words::elements(wrong.len()));
        let message = match is_same(old, wanted) {
            true => format!("{op} changes {what} that it did not select"),
            false => format!("{op} writes one cell through several elements, which spoils {what}"),
        };
        let sharers = layout.positions().enumerate().filter(|&(_, at)| at == cell);
        let sharers = words::indices(sharers.map(|(nth, _)| layout.index_of(nth)));
        let [got, wanted] = [target.storage().get(cell), wanted].map(|it| words::number(it, dtype));
        let repeater = target.made_so_by(|before, after| {
            !after.layout.is_spaced() && before.is_none_or(|before| before.layout.is_spaced())
        });
        let strides = Tuple(&layout.strides);
        let finding = Finding::new(FindingKind::Overlap, message)
            .telling("elements", words::indices(wrong.iter().map(|&nth| layout.index_of(nth))))
            .telling("values", format!("{index:?} is now {got}, where a copy gets {wanted}"))
            .telling("cause", format!("with the strides {strides}, {sharers} are one cell"))
            .telling(
                "origin",
                repeater.map(|op| format!("{op} made this view; its base changes too")),
            )
            .mended_by("clone() the tensor first, or use the op that is not in place");
        self.report(finding);
        Ok(())
    }

    /// For any op that has just run, after `earlier` writes of the user's op.
    pub(crate) fn watch_overlap(&mut self, call: &Call, earlier: usize) {
        let Some(outer) = self.outermost.as_ref().filter(|outer| outer.writes.len() > earlier)
        else {
            return;
        };
        // An assignment leaves its write to another op, which knows its operands better.
        if call.device.hides_strides() || call.entry.op.writes == Writes::Part {
            return;
        }
        let found = self.first_clash(call, outer, &outer.writes[earlier..]);
        if found.is_some() && !self.is_suspected(FindingKind::Overlap) {
            self.suspicions().certain.extend(found);
        }
    }

    /// The finding for the first operand that `writes` may have changed before it was read.
    fn first_clash(
        &self,
        call: &Call,
        outer: &Outermost,
        writes: &[(Storage, Cells)],
    ) -> Option<Finding> {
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
                let given = outer.tensors.iter().find(|(_, given)| given.is(operand));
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
        let origin = match operand.is(target) {
            true => Some(format!("`{name}` is the very tensor that is written")),
            false => operand.made_so_by(|_, _| true).map(|op| format!("`{name}` is from {op}")),
        };
        let message = format!("{} overwrites `{name}` while it may still read it", self.culprit());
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
    let is_fill_value = op.tolerates_overlap && operand.rank() == 0;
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

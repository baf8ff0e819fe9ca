//! What the history can tell of one tensor.

use std::rc::Rc;

use super::{Effect, Event, Link, Write};
use crate::layout::cells::{self, Cells};
use crate::{Dims, Summary, Tensor};

/// The events that led to a tensor.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Chain {
    /// The earliest comes first.
    pub events: Vec<Rc<Event>>,
    /// Whether earlier ones were left out or are forgotten.
    pub is_cut: bool,
}

/// Who put the present value into a cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LastWrite {
    /// The op that allocated the storage, if one did.
    Allocation(Option<Rc<Event>>),
    /// A later op, with the index that the cell has in the tensor that it was given.
    Op(Rc<Event>, Option<Dims>),
    /// This op was cut short, or wrote too many scattered cells to list. It may have reached this one.
    Perhaps(Rc<Event>),
    /// None of the writes that the storage still remembers, and it has dropped earlier ones.
    Forgotten,
}

impl Write {
    /// Cells of another size are not told apart.
    fn may_reach(&self, tensor: &Tensor) -> bool {
        let layout = tensor.storage_layout();
        match layout.numel() {
            _ if self.dtype.size() != tensor.dtype().size() => true,
            1 => self.cells.contains(layout.offset),
            _ => self.cells.may_meet(&layout),
        }
    }
}

impl Event {
    /// The latest `most` of these events and of those that led to them.
    pub(crate) fn behind(mut waiting: Vec<Rc<Self>>, most: usize) -> Chain {
        let mut chain = Chain::default();
        while let Some(latest) = (0..waiting.len()).max_by_key(|&nth| waiting[nth].serial) {
            let event = waiting.swap_remove(latest);
            if chain.events.last().is_some_and(|later| later.is_same_call(&event)) {
                continue;
            }
            if chain.events.len() == most {
                chain.is_cut = true;
                break;
            }
            for link in event.operands.iter().flat_map(|operand| operand.links()) {
                match link.follow() {
                    Some(earlier) => waiting.push(earlier),
                    None => chain.is_cut = true,
                }
            }
            chain.events.push(event);
        }
        chain.events.reverse();
        chain
    }
}

impl Tensor {
    pub(super) fn latest_write(&self) -> Option<Rc<Event>> {
        // Every op asks this, so it does not search far.
        const SEARCHED: usize = 8;
        let state = self.state();
        let write_log = state.storage().write_log();
        let mut writes = write_log.writes().rev().take(SEARCHED);
        writes.find(|write| write.may_reach(self)).map(|write| Rc::clone(&write.event))
    }

    /// The latest `most` of the ops that made this tensor and its operands, or wrote to them.
    pub fn chain(&self, most: usize) -> Chain {
        let lineage = self.state().lineage.clone();
        let write_log = self.storage().write_log().clone();
        let writes = write_log.writes().filter(|write| write.may_reach(self));
        let mut waiting: Vec<_> = writes.map(|write| Rc::clone(&write.event)).collect();
        waiting.extend([lineage.made, lineage.returned].into_iter().flatten());

        let chain = Event::behind(waiting, most);
        Chain { is_cut: chain.is_cut || write_log.has_forgotten, ..chain }
    }

    /// Takes the past of `twin`, which stands for the same tensor.
    pub(crate) fn take_history_of(&self, twin: &Self) {
        self.update(|state| state.lineage = twin.state().lineage.clone());
        self.storage().write_log().clone_from(&twin.storage().write_log());
    }

    /// Whether the latest write to its cells was cut short.
    pub fn is_partly_written(&self) -> bool {
        self.latest_write().is_some_and(|event| event.effect == Effect::PartlyWrote)
    }

    /// Who last wrote the element at `index`, which is in range.
    pub fn last_write(&self, index: &[usize]) -> LastWrite {
        let cell = self.storage_layout().position(index);
        let write_log = self.storage().write_log().clone();
        let is_comparable = |write: &Write| write.dtype.size() == self.dtype().size();
        let reaches = |write: &&Write| !is_comparable(write) || write.cells.contains(cell);
        match write_log.writes().rev().find(reaches) {
            Some(write) if !is_comparable(write) || matches!(write.cells, Cells::Among(_)) => {
                LastWrite::Perhaps(Rc::clone(&write.event))
            }
            Some(Write { event, .. }) => {
                LastWrite::Op(Rc::clone(event), event.result.layout.index_at(cell))
            }
            None if write_log.has_forgotten => LastWrite::Forgotten,
            None => LastWrite::Allocation(write_log.allocated.clone()),
        }
    }

    /// The ops through which uninitialized elements came into this tensor, without the allocation.
    pub(crate) fn carriers(&self) -> Vec<Rc<Event>> {
        const MOST: usize = 32;
        let is_carrier = |event: &Rc<Event>| {
            let has_marked_operand =
                event.operands.iter().any(|from| from.source().is_some_and(|from| from.is_marked));
            event.is_marked && has_marked_operand && event.effect != Effect::ReturnedInput
        };
        self.chain(MOST).events.into_iter().filter(is_carrier).collect()
    }

    /// The latest op on the way here that `changed` accepts, given its first operand and its result.
    pub(crate) fn made_so_by(
        &self,
        changed: impl Fn(Option<&Summary>, &Summary) -> bool,
    ) -> Option<Rc<Event>> {
        let earlier =
            |event: &Rc<Event>| event.operands.first()?.made.as_ref().and_then(Link::follow);
        let mut events = std::iter::successors(self.state().lineage.made.clone(), earlier);
        events
            .find(|event| changed(event.operands.first().map(|from| &from.summary), &event.result))
    }

    /// Where this tensor lost its last element, in words.
    pub(crate) fn emptied_by(&self) -> Option<String> {
        let is_empty = |summary: &Summary| summary.layout.numel() == 0;
        let event =
            self.made_so_by(|before, after| is_empty(after) && !before.is_some_and(is_empty))?;
        Some(format!("{event} gave the shape {}", crate::Tuple(&event.result.layout.shape)))
    }
}

impl super::OperandSnapshot {
    /// If it is a view whose cells were written after it was taken: the view, and the write.
    pub(super) fn overtaken(&self) -> Option<[Rc<Event>; 2]> {
        let (made, written) = (self.made.as_ref()?.follow()?, self.written.as_ref()?.follow()?);
        let is_other_view = written.result.layout != self.summary.layout
            && cells::may_meet(&written.result.layout, &self.summary.layout);
        (made.effect == Effect::Viewed && made.serial < written.serial && is_other_view)
            .then_some([made, written])
    }
}

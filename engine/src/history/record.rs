//! Turning a call that has ended into events.

use std::rc::Rc;

use super::{Effect, Event, History, Link, MAX_OWNED, OperandSnapshot, Write, copies, hazard};
use crate::layout::cells::Cells;
use crate::op::ActiveOp;
use crate::place::Location;
use crate::{HiddenCopy, Remarks, Tensor, Value};

/// Up to this many results of one op each list all of its operands.
const MAX_SHARED: usize = 16;

/// A call that has ended, with all that its events will tell.
pub(crate) struct Ended<'a> {
    pub op: Box<ActiveOp>,
    /// Its tensors as they were before it ran.
    pub operands: Vec<OperandSnapshot>,
    pub result: &'a Value,
    pub remarks: Remarks,
    pub location: &'a Location,
    pub grad_enabled: bool,
}

impl OperandSnapshot {
    pub(crate) fn of_all(op: &ActiveOp) -> Vec<Self> {
        op.tensors.iter().map(|(name, tensor)| Self::of(name, tensor)).collect()
    }

    #[inline]
    fn of(name: &'static str, tensor: &Tensor) -> Self {
        let lineage = tensor.state().lineage.clone();
        Self {
            name,
            summary: tensor.summary(),
            made: lineage.made.map(Link::Owned),
            returned: lineage.returned.map(Link::Owned),
            written: tensor.latest_write().map(Link::Owned),
        }
    }
}

/// Weakens the links that do not fit in [`MAX_OWNED`], and counts the events that stay owned.
fn limit_ownership(operands: &mut [OperandSnapshot]) -> usize {
    let mut owned = 1;
    let links = operands.iter_mut().flat_map(|operand| {
        [&mut operand.made, &mut operand.returned, &mut operand.written].into_iter().flatten()
    });
    for link in links {
        match link {
            Link::Owned(event) if owned + event.owned <= MAX_OWNED => owned += event.owned,
            Link::Owned(event) => *link = Link::Weak(Rc::downgrade(event)),
            Link::Weak(_) => {}
        }
    }
    owned
}

fn effect(op: &ActiveOp, operands: &[OperandSnapshot], result: &Tensor) -> Effect {
    let storage = result.storage();
    match op.tensors.iter().position(|(_, tensor)| tensor.is(result)) {
        Some(_) if op.is_cut_short => Effect::PartlyWrote,
        Some(_) if op.has_written_to(&storage) => Effect::Wrote,
        Some(nth) if operands[nth].summary != result.summary() => Effect::Restrided,
        Some(_) => Effect::ReturnedInput,
        None if op.is_given(&storage) || storage.original().is_some() => Effect::Viewed,
        None if !op.has_read => Effect::Created,
        None if op.has_computed => Effect::Computed,
        None => Effect::Copied,
    }
}

fn new_bytes(result: &Tensor, effect: Effect) -> usize {
    match effect {
        Effect::Created | Effect::Copied | Effect::Computed => result.storage().nbytes(),
        _ => 0,
    }
}

fn hidden_copies(op: &ActiveOp, results: &[&Tensor]) -> Vec<HiddenCopy> {
    let is_result = |storage: &_| results.iter().any(|result| result.storage().is(storage));
    let hidden = op.copies.iter().filter(|(to, _)| !to.upgrade().is_some_and(|to| is_result(&to)));
    let mut copies = hidden.map(|&(_, copy)| copy).collect();
    copies::as_in_pytorch(op, results[0], &mut copies);
    copies
}

/// Why `result` does not require grad although an operand does, if that is so.
fn cut(op: &ActiveOp, result: &Tensor, grad_enabled: bool) -> Option<&'static str> {
    let is_tracked = |(name, tensor): &(&str, Tensor)| tensor.requires_grad() && *name != "out";
    if !op.tensors.iter().any(is_tracked) || result.requires_grad() {
        None
    } else if result.dtype().is_integral() {
        Some("whose result is no float")
    } else if grad_enabled {
        Some("which autograd does not follow")
    } else {
        Some("which ran under no_grad")
    }
}

impl History {
    /// Gives each result its event, and tells each storage that was written.
    pub(crate) fn record(&mut self, ended: Ended) {
        let Ended { op, mut operands, result, remarks, location, grad_enabled } = ended;
        let results = result.tensors();
        // Looking up another tensor, as `.grad` does, is no part of that one's past.
        let is_own = |result: &&&Tensor| {
            result.serial() >= op.first_serial || op.tensors.iter().any(|(_, it)| it.is(result))
        };
        let Some(&first) = results.first().filter(is_own) else { return };
        let effect = effect(&op, &operands, first);

        let mut layouts = operands.iter().map(|operand| &operand.summary.layout);
        // Most ops have contiguous operands, which no kernel copies.
        let may_copy = layouts.any(|it| !it.is_contiguous() || it.rank() > 3);
        let copies = if may_copy || !op.copies.is_empty() {
            hidden_copies(&op, &results)
        } else {
            Vec::new()
        };
        let hazard = if self.is_tracing() { hazard::of(&op, first, effect) } else { None };
        let mut allocated = new_bytes(first, effect);
        let mut others = Vec::new();
        for &result in &results[1..] {
            let effect = self::effect(&op, &operands, result);
            allocated = allocated.saturating_add(new_bytes(result, effect));
            others.push((result, effect));
        }
        allocated = copies.iter().map(|copy| copy.bytes).fold(allocated, usize::saturating_add);
        let cut = cut(&op, first, grad_enabled).filter(|_| effect != Effect::Created);

        // Why an inner op decided as it did matters only if its result is the call's.
        let mut reasons = op.call.as_ref().map(|call| call.reasons.take()).unwrap_or_default();
        for (about, reason) in op.reasons {
            if results.iter().any(|result| result.serial() == about) {
                reasons.push(reason);
            }
        }
        self.calls += 1;
        let event = Rc::new(Event {
            op: op.callee,
            place: location.place.clone(),
            module: location.module.clone(),
            calls: location.calls.clone(),
            owned: limit_ownership(&mut operands),
            operands,
            result: first.summary(),
            effect,
            inner_ops: op.inner_ops,
            copies,
            allocated,
            hazard,
            remarks,
            reasons,
            cut,
            is_marked: first.storage().has_marks(),
            serial: self.calls,
        });
        self.remember(&event);

        attach(first, Rc::clone(&event));
        if !others.is_empty() {
            attach_others(&event, &others);
        }
        for (storage, cells) in op.writes {
            let covers_all = matches!(&cells, Cells::Viewed(layout)
                if layout.numel() == storage.numel() && layout.is_spaced());
            let write = Write { event: Rc::clone(&event), dtype: storage.dtype(), cells };
            storage.write_log().add(write, covers_all);
        }
    }
}

/// Gives the later results of a call events like that of the first.
fn attach_others(event: &Event, others: &[(&Tensor, Effect)]) {
    // Otherwise each part of a tensor that is split many times would copy a long list.
    let shared = Event { inner_ops: Vec::new(), operands: Vec::new(), ..event.clone() };
    // So would each of many results that stand for one operand each, as in `atleast_2d`.
    let is_one_to_one = others.len() + 1 == event.operands.len() && others.len() >= MAX_SHARED;
    for (nth, &(result, effect)) in (1..).zip(others) {
        let operands = if is_one_to_one { &event.operands[nth..=nth] } else { &event.operands[..] };
        let (summary, operands) = (result.summary(), operands.to_vec());
        attach(result, Rc::new(Event { result: summary, effect, operands, ..shared.clone() }));
    }
}

fn attach(result: &Tensor, event: Rc<Event>) {
    match event.effect {
        Effect::ReturnedInput => result.update(|state| state.lineage.returned = Some(event)),
        Effect::Wrote | Effect::PartlyWrote => {}
        effect => {
            if !matches!(effect, Effect::Viewed | Effect::Restrided) {
                result.storage().write_log().allocated = Some(Rc::clone(&event));
            }
            result.update(|state| state.lineage.made = Some(event));
        }
    }
}

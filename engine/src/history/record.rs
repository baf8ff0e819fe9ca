//! Turning a call that has ended into events.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{Effect, Event, HiddenCopy, Link, MAX_OWNED, OperandSnapshot, Write};
use crate::layout::cells::Cells;
use crate::run::Outermost;
use crate::{Context, Remarks, Tensor, Value};

/// Up to this many results of one op each list all of its operands.
const MAX_SHARED: usize = 16;

impl OperandSnapshot {
    pub(crate) fn of(name: &'static str, tensor: &Tensor) -> Self {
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

impl Outermost {
    fn effect(&self, result: &Tensor) -> Effect {
        let storage = result.storage();
        match self.tensors.iter().position(|(_, tensor)| tensor.is(result)) {
            Some(_) if self.is_cut_short => Effect::PartlyWrote,
            Some(_) if self.writes.iter().any(|(written, _)| written.is(&storage)) => Effect::Wrote,
            Some(nth) if self.found[nth].summary != result.summary() => Effect::Restrided,
            Some(_) => Effect::ReturnedInput,
            None if self.is_given(&storage) || storage.original().is_some() => Effect::Viewed,
            None if !self.has_read => Effect::Created,
            None if self.has_computed => Effect::Computed,
            None => Effect::Copied,
        }
    }
}

impl Context {
    pub(crate) fn record(&mut self, mut outer: Outermost, result: &Value, remarks: Remarks) {
        let results = result.tensors();
        // Looking up another tensor, as `.grad` does, is no part of that one's past.
        let is_own = |result: &&&Tensor| {
            result.serial() >= outer.first_serial
                || outer.tensors.iter().any(|(_, it)| it.is(result))
        };
        let Some(&first) = results.first().filter(is_own) else { return };
        let effects: SmallVec<[Effect; 2]> =
            results.iter().map(|result| outer.effect(result)).collect();

        let is_result = |storage: &_| results.iter().any(|result| result.storage().is(storage));
        let copies = outer.copies.iter();
        let copies = copies.filter(|(to, _)| !to.upgrade().is_some_and(|to| is_result(&to)));
        let copies: Vec<HiddenCopy> = copies.map(|&(_, copy)| copy).collect();
        let new_bytes = results.iter().zip(&effects).map(|(result, effect)| match effect {
            Effect::Created | Effect::Copied | Effect::Computed => result.storage().nbytes(),
            _ => 0,
        });
        let allocated = new_bytes.chain(copies.iter().map(|copy| copy.bytes)).sum();

        // Why an inner op decided as it did matters only if its result is the call's.
        let reasons = outer.reasons.drain(..).filter(|(about, _)| {
            about.is_none_or(|about| results.iter().any(|result| result.serial() == about))
        });
        let reasons = reasons.map(|(_, reason)| reason).collect();
        let mut operands = std::mem::take(&mut outer.found);
        let is_cut = effects[0] != Effect::Created
            && !first.requires_grad()
            && outer.call.has_operand(Tensor::requires_grad);
        let cut = is_cut.then(|| match first.dtype().is_integral() {
            true => "whose result is no float",
            false if !self.is_grad_enabled() => "which ran under no_grad",
            false => "which autograd does not follow",
        });
        self.history.calls += 1;
        let event = Rc::new(Event {
            op: outer.call.entry,
            place: self.place.clone(),
            module: self.module.clone(),
            owned: limit_ownership(&mut operands),
            operands,
            result: first.summary(),
            effect: effects[0],
            steps: std::mem::take(&mut outer.steps),
            copies,
            allocated,
            remarks,
            reasons,
            cut,
            is_marked: first.storage().has_marks(),
            serial: self.history.calls,
        });
        self.history.remember(&event);

        attach(first, Rc::clone(&event));
        if results.len() > 1 {
            // Otherwise each part of a tensor that is split many times would copy a long list.
            let shared = Event { steps: Vec::new(), operands: Vec::new(), ..Event::clone(&event) };
            // So would each of many results that stand for one operand each, as in `atleast_2d`.
            let is_one_to_one = results.len() == event.operands.len() && results.len() > MAX_SHARED;
            for (nth, (result, &effect)) in results.iter().zip(&effects).enumerate().skip(1) {
                let operands =
                    if is_one_to_one { &event.operands[nth..=nth] } else { &event.operands[..] };
                let (summary, operands) = (result.summary(), operands.to_vec());
                attach(
                    result,
                    Rc::new(Event { result: summary, effect, operands, ..shared.clone() }),
                );
            }
        }
        for (storage, cells) in outer.writes {
            let covers_all = matches!(&cells, Cells::Viewed(layout)
                if layout.numel() == storage.numel() && layout.is_spaced());
            let write = Write { event: Rc::clone(&event), dtype: storage.dtype(), cells };
            storage.provenance().add(write, covers_all);
        }
    }
}

fn attach(result: &Tensor, event: Rc<Event>) {
    match event.effect {
        Effect::ReturnedInput => result.update(|state| state.lineage.returned = Some(event)),
        Effect::Wrote | Effect::PartlyWrote => {}
        effect => {
            if !matches!(effect, Effect::Viewed | Effect::Restrided) {
                result.storage().provenance().allocated = Some(Rc::clone(&event));
            }
            result.update(|state| state.lineage.made = Some(event));
        }
    }
}

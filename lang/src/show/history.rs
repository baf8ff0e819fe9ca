//! `%why`: the ops behind a tensor.

use std::rc::Rc;

use tsr_engine::{Effect, Event, LastWrite, Tensor};

use super::difference::number;
use super::geometry;
use crate::{Document, Line, Role};

/// `%why` shows at most this many ops, the latest ones.
const MAX_EVENTS: usize = 16;

/// Lists the latest ops that led to `tensor`, with their reasons.
pub fn why(tensor: &Tensor) -> Document {
    let mut document = Document::default();
    let needed = tensor.storage_layout().end() * tensor.dtype().size();
    let present = tensor.storage().nbytes();
    if needed > present {
        let text = format!(
            "a failed resize_ left a shape that needs {needed} bytes, but the storage has {present}"
        );
        document.labelled(Role::Mismatch, "out of bounds", text);
    }
    if tensor.numel() == 1 && tensor.storage().numel() > 1 {
        document.append(element(tensor));
    }
    let chain = tensor.chain(MAX_EVENTS);
    if chain.is_cut {
        document.prose(Line::new(Role::Faint, "… earlier ops are left out"));
    } else if chain.events.is_empty() {
        document.prose("no op made this tensor: it comes from a file or from other code");
    }
    for (nth, event) in (1..).zip(&chain.events) {
        let heading = Line::new(Role::Faint, format!("{nth}. "))
            .with(Role::Heading, event.to_string())
            .with(Role::Plain, format!(" {}", action(event, &chain.events)));
        let layout = geometry(&event.result).into_iter().map(|part| Line::new(Role::Faint, part));
        document.fields(Line::default(), [heading].into_iter().chain(layout).collect());
        let mut reasons = event.reasons();
        reasons.splice(..0, made_of(event).map(|steps| ("runs as", steps)));
        reasons.extend(hidden_copies(event).map(|copies| ("copies", copies)));
        let before = chain.events[..nth - 1].last().map(|before| &**before);
        reasons.extend(new_calls(event, before).map(|calls| ("calls", calls)));
        document.append(Document::of_details(&reasons));
    }
    document
}

/// The calls that led to `event`, unless they are those of the event `before` it.
pub(super) fn new_calls(event: &Event, before: Option<&Event>) -> Option<String> {
    let is_new = !event.calls.is_empty() && before.is_none_or(|it| it.calls != event.calls);
    is_new.then(|| event.calls.to_string())
}

/// What it did, to the results of which of the `earlier` events.
fn action(event: &Event, earlier: &[Rc<Event>]) -> String {
    let mut sources: Vec<String> = Vec::new();
    for source in event.operands.iter().filter_map(|operand| operand.source()) {
        let nth = earlier.iter().position(|known| known.is_same_call(&source));
        sources.extend(nth.map(|nth| (nth + 1).to_string()).filter(|nth| !sources.contains(nth)));
    }
    let from = |preposition: &str| match &sources[..] {
        [] => String::new(),
        _ => format!("{preposition} {}", super::listed(&sources)),
    };
    match event.effect {
        Effect::Created => "creates".to_owned(),
        Effect::Viewed => format!("views{}", from("")),
        Effect::Copied => format!("copies{}", from("")),
        Effect::ReturnedInput => "returns its input".to_owned(),
        Effect::Wrote => format!("writes in place{}", from(", given")),
        Effect::PartlyWrote => {
            format!("is interrupted while it writes in place{}", from(", given"))
        }
        Effect::Restrided => format!("restrides{}", from("")),
        _ => format!("computes{}", from(" from")),
    }
}

/// Lists the inner ops of an op that PyTorch also builds from others. The rest are formulas of
/// tsr's own.
fn made_of(event: &Event) -> Option<String> {
    let mut names: Vec<String> = event.inner_ops.iter().map(ToString::to_string).collect();
    names.dedup();
    (names.len() > 1 && event.op.entry().is_some_and(|op| op.delegates())).then(|| names.join(", "))
}

pub(super) fn hidden_copies(event: &Event) -> Option<String> {
    let has_dtype =
        |name, dtype| event.operands.iter().any(|it| it.name == name && it.summary.dtype == dtype);
    let copies = event.copies.iter().map(|copy| match copy.operand {
        "" => format!("a temporary, {}", bytes(copy.bytes)),
        operand if has_dtype(operand, copy.dtype) => format!("`{operand}`, {}", bytes(copy.bytes)),
        operand => format!("`{operand}` to {}, {}", copy.dtype, bytes(copy.bytes)),
    });
    Some(copies.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

/// The cell of a tensor of one element, and who last wrote it.
fn element(tensor: &Tensor) -> Document {
    let (index, storage) = (vec![0; tensor.rank()], tensor.storage());
    let cell = tensor.storage_layout().offset;
    let mark = storage.mark(cell);
    let value = match &mark {
        Some(_) => "which is uninitialized".to_owned(),
        None => format!("which holds {}", number(storage.get(cell), Some(tensor.dtype()))),
    };
    let writer = match (tensor.last_write(&index), mark.filter(|mark| !mark.inherited)) {
        (_, Some(mark)) => match mark.origin {
            Some(origin) => format!("nobody: {origin}"),
            None => "nobody".to_owned(),
        },
        (LastWrite::Op(event, index), _) => {
            let place =
                index.filter(|index| !index.is_empty()).map(|index| format!("{index:?} of "));
            let view = geometry(&event.result).join("  ");
            format!("{event}, through {}the view {view}", place.unwrap_or_default())
        }
        (LastWrite::Allocation(Some(event)), _) => format!("{event}, which made the storage"),
        (LastWrite::Allocation(None), _) => "the code that made the storage".to_owned(),
        (LastWrite::Perhaps(event), _) if event.effect == Effect::PartlyWrote => {
            format!("perhaps {event}, which was interrupted")
        }
        (LastWrite::Perhaps(event), _) => {
            format!("perhaps {event}, which wrote too many cells to track")
        }
        _ => "an op that is no longer in the history".to_owned(),
    };
    let mut document = Document::default();
    document.labelled(Role::Heading, "cell", format!("{cell} of {}, {value}", storage.numel()));
    document.labelled(Role::Heading, "last written by", writer);
    document
}

pub(super) fn bytes(number: usize) -> String {
    match number {
        ..10_000 => format!("{number} B"),
        10_000..10_000_000 => format!("{} kB", number / 1000),
        _ => format!("{} MB", number / 1_000_000),
    }
}

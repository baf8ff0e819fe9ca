//! `%trace`: the ops of an expression, with what they copy and where a format is lost.

use tsr_engine::{Effect, Event, MemoryFormat, Summary, Trace, Tuple};

use super::count;
use super::history::{bytes, hidden_copies, new_calls};
use crate::{Document, Line, Role};

/// Of a longer trace, this many ops are shown at each end, and between them only notable ones.
const ROWS_AT_EACH_END: usize = 30;

/// `only` is `copies`, `formats`, or a part of the name of an op or a layer.
pub fn trace(Trace { events, left_out, .. }: &Trace, only: Option<&str>) -> Document {
    if events.is_empty() {
        return Document::of_prose("no op returned a tensor");
    }
    let middle = ROWS_AT_EACH_END..events.len().saturating_sub(ROWS_AT_EACH_END);
    let is_shown = |nth: usize, event: &Event| match only {
        None => !middle.contains(&nth) || is_notable(event),
        Some(only) => is_selected(event, only),
    };

    let headings = ["op", "result", "strides", "new", "notes"];
    let mut rows = vec![headings.map(|heading| Line::new(Role::Faint, heading)).to_vec()];
    let mut before: Option<usize> = None;
    for (nth, event) in events.iter().enumerate().filter(|(nth, event)| is_shown(*nth, event)) {
        let gap = nth - before.map_or(0, |before| before + 1);
        if gap > 0 && only.is_none() {
            rows.push(vec![Line::new(Role::Faint, format!("… {gap} more"))]);
        }
        rows.push(row(event, before.replace(nth).map(|before| &*events[before])));
    }
    let mut document = Document::default();
    // A short table says it plainly enough.
    if !middle.is_empty() {
        document.append(summary(&Vec::from_iter(events.iter().map(|event| &**event))));
    }
    match only {
        Some(only) if before.is_none() => document.prose(format!("no op matches `{only}`")),
        _ => document.table(rows),
    }

    let allocated =
        bytes(events.iter().map(|event| event.allocated).fold(0, usize::saturating_add));
    let mut total = format!("{}, {allocated} allocated", count(events.len(), "op"));
    if *left_out > 0 {
        total += &format!("; {left_out} later ops are left out");
    }
    document.prose(Line::new(Role::Faint, total));
    document
}

/// Whether the filter `only` keeps this op.
pub(crate) fn is_selected(event: &Event, only: &str) -> bool {
    match only {
        "copies" => copies(event),
        "formats" => event.format_change().is_some(),
        name => {
            event.op.to_string().contains(name)
                || event.module.as_ref().is_some_and(|module| module.contains(name))
        }
    }
}

fn is_notable(event: &Event) -> bool {
    copies(event) || event.format_change().is_some() || event.hazard.is_some()
}

fn copies(event: &Event) -> bool {
    event.effect == Effect::Copied || !event.copies.is_empty()
}

/// A view only looks at the same memory in another order.
fn lost_format(event: &Event) -> Option<MemoryFormat> {
    let (from, to) = event.format_change().filter(|_| event.effect != Effect::Viewed)?;
    (to == MemoryFormat::Contiguous).then_some(from)
}

fn summary(events: &[&Event]) -> Document {
    let mut document = Document::default();
    let mut losses = events.iter().filter_map(|event| Some((event, lost_format(event)?)));
    if let Some((event, format)) = losses.next() {
        let others = match losses.count() {
            0 => String::new(),
            later => format!(", and by {} later", count(later, "op")),
        };
        document.labelled(Role::Note, &format!("{format} is lost"), format!("by {event}{others}"));
    }
    let hidden = Vec::from_iter(events.iter().flat_map(|event| &event.copies));
    if !hidden.is_empty() {
        let total = bytes(hidden.iter().map(|copy| copy.bytes).fold(0, usize::saturating_add));
        document.labelled(Role::Note, "copies inside ops", format!("{}, {total}", hidden.len()));
    }
    document
}

/// The layer and the place are named where they change.
fn row(event: &Event, before: Option<&Event>) -> Vec<Line> {
    let Summary { dtype, layout, .. } = &event.result;
    let mut notes = Line::from(match event.effect {
        Effect::Viewed => "view",
        Effect::ReturnedInput => "returns its input",
        Effect::Wrote | Effect::Restrided => "in place",
        Effect::PartlyWrote => "in place, interrupted",
        _ => "",
    });
    let mut note = |role, text: String| {
        let separator = if notes.width() == 0 { "" } else { "; " };
        notes.push(role, format!("{separator}{text}"));
    };
    if event.effect == Effect::Copied {
        note(Role::Note, "copy".to_owned());
    }
    if let Some(copies) = hidden_copies(event) {
        note(Role::Note, format!("copies {copies}"));
    }
    if let Some((from, to)) = event.format_change() {
        note(Role::Note, format!("{from} → {to}"));
    }
    if let Some(hazard) = event.hazard {
        note(Role::Mismatch, hazard.to_owned());
    }
    if let Some(accumulation) = event.remarks.accumulations.last() {
        note(Role::Plain, format!("accumulates in {}", accumulation.dtype));
    }
    let module =
        event.module.as_ref().filter(|_| before.is_none_or(|it| it.module != event.module));
    if let Some(module) = module {
        note(Role::Faint, format!("in {module}"));
    }
    let place = event.place.as_ref().filter(|_| before.is_some_and(|it| it.place != event.place));
    if let Some(place) = place {
        note(Role::Faint, format!("at {place}"));
    }
    if let Some(calls) = new_calls(event, before) {
        note(Role::Faint, format!("in {calls}"));
    }
    vec![
        event.op.to_string().into(),
        format!("{dtype} {}", Tuple(&layout.shape)).into(),
        Tuple(&layout.strides).to_string().into(),
        if event.allocated == 0 { String::new() } else { bytes(event.allocated) }.into(),
        notes,
    ]
}

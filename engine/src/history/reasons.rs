//! Why an op decided as it did, in words.

use super::{Effect, Event};
use crate::op::Reason;
use crate::{Layout, MemoryFormat, Tuple};

impl Event {
    /// Each with its topic, such as `dtype` or `strides`.
    pub fn reasons(&self) -> Vec<(&'static str, String)> {
        let said = self.reasons.iter().map(|reason| match reason {
            Reason::Promotion(promotion) => ("dtype", promotion.to_string()),
            Reason::Copy(obstacle) => ("copy", obstacle.to_string()),
            Reason::Said(topic, text) => (*topic, text.clone()),
        });
        let mut reasons: Vec<_> = said.collect();
        reasons.dedup();
        reasons.extend(
            self.format_change().map(|(from, to)| ("format", format!("{from} became {to}"))),
        );
        let was_ambiguous =
            self.operands.first().is_some_and(|first| ambiguity(&first.summary.layout).is_some());
        if !was_ambiguous || self.format_change().is_some() {
            reasons.extend(ambiguity(&self.result.layout).map(|text| ("format", text)));
        }
        for operand in &self.operands {
            reasons.extend(operand.overtaken().map(|[view, write]| {
                let name = operand.name;
                ("alias", format!("`{name}` is a view from {view}, so it shows what {write} wrote"))
            }));
        }
        for accumulation in &self.remarks.accumulations {
            let (op, data, dtype) = (accumulation.op, accumulation.data, accumulation.dtype);
            reasons.push(("sum", format!("{op} accumulates {data} values in {dtype}")));
        }
        for (device, citation) in &self.remarks.citations {
            reasons.push(("rule", format!("on {}, {}", device.kind(), citation.says)));
        }
        reasons
    }

    /// The formats of the first operand and of the result, if those differ. Between ranks, only a
    /// copy changes the format.
    pub fn format_change(&self) -> Option<(MemoryFormat, MemoryFormat)> {
        let (before, after) = (&self.operands.first()?.summary.layout, &self.result.layout);
        let (from, to) = (MemoryFormat::suggested_by(before), MemoryFormat::suggested_by(after));
        if from != to && before.rank() == after.rank() && self.effect != Effect::Wrote {
            return Some((from, to));
        }
        let is_repacked = self.effect == Effect::Copied
            && before.numel() == after.numel()
            && !before.is_contiguous()
            && after.is_contiguous();
        is_repacked.then(|| self.viewed_format()).flatten().map(|from| (from, to))
    }

    /// The channels-last format of the first operand, or of a tensor that it is a view of. A
    /// shuffle of channels loses that in its last `reshape`.
    fn viewed_format(&self) -> Option<MemoryFormat> {
        let operand = self.operands.first()?;
        match MemoryFormat::suggested_by(&operand.summary.layout) {
            MemoryFormat::Contiguous => {
                let made = operand.made.as_ref()?.follow()?;
                (made.effect == Effect::Viewed).then(|| made.viewed_format())?
            }
            format => Some(format),
        }
    }
}

/// Why `is_contiguous` and the format that ops follow tell different stories, if they do.
fn ambiguity(layout: &Layout) -> Option<String> {
    let format = MemoryFormat::channels_last_for(layout.rank()).filter(|it| it.holds(layout))?;
    let suggested = MemoryFormat::suggested_by(layout);
    let units: Vec<_> = (0..layout.rank()).filter(|&dim| layout.shape[dim] == 1).collect();
    let strides: Vec<_> = units.iter().map(|&dim| layout.strides[dim]).collect();
    let verdict = match layout.is_contiguous() {
        _ if units.is_empty() => return None,
        true => format!("contiguous and {format} both hold"),
        false if suggested == format => return None,
        false => format!("{format} holds"),
    };
    let wanted = format.layout(&layout.shape).ok()?;
    Some(format!(
        "{verdict}, as is_contiguous ignores the dims of size 1, {}. Ops do read their strides, \
         {}, and take it as {suggested}; a new {format} tensor has {}",
        Tuple(&units),
        Tuple(&strides),
        Tuple(&wanted.strides),
    ))
}

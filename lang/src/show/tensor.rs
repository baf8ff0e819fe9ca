//! A value at the prompt: its repr, and what the repr does not tell.

use tsr_engine::{
    Citation, Device, Layout, Mark, MarkKind, MemoryFormat, Piece, PieceKind, Remarks, Settings,
    Summary, Tensor, Tuple,
};

use super::{count, drawings};
use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::Value;
use crate::{Document, Line, Role};

/// A container with more tensors than this is shown without their layouts.
const MAX_SUMMARIES: usize = 6;

pub(crate) fn value(this: &mut Interpreter, value: &Value) -> Result<Document> {
    let mut document = Document::default();
    let width = this.console.width();
    if let Value::Object(object) = value
        && let Some(own) = object.document()
    {
        return Ok(own);
    }
    if let Value::Tensor(tensor) = value {
        this.engine.fetch(tensor)?;
        let mut options = this.print_options();
        options.line_width = options.line_width.min(width);
        let pieces = tensor.print(options).into_iter();
        document.verbatim(
            pieces.fold(Line::default(), |line, piece| line.with(role(&piece), piece.text)),
        );
        document = drawings::values(document, tensor);
        describe(this, tensor, Line::default(), &mut document);
        return Ok(document);
    }
    document.verbatim(this.repr(value)?);
    let items = value.items().unwrap_or_default();
    let tensors: Vec<_> = items
        .iter()
        .enumerate()
        .filter_map(|(nth, item)| Some((nth, item.tensor().ok()?)))
        .collect();
    for (nth, tensor) in tensors.iter().filter(|_| tensors.len() <= MAX_SUMMARIES) {
        describe(this, tensor, Line::new(Role::Faint, format!("[{nth}] ")), &mut document);
    }
    Ok(document)
}

pub(super) fn role(piece: &Piece) -> Role {
    match piece.kind {
        PieceKind::Element { mark: Some(_), .. } => Role::Uninitialized,
        _ => Role::Plain,
    }
}

/// Adds the line on the tensor's layout, and one for each origin of uninitialized elements.
pub(crate) fn describe(
    this: &mut Interpreter,
    tensor: &Tensor,
    label: Line,
    document: &mut Document,
) {
    let (layout, storage) = (tensor.layout(), tensor.storage());
    let number = storage.label(|| {
        this.storages_shown += 1;
        this.storages_shown
    });
    let parts = [
        (layout.rank() > 0).then(|| arrangement(&layout)),
        Some(device_label(tensor.device(), this.engine.settings())),
        Some(format!("storage #{number}, {}", count(storage.numel(), "element"))),
    ];
    document.fields(
        label,
        geometry(&tensor.summary())
            .into_iter()
            .chain(parts.into_iter().flatten())
            .map(|part| Line::new(Role::Faint, part))
            .collect(),
    );
    tensor.mark_counts().iter().for_each(|(mark, count)| document.prose(mark_line(mark, *count)));
}

/// The dtype and shape, and the strides and offset where there are any.
pub(crate) fn geometry(Summary { dtype, layout, .. }: &Summary) -> Vec<String> {
    let parts = [
        Some(format!("{dtype} {}", Tuple(&layout.shape))),
        (layout.rank() > 0).then(|| format!("strides {}", Tuple(&layout.strides))),
        (layout.offset > 0).then(|| format!("offset {}", layout.offset)),
    ];
    parts.into_iter().flatten().collect()
}

fn device_label(device: Device, settings: Settings) -> String {
    match device.hardware(settings) {
        _ if device == Device::CPU => device.to_string(),
        name => format!("{device} ({})", name.unwrap_or(device.source(settings).name())),
    }
}

/// How the elements lie, in a few words.
pub(super) fn arrangement(layout: &Layout) -> String {
    let suggested = MemoryFormat::suggested_by(layout);
    let channels_last =
        MemoryFormat::channels_last_for(layout.rank()).filter(|format| format.holds(layout));
    let kind = match (layout.is_contiguous(), channels_last) {
        (true, Some(_)) => return format!("ambiguous, taken as {suggested}"),
        (true, None) => return "contiguous".to_owned(),
        (false, Some(format)) if format == suggested => return format.to_string(),
        _ if layout.dims().any(|(size, stride)| size > 1 && stride == 0) => "expanded",
        _ if layout.is_dense_in(layout.dims_by_stride()) => "permuted",
        _ if layout.is_spaced() => "gapped",
        _ => "irregular",
    };
    if suggested == MemoryFormat::Contiguous {
        kind.to_owned()
    } else {
        format!("{kind} {suggested}")
    }
}

fn mark_line(mark: &Mark, count: usize) -> Line {
    let (symbol, what) = match (mark.kind, mark.inherited) {
        (MarkKind::Garbage, false) => ("? ", "never written"),
        (MarkKind::Garbage, true) => ("? ", "from memory never written"),
        (MarkKind::Filled, false) => ("", "filled, never written"),
        (MarkKind::Filled, true) => ("", "from filled memory, never written"),
    };
    let origin =
        mark.origin.as_ref().map_or("one of many allocations".to_owned(), ToString::to_string);
    Line::new(Role::Uninitialized, format!("{symbol}{count} {what}"))
        .with(Role::Plain, format!(": {origin}"))
}

/// What the ops behind a result decided.
pub(crate) fn remarks(remarks: &Remarks) -> Document {
    let mut document = Document::default();
    for accumulation in &remarks.accumulations {
        document.prose(Line::new(
            Role::Faint,
            format!("{} accumulates in {}", accumulation.op, accumulation.dtype),
        ));
    }
    for (label, text) in &remarks.facts {
        text.lines()
            .for_each(|line| document.prose(Line::new(Role::Faint, format!("{label} {line}"))));
    }
    document
}

pub(crate) fn assumption(device: Device, citation: &Citation) -> Line {
    Line::new(Role::Note, format!("assumed for {}: ", device.kind()))
        .with(Role::Plain, citation.says)
}

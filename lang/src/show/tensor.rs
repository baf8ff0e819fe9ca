//! A tensor at the prompt: its elements, its layout and its marks.

use tsr_engine::{
    Citation, Device, Layout, Mark, MarkKind, MemoryFormat, Piece, PieceKind, PrintOptions,
    Remarks, Settings, Storage, Summary, Tensor, Tuple,
};
use tsr_html::Drawable;

use super::{count, drawings};
use crate::{Document, Line, Role};

/// Numbers storages in the order in which they are first shown.
#[derive(Clone, Copy, Default)]
pub struct StorageNumbers {
    last: usize,
}

impl StorageNumbers {
    fn of(&mut self, storage: &Storage) -> usize {
        storage.label(|| {
            self.last += 1;
            self.last
        })
    }
}

/// Shows the elements: as PyTorch's repr in a terminal, and as a heat map on a page.
pub fn values(tensor: &Tensor, options: PrintOptions) -> Document {
    let mut repr = Line::default();
    for piece in tensor.print(options) {
        repr.push(role(&piece), piece.text);
    }
    let abridged = (tensor.numel() > options.threshold).then(|| tensor.snapshot());
    let summary = move || abridged.as_ref().map(summary).unwrap_or_default();
    drawings::values(Document::of_verbatim(repr), summary, tensor)
}

/// Makes the line on the values that an abridged repr leaves out.
fn summary(tensor: &Tensor) -> Document {
    let mut document = Document::default();
    let Some(distribution) = tensor.distribution() else { return document };
    let measure =
        |(name, value)| Line::new(Role::Faint, format!("{name} ")).with(Role::Plain, value);
    let measures = distribution.measures(&(distribution.histogram)());
    let mut parts = Vec::from_iter(measures.into_iter().map(measure));
    let has_measures = !parts.is_empty();
    let nonfinite = distribution.nonfinite();
    if has_measures && nonfinite.is_empty() && !tensor.dtype().is_integral() {
        parts.push(Line::new(Role::Faint, "no NaN or inf"));
    }
    parts.extend(nonfinite.into_iter().map(|count| Line::new(Role::Mismatch, count)));
    let label = if has_measures && distribution.is_complex { "absolute values: " } else { "" };
    document.fields(Line::new(Role::Faint, label), parts);
    document
}

pub(super) fn role(piece: &Piece) -> Role {
    match piece.kind {
        PieceKind::Element { mark: Some(_), .. } => Role::Uninitialized,
        _ => Role::Plain,
    }
}

/// Makes the line on the tensor's layout, and one for each origin of uninitialized elements.
pub fn describe(
    tensor: &Tensor,
    label: Line,
    device: String,
    numbers: &mut StorageNumbers,
) -> Document {
    let (layout, storage) = (tensor.layout(), tensor.storage());
    let number = numbers.of(&storage);
    let mut document = Document::default();
    let parts = [
        (layout.rank() > 0).then(|| arrangement(&layout)),
        Some(device),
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
    for (mark, count) in tensor.mark_counts() {
        document.prose(mark_line(&mark, count));
    }
    document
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

pub(crate) fn device_label(device: Device, settings: Settings) -> String {
    match device.hardware(settings) {
        _ if device == Device::CPU || device.is_meta() => device.to_string(),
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
        for line in text.lines() {
            document.prose(Line::new(Role::Faint, format!("{label} {line}")));
        }
    }
    document
}

pub(crate) fn assumption(device: Device, citation: &Citation) -> Line {
    Line::new(Role::Note, format!("assumed for {}: ", device.kind()))
        .with(Role::Plain, citation.says)
}

//! What a file holds.

mod differences;

use std::collections::HashMap;

pub(crate) use differences::file_differences;
use tsr_engine::{Result, Statistics, Tensor, Tuple, Value};
use tsr_files::{Entry, Item};

use super::count;
use super::difference::{number, roughly};
use super::tensor::arrangement;
use crate::{Document, Line, Role};

/// A file's name, and what it holds.
pub(crate) struct Listing {
    pub name: String,
    pub entries: Vec<Entry>,
    /// Whether the format keeps Python's containers and the types of keys.
    pub is_pickled: bool,
}

/// Longer text is cut.
const MAX_TEXT_LEN: usize = 60;

fn label(name: &str) -> Line {
    Line::new(Role::Heading, if name.is_empty() { "(unnamed)" } else { name })
}

fn written(item: &Item) -> String {
    match item {
        Item::Leaf(Value::Tensor(tensor)) => {
            format!("a tensor of shape {}", Tuple(&tensor.shape()))
        }
        Item::Leaf(Value::Scalar(scalar)) => number(*scalar, None),
        Item::Leaf(Value::Str(text)) => format!("{text:?}"),
        Item::Leaf(Value::DType(dtype)) => dtype.to_string(),
        Item::Leaf(Value::Device(device)) => device.to_string(),
        Item::Leaf(Value::Size(sizes)) => Tuple(sizes).to_string(),
        Item::Placeholder { name, .. } => format!("<placeholder for {name}>"),
        Item::Bytes(bytes) => count(bytes.numel(), "byte"),
        Item::Tuple(_) => "()".to_owned(),
        Item::List(_) => "[]".to_owned(),
        Item::Dict(..) => "{}".to_owned(),
        _ => "None".to_owned(),
    }
}

fn briefly(item: &Item) -> String {
    super::error::shortened(&written(item), MAX_TEXT_LEN)
}

pub(crate) fn inventory(entries: Vec<Entry>) -> Result<Document> {
    let headings = ["name", "dtype", "shape", "strides", "format", "min", "max", "NaN", "inf"];
    let mut rows = vec![Vec::from(headings.map(|heading| Line::new(Role::Faint, heading)))];
    let mut others = Vec::new();
    let mut elements = 0usize;
    let mut owners = HashMap::new();
    for Entry { name, item, is_within_placeholder, bookkeeping, .. } in entries {
        item.fetch()?;
        let Some(tensor) = item.as_tensor() else {
            // A whole module has a dozen attributes for each layer, which would bury the rest.
            if !is_within_placeholder && bookkeeping.is_none() {
                others.push(vec![label(&name), briefly(&item).into()]);
            }
            continue;
        };
        let owner = owners.entry(tensor.storage().address()).or_insert(name.clone());
        let is_view = *owner != name && tensor.storage().nbytes() > 0;
        let sharing =
            is_view.then(|| Line::new(Role::Note, format!("shares storage with {owner}")));
        rows.push([label(&name)].into_iter().chain(facts(tensor)).chain(sharing).collect());
        elements = elements.saturating_add(tensor.numel());
    }
    let mut document = Document::default();
    let tensors = rows.len() - 1;
    if tensors > 0 {
        document.grid(
            rows.into_iter().map(|row| row.into_iter().map(|line| vec![line]).collect()).collect(),
        );
    }
    document.table(others);
    document.prose(Line::new(
        Role::Faint,
        format!("{}, {}", count(tensors, "tensor"), count(elements, "element")),
    ));
    Ok(document)
}

fn facts(tensor: &Tensor) -> Vec<Line> {
    let layout = tensor.layout();
    let statistics = Statistics::of(tensor);
    let range = statistics.as_ref().and_then(Statistics::range);
    let (least, greatest) =
        range.map(|(least, greatest)| (roughly(least), roughly(greatest))).unzip();
    let bad = |count: fn(&Statistics) -> usize| match statistics.as_ref().map(count) {
        Some(0) => "0".into(),
        Some(count) => Line::new(Role::Mismatch, count.to_string()),
        None => "-".into(),
    };
    vec![
        tensor.dtype().name().into(),
        Tuple(&layout.shape).to_string().into(),
        Tuple(&layout.strides).to_string().into(),
        arrangement(&layout).split(',').next().unwrap_or_default().into(),
        least.as_deref().unwrap_or("-").into(),
        greatest.as_deref().unwrap_or("-").into(),
        bad(Statistics::nan_count),
        bad(Statistics::infinite_count),
    ]
}

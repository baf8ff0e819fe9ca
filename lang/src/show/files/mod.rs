//! What files hold, and where they differ.

mod differences;
mod inventory;
mod items;
mod prefix;
mod report;
mod sheet;

use std::collections::BTreeSet;

pub use differences::DiffOptions;
pub(crate) use differences::file_differences;
pub use inventory::ShowOptions;
pub(crate) use inventory::inventory;
pub use report::FileDiff;
use tsr_engine::{Tuple, Value};
use tsr_files::{Entry, Item};

use super::count;
use super::difference::number;
use crate::{Line, Role};

/// The name of a file or a folder, and what it holds.
#[derive(Default)]
pub(crate) struct Listing {
    pub name: String,
    pub entries: Vec<Entry>,
    /// Whether the format keeps Python's containers and the types of keys.
    pub is_pickled: bool,
    pub formats: BTreeSet<&'static str>,
    pub files: usize,
    /// The files of a folder that hold no tensors.
    pub skipped: Vec<String>,
}

/// Longer text is cut.
const MAX_TEXT_LEN: usize = 60;
/// A note lists this many names.
const MAX_NAMES: usize = 10;

fn label(name: &str) -> Line {
    Line::new(Role::Heading, if name.is_empty() { "(unnamed)" } else { name })
}

fn written(item: &Item) -> String {
    match item {
        Item::Leaf(Value::Tensor(tensor)) => {
            format!("{} {}", tensor.dtype().name(), Tuple(&tensor.shape()))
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

/// The first few names, and the number of the others.
fn some_of(names: &[String]) -> String {
    let more = names.len().checked_sub(MAX_NAMES).filter(|&more| more > 0);
    let shown = names.iter().take(MAX_NAMES).map(|name| label(name).render(false));
    super::listed(&Vec::from_iter(shown.chain(more.map(|more| format!("{more} more")))))
}

/// A number of bytes, as large as a model may be.
pub(crate) fn size(bytes: usize) -> String {
    match bytes as f64 / 1e9 {
        gigabytes @ 10.0.. => format!("{gigabytes:.1} GB"),
        _ => super::history::bytes(bytes),
    }
}

//! What a file holds, and where two files differ.

use std::collections::HashMap;

use tsr_engine::html::Statistics;
use tsr_engine::{Difference, Tensor, Tolerance, Tuple, Value};
use tsr_files::Item;

use super::difference::{number, roughly, verdict, worst};
use super::tensor::arrangement;
use super::{count, listed};
use crate::{Document, Line, Role};

/// Longer text is cut.
const LONGEST_TEXT: usize = 60;
const MOST_NAMES: usize = 10;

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
        _ => "None".to_owned(),
    }
}

fn briefly(item: &Item) -> String {
    super::error::shortened(&written(item), LONGEST_TEXT)
}

pub(crate) fn inventory(item: &Item) -> Document {
    let headings = ["name", "dtype", "shape", "strides", "format", "min", "max", "NaN", "inf"];
    let mut rows = vec![Vec::from(headings.map(|heading| Line::new(Role::Faint, heading)))];
    let mut others = Vec::new();
    let mut elements = 0usize;
    let mut owners = HashMap::new();
    for (name, leaf) in item.flatten() {
        let Some(tensor) = leaf.as_tensor() else {
            others.push(vec![label(&name), briefly(leaf).into()]);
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
    document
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

/// How two items of one name differ.
struct Contrast {
    /// The largest distance between values; infinite if they cannot be held against each other.
    gravity: f64,
    story: String,
}

impl Contrast {
    fn total(story: String) -> Self {
        Self { gravity: f64::INFINITY, story }
    }

    fn of(a: &Item, b: &Item, tolerance: Tolerance) -> Option<Self> {
        match (a, b) {
            (Item::Leaf(Value::Tensor(a)), Item::Leaf(Value::Tensor(b))) => {
                Self::of_tensors(a, b, tolerance)
            }
            (Item::Leaf(Value::Scalar(x)), Item::Leaf(Value::Scalar(y)))
                if tolerance.accepts(*x, *y) =>
            {
                None
            }
            _ => (written(a) != written(b)).then(|| Self {
                gravity: 0.0,
                story: format!("{} instead of {}", briefly(b), briefly(a)),
            }),
        }
    }

    fn of_tensors(a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Option<Self> {
        let Ok(difference) = Difference::try_between(a, b, tolerance) else {
            return Some(Self::total("too many elements to compare".to_owned()));
        };
        let Some(difference) = difference else {
            return Some(Self::total(format!(
                "shape {} instead of {}",
                Tuple(&b.shape()),
                Tuple(&a.shape())
            )));
        };
        let stories = [
            (a.dtype() != b.dtype()).then(|| format!("{} instead of {}", b.dtype(), a.dtype())),
            (difference.differing > 0).then(|| verdict(&difference)),
            difference.worst.as_ref().map(|mismatch| worst(mismatch, a.dtype(), b.dtype())),
        ];
        let story = stories.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let gravity = difference.worst.map_or(0.0, |mismatch| mismatch.absolute);
        (!story.is_empty()).then_some(Self { gravity, story })
    }
}

/// The differences, worst first, and whether there are none. Strides are remarked on, but do not
/// count, since not every format keeps them.
pub(crate) fn file_differences(
    files: [(&str, &Item); 2],
    tolerance: Tolerance,
) -> (Document, bool) {
    let [(first, ours), (second, theirs)] = files.map(|(name, item)| (name, item.flatten()));
    let mut unmatched: HashMap<&str, &Item> =
        theirs.iter().map(|(name, item)| (&**name, *item)).collect();
    let mut contrasts = Vec::new();
    let mut restrided = Vec::new();
    let mut opaque = Vec::new();
    for (name, a) in &ours {
        let Some(b) = unmatched.remove(&**name) else {
            contrasts.push((name, Contrast::total(format!("only in {first}"))));
            continue;
        };
        contrasts.extend(Contrast::of(a, b, tolerance).map(|contrast| (name, contrast)));
        let layouts = a.as_tensor().zip(b.as_tensor()).map(|(a, b)| (a.layout(), b.layout()));
        if layouts.is_some_and(|(a, b)| a.shape == b.shape && a.strides != b.strides) {
            restrided.push(label(name).render(false));
        }
        opaque.extend(matches!(a, Item::Placeholder { .. }).then(|| label(name).render(false)));
    }
    let extra = theirs.iter().filter(|(name, _)| unmatched.contains_key(&**name));
    contrasts.extend(extra.map(|(name, _)| (name, Contrast::total(format!("only in {second}")))));
    contrasts.sort_by(|(_, a), (_, b)| b.gravity.total_cmp(&a.gravity));

    let mut document = Document::default();
    document.table(
        contrasts.iter().map(|(name, contrast)| vec![label(name), contrast.story.as_str().into()]),
    );
    for (remark, mut names) in
        [("other strides", restrided), ("placeholders, compared only by class", opaque)]
    {
        if let Some(more @ 1..) = names.len().checked_sub(MOST_NAMES) {
            names.splice(MOST_NAMES.., [format!("{more} more")]);
        }
        if !names.is_empty() {
            document.labelled(Role::Note, remark, listed(&names));
        }
    }
    let all = count(ours.len() + unmatched.len(), "name");
    document.prose(match contrasts.len() {
        0 => Line::new(Role::Agreement, format!("no difference in {all}")),
        differing => Line::new(Role::Mismatch, format!("a difference in {differing} of {all}")),
    });
    (document, contrasts.is_empty())
}

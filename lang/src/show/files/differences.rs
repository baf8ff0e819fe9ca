//! Where two files differ.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use tsr_engine::{Difference, Result, Scalar, Tensor, Tolerance, Tuple, Value};
use tsr_files::{Entry, Item};

use super::{Listing, briefly, label, written};
use crate::show::difference::{verdict, worst};
use crate::show::{count, listed};
use crate::{Document, Line, Role};

const MAX_NAMES: usize = 10;
/// How many characters of two long texts are shown before the first that differs.
const CONTEXT: usize = 20;

/// How two items of one name differ.
struct ItemDifference {
    /// The largest distance between values; infinite if they cannot be compared.
    gravity: f64,
    story: String,
}

impl ItemDifference {
    fn total(story: String) -> Self {
        Self { gravity: f64::INFINITY, story }
    }

    fn replaced(old: &str, new: &str) -> Self {
        Self { gravity: 0.0, story: format!("{new} instead of {old}") }
    }

    fn of(a: &Item, b: &Item, tolerance: Tolerance) -> Result<Option<Self>> {
        a.fetch()?;
        b.fetch()?;
        Ok(match (a, b) {
            (Item::Leaf(Value::Tensor(a)), Item::Leaf(Value::Tensor(b))) => {
                Self::of_tensors(a, b, tolerance)
            }
            (Item::Bytes(a), Item::Bytes(b)) if a.numel() == b.numel() => {
                Self::of_bytes(&a.storage().to_bytes()?, &b.storage().to_bytes()?)
            }
            (Item::Leaf(Value::Str(a)), Item::Leaf(Value::Str(b))) => Self::of_texts(a, b),
            (Item::Leaf(Value::Scalar(x)), Item::Leaf(Value::Scalar(y)))
                if are_near(*x, *y, tolerance) =>
            {
                None
            }
            _ => (written(a) != written(b)).then(|| Self::replaced(&briefly(a), &briefly(b))),
        })
    }

    fn of_bytes(a: &[u8], b: &[u8]) -> Option<Self> {
        let differing = a.iter().zip(b).filter(|(a, b)| a != b).count();
        let story = format!("a difference in {differing} of {}", count(a.len(), "byte"));
        (differing > 0).then(|| Self::total(story))
    }

    fn of_texts(a: &str, b: &str) -> Option<Self> {
        let common = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
        let skipped = if common > 2 * CONTEXT { common - CONTEXT } else { 0 };
        let excerpt = |text: &str| {
            let rest: String = text.chars().skip(skipped).collect();
            format!("{}{}", if skipped > 0 { "…" } else { "" }, briefly(&rest.as_str().into()))
        };
        (a != b).then(|| Self::replaced(&excerpt(a), &excerpt(b)))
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

/// Python's integers count things, so no tolerance applies to them.
fn are_near(a: Scalar, b: Scalar, tolerance: Tolerance) -> bool {
    let are_inexact = matches!(
        (a, b),
        (Scalar::Float(_), Scalar::Float(_)) | (Scalar::Complex(_), Scalar::Complex(_))
    );
    are_inexact && tolerance.accepts(a, b)
}

#[derive(Default)]
struct Report {
    names: usize,
    contrasts: Vec<(String, ItemDifference)>,
    /// What does not count, since not every format keeps it, with the names that it concerns.
    remarks: BTreeMap<&'static str, Vec<String>>,
}

impl Report {
    fn remark(&mut self, topic: &'static str, name: &str) {
        self.remarks.entry(topic).or_default().push(label(name).render(false));
    }

    fn add_pair(
        &mut self,
        [a, b]: [Entry; 2],
        with_paths: bool,
        tolerance: Tolerance,
    ) -> Result<()> {
        let mut contrast = ItemDifference::of(&a.item, &b.item, tolerance)?;
        if with_paths && a.path != b.path {
            contrast.get_or_insert_with(|| {
                ItemDifference::replaced(&a.path, &format!("at {}", b.path))
            });
        }
        if let Some((x, y)) = a.item.as_tensor().zip(b.item.as_tensor()) {
            if x.shape() == y.shape() && x.layout().strides != y.layout().strides {
                self.remark("other strides", &a.name);
            }
            if x.is_parameter() != y.is_parameter() {
                self.remark("a parameter in only one file", &a.name);
            } else if x.requires_grad() != y.requires_grad() && x.is_parameter() {
                let state = |it: &Tensor| if it.requires_grad() { "trainable" } else { "frozen" };
                contrast.get_or_insert_with(|| ItemDifference::replaced(state(x), state(y)));
            } else if x.requires_grad() != y.requires_grad() {
                self.remark("requires grad in only one file", &a.name);
            }
        }
        self.names += usize::from(a.bookkeeping.is_none() || contrast.is_some());
        self.contrasts.extend(contrast.map(|contrast| (a.name, contrast)));
        Ok(())
    }

    /// Bookkeeping counts only if it is among the kinds that the other file keeps too.
    fn add_single(&mut self, entry: Entry, file: &str, others_keep: &HashSet<&str>) {
        if entry.bookkeeping.is_none_or(|topic| others_keep.contains(topic)) {
            self.names += 1;
            self.contrasts.push((entry.name, ItemDifference::total(format!("only in {file}"))));
        }
    }

    fn into_document(mut self) -> Document {
        self.contrasts.sort_by(|(_, a), (_, b)| b.gravity.total_cmp(&a.gravity));
        let mut document = Document::default();
        let rows = self.contrasts.iter();
        document
            .table(rows.map(|(name, contrast)| vec![label(name), contrast.story.as_str().into()]));
        for (topic, mut names) in self.remarks {
            if let Some(more @ 1..) = names.len().checked_sub(MAX_NAMES) {
                names.splice(MAX_NAMES.., [format!("{more} more")]);
            }
            document.labelled(Role::Note, topic, listed(&names));
        }
        let all = count(self.names, "name");
        document.prose(match self.contrasts.len() {
            0 => Line::new(Role::Agreement, format!("no difference in {all}")),
            differing => Line::new(Role::Mismatch, format!("a difference in {differing} of {all}")),
        });
        document
    }
}

/// The differences, worst first, and whether there are none.
pub(crate) fn file_differences(
    files: [Listing; 2],
    tolerance: Tolerance,
) -> Result<(Document, bool)> {
    let [first_keeps, second_keeps]: [HashSet<_>; 2] = files
        .each_ref()
        .map(|file| file.entries.iter().filter_map(|entry| entry.bookkeeping).collect());
    let [first, second] = files;
    let with_paths = first.is_pickled && second.is_pickled;
    let mut unmatched: IndexMap<_, _> =
        second.entries.into_iter().map(|entry| (entry.name.clone(), Some(entry))).collect();
    let mut report = Report::default();
    for a in first.entries {
        match unmatched.get_mut(&a.name).and_then(Option::take) {
            Some(b) => report.add_pair([a, b], with_paths, tolerance)?,
            None => report.add_single(a, &first.name, &second_keeps),
        }
    }
    for b in unmatched.into_values().flatten() {
        report.add_single(b, &second.name, &first_keeps);
    }
    let agree = report.contrasts.is_empty();
    Ok((report.into_document(), agree))
}

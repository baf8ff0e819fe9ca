//! `tsr show`: the tensors of a file, its other values, and its metadata.

use std::collections::HashMap;

use indexmap::IndexMap;
use tsr_engine::{Result, Statistics, Tensor, Tuple};
use tsr_files::Entry;

use super::sheet::{Column, Sheet};
use super::{Listing, briefly, label, size, some_of, written};
use crate::show::difference::roughly;
use crate::show::tensor::arrangement;
use crate::show::{count, listed};
use crate::{Document, Line, Role};

/// With more tensors than this, those that differ only by a number in their names share a row.
const MAX_UNFOLDED_TENSORS: usize = 40;
/// A list with more values than this gets one row.
const MAX_UNFOLDED_VALUES: usize = 8;

/// What `tsr show` lists, and how.
#[derive(Clone, Debug, Default)]
pub struct ShowOptions {
    /// If there are any, a name must contain one of them. `*` stands for any text.
    pub patterns: Vec<String>,
    /// Whether nothing is folded, cut or hidden.
    pub all: bool,
    /// The width of the page, if it has one.
    pub width: Option<usize>,
}

impl ShowOptions {
    pub(crate) fn selects(&self, name: &str) -> bool {
        let matches = |pattern: &String| {
            pattern.split('*').try_fold(name, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        self.patterns.is_empty() || self.patterns.iter().any(matches)
    }
}

/// The name with `*` for each part that is a number.
fn family(name: &str) -> String {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    Vec::from_iter(name.split('.').map(|part| if is_number(part) { "*" } else { part })).join(".")
}

/// What is listed of one tensor, or of a family.
struct Row {
    name: String,
    tensors: usize,
    /// The dtype, the shape, the strides and the format.
    layout: [String; 4],
    range: Option<(f64, f64)>,
    /// The numbers of NaN and of infinities, if the elements could be counted.
    nonfinite: Option<[usize; 2]>,
    shares_with: Option<String>,
}

impl Row {
    fn of(name: String, tensor: &Tensor, shares_with: Option<String>) -> Self {
        let (layout, statistics) = (tensor.layout(), Statistics::of(tensor));
        Self {
            name,
            tensors: 1,
            layout: [
                tensor.dtype().name().to_owned(),
                Tuple(&layout.shape).to_string(),
                Tuple(&layout.strides).to_string(),
                arrangement(&layout).split(',').next().unwrap_or_default().to_owned(),
            ],
            range: statistics.as_ref().and_then(Statistics::range),
            nonfinite: statistics.map(|it| [it.nan_count(), it.infinite_count()]),
            shares_with,
        }
    }

    fn absorb(&mut self, other: &Self) {
        (self.name, self.tensors) = (family(&self.name), self.tensors + 1);
        let ranges = self.range.into_iter().chain(other.range);
        self.range = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    fn cells(self) -> Vec<Line> {
        let times = if self.tensors > 1 { format!(" ×{}", self.tensors) } else { String::new() };
        let (least, greatest) = self.range.unzip();
        let range = [least, greatest].map(|bound| bound.map_or("-".to_owned(), roughly).into());
        let nonfinite = [0, 1].map(|nth| match self.nonfinite.map(|counts| counts[nth]) {
            Some(0) => "0".into(),
            Some(count) => Line::new(Role::Mismatch, count.to_string()),
            None => "-".into(),
        });
        let sharing = self.shares_with.map(|owner| format!("shares storage with {owner}"));
        let mut cells = vec![label(&self.name).with(Role::Faint, times)];
        cells.extend(self.layout.map(Line::from).into_iter().chain(range).chain(nonfinite));
        cells.push(Line::new(Role::Note, sharing.unwrap_or_default()));
        cells
    }
}

/// A tensor with NaN, an infinity or a shared storage keeps its own row.
fn folded(rows: Vec<Row>) -> Vec<Row> {
    let mut families = IndexMap::new();
    for row in rows {
        let is_usual = row.nonfinite == Some([0, 0]) && row.shares_with.is_none();
        let name = if is_usual { family(&row.name) } else { row.name.clone() };
        families
            .entry((name, is_usual, row.layout.clone()))
            .and_modify(|first: &mut Row| first.absorb(&row))
            .or_insert(row);
    }
    families.into_values().collect()
}

/// The rows of the values that are no tensors. They come with their names.
fn value_rows(values: Vec<(String, String)>, folds: bool) -> Vec<Vec<Line>> {
    let mut families = IndexMap::<_, Vec<_>>::new();
    for (name, text) in &values {
        families.entry(family(name)).or_default().push(text.as_str());
    }
    let mut rows = Vec::new();
    for (name, text) in &values {
        let family = family(name);
        match families.get_mut(&family) {
            Some(texts) if texts.is_empty() => {}
            Some(texts) if folds && texts.len() > MAX_UNFOLDED_VALUES => {
                let name = label(&family).with(Role::Faint, format!(" ×{}", texts.len()));
                let (first, last) = (texts[..3].join(", "), texts[texts.len() - 1]);
                let mut text = Line::from(format!("{first}, …, {last}"));
                let bad = texts.iter().filter(|text| ["nan", "inf", "-inf"].contains(text)).count();
                if bad > 0 {
                    text.push(Role::Mismatch, format!("  {bad} not finite"));
                }
                rows.push(vec![name, text]);
                texts.clear();
            }
            _ => rows.push(vec![label(name), text.as_str().into()]),
        }
    }
    rows
}

fn columns() -> Vec<Column> {
    vec![
        Column::unlabelled("name"),
        Column::unlabelled("dtype"),
        Column::unlabelled("shape"),
        Column::new("strides"),
        Column::unlabelled("format").usually("contiguous"),
        Column::new("min"),
        Column::new("max"),
        Column::new("NaN").usually("0"),
        Column::new("inf").usually("0"),
        Column::unlabelled(""),
    ]
}

pub(crate) fn inventory(file: Listing, options: &ShowOptions) -> Result<Document> {
    let (mut rows, mut values, mut owners) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut all_tensors, mut elements, mut bytes) = (0, 0usize, HashMap::new());
    let is_thorough = options.all || !options.patterns.is_empty();
    for Entry { name, item, is_within_placeholder, bookkeeping, .. } in file.entries {
        let owner = item
            .as_tensor()
            .filter(|tensor| tensor.storage().nbytes() > 0)
            .map(|tensor| owners.entry(tensor.storage().address()).or_insert(name.clone()).clone());
        all_tensors += usize::from(item.as_tensor().is_some());
        if !options.selects(&name) {
            continue;
        }
        item.fetch()?;
        if let Some(tensor) = item.as_tensor() {
            elements = elements.saturating_add(tensor.numel());
            bytes.insert(owner.clone(), tensor.storage().nbytes());
            let shares_with = owner.filter(|owner| *owner != name);
            rows.push(Row::of(name, tensor, shares_with));
        } else if is_thorough || !(is_within_placeholder || bookkeeping == Some("module versions"))
        {
            // A whole module has a dozen attributes for each layer, which would bury the rest.
            values.push((name, if is_thorough { written(&item) } else { briefly(&item) }));
        }
    }
    let (tensors, unfolded) = (rows.len(), rows.len() + values.len());
    if !is_thorough && tensors > MAX_UNFOLDED_TENSORS {
        rows = folded(rows);
    }
    let values = value_rows(values, !is_thorough);
    let is_folded = rows.len() + values.len() < unfolded;

    let mut document = tensor_sheet(rows, options.width).fitted(options.width);
    document.table(values);
    let of_all = if tensors < all_tensors { format!("{tensors} of ") } else { String::new() };
    let formats = listed(&Vec::from_iter(file.formats.iter().map(|it| it.to_string())));
    let total = format!(
        "{of_all}{}, {}, {} in {} ({formats})",
        count(all_tensors, "tensor"),
        count(elements, "element"),
        size(bytes.into_values().fold(0, usize::saturating_add)),
        count(file.files, "file"),
    );
    document.prose(Line::new(Role::Faint, total));
    if is_folded {
        document.prose(Line::new(Role::Faint, "× marks folded rows; --all or a name unfolds them"));
    }
    if !file.skipped.is_empty() {
        document.labelled(Role::Note, "not read", some_of(&file.skipped));
    }
    Ok(document)
}

/// On a page, the strides of contiguous tensors are left out, since their shapes imply them.
fn tensor_sheet(mut rows: Vec<Row>, width: Option<usize>) -> Sheet {
    for Row { layout: [.., strides, format], .. } in &mut rows {
        if width.is_some() && format == "contiguous" {
            strides.clear();
        }
    }
    Sheet { columns: columns(), rows: rows.into_iter().map(Row::cells).collect() }
}

//! Pairs the names of two files, and compares what they hold.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use tsr_engine::{Result, Tensor, Tolerance};
use tsr_files::Entry;

use super::items::{ItemDifference, Kind};
use super::{FileDiff, Listing, briefly, prefix};

/// How two files are compared.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiffOptions {
    /// How far apart values may be and still agree.
    pub tolerance: Tolerance,
    /// Whether the differences keep the order of the names. Otherwise the worst comes first.
    pub in_file_order: bool,
    /// Whether tensors of different dtypes agree if their values do.
    pub ignores_dtypes: bool,
    /// Whether names agree if they differ only by a prefix.
    pub ignores_prefix: bool,
}

impl FileDiff {
    fn remark(&mut self, topic: &'static str, name: &str) {
        self.remarks.entry(topic).or_default().push(name.to_owned());
    }

    fn add_pair(&mut self, [a, b]: [Entry; 2], with_paths: bool) -> Result<()> {
        let (mut found, left_out) = ItemDifference::of(&a.item, &b.item, self.options)?;
        if left_out > 0 {
            self.remark("uninitialized elements left out", &a.name);
        }
        if with_paths && a.name == b.name && a.path != b.path {
            found.get_or_insert_with(|| ItemDifference::new(Kind::Path, [a.path, b.path]));
        }
        if let Some((x, y)) = a.item.as_tensor().zip(b.item.as_tensor()) {
            if x.dtype() != y.dtype() && found.is_none() {
                self.remark("another dtype", &a.name);
            }
            if x.shape() == y.shape() && x.layout().strides != y.layout().strides {
                self.remark("other strides", &a.name);
            }
            if x.is_parameter() != y.is_parameter() {
                self.remark("a parameter in only one file", &a.name);
            } else if x.requires_grad() != y.requires_grad() && x.is_parameter() {
                let state = |it: &Tensor| if it.requires_grad() { "trainable" } else { "frozen" };
                let states = [x, y].map(|tensor| state(tensor).to_owned());
                found.get_or_insert_with(|| ItemDifference::new(Kind::Frozen, states));
            } else if x.requires_grad() != y.requires_grad() {
                self.remark("requires grad in only one file", &a.name);
            }
        }
        self.names += usize::from(a.bookkeeping.is_none() || found.is_some());
        self.differences.extend(found.map(|found| ItemDifference { name: a.name, ..found }));
        Ok(())
    }

    /// Bookkeeping counts only if it is among the kinds that the other file keeps too.
    fn add_single(&mut self, entry: Entry, side: usize, others_keep: &HashSet<&str>) {
        if entry.bookkeeping.is_none_or(|topic| others_keep.contains(topic)) {
            self.names += 1;
            let mut sides = [None, None];
            sides[side] = Some(briefly(&entry.item));
            let (name, kind) = (entry.name, Kind::Missing);
            self.differences.push(ItemDifference {
                name,
                kind,
                sides,
                dtypes: None,
                elements: None,
            });
        }
    }
}

/// The names of the tensors that `file` has, and `other` lacks.
fn unpaired<'a>(file: &'a Listing, other: &Listing) -> Vec<&'a str> {
    let theirs: HashSet<_> = other.entries.iter().map(|entry| &entry.name).collect();
    let tensors = file.entries.iter().filter(|entry| entry.item.as_tensor().is_some());
    tensors.filter(|entry| !theirs.contains(&entry.name)).map(|entry| entry.name.as_str()).collect()
}

pub(crate) fn file_differences(files: [Listing; 2], options: DiffOptions) -> Result<FileDiff> {
    let prefixes =
        prefix::between(&unpaired(&files[0], &files[1]), &unpaired(&files[1], &files[0]));
    // The versions of modules go by the modules' names, so a prefix would set them all apart.
    let [first_keeps, second_keeps]: [HashSet<_>; 2] = files.each_ref().map(|file| {
        file.entries.iter().filter_map(|it| it.bookkeeping).filter(|_| prefixes.is_none()).collect()
    });
    let mut diff = FileDiff {
        files: files.each_ref().map(|file| file.name.clone()),
        names: 0,
        prefixes: prefixes.clone(),
        differences: Vec::new(),
        remarks: BTreeMap::new(),
        skipped: files.each_ref().map(|file| file.skipped.clone()),
        options,
    };
    let [first, second] = files;
    let with_paths = first.is_pickled && second.is_pickled;
    let first_names: HashSet<_> = first.entries.iter().map(|entry| entry.name.clone()).collect();
    let mut unmatched: IndexMap<_, _> =
        second.entries.into_iter().map(|entry| (entry.name.clone(), Some(entry))).collect();
    for a in first.entries {
        let renamed = prefixes.as_ref().and_then(|[own, theirs]| {
            Some(format!("{theirs}{}", a.name.strip_prefix(own)?))
                .filter(|it| !first_names.contains(it))
        });
        let mut take = |name: &String| unmatched.get_mut(name)?.take();
        match take(&a.name).or_else(|| take(&renamed?)) {
            Some(b) => diff.add_pair([a, b], with_paths)?,
            None => diff.add_single(a, 0, &second_keeps),
        }
    }
    for b in unmatched.into_values().flatten() {
        diff.add_single(b, 1, &first_keeps);
    }
    if !options.in_file_order {
        diff.differences.sort_by(|a, b| b.gravity().total_cmp(&a.gravity()));
    }
    Ok(diff)
}

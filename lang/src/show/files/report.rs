//! The differences of two files, with one row for each name.

use std::collections::BTreeMap;

use super::items::{ItemDifference, Kind};
use super::sheet::{Column, Sheet};
use super::{DiffOptions, label, some_of};
use crate::show::count;
use crate::{Document, Line, Role};

/// If a file's name is longer, the columns are called A and B.
const MAX_HEADING_LEN: usize = 16;

/// Where two files differ.
pub struct FileDiff {
    /// The names of the two.
    pub files: [String; 2],
    /// How many names were compared.
    pub names: usize,
    /// What the names of each file start with, if that is all that sets them apart.
    pub prefixes: Option<[String; 2]>,
    /// They are in the order that was asked for.
    pub differences: Vec<ItemDifference>,
    /// What does not count, since not every format keeps it, with the names that it concerns.
    pub remarks: BTreeMap<&'static str, Vec<String>>,
    /// The files of each folder that hold no tensors, and were not compared.
    pub skipped: [Vec<String>; 2],
    pub(super) options: DiffOptions,
}

impl FileDiff {
    /// Whether nothing differs that counts.
    pub fn agree(&self) -> bool {
        self.differences.is_empty() && (self.prefixes.is_none() || self.options.ignores_prefix)
    }

    /// The report for a terminal of this `width`, or for a pipe.
    pub fn document(&self, width: Option<usize>) -> Document {
        self.around(self.sheet().fitted(width))
    }

    /// The report for any front end.
    pub(crate) fn page(&self) -> Document {
        self.around(self.sheet().grid())
    }

    fn headings(&self) -> [&str; 2] {
        let [a, b] = self.files.each_ref().map(String::as_str);
        let fits = [a, b].iter().all(|name| name.chars().count() <= MAX_HEADING_LEN);
        if fits && a != b { [a, b] } else { ["A", "B"] }
    }

    fn sheet(&self) -> Sheet {
        let side = |heading| Column { label: format!("{heading}: "), ..Column::new(heading) };
        let mut columns = vec![
            Column::unlabelled(""),
            Column::new("rel error"),
            Column::unlabelled("differs in"),
            Column::new("worst at"),
        ];
        columns.extend(self.headings().map(side));
        Sheet { columns, rows: self.differences.iter().map(|it| self.row(it)).collect() }
    }

    fn row(&self, difference: &ItemDifference) -> Vec<Line> {
        let ItemDifference { name, kind, sides, dtypes, elements } = difference;
        let what = match elements {
            Some(it) if *kind == Kind::Bytes => {
                format!("{} of {}", it.differing, count(it.compared, "byte"))
            }
            Some(it) => format!("{} of {}", it.differing, it.compared),
            None if *kind == Kind::Missing => {
                format!("only in {}", self.headings()[usize::from(sides[0].is_none())])
            }
            None => kind.name().to_owned(),
        };
        let error = elements.as_ref().and_then(|it| it.relative_error).map(|error| match error {
            ..1e-3 => format!("{error:.1e}"),
            ..f64::INFINITY => format!("{error:.3}"),
            _ => "inf".to_owned(),
        });
        let index =
            elements.as_ref().filter(|it| !it.index.is_empty()).map(|it| format!("{:?}", it.index));
        let side = |nth: usize| {
            let dtype = dtypes
                .filter(|_| *kind != Kind::DType)
                .map(|both| format!(" {}", both[nth].name()));
            Line::from(sides[nth].clone().unwrap_or_default())
                .with(Role::Faint, dtype.unwrap_or_default())
        };
        let [error, index] = [error, index].map(|cell| Line::from(cell.unwrap_or_default()));
        vec![label(name), error, what.into(), index, side(0), side(1)]
    }

    /// Puts the notes and the verdict after the table, where a terminal keeps them in view.
    fn around(&self, mut document: Document) -> Document {
        for (heading, file) in self.headings().into_iter().zip(&self.files) {
            if heading != file && !self.differences.is_empty() {
                document.labelled(Role::Faint, heading, file);
            }
        }
        for (topic, names) in &self.remarks {
            document.labelled(Role::Note, topic, some_of(names));
        }
        for (file, skipped) in self.files.iter().zip(&self.skipped).filter(|(_, it)| !it.is_empty())
        {
            document.labelled(Role::Note, &format!("not read in {file}"), some_of(skipped));
        }
        if let Some(prefixes) = &self.prefixes {
            let sides = prefixes.iter().zip(&self.files).filter(|(prefix, _)| !prefix.is_empty());
            let sides = Vec::from_iter(sides.map(|(prefix, file)| format!("`{prefix}` in {file}")));
            let role = if self.options.ignores_prefix { Role::Note } else { Role::Mismatch };
            document.labelled(role, "paired without the prefix", sides.join(", and "));
        }
        document.prose(self.verdict());
        document
    }

    fn verdict(&self) -> Line {
        let all = count(self.names, "name");
        let mut verdict = match self.differences.len() {
            0 if self.agree() => Line::new(Role::Agreement, format!("no difference in {all}")),
            0 => Line::new(Role::Mismatch, format!("no difference but the prefix in {all}")),
            differing => Line::new(Role::Mismatch, format!("a difference in {differing} of {all}")),
        };
        if let skipped @ 1.. = self.skipped.iter().map(Vec::len).sum() {
            verdict.push(Role::Note, format!("; {} not compared", count(skipped, "other file")));
        }
        verdict
    }
}

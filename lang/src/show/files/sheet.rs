//! A table with one row for each name, which gives way step by step on a narrow page.

use crate::document::GUTTER;
use crate::{Document, Line, Role};

pub(super) struct Column {
    pub heading: String,
    /// What stands before each of its cells where there are no headings.
    pub label: String,
    /// A cell with this text says nothing new, and may be left out.
    pub usual: Option<&'static str>,
}

impl Column {
    pub(super) fn new(heading: &str) -> Self {
        Self { heading: heading.to_owned(), label: format!("{heading} "), usual: None }
    }

    /// Its cells speak for themselves.
    pub(super) fn unlabelled(heading: &str) -> Self {
        Self { label: String::new(), ..Self::new(heading) }
    }

    pub(super) fn usually(self, text: &'static str) -> Self {
        Self { usual: Some(text), ..self }
    }

    fn is_telling(&self, cell: &Line) -> bool {
        cell.width() > 0 && self.usual != Some(&cell.render(false))
    }
}

pub(super) struct Sheet {
    pub columns: Vec<Column>,
    /// Each has a cell for every column.
    pub rows: Vec<Vec<Line>>,
}

impl Sheet {
    /// The headings and the rows, in the columns that have a cell which is `wanted`.
    fn cells(&self, wanted: impl Fn(&Column, &Line) -> bool) -> Vec<Vec<Line>> {
        let is_kept =
            |&nth: &usize| self.rows.iter().any(|row| wanted(&self.columns[nth], &row[nth]));
        let kept: Vec<usize> = (0..self.columns.len()).filter(is_kept).collect();
        let headings =
            Vec::from_iter(self.columns.iter().map(|it| Line::new(Role::Faint, &it.heading)));
        let rows = [&headings].into_iter().chain(&self.rows);
        rows.map(|row| kept.iter().map(|&nth| row[nth].clone()).collect()).collect()
    }

    /// A table that its renderer fits to the page.
    pub(super) fn grid(&self) -> Document {
        let mut document = Document::default();
        if !self.rows.is_empty() {
            let rows = self.cells(Column::is_telling).into_iter();
            document.grid(rows.map(|row| row.into_iter().map(|it| vec![it]).collect()).collect());
        }
        document
    }

    /// Without a `width`, each row is one line, however long.
    pub(super) fn fitted(&self, width: Option<usize>) -> Document {
        let mut document = Document::default();
        if self.rows.is_empty() {
            return document;
        }
        let fits =
            |lines: &Vec<Line>| width.is_none_or(|room| lines.iter().all(|it| it.width() <= room));
        let all = Some(aligned(self.cells(|_, cell| cell.width() > 0))).filter(fits);
        if let Some(lines) =
            all.or_else(|| Some(aligned(self.cells(Column::is_telling))).filter(fits))
        {
            for line in lines {
                document.verbatim(line);
            }
            return document;
        }
        for row in &self.rows {
            let cells =
                self.columns.iter().zip(row).filter(|(column, cell)| column.is_telling(cell));
            let parts =
                cells.map(|(it, cell)| Line::new(Role::Faint, &it.label).then(cell.clone()));
            document.fields(Line::default(), parts.collect());
        }
        document
    }
}

fn aligned(rows: Vec<Vec<Line>>) -> Vec<Line> {
    let widest = |nth: usize| rows.iter().map(|row| row[nth].width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(widest).collect();
    let joined = |row: Vec<Line>| {
        let (mut line, mut start) = (Line::default(), 0usize);
        for (cell, width) in row.into_iter().zip(&widths) {
            if cell.width() > 0 {
                let gap = " ".repeat(start.saturating_sub(line.width()));
                line = line.with(Role::Plain, gap).then(cell);
            }
            start += width + GUTTER;
        }
        line
    };
    rows.into_iter().map(joined).collect()
}

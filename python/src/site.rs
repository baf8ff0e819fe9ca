//! Where in a program an op comes from.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexSet;
use serde::Deserialize;
use tsr_engine::watch::Whence;
use tsr_engine::{Anchor, Place};
use tsr_lang::Position;

/// The innermost line of the user's own code, and what lies between it and the op.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Site {
    pub file: String,
    line: usize,
    /// Where the expression starts on its first line and ends on its last, in bytes.
    columns: Option<(usize, usize)>,
    /// The lines that the expression touches, if the source can be had.
    pub source: Vec<String>,
    pub library: Option<LibraryLine>,
    pub module: Option<Module>,
    /// The autograd node that is running. All else is then about its forward pass.
    node: Option<String>,
    /// The user's functions that led here, the innermost first.
    calls: Vec<String>,
    /// `parameter`, `buffer` or `gradient of`, and its path, for each such operand.
    owners: Vec<(String, String)>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct LibraryLine {
    function: String,
    pub file: String,
    line: usize,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Module {
    /// It is empty for the outermost one.
    pub path: String,
    pub class: String,
}

impl LibraryLine {
    fn file_name(&self) -> impl fmt::Display {
        Path::new(&self.file).file_name().unwrap_or_default().display()
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { path, class } if path.is_empty() => write!(f, "{class}"),
            Self { path, class } => write!(f, "{path} ({class})"),
        }
    }
}

impl Site {
    pub(crate) fn own_place(&self) -> Place {
        Place { source: self.file.as_str().into(), line: Some(self.line) }
    }

    /// One line of the user's may run a whole model, so each line of a library is a place too.
    pub(crate) fn place(&self) -> Place {
        let Some(library) = &self.library else { return self.own_place() };
        let source = format!("{} → {}", self.own_place(), library.file_name());
        Place { source: source.into(), line: Some(library.line) }
    }

    pub(crate) fn position(&self) -> Position {
        let before = self.excerpt().map_or(0, |[before, ..]| before.chars().count());
        Position {
            file: self.file.as_str().into(),
            cell: None,
            line: self.line,
            column: before + 1,
        }
    }

    /// The first line, split into the text before, in and after the expression.
    pub(crate) fn excerpt(&self) -> Option<[&str; 3]> {
        let text = self.source.first()?.trim_end();
        let (start, end) = match self.columns {
            Some(columns) if self.source.len() == 1 => columns,
            Some((start, _)) => (start, text.len()),
            None => (text.len() - text.trim_start().len(), text.len()),
        };
        Some([text.get(..start)?, text.get(start..end)?, text.get(end..)?])
    }

    /// The lines that a finding's story starts with.
    pub(crate) fn story(&self) -> Vec<(&'static str, String)> {
        let mut story = self.owners("parameter");
        story.extend(self.owners("buffer"));
        story.extend(self.owners("gradient of"));
        story.extend(self.library.as_ref().map(|library| {
            ("in", format!("{}, {}:{}", library.function, library.file_name(), library.line))
        }));
        story.extend(self.node.clone().map(|node| ("node", node)));
        story.extend((!self.calls.is_empty()).then(|| ("calls", self.calls.join(", "))));
        story
    }

    /// A line on the operands of this kind, if there are any.
    pub(crate) fn owners(&self, kind: &'static str) -> Vec<(&'static str, String)> {
        let owners = self.owners.iter().filter(|(own, _)| own == kind);
        let paths = Vec::from_iter(owners.map(|(_, path)| path.as_str()));
        Vec::from_iter((!paths.is_empty()).then(|| (kind, paths.join(", "))))
    }
}

/// Every site that has been named. An anchor holds a place among them.
pub(crate) struct Sites {
    all: IndexSet<Site>,
    /// All anchors share it, so that the engine takes the findings of one place for one.
    text: Rc<dyn Any>,
}

impl Default for Sites {
    fn default() -> Self {
        Self { all: IndexSet::new(), text: Rc::new(()) }
    }
}

impl Sites {
    pub(crate) fn whence(&mut self, site: &Site) -> Whence {
        let (nth, _) = self.all.insert_full(site.clone());
        Whence {
            place: site.place(),
            anchor: Anchor { text: Rc::clone(&self.text), range: nth..nth + 1 },
            module: site.module.as_ref().map(|module| module.to_string().into()),
            is_backward: site.node.is_some(),
        }
    }

    pub(crate) fn at(&self, anchor: &Anchor) -> Option<&Site> {
        self.all.get_index(anchor.range.start)
    }
}

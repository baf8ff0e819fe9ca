//! A finding, and its kinds.

use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use crate::error::error;
use crate::place::Location;
use crate::{Anchor, Error, Origin, Place, Result};

/// A kind of probable bug. It displays as its [name](Self::name), and is parsed from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A result is computed from an element that nobody wrote.
    UninitRead,
    /// A write changes elements that it did not select, or an operand that it may still read.
    Overlap,
    /// An `out=` that had elements was given another shape.
    ResizedOut,
    /// An op makes NaN or inf from finite inputs, or NaN from inf.
    NonFinite,
    /// A sum stalled or cancelled, or the updates of a tensor keep rounding away.
    Precision,
    /// A value becomes an integer that cannot hold it, or whole numbers become equal in a float.
    LossyCast,
    /// Under `--audit`, a real kernel gives another result on equal inputs.
    WrongResult,
    /// Under `--devices`, a watched op would raise or give another result on that device.
    Device,
}

impl FindingKind {
    /// Every kind. Later versions may add some.
    pub const ALL: &[Self] = &[
        Self::UninitRead,
        Self::Overlap,
        Self::ResizedOut,
        Self::NonFinite,
        Self::Precision,
        Self::LossyCast,
        Self::WrongResult,
        Self::Device,
    ];

    /// As warnings write it, such as `uninit-read`.
    pub fn name(self) -> &'static str {
        match self {
            Self::UninitRead => "uninit-read",
            Self::Overlap => "overlap",
            Self::ResizedOut => "resized-out",
            Self::NonFinite => "nonfinite",
            Self::Precision => "precision",
            Self::LossyCast => "lossy-cast",
            Self::WrongResult => "wrong-result",
            Self::Device => "device",
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for FindingKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            error!(Value, "there is no finding `{name}`; tsr has {}", names.join(", "))
        })
    }
}

/// A probable bug in the user's code. It changes no result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Each place reports a kind once, and its backward pass may report once more.
    pub kind: FindingKind,
    /// `None` unless [`Context::set_place`](crate::Context::set_place) had named one.
    pub place: Option<Place>,
    /// One line that names the op and what it did.
    pub message: String,
    /// Labelled details: the elements, their values, where they came from.
    pub story: Vec<(&'static str, String)>,
    /// What to change, where that is known.
    pub remedy: Option<String>,
    /// What [`Context::set_anchor`](crate::Context::set_anchor) had named.
    pub anchor: Option<Anchor>,
    /// The allocation whose unwritten elements it is about.
    pub(crate) origin: Option<Rc<Origin>>,
    /// Whether the backward pass of its line made it.
    pub(crate) is_backward: bool,
    /// Whether its story tells of a NaN already, and not only of an infinity.
    pub(crate) makes_nan: bool,
}

/// A warning that PyTorch gives too, in tsr's words.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UserWarning {
    /// One line that says what is probably wrong.
    pub message: String,
    /// Whether a finding says the same, so that it need not be shown.
    pub has_finding: bool,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, message: String) -> Self {
        Self {
            kind,
            place: None,
            message,
            story: Vec::new(),
            remedy: None,
            anchor: None,
            origin: None,
            is_backward: false,
            makes_nan: false,
        }
    }

    /// Puts it at the op's line, and tells which calls led there.
    pub(crate) fn at(self, location: &Location) -> Self {
        let Location { place, anchor, calls, is_backward, .. } = location.clone();
        Self { place, anchor, is_backward, ..self }
            .telling("calls", (!calls.is_empty()).then(|| calls.to_string()))
    }

    /// Adds a line to its story, unless that has one with this label.
    pub(crate) fn add(&mut self, label: &'static str, text: String) {
        if self.story.iter().all(|(known, _)| *known != label) {
            self.story.push((label, text));
        }
    }

    pub(crate) fn telling(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        self.story.extend(text.into().map(|text| (label, text)));
        self
    }

    pub(crate) fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

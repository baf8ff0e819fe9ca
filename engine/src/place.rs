//! Where in the user's code an op comes from.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

/// A line of the user's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// A file, or an input such as `In[2]`.
    pub source: Rc<str>,
    /// From 1; `None` where the source is a single line.
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The very code behind an op, for a host that wants to underline it. The engine only hands it back.
#[derive(Clone, Debug)]
pub struct Anchor {
    /// The host's own form of the source.
    pub text: Rc<dyn Any>,
    /// A stretch of that.
    pub range: Range<usize>,
}

/// The calls of the user's functions that have led to an op. It displays the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calls(Option<Rc<Frame>>);

#[derive(Debug, PartialEq, Eq)]
struct Frame {
    function: Rc<str>,
    called_at: Option<Place>,
    outer: Calls,
}

impl Calls {
    /// Whether the op is outside any function.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn entering(&self, function: Rc<str>, called_at: Option<Place>) -> Self {
        Self(Some(Rc::new(Frame { function, called_at, outer: self.clone() })))
    }
}

impl fmt::Display for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 8;
        let frames = std::iter::successors(self.0.as_deref(), |frame| frame.outer.0.as_deref());
        for (nth, frame) in frames.enumerate() {
            if nth == MAX_SHOWN {
                return write!(f, ", …");
            }
            write!(f, "{}{}", if nth > 0 { ", " } else { "" }, frame.function)?;
            if let Some(place) = &frame.called_at {
                write!(f, " from {place}")?;
            }
        }
        Ok(())
    }
}

/// The line, the layer and the calls that the next ops come from.
#[derive(Clone, Default)]
pub(crate) struct Location {
    pub place: Option<Place>,
    pub anchor: Option<Anchor>,
    /// A layer such as `blocks.3.out (Linear)`, or in a backward pass the node that runs.
    pub module: Option<Rc<str>>,
    pub calls: Calls,
    /// Whether the op is a step of a derivative in a watched program. The engine's own backward
    /// pass is judged node by node instead.
    pub is_backward: bool,
}

//! Where in the user's code an op comes from.

use std::fmt;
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

/// The line and the layer that call the next ops.
#[derive(Clone, Default)]
pub(crate) struct Location {
    pub place: Option<Place>,
    /// A layer such as `Linear`, or in a backward pass the node that runs.
    pub module: Option<Rc<str>>,
}

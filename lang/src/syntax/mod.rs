//! Source text, and what can be said about it without running it.

mod bindings;
mod highlight;
mod indent;
mod input;
mod mangle;
mod parse;
mod paste;
mod read;
mod source;

pub(crate) use bindings::{Bindings, Names};
pub use highlight::highlight;
pub use indent::next_indent;
pub use input::{Completeness, completeness, is_finished};
pub(crate) use input::{is_cell_command, is_silenced};
pub use parse::is_valid;
pub(crate) use parse::{SyntaxError, comments, parse};
pub use paste::is_transcript;
pub use read::{MAX_SOURCE_BYTES, read_source, read_source_from};
pub use source::Position;
pub(crate) use source::{Source, Span};

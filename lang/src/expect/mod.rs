//! Files as tests: their test functions, and the expected output in their `#>` comments, which is
//! read, checked, rewritten, or made from a session.

mod bless;
mod check;
mod comments;
mod functions;
mod labels;
mod matching;
mod notes;
mod output;
mod run;
mod transcript;

pub use bless::bless;
pub(crate) use check::Checker;
pub use check::{Observation, TestRun};

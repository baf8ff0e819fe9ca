//! Watching real PyTorch programs.
//!
//! The Python packages beside this crate screen each op inside the program. This crate starts a
//! program with them, and serves each of its processes as the judge of what they suspect.
//!
//! It is a part of the `tsr` program, and its interface changes with it.

#![warn(missing_docs)]

mod allowance;
mod journal;
mod launch;
mod protocol;
mod recording;
mod reporter;
mod server;
mod site;
mod specimens;

pub use allowance::Allowance;
pub use launch::Launch;
pub use protocol::Checks;
pub use recording::{diff, is_recording};
pub use server::serve;

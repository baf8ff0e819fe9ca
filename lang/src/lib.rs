//! The language of tsr: Python's syntax, PyTorch's API and `%` commands.
//!
//! A [`Session`] takes source text, and sends text and [`Document`]s to a [`Console`]. It knows
//! no terminal and no socket, so that every front end can share it.
//!
//! This crate is a part of the `tsr` program, and its interface changes with it.

#![warn(missing_docs)]

mod commands;
mod compare;
mod complete;
mod document;
mod error;
mod eval;
mod expect;
mod files;
mod library;
mod marks;
mod names;
mod output;
mod program;
mod python;
mod scratch;
mod session;
pub mod show;
mod status;
mod syntax;
mod torch;
mod transcript;
mod tsr;
mod value;

pub use compare::specimen;
pub(crate) use document::Role;
pub use document::{Document, Line, TextStyle};
pub use eval::{Completions, Keyboard, Warning, allows};
pub use expect::{Observation, TestRun, bless};
pub use files::{diff_files, show_file};
pub use output::Console;
pub use session::{Options, Session};
pub use show::{DiffOptions, FileDiff, ShowOptions, doctor};
pub use status::{Failure, Status};
pub use syntax::{
    Completeness, MAX_SOURCE_BYTES, Position, completeness, highlight, is_finished, is_transcript,
    is_valid, next_indent, read_source, read_source_from,
};

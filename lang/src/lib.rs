//! The language of tsr: Python's syntax, PyTorch's API and `%` commands.
//!
//! A [`Session`] takes source text, and sends text and [`Document`]s to a [`Console`]. It knows
//! no terminal and no socket, so that every front end can share it.
//!
//! This crate is a part of the `tsr` program, and its interface changes with it.

#![warn(missing_docs)]

mod commands;
mod complete;
mod document;
mod error;
mod eval;
mod expect;
mod export;
mod files;
mod findings;
mod library;
mod limits;
mod marks;
mod names;
mod program;
mod python;
mod render;
mod session;
mod show;
mod side_by_side;
mod sweep;
mod syntax;
mod torch;
mod tsr;
mod value;

pub use complete::Completions;
pub(crate) use document::Role;
pub use document::{Document, Line};
pub use expect::{Observation, bless};
pub use files::{diff_files, show_file};
pub use findings::Warning;
pub use limits::{MAX_SOURCE_BYTES, read_source, read_source_from};
pub use render::TextStyle;
pub use session::{Console, Failure, Options, Session, Status, TestRun};
pub use show::doctor;
pub use syntax::{
    Completeness, Position, completeness, highlight, is_finished, is_transcript, is_valid,
};

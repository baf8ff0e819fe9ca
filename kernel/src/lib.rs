//! tsr as a Jupyter kernel.
//!
//! One thread serves the sockets, so that heartbeats and interrupts are answered whatever the
//! code does. Another owns the [`tsr_lang::Session`], and takes the shell's requests in order.
//!
//! This crate is a part of the `tsr` program, and its interface changes with it.

mod history;
mod install;
mod media;
mod output;
mod server;
mod shell;
mod wire;

use std::io;
use std::path::PathBuf;

pub use install::{Location, install};
pub use server::serve;

/// Why the kernel could not be started or installed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the connection file {}: {cause}", path.display())]
    ConnectionFile { path: PathBuf, cause: io::Error },
    #[error("the signature scheme is {0}, and tsr has only hmac-sha256")]
    SignatureScheme(String),
    #[error("cannot listen at {address}: {cause}")]
    Listen { address: String, cause: zeromq::ZmqError },
    #[error("cannot start: {0}")]
    Start(#[from] io::Error),
    #[error("cannot write {}: {cause}", path.display())]
    Install { path: PathBuf, cause: io::Error },
    #[error("{0}; choose a folder with --prefix")]
    NoPlace(&'static str),
}

//! Questions about the paths on a command line, and which files an output may replace.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// This is enough of a file's start to tell its format.
const START_BYTES: u64 = 16;

/// A file that tsr writes to a path that the user gives.
#[derive(Clone, Copy)]
pub(crate) enum Output {
    Junit,
    Recording,
    History,
}

impl Output {
    fn name(self) -> &'static str {
        match self {
            Self::Junit => "a JUnit report",
            Self::Recording => "a recording",
            Self::History => "a history",
        }
    }

    fn matches(self, path: &Path, start: &[u8]) -> bool {
        match self {
            Self::Junit => start.starts_with(b"<?xml") || has_extension(path, &["xml"]),
            Self::Recording => start.starts_with(b"tsr\0frame"),
            // The first version of its format is plain lines.
            Self::History => true,
        }
    }
}

/// A flag whose value was forgotten takes the script for it, so an output replaces only its like.
pub(crate) fn check_output(path: &Path, output: Output) -> Result<(), String> {
    let real = real_path(path);
    let reason = if [path, &real].iter().any(|it| has_extension(it, &["tsr", "ipynb", "py"])) {
        "that is the name of a script".to_owned()
    } else {
        match start_of(path) {
            Ok(start) if start.is_empty() || output.matches(&real, &start) => return Ok(()),
            Ok(_) => format!("the file exists, and is not {}", output.name()),
            Err(error) => error.to_string(),
        }
    };
    Err(format!("will not write {} to {}: {reason}", output.name(), path.display()))
}

/// It is empty where there is nothing to lose: no file, or a device or a pipe.
fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    }
    Ok(start)
}

/// The path without links, if it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

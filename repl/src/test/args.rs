//! The flags of `tsr test`, and the files that they select.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use walkdir::{DirEntry, WalkDir};

use crate::paths::{has_extension, real_path};

#[derive(Args)]
pub(crate) struct TestArgs {
    /// Files, and folders to search for .tsr files and notebooks
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// Rewrite the `#>` comments that fail
    #[arg(long)]
    pub bless: bool,

    /// Run only the files whose path contains this text
    #[arg(short = 'k', value_name = "TEXT")]
    keyword: Option<String>,

    /// Stop after the first failure
    #[arg(long, short = 'x', conflicts_with = "bless")]
    pub fail_fast: bool,

    /// Stop a file after this time; 0 means no limit
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    timeout: Duration,

    /// Run the Ith of N parts of the files, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),

    /// How many files run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,

    /// Run the files that another tsr sends
    #[arg(long, hide = true, env = super::worker::ROLE)]
    pub worker: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds")
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(nth, of)| nth.parse().ok().zip(of.parse().ok()));
    numbers.filter(|&(nth, of)| (1..=of).contains(&nth)).ok_or("expected I/N with I from 1 to N")
}

impl TestArgs {
    pub(super) fn timeout(&self) -> Option<Duration> {
        Some(self.timeout).filter(|timeout| !timeout.is_zero())
    }

    /// The order is the same on every machine. A shard may be empty, but not the whole.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>, String> {
        let mut files = Vec::new();
        for root in &self.paths {
            search(root, &mut files)
                .map_err(|error| format!("cannot search for tests: {error}"))?;
        }
        files.sort();
        files.retain(|file| self.keyword.iter().all(|text| file.to_string_lossy().contains(text)));
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(real_path(file)));
        if files.is_empty() {
            return Err("no tests found".to_owned());
        }
        let (nth, of) = self.shard;
        Ok(files.into_iter().skip(nth - 1).step_by(of).collect())
    }
}

/// Follows links, and enters each folder once however many of them lead there.
fn search(root: &Path, files: &mut Vec<PathBuf>) -> Result<(), walkdir::Error> {
    let mut entered = HashSet::new();
    let is_wanted = |entry: &DirEntry| {
        (entry.depth() == 0 || !is_skipped(entry.path()))
            && (!entry.file_type().is_dir() || entered.insert(real_path(entry.path())))
    };
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.depth() == 0 || is_test(entry.path()) => {
                files.push(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
            }
            Err(error) if may_hide_tests(&error) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// A loop hides nothing, and neither does a broken link to a file such as `weights.pt`.
fn may_hide_tests(error: &walkdir::Error) -> bool {
    let is_other = |path: &Path| {
        is_skipped(path) || (path.extension().is_some() && !is_test(path) && !path.is_dir())
    };
    error.depth() == 0 || (error.loop_ancestor().is_none() && !error.path().is_some_and(is_other))
}

/// Hidden files and folders, and virtual environments, whose packages bring notebooks along.
fn is_skipped(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        || path.join("pyvenv.cfg").exists()
}

fn is_test(path: &Path) -> bool {
    has_extension(path, &["tsr", "ipynb"])
}

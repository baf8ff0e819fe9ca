//! `tsr show` and `tsr diff`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tsr_engine::Tolerance;
use tsr_lang::{Console, DiffOptions, ShowOptions, Status};

use crate::cli::Format;
use crate::terminal::Terminal;
use crate::{complain, json, output_failure, python};

#[derive(Args)]
pub(crate) struct ShowArgs {
    /// A file, a folder, or the index of a sharded model
    file: PathBuf,

    /// List only the names that contain one of these; `*` stands for any text
    names: Vec<String>,

    /// Do not fold long lists, nor cut long values
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub(crate) struct DiffArgs {
    a: PathBuf,
    b: PathBuf,

    /// The order of the lines [default: worst]
    #[arg(long, value_enum)]
    sort: Option<Order>,

    /// Do not count this as a difference
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    ignore: Vec<Ignored>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Order {
    /// The largest relative error first
    Worst,
    /// As in the first file
    File,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Ignored {
    /// The dtypes of tensors; their values are still compared
    Dtype,
    /// A prefix of the names, such as `module.`
    Prefix,
}

/// A pipe gets one line for each name, however long.
fn page_width(terminal: Terminal) -> Option<usize> {
    io::stdout().is_terminal().then(|| terminal.width())
}

pub(crate) fn show(args: &ShowArgs, mut terminal: Terminal) -> Status {
    let options =
        ShowOptions { patterns: args.names.clone(), all: args.all, width: page_width(terminal) };
    tsr_lang::show_file(&args.file, &options, &mut terminal)
}

pub(crate) fn diff(
    args: &DiffArgs,
    tolerance: Tolerance,
    format: Format,
    mut terminal: Terminal,
) -> Status {
    let paths = [&*args.a, &*args.b];
    if paths.iter().any(|path| tsr_python::is_recording(path)) {
        if format == Format::Json || args.sort.is_some() || !args.ignore.is_empty() {
            return complain("`--format json`, `--sort` and `--ignore` are not for recorded runs");
        }
        return python::diff(paths, terminal);
    }
    let options = DiffOptions {
        tolerance,
        in_file_order: args.sort == Some(Order::File),
        ignores_dtypes: args.ignore.contains(&Ignored::Dtype),
        ignores_prefix: args.ignore.contains(&Ignored::Prefix),
    };
    let report = match tsr_lang::diff_files(paths, options, &mut terminal) {
        Ok(report) => report,
        Err(status) => return status,
    };
    let status = if report.agree() { Status::Success } else { Status::Failed };
    let written = match format {
        Format::Text => terminal.show(&report.document(page_width(terminal))),
        Format::Json => terminal.print(&json::diff_report(&report, status)),
    };
    written.map_or_else(|error| output_failure(&error), |()| status)
}

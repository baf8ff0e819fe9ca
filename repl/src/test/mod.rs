//! `tsr test`.

mod args;
mod pool;
mod report;
mod result;
mod worker;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;
use std::{fs, thread};

pub(crate) use args::TestArgs;
use indicatif::{ProgressBar, ProgressStyle};
use pool::Pool;
use report::Results;
use result::{Case, Outcome};
use tsr_engine::Column;
use tsr_lang::{Options, Status};

use crate::cli::Format;
use crate::paths::{self, Output};
use crate::terminal::{Terminal, warn};
use crate::{complain, github, interrupt_on_ctrl_c};

pub(crate) fn run(
    args: &TestArgs,
    format: Format,
    options: &Options,
    terminal: Terminal,
) -> Status {
    if args.worker {
        return worker::serve(options, args.timeout())
            .map_or(Status::Crashed, |()| Status::Success);
    }
    if let Some(path) = &args.junit
        && let Err(message) = paths::check_output(path, Output::Junit)
    {
        return complain(&message);
    }
    let files = match args.files() {
        Ok(files) => files,
        Err(message) => return complain(&message),
    };
    let (start, interrupt) = (Instant::now(), interrupt_on_ctrl_c());
    let pool = Pool {
        workers: args.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
        timeout: args.timeout(),
        fail_fast: args.fail_fast,
        interrupt: &interrupt,
    };
    let columns = if options.devices.is_empty() {
        std::slice::from_ref(&options.device)
    } else {
        &options.devices
    };

    let cases = run_cases(&pool, cases_of(&files, columns));
    let mut results = Results { cases, ..Results::default() };
    if args.bless && !interrupt.load(Ordering::Relaxed) {
        bless(&pool, &mut results);
    }
    results.not_run = files.len() * columns.len() - results.cases.len();
    results.time = start.elapsed();
    results.interrupted = interrupt.load(Ordering::Relaxed);
    write_reports(format, args, &results, terminal)
        .map_or_else(|message| complain(&message), |()| results.status())
}

/// The cases are ordered by file, and then by column.
fn cases_of(files: &[PathBuf], columns: &[Column]) -> Vec<Case> {
    let of_file = |path: &PathBuf| {
        let (path, text) = (path.clone(), tsr_lang::read_source(path));
        let text = text.map(Arc::from).map_err(|error| error.to_string());
        columns.iter().map(move |column| Case {
            path: path.clone(),
            text: text.clone(),
            column: column.clone(),
        })
    };
    files.iter().flat_map(of_file).collect()
}

fn run_cases(pool: &Pool, cases: Vec<Case>) -> Vec<(Case, Outcome)> {
    let mut outcomes: Vec<Option<Outcome>> = cases.iter().map(|_| None).collect();

    // It draws only on a terminal.
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
    let progress =
        ProgressBar::new(cases.len() as u64).with_style(style.expect("the template is valid"));
    progress.tick();
    let mut failed = 0;
    pool.run(&cases, |nth, outcome| {
        if !outcome.verdict.is_good() {
            failed += 1;
            progress.set_message(format!("{failed} failed, last {}", cases[nth].file()));
        }
        progress.inc(1);
        outcomes[nth] = Some(outcome);
    });
    progress.finish_and_clear();
    cases.into_iter().zip(outcomes).filter_map(|(case, outcome)| Some((case, outcome?))).collect()
}

/// Rewrites each file whose expectations fail, once a second run has borne out the new ones.
fn bless(pool: &Pool, results: &mut Results) {
    let mut drafts = Vec::new();
    for runs in by_file(&results.cases) {
        let mut problems = runs.iter().flat_map(|(_, outcome)| &outcome.problems);
        if problems.any(|problem| problem.kind == "OutputMismatch" && problem.cell.is_some()) {
            warn(&format!("cannot bless {}: it is a notebook", runs[0].0.file()));
        } else if let Some(text) = revised(runs).map(Arc::<str>::from) {
            let draft = |(case, _): &(Case, _)| Case { text: Ok(text.clone()), ..case.clone() };
            drafts.extend(runs.iter().map(draft));
        }
    }
    let mut trials = run_cases(pool, drafts);
    if pool.interrupt.load(Ordering::Relaxed) {
        return;
    }
    for runs in by_file(&trials) {
        let draft = &runs[0].0;
        let old = results.cases.iter().find(|(case, _)| case.path == draft.path);
        let (Some((Case { text: Ok(old), .. }, _)), Ok(new)) = (old, &draft.text) else { continue };
        let written = match revised(runs) {
            Some(_) => Err(io::Error::other("its output changes from run to run")),
            None => replace(&draft.path, old, new),
        };
        match written {
            Ok(()) => results.blessed.push(draft.path.clone()),
            Err(error) => warn(&format!("cannot bless {}: {error}", draft.file())),
        }
    }
    trials.retain(|(case, _)| results.blessed.contains(&case.path));
    results.cases.retain(|(case, _)| !results.blessed.contains(&case.path));
    results.cases.extend(trials);
    results.cases.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
}

fn by_file(cases: &[(Case, Outcome)]) -> impl Iterator<Item = &[(Case, Outcome)]> {
    cases.chunk_by(|(a, _), (b, _)| a.path == b.path)
}

/// The text of a file with expectations that describe its `runs`, if that takes any change.
fn revised(runs: &[(Case, Outcome)]) -> Option<String> {
    let observed =
        |(case, outcome): &(Case, Outcome)| (case.column.clone(), outcome.observations.clone());
    tsr_lang::bless(runs[0].0.text.as_ref().ok()?, &Vec::from_iter(runs.iter().map(observed)))
}

fn replace(path: &Path, old: &str, new: &str) -> io::Result<()> {
    let stored = String::from_utf8(fs::read(path)?)
        .map_err(|_| io::Error::other("save it as UTF-8 first"))?;
    let Some(byte_order_mark @ ("" | "\u{feff}")) = stored.strip_suffix(old) else {
        return Err(io::Error::other("it changed while it ran"));
    };
    tsr_files::write_atomically(path, |file| write!(file, "{byte_order_mark}{new}"))
}

fn write_reports(
    format: Format,
    args: &TestArgs,
    results: &Results,
    terminal: Terminal,
) -> Result<(), String> {
    let annotations =
        if github::is_reading() { report::annotations(results) } else { String::new() };
    let report = match format {
        Format::Text => github::inert(report::text(results, terminal.color_out)) + &annotations,
        Format::Json => {
            let _ = io::stderr().write_all(annotations.as_bytes());
            github::inert_json(report::json(results))
        }
    };
    // A reader that has gone must not change the verdict.
    if let Err(error) = io::stdout().write_all(report.as_bytes())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        return Err(format!("cannot write the output: {error}"));
    }
    let Some(path) = &args.junit else { return Ok(()) };
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
        tsr_files::write_atomically(path, |file| {
            report::junit(results).serialize(file).map_err(io::Error::other)
        })
    });
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

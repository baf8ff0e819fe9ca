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
use crate::terminal::Terminal;
use crate::{complain, interrupt_on_ctrl_c};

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

    let mut results = Results { cases: run_files(&pool, &files, columns), ..Results::default() };
    if args.bless && !interrupt.load(Ordering::Relaxed) {
        bless(&pool, columns, &mut results);
    }
    results.not_run = files.len() * columns.len() - results.cases.len();
    results.time = start.elapsed();
    results.interrupted = interrupt.load(Ordering::Relaxed);
    write_reports(format, args, &results, terminal)
        .map_or_else(|message| complain(&message), |()| results.status())
}

/// In the order of the files, and for each in that of the columns.
fn run_files(pool: &Pool, files: &[PathBuf], columns: &[Column]) -> Vec<(Case, Outcome)> {
    let cases_of = |path: &PathBuf| {
        let (path, text) = (path.clone(), tsr_lang::read_source(path));
        let text = text.map(Arc::from).map_err(|error| error.to_string());
        columns.iter().map(move |column| Case {
            path: path.clone(),
            text: text.clone(),
            column: column.clone(),
        })
    };
    let cases: Vec<Case> = files.iter().flat_map(cases_of).collect();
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

/// Rewrites the files whose expectations fail, and runs those again.
fn bless(pool: &Pool, columns: &[Column], results: &mut Results) {
    for runs in results.cases.chunk_by(|(a, _), (b, _)| a.path == b.path) {
        let Case { path, text: Ok(text), .. } = &runs[0].0 else { continue };
        let observed =
            |(case, outcome): &(Case, Outcome)| (case.column.clone(), outcome.observations.clone());
        let Some(blessed) = tsr_lang::bless(text, &runs.iter().map(observed).collect::<Vec<_>>())
        else {
            continue;
        };
        match replace(path, text, &blessed) {
            Ok(()) => results.blessed.push(path.clone()),
            Err(error) => crate::warn(&format!("cannot bless {}: {error}", path.display())),
        }
    }
    results.cases.retain(|(case, _)| !results.blessed.contains(&case.path));
    results.cases.extend(run_files(pool, &results.blessed, columns));
    results.cases.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
}

fn replace(path: &Path, old: &str, new: &str) -> io::Result<()> {
    if fs::read_to_string(path)? != old {
        return Err(io::Error::other("it changed while it ran"));
    }
    tsr_files::write_atomically(path, |file| file.write_all(new.as_bytes()))
}

fn write_reports(
    format: Format,
    args: &TestArgs,
    results: &Results,
    terminal: Terminal,
) -> Result<(), String> {
    let is_on_github = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let annotations = if is_on_github { report::annotations(results) } else { String::new() };
    let report = match format {
        Format::Text if is_on_github => {
            report::without_commands(&report::text(results, terminal.color_out)) + &annotations
        }
        Format::Text => report::text(results, terminal.color_out),
        Format::Json => {
            let _ = io::stderr().write_all(annotations.as_bytes());
            report::json(results)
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

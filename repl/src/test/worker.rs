//! A process that runs the files that it is sent, each in a fresh session. A line of JSON goes
//! each way for each file.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{process, thread};

use serde::{Deserialize, Serialize};
use tsr_lang::{Failure, Options, Session, Status, TextStyle};

use super::result::{Outcome, Problem, Verdict};
use crate::streams::Streams;

/// The variable that makes `tsr test` a worker.
pub(super) const ROLE: &str = "TSR_TEST_WORKER";
/// How many bytes are kept of the end of a file's output.
const KEPT: usize = 16_000;

#[derive(Serialize, Deserialize)]
pub(super) struct TestJob {
    pub file: String,
    pub text: String,
    pub column: String,
}

pub(super) fn serve(options: &Options, timeout: Option<Duration>) -> io::Result<()> {
    let (sender, jobs) = mpsc::channel();
    // Whatever a file is doing, the worker ends with the runner.
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
        process::exit(0);
    });
    let options = Options { devices: Vec::new(), ..options.clone() };
    for line in jobs {
        let outcome = run(&serde_json::from_str(&line)?, &options, timeout)?;
        writeln!(io::stdout(), "{}", serde_json::to_string(&outcome)?)?;
    }
    Ok(())
}

/// On a thread of its own, so that this one can stop it, and it can say where it was.
fn run(job: &TestJob, options: &Options, timeout: Option<Duration>) -> io::Result<Outcome> {
    let (interrupt, (sender, ended)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let flag = Arc::clone(&interrupt);
    thread::scope(|scope| {
        let session = thread::Builder::new().stack_size(Session::STACK_SIZE);
        session.spawn_scoped(scope, move || _ = sender.send(run_session(job, options, flag)))?;
        let waited = ended.recv_timeout(timeout.unwrap_or(Duration::MAX));
        interrupt.store(matches!(waited, Err(RecvTimeoutError::Timeout)), Ordering::Relaxed);
        waited.or_else(|_| ended.recv()).map_err(io::Error::other)?
    })
}

fn run_session(
    job: &TestJob,
    options: &Options,
    interrupt: Arc<AtomicBool>,
) -> io::Result<Outcome> {
    let column = job.column.parse().map_err(io::Error::other)?;
    let streams = Streams::keeping_last(KEPT);
    let options = Options { device: column, ..options.clone() };
    let session = Session::new(&options, Box::new(streams.clone()), interrupt);
    let run = session.run_test(&job.file, &job.text, &options.device);

    let passed = if run.failed_as_expected { Verdict::FailedAsExpected } else { Verdict::Passed };
    let gravest = run.failures.iter().map(|failure| Verdict::of(failure.status)).max();
    let captured = streams.take();
    Ok(Outcome {
        verdict: gravest.unwrap_or(passed),
        problems: run.failures.iter().map(|failure| problem(failure, &job.file)).collect(),
        printed: captured.out,
        notes: captured.err,
        observations: run.observations,
        findings: run.findings,
        time: Duration::ZERO,
    })
}

fn problem(failure: &Failure, file: &str) -> Problem {
    let (kind, message) = match failure.status {
        Status::Interrupted => ("Timeout", "the test timed out here"),
        _ => (&*failure.name, &*failure.message),
    };
    let report = |color| {
        let report = failure.report.render(TextStyle { color, ..TextStyle::PLAIN });
        if kind == failure.name {
            report
        } else {
            report.replacen(&failure.name, &format!("{kind}: {message}"), 1)
        }
    };
    Problem {
        kind: kind.to_owned(),
        message: message.to_owned(),
        file: failure.position.as_ref().map_or(file, |position| &position.file).to_owned(),
        cell: failure.position.as_ref().and_then(|position| position.cell),
        place: failure.position.as_ref().map(|position| (position.line, position.column)),
        report: report(false),
        coloured_report: report(true),
    }
}

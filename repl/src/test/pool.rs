//! Hands cases to worker processes, so that one that crashes or hangs costs only itself.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::result::{Case, Outcome, Verdict};
use super::worker::{ROLE, TestJob};

/// How long a worker gets to stop a file by itself, after the timeout.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How often a waiting thread looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Pool<'a> {
    pub workers: usize,
    pub timeout: Option<Duration>,
    pub fail_fast: bool,
    pub interrupt: &'a AtomicBool,
}

impl Pool<'_> {
    /// Calls `finished` with each outcome as it comes, and the place of its case.
    pub(super) fn run(&self, cases: &[Case], mut finished: impl FnMut(usize, Outcome)) {
        let (next, (sender, outcomes)) = (AtomicUsize::new(0), mpsc::channel());
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, self.workers.min(cases.len())) {
                let next = &next;
                scope.spawn(move || {
                    let mut worker = None;
                    while let nth = next.fetch_add(1, Ordering::Relaxed)
                        && let Some(outcome) =
                            cases.get(nth).and_then(|case| self.run_case(case, &mut worker))
                    {
                        if self.fail_fast && !outcome.verdict.is_good() {
                            next.store(cases.len(), Ordering::Relaxed);
                        }
                        let _ = sender.send((nth, outcome));
                    }
                });
            }
            for (nth, outcome) in outcomes {
                finished(nth, outcome);
            }
        });
    }

    /// `None` after Ctrl-C.
    fn run_case(&self, case: &Case, worker: &mut Option<Worker>) -> Option<Outcome> {
        let start = Instant::now();
        let outcome = match &case.text {
            Err(reason) => {
                Outcome::without_run(case, Verdict::Invalid, "unreadable", reason.clone())
            }
            Ok(text) => {
                let job = TestJob {
                    file: case.file(),
                    text: text.to_string(),
                    column: case.column.to_string(),
                };
                self.ask(worker, &job).unwrap_or_else(|error| {
                    let exit_status = worker.take().and_then(Worker::end);
                    lost_outcome(case, &error, exit_status)
                })
            }
        };
        (!self.is_interrupted()).then(|| Outcome { time: start.elapsed(), ..outcome })
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    fn ask(&self, worker: &mut Option<Worker>, job: &TestJob) -> io::Result<Outcome> {
        let worker = match worker {
            Some(worker) => worker,
            None => worker.insert(Worker::start()?),
        };
        let (start, line) = (Instant::now(), serde_json::to_string(job)? + "\n");
        worker.process.stdin.iter_mut().try_for_each(|input| input.write_all(line.as_bytes()))?;
        let is_late = || {
            self.timeout
                .is_some_and(|timeout| start.elapsed().saturating_sub(GRACE_PERIOD) > timeout)
        };
        while !is_late() && !self.is_interrupted() {
            match worker.answers.recv_timeout(POLL) {
                Ok(answer) => return Ok(serde_json::from_str(&answer)?),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

fn lost_outcome(case: &Case, error: &io::Error, exit_status: Option<String>) -> Outcome {
    if error.kind() == io::ErrorKind::TimedOut {
        let message = "the test timed out in an operation that cannot be interrupted".to_owned();
        return Outcome::without_run(case, Verdict::TimedOut, "Timeout", message);
    }
    let message = match exit_status {
        Some(exit_status) => format!("its process ended with {exit_status}"),
        None => format!("its process did not start: {error}"),
    };
    Outcome::without_run(case, Verdict::Crashed, "crash", message)
}

struct Worker {
    process: Child,
    answers: Receiver<String>,
}

impl Worker {
    /// It gets this process's arguments, and so the same options.
    fn start() -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).env(ROLE, "true");
        // Ctrl-C is for the runner, which then ends its workers.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (output, (sender, answers)) = (process.stdout.take(), mpsc::channel());
        thread::spawn(move || {
            let lines = output.into_iter().flat_map(|output| BufReader::new(output).lines());
            lines.map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { process, answers })
    }

    /// Says how it ended.
    fn end(mut self) -> Option<String> {
        let _ = self.process.kill();
        self.process.wait().ok().map(|status| status.to_string())
    }
}

impl Drop for Worker {
    /// Waiting closes its input, at which it ends.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

//! One Python process, from its start to its end.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tsr_engine::worker::Frame;

use crate::WorkerConfig;

/// Runs the first line of standard input. It means the same to Python if a shell has read it
/// first, as under ssh: the shell then takes the quotes away, and the rest is a comment.
const BOOTSTRAP: &str = r"'exec(input())#\'';exec(input())#'";
/// `-c` would import from the working folder, where anybody may have put a `torch.py`.
const PRELUDE: &str = "import sys; sys.path[:] = filter(None, sys.path)";
const POLL: Duration = Duration::from_millis(20);
/// How much of the end of its output is kept, to explain a death.
const LAST_LINES: usize = 3;

pub(crate) struct Process {
    child: Child,
    requests: Sender<Frame>,
    replies: Receiver<Frame>,
    stderr_tail: JoinHandle<Vec<String>>,
}

/// Why there is no reply.
pub(crate) enum NoReply {
    Ended,
    TimedOut,
    Interrupted,
}

impl Process {
    pub(crate) fn start(config: &WorkerConfig) -> io::Result<Self> {
        let (program, arguments) = config.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).args(["-c", BOOTSTRAP]).envs(config.environment.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C is for tsr to handle.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);

        let (started, start) = mpsc::channel();
        let (replied, replies) = mpsc::channel();
        // The worker dies with the thread that starts it, so that must be one that lasts.
        thread::spawn(move || {
            let mut child = command.spawn();
            let output = child.as_mut().ok().and_then(|child| child.stdout.take());
            let _ = started.send(child);
            let Some(mut output) = output.map(BufReader::new) else { return };
            while Frame::read(&mut output).is_ok_and(|frame| replied.send(frame).is_ok()) {}
            // Ending this thread sooner could lose the worker's last output and its exit status.
            thread::sleep(Duration::from_secs(2));
        });
        let mut child = start.recv().map_err(io::Error::other)??;
        let (Some(input), Some(errors)) = (child.stdin.take(), child.stderr.take()) else {
            unreachable!("both are piped");
        };
        let (requests, queue) = mpsc::channel::<Frame>();
        thread::spawn(move || {
            let mut input = BufWriter::new(input);
            let source = include_str!("worker.py");
            let source =
                serde_json::to_string(&format!("from __future__ import annotations\n{source}"))?;
            writeln!(input, "{PRELUDE}; exec({source})").and_then(|()| input.flush())?;
            queue.iter().try_for_each(|frame| frame.write(&mut input))
        });
        let stderr_tail = thread::spawn(move || {
            let mut last = Vec::new();
            for line in BufReader::new(errors).split(b'\n').map_while(Result::ok) {
                last.drain(..last.len().saturating_sub(LAST_LINES - 1));
                last.push(String::from_utf8_lossy(&line[..line.len().min(300)]).trim().to_owned());
            }
            last
        });
        Ok(Self { child, requests, replies, stderr_tail })
    }

    pub(crate) fn send(&self, request: Frame) {
        // If it has ended, waiting for the reply will tell.
        let _ = self.requests.send(request);
    }

    pub(crate) fn receive(
        &mut self,
        limit: Duration,
        interrupt: &AtomicBool,
    ) -> Result<Frame, NoReply> {
        let start = Instant::now();
        loop {
            match self.replies.recv_timeout(POLL) {
                Ok(frame) => return Ok(frame),
                Err(RecvTimeoutError::Disconnected) => return Err(NoReply::Ended),
                _ if self.has_ended() => return Err(NoReply::Ended),
                _ if interrupt.load(Ordering::Relaxed) => return Err(NoReply::Interrupted),
                _ if start.elapsed() > limit => return Err(NoReply::TimedOut),
                _ => {}
            }
        }
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Ends it if need be. Gives how it ended, and the last lines that it printed.
    pub(crate) fn end(mut self) -> (String, Vec<String>) {
        let _ = self.child.kill();
        let status = self.child.wait().map_or_else(|error| error.to_string(), |it| it.to_string());
        // A child of its own may hold the pipe open.
        let deadline = Instant::now() + 10 * POLL;
        while !self.stderr_tail.is_finished() && Instant::now() < deadline {
            thread::sleep(POLL / 10);
        }
        let lines = self.stderr_tail.is_finished().then(|| self.stderr_tail.join().ok());
        (status, lines.flatten().unwrap_or_default())
    }
}

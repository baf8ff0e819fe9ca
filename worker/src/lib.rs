//! Real PyTorch in a child process, as a [`Worker`] for `tsr-engine`.
//!
//! ```
//! use tsr_worker::WorkerConfig;
//!
//! // `torch:cpu` now runs in the Python of the active environment.
//! tsr_worker::register(tsr_engine::worker::DEFAULT_NAME, WorkerConfig::default())?;
//! # Ok::<(), tsr_engine::Error>(())
//! ```

mod config;
mod process;
mod protocol;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use config::WorkerConfig;
use process::{NoReply, Process};
use protocol::{Message, Reply};
use tsr_engine::worker::{self, Frame, Lendable, Request, Response, Worker};
use tsr_engine::{Device, Error, ErrorKind, Result};

/// Importing PyTorch from a cold disk, or through ssh, may take this long.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(300);

/// Makes `NAME:cpu`, `NAME:cuda` and so on stand for a Python that `config` starts. It is started
/// when it is first needed, and again if it has ended.
pub fn register(name: &str, config: WorkerConfig) -> Result<()> {
    let python = Python { name: name.to_owned(), config, process: None, hardware: HashMap::new() };
    worker::register(name, python)
}

struct Python {
    name: String,
    config: WorkerConfig,
    process: Option<Process>,
    /// The description of each device that the process has opened.
    hardware: HashMap<Device, String>,
}

impl Worker for Python {
    fn open(&mut self, device: Device, interrupt: &AtomicBool) -> Result<String> {
        if self.process.as_mut().is_none_or(Process::has_ended) {
            self.start(interrupt).map_err(|cause| self.unavailable("PyTorch", cause))?;
        }
        if let Some(hardware) = self.hardware.get(&device) {
            return Ok(hardware.clone());
        }
        let question = Message::Hardware(device.plain().to_string());
        let hardware = self.ask(question, STARTUP_TIMEOUT, interrupt);
        let hardware = hardware.map_err(|cause| self.unavailable(&device.to_string(), cause))?;
        self.hardware.insert(device, hardware.clone());
        Ok(hardware)
    }

    fn look_up(&mut self, path: &str, interrupt: &AtomicBool) -> Result<Option<Lendable>> {
        let kind = self.ask(Message::Kind(path.to_owned()), self.config.timeout, interrupt)?;
        Ok(match kind.as_str() {
            "op" => Some(Lendable::Op),
            "module" => Some(Lendable::Module),
            _ => None,
        })
    }

    fn run(&mut self, request: Request, interrupt: &AtomicBool) -> Result<Response> {
        self.send(protocol::encode(request));
        match self.receive(self.config.timeout, interrupt)? {
            (Reply::Ended(result), blobs) => Ok(result.into_response(blobs)),
            (other, _) => {
                other.into_answer()?;
                Err(Error::new(ErrorKind::Worker, "the worker ran nothing"))
            }
        }
    }
}

impl Python {
    fn start(&mut self, interrupt: &AtomicBool) -> Result<()> {
        let process = Process::start(&self.config).map_err(|cause| {
            let program = self.config.command.first().cloned().unwrap_or_default();
            Error::new(ErrorKind::Runtime, format!("cannot run {}: {cause}", program.display()))
        })?;
        self.process = Some(process);
        self.hardware.clear();
        // Until the worker has said that it runs, Python itself would swallow a message.
        self.receive(STARTUP_TIMEOUT, interrupt)?;
        self.ask(Message::Threads(self.config.threads), STARTUP_TIMEOUT, interrupt)?;
        Ok(())
    }

    fn unavailable(&self, what: &str, cause: Error) -> Error {
        if cause.kind() == ErrorKind::Interrupted {
            return cause;
        }
        let error = Error::new(ErrorKind::Unavailable, format!("{what} is not available: {cause}"));
        if self.name == worker::DEFAULT_NAME {
            error.with_hint("use --python PATH to choose a Python that has it")
        } else {
            error
        }
    }

    fn ask(
        &mut self,
        question: Message,
        limit: Duration,
        interrupt: &AtomicBool,
    ) -> Result<String> {
        self.send(question.into_frame());
        let (reply, _) = self.receive(limit, interrupt)?;
        reply.into_answer()
    }

    /// If there is no process, [`Self::receive`] says so.
    fn send(&self, message: Frame) {
        if let Some(process) = &self.process {
            process.send(message);
        }
    }

    /// A process that gives no proper reply is ended, so that none can come late. So is one whose
    /// device is broken, which only a new process fixes.
    fn receive(
        &mut self,
        limit: Duration,
        interrupt: &AtomicBool,
    ) -> Result<(Reply, Vec<Vec<u8>>)> {
        let name = &self.name;
        let failure =
            |what: &str| Error::new(ErrorKind::Worker, format!("the worker `{name}` {what}"));
        let mut process = self.process.take().ok_or_else(|| failure("has ended"))?;
        let frame = match process.receive(limit, interrupt) {
            Ok(frame) => frame,
            Err(reason) => {
                let (status, last_lines) = process.end();
                let last_line = last_lines.iter().rfind(|line| !line.is_empty());
                let said =
                    last_line.map(|it| format!(", after printing: {it}")).unwrap_or_default();
                return Err(match reason {
                    NoReply::Interrupted => Error::new(ErrorKind::Interrupted, "interrupted"),
                    NoReply::TimedOut => failure(&format!("hung for {limit:?}, and was stopped")),
                    NoReply::Ended => failure(&format!("died ({status}){said}")),
                });
            }
        };
        match serde_json::from_slice(&frame.header) {
            Ok(Reply::Broken(exception)) => {
                process.end();
                let hint = "that left the device unusable, so the next op starts a new worker";
                Err(Error::from(exception).with_hint(hint))
            }
            Ok(reply) => {
                self.process = Some(process);
                Ok((reply, frame.blobs))
            }
            Err(_) => {
                process.end();
                Err(failure("sent an invalid reply, and was stopped"))
            }
        }
    }
}

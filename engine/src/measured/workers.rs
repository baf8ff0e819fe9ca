//! The workers of this process, by name. Each is started when it is first needed, and kept.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::frame::Frame;
use super::process::{Process, Silence};
use super::wire::{self, Reply, Request};
use crate::error::{bail, error};
use crate::names::intern;
use crate::{Device, Error, Result};

/// Importing PyTorch from a cold disk, or through ssh, may take this long.
const STARTING: Duration = Duration::from_secs(300);

/// How to start a Python that has PyTorch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerConfig {
    /// A program and its arguments, to which `-c CODE` is added.
    pub command: Vec<OsString>,
    /// Variables that it gets on top of this process's own.
    pub environment: Vec<(String, String)>,
    /// What it passes to `torch.set_num_threads`.
    pub threads: usize,
    /// How long one op may take.
    pub timeout: Duration,
}

/// The Python of the active virtual or conda environment, or else the one on the path.
impl Default for WorkerConfig {
    fn default() -> Self {
        let prefix = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(std::env::var_os);
        let python = prefix.map(|prefix| PathBuf::from(prefix).join("bin/python"));
        let python = python.filter(|python| python.exists()).unwrap_or("python3".into());
        let timeout = Duration::from_secs(60);
        Self { command: vec![python.into()], environment: Vec::new(), threads: 1, timeout }
    }
}

impl WorkerConfig {
    /// The worker behind `torch:cpu` and its kin.
    pub const DEFAULT_NAME: &str = "torch";

    /// Makes `NAME:cpu`, `NAME:cuda` and so on stand for this worker, in the whole process.
    pub fn register(self, name: &str) -> Result<()> {
        let worker = Worker::named(name)?.state();
        *lock(&worker) = State { config: Some(self), ..State::default() };
        Ok(())
    }
}

/// A name in the list of workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Worker(u8);

#[derive(Default)]
struct State {
    config: Option<WorkerConfig>,
    process: Option<Process>,
    /// For each device that the process has opened.
    hardware: HashMap<Device, &'static str>,
}

type Named = (&'static str, Arc<Mutex<State>>);

static WORKERS: Mutex<Vec<Named>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Worker {
    /// The name need not be registered yet.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let mut workers = lock(&WORKERS);
        let known = workers.iter().position(|(known, _)| *known == name);
        let number = u8::try_from(known.unwrap_or(workers.len()));
        let number = number.map_err(|_| error!(Value, "there are too many names of workers"))?;
        workers.extend(known.is_none().then(|| (intern(name), Arc::default())));
        Ok(Self(number))
    }

    pub(crate) fn name(self) -> &'static str {
        lock(&WORKERS)[usize::from(self.0)].0
    }

    fn state(self) -> Arc<Mutex<State>> {
        Arc::clone(&lock(&WORKERS)[usize::from(self.0)].1)
    }

    /// The version of PyTorch and the hardware, if `device` has been opened.
    pub(crate) fn hardware(self, device: Device) -> Option<&'static str> {
        lock(&self.state()).hardware.get(&device.resolved()).copied()
    }

    /// Makes sure that the worker runs, and has `device`.
    pub(crate) fn open(self, device: Device, interrupt: &AtomicBool) -> Result<()> {
        let (state, device) = (self.state(), device.resolved());
        let state = &mut *lock(&state);
        if state.process.as_mut().is_none_or(Process::has_ended) {
            self.start(state, interrupt)?;
        }
        if !state.hardware.contains_key(&device) {
            let question = Frame::new(&Request::Hardware(device.plain().to_string()), Vec::new());
            let hardware = self.exchange(state, Some(question), STARTING, interrupt);
            let hardware = hardware.and_then(|(reply, _)| reply.into_answer());
            let hardware =
                hardware.map_err(|error| self.unavailable(&device.to_string(), error))?;
            state.hardware.insert(device, intern(&hardware));
        }
        Ok(())
    }

    fn start(self, state: &mut State, interrupt: &AtomicBool) -> Result<()> {
        let name = self.name();
        let config = state.config.clone();
        let Some(config) = config.or((name == WorkerConfig::DEFAULT_NAME).then(Default::default))
        else {
            bail!(Unavailable, "there is no worker `{name}`; a tsr.toml names them");
        };
        let program = config.command.first().cloned().unwrap_or_default();
        state.process = Some(Process::start(&config).map_err(|cause| {
            self.unavailable(
                "PyTorch",
                error!(Runtime, "cannot run {}: {cause}", program.display()),
            )
        })?);
        let threads = Frame::new(&Request::Threads(config.threads), Vec::new());
        (state.config, state.hardware) = (Some(config), HashMap::new());
        // Until it has said that it runs, Python itself would swallow a request.
        [None, Some(threads)].into_iter().try_for_each(|request| {
            let reply = self.exchange(state, request, STARTING, interrupt);
            reply.map(drop).map_err(|error| self.unavailable("PyTorch", error))
        })
    }

    fn unavailable(self, what: &str, cause: Error) -> Error {
        if cause.kind() == crate::ErrorKind::Interrupted {
            return cause;
        }
        let error = error!(Unavailable, "{what} is not available: {cause}");
        match self.name() {
            WorkerConfig::DEFAULT_NAME => {
                error.with_hint("--python PATH names a Python that has it")
            }
            _ => error,
        }
    }

    /// For a worker that is open.
    pub(super) fn ask(
        self,
        request: Frame,
        interrupt: &AtomicBool,
    ) -> Result<(Reply, Vec<Vec<u8>>)> {
        let state = self.state();
        let state = &mut *lock(&state);
        let limit = state.config.as_ref().map_or(STARTING, |config| config.timeout);
        self.exchange(state, Some(request), limit, interrupt)
    }

    /// A worker that gives no proper reply is ended, so that none can come late. So is one whose
    /// device is broken, which only a new process mends.
    fn exchange(
        self,
        state: &mut State,
        request: Option<Frame>,
        limit: Duration,
        interrupt: &AtomicBool,
    ) -> Result<(Reply, Vec<Vec<u8>>)> {
        let name = self.name();
        let Some(mut process) = state.process.take() else {
            bail!(Worker, "the worker `{name}` has ended");
        };
        request.into_iter().for_each(|request| process.send(request));
        let received = process.receive(limit, interrupt);
        let silence =
            match received.map(|frame| (serde_json::from_slice(&frame.header), frame.blobs)) {
                Ok((Ok(Reply::Broken(raised)), _)) => {
                    process.end();
                    let hint = "that left the device unusable, so the next op starts a new worker";
                    return Err(wire::raised(raised).with_hint(hint));
                }
                Ok((Ok(reply), blobs)) => {
                    state.process = Some(process);
                    return Ok((reply, blobs));
                }
                Ok((Err(_), _)) => None,
                Err(silence) => Some(silence),
            };
        let (status, last_words) = process.end();
        let said = last_words.iter().rfind(|line| !line.is_empty());
        let said = said.map(|line| format!(", after printing: {line}")).unwrap_or_default();
        Err(match silence {
            Some(Silence::Interrupted) => error!(Interrupted, "interrupted"),
            Some(Silence::TimedOut) => {
                error!(Worker, "the worker `{name}` hung for {limit:?}, and was ended")
            }
            Some(Silence::Ended) => error!(Worker, "the worker `{name}` died ({status}){said}"),
            None => error!(Worker, "the worker `{name}` sent nonsense, and was ended"),
        })
    }
}

//! What a front end talks to: source in, documents out.

mod debugger;
mod interactive;
mod names;
mod options;
mod script;

use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub use options::Options;
use tsr_engine::{Citation, Device};

use crate::error::{Error, Result};
use crate::eval::{Builtins, Interpreter};
use crate::{
    Completions, Console, Document, Failure, Keyboard, Status, Warning, commands, library, python,
    show, torch,
};

static BUILTINS: Builtins = Builtins {
    prelude: &library::PRELUDE,
    session: &names::NAMES,
    torch: &torch::TORCH,
    tensor: &torch::TENSOR,
    warnings: &python::WARNINGS,
    import: library::top_level,
    methods: library::methods,
    constructor: library::constructor,
    call_op: library::call_op,
    run_command: commands::run,
    run_cell_command: commands::run_cell,
    post_mortem: debugger::post_mortem,
};

/// Variables and settings that last from one input to the next, whatever happens to one.
///
/// Deeply nested code needs a stack of [`Session::STACK_SIZE`].
pub struct Session {
    interpreter: Interpreter,
    /// The assumptions that the user has been told of.
    noted: Vec<(Device, &'static Citation)>,
    failure: Option<Failure>,
}

impl Session {
    /// The bytes of stack with which deep recursion ends in an error, and not in an overflow.
    pub const STACK_SIZE: usize = 512 << 20;

    /// Setting `interrupt` stops the code that is running.
    pub fn new(options: &Options, console: Box<dyn Console>, interrupt: Arc<AtomicBool>) -> Self {
        let mut interpreter = Interpreter::new(&BUILTINS, console, interrupt);
        interpreter.engine.manual_seed(options.seed);
        interpreter.engine.settings_mut().fallback = options.fallback;
        interpreter.view.tolerance = options.tolerance;
        interpreter.view.devices.clone_from(&options.devices);
        interpreter.use_device(&options.device);
        interpreter.findings.denied.clone_from(&options.denied);
        for command in options.as_commands() {
            interpreter.transcript.add_line(command);
        }
        Self { interpreter, noted: Vec::new(), failure: None }
    }

    /// Lets `%debug` and `breakpoint()` read inputs, and `!` use the terminal.
    pub fn set_keyboard(&mut self, keyboard: Rc<dyn Keyboard>) {
        self.interpreter.prompt.keyboard = Some(keyboard);
    }

    /// The line that is running, for another thread to show. It is 0 in an input of one line.
    pub fn running_line(&self) -> Arc<AtomicUsize> {
        Arc::clone(&self.interpreter.running_line)
    }

    /// The inputs so far. The first is `In[1]`.
    pub fn history(&self) -> &[String] {
        &self.interpreter.history
    }

    /// The findings so far, without those that a comment allows.
    pub fn findings(&self) -> &[Warning] {
        &self.interpreter.findings.reported
    }

    /// What ended the last script or input early, if anything did.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// `typed` is the input up to the cursor.
    pub fn complete(&mut self, typed: &str) -> Completions {
        let globals = Rc::clone(&self.interpreter.globals);
        self.interpreter.complete(&globals, typed)
    }

    /// Help on the name at byte `cursor`, or else on the call around it. It runs none of the code.
    pub fn inspect<T>(
        &mut self,
        code: &str,
        cursor: usize,
        render: impl FnOnce(&Document) -> T,
    ) -> Option<T> {
        let help = |session: &mut Self| session.interpreter.inspect(code, cursor).transpose();
        self.guarded(|session| Ok(help(session)?.as_ref().map(render))).ok()?
    }

    /// Tells the console of whatever stops `run`, and of the findings that are denied.
    fn reported(&mut self, run: impl FnOnce(&mut Self) -> Result<Status>) -> Status {
        self.interpreter.interrupt.store(false, Ordering::Relaxed);
        let ended = self.guarded(run);
        let violations = std::mem::take(&mut self.interpreter.findings.violations);
        for violation in &violations {
            self.interpreter.output.diagnose(&violation.report);
        }
        let status = ended.as_ref().map_or_else(|failure| failure.status, |status| *status);
        self.failure = ended.err().filter(|_| !matches!(status, Status::Exit(_)));
        if let Some(failure) = &self.failure {
            self.interpreter.output.diagnose(&failure.report);
        }
        if status.exit_code() == 0 && !violations.is_empty() { Status::Failed } else { status }
    }

    /// Describes whatever stops `run`, a panic included.
    fn guarded<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T, Failure> {
        let ended = panic::catch_unwind(AssertUnwindSafe(|| run(self)))
            .unwrap_or_else(|payload| Err(Error::from_panic(&*payload)));
        self.interpreter.interrupt.store(false, Ordering::Relaxed);
        if let Err(error) = &ended {
            self.interpreter.keep_frames(error);
        }
        self.interpreter.release_loaded();
        self.interpreter.engine.release_spare_memory();
        self.interpreter.settle_findings();
        self.note_assumptions();
        ended.map_err(|error| self.interpreter.failure(&error))
    }

    /// Says once for each rule that a result rests on an assumption.
    fn note_assumptions(&mut self) {
        let remarks = self.interpreter.engine.take_remarks();
        for (device, citation) in remarks.assumptions() {
            if !self.noted.contains(&(device, citation)) {
                self.noted.push((device, citation));
                self.interpreter
                    .output
                    .warn(&Document::of_prose(show::assumption(device, citation)));
            }
        }
    }
}

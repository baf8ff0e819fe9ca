//! A tree-walking evaluator for ruff's syntax tree.

mod arithmetic;
mod assertion;
mod attribute;
mod availability;
mod builtins;
mod call;
mod class;
mod cleanup;
mod comparison;
mod convert;
mod display;
mod exceptions;
mod expression;
mod fallback;
mod findings;
mod format;
mod function;
mod generator;
mod import;
mod iterate;
mod layers;
mod local_modules;
mod modes;
mod modules;
mod operators;
mod prompt;
mod repr;
mod scope;
mod sets;
mod statement;
mod subscript;
mod target;
mod templates;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub(crate) use arithmetic::too_large;
pub(crate) use availability::Accelerator;
use availability::Availability;
pub(crate) use builtins::Builtins;
pub(crate) use class::{OBJECT_METHODS, Super};
use cleanup::FinalCollection;
pub(crate) use cleanup::GC_DISABLED;
pub(crate) use convert::float_to_int;
use findings::Findings;
pub use findings::{Warning, allows};
pub(crate) use format::{Align, pad};
pub(crate) use function::Function;
pub(crate) use generator::GENERATOR_METHODS;
use generator::Resumption;
pub(crate) use iterate::Iter;
use modules::Library;
use prompt::PromptState;
pub use prompt::{Completions, Keyboard};
pub(crate) use prompt::{Loaded, StackFrame, tensor_bytes};
use ruff_text_size::Ranged;
pub(crate) use scope::Scope;
pub(crate) use statement::{Flow, StatementChecker};
use tsr_engine::{Case, Column, Context, PrintOptions, Tolerance};
use tsr_files::FileHold;

use crate::error::{Cause, Error, Result};
use crate::output::{Console, Output};
use crate::scratch::ScratchFolders;
use crate::show::StorageNumbers;
use crate::syntax::{Source, Span};
use crate::transcript::Transcript;
use crate::value::{Value, collector, poll_memory};

/// The state of a session. Code that changes a part of it for a while restores that part with
/// [`Interpreter::guard`], so that even a panic leaves it in order.
pub(crate) struct Interpreter {
    pub engine: Context,
    pub builtins: &'static Builtins,
    pub globals: Rc<Scope>,
    pub library: Library,
    /// Where `import` looks for the user's own files. It is empty for the working folder.
    import_folder: PathBuf,
    /// The value of `__file__`, if a script has run.
    pub main_file: Option<Value>,
    pub output: Output,
    pub view: ViewState,
    pub findings: Findings,
    pub availability: Availability,
    pub scratch: ScratchFolders,
    /// The files that the running statement has loaded, and that tensors may still depend on.
    pub open_files: Vec<FileHold>,
    /// This is set while a file runs as a test.
    pub checker: Option<Rc<dyn StatementChecker>>,
    /// The inputs typed so far.
    pub history: Vec<String>,
    pub transcript: Transcript,
    pub prompt: PromptState,
    /// The cases that may reproduce the last difference between columns, for `%export`.
    pub last_difference: Option<Vec<Case>>,
    pub interrupt: Arc<AtomicBool>,
    /// The code that the next ops belong to.
    pub located: Option<Span>,
    pub running_line: Arc<AtomicUsize>,
    /// The frame that calls one of the builtins that look at their caller's variables.
    pub caller: Option<Frame>,
    /// The layers that are running, from the outside in.
    layers: Vec<layers::Layer>,
    resumption: Resumption,
    /// The exceptions whose handlers are running, for a bare `raise`.
    handling: Vec<Error>,
    depth: usize,
    calls: usize,
    /// It must stay the last field.
    _final_collection: FinalCollection,
}

/// How results are compared and shown. A column's changes to this end with the column.
#[derive(Clone, Default)]
pub(crate) struct ViewState {
    /// The columns that results are shown on, if more than the default device.
    pub devices: Vec<Column>,
    pub tolerance: Tolerance,
    pub print_options: PrintOptions,
    storage_numbers: StorageNumbers,
}

/// The code that is running, and the variables that it sees.
#[derive(Clone)]
pub(crate) struct Frame {
    pub scope: Rc<Scope>,
    pub source: Source,
}

impl Frame {
    /// Other code, with the same variables.
    pub(crate) fn with_source(&self, source: Source) -> Self {
        Self { scope: Rc::clone(&self.scope), source }
    }

    pub(crate) fn span(&self, node: &impl Ranged) -> Span {
        self.source.span(node.range())
    }
}

impl Interpreter {
    pub(crate) fn new(
        builtins: &'static Builtins,
        console: Box<dyn Console>,
        interrupt: Arc<AtomicBool>,
    ) -> Self {
        tsr_engine::set_garbage_collector(|| collector::collect().is_complete);
        Self {
            engine: Context::with_interrupt(Arc::clone(&interrupt)),
            builtins,
            globals: Rc::default(),
            library: Library::default(),
            import_folder: PathBuf::new(),
            main_file: None,
            output: Output::new(console),
            view: ViewState::default(),
            findings: Findings::default(),
            availability: Availability::default(),
            scratch: ScratchFolders::default(),
            open_files: Vec::new(),
            checker: None,
            history: Vec::new(),
            transcript: Transcript::default(),
            prompt: PromptState::default(),
            last_difference: None,
            interrupt,
            located: None,
            running_line: Arc::default(),
            caller: None,
            layers: Vec::new(),
            resumption: Resumption::default(),
            handling: Vec::new(),
            depth: 0,
            calls: 0,
            _final_collection: FinalCollection,
        }
    }

    pub(crate) fn top_frame(&mut self, source: Source) -> Frame {
        Frame { scope: Rc::clone(&self.globals), source }
    }

    /// Whatever may run for long calls this, for Ctrl-C and for the limit on memory.
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(Error::new(Cause::Interrupted));
        }
        poll_memory()
    }

    /// Tells the engine which line the next ops belong to.
    fn locate(&mut self, frame: &Frame, node: &impl Ranged) {
        if !frame.source.is_library() {
            self.locate_at(frame.span(node));
        }
    }

    fn locate_at(&mut self, span: Span) {
        let place = span.place();
        self.running_line.store(place.line.unwrap_or(0), Ordering::Relaxed);
        self.engine.set_place(place);
        self.engine.set_anchor(span.anchor());
        self.located = Some(span);
    }
}

/// Functions and the globals hold each other, at times through an object that cannot be traced.
impl Drop for Interpreter {
    fn drop(&mut self) {
        self.globals.variables.take();
        self.prompt.results.take();
    }
}

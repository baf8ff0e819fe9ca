//! A tree-walking evaluator for ruff's syntax tree.

mod arithmetic;
mod assertion;
mod attribute;
mod call;
mod class;
mod cleanup;
mod comparison;
mod exceptions;
mod expression;
mod function;
mod generator;
mod import;
mod iterate;
mod operators;
mod output;
mod scope;
mod sets;
mod statement;
mod subscript;
mod target;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub(crate) use arithmetic::too_large;
pub(crate) use call::{Arguments, Parameter, ParameterKind, bind};
pub(crate) use class::{OBJECT_METHODS, Super};
use cleanup::FinalCollection;
pub(crate) use cleanup::GC_DISABLED;
pub(crate) use function::Function;
pub(crate) use generator::GENERATOR_METHODS;
use generator::Resumption;
pub(crate) use iterate::Iter;
pub(crate) use output::CLOSED_PIPE;
use ruff_text_size::Ranged;
pub(crate) use scope::Scope;
pub(crate) use statement::Flow;
use tsr_engine::{Case, Column, Context, PrintOptions, Tolerance};
use tsr_files::Tether;

use crate::error::{Cause, Error, Result, raise};
use crate::expect::{Checker, Transcript};
use crate::findings::Findings;
use crate::library::Library;
use crate::side_by_side::Columns;
use crate::syntax::{Source, Span};
use crate::value::collector;
use crate::{Console, limits};

/// How deep evaluation may nest, which bounds the use of the Rust stack.
const DEEPEST: usize = 20_000;

pub(crate) struct Interpreter {
    pub engine: Context,
    pub globals: Rc<Scope>,
    /// The columns that results are shown on, if more than the default device.
    pub devices: Vec<Column>,
    pub tolerance: Tolerance,
    /// What may show the last difference between columns by itself, for `%export`.
    pub last_difference: Option<Vec<Case>>,
    pub columns: Columns,
    /// The inputs typed so far.
    pub history: Vec<String>,
    /// How many storages have been shown, and so have a number.
    pub storages_shown: usize,
    pub console: Box<dyn Console>,
    /// While a comparison's column runs, what it prints goes here instead.
    pub captures: Vec<String>,
    /// Each gets a copy of what is printed while there are as many captures as it says.
    taps: Vec<(usize, String)>,
    pub interrupt: Arc<AtomicBool>,
    /// The code that the next ops belong to.
    pub located: Option<Span>,
    pub running_line: Arc<AtomicUsize>,
    pub findings: Findings,
    /// The files that the running statement has loaded, and that tensors may still depend on.
    pub tethers: Vec<Tether>,
    /// The `#>` comments of the file under test.
    pub checker: Option<Checker>,
    pub transcript: Transcript,
    pub library: Library,
    pub print_options: PrintOptions,
    /// The frame that calls one of the builtins that look at their caller's variables.
    pub caller: Option<Frame>,
    resumption: Resumption,
    /// The exceptions whose handlers are running, for a bare `raise`.
    handling: Vec<Error>,
    depth: usize,
    calls: usize,
    /// It must stay the last field.
    _final_collection: FinalCollection,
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
    pub(crate) fn new(console: Box<dyn Console>, interrupt: Arc<AtomicBool>) -> Self {
        tsr_engine::set_garbage_collector(|| collector::collect().is_complete);
        Self {
            engine: Context::with_interrupt(Arc::clone(&interrupt)),
            globals: Rc::default(),
            devices: Vec::new(),
            tolerance: Tolerance::EXACT,
            last_difference: None,
            columns: Columns::default(),
            history: Vec::new(),
            storages_shown: 0,
            console,
            captures: Vec::new(),
            taps: Vec::new(),
            interrupt,
            located: None,
            running_line: Arc::default(),
            findings: Findings::default(),
            tethers: Vec::new(),
            checker: None,
            transcript: Transcript::default(),
            library: Library::default(),
            print_options: PrintOptions::default(),
            caller: None,
            resumption: Resumption::default(),
            handling: Vec::new(),
            depth: 0,
            calls: 0,
            _final_collection: FinalCollection,
        }
    }

    /// Makes the interpreter usable again after a panic.
    pub(crate) fn recover(&mut self) {
        self.engine.recover();
        self.captures.clear();
        self.columns = Columns::default();
        self.taps.clear();
        self.resumption = Resumption::default();
        self.handling.clear();
        (self.depth, self.calls) = (0, 0);
    }

    pub(crate) fn top_frame(&mut self, source: Source) -> Frame {
        self.findings.sources.insert(source.whole().place().source, source.clone());
        Frame { scope: Rc::clone(&self.globals), source }
    }

    /// Whatever may run for long calls this, for Ctrl-C and for the limit on memory.
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(Error::new(Cause::Interrupted));
        }
        limits::poll_memory()
    }

    fn despite_interrupt<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let was_set = self.interrupt.swap(false, Ordering::Relaxed);
        let result = run(self);
        self.interrupt.fetch_or(was_set, Ordering::Relaxed);
        result
    }

    /// Runs one level deeper, for anything that recurses as far as the user's code or data does.
    pub(crate) fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            raise!(RecursionError, "this nests too deeply");
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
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
        self.located = Some(span);
    }
}

/// Functions and the globals hold each other, at times through an object that cannot be traced.
impl Drop for Interpreter {
    fn drop(&mut self) {
        self.globals.variables.take();
    }
}

//! Frees cycles, which reference counts cannot, by trial deletion as CPython does.
//!
//! Only a change can close a cycle, so the cells that have been changed are the candidates. The
//! collector counts the references among all that they lead to. Whatever has more references than
//! that is held from outside, and lives with all that it leads to. The rest is garbage.
//!
//! This needs no list of roots, so it may run at any moment, even within an allocation.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use indexmap::IndexMap;
use tsr_engine::GraphRef;

use super::{Object, Value};

/// A collection is due after at least this many candidates have come and stayed.
const MIN_GROWTH: usize = 1000;
/// How deep values with one owner are traced as a part of that owner.
const MAX_INLINE_DEPTH: usize = 16;

pub(crate) trait Trace {
    /// Reports each reference that it owns, once. One that is left out can only leak, but one
    /// too many would empty a live value.
    fn trace(&self, tracer: &mut Tracer);

    /// It is garbage. It says whether it has handed over code that must run before it is freed.
    fn finalize(&self) -> bool {
        false
    }

    /// Lets go of what it holds, if it can change.
    fn clear(&self) {}
}

struct Candidates {
    cells: Vec<Weak<dyn Trace>>,
    /// At this length the dead ones are taken out.
    prune_at: usize,
    /// A collection is due when this many are alive.
    collect_at: usize,
    is_due: bool,
}

thread_local! {
    static CANDIDATES: RefCell<Candidates> = const {
        RefCell::new(Candidates { cells: Vec::new(), prune_at: MIN_GROWTH, collect_at: MIN_GROWTH, is_due: false })
    };
    static NEEDS_CLEANUP: Cell<bool> = const { Cell::new(false) };
}

/// Asks the interpreter to clean up once it has finished the current expression.
pub(crate) fn request_cleanup() {
    NEEDS_CLEANUP.set(true);
}

#[inline]
pub(crate) fn take_cleanup_request() -> bool {
    NEEDS_CLEANUP.replace(false)
}

impl Candidates {
    fn prune(&mut self) {
        self.cells.retain(|cell| cell.strong_count() > 0);
        self.prune_at = self.cells.len() + MIN_GROWTH.max(self.cells.len() / 2);
    }
}

pub(super) fn add_candidate(cell: Weak<dyn Trace>) {
    // While the thread ends, there may be no list any more.
    let _ = CANDIDATES.try_with(|candidates| {
        let mut candidates = candidates.borrow_mut();
        if candidates.cells.len() >= candidates.prune_at {
            candidates.prune();
            candidates.is_due = candidates.cells.len() >= candidates.collect_at;
            if candidates.is_due {
                request_cleanup();
            }
        }
        candidates.cells.push(cell);
    });
}

/// Whether enough candidates have piled up to pay for a collection.
pub(crate) fn is_due() -> bool {
    CANDIDATES.with_borrow(|candidates| candidates.is_due)
}

pub(crate) struct Collection {
    pub freed: usize,
    /// If not, paused generators were among the garbage, and keep what they hold until closed.
    pub is_complete: bool,
}

pub(crate) fn collect() -> Collection {
    let (mut garbage, work) = find_garbage();
    let mut has_finalized = false;
    for node in &garbage {
        if let Node::Traced(cell) = node {
            has_finalized |= cell.finalize();
        }
    }
    if has_finalized {
        garbage.clear();
        garbage = find_garbage().0;
    }
    let freed = garbage.len();
    for node in garbage {
        if let Node::Traced(cell) = node {
            cell.clear();
        }
    }
    let _ = CANDIDATES.try_with(|candidates| {
        let mut candidates = candidates.borrow_mut();
        candidates.prune();
        candidates.collect_at = candidates.cells.len() + MIN_GROWTH.max(work / 4);
        candidates.is_due = false;
    });
    Collection { freed, is_complete: !has_finalized }
}

/// This also returns the number of references that the live values have.
fn find_garbage() -> (Vec<Node>, usize) {
    let mut tracer = Tracer::default();
    let _ = CANDIDATES.try_with(|candidates| {
        for cell in candidates.borrow().cells.iter().filter_map(Weak::upgrade) {
            tracer.number_of(Node::Traced(cell));
        }
    });
    let mut nth = 0;
    while nth < tracer.entries.len() {
        let (node, first_edge) = (tracer.entries[nth].node.clone(), tracer.edges.len());
        node.trace(&mut tracer);
        tracer.entries[nth].edges = first_edge..tracer.edges.len();
        tracer.entries[nth].work = std::mem::take(&mut tracer.work);
        nth += 1;
    }

    let Tracer { entries, edges, .. } = tracer;
    let mut is_live = Vec::from_iter(entries.values().map(|it| it.node.owners() > it.references));
    let mut pending = Vec::from_iter((0..entries.len()).filter(|&nth| is_live[nth]));
    let mut work = 0;
    while let Some(nth) = pending.pop() {
        work += entries[nth].work;
        for &held in &edges[entries[nth].edges.clone()] {
            if !std::mem::replace(&mut is_live[held], true) {
                pending.push(held);
            }
        }
    }
    let garbage = entries.into_values().zip(is_live).filter(|(_, is_live)| !is_live);
    (garbage.map(|(entry, _)| entry.node).collect(), work)
}

/// Anything with a reference count.
#[derive(Clone)]
enum Node {
    Traced(Rc<dyn Trace>),
    Object(Rc<dyn Object>),
    /// Autograd keeps hooks and custom functions, which may lead back to their own tensors.
    Autograd(GraphRef),
}

impl Node {
    fn address(&self) -> usize {
        match self {
            Self::Traced(traced) => Rc::as_ptr(traced).addr(),
            Self::Object(object) => Rc::as_ptr(object).addr(),
            Self::Autograd(part) => part.address(),
        }
    }

    /// How many references there are besides this one.
    fn owners(&self) -> usize {
        let count = match self {
            Self::Traced(traced) => Rc::strong_count(traced),
            Self::Object(object) => Rc::strong_count(object),
            Self::Autograd(part) => part.reference_count(),
        };
        count - 1
    }

    fn trace(&self, tracer: &mut Tracer) {
        match self {
            Self::Traced(traced) => traced.trace(tracer),
            Self::Object(object) => object.trace(tracer),
            Self::Autograd(part) => {
                part.each_held(&mut |held| tracer.edge(Self::Autograd(held)));
                if let Some(value) = part.callback().and_then(|it| it.downcast_ref::<Value>()) {
                    value.trace(tracer);
                }
            }
        }
    }
}

struct Entry {
    node: Node,
    /// How many references to it have been found.
    references: usize,
    edges: Range<usize>,
    work: usize,
}

/// The graph of references, as far as it has been traced.
#[derive(Default)]
pub(crate) struct Tracer {
    entries: IndexMap<usize, Entry, foldhash::fast::RandomState>,
    edges: Vec<usize>,
    depth: usize,
    work: usize,
}

impl Tracer {
    pub(crate) fn reference(&mut self, held: &Rc<impl Trace + 'static>) {
        self.edge(Node::Traced(Rc::clone(held) as Rc<dyn Trace>));
    }

    pub(crate) fn values<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) {
        for value in values {
            value.trace(self);
        }
    }

    fn edge(&mut self, node: Node) {
        // A value with one owner lives and dies with it. Most have, so the graph stays small.
        if node.owners() == 1 && self.depth < MAX_INLINE_DEPTH {
            self.depth += 1;
            node.trace(self);
            self.depth -= 1;
            return;
        }
        let nth = self.number_of(node);
        self.entries[nth].references += 1;
        self.edges.push(nth);
    }

    fn number_of(&mut self, node: Node) -> usize {
        let entry = self.entries.entry(node.address());
        let nth = entry.index();
        entry.or_insert(Entry { node, references: 0, edges: 0..0, work: 0 });
        nth
    }
}

impl Trace for Value {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.work += 1;
        match self {
            Self::Tuple(tuple) => tracer.reference(tuple),
            Self::List(list) => tracer.reference(list),
            Self::Dict(dict) | Self::Set(dict) | Self::View(dict, _) => tracer.reference(dict),
            Self::Slice(parts) => tracer.reference(parts),
            Self::Iterator(iterator) => tracer.reference(iterator),
            Self::Exception(exception) => tracer.reference(exception),
            Self::Type(class) => tracer.reference(class),
            Self::Instance(instance) => tracer.reference(instance),
            Self::Function(function) => tracer.reference(function),
            Self::Method(method) => tracer.reference(method),
            Self::Object(object) => tracer.edge(Node::Object(Rc::clone(object))),
            Self::Tensor(tensor) => tracer.edge(Node::Autograd(tensor.into())),
            _ => {}
        }
    }
}

/// A slice.
impl Trace for [Value; 3] {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self);
    }
}

/// A bound method.
impl Trace for (Value, Value) {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values([&self.0, &self.1]);
    }
}

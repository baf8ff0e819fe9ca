//! What made each tensor, and what wrote to it since.
//!
//! An event holds metadata and no elements. It owns the events behind it up to a fixed number,
//! and refers weakly to the rest, which last while they are recent or their tensors live. So the
//! history takes constant memory for each live tensor.

mod copies;
mod hazard;
mod questions;
mod reasons;
mod record;

use std::collections::VecDeque;
use std::fmt;
use std::rc::{Rc, Weak};

pub use questions::{Chain, LastWrite};
pub(crate) use record::Ended;
use smallvec::SmallVec;

use crate::layout::cells::Cells;
use crate::op::Reason;
use crate::{Callee, Calls, DType, Entry, HiddenCopy, Place, Remarks, Summary};

/// How many events one event may keep alive, itself included.
const MAX_OWNED: usize = 64;
const MAX_RECENT: usize = 1024;
const MAX_TRACED: usize = 10_000;
/// How many writes a storage remembers.
const MAX_WRITES: usize = 256;

/// What an op did to give its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// New memory, from no operand's elements.
    Created,
    /// A new tensor on an operand's memory.
    Viewed,
    /// New memory with the operands' elements, perhaps converted.
    Copied,
    /// New memory with new numbers.
    Computed,
    /// An operand itself, unchanged.
    ReturnedInput,
    /// In place, or to `out=`.
    Wrote,
    /// As [`Self::Wrote`], but an interrupt or an error cut it short.
    PartlyWrote,
    /// The tensor itself sees other cells now.
    Restrided,
}

/// One result of an op that the user's code called.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// An op is in the form in which it was called.
    pub op: Callee,
    /// `None` unless [`Context::set_place`](crate::Context::set_place) had named one.
    pub place: Option<Place>,
    /// See [`Context::in_module`](crate::Context::in_module).
    pub module: Option<Rc<str>>,
    /// See [`Context::in_function`](crate::Context::in_function).
    pub calls: Calls,
    /// The tensors that it was given, `out=` included, in the order of its parameters.
    pub operands: Vec<OperandSnapshot>,
    /// As it was when the op ended.
    pub result: Summary,
    /// How the result came to be.
    pub effect: Effect,
    /// The ops that it called itself, if it is made of others.
    pub inner_ops: Vec<Entry>,
    /// Operands that it copied to temporaries, or that PyTorch's kernel would.
    pub copies: Vec<HiddenCopy>,
    /// The bytes of its new results, and of those temporaries.
    pub allocated: usize,
    /// The accumulators and the rules that the op and its steps used.
    pub remarks: Remarks,
    /// What it did that may lead to a finding, in a few words. Only a trace looks for this.
    pub hazard: Option<&'static str>,
    reasons: Vec<Reason>,
    /// How it left the autograd graph, if an operand required grad and the result does not.
    pub(crate) cut: Option<&'static str>,
    /// Whether the result's storage had uninitialized elements.
    is_marked: bool,
    serial: u64,
    owned: usize,
}

/// A tensor as an op found it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperandSnapshot {
    /// That of its parameter, which the tensors of a list share.
    pub name: &'static str,
    /// As it was before the op ran.
    pub summary: Summary,
    made: Option<Link>,
    returned: Option<Link>,
    /// The latest write to its cells.
    written: Option<Link>,
}

#[derive(Clone, Debug)]
enum Link {
    Owned(Rc<Event>),
    Weak(Weak<Event>),
}

impl Link {
    fn follow(&self) -> Option<Rc<Event>> {
        match self {
            Self::Owned(event) => Some(Rc::clone(event)),
            Self::Weak(event) => event.upgrade(),
        }
    }
}

impl OperandSnapshot {
    fn links(&self) -> impl Iterator<Item = &Link> {
        [&self.made, &self.returned, &self.written].into_iter().flatten()
    }

    /// The latest event that made or changed it, unless that is forgotten.
    pub fn source(&self) -> Option<Rc<Event>> {
        self.links().filter_map(Link::follow).max_by_key(|event| event.serial)
    }
}

impl Event {
    /// Whether the two are results of one call.
    pub fn is_same_call(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

/// `sum at In[2]`
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.op)?;
        self.module.iter().try_for_each(|module| write!(f, " in {module}"))?;
        self.place.iter().try_for_each(|place| write!(f, " at {place}"))
    }
}

/// What a tensor knows of its past.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lineage {
    made: Option<Rc<Event>>,
    /// The latest op that gave it back as it was.
    returned: Option<Rc<Event>>,
}

/// What a storage knows of its past.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteLog {
    allocated: Option<Rc<Event>>,
    /// The latest comes last.
    writes: Option<Rc<VecDeque<Write>>>,
    has_forgotten: bool,
}

#[derive(Clone, Debug)]
struct Write {
    event: Rc<Event>,
    /// What the cells count.
    dtype: DType,
    cells: Cells,
}

impl WriteLog {
    fn writes(&self) -> impl DoubleEndedIterator<Item = &Write> {
        self.writes.iter().flat_map(|writes| writes.iter())
    }

    /// The latest op that wrote to the storage.
    pub(crate) fn latest(&self) -> Option<Rc<Event>> {
        self.writes().next_back().map(|write| Rc::clone(&write.event))
    }

    fn add(&mut self, write: Write, covers_all: bool) {
        let writes = Rc::make_mut(self.writes.get_or_insert_default());
        if covers_all {
            writes.clear();
        }
        if writes.len() == MAX_WRITES {
            writes.pop_front();
            self.has_forgotten = true;
        }
        writes.push_back(write);
    }
}

/// The latest events, and the traces that are being taken.
#[derive(Default)]
pub(crate) struct History {
    recent: VecDeque<Rc<Event>>,
    calls: u64,
    traces: SmallVec<[Trace; 1]>,
}

/// The ops that some code called, by the first result of each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// The earliest comes first.
    pub events: Vec<Rc<Event>>,
    /// How many more there were, beyond the first 10,000.
    pub left_out: usize,
}

impl History {
    fn remember(&mut self, event: &Rc<Event>) {
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(Rc::clone(event));
        for trace in &mut self.traces {
            match trace.events.len() {
                MAX_TRACED => trace.left_out += 1,
                _ => trace.events.push(Rc::clone(event)),
            }
        }
    }

    /// Lists the events from here to [`Self::finish_trace`]. Traces nest.
    pub(crate) fn is_tracing(&self) -> bool {
        !self.traces.is_empty()
    }

    pub(crate) fn start_trace(&mut self) {
        self.traces.push(Trace::default());
    }

    pub(crate) fn finish_trace(&mut self) -> Trace {
        self.traces.pop().unwrap_or_default()
    }
}

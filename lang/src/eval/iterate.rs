//! Iterators. They are data, and not closures, so that a comparison can rewind them.

use std::ops::Range;
use std::rc::Rc;

use ruff_python_ast::{Comprehension, ExprGenerator};

use tsr_engine::op;

use super::cleanup::close_later;
use super::generator::Generator;
use super::scope::ScopeKind;
use super::{Frame, Interpreter, Scope};
use crate::error::{Error, Result, raise};
use crate::syntax::Bindings;
use crate::value::{Contents, Dict, Epoch, MAX_ITEMS, Part, Shared, Trace, Tracer, Value, shared};

#[derive(Clone, Default)]
pub(crate) enum Iter {
    #[default]
    Ended,
    /// It stands in for an iterator while that works out its next item.
    Running,
    /// A list, tuple or range, and the next index.
    Indexed(Value, usize),
    /// A sequence, and how many of its items are left.
    Reversed(Value, usize),
    /// `len` is the length that the dict must keep.
    Entries {
        dict: Shared<Dict>,
        part: Part,
        positions: Range<usize>,
        is_reversed: bool,
        len: usize,
    },
    /// A set, a tuple of the members that it had at the start, and the next index.
    Members(Shared<Dict>, Value, usize),
    Enumerate(Shared<Iter>, i128),
    Zip {
        sources: Vec<Shared<Iter>>,
        strict: bool,
    },
    /// Calls a function on each tuple of a `Zip`.
    Map(Value, Shared<Iter>),
    Filter(Value, Shared<Iter>),
    Generator(Rc<ExprGenerator>, Loops),
    Suspended(Generator),
    /// An instance with `__next__`.
    Stepping(Value),
    /// An instance with `__getitem__` alone, and the next index.
    Subscripting(Value, usize),
}

impl Iter {
    pub(crate) fn over(items: Vec<Value>) -> Self {
        Self::Indexed(Value::tuple(items), 0)
    }

    fn entries(dict: &Shared<Dict>, part: Part, is_reversed: bool) -> Self {
        let (positions, len) = (dict.borrow().positions(), dict.borrow().len());
        Self::Entries { dict: Rc::clone(dict), part, positions, is_reversed, len }
    }
}

impl Contents for Iter {
    /// The others never come to hold anything new.
    fn can_close_cycle(&self) -> bool {
        matches!(self, Self::Generator(..) | Self::Suspended(_))
    }

    fn abandon(&mut self, epoch: Epoch) -> bool {
        let needs_closing = matches!(self, Self::Suspended(it) if it.needs_closing());
        if needs_closing && let Self::Suspended(generator) = std::mem::take(self) {
            close_later(epoch, generator);
        }
        needs_closing
    }
}

impl Trace for Iter {
    fn trace(&self, tracer: &mut Tracer) {
        match self {
            Self::Ended | Self::Running => {}
            Self::Indexed(value, _)
            | Self::Reversed(value, _)
            | Self::Stepping(value)
            | Self::Subscripting(value, _) => value.trace(tracer),
            Self::Suspended(generator) => generator.trace(tracer),
            Self::Entries { dict, .. } => tracer.reference(dict),
            Self::Members(set, members, _) => {
                tracer.reference(set);
                members.trace(tracer);
            }
            Self::Enumerate(source, _) => tracer.reference(source),
            Self::Map(function, source) | Self::Filter(function, source) => {
                function.trace(tracer);
                tracer.reference(source);
            }
            Self::Zip { sources, .. } => sources.iter().for_each(|it| tracer.reference(it)),
            Self::Generator(_, loops) => {
                tracer.reference(&loops.frame.scope);
                loops.open.iter().for_each(|it| tracer.reference(it));
            }
        }
    }
}

/// The nested `for` clauses of a comprehension, part of the way through.
#[derive(Clone)]
pub(crate) struct Loops {
    pub frame: Frame,
    open: Vec<Shared<Iter>>,
}

impl Loops {
    pub(super) fn start(
        interpreter: &mut Interpreter,
        frame: &Frame,
        clauses: &[Comprehension],
    ) -> Result<Self> {
        let targets = Bindings::targets(clauses);
        let scope = Scope::within(frame.scope.outside_class(), ScopeKind::Comprehension, targets);
        Self::start_in(scope, interpreter, frame, clauses)
    }

    /// A generator expression may outlive its frame, and keeps only the variables that it names.
    pub(super) fn of_generator(
        interpreter: &mut Interpreter,
        frame: &Frame,
        code: &ExprGenerator,
    ) -> Result<Self> {
        let (targets, mentioned) = (Bindings::targets(&code.generators), Bindings::mentioned(code));
        let closure = frame.scope.closure(targets, mentioned.iter());
        let scope = closure.enter(ScopeKind::Comprehension, Vec::new());
        Self::start_in(scope, interpreter, frame, &code.generators)
    }

    fn start_in(
        scope: Rc<Scope>,
        interpreter: &mut Interpreter,
        frame: &Frame,
        clauses: &[Comprehension],
    ) -> Result<Self> {
        if clauses.iter().any(|clause| clause.is_async) {
            return Err(Error::unsupported("`async`"));
        }
        let first = interpreter.eval(frame, &clauses[0].iter)?;
        let frame = Frame { scope, source: frame.source.clone() };
        Ok(Self { frame, open: vec![interpreter.iterator(&first)?] })
    }

    /// Binds the targets for the next element, if there is one.
    pub(super) fn advance(
        &mut self,
        interpreter: &mut Interpreter,
        clauses: &[Comprehension],
    ) -> Result<bool> {
        'items: while let Some(innermost) = self.open.last() {
            let Some(item) = interpreter.next(innermost)? else {
                self.open.pop();
                continue;
            };
            let clause = &clauses[self.open.len() - 1];
            interpreter.assign(&self.frame, &clause.target, item)?;
            for condition in &clause.ifs {
                if !interpreter.test(&self.frame, condition)? {
                    continue 'items;
                }
            }
            let Some(inner) = clauses.get(self.open.len()) else { return Ok(true) };
            let iterable = interpreter.eval(&self.frame, &inner.iter)?;
            self.open.push(interpreter.iterator(&iterable)?);
        }
        Ok(false)
    }
}

impl Interpreter {
    pub(crate) fn iterator(&mut self, value: &Value) -> Result<Shared<Iter>> {
        Ok(shared(match value {
            Value::Iterator(iterator) => return Ok(Rc::clone(iterator)),
            Value::List(_) | Value::Tuple(_) | Value::Range(_) => Iter::Indexed(value.clone(), 0),
            Value::Str(text) => {
                Iter::over(text.chars().map(|character| character.to_string().into()).collect())
            }
            Value::Dict(dict) => Iter::entries(dict, Part::Keys, false),
            Value::View(dict, part) => Iter::entries(dict, *part, false),
            Value::Tensor(_) => {
                self.len(value)?;
                Iter::Indexed(self.op(op!(unbind), [value.clone()])?, 0)
            }
            Value::Set(set) => Iter::Members(Rc::clone(set), Value::tuple(value.children()), 0),
            _ if let Some(iterator) = self.call_special(value, "__iter__", [])? => match iterator {
                Value::Iterator(iterator) => return Ok(iterator),
                _ if self.special_method(&iterator, "__next__").is_some() => {
                    Iter::Stepping(iterator)
                }
                _ => return Err(iterator.is_not("an iterator")),
            },
            Value::Instance(_) if self.special_method(value, "__getitem__").is_some() => {
                Iter::Subscripting(value.clone(), 0)
            }
            _ => raise!(TypeError, "a value of type {} cannot be iterated", value.class()),
        }))
    }

    /// Reverses a sequence, a dict or a view of a dict.
    pub(crate) fn reversed(&mut self, value: &Value) -> Result<Iter> {
        let len = self.len(value)?;
        Ok(match value {
            Value::List(_) | Value::Tuple(_) | Value::Range(_) => {
                Iter::Reversed(value.clone(), len)
            }
            Value::Instance(_) if self.special_method(value, "__getitem__").is_some() => {
                Iter::Reversed(value.clone(), len)
            }
            Value::Dict(dict) => Iter::entries(dict, Part::Keys, true),
            Value::View(dict, part) => Iter::entries(dict, *part, true),
            _ => Iter::over(self.collect(value)?.into_iter().rev().collect()),
        })
    }

    pub(crate) fn collect(&mut self, iterable: &Value) -> Result<Vec<Value>> {
        if matches!(iterable, Value::Range(range) if range.len() > MAX_ITEMS) {
            raise!(MemoryError, "this range is too long to list");
        }
        let iterator = self.iterator(iterable)?;
        std::iter::from_fn(|| self.next(&iterator).transpose()).collect()
    }

    pub(crate) fn next(&mut self, iterator: &Shared<Iter>) -> Result<Option<Value>> {
        self.send(iterator, Ok(Value::None))
    }

    /// The next item. A generator's `yield` gives `sent`, or raises it.
    pub(super) fn send(
        &mut self,
        iterator: &Shared<Iter>,
        sent: Result<Value>,
    ) -> Result<Option<Value>> {
        self.check_interrupt()?;
        // The user's code may run meanwhile and look at the iterator, so it is not kept borrowed.
        let mut state = iterator.replace(Iter::Running);
        let item = self.nested(|this| this.step(&mut state, sent));
        // An iterator that has ended stays so, and lets go of what it went through.
        let has_ended = match state {
            Iter::Generator(..) => !matches!(item, Ok(Some(_))),
            Iter::Indexed(..) | Iter::Reversed(..) | Iter::Entries { .. } | Iter::Members(..) => {
                matches!(item, Ok(None))
            }
            _ => false,
        };
        iterator.replace(if has_ended { Iter::Ended } else { state });
        item
    }

    fn step(&mut self, state: &mut Iter, sent: Result<Value>) -> Result<Option<Value>> {
        let ending_at = |class, item: Result<Option<Value>>| {
            item.or_else(|error| if error.is(class) { Ok(None) } else { Err(error) })
        };
        match state {
            Iter::Suspended(generator) => self.resume(generator, sent),
            Iter::Running => raise!(ValueError, "this iterator is already running"),
            _ if sent.is_err() => sent.map(Some),
            Iter::Ended => Ok(None),
            Iter::Stepping(iterator) => {
                ending_at("StopIteration", self.call_special(iterator, "__next__", []))
            }
            Iter::Subscripting(sequence, next) => {
                let index = std::mem::replace(next, *next + 1);
                ending_at("IndexError", self.call_special(sequence, "__getitem__", [index.into()]))
            }
            Iter::Indexed(sequence, next) => {
                *next += 1;
                Ok(sequence.nth_item(*next - 1))
            }
            Iter::Reversed(_, 0) => Ok(None),
            Iter::Reversed(sequence @ Value::Instance(_), left) => {
                *left -= 1;
                ending_at(
                    "IndexError",
                    self.call_special(sequence, "__getitem__", [(*left).into()]),
                )
            }
            Iter::Reversed(sequence, left) => {
                *left -= 1;
                Ok(sequence.nth_item(*left))
            }
            Iter::Entries { dict, part, positions, is_reversed, len }
                if dict.borrow().len() == *len =>
            {
                let entry = |position| dict.borrow().part(*part, position);
                Ok(if *is_reversed {
                    positions.rev().find_map(entry)
                } else {
                    positions.find_map(entry)
                })
            }
            Iter::Entries { .. } => {
                raise!(RuntimeError, "the dict changed its size while it was iterated")
            }
            Iter::Members(set, members, next) => {
                let len = set.borrow().len();
                if len != self.len(members)? {
                    raise!(RuntimeError, "the set changed its size while it was iterated");
                }
                *next += 1;
                Ok(members.nth_item(*next - 1))
            }
            Iter::Enumerate(source, next) => {
                let number = std::mem::replace(next, *next + 1);
                Ok(self.next(source)?.map(|item| Value::tuple(vec![number.into(), item])))
            }
            Iter::Zip { sources, strict } => self.step_together(sources, *strict),
            Iter::Map(function, source) => self
                .next(source)?
                .map(|items| self.call(function, items.items().unwrap_or_default()))
                .transpose(),
            Iter::Filter(function, source) => {
                while let Some(item) = self.next(source)? {
                    let verdict = if function.is_none() {
                        item.clone()
                    } else {
                        self.call(function, [item.clone()])?
                    };
                    if self.truth(&verdict)? {
                        return Ok(Some(item));
                    }
                }
                Ok(None)
            }
            Iter::Generator(code, loops) => {
                let has_next = loops.advance(self, &code.generators)?;
                has_next.then(|| self.eval(&loops.frame, &code.elt)).transpose()
            }
        }
    }

    fn step_together(&mut self, sources: &[Shared<Iter>], strict: bool) -> Result<Option<Value>> {
        let mut items = Vec::new();
        for source in sources {
            match self.next(source)? {
                Some(item) => items.push(item),
                None if strict => {}
                None => return Ok(None),
            }
        }
        if !items.is_empty() && items.len() < sources.len() {
            raise!(ValueError, "the arguments of zip() have different lengths");
        }
        Ok((!items.is_empty()).then(|| Value::tuple(items)))
    }
}

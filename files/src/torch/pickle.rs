//! Reads a pickle as the graph of what it asks for. Nothing is looked up, built or called.

use std::collections::HashMap;

use super::opcode::*;
use crate::{Error, Result, invalid};

/// A node's place in its [`Pickle`].
pub(super) type Id = usize;

#[derive(Debug)]
pub(super) enum Kind {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(String),
    Tuple,
    List,
    Dict,
    /// A builtin value that has no use here, by its class.
    Other(&'static str),
    /// A dotted name.
    Global(String),
    /// Something that the file keeps outside the pickle, by the value that identifies it.
    Persistent(Id),
    Call {
        callee: Id,
        arguments: Id,
    },
}

#[derive(Debug)]
pub(super) struct Node {
    pub kind: Kind,
    pub items: Vec<Id>,
    /// Keys and values, in turn.
    pub entries: Vec<Id>,
    pub state: Option<Id>,
}

pub(super) struct Pickle {
    pub nodes: Vec<Node>,
    pub root: Id,
}

impl Pickle {
    /// Takes one pickle off the front of `bytes`.
    pub(super) fn read(bytes: &mut &[u8]) -> Result<Self> {
        let mut machine = Machine { rest: bytes, ..Machine::default() };
        loop {
            match machine.take::<1>()? {
                [STOP] => break,
                [opcode] => machine.step(opcode)?,
            }
        }
        *bytes = machine.rest;
        Ok(Self { root: machine.pop()?, nodes: machine.nodes })
    }

    pub(super) fn str(&self, id: Id) -> Option<&str> {
        if let Kind::Str(text) = &self.nodes[id].kind { Some(text) } else { None }
    }

    pub(super) fn global(&self, id: Id) -> Option<&str> {
        if let Kind::Global(name) = &self.nodes[id].kind { Some(name) } else { None }
    }

    pub(super) fn count(&self, id: Id) -> Option<usize> {
        if let Kind::Int(number) = self.nodes[id].kind { number.try_into().ok() } else { None }
    }

    /// Whether the dict has `True` under `key`.
    pub(super) fn has_flag(&self, dict: Id, key: &str) -> bool {
        let (entries, _) = self.nodes[dict].entries.as_chunks();
        entries.iter().any(|&[name, flag]| self.str(name) == Some(key) && self.is_true(flag))
    }

    pub(super) fn is_true(&self, id: Id) -> bool {
        matches!(self.nodes[id].kind, Kind::Bool(true))
    }
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    nodes: Vec<Node>,
    stack: Vec<Id>,
    /// The heights of the stack at which sequences start.
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

fn damaged(cause: &str) -> Error {
    invalid(format!("its pickle is damaged: {cause}"))
}

impl<'a> Machine<'a> {
    fn step(&mut self, opcode: u8) -> Result<()> {
        if let Some(kind) = self.atom(opcode)? {
            return self.push(kind, Vec::new());
        }
        match opcode {
            PROTO => _ = self.take::<1>()?,
            FRAME => _ = self.take::<8>()?,
            MARK => self.marks.push(self.stack.len()),
            POP => _ = self.pop()?,
            POP_MARK => _ = self.pop_marked()?,
            DUP => self.stack.push(self.top()?),
            BINPUT | LONG_BINPUT | MEMOIZE => self.remember(opcode)?,
            BINGET | LONG_BINGET => self.recall(opcode)?,
            TUPLE => self.pop_marked().and_then(|items| self.push(Kind::Tuple, items))?,
            TUPLE1 | TUPLE2 | TUPLE3 => self
                .pop_some(usize::from(opcode - TUPLE1 + 1))
                .and_then(|items| self.push(Kind::Tuple, items))?,
            FROZENSET => {
                self.pop_marked().and_then(|items| self.push(Kind::Other("frozenset"), items))?
            }
            APPEND | APPENDS | ADDITEMS | SETITEM | SETITEMS | BUILD => self.fill(opcode)?,
            BINPERSID => self.pop().and_then(|key| self.push(Kind::Persistent(key), Vec::new()))?,
            REDUCE | NEWOBJ | NEWOBJ_EX => {
                // The last has keywords too.
                let parts = self.pop_some(if opcode == NEWOBJ_EX { 3 } else { 2 })?;
                self.push(Kind::Call { callee: parts[0], arguments: parts[1] }, Vec::new())?;
            }
            _ => return Err(damaged(&format!("{opcode:#04x} is no opcode of a binary pickle"))),
        }
        Ok(())
    }

    /// The value that an opcode makes from the bytes after it, if it is one of those.
    fn atom(&mut self, opcode: u8) -> Result<Option<Kind>> {
        let text = |bytes: &[u8]| Kind::Str(String::from_utf8_lossy(bytes).into_owned());
        Ok(Some(match opcode {
            NONE => Kind::None,
            NEWTRUE | NEWFALSE => Kind::Bool(opcode == NEWTRUE),
            BININT1 => Kind::Int(self.unsigned(1)? as i128),
            BININT2 => Kind::Int(self.unsigned(2)? as i128),
            BININT => Kind::Int(i32::from_le_bytes(self.take()?).into()),
            LONG1 => long(self.counted(1)?),
            LONG4 => long(self.counted(4)?),
            BINFLOAT => Kind::Float(f64::from_be_bytes(self.take()?)),
            SHORT_BINSTRING | SHORT_BINUNICODE => text(self.counted(1)?),
            BINSTRING | BINUNICODE => text(self.counted(4)?),
            BINUNICODE8 => text(self.counted(8)?),
            SHORT_BINBYTES => self.counted(1).map(|_| Kind::Other("bytes"))?,
            BINBYTES => self.counted(4).map(|_| Kind::Other("bytes"))?,
            BINBYTES8 | BYTEARRAY8 => self.counted(8).map(|_| Kind::Other("bytes"))?,
            EMPTY_TUPLE => Kind::Tuple,
            EMPTY_LIST => Kind::List,
            EMPTY_DICT => Kind::Dict,
            EMPTY_SET => Kind::Other("set"),
            GLOBAL => Kind::Global(format!("{}.{}", self.line()?, self.line()?)),
            STACK_GLOBAL => {
                match self.pop_some(2)?.iter().map(|&id| &self.nodes[id].kind).collect::<Vec<_>>()[..]
                {
                    [Kind::Str(module), Kind::Str(name)] if module.len() + name.len() < 1000 => {
                        Kind::Global(format!("{module}.{name}"))
                    }
                    _ => return Err(damaged("a global has no name")),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// Adds to the container or object on top of the stack.
    fn fill(&mut self, opcode: u8) -> Result<()> {
        let parts = match opcode {
            APPEND | BUILD => self.pop_some(1)?,
            SETITEM => self.pop_some(2)?,
            _ => self.pop_marked()?,
        };
        let top = self.top()?;
        match (opcode, &mut self.nodes[top]) {
            (BUILD, node) => node.state = Some(parts[0]),
            (SETITEM | SETITEMS, _) if parts.len() % 2 == 1 => {
                return Err(damaged("a key has no value"));
            }
            (SETITEM | SETITEMS, node) => node.entries.extend(parts),
            (_, node) => node.items.extend(parts),
        }
        Ok(())
    }

    fn remember(&mut self, opcode: u8) -> Result<()> {
        let key = match opcode {
            BINPUT => self.unsigned(1)?,
            LONG_BINPUT => self.unsigned(4)?,
            _ => self.memo.len(),
        };
        self.memo.insert(key, self.top()?);
        Ok(())
    }

    fn recall(&mut self, opcode: u8) -> Result<()> {
        let key = self.unsigned(if opcode == BINGET { 1 } else { 4 })?;
        self.stack.push(*self.memo.get(&key).ok_or_else(|| damaged("it refers to nothing"))?);
        Ok(())
    }

    fn push(&mut self, kind: Kind, items: Vec<Id>) -> Result<()> {
        self.nodes.try_reserve(1).map_err(|_| invalid("its pickle does not fit in memory"))?;
        self.stack.push(self.nodes.len());
        self.nodes.push(Node { kind, items, entries: Vec::new(), state: None });
        Ok(())
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().ok_or_else(|| damaged("its stack runs empty"))
    }

    fn pop(&mut self) -> Result<Id> {
        Ok(self.pop_some(1)?[0])
    }

    fn pop_some(&mut self, count: usize) -> Result<Vec<Id>> {
        let start =
            self.stack.len().checked_sub(count).ok_or_else(|| damaged("its stack runs empty"))?;
        Ok(self.stack.split_off(start))
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let start = self.marks.pop().filter(|&start| start <= self.stack.len());
        Ok(self.stack.split_off(start.ok_or_else(|| damaged("a sequence has no start"))?))
    }

    fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| invalid("its pickle is cut short"))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.bytes(N)?;
        Ok(std::array::from_fn(|at| bytes[at]))
    }

    fn unsigned(&mut self, width: usize) -> Result<usize> {
        Ok(self.bytes(width)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes that follow their number, which takes `width` bytes.
    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        self.unsigned(width).and_then(|len| self.bytes(len))
    }

    fn line(&mut self) -> Result<String> {
        let len = self.rest.iter().position(|&byte| byte == b'\n').unwrap_or(self.rest.len());
        Ok(String::from_utf8_lossy(&self.bytes(len + 1)?[..len]).into_owned())
    }
}

/// A little-endian number in two's complement.
fn long(bytes: &[u8]) -> Kind {
    if bytes.len() > size_of::<i128>() {
        return Kind::Other("int");
    }
    let sign = -i128::from(bytes.last().is_some_and(|&top| top >= 0x80));
    Kind::Int(bytes.iter().rfold(sign, |number, &byte| number << 8 | i128::from(byte)))
}

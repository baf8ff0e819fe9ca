//! Reads a pickle as the graph of what it asks for. Nothing is looked up, built or called.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use tsr_engine::Dims;

use super::opcode::*;
use crate::{Error, Result, invalid};

/// A node's place in its [`Pickle`].
pub(super) type Id = usize;

#[derive(Debug)]
pub(super) enum Kind {
    None,
    Bool(bool),
    Int(i128),
    /// An integer beyond those, as it is stored.
    HugeInt(Vec<u8>),
    Float(f64),
    Str(String),
    /// This also holds a str that is not UTF-8.
    Bytes(Vec<u8>),
    Tuple,
    List,
    Dict,
    /// A set or a frozenset, by its class.
    Set(&'static str),
    /// A dotted name.
    Global(String),
    /// Something that the file keeps outside the pickle, by the value that identifies it.
    Persistent(Id),
    Call {
        callee: Id,
        arguments: Id,
        keywords: Option<Id>,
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
    /// What the root does not lead to, though it may have changed something that the root does.
    pub dropped: Vec<Id>,
}

impl Pickle {
    /// Takes one pickle off the front of `bytes`.
    pub(super) fn read(bytes: &mut dyn BufRead) -> Result<Self> {
        let mut machine = Machine {
            rest: bytes,
            nodes: Vec::new(),
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::new(),
            dropped: Vec::new(),
        };
        loop {
            match machine.take::<1>()? {
                [STOP] => break,
                [opcode] => machine.step(opcode)?,
            }
        }
        let root = machine.pop()?;
        machine.dropped.append(&mut machine.stack);
        Ok(Self { root, nodes: machine.nodes, dropped: machine.dropped })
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

    pub(super) fn counts(&self, id: Id) -> Option<Dims> {
        self.nodes[id].items.iter().map(|&item| self.count(item)).collect()
    }

    /// What a node for bytes holds, in any of the forms that Python has given them.
    pub(super) fn bytes(&self, id: Id) -> Option<Vec<u8>> {
        match &self.nodes[id].kind {
            Kind::Bytes(bytes) => Some(bytes.clone()),
            // Python 2 had one type for both.
            Kind::Str(text) => Some(text.clone().into_bytes()),
            &Kind::Call { callee, arguments, .. } => {
                match (self.global(callee)?, &self.nodes[arguments].items[..]) {
                    ("__builtin__.bytes" | "builtins.bytes", []) => Some(Vec::new()),
                    ("_codecs.encode", &[text, codec]) if self.str(codec)? == "latin1" => {
                        self.str(text)?.chars().map(|character| character.try_into().ok()).collect()
                    }
                    _ => None,
                }
            }
            _ => None,
        }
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

struct Machine<'a> {
    rest: &'a mut dyn BufRead,
    nodes: Vec<Node>,
    stack: Vec<Id>,
    /// The heights of the stack at which sequences start.
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
    dropped: Vec<Id>,
}

fn damaged(cause: &str) -> Error {
    invalid(format!("its pickle is damaged: {cause}"))
}

fn truncated() -> Error {
    invalid("its pickle is truncated")
}

impl Machine<'_> {
    fn step(&mut self, opcode: u8) -> Result<()> {
        if let Some(kind) = self.atom(opcode)? {
            return self.push(kind, Vec::new());
        }
        match opcode {
            PROTO => _ = self.take::<1>()?,
            FRAME => _ = self.take::<8>()?,
            MARK => self.marks.push(self.stack.len()),
            POP => self.pop().map(|id| self.dropped.push(id))?,
            POP_MARK => self.pop_marked().map(|ids| self.dropped.extend(ids))?,
            DUP => self.stack.push(self.top()?),
            BINPUT | LONG_BINPUT | MEMOIZE => self.remember(opcode)?,
            BINGET | LONG_BINGET => self.recall(opcode)?,
            TUPLE => self.pop_marked().and_then(|items| self.push(Kind::Tuple, items))?,
            TUPLE1 | TUPLE2 | TUPLE3 => self
                .pop_some(usize::from(opcode - TUPLE1 + 1))
                .and_then(|items| self.push(Kind::Tuple, items))?,
            FROZENSET => {
                self.pop_marked().and_then(|items| self.push(Kind::Set("frozenset"), items))?
            }
            APPEND | APPENDS | ADDITEMS | SETITEM | SETITEMS | BUILD => self.fill(opcode)?,
            BINPERSID => self.pop().and_then(|key| self.push(Kind::Persistent(key), Vec::new()))?,
            REDUCE | NEWOBJ | NEWOBJ_EX => {
                // The last has keywords too.
                let parts = self.pop_some(if opcode == NEWOBJ_EX { 3 } else { 2 })?;
                let (callee, arguments, keywords) = (parts[0], parts[1], parts.get(2).copied());
                self.push(Kind::Call { callee, arguments, keywords }, Vec::new())?;
            }
            _ => {
                return Err(damaged(&format!("{opcode:#04x} is not an opcode of a binary pickle")));
            }
        }
        Ok(())
    }

    /// The value that an opcode makes from the bytes after it, if it is one of those.
    fn atom(&mut self, opcode: u8) -> Result<Option<Kind>> {
        let text = |bytes| {
            String::from_utf8(bytes).map_or_else(|error| Kind::Bytes(error.into_bytes()), Kind::Str)
        };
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
            SHORT_BINBYTES => Kind::Bytes(self.counted(1)?),
            BINBYTES => Kind::Bytes(self.counted(4)?),
            BINBYTES8 | BYTEARRAY8 => Kind::Bytes(self.counted(8)?),
            EMPTY_TUPLE => Kind::Tuple,
            EMPTY_LIST => Kind::List,
            EMPTY_DICT => Kind::Dict,
            EMPTY_SET => Kind::Set("set"),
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
            (BUILD, node) => self.dropped.extend(node.state.replace(parts[0])),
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
        self.stack.last().copied().ok_or_else(|| damaged("it pops from an empty stack"))
    }

    fn pop(&mut self) -> Result<Id> {
        Ok(self.pop_some(1)?[0])
    }

    fn pop_some(&mut self, count: usize) -> Result<Vec<Id>> {
        let start = self
            .stack
            .len()
            .checked_sub(count)
            .ok_or_else(|| damaged("it pops from an empty stack"))?;
        Ok(self.stack.split_off(start))
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let start = self.marks.pop().filter(|&start| start <= self.stack.len());
        Ok(self.stack.split_off(start.ok_or_else(|| damaged("a sequence has no start"))?))
    }

    /// The list grows only as the bytes arrive, so a false `len` costs nothing.
    fn bytes(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.rest).take(len as u64).read_to_end(&mut bytes)?;
        if bytes.len() == len { Ok(bytes) } else { Err(truncated()) }
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        match self.rest.read_exact(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(truncated()),
            outcome => Ok(outcome.map(|()| bytes)?),
        }
    }

    fn unsigned(&mut self, width: usize) -> Result<usize> {
        Ok(self.bytes(width)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes that follow their number, which takes `width` bytes.
    fn counted(&mut self, width: usize) -> Result<Vec<u8>> {
        self.unsigned(width).and_then(|len| self.bytes(len))
    }

    fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        self.rest.read_until(b'\n', &mut line)?;
        Ok(String::from_utf8_lossy(line.strip_suffix(b"\n").ok_or_else(truncated)?).into_owned())
    }
}

/// A little-endian number in two's complement.
fn long(bytes: Vec<u8>) -> Kind {
    if bytes.len() > size_of::<i128>() {
        return Kind::HugeInt(bytes);
    }
    let sign = -i128::from(bytes.last().is_some_and(|&top| top >= 0x80));
    Kind::Int(bytes.iter().rfold(sign, |number, &byte| number << 8 | i128::from(byte)))
}

//! Which elements of a storage nobody wrote, and where their memory came from.
//!
//! A storage with such elements has one byte for each of its elements, so that the ordinary
//! kernels can carry marks. A byte is 0 if the element is sound. Otherwise its top bit is set for
//! garbage, which makes garbage win wherever kernels keep the greater byte, and the other bits
//! number an origin in the storage's own list. Once a narrower dtype writes to the storage, there is
//! a byte for each of its elements, and a wider element has the greatest mark of its parts.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use tsr_kernels::{Buffer, Executor, Fault, Layout, cpu};

use crate::{DType, Place, Result, Scalar};

const GARBAGE: u8 = 0x80;
/// The number of every origin for which the list has no room.
const UNLISTED: u8 = 0x7f;
/// The code of garbage whose origin is not known.
pub(crate) const UNLISTED_GARBAGE: u8 = GARBAGE | UNLISTED;

/// What an element that nobody wrote holds. Garbage wins where the two meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// Whatever the allocator had.
    Garbage,
    /// A known value, put there by the backend or by deterministic mode.
    Filled,
}

/// The allocation that left elements unwritten.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The name of the op that the user called, such as `resize_`.
    pub op: String,
    /// The line that called it, if one was named.
    pub place: Option<Place>,
    /// The number of elements before and after.
    pub growth: (usize, usize),
    pub(crate) remedy: Option<&'static str>,
    /// Whether the memory is a `parameter` or a `buffer` of a watched model, and its path.
    pub(crate) owner: Option<(&'static str, String)>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.op)?;
        if let Some(place) = &self.place {
            write!(f, " at {place}")?;
        }
        match self.growth {
            (0, 1) => write!(f, " allocated 1 element"),
            (0, after) => write!(f, " allocated {after} elements"),
            (before, after) => write!(f, " grew the storage from {before} to {after}"),
        }
    }
}

/// What is known of an uninitialized element.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// Whether its value is known.
    pub kind: MarkKind,
    /// `None` if the storage has met too many origins to list them all.
    pub origin: Option<Rc<Origin>>,
    /// Whether the element was copied or computed from the unwritten one of another storage.
    pub inherited: bool,
}

impl Mark {
    /// The mark of garbage among the `len` elements that `op` allocated.
    pub fn unwritten(op: &str, place: Option<Place>, len: usize) -> Self {
        let origin =
            Origin { op: op.to_owned(), place, growth: (0, len), remedy: None, owner: None };
        Self { kind: MarkKind::Garbage, origin: Some(Rc::new(origin)), inherited: false }
    }

    /// A mark whose origin is no longer known.
    pub(crate) fn unlisted(kind: MarkKind) -> Self {
        Self { kind, origin: None, inherited: true }
    }

    /// The mark of whatever is computed from an element with this one.
    pub fn passed_on(&self) -> Self {
        Self { inherited: true, ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Marks {
    pub codes: Rc<Buffer>,
    /// How many bytes of the storage each code stands for. It divides their number.
    unit: usize,
    listed: Vec<Mark>,
    /// Where a mark was last seen, which spares most searches for one.
    witness: usize,
}

impl Marks {
    /// No marks, on a storage of `byte_len` that is to be written as `dtype`.
    pub(crate) fn clean(executor: Executor, dtype: DType, byte_len: usize) -> Result<Self, Fault> {
        let unit = 1 << (dtype.size() | byte_len).trailing_zeros();
        let codes = Rc::new(executor.zeroed(DType::UInt8, byte_len / unit)?);
        Ok(Self { codes, unit, listed: Vec::new(), witness: 0 })
    }

    /// Those of a copy of the whole storage, if it can use the same codes until either changes.
    pub(crate) fn shared_with_copy(&self, dtype: DType) -> Option<Self> {
        let mut copy = Self { listed: Vec::new(), ..self.clone() };
        (self.unit == dtype.size() && copy.import(self).is_none()).then_some(copy)
    }

    /// The marks of `len` elements, unless none has one.
    pub(crate) fn from_fn<'a>(
        dtype: DType,
        len: usize,
        mark_at: impl Fn(usize) -> Option<&'a Mark>,
    ) -> Result<Option<Self>> {
        let Some(witness) = (0..len).find(|&at| mark_at(at).is_some()) else { return Ok(None) };
        let mut marks = Self::clean(Executor::Cpu, dtype, 0)?;
        let mut codes = Buffer::zeroed(DType::UInt8, len)?;
        for (position, code) in codes.bytes_mut().iter_mut().enumerate() {
            *code = mark_at(position).map_or(0, |mark| marks.enlist(mark.clone()));
        }
        Ok(Some(Self { codes: Rc::new(codes), witness, ..marks }))
    }

    /// These marks on a storage that has grown to `byte_len`, with `mark` on the new elements.
    pub(crate) fn grown(mut self, byte_len: usize, mark: Mark) -> Result<Self> {
        let before = self.codes.byte_len();
        let mut codes = self.codes.grown(DType::UInt8, byte_len / self.unit)?;
        codes.bytes_mut()[before..].fill(self.enlist(mark));
        Ok(Self { codes: Rc::new(codes), witness: before, ..self })
    }

    /// These marks on a storage that may have grown to `byte_len`, with none on the new elements.
    pub(crate) fn extended(self, byte_len: usize) -> Result<Self> {
        let (before, len) = (self.codes.byte_len(), byte_len / self.unit);
        if len <= before {
            return Ok(self);
        }
        let mut codes = self.codes.grown(DType::UInt8, len)?;
        codes.bytes_mut()[before..].fill(0);
        Ok(Self { codes: Rc::new(codes), ..self })
    }

    /// Lets `change` write the code of each element of `dtype`, on the host.
    pub(crate) fn edit(&mut self, dtype: DType, mut change: impl FnMut(&mut [u8])) -> Result<()> {
        if self.unit > dtype.size() {
            *self = self.clone().fine_enough_for(dtype)?;
        }
        Ok(self.update_as(dtype, |marks| {
            marks.codes.fetch()?;
            if Rc::get_mut(&mut marks.codes).is_none() {
                marks.codes = Rc::new(marks.codes.try_clone()?);
            }
            change(Rc::get_mut(&mut marks.codes).expect("it is not shared").bytes_mut());
            Ok(())
        })?)
    }

    /// How many elements of a view have each code.
    pub(crate) fn tally(&self, dtype: DType, layout: &Layout) -> Result<[usize; 256], Fault> {
        let codes = self.codes_for(dtype)?;
        let input = cpu::Input { bytes: Some(codes.fetch()?), dtype: DType::UInt8, layout };
        let runs = cpu::in_chunks(&[input], |_, codes| {
            let is_uniform =
                codes[0].iter().fold(0, |other, code| other | (code ^ codes[0][0])) == 0;
            let mut counts = [0; 256];
            if is_uniform {
                counts[usize::from(codes[0][0])] = codes[0].len()
            } else {
                codes[0].iter().for_each(|&code| counts[usize::from(code)] += 1)
            }
            Vec::from_iter(counts.into_iter().enumerate().filter(|&(_, count)| count > 0))
        });
        let mut counts = [0; 256];
        runs.into_iter().flatten().for_each(|(code, count)| counts[code] += count);
        Ok(counts)
    }

    /// The code of the element at `position`, if the storage is read as `dtype`.
    pub(crate) fn code(&self, position: usize, dtype: DType) -> u8 {
        let start = position * dtype.size();
        let parts =
            &self.codes.bytes()[start / self.unit..(start + dtype.size()).div_ceil(self.unit)];
        parts.iter().copied().max().unwrap_or(0)
    }

    /// One code for each element of `dtype`.
    pub(crate) fn codes_for(&self, dtype: DType) -> Result<Rc<Buffer>, Fault> {
        if self.unit == dtype.size() {
            return Ok(Rc::clone(&self.codes));
        }
        let len = self.codes.fetch()?.len() * self.unit / dtype.size();
        codes_from(len, |position| self.code(position, dtype))
    }

    /// The same marks, with no code shared between elements of `dtype`.
    pub(crate) fn fine_enough_for(self, dtype: DType) -> Result<Self, Fault> {
        if self.unit <= dtype.size() {
            return Ok(self);
        }
        Ok(Self { codes: self.codes_for(dtype)?, unit: dtype.size(), ..self })
    }

    /// How many codes an element of `dtype` has, or 0 if it shares one.
    pub(crate) fn parts_of(&self, dtype: DType) -> usize {
        dtype.size() / self.unit
    }

    /// Lets `change` see one code for each element of `dtype`. If elements have several, it is
    /// called for each part in turn, so that those which it leaves alone keep all of theirs.
    pub(crate) fn update_as(
        &mut self,
        dtype: DType,
        mut change: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let parts = self.parts_of(dtype);
        if parts == 1 {
            return change(self);
        }
        let mut all = self.codes.grown(DType::UInt8, self.codes.byte_len())?;
        for part in 0..parts {
            let codes = codes_from(all.byte_len() / parts, |at| all.bytes()[at * parts + part])?;
            let mut lane = Self { codes, ..self.clone() };
            change(&mut lane)?;
            let places = all.bytes_mut().iter_mut().skip(part).step_by(parts);
            places.zip(lane.codes.fetch()?).for_each(|(place, &code)| *place = code);
            self.listed = lane.listed;
        }
        self.codes = Rc::new(all);
        Ok(())
    }

    /// Every origin that an element has or once had.
    pub(crate) fn origins(&self) -> impl Iterator<Item = &Rc<Origin>> {
        self.listed.iter().filter_map(|mark| mark.origin.as_ref())
    }

    pub(crate) fn decode(&self, code: u8) -> Option<Mark> {
        let number = usize::from(code & !GARBAGE).checked_sub(1)?;
        let kind = if code & GARBAGE == 0 { MarkKind::Filled } else { MarkKind::Garbage };
        Some(self.listed.get(number).cloned().unwrap_or(Mark::unlisted(kind)))
    }

    pub(super) fn enlist(&mut self, mark: Mark) -> u8 {
        let kind = if mark.kind == MarkKind::Garbage { GARBAGE } else { 0 };
        let index =
            self.listed.iter().position(|listed| *listed == mark).unwrap_or(self.listed.len());
        if index + 1 >= usize::from(UNLISTED) {
            return kind | UNLISTED;
        }
        if index == self.listed.len() {
            self.listed.push(mark);
        }
        kind | (index as u8 + 1)
    }

    /// Lists another storage's origins. Gives the new code for each of its own, if any changes.
    pub(crate) fn import(&mut self, other: &Self) -> Option<[u8; 256]> {
        let mut table: [u8; 256] = std::array::from_fn(|code| code as u8);
        let mut changed = false;
        for (number, mark) in (1u8..).zip(&other.listed) {
            let code = self.enlist(mark.passed_on());
            table[usize::from(code & GARBAGE | number)] = code;
            changed |= code & !GARBAGE != number;
        }
        changed.then_some(table)
    }

    /// Whether any element is still marked. It searches on the host.
    pub(crate) fn search(&mut self) -> Result<bool, Fault> {
        self.search_in(0..self.codes.byte_len() * self.unit)
    }

    /// As [`Self::search`], among some bytes of the storage.
    pub(crate) fn search_in(&mut self, bytes: Range<usize>) -> Result<bool, Fault> {
        let start = bytes.start / self.unit;
        let codes = &self.codes.fetch()?[start..bytes.end.div_ceil(self.unit)];
        let (earlier, later) = codes.split_at(self.witness.saturating_sub(start).min(codes.len()));
        let first_in = |codes: &[u8]| {
            let chunk = codes
                .chunks(256)
                .position(|chunk| chunk.iter().fold(0, |any, code| any | code) != 0)?;
            Some(256 * chunk + codes[256 * chunk..].iter().position(|&code| code != 0)?)
        };
        let found = first_in(later).map(|at| earlier.len() + at).or_else(|| first_in(earlier));
        self.witness = start + found.unwrap_or(0);
        Ok(found.is_some())
    }
}

fn codes_from(len: usize, code_at: impl Fn(usize) -> u8) -> Result<Rc<Buffer>, Fault> {
    Buffer::from_fn(DType::UInt8, len, |at| Scalar::Int(code_at(at).into())).map(Rc::new)
}

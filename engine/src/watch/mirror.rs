//! The engine's copy of a storage of the program. It has every mark and taint, and of the elements
//! only those that were last sent.
//!
//! NumPy, a pointer or another process can write where no op is seen. So a mark is believed only
//! while its element holds what it held when it was marked.

use std::rc::Rc;

use tsr_kernels::{Buffer, Executor};

use super::seen::Allocation;
use crate::error::{ensure, error};
use crate::names::intern;
use crate::tensor::marks::Marks;
use crate::{DType, Layout, Mark, MarkKind, Origin, Overload, Place, Result, Storage};

/// Written elements of one or two bytes can match the pattern by chance, but not so many in a row.
const TELLING_BYTES: usize = 8;

pub(super) struct Mirror {
    pub storage: Storage,
    /// What unwritten memory holds, over and over.
    pattern: Vec<u8>,
}

impl Mirror {
    pub(super) fn of(storage: Storage) -> Self {
        Self { storage, pattern: Vec::new() }
    }

    /// Its elements take no memory until some are sent.
    pub(super) fn blank(nbytes: usize) -> Result<Self> {
        Ok(Self::of(Storage::new(DType::UInt8, Buffer::zeroed(DType::UInt8, nbytes)?)))
    }

    /// Marks the new memory. The storage has its old size if it had a mirror, and else its new one.
    pub(super) fn allocate(&mut self, allocation: &Allocation, place: Place) -> Result<()> {
        let Allocation { growth: (before, after), owner, .. } = allocation;
        let dtype = DType::from_name(&allocation.dtype)
            .ok_or_else(|| error!(Unsupported, "the dtype {}", allocation.dtype))?;
        let op = Overload::find(&allocation.op).and_then(Overload::entry);
        let usual_remedy = op.and_then(|entry| entry.op.unwritten_remedy);
        let origin = Origin {
            op: allocation.function.clone(),
            place: Some(place),
            growth: (before / dtype.size(), after / dtype.size()),
            remedy: allocation.remedy.as_deref().map(intern).or(usual_remedy),
            owner: owner.as_ref().map(|(kind, path)| (intern(kind), path.clone())),
        };
        let kind = if allocation.is_filled { MarkKind::Filled } else { MarkKind::Garbage };
        let mark = Mark { kind, origin: Some(Rc::new(origin)), inherited: false };
        self.pattern.clone_from(&allocation.pattern);
        self.storage.update(|contents| {
            if contents.data.byte_len() < *after {
                contents.data = Rc::new(contents.data.grown(DType::UInt8, *after)?);
            }
            let clean = || Marks::clean(Executor::Cpu, dtype, *before);
            let marks = contents.marks.take().map_or_else(clean, Ok)?;
            contents.marks = Some(marks.fine_enough_for(dtype)?.grown(*after, mark)?);
            Ok(())
        })
    }

    /// Takes the elements of a view, and clears what has been overwritten unseen.
    pub(super) fn refresh(&self, dtype: DType, layout: &Layout, bytes: &[u8]) -> Result<()> {
        let storage = self.storage.read_as(dtype);
        if storage.has_marks() {
            self.clear_overwritten_marks(&storage, layout, bytes)?;
        }
        if storage.is_tainted() {
            let data = storage.contents().data;
            let old = data.fetch()?;
            let changed = elements(dtype, layout, bytes)
                .filter(|&(cell, new)| new != &old[cell * dtype.size()..][..dtype.size()]);
            storage.clear_wrong(&Vec::from_iter(changed.map(|(cell, _)| cell)))?;
        }
        self.write(dtype, layout, bytes)
    }

    /// Takes the elements of a view, and leaves their marks.
    pub(super) fn write(&self, dtype: DType, layout: &Layout, bytes: &[u8]) -> Result<()> {
        let (layout, size) = (layout.without_repeats(), dtype.size());
        ensure!(bytes.len() == layout.numel() * size, Value, "a tensor came with too few bytes");
        self.storage.edit_bytes(|all| {
            if layout.is_contiguous() && !bytes.is_empty() {
                all[layout.offset * size..][..bytes.len()].copy_from_slice(bytes);
                return;
            }
            for (cell, element) in elements(dtype, &layout, bytes) {
                all[cell * size..][..size].copy_from_slice(element);
            }
        })
    }

    /// Every element of the view has been given a sound value.
    pub(super) fn overwrite(&self, dtype: DType, layout: &Layout) -> Result<()> {
        let (storage, layout) = (self.storage.read_as(dtype), layout.without_repeats());
        storage.clear_marks(|| layout.positions())?;
        storage.clear_taints(&layout)
    }

    /// Elements were moved here from a mirror whose own were not sent. If a marked one is not what
    /// that held, something writes there unseen, and none of the marks is believed.
    pub(super) fn check_moved(
        &self,
        source: &Self,
        (dtype, layout): (DType, &Layout),
        bytes: &[u8],
    ) -> Result<()> {
        let (storage, data) = (self.storage.read_as(dtype), self.storage.contents().data);
        if !storage.has_marks() || !storage.has_data() {
            return Ok(());
        }
        let (moved, size) = (data.fetch()?, dtype.size());
        let is_pattern = |element: &[u8]| {
            (0..TELLING_BYTES).any(|cell| source.holds_pattern(cell * size, element))
        };
        let is_overwritten = |(cell, new): (usize, &[u8])| {
            new != &moved[cell * size..][..size] && !is_pattern(new) && storage.mark(cell).is_some()
        };
        if elements(dtype, layout, bytes).any(is_overwritten) {
            storage.clear_marks(|| layout.positions())?;
        }
        Ok(())
    }

    fn holds_pattern(&self, start: usize, element: &[u8]) -> bool {
        let period = self.pattern.len();
        period > 0 && (start..).zip(element).all(|(at, &byte)| byte == self.pattern[at % period])
    }

    fn clear_overwritten_marks(
        &self,
        storage: &Storage,
        layout: &Layout,
        bytes: &[u8],
    ) -> Result<()> {
        let (dtype, contents) = (storage.dtype(), storage.contents());
        let Some(marks) = &contents.marks else { return Ok(()) };
        let (old, size) = (contents.data.fetch()?, dtype.size());
        let is_inherited: [bool; 256] =
            std::array::from_fn(|code| marks.decode(code as u8).is_some_and(|it| it.inherited));

        // Each marked cell, and whether it is as it was.
        let mut marked = Vec::new();
        for (cell, new) in elements(dtype, layout, bytes) {
            let is_same = match marks.code(cell, dtype) {
                0 => continue,
                code if is_inherited[usize::from(code)] => new == &old[cell * size..][..size],
                _ => self.holds_pattern(cell * size, new),
            };
            marked.push((cell, is_same));
        }
        drop(contents);
        if marked.iter().all(|&(_, is_same)| is_same) {
            return Ok(());
        }
        // Zeros are common, so among them nothing tells where an unseen write has ended.
        if self.pattern == [0] {
            storage.update(|contents| contents.marks = None);
            return Ok(());
        }
        let is_chance = |run: &[(usize, bool)]| size <= 2 && run.len() * size < TELLING_BYTES;
        let runs = || marked.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1 || is_chance(run));
        storage.clear_marks(|| runs().flatten().map(|&(cell, _)| cell))
    }
}

/// The cell and the bytes of each element that was sent for a view.
fn elements<'a>(
    dtype: DType,
    layout: &Layout,
    bytes: &'a [u8],
) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
    layout.without_repeats().positions().zip(bytes.chunks_exact(dtype.size()))
}

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::ops::{Deref, Range};
use std::rc::{Rc, Weak};
use std::sync::atomic::AtomicBool;

use tsr_kernels::{Buffer, Executor, Loader};

use super::garbage;
use super::marks::{Mark, MarkKind, Marks};
use crate::error::{ensure, error};
use crate::findings::Tracking;
use crate::history::WriteLog;
use crate::{DType, Layout, Result, Scalar};

/// The memory that a tensor and its views share, and how one of them reads it. Clones are the same
/// storage, and so are handles that read it as another dtype.
#[derive(Clone, Debug)]
pub struct Storage {
    shared: Rc<Shared>,
    dtype: DType,
    /// Whether the last sign bit of each element is read and written inverted. That conjugates a
    /// complex number, and negates a real one.
    flipped: bool,
    /// The bytes that PyTorch takes for the whole storage, if NumPy has lent it only a part.
    window: Option<Rc<Range<usize>>>,
}

#[derive(Debug)]
struct Shared {
    /// What it was allocated for.
    dtype: DType,
    /// The size in bytes, if somebody else owns the memory and it cannot grow.
    fixed_size: Cell<Option<usize>>,
    contents: RefCell<Contents>,
    /// False if the elements are elsewhere, and only their marks are here.
    has_data: Cell<bool>,
    write_log: RefCell<WriteLog>,
    tracking: RefCell<Tracking>,
    label: OnceCell<usize>,
    /// 0 until somebody asks.
    address: Cell<u64>,
    /// The view of another storage that this one is kept equal to.
    original: Option<(Storage, Layout)>,
    mirrors: RefCell<Vec<Weak<Shared>>>,
    /// How many tensors lie in it. [`CountedStorage`] keeps the count.
    tensors: Cell<usize>,
}

/// Buffers are copied on write, so that snapshots and private copies are free until then.
#[derive(Clone, Debug)]
pub(crate) struct Contents {
    pub data: Rc<Buffer>,
    pub marks: Option<Marks>,
}

/// A handle that does not count as a user of the storage.
pub(crate) struct WeakStorage(Weak<Shared>);

impl WeakStorage {
    pub(crate) fn upgrade(&self) -> Option<Storage> {
        self.0.upgrade().map(Storage::plain)
    }
}

/// A tensor's handle on its storage. Unlike the handles that kernels, findings and the history
/// hold for a while, it counts for [`Storage::is_aliased`].
#[derive(Debug)]
pub(crate) struct CountedStorage(Storage);

impl From<Storage> for CountedStorage {
    fn from(storage: Storage) -> Self {
        storage.shared.tensors.update(|count| count + 1);
        Self(storage)
    }
}

impl Clone for CountedStorage {
    fn clone(&self) -> Self {
        self.0.clone().into()
    }
}

impl Drop for CountedStorage {
    fn drop(&mut self) {
        self.0.shared.tensors.update(|count| count - 1);
    }
}

impl Deref for CountedStorage {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        &self.0
    }
}

impl Storage {
    /// A storage whose elements are `bytes`, in the host's byte order.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Result<Self> {
        Ok(Self::new(dtype, buffer_of(dtype, bytes)?))
    }

    /// As [`Self::from_bytes`], with the mark that `mark_at` gives for each position. Garbage that
    /// is not inherited gets the usual seeded values, whatever `bytes` has there.
    pub fn from_marked_bytes<'a>(
        dtype: DType,
        bytes: &[u8],
        mark_at: impl Fn(usize) -> Option<&'a Mark>,
    ) -> Result<Self> {
        let (mut data, len) = (buffer_of(dtype, bytes)?, bytes.len() / dtype.size());
        let is_unwritten = |mark: &Mark| mark.kind == MarkKind::Garbage && !mark.inherited;
        for position in (0..len).filter(|&position| mark_at(position).is_some_and(is_unwritten)) {
            data.fill_range(dtype, position..position + 1, |at| garbage::at(dtype, at));
        }
        let marks = Marks::from_fn(dtype, len, mark_at)?;
        Ok(Self::of(dtype, Contents { data: Rc::new(data), marks }, None))
    }

    /// A storage whose `numel` elements are elsewhere, as in another process. All have `mark`.
    ///
    /// Ops carry its marks as usual, and whatever they write from it has no data either. Reading
    /// an element is an error, as for PyTorch's `meta` device.
    pub fn without_data(dtype: DType, numel: usize, mark: Option<Mark>) -> Result<Self> {
        let byte_len = numel.checked_mul(dtype.size());
        let byte_len =
            byte_len.ok_or_else(|| error!(Runtime, "{numel} elements overflow 64-bit sizes"))?;
        let marks = mark.map(|mark| Marks::clean(Executor::Cpu, dtype, 0)?.grown(byte_len, mark));
        let marks = marks.transpose()?.filter(|_| numel > 0);
        let storage = Self::of(dtype, Contents { data: absent(byte_len), marks }, None);
        storage.shared.has_data.set(false);
        Ok(storage)
    }

    /// Grows a storage on `meta`, which has no marks either, and so costs no memory.
    pub(crate) fn grow_without_data(&self, numel: usize) {
        self.edit().data = absent(numel * self.dtype.size());
    }

    /// Whether its elements are here. See [`Self::without_data`].
    pub fn has_data(&self) -> bool {
        self.shared.has_data.get()
    }

    /// Keeps only the marks.
    pub(crate) fn drop_data(&self) {
        self.shared.has_data.set(false);
        self.update(|contents| contents.data = absent(contents.data.byte_len()));
    }

    /// For `tsr-files`; no part of the stable interface.
    #[doc(hidden)]
    pub fn deferred(dtype: DType, numel: usize, loader: Box<dyn Loader>) -> Self {
        Self::new(dtype, Buffer::deferred(loader, numel * dtype.size()))
    }

    pub(crate) fn new(dtype: DType, data: Buffer) -> Self {
        Self::of(dtype, Contents { data: Rc::new(data), marks: None }, None)
    }

    pub(crate) fn to_be_written(executor: Executor, dtype: DType, len: usize) -> Result<Self> {
        Ok(Self::new(dtype, executor.room(dtype, len)?))
    }

    fn of(dtype: DType, contents: Contents, original: Option<(Self, Layout)>) -> Self {
        Self::plain(Rc::new(Shared {
            dtype,
            fixed_size: Cell::new(None),
            contents: RefCell::new(contents),
            has_data: Cell::new(true),
            write_log: RefCell::default(),
            tracking: RefCell::default(),
            label: OnceCell::new(),
            address: Cell::new(0),
            original,
            mirrors: RefCell::default(),
            tensors: Cell::new(0),
        }))
    }

    fn plain(shared: Rc<Shared>) -> Self {
        Self { dtype: shared.dtype, flipped: false, window: None, shared }
    }

    /// Another storage with the same elements and marks.
    pub(crate) fn duplicate(&self) -> Self {
        let copy = Self::of(self.shared.dtype, self.contents(), None);
        copy.shared.has_data.set(self.has_data());
        copy.shared.fixed_size.set(self.shared.fixed_size.get());
        copy.write_log().clone_from(&self.write_log());
        copy.tracking().clone_from(&self.tracking());
        copy.read_like(self)
    }

    /// The same bytes, as they are, read as `dtype`.
    pub(crate) fn read_as(&self, dtype: DType) -> Self {
        Self { dtype, flipped: false, ..self.clone() }
    }

    /// The same bytes, read as `model` reads its own.
    pub(crate) fn read_like(&self, model: &Self) -> Self {
        Self { shared: Rc::clone(&self.shared), ..model.clone() }
    }

    /// The same bytes, read as they were when they were allocated.
    pub(crate) fn as_allocated(&self) -> Self {
        self.read_as(self.shared.dtype)
    }

    /// The conjugates of complex elements, or the negatives of floats.
    pub fn flipped(&self) -> Self {
        Self { flipped: !self.flipped, ..self.clone() }
    }

    /// Whether it comes from [`Self::flipped`].
    pub fn is_flipped(&self) -> bool {
        self.flipped
    }

    /// Whether the two are one storage, and read the same elements from it.
    pub fn reads_same(&self, other: &Self) -> bool {
        self.is(other) && (self.dtype, self.flipped) == (other.dtype, other.flipped)
    }

    /// Swaps what the bytes hold for what this handle reads, or back.
    #[inline]
    pub(crate) fn apply_flip(&self, contents: &mut Contents) -> Result<()> {
        if self.flipped { self.flip(contents) } else { Ok(()) }
    }

    #[cold]
    fn flip(&self, contents: &mut Contents) -> Result<()> {
        let mut data = contents.data.grown(DType::UInt8, contents.data.byte_len())?;
        let size = self.dtype.size();
        data.bytes_mut().iter_mut().skip(size - 1).step_by(size).for_each(|top| *top ^= 0x80);
        contents.data = Rc::new(data);
        Ok(())
    }

    /// The contents with the bytes of the elements that this handle reads.
    pub(crate) fn resolved_contents(&self) -> Result<Contents> {
        let mut contents = self.contents();
        self.apply_flip(&mut contents)?;
        Ok(contents)
    }

    pub(crate) fn fix_size(&self) {
        self.shared.fixed_size.set(Some(self.nbytes()));
    }

    /// The same storage, of which users see only the cells that `view` spans.
    pub(crate) fn narrowed_to(&self, view: &Layout) -> Self {
        let [start, end] =
            [view.offset, view.end().max(view.offset)].map(|it| it * self.dtype.size());
        Self { window: Some(Rc::new(start..end)), ..self.clone() }
    }

    /// The bytes that users see as the storage, and that their offsets count from.
    pub fn window(&self) -> Range<usize> {
        self.window.as_deref().cloned().unwrap_or_else(|| 0..self.nbytes())
    }

    /// The cell that users call 0.
    pub(crate) fn first_cell(&self) -> usize {
        self.window().start / self.dtype.size()
    }

    /// False if somebody else owns the memory, as NumPy may.
    pub fn can_grow(&self) -> bool {
        self.shared.fixed_size.get().is_none()
    }

    /// What this handle reads the bytes as.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size that PyTorch reports. After a refused `resize_`, a tensor reaches beyond it.
    pub fn nbytes(&self) -> usize {
        self.shared.fixed_size.get().unwrap_or_else(|| self.byte_len())
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.shared.contents.borrow().data.byte_len()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.byte_len() / self.dtype().size()
    }

    /// Whether the two are one storage.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }

    /// Where the elements would lie. No two storages overlap, growing moves one, and an empty
    /// one is at 0, as is one without data. The addresses are made up, so they are the same in
    /// every run.
    pub fn address(&self) -> u64 {
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0x7f00_0000_0000) });
        let bytes = self.nbytes() as u64;
        if self.shared.address.get() == 0 && bytes > 0 && self.has_data() {
            self.shared.address.set(NEXT.replace(NEXT.get() + bytes.next_multiple_of(64)));
        }
        self.shared.address.get()
    }

    /// For `tsr-files`; no part of the stable interface.
    #[doc(hidden)]
    pub fn identity(&self) -> usize {
        Rc::as_ptr(&self.shared).addr()
    }

    /// The number under which this storage is shown; `choose` picks it the first time.
    pub fn label(&self, choose: impl FnOnce() -> usize) -> usize {
        *self.shared.label.get_or_init(choose)
    }

    /// The element at `position`, which is less than [`Self::numel`].
    pub fn get(&self, position: usize) -> Scalar {
        match self.shared.contents.borrow().data.get(self.dtype, position) {
            Scalar::Complex(number) if self.flipped => Scalar::Complex(number.conj()),
            Scalar::Float(number) if self.flipped => Scalar::Float(-number),
            element => element,
        }
    }

    /// A copy of every element, in the host's byte order. Uninitialized ones are included.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(self.resolved_contents()?.data.fetch()?[..self.numel() * self.dtype.size()].to_vec())
    }

    /// The mark on the element at `position`, if it is uninitialized.
    pub fn mark(&self, position: usize) -> Option<Mark> {
        let contents = self.shared.contents.borrow();
        let marks = contents.marks.as_ref()?;
        marks.decode(marks.code(position, self.dtype))
    }

    /// The distinct marks on the elements of a view, and how many elements have each.
    pub(crate) fn mark_counts(&self, layout: &Layout) -> Vec<(Mark, usize)> {
        let Some(marks) = self.contents().marks else { return Vec::new() };
        // An expanded dim repeats the same cells, however long it is.
        let distinct = layout.without_repeats();
        let repeats = layout.numel() / distinct.numel().max(1);
        let counts = marks.tally(self.dtype, &distinct).unwrap_or_else(|fault| panic!("{fault}"));
        let present = (0..=u8::MAX).zip(counts).filter(|&(_, count)| count > 0);
        present.filter_map(|(code, count)| Some((marks.decode(code)?, count * repeats))).collect()
    }

    /// Changes the marks of some cells.
    pub(crate) fn set_marks(
        &self,
        changes: impl Iterator<Item = (usize, Option<Mark>)>,
    ) -> Result<()> {
        let mut all = Vec::from_iter((0..self.numel()).map(|cell| self.mark(cell)));
        changes.for_each(|(cell, mark)| all[cell] = mark);
        let marks = Marks::from_fn(self.dtype, all.len(), |cell| all[cell].as_ref())?;
        self.update(|contents| contents.marks = marks);
        Ok(())
    }

    /// Gives some cells a mark, at the cost of those cells alone.
    pub(crate) fn add_mark(&self, cells: &[usize], mark: &Mark) -> Result<()> {
        let clean = || Marks::clean(Executor::Cpu, self.dtype, self.byte_len());
        let marks = self.edit().marks.take();
        let mut marks = marks.map_or_else(clean, Ok)?;
        let code = marks.enlist(mark.clone());
        marks.edit(self.dtype, |codes| cells.iter().for_each(|&cell| codes[cell] = code))?;
        self.keep_marks(marks)
    }

    /// Makes some cells sound, at the cost of those cells alone.
    pub(crate) fn clear_marks<I: Iterator<Item = usize>>(
        &self,
        cells: impl Fn() -> I,
    ) -> Result<()> {
        let Some(mut marks) = self.edit().marks.take() else { return Ok(()) };
        marks.edit(self.dtype, |codes| cells().for_each(|cell| codes[cell] = 0))?;
        self.keep_marks(marks)
    }

    fn keep_marks(&self, mut marks: Marks) -> Result<()> {
        self.edit().marks = marks.search()?.then_some(marks);
        Ok(())
    }

    /// Lets `change` write the bytes, and leaves the marks. Absent ones start as zeros.
    pub(crate) fn edit_bytes(&self, change: impl FnOnce(&mut [u8])) -> Result<()> {
        let data = &mut self.edit().data;
        if !self.shared.has_data.replace(true) {
            *data = Rc::new(Buffer::zeroed(DType::UInt8, data.byte_len())?);
        } else if Rc::get_mut(data).is_none() {
            *data = Rc::new(data.try_clone()?);
        }
        change(Rc::get_mut(data).expect("it is not shared").bytes_mut());
        Ok(())
    }

    /// Takes other bytes, as they lie in memory. If their number differs, the marks are dropped.
    pub(crate) fn replace_bytes(&self, bytes: &[u8]) -> Result<()> {
        let data = Rc::new(buffer_of(DType::UInt8, bytes)?);
        let keeps_size = bytes.len() == self.byte_len();
        self.update(|contents| {
            *contents = Contents { data, marks: contents.marks.take().filter(|_| keeps_size) }
        });
        Ok(())
    }

    pub(crate) fn write_log(&self) -> RefMut<'_, WriteLog> {
        self.shared.write_log.borrow_mut()
    }

    pub(crate) fn tracking(&self) -> RefMut<'_, Tracking> {
        self.shared.tracking.borrow_mut()
    }

    /// Whether any element is uninitialized.
    pub fn has_marks(&self) -> bool {
        self.shared.contents.borrow().marks.is_some()
    }

    /// Whether the parts of one element may have different marks.
    pub(crate) fn has_partial_marks(&self) -> bool {
        let contents = self.shared.contents.borrow();
        contents.marks.as_ref().is_some_and(|marks| marks.parts_of(self.dtype) > 1)
    }

    /// Makes sure that the host can read the elements and their marks.
    #[doc(hidden)]
    pub fn fetch(&self) -> Result<()> {
        self.shared.contents.borrow().data.fetch()?;
        self.fetch_marks()
    }

    pub(crate) fn fetch_marks(&self) -> Result<()> {
        if let Some(marks) = &self.shared.contents.borrow().marks {
            marks.codes.fetch()?;
        }
        Ok(())
    }

    pub(crate) fn contents(&self) -> Contents {
        self.shared.contents.borrow().clone()
    }

    pub(crate) fn edit(&self) -> RefMut<'_, Contents> {
        self.shared.contents.borrow_mut()
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        change(&mut self.edit())
    }

    /// Whether several tensors see it, directly or through a mirror.
    pub(crate) fn is_aliased(&self) -> bool {
        self.shared.tensors.get() > 1 || !self.mirrors().is_empty()
    }

    pub(crate) fn downgrade(&self) -> WeakStorage {
        WeakStorage(Rc::downgrade(&self.shared))
    }

    /// Grows to at least `len` elements. New ones get `mark`, and hold `fill` or else garbage.
    pub(crate) fn grow(
        &self,
        len: usize,
        (fill, mark): (Option<Scalar>, Mark),
        interrupt: &AtomicBool,
    ) -> Result<()> {
        let (dtype, before) = (self.dtype(), self.numel());
        if len <= before {
            return Ok(());
        }
        let Contents { data: old, marks } = self.contents();
        let data = if self.has_data() {
            let mut data = old.grown(dtype, len)?;
            let value = |at| fill.unwrap_or_else(|| garbage::at(dtype, at));
            data.fill_periodically((dtype, before..len), garbage::PERIOD, value, interrupt)?;
            // Another dtype may have left bytes beyond the last whole element.
            let tail = before * dtype.size()..old.byte_len();
            data.bytes_mut()[tail.clone()].copy_from_slice(&old.bytes()[tail]);
            Rc::new(data)
        } else {
            absent(len * dtype.size())
        };
        let marks = marks.map_or_else(|| Marks::clean(Executor::Cpu, dtype, old.byte_len()), Ok)?;
        let marks = marks.fine_enough_for(dtype)?.grown(data.byte_len(), mark)?;
        self.update(|contents| *contents = Contents { data, marks: Some(marks) });
        if self.can_grow() {
            self.shared.address.set(0);
        }
        Ok(())
    }

    /// A storage to be kept equal to `view` of this one, in row-major order. It stands in for
    /// the views of backends that can alias what strides cannot express.
    pub(crate) fn mirror(&self, view: &Layout) -> Result<Self> {
        let data = Rc::new(Buffer::zeroed(self.dtype(), view.numel())?);
        let mirror = Self::of(
            self.dtype(),
            Contents { data, marks: None },
            Some((self.clone(), view.clone())),
        );
        let mut mirrors = self.shared.mirrors.borrow_mut();
        mirrors.retain(|mirror| mirror.strong_count() > 0);
        mirrors.push(Rc::downgrade(&mirror.shared));
        Ok(mirror)
    }

    pub(crate) fn original(&self) -> Option<&(Self, Layout)> {
        self.shared.original.as_ref()
    }

    pub(crate) fn mirrors(&self) -> Vec<Self> {
        self.shared.mirrors.borrow().iter().filter_map(Weak::upgrade).map(Self::plain).collect()
    }
}

/// Stands in for elements that are elsewhere.
#[derive(Debug)]
struct Absent;

impl Loader for Absent {
    fn read_into(&self, _: &mut [u8]) -> Result<(), String> {
        Err("this tensor has no data, but only a shape and marks".to_owned())
    }
}

fn absent(byte_len: usize) -> Rc<Buffer> {
    Rc::new(Buffer::deferred(Box::new(Absent), byte_len))
}

fn buffer_of(dtype: DType, bytes: &[u8]) -> Result<Buffer> {
    let len = bytes.len();
    ensure!(
        len.is_multiple_of(dtype.size()),
        Value,
        "{len} bytes are no whole number of {dtype} elements"
    );
    let mut buffer = Buffer::zeroed(dtype, len / dtype.size())?;
    buffer.bytes_mut().copy_from_slice(bytes);
    Ok(buffer)
}

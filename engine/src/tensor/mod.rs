//! Tensors, the storages that they view, and the marks on unwritten elements.

mod array;
mod elements;
pub(crate) mod garbage;
pub(crate) mod marks;
pub(crate) mod storage;
mod version;

use std::any::Any;
use std::cell::{OnceCell, Ref, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use array::Array;
pub(crate) use elements::Chunk;
pub(crate) use version::Version;

use crate::autograd::AutogradMeta;
use crate::device::rules::Verdict;
use crate::error::ensure;
use crate::history::Lineage;
use crate::layout::{cells, overlap};
use crate::tensor::storage::CountedStorage;
use crate::{DType, Device, Dims, Layout, MemoryFormat, Result, Storage, Tuple, limits};

/// A strided view of a storage. Clones are the same tensor, as two names are in Python.
#[derive(Clone, Debug)]
pub struct Tensor(Rc<Shared>);

#[derive(Debug)]
struct Shared {
    serial: u64,
    state: RefCell<State>,
    attachment: OnceCell<Box<dyn Any>>,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    storage: CountedStorage,
    layout: Layout,
    pub device: Device,
    pub autograd: AutogradMeta,
    pub is_parameter: bool,
    /// Whether its device made it by growing an empty tensor.
    pub was_grown: bool,
    /// `None` unless it is a view.
    pub view_kind: Option<ViewKind>,
    /// The tensor that owns the storage, if this is a view.
    pub base: Option<Tensor>,
    pub version: Version,
    pub lineage: Lineage,
}

/// What a backend with a functional `resize_` remembers of how a view was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ViewKind {
    Slice,
    Other,
}

/// A handle that does not keep a tensor alive.
#[derive(Clone)]
pub(crate) struct WeakTensor(Weak<Shared>);

impl WeakTensor {
    pub(crate) fn upgrade(&self) -> Option<Tensor> {
        self.0.upgrade().map(Tensor)
    }
}

static SERIAL: AtomicU64 = AtomicU64::new(0);

impl State {
    /// The only way to pair a layout with a storage, so that no view reaches outside its own.
    #[inline(always)]
    pub(crate) fn new(
        storage: Storage,
        layout: Layout,
        device: Device,
        version: Version,
    ) -> Result<Self> {
        check_extent(&layout, storage.dtype())?;
        let (needed, present) = (layout.end(), storage.numel());
        ensure!(
            needed <= present,
            Runtime,
            "shape {} with strides {} at offset {} needs {needed} \
             elements, but the storage has {present}",
            Tuple(&layout.shape),
            Tuple(&layout.strides),
            layout.offset
        );
        let storage = if device.is_meta() && storage.has_data() {
            Storage::without_data(storage.dtype(), present, None)?
        } else {
            storage
        };
        Ok(Self {
            storage: storage.into(),
            layout,
            device,
            autograd: AutogradMeta::default(),
            is_parameter: false,
            was_grown: false,
            view_kind: None,
            base: None,
            version,
            lineage: Lineage::default(),
        })
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub(crate) fn is_on(&self, storage: &Storage) -> bool {
        self.storage.is(storage)
    }

    /// The same view of a storage that has the same contents.
    pub(crate) fn on_duplicate(&self, storage: Storage) -> Self {
        Self { storage: storage.into(), base: None, version: self.version.forked(), ..self.clone() }
    }
}

/// Refuses layouts whose arithmetic overflows PyTorch's 64-bit integers.
pub(crate) fn check_extent(layout: &Layout, dtype: DType) -> Result<()> {
    limits::check_rank(layout)?;
    let cells =
        layout.shape.iter().fold(1usize, |product, &size| product.saturating_mul(size.max(1)));
    let bytes = layout.end().saturating_mul(dtype.size());
    let bits = layout.strides.iter().fold(cells | bytes | layout.offset, |bits, it| bits | it);
    let fits = i64::try_from(bits).is_ok();
    ensure!(fits, Runtime, "a tensor of shape {} overflows 64-bit sizes", Tuple(&layout.shape));
    Ok(())
}

/// Refuses a dtype that tensors on `device` cannot have.
pub(crate) fn check_dtype(dtype: DType, device: Device) -> Result<()> {
    let float64 = &device.rules().float64;
    match (dtype.to_real(), float64.value) {
        (DType::Float64, Some(Verdict::Raises(kind))) => {
            Err(device.refusal(kind, &float64.citation))
        }
        _ => Ok(()),
    }
}

impl Tensor {
    /// A view of `storage`. It fails if `layout` reaches outside, or if `device` lacks the dtype.
    ///
    /// ```
    /// use tsr_engine::{DType, Device, Layout, Mark, Storage, Tensor};
    ///
    /// let tail = Mark::unwritten("my_kernel", None, 3);
    /// let mark_at = |position| (position == 2).then_some(&tail);
    /// let storage = Storage::from_marked_bytes(DType::Int8, &[4, 5, 0], mark_at)?;
    ///
    /// let x = Tensor::from_storage(storage.clone(), Layout::contiguous(&[3]), Device::CPU)?;
    /// assert_eq!(x.to_string(), "tensor([4, 5, ?], dtype=torch.int8)");
    /// assert_eq!(storage.to_bytes()?[..2], [4, 5]);
    /// assert!(Tensor::from_storage(storage, Layout::contiguous(&[4]), Device::CPU).is_err());
    /// # Ok::<(), tsr_engine::Error>(())
    /// ```
    pub fn from_storage(storage: Storage, layout: Layout, device: Device) -> Result<Self> {
        ensure!(
            layout.strides.len() == layout.rank(),
            Value,
            "shape {} and strides {} differ in length",
            Tuple(&layout.shape),
            Tuple(&layout.strides)
        );
        check_dtype(storage.dtype(), device)?;
        Self::new(storage, layout, device.resolved())
    }

    #[inline(always)]
    pub(crate) fn from_state(state: State) -> Self {
        let (serial, state) = (Self::take_serial(), RefCell::new(state));
        Self(Rc::new(Shared { serial, state, attachment: OnceCell::new() }))
    }

    /// A place for what the host keeps with this tensor, such as its Python attributes.
    #[doc(hidden)]
    pub fn attachment(&self) -> &OnceCell<Box<dyn Any>> {
        &self.0.attachment
    }

    pub(crate) fn downgrade(&self) -> WeakTensor {
        WeakTensor(Rc::downgrade(&self.0))
    }

    /// Autograd's nodes are numbered along with the tensors.
    pub(crate) fn take_serial() -> u64 {
        SERIAL.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn new(storage: Storage, layout: Layout, device: Device) -> Result<Self> {
        State::new(storage, layout, device, Version::default()).map(Self::from_state)
    }

    pub(crate) fn state(&self) -> Ref<'_, State> {
        self.0.state.borrow()
    }

    /// Gives nothing while the state is being changed.
    pub(crate) fn try_state(&self) -> Option<Ref<'_, State>> {
        self.0.state.try_borrow().ok()
    }

    pub(crate) fn reference_count(&self) -> usize {
        Rc::strong_count(&self.0)
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.state.borrow_mut());
    }

    /// Points this tensor at other elements.
    pub(crate) fn restride(&self, storage: Storage, layout: Layout) -> Result<()> {
        let version = self.state().version.clone();
        let State { storage, layout, .. } = State::new(storage, layout, self.device(), version)?;
        self.update(|state| (state.storage, state.layout) = (storage, layout));
        Ok(())
    }

    /// Tensors made later have greater serials.
    pub(crate) fn serial(&self) -> u64 {
        self.0.serial
    }

    pub(crate) fn next_serial() -> u64 {
        SERIAL.load(Ordering::Relaxed)
    }

    /// A copy that later writes do not reach.
    pub fn snapshot(&self) -> Self {
        Self::from_state(self.state().on_duplicate(self.storage().duplicate()))
    }

    /// A number that no other live tensor has.
    pub fn identity(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Whether the two are one tensor.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// The type of the elements, as this view reads its storage.
    pub fn dtype(&self) -> DType {
        self.state().storage.dtype()
    }

    /// Where it lives. Any but a CPU has an index, as in `cuda:0`.
    pub fn device(&self) -> Device {
        self.state().device
    }

    /// The memory that it shares with its views.
    pub fn storage(&self) -> Storage {
        Storage::clone(&self.state().storage)
    }

    /// The size of each dim, as `x.shape`.
    pub fn shape(&self) -> Dims {
        self.storage_layout().shape
    }

    /// The number of dims, as `x.dim()`.
    pub fn rank(&self) -> usize {
        self.state().layout.rank()
    }

    /// The product of the sizes, which is 1 without dims.
    pub fn numel(&self) -> usize {
        self.state().layout.numel()
    }

    /// The strides and offset that the device reports.
    #[inline]
    pub fn layout(&self) -> Layout {
        if self.device().hides_strides() {
            Layout::contiguous(&self.shape())
        } else {
            self.storage_layout()
        }
    }

    /// Where the elements lie in [`Self::storage`]. This differs from [`Self::layout`] only on
    /// devices that hide their strides.
    #[inline]
    pub fn storage_layout(&self) -> Layout {
        self.state().layout.clone()
    }

    /// The format that ops take this tensor to have.
    pub fn memory_format(&self) -> MemoryFormat {
        MemoryFormat::suggested_by(&self.layout())
    }

    /// Whether this is the only handle on it. Other tensors may share its storage all the same.
    pub(crate) fn has_one_handle(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    /// Makes a view of a temporary count as a tensor in its own right.
    pub(crate) fn disown(&self) {
        self.update(|state| (state.view_kind, state.base) = (None, None));
    }

    /// Whether the two share memory in a way that PyTorch notices, whatever their dtypes.
    pub(crate) fn evidently_overlaps(&self, other: &Self) -> bool {
        self.storage().is(&other.storage()) && overlap::is_evident(&self.bytes(), &other.bytes())
    }

    /// As [`Self::evidently_overlaps`], unless the two are the same view.
    pub(crate) fn partly_overlaps(&self, other: &Self) -> bool {
        let view = |it: &Self| (it.bytes().offset, it.bytes().end(), it.layout().strides);
        self.evidently_overlaps(other) && view(self) != view(other)
    }

    /// Its view of the storage's bytes.
    fn bytes(&self) -> Layout {
        cells::in_parts(&self.layout(), self.dtype().size(), 1)
    }

    /// Whether it is an `nn.Parameter`.
    pub fn is_parameter(&self) -> bool {
        self.state().is_parameter
    }

    /// Its metadata as it is now, which keeps no memory alive.
    #[inline]
    pub fn summary(&self) -> Summary {
        Summary { dtype: self.dtype(), layout: self.layout(), device: self.device() }
    }
}

/// A tensor without its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// See [`Tensor::dtype`].
    pub dtype: DType,
    /// As the device reports it. See [`Tensor::layout`].
    pub layout: Layout,
    /// See [`Tensor::device`].
    pub device: Device,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, layout, device } = self;
        write!(f, "{dtype} {}  strides {}  {device}", Tuple(&layout.shape), Tuple(&layout.strides))
    }
}

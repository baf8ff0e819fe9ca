use std::cell::{Ref, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicU64, Ordering};

use tsr_kernels::{Buffer, Operand, cpu};

use crate::autograd::Standing;
use crate::device::rules::Verdict;
use crate::error::ensure;
use crate::history::Lineage;
use crate::limits::{self, MOST_DIMS};
use crate::run::Version;
use crate::storage::Contents;
use crate::{DType, Device, Dims, Layout, Mark, MemoryFormat, Result, Scalar, Storage, Tuple};

/// A strided view of a storage. Clones are the same tensor, as two names are in Python.
#[derive(Clone, Debug)]
pub struct Tensor(Rc<Shared>);

#[derive(Debug)]
struct Shared {
    serial: u64,
    state: RefCell<State>,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    storage: Storage,
    layout: Layout,
    pub device: Device,
    pub standing: Standing,
    pub is_parameter: bool,
    /// The op that allocated it on its device, unless it is a view.
    pub created_by: Option<&'static str>,
    /// The op that made this a view.
    pub viewed_by: Option<&'static str>,
    /// The tensor that owns the storage, if this is a view.
    pub base: Option<Tensor>,
    pub version: Version,
    pub lineage: Lineage,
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
    pub(crate) fn new(storage: Storage, layout: Layout, device: Device) -> Result<Self> {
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
        Ok(Self {
            storage,
            layout,
            device,
            standing: Standing::default(),
            is_parameter: false,
            created_by: None,
            viewed_by: None,
            base: None,
            version: Version::default(),
            lineage: Lineage::default(),
        })
    }

    pub(crate) fn is_on(&self, storage: &Storage) -> bool {
        self.storage.is(storage)
    }

    /// The same view of a storage that has the same contents.
    pub(crate) fn on_duplicate(&self, storage: Storage) -> Self {
        Self { storage, base: None, version: self.version.forked(), ..self.clone() }
    }
}

/// Refuses layouts whose arithmetic overflows PyTorch's 64-bit integers.
pub(crate) fn check_extent(layout: &Layout, dtype: DType) -> Result<()> {
    ensure!(layout.rank() <= MOST_DIMS, Unsupported, "tensors of more than {MOST_DIMS} dims");
    let cells =
        layout.shape.iter().fold(1usize, |product, &size| product.saturating_mul(size.max(1)));
    let bytes = layout.end().saturating_mul(dtype.size());
    let mut numbers = layout.strides.iter().copied().chain([cells, bytes, layout.offset]);
    let fits = numbers.all(|number| i64::try_from(number).is_ok());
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

    pub(crate) fn from_state(state: State) -> Self {
        Self(Rc::new(Shared { serial: Self::take_serial(), state: RefCell::new(state) }))
    }

    pub(crate) fn downgrade(&self) -> WeakTensor {
        WeakTensor(Rc::downgrade(&self.0))
    }

    /// Autograd's nodes are numbered along with the tensors.
    pub(crate) fn take_serial() -> u64 {
        SERIAL.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn new(storage: Storage, layout: Layout, device: Device) -> Result<Self> {
        State::new(storage, layout, device).map(Self::from_state)
    }

    pub(crate) fn state(&self) -> Ref<'_, State> {
        self.0.state.borrow()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.state.borrow_mut());
    }

    /// Points this tensor at other elements.
    pub(crate) fn restride(&self, storage: Storage, layout: Layout) -> Result<()> {
        let State { storage, layout, .. } = State::new(storage, layout, self.device())?;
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

    pub fn dtype(&self) -> DType {
        self.state().storage.dtype()
    }

    pub fn device(&self) -> Device {
        self.state().device
    }

    pub fn storage(&self) -> Storage {
        self.state().storage.clone()
    }

    pub fn shape(&self) -> Dims {
        self.state().layout.shape.clone()
    }

    pub fn rank(&self) -> usize {
        self.state().layout.rank()
    }

    pub fn numel(&self) -> usize {
        self.state().layout.numel()
    }

    /// The strides and offset that the device reports.
    pub fn layout(&self) -> Layout {
        if self.device().hides_strides() {
            Layout::contiguous(&self.shape())
        } else {
            self.storage_layout()
        }
    }

    /// Where the elements lie in [`Self::storage`]. This differs from [`Self::layout`] only on
    /// devices that hide their strides.
    pub fn storage_layout(&self) -> Layout {
        self.state().layout.clone()
    }

    /// The format that ops take this tensor to have.
    pub fn memory_format(&self) -> MemoryFormat {
        MemoryFormat::suggested_by(&self.layout())
    }

    /// Makes a view of a temporary count as a tensor in its own right.
    pub(crate) fn disown(&self) {
        self.update(|state| (state.viewed_by, state.base) = (None, None));
    }

    /// Whether it is an `nn.Parameter`.
    pub fn is_parameter(&self) -> bool {
        self.state().is_parameter
    }

    pub fn summary(&self) -> Summary {
        Summary { dtype: self.dtype(), layout: self.layout(), device: self.device() }
    }

    /// The elements in row-major order, as they are now.
    pub fn values(&self) -> impl Iterator<Item = Scalar> + use<> {
        let frozen = self.storage().duplicate();
        self.state().layout.positions().map(move |position| frozen.get(position))
    }

    /// As [`Self::values`], with `None` for each uninitialized element.
    pub fn initialized_values(&self) -> impl Iterator<Item = Option<Scalar>> + use<> {
        let frozen = self.storage().duplicate();
        let sound = move |position| frozen.mark(position).is_none().then(|| frozen.get(position));
        self.state().layout.positions().map(sound)
    }

    /// The element at `index`, unless it is uninitialized or out of range.
    pub fn initialized_at(&self, index: &[usize]) -> Option<Scalar> {
        let State { storage, layout, .. } = &*self.state();
        let inside = index.len() == layout.rank()
            && index.iter().zip(&layout.shape).all(|(at, size)| at < size);
        let position = inside.then(|| layout.position(index))?;
        storage.mark(position).is_none().then(|| storage.get(position))
    }

    /// What `look` makes of each chunk of some tensors of one shape, in row-major order. It gets
    /// the number of the first element, and the real parts of each tensor's elements.
    pub(crate) fn survey<const N: usize, R: Send>(
        tensors: [&Self; N],
        look: impl Fn(usize, [Chunk; N]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let mut arrays = Vec::new();
        for tensor in tensors {
            limits::check_visit(&tensor.storage_layout())?;
            let Contents { data, marks } = tensor.storage().resolved_contents()?;
            arrays.push((data, tensor.dtype(), tensor.storage_layout()));
            let codes = marks.map(|marks| marks.codes_for(tensor.dtype())).transpose()?;
            arrays.extend(codes.map(|codes| (codes, DType::UInt8, tensor.storage_layout())));
        }
        let inputs = arrays.iter().map(|(buffer, dtype, layout)| {
            Operand { buffer: Some(buffer), dtype: *dtype, layout }.on_host()
        });
        let are_marked = tensors.map(|tensor| tensor.storage().has_marks());
        Ok(cpu::in_float_chunks(&inputs.collect::<Result<Vec<_>, _>>()?, |first, floats| {
            let mut floats = floats.iter().map(Vec::as_slice);
            let mut next =
                |is_there: bool| if is_there { floats.next().unwrap_or_default() } else { &[] };
            look(
                first,
                are_marked.map(|is_marked| Chunk { values: next(true), marks: next(is_marked) }),
            )
        }))
    }

    /// The distinct marks on the elements, and how many elements have each.
    pub fn mark_counts(&self) -> Vec<(Mark, usize)> {
        self.storage().mark_counts(&self.storage_layout())
    }

    /// A contiguous bool tensor that is true where this one is uninitialized.
    pub fn uninitialized(&self) -> Result<Self> {
        let mut values = self.initialized_values();
        let flags = Buffer::from_fn(DType::Bool, self.numel(), |_| {
            values.next().flatten().is_none().into()
        })?;
        Self::new(
            Storage::new(DType::Bool, flags),
            Layout::contiguous(&self.shape()),
            self.device(),
        )
    }
}

/// Some elements of a tensor.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    values: &'a [f64],
    /// Empty if the storage has none.
    marks: &'a [f64],
}

impl Chunk<'_> {
    /// With `None` for each uninitialized element.
    pub(crate) fn initialized(self) -> impl Iterator<Item = Option<f64>> {
        let is_sound = move |at: usize| self.marks.get(at).is_none_or(|&code| code == 0.0);
        self.values.iter().enumerate().map(move |(at, &value)| is_sound(at).then_some(value))
    }
}

/// A tensor without its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    pub dtype: DType,
    pub layout: Layout,
    pub device: Device,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, layout, device } = self;
        write!(f, "{dtype} {}  strides {}  {device}", Tuple(&layout.shape), Tuple(&layout.strides))
    }
}

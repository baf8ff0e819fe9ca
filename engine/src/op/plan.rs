//! What an op will do, decided before any element is touched.

use tsr_kernels::{FloatToInt, Function, Kernel};

use super::Call;
use crate::layout::{shape, strides};
use crate::random::Distribution;
use crate::{Category, DType, Dims, Layout, Result, Scalar, Tensor, Value};

pub(crate) enum Plan {
    /// The input itself.
    Input,
    /// Another view of the input's storage.
    View(Layout),
    /// The input's first elements in row-major order, aliased although no strides can say so.
    LogicalView(Dims),
    /// The input takes this layout, and its storage grows if it must.
    Resize(Layout),
    /// The input is replaced by its elements in row-major order, cut or padded to this shape.
    LogicalCopy(Dims),
    Compute(Compute),
    /// Something that metadata alone tells.
    Answer(Value),
}

impl From<Compute> for Plan {
    fn from(compute: Compute) -> Self {
        Self::Compute(compute)
    }
}

/// A result, and the kernels that fill it. With no launches it is left unwritten.
pub(crate) struct Compute {
    pub dtype: DType,
    pub layout: Layout,
    pub launches: Vec<Launch>,
    /// Whether the launches' regions lie in the input's own storage, and change only a part of it.
    pub updates_input: bool,
    /// More results, which are the extra outputs of the last launch.
    pub extra_results: Vec<(DType, Layout)>,
}

pub(crate) struct Launch {
    pub kernel: Kernel,
    /// The dtype that the kernel computes or accumulates in.
    pub dtype: DType,
    pub inputs: Vec<KernelInput>,
    /// The view of the result that the kernel writes, if not the result as it stands.
    pub region: Option<Layout>,
}

/// An array that a kernel reads.
pub(crate) struct KernelInput {
    pub source: InputData,
    pub dtype: DType,
    pub layout: Layout,
}

pub(crate) enum InputData {
    Tensor(Tensor),
    Values(Vec<Scalar>),
    Random(Box<Distribution>),
    Temporary(Box<Compute>),
}

impl Compute {
    /// A result of `call`, in `layout` if the device has real strides.
    #[inline]
    pub(crate) fn new(call: &Call, dtype: DType, layout: Layout) -> Self {
        let mut compute = Self::temporary(dtype, layout);
        if !call.device.is_host() && compute.layout != Layout::contiguous(&compute.layout.shape) {
            call.consult(|rules| &rules.strides);
            if call.device.hides_strides() {
                compute.layout = Layout::contiguous(&compute.layout.shape);
            }
        }
        compute
    }

    pub(crate) fn contiguous(call: &Call, dtype: DType, shape: &[usize]) -> Self {
        Self::new(call, dtype, Layout::contiguous(shape))
    }

    /// An array that no user sees.
    pub(crate) fn temporary(dtype: DType, layout: Layout) -> Self {
        Self {
            dtype,
            layout,
            launches: Vec::new(),
            updates_input: false,
            extra_results: Vec::new(),
        }
    }

    /// Asks the last kernel for its next extra output. The op then gives a tuple.
    pub(crate) fn and_result(mut self, call: &Call, dtype: DType, layout: Layout) -> Self {
        self.extra_results.push((dtype, Self::new(call, dtype, layout).layout));
        self
    }

    /// The random numbers that it only copies, if they lie as the result does.
    pub(crate) fn only_draws(&self) -> Option<&KernelInput> {
        let [Launch { kernel: Kernel::Copy(_), inputs, region: None, .. }] = &self.launches[..]
        else {
            return None;
        };
        let is_result =
            |numbers: &&KernelInput| numbers.dtype == self.dtype && numbers.layout == self.layout;
        inputs
            .first()
            .filter(|input| matches!(input.source, InputData::Random(_)))
            .filter(is_result)
    }

    /// Adds a kernel that writes the whole result.
    #[inline]
    pub(crate) fn launch(mut self, kernel: Kernel, dtype: DType, inputs: Vec<KernelInput>) -> Self {
        // Most plans have one, and a list would make room for four.
        self.launches.reserve_exact(1);
        self.launches.push(Launch { kernel, dtype, inputs, region: None });
        self
    }

    /// Adds a kernel that writes `region`, a view of the result.
    pub(crate) fn launch_on(
        mut self,
        region: Layout,
        kernel: Kernel,
        dtype: DType,
        inputs: Vec<KernelInput>,
    ) -> Self {
        self.launches.push(Launch { kernel, dtype, inputs, region: Some(region) });
        self
    }

    /// Fills the result from `source`, which is broadcast, and converted as the device converts.
    pub(crate) fn copy_from(self, call: &Call, source: KernelInput) -> Result<Self> {
        let truncates = !source.dtype.is_integral() && self.dtype.category() == Category::Integer;
        if source.dtype.is_complex() && !self.dtype.is_complex() && self.dtype != DType::Bool {
            call.warn("casting complex values to real discards the imaginary part");
        }
        // A copy between devices converts on the host.
        let stays =
            matches!(&source.source, InputData::Tensor(tensor) if tensor.device() == call.device);
        let rule = if truncates && stays {
            call.consult(|rules| &rules.float_to_int).unwrap_or(FloatToInt::Fault)
        } else {
            FloatToInt::X86
        };
        let (dtype, source) = (self.dtype, source.broadcast_to(&self.layout.shape)?);
        Ok(self.launch(Kernel::Copy(rule), dtype, vec![source]))
    }

    /// Fills the result with `function` of the inputs, which are broadcast.
    pub(crate) fn map(
        self,
        function: Function,
        dtype: DType,
        inputs: Vec<KernelInput>,
    ) -> Result<Self> {
        self.launch_aligned(Kernel::Map { function, flush_subnormals: false }, dtype, inputs)
    }

    #[inline(always)]
    pub(crate) fn launch_aligned(
        self,
        kernel: Kernel,
        dtype: DType,
        mut inputs: Vec<KernelInput>,
    ) -> Result<Self> {
        self.align(&mut inputs)?;
        Ok(self.launch(kernel, dtype, inputs))
    }

    fn align(&self, inputs: &mut [KernelInput]) -> Result<()> {
        let shape = &self.layout.shape;
        for input in inputs.iter_mut().filter(|input| input.layout.shape.iter().ne(shape)) {
            input.layout = shape::broadcast_to(&input.layout, shape)?;
        }
        Ok(())
    }
}

impl From<&Tensor> for KernelInput {
    #[inline]
    fn from(tensor: &Tensor) -> Self {
        Self {
            source: InputData::Tensor(tensor.clone()),
            dtype: tensor.dtype(),
            layout: tensor.storage_layout(),
        }
    }
}

impl From<Compute> for KernelInput {
    fn from(compute: Compute) -> Self {
        Self {
            dtype: compute.dtype,
            layout: compute.layout.clone(),
            source: InputData::Temporary(Box::new(compute)),
        }
    }
}

impl KernelInput {
    pub(crate) fn scalar(value: Scalar, dtype: DType) -> Self {
        Self { source: InputData::Values(vec![value]), dtype, layout: Layout::default() }
    }

    /// Another view of the same memory.
    pub(crate) fn view(self, change: impl FnOnce(&Layout) -> Layout) -> Self {
        Self { layout: change(&self.layout), ..self }
    }

    pub(crate) fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { layout: shape::broadcast_to(&self.layout, shape)?, ..self })
    }

    /// The same values in `dtype`, copied as `to` would if they are in another.
    #[inline]
    pub(crate) fn converted(self, dtype: DType) -> Self {
        if self.dtype == dtype { self } else { self.copied_as(dtype) }
    }

    fn copied_as(self, dtype: DType) -> Self {
        let copy = Compute::temporary(dtype, strides::preserved(&self.layout));
        copy.launch(Kernel::Copy(FloatToInt::X86), dtype, vec![self]).into()
    }
}

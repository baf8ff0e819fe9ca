use std::sync::atomic::AtomicBool;

use smallvec::SmallVec;

use crate::buffer::whole_bytes;
use crate::cuda::{self, Gpu};
use crate::{Buffer, DType, Dependence, Domain, Fault, Fold, Kernel, Layout, Order, coarse, cpu};

/// Where kernels run. Buffers follow by themselves.
#[derive(Clone, Copy, Debug)]
pub enum Executor {
    Cpu,
    Gpu(&'static Gpu),
}

/// An array that a kernel reads.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// `None` stands for the output's buffer, where [`Kernel::can_read_its_output`].
    pub buffer: Option<&'a Buffer>,
    pub dtype: DType,
    pub layout: &'a Layout,
}

impl<'a> Operand<'a> {
    pub fn on_host(&self) -> Result<cpu::Input<'a>, Fault> {
        let &Self { buffer, dtype, layout } = self;
        let bytes = buffer.map(Buffer::fetch).transpose()?;
        let bytes = bytes.map(|bytes| &bytes[..whole_bytes(dtype, bytes.len())]);
        Ok(cpu::Input { bytes, dtype, layout })
    }
}

/// The array that a kernel writes.
pub struct Target<'a> {
    pub buffer: &'a mut Buffer,
    pub dtype: DType,
    pub layout: &'a Layout,
}

impl Target<'_> {
    fn on_host(&mut self) -> Result<cpu::Output<'_>, Fault> {
        let (dtype, layout) = (self.dtype, self.layout);
        let len = whole_bytes(dtype, self.buffer.byte_len());
        Ok(cpu::Output { bytes: &mut self.buffer.fetch_mut()?[..len], dtype, layout })
    }
}

/// What a kernel noticed of its results, while it had them at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Written {
    /// Finite, by a conversion that has turned no number into zero.
    Intact,
    Finite,
    Unknown,
}

impl Written {
    pub fn is_finite(self) -> bool {
        self != Self::Unknown
    }

    pub(crate) fn finite_if(is_finite: bool) -> Self {
        if is_finite { Self::Finite } else { Self::Unknown }
    }
}

impl Executor {
    /// Room for `len` elements, all zero, in this executor's own memory.
    pub fn zeroed(self, dtype: DType, len: usize) -> Result<Buffer, Fault> {
        match self {
            Self::Gpu(gpu) if len > 0 => Buffer::zeroed_on(gpu, len.saturating_mul(dtype.size())),
            _ => Buffer::zeroed(dtype, len),
        }
    }

    /// Room for `len` elements that kernels are about to write, all of them.
    pub fn room(self, dtype: DType, len: usize) -> Result<Buffer, Fault> {
        match self {
            Self::Gpu(gpu) if len > 0 => {
                Buffer::unspecified_on(gpu, len.saturating_mul(dtype.size()))
            }
            _ => Buffer::unspecified(dtype, len),
        }
    }

    /// The greatest size among float or complex elements, or NaN if one is. It is finite if and
    /// only if they all are. A GPU searches its own memory, and sends back one number.
    pub fn peak(self, operand: Operand) -> Result<f64, Fault> {
        if operand.layout.numel() == 0 {
            return Ok(0.0);
        }
        if let Self::Gpu(gpu) = self
            && operand.dtype.is_float()
        {
            let (dtype, layout) = (DType::Float64, &Layout::default());
            let kernel =
                Kernel::Reduce { fold: Fold::Norm(f64::INFINITY), order: Order::Sequential };
            let buffer = &mut self.room(dtype, 1)?;
            let wide = if operand.dtype == dtype { dtype } else { DType::Float32 };
            let outputs = &mut [Target { buffer, dtype, layout }];
            let never = &AtomicBool::new(false);
            match cuda::run(gpu, &kernel, Domain::Numbers(wide), &[operand], outputs, never) {
                Err(Fault::NoKernel(_)) => {}
                ran => return ran.and(buffer.fetch()).map(bytemuck::pod_read_unaligned),
            }
        }
        operand.on_host().map(cpu::peak)
    }

    /// Runs `kernel`. A GPU may answer [`Fault::NoKernel`], and has then changed nothing.
    ///
    /// # Panics
    ///
    /// If there are more outputs than the kernel has, or if the first is empty and another is not.
    pub fn run(
        self,
        kernel: &Kernel,
        domain: Domain,
        inputs: &[Operand],
        outputs: &mut [Target],
        cancel: &AtomicBool,
    ) -> Result<Written, Fault> {
        let max_outputs = if domain == Domain::Flags { 1 } else { kernel.max_outputs() };
        assert!(outputs.len() <= max_outputs, "{kernel:?} was given too many outputs");
        if outputs[0].layout.numel() == 0 {
            let are_empty = outputs.iter().all(|output| output.layout.numel() == 0);
            assert!(are_empty, "{kernel:?} would leave an extra output unwritten");
            return Ok(Written::Finite);
        }
        if let (Domain::Flags, Dependence::Blocks { dims }) = (domain, kernel.dependence()) {
            coarse::spread_over_blocks(self, dims, inputs, &mut outputs[0], cancel)?;
            return Ok(Written::Unknown);
        }
        if let Self::Gpu(gpu) = self {
            cuda::run(gpu, kernel, domain, inputs, outputs, cancel)?;
            return Ok(Written::Unknown);
        }
        let mut host_inputs = SmallVec::<[_; 3]>::new();
        for input in inputs {
            host_inputs.push(input.on_host()?);
        }
        let mut host_outputs = SmallVec::<[_; 1]>::new();
        for output in outputs {
            host_outputs.push(output.on_host()?);
        }
        cpu::run(kernel, domain, &host_inputs, &mut host_outputs, cancel)
    }
}

use std::sync::atomic::AtomicBool;

use smallvec::SmallVec;

use crate::buffer::whole_bytes;
use crate::cuda::{self, Gpu};
use crate::{Buffer, DType, Domain, Fault, Fold, Kernel, Layout, Order, cpu};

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

/// What a kernel noticed of its results, while it had them at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Finite,
    Unknown,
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
            let output = &mut Target { buffer, dtype, layout };
            let never = &AtomicBool::new(false);
            match cuda::run(gpu, &kernel, Domain::Numbers(wide), &[operand], output, never) {
                Err(Fault::NoKernel(_)) => {}
                ran => return ran.and(buffer.fetch()).map(bytemuck::pod_read_unaligned),
            }
        }
        operand.on_host().map(cpu::peak)
    }

    /// Runs `kernel`. A GPU may answer [`Fault::NoKernel`], and has then changed nothing.
    pub fn run(
        self,
        kernel: &Kernel,
        domain: Domain,
        inputs: &[Operand],
        output: &mut Target,
        cancel: &AtomicBool,
    ) -> Result<Written, Fault> {
        match self {
            _ if output.layout.numel() == 0 => Ok(Written::Finite),
            Self::Gpu(gpu) => {
                cuda::run(gpu, kernel, domain, inputs, output, cancel).map(|()| Written::Unknown)
            }
            Self::Cpu => {
                let mut on_host = SmallVec::<[cpu::Input; 3]>::new();
                for input in inputs {
                    on_host.push(input.on_host()?);
                }
                let len = whole_bytes(output.dtype, output.buffer.byte_len());
                let output = cpu::Output {
                    bytes: &mut output.buffer.fetch_mut()?[..len],
                    dtype: output.dtype,
                    layout: output.layout,
                };
                cpu::run(kernel, domain, &on_host, output, cancel)
            }
        }
    }
}

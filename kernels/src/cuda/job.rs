//! One launch: the source for its types, and its arguments as `job.cu` lays them out.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Gpu, Memory};
use crate::{Buffer, DType, Domain, Fault, Layout, Lookup, Scalar};

pub(super) const MAX_DIMS: usize = 8;
pub(super) const MAX_INPUTS: usize = 8;
const MAX_EXTRA_OUTPUTS: usize = 3;
pub(super) const THREADS: usize = 256;
/// Kernels loop over what is left, so any number of blocks is enough.
const MAX_BLOCKS: usize = 1 << 20;
/// The length of an `Array` in `job.cu`.
const ARRAY_WORDS: usize = 2 + 2 * MAX_DIMS;
/// Longer than the `Params` of any kernel.
const PARAMS_WORDS: usize = 32;

/// An array in the GPU's memory.
#[derive(Clone)]
pub(super) struct Array {
    /// Of the buffer, without the layout's offset.
    pub address: u64,
    pub dtype: DType,
    pub layout: Layout,
}

impl Array {
    /// All of `buffer`, which must outlive the launch.
    pub(super) fn of(buffer: &Buffer, dtype: DType, gpu: &'static Gpu) -> Result<Self, Fault> {
        Ok(Self {
            address: buffer.address_on(gpu)?,
            dtype,
            layout: Layout::contiguous(&[buffer.byte_len() / dtype.size()]),
        })
    }

    pub(super) fn row_len(&self) -> usize {
        self.layout.shape.last().copied().unwrap_or(1)
    }

    pub(super) fn start(&self) -> u64 {
        self.address + (self.layout.offset * self.dtype.size()) as u64
    }

    /// Sizes and strides, fastest first, with evenly spaced dims merged. There is at least one.
    pub(super) fn dims(&self) -> Vec<(usize, usize)> {
        let dims = self.layout.merged_dims();
        if dims.is_empty() || self.layout.numel() == 0 { vec![(1, 0)] } else { dims.to_vec() }
    }

    fn words(&self) -> Result<Vec<i64>, Fault> {
        let (mut sizes, mut strides): (Vec<usize>, Vec<usize>) = self.dims().into_iter().unzip();
        let rank = sizes.len();
        if rank > MAX_DIMS {
            return Err(Fault::NoKernel("more than 8 dims that do not merge"));
        }
        sizes.resize(MAX_DIMS, 0);
        strides.resize(MAX_DIMS, 0);
        Ok([self.start() as usize, rank]
            .into_iter()
            .chain(sizes)
            .chain(strides)
            .map(|word| word as i64)
            .collect())
    }
}

#[derive(Clone)]
pub(super) struct Job<'a> {
    pub gpu: &'static Gpu,
    pub cancel: &'a AtomicBool,
    pub domain: Domain,
    pub inputs: Vec<Array>,
    pub output: Array,
    pub extra_outputs: &'a [Array],
}

/// What differs between the families of kernels.
#[derive(Default)]
pub(super) struct Launch<'a> {
    /// The files after `number.cu` and `job.cu`.
    pub files: &'a [&'a str],
    pub defines: Vec<(&'a str, String)>,
    /// The fields of the kernel's `Params`, in order.
    pub params: Vec<usize>,
    /// Blocks and threads. By default there is a thread for each output element.
    pub grid: Option<(usize, usize)>,
    /// If it may report a fault: the lookups that one could name.
    pub faults: Option<&'a [Lookup]>,
}

pub(super) fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "Bool",
        DType::UInt8 => "u8",
        DType::Int8 => "signed char",
        DType::Int16 => "short",
        DType::Int32 => "int",
        DType::Int64 => "i64",
        DType::Float16 => "Half",
        DType::BFloat16 => "BFloat",
        DType::Float32 => "float",
        DType::Float64 => "double",
        DType::Complex32 => "Complex<Half>",
        DType::BComplex32 => "Complex<BFloat>",
        DType::Complex64 => "Complex<float>",
        DType::Complex128 => "Complex<double>",
        stored => unreachable!("{stored} is left to the host"),
    }
}

impl Job<'_> {
    /// The type of intermediate results; `None` for flags.
    pub(super) fn number(&self) -> Option<DType> {
        match self.domain {
            Domain::Flags => None,
            Domain::Numbers(dtype) if dtype.is_integral() => Some(DType::Int64),
            Domain::Numbers(DType::Complex32 | DType::BComplex32) => Some(DType::Complex64),
            Domain::Numbers(dtype) => Some(dtype),
        }
    }

    /// Gives every array the listed dims, in that order.
    pub(super) fn select_dims(&mut self, dims: impl Iterator<Item = usize> + Clone) {
        for array in self.inputs.iter_mut().chain([&mut self.output]) {
            array.layout = array.layout.select_dims(dims.clone());
        }
    }

    /// Uploads a table as one more input. It must outlive the launch.
    pub(super) fn add_table(&mut self, dtype: DType, values: &[Scalar]) -> Result<Buffer, Fault> {
        let table = Buffer::from_fn(dtype, values.len(), |at| values[at])?;
        self.inputs.push(Array::of(&table, dtype, self.gpu)?);
        Ok(table)
    }

    /// Room for a kernel's own use. The buffer must outlive the launches.
    pub(super) fn scratch(&self, dtype: DType, shape: &[usize]) -> Result<(Buffer, Array), Fault> {
        let layout = Layout::contiguous(shape);
        let buffer = Buffer::unspecified_on(self.gpu, layout.numel() * dtype.size())?;
        let array = Array { address: buffer.address_on(self.gpu)?, dtype, layout };
        Ok((buffer, array))
    }

    /// A launch cannot be stopped, so long serial work is cut into several, with this between them.
    pub(super) fn allow_interrupt(&self) -> Result<(), Fault> {
        self.gpu.synchronize()?;
        if self.cancel.load(Ordering::Relaxed) { Err(Fault::Cancelled) } else { Ok(()) }
    }

    fn source(&self, launch: &Launch) -> String {
        let mut source = String::new();
        let input =
            |nth: usize| type_name(self.inputs.get(nth).unwrap_or(&self.output).dtype).to_owned();
        let mut defines = vec![("In0", input(0)), ("In1", input(1)), ("In2", input(2))];
        defines.push(("Out", type_name(self.output.dtype).to_owned()));
        for (name, extra) in ["Extra0", "Extra1", "Extra2"].into_iter().zip(self.extra_outputs) {
            defines.push((name, type_name(extra.dtype).to_owned()));
        }
        defines.push(("N", self.number().map_or("Flag", type_name).to_owned()));
        defines.push(("INPUTS", self.inputs.len().to_string()));
        // What only a family defines comes last, and may replace the above.
        defines.retain(|(name, _)| launch.defines.iter().all(|(own, _)| own != name));
        for (name, value) in defines.iter().chain(&launch.defines) {
            let _ = writeln!(source, "#define {name} {value}");
        }
        source.extend([include_str!("cu/number.cu"), include_str!("cu/job.cu")]);
        source.extend(launch.files.iter().copied());
        source
    }

    pub(super) fn launch(&self, launch: &Launch) -> Result<(), Fault> {
        if self.inputs.len() > MAX_INPUTS {
            return Err(Fault::NoKernel("more than 7 index tensors"));
        }
        let count = self.output.layout.numel();
        let fault =
            launch.faults.map(|_| Memory::zeroed(self.gpu, size_of::<Report>())).transpose()?;
        let mut job = Vec::new();
        for array in [&self.output].into_iter().chain(&self.inputs) {
            job.extend(array.words()?);
        }
        job.resize((1 + MAX_INPUTS) * ARRAY_WORDS, 0);
        for array in self.extra_outputs {
            job.extend(array.words()?);
        }
        job.resize((1 + MAX_INPUTS + MAX_EXTRA_OUTPUTS) * ARRAY_WORDS, 0);
        job.extend([count as i64, fault.as_ref().map_or(0, |fault| fault.address as i64)]);
        let mut params: Vec<i64> = launch.params.iter().map(|&word| word as i64).collect();
        params.resize(PARAMS_WORDS, 0);

        let (blocks, threads) = launch.grid.unwrap_or((count.div_ceil(THREADS), THREADS));
        let grid = (blocks.min(MAX_BLOCKS) as u32, threads as u32);
        // SAFETY: both arguments are padded to their full length. `run` has checked that every
        // layout lies within its buffer, and kernels check the indices that they read.
        #[allow(unsafe_code)]
        unsafe { self.gpu.launch(&self.source(launch), grid, [&job, &params]) }?;

        let Some((fault, lookups)) = fault.zip(launch.faults) else { return Ok(()) };
        let mut report: Report = bytemuck::Zeroable::zeroed();
        fault.download(bytemuck::bytes_of_mut(&mut report))?;
        match (report.kind, lookups.get(report.lookup as usize)) {
            (0, _) => Ok(()),
            (3, Some(&Lookup { dim, size, .. })) => {
                Err(Fault::IndexOutOfRange { index: report.index, dim, size })
            }
            (2, _) => Err(Fault::DoesNotFit { value: report.value, dtype: self.output.dtype }),
            _ => Err(Fault::DivisionByZero),
        }
    }
}

/// `Fault` in `job.cu`, whose `FaultKind` numbers the kinds.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Report {
    kind: i32,
    lookup: i32,
    index: i64,
    value: f64,
}

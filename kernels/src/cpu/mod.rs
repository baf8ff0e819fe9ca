//! The kernels on the host. Large ones use every core; no result depends on how many there are.

mod activations;
mod cascade;
mod cast;
mod complex;
mod convert;
mod convolve;
mod dense;
mod elementwise;
mod fourier;
mod functions;
mod index;
mod linalg;
mod map;
mod matmul;
mod nearest;
mod normal;
mod number;
mod order;
mod panels;
mod peak;
mod polynomials;
mod pool;
mod reduce;
mod resample;
mod scan;
mod shortcuts;
mod simd;
mod sort;
mod special;
mod standardize;
mod survey;
mod threads;
mod tile;
mod twister;
mod walk;
mod watch;
mod window;

use std::sync::atomic::AtomicBool;

pub use index::Scattering;
pub use normal::draw_normal;
pub(crate) use peak::peak;
pub use peak::{first_vanished, may_be_less_finite};
pub use simd::Capability;
pub use survey::{as_floats, in_chunks};
pub use twister::Twister;

use crate::element::{Element, with_element, with_type};
use crate::{
    DType, Dependence, Domain, Fault, Fold, Kernel, Layout, Order, Running, ScanOrder, Written,
};
use number::{Flag, Number};
use watch::Watch;

/// An array that a kernel reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// `None` stands for the output's bytes, where [`Kernel::can_read_its_output`].
    pub bytes: Option<&'a [u8]>,
    pub dtype: DType,
    pub layout: &'a Layout,
}

impl Input<'_> {
    fn is_same_array(&self, other: &Self) -> bool {
        let place = |input: &Self| (input.bytes.map(<[u8]>::as_ptr), input.dtype, input.layout);
        place(self) == place(other)
    }
}

/// The array that a kernel writes.
pub struct Output<'a> {
    pub bytes: &'a mut [u8],
    pub dtype: DType,
    pub layout: &'a Layout,
}

/// What a kernel works on to write one output.
struct Job<'a> {
    inputs: &'a [Input<'a>],
    output: Output<'a>,
    watch: Watch<'a>,
}

/// Below this many steps, waking other threads costs more than it saves.
const PARALLEL_WORK: usize = 1 << 16;

/// Runs `kernel`, which gives up soon after `cancel` is set.
///
/// # Panics
///
/// If the operands do not have the form that the kernel describes, or reach outside their bytes.
pub fn run(
    kernel: &Kernel,
    domain: Domain,
    inputs: &[Input],
    outputs: &mut [Output],
    cancel: &AtomicBool,
) -> Result<Written, Fault> {
    let first = &outputs[0];
    if first.layout.numel() == 0 {
        return Ok(Written::Finite);
    }
    let screens =
        !first.dtype.is_integral() && (kernel.computes() || matches!(kernel, Kernel::Copy(_)));
    Watch::over(cancel, screens, |watch| {
        let mut jobs = outputs.iter_mut().map(|Output { bytes, dtype, layout }| Job {
            inputs,
            output: Output { bytes, dtype: *dtype, layout },
            watch,
        });
        let job = jobs.next().expect("there is a first output");
        dispatch(kernel, domain, job, jobs.collect())
    })
}

/// `extra` has a job for each extra output, with the same inputs.
fn dispatch(kernel: &Kernel, domain: Domain, job: Job, extra: Vec<Job>) -> Result<(), Fault> {
    match (kernel, domain) {
        (Kernel::Copy(rule), _) => cast::copy(job, *rule),
        (Kernel::Gather(lookups), _) => {
            with_element!(job.output.dtype, T => index::gather::<T>(lookups, job))
        }
        (Kernel::Pick(sources), _) => {
            with_element!(job.output.dtype, T => resample::pick::<T>(sources, job))
        }
        (_, Domain::Flags) => spread_flags(kernel, job),
        (Kernel::Map { function, flush_subnormals }, Domain::Numbers(dtype)) => {
            map::numbers(*function, *flush_subnormals, dtype, job)
        }
        (Kernel::Sort { descending, method }, Domain::Numbers(dtype)) => {
            sort::sort(*descending, *method, dtype, job)
        }
        (Kernel::Fourier(fourier), Domain::Numbers(dtype)) => {
            fourier::transform(*fourier, dtype, job)
        }
        (Kernel::Linalg(routine), Domain::Numbers(dtype)) => {
            linalg::run(*routine, dtype, job, extra)
        }
        (_, Domain::Numbers(dtype)) => with_type!(dtype, N => accumulate::<N>(kernel, job, extra);
            Bool | UInt8 | Int8 | Int16 | Int32 | Int64 | UInt16 | UInt32 | UInt64: i64,
            Float16: half::f16,
            BFloat16: half::bf16,
            Float32 | Float8E4M3Fn | Float8E5M2: f32,
            Float64: f64,
            Complex32 | BComplex32 | Complex64: num_complex::Complex32,
            Complex128: num_complex::Complex64
        ),
    }
}

fn accumulate<N: Number>(kernel: &Kernel, job: Job, mut extra: Vec<Job>) -> Result<(), Fault> {
    match kernel {
        Kernel::Ramp { start, step, lanes } => scan::ramp::<N>([*start, *step], *lanes, job),
        Kernel::Reduce { fold, order } => reduce::reduce::<N>(*fold, *order, job, extra.pop()),
        Kernel::Scan { running, order } => scan::scan::<N>(*running, *order, job),
        Kernel::Softmax { log, steps } => scan::softmax::<N>(*log, *steps, job),
        Kernel::Standardize { moments, eps } => {
            standardize::standardize::<N>((*moments, *eps), job, extra)
        }
        Kernel::Scatter { lookups, combine } => index::scatter::<N>(lookups, *combine, job),
        Kernel::Matmul { tf32 } => matmul::matmul::<N>(*tf32, job),
        Kernel::Convolve(convolution) => convolve::convolve::<N>(convolution, job),
        Kernel::Pool { slides, pooling } => pool::pool::<N>(slides, *pooling, job, extra.pop()),
        Kernel::Blend(taps) => resample::blend::<N>(taps, job),
        Kernel::Copy(_)
        | Kernel::Map { .. }
        | Kernel::Gather(_)
        | Kernel::Pick(_)
        | Kernel::Fourier(_)
        | Kernel::Linalg(_)
        | Kernel::Sort { .. } => Err(Fault::WrongDomain(N::DTYPE)),
    }
}

/// All arithmetic on a [`Flag`] keeps the greater one, so most kernels serve as they are. Those
/// that choose by comparing must be told that they depend on the losers too.
fn spread_flags(kernel: &Kernel, job: Job) -> Result<(), Fault> {
    match kernel {
        _ if kernel.dependence() != Dependence::Traced => Err(Fault::WrongDomain(Flag::DTYPE)),
        Kernel::Map { function, .. } => map::flags(*function, job),
        Kernel::Reduce { .. } => reduce::reduce::<Flag>(Fold::Sum, Order::Sequential, job, None),
        Kernel::Scan { .. } => scan::scan::<Flag>(Running::Sum, ScanOrder::Sequential, job),
        _ => accumulate::<Flag>(kernel, job, Vec::new()),
    }
}

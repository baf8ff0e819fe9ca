//! Which source each [`Kernel`] runs, and with which parameters.

use std::sync::atomic::AtomicBool;

use super::index::{gather, scatter};
use super::job::{Array, Job};
use super::map::{copy, function_map, ramp};
use super::rows::{softmax, sort, standardize};
use super::scan::scan;
use super::window::{blend, convolve, matmul, pick, pool};
use super::{Gpu, reduce};
use crate::{Buffer, DType, Domain, Fault, Kernel, Layout, Moments, Operand, Target};

/// Nothing is written if the fault is [`Fault::NoKernel`].
pub(crate) fn run(
    gpu: &'static Gpu,
    kernel: &Kernel,
    domain: Domain,
    inputs: &[Operand],
    outputs: &mut [Target],
    cancel: &AtomicBool,
) -> Result<(), Fault> {
    let array = |buffer: &Buffer, dtype: DType, layout: &Layout| {
        assert!(
            layout.end() * dtype.size() <= buffer.byte_len(),
            "a view reaches outside its buffer"
        );
        Ok::<_, Fault>(Array { address: buffer.address_on(gpu)?, dtype, layout: layout.clone() })
    };
    let output = &outputs[0];
    if inputs.iter().any(|input| {
        input.buffer.is_none()
            && input.layout != output.layout
            && may_meet(input.layout, output.layout)
    }) {
        return Err(Fault::NoKernel("an input that overlaps the output"));
    }
    let output_dtypes = outputs.iter().map(|output| output.dtype);
    if inputs.iter().map(|input| input.dtype).chain(output_dtypes).any(DType::is_storage_only) {
        return Err(Fault::NoKernel("float8 and the wide unsigned integers"));
    }
    let inputs = inputs
        .iter()
        .map(|input| array(input.buffer.unwrap_or(output.buffer), input.dtype, input.layout));
    let extra = outputs[1..].iter().map(|extra| array(extra.buffer, extra.dtype, extra.layout));
    let extra_outputs = &extra.collect::<Result<Vec<_>, _>>()?;
    let job = Job {
        gpu,
        cancel,
        domain,
        inputs: inputs.collect::<Result<_, _>>()?,
        output: array(output.buffer, output.dtype, output.layout)?,
        extra_outputs,
    };
    for output in outputs {
        output.buffer.forget_host_copy();
    }

    match kernel {
        Kernel::Copy(rule) => copy(job, *rule),
        Kernel::Map { flush_subnormals: true, .. } => {
            Err(Fault::NoKernel("flushing subnormal numbers"))
        }
        Kernel::Map { function, .. } => function_map(job, *function),
        Kernel::Ramp { start, step, lanes: 1 } => ramp(job, *start, *step),
        Kernel::Ramp { .. } => Err(Fault::NoKernel("a ramp in lanes")),
        Kernel::Reduce { fold, order } => reduce::reduce(job, *fold, *order),
        Kernel::Scan { running, order } => scan(&job, *running, *order),
        Kernel::Sort { descending, method } => sort(&job, *descending, *method),
        Kernel::Softmax { log, steps: None } => softmax(&job, *log),
        Kernel::Softmax { .. } => Err(Fault::NoKernel("steps in 16 bits")),
        Kernel::Standardize { moments: Moments::Welford { lanes, paired }, eps } => {
            standardize(&job, *lanes, *paired, *eps)
        }
        Kernel::Standardize { .. } => Err(Fault::NoKernel("this method for the variance")),
        Kernel::Gather(lookups) => gather(&job, lookups),
        Kernel::Scatter { lookups, combine } => scatter(&job, lookups, *combine),
        Kernel::Matmul { tf32 } => matmul(&job, *tf32),
        Kernel::Convolve(convolution) => convolve(&job, convolution),
        Kernel::Pool { slides, pooling } => pool(&job, slides, *pooling),
        Kernel::Pick(sources) => pick(job, sources),
        Kernel::Blend(taps) => blend(&job, taps),
        Kernel::Linalg(_) => Err(Fault::NoKernel("decompositions and solves")),
        Kernel::Fourier(_) => Err(Fault::NoKernel("Fourier transforms")),
    }
}

fn may_meet(a: &Layout, b: &Layout) -> bool {
    a.offset < b.end() && b.offset < a.end()
}

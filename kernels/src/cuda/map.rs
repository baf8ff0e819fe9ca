//! Copies and elementwise functions.

use super::expressions;
use super::job::{Job, Launch, THREADS, type_name};
use crate::{ByZero, Category, DType, Fault, FloatToInt, Function, Scalar};

pub(super) fn copy(job: Job, rule: FloatToInt) -> Result<(), Fault> {
    let (from, to) = (job.inputs[0].dtype, job.output.dtype);
    let truncates = !from.is_integral() && to.category() == Category::Integer;
    let (expression, faults) = match rule {
        _ if !truncates || rule == FloatToInt::X86 => ("a", false),
        FloatToInt::Nvidia => ("truncate<Out>(a, job)", true),
        _ => return Err(Fault::NoKernel("this conversion to an integer")),
    };
    map(
        job,
        vec![("EXPRESSION", expression.to_owned()), ("N", type_name(from).to_owned())],
        &[],
        faults,
    )
}

pub(super) fn function_map(job: Job, function: Function) -> Result<(), Fault> {
    let expression = match job.number() {
        None => expressions::of_flags(function),
        Some(dtype) if dtype.is_complex() && expressions::lacks_complex(function) => {
            return Err(Fault::NoKernel("this function of complex numbers"));
        }
        Some(_) => expressions::of_numbers(function)?,
    };
    let rule = match function {
        Function::Quotient(_, rule) | Function::Remainder(_, rule)
            if job.number() == Some(DType::Int64) =>
        {
            Some(rule)
        }
        _ => None,
    };
    let by_zero = match rule {
        None | Some(ByZero::Fault) => [0; 4],
        Some(ByZero::Dividend) => [1, 0, 0, 0],
        Some(ByZero::BySign { negative, zero, positive }) => [2, negative, zero, positive],
    };
    let constants = expressions::constants(function).map(|constant| constant.to_bits() as i64);
    let params = [&by_zero[..], &constants].concat();
    map(job, vec![("EXPRESSION", expression.to_owned())], &params, rule == Some(ByZero::Fault))
}

fn map(
    mut job: Job,
    defines: Vec<(&str, String)>,
    params: &[i64],
    faults: bool,
) -> Result<(), Fault> {
    // In the order of the output's memory, neighbouring threads write neighbouring elements.
    let order = job.output.layout.dims_by_stride();
    job.select_dims(order.iter().rev().copied());
    let dense = matches!(job.output.dims()[..], [(_, 1)])
        && job.output.start().is_multiple_of(16)
        && job.inputs.iter().all(|input| matches!(input.dims()[..], [(_, 0 | 1)]));
    let per_block = if dense { 4 * THREADS } else { THREADS };
    job.launch(&Launch {
        files: &[include_str!("cu/functions.cu"), include_str!("cu/map.cu")],
        defines,
        params: [dense.into()]
            .into_iter()
            .chain(params.iter().map(|&word| word as usize))
            .collect(),
        grid: Some((job.output.layout.numel().div_ceil(per_block), THREADS)),
        faults: faults.then_some(&[]),
    })
}

pub(super) fn ramp(mut job: Job, start: Scalar, step: Scalar) -> Result<(), Fault> {
    let _table = job.add_table(job.number().unwrap_or(DType::UInt8), &[start, step])?;
    job.launch(&Launch { files: &[include_str!("cu/ramp.cu")], ..Launch::default() })
}

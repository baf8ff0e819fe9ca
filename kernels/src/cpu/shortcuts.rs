//! Faster loops for a few common maps. Each gives the bits that the function's definition does.

use std::ops::Range;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use half::bf16;

use super::convert::rounded_for_bf16;
use super::map::each_real;
use super::simd::vectorized;
use super::{Job, PARALLEL_WORK, dense, elementwise, polynomials};
use crate::{DType, Fault, Function, Layout, Written};

type Shortcut = fn(Job) -> Result<(), Fault>;

/// For a map that is computed in float32.
pub(super) fn find(function: Function, job: &Job) -> Option<Shortcut> {
    let mut dtypes = job.inputs.iter().map(|input| input.dtype).chain([job.output.dtype]);
    let is_all_bf16 = dtypes.all(|dtype| dtype == DType::BFloat16);
    Some(match function {
        Function::Exp => exp,
        Function::Add if is_all_bf16 => |job| on_bf16(job, |a, b| a + b),
        Function::Sub if is_all_bf16 => |job| on_bf16(job, |a, b| a - b),
        Function::Mul if is_all_bf16 => |job| on_bf16(job, |a, b| a * b),
        Function::Div if is_all_bf16 => |job| on_bf16(job, |a, b| a / b),
        Function::Add if has_row_numbers(job) => |job| by_rows(job, |a, b| a + b),
        Function::Sub if has_row_numbers(job) => |job| by_rows(job, |a, b| a - b),
        Function::Mul if has_row_numbers(job) => |job| by_rows(job, |a, b| a * b),
        Function::Div if has_row_numbers(job) => |job| by_rows(job, |a, b| a / b),
        _ => return None,
    })
}

fn exp(job: Job) -> Result<(), Fault> {
    elementwise::map(job, |inputs, results| Ok(polynomials::exp_of_all(inputs[0], results)))
}

/// Whether a contiguous array meets one number for each of its long rows, as in `x - mean`.
fn has_row_numbers(job: &Job) -> bool {
    const LENGTHS: Range<usize> = 1 << 8..PARALLEL_WORK;
    let (output, [rows, numbers]) = (&job.output, job.inputs) else { return false };
    numbers.layout.strides.last() == Some(&0)
        && LENGTHS.contains(&dense::row_len(output.layout))
        && [rows.dtype, output.dtype] == [DType::Float32; 2]
        && [rows, numbers].iter().all(|input| input.bytes.is_some())
        && [rows.layout, output.layout].into_iter().all(Layout::is_contiguous)
}

/// Spares laying each number out along its row.
fn by_rows(job: Job, operation: impl Fn(f32, f32) -> f32 + Copy + Sync) -> Result<(), Fault> {
    let (len, layout) = (dense::row_len(job.output.layout), job.inputs[1].layout);
    let values = dense::read::<f32>(job.inputs[0], job.watch)?;
    let numbers = layout.select_dims(0..layout.rank() - 1);
    let numbers = dense::read_view::<f32>(job.inputs[1], &numbers, job.watch)?;
    dense::write_screened_rows(job, (len, 1), &|nth, results: &mut [f32]| {
        let (row, number) = (&values[nth * len..][..len], numbers[nth]);
        Ok(vectorized(
            #[inline(always)]
            move || each_real(&[row], results, move |[value]| operation(value, number)),
        ))
    })
}

/// A bfloat16 is the upper half of a float32. So a word that holds two is taken apart and put
/// together by shifts and masks, and no element has to leave its vector lane.
///
/// `operation` is a single instruction. A NaN that it gives is then one of its operands or the
/// processor's own, whose lower half is zero, and rounding leaves that alone.
fn on_bf16(job: Job, operation: impl Fn(f32, f32) -> f32 + Copy + Sync) -> Result<(), Fault> {
    const UPPER: u32 = 0xffff_0000;
    let of_upper = move |a, b| rounded_for_bf16(operation(f32::from_bits(a), f32::from_bits(b)));
    let of_words = move |a: u32, b: u32| {
        of_upper(a & UPPER, b & UPPER) & UPPER | of_upper(a << 16, b << 16) >> 16
    };
    elementwise::map::<bf16>(job, |inputs, results| {
        let (pairs, odd) = cast_slice_mut::<_, u8>(results).as_chunks_mut::<4>();
        let [(a, odd_a), (b, odd_b)] =
            [0, 1].map(|nth| cast_slice::<_, u8>(inputs[nth]).as_chunks::<4>());
        vectorized(
            #[inline(always)]
            move || {
                for ((slot, &a), &b) in pairs.iter_mut().zip(a).zip(b) {
                    *slot = cast(of_words(cast(a), cast(b)));
                }
            },
        );
        if let [last] = cast_slice_mut::<_, u16>(odd) {
            let [a, b] = [odd_a, odd_b].map(bytemuck::pod_read_unaligned::<u16>);
            *last = of_words(a.into(), b.into()) as u16;
        }
        Ok(Written::Unknown)
    })
}

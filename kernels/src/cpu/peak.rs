//! The greatest size among floats, found on their bits: without its sign, a float orders as an
//! integer does, and NaN comes after infinity.

use std::ops::BitAnd;

use bytemuck::Pod;
use num_traits::Bounded;

use super::simd::vectorized;
use super::{Input, survey};
use crate::DType;
use crate::element::{Element, with_element};

/// NaN if an element is. The parts of a complex number count each on its own.
pub(crate) fn peak(input: Input) -> f64 {
    let once = input.layout.without_repeats();
    let layout = &once.select_dims(once.dims_by_stride().into_iter().rev());
    let peaks =
        survey::in_chunks(&[Input { layout, ..input }], |_, runs| of_run(input.dtype, runs[0]));
    peaks.into_iter().max_by(f64::total_cmp).unwrap_or(0.0)
}

pub(super) fn of_run(dtype: DType, bytes: &[u8]) -> f64 {
    let part = dtype.to_real();
    let bits = match part.size() {
        1 => greatest::<i8>(bytes),
        2 => greatest::<i16>(bytes),
        4 => greatest::<i32>(bytes),
        _ => greatest::<i64>(bytes),
    };
    with_element!(part, T => bytemuck::pod_read_unaligned::<T>(&bits[..size_of::<T>()]).cast::<f64>().abs())
}

/// Gives its bytes, with room for those of any element.
fn greatest<Bits: Pod + Ord + Bounded + BitAnd<Output = Bits>>(bytes: &[u8]) -> [u8; 16] {
    let most = vectorized(
        #[inline(always)]
        || {
            let mut most = Bits::zeroed();
            for &bits in bytemuck::cast_slice::<_, Bits>(bytes) {
                most = most.max(bits & Bits::max_value());
            }
            most
        },
    );
    let mut padded = [0; 16];
    padded[..size_of::<Bits>()].copy_from_slice(bytemuck::bytes_of(&most));
    padded
}

/// False only if no result is further from finite than all the operands at its index are. NaN is
/// further than infinity.
pub fn may_be_less_finite(results: Input, operands: &[Input]) -> bool {
    let is_repeated = |input: &Input| input.layout.strides.contains(&0);
    let matters = |input: &&Input| {
        !input.dtype.is_integral() && (!is_repeated(input) || !peak(**input).is_finite())
    };
    let arrays =
        Vec::from_iter([&results].into_iter().chain(operands.iter().filter(matters)).copied());
    if arrays.iter().any(|array| array.dtype != results.dtype) {
        return true;
    }
    let look = |_, runs: &[&[u8]]| match results.dtype {
        DType::Float16 => rises(runs, half::f16::INFINITY.to_bits() as i16),
        DType::BFloat16 => rises(runs, half::bf16::INFINITY.to_bits() as i16),
        DType::Float32 => rises(runs, f32::INFINITY.to_bits() as i32),
        DType::Float64 => rises(runs, f64::INFINITY.to_bits() as i64),
        _ => true,
    };
    survey::in_chunks(&arrays, look).contains(&true)
}

/// `runs` has the results, and then up to three operands.
fn rises<Bits: Pod + Ord + Bounded + BitAnd<Output = Bits>>(
    runs: &[&[u8]],
    infinity: Bits,
) -> bool {
    let results: &[Bits] = bytemuck::cast_slice(runs[0]);
    let size = |bits: Bits| bits & Bits::max_value();
    let Some(last) = runs[1..].last() else {
        return results.iter().any(|&bits| size(bits) >= infinity);
    };
    let [a, b, c] = [1, 2, 3].map(|nth| bytemuck::cast_slice(runs.get(nth).unwrap_or(last)));
    vectorized(
        #[inline(always)]
        move || {
            let mut found = false;
            for (((&result, &a), &b), &c) in results.iter().zip(a).zip(b).zip(c) {
                let (own, given) = (size(result), size(a).max(size(b)).max(size(c)));
                found |= (own >= infinity) & (given < infinity);
                found |= (own > infinity) & (given <= infinity);
            }
            found
        },
    )
}

/// How many of the floats are zero, of either sign.
pub fn count_zeros(input: Input) -> usize {
    let layout = &input.layout.select_dims(input.layout.dims_by_stride().into_iter().rev());
    let counts =
        survey::in_chunks(&[Input { layout, ..input }], |_, runs| match input.dtype.size() {
            2 => zeros::<i16>(runs[0]),
            4 => zeros::<i32>(runs[0]),
            _ => zeros::<i64>(runs[0]),
        });
    counts.into_iter().sum()
}

fn zeros<Bits: Pod + Eq + Bounded + BitAnd<Output = Bits>>(bytes: &[u8]) -> usize {
    let is_zero = |&bits: &Bits| u16::from(bits & Bits::max_value() == Bits::zeroed());
    // A chunk is short enough for a narrow count, which takes fewer vectors.
    let count: u16 = vectorized(
        #[inline(always)]
        || bytemuck::cast_slice::<_, Bits>(bytes).iter().map(is_zero).sum(),
    );
    count.into()
}

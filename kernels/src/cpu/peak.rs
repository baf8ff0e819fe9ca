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

//! Turning neighbouring elements of one dtype into those of another.

use bytemuck::{cast_slice, cast_slice_mut};

use super::simd::{self, vectorized};
use crate::DType::{self, BFloat16, Bool, Complex128, Float16, Float32, Float64};
use crate::Written;
use crate::element::{self, Element, with_element};

pub(super) fn convert((from, source): (DType, &[u8]), (to, target): (DType, &mut [u8])) -> Written {
    match (from, to) {
        _ if from == to => target.copy_from_slice(source),
        (Float16, Float32) => simd::widen_f16(cast_slice(source), cast_slice_mut(target)),
        (Float32, Float16) => {
            return simd::narrow_to_f16(cast_slice(source), cast_slice_mut(target));
        }
        (BFloat16, Float32) => in_vectors(source, target, |bits: u16| u32::from(bits) << 16),
        (Float32, BFloat16) => in_vectors(source, target, round_to_bf16),
        (Float32, Float64) => in_vectors(source, target, f32::cast::<f64>),
        (Float64, Float32) => in_vectors(source, target, f64::cast::<f32>),
        (Float32, Bool) => in_vectors(source, target, f32::cast::<element::Bool>),
        (Bool, Float32) => in_vectors(source, target, element::Bool::cast::<f32>),
        _ if from.is_half() || (to.is_half() && !matches!(from, Float64 | Complex128)) => {
            through_f32((from, source), (to, target))
        }
        _ => with_element!(from, S => with_element!(to, T => each(source, target, S::cast::<T>))),
    }
    Written::Unknown
}

#[inline(always)]
fn each<S: bytemuck::Pod, T: bytemuck::Pod>(
    source: &[u8],
    target: &mut [u8],
    cast: impl Fn(S) -> T,
) {
    for (slot, &value) in cast_slice_mut(target).iter_mut().zip(cast_slice(source)) {
        *slot = cast(value);
    }
}

fn in_vectors<S: bytemuck::Pod, T: bytemuck::Pod>(
    source: &[u8],
    target: &mut [u8],
    cast: impl Fn(S) -> T,
) {
    vectorized(
        #[inline(always)]
        || each(source, target, cast),
    );
}

/// To the nearest, with ties to even. A NaN stays one.
#[inline(always)]
fn round_to_bf16(value: f32) -> u16 {
    let bits = if value.is_nan() { value.to_bits() | 0x40_0000 } else { rounded_for_bf16(value) };
    (bits >> 16) as u16
}

/// Bits whose upper half is the bfloat16 nearest to a number.
#[inline(always)]
pub(super) fn rounded_for_bf16(number: f32) -> u32 {
    let bits = number.to_bits();
    bits.wrapping_add(0x7fff + (bits >> 16 & 1))
}

/// The 16-bit floats convert so by definition, except from float64, which it would round twice.
fn through_f32((from, source): (DType, &[u8]), (to, target): (DType, &mut [u8])) {
    let mut floats = [0f32; 256];
    let pieces =
        source.chunks(floats.len() * from.size()).zip(target.chunks_mut(floats.len() * to.size()));
    for (source, target) in pieces {
        let floats = cast_slice_mut(&mut floats[..source.len() / from.size()]);
        convert((from, source), (Float32, floats));
        convert((Float32, floats), (to, target));
    }
}

//! Looking for the greatest and the least sizes among floats, on their bits: without its sign, a
//! float orders as an integer does, and NaN comes after infinity.

use std::ops::BitAnd;

use bytemuck::Pod;
use num_traits::Bounded;

use super::simd::vectorized;
use super::{Input, survey};
use crate::DType;
use crate::element::{Element, with_element};

/// The signed integer of a float's size.
trait Bits: Pod + Ord + Bounded + BitAnd<Output = Self> {}

impl<B: Pod + Ord + Bounded + BitAnd<Output = B>> Bits for B {}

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
fn greatest<B: Bits>(bytes: &[u8]) -> [u8; 16] {
    let most = vectorized(
        #[inline(always)]
        || {
            let mut most = B::zeroed();
            for &bits in bytemuck::cast_slice::<_, B>(bytes) {
                most = most.max(bits & B::max_value());
            }
            most
        },
    );
    let mut padded = [0; 16];
    padded[..size_of::<B>()].copy_from_slice(bytemuck::bytes_of(&most));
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
fn rises<B: Bits>(runs: &[&[u8]], infinity: B) -> bool {
    let results: &[B] = bytemuck::cast_slice(runs[0]);
    let size = |bits: B| bits & B::max_value();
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

/// The number of the first float among `results` that is zero where `source` is not.
pub fn first_vanished(source: Input, results: Input) -> Option<usize> {
    let found = survey::in_chunks(&[results, source], |first, runs| {
        let has_zero = match results.dtype.size() {
            2 => has_zero::<i16>(runs[0]),
            4 => has_zero::<i32>(runs[0]),
            _ => has_zero::<i64>(runs[0]),
        };
        // Most chunks have none, and then the source stays unread.
        if !has_zero {
            return None;
        }
        let vanished = match (results.dtype.size(), source.dtype.size()) {
            (2, 2) => vanished::<i16, i16>,
            (2, 4) => vanished::<i16, i32>,
            (2, _) => vanished::<i16, i64>,
            (4, _) => vanished::<i32, i64>,
            _ => vanished::<i64, i64>,
        };
        Some(first + vanished(runs[0], runs[1])?)
    });
    found.into_iter().flatten().next()
}

#[inline(always)]
fn is_zero<B: Bits>(bits: B) -> bool {
    bits & B::max_value() == B::zeroed()
}

fn has_zero<B: Bits>(bytes: &[u8]) -> bool {
    let least = vectorized(
        #[inline(always)]
        || {
            let mut least = B::max_value();
            for &bits in bytemuck::cast_slice::<_, B>(bytes) {
                least = least.min(bits & B::max_value());
            }
            least
        },
    );
    is_zero(least)
}

fn vanished<To: Bits, From: Bits>(results: &[u8], source: &[u8]) -> Option<usize> {
    let pairs =
        bytemuck::cast_slice::<_, To>(results).iter().zip(bytemuck::cast_slice::<_, From>(source));
    let has_vanished = |(&to, &from): (&To, &From)| is_zero(to) & !is_zero(from);
    let has_any = vectorized(
        #[inline(always)]
        || pairs.clone().fold(false, |found, pair| found | has_vanished(pair)),
    );
    has_any.then(|| pairs.clone().position(has_vanished))?
}

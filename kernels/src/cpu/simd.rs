//! Vector instructions that are chosen at run time, so that the binary runs on any processor.
//! Both ways give the same bits.
#![allow(unsafe_code)]

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::number::Number;
use super::panels::Product;

/// Runs `work`, compiled for AVX2 if the processor has it. That reaches only what is inlined, so
/// `work` and its loops must be `#[inline(always)]`.
#[inline(always)]
pub(super) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if x86::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { x86::run(work) };
    }
    work()
}

/// `half` has these conversions too, but makes a call for each vector.
pub(super) fn widen_f16(source: &[f16], target: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if x86::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { x86::widen_f16(source, target) };
    }
    source.convert_to_f32_slice(target);
}

pub(super) fn narrow_to_f16(source: &[f32], target: &mut [f16]) {
    #[cfg(target_arch = "x86_64")]
    if x86::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { x86::narrow_to_f16(source, target) };
    }
    target.convert_from_f32_slice(source);
}

/// Adds rounds of 64 numbers to 32 totals, if the processor can do so without a copy. Each half
/// of each 16 numbers is first added to the other.
pub(super) fn add_f16_pairs(totals: &mut [f32], rounds: &[f16]) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    if x86::is_available() {
        // SAFETY: the processor has the features.
        unsafe { x86::add_f16_pairs(totals.try_into().ok()?, rounds) };
        return Some(());
    }
    let _ = (totals, rounds);
    None
}

/// Gives the product back if the processor has nothing for it. The compiler can vectorize this
/// loop too, but whether it does depends on how it is built, and five times the speed with it.
#[inline(always)]
pub(super) fn add_product<N: Number>(product: Product<N>) -> Option<Product<N>> {
    #[cfg(target_arch = "x86_64")]
    if x86::is_available() {
        use crate::DType::{Float32, Float64};
        match N::DTYPE {
            // SAFETY: the processor has the features.
            Float32 => unsafe { x86::add_f32_product(product.cast()) },
            // SAFETY: the same.
            Float64 => unsafe { x86::add_f64_product(product.cast()) },
            _ => return Some(product),
        }
        return None;
    }
    Some(product)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn transposed(square: [[u32; 4]; 4]) -> [[u32; 4]; 4] {
    let [mut a, mut b, mut c, mut d] = bytemuck::cast(square);
    // SAFETY: every x86-64 has the instructions.
    unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
    bytemuck::cast([a, b, c, d])
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn transposed(square: [[u32; 4]; 4]) -> [[u32; 4]; 4] {
    std::array::from_fn(|row| square.map(|column| column[row]))
}

/// Asks for memory that will be read soon. The processor's own guesses stop at each page.
#[inline(always)]
pub(super) fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has the instruction, and it accesses nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    let _ = bytes;
}

/// Writes an output that is too large for the cache straight to memory, which spares reading it.
/// What it has written must not be read until it is dropped.
pub(super) struct Streamer(());

impl Streamer {
    pub(super) fn pays_for(bytes: usize) -> bool {
        cfg!(target_arch = "x86_64") && bytes >= 6 << 20
    }

    pub(super) fn new() -> Self {
        Self(())
    }

    #[cfg(target_arch = "x86_64")]
    pub(super) fn copy(&self, source: &[u8], target: &mut [u8]) {
        use std::arch::x86_64::{__m128i, _mm_stream_si128};
        let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(target);
        let (first, rest) = source.split_at(head.len());
        head.copy_from_slice(first);
        let (values, last) = rest.as_chunks::<16>();
        for (slot, &value) in vectors.iter_mut().zip(values) {
            // SAFETY: the slot is aligned and ours, and the fence in `drop` precedes other accesses.
            unsafe { _mm_stream_si128(slot, bytemuck::cast(value)) };
        }
        tail.copy_from_slice(last);
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(super) fn copy(&self, source: &[u8], target: &mut [u8]) {
        target.copy_from_slice(source);
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for Streamer {
    fn drop(&mut self) {
        // SAFETY: every x86-64 has the instruction.
        unsafe { std::arch::x86_64::_mm_sfence() };
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::sync::LazyLock;

    use bytemuck::cast;

    use super::{HalfFloatSliceExt, Product, f16};

    #[inline]
    pub(super) fn is_available() -> bool {
        static FOUND: LazyLock<bool> = LazyLock::new(|| {
            is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("fma")
                && is_x86_feature_detected!("f16c")
        });
        *FOUND
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn add_f32_product(product: Product<f32>) {
        product.add_by::<[__m256; 2]>(
            |[a, b], factor, [c, d]| {
                let factor = _mm256_set1_ps(factor);
                [_mm256_fmadd_ps(factor, c, a), _mm256_fmadd_ps(factor, d, b)]
            },
            |[a, b], [c, d]| [_mm256_add_ps(a, c), _mm256_add_ps(b, d)],
        );
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn add_f64_product(product: Product<f64>) {
        product.add_by::<[__m256d; 2]>(
            |[a, b], factor, [c, d]| {
                let factor = _mm256_set1_pd(factor);
                [_mm256_fmadd_pd(factor, c, a), _mm256_fmadd_pd(factor, d, b)]
            },
            |[a, b], [c, d]| [_mm256_add_pd(a, c), _mm256_add_pd(b, d)],
        );
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn widen_f16(source: &[f16], target: &mut [f32]) {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<8>(), target.as_chunks_mut::<8>());
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            *slot = cast(_mm256_cvtph_ps(cast(vector)));
        }
        rest.convert_to_f32_slice(last);
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn add_f16_pairs(totals: &mut [f32; 32], rounds: &[f16]) {
        let mut held: [__m256; 4] = cast(*totals);
        for &round in rounds.as_chunks::<64>().0 {
            for (total, [low, high]) in held.iter_mut().zip(cast::<_, [[__m128i; 2]; 4]>(round)) {
                *total = _mm256_add_ps(
                    *total,
                    _mm256_add_ps(_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)),
                );
            }
        }
        *totals = cast(held);
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn narrow_to_f16(source: &[f32], target: &mut [f16]) {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<8>(), target.as_chunks_mut::<8>());
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            *slot = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(vector)));
        }
        last.convert_from_f32_slice(rest);
    }
}

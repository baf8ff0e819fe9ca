//! Vector instructions that are chosen at run time, so that the binary runs on any processor.
//! Both ways give the same bits.
#![allow(unsafe_code)]

use half::f16;
use half::slice::HalfFloatSliceExt;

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

/// `half` has these conversions too, but makes a call for each vector.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};
    use std::sync::LazyLock;

    use bytemuck::cast;

    use super::{HalfFloatSliceExt, f16};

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
    pub(super) fn narrow_to_f16(source: &[f32], target: &mut [f16]) {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<8>(), target.as_chunks_mut::<8>());
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            *slot = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(vector)));
        }
        last.convert_from_f32_slice(rest);
    }
}

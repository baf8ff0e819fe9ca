//! Loops over float16. `half` has the conversions too, but makes a call for each vector.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Capability;

pub(in crate::cpu) fn widen_f16(source: &[f16], target: &mut [f32]) {
    match Capability::in_use() {
        // SAFETY: the processor has the features.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx2 | Capability::Avx512 => unsafe { x86::widen(source, target) },
        _ => source.convert_to_f32_slice(target),
    }
}

pub(in crate::cpu) fn narrow_to_f16(source: &[f32], target: &mut [f16]) {
    match Capability::in_use() {
        // SAFETY: the processor has the features.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx512 => unsafe { x86::narrow_by_16(source, target) },
        // SAFETY: the same.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx2 => unsafe { x86::narrow(source, target) },
        _ => target.convert_from_f32_slice(source),
    }
}

/// Adds rounds of 64 numbers to 32 totals, if the processor can do so without a copy. Each half
/// of each 16 numbers is first added to the other.
pub(in crate::cpu) fn add_f16_pairs(totals: &mut [f32], rounds: &[f16]) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    if Capability::in_use() >= Capability::Avx2 {
        // SAFETY: the processor has the features.
        unsafe { x86::add_pairs(totals.try_into().ok()?, rounds) };
        return Some(());
    }
    let _ = (totals, rounds);
    None
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{HalfFloatSliceExt, f16};

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn widen(source: &[f16], target: &mut [f32]) {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<8>(), target.as_chunks_mut::<8>());
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            *slot = cast(_mm256_cvtph_ps(cast(vector)));
        }
        rest.convert_to_f32_slice(last);
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn narrow(source: &[f32], target: &mut [f16]) {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<8>(), target.as_chunks_mut::<8>());
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            *slot = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(vector)));
        }
        last.convert_from_f32_slice(rest);
    }

    #[target_feature(enable = "avx512f")]
    pub(super) fn narrow_by_16(source: &[f32], target: &mut [f16]) {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<16>(), target.as_chunks_mut::<16>());
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            *slot = cast(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(vector)));
        }
        narrow(rest, last);
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn add_pairs(totals: &mut [f32; 32], rounds: &[f16]) {
        let mut held: [__m256; 4] = cast(*totals);
        for &round in rounds.as_chunks::<64>().0 {
            for (total, [low, high]) in held.iter_mut().zip(cast::<_, [[__m128i; 2]; 4]>(round)) {
                let pair = _mm256_add_ps(_mm256_cvtph_ps(low), _mm256_cvtph_ps(high));
                *total = _mm256_add_ps(*total, pair);
            }
        }
        *totals = cast(held);
    }
}

//! Loops over float16. `half` has the conversions too, but makes a call for each vector.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Capability;
use crate::Written;

pub(in crate::cpu) fn widen_f16(source: &[f16], target: &mut [f32]) {
    match Capability::in_use() {
        // SAFETY: the processor has the features.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx2 | Capability::Avx512 => unsafe { x86::widen(source, target) },
        _ => source.convert_to_f32_slice(target),
    }
}

pub(in crate::cpu) fn narrow_to_f16(source: &[f32], target: &mut [f16]) -> Written {
    match Capability::in_use() {
        // SAFETY: the processor has the features.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx512 => return unsafe { x86::narrow_by_16(source, target) },
        // SAFETY: the same.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx2 => unsafe { x86::narrow(source, target) },
        _ => target.convert_from_f32_slice(source),
    }
    Written::Unknown
}

/// Sums rounds of 64 numbers to 32 totals, if the processor can do so without a copy. Each half
/// of each 16 numbers is first added to the other, and each `span` of them is summed on its own.
pub(in crate::cpu) fn sum_f16_pairs(halves: &[f16], span: usize) -> Option<[f32; 32]> {
    #[cfg(target_arch = "x86_64")]
    if Capability::in_use() >= Capability::Avx2 {
        // SAFETY: the processor has the features.
        return Some(unsafe { x86::sum_pairs(halves, span) });
    }
    let _ = (halves, span);
    None
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{HalfFloatSliceExt, Written, f16};
    use crate::cpu::simd::prefetch_beyond;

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

    #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
    pub(super) fn narrow_by_16(source: &[f32], target: &mut [f16]) -> Written {
        let ((vectors, rest), (slots, last)) =
            (source.as_chunks::<16>(), target.as_chunks_mut::<16>());
        let (mut greatest, mut vanished) = (_mm256_setzero_si256(), 0);
        for (slot, &vector) in slots.iter_mut().zip(vectors) {
            let halves = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(vector));
            let sizes = _mm256_and_si256(halves, _mm256_set1_epi16(i16::MAX));
            let nonzero = _mm512_test_epi32_mask(cast(vector), _mm512_set1_epi32(i32::MAX));
            vanished |= _mm256_mask_testn_epi16_mask(nonzero, sizes, sizes);
            (*slot, greatest) = (cast(halves), _mm256_max_epi16(greatest, sizes));
        }
        narrow(rest, last);
        let has_vanished = |(from, to): (&f32, &f16)| *from != 0.0 && *to == f16::ZERO;
        if !cast::<_, [f16; 16]>(greatest).iter().chain(&*last).all(|it| it.is_finite()) {
            Written::Unknown
        } else if vanished != 0 || rest.iter().zip(&*last).any(has_vanished) {
            Written::Finite
        } else {
            Written::Intact
        }
    }

    #[target_feature(enable = "avx2,f16c")]
    pub(super) fn sum_pairs(halves: &[f16], span: usize) -> [f32; 32] {
        let mut totals = [_mm256_setzero_ps(); 4];
        for span in halves.chunks(span) {
            let mut sums = [_mm256_setzero_ps(); 4];
            for round in span.as_chunks::<64>().0 {
                prefetch_beyond(round);
                for (sum, [low, high]) in sums.iter_mut().zip(cast::<_, [[__m128i; 2]; 4]>(*round))
                {
                    let pair = _mm256_add_ps(_mm256_cvtph_ps(low), _mm256_cvtph_ps(high));
                    *sum = _mm256_add_ps(*sum, pair);
                }
            }
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total = _mm256_add_ps(*total, sum);
            }
        }
        cast(totals)
    }
}

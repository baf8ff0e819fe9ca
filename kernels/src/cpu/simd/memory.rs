//! Hints to the caches.

use super::Capability;

/// Asks for memory that will be read soon. The processor's own guesses stop at each page.
#[inline(always)]
pub(in crate::cpu) fn prefetch(bytes: &[u8]) {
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
pub(in crate::cpu) struct Streamer(());

impl Streamer {
    /// It does on the EPYCs with AVX2, and on one with AVX-512 it costs up to half of the speed.
    pub(in crate::cpu) fn pays_for(bytes: usize) -> bool {
        bytes >= 6 << 20 && Capability::in_use() == Capability::Avx2
    }

    pub(in crate::cpu) fn new() -> Self {
        Self(())
    }

    #[cfg(target_arch = "x86_64")]
    pub(in crate::cpu) fn copy(&self, source: &[u8], target: &mut [u8]) {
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
    pub(in crate::cpu) fn copy(&self, source: &[u8], target: &mut [u8]) {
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

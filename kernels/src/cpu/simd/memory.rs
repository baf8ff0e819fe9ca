//! Hints to the caches.

use super::Capability;

/// Asks for memory that will be read soon. The processor's own guesses stop at each page.
#[inline(always)]
pub(in crate::cpu) fn prefetch(bytes: &[u8]) {
    prefetch_at(bytes.as_ptr(), bytes.len());
}

/// For a loop that is reading `values`, and will go on past them.
#[inline(always)]
pub(in crate::cpu) fn prefetch_beyond<T>(values: &[T]) {
    const DISTANCE: usize = 4096;
    prefetch_at(values.as_ptr().cast::<u8>().wrapping_add(DISTANCE), size_of_val(values));
}

/// Asks for `count` more elements than `values` has, which the next call will write.
#[inline(always)]
pub(in crate::cpu) fn prefetch_after<T>(values: &[T], count: usize) {
    prefetch_at(values.as_ptr_range().end.cast(), count * size_of::<T>());
}

#[inline(always)]
fn prefetch_at(start: *const u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..len).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has the instruction, and it accesses nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(line).cast()) };
    }
    let _ = (start, len);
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

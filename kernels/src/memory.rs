//! The host's memory for elements. Large blocks are used again, since a new one costs more in page
//! faults than most kernels take.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

use crate::{Fault, budget};

/// From this many words on, a block is worth keeping.
const LARGE: usize = 1 << 14;
const LINE: usize = 64 / size_of::<u64>();
/// From this many words on, a block starts at a cache line, so that no vector lies in two.
const ALIGNED: usize = 1 << 8;
const MAX_SPARE: usize = 64;

/// The oldest comes first.
static SPARE: Mutex<Vec<Vec<u64>>> = Mutex::new(Vec::new());

fn spare() -> MutexGuard<'static, Vec<Vec<u64>>> {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the blocks that wait to be used again back to the system.
pub fn release_spare() {
    spare().clear();
}

/// Gives free pages within the heap back to the system. Until then they count as used.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(crate) fn trim_heap() {
    // SAFETY: it takes no pointer, and touches only memory that has been freed.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn trim_heap() {}

/// A spare block of this size. If there is none, as much is freed, so that keeping blocks never
/// raises the peak.
fn reuse(len: usize) -> Option<Vec<u64>> {
    let mut spare = spare();
    if let Some(at) = spare.iter().rposition(|words| words.len() == len) {
        return Some(spare.remove(at));
    }
    let mut freed = 0;
    while freed < len && !spare.is_empty() {
        freed += spare.remove(0).len();
    }
    None
}

/// An array of `T`. Sizes come from users, so running out of memory is an error and not an abort.
#[derive(Debug)]
pub(crate) struct Block<T> {
    words: Vec<u64>,
    /// How many words are skipped, if it is [`ALIGNED`].
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Block<T> {
    pub(crate) fn zeroed(len: usize) -> Result<Self, Fault> {
        Self::new(len, |used| used.fill(0))
    }

    /// For a caller that writes every element. They hold zeros, or those of an earlier block.
    pub(crate) fn unspecified(len: usize) -> Result<Self, Fault> {
        Self::new(len, |_| {})
    }

    fn new(len: usize, renew: fn(&mut [u64])) -> Result<Self, Fault> {
        let bytes = len.saturating_mul(size_of::<T>());
        let needed = bytes.div_ceil(size_of::<u64>());
        let slack = if needed >= ALIGNED { LINE - 1 } else { 0 };
        let count = needed + slack;
        let words = match (needed >= LARGE).then(|| reuse(count)).flatten() {
            Some(mut words) => {
                renew(&mut words);
                words
            }
            None => {
                budget::check(bytes)?;
                allocate(count).ok_or(Fault::OutOfMemory { bytes })?
            }
        };
        let start = words.as_ptr().align_offset(LINE * size_of::<u64>()).min(slack);
        Ok(Self { words, start, len, element: PhantomData })
    }
}

/// An empty list with room for `len` items.
pub fn list<T>(len: usize) -> Result<Vec<T>, Fault> {
    let (mut items, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    budget::check(bytes)?;
    items.try_reserve_exact(len).map_err(|_| Fault::OutOfMemory { bytes })?;
    prefer_huge_pages(items.spare_capacity_mut());
    Ok(items)
}

fn allocate(count: usize) -> Option<Vec<u64>> {
    // glibc's `calloc` passes over its cache of small blocks, so the compiler must not call it.
    if let Some(zeros) = std::hint::black_box(&[0; 64]).get(..count) {
        return Some(zeros.to_vec());
    }
    let mut words = bytemuck::allocation::try_zeroed_vec(count).ok()?;
    prefer_huge_pages(&mut words);
    Some(words)
}

/// They are quicker to get, and much quicker to give back.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(memory: &mut [T]) {
    const PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(PAGE);
    let len = size_of_val(memory).saturating_sub(skipped) / PAGE * PAGE;
    if len > 0 {
        // SAFETY: the range lies in our own allocation, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}

impl<T> Drop for Block<T> {
    fn drop(&mut self) {
        if self.words.len() >= LARGE {
            let mut spare = spare();
            spare.push(std::mem::take(&mut self.words));
            if spare.len() > MAX_SPARE {
                spare.remove(0);
            }
        }
    }
}

impl<T: Pod> Deref for Block<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(
            &bytemuck::cast_slice::<_, u8>(&self.words[self.start..])[..self.len * size_of::<T>()],
        )
    }
}

impl<T: Pod> DerefMut for Block<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes = bytemuck::cast_slice_mut::<_, u8>(&mut self.words[self.start..]);
        bytemuck::cast_slice_mut(&mut bytes[..self.len * size_of::<T>()])
    }
}

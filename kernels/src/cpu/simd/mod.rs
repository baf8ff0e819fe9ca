//! Vector instructions that are chosen at run time, so that the binary runs on any processor.
//! Every choice gives the same bits.
#![allow(unsafe_code)]

mod halves;
mod memory;
mod products;
mod transpose;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

pub(super) use halves::{narrow_to_f16, sum_f16_pairs, widen_f16};
pub(super) use memory::{Streamer, prefetch, prefetch_after, prefetch_beyond};
pub(super) use products::{add_product, panel_width};
pub(super) use transpose::transpose;

/// A set of vector instructions. Each holds those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capability {
    /// What every processor of the architecture has.
    Default,
    /// With FMA and F16C.
    Avx2,
    /// Its parts F, BW, DQ and VL.
    Avx512,
}

static IN_USE: LazyLock<AtomicU8> = LazyLock::new(|| AtomicU8::new(Capability::detect() as u8));

impl Capability {
    /// Keeps the kernels of the whole process from using more than this.
    pub fn set_as_limit(self) {
        IN_USE.fetch_min(self as u8, Ordering::Relaxed);
    }

    /// What the kernels use. The processor always has it.
    #[inline]
    pub fn in_use() -> Self {
        match IN_USE.load(Ordering::Relaxed) {
            0 => Self::Default,
            1 => Self::Avx2,
            _ => Self::Avx512,
        }
    }

    fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                let is_wide =
                    has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return if is_wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Default
    }
}

/// Runs `work`, compiled for the widest vectors in use. That reaches only what is inlined, so
/// `work` and its loops must be `#[inline(always)]`.
#[inline(always)]
pub(super) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    match Capability::in_use() {
        // SAFETY: the processor has the features.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx512 => unsafe { with_avx512(work) },
        // SAFETY: the same.
        #[cfg(target_arch = "x86_64")]
        Capability::Avx2 => unsafe { with_avx2(work) },
        _ => work(),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

//! The arithmetic of a [`Product`] of floats. The compiler can vectorize that loop too, but whether
//! it does depends on how it is built, and five times the speed with it.

use super::Capability;
use crate::DType::{Float32, Float64};
use crate::cpu::number::Number;
use crate::cpu::panels::{NARROW, Product};

/// How many of a matrix's `columns` go into one panel.
pub(in crate::cpu) fn panel_width<N: Number>(columns: usize) -> usize {
    let lanes = 64 / size_of::<N>();
    match (N::DTYPE, Capability::in_use()) {
        // With four vectors of columns, the totals fill 24 of the 32 registers.
        (Float32 | Float64, Capability::Avx512) => {
            let vectors = columns.div_ceil(lanes);
            lanes * vectors.div_ceil(vectors.div_ceil(4))
        }
        // With two of half the size, they fill 12 of 16.
        (Float32 | Float64, Capability::Avx2) => lanes,
        _ => NARROW,
    }
}

/// Does nothing, and says so, if the panel is [`NARROW`] for lack of anything better.
#[inline(always)]
pub(in crate::cpu) fn add_product<N: Number>(product: &mut Product<N>) -> bool {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the processor has the features.
    unsafe {
        match (N::DTYPE, Capability::in_use()) {
            (Float32, Capability::Avx512) => x86::avx512_f32(product),
            (Float64, Capability::Avx512) => x86::avx512_f64(product),
            (Float32, Capability::Avx2) => x86::avx2_f32(product),
            (Float64, Capability::Avx2) => x86::avx2_f64(product),
            _ => return false,
        }
    }
    let _ = product;
    cfg!(target_arch = "x86_64")
}

/// In each function, `N` is the float of its name.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{Pod, cast};

    use super::{Number, Product};

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn avx2_f32<N: Number>(product: &mut Product<N>) {
        product.add_by::<_, 2>(
            |total, factor, line| _mm256_fmadd_ps(_mm256_set1_ps(cast(factor)), line, total),
            |total, sum| _mm256_add_ps(total, sum),
        );
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn avx2_f64<N: Number>(product: &mut Product<N>) {
        product.add_by::<_, 2>(
            |total, factor, line| _mm256_fmadd_pd(_mm256_set1_pd(cast(factor)), line, total),
            |total, sum| _mm256_add_pd(total, sum),
        );
    }

    #[target_feature(enable = "avx512f")]
    pub(super) fn avx512_f32<N: Number>(product: &mut Product<N>) {
        in_any_width(
            product,
            |total, factor, line| _mm512_fmadd_ps(_mm512_set1_ps(cast(factor)), line, total),
            |total, sum| _mm512_add_ps(total, sum),
        );
    }

    #[target_feature(enable = "avx512f")]
    pub(super) fn avx512_f64<N: Number>(product: &mut Product<N>) {
        in_any_width(
            product,
            |total, factor, line| _mm512_fmadd_pd(_mm512_set1_pd(cast(factor)), line, total),
            |total, sum| _mm512_add_pd(total, sum),
        );
    }

    #[inline(always)]
    fn in_any_width<N: Number, Vector: Pod>(
        product: &mut Product<N>,
        add_product: impl Fn(Vector, N, Vector) -> Vector,
        add: impl Fn(Vector, Vector) -> Vector,
    ) {
        match product.panel.width * size_of::<N>() / size_of::<Vector>() {
            1 => product.add_by::<_, 1>(add_product, add),
            2 => product.add_by::<_, 2>(add_product, add),
            3 => product.add_by::<_, 3>(add_product, add),
            _ => product.add_by::<_, 4>(add_product, add),
        }
    }
}

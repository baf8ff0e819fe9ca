//! The values in memory that nobody wrote.

use crate::{Complex64, DType, Scalar};

/// After this many elements, garbage repeats.
pub(crate) const PERIOD: usize = 1 << 12;

/// What unwritten memory holds: tiny and huge numbers, the same in every run. None is zero,
/// NaN or infinite, which would hide or exaggerate a bug.
pub(crate) fn at(dtype: DType, position: usize) -> Scalar {
    let noise =
        ((position % PERIOD) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let Some(largest) = dtype.float_max() else {
        return Scalar::Int(noise as i64 | 1);
    };
    let fraction = 0.1 + 0.8 * f64::from(noise as u16) / f64::from(u16::MAX);
    let size = if position.is_multiple_of(2) {
        fraction * largest / 16.0
    } else {
        1.0 / (fraction * largest)
    };
    let value = if noise >> 63 == 0 { size } else { -size };
    Scalar::Complex(Complex64::new(value, -value))
}

/// What deterministic mode puts in new memory.
pub(crate) fn deterministic_fill(dtype: DType) -> Scalar {
    match dtype.integer_range() {
        Some((_, greatest)) => Scalar::Int(greatest),
        None => Scalar::Float(f64::NAN),
    }
}

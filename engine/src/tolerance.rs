//! How far apart two numbers are, and when they count as the same.

use crate::{DType, Scalar};

/// An error of up to this many ULP of the result's dtype is ordinary rounding.
pub(crate) const MAX_ULPS: f64 = 64.0;

/// How far apart numbers may be and still count as the same: `atol + rtol * max(|a|, |b|)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// A fraction of the larger size of the two.
    pub rtol: f64,
    /// What is allowed on top, whatever the sizes.
    pub atol: f64,
}

impl Tolerance {
    /// Accepts only equal numbers, and NaN beside NaN.
    pub const EXACT: Self = Self { rtol: 0.0, atol: 0.0 };

    /// NaN is the same as NaN, and an infinity or a bool only as itself.
    pub fn accepts(self, a: Scalar, b: Scalar) -> bool {
        let distance = distance(a, b);
        if let (Scalar::Bool(a), Scalar::Bool(b)) = (a, b) {
            return a == b;
        }
        distance == 0.0
            || (distance.is_finite() && distance <= self.atol + self.rtol * larger_size(a, b))
    }
}

pub(crate) fn larger_size(a: Scalar, b: Scalar) -> f64 {
    a.to_complex().norm().max(b.to_complex().norm())
}

/// Infinite if a part is NaN on one side only.
pub(crate) fn distance(a: Scalar, b: Scalar) -> f64 {
    // A float cannot hold every integer, so whole numbers are subtracted as integers.
    let whole = |value: Scalar| match value {
        Scalar::Int(int) => Some(i128::from(int)),
        Scalar::UInt(int) => Some(i128::from(int)),
        Scalar::Float(float) if float.fract() == 0.0 && float.abs() < u64::MAX as f64 => {
            Some(float as i128)
        }
        _ => None,
    };
    if let (Some(a), Some(b)) = (whole(a), whole(b)) {
        return a.abs_diff(b) as f64;
    }
    let gap = |a: f64, b: f64| match (a.is_nan(), b.is_nan()) {
        (true, true) => 0.0,
        (false, false) if a == b => 0.0,
        (false, false) => a - b,
        _ => f64::INFINITY,
    };
    let (a, b) = (a.to_complex(), b.to_complex());
    match (gap(a.re, b.re), gap(a.im, b.im)) {
        (re, 0.0) => re.abs(),
        (re, im) => re.hypot(im),
    }
}

/// One ULP: the distance between neighbouring floats of `dtype` around `value`.
pub(crate) fn spacing(value: f64, dtype: DType) -> f64 {
    let (bits, least_exponent) = match dtype.to_real() {
        DType::Float16 => (10, -14),
        DType::BFloat16 => (7, -126),
        DType::Float32 => (23, -126),
        _ => (52, -1022),
    };
    let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    2f64.powi(exponent.max(least_exponent)) / 2f64.powi(bits)
}

//! Functions without branches or calls, which the compiler can vectorize. Each is within one ULP of
//! the rounded result. Those in [`super::nearest`] take longer, and come closer.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

use num_traits::Float;

use super::simd::vectorized;
use crate::Written;

/// Adding this rounds to a whole number, which is then in the low bits.
const SHIFT: f32 = 1.5 * (1 << 23) as f32;
/// What the 32-bit constants lack.
const LN_2_REST: f32 = (std::f64::consts::LN_2 - LN_2 as f64) as f32;
const FRAC_PI_2_REST: f32 = (std::f64::consts::FRAC_PI_2 - FRAC_PI_2 as f64) as f32;

/// The highest power's coefficient comes first.
#[inline(always)]
pub(super) fn horner<F: Float, const N: usize>(x: F, coefficients: [F; N]) -> F {
    let mut total = coefficients[0];
    for &coefficient in &coefficients[1..] {
        total = total.mul_add(x, coefficient);
    }
    total
}

/// `e^x` as a factor near 1, and a word with an exponent of 2 in its low bits.
#[inline(always)]
fn split_exp(x: f32) -> (f32, u32) {
    const TAYLOR: [f32; 8] =
        [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let shifted = x.mul_add(LOG2_E, SHIFT);
    let whole = shifted - SHIFT;
    (horner(whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x)), TAYLOR), shifted.to_bits())
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let (factor, whole) = split_exp(x.clamp(-104.0, 89.0));
    // In two steps, as one factor could not reach the subnormal numbers, nor the greatest ones.
    let (exponent, half) = (whole << 23, whole >> 1 << 23);
    let two_to = |exponent: u32| f32::from_bits(exponent.wrapping_add(1f32.to_bits()));
    factor * two_to(half) * two_to(exponent.wrapping_sub(half))
}

/// Up to this size of `x`, `e^x` is a normal number.
const MODERATE: f32 = 87.0;

/// As [`exp`], if `x` is [`MODERATE`].
#[inline(always)]
fn moderate_exp(x: f32) -> f32 {
    let (factor, whole) = split_exp(x);
    f32::from_bits(factor.to_bits().wrapping_add(whole << 23))
}

/// Tries the short way first, which serves for nearly all numbers in practice.
pub(super) fn exp_of_all(values: &[f32], results: &mut [f32]) -> Written {
    const PIECE: usize = 1024;
    vectorized(
        #[inline(always)]
        || {
            let mut written = Written::Finite;
            for (values, results) in values.chunks(PIECE).zip(results.chunks_mut(PIECE)) {
                let mut greatest = 0;
                for (result, &x) in results.iter_mut().zip(values) {
                    greatest = greatest.max(x.abs().to_bits());
                    *result = moderate_exp(x);
                }
                if greatest > MODERATE.to_bits() {
                    written = Written::Unknown;
                    for (result, &x) in results.iter_mut().zip(values) {
                        *result = exp(x);
                    }
                }
            }
            written
        },
    )
}

/// The coefficients are weighted least-squares fits that approach the minimax ones.
#[inline(always)]
pub(super) fn erf(x: f32) -> f32 {
    /// `erf(x) / x - 1` in powers of `x²`, up to 1.
    const NEAR: [f32; 7] =
        [7.889119e-5, -8.020841e-4, 5.189535e-3, -2.6854444e-2, 0.112836, -0.37612626, 0.12837917];
    /// `ln(1 - erf(x))` in powers of `x - 1`, from there to 4, where `erf` rounds to 1.
    const FAR: [f32; 7] = [
        1.6668101e-4,
        -1.7605155e-3,
        9.810682e-3,
        -4.1458644e-2,
        -0.84312755,
        -2.638966,
        -1.8496056,
    ];
    let near = x.mul_add(horner(x * x, NEAR), x);
    let far = 1.0 - moderate_exp(horner(x.abs().min(4.0) - 1.0, FAR));
    if x.abs() >= 1.0 { far.copysign(x) } else { near }
}

/// Of a positive normal number.
#[inline(always)]
pub(super) fn ln(x: f32) -> f32 {
    const ATANH: [f32; 4] = [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0];
    let bits = x.to_bits() as i32;
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let excess = f32::from_bits((bits - (exponent << 23)) as u32) - 1.0;
    let ratio = excess / (excess + 2.0);
    let shortfall = (ratio * ratio).mul_add(-horner(ratio * ratio, ATANH), excess);
    let whole = exponent as f32;
    whole.mul_add(LN_2, whole.mul_add(LN_2_REST, ratio.mul_add(-shortfall, excess)))
}

/// Of an angle within one turn.
#[inline(always)]
pub(super) fn sin_cos(angle: f32) -> (f32, f32) {
    const SINE: [f32; 4] = [1.0 / 362880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
    const COSINE: [f32; 6] = [-1.0 / 3628800.0, 1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];
    let shifted = angle.mul_add(FRAC_2_PI, SHIFT);
    let (quarters, whole) = (shifted.to_bits(), shifted - SHIFT);
    let rest = whole.mul_add(-FRAC_PI_2_REST, whole.mul_add(-FRAC_PI_2, angle));
    let square = rest * rest;
    let (sine, cosine) =
        ((rest * square).mul_add(horner(square, SINE), rest), horner(square, COSINE));
    let (sine, cosine) = if quarters & 1 == 0 { (sine, cosine) } else { (cosine, -sine) };
    if quarters & 2 == 0 { (sine, cosine) } else { (-sine, -cosine) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_within_an_ulp(ours: f32, exact: f64) -> bool {
        let nearest = exact as f32;
        (nearest.next_down()..=nearest.next_up()).contains(&ours)
    }

    #[test]
    fn each_is_within_an_ulp_over_its_range() {
        assert!(exp(f32::NAN).is_nan() && erf(f32::NAN).is_nan());
        assert_eq!([f32::NEG_INFINITY, 0.0, f32::INFINITY].map(exp), [0.0, 1.0, f32::INFINITY]);
        for x in (0..=u32::MAX).step_by(997).map(f32::from_bits).filter(|x| x.is_finite()) {
            let wide = f64::from(x);
            assert!(is_within_an_ulp(exp(x), wide.exp()), "exp({x})");
            assert!(is_within_an_ulp(erf(x), libm::erf(wide)), "erf({x})");
            assert!(x.abs() > MODERATE || moderate_exp(x) == exp(x), "exp({x})");
            assert!(x < f32::MIN_POSITIVE || is_within_an_ulp(ln(x), wide.ln()), "ln({x})");
            if (0.0..6.3).contains(&x) {
                let (sine, cosine) = sin_cos(x);
                assert!(
                    is_within_an_ulp(sine, wide.sin()) && is_within_an_ulp(cosine, wide.cos()),
                    "{x}"
                );
            }
        }
    }
}

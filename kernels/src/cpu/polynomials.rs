//! Functions without branches or calls, which the compiler can vectorize.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2};
use std::ops::{Add, Mul};

/// The highest power's coefficient comes first.
#[inline(always)]
fn horner<F: Copy + Add<Output = F> + Mul<Output = F>, const N: usize>(
    x: F,
    coefficients: [F; N],
) -> F {
    let mut total = coefficients[0];
    for &coefficient in &coefficients[1..] {
        total = total * x + coefficient;
    }
    total
}

/// Within one ULP.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    /// Adding this rounds to a whole number, which is then in the low bits.
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    /// So short that its products with an exponent are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (LN_2 - LN_2_HIGH as f64) as f32;
    const TAYLOR: [f32; 6] = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5];

    let x = x.clamp(-104.0, 89.0);
    let shifted = x * std::f32::consts::LOG2_E + SHIFT;
    let (whole, exponent) =
        (shifted - SHIFT, shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i32);
    let (high, low) = (x - whole * LN_2_HIGH, whole * LN_2_LOW);
    let rest = high - low;
    let power = 1.0 + (high + (rest * rest * horner(rest, TAYLOR) - low));
    // In two steps, as one factor could not reach the subnormal numbers, nor the greatest ones.
    let two_to = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) as u32) << 23);
    power * two_to(exponent >> 1) * two_to(exponent.wrapping_sub(exponent >> 1))
}

/// Of a positive normal number. It is computed in 64 bits, and so nearly always rounded correctly.
#[inline(always)]
pub(super) fn ln(x: f32) -> f32 {
    const ATANH: [f64; 8] =
        [1.0 / 15.0, 1.0 / 13.0, 1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0, 1.0];
    let bits = x.to_bits() as i32;
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let near_one = f64::from(f32::from_bits((bits - (exponent << 23)) as u32));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    (f64::from(exponent) * LN_2 + 2.0 * ratio * horner(ratio * ratio, ATANH)) as f32
}

/// Of an angle within one turn, as precise as [`ln`].
#[inline(always)]
pub(super) fn sin_cos(angle: f32) -> (f32, f32) {
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    const SINE: [f64; 6] =
        [-1.0 / 39916800.0, 1.0 / 362880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    const COSINE: [f64; 7] =
        [1.0 / 479001600.0, -1.0 / 3628800.0, 1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];

    let shifted = angle * FRAC_2_PI as f32 + SHIFT;
    let (quarters, rest) =
        (shifted.to_bits(), f64::from(angle) - f64::from(shifted - SHIFT) * FRAC_PI_2);
    let (sine, cosine) =
        ((rest * horner(rest * rest, SINE)) as f32, horner(rest * rest, COSINE) as f32);
    let (sine, cosine) = if quarters & 1 == 0 { (sine, cosine) } else { (cosine, -sine) };
    if quarters & 2 == 0 { (sine, cosine) } else { (-sine, -cosine) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_within_an_ulp(ours: f32, exact: f64) -> bool {
        let nearest = exact as f32;
        ours == nearest
            || ours
                == if f64::from(nearest) < exact { nearest.next_up() } else { nearest.next_down() }
    }

    #[test]
    fn each_is_within_an_ulp_over_its_range() {
        assert!(exp(f32::NAN).is_nan());
        assert_eq!([f32::NEG_INFINITY, 0.0, f32::INFINITY].map(exp), [0.0, 1.0, f32::INFINITY]);
        for x in (0..=u32::MAX).step_by(997).map(f32::from_bits).filter(|x| x.is_finite()) {
            let wide = f64::from(x);
            assert!(is_within_an_ulp(exp(x), wide.exp()), "exp({x})");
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

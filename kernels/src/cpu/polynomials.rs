//! Functions without branches or calls, which the compiler can vectorize. Each is within one ULP of
//! the rounded result.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

/// Adding this rounds to a whole number, which is then in the low bits.
const SHIFT: f32 = 1.5 * (1 << 23) as f32;
/// What the 32-bit constants lack.
const LN_2_REST: f32 = (std::f64::consts::LN_2 - LN_2 as f64) as f32;
const FRAC_PI_2_REST: f32 = (std::f64::consts::FRAC_PI_2 - FRAC_PI_2 as f64) as f32;

/// The highest power's coefficient comes first.
#[inline(always)]
fn horner<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut total = coefficients[0];
    for &coefficient in &coefficients[1..] {
        total = total.mul_add(x, coefficient);
    }
    total
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    const TAYLOR: [f32; 8] =
        [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let x = x.clamp(-104.0, 89.0);
    let shifted = x.mul_add(LOG2_E, SHIFT);
    let whole = shifted - SHIFT;
    let power = horner(whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x)), TAYLOR);
    // In two steps, as one factor could not reach the subnormal numbers, nor the greatest ones.
    let (exponent, half) = (shifted.to_bits() << 23, shifted.to_bits() >> 1 << 23);
    let two_to = |exponent: u32| f32::from_bits(exponent.wrapping_add(1f32.to_bits()));
    power * two_to(half) * two_to(exponent.wrapping_sub(half))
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

//! Functions of float32 that are worked out in float64, without branches or calls, so that the
//! compiler can vectorize them. Each gives the nearest float32, unless two are all but equally near.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::polynomials::horner;

/// Adding this rounds to a whole number, which is then in the low bits.
const SHIFT: f64 = 1.5 * (1u64 << 52) as f64;

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    /// `(e^r - 1) / r`
    const TAYLOR: [f64; 10] = [
        1.0 / 3628800.0,
        1.0 / 362880.0,
        1.0 / 40320.0,
        1.0 / 5040.0,
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
        1.0,
    ];
    // Beyond 10 it rounds to 1.
    let twice = f64::from(2.0 * x.abs().clamp(0.0, 10.0));
    let shifted = twice.mul_add(LOG2_E, SHIFT);
    let rest = (shifted - SHIFT).mul_add(-LN_2, twice);
    let power = f64::from_bits((shifted.to_bits() << 52).wrapping_add(1f64.to_bits()));
    let expm1 = (rest * horner(rest, TAYLOR)).mul_add(power, power - 1.0);
    ((expm1 / (expm1 + 2.0)) as f32).copysign(x)
}

#[inline(always)]
pub(super) fn ln(x: f32) -> f32 {
    /// `2 atanh(s) / s` in powers of `s²`.
    const ATANH: [f64; 8] =
        [2.0 / 15.0, 2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
    let bits = f64::from(x).to_bits() as i64;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i64) >> 52;
    let mantissa = f64::from_bits(bits.wrapping_sub(exponent << 52) as u64);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let of_mantissa = ratio * horner(ratio * ratio, ATANH);
    let logarithm = f64::from(exponent as i32).mul_add(LN_2, of_mantissa) as f32;
    match x {
        0.0 => f32::NEG_INFINITY,
        ..0.0 => f32::NAN,
        ..f32::INFINITY => logarithm,
        _ => x,
    }
}

#[inline(always)]
pub(super) fn erf(x: f32) -> f32 {
    /// `erf(x) / x` in powers of `x² / 8 - 1`, through the Chebyshev points.
    const FIT: [f64; 21] = [
        1.2874054698224224e-05,
        -3.668360645354812e-05,
        3.2979383818983124e-05,
        -7.246152144638048e-05,
        0.0002951384370466126,
        -0.0006727975797938545,
        0.001277072805758373,
        -0.0025306721064139617,
        0.004861257452313889,
        -0.008629832983801853,
        0.014347216896437105,
        -0.022466263707243098,
        0.03306107366347555,
        -0.045766463466210563,
        0.059886860225133925,
        -0.07472772837517466,
        0.0902089961907006,
        -0.1077104489095233,
        0.13167511686631903,
        -0.1765762332142376,
        0.35353099564340495,
    ];
    // Beyond 4 it rounds to 1.
    let x = f64::from(x.clamp(-4.0, 4.0));
    (x * horner((x * x).mul_add(0.125, -1.0), FIT)) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(ours: fn(f32) -> f32, exact: fn(f64) -> f64) {
        let edges = [0.0, -0.0, 1.0, -1.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY];
        for x in (0..=u32::MAX).step_by(997).map(f32::from_bits).chain(edges) {
            let (found, exact) = (ours(x), exact(x.into()));
            let allowed =
                [1.0 - 1e-10, 1.0 + 1e-10].map(|nudge| ((exact * nudge) as f32).to_bits());
            let is_right = allowed.contains(&found.to_bits()) || (found.is_nan() && exact.is_nan());
            assert!(is_right, "{found} instead of {exact} at {x}");
        }
    }

    #[test]
    fn each_gives_the_nearest_float32() {
        check(tanh, libm::tanh);
        check(ln, libm::log);
        check(erf, libm::erf);
    }
}

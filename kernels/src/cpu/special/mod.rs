//! Functions of real numbers and integers that the standard library lacks.

mod named;
mod orthogonal;

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, PI};

use half::{bf16, f16};
pub(super) use named::apply;
use num_traits::Float;

use super::{nearest, polynomials};
use crate::{DType, Scalar};

#[inline]
pub(super) fn constant<F: Float>(value: f64) -> F {
    F::from(value).unwrap_or(F::nan())
}

#[inline]
pub(super) fn widen<F: Float>(value: F) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

#[inline]
pub(super) fn in_f64<F: Float>(value: F, function: fn(f64) -> f64) -> F {
    constant(function(widen(value)))
}

/// By `single` if `F` is `f32`, and otherwise by `double`.
#[inline(always)]
fn by_width<F: Float>(value: F, single: impl Fn(f32) -> f32, double: fn(f64) -> f64) -> F {
    match value.to_f32().filter(|_| size_of::<F>() == size_of::<f32>()) {
        Some(narrow) => F::from(single(narrow)).unwrap_or(value),
        None => in_f64(value, double),
    }
}

#[inline(always)]
pub(super) fn exp<F: Float>(value: F) -> F {
    by_width(value, polynomials::exp, f64::exp)
}

#[inline(always)]
pub(super) fn ln<F: Float>(value: F) -> F {
    by_width(value, nearest::ln, f64::ln)
}

#[inline(always)]
pub(super) fn tanh<F: Float>(value: F) -> F {
    by_width(value, nearest::tanh, f64::tanh)
}

#[inline(always)]
pub(super) fn erf<F: Float>(value: F) -> F {
    by_width(value, nearest::erf, libm::erf)
}

/// Twice as fast, but may miss the nearest float32.
#[inline(always)]
pub(super) fn quick_erf<F: Float>(value: F) -> F {
    by_width(value, polynomials::erf, libm::erf)
}

/// The `libm` crate gives a number for large negative arguments.
pub(super) fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

/// B(2n) / 2n, from the seventh Bernoulli number to the first.
const SERIES: [f64; 7] = [
    1.0 / 12.0,
    -691.0 / 32760.0,
    1.0 / 132.0,
    -1.0 / 240.0,
    1.0 / 252.0,
    -1.0 / 120.0,
    1.0 / 12.0,
];

/// Steps up to where the asymptotic series is exact to double precision.
pub(super) fn digamma(mut x: f64) -> f64 {
    if x == 0.0 {
        return -x.recip();
    }
    if x < 0.0 {
        let fraction = x.fract();
        return if fraction == 0.0 {
            f64::NAN
        } else {
            digamma(1.0 - x) - PI / (PI * fraction).tan()
        };
    }
    let mut skipped = 0.0;
    while x < 10.0 {
        skipped += x.recip();
        x += 1.0;
    }
    let inverse_square = (x * x).recip();
    let tail = SERIES.iter().fold(0.0, |total, term| (total + term) * inverse_square);
    x.ln() - 0.5 / x - tail - skipped
}

/// As in PyTorch, `pi * x` is rounded to `F`, so that a negative pole is huge and not infinite.
pub(super) fn trigamma<F: Float>(x: F) -> F {
    if x < F::zero() {
        let pi: F = constant(PI);
        return pi * pi / (pi * x).sin().powi(2) - trigamma(F::one() - x);
    }
    constant(polygamma(1, widen(x), None))
}

/// Above order 0, this is a multiple of Hurwitz's zeta function.
pub(super) fn polygamma(order: u64, x: f64, steps: Option<DType>) -> f64 {
    let (power, sign) = (order as f64 + 1.0, if order % 2 == 1 { 1.0 } else { -1.0 });
    let sum = match (order, x) {
        (0, _) => return digamma(x),
        // PyTorch gives NaN, although the limit is zero.
        (2.., f64::INFINITY) => return f64::NAN,
        _ if x <= 0.0 && x == x.floor() => f64::INFINITY,
        // The terms are reflected about zero, so that the work does not grow with the size of `x`.
        _ if x < 0.0 => {
            let gap = -x.fract();
            let both_ways = hurwitz_zeta(power, 1.0 - gap) + sign * hurwitz_zeta(power, gap);
            both_ways - sign * hurwitz_zeta(power, 1.0 - x)
        }
        _ => hurwitz_zeta(power, x),
    };
    sign * libm::tgamma(power) * rounded_to(sum, steps)
}

/// The sum of `(x + k)^-power` over every whole `k` from zero, for a positive `x`. It steps up as
/// `digamma` does, and further for a higher power, whose series converges later.
fn hurwitz_zeta(power: f64, mut x: f64) -> f64 {
    let mut skipped = 0.0;
    while x < 10.0 + 2.0 * power {
        let term = x.powf(-power);
        // The terms of a huge power vanish long before the series would apply.
        if skipped + term == skipped {
            return skipped;
        }
        skipped += term;
        x += 1.0;
    }
    let inverse_square = (x * x).recip();
    let (mut tail, mut weight, mut degree) = (0.0, power * inverse_square, 1.0);
    for term in SERIES.iter().rev() {
        tail += term * weight;
        weight *= (power + degree) / (degree + 1.0) * inverse_square;
        weight *= (power + degree + 1.0) / (degree + 2.0);
        degree += 2.0;
    }
    skipped + x.powf(1.0 - power) * ((power - 1.0).recip() + 0.5 / x + tail)
}

/// Winitzki's estimate, refined by Halley's method.
pub(super) fn erfinv(y: f64) -> f64 {
    const SHAPE: f64 = 0.147;
    let size = y.abs();
    if size >= 1.0 {
        return if size == 1.0 { y * f64::INFINITY } else { f64::NAN };
    }
    let log = (-size * size).ln_1p();
    let centre = 2.0 / (PI * SHAPE) + log / 2.0;
    let mut x = ((centre * centre - log / SHAPE).sqrt() - centre).max(0.0).sqrt();
    for _ in 0..4 {
        let excess = if size < 0.5 { libm::erf(x) - size } else { (1.0 - size) - libm::erfc(x) };
        x -= excess / (FRAC_2_SQRT_PI * (-x * x).exp() + x * excess);
    }
    x.copysign(y)
}

pub(super) fn rounded_to<F: Float>(value: F, dtype: Option<DType>) -> F {
    dtype.map_or(value, |dtype| constant(Scalar::Float(widen(value)).cast(dtype).to_f64()))
}

pub(super) fn logit<F: Float>(p: F, least: F, greatest: F, steps: Option<DType>) -> F {
    let p = match p {
        _ if p < least => least,
        _ if p > greatest => greatest,
        _ => p,
    };
    rounded_to(p / rounded_to(F::one() - p, steps), steps).ln()
}

pub(super) fn log_add_exp<F: Float>(a: F, b: F) -> F {
    if a.is_infinite() && a == b { a } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

pub(super) fn log_add_exp2<F: Float>(a: F, b: F) -> F {
    if a.is_infinite() && a == b {
        return a;
    }
    a.max(b) + (-(a - b).abs()).exp2().ln_1p() * constant(LOG2_E)
}

pub(super) fn ldexp<F: Float>(value: F, exponent: F) -> F {
    constant(libm::ldexp(widen(value), widen(exponent) as i32))
}

pub(super) fn next_after<F: Float>(from: F, towards: F, dtype: DType) -> F {
    let (from, towards) = (widen(from), widen(towards));
    // The bits of a float count its size upwards from zero.
    let step = |bits: u16| if (from < towards) == (from > 0.0) { bits + 1 } else { bits - 1 };
    constant(match dtype {
        DType::Float64 => libm::nextafter(from, towards),
        DType::Float32 => libm::nextafterf(from as f32, towards as f32).into(),
        _ if from.is_nan() || towards.is_nan() => f64::NAN,
        _ if from == towards => towards,
        DType::Float16 if from == 0.0 => f16::from_bits(1).to_f64().copysign(towards),
        DType::Float16 => f16::from_bits(step(f16::from_f64(from).to_bits())).into(),
        _ if from == 0.0 => bf16::from_bits(1).to_f64().copysign(towards),
        _ => bf16::from_bits(step(bf16::from_f64(from).to_bits())).into(),
    })
}

/// Euclid's steps. The result has the sign of the last remainder.
pub(super) fn gcd(mut a: i64, mut b: i64) -> i64 {
    while a != 0 {
        (a, b) = (b.wrapping_rem(a), a);
    }
    b
}

pub(super) fn lcm(a: i64, b: i64) -> i64 {
    a.checked_div(gcd(a, b)).map_or(0, |factor| factor.wrapping_mul(b).wrapping_abs())
}

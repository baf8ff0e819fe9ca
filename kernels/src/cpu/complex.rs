//! Complex functions whose textbook formulas overflow, cancel, or miss the sign of a zero on a
//! branch cut. The inverse ones are Kahan's.
//!
//! Infinities and NaN follow Annex G of C99, and glibc where that leaves a sign open. Each of C's
//! functions is computed in float64 and rounded once, through [`in_double`].

use std::f64::consts::{FRAC_PI_2, LN_2};

use num_complex::{Complex, Complex64};
use num_traits::{Float, Zero};

use super::special::{constant, widen};

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;
/// Beyond this, `exp` overflows, and `cosh` and `sinh` are half of it.
const MAX_EXPONENT: f64 = 709.0;
/// Beyond this, a square comes close to overflowing, and adding 1 changes nothing.
const HUGE: f64 = 1e150;

#[inline]
pub(super) fn in_double<F: Float>(
    z: Complex<F>,
    function: fn(Complex64) -> Complex64,
) -> Complex<F> {
    let result = function(Complex::new(widen(z.re), widen(z.im)));
    Complex::new(constant(result.re), constant(result.im))
}

/// Smith's method, which does not overflow on the way.
pub(super) fn divide<F: Float>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    if b.is_zero() {
        return Complex::new(a.re / F::zero(), a.im / F::zero());
    }
    if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex::new(a.re + a.im * ratio, a.im - a.re * ratio) * (b.re + b.im * ratio).recip()
    } else {
        let ratio = b.re / b.im;
        Complex::new(a.re * ratio + a.im, a.im * ratio - a.re) * (b.im + b.re * ratio).recip()
    }
}

pub(super) fn power<F: Float>(base: Complex<F>, exponent: Complex<F>) -> Complex<F> {
    in_double(product_as_in_c(exponent, in_double(base, ln)), exp)
}

/// In C, a number with an infinite part is infinite whatever its other part is, and stays so in a
/// product whose parts would both be NaN.
fn product_as_in_c<F: Float>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    let product = a * b;
    let terms = [a.re * b.re, a.im * b.im, a.re * b.im, a.im * b.re];
    let is_infinite = |z: Complex<F>| z.re.is_infinite() || z.im.is_infinite();
    let has_infinity = is_infinite(a) || is_infinite(b) || terms.iter().any(|it| it.is_infinite());
    if !(product.re.is_nan() && product.im.is_nan() && has_infinity) {
        return product;
    }
    let direction = |z: Complex<F>| {
        let of_part = |part: F| match part {
            _ if part.is_infinite() => part.signum(),
            _ if part.is_nan() || is_infinite(z) => F::zero().copysign(part),
            _ => part,
        };
        Complex::new(of_part(z.re), of_part(z.im))
    };
    direction(a) * direction(b) * F::infinity()
}

pub(super) fn expm1<F: Float>(z: Complex<F>) -> Complex<F> {
    let half_sine = (z.im * constant(0.5)).sin();
    let re = z.re.exp_m1() * z.im.cos() - half_sine * half_sine * constant(2.0);
    Complex::new(re, z.re.exp() * z.im.sin())
}

/// Goldberg's method, which corrects the logarithm for the rounding of `1 + z`.
pub(super) fn log1p<F: Float>(z: Complex<F>) -> Complex<F> {
    let sum = z + F::one();
    if sum == F::one().into() {
        return z;
    }
    let (logarithm, kept) = (in_double(sum, ln), sum - F::one());
    if kept == z { logarithm } else { logarithm * divide(z, kept) }
}

pub(super) fn log_add_exp<F: Float>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    let (low, high) = if a.re < b.re { (a, b) } else { (b, a) };
    if [a.re, a.im, b.re, b.im].into_iter().any(F::is_nan) {
        Complex::new(F::nan(), F::nan())
    } else if low.re != high.re || low.re.is_finite() {
        log1p(in_double(low - high, exp)) + high
    } else if low.re < F::zero() {
        low
    } else {
        in_double(in_double(low, exp) + in_double(high, exp), ln)
    }
}

pub(super) fn sqrt(z: Complex64) -> Complex64 {
    let Complex { re: x, im: y } = z;
    if y.is_infinite() {
        return Complex::new(INFINITY, y);
    }
    if z.is_zero() {
        return Complex::new(0.0, y);
    }
    let scale = safe_scale(z);
    let large = ((x.abs() * scale + (z * scale).norm()) / 2.0).sqrt() / scale.sqrt();
    let small = y.abs() / (2.0 * large);
    if x >= 0.0 {
        Complex::new(large, small.copysign(y))
    } else {
        Complex::new(small, large.copysign(y))
    }
}

/// A power of four that keeps the magnitude of `z` from overflowing or from losing bits.
fn safe_scale(z: Complex64) -> f64 {
    match z.re.abs().max(z.im.abs()) {
        1e300.. => 0.25,
        ..1e-300 => 4f64.powi(54),
        _ => 1.0,
    }
}

pub(super) fn ln(z: Complex64) -> Complex64 {
    let (large, small) = (z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    let re = if (0.5..2.0).contains(&large) && !z.is_nan() {
        ((large - 1.0) * (large + 1.0) + small * small).ln_1p() / 2.0
    } else {
        let scale = safe_scale(z);
        (z * scale).norm().ln() - scale.ln()
    };
    Complex::new(re, z.arg())
}

pub(super) fn exp(z: Complex64) -> Complex64 {
    let Complex { re: x, im: y } = z;
    if x.is_infinite() && !y.is_finite() {
        return if x > 0.0 { Complex::new(x, NAN) } else { Complex::new(0.0, 0f64.copysign(y)) };
    }
    Complex::new(times_exp(y.cos(), x), times_exp(y.sin(), x))
}

/// `factor * exp(x)`, which overflows only if the product does. A zero stays, whatever `x` is.
fn times_exp(factor: f64, x: f64) -> f64 {
    if factor == 0.0 {
        factor
    } else if x > MAX_EXPONENT {
        let root = (x / 4.0).exp();
        factor * root * root * root * root
    } else {
        factor * x.exp()
    }
}

/// `[a * cosh(x), b * sinh(x)]`, with the care of [`times_exp`].
fn times_cosh_and_sinh(a: f64, b: f64, x: f64) -> [f64; 2] {
    if x.abs() > MAX_EXPONENT || x.is_nan() {
        let b = if x < 0.0 { -b } else { b };
        return [a, b].map(|factor| times_exp(factor, x.abs() - LN_2));
    }
    [a * x.cosh(), b * x.sinh()]
}

pub(super) fn cosh(z: Complex64) -> Complex64 {
    let Complex { re: x, im: y } = z;
    if y.is_finite() {
        let [re, im] = times_cosh_and_sinh(y.cos(), y.sin(), x);
        return Complex::new(re, im);
    }
    Complex::new(if x.is_infinite() { INFINITY } else { NAN }, if x == 0.0 { 0.0 } else { NAN })
}

pub(super) fn sinh(z: Complex64) -> Complex64 {
    let Complex { re: x, im: y } = z;
    if y.is_finite() {
        let [im, re] = times_cosh_and_sinh(y.sin(), y.cos(), x);
        return Complex::new(re, im);
    }
    let re = match x.abs() {
        0.0 => x,
        INFINITY => INFINITY,
        _ => NAN,
    };
    Complex::new(re, NAN)
}

pub(super) fn tanh(z: Complex64) -> Complex64 {
    let Complex { re: x, im: y } = z;
    if !y.is_finite() && x.is_infinite() {
        return Complex::new(x.signum(), 0f64.copysign(y));
    }
    if (!y.is_finite() && x == 0.0) || (x.is_nan() && y == 0.0) {
        return Complex::new(x, if y == 0.0 { y } else { NAN });
    }
    let (sine, cosine) = y.sin_cos();
    if x.abs() > MAX_EXPONENT / 2.0 && y.is_finite() {
        return Complex::new(x.signum(), 4.0 * sine * cosine * (-2.0 * x.abs()).exp());
    }
    Complex::new(x.sinh() * x.cosh(), sine * cosine) / (x.sinh().powi(2) + cosine * cosine)
}

pub(super) fn cos(z: Complex64) -> Complex64 {
    cosh(Complex::new(-z.im, z.re))
}

pub(super) fn sin(z: Complex64) -> Complex64 {
    mirrored(sinh, z)
}

pub(super) fn tan(z: Complex64) -> Complex64 {
    mirrored(tanh, z)
}

pub(super) fn asin(z: Complex64) -> Complex64 {
    if z.re == 0.0 && z.im.is_nan() {
        return z;
    }
    if is_huge(z) {
        return Complex::new(z.re.atan2(z.im.abs()), (ln(z).re + LN_2).copysign(z.im));
    }
    let (below, above) = roots_around(z);
    Complex::new(z.re.atan2((below * above).re), libm::asinh((below.conj() * above).im))
}

pub(super) fn acos(z: Complex64) -> Complex64 {
    if z.re == 0.0 && z.im.is_nan() {
        return Complex::new(FRAC_PI_2, NAN);
    }
    if is_huge(z) {
        return Complex::new(z.im.abs().atan2(z.re), -(ln(z).re + LN_2).copysign(z.im));
    }
    let (below, above) = roots_around(z);
    Complex::new(below.re.atan2(above.re) * 2.0, libm::asinh((above.conj() * below).im))
}

pub(super) fn atan(z: Complex64) -> Complex64 {
    mirrored(atanh, z)
}

pub(super) fn asinh(z: Complex64) -> Complex64 {
    mirrored(asin, z)
}

pub(super) fn acosh(z: Complex64) -> Complex64 {
    let angle = acos(z);
    Complex::new(angle.im.abs(), angle.re.copysign(z.im))
}

pub(super) fn atanh(z: Complex64) -> Complex64 {
    let (x, y) = (z.re.abs(), z.im);
    let (re, im) = if x.is_infinite() || y.is_infinite() {
        (0.0, FRAC_PI_2 * y.signum())
    } else if z.is_nan() {
        (if x == 0.0 { 0.0 } else { NAN }, NAN)
    } else if is_huge(z) {
        let half = (z / 2.0).norm();
        (x / half / half / 4.0, FRAC_PI_2.copysign(y))
    } else {
        let re = if x == 1.0 && y.abs() < HUGE.recip() {
            (LN_2 - y.abs().ln()) / 2.0
        } else {
            (x * 4.0 / ((1.0 - x) * (1.0 - x) + y * y)).ln_1p() / 4.0
        };
        (re, (y + y).atan2((1.0 - x) * (1.0 + x) - y * y) / 2.0)
    };
    Complex::new(re.copysign(z.re), im)
}

/// Whether a part is huge or infinite. The other may be NaN.
fn is_huge(z: Complex64) -> bool {
    z.re.abs() > HUGE || z.im.abs() > HUGE
}

/// `sqrt(1 - z)` and `sqrt(1 + z)`.
fn roots_around(z: Complex64) -> (Complex64, Complex64) {
    (sqrt(-z + 1.0), sqrt(z + 1.0))
}

/// Swapping the parts before and after turns an odd circular function into the hyperbolic one,
/// and back.
fn mirrored(function: fn(Complex64) -> Complex64, z: Complex64) -> Complex64 {
    let swapped = function(Complex::new(z.im, z.re));
    Complex::new(swapped.im, swapped.re)
}

//! The definitions of [`Special`]. Most are those of Cephes, which PyTorch follows too. They are
//! worked out in double precision, and rounded once.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, FRAC_PI_4};

use num_traits::Float;
use spec_math::cephes64 as cephes;

use super::{constant, in_f64, orthogonal, rounded_to, widen};
use crate::Special;
use crate::cpu::map::Runs;

pub(in crate::cpu) fn apply<'a, 'b, F: Float>(
    function: Special,
    runs: Runs<'a, 'b, F>,
) -> Runs<'a, 'b, F> {
    let of_one: fn(F) -> F = match function {
        Special::AiryAi => |a| in_f64(a, airy),
        Special::BesselJ0 => |a| oscillating(a, FRAC_PI_4, cephes::j0),
        Special::BesselJ1 => |a| oscillating(a, 3.0 * FRAC_PI_4, cephes::j1),
        Special::BesselY0 => |a| oscillating(a, FRAC_PI_4, cephes::y0),
        Special::BesselY1 => |a| oscillating(a, 3.0 * FRAC_PI_4, cephes::y1),
        Special::BesselI0 => |a| growing(a, cephes::i0),
        Special::BesselI1 => |a| growing(a, cephes::i1),
        Special::BesselK0 => |a| in_f64(a, cephes::k0),
        Special::BesselK1 => |a| in_f64(a, cephes::k1),
        Special::ScaledBesselI0 => |a| in_f64(a, cephes::i0e),
        Special::ScaledBesselI1 => |a| in_f64(a, cephes::i1e),
        Special::ScaledBesselK0 => |a| in_f64(a, cephes::k0e),
        Special::ScaledBesselK1 => |a| in_f64(a, cephes::k1e),
        Special::SphericalBesselJ0 => |a| in_f64(a, spherical_j0),
        Special::Erfcx => |a| in_f64(a, erfcx),
        Special::LogNdtr => |a| in_f64(a, log_ndtr),
        Special::Ndtri => |a| in_f64(a, cephes::ndtri),
        Special::Entropy(steps) => {
            return runs.real(move |[a]| match a {
                _ if a.is_zero() => F::zero(),
                _ if a < F::zero() => F::neg_infinity(),
                _ => -a * rounded_to(a.ln(), steps),
            });
        }
        Special::XLog1pY(steps) => {
            return runs.real(move |[a, b]| {
                let vanishes = a.is_zero() && !b.is_nan();
                if vanishes { F::zero() } else { a * rounded_to(b.ln_1p(), steps) }
            });
        }
        Special::LowerGamma => return of_two(runs, lower_gamma),
        Special::UpperGamma => return of_two(runs, upper_gamma),
        Special::Zeta => return of_two(runs, zeta),
        Special::Polynomial(family) => {
            return runs.real(move |[a, b]| orthogonal::evaluate(family, a, b));
        }
    };
    runs.real(move |[a]| if a.is_nan() { a } else { of_one(a) })
}

fn of_two<'a, 'b, F: Float>(
    runs: Runs<'a, 'b, F>,
    function: fn(f64, f64) -> f64,
) -> Runs<'a, 'b, F> {
    runs.real(move |[a, b]| constant(function(widen(a), widen(b))))
}

/// Far from zero, `function` is a wave that lags by `lag`. PyTorch rounds the phase of that wave to
/// `F`, which costs a large argument many digits.
fn oscillating<F: Float>(x: F, lag: f64, function: fn(f64) -> f64) -> F {
    if size_of::<F>() == size_of::<f64>() || x.abs() <= constant(5.0) {
        return in_f64(x, function);
    }
    let phase = widen(x.abs() - constant(lag));
    constant(function((phase + lag).copysign(widen(x))))
}

/// PyTorch has `exp(|x|)` as a factor, which overflows a little before the function does.
fn growing<F: Float>(x: F, function: fn(f64) -> f64) -> F {
    let value = in_f64(x, function);
    if x.abs().exp().is_finite() { value } else { value * F::infinity() }
}

fn airy(x: f64) -> f64 {
    if x.is_infinite() { f64::NAN } else { cephes::airy(x).0 }
}

fn spherical_j0(x: f64) -> f64 {
    match x {
        0.0 => 1.0,
        _ if x.is_infinite() => 0.0,
        _ => x.sin() / x,
    }
}

fn erfcx(x: f64) -> f64 {
    if x < -27.0 {
        return f64::INFINITY;
    }
    let square = x * x;
    if x < 25.0 {
        // The exponential magnifies what the rounding of the square has lost.
        return square.exp() * libm::erfc(x) * (1.0 + x.mul_add(x, -square));
    }
    // The asymptotic series, from its eighth term back.
    let series = (1..=7).rev().fold(1.0, |rest, k| 1.0 - (f64::from(k) - 0.5) / square * rest);
    0.5 * FRAC_2_SQRT_PI * series / x
}

fn log_ndtr(x: f64) -> f64 {
    let scaled = x * FRAC_1_SQRT_2;
    if x < -1.0 {
        (0.5 * erfcx(-scaled)).ln() - scaled * scaled
    } else {
        (-0.5 * libm::erfc(scaled)).ln_1p()
    }
}

/// The lower function on the edges of its domain, and beyond them. As in PyTorch, an edge decides
/// even where the other argument is NaN.
fn gamma_limit(order: f64, x: f64) -> Option<f64> {
    Some(match (order, x) {
        _ if order < 0.0 || x < 0.0 => f64::NAN,
        (0.0, _) if x > 0.0 => 1.0,
        (0.0, _) | (f64::INFINITY, f64::INFINITY) => f64::NAN,
        (_, 0.0) | (f64::INFINITY, _) => 0.0,
        (_, f64::INFINITY) => 1.0,
        _ if order.is_nan() || x.is_nan() => f64::NAN,
        _ => return None,
    })
}

fn lower_gamma(order: f64, x: f64) -> f64 {
    gamma_limit(order, x).unwrap_or_else(|| cephes::igam(order, x))
}

fn upper_gamma(order: f64, x: f64) -> f64 {
    gamma_limit(order, x).map_or_else(|| cephes::igamc(order, x), |lower| 1.0 - lower)
}

fn zeta(power: f64, x: f64) -> f64 {
    // PyTorch gives NaN, although the limit is zero.
    if x == f64::INFINITY && power > 1.0 { f64::NAN } else { cephes::zeta(power, x) }
}

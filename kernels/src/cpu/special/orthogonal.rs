//! Orthogonal polynomials, by their recurrences. Each step is rounded to `F`, as in PyTorch, so that
//! they lose digits and overflow in the same places.

use num_traits::Float;

use super::constant;
use crate::{Chebyshev, Polynomial};

/// The fraction of `degree` is dropped. One that is negative, or that no int64 holds, gives zero.
pub(super) fn evaluate<F: Float>(family: Polynomial, x: F, degree: F) -> F {
    let Some(degree) = degree.to_i64().and_then(|degree| u64::try_from(degree).ok()) else {
        return F::zero();
    };
    let (one, two_x) = (F::one(), x + x);
    // PyTorch gives up on Hermite polynomials above this degree.
    let limit = if size_of::<F>() == size_of::<f32>() { 128 } else { 512 };
    match family {
        Polynomial::Chebyshev(kind) => {
            chebyshev(kind, x, degree, if kind == Chebyshev::T { 6 } else { 8 })
        }
        Polynomial::ShiftedChebyshev(kind) => {
            chebyshev(kind, two_x - one, degree, if kind == Chebyshev::W { 4 } else { 6 })
        }
        Polynomial::HermiteH | Polynomial::HermiteHe if degree > limit => F::nan(),
        Polynomial::HermiteH => recur(two_x, degree, |k, [p, q]| two_x * q - (k + k) * p),
        Polynomial::HermiteHe => recur(x, degree, |k, [p, q]| x * q - k * p),
        Polynomial::Laguerre if x.is_zero() => one,
        Polynomial::Laguerre => {
            recur(one - x, degree, |k, [p, q]| ((k + k + (one - x)) * q - k * p) / (k + one))
        }
        Polynomial::Legendre if x.abs() == one => power_of_sign(x, degree),
        Polynomial::Legendre => {
            recur(x, degree, |k, [p, q]| ((k + k + one) * x * q - k * p) / (k + one))
        }
    }
}

/// Starts from 1 and `linear`. `next` is given `k`, and the values of degree `k - 1` and `k`.
fn recur<F: Float>(linear: F, degree: u64, next: impl Fn(F, [F; 2]) -> F) -> F {
    let mut latest = [F::one(), linear];
    for k in 1..degree {
        if latest[1].is_nan() {
            break;
        }
        latest = [latest[1], next(constant(k as f64), latest)];
    }
    latest[degree.min(1) as usize]
}

fn power_of_sign<F: Float>(sign: F, degree: u64) -> F {
    if degree.is_multiple_of(2) { F::one() } else { sign }
}

/// Between -1 and 1, the degrees above `max_steps` take the trigonometric form.
fn chebyshev<F: Float>(kind: Chebyshev, x: F, degree: u64, max_steps: u64) -> F {
    let (one, half, n) = (F::one(), constant::<F>(0.5), constant::<F>(degree as f64));
    if x.abs() == one {
        let size = match (kind, x > F::zero()) {
            (Chebyshev::U, _) => n + one,
            (Chebyshev::V, false) | (Chebyshev::W, true) => n + n + one,
            _ => one,
        };
        return size * power_of_sign(x, degree);
    }
    if x.abs() < one && degree > max_steps {
        let angle = x.acos();
        return match kind {
            Chebyshev::T => (n * angle).cos(),
            Chebyshev::U => ((n + one) * angle).sin() / angle.sin(),
            Chebyshev::V => ((n + half) * angle).cos() / (half * angle).cos(),
            Chebyshev::W => ((n + half) * angle).sin() / (half * angle).sin(),
        };
    }
    let linear = match kind {
        Chebyshev::T => x,
        Chebyshev::U => x + x,
        Chebyshev::V => x + x - one,
        Chebyshev::W => x + x + one,
    };
    recur(linear, degree, |_, [p, q]| (x + x) * q - p)
}

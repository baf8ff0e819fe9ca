//! The definition of each elementwise function, for each kind of number that has one.

use std::cmp::Ordering;
use std::f64::consts::{LN_2, LN_10, PI};

use num_complex::Complex;
use num_traits::{Float, Zero};

use super::activations;
use super::complex::{self, divide, in_double};
use super::map::Runs;
use super::special::{self, constant, in_f64};
use crate::{ByZero, Fault, Function, Rounding};

pub(super) fn apply<'a, 'b, F: Float>(
    function: Function,
    runs: Runs<'a, 'b, F>,
) -> Runs<'a, 'b, F> {
    let (zero, one, pi) = (F::zero(), F::one(), constant::<F>(PI));
    let (ln_2, ln_10) = (constant::<F>(LN_2), constant::<F>(LN_10));
    match function {
        Function::Neg => runs.int(|[a]| a.wrapping_neg()).real(|[a]| -a).complex(|[a]| -a),
        Function::Abs => {
            runs.int(|[a]| a.wrapping_abs()).real(|[a]| a.abs()).complex(|[a]| a.norm().into())
        }
        Function::Sign => runs
            .int(|[a]| a.signum())
            .real(|[a]| if a.is_zero() || a.is_nan() { zero } else { a.signum() })
            .complex(|[a]| if a.is_zero() { Complex::zero() } else { a / a.norm() }),
        Function::Angle => runs.real(|[a]| zero.atan2(a)).complex(|[a]| a.arg().into()),
        Function::Imaginary => runs.complex(|[a]| a.im.into()),
        Function::Reciprocal => runs.real(|[a]| a.recip()).complex(|[a]| divide(one.into(), a)),
        Function::Sqrt => runs.real(|[a]| a.sqrt()).complex(|[a]| in_double(a, complex::sqrt)),
        Function::Rsqrt => runs
            .real(|[a]| a.sqrt().recip())
            .complex(|[a]| divide(one.into(), in_double(a, complex::sqrt))),
        Function::Exp => runs.real(|[a]| special::exp(a)).complex(|[a]| in_double(a, complex::exp)),
        Function::Exp2 => {
            runs.real(|[a]| a.exp2()).complex(|[a]| in_double(a * ln_2, complex::exp))
        }
        Function::Expm1 => runs.real(|[a]| a.exp_m1()).complex(|[a]| complex::expm1(a)),
        Function::Log => runs
            .real(
                #[inline(always)]
                |[a]| special::ln(a),
            )
            .complex(|[a]| in_double(a, complex::ln)),
        Function::Log2 => runs.real(|[a]| a.log2()).complex(|[a]| in_double(a, complex::ln) / ln_2),
        Function::Log10 => {
            runs.real(|[a]| a.log10()).complex(|[a]| in_double(a, complex::ln) / ln_10)
        }
        Function::Log1p => runs.real(|[a]| a.ln_1p()).complex(|[a]| complex::log1p(a)),
        Function::Sin => runs.real(|[a]| a.sin()).complex(|[a]| in_double(a, complex::sin)),
        Function::Cos => runs.real(|[a]| a.cos()).complex(|[a]| in_double(a, complex::cos)),
        Function::Tan => runs.real(|[a]| a.tan()).complex(|[a]| in_double(a, complex::tan)),
        Function::Asin => runs.real(|[a]| a.asin()).complex(|[a]| in_double(a, complex::asin)),
        Function::Acos => runs.real(|[a]| a.acos()).complex(|[a]| in_double(a, complex::acos)),
        Function::Atan => runs.real(|[a]| a.atan()).complex(|[a]| in_double(a, complex::atan)),
        Function::Sinh => runs.real(|[a]| a.sinh()).complex(|[a]| in_double(a, complex::sinh)),
        Function::Cosh => runs.real(|[a]| a.cosh()).complex(|[a]| in_double(a, complex::cosh)),
        Function::Tanh => runs
            .real(
                #[inline(always)]
                |[a]| special::tanh(a),
            )
            .complex(|[a]| in_double(a, complex::tanh)),
        Function::Asinh => {
            runs.real(|[a]| in_f64(a, libm::asinh)).complex(|[a]| in_double(a, complex::asinh))
        }
        Function::Acosh => {
            runs.real(|[a]| in_f64(a, special::acosh)).complex(|[a]| in_double(a, complex::acosh))
        }
        Function::Atanh => {
            runs.real(|[a]| in_f64(a, libm::atanh)).complex(|[a]| in_double(a, complex::atanh))
        }
        Function::Sinc => runs
            .real(|[a]| if a.is_zero() { one } else { (a * pi).sin() / (a * pi) })
            .complex(|[a]| {
                let angle = Complex::from(pi) * a;
                if a.is_zero() { one.into() } else { divide(in_double(angle, complex::sin), angle) }
            }),
        Function::Erf => runs.real(
            #[inline(always)]
            |[a]| special::erf(a),
        ),
        Function::Erfc => runs.real(|[a]| in_f64(a, libm::erfc)),
        Function::Erfinv => runs.real(|[a]| in_f64(a, special::erfinv)),
        Function::LogGamma => runs.real(|[a]| in_f64(a, libm::lgamma)),
        Function::Digamma => runs.real(|[a]| in_f64(a, special::digamma)),
        Function::Polygamma(1, _) => runs.real(|[a]| special::trigamma(a)),
        Function::Polygamma(order, steps) => {
            runs.real(|[a]| constant(special::polygamma(order, special::widen(a), steps)))
        }
        Function::Special(function) => special::apply(function, runs),
        Function::Sigmoid => runs
            .real(move |[a]| (one + special::exp(-a)).recip())
            .complex(|[a]| divide(one.into(), in_double(-a, complex::exp) + one)),
        Function::Logit(steps) => runs.real(|[a, b, c]| special::logit(a, b, c, steps)),
        Function::Activation(activation) => activations::apply(activation, runs),
        Function::Floor => runs.int(|[a]| a).real(|[a]| a.floor()),
        Function::Ceil => runs.int(|[a]| a).real(|[a]| a.ceil()),
        Function::Trunc => runs.int(|[a]| a).real(|[a]| a.trunc()),
        Function::Frac => runs.real(|[a]| a - a.trunc()),
        Function::Round => runs.int(|[a]| a).real(|[a]| round_to_even(a)),
        Function::RoundTo { reciprocal: false } => runs.real(|[a, b]| round_to_even(a / b) * b),
        Function::RoundTo { reciprocal: true } => runs.real(|[a, b]| round_to_even(a * b) / b),
        Function::ReplaceNonFinite { nan, positive, negative } => {
            let replace = |a: F| match a {
                _ if a.is_finite() => a,
                _ if a.is_nan() => constant(nan),
                _ => constant(if a > zero { positive } else { negative }),
            };
            runs.int(|[a]| a)
                .real(|[a]| replace(a))
                .complex(|[a]| Complex::new(replace(a.re), replace(a.im)))
        }
        Function::SignBit => runs.int_test(|[a]| a < 0).real_test(|[a]| a.is_sign_negative()),
        Function::IsReal => runs.int(|[_]| 1).real(|[_]| one).complex_test(|[a]| a.im.is_zero()),
        Function::IsNan => runs
            .int(|[_]| 0)
            .real_test(|[a]| a.is_nan())
            .complex_test(|[a]| a.re.is_nan() || a.im.is_nan()),
        Function::IsInf => runs
            .int(|[_]| 0)
            .real_test(|[a]| a.is_infinite())
            .complex_test(|[a]| a.re.is_infinite() || a.im.is_infinite()),
        Function::IsFinite => runs
            .int(|[_]| 1)
            .real_test(|[a]| a.is_finite())
            .complex_test(|[a]| a.re.is_finite() && a.im.is_finite()),
        Function::Not => {
            runs.int_test(|[a]| a == 0).real_test(|[a]| a.is_zero()).complex_test(|[a]| a.is_zero())
        }
        Function::BitNot => runs.int(|[a]| !a),
        Function::Add => {
            runs.int(|[a, b]| a.wrapping_add(b)).real(|[a, b]| a + b).complex(|[a, b]| a + b)
        }
        Function::Sub => {
            runs.int(|[a, b]| a.wrapping_sub(b)).real(|[a, b]| a - b).complex(|[a, b]| a - b)
        }
        Function::AddScaled => runs
            .int(|[a, b, c]| a.wrapping_add(b.wrapping_mul(c)))
            .real(|[a, b, c]| b.mul_add(c, a))
            .complex(|[a, b, c]| a + b * c),
        Function::Mul => {
            runs.int(|[a, b]| a.wrapping_mul(b)).real(|[a, b]| a * b).complex(|[a, b]| a * b)
        }
        Function::Div => runs.real(|[a, b]| a / b).complex(|[a, b]| divide(a, b)),
        Function::Quotient(rounding, by_zero) => runs
            .try_int(|[a, b]| Ok(integer_division(a, b, rounding, by_zero)?.0))
            .real(|[a, b]| real_quotient(a, b, rounding)),
        Function::Remainder(rounding, by_zero) => runs
            .try_int(|[a, b]| Ok(integer_division(a, b, rounding, by_zero)?.1))
            .real(|[a, b]| real_remainder(a, b, rounding)),
        Function::Pow => runs
            .int(|[a, b]| integer_power(a, b))
            .real(|[a, b]| a.powf(b))
            .complex(|[a, b]| complex::power(a, b)),
        Function::Atan2 => runs.real(|[a, b]| a.atan2(b)),
        Function::Hypot => runs.real(|[a, b]| a.hypot(b)),
        Function::CopySign => runs.real(|[a, b]| a.copysign(b)),
        Function::NextAfter(dtype) => runs.real(|[a, b]| special::next_after(a, b, dtype)),
        Function::Ldexp => runs.real(|[a, b]| special::ldexp(a, b)),
        Function::Mantissa => runs.real(|[a]| in_f64(a, |a| libm::frexp(a).0)),
        Function::Exponent => runs.real(|[a]| in_f64(a, |a| libm::frexp(a).1.into())),
        Function::XLogY(steps) => runs.real(|[a, b]| {
            if a.is_zero() && !b.is_nan() {
                zero
            } else {
                a * special::rounded_to(special::ln(b), steps)
            }
        }),
        Function::LogAddExp => runs
            .real(|[a, b]| special::log_add_exp(a, b))
            .complex(|[a, b]| complex::log_add_exp(a, b)),
        Function::ExpBelow => runs.real(
            #[inline(always)]
            |[a, b, c]| special::exp(a * c - b),
        ),
        Function::LogAddExp2 => runs.real(|[a, b]| special::log_add_exp2(a, b)),
        Function::Heaviside => {
            runs.int(|[a, b]| if a == 0 { b } else { (a > 0).into() }).real(|[a, b]| {
                if a.is_zero() {
                    b
                } else if a > zero {
                    one
                } else {
                    zero
                }
            })
        }
        Function::Gcd => runs.int(|[a, b]| special::gcd(a, b)),
        Function::Lcm => runs.int(|[a, b]| special::lcm(a, b)),
        // Starting from the nearer end makes both ends exact.
        Function::Lerp => runs
            .real(|[a, b, c]| {
                if c.abs() < constant(0.5) {
                    c.mul_add(b - a, a)
                } else {
                    (c - one).mul_add(b - a, b)
                }
            })
            .complex(|[a, b, c]| {
                if c.norm() < constant(0.5) { a + c * (b - a) } else { b + (c - one) * (b - a) }
            }),
        Function::Cartesian => runs.complex(|[a, b]| Complex::new(a.re, b.re)),
        Function::Polar => runs.complex(|[a, b]| Complex::from_polar(a.re, b.re)),
        Function::Maximum => runs.int(|[a, b]| a.max(b)).real(|[a, b]| maximum(a, b)),
        Function::Minimum => runs.int(|[a, b]| a.min(b)).real(|[a, b]| minimum(a, b)),
        Function::MaximumNumber => runs.int(|[a, b]| a.max(b)).real(|[a, b]| a.max(b)),
        Function::MinimumNumber => runs.int(|[a, b]| a.min(b)).real(|[a, b]| a.min(b)),
        Function::Clamp { keep_nan } => runs
            .int(|[a, b, c]| a.max(b).min(c))
            .real(|[a, b, c]| minimum(if keep_nan { maximum(a, b) } else { a.max(b) }, c)),
        Function::IsClose { rtol, atol, equal_nan } => {
            let [rtol, atol] = [rtol, atol].map(constant::<F>);
            runs.real_test(move |[a, b]| {
                let is_near = (a - b).is_finite() & ((a - b).abs() <= (b * rtol).abs() + atol);
                is_near | (a == b) | (equal_nan & a.is_nan() & b.is_nan())
            })
        }
        Function::Equal => {
            runs.int_test(|[a, b]| a == b).real_test(|[a, b]| a == b).complex_test(|[a, b]| a == b)
        }
        Function::NotEqual => {
            runs.int_test(|[a, b]| a != b).real_test(|[a, b]| a != b).complex_test(|[a, b]| a != b)
        }
        Function::Less => runs.int_test(|[a, b]| a < b).real_test(|[a, b]| a < b),
        Function::LessEqual => runs.int_test(|[a, b]| a <= b).real_test(|[a, b]| a <= b),
        Function::Greater => runs.int_test(|[a, b]| a > b).real_test(|[a, b]| a > b),
        Function::GreaterEqual => runs.int_test(|[a, b]| a >= b).real_test(|[a, b]| a >= b),
        Function::And => logical(runs, |a, b| a && b),
        Function::Or => logical(runs, |a, b| a || b),
        Function::Xor => logical(runs, |a, b| a != b),
        Function::ShiftLeft => runs.int(|[a, b]| if (0..64).contains(&b) { a << b } else { 0 }),
        Function::ShiftRight => runs.int(|[a, b]| a >> if (0..64).contains(&b) { b } else { 63 }),
        Function::BitAnd => runs.int(|[a, b]| a & b),
        Function::BitOr => runs.int(|[a, b]| a | b),
        Function::BitXor => runs.int(|[a, b]| a ^ b),
        Function::Select => runs
            .int(|[a, b, c]| if a == 0 { c } else { b })
            .real(|[a, b, c]| if a.is_zero() { c } else { b })
            .complex(|[a, b, c]| if a.is_zero() { c } else { b }),
    }
}

fn logical<'a, 'b, F: Float>(
    runs: Runs<'a, 'b, F>,
    connective: impl Fn(bool, bool) -> bool,
) -> Runs<'a, 'b, F> {
    runs.int_test(|[a, b]| connective(a != 0, b != 0))
        .real_test(|[a, b]| connective(!a.is_zero(), !b.is_zero()))
        .complex_test(|[a, b]| connective(!a.is_zero(), !b.is_zero()))
}

pub(super) fn maximum<F: Float>(a: F, b: F) -> F {
    if b > a || b.is_nan() { b } else { a }
}

pub(super) fn minimum<F: Float>(a: F, b: F) -> F {
    if b < a || b.is_nan() { b } else { a }
}

fn round_to_even<F: Float>(value: F) -> F {
    let two = F::one() + F::one();
    let is_tie = value.fract().abs() * two == F::one();
    if is_tie { (value / two).round() * two } else { value.round() }
}

/// The quotient and the remainder.
fn integer_division(
    a: i64,
    b: i64,
    rounding: Rounding,
    by_zero: ByZero,
) -> Result<(i64, i64), Fault> {
    if b == 0 {
        let result = match (by_zero, a.cmp(&0)) {
            (ByZero::Fault, _) => return Err(Fault::DivisionByZero),
            (ByZero::Dividend, _) => a,
            (ByZero::BySign { negative, .. }, Ordering::Less) => negative,
            (ByZero::BySign { zero, .. }, Ordering::Equal) => zero,
            (ByZero::BySign { positive, .. }, Ordering::Greater) => positive,
        };
        return Ok((result, result));
    }
    let (quotient, remainder) = (a.wrapping_div(b), a.wrapping_rem(b));
    if rounding == Rounding::Floor && remainder != 0 && (remainder < 0) != (b < 0) {
        return Ok((quotient - 1, remainder + b));
    }
    Ok((quotient, remainder))
}

fn real_remainder<F: Float>(a: F, b: F, rounding: Rounding) -> F {
    let remainder = a % b;
    let wrong_sign = !remainder.is_zero() && (remainder < F::zero()) != (b < F::zero());
    if rounding == Rounding::Floor && wrong_sign { remainder + b } else { remainder }
}

fn real_quotient<F: Float>(a: F, b: F, rounding: Rounding) -> F {
    if rounding == Rounding::Trunc || b.is_zero() {
        return (a / b).trunc();
    }
    // Taking the exact remainder off first keeps `a / b` from rounding up to a whole number.
    let remainder = a % b;
    let mut quotient = (a - remainder) / b;
    if !remainder.is_zero() && (remainder < F::zero()) != (b < F::zero()) {
        quotient = quotient - F::one();
    }
    if quotient.is_zero() {
        return F::zero().copysign(a / b);
    }
    let floor = quotient.floor();
    if quotient - floor > floor + F::one() - quotient { floor + F::one() } else { floor }
}

fn integer_power(base: i64, exponent: i64) -> i64 {
    match (base, exponent) {
        (-1 | 1, _) => {
            if exponent % 2 == 0 {
                1
            } else {
                base
            }
        }
        (_, ..0) => 0,
        // `wrapping_pow` takes 32 bits of the exponent at a time.
        _ => {
            let high =
                base.wrapping_pow(1 << 31).wrapping_pow(2).wrapping_pow((exponent >> 32) as u32);
            high.wrapping_mul(base.wrapping_pow(exponent as u32))
        }
    }
}

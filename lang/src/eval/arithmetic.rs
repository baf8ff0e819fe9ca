//! Python's arithmetic on numbers.

use ruff_python_ast::Operator;
use tsr_engine::Complex64;

use crate::error::{Error, Result, exception, raise};
use crate::value::Value;

pub(crate) fn too_large() -> Error {
    Error::unsupported("integers beyond 128 bits")
}

fn by_zero() -> Error {
    exception!(ZeroDivisionError, "division by zero")
}

/// `None` unless both are numbers that the operator takes.
pub(super) fn numbers(op: Operator, left: &Value, right: &Value) -> Result<Option<Value>> {
    if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
        let is_logic = matches!((left, right), (Value::Bool(_), Value::Bool(_)))
            && matches!(op, Operator::BitAnd | Operator::BitOr | Operator::BitXor);
        return Ok(integers(op, a, b)?.map(|result| {
            if is_logic { Value::Bool(result.as_int() != Some(0)) } else { result }
        }));
    }
    if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
        return floats(op, a, b);
    }
    left.as_complex().zip(right.as_complex()).map_or(Ok(None), |(a, b)| complexes(op, a, b))
}

fn integers(op: Operator, a: i128, b: i128) -> Result<Option<Value>> {
    let borrows = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
    let result = match op {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv | Operator::Mod if b == 0 => return Err(by_zero()),
        Operator::FloorDiv => a.checked_div(b).map(|quotient| quotient - i128::from(borrows())),
        Operator::Mod => Some(a.wrapping_rem(b) + if borrows() { b } else { 0 }),
        Operator::Pow if b >= 0 => {
            u32::try_from(b).ok().and_then(|exponent| a.checked_pow(exponent))
        }
        Operator::Div | Operator::Pow => return floats(op, a as f64, b as f64),
        Operator::LShift | Operator::RShift if b < 0 => {
            raise!(ValueError, "the shift count is negative")
        }
        Operator::LShift => {
            2i128.checked_pow(b.min(200) as u32).and_then(|factor| a.checked_mul(factor))
        }
        Operator::RShift => Some(a >> b.min(127)),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::MatMult => return Ok(None),
    };
    Ok(Some(Value::Int(result.ok_or_else(too_large)?)))
}

fn floats(op: Operator, a: f64, b: f64) -> Result<Option<Value>> {
    let borrows = || a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
    Ok(Some(Value::Float(match op {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mult => a * b,
        Operator::Div | Operator::FloorDiv | Operator::Mod if b == 0.0 => return Err(by_zero()),
        Operator::Div => a / b,
        Operator::FloorDiv => (((a - a % b) / b).round() - f64::from(borrows())).copysign(a / b),
        Operator::Mod if borrows() => a % b + b,
        Operator::Mod => (a % b).copysign(b),
        Operator::Pow if a == 0.0 && b < 0.0 && b.is_finite() => return Err(by_zero()),
        Operator::Pow if !a.is_finite() || !b.is_finite() => a.powf(b),
        Operator::Pow if a < 0.0 && b.fract() != 0.0 => return complexes(op, a.into(), b.into()),
        Operator::Pow if a.powf(b).is_infinite() => {
            raise!(OverflowError, "the power is too large for a float")
        }
        Operator::Pow => a.powf(b),
        _ => return Ok(None),
    })))
}

fn complexes(op: Operator, a: Complex64, b: Complex64) -> Result<Option<Value>> {
    let zero = Complex64::default();
    Ok(Some(Value::Complex(match op {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mult => a * b,
        Operator::Div if b == zero => return Err(by_zero()),
        Operator::Div => quotient(a, b),
        Operator::Pow if a == zero && (b.re < 0.0 || b.im != 0.0) => return Err(by_zero()),
        Operator::Pow if b.im == 0.0 && b.re.fract() == 0.0 && b.re.abs() <= 100.0 => {
            a.powi(b.re as i32)
        }
        Operator::Pow if b.im == 0.0 => a.powf(b.re),
        Operator::Pow => a.powc(b),
        _ => return Ok(None),
    })))
}

/// Smith's method, as in CPython: squaring the parts of `b` would overflow, and round differently.
fn quotient(a: Complex64, b: Complex64) -> Complex64 {
    if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex64::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex64::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im)
    }
}

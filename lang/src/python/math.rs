//! `math`, and the methods of numbers.

use std::f64::consts;

use ruff_python_ast::Operator;

use crate::error::{Error, Result, raise};
use crate::eval::{Interpreter, float_to_int};
use crate::value::{Bound, Module, Native, Value};

pub(crate) static MATH: Module = Module {
    functions: FUNCTIONS,
    values: |_| {
        let constants = [
            ("pi", consts::PI),
            ("tau", consts::TAU),
            ("e", consts::E),
            ("inf", f64::INFINITY),
            ("nan", f64::NAN),
        ];
        constants.map(|(name, value)| (name, Value::Float(value))).into()
    },
    source: &[include_str!("../../library/math.py")],
    ..Module::new("math", "Python's mathematical functions.")
};

static FUNCTIONS: &[Native] = &[
    Native::new("sqrt", "x", |this, args| real(this, &args["x"], f64::sqrt)),
    Native::new("exp", "x", |this, args| real(this, &args["x"], f64::exp)),
    Native::new("log", "x, base=...", |this, args| {
        let log = real(this, &args["x"], f64::ln)?;
        let Some(base) = args.given("base") else { return Ok(log) };
        let unit = real(this, base, f64::ln)?;
        this.binary(Operator::Div, &log, &unit)
    }),
    Native::new("log2", "x", |this, args| real(this, &args["x"], f64::log2)),
    Native::new("log10", "x", |this, args| real(this, &args["x"], f64::log10)),
    Native::new("sin", "x", |this, args| real(this, &args["x"], f64::sin)),
    Native::new("cos", "x", |this, args| real(this, &args["x"], f64::cos)),
    Native::new("tan", "x", |this, args| real(this, &args["x"], f64::tan)),
    Native::new("asin", "x", |this, args| real(this, &args["x"], f64::asin)),
    Native::new("acos", "x", |this, args| real(this, &args["x"], f64::acos)),
    Native::new("atan", "x", |this, args| real(this, &args["x"], f64::atan)),
    Native::new("sinh", "x", |this, args| real(this, &args["x"], f64::sinh)),
    Native::new("cosh", "x", |this, args| real(this, &args["x"], f64::cosh)),
    Native::new("log1p", "x", |this, args| real(this, &args["x"], f64::ln_1p)),
    Native::new("expm1", "x", |this, args| real(this, &args["x"], f64::exp_m1)),
    Native::new("radians", "x", |this, args| Ok(this.float(&args["x"])?.to_radians().into())),
    Native::new("degrees", "x", |this, args| Ok(this.float(&args["x"])?.to_degrees().into())),
    Native::new("atan2", "x, y", |this, args| {
        Ok(this.float(&args["x"])?.atan2(this.float(&args["y"])?).into())
    }),
    Native::new("hypot", "x, y, *more", |this, args| {
        if !args.rest("more").is_empty() {
            return Err(Error::unsupported("`math.hypot` of more than two values"));
        }
        Ok(this.float(&args["x"])?.hypot(this.float(&args["y"])?).into())
    }),
    Native::new("copysign", "x, y", |this, args| {
        Ok(this.float(&args["x"])?.copysign(this.float(&args["y"])?).into())
    }),
    Native::new("tanh", "x", |this, args| real(this, &args["x"], f64::tanh)),
    Native::new("fabs", "x", |this, args| real(this, &args["x"], f64::abs)),
    Native::new("floor", "x", |this, args| whole(this, args, "__floor__", f64::floor)),
    Native::new("ceil", "x", |this, args| whole(this, args, "__ceil__", f64::ceil)),
    Native::new("trunc", "x", |this, args| whole(this, args, "__trunc__", f64::trunc)),
    Native::new("isnan", "x", |this, args| Ok(this.float(&args["x"])?.is_nan().into())),
    Native::new("isinf", "x", |this, args| Ok(this.float(&args["x"])?.is_infinite().into())),
    Native::new("isfinite", "x", |this, args| Ok(this.float(&args["x"])?.is_finite().into())),
    Native::new("isclose", "a, b, *, rel_tol=1e-09, abs_tol=0.0", |this, args| {
        let (a, b) = (this.float(&args["a"])?, this.float(&args["b"])?);
        let allowed = (this.float(&args["rel_tol"])? * a.abs().max(b.abs()))
            .max(this.float(&args["abs_tol"])?);
        Ok((a == b || ((a - b).is_finite() && (a - b).abs() <= allowed)).into())
    }),
    Native::new("prod", "iterable, *, start=1", |this, args| {
        this.fold(Operator::Mult, &args["start"], &args["iterable"])
    }),
];

/// Python raises where C answers with NaN or an infinity.
fn real(this: &mut Interpreter, value: &Value, function: fn(f64) -> f64) -> Result<Value> {
    let x = this.float(value)?;
    let is_pole = x == 0.0 || x == -1.0;
    match function(x) {
        y if (y.is_nan() && !x.is_nan()) || (y.is_infinite() && is_pole) => {
            raise!(ValueError, "{x} is outside this function's domain")
        }
        y if y.is_infinite() && x.is_finite() => {
            raise!(OverflowError, "the result is too large for a float")
        }
        y => Ok(y.into()),
    }
}

fn whole(
    this: &mut Interpreter,
    args: &Bound,
    method: &str,
    round: fn(f64) -> f64,
) -> Result<Value> {
    if let Some(own) = this.call_special(&args["x"], method, [])? {
        return Ok(own);
    }
    match args["x"].as_int() {
        Some(int) => Ok(int.into()),
        None => float_to_int(round(this.float(&args["x"])?)),
    }
}

pub(crate) static INT_METHODS: &[Native] = &[Native::new("bit_length", "self", |_, args| {
    let size = args["self"].as_int().unwrap_or_default().unsigned_abs();
    Ok(Value::Int((u128::BITS - size.leading_zeros()).into()))
})];

pub(crate) static FLOAT_METHODS: &[Native] = &[Native::new("is_integer", "self", |this, args| {
    Ok((this.float(&args["self"])?.fract() == 0.0).into())
})];

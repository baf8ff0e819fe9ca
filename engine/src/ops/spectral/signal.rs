//! `torch.signal.windows`. Unlike the windows of `torch` itself, they are symmetric by default.

use std::f64::consts::{PI, SQRT_2, TAU};

use super::{counting, ones};
use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Args, Context, DType, Dims, Result, Value, args, op};

macro_rules! window {
    ($name:literal, $parameters:literal, $shape:expr, $help:literal) => {
        Op::composite(
            $name,
            &[concat!("M: int, *, ", $parameters, "sym: bool|int = True, **options")],
            |cx, call| Window::of(call).and_then(|it| it.finish(cx, $shape)),
        )
        .key(concat!("windows_", $name))
        .forms(&[Function])
        .namespaces(&[Namespace::WINDOWS])
        .autocast(Cast::Steps)
        .help($help)
    };
}

pub(super) static OPS: &[Op] = &[
    window!("bartlett", "", triangle, "A triangle that starts at zero."),
    window!(
        "blackman",
        "",
        |it| cosines(it, &[0.42, 0.5, 0.08]),
        "A window of three cosine terms."
    ),
    window!("cosine", "", arch, "One arch of a sine."),
    window!(
        "exponential",
        "center: float = None, tau: float = 1.0, ",
        exponential,
        "exp(-|n - center| / tau)."
    ),
    window!("gaussian", "std: float = 1.0, ", gaussian, "A bell curve with this deviation."),
    window!(
        "general_cosine",
        "a: floats, ",
        general_cosine,
        "A sum of cosines with the weights a."
    ),
    window!(
        "general_hamming",
        "alpha: float = 0.54, ",
        |it| raised_cosine(it, it.call.get("alpha")),
        "alpha - (1 - alpha) * cos over one turn."
    ),
    window!("hamming", "", |it| raised_cosine(it, 0.54), "A raised cosine that starts at 0.08."),
    window!("hann", "", |it| raised_cosine(it, 0.5), "A raised cosine that starts at zero."),
    window!(
        "kaiser",
        "beta: float = 12.0, ",
        kaiser,
        "A window made of i0, which a greater beta narrows."
    ),
    window!(
        "nuttall",
        "",
        |it| cosines(it, &[0.3635819, 0.4891775, 0.1365995, 0.0106411]),
        "Nuttall's window of four cosine terms."
    ),
];

struct Window<'a> {
    call: &'a Call,
    len: i64,
    /// The place of the last sample.
    last: f64,
    /// The place at which it ends. Unless it is symmetric, it stops one short of that.
    end: f64,
    dtype: DType,
}

impl<'a> Window<'a> {
    fn of(call: &'a Call) -> Result<Self> {
        let len: i64 = call.get("M");
        let dtype = call.optional("dtype").unwrap_or(call.default_float());
        ensure!(len >= 0, Value, "the length of a window cannot be negative, and is {len}");
        let is_wide = matches!(dtype, DType::Float32 | DType::Float64);
        ensure!(is_wide, Value, "{} makes only float32 and float64, not {dtype}", call.entry);
        let last = (len - 1) as f64;
        let end = if call.get("sym") || len == 1 { last } else { len as f64 };
        Ok(Self { call, len, last, end, dtype })
    }

    /// `shape` checks its own parameters, also for an empty window.
    fn finish(&self, cx: &mut Context, shape: fn(&Window) -> Result<Term>) -> Result<Value> {
        let values = shape(self)?;
        if self.len == 0 { self.flat() } else { values }.value(cx)
    }

    fn flat(&self) -> Term {
        ones(self.call, self.len, self.dtype)
    }

    /// For a formula that divides by the window's width.
    fn unless_single(&self, values: Term) -> Result<Term> {
        Ok(if self.len == 1 { self.flat() } else { values })
    }

    /// With `requires_grad`, the ramp is the leaf, and the window has a node.
    fn options(&self) -> Args {
        let (device, requires_grad) = (self.call.device, self.call.value("requires_grad"));
        args![; dtype = self.dtype, device = device, requires_grad = requires_grad]
    }

    fn between(&self, first: impl Into<Term>, last: impl Into<Term>) -> Term {
        let operands = vec![first.into(), last.into(), self.len.into()];
        Term::pending(op!(linspace), operands, self.options())
    }

    /// The places, counted from `origin` and multiplied by `step`.
    fn ramp(&self, origin: f64, step: f64) -> Term {
        self.between(-origin * step, (self.last - origin) * step)
    }
}

fn triangle(window: &Window) -> Result<Term> {
    let ramp = window.between(-1.0, window.last * (2.0 / window.end) - 1.0);
    window.unless_single(1.0 - ramp.then(op!(abs)))
}

fn arch(window: &Window) -> Result<Term> {
    Ok(window.ramp(-0.5, PI / (window.end + 1.0)).then(op!(sin)))
}

fn exponential(window: &Window) -> Result<Term> {
    let (tau, center) = (positive(window.call, "tau")?, window.call.optional("center"));
    let is_symmetric: bool = window.call.get("sym");
    ensure!(
        !is_symmetric || center.is_none(),
        Value,
        "a symmetric window cannot be given a center"
    );
    let ramp = window.ramp(center.unwrap_or(window.end / 2.0), tau.recip());
    Ok((-ramp.then(op!(abs))).then(op!(exp)))
}

fn gaussian(window: &Window) -> Result<Term> {
    let ramp = window.ramp(window.end / 2.0, (positive(window.call, "std")? * SQRT_2).recip());
    Ok((-ramp.squared()).then(op!(exp)))
}

fn positive(call: &Call, name: &str) -> Result<f64> {
    let value: f64 = call.get(name);
    ensure!(value > 0.0 || value.is_nan(), Value, "`{name}` must be positive, not {value}");
    Ok(value)
}

fn kaiser(window: &Window) -> Result<Term> {
    let beta: f64 = window.call.get("beta");
    ensure!(beta >= 0.0 || beta.is_nan(), Value, "`beta` cannot be negative, and is {beta}");
    let beta = window.flat().with(op!(new_full), args![Dims::new(), beta]);
    // Rounding must not take the ramp beyond `beta`, where the root would be NaN.
    let last = (&beta * 2.0 / window.end * window.last - &beta).and(op!(minimum), &beta);
    let ramp = window.between(-beta.clone(), last);
    let height = (beta.squared() - ramp.squared()).then(op!(sqrt));
    window.unless_single(height.then(op!(i0)) / beta.then(op!(i0)))
}

fn raised_cosine(window: &Window, alpha: f64) -> Result<Term> {
    cosines(window, &[alpha, 1.0 - alpha])
}

fn general_cosine(window: &Window) -> Result<Term> {
    let (weights, is_unused) = (window.call.get::<Vec<f64>>("a"), window.len < 2);
    ensure!(is_unused || window.call.value("a").items().is_some(), Type, "`a` must be a sequence");
    ensure!(is_unused || !weights.is_empty(), Value, "`a` needs at least one weight");
    cosines(window, &weights)
}

/// The terms have alternating signs, so that all peak in the middle.
fn cosines(window: &Window, weights: &[f64]) -> Result<Term> {
    let signed = weights.iter().zip([1.0, -1.0].iter().cycle()).map(|(weight, sign)| weight * sign);
    let signed = Term::of(Vec::from_iter(signed)).with(op!(tensor), window.options());
    let orders = counting(window.call, 0, weights.len() as i64, window.dtype);
    let column = |values: Term| values.and(op!(unsqueeze), -1);
    let waves = (column(orders) * window.ramp(0.0, TAU / window.end)).then(op!(cos));
    window.unless_single((column(signed) * waves).and(op!(sum), 0))
}

//! The window functions of `torch` itself. Each takes PyTorch's steps, and so rounds as it does.

use std::f64::consts::{PI, TAU};

use super::{counting, ones};
use crate::dtypes::opmath;
use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::{Context, DType, Result, Scalar, Value, args, op};

const PLAIN: &str = "window_length: int, periodic: bool = True, **options";

pub(super) static OPS: &[Op] = &[
    Op::composite("hann_window", &[PLAIN], |cx, call| {
        window(cx, call, |it| it.raised_cosine(0.5, 0.5))
    })
    .forms(&[Function])
    .aten("hann_window hann_window.periodic")
    .help("A raised cosine that starts at zero."),
    Op::composite(
        "hamming_window",
        &[PLAIN, "window_length: int, periodic: bool, alpha: float, beta: float = 0.46, **options"],
        |cx, call| {
            let (alpha, beta) = (call.optional("alpha"), call.optional("beta"));
            window(cx, call, |it| it.raised_cosine(alpha.unwrap_or(0.54), beta.unwrap_or(0.46)))
        },
    )
    .forms(&[Function])
    .aten(
        "hamming_window hamming_window.periodic hamming_window.periodic_alpha \
         hamming_window.periodic_alpha_beta",
    )
    .help("alpha - beta * cos over one turn, by default with 0.54 and 0.46."),
    Op::composite("blackman_window", &[PLAIN], |cx, call| window(cx, call, Samples::blackman))
        .forms(&[Function])
        .aten("blackman_window blackman_window.periodic")
        .help("A window of three cosine terms."),
    Op::composite("bartlett_window", &[PLAIN], |cx, call| window(cx, call, Samples::triangle))
        .forms(&[Function])
        .aten("bartlett_window bartlett_window.periodic")
        .help("A triangle that starts at zero."),
    Op::composite(
        "kaiser_window",
        &[PLAIN, "window_length: int, periodic: bool, beta: float, **options"],
        |cx, call| window(cx, call, |it| it.kaiser(call.optional("beta").unwrap_or(12.0))),
    )
    .forms(&[Function])
    .aten("kaiser_window kaiser_window.periodic kaiser_window.beta")
    .help("A window made of i0, which a greater beta narrows. By default that is 12."),
];

/// The places at which a window is sampled.
struct Samples {
    places: Term,
    len: i64,
    /// The place at which it ends. A periodic window stops one short of that.
    end: i64,
    dtype: DType,
    /// What the factors in a formula are rounded to, if anything.
    steps: Option<DType>,
}

fn window(cx: &mut Context, call: &Call, shape: impl Fn(&Samples) -> Term) -> Result<Value> {
    let len: i64 = call.get("window_length");
    let dtype = call.optional("dtype").unwrap_or(call.default_float());
    ensure!(!dtype.is_integral(), Runtime, "a window has fractions, which {dtype} cannot hold");
    ensure!(len >= 0, Runtime, "the length of a window cannot be negative, and is {len}");
    if len < 2 {
        return ones(call, len, dtype).value(cx);
    }
    let end = if call.get("periodic") { len } else { len - 1 };
    let (places, steps) = (counting(call, 0, len, dtype), call.half_steps(dtype)?);
    shape(&Samples { places, len, end, dtype, steps }).value(cx)
}

impl Samples {
    fn factor(&self, exact: f64) -> f64 {
        self.steps.map_or(exact, |dtype| Scalar::Float(exact).cast(dtype).to_f64())
    }

    /// Evenly spaced, from zero to `last` at the window's end.
    fn up_to(&self, last: f64) -> Term {
        &self.places * self.factor(last / self.end as f64)
    }

    fn raised_cosine(&self, alpha: f64, beta: f64) -> Term {
        self.up_to(TAU).then(op!(cos)) * self.factor(-beta) + alpha
    }

    fn blackman(&self) -> Term {
        let angles = self.up_to(PI);
        (&angles * 4).then(op!(cos)) * self.factor(0.08) - (&angles * 2).then(op!(cos)) * 0.5 + 0.42
    }

    fn triangle(&self) -> Term {
        let (ramp, rising) = (self.up_to(2.0), self.end / 2 + 1);
        let falling = ramp.with(op!(narrow), args![0, rising, self.len - rising]);
        ramp.after(falling.then(op!(neg_)).and(op!(add_), 2))
    }

    fn kaiser(&self, beta: f64) -> Term {
        let (places, middle) = (self.places.to(opmath(self.dtype)), self.end as f64 / 2.0);
        let height = (1.0 - ((&places - middle) / middle).squared()).then(op!(abs)).then(op!(sqrt));
        let beta = places.with(op!(new_full), args![vec![1], beta]);
        ((&beta * height).then(op!(i0)) / beta.then(op!(i0))).to(self.dtype)
    }
}

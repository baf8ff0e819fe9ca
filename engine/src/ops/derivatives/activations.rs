//! Of the nonlinearities. PyTorch has a kernel for each, which rounds to 16 bits only once.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::autograd::Backward;
use crate::error::bail;
use crate::op::term::Term;
use crate::{args, op};

/// The square root of 2 / π.
const ROOT: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

pub(in crate::ops) fn tanh(d: &Backward) -> Term {
    d.grad() * (1.0 - d.wide(d.result()).squared())
}

pub(in crate::ops) fn sigmoid(d: &Backward) -> Term {
    let result = d.wide(d.result());
    d.grad() * (1.0 - &result) * result
}

/// Of an op that is flat up to `low` and from `high` on, and has the slope 1 between.
pub(in crate::ops) fn between(d: &Backward, low: f64, high: f64) -> Term {
    let is_between = d.input().and(op!(gt), low) * d.input().and(op!(lt), high);
    d.stepwise(is_between.select(d.grad(), 0.0), d.input())
}

/// In place, PyTorch takes the sign of the input from the result.
fn sign_is_lost(parameter: &'static str) -> Term {
    Term::deferred(move |_| {
        bail!(
            Runtime,
            "with a negative {parameter} it has no gradient in place; call out-of-place version"
        )
    })
}

pub(in crate::ops) fn leaky_relu(d: &Backward) -> Term {
    if d.call().is_in_place() && d.call().get::<f64>("negative_slope") < 0.0 {
        return sign_is_lost("slope");
    }
    let sloped = d.input().and(op!(gt), 0).select(d.grad(), d.grad() * d.arg("negative_slope"));
    d.stepwise(sloped, d.input())
}

pub(in crate::ops) fn prelu(d: &Backward) -> Term {
    // With the channels last, the slopes broadcast.
    let channels = if d.shape("input").len() > 1 { 1 } else { -1 };
    let [input, grad] =
        [d.input(), d.grad()].map(|it| it.with(op!(transpose), args![channels, -1]));
    if d.wrt == "weight" {
        return input.and(op!(gt), 0).select(0.0, input * grad);
    }
    let sloped = input.and(op!(gt), 0).select(&grad, &grad * d.arg("weight").then(op!(squeeze)));
    sloped.with(op!(transpose), args![channels, -1])
}

pub(in crate::ops) fn elu(d: &Backward, [alpha, scale, rate]: [f64; 3]) -> Term {
    if d.call().is_in_place() && alpha < 0.0 {
        return sign_is_lost("alpha");
    }
    let input = d.wide(d.input());
    let below = (&input * rate).then(op!(exp)) * (rate * alpha * scale);
    d.grad() * input.and(op!(gt), 0).select(scale, below)
}

pub(in crate::ops) fn gelu(d: &Backward) -> Term {
    const CUBIC: f64 = 0.044715;
    let x = d.wide(d.input());
    let (distribution, density) = if d.call().get::<&str>("approximate") == "tanh" {
        let tanh = ((&x + x.squared() * &x * CUBIC) * ROOT).then(op!(tanh));
        let inner_slope = (x.squared() * (3.0 * CUBIC) + 1.0) * ROOT;
        (&tanh + 1.0, (1.0 - tanh.squared()) * inner_slope)
    } else {
        ((&x * FRAC_1_SQRT_2).then(op!(erf)) + 1.0, (x.squared() * -0.5).then(op!(exp)) * ROOT)
    };
    d.grad() * ((distribution + x * density) * 0.5)
}

pub(in crate::ops) fn silu(d: &Backward) -> Term {
    let input = d.wide(d.input());
    let sigmoid = input.then(op!(sigmoid));
    d.grad() * &sigmoid * (input * (1.0 - sigmoid) + 1.0)
}

pub(in crate::ops) fn mish(d: &Backward) -> Term {
    let input = d.wide(d.input());
    let tanh = input.then(op!(softplus)).then(op!(tanh));
    d.grad() * (&tanh + &input * input.then(op!(sigmoid)) * (1.0 - tanh.squared()))
}

pub(in crate::ops) fn glu(d: &Backward) -> Term {
    let (input, dim) = (d.wide(d.input()), d.dim());
    let len = d.layout.shape[dim] / 2;
    let [values, gates] = [0, len].map(|start| input.with(op!(narrow), args![dim, start, len]));
    let gates = gates.then(op!(sigmoid));
    let passed = d.grad() * &gates;
    let halves = Term::list(vec![passed.clone(), passed * (1.0 - gates) * values]);
    halves.with(op!(cat), args![dim])
}

pub(in crate::ops) fn softplus(d: &Backward) -> Term {
    let scaled = d.wide(d.input()) * d.arg("beta");
    d.grad() * scaled.and(op!(gt), d.arg("threshold")).select(1.0, scaled.then(op!(sigmoid)))
}

pub(in crate::ops) fn hardswish(d: &Backward) -> Term {
    let input = d.wide(d.input());
    let slope = input.and(op!(ge), 3).select(1.0, &input / 3.0 + 0.5);
    input.and(op!(le), -3).select(0.0, d.grad() * slope)
}

pub(in crate::ops) fn shrink(d: &Backward) -> Term {
    d.input().then(op!(abs)).and(op!(gt), d.arg("lambd")).select(d.grad(), 0.0)
}

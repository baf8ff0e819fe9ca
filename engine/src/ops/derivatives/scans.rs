//! Of the ops that work along one dim and keep its size.

use super::has_zero;
use crate::autograd::Backward;
use crate::error::ensure;
use crate::op::term::Term;
use crate::{Context, Entry, args, op};

/// A scan that starts from the end.
fn reversed(op: Entry, values: Term, dim: usize) -> Term {
    values.with(op!(flip), args![dim]).with(op, args![dim]).with(op!(flip), args![dim])
}

pub(in crate::ops) fn cumsum(d: &Backward) -> Term {
    reversed(op!(cumsum), d.grad(), d.dim())
}

pub(in crate::ops) fn cumprod(d: &Backward) -> Term {
    let (input, dim) = (d.input(), d.dim());
    let by_division = reversed(op!(cumsum), d.grad() * d.result(), dim) / &input;

    // A row's first zero has the slopes that a 1 would have, and later elements have none.
    let is_zero = input.and(op!(eq), 0);
    let zeros = is_zero.with(op!(cumsum), args![dim]);
    let is_first = is_zero * zeros.and(op!(eq), 1);
    let without_it = is_first.select(1.0, &input).with(op!(cumprod), args![dim]);
    let around_zeros = is_first.select(
        reversed(op!(cumsum), d.grad() * without_it, dim),
        zeros.and(op!(eq), 0).select(&by_division, 0.0),
    );
    Term::deferred(move |cx: &mut Context| {
        if !has_zero(cx, &input)? {
            return by_division.value(cx);
        }
        ensure!(!cx.is_grad_enabled(), Unsupported, "create_graph through a cumprod of zeros");
        around_zeros.value(cx)
    })
}

/// The gradients are summed as logarithms. Of real ones, each sign has a sum of its own.
pub(in crate::ops) fn logcumsumexp(d: &Backward) -> Term {
    if d.dtype().is_complex() {
        let logarithms = d.grad().then(op!(log)) - d.result();
        return (reversed(op!(logcumsumexp), logarithms, d.dim()) + d.input()).then(op!(exp));
    }
    let least = -d.dtype().float_max().unwrap_or(f64::MAX);
    let [positive, negative] = [op!(gt), op!(lt)].map(|side| {
        let logarithms =
            d.grad().and(side, 0).select(d.grad().then(op!(abs)).then(op!(log)), least);
        (reversed(op!(logcumsumexp), logarithms - d.result(), d.dim()) + d.input()).then(op!(exp))
    });
    positive - negative
}

pub(in crate::ops) fn softmax(d: &Backward, dim: usize, log: bool) -> Term {
    let (grad, result) = (d.wide(d.grad()), d.wide(d.result()));
    let total = |values: &Term| values.with(op!(sum), args![dim, true]);
    if log {
        &grad - result.then(op!(exp)) * total(&grad)
    } else {
        (&grad - total(&(&grad * &result))) * result
    }
}

/// The mean is subtracted first here, as that does not cancel.
pub(in crate::ops) fn scale_and_shift(d: &Backward) -> Term {
    let grad = d.wide(d.grad());
    match d.wrt {
        "input" => grad * d.arg("scale"),
        "mean" => -(grad * d.arg("scale")),
        "scale" => grad * (d.input() - d.arg("mean")),
        _ => grad,
    }
}

/// Its results are the standardized rows, their means, and the reciprocals of their deviations.
pub(in crate::ops) fn standardize(d: &Backward) -> Term {
    let [input, grad] = [d.input(), d.grad()].map(|it| it.to(d.call().get("accumulator")));
    let mean = |values: &Term| values.with(op!(mean), args![-1, true]);
    let centred = &input - mean(&input);
    let scale = (mean(&centred.squared()) + d.arg("eps")).then(op!(rsqrt));
    let standard = centred * &scale;
    let share = (d.layout.shape.last().copied().unwrap_or(1) as f64).recip();
    match d.output() {
        0 => (&grad - mean(&grad) - &standard * mean(&(&grad * &standard))) * scale,
        1 => (grad * share).with(op!(expand), args![d.layout.shape.clone()]),
        _ => standard * (grad * scale.squared() * -share),
    }
}

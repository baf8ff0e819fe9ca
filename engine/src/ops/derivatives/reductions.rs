//! Of the ops that fold dims away.

use super::{has_zero, pointwise};
use crate::autograd::Backward;
use crate::op::term::Term;
use crate::{Dims, Entry, Value, args, op};

/// The dims that a reduction has folded.
pub(in crate::ops) struct Folded {
    dims: Dims,
    /// The input's shape, with 1 for each of them.
    kept: Dims,
    count: f64,
}

impl Folded {
    fn of(d: &Backward) -> Self {
        let shape = &d.layout.shape;
        let named = d.call().optional::<Vec<i64>>("dim").unwrap_or_default();
        let is_folded =
            |dim: &usize| named.is_empty() || named.iter().any(|&it| d.wrap(it) == *dim);
        Self::over((0..shape.len()).filter(is_folded).collect(), shape)
    }

    pub(in crate::ops) fn over(dims: Dims, shape: &[usize]) -> Self {
        let kept = (0..shape.len()).map(|dim| if dims.contains(&dim) { 1 } else { shape[dim] });
        let count = dims.iter().map(|&dim| shape[dim] as f64).product();
        Self { kept: kept.collect(), count, dims }
    }

    /// The result or its gradient, ready to broadcast against the input.
    fn aligned(&self, reduced: Term) -> Term {
        reduced.reshape(&self.kept)
    }

    pub(in crate::ops) fn reduce(&self, op: Entry, values: &Term) -> Term {
        values.with(op, args![self.dims.clone(), true])
    }
}

fn spread_evenly(d: &Backward, grad: Term) -> Term {
    Folded::of(d).aligned(grad).with(op!(expand), args![d.layout.shape.clone()])
}

pub(in crate::ops) fn sum(d: &Backward) -> Term {
    spread_evenly(d, d.grad())
}

pub(in crate::ops) fn mean(d: &Backward) -> Term {
    sum(d) / Folded::of(d).count
}

pub(in crate::ops) fn trace(d: &Backward) -> Term {
    let zeros = d.zero();
    zeros.after(zeros.then(op!(diagonal)).and(op!(copy_), d.grad()))
}

pub(in crate::ops) fn prod(d: &Backward) -> Term {
    if d.layout.shape.is_empty() {
        return d.grad();
    }
    let (folded, input) = (Folded::of(d), d.input());
    let by_division = folded.aligned(d.result()) / &input;
    let by_products = match (&folded.dims[..], d.layout.numel()) {
        (_, 0) | ([], _) => input.then(op!(ones_like)),
        (&[dim], _) => product_of_others(&input, dim, d.layout.shape[dim]),
        (_, len) => product_of_others(&input.then(op!(flatten)), 0, len).reshape(&d.layout.shape),
    };
    let slopes = move |cx: &mut _| {
        if has_zero(cx, &input)? { by_products.value(cx) } else { by_division.value(cx) }
    };
    folded.aligned(d.grad()) * Term::deferred(slopes)
}

fn product_of_others(values: &Term, dim: usize, len: usize) -> Term {
    let of_earlier = |values: &Term| {
        let one = values.with(op!(narrow), args![dim, 0, 1]).then(op!(ones_like));
        let shifted = Term::list(vec![one, values.with(op!(narrow), args![dim, 0, len - 1])]);
        shifted.with(op!(cat), args![dim]).with(op!(cumprod), args![dim])
    };
    of_earlier(values) * of_earlier(&values.with(op!(flip), args![dim])).with(op!(flip), args![dim])
}

pub(in crate::ops) fn logsumexp(d: &Backward) -> Term {
    let folded = Folded::of(d);
    folded.aligned(d.grad()) * (d.input() - folded.aligned(d.result())).then(op!(exp))
}

/// Of `amax` and `amin`: the elements that equal the result share its gradient.
pub(in crate::ops) fn shared(d: &Backward) -> Term {
    let folded = Folded::of(d);
    let is_result = d.input().and(op!(eq), folded.aligned(d.result()));
    folded.aligned(d.grad()) / folded.reduce(op!(sum), &is_result) * is_result
}

/// Of `max`, `min` and `median`. With a dim, only the element at the index gets the gradient.
pub(in crate::ops) fn picked(d: &Backward) -> Term {
    let folded = Folded::of(d);
    if !matches!(d.call().value("dim"), Value::None) {
        let [places, grad] = [d.result_at(1), d.grad()].map(|it| folded.aligned(it));
        return d.zero().with_all(op!(scatter), [Term::of(d.dim()), places, grad]);
    }
    let (input, result) = (d.input(), d.result());
    let is_result = input.and(op!(eq), &result) + input.then(op!(isnan)) * result.then(op!(isnan));
    is_result.select(d.grad() / is_result.then(op!(sum)), 0.0)
}

/// Of `max` and `min`, which may also compare two tensors.
pub(in crate::ops) fn extreme(d: &Backward, loses: Entry) -> Term {
    match d.call().value("other") {
        Value::None => picked(d),
        _ => pointwise::extreme(d, loses),
    }
}

/// Of a variance or its `root`, and of the mean that may come with it.
pub(in crate::ops) fn spread(d: &Backward, root: bool) -> Term {
    let of_mean = d.grad_at(1).map(|grad| spread_evenly(d, grad) / Folded::of(d).count);
    let Some(grad) = d.grad_at(0) else { return of_mean.expect("one of the two has a gradient") };
    let folded = Folded::of(d);
    let call = d.call();
    let input = d.input();
    let correction: f64 = call.optional("correction").or(call.optional("unbiased")).unwrap_or(1.0);
    let grad =
        if root { d.result().and(op!(eq), 0).select(0.0, grad / (d.result() * 2.0)) } else { grad };
    let scale = 2.0 / (folded.count - correction).max(0.0);
    (folded.aligned(grad) * scale * (&input - folded.reduce(op!(mean), &input))).plus(of_mean)
}

pub(in crate::ops) fn norm(d: &Backward) -> Term {
    let p: f64 = d.call().optional("p").or(d.call().optional("ord")).unwrap_or(2.0);
    let folded = Folded::of(d);
    norm_gradient(&folded, p, [d.input(), folded.aligned(d.result()), folded.aligned(d.grad())])
}

/// The norms and their gradient still have the folded dims.
pub(in crate::ops) fn norm_gradient(
    folded: &Folded,
    p: f64,
    [input, norm, grad]: [Term; 3],
) -> Term {
    let (signs, sizes) = (input.then(op!(sgn)), input.then(op!(abs)));
    match p {
        0.0 => Term::of(Value::None),
        1.0 => signs * grad,
        2.0 => grad * norm.and(op!(eq), 0).select(0.0, input / &norm),
        _ if p.is_infinite() => {
            let is_result = sizes.and(op!(eq), norm) + input.then(op!(isnan));
            signs * (grad / folded.reduce(op!(sum), &is_result) * is_result)
        }
        ..1.0 => {
            let powers = input.and(op!(eq), 0).select(0.0, sizes.and(op!(pow), p - 1.0));
            signs * powers * grad * norm.and(op!(pow), 1.0 - p)
        }
        _ => {
            let scale = norm.and(op!(eq), 0).select(0.0, grad / norm.and(op!(pow), p - 1.0));
            signs * sizes.and(op!(pow), p - 1.0) * scale
        }
    }
}

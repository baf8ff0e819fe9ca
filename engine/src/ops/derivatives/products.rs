//! Of matrix products.

use crate::autograd::Backward;
use crate::op::term::Term;
use crate::{args, op};

/// Of any op that is `beta * addend + alpha * (left @ right)`, given the names of the factors.
pub(in crate::ops) fn product(d: &Backward, [left, right]: [&'static str; 2]) -> Term {
    if ![left, right].contains(&d.wrt) {
        return d.grad().times(d.factor("beta"));
    }
    // A vector is a row on the left, and a column on the right.
    let [a, b] = [left, right].map(|name| d.shape(name));
    let as_matrix = |term: Term, rank, dim: i64| match rank {
        1 => term.with(op!(unsqueeze), args![dim]),
        _ => term,
    };
    let grad = as_matrix(as_matrix(d.grad(), b.len(), -1), a.len(), -2);
    let gradient = if d.wrt == left {
        grad.and(op!(matmul), as_matrix(d.arg(right), b.len(), -1).then(op!(mT)))
    } else {
        let mut factors = [as_matrix(d.arg(left), a.len(), -2), grad];
        // One matrix meets all rows of a batch in one product, and so in one accumulator.
        if b.len() <= 2 {
            factors = factors.map(|factor| factor.with(op!(flatten), args![0, -2]));
        }
        let columns = factors[0].then(op!(mT)).and(op!(matmul), &factors[1]);
        if b.len() == 1 { columns.with(op!(squeeze), args![-1]) } else { columns }
    };
    gradient.times(d.factor("alpha"))
}

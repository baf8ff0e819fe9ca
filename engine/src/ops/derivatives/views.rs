//! Of the ops that view, repeat, join and pad.

use crate::autograd::{Backward, restrided};
use crate::op::term::Term;
use crate::{DType, Dims, args, op};

pub(in crate::ops) fn reshape(d: &Backward) -> Term {
    d.grad().reshape(&d.layout.shape)
}

pub(in crate::ops) fn permute(d: &Backward) -> Term {
    let dims: Vec<i64> = d.call().get("dims");
    let mut inverse: Dims = (0..dims.len()).collect();
    inverse.sort_by_key(|&nth| d.wrap(dims[nth]));
    d.grad().with(op!(permute), args![inverse])
}

pub(in crate::ops) fn movedim(d: &Backward) -> Term {
    d.grad().with_all(op!(movedim), [d.arg("destination"), d.arg("source")])
}

/// Of a view that sees some of the elements, each once.
pub(in crate::ops) fn part(d: &Backward) -> Term {
    let zeros = d.zero();
    zeros.after(d.again([("input", zeros.clone())]).and(op!(copy_), d.grad()))
}

pub(in crate::ops) fn as_strided(d: &Backward) -> Term {
    restrided(&d.grad(), d.output_layout(), d.layout)
}

/// Of any op that only moves elements. On their numbers, it tells where each came from.
pub(in crate::ops) fn moved(d: &Backward) -> Term {
    let (shape, device) = (&d.layout.shape, d.call().device);
    let numbers = Term::of(d.layout.numel())
        .with(op!(arange), args![; dtype = DType::Int64, device = device]);
    let sources = d.again([("input", numbers.reshape(shape))]).then(op!(flatten));
    let totals = [Term::of(0), sources, d.grad().then(op!(flatten))];
    d.zero().then(op!(flatten)).with_all(op!(index_add), totals).reshape(shape)
}

pub(in crate::ops) fn repeat(d: &Backward) -> Term {
    let (own, whole) = (&d.layout.shape, &d.output_layout().shape);
    if whole.is_empty() || d.layout.numel() == 0 {
        return if whole.is_empty() { d.grad() } else { d.zero() };
    }
    let sizes = std::iter::repeat_n(1, whole.len() - own.len()).chain(own.iter().copied());
    let tiles: Dims = whole.iter().zip(sizes).flat_map(|(all, size)| [all / size, size]).collect();
    let repeats: Dims = (0..tiles.len()).step_by(2).collect();
    d.grad().reshape(&tiles).with(op!(sum), args![repeats]).reshape(own)
}

pub(in crate::ops) fn cat(d: &Backward) -> Term {
    if d.layout.numel() == 0 {
        return d.zero();
    }
    let dim = d.dim();
    d.grad().with(op!(narrow), args![dim, d.offset_in_list(dim), d.layout.shape[dim]])
}

pub(in crate::ops) fn pad(d: &Backward) -> Term {
    if d.call().optional("mode").is_some_and(|mode: &str| mode != "constant") {
        return moved(d);
    }
    let undone = Vec::from_iter(d.call().get::<Vec<i64>>("pad").iter().map(|amount| -amount));
    d.grad().with(op!(constant_pad_nd), args![undone])
}

/// Of `copy_` and `fill_`.
pub(in crate::ops) fn overwrite(d: &Backward) -> Term {
    if d.wrt == "input" { d.zero() } else { d.grad() }
}

//! Ops that compute: element by element, along dims, and at random.

mod calculus;
mod combinations;
mod covariance;
mod cross;
mod histograms;
pub(crate) mod pointwise;
mod random;
mod reductions;
mod renorm;
mod rows;
mod sampling;
mod scans;
mod searching;
mod sorting;
mod statistics;
mod unique;

use crate::error::ensure;
use crate::op::{Call, Op};
use crate::{Args, Context, DType, Entry, Result, Scalar, Tensor, Value, args, op};

pub(super) static FAMILIES: &[&[Op]] = &[
    calculus::OPS,
    combinations::OPS,
    covariance::OPS,
    cross::OPS,
    histograms::OPS,
    pointwise::activations::OPS,
    pointwise::binary::OPS,
    pointwise::operators::OPS,
    pointwise::selection::OPS,
    pointwise::ternary::OPS,
    pointwise::unary::OPS,
    random::OPS,
    reductions::extremes::OPS,
    reductions::moments::OPS,
    reductions::norms::OPS,
    reductions::totals::OPS,
    renorm::OPS,
    rows::OPS,
    sampling::OPS,
    scans::OPS,
    searching::OPS,
    sorting::OPS,
    statistics::OPS,
    unique::OPS,
];

/// The one element of what an op gives, for a composite whose next step depends on it.
fn number(cx: &mut Context, op: Entry, args: Args) -> Result<Scalar> {
    let result = cx.invoke(op, args)?;
    Ok(cx.invoke(op!(item), args![result])?.as_scalar().expect("item gives a number"))
}

/// Whether every element stands in `relation`, a comparison, to `bound`.
fn all_hold(cx: &mut Context, relation: Entry, tensor: &Tensor, bound: f64) -> Result<bool> {
    let holds = cx.invoke(relation, args![tensor, bound])?;
    Ok(number(cx, op!(all), args![holds])?.is_nonzero())
}

/// The values and the indices that an op has given.
fn pair(result: Value) -> [Value; 2] {
    let items = result.items().and_then(|items| items.try_into().ok());
    items.expect("the op gives two results")
}

/// [`Call::check_dtype`], for the ops to which complex numbers are a `TypeError`.
fn check_ordered(call: &Call, dtype: DType) -> Result<()> {
    ensure!(
        !dtype.is_complex(),
        Type,
        "{} does not take complex numbers, which have no order",
        call.entry
    );
    call.check_dtype(dtype)
}

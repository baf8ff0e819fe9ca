//! The steps behind `weight_norm` and `GradScaler`.

use crate::error::ensure;
use crate::layout::shape;
use crate::op::Form::Function;
use crate::op::plan::Plan;
use crate::op::term::Term;
use crate::op::{Call, Cast, Op, RunsIn};
use crate::{Context, Error, Layout, Result, Tensor, Value, args, dtypes, op};

pub(super) static OPS: &[Op] = &[
    Op::composite("norm_except_dim", &["v: Tensor, pow: int = 2, dim: int = 0"], |cx, call| {
        norm_except_dim(call, &Term::of(call.value("v")), call.get("pow"))?.value(cx)
    })
    .forms(&[Function])
    .autocast(Cast::Steps)
    .aten("norm_except_dim")
    .help("The norm of each slice along dim. With dim=-1, it is that of the whole tensor."),
    Op::composite("_weight_norm", &["v: Tensor, g: Tensor, dim: int = 0"], weight_norm)
        .forms(&[Function])
        .aten("_weight_norm")
        .help("v, with each slice along dim scaled to the norm g."),
    // A scaler overflows on purpose, and then skips the step.
    Op::planned("dismiss_overflow", &["input: Tensor"], |call| {
        let storage = call.input().storage();
        storage.taint_sources().iter().for_each(|source| source.dismiss_if_backward());
        storage.note_use();
        Ok(Plan::Input)
    })
    .internal("unscale_")
    .runs_in(RunsIn::Engine),
];

fn norm_except_dim(call: &Call, values: &Term, power: i64) -> Result<Term> {
    let (v, dim) = (call.get::<&Tensor>("v"), call.get::<i64>("dim"));
    if dim == -1 {
        return Ok(values.with(op!(norm), args![power]));
    }
    let kept = shape::wrap_dim(dim, v.rank())?;
    let others = Vec::from_iter((0..v.rank()).filter(|&dim| dim != kept));
    // PyTorch saves this copy, and not `v`.
    let first = if kept + 1 == v.rank() { kept } else { 0 };
    let swapped = |term: &Term| term.with(op!(transpose), args![first, kept]);
    let values = swapped(&swapped(values).then(op!(contiguous)));
    Ok(if others.is_empty() {
        values.with(op!(unsqueeze), args![-1]).with(op!(norm), args![power, -1])
    } else {
        values.with(op!(norm), args![power, others, true])
    })
}

fn weight_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let (v, dim) = (call.get::<&Tensor>("v"), call.get::<i64>("dim"));
    let norms = Term::of(call.value("g"));
    let scaled = |values: Term, norms: Term| {
        Ok::<_, Error>(&values * (norms / norm_except_dim(call, &values, 2)?))
    };
    if dim != 0 && dim + 1 != v.rank() as i64 {
        return scaled(Term::of(v), norms)?.value(cx);
    }
    // Along the first and the last dim, PyTorch has one kernel, which rounds once.
    let (dtype, layout) = (v.dtype(), Layout::contiguous(&v.shape()));
    ensure!(dtype.is_float(), NotImplemented, "weight_norm does not take {dtype}");
    let values = Term::of(v).then(op!(contiguous)).to(dtypes::opmath(dtype));
    let result = scaled(values, norms.then(op!(contiguous)))?.tensor(cx)?;
    ensure!(result.shape() == v.shape(), Runtime, "g must have one norm for each slice of v");
    let result = Term::of(&result).finish(cx, call, dtype, layout)?;
    result.each_tensor(&mut |result| result.rename_grad_fn("WeightNormInterfaceBackward0"));
    Ok(result)
}

//! The greatest and the least elements, and where they are.

use tsr_kernels::Fold;

use super::reduction::Reduction;
use super::{FORMS, OVER_DIMS};
use crate::dtypes::DTypes;
use crate::error::{ensure, error};
use crate::op::plan::Compute;
use crate::op::{Call, Op, OverlapCheck};
use crate::ops::derivatives::reductions;
use crate::ops::math::check_ordered;
use crate::{Context, DType, Entry, Result, Tensor, Tuple, Value, args, op};

const OVER_DIM: &[&str] = &["input: Tensor, dim: int = None, keepdim: bool = False"];
const EXTREME: &[&str] = &[
    "input: Tensor",
    "input: Tensor, other: Tensor",
    "input: Tensor, dim: int, keepdim: bool = False, *, out: Tensors = None",
];

pub(in crate::ops::math) static OPS: &[Op] = &[
    Op::planned("amax", OVER_DIMS, |call| Ok(extreme(call, true, false)?.into()))
        .forms(FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("AmaxBackward0")
        .derivative(reductions::shared)
        .overlap_check(OverlapCheck::Target)
        .aten("amax amax.out")
        .help("The greatest element."),
    Op::planned("amin", OVER_DIMS, |call| Ok(extreme(call, false, false)?.into()))
        .forms(FORMS)
        .dtypes(DTypes::REAL)
        .grad_fn("AminBackward0")
        .derivative(reductions::shared)
        .overlap_check(OverlapCheck::Target)
        .aten("amin amin.out")
        .help("The least element."),
    Op::planned("argmax", OVER_DIM, |call| Ok(extreme(call, true, true)?.into()))
        .forms(FORMS)
        .dtypes(DTypes::REAL_NUMBERS)
        .overlap_check(OverlapCheck::Target)
        .aten("argmax argmax.out")
        .help("The index of the first greatest element."),
    Op::planned("argmin", OVER_DIM, |call| Ok(extreme(call, false, true)?.into()))
        .forms(FORMS)
        .dtypes(DTypes::REAL_NUMBERS)
        .overlap_check(OverlapCheck::Target)
        .aten("argmin argmin.out")
        .help("The index of the first least element."),
    Op::composite("max", EXTREME, |cx, call| {
        extreme_with_index(
            cx,
            call,
            true,
            [op!(maximum), op!(amax)],
            ["MaxBackward1", "MaxBackward0"],
        )
    })
    .forms(FORMS)
    .grad_fn("MaximumBackward0")
    .derivative(|d| reductions::extreme(d, op!(lt)))
    .aten("max.other max max.dim max.dim_max max.unary_out max.out")
    .help(
        "The greatest element; along a dim, with its index; or \
         the greater of each pair.",
    ),
    Op::composite("min", EXTREME, |cx, call| {
        extreme_with_index(
            cx,
            call,
            false,
            [op!(minimum), op!(amin)],
            ["MinBackward1", "MinBackward0"],
        )
    })
    .forms(FORMS)
    .grad_fn("MinimumBackward0")
    .derivative(|d| reductions::extreme(d, op!(gt)))
    .aten("min.other min min.dim min.dim_min min.unary_out min.out")
    .help(
        "The least element; along a dim, with its index; or \
         the lesser of each pair.",
    ),
    Op::composite(
        "aminmax",
        &["input: Tensor, *, dim: int = None, keepdim: bool = False, out: Tensors = None"],
        aminmax,
    )
    .forms(FORMS)
    .grad_fn("AminmaxBackward0")
    .saves(|_, _| &["result"])
    .aten("aminmax aminmax.out")
    .help("The least and the greatest element."),
];

fn extreme(call: &Call, greatest: bool, index: bool) -> Result<Compute> {
    let dtype = call.input().dtype();
    if index {
        check_ordered(call, dtype)?;
    } else if call.is_direct && call.optional::<Vec<i64>>("dim").is_none_or(|dims| dims.is_empty())
    {
        call.verdict(|rules| &rules.extreme_of_all)?;
    }
    let reduction = Reduction::new(call, call.input().into())?;
    if reduction.row_len() == 0 {
        let error = match call.value("dim") {
            Value::None if !index => error!(Runtime, "an empty tensor has no extreme element"),
            _ => error!(Index, "an empty dim has no extreme element"),
        };
        let shape = call.input().shape();
        let others = Vec::from_iter((0..shape.len()).filter(|&dim| shape[dim] > 0));
        return Err(error.with_hint(match others[..] {
            [] => "no dim of this shape can be reduced, as each has size 0".to_owned(),
            _ => format!("the dims that can be reduced are {}", Tuple(&others)),
        }));
    }
    call.check_out_is(if index { DType::Int64 } else { dtype })?;
    // PyTorch looks at the dtype only if there is something to compute.
    if reduction.outputs() == 0 && dtype.is_complex() {
        let empty = reduction.in_index_order(Fold::Sum, dtype, dtype);
        return Ok(Compute { launches: Vec::new(), ..empty });
    }
    call.check_dtype(dtype)?;
    let skip_nan = dtype.is_float() && call.rule(|rules| &rules.max_skips_nan)?;
    Ok(if index {
        reduction.in_index_order(Fold::ArgExtreme { greatest, skip_nan }, dtype, DType::Int64)
    } else {
        reduction.in_index_order(Fold::Extreme { greatest, skip_nan }, dtype, dtype)
    })
}

fn extreme_with_index(
    cx: &mut Context,
    call: &Call,
    greatest: bool,
    [pairwise, value]: [Entry; 2],
    [of_all, along_dim]: [&'static str; 2],
) -> Result<Value> {
    let input = call.input();
    if let Some(other) = call.optional::<&Tensor>("other") {
        return cx.invoke(pairwise, args![input, other]);
    }
    if call.optional::<i64>("dim").is_none() {
        call.grad_fn.set(Some(of_all));
        return cx.invoke(value, args![input]);
    }
    check_ordered(call, input.dtype())?;
    call.grad_fn.set(Some(along_dim));
    let extremes = extreme(call, greatest, false)?;
    let layout = extremes.layout.clone();
    let [values, indices] =
        cx.evaluate_all(call, &extremes.and_result(call, DType::Int64, layout))?;
    cx.deliver_fields(call, [("values", values), ("indices", indices)])
}

fn aminmax(cx: &mut Context, call: &Call) -> Result<Value> {
    check_ordered(call, call.input().dtype())?;
    if let Some([a, b]) = call.optional::<Vec<&Tensor>>("out").as_deref() {
        let share = a.is(b) || a.evidently_overlaps(b);
        ensure!(
            !share,
            Value,
            "the two tensors of `out` share memory, so one result would be lost"
        );
    }
    let [least, greatest] = [op!(amin), op!(amax)].map(|op| {
        cx.invoke_tensor(op, args![call.input(), call.value("dim"), call.value("keepdim")])
    });
    cx.deliver_fields(call, [("min", least?), ("max", greatest?)])
}

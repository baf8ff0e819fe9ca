//! Pointwise ops that choose among their operands.

use tsr_kernels::Function;

use super::{EVERY_FORM, derived, special};
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::op::Form::{self, InPlace, Method, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::pointwise::{Elementwise, operand};
use crate::op::{Call, Op, OverlapCheck};
use crate::ops::derivatives::pointwise;
use crate::ops::operands::{check_fill_value, check_mask, checked_bound, extremes_of};
use crate::{Context, DType, Layout, Result, Tensor, Value, args, op};

pub(in crate::ops::math) static OPS: &[Op] = &[
    derived(
        "where",
        &["condition: Tensor, input: Tensor|number, other: Tensor|number", "condition: Tensor"],
        select_or_find,
    )
    .forms(&[Form::Function, Out])
    .grad_fn("WhereBackward0")
    .derivative(pointwise::select)
    .aten("where.self where.ScalarOther where.ScalarSelf where.Scalar where where.self_out")
    .help("input where condition holds, and other elsewhere."),
    special("where", &["input: Tensor, condition: Tensor, other: Tensor|number"], |call| {
        Ok(select(call)?.into())
    })
    .forms(&[Method])
    .grad_fn("WhereBackward0")
    .derivative(pointwise::select)
    .key("method_where")
    .help("This tensor where condition holds, and other elsewhere."),
    special("masked_fill", &["input: Tensor, mask: Tensor, value: Tensor|number"], masked_fill)
        .forms(&[Form::Function, Method, InPlace])
        .overlap_check(OverlapCheck::None)
        .grad_fn("MaskedFillBackward0")
        .derivative(pointwise::masked_fill)
        .aten("masked_fill.Scalar masked_fill.Tensor masked_fill_.Scalar masked_fill_.Tensor")
        .help("value where mask holds, and input elsewhere."),
    special(
        "clamp",
        &[
            "input: Tensor, min: Tensor = None, max: Tensor = None",
            "input: Tensor, min: number = None, max: number = None",
        ],
        |call| clamp(call, "ClampBackward0"),
    )
    .forms(EVERY_FORM)
    .aliases(&["clip"])
    .dtypes(DTypes::REAL)
    .grad_fn("ClampBackward1")
    .derivative(pointwise::clamp)
    .aten(
        "clamp clamp.Tensor clamp.out clamp.Tensor_out clamp_ clamp_.Tensor clip \
             clip.Tensor clip.out clip.Tensor_out clip_ clip_.Tensor",
    )
    .help("Limits each element to a range."),
    special("clamp_min", &["input: Tensor, min: Tensor|number"], |call| {
        clamp(call, "ClampMinBackward1")
    })
    .forms(EVERY_FORM)
    .dtypes(DTypes::REAL)
    .grad_fn("ClampMinBackward0")
    .derivative(pointwise::clamp)
    .aten(
        "clamp_min clamp_min.Tensor clamp_min.out clamp_min.Tensor_out clamp_min_ \
             clamp_min_.Tensor",
    )
    .help("Raises each element to at least min."),
    special("clamp_max", &["input: Tensor, max: Tensor|number"], |call| {
        clamp(call, "ClampMaxBackward1")
    })
    .forms(EVERY_FORM)
    .dtypes(DTypes::REAL)
    .grad_fn("ClampMaxBackward0")
    .derivative(pointwise::clamp)
    .aten(
        "clamp_max clamp_max.Tensor clamp_max.out clamp_max.Tensor_out clamp_max_ \
             clamp_max_.Tensor",
    )
    .help("Lowers each element to at most max."),
];

fn select_or_find(cx: &mut Context, call: &Call) -> Result<Value> {
    if matches!(call.value("input"), Value::None) {
        ensure!(call.target().is_none(), Type, "where takes no `out` with a condition alone");
        return cx.invoke(op!(nonzero_tuple), args![call.value("condition")]);
    }
    Ok(cx.evaluate(call, &select(call)?)?.into())
}

fn select(call: &Call) -> Result<Compute> {
    let choices = [call.value("input"), call.value("other")];
    let condition: &Tensor = call.get("condition");
    let is_mask = matches!(condition.dtype(), DType::Bool | DType::UInt8);
    ensure!(is_mask, Runtime, "the condition must be bool, not {}", condition.dtype());

    let common = call.result_type(choices);
    call.check_out_is(common)?;
    for scalar in choices.iter().filter_map(|choice| choice.as_scalar()) {
        dtypes::checked_single(scalar, common)?;
    }
    let choices = choices.into_iter().filter_map(|choice| operand(choice, common));
    let operands = [condition.into()].into_iter().chain(choices).collect();
    Elementwise::new(call, common, operands)?.apply(Function::Select)
}

fn masked_fill(call: &Call) -> Result<Plan> {
    let (input, mask): (&Tensor, &Tensor) = (call.input(), call.get("mask"));
    let dtype = input.dtype();
    check_mask(mask)?;
    let is_shifted =
        call.is_in_place() && !call.device.hides_strides() && mask.partly_overlaps(input);
    ensure!(!is_shifted, Runtime, "{} writes to memory that partly overlaps `mask`", call.entry);
    let value = match call.optional::<&Tensor>("value") {
        Some(value) => {
            check_fill_value(value)?;
            let loses_part = value.dtype().is_complex() && !dtype.is_complex();
            ensure!(!loses_part, Runtime, "a complex value does not fit in {dtype}");
            call.grad_fn.set(Some("MaskedFillBackward1"));
            KernelInput::from(value).converted(dtype)
        }
        None => KernelInput::scalar(dtypes::checked(call.get("value"), dtype)?, dtype),
    };
    let mut choice = Elementwise::new(call, dtype, vec![mask.into(), value, input.into()])?;
    choice.layout = Layout::contiguous(&choice.layout.shape);
    Ok(choice.apply(Function::Select)?.into())
}

fn clamp(call: &Call, grad_fn_by_tensors: &'static str) -> Result<Plan> {
    let bounds = [call.value("min"), call.value("max")];
    let unbounded = bounds.iter().all(|bound| matches!(bound, Value::None));
    ensure!(!unbounded, Runtime, "clamp needs `min` or `max`");
    let values = [call.value("input"), bounds[0], bounds[1]];
    let common = call.result_type(values);
    call.check_dtype(common)?;
    let tensor_bounds = bounds.iter().filter_map(|bound| bound.as_tensor()).count();
    // With a single tensor as its bound, it is `maximum` or `minimum`, which take bools.
    ensure!(common != DType::Bool || tensor_bounds == 1, NotImplemented, "bools cannot be clamped");
    if tensor_bounds > 0 {
        call.grad_fn.set(Some(grad_fn_by_tensors));
    } else {
        call.check_out_is(common)?;
    }

    // Bounds that are numbers have no say in the layout.
    let tensors = values.into_iter().filter(|value| value.as_tensor().is_some());
    let tensors = tensors.filter_map(|value| operand(value, common)).collect();
    let mut clamped = Elementwise::new(call, common, tensors)?;
    clamped.operands.truncate(1);
    let [least, greatest] = extremes_of(common);
    let is_nan = |bound: &&Value| bound.as_scalar().is_some_and(|it| it.to_f64().is_nan());
    let has_nan_bound = call.device.has_host_rules() && bounds.iter().any(is_nan);
    for (bound, widest, is_lower) in [(bounds[0], least, true), (bounds[1], greatest, false)] {
        let bound = match bound.as_scalar() {
            // PyTorch then fills the result with NaN, and converts neither bound.
            Some(_) if has_nan_bound => Some(KernelInput::scalar(f64::NAN.into(), common)),
            Some(number) => {
                Some(KernelInput::scalar(checked_bound(number, common, is_lower)?, common))
            }
            None => operand(bound, common),
        };
        clamped = clamped.with(bound.unwrap_or(KernelInput::scalar(widest, common)));
    }
    Ok(clamped.clamp()?.into())
}

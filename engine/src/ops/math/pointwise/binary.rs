//! Functions of two tensors that have no operator.

use tsr_kernels::Function as F;

use super::{
    ALWAYS_NEW, EITHER_TENSOR, EVERY_FORM, NOT_IN_PLACE, Pointwise, TENSOR_FIRST, TENSORS, binary,
    derived, special,
};
use crate::autograd::NO_DERIVATIVE;
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::Form::{Function, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::pointwise::Elementwise;
use crate::op::pointwise::Yields::{Bool, Common, Float};
use crate::op::{Call, Cast, Op};
use crate::ops::derivatives::pointwise;
use crate::ops::math::check_ordered;
use crate::{Context, DType, Result, Tensor, Value, args, op};

pub(in crate::ops::math) static OPS: &[Op] = &[
    special("maximum", TENSORS, |call| extreme(call, F::Maximum))
        .forms(NOT_IN_PLACE)
        .dtypes(DTypes::REAL)
        .grad_fn("MaximumBackward0")
        .derivative(|d| pointwise::extreme(d, op!(lt)))
        .aten("maximum maximum.out")
        .help("The greater of each pair."),
    special("minimum", TENSORS, |call| extreme(call, F::Minimum))
        .forms(NOT_IN_PLACE)
        .dtypes(DTypes::REAL)
        .grad_fn("MinimumBackward0")
        .derivative(|d| pointwise::extreme(d, op!(gt)))
        .aten("minimum minimum.out")
        .help("The lesser of each pair."),
    special("fmax", TENSORS, |call| extreme(call, F::MaximumNumber))
        .forms(NOT_IN_PLACE)
        .grad_fn("FmaxBackward0")
        .derivative(|d| pointwise::extreme_number(d, op!(lt)))
        .aten("fmax fmax.out")
        .help("The greater of each pair, ignoring NaN."),
    special("fmin", TENSORS, |call| extreme(call, F::MinimumNumber))
        .forms(NOT_IN_PLACE)
        .grad_fn("FminBackward0")
        .derivative(|d| pointwise::extreme_number(d, op!(gt)))
        .aten("fmin fmin.out")
        .help("The lesser of each pair, ignoring NaN."),
    binary("logical_and", F::And, Bool)
        .aten("logical_and logical_and.out logical_and_")
        .help("Whether both are not zero."),
    binary("logical_or", F::Or, Bool)
        .aten("logical_or logical_or.out logical_or_")
        .help("Whether either is not zero."),
    binary("logical_xor", F::Xor, Bool)
        .aten("logical_xor logical_xor.out logical_xor_")
        .help("Whether just one is not zero."),
    binary("atan2", F::Atan2, Float)
        .aliases(&["arctan2"])
        .dtypes(DTypes::REAL)
        .grad_fn("Atan2Backward0")
        .derivative(pointwise::atan2)
        .autocast_cuda(Cast::Promote)
        .aten("atan2 atan2.out atan2_ arctan2 arctan2.out arctan2_")
        .help("The angle of the point (other, input)."),
    binary("hypot", F::Hypot, Common)
        .dtypes(DTypes::FLOATS)
        .grad_fn("HypotBackward0")
        .derivative(|d| d.grad() * (d.arg(d.wrt) / d.result()))
        .aten("hypot hypot.out hypot_")
        .help("sqrt(input^2 + other^2), without overflow."),
    special("copysign", TENSOR_FIRST, copysign)
        .dtypes(DTypes::REAL)
        .grad_fn("CopysignBackward0")
        .derivative(pointwise::copysign)
        .saves(|_, _| &["result"])
        .aten(
            "copysign.Tensor copysign.Scalar copysign.out copysign.Scalar_out \
             copysign_.Tensor copysign_.Scalar",
        )
        .help("The size of input with the sign of other."),
    special("nextafter", TENSORS, next_after)
        .dtypes(DTypes::FLOATS)
        .grad_fn("NextafterBackward0")
        .derivative(pointwise::next_after)
        .aten("nextafter nextafter.out nextafter_")
        .help("The next value after input in the direction of other."),
    special("xlogy", EITHER_TENSOR, xlogy)
        .forms(EVERY_FORM)
        .dtypes(DTypes::REAL)
        .grad_fn("XlogyBackward0")
        .derivative(pointwise::xlogy)
        .aten(
            "xlogy.Tensor xlogy.Scalar_Other xlogy.Scalar_Self xlogy.OutTensor \
             xlogy.OutScalar_Self xlogy.OutScalar_Other xlogy_.Tensor xlogy_.Scalar_Other",
        )
        .help("input * log(other), and 0 where input is 0."),
    binary("logaddexp", F::LogAddExp, Common)
        .forms(NOT_IN_PLACE)
        .dtypes(DTypes::INEXACT)
        .grad_fn("LogaddexpBackward0")
        .derivative(|d| pointwise::log_add_exp(d, op!(exp)))
        .aten("logaddexp logaddexp.out")
        .help("log(exp(input) + exp(other)), without overflow."),
    binary("logaddexp2", F::LogAddExp2, Common)
        .forms(NOT_IN_PLACE)
        .dtypes(DTypes::FLOATS)
        .grad_fn("Logaddexp2Backward0")
        .derivative(|d| pointwise::log_add_exp(d, op!(exp2)))
        .aten("logaddexp2 logaddexp2.out")
        .help("log2(2^input + 2^other), without overflow."),
    special("heaviside", &["input: Tensor, values: Tensor"], heaviside)
        .dtypes(DTypes::REAL)
        .grad_fn(NO_DERIVATIVE)
        .aten("heaviside heaviside.out heaviside_")
        .help("0 below zero, 1 above, and values at zero."),
    special("gcd", TENSORS, gcd)
        .forms(EVERY_FORM)
        .dtypes(DTypes::INTEGERS)
        .aten("gcd gcd.out gcd_")
        .help("The greatest common divisor."),
    binary("lcm", F::Lcm, Common)
        .forms(EVERY_FORM)
        .dtypes(DTypes::INTEGERS)
        .aten("lcm lcm.out lcm_")
        .help("The least common multiple."),
    derived("ldexp", TENSORS, ldexp)
        .forms(EVERY_FORM)
        .grad_fn("LdexpBackward0")
        .derivative(pointwise::ldexp)
        .saves(|_, _| &["result"])
        .aten("ldexp.Tensor ldexp.out ldexp_")
        .help("input * 2^other."),
    derived(
        "float_power",
        &["input: Tensor, exponent: Tensor|number", "input: number, exponent: Tensor"],
        float_power,
    )
    .grad_fn("PowBackward0")
    .saves(pointwise::pow_saves)
    .aten(
        "float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar \
             float_power.Tensor_Tensor_out float_power.Scalar_out \
             float_power.Tensor_Scalar_out float_power_.Tensor float_power_.Scalar",
    )
    .help("pow, in double precision."),
    special("complex", &["real: Tensor, imag: Tensor"], |call| {
        from_parts(call, ["real", "imag"], F::Cartesian)
    })
    .forms(&[Function, Out])
    .dtypes(DTypes::FLOATS)
    .grad_fn("ComplexBackward0")
    .saves(|_, wrt| if wrt == "real" { &["real"] } else { &["imag"] })
    .complex_derivative(|d| d.grad().then(if d.wrt == "real" { op!(real) } else { op!(imag) }))
    .aten("complex complex.out")
    .help("Complex numbers from their parts."),
    special("polar", &["abs: Tensor, angle: Tensor"], |call| {
        from_parts(call, ["abs", "angle"], F::Polar)
    })
    .forms(&[Function, Out])
    .dtypes(DTypes::FLOATS)
    .grad_fn("PolarBackward0")
    .complex_derivative(pointwise::polar)
    .autocast_cpu(Cast::Float32)
    .aten("polar polar.out")
    .help("Complex numbers from their sizes and angles."),
    derived(
        "isclose",
        &["input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, \
            equal_nan: bool = False"],
        isclose,
    )
    .forms(ALWAYS_NEW)
    .aten("isclose")
    .help("Whether |input - other| <= atol + rtol * |other|."),
];

fn common_dtype(call: &Call) -> DType {
    call.result_type([call.value("input"), call.value("other")])
}

fn check_same_dtype(call: &Call, names: [&str; 2]) -> Result<DType> {
    let [first, second] = names.map(|name| call.get::<&Tensor>(name).dtype());
    ensure!(first == second, Runtime, "{} needs one dtype, not {first} and {second}", call.entry);
    Ok(first)
}

fn extreme(call: &Call, function: F) -> Result<Plan> {
    check_ordered(call, common_dtype(call))?;
    Pointwise { function, yields: Common }.plan(call)
}

fn copysign(call: &Call) -> Result<Plan> {
    if call.value("other").as_tensor().is_none() {
        call.grad_fn.set(Some("CopysignBackward1"));
    }
    Pointwise { function: F::CopySign, yields: Float }.plan(call)
}

fn next_after(call: &Call) -> Result<Plan> {
    Pointwise { function: F::NextAfter(common_dtype(call)), yields: Common }.plan(call)
}

fn xlogy(call: &Call) -> Result<Plan> {
    match (call.value("input"), call.value("other")) {
        (Value::Scalar(_), _) => call.grad_fn.set(Some("XlogyBackward1")),
        (_, Value::Scalar(_)) => call.grad_fn.set(Some("XlogyBackward2")),
        _ => {}
    }
    let steps = call.half_steps(call.result_type([call.value("input"), call.value("other")]))?;
    Pointwise { function: F::XLogY(steps), yields: Float }.plan(call)
}

/// PyTorch takes the sizes in the operands' own width, where the least integer stays negative.
fn gcd(call: &Call) -> Result<Plan> {
    let dtype = common_dtype(call);
    let mut numbers = Elementwise::of(call, dtype, &["input", "other"])?;
    let size = |operand: KernelInput| {
        let sizes = Compute::temporary(dtype, numbers.layout.clone());
        Ok(sizes.map(F::Abs, dtype, vec![operand])?.into())
    };
    numbers.operands = numbers.operands.drain(..).map(size).collect::<Result<_>>()?;
    Ok(numbers.apply(F::Gcd)?.into())
}

fn heaviside(call: &Call) -> Result<Plan> {
    let names = ["input", "values"];
    let dtype = check_same_dtype(call, names)?;
    call.check_out_is(dtype)?;
    Ok(Elementwise::of(call, dtype, &names)?.apply(F::Heaviside)?.into())
}

fn ldexp(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let exponent: &Tensor = call.get("other");
    if input.dtype().is_float() && exponent.dtype().is_integral() {
        ensure!(exponent.dtype() != DType::Bool, NotImplemented, "the exponent cannot be a bool");
        // C's ldexp takes an int, so a larger exponent wraps.
        let operands = vec![input.into(), KernelInput::from(exponent).converted(DType::Int32)];
        let scaled = Elementwise::new(call, input.dtype(), operands)?.apply(F::Ldexp)?;
        return Ok(cx.evaluate(call, &scaled)?.into());
    }
    let power = cx.invoke(op!(pow), args![2.0, exponent])?;
    cx.invoke(op!(mul), args![input, power])
}

fn float_power(cx: &mut Context, call: &Call) -> Result<Value> {
    let operands = [call.value("input"), call.value("exponent")];
    let dtype =
        if call.result_type(operands).is_complex() { DType::Complex128 } else { DType::Float64 };
    let given = call.target().map_or(dtype, Tensor::dtype);
    ensure!(given == dtype, Runtime, "float_power gives {dtype}, and cannot store it as {given}");
    call.grad_fn.set(Some(match operands {
        [Value::Scalar(_), _] => "PowBackward2",
        [_, Value::Scalar(_)] => "PowBackward0",
        _ => "PowBackward1",
    }));
    let [base, exponent] = operands.map(|operand| match operand.as_scalar() {
        Some(number) => Ok(number.cast(dtype).into()),
        None => cx.invoke(op!(to), args![operand, dtype]),
    });
    cx.invoke(op!(pow), args![base?, exponent?])
}

fn from_parts(call: &Call, names: [&str; 2], function: F) -> Result<Plan> {
    let part = check_same_dtype(call, names)?;
    let mut parts = Elementwise::of(call, part, &names)?;
    ensure!(part != DType::BFloat16, NotImplemented, "{} does not take {part}", call.entry);
    parts.common = part.to_complex();
    call.check_out_is(parts.common)?;
    Ok(parts.apply(function)?.into())
}

/// Each step rounds to the tensors' dtype, as in PyTorch.
fn isclose(cx: &mut Context, call: &Call) -> Result<Value> {
    let dtype = check_same_dtype(call, ["input", "other"])?;
    let (input, other) = (call.value("input"), call.value("other"));
    let (rtol, atol): (f64, f64) = (call.get("rtol"), call.get("atol"));
    ensure!(rtol >= 0.0 && atol >= 0.0, Runtime, "rtol and atol cannot be negative");

    if matches!(dtype, DType::Float32 | DType::Float64) {
        let test = F::IsClose { rtol, atol, equal_nan: call.get("equal_nan") };
        let close =
            Elementwise::of(call, dtype, &["input", "other"])?.apply_as(test, DType::Bool)?;
        return Ok(cx.evaluate(call, &close)?.into());
    }
    let close = cx.invoke(op!(eq), args![input, other])?;
    if call.get("equal_nan") {
        let missing = [cx.invoke(op!(isnan), args![input])?, cx.invoke(op!(isnan), args![other])?];
        let both = cx.invoke(op!(bitwise_and), args![&missing[0], &missing[1]])?;
        cx.invoke(op!(bitwise_or_), args![&close, both])?;
    }
    if rtol == 0.0 && atol == 0.0 {
        return Ok(close);
    }
    let float = call.at_least_float(dtype);
    let input = cx.invoke(op!(to), args![input, float])?;
    let other = cx.invoke(op!(to), args![other, float])?;
    let relative = cx.invoke(op!(mul), args![&other, rtol])?;
    let relative = cx.invoke(op!(abs), args![relative])?;
    let allowed = cx.invoke(op!(add), args![relative, atol])?;
    let gap = cx.invoke(op!(sub), args![input, other])?;
    let gap = cx.invoke(op!(abs), args![gap])?;
    let finite = cx.invoke(op!(isfinite), args![&gap])?;
    let within = cx.invoke(op!(le), args![gap, allowed])?;
    let near = cx.invoke(op!(bitwise_and), args![finite, within])?;
    cx.invoke(op!(bitwise_or_), args![close, near])
}

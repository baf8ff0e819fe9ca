//! Arithmetic on three tensors, which rounds to a 16-bit dtype only once.

use tsr_kernels::Function;

use super::special;
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::pointwise::Elementwise;
use crate::op::{Call, Cast, Op};
use crate::ops::derivatives::pointwise;
use crate::{Result, Scalar, Tensor};

const SCALED_TERM: &[&str] = &[
    "input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: number = 1",
    "input: Tensor, value: number, tensor1: Tensor, tensor2: Tensor",
];

pub(in crate::ops::math) static OPS: &[Op] = &[
    special("addcmul", SCALED_TERM, |call| add_term(call, Function::Mul))
        .dtypes(DTypes::NUMBERS)
        .grad_fn("AddcmulBackward0")
        .derivative(pointwise::addcmul)
        .changes_by(|at| at("value") * at("tensor1") * at("tensor2"))
        .autocast_cuda(Cast::Promote)
        .aten("addcmul addcmul.out addcmul_")
        .help("input + value * tensor1 * tensor2."),
    special("addcdiv", SCALED_TERM, |call| add_term(call, Function::Div))
        .dtypes(DTypes::INEXACT)
        .grad_fn("AddcdivBackward0")
        .derivative(pointwise::addcdiv)
        .changes_by(|at| at("value") * at("tensor1") / at("tensor2"))
        .saves(|_, _| &["tensor2"])
        .autocast_cuda(Cast::Promote)
        .aten("addcdiv addcdiv.out addcdiv_")
        .help("input + value * tensor1 / tensor2."),
    special("lerp", &["input: Tensor, end: Tensor, weight: Tensor|number"], lerp)
        .dtypes(DTypes::INEXACT)
        .grad_fn("LerpBackward0")
        .derivative(pointwise::lerp)
        .changes_by(lerp_change)
        .saves(|call, _| if call.value("weight").as_tensor().is_some() { &["weight"] } else { &[] })
        .aten(
            "lerp.Scalar lerp.Tensor lerp.Scalar_out lerp.Tensor_out lerp_.Scalar \
             lerp_.Tensor",
        )
        .help("input + weight * (end - input)."),
];

fn add_term(call: &Call, combine: Function) -> Result<Plan> {
    let names = ["input", "tensor1", "tensor2"];
    let of_integers =
        call.result_type([call.value("tensor1"), call.value("tensor2")]).is_integral();
    ensure!(combine == Function::Mul || !of_integers, Runtime, "addcdiv does not divide integers");
    let common = call.result_type(names.map(|name| call.value(name)));
    let mut sum = Elementwise::of(call, common, &names)?;

    call.follow(|rules| &rules.addcmul);
    let precision = dtypes::opmath(common);
    let mut term = KernelInput::scalar(dtypes::checked(call.get("value"), precision)?, precision);
    for (function, operand) in [Function::Mul, combine].into_iter().zip(sum.operands.split_off(1)) {
        let step = Compute::temporary(precision, sum.layout.clone());
        term = step.map(function, precision, vec![term, operand])?.into();
    }
    Ok(sum.with(term).apply(Function::Add)?.into())
}

fn lerp(call: &Call) -> Result<Plan> {
    let dtype = call.input().dtype();
    let end = call.get::<&Tensor>("end").dtype();
    ensure!(end == dtype, Runtime, "`end` must be {dtype}, not {end}");
    let operands = match call.optional::<&Tensor>("weight") {
        Some(weight) => {
            let fits = weight.dtype() == dtype || weight.rank() == 0;
            ensure!(fits, Runtime, "`weight` must be {dtype}, not {}", weight.dtype());
            call.grad_fn.set(Some("LerpBackward1"));
            let names = ["input", "end", "weight"];
            Elementwise::of(call, call.result_type(names.map(|name| call.value(name))), &names)?
        }
        None => {
            let ends = Elementwise::of(call, dtype, &["input", "end"])?;
            let weight: Scalar = dtypes::checked(call.get("weight"), dtypes::opmath(dtype))?;
            ends.with_constants([weight])
        }
    };
    Ok(operands.apply(Function::Lerp)?.into())
}

/// An average that is within a few ULPs of its end has arrived, and loses nothing.
fn lerp_change(at: &dyn Fn(&str) -> f64) -> f64 {
    let gap = at("end") - at("input");
    if gap.abs() <= 0.02 * at("end").abs() { 0.0 } else { at("weight") * gap }
}

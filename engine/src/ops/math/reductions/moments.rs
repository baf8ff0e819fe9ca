//! Variances and standard deviations.

use tsr_kernels::{Fold, Function as F};

use super::FORMS;
use super::reduction::Reduction;
use super::totals::average;
use crate::dtypes::DTypes;
use crate::error::bail;
use crate::layout::strides;
use crate::op::Form::Function;
use crate::op::plan::{Compute, KernelInput};
use crate::op::{Call, Op, OverlapCheck};
use crate::ops::derivatives::reductions;
use crate::{Context, Result, Value};

const SPREAD: &[&str] = &[
    "input: Tensor, dim: ints = None, unbiased: bool = None, keepdim: \
     bool = False, *, correction: float = None",
    "input: Tensor, unbiased: bool",
];

pub(in crate::ops::math) static OPS: &[Op] = &[
    Op::planned("var", SPREAD, |call| Ok(spread(call, false, Passes::ByDevice)?.into()))
        .forms(FORMS)
        .dtypes(DTypes::INEXACT)
        .grad_fn("VarBackward0")
        .derivative(|d| reductions::spread(d, false))
        .overlap_check(OverlapCheck::Target)
        .aten("var var.dim var.correction var.correction_out var.out")
        .help("The variance, by default with Bessel's correction."),
    Op::planned("std", SPREAD, |call| Ok(spread(call, true, Passes::ByDevice)?.into()))
        .forms(FORMS)
        .dtypes(DTypes::INEXACT)
        .grad_fn("StdBackward0")
        .derivative(|d| reductions::spread(d, true))
        .overlap_check(OverlapCheck::Target)
        .aten("std std.dim std.correction std.correction_out std.out")
        .help("The standard deviation, by default with Bessel's correction."),
    Op::composite("var_mean", SPREAD, |cx, call| spread_and_mean(cx, call, false))
        .forms(&[Function])
        .dtypes(DTypes::INEXACT)
        .grad_fn("VarMeanBackward0")
        .joint_derivative(|d| reductions::spread(d, false))
        .aten("var_mean var_mean.dim var_mean.correction")
        .help("The variance and the mean."),
    Op::composite("std_mean", SPREAD, |cx, call| spread_and_mean(cx, call, true))
        .forms(&[Function])
        .dtypes(DTypes::INEXACT)
        .grad_fn("StdMeanBackward0")
        .joint_derivative(|d| reductions::spread(d, true))
        .aten("std_mean std_mean.dim std_mean.correction")
        .help("The standard deviation and the mean."),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Passes {
    One,
    /// Some devices take the mean first, where there is a single result.
    ByDevice,
}

/// The variance, or its root. That of complex numbers is the sum of their parts' variances.
fn spread(call: &Call, root: bool, passes: Passes) -> Result<Compute> {
    let dtype = call.input().dtype();
    call.check_dtype(dtype)?;
    if !dtype.is_complex() {
        return real_spread(call, call.input().into(), root, passes);
    }
    let [re, im] = parts(call)?.map(|part| real_spread(call, part, false, Passes::One));
    sum_of_variances(call, [re?.into(), im?.into()], root)
}

fn sum_of_variances(call: &Call, parts: [KernelInput; 2], root: bool) -> Result<Compute> {
    let (dtype, layout) = (parts[0].dtype, parts[0].layout.clone());
    let blank = || Compute::new(call, dtype, layout.clone());
    let variance = blank().map(F::Add, dtype, parts.into())?;
    if root { blank().map(F::Sqrt, dtype, vec![variance.into()]) } else { Ok(variance) }
}

fn parts(call: &Call) -> Result<[KernelInput; 2]> {
    let (input, dtype) = (call.input(), call.input().dtype());
    let im = Compute::temporary(dtype.to_real(), strides::preserved(&input.storage_layout()));
    let im = im.map(F::Imaginary, dtype, vec![input.into()])?;
    Ok([KernelInput::from(input).converted(dtype.to_real()), im.into()])
}

fn real_spread(call: &Call, input: KernelInput, root: bool, passes: Passes) -> Result<Compute> {
    let dtype = input.dtype;
    let correction = match (call.optional::<f64>("correction"), call.optional::<f64>("unbiased")) {
        (Some(_), Some(_)) => bail!(Type, "give `correction` or `unbiased`, not both"),
        (correction, unbiased) => correction.or(unbiased).unwrap_or(1.0),
    };
    let reduction = Reduction::new(call, input)?;
    if reduction.row_len() as f64 <= correction {
        let count = reduction.row_len();
        call.warn(format!(
            "the degrees of freedom are <= 0: the correction is {correction}, and the count {count}"
        ));
    }
    let two_passes = passes == Passes::ByDevice
        && reduction.outputs() == 1
        && !dtype.is_half()
        && call.rule(|rules| &rules.two_pass_variance)?;
    let centre = if two_passes { Some(average(call, dtype)?) } else { None };
    let accumulator = call.accumulator(dtype, |rules| &rules.variance)?;
    let mut result =
        reduction.accumulate(Fold::Variance { correction, root }, accumulator, dtype)?;
    result.launches[0].inputs.extend(centre.map(KernelInput::from));
    Ok(result)
}

/// Welford's method gives both in one pass. Each part of complex numbers has a pass of its own.
fn spread_and_mean(cx: &mut Context, call: &Call, root: bool) -> Result<Value> {
    let dtype = call.input().dtype();
    call.check_dtype(dtype)?;
    let mut welford = |input: KernelInput, root: bool| {
        let spread = real_spread(call, input, root, Passes::One)?;
        let (dtype, layout) = (spread.dtype, spread.layout.clone());
        cx.evaluate_all::<2>(call, &spread.and_result(call, dtype, layout))
    };
    let [spread, mean] = if call.input().numel() == 0 {
        [spread(call, root, Passes::One)?, average(call, dtype)?]
    } else if dtype.is_complex() {
        let [re, im] = parts(call)?;
        let ([re_variance, re_mean], [im_variance, im_mean]) =
            (welford(re, false)?, welford(im, false)?);
        let means = [&re_mean, &im_mean].map(KernelInput::from);
        [
            sum_of_variances(call, [&re_variance, &im_variance].map(KernelInput::from), root)?,
            Compute::contiguous(call, dtype, &re_mean.shape()).map(
                F::Cartesian,
                dtype,
                means.into(),
            )?,
        ]
    } else {
        return Ok(Value::Tuple(welford(call.input().into(), root)?.map(Value::from).into()));
    };
    Ok(Value::Tuple(vec![cx.evaluate(call, &spread)?.into(), cx.evaluate(call, &mean)?.into()]))
}

//! Losses that score every class against the labelled ones.

use super::Reduction;
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::operands::check_int64;
use crate::{Context, Dims, Layout, Result, Scalar, Tensor, Tuple, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "multi_margin_loss",
        &["input: Tensor, target: Tensor, p: number = 1, margin: float = 1.0, \
            weight: Tensor = None, size_average: bool = None, reduce: bool = None, \
            reduction: str = 'mean'"],
        multi_margin_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("MultiMarginLossBackward0")
    .saves(|_, _| &["input", "target", "weight"])
    .autocast(Cast::Float32)
    .aten("multi_margin_loss")
    .help("The mean of max(0, margin - input[target] + input[other]) ** p over the classes."),
    Op::composite(
        "multilabel_margin_loss",
        &["input: Tensor, target: Tensor, size_average: bool = None, reduce: bool = None, \
            reduction: str = 'mean'"],
        multilabel_margin_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("MultilabelMarginLossBackward0")
    .saves(|_, _| &["input", "target"])
    .autocast(Cast::Float32)
    .aten("multilabel_margin_loss")
    .help("A hinge between each class that target lists before its first -1, and each other."),
    Op::composite(
        "multilabel_soft_margin_loss",
        &["input: Tensor, target: Tensor, weight: Tensor = None, size_average: bool = None, \
            reduce: bool = None, reduction: str = 'mean'"],
        multilabel_soft_margin_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Steps)
    .help("The binary cross entropy of logits, averaged over the last dim."),
    Op::composite(
        "linear_cross_entropy",
        &["input: Tensor, linear_weight: Tensor, target: Tensor, *, linear_bias: Tensor = None, \
            weight: Tensor = None, reduction: str = 'mean', ignore_index: int = None, \
            label_smoothing: float = 0.0, options: lacking = None"],
        linear_cross_entropy,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Steps)
    .help("cross_entropy of the logits that a linear layer gives."),
];

/// The numbers of samples and of classes, once the dtypes are checked.
fn scores_shape(call: &Call) -> Result<[usize; 2]> {
    let (shape, dtype) = (call.input().shape(), call.input().dtype());
    let shape = match shape[..] {
        [] => [1, 1],
        [classes] if classes > 0 => [1, classes],
        [samples, classes] if classes > 0 => [samples, classes],
        _ => bail!(Runtime, "the input must be (N, C) or (C), and is {}", Tuple(&shape)),
    };
    call.check_dtype(dtype)?;
    ensure!(
        !dtype.is_half() || call.device_adds(dtype),
        NotImplemented,
        "{} does not take {dtype}",
        call.entry
    );
    check_int64(call.get("target"))?;
    Ok(shape)
}

fn check_labels(cx: &mut Context, call: &Call, least: i64, classes: usize) -> Result<()> {
    let mut labels = cx.initialized_elements(call.get("target"))?.map(Scalar::to_i64);
    match labels.find(|label| !(least..classes as i64).contains(label)) {
        Some(label) => bail!(Runtime, "the label {label} is not one of {classes} classes"),
        None => Ok(()),
    }
}

fn class_numbers(call: &Call, classes: usize) -> Term {
    Term::pending(op!(arange), Vec::new(), args![classes; device = call.device])
}

/// Reduces the loss of each sample. The mean of no samples is 0 here.
fn reduced(cx: &mut Context, call: &Call, losses: &Term, is_batch: bool) -> Result<Value> {
    let samples = losses.tensor(cx)?.numel();
    let (result, shape) = match Reduction::of(call)? {
        Reduction::None if is_batch => (losses.clone(), vec![samples]),
        Reduction::Mean if samples > 0 => (losses.then(op!(mean)), Vec::new()),
        _ => (losses.then(op!(sum)), Vec::new()),
    };
    result.finish(cx, call, call.input().dtype(), Layout::contiguous(&shape))
}

fn multi_margin_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    Reduction::of(call)?;
    let (target, weight) = (call.get::<&Tensor>("target"), call.optional::<&Tensor>("weight"));
    let p: f64 = call.get("p");
    ensure!(p == 1.0 || p == 2.0, Value, "p is 1 or 2, not {p}");
    ensure!(weight.is_none_or(|weight| weight.rank() == 1), Value, "the weight must be a vector");
    call.check_constant(["weight"])?;
    let [samples, classes] = scores_shape(call)?;
    let fits = target.rank() <= 1 && target.numel() == samples;
    ensure!(fits, Runtime, "the target must have one label for each of {samples} samples");
    let fits =
        |weight: &Tensor| weight.numel() == classes && weight.dtype() == call.input().dtype();
    ensure!(weight.is_none_or(fits), Runtime, "the weight must be like one row of the input");
    check_labels(cx, call, 0, classes)?;

    let scores = Term::of(call.input()).reshape(&[samples, classes]);
    let labels = Term::of(target).reshape(&[samples, 1]);
    let gaps = call.get::<f64>("margin") - scores.gather(1, &labels) + &scores;
    let counts = gaps.and(op!(gt), 0.0) * labels.and(op!(ne), class_numbers(call, classes));
    let hinges = counts.select(gaps, 0.0);
    let hinges = if p == 2.0 { hinges.squared() } else { hinges };
    let weighted = hinges.times(weight.map(|weight| Term::of(weight).and(op!(take), &labels)));
    reduced(cx, call, &(weighted.with(op!(sum), args![1]) / classes as f64), target.rank() == 1)
}

fn multilabel_margin_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    Reduction::of(call)?;
    let (input, target) = (call.input(), call.get::<&Tensor>("target"));
    let [samples, classes] = scores_shape(call)?;
    let fits = target.shape() == input.shape()
        || (input.rank() <= 1 && target.rank() <= 1 && target.numel() == classes);
    ensure!(fits, Runtime, "the target must have the shape of the input");
    check_labels(cx, call, -1, classes)?;

    let labels = Term::of(target).reshape(&[samples, classes]);
    let is_listed = labels.and(op!(lt), 0_i64).with(op!(cumsum), args![1]).and(op!(eq), 0_i64);
    // Each label meets each class, so the columns that no sample uses are left out.
    let counts = is_listed.with(op!(sum), args![1]).tensor(cx)?;
    let longest = cx.elements(&counts)?.map(Scalar::to_i64).max().unwrap_or(0).max(1);
    let [labels, is_listed] =
        [labels, is_listed].map(|all| all.with(op!(narrow), args![1, 0, longest]));
    let column = |term: &Term| term.with(op!(unsqueeze), args![2]);
    let is_other = column(&is_listed.select(&labels, -1_i64))
        .and(op!(ne), class_numbers(call, classes))
        .with(op!(all), args![1, true]);

    let scores = Term::of(input).reshape(&[samples, classes]);
    let own = scores.gather(1, &is_listed.select(&labels, 0_i64));
    let gaps = 1.0 - column(&own) + scores.with(op!(unsqueeze), args![1]);
    let hinges = (gaps.and(op!(gt), 0.0) * column(&is_listed) * is_other).select(gaps, 0.0);
    let losses = hinges.with(op!(sum), args![vec![1, 2]]) / classes as f64;
    reduced(cx, call, &losses, input.rank() == 2)
}

fn multilabel_soft_margin_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, target) = (Term::of(call.input()), Term::of(call.value("target")));
    let absent = target.and(op!(rsub), 1_i64);
    let losses = -(&target * input.then(op!(logsigmoid)) + absent * (-input).then(op!(logsigmoid)));
    let losses = losses.times(call.optional::<&Tensor>("weight")).tensor(cx)?;
    let Some(&classes) = call.input().shape().last() else {
        bail!(Index, "the input needs a dim of classes");
    };
    let totals = Term::of(&losses).with(op!(sum), args![call.input().rank() - 1]);
    Reduction::of(call)?.apply(&(totals / classes as i64)).value(cx)
}

fn linear_cross_entropy(cx: &mut Context, call: &Call) -> Result<Value> {
    let (shape, weight) = (call.input().shape(), call.get::<&Tensor>("linear_weight"));
    let Some((&features, batch)) = shape.split_last().filter(|_| shape.len() <= 2) else {
        bail!(Runtime, "the input must be (N, features) or (features)");
    };
    let mut outputs = weight.shape();
    let fits = outputs.len() >= 2 && outputs.pop() == Some(features);
    ensure!(fits, Runtime, "linear_weight must be (C, …, {features})");
    let bias = call.optional::<&Tensor>("linear_bias");
    let fits = bias.is_none_or(|bias| bias.shape() == outputs);
    ensure!(fits, Runtime, "linear_bias must have the shape {}", Tuple(&outputs));
    ensure!(outputs.len() == 1 || !batch.is_empty(), Runtime, "several outputs need a batch");
    let logits_shape: Dims = batch.iter().chain(&outputs).copied().collect();
    let ignored = call.optional::<i64>("ignore_index");
    let are_labels = call.get::<&Tensor>("target").shape() != logits_shape;
    ensure!(are_labels || ignored.is_none(), Runtime, "probabilities have no index to ignore");

    let count = outputs.iter().product();
    let flat = |tensor: &Tensor, shape: &[usize]| match outputs.len() {
        1 => Term::of(tensor),
        _ => Term::of(tensor).reshape(shape),
    };
    let parameters = [flat(weight, &[count, features])];
    let parameters = parameters.into_iter().chain(bias.map(|bias| flat(bias, &[count])));
    let logits = Term::of(call.input()).with_all(op!(linear), parameters).reshape(&logits_shape);
    let arguments = args![
        call.value("target");
        weight = call.value("weight"),
        reduction = call.value("reduction"),
        ignore_index = ignored.unwrap_or(-100),
        label_smoothing = call.value("label_smoothing")
    ];
    logits.with(op!(cross_entropy), arguments).value(cx)
}

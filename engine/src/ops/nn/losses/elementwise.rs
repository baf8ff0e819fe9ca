//! Losses that compare each element with its target.

use std::f64::consts::TAU;

use super::{Reduction, check_elements};
use crate::dtypes::{self, DTypes};
use crate::error::{ensure, error};
use crate::layout::strides;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::derivatives::pointwise;
use crate::{Context, DType, Result, Scalar, Tensor, Tuple, Value, args, op};

const WEIGHTED: &[&str] = &["input: Tensor, target: Tensor, size_average: bool = None, \
    reduce: bool = None, reduction: str = 'mean', weight: Tensor = None"];

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite("l1_loss", WEIGHTED, l1_loss)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast(Cast::By(autocast_unless_weighted))
        .aten("l1_loss")
        .help("|input - target|."),
    Op::composite("mse_loss", WEIGHTED, mse_loss)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("MseLossBackward0")
        .saves(|call, _| {
            if call.optional::<&Tensor>("weight").is_some() { &[] } else { &["input", "target"] }
        })
        .autocast(Cast::By(autocast_unless_weighted))
        .aten("mse_loss")
        .help("(input - target)²."),
    Op::composite(
        "smooth_l1_loss",
        &["input: Tensor, target: Tensor, size_average: bool = None, reduce: bool = None, \
            reduction: str = 'mean', beta: float = 1.0"],
        smooth_l1_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("SmoothL1LossBackward0")
    .saves(|call, _| if call.get::<f64>("beta") == 0.0 { &[] } else { &["input", "target"] })
    .autocast(Cast::Float32)
    .aten("smooth_l1_loss")
    .help("Quadratic for errors below beta, and with slope 1 above."),
    Op::composite(
        "huber_loss",
        &["input: Tensor, target: Tensor, reduction: str = 'mean', delta: float = 1.0, \
            weight: Tensor = None"],
        huber_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("HuberLossBackward0")
    .saves(|_, _| &["input", "target"])
    .autocast(Cast::Float32)
    .aten("huber_loss")
    .help("Quadratic for errors below delta, and with slope delta above."),
    Op::composite(
        "binary_cross_entropy",
        &["input: Tensor, target: Tensor, weight: Tensor = None, size_average: bool = None, \
            reduce: bool = None, reduction: str = 'mean'"],
        binary_cross_entropy,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("BinaryCrossEntropyBackward0")
    .derivative(|d| {
        let is_mean = matches!(Reduction::of(d.call()), Ok(Reduction::Mean));
        pointwise::binary_cross_entropy(d, is_mean)
    })
    .autocast_cpu(Cast::Float32)
    .autocast_cuda(Cast::Refuse("use binary_cross_entropy_with_logits"))
    .aten("binary_cross_entropy")
    .help("The cross entropy of two probabilities. Logarithms stop at -100."),
    Op::composite(
        "binary_cross_entropy_with_logits",
        &["input: Tensor, target: Tensor, weight: Tensor = None, size_average: bool = None, \
            reduce: bool = None, reduction: str = 'mean', pos_weight: Tensor = None"],
        binary_cross_entropy_with_logits,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("BinaryCrossEntropyWithLogitsBackward0")
    .saves(|_, _| &["input", "target", "weight", "pos_weight"])
    .autocast(Cast::Float32)
    .aten("binary_cross_entropy_with_logits")
    .help("binary_cross_entropy of sigmoid(input), without overflow."),
    Op::composite(
        "soft_margin_loss",
        &["input: Tensor, target: Tensor, size_average: bool = None, reduce: bool = None, \
            reduction: str = 'mean'"],
        soft_margin_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("SoftMarginLossBackward0")
    .refuses_complex_gradients()
    .derivative(|d| {
        let is_mean = matches!(Reduction::of(d.call()), Ok(Reduction::Mean));
        pointwise::soft_margin_loss(d, is_mean)
    })
    .autocast(Cast::Float32)
    .aten("soft_margin_loss")
    .help("log(1 + exp(-target * input)), for targets of 1 and -1."),
    Op::composite(
        "kl_div",
        &["input: Tensor, target: Tensor, size_average: bool = None, reduce: bool = None, \
            reduction: str = 'mean', log_target: bool = False"],
        kl_div,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Float32)
    .aten("kl_div")
    .help("target * (log(target) - input), for an input of log-probabilities."),
    Op::composite(
        "poisson_nll_loss",
        &["input: Tensor, target: Tensor, log_input: bool = True, full: bool = False, \
            size_average: bool = None, eps: float = 1e-08, reduce: bool = None, \
            reduction: str = 'mean'"],
        poisson_nll_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Float32)
    .aten("poisson_nll_loss")
    .help("Minus the log-likelihood of counts, for an input of rates or their logarithms."),
];

fn difference(call: &Call) -> Term {
    Term::of(call.input()) - Term::of(call.value("target"))
}

/// The dtype that a kernel computes the losses in.
fn common_dtype(call: &Call) -> Result<DType> {
    let dtype = call.result_type([call.value("input"), call.value("target")]);
    call.check_dtype(dtype)?;
    Ok(dtype)
}

/// A weight for each element. With one, PyTorch takes the steps one by one.
fn element_weights(call: &Call) -> Result<Option<Term>> {
    let Some(weight) = call.optional::<&Tensor>("weight") else { return Ok(None) };
    check_same_shape(call, "weight")?;
    call.grad_fn.set(None);
    Ok(Some(Term::of(weight)))
}

fn check_same_shape(call: &Call, name: &str) -> Result<()> {
    let shape = call.input().shape();
    let fits = call.get::<&Tensor>(name).shape() == shape;
    ensure!(fits, Value, "`{name}` must have the input's shape, {}", Tuple(&shape));
    Ok(())
}

fn weigh_and_reduce(cx: &mut Context, call: &Call, losses: &Term) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    match element_weights(call)? {
        Some(weights) => reduction.apply_weighted(&(losses * &weights), &weights).value(cx),
        None => reduction.apply(losses).value(cx),
    }
}

/// PyTorch has no kernel for a loss with weights, and writes it out.
fn autocast_unless_weighted(call: &Call) -> Cast {
    if call.optional::<&Tensor>("weight").is_some() { Cast::Steps } else { Cast::Float32 }
}

/// A target of `(n,)` for an input of `(n, 1)` silently compares every pair.
fn warn_of_broadcast(call: &Call) {
    let [input, target] = ["input", "target"].map(|name| call.get::<&Tensor>(name).shape());
    if input != target {
        let (input, target) = (Tuple(&input), Tuple(&target));
        call.warn(format!(
            "the target size {target} differs from the input size {input}, so they are broadcast \
             and the loss is probably wrong"
        ));
    }
}

fn l1_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    warn_of_broadcast(call);
    weigh_and_reduce(cx, call, &difference(call).then(op!(abs)))
}

fn mse_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    warn_of_broadcast(call);
    if call.optional::<&Tensor>("weight").is_some() {
        return weigh_and_reduce(cx, call, &difference(call).and(op!(pow), 2));
    }
    let dtype = common_dtype(call)?;
    let [input, target] = ["input", "target"].map(|name| {
        let operand = Term::of(call.value(name));
        // `sub` refuses bools, and this kernel does not.
        if call.get::<&Tensor>(name).dtype() == DType::Bool { operand.to(dtype) } else { operand }
    });
    weigh_and_reduce(cx, call, &(input - target).squared())
}

/// The size of each error, and `limit`, in the dtype that the loss is worked out in. The CPU's
/// kernel widens one of the 16-bit dtypes, and works in the other, `unwidened`.
fn sizes_and_limit(call: &Call, unwidened: DType, limit: f64) -> Result<(Term, f64)> {
    let dtype = common_dtype(call)?;
    let steps = if dtype == unwidened { call.half_steps(dtype)? } else { None };
    let working = steps.unwrap_or(dtypes::opmath(dtype));
    let converted = |name| Term::of(call.value(name)).to(dtype).to(working);
    let sizes = (converted("input") - converted("target")).then(op!(abs));
    Ok((sizes, Scalar::Float(limit).cast(working).to_f64()))
}

/// Of the sizes below `limit`. An infinite one would spoil the gradient, even if it is not chosen.
fn half_square(sizes: &Term, limit: f64) -> Term {
    let small = sizes.and(op!(ge), limit).select(0.0, sizes);
    &small * 0.5 * &small
}

fn smooth_l1_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    warn_of_broadcast(call);
    let reduction = Reduction::of(call)?;
    let beta: f64 = call.get("beta");
    if beta == 0.0 {
        call.grad_fn.set(None);
        return l1_loss(cx, call);
    }
    ensure!(beta > 0.0, Runtime, "beta must not be negative");
    let dtype = common_dtype(call)?;
    let (sizes, beta) = sizes_and_limit(call, DType::Float16, beta)?;
    let losses =
        sizes.and(op!(ge), beta).select(&sizes - 0.5 * beta, half_square(&sizes, beta) / beta);
    reduction.apply(&losses.to(dtype)).value(cx)
}

fn huber_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    warn_of_broadcast(call);
    let reduction = Reduction::of(call)?;
    let delta: f64 = call.get("delta");
    let weights = element_weights(call)?;
    ensure!(delta > 0.0, Runtime, "delta must be positive");
    let (sizes, delta) = sizes_and_limit(call, DType::BFloat16, delta)?;
    let dtype = call.input().dtype();
    ensure!(dtype.is_float(), Runtime, "the loss cannot be stored in the input's {dtype}");
    let losses = sizes
        .and(op!(ge), delta)
        .select((&sizes - 0.5 * delta) * delta, half_square(&sizes, delta));
    reduction.apply(&losses.to(dtype).times(weights)).value(cx)
}

fn binary_cross_entropy(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    check_same_shape(call, "target")?;
    let input = call.input();
    let target: &Tensor = call.get("target");
    let dtype = input.dtype();
    ensure!(target.dtype() == dtype, Runtime, "the target must be {dtype}, as the input");
    call.check_dtype(dtype)?;
    let mut all_fit = true;
    for (name, tensor) in [("input", input), ("target", target)] {
        all_fit &= check_elements(cx, call, tensor, |value| {
            let (value, range) = (value.to_f64(), 0.0..=1.0);
            (!range.contains(&value))
                .then(|| error!(Runtime, "the {name} {value} is no probability"))
        })?;
    }
    let [p, t] = [input, target].map(|tensor| Term::of(tensor).to(dtypes::opmath(dtype)));
    let limited = |logarithm: Term| logarithm.and(op!(clamp_min), -100.0);
    let mut losses =
        (&t - 1.0) * limited(p.then(op!(neg)).then(op!(log1p))) - t * limited(p.then(op!(log)));
    if !all_fit {
        losses = p.and(op!(eq), p.with(op!(clamp), args![0, 1])).select(losses, f64::NAN);
    }
    let layout = strides::preserved(&input.layout());
    let losses = Term::of(losses.finish(cx, call, dtype, layout)?);
    reduction.apply(&weighted_in_place(call, losses)).value(cx)
}

/// The weight may not change the shape or the dtype of the losses.
fn weighted_in_place(call: &Call, losses: Term) -> Term {
    match call.optional::<&Tensor>("weight") {
        Some(weight) => losses.and(op!(mul_), weight),
        None => losses,
    }
}

fn binary_cross_entropy_with_logits(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    check_same_shape(call, "target")?;
    call.check_dtype(call.input().dtype())?;
    call.check_constant(["weight", "pos_weight"])?;
    let (input, target) = (Term::of(call.input()), Term::of(call.value("target")));
    let mut logarithm = input.then(op!(logsigmoid));
    if let Some(positive) = call.optional::<&Tensor>("pos_weight") {
        logarithm = logarithm.and(op!(mul_), (Term::of(positive) - 1_i64) * &target + 1_i64);
    }
    let losses = target.with(op!(rsub), args![1]).and(op!(mul_), input).and(op!(sub_), logarithm);
    reduction.apply(&weighted_in_place(call, losses)).value(cx)
}

/// PyTorch works in place, so the losses have the input's shape and dtype, and `exp` may overflow.
fn soft_margin_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    call.check_constant(["target"])?;
    let exponents = (-Term::of(call.input())).and(op!(mul_), Term::of(call.value("target")));
    reduction.apply(&exponents.then(op!(exp_)).then(op!(log1p_))).value(cx)
}

fn kl_div(cx: &mut Context, call: &Call) -> Result<Value> {
    if Reduction::requested(call) == "mean" {
        call.warn("reduction='mean' also divides by the number of classes; use 'batchmean'");
    }
    let reduction = match Reduction::requested(call) {
        "batchmean" => Reduction::Sum,
        name => Reduction::named(name)?,
    };
    let are_floats = call.operands().iter().all(|(_, operand)| operand.dtype().is_float());
    ensure!(are_floats, Runtime, "kl_div takes only floats");
    let (input, target) = (Term::of(call.input()), Term::of(call.value("target")));
    let losses = if call.get("log_target") {
        target.then(op!(exp)) * (target - input)
    } else {
        target.and(op!(xlogy), &target) - target * input
    };
    let reduced = reduction.apply(&losses);
    match call.input().shape().first() {
        Some(&samples) if call.get::<&str>("reduction") == "batchmean" => reduced / samples as i64,
        _ => reduced,
    }
    .value(cx)
}

fn poisson_nll_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    let (input, target) = (Term::of(call.input()), Term::of(call.value("target")));
    let mut losses = if call.get("log_input") {
        input.then(op!(exp)) - &target * input
    } else {
        &input - &target * (&input + call.get::<f64>("eps")).then(op!(log))
    };
    if call.get("full") {
        let stirling =
            &target * target.then(op!(log)) - &target + (&target * TAU).then(op!(log)) * 0.5;
        losses = losses.and(op!(add_), target.and(op!(le), 1_i64).select(0.0, stirling));
    }
    reduction.apply(&losses).value(cx)
}

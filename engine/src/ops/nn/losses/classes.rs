//! Losses over a dim of classes.

use super::{Reduction, check_elements};
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure, error};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, DType, Dims, Layout, Result, Tensor, Tuple, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "nll_loss",
        &["input: Tensor, target: Tensor, weight: Tensor = None, size_average: bool = None, \
            ignore_index: int = -100, reduce: bool = None, reduction: str = 'mean'"],
        nll_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("NllLossBackward0")
    .ends_in_view(is_reshaped)
    .saves(|_, _| &["input", "target", "weight"])
    .autocast(Cast::Float32)
    .aten("nll_loss nll_loss_nd")
    .help("Minus the log-probability that input gives to each target class."),
    Op::composite(
        "cross_entropy",
        &["input: Tensor, target: Tensor, weight: Tensor = None, size_average: bool = None, \
            ignore_index: int = -100, reduce: bool = None, reduction: str = 'mean', \
            label_smoothing: float = 0.0"],
        cross_entropy,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("NllLossBackward0")
    .ends_in_view(is_reshaped)
    .saves(|call, _| {
        let has_classes = call.get::<&Tensor>("target").dtype().is_integral();
        if has_classes { &["target", "weight"] } else { &[] }
    })
    .autocast_cpu(Cast::Float32)
    .autocast_cuda(Cast::Steps)
    .aten("cross_entropy_loss")
    .help("nll_loss of log_softmax. The target holds classes, or their probabilities."),
];

fn class_dim(input: &Tensor) -> usize {
    usize::from(input.rank() != 1)
}

/// The weights of the classes, shaped to broadcast against the input.
fn class_weights(call: &Call) -> Result<Option<Term>> {
    let Some(weight) = call.optional::<&Tensor>("weight") else { return Ok(None) };
    let (input, dim) = (call.input(), class_dim(call.input()));
    let mut shape = vec![1; input.rank()];
    shape[dim] = input.shape()[dim];
    let fits = weight.shape()[..] == [shape[dim]];
    ensure!(
        fits,
        Runtime,
        "`weight` must be a vector with one element for each of {} classes",
        shape[dim]
    );
    Ok(Some(Term::of(weight).reshape(&shape)))
}

/// A target of class numbers. Its terms keep the dim of classes, with size 1.
struct Labels<'a> {
    call: &'a Call,
    reduction: Reduction,
    /// That of the losses before they are reduced.
    shape: Dims,
    /// Which targets are not ignored.
    counted: Term,
    /// With 0 in place of those that are.
    classes: Term,
    /// Targets that are no class, on a device that lets them through.
    missing: Option<Term>,
    /// The weight of each target's class.
    weights: Option<Term>,
}

impl<'a> Labels<'a> {
    fn new(cx: &mut Context, call: &'a Call) -> Result<Self> {
        let reduction = Reduction::of(call)?;
        let input = call.input();
        let target: &Tensor = call.get("target");
        let shape = Self::check_shape(input, target)?;
        let (dim, dtype) = (class_dim(input), target.dtype());
        let is_label = dtype == DType::Int64 || (dtype == DType::UInt8 && input.rank() <= 2);
        ensure!(is_label, Runtime, "the target classes must be int64, not {dtype}");
        call.check_constant(["weight"])?;
        let weights = class_weights(call)?;
        call.check_dtype(input.dtype())?;

        let count = input.shape()[dim] as i64;
        let ignored: i64 = call.get("ignore_index");
        let all_exist = check_elements(cx, call, target, |class| {
            let class = class.to_i64();
            let is_bad = class != ignored && !(0..count).contains(&class);
            is_bad.then(|| error!(Index, "the target {class} is not one of {count} classes"))
        })?;
        let target =
            Term::of(target).to(DType::Int64).reshape(&shape).with(op!(unsqueeze), args![dim]);
        let counted = target.and(op!(ne), ignored);
        let mut classes = counted.select(&target, 0);
        let mut missing = None;
        if !all_exist {
            let nearest = classes.with(op!(clamp), args![0, count - 1]);
            missing = Some(classes.and(op!(ne), &nearest));
            classes = nearest;
        }
        let weights =
            weights.map(|all| all.with(op!(expand), args![input.shape()]).gather(dim, &classes));
        Ok(Self { call, reduction, shape, counted, classes, missing, weights })
    }

    fn check_shape(input: &Tensor, target: &Tensor) -> Result<Dims> {
        let (mut shape, given) = (input.shape(), target.shape());
        match shape[..] {
            [] => bail!(Value, "the input needs a dim of classes"),
            [_] if target.rank() == 1 => {
                ensure!(given[0] == 1, Value, "one sample has one target, not {}", given[0]);
                return Ok(Dims::new());
            }
            [_] => {}
            [samples, ..] => {
                let targets = given.first().copied().unwrap_or(0);
                ensure!(samples == targets, Value, "{samples} samples have {targets} targets");
            }
        }
        shape.remove(class_dim(input));
        ensure!(given == shape, Runtime, "the target must have the shape {}", Tuple(&shape));
        Ok(shape)
    }

    /// Leaves out the losses of ignored targets, and reduces the others.
    fn reduce(&self, losses: &Term) -> Term {
        let wide = dtypes::opmath(self.call.input().dtype());
        let shares = match &self.weights {
            Some(weights) => self.counted.select(weights, 0.0),
            None => self.counted.clone(),
        };
        let mut losses = self.counted.select(losses.to(wide), 0.0);
        if let Some(missing) = &self.missing {
            losses = missing.select(f64::NAN, losses);
        }
        self.reduction.apply_weighted(&losses.reshape(&self.shape), &shares.to(wide))
    }

    fn negative_likelihood(&self, cx: &mut Context) -> Result<Value> {
        let (call, input) = (self.call, self.call.input());
        let is_reduced = self.reduction != Reduction::None;
        match input.rank() {
            ..=2 => {}
            rank if is_reduced || rank == 4 => call.grad_fn.set(Some("NllLoss2DBackward0")),
            _ => call.grad_fn.set(Some("ViewBackward0")),
        }
        let losses =
            -Term::of(input).gather(class_dim(input), &self.classes).times(self.weights.as_ref());
        let layout = Layout::contiguous(if is_reduced { &[] } else { &self.shape });
        self.reduce(&losses).finish(cx, call, input.dtype(), layout)
    }
}

fn nll_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let (labels, dtype) = (Labels::new(cx, call)?, call.input().dtype());
    let agrees = call.optional("weight").is_none_or(|weight: &Tensor| weight.dtype() == dtype);
    ensure!(agrees, Runtime, "`weight` must be {dtype}, as the input");
    labels.negative_likelihood(cx)
}

fn cross_entropy(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let target: &Tensor = call.get("target");
    let reduction = Reduction::of(call)?;
    let smoothing: f64 = call.get("label_smoothing");
    ensure!(smoothing <= 1.0, Runtime, "label_smoothing must be at most 1, not {smoothing}");
    let dim = class_dim(input);
    // With its dtype given, autocast on cuda leaves this step in 16 bits, as in PyTorch.
    let logarithms = Term::of(cx.invoke(op!(log_softmax), args![input, dim, input.dtype()])?);
    if input.shape() == target.shape() {
        ensure!(
            target.dtype().is_float(),
            Runtime,
            "a target of the input's shape must hold probabilities"
        );
        ensure!(call.get::<i64>("ignore_index") < 0, Runtime, "probabilities take no ignore_index");
        return against_probabilities(call, &logarithms, reduction)?.value(cx);
    }
    let forwarded = ["target", "weight", "size_average", "ignore_index", "reduce", "reduction"];
    let forwarded = forwarded.map(|name| Term::of(call.value(name)));
    let likelihood = logarithms.with_all(op!(nll_loss), forwarded).tensor(cx)?;
    if smoothing <= 0.0 {
        call.grad_fn.set(None);
        return Ok(likelihood.into());
    }
    let labels = Labels::new(cx, call)?;
    call.grad_fn.set(Some("AddBackward0"));
    let uniform = -logarithms.times(class_weights(call)?).with(op!(sum), args![dim, true]);
    let uniform = labels.reduce(&uniform).to(likelihood.dtype());
    let share = smoothing / input.shape()[dim] as f64;
    (Term::of(likelihood) * (1.0 - smoothing) + uniform * share).value(cx)
}

fn against_probabilities(call: &Call, logarithms: &Term, reduction: Reduction) -> Result<Term> {
    let input = call.input();
    let smoothing: f64 = call.get("label_smoothing");
    let dim = class_dim(input);
    let classes = input.shape()[dim] as f64;
    let mut target = Term::of(call.value("target"));
    if smoothing > 0.0 {
        target = target * (1.0 - smoothing) + smoothing / classes;
    }
    let products = (logarithms * target).times(class_weights(call)?);
    call.grad_fn.set(Some(if reduction == Reduction::Mean {
        "DivBackward1"
    } else {
        "NegBackward0"
    }));
    Ok(match reduction {
        Reduction::None => -products.with(op!(sum), args![dim]),
        Reduction::Sum => -products.then(op!(sum)),
        Reduction::Mean => -products.then(op!(sum)) / (input.numel() as f64 / classes),
    })
}

/// PyTorch's kernels take 2 or 4 dims. For any other rank, it views their losses in the right shape.
fn is_reshaped(call: &Call) -> bool {
    let has_classes = call.get::<&Tensor>("target").dtype().is_integral();
    has_classes && Reduction::requested(call) == "none" && matches!(call.input().rank(), 3 | 5..)
}

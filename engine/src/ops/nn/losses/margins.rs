//! Losses that keep pairs or triplets a margin apart.

use super::Reduction;
use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, Result, Tensor, Value, args, op};

const OF_PAIRS: &[&str] = &["input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, \
    size_average: bool = None, reduce: bool = None, reduction: str = 'mean'"];

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite("margin_ranking_loss", OF_PAIRS, margin_ranking_loss)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast(Cast::Float32)
        .aten("margin_ranking_loss")
        .help("max(0, margin - target * (input1 - input2))."),
    Op::composite("cosine_embedding_loss", OF_PAIRS, cosine_embedding_loss)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast(Cast::Float32)
        .aten("cosine_embedding_loss")
        .help("1 - cosine where target is 1, and max(0, cosine - margin) where it is -1."),
    Op::composite(
        "hinge_embedding_loss",
        &["input: Tensor, target: Tensor, margin: float = 1.0, size_average: bool = None, \
            reduce: bool = None, reduction: str = 'mean'"],
        hinge_embedding_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Float32)
    .aten("hinge_embedding_loss")
    .help("input where target is 1, and max(0, margin - input) where it is -1."),
    Op::composite(
        "triplet_margin_loss",
        &["anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, \
            p: float = 2, eps: float = 1e-06, swap: bool = False, size_average: bool = None, \
            reduce: bool = None, reduction: str = 'mean'"],
        triplet_margin_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Float32)
    .aten("triplet_margin_loss")
    .help("max(0, margin + the distance to positive - the distance to negative)."),
];

/// Three tensors that must have as many dims as each other.
fn of_one_rank(call: &Call, names: [&str; 3]) -> Result<[Term; 3]> {
    let tensors = names.map(|name| call.get::<&Tensor>(name));
    let agree = tensors.iter().all(|tensor| tensor.rank() == tensors[0].rank());
    ensure!(agree, Runtime, "{} must have the same number of dims", names.join(", "));
    Ok(tensors.map(Term::of))
}

fn hinge(values: &Term) -> Term {
    values.and(op!(clamp_min), 0_i64)
}

fn margin_ranking_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    let [first, second, target] = of_one_rank(call, ["input1", "input2", "target"])?;
    reduction.apply(&hinge(&(-target * (first - second) + call.get::<f64>("margin")))).value(cx)
}

fn cosine_embedding_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    const EPSILON: f64 = 1e-12;
    let reduction = Reduction::of(call)?;
    let tensors = ["input1", "input2", "target"].map(|name| call.get::<&Tensor>(name));
    let fits = matches!(tensors.map(Tensor::rank), [1, 1, 0] | [2, 2, 1]);
    ensure!(fits, Runtime, "the inputs must be (N, D) with a target (N), or (D) with a 0-dim one");

    let [first, second, target] = tensors.map(Term::of);
    let dot = |a: &Term, b: &Term| (a * b).with(op!(sum), args![-1]);
    let squares = (dot(&first, &first) + EPSILON) * (dot(&second, &second) + EPSILON);
    let cosine = dot(&first, &second) / squares.then(op!(sqrt));
    let alike = target.and(op!(eq), 1_i64).select(1.0 - &cosine, 0.0);
    let unlike =
        target.and(op!(eq), -1_i64).select(hinge(&(cosine - call.get::<f64>("margin"))), 0.0);
    reduction.apply(&(alike + unlike)).value(cx)
}

fn hinge_embedding_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    let (input, target) = (Term::of(call.input()), Term::of(call.value("target")));
    // The margin takes the input's dtype, even if that is an integer.
    let gaps = input.and(op!(full_like), call.get::<f64>("margin")) - &input;
    let unlike = target.and(op!(ne), 1_i64).select(gaps.and(op!(clamp_min), 0_i64), 0_i64);
    let alike = target.and(op!(ne), -1_i64).select(input, 0_i64);
    reduction.apply(&(unlike + alike)).value(cx)
}

fn triplet_margin_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    let margin: f64 = call.get("margin");
    ensure!(margin > 0.0, Value, "the margin must be positive, not {margin}");
    let [anchor, positive, negative] = of_one_rank(call, ["anchor", "positive", "negative"])?;
    let distance = |a: &Term, b: &Term| {
        (a - b + call.get::<f64>("eps")).with(op!(norm), args![call.value("p"), -1])
    };
    let mut apart = distance(&anchor, &negative);
    if call.get("swap") {
        apart = apart.and(op!(minimum), distance(&positive, &negative));
    }
    reduction.apply(&hinge(&(distance(&anchor, &positive) + margin - apart))).value(cx)
}

//! Dropout, with the draws of PyTorch's CPU generator.

use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Namespace, Op};
use crate::{Context, Result, Value, args, op};

const FUNCTIONAL: &[&str] =
    &["input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False"];

const DROPOUT: Op = Op::composite("dropout", FUNCTIONAL, |cx, call| dropout(cx, call, None))
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .draws()
    .idle_if(drops_nothing)
    .help("In training, zeroes each element with probability p, and scales the others up.");

const fn of_channels(name: &'static str, run: fn(&mut Context, &Call) -> Result<Value>) -> Op {
    Op::composite(name, FUNCTIONAL, run)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .draws()
        .idle_if(drops_nothing)
        .help("dropout of whole channels.")
}

const fn alpha(name: &'static str, run: fn(&mut Context, &Call) -> Result<Value>) -> Op {
    of_channels(name, run)
        .aten(name)
        .overloads(&[
            "input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False",
        ])
        .help(
            "dropout to SELU's lower limit, scaled and shifted to keep the mean and the variance.",
        )
}

pub(super) static OPS: &[Op] = &[
    DROPOUT.key("functional_dropout"),
    DROPOUT
        .namespaces(&[Namespace::TORCH])
        .overloads(&["input: Tensor, p: float, train: bool"])
        .aten("dropout"),
    alpha("alpha_dropout", |cx, call| alpha_dropout(cx, call, None)),
    alpha("feature_alpha_dropout", |cx, call| alpha_dropout(cx, call, Some(2)))
        .help("alpha_dropout of whole channels."),
    of_channels("dropout1d", |cx, call| {
        let rank = call.input().rank();
        ensure!(matches!(rank, 2 | 3), Runtime, "dropout1d takes (N, C, L) or (C, L)");
        dropout(cx, call, Some(rank - 1))
    }),
    of_channels("dropout2d", |cx, call| dropout(cx, call, Some(2))),
    of_channels("dropout3d", |cx, call| {
        dropout(cx, call, Some(if call.input().rank() == 5 { 2 } else { 1 }))
    }),
];

fn drops_nothing(call: &Call) -> bool {
    let training = call.optional("training").or(call.optional("train"));
    call.get::<f64>("p") == 0.0 || training == Some(false) || call.input().numel() == 0
}

/// If `drawn_dims` is given, only that many leading dims get draws of their own.
fn dropout(cx: &mut Context, call: &Call, drawn_dims: Option<usize>) -> Result<Value> {
    let input = call.input();
    let p: f64 = call.get("p");
    let is_probability = (0.0..=1.0).contains(&p);
    ensure!(
        is_probability || call.entry.namespace == Namespace::TORCH,
        Value,
        "p={p} is no probability"
    );
    ensure!(is_probability, Runtime, "p={p} is no probability");
    if drops_nothing(call) {
        return Ok(input.into());
    }
    call.follow_cpu_format();
    call.follow_cpu_grad_fn();
    let values = Term::of(input);
    let blank = blank(call, drawn_dims)?;
    let factors = match p {
        1.0 => values.with(op!(new_zeros), args![Vec::<i64>::new()]),
        _ => blank.and(op!(bernoulli_), 1.0 - p).and(op!(div_), 1.0 - p),
    };
    let in_place = call.optional("inplace") == Some(true);
    let result = values.and(if in_place { op!(mul_) } else { op!(mul) }, factors).tensor(cx)?;
    if drawn_dims == Some(1) && !in_place {
        result.rename_grad_fn("SqueezeBackward1");
    }
    Ok(result.into())
}

/// Zeros, one for each draw.
fn blank(call: &Call, drawn_dims: Option<usize>) -> Result<Term> {
    let (values, real) = (Term::of(call.input()), call.input().dtype().to_real());
    let Some(count) = drawn_dims else {
        return Ok(values.with(op!(zeros_like), args![; dtype = real]));
    };
    let mut shape = call.input().shape();
    ensure!(count <= shape.len(), Runtime, "the input has no dim of channels");
    shape[count..].fill(1);
    Ok(values.with(op!(new_zeros), args![shape; dtype = real]))
}

fn alpha_dropout(cx: &mut Context, call: &Call, drawn_dims: Option<usize>) -> Result<Value> {
    /// How far below 0 SELU ends.
    const DEPTH: f64 = 1.7580993408473766;
    let p: f64 = call.get("p");
    if drops_nothing(call) || !(0.0..1.0).contains(&p) {
        return dropout(cx, call, None);
    }
    call.follow_cpu_format();
    let scale = 1.0 / ((DEPTH * DEPTH * p + 1.0) * (1.0 - p)).sqrt();
    let kept = blank(call, drawn_dims)?.and(op!(bernoulli_), 1.0 - p);
    let shifts = (&kept - 1_i64).and(op!(mul_), DEPTH * scale) + DEPTH * scale * p;
    let multiply = if call.get("inplace") { op!(mul_) } else { op!(mul) };
    Term::of(call.input()).and(multiply, kept * scale).and(op!(add_), shifts).value(cx)
}

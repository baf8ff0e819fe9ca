//! From class numbers to vectors.

use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Namespace, Op};
use crate::ops::derivatives::indexing;
use crate::ops::operands::check_index_dtype;
use crate::{Context, DType, Layout, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "embedding",
        &["input: Tensor, weight: Tensor, padding_idx: int = None, max_norm: float = None, \
            norm_type: float = 2.0, scale_grad_by_freq: bool = False, sparse: bool = False"],
        embedding,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("EmbeddingBackward0")
    .refuses_complex_gradients()
    .derivative(|d| {
        let rows = d.layout.shape[0].max(1) as i64;
        indexing::embedding(
            d,
            "input",
            d.call().optional("padding_idx").map(|row: i64| row.rem_euclid(rows)),
        )
    })
    .key("functional_embedding")
    .help("The rows of weight that input names. max_norm shrinks them in place first."),
    Op::composite(
        "embedding",
        &["weight: Tensor, indices: Tensor, padding_idx: int = -1, \
            scale_grad_by_freq: bool = False, sparse: bool = False"],
        |cx, call| look_up(cx, call, call.get("indices")),
    )
    .forms(&[Function])
    .grad_fn("EmbeddingBackward0")
    .refuses_complex_gradients()
    .derivative(|d| indexing::embedding(d, "indices", d.call().optional("padding_idx")))
    .aten("embedding")
    .help("The rows of weight that indices names."),
    Op::composite("one_hot", &["tensor: Tensor, num_classes: int = -1"], one_hot)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .aten("one_hot")
        .help("Adds a last dim of zeros, with a 1 at each class number."),
];

fn embedding(cx: &mut Context, call: &Call) -> Result<Value> {
    let rows = call.get::<&Tensor>("weight").shape().first().map_or(0, |&rows| rows as i64);
    let padding: i64 = call.optional("padding_idx").unwrap_or(0);
    let is_row = padding == 0 || (-rows..rows).contains(&padding);
    ensure!(is_row, Assertion, "padding_idx {padding} is not one of {rows} rows");
    look_up(cx, call, call.input())
}

fn look_up(cx: &mut Context, call: &Call, indices: &Tensor) -> Result<Value> {
    let weight: &Tensor = call.get("weight");
    ensure!(weight.rank() == 2, Runtime, "the weight must have 2 dims");
    check_index_dtype(indices)?;
    let listed = cx.invoke_tensor(op!(flatten), args![indices])?;
    if let Some(limit) = call.optional("max_norm") {
        shrink_rows(cx, call, weight, &listed, limit)?;
    }
    let shape = [&indices.shape()[..], &weight.shape()[1..]].concat();
    let rows = Term::of(weight).with(op!(index_select), args![0, listed]).reshape(&shape);
    rows.finish(cx, call, weight.dtype(), Layout::contiguous(&shape))
}

pub(super) fn shrink_rows(
    cx: &mut Context,
    call: &Call,
    weight: &Tensor,
    listed: &Tensor,
    limit: f64,
) -> Result<()> {
    let dtype = weight.dtype();
    if dtype.is_integral() {
        // PyTorch visits the rows from the least index, and fails at the first norm that it takes.
        let Some(least) = cx.elements(listed)?.map(Scalar::to_i64).min() else { return Ok(()) };
        cx.invoke(op!(select), args![weight, 0, least])?;
        bail!(NotImplemented, "max_norm does not take a weight of {dtype}");
    }
    let weight = Term::of(weight).then(op!(detach));
    let rows = weight.and(op!(__getitem__), listed);
    let norms = rows.with(op!(norm), args![call.value("norm_type"), 1, true]);
    let shrunk = norms
        .and(op!(gt), limit)
        .select(&rows * ((&norms + 1e-7).then(op!(reciprocal)) * limit), &rows);
    let assignment = args![weight.value(cx)?, listed, shrunk.value(cx)?];
    cx.invoke(op!(__setitem__), assignment).map(drop)
}

fn one_hot(cx: &mut Context, call: &Call) -> Result<Value> {
    let labels: &Tensor = call.get("tensor");
    let asked: i64 = call.get("num_classes");
    ensure!(labels.dtype() == DType::Int64, Runtime, "one_hot takes int64, not {}", labels.dtype());
    let known =
        |cx: &mut Context| cx.initialized_elements(labels).map(|all| all.map(Scalar::to_i64));
    let count = match (asked, known(cx)?.max()) {
        (-1, Some(greatest)) => {
            cx.watch_read(labels)?;
            greatest.saturating_add(1)
        }
        (1.., _) => asked,
        _ => bail!(Runtime, "the number of classes must be positive, or follow from the labels"),
    };
    if let Some(label) = known(cx)?.find(|label| !(0..count).contains(label)) {
        bail!(Runtime, "the label {label} is not one of {count} classes");
    }
    let classes = cx.invoke_tensor(op!(arange), args![count; device = call.device])?;
    let shape = [&labels.shape()[..], &classes.shape()].concat();
    let matches = Term::of(labels).with(op!(unsqueeze), args![-1]).and(op!(eq), &classes);
    matches.finish(cx, call, DType::Int64, Layout::contiguous(&shape))
}

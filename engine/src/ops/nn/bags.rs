//! `embedding_bag`: one vector for each run of class numbers.

use std::collections::HashMap;

use super::embedding::shrink_rows;
use super::tables::{read_integers, table};
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Namespace, Op};
use crate::ops::operands::check_index_dtype;
use crate::{Context, DType, Layout, Result, Tensor, Value, args, dtypes, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "embedding_bag",
        &["input: Tensor, weight: Tensor, offsets: Tensor = None, max_norm: float = None, \
        norm_type: float = 2, scale_grad_by_freq: bool = False, mode: str = 'mean', \
        sparse: bool = False, per_sample_weights: Tensor = None, \
        include_last_offset: bool = False, padding_idx: int = None"],
        embedding_bag,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("EmbeddingBagBackward0")
    .saves(|call, wrt| match (wrt, is_swapped(call)) {
        ("per_sample_weights", _) => &["input", "offsets", "weight"],
        (_, false) => &["input", "offsets", "per_sample_weights"],
        (_, true) => &["weight", "offsets", "per_sample_weights"],
    })
    .help("The sum, mean or max of the rows of weight that each bag names. An empty bag gives 0."),
    // The rows as they are, whose gradients are divided or cannot be had.
    Op::composite("bag_rows", &["input: Tensor, divisors: Tensor|None"], |cx, call| {
        cx.invoke(op!(clone), args![call.input()])
    })
    .grad_fn("EmbeddingBagBackward0")
    .derivative(|d| match d.optional("divisors") {
        Some(divisors) => d.grad() / divisors,
        None => d.unsupported("sparse gradients"),
    })
    .internal("embedding_bag"),
];

/// PyTorch still takes the weight before the indices, as it did at first.
fn is_swapped(call: &Call) -> bool {
    call.get::<&Tensor>("weight").dtype() == DType::Int64 && call.input().dtype().is_float()
}

/// How often each index occurs, in all bags together.
fn frequencies(numbers: &[i64]) -> impl Iterator<Item = i64> {
    let mut counts = HashMap::new();
    for number in numbers {
        *counts.entry(number).or_insert(0) += 1;
    }
    numbers.iter().map(move |number| counts[number])
}

/// Where each bag starts among the indices, and then where the last one ends.
fn bounds(cx: &mut Context, call: &Call, indices: &Tensor) -> Result<Vec<usize>> {
    let (count, offsets) = (indices.numel(), call.optional::<&Tensor>("offsets"));
    let offsets = match (&indices.shape()[..], offsets) {
        (&[_, 0], None) => bail!(Runtime, "the rows of the input must not be empty"),
        (&[bags, size], None) => return Ok((0..=bags).map(|bag| bag * size).collect()),
        ([_], Some(offsets)) if offsets.rank() == 1 => offsets,
        _ => bail!(Value, "give a matrix of indices, or a vector of them and one of offsets"),
    };
    check_index_dtype(offsets)?;
    let (mut bounds, end) = (read_integers(cx, offsets)?, count as i64);
    ensure!(bounds.first().is_none_or(|&first| first == 0), Runtime, "the first offset must be 0");
    ensure!(bounds.last().is_none_or(|&last| last <= end), Runtime, "an offset is beyond {end}");
    if call.get("include_last_offset") {
        ensure!(!bounds.is_empty(), Runtime, "include_last_offset needs an offset");
        // PyTorch's kernels disagree on whether the rest belongs to the last bag.
        ensure!(bounds.last() == Some(&end), Unsupported, "a last offset before the input's end");
    } else {
        bounds.push(end);
    }
    ensure!(bounds.is_sorted(), Unsupported, "offsets that decrease");
    Ok(bounds.into_iter().map(|bound| bound as usize).collect())
}

fn check_options(call: &Call, indices: &Tensor, weight: &Tensor) -> Result<()> {
    let (mode, factors) =
        (call.get::<&str>("mode"), call.optional::<&Tensor>("per_sample_weights"));
    let fits = factors.is_none_or(|factors| factors.shape() == indices.shape());
    ensure!(fits, Value, "per_sample_weights must have the shape of the input");
    ensure!(weight.rank() == 2, Value, "the weight must have 2 dims");
    ensure!(["sum", "mean", "max"].contains(&mode), Value, "mode is 'sum', 'mean' or 'max'");
    for name in ["scale_grad_by_freq", "sparse"].into_iter().filter(|name| call.get(name)) {
        ensure!(mode != "max", Value, "the mode 'max' does not go with `{name}`");
    }
    ensure!(factors.is_none() || mode == "sum", NotImplemented, "only a sum can be weighted");
    Ok(())
}

fn embedding_bag(cx: &mut Context, call: &Call) -> Result<Value> {
    let (mut indices, mut weight) = (call.input(), call.get::<&Tensor>("weight"));
    if is_swapped(call) {
        call.warn("embedding_bag now takes the indices first, and then the weight");
        (indices, weight) = (weight, indices);
    }
    check_options(call, indices, weight)?;
    let bounds = bounds(cx, call, indices)?;
    check_index_dtype(indices)?;
    let (dtype, factors) = (weight.dtype(), call.optional::<&Tensor>("per_sample_weights"));
    let fits = dtype.is_float() && factors.is_none_or(|factors| factors.dtype() == dtype);
    ensure!(fits, Runtime, "the weight, and any per_sample_weights, must be floats of one dtype");
    call.check_dtype(dtype)?;
    let (count, width) = (weight.shape()[0] as i64, weight.shape()[1]);
    let padding = call.optional::<i64>("padding_idx");
    let is_row = padding.is_none_or(|row| (-count..count).contains(&row));
    ensure!(is_row, Runtime, "padding_idx is not one of {count} rows");
    let padding = padding.map(|row| row.rem_euclid(count));

    let listed = cx.invoke_tensor(op!(flatten), args![indices])?;
    if let Some(limit) = call.optional("max_norm") {
        shrink_rows(cx, call, weight, &listed, limit)?;
    }
    let numbers = read_integers(cx, &listed)?;
    if let Some(number) = numbers.iter().find(|number| !(0..count).contains(number)) {
        bail!(Runtime, "the index {number} is not one of {count} rows");
    }
    let members =
        |ends: &[usize]| (ends[0]..ends[1]).filter(|&at| Some(numbers[at]) != padding).collect();
    let bags: Vec<Vec<usize>> = bounds.windows(2).map(members).collect();

    let mut rows =
        Term::of(weight).with(op!(index_select), args![0, listed]).to(dtypes::opmath(dtype));
    let is_tracked = call.grad_enabled && weight.requires_grad();
    if is_tracked && call.get("sparse") {
        rows = rows.and(op!(bag_rows), Term::of(Value::None));
    } else if is_tracked && call.get("scale_grad_by_freq") {
        rows = rows.and(op!(bag_rows), table(call, frequencies(&numbers), &[numbers.len(), 1]));
    }
    let rows = rows.times(factors.map(|factors| Term::of(factors).reshape(&[numbers.len(), 1])));
    let sizes = table(call, bags.iter().map(|bag| bag.len() as i64), &[bags.len(), 1]);
    let result = match call.get("mode") {
        "max" if bags.iter().any(|bag| !bag.is_empty()) => {
            sizes.and(op!(gt), 0_i64).select(greatest(call, &rows, &bags), 0.0)
        }
        "mean" => totals(call, &rows, &bags, width).to(dtype) / sizes.and(op!(clamp_min), 1_i64),
        _ => totals(call, &rows, &bags, width),
    };
    result.finish(cx, call, dtype, Layout::contiguous(&[bags.len(), width]))
}

fn totals(call: &Call, rows: &Term, bags: &[Vec<usize>], width: usize) -> Term {
    let count = [bags.iter().map(Vec::len).sum()];
    let places = table(call, bags.iter().flatten().map(|&at| at as i64), &count);
    let owners = bags.iter().zip(0..).flat_map(|(bag, nth)| bag.iter().map(move |_| nth));
    let members = rows.with_all(op!(index_select), [Term::of(0), places]);
    let zeros = rows.with(op!(new_zeros), args![vec![bags.len(), width]]);
    zeros.with_all(op!(index_add), [Term::of(0), table(call, owners, &count), members])
}

/// The first of the greatest. A NaN wins only where it starts its bag.
fn greatest(call: &Call, rows: &Term, bags: &[Vec<usize>]) -> Term {
    let longest = bags.iter().map(Vec::len).max().unwrap_or(0);
    let places = bags.iter().flat_map(|bag| {
        (0..longest).map(|nth| bag.get(nth).or(bag.first()).map_or(0, |&at| at as i64))
    });
    let members = rows.and(op!(__getitem__), table(call, places, &[bags.len(), longest]));
    let is_later = table(call, 0..longest as i64, &[longest, 1]).and(op!(gt), 0_i64);
    let keys = (members.then(op!(isnan)) * is_later).select(f64::NEG_INFINITY, &members);
    members.gather(1, &keys.with(op!(argmax), args![1, true])).with(op!(squeeze), args![1])
}

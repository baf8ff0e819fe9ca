//! Normalization of groups of channels.

use super::channels::{check_parameter_sizes, scaled_and_shifted, with_folded_mean};
use super::{Moments, parameter_dtype, working_dtype};
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, NeededLayout, Op};
use crate::{Context, Dims, Layout, MemoryFormat, Result, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "group_norm",
        &["input: Tensor, num_groups: int, weight: Tensor = None, bias: Tensor = None, \
            eps: float = 1e-05"],
        |cx, call| group_norm(cx, call, call.get("num_groups")),
    )
    .forms(&[Function])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("NativeGroupNormBackward0")
    .saves(|_, _| &["input", "weight"])
    .autocast_cuda(Cast::Float32)
    .aten("group_norm")
    .needs_layout(NeededLayout::InputAsResult)
    .help("Standardizes each group of channels of each sample."),
    Op::composite(
        "native_group_norm",
        &["input: Tensor, weight: Tensor|None, bias: Tensor|None, N: int, C: int, HxW: int, \
            group: int, eps: float"],
        native_group_norm,
    )
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .saves(|_, _| &["input", "weight"])
    .help("group_norm, with the mean and the reciprocal of the deviation of each group."),
];

fn group_norm(cx: &mut Context, call: &Call, groups: i64) -> Result<Value> {
    let input = call.input();
    let shape = call.input().shape();
    let [samples, channels, ref spatial @ ..] = shape[..] else {
        bail!(Runtime, "group_norm takes an input of at least 2 dims");
    };
    ensure!(groups != 0, Unsupported, "num_groups=0");
    let (groups, area) = (groups.max(0) as usize, spatial.iter().product::<usize>());
    let is_single = call.entry.namespace == Namespace::FUNCTIONAL
        && groups > 0
        && samples * channels / groups * area == 1;
    ensure!(!is_single, Value, "group_norm needs more than one value");
    let divides = groups > 0 && channels > 0 && channels.is_multiple_of(groups);
    ensure!(divides, Runtime, "{channels} channels cannot be shared among the groups");
    ensure!(area > 0, Runtime, "only the batch of the input may be empty");
    check_parameter_sizes(call)?;
    let are_vectors = call.operands()[1..].iter().all(|(_, parameter)| parameter.rank() == 1);
    ensure!(are_vectors, Runtime, "the weight and the bias must be vectors");
    if samples == 0 {
        return cx.invoke(op!(clone), args![input]);
    }

    let format = call.format_if_kept(|rules| &rules.group_norm_keeps_format)?;
    let result = standardized_groups(cx, call, [samples, groups, channels / groups, area])?;
    result.finish(cx, call, input.dtype(), format.layout(&shape)?)
}

/// `grouped` is the input's shape as samples, groups, the channels of a group, and pixels.
fn standardized_groups(cx: &mut Context, call: &Call, grouped: [usize; 4]) -> Result<Term> {
    let (input, [samples, groups, members, area]) = (call.input(), grouped);
    let (wide, narrow) = (working_dtype(call)?, dtypes::opmath(input.dtype()));
    let is_interleaved = input.memory_format() != MemoryFormat::Contiguous;
    let mut rows = Term::of(input).reshape(&grouped);
    if is_interleaved {
        rows = rows.with(op!(transpose), args![2, 3]);
    }
    let rows = rows.reshape(&[samples, groups, members * area]);
    let eps: f64 = call.get("eps");
    if !is_interleaved && call.operands().len() == 1 {
        let rows = rows.with(op!(standardize), args![eps, wide, narrow]);
        return Ok(scaled_and_shifted(call, &rows.reshape(&input.shape())));
    }

    let interleaved = is_interleaved.then_some(members);
    let arguments = args![eps, wide, input.dtype(), narrow; interleaved = interleaved];
    let results = rows.with(op!(standardize), arguments).value(cx)?.items().unwrap_or_default();
    let mut shape = input.shape();
    shape[2..].fill(1);
    let [mean, inverse_deviation] = [&results[1], &results[2]].map(|statistic| {
        Term::of(statistic).with(op!(expand), args![samples, groups, members]).reshape(&shape)
    });
    Ok(with_folded_mean(call, mean, inverse_deviation))
}

fn native_group_norm(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, shape) = (call.input(), call.input().shape());
    let [samples, channels, area, groups] =
        ["N", "C", "HxW", "group"].map(|it| call.get::<i64>(it));
    let count = samples.checked_mul(channels).and_then(|count| count.checked_mul(area));
    ensure!(count == Some(input.numel() as i64), Runtime, "the input has not N × C × HxW elements");
    ensure!(groups > 0, Runtime, "the number of groups must be positive");
    let is_own = shape.len() >= 2 && [shape[0] as i64, shape[1] as i64] == [samples, channels];
    ensure!(is_own, Unsupported, "an N or C that is not the input's");
    let mut results = vec![group_norm(cx, call, groups)?];

    let outer = [shape[0], groups as usize];
    let members = shape[1..].iter().product::<usize>() / outer[1];
    let rows = Term::of(input).to(working_dtype(call)?).reshape(&[outer[0], outer[1], members]);
    let moments =
        Moments::around(rows.with(op!(mean), args![2, true]), &rows, Dims::from_iter([2]));
    for statistic in [moments.mean.clone(), moments.inverse_deviation(call.get("eps"))] {
        let (statistic, layout) = (statistic.reshape(&outer), Layout::contiguous(&outer));
        results.push(statistic.finish(cx, call, parameter_dtype(call)?, layout)?);
    }
    let results = Value::Tuple(results);
    results.each_tensor(&mut |result| result.rename_grad_fn("NativeGroupNormBackward0"));
    Ok(results)
}

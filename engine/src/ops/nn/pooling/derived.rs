//! Pooling that is made of the plain kinds: by a norm, and at random places.

use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::nn::tables::table;
use crate::ops::nn::windows::{leading_dims, per_dim};
use crate::{Context, DType, Dims, Entry, Layout, Result, Scalar, Tensor, Value, args, op};

const BY_NORM: &[&str] = &["input: Tensor, norm_type: number, kernel_size: ints, \
    stride: ints = None, ceil_mode: bool = False"];
const FRACTIONAL: &[&str] = &["input: Tensor, kernel_size: ints, output_size: ints = None, \
    output_ratio: floats = None, return_indices: bool = False, _random_samples: Tensor = None"];

const fn by_norm<const RANK: usize>(name: &'static str) -> Op {
    Op::composite(name, BY_NORM, |cx, call| lp_pool(cx, call, RANK))
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast(Cast::Steps)
        .help("The root of the sum of the powers in each window. It takes no absolute values.")
}

const fn fractional<const RANK: usize, const WITH_INDICES: bool>(name: &'static str) -> Op {
    Op::composite(name, FRACTIONAL, |cx, call| {
        fractional_max_pool(cx, call, RANK, WITH_INDICES || call.get("return_indices"))
    })
    .opinfo(["fractional_max_pool2d", "fractional_max_pool3d"][RANK - 2])
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn(["FractionalMaxPool2DBackward0", "FractionalMaxPool3DBackward0"][RANK - 2])
    .saves(|_, _| &["input"])
    .atomic_backward(|_| true)
    .autocast_cpu(Cast::Float32)
    .draws()
    .help("The greatest element of each window, where the steps between windows are random.")
}

pub(in crate::ops::nn) static OPS: &[Op] = &[
    by_norm::<1>("lp_pool1d"),
    by_norm::<2>("lp_pool2d"),
    by_norm::<3>("lp_pool3d"),
    fractional::<2, false>("fractional_max_pool2d"),
    fractional::<3, false>("fractional_max_pool3d"),
    fractional::<2, true>("fractional_max_pool2d_with_indices"),
    fractional::<3, true>("fractional_max_pool3d_with_indices"),
];

fn max_pool(rank: usize) -> Entry {
    [op!(max_pool1d), op!(max_pool2d), op!(max_pool3d)][rank - 1]
}

fn lp_pool(cx: &mut Context, call: &Call, rank: usize) -> Result<Value> {
    let (input, p) = (Term::of(call.input()), call.get::<f64>("norm_type"));
    ensure!(p != 0.0, Value, "norm_type must not be 0");
    let window =
        args![call.value("kernel_size"), call.value("stride"); ceil_mode = call.value("ceil_mode")];
    if p.is_infinite() {
        let signed = |term: Term| if p < 0.0 { -term } else { term };
        return signed(signed(input.then(op!(abs))).with(max_pool(rank), window)).value(cx);
    }
    let count: f64 = per_dim(call, "kernel_size", rank, 1)?.iter().map(|&it| it as f64).product();
    let average = [op!(avg_pool1d), op!(avg_pool2d), op!(avg_pool3d)][rank - 1];
    let means = input.with(op!(pow), args![call.value("norm_type")]).with(average, window);
    // This changes no value, and gives a window of zeros the gradient 0 in place of NaN.
    let means = means.then(op!(sign)) * means.then(op!(abs)).then(op!(relu));
    (means * count).and(op!(pow), 1.0 / p).value(cx)
}

fn output_size(call: &Call, sizes: &[usize]) -> Result<Dims> {
    let rank = sizes.len();
    if !matches!(call.value("output_size"), Value::None) {
        return per_dim(call, "output_size", rank, 0);
    }
    let Some(ratios) = call.optional::<Vec<f64>>("output_ratio") else {
        bail!(Value, "give `output_size` or `output_ratio`");
    };
    let is_number = call.value("output_ratio").items().is_none();
    ensure!(!is_number || rank == 3, Type, "output_ratio must be a sequence");
    ensure!(is_number || ratios.len() >= rank, Index, "output_ratio needs {rank} values");
    ensure!(rank == 3 || ratios.len() == 2, Value, "output_ratio needs {rank} values");
    ensure!(ratios.iter().all(|&ratio| ratio >= 0.0), Runtime, "a ratio must not be negative");
    let scaled = sizes.iter().zip(ratios.iter().cycle());
    Ok(scaled.map(|(&size, ratio)| (size as f64 * ratio) as usize).collect())
}

/// Where `count` windows start, of which the last is at `room`. Each step is rounded to `dtype`.
fn starts(sample: f64, room: usize, count: usize, dtype: DType) -> impl Iterator<Item = i64> {
    let round = move |value: f64| Scalar::Float(value).cast(dtype).to_f64();
    let step = round(round(room as f64) / round(count as f64 - 1.0));
    let place = move |nth: usize| round(round(round(nth as f64) + sample) * step) as i64;
    (0..count).map(
        move |nth| if nth + 1 == count { room as i64 } else { place(nth).saturating_sub(place(0)) },
    )
}

/// One draw for each plane and pooled dim.
fn samples(cx: &mut Context, call: &Call, shape: [usize; 3]) -> Result<Vec<f64>> {
    let dtype = call.input().dtype();
    let samples = match call.optional::<&Tensor>("_random_samples") {
        Some(given) => given.clone(),
        None => {
            let arguments = args![shape.to_vec(); dtype = dtype, device = call.device];
            cx.invoke_tensor(op!(rand), arguments)?
        }
    };
    let own = samples.shape();
    let fits = samples.dtype() == dtype && own.len() == 3 && own[0] >= shape[0];
    ensure!(
        fits && own[1..] == shape[1..],
        Runtime,
        "_random_samples must be {dtype} of {shape:?}"
    );
    cx.watch_read(&samples)?;
    Ok(cx.elements(&samples)?.map(Scalar::to_f64).collect())
}

fn fractional_max_pool(cx: &mut Context, call: &Call, rank: usize, indexed: bool) -> Result<Value> {
    let (input, dtype, mut shape) = (call.input(), call.input().dtype(), call.input().shape());
    let leading = leading_dims(call, rank)?;
    let counts = output_size(call, &shape[leading..])?;
    let kernel = per_dim(call, "kernel_size", rank, 1)?;
    call.check_dtype(dtype)?;
    call.check_constant(["_random_samples"])?;
    let batch = if leading == 2 { shape[0] } else { 1 };
    let samples = samples(cx, call, [batch, shape[leading - 1], rank])?;
    ensure!(!shape[1..].contains(&0), Runtime, "only the batch of the input may be empty");
    // In three dims, PyTorch wants one element more.
    let fits = (0..rank).all(|dim| {
        counts[dim].saturating_add(kernel[dim] + rank - 3) <= shape[leading + dim]
            && kernel[dim] <= shape[leading + dim]
    });
    ensure!(fits, Runtime, "the input is too small for so many windows of this size");
    let planes = batch * shape[leading - 1];

    // Every window is pooled, and then some are chosen by their row-major numbers.
    let (mut chosen, mut all) = (Term::of(0), 1);
    for dim in (0..rank).rev() {
        let room = shape[leading + dim] - kernel[dim];
        let nth = if rank == 2 { 1 - dim } else { dim };
        let along = |plane: usize| starts(samples[plane * rank + nth], room, counts[dim], dtype);
        let places = Vec::from_iter((0..planes).flat_map(along));
        let are_inside = places.iter().all(|place| (0..=room as i64).contains(place));
        ensure!(are_inside, Unsupported, "samples that put a window outside the input");
        let mut spread = vec![1; rank + 1];
        (spread[0], spread[dim + 1]) = (planes, counts[dim]);
        chosen = table(call, places, &spread) * all as i64 + chosen;
        all *= room + 1;
    }
    let chosen = chosen.with(op!(flatten), args![1]);
    let with_indices = [op!(max_pool2d_with_indices), op!(max_pool3d_with_indices)][rank - 2];
    let pooled = cx.invoke(with_indices, args![input, kernel, 1])?;
    shape[leading..].copy_from_slice(&counts);
    let mut results = Vec::new();
    for whole in pooled.tensors().into_iter().take(if indexed { 2 } else { 1 }) {
        let picked = Term::of(whole).reshape(&[planes, all]).gather(1, &chosen).reshape(&shape);
        results.push(picked.finish(cx, call, whole.dtype(), Layout::contiguous(&shape))?);
    }
    Ok(if indexed { Value::Tuple(results) } else { results.remove(0) })
}

//! Quantiles, and histograms without edges.

use super::rows::Rows;
use super::sorting::stable_order;
use super::{all_hold, check_ordered, number};
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::layout::shape;
use crate::op::Form::{self, Function, Method, Out};
use crate::op::{Call, Cast, Op, OverlapCheck};
use crate::{Context, DType, Entry, Result, Scalar, Tensor, Value, args, op};

const FORMS: &[Form] = &[Function, Method, Out];
const QUANTILE: &[&str] =
    &["input: Tensor, q: Tensor|float, dim: int = None, keepdim: bool = False, *, \
            interpolation: str = 'linear'"];

pub(super) static OPS: &[Op] = &[
    Op::composite("quantile", QUANTILE, |cx, call| quantile(cx, call, false))
        .forms(FORMS)
        .grad_fn("SqueezeBackward4")
        .saves(saved_by_quantile)
        .autocast_cpu(Cast::Float32)
        .overlap_check(OverlapCheck::Target)
        .aten("quantile quantile.scalar quantile.out quantile.scalar_out")
        .help("The value below which the share q of the elements lies."),
    Op::composite("nanquantile", QUANTILE, |cx, call| quantile(cx, call, true))
        .forms(FORMS)
        .grad_fn("SqueezeBackward4")
        .saves(saved_by_quantile)
        .autocast_cpu(Cast::Float32)
        .overlap_check(OverlapCheck::Target)
        .aten("nanquantile nanquantile.scalar nanquantile.out nanquantile.scalar_out")
        .help("quantile, ignoring NaN."),
    Op::composite(
        "histc",
        &["input: Tensor, bins: int = 100, min: float = 0, max: float = 0"],
        histc,
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL_NUMBERS)
    .overlap_check(OverlapCheck::Target)
    .aten("histc histc.out")
    .help("How many elements fall into each of equally wide bins."),
];

fn quantile(cx: &mut Context, call: &Call, skip_nan: bool) -> Result<Value> {
    let shares = shares(cx, call)?;
    let rows = Rows::new(call, &as_rows(cx, call)?, -1)?;
    ensure!(rows.len <= 1 << 24, Unsupported, "quantiles of more than 2**24 elements");
    let order = stable_order(cx, &rows)?;
    let sorted = Rows { tensor: rows.at(cx, &order)?, ..rows };

    let is_number = cx.invoke(op!(eq), args![&rows.tensor, &rows.tensor])?;
    let numbers = cx.invoke(op!(sum), args![is_number, -1, true])?;
    let last = cx.invoke(op!(sub), args![&numbers, 1])?;
    let last = cx.invoke(op!(clamp_min), args![last, 0])?;
    let mut ranks = cx.invoke(op!(mul), args![&shares, last])?;
    if !skip_nan {
        let has_nan = cx.invoke(op!(lt), args![numbers, rows.len])?;
        ranks = cx.invoke(op!(masked_fill), args![ranks, has_nan, rows.len - 1])?;
    }

    let at = |cx: &mut Context, rounding: Entry| {
        let rounded = cx.invoke(rounding, args![&ranks])?;
        let places = cx.invoke_tensor(op!(long), args![rounded])?;
        sorted.at(cx, &places)
    };
    let values = match call.get("interpolation") {
        "lower" => at(cx, op!(floor))?,
        "higher" => at(cx, op!(ceil))?,
        "nearest" => at(cx, op!(round))?,
        blend @ ("linear" | "midpoint") => {
            let weight =
                if blend == "linear" { cx.invoke(op!(frac), args![&ranks])? } else { 0.5.into() };
            let (below, above) = (at(cx, op!(floor))?, at(cx, op!(ceil))?);
            cx.invoke_tensor(op!(lerp), args![below, above, weight])?
        }
        other => bail!(Runtime, "'{other}' names no interpolation"),
    };
    let quantiles = match shares.rank() {
        0 => cx.invoke_tensor(op!(squeeze), args![values, -1])?,
        _ => cx.invoke_tensor(op!(movedim), args![values, -1, 0])?,
    };
    // PyTorch changes the shape in place.
    quantiles.disown();
    if call.target().is_some() {
        cx.invoke(op!(contiguous), args![quantiles])
    } else {
        Ok(quantiles.into())
    }
}

/// For few ranks PyTorch selects in place of sorting, and then saves its rows. They are the input
/// itself if they need no copy to be contiguous.
fn saved_by_quantile(call: &Call, _: &str) -> &'static [&'static str] {
    let mut rows = call.input().layout();
    let mut len = rows.numel();
    if let Some(dim) = call.optional("dim").and_then(|dim| shape::wrap_dim(dim, rows.rank()).ok())
        && rows.rank() > 0
    {
        len = rows.shape[dim];
        rows = shape::dim_last(&rows, dim);
    }
    let shares = call.optional("q").map_or(1, Tensor::numel);
    let blends = matches!(call.get("interpolation"), "linear" | "midpoint");
    let ranks = if blends { 2 * shares } else { shares };
    if ranks <= len.isqrt() && rows.is_contiguous() { &["input"] } else { &[] }
}

/// `q`, checked.
fn shares(cx: &mut Context, call: &Call) -> Result<Tensor> {
    let dtype = call.input().dtype();
    ensure!(call.input().numel() > 0, Runtime, "an empty tensor has no quantiles");
    let is_wide = matches!(dtype, DType::Float32 | DType::Float64);
    ensure!(is_wide, Runtime, "quantiles need float32 or float64, not {dtype}");
    call.check_out_is(dtype)?;
    let shares = match call.optional::<&Tensor>("q") {
        Some(shares) => shares.clone(),
        None => cx.invoke_tensor(
            op!(tensor),
            args![call.value("q"); dtype = dtype, device = call.device],
        )?,
    };
    ensure!(
        shares.rank() <= 1 && shares.dtype() == dtype,
        Runtime,
        "`q` must be a number or a vector of {dtype}"
    );
    let valid = all_hold(cx, op!(ge), &shares, 0.0)? && all_hold(cx, op!(le), &shares, 1.0)?;
    ensure!(valid, Runtime, "`q` must be between 0 and 1");
    Ok(shares)
}

/// The input in the shape of one quantile, with the reduced elements along one more dim.
fn as_rows(cx: &mut Context, call: &Call) -> Result<Tensor> {
    let input = call.input();
    let keepdim: bool = call.get("keepdim");
    let dim = call.optional("dim").map(|dim| Rows::new(call, input, dim)).transpose()?;
    let Some(Rows { dim, .. }) = dim.filter(|_| input.rank() > 0) else {
        let mut shape = vec![1; if keepdim { input.rank() } else { 0 }];
        shape.push(-1);
        return cx.invoke_tensor(op!(reshape), args![input, shape]);
    };
    let moved = cx.invoke_tensor(op!(movedim), args![input, dim, -1])?;
    if keepdim { cx.invoke_tensor(op!(unsqueeze), args![moved, dim]) } else { Ok(moved) }
}

fn histc(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let bins: i64 = call.get("bins");
    let dtype = input.dtype();
    ensure!(bins > 0, Runtime, "there must be a bin, not {bins}");
    check_ordered(call, dtype)?;
    call.check_out_is(dtype)?;
    if dtype.is_integral() {
        ensure!(call.device_adds(dtype), NotImplemented, "histc does not take {dtype}");
    } else {
        call.check_deterministic()?;
    }
    let precision = if dtype.is_integral() { DType::Float64 } else { dtype };
    let detached = cx.invoke(op!(detach), args![input])?;
    let detached = cx.invoke(op!(to), args![detached, precision])?;
    let values = cx.invoke(op!(flatten), args![detached])?;
    let (mut low, mut high): (f64, f64) = (call.get("min"), call.get("max"));
    if low == high && input.numel() > 0 {
        low = number(cx, op!(amin), args![&values])?.to_f64();
        high = number(cx, op!(amax), args![&values])?.to_f64();
    }
    if low == high {
        (low, high) = around(low, dtype);
    }
    let is_range = low.is_finite() && high.is_finite() && low < high;
    ensure!(is_range, Runtime, "there are no bins from {low} to {high}");

    let bounds = if dtype.is_integral() { DType::Int64 } else { dtype };
    let rounded = |value: f64| Scalar::Float(value).cast(bounds).to_f64();
    let (low, high) = (rounded(low), rounded(high));
    let fits = dtype.is_integral() || rounded(high - low).is_finite();
    ensure!(fits, Unsupported, "histc over a range whose width overflows {dtype}");
    let offsets = cx.invoke(op!(sub), args![&values, low])?;
    let offsets = cx.invoke(op!(mul), args![offsets, bins])?;
    let width =
        cx.invoke(op!(tensor), args![high - low; dtype = precision, device = call.device])?;
    let places = cx.invoke(op!(div), args![offsets, width])?;
    let inside = cx.invoke(op!(clamp), args![&values, low, high])?;
    let outside = cx.invoke(op!(ne), args![inside, values])?;
    let places = cx.invoke(op!(masked_fill), args![places, &outside, 0])?;
    let places = cx.invoke(op!(long), args![places])?;
    let places = cx.invoke(op!(clamp), args![places, 0, bins - 1])?;

    let counts = cx.invoke(op!(zeros), args![bins; dtype = dtype, device = call.device])?;
    let counted = cx.invoke(op!(logical_not), args![outside])?;
    let counted = cx.invoke(op!(to), args![counted, dtype])?;
    cx.invoke(op!(scatter_add_), args![counts, 0, places, counted])
}

/// The range for a single value: 1 to each side, or to its neighbours if those are further.
fn around(value: f64, dtype: DType) -> (f64, f64) {
    let (below, above) = match dtype {
        DType::Float64 => (value.next_down().max(f64::MIN), value.next_up().min(f64::MAX)),
        DType::Float32 => {
            let value = value as f32;
            (value.next_down().max(f32::MIN).into(), value.next_up().min(f32::MAX).into())
        }
        _ => (value, value),
    };
    (below.min(value - 1.0), above.max(value + 1.0))
}

//! Quantiles, histograms and covariances.

use super::rows::Rows;
use super::sorting::stable_order;
use super::{all_hold, check_ordered, number};
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::op::Form::{self, Function, Method, Out};
use crate::op::{Call, Op};
use crate::{Context, DType, Result, Scalar, Tensor, Value, args};

const FORMS: &[Form] = &[Function, Method, Out];
const QUANTILE: &[&str] =
    &["input: Tensor, q: Tensor|float, dim: int = None, keepdim: bool = False, *, \
            interpolation: str = 'linear'"];

pub(super) static OPS: &[Op] = &[
    Op::composite("quantile", QUANTILE, |cx, call| quantile(cx, call, false))
        .forms(FORMS)
        .grad_fn("SqueezeBackward4")
        .help("The value below which the share q of the elements lies."),
    Op::composite("nanquantile", QUANTILE, |cx, call| quantile(cx, call, true))
        .forms(FORMS)
        .grad_fn("SqueezeBackward4")
        .help("quantile, ignoring NaN."),
    Op::composite(
        "histc",
        &["input: Tensor, bins: int = 100, min: float = 0, max: float = 0"],
        histc,
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL_NUMBERS)
    .help("How many elements fall into each of equally wide bins."),
    Op::composite(
        "cov",
        &["input: Tensor, *, correction: int = 1, fweights: lacking = None, \
            aweights: lacking = None"],
        |cx, call| Ok(covariance(cx, call)?.into()),
    )
    .dtypes(DTypes::NUMBERS)
    .help("The covariance of each pair of rows."),
    Op::composite("corrcoef", &["input: Tensor"], correlation)
        .dtypes(DTypes::NUMBERS)
        .help("The correlation of each pair of rows."),
];

fn quantile(cx: &mut Context, call: &Call, skip_nan: bool) -> Result<Value> {
    let shares = shares(cx, call)?;
    let rows = Rows::new(call, &as_rows(cx, call)?, -1)?;
    ensure!(rows.len <= 1 << 24, Unsupported, "quantiles of more than 2**24 elements");
    let order = stable_order(cx, &rows)?;
    let sorted = Rows { tensor: rows.at(cx, &order)?, ..rows };

    let is_number = cx.call("eq", args![&rows.tensor, &rows.tensor])?;
    let numbers = cx.call("sum", args![is_number, -1, true])?;
    let last = cx.call("sub", args![&numbers, 1])?;
    let last = cx.call("clamp_min", args![last, 0])?;
    let mut ranks = cx.call("mul", args![&shares, last])?;
    if !skip_nan {
        let has_nan = cx.call("lt", args![numbers, rows.len])?;
        ranks = cx.call("masked_fill", args![ranks, has_nan, rows.len - 1])?;
    }

    let at = |cx: &mut Context, rounding: &str| {
        let rounded = cx.call(rounding, args![&ranks])?;
        let places = cx.tensor("long", args![rounded])?;
        sorted.at(cx, &places)
    };
    let values = match call.get("interpolation") {
        "lower" => at(cx, "floor")?,
        "higher" => at(cx, "ceil")?,
        "nearest" => at(cx, "round")?,
        blend @ ("linear" | "midpoint") => {
            let weight =
                if blend == "linear" { cx.call("frac", args![&ranks])? } else { 0.5.into() };
            let (below, above) = (at(cx, "floor")?, at(cx, "ceil")?);
            cx.tensor("lerp", args![below, above, weight])?
        }
        other => bail!(Runtime, "'{other}' names no interpolation"),
    };
    let quantiles = match shares.rank() {
        0 => cx.call("squeeze", args![values, -1])?,
        _ => cx.call("movedim", args![values, -1, 0])?,
    };
    if call.target().is_some() { cx.call("contiguous", args![quantiles]) } else { Ok(quantiles) }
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
        None => cx.tensor("tensor", args![call.value("q"); dtype = dtype, device = call.device])?,
    };
    ensure!(
        shares.rank() <= 1 && shares.dtype() == dtype,
        Runtime,
        "`q` must be a number or a vector of {dtype}"
    );
    let valid = all_hold(cx, "ge", &shares, 0.0)? && all_hold(cx, "le", &shares, 1.0)?;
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
        return cx.tensor("reshape", args![input, shape]);
    };
    let moved = cx.tensor("movedim", args![input, dim, -1])?;
    if keepdim { cx.tensor("unsqueeze", args![moved, dim]) } else { Ok(moved) }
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
    let detached = cx.call("detach", args![input])?;
    let detached = cx.call("to", args![detached, precision])?;
    let values = cx.call("flatten", args![detached])?;
    let (mut low, mut high): (f64, f64) = (call.get("min"), call.get("max"));
    if low == high && input.numel() > 0 {
        low = number(cx, "amin", args![&values])?.to_f64();
        high = number(cx, "amax", args![&values])?.to_f64();
    }
    if low == high {
        (low, high) = (low - 1.0, high + 1.0);
    }
    let is_range = low.is_finite() && high.is_finite() && low < high;
    ensure!(is_range, Runtime, "there are no bins from {low} to {high}");

    let bounds = if dtype.is_integral() { DType::Int64 } else { dtype };
    let rounded = |value: f64| Scalar::Float(value).cast(bounds).to_f64();
    let (low, high) = (rounded(low), rounded(high));
    let offsets = cx.call("sub", args![&values, low])?;
    let offsets = cx.call("mul", args![offsets, bins])?;
    let width = cx.call("tensor", args![high - low; dtype = precision, device = call.device])?;
    let places = cx.call("div", args![offsets, width])?;
    let inside = cx.call("clamp", args![&values, low, high])?;
    let outside = cx.call("ne", args![inside, values])?;
    let places = cx.call("masked_fill", args![places, &outside, 0])?;
    let places = cx.call("long", args![places])?;
    let places = cx.call("clamp", args![places, 0, bins - 1])?;

    let counts = cx.call("zeros", args![bins; dtype = dtype, device = call.device])?;
    let counted = cx.call("logical_not", args![outside])?;
    let counted = cx.call("to", args![counted, dtype])?;
    cx.call("scatter_add_", args![counts, 0, places, counted])
}

fn covariance(cx: &mut Context, call: &Call) -> Result<Tensor> {
    let input = call.input();
    ensure!(
        input.rank() <= 2,
        Runtime,
        "{} takes at most 2 dims, not {}",
        call.entry,
        input.rank()
    );
    call.check_dtype(input.dtype())?;
    ensure!(!input.dtype().is_complex(), Unsupported, "{} of complex numbers", call.entry);
    let variables = match input.rank() {
        2 => input.clone(),
        _ => cx.tensor("reshape", args![input, vec![1, input.numel()]])?,
    };
    let observations = variables.shape()[1] as i64;
    let freedom = observations.saturating_sub(call.optional("correction").unwrap_or(1)).max(0);

    let totals = cx.call("sum", args![&variables, 1, true])?;
    let means = cx.call("div", args![totals, observations])?;
    let deviations = cx.call("sub", args![variables, means])?;
    let transposed = cx.call("t", args![&deviations])?;
    let products = cx.call("mm", args![deviations, transposed])?;
    let covariances = cx.call("div", args![products, freedom])?;
    cx.tensor("squeeze", args![covariances])
}

fn correlation(cx: &mut Context, call: &Call) -> Result<Value> {
    let covariances = covariance(cx, call)?;
    if covariances.rank() == 0 {
        return cx.call("div", args![&covariances, &covariances]);
    }
    let variances = cx.call("diagonal", args![&covariances])?;
    let spreads = cx.call("sqrt", args![variances])?;
    let column = cx.call("unsqueeze", args![&spreads, 1])?;
    let scaled = cx.call("div", args![covariances, column])?;
    let scaled = cx.call("div", args![scaled, spreads])?;
    cx.call("clamp", args![scaled, -1, 1])
}

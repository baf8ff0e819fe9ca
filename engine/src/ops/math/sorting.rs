//! Sorting, and the ops that pick an element by its rank.

use tsr_kernels::{Kernel, Sorting};

use super::rows::Rows;
use super::{check_ordered, pair};
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::layout::strides;
use crate::op::Form::{self, Function, Method, Out};
use crate::op::{Call, Op, Reads};
use crate::ops::derivatives::reductions;
use crate::{Context, DType, Layout, Result, Scalar, Tensor, Value, args, op};

const FORMS: &[Form] = &[Function, Method, Out];
const MEDIAN: &[&str] = &[
    "input: Tensor, *, out: never = None",
    "input: Tensor, dim: int, keepdim: bool = False, *, out: Tensors = None",
];

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "sort",
        &["input: Tensor, dim: int = -1, descending: bool = False, *, \
            stable: bool = None, out: Tensors = None"],
        sort,
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL)
    .reads(Reads::InputFirst)
    .grad_fn("SortBackward0")
    .aten("sort sort.stable sort.values_stable sort.values")
    .help("The elements in order along a dim, NaN greatest, and where each came from."),
    Op::composite(
        "argsort",
        &[
            "input: Tensor, dim: int = -1, descending: bool = False, *, out: never = None",
            "input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool",
        ],
        |cx, call| Ok(order(cx, &Rows::of_input(call)?)?.into()),
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL)
    .aten("argsort argsort.stable argsort.stable_out")
    .help("The indices that sort gives."),
    Op::composite("msort", &["input: Tensor"], msort)
        .forms(FORMS)
        .dtypes(DTypes::REAL)
        .reads(Reads::InputFirst)
        .grad_fn("SortBackward0")
        .aten("msort msort.out")
        .help("The elements in order along the first dim."),
    Op::composite(
        "topk",
        &["input: Tensor, k: int, dim: int = -1, largest: bool = True, \
            sorted: bool = True, *, out: Tensors = None"],
        topk,
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL_NUMBERS)
    .grad_fn("TopkBackward0")
    .aten("topk topk.values")
    .help("The k greatest or least elements along a dim, and their indices."),
    Op::composite(
        "kthvalue",
        &["input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, \
            out: Tensors = None"],
        kthvalue,
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL_NUMBERS)
    .grad_fn("KthvalueBackward0")
    .aten("kthvalue kthvalue.values")
    .help("The kth least element along a dim, and its index."),
    Op::composite("median", MEDIAN, |cx, call| median(cx, call, false))
        .forms(FORMS)
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("MedianBackward0")
        .derivative(reductions::picked)
        .aten("median median.dim median.dim_values")
        .help("The middle element, or the lower of two; along a dim, with its index."),
    Op::composite("nanmedian", MEDIAN, |cx, call| median(cx, call, true))
        .forms(FORMS)
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("NanmedianBackward0")
        .derivative(reductions::picked)
        .aten("nanmedian nanmedian.dim nanmedian.dim_values")
        .help("median, ignoring NaN."),
    Op::composite(
        "mode",
        &["input: Tensor, dim: int = -1, keepdim: bool = False, *, out: Tensors = None"],
        mode,
    )
    .forms(FORMS)
    .dtypes(DTypes::REAL)
    .grad_fn("ModeBackward0")
    .aten("mode mode.values")
    .help("The least of the most frequent elements along a dim, and an index of it."),
];

/// The leading places of each row in order, as many as `layout` holds.
pub(super) fn arrange(
    cx: &mut Context,
    rows: &Rows,
    descending: bool,
    method: Sorting,
    layout: Layout,
) -> Result<Tensor> {
    let method = match method {
        Sorting::Introsort if rows.len <= Sorting::SHORT_RUN => Sorting::Stable,
        other => other,
    };
    rows.places(cx, Kernel::Sort { descending, method }, layout)
}

pub(super) fn stable_order(cx: &mut Context, rows: &Rows) -> Result<Tensor> {
    arrange(cx, rows, false, Sorting::Stable, rows.shortened(rows.len))
}

fn check_not_empty(rows: &Rows) -> Result<()> {
    ensure!(
        rows.len > 0,
        Index,
        "{} needs an element, but dim {} is empty",
        rows.call.entry,
        rows.dim
    );
    if has_no_order(rows) { Ok(()) } else { rows.call.check_dtype(rows.tensor.dtype()) }
}

/// PyTorch then compares nothing, and takes any dtype.
fn has_no_order(rows: &Rows) -> bool {
    rows.tensor.rank() == 0 || rows.tensor.numel() == 0
}

/// The first element of each row, and its place.
fn deliver_first(cx: &mut Context, rows: &Rows) -> Result<Value> {
    let zeros = args![&rows.tensor, rows.shortened(1).shape; dtype = DType::Int64];
    let places = cx.invoke_tensor(op!(new_zeros), zeros)?;
    rows.deliver_one(cx, &places)
}

/// The indices of `sort`.
fn order(cx: &mut Context, rows: &Rows) -> Result<Tensor> {
    let (call, input) = (rows.call, &rows.tensor);
    check_ordered(call, call.input().dtype())?;
    let descending = call.optional("descending").unwrap_or(false);
    let stable = call.optional("stable").unwrap_or(false);
    let method = if stable { Sorting::Stable } else { unstable_method(rows, descending)? };
    call.follow_cpu_format();
    arrange(cx, rows, descending, method, strides::preserved(&input.layout()))
}

fn unstable_method(rows: &Rows, descending: bool) -> Result<Sorting> {
    let (short, long) = rows.call.rule(|rules| &rules.sort_ties)?;
    if rows.len <= short || rows.len > long {
        return Ok(Sorting::Stable);
    }
    let radix_len = rows.call.rule(|rules| &rules.unstable_sorts)?.radix_len;
    let is_integer_vector =
        rows.tensor.rank() == 1 && DTypes::INTEGERS.contains(rows.tensor.dtype());
    let by_radix = is_integer_vector && !descending && rows.len >= radix_len;
    Ok(if by_radix { Sorting::Stable } else { Sorting::Introsort })
}

fn sort(cx: &mut Context, call: &Call) -> Result<Value> {
    if call.optional::<bool>("stable").is_some() {
        call.grad_fn.set(Some("SortBackward1"));
    }
    let rows = Rows::of_input(call)?;
    let places = order(cx, &rows)?;
    rows.deliver(cx, places)
}

fn msort(cx: &mut Context, call: &Call) -> Result<Value> {
    call.check_out_is(call.input().dtype())?;
    let rows = Rows::new(call, call.input(), 0)?;
    let places = order(cx, &rows)?;
    Ok(rows.at(cx, &places)?.into())
}

fn count(rows: &Rows, least: usize) -> Result<usize> {
    let k: i64 = rows.call.get("k");
    let len = rows.len;
    ensure!(
        (least as i64..=len as i64).contains(&k),
        Runtime,
        "k is {k}, not from {least} to {len}"
    );
    Ok(k as usize)
}

fn topk(cx: &mut Context, call: &Call) -> Result<Value> {
    let rows = Rows::of_input(call)?;
    let k = count(&rows, 0)?;
    check_ordered(call, call.input().dtype())?;
    let method = if call.rule(|rules| &rules.topk_ties_in_order)? {
        Sorting::Stable
    } else if k.saturating_mul(call.rule(|rules| &rules.unstable_sorts)?.heap_ratio) <= rows.len {
        Sorting::Heap
    } else {
        Sorting::Partition { sorted: call.get("sorted") }
    };
    let places = arrange(cx, &rows, call.get("largest"), method, rows.shortened(k))?;
    rows.deliver(cx, places)
}

fn kthvalue(cx: &mut Context, call: &Call) -> Result<Value> {
    let rows = Rows::of_input(call)?;
    check_not_empty(&rows)?;
    let k = count(&rows, 1)?;
    if has_no_order(&rows) {
        return deliver_first(cx, &rows);
    }
    call.rule(|rules| &rules.unstable_sorts)?;
    let mut places = arrange(cx, &rows, false, Sorting::Quickselect, rows.shortened(k))?;
    if k > 1 {
        places = cx.invoke_tensor(op!(narrow), args![places, rows.dim, k - 1, 1])?;
    }
    rows.deliver_one(cx, &places)
}

fn median(cx: &mut Context, call: &Call, skip_nan: bool) -> Result<Value> {
    if call.optional::<i64>("dim").is_some() {
        call.grad_fn.set(Some(if skip_nan { "NanmedianBackward1" } else { "MedianBackward1" }));
        let rows = Rows::of_input(call)?;
        call.rule(|rules| &rules.unstable_sorts)?;
        let mut place = middle(cx, &rows, skip_nan)?;
        if skip_nan && rows.tensor.dtype().is_float() {
            place = among_only_nan(cx, &rows, place)?;
        }
        return rows.deliver_one(cx, &place);
    }
    let input = call.input();
    if input.numel() == 0 {
        let nan = cx.invoke(
            op!(full),
            args![Value::List(Vec::new()), Scalar::Float(f64::NAN); device = call.device],
        )?;
        return cx.invoke(op!(to), args![nan, input.dtype()]);
    }
    let rows = Rows::new(call, &cx.invoke_tensor(op!(flatten), args![input])?, 0)?;
    let place = middle(cx, &rows, skip_nan)?;
    let value = rows.at(cx, &place)?;
    let value = cx.invoke(op!(squeeze), args![value])?;
    cx.invoke(op!(clone), args![value])
}

/// The place of each row's median. Unless `skip_nan`, that is its first NaN if it has one.
fn middle(cx: &mut Context, rows: &Rows, skip_nan: bool) -> Result<Tensor> {
    check_not_empty(rows)?;
    let is_number = cx.invoke(op!(eq), args![&rows.tensor, &rows.tensor])?;
    let numbers = cx.invoke(op!(sum), args![is_number, rows.dim, true])?;
    let rank = if skip_nan {
        let counted = cx.invoke(op!(clamp_min), args![numbers, 1])?;
        let last = cx.invoke(op!(sub), args![counted, 1])?;
        cx.invoke_tensor(op!(bitwise_right_shift), args![last, 1])?
    } else {
        let all = cx.invoke(op!(eq), args![&numbers, rows.len])?;
        cx.invoke_tensor(op!(masked_fill), args![numbers, all, (rows.len - 1) / 2])?
    };
    let order = stable_order(cx, rows)?;
    Rows { tensor: order, ..*rows }.at(cx, &rank)
}

/// Gives the rows that are all NaN the place that a selection of their least element ends at.
fn among_only_nan(cx: &mut Context, rows: &Rows, places: Tensor) -> Result<Tensor> {
    let medians = rows.at(cx, &places)?;
    let is_nan = cx.invoke_tensor(op!(isnan), args![medians])?;
    if !cx.initialized_elements(&is_nan)?.any(Scalar::is_nonzero) {
        return Ok(places);
    }
    let least = arrange(cx, rows, false, Sorting::Partition { sorted: false }, rows.shortened(1))?;
    cx.invoke_tensor(op!(where), args![is_nan, least, places])
}

fn mode(cx: &mut Context, call: &Call) -> Result<Value> {
    let rows = Rows::of_input(call)?;
    check_not_empty(&rows)?;
    if has_no_order(&rows) {
        return deliver_first(cx, &rows);
    }
    call.rule(|rules| &rules.unstable_sorts)?;
    // PyTorch sorts by a plain `<` here, so NaN stays in the way.
    let has_nan = rows.tensor.dtype().is_float()
        && cx.initialized_elements(&rows.tensor)?.any(|value| value.to_f64().is_nan());
    let is_defined = !has_nan || rows.len <= Sorting::SHORT_RUN;
    ensure!(is_defined, Unsupported, "the mode of a long row with NaN, which is undefined");
    let method = if has_nan { Sorting::Insertion } else { Sorting::Introsort };
    let order = arrange(cx, &rows, false, method, rows.shortened(rows.len))?;
    if rows.len == 1 {
        return rows.deliver_one(cx, &order);
    }
    // In each sorted row, the first element that lies furthest from the start of its run.
    let sorted = rows.at(cx, &order)?;
    let mut along_dim = vec![1; sorted.rank()];
    along_dim[rows.dim] = rows.len;
    let ranks = cx.invoke(op!(arange), args![rows.len; device = call.device])?;
    let ranks = cx.invoke(op!(view), args![ranks, along_dim])?;
    let previous = cx.invoke(op!(roll), args![&sorted, 1, rows.dim])?;
    let continues = cx.invoke(op!(eq), args![sorted, previous])?;
    let starts = cx.invoke(op!(masked_fill), args![&ranks, continues, 0])?;
    let [starts, _] = pair(cx.invoke(op!(cummax), args![starts, rows.dim])?);
    let progress = cx.invoke(op!(sub), args![ranks, starts])?;
    let rank = cx.invoke_tensor(op!(argmax), args![progress, rows.dim, true])?;
    let place = Rows { tensor: order, ..rows }.at(cx, &rank)?;
    rows.deliver_one(cx, &place)
}

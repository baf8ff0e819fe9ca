//! Looking up values among others.

use super::rows::Rows;
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::op::Form::{Function, Out};
use crate::op::{Call, Op, OverlapCheck};
use crate::{Context, DType, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "searchsorted",
        &["sorted_sequence: Tensor, input: Tensor|number, *, out_int32: bool = False, \
            right: bool = False, side: str = None, sorter: Tensor = None"],
        |cx, call| search(cx, call, call.get("sorted_sequence")),
    )
    .forms(&[Function, Out])
    .dtypes(DTypes::REAL_NUMBERS)
    .aten(
        "searchsorted.Tensor searchsorted.Scalar searchsorted.Tensor_out \
             searchsorted.Scalar_out",
    )
    .help("Where each value would go in a sorted row."),
    Op::composite(
        "bucketize",
        &["input: Tensor|number, boundaries: Tensor, *, out_int32: bool = False, \
            right: bool = False"],
        bucketize,
    )
    .forms(&[Function, Out])
    .dtypes(DTypes::REAL_NUMBERS)
    .overlap_check(OverlapCheck::Target)
    .aten("bucketize.Tensor bucketize.Scalar bucketize.Tensor_out bucketize.Scalar_out")
    .help("The bucket that each value falls into."),
    Op::composite(
        "isin",
        &[
            "elements: Tensor, test_elements: Tensor|number, *, \
            assume_unique: bool = False, invert: bool = False",
            "elements: number, test_elements: Tensor, *, assume_unique: bool = False, \
            invert: bool = False",
        ],
        isin,
    )
    .forms(&[Function, Out])
    .dtypes(DTypes::REAL_NUMBERS)
    .aten(
        "isin.Tensor_Tensor isin.Tensor_Tensor_out isin.Tensor_Scalar \
             isin.Tensor_Scalar_out isin.Scalar_Tensor isin.Scalar_Tensor_out",
    )
    .help("Whether each element is among test_elements."),
];

/// A number is cast as a tensor would be, so an integer that does not fit wraps.
fn as_tensor(cx: &mut Context, call: &Call, value: &Value, dtype: DType) -> Result<Tensor> {
    let value = value.as_scalar().map_or(value.clone(), |number| number.cast(dtype).into());
    cx.invoke_tensor(op!(as_tensor), args![value; dtype = dtype, device = call.device])
}

fn bucketize(cx: &mut Context, call: &Call) -> Result<Value> {
    let boundaries: &Tensor = call.get("boundaries");
    ensure!(boundaries.rank() == 1, Runtime, "`boundaries` needs 1 dim, not {}", boundaries.rank());
    search(cx, call, boundaries)
}

fn search(cx: &mut Context, call: &Call, sequence: &Tensor) -> Result<Value> {
    let right = match (call.optional("side"), call.get("right")) {
        (None, right) => right,
        (Some("right"), _) => true,
        (Some("left"), false) => false,
        (Some(side), _) => bail!(Runtime, "side '{side}' is unknown, or contradicts `right`"),
    };
    // With nothing to look for, PyTorch takes any dtype.
    let common = match call.optional::<&Tensor>("input") {
        Some(values) if values.numel() == 0 => DType::Int64,
        _ => call.result_type([&sequence.into(), call.value("input")]),
    };
    call.check_dtype(common)?;
    let values = as_tensor(cx, call, call.value("input"), common)?;
    let mut sequence = cx.invoke_tensor(op!(to), args![sequence, common])?;
    let (rank, shape) = (sequence.rank(), values.shape());
    let pairs_up =
        rank > 1 && rank == shape.len() && sequence.shape()[..rank - 1] == shape[..rank - 1];
    ensure!(
        rank == 1 || pairs_up,
        Runtime,
        "the sequence must be one row, or one for each row of values"
    );
    if let Some(sorter) = call.optional::<&Tensor>("sorter") {
        let fits = sorter.shape() == sequence.shape() && sorter.dtype() == DType::Int64;
        ensure!(fits, Runtime, "`sorter` must be int64, with the shape of the sequence");
        sequence = cx.invoke_tensor(op!(gather), args![sequence, -1, sorter])?;
    }

    let values = if rank == 1 { cx.invoke_tensor(op!(flatten), args![values])? } else { values };
    let places = bisect(cx, &Rows::new(call, &sequence, -1)?, &values, right)?;
    let places = cx.invoke(op!(view), args![places, shape])?;
    let dtype = if call.get("out_int32") { DType::Int32 } else { DType::Int64 };
    call.check_out_is(dtype)?;
    cx.invoke(op!(to), args![places, dtype; copy = true])
}

/// A binary search for all values at once.
fn bisect(cx: &mut Context, rows: &Rows, values: &Tensor, right: bool) -> Result<Value> {
    let filled = |cx: &mut Context, place: usize| {
        cx.invoke(op!(full), args![values.shape(), place; device = rows.call.device])
    };
    let (mut low, mut high) = (filled(cx, 0)?, filled(cx, rows.len)?);
    for _ in 0..usize::BITS - rows.len.leading_zeros() {
        let middle = cx.invoke(op!(add), args![&low, &high])?;
        let middle = cx.invoke(op!(bitwise_right_shift), args![middle, 1])?;
        let probe = cx.invoke_tensor(op!(clamp_max), args![&middle, rows.len - 1])?;
        let found = rows.at(cx, &probe)?;
        let is_beyond = cx.invoke(if right { op!(gt) } else { op!(ge) }, args![found, values])?;
        // Where the search is over, `middle` is both ends, and must stay so.
        let above = cx.invoke(op!(add), args![&middle, 1])?;
        let above = cx.invoke(op!(minimum), args![above, &high])?;
        low = cx.invoke(op!(where), args![&is_beyond, low, above])?;
        high = cx.invoke(op!(where), args![is_beyond, middle, high])?;
    }
    Ok(low)
}

fn isin(cx: &mut Context, call: &Call) -> Result<Value> {
    /// How many pairs are compared at a time.
    const PAIRS: usize = 1 << 22;
    /// From this many test elements on, PyTorch sorts them together with a single element.
    const SORTED_TESTS: usize = 10;
    let given = [call.value("elements"), call.value("test_elements")];
    given.iter().try_for_each(|&value| call.check_dtype(call.result_type([value])))?;
    call.check_out_is(DType::Bool)?;
    let mut common = call.result_type(given);
    // The sort promotes as if a single element had dims, and takes a number as Python has it.
    if given[1].as_tensor().is_some_and(|tests| tests.numel() >= SORTED_TESTS) {
        let of_number = |number: Scalar| dtypes::default_for(number.category(), DType::Float64);
        let own = given[0].as_tensor().map(Tensor::dtype).or(given[0].as_scalar().map(of_number));
        common = dtypes::promote(common, own.unwrap_or(common));
    }
    let elements = as_tensor(cx, call, given[0], common)?;
    let tests = as_tensor(cx, call, given[1], common)?;

    let found =
        cx.invoke(op!(zeros), args![elements.shape(); dtype = DType::Bool, device = call.device])?;
    let step = (PAIRS / elements.numel().max(1)).max(1);
    let column = cx.invoke(op!(unsqueeze), args![elements, -1])?;
    let row = cx.invoke(op!(flatten), args![&tests])?;
    for start in (0..tests.numel()).step_by(step) {
        let part =
            cx.invoke(op!(narrow), args![&row, 0, start, step.min(tests.numel() - start)])?;
        let matches = cx.invoke(op!(eq), args![&column, part])?;
        let matches = cx.invoke(op!(any), args![matches, -1])?;
        cx.invoke(op!(bitwise_or_), args![&found, matches])?;
    }
    if call.get("invert") { cx.invoke(op!(bitwise_not_), args![found]) } else { Ok(found) }
}

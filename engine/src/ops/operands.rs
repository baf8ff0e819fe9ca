//! Checks and constants for the operands that several families of ops take.

use crate::error::ensure;
use crate::op::Call;
use crate::{Category, DType, Result, Scalar, Tensor, Value, dtypes};

pub(super) fn check_index_dtype(index: &Tensor) -> Result<()> {
    let dtype = index.dtype();
    let fits = matches!(dtype, DType::Int32 | DType::Int64);
    ensure!(fits, Runtime, "indices must be int32 or int64, not {dtype}");
    Ok(())
}

pub(super) fn check_int64(index: &Tensor) -> Result<()> {
    ensure!(index.dtype() == DType::Int64, Runtime, "indices must be int64, not {}", index.dtype());
    Ok(())
}

pub(super) fn check_mask(mask: &Tensor) -> Result<()> {
    ensure!(mask.dtype() == DType::Bool, Runtime, "the mask must be bool, not {}", mask.dtype());
    Ok(())
}

/// For a tensor that stands for the one value to fill with.
pub(super) fn check_fill_value(value: &Tensor) -> Result<()> {
    ensure!(value.rank() == 0, Runtime, "the value must be a number or a 0-dim tensor");
    Ok(())
}

/// The least and the greatest value of a real dtype.
pub(super) fn extremes_of(dtype: DType) -> [Scalar; 2] {
    match dtype.integer_range() {
        Some((least, greatest)) => [least.into(), greatest.into()],
        None => [f64::NEG_INFINITY.into(), f64::INFINITY.into()],
    }
}

/// Whether a factor such as `alpha` changes nothing.
pub(super) fn is_one(factor: Scalar) -> bool {
    factor.to_complex() == 1.0.into()
}

/// A bound of a clamp, in `dtype`. An integer too wide to ever limit an element is no mistake.
pub(super) fn checked_bound(bound: Scalar, dtype: DType, is_lower: bool) -> Result<Scalar> {
    let range = dtype.integer_range().filter(|_| dtype.category() == Category::Integer);
    let (Scalar::Int(bound), Some((least, greatest))) = (bound, range) else {
        return dtypes::checked(bound, dtype);
    };
    let bound = if is_lower { bound.max(least) } else { bound.min(greatest) };
    ensure!((least..=greatest).contains(&bound), Runtime, "{bound} does not fit in {dtype}");
    Ok(bound.into())
}

/// A sequence of integers that the signature takes as `any`. Only the first cannot be a bool.
pub(super) fn integers(items: &[Value]) -> Option<Vec<i64>> {
    let integer = |(nth, item): (usize, &Value)| match item.as_scalar()? {
        Scalar::Int(integer) => Some(integer),
        Scalar::Bool(truth) if nth > 0 => Some(truth.into()),
        _ => None,
    };
    items.iter().enumerate().map(integer).collect()
}

/// Refuses arguments for which a number that PyTorch works out on the way does not fit an int64.
/// What it answers then is undefined.
pub(super) fn check_no_overflow(call: &Call, number: i128) -> Result<()> {
    let fits = i64::try_from(number).is_ok();
    ensure!(fits, Unsupported, "{} with an argument so large that PyTorch overflows", call.entry);
    Ok(())
}

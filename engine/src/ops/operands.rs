//! Checks and constants for the operands that several families of ops take.

use crate::error::ensure;
use crate::{DType, Result, Scalar, Tensor};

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

//! Ops that fold dims away.

pub(super) mod extremes;
pub(super) mod moments;
pub(super) mod norms;
mod order;
mod reduction;
pub(super) mod totals;

use crate::op::Call;
use crate::op::Form::{self, Function, Method, Out};
use crate::op::plan::KernelInput;
use crate::{DType, Result, Tensor};

const FORMS: &[Form] = &[Function, Method, Out];
const OVER_DIMS: &[&str] = &["input: Tensor, dim: ints = None, keepdim: bool = False"];

/// The dtype of a sum or a product.
pub(super) fn total_dtype(call: &Call) -> Result<DType> {
    let own = call.input().dtype();
    let asked = call.optional("dtype").or(call.target().map(Tensor::dtype));
    let dtype = asked.unwrap_or(if own.is_integral() { DType::Int64 } else { own });
    call.check_dtype(dtype)?;
    Ok(dtype)
}

/// The input in `dtype`. Integers need no copy, since kernels widen them as they read.
pub(super) fn input_in(call: &Call, dtype: DType) -> KernelInput {
    let input = KernelInput::from(call.input());
    if dtype == DType::Int64 && input.dtype.is_integral() { input } else { input.converted(dtype) }
}

//! Discrete Fourier transforms.

use super::Job;
use crate::{DType, Fault, Fourier};

pub(super) fn transform(_: Fourier, dtype: DType, _: Job) -> Result<(), Fault> {
    Err(Fault::WrongDomain(dtype))
}

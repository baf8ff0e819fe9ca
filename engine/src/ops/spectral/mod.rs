//! Fourier transforms, and the windows that go with them.

mod frequencies;
mod passes;
mod short_time;
mod signal;
mod transforms;
mod windows;

use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::{DType, Value, args, op};

pub(super) static FAMILIES: &[&[Op]] =
    &[frequencies::OPS, passes::OPS, short_time::OPS, signal::OPS, transforms::OPS, windows::OPS];

/// The whole numbers from `start` up to `end`, on the call's device.
fn counting(call: &Call, start: i64, end: i64, dtype: DType) -> Term {
    let options = args![end; dtype = dtype.to_real(), device = call.device];
    Term::of(start).with(op!(arange), options).to(dtype)
}

fn ones(call: &Call, len: i64, dtype: DType) -> Term {
    Term::of(Value::from(vec![len])).with(op!(ones), args![; dtype = dtype, device = call.device])
}

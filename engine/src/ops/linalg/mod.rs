//! Linear algebra.

use crate::op::Op;

pub(super) static FAMILIES: &[&[Op]] = &[];

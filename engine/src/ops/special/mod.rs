//! Special functions.

use crate::op::Op;

pub(super) static FAMILIES: &[&[Op]] = &[];

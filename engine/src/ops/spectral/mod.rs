//! Fourier transforms and windows.

use crate::op::Op;

pub(super) static FAMILIES: &[&[Op]] = &[];

//! The op table. Each file holds the records of one family, and their plans.

mod derivatives;
mod faults;
mod linalg;
pub(crate) mod math;
pub(crate) mod nn;
mod operands;
mod special;
mod spectral;
pub(crate) mod structure;

use crate::op::Op;

pub(crate) static GROUPS: &[&[&[Op]]] = &[
    linalg::FAMILIES,
    math::FAMILIES,
    nn::FAMILIES,
    special::FAMILIES,
    spectral::FAMILIES,
    structure::FAMILIES,
    &[faults::OPS],
];

pub(crate) fn all() -> impl Iterator<Item = &'static Op> {
    GROUPS.iter().copied().flatten().copied().flatten()
}

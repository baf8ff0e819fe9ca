//! Ops that make, view, copy, index and describe tensors.

mod autograd;
mod concatenation;
mod coordinates;
mod copies;
pub(super) mod creation;
mod diagonals;
mod dims;
mod folding;
mod gathering;
mod literals;
mod masks;
mod queries;
mod ranges;
mod reinterpreting;
mod reordering;
mod repetition;
mod resize;
mod scattering;
mod selection;
mod splitting;
mod subscripts;
mod view_copies;
pub(super) mod views;

use crate::op::Op;

pub(super) static FAMILIES: &[&[Op]] = &[
    autograd::OPS,
    concatenation::OPS,
    coordinates::OPS,
    copies::OPS,
    creation::OPS,
    diagonals::OPS,
    dims::OPS,
    folding::OPS,
    gathering::OPS,
    literals::OPS,
    masks::OPS,
    queries::OPS,
    ranges::OPS,
    reinterpreting::OPS,
    reordering::OPS,
    repetition::OPS,
    resize::OPS,
    scattering::OPS,
    splitting::OPS,
    subscripts::OPS,
    view_copies::OPS,
    views::OPS,
];

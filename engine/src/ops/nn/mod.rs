//! Matrix products, and the functions behind layers.

mod attention;
mod convolution;
mod distances;
mod dropout;
mod embedding;
mod grids;
mod interpolation;
mod losses;
mod norms;
mod padding;
mod patches;
mod pooling;
mod products;
mod shuffles;
mod windows;

use crate::op::Op;

pub(super) static FAMILIES: &[&[Op]] = &[
    attention::OPS,
    convolution::OPS,
    distances::OPS,
    dropout::OPS,
    embedding::OPS,
    grids::OPS,
    interpolation::OPS,
    interpolation::aliases::OPS,
    losses::classes::OPS,
    losses::elementwise::OPS,
    losses::margins::OPS,
    norms::channels::OPS,
    norms::layers::OPS,
    padding::OPS,
    patches::OPS,
    pooling::OPS,
    pooling::adaptive::OPS,
    pooling::unpooling::OPS,
    products::OPS,
    products::contractions::OPS,
    products::scaled::OPS,
    shuffles::OPS,
];

//! Matrix products, and the functions behind layers.

mod attention;
mod bags;
mod convolution;
mod distances;
mod dropout;
mod embedding;
mod grids;
mod interpolation;
mod losses;
mod noise;
mod norms;
mod padding;
mod patches;
mod pooling;
mod products;
mod recurrent;
mod shuffles;
mod tables;
mod training;
mod windows;

use crate::op::Op;

pub(super) static FAMILIES: &[&[Op]] = &[
    attention::OPS,
    bags::OPS,
    convolution::OPS,
    distances::OPS,
    dropout::OPS,
    embedding::OPS,
    grids::OPS,
    interpolation::OPS,
    interpolation::aliases::OPS,
    losses::classes::OPS,
    losses::elementwise::OPS,
    losses::labels::OPS,
    losses::likelihoods::OPS,
    losses::margins::OPS,
    noise::OPS,
    norms::channels::OPS,
    norms::groups::OPS,
    norms::layers::OPS,
    padding::OPS,
    patches::OPS,
    pooling::OPS,
    pooling::adaptive::OPS,
    pooling::derived::OPS,
    pooling::unpooling::OPS,
    products::OPS,
    products::contractions::OPS,
    products::scaled::OPS,
    recurrent::OPS,
    recurrent::cells::OPS,
    recurrent::packing::OPS,
    shuffles::OPS,
    training::OPS,
];

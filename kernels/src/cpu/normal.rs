//! Normal numbers by the Box-Muller transform.

use std::f32::consts::TAU;

use super::simd::vectorized;
use super::{PARALLEL_WORK, Twister, polynomials, threads};

/// In each block, the first eight draws give the radii, and the others the angles.
pub fn draw_normal(twister: &mut Twister, blocks: &mut [[f32; 16]], mean: f32, std: f32) {
    const PIECE: usize = 1024;
    if blocks.as_flattened().len() < PARALLEL_WORK {
        twister.fill_units(blocks.as_flattened_mut());
        return transform(blocks, mean, std);
    }
    // The draws follow one another, but the next can be made while others transform the last.
    threads::shared(|| {
        rayon::scope(|scope| {
            for piece in blocks.chunks_mut(PIECE) {
                twister.fill_units(piece.as_flattened_mut());
                scope.spawn(|_| transform(piece, mean, std));
            }
        })
    });
}

fn transform(blocks: &mut [[f32; 16]], mean: f32, std: f32) {
    vectorized(
        #[inline(always)]
        move || {
            for block in blocks {
                for lane in 0..8 {
                    let radius = (-2.0 * polynomials::ln(1.0 - block[lane])).sqrt();
                    let (sine, cosine) = polynomials::sin_cos(TAU * block[lane + 8]);
                    block[lane] = (radius * cosine).mul_add(std, mean);
                    block[lane + 8] = (radius * sine).mul_add(std, mean);
                }
            }
        },
    );
}

//! The Box-Muller transform.

use std::f32::consts::TAU;

use super::simd::vectorized;
use super::{Watch, dense, polynomials};

/// Turns each 16 uniform numbers into normal ones. The first eight give the radii, and the others
/// the angles.
pub fn make_normal(blocks: &mut [[f32; 16]], mean: f32, std: f32) {
    let transform = |_, blocks: &mut [[f32; 16]]| {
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
        Ok(())
    };
    dense::each_row(blocks, (256, 64), Watch::IDLE, &transform).expect("the transform cannot fail");
}

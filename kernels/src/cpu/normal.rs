//! The Box-Muller transform.

use std::f32::consts::TAU;

use super::simd::vectorized;
use super::{Watch, dense, polynomials};

/// Turns each 16 uniform numbers into normal ones. The first eight give the radii, and the others
/// the angles.
pub fn make_normal(blocks: &mut [[f32; 16]], mean: f64, std: f64) {
    let transform = |_, blocks: &mut [[f32; 16]]| {
        vectorized(
            #[inline(always)]
            || {
                for block in blocks {
                    let (first, second) = block.split_at_mut(8);
                    for (a, b) in first.iter_mut().zip(second) {
                        let radius = (-2.0 * polynomials::ln(1.0 - *a)).sqrt();
                        let (sine, cosine) = polynomials::sin_cos(TAU * *b);
                        *a = f64::from(radius * cosine).mul_add(std, mean) as f32;
                        *b = f64::from(radius * sine).mul_add(std, mean) as f32;
                    }
                }
            },
        );
        Ok(())
    };
    dense::each_row(blocks, (256, 64), Watch::IDLE, &transform).expect("the transform cannot fail");
}

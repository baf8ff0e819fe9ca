//! The Cholesky factorization.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};

use crate::matrix::subtract;
use crate::{Field, Matrix};

/// Gives the info. The upper triangle is to hold zeros.
pub(crate) fn factor<T: Field>(matrix: &mut Matrix<T>) -> i32 {
    let mut factor = matrix.clone();
    let scratch = cholesky_in_place_scratch::<T>(matrix.rows, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    let (view, stack) = (factor.view_mut(), MemStack::new(&mut scratch));
    if cholesky_in_place(view, Default::default(), Par::Seq, stack, Default::default()).is_err() {
        return until_failure(matrix);
    }
    for (step, column) in factor.columns_mut().enumerate() {
        column[..step].fill(T::zero());
        column[step] = T::of_part(column[step].real_part());
    }
    *matrix = factor;
    0
}

/// As LAPACK, it leaves the pivot that is not positive, and all that follows as it was.
fn until_failure<T: Field>(matrix: &mut Matrix<T>) -> i32 {
    for step in 0..matrix.rows {
        let mut column = matrix.column(step)[step..].to_vec();
        for earlier in 0..step {
            let earlier = &matrix.column(earlier)[step..];
            subtract(&mut column, earlier, earlier[0].conjugate());
        }
        let pivot = column[0].widened().re;
        if pivot.is_nan() || pivot <= 0.0 {
            matrix[(step, step)] = T::of(pivot);
            return step as i32 + 1;
        }
        let root = T::of(pivot.sqrt());
        for (row, element) in (step..).zip(column) {
            matrix[(row, step)] = if row == step { root } else { element.over(root) };
        }
    }
    0
}

//! The matrix exponential, by scaling and squaring.

use crate::{Field, Matrix};

/// At a norm of 1, the terms after this one are below the last bit of a float64.
const DEGREE: usize = 18;

pub(crate) fn exponential<T: Field>(matrix: &Matrix<T>) -> Matrix<T> {
    if matrix.rows == 1 {
        return matrix.map(|element| T::narrowed(element.widened().exp()));
    }
    let column_sum = |column| matrix.column(column).iter().map(|it| it.size()).sum();
    let norm = (0..matrix.columns).map(column_sum).fold(0.0, f64::max);
    if !matrix.is_finite() || norm.is_infinite() {
        return matrix.map(|_| T::nan_impl());
    }
    let squarings = norm.log2().ceil().max(0.0) as i32;
    let scaled = matrix.map(|element| T::narrowed(element.widened() * 0.5f64.powi(squarings)));

    let mut result = Matrix::identity(matrix.rows, matrix.rows);
    for degree in (1..=DEGREE).rev() {
        result = scaled.times(&result).map(|element| element.over(T::of(degree as f64)));
        for step in 0..matrix.rows {
            result[(step, step)] += T::one();
        }
    }
    (0..squarings).fold(result, |power, _| power.times(&power))
}

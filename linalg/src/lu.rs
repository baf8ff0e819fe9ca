//! LU with partial pivoting.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};

use crate::matrix::{greatest, subtract};
use crate::{Field, Matrix};

/// Whether a pivot is exactly zero depends on every rounding. Up to this size, they are MKL's.
pub(crate) const SMALL: usize = 16;

/// Gives the pivots and the info.
pub(crate) fn factor<T: Field>(matrix: &mut Matrix<T>) -> (Vec<i32>, i32) {
    let steps = matrix.rows.min(matrix.columns);
    let mut pivots = None;
    if steps > SMALL {
        let mut factors = matrix.clone();
        let found = in_blocks(&mut factors);
        // Past a pivot of zero, faer has only NaN.
        if factors.is_finite() {
            (*matrix, pivots) = (factors, Some(found));
        }
    }
    let pivots = pivots.unwrap_or_else(|| by_columns(matrix));
    let singular = (0..steps).position(|step| matrix[(step, step)].is_zero());
    (pivots, singular.map_or(0, |step| step as i32 + 1))
}

fn in_blocks<T: Field>(matrix: &mut Matrix<T>) -> Vec<i32> {
    let Matrix { rows, columns, .. } = *matrix;
    let (mut order, mut inverse) = (vec![0usize; rows], vec![0; rows]);
    let scratch = lu_in_place_scratch::<usize, T>(rows, columns, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut scratch);
    lu_in_place(matrix.view_mut(), &mut order, &mut inverse, Par::Seq, stack, Default::default());

    // Only one sequence of swaps with later rows leads to this order.
    let (mut row_at, mut place_of) = (Vec::from_iter(0..rows), Vec::from_iter(0..rows));
    let swap = |step: usize| {
        let place = place_of[order[step]];
        place_of.swap(row_at[step], row_at[place]);
        row_at.swap(step, place);
        place as i32 + 1
    };
    (0..rows.min(columns)).map(swap).collect()
}

fn by_columns<T: Field>(matrix: &mut Matrix<T>) -> Vec<i32> {
    let rows = matrix.rows;
    let mut pivots = Vec::new();
    for step in 0..rows.min(matrix.columns) {
        let row = step + greatest(&matrix.column(step)[step..]);
        matrix.swap_rows(step, row);
        pivots.push(row as i32 + 1);

        let (column, later) = matrix.split_at(step);
        let (pivot, below) = (column[step], &mut column[step + 1..]);
        let reciprocal = T::one().over(pivot);
        let divides = (rows <= 4 && below.len() == 1) || reciprocal.size().is_infinite();
        for element in below.iter_mut().filter(|_| !pivot.is_zero()) {
            *element = if divides { element.over(pivot) } else { *element * reciprocal };
        }
        for column in later {
            let factor = column[step];
            subtract(&mut column[step + 1..], below, factor);
        }
    }
    pivots
}

/// The `P` of `A = P L U`.
pub(crate) fn permutation<T: Field>(pivots: &[i32], rows: usize) -> Matrix<T> {
    let mut order = Vec::from_iter(0..rows);
    for (row, other) in swaps(pivots, rows) {
        order.swap(row, other);
    }
    Matrix::from_fn(rows, rows, |row, column| T::of(f64::from(order[column] == row)))
}

/// The pairs of rows, counted from 0. Pivots that nobody wrote may be out of range.
pub(crate) fn swaps(
    pivots: &[i32],
    rows: usize,
) -> impl DoubleEndedIterator<Item = (usize, usize)> {
    pivots.iter().map(move |pivot| (pivot.unsigned_abs() as usize).clamp(1, rows) - 1).enumerate()
}

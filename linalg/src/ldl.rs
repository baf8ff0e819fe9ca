//! The factorization of Bunch and Kaufman. Unlike faer's, LAPACK's format leaves each column of L
//! as it was at its own step, before the later swaps.

use crate::lu::swaps;
use crate::matrix::{greatest, subtract};
use crate::{Field, Matrix};

/// Gives the pivots and the info.
pub(crate) fn factor<T: Field>(matrix: &mut Matrix<T>, hermitian: bool) -> (Vec<i32>, i32) {
    let size = matrix.rows;
    let mut rest = Matrix::from_fn(size, size, |row, column| match matrix[(row, column)] {
        diagonal if hermitian && row == column => T::of(diagonal.widened().re),
        below if row >= column => below,
        _ => mirrored(matrix[(column, row)], hermitian),
    });
    let (mut pivots, mut info) = (Vec::new(), 0);
    while pivots.len() < size {
        let step = pivots.len();
        let (pivot, width) = choose_pivot(&rest, step);
        let end = step + width;
        rest.swap_rows(end - 1, pivot);
        for row in step..size {
            rest.elements.swap((end - 1) * size + row, pivot * size + row);
        }
        pivots.extend(vec![if width == 1 { pivot as i32 + 1 } else { -(pivot as i32) - 1 }; width]);

        let is_singular = width == 1 && rest[(step, step)].is_zero();
        if is_singular && info == 0 {
            info = step as i32 + 1;
        }
        for column in step..end {
            for row in column..size {
                matrix[(row, column)] = rest[(row, column)];
            }
        }
        if is_singular {
            continue;
        }
        for row in end..size {
            let mut multipliers = Vec::from_iter((step..end).map(|at| rest[(at, row)]));
            divide_by_block(matrix, step, hermitian, &mut multipliers);
            let mut trailing = rest.column(row)[end..].to_vec();
            for (column, multiplier) in (step..).zip(multipliers) {
                matrix[(row, column)] = mirrored(multiplier, hermitian);
                subtract(&mut trailing, &rest.column(column)[end..], multiplier);
            }
            rest.elements[row * size..][end..size].copy_from_slice(&trailing);
        }
    }
    (pivots, info)
}

/// The row to swap in, and whether the block has one row or two.
fn choose_pivot<T: Field>(rest: &Matrix<T>, step: usize) -> (usize, usize) {
    // This ratio gives the least bound on the growth of the elements.
    let ratio = (1.0 + 17f64.sqrt()) / 8.0;
    let below = &rest.column(step)[step + 1..];
    if below.is_empty() {
        return (step, 1);
    }
    let row = step + 1 + greatest(below);
    let (diagonal, in_column) = (rest[(step, step)].pivot_size(), rest[(row, step)].pivot_size());
    let others = (step..rest.rows).filter(|&other| other != row);
    let in_row = others.map(|other| rest[(other, row)].pivot_size()).fold(0.0, f64::max);
    if diagonal >= ratio * in_column || diagonal >= ratio * in_column * (in_column / in_row) {
        (step, 1)
    } else if rest[(row, row)].pivot_size() >= ratio * in_row {
        (row, 1)
    } else {
        (row, 2)
    }
}

pub(crate) fn solve<T: Field>(
    factors: &Matrix<T>,
    pivots: &[i32],
    hermitian: bool,
    sides: &mut Matrix<T>,
) {
    let size = factors.rows;
    let (mut blocks, mut swaps) = (Vec::new(), swaps(pivots, size));
    while let Some((start, other)) = swaps.next() {
        let is_pair = pivots[start] < 0 && swaps.next().is_some();
        blocks.push((start..start + 1 + usize::from(is_pair), other));
    }
    for side in sides.columns_mut() {
        for (block, other) in &blocks {
            side.swap(block.end - 1, *other);
            for column in block.clone() {
                let known = side[column];
                subtract(&mut side[block.end..], &factors.column(column)[block.end..], known);
            }
            divide_by_block(factors, block.start, hermitian, &mut side[block.clone()]);
        }
        for (block, other) in blocks.iter().rev() {
            for column in block.clone() {
                for row in block.end..size {
                    let term = mirrored(factors[(row, column)], hermitian) * side[row];
                    side[column] -= term;
                }
            }
            side.swap(block.end - 1, *other);
        }
    }
}

/// Solves with the block of D that starts at `step`, and has as many rows as there are `values`.
fn divide_by_block<T: Field>(factors: &Matrix<T>, step: usize, hermitian: bool, values: &mut [T]) {
    let [first, second] = values else {
        values[0] = values[0].over(factors[(step, step)]);
        return;
    };
    // Each row is divided by the greatest element first, so that no product overflows.
    let below = factors[(step + 1, step)];
    let above = mirrored(below, hermitian);
    let (a, d) = (factors[(step, step)].over(above), factors[(step + 1, step + 1)].over(below));
    let (x, y, determinant) = (first.over(above), second.over(below), a * d - T::one());
    (*first, *second) = ((d * x - y).over(determinant), (a * y - x).over(determinant));
}

/// The element across the diagonal.
fn mirrored<T: Field>(element: T, hermitian: bool) -> T {
    if hermitian { element.conjugate() } else { element }
}

//! QR by Householder reflections. faer's skips the columns that it takes for dependent, and scales
//! its vectors otherwise, so its factors are not those that users hand to `ormqr`.

use faer::linalg::matmul::dot::inner_prod;
use faer::{ColRef, Conj, RowRef};

use crate::matrix::{length, subtract};
use crate::{Field, Matrix};

/// Leaves R with the vectors below it, and gives their factors.
pub(crate) fn factor<T: Field>(matrix: &mut Matrix<T>) -> Vec<T> {
    let mut factors = Vec::new();
    for step in 0..matrix.rows.min(matrix.columns) {
        let (column, later) = matrix.split_at(step);
        let factor = make_reflector(&mut column[step..]);
        for other in later {
            reflect(&column[step + 1..], factor.conjugate(), &mut other[step..]);
        }
        factors.push(factor);
    }
    factors
}

/// Q and R.
pub(crate) fn decompose<T: Field>(mut matrix: Matrix<T>, complete: bool) -> [Matrix<T>; 2] {
    let factors = factor(&mut matrix);
    let inner = if complete { matrix.rows } else { factors.len() };
    let mut q = Matrix::identity(matrix.rows, inner);
    for (step, &factor) in factors.iter().enumerate().rev() {
        for column in q.columns_mut().skip(step) {
            reflect(&matrix.column(step)[step + 1..], factor, &mut column[step..]);
        }
    }
    let upper = |row, column| if row <= column { matrix[(row, column)] } else { T::zero() };
    [q, Matrix::from_fn(inner, matrix.columns, upper)]
}

/// Finds the reflection that leaves only a real first element. That replaces the first of `values`,
/// and the vector, less its leading 1, replaces the others.
pub(crate) fn make_reflector<T: Field>(values: &mut [T]) -> T {
    let head = values[0].widened();
    if head.im == 0.0 && values[1..].iter().all(|value| value.is_zero()) {
        return T::zero();
    }
    let image = T::of(-length(values).copysign(head.re));
    let (first, rest) = values.split_first_mut().expect("there is a head");
    for value in rest {
        *value = value.over(*first - image);
    }
    let factor = (image - *first).over(image);
    *first = image;
    factor
}

/// Multiplies `target` by `I - factor v vᴴ`, where `v` is a 1 and then `tail`.
pub(crate) fn reflect<T: Field>(tail: &[T], factor: T, target: &mut [T]) {
    if factor.is_zero() {
        return;
    }
    let (first, rest) = target.split_first_mut().expect("it is as long as the vector");
    let along = inner_prod(RowRef::from_slice(tail), Conj::Yes, ColRef::from_slice(rest), Conj::No);
    let shift = factor * (*first + along);
    *first -= shift;
    subtract(rest, tail, shift);
}

//! How far a solve can be trusted.

use num_complex::Complex64;

use crate::matrix::length;
use crate::substitution::Factored;
use crate::{Field, Matrix};

/// The norms of the matrix and of its inverse both come from the power method.
pub(crate) fn condition<T: Field>(matrix: &Factored<T>) -> f64 {
    let size = matrix.size();
    let greatest = norm(size, |vector, adjoint| matrix.multiply(vector, adjoint));
    let of_inverse = norm(size, |vector, adjoint| matrix.solve(vector, adjoint));
    let product = greatest * of_inverse;
    // A singular matrix divides by zero.
    if product.is_nan() { f64::INFINITY } else { product.max(1.0) }
}

fn norm<T: Field>(size: usize, apply: impl Fn(&mut Matrix<T>, bool)) -> f64 {
    // For a large matrix, more steps would rival the factorization. Three give the right order.
    let steps = if size <= 64 { 7 } else { 3 };
    // No usual matrix has a singular vector at right angles to this one.
    let mut vector = Matrix::from_fn(size, 1, |row, _| T::of(((row + 1) as f64).powi(2).sin()));
    let mut stretch = length(&vector.elements);
    for step in 0..steps {
        vector = vector.map(|element| T::narrowed(element.widened() / stretch));
        apply(&mut vector, step % 2 == 1);
        stretch = length(&vector.elements);
    }
    stretch
}

/// `B - A X`, as if worked out with twice the digits of a float64.
pub(crate) fn residual<T: Field>(a: &Matrix<T>, x: &Matrix<T>, b: &Matrix<T>) -> Matrix<T> {
    // A few columns show the error, as all of them meet the same factors.
    const MAX_COLUMNS: usize = 16;
    let step = b.columns.div_ceil(MAX_COLUMNS);
    Matrix::from_fn(b.rows, b.columns, |row, column| {
        if column % step != 0 {
            return T::zero();
        }
        let start = b[(row, column)].widened();
        let (mut re, mut im) = (CompensatedSum::of(start.re), CompensatedSum::of(start.im));
        for inner in 0..a.columns {
            let (left, right) = (-a[(row, inner)].widened(), x[(inner, column)].widened());
            re.add_product(left.re, right.re);
            if !T::IS_REAL {
                re.add_product(-left.im, right.im);
                im.add_product(left.re, right.im);
                im.add_product(left.im, right.re);
            }
        }
        T::narrowed(Complex64::new(re.value(), im.value()))
    })
}

/// The worst ratio of a column of `errors` to the same column of `values`.
pub(crate) fn relative<T: Field>(errors: &Matrix<T>, values: &Matrix<T>) -> f64 {
    let peak = |column: &[T]| column.iter().map(|it| it.size()).fold(0.0, f64::max);
    let ratio = |column| peak(errors.column(column)) / peak(values.column(column));
    (0..values.columns).map(ratio).fold(0.0, f64::max)
}

/// A sum with the rounding errors of its products and additions beside it.
struct CompensatedSum {
    sum: f64,
    errors: f64,
}

impl CompensatedSum {
    fn of(sum: f64) -> Self {
        Self { sum, errors: 0.0 }
    }

    fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        let sum = self.sum + product;
        let taken = sum - self.sum;
        self.errors += (self.sum - (sum - taken)) + (product - taken) + a.mul_add(b, -product);
        self.sum = sum;
    }

    fn value(&self) -> f64 {
        self.sum + self.errors
    }
}

use std::ops::{Index, IndexMut};

use faer::{Accum, MatMut, MatRef, Par};

use crate::Field;

/// A matrix whose columns lie one after the other. A vector is one column.
#[derive(Clone)]
pub struct Matrix<T> {
    pub rows: usize,
    pub columns: usize,
    pub elements: Vec<T>,
}

impl<T: Field> Matrix<T> {
    pub(crate) fn from_fn(rows: usize, columns: usize, at: impl Fn(usize, usize) -> T) -> Self {
        let mut elements = Vec::with_capacity(rows * columns);
        for column in 0..columns {
            elements.extend((0..rows).map(|row| at(row, column)));
        }
        Self { rows, columns, elements }
    }

    pub(crate) fn filled(rows: usize, columns: usize, value: T) -> Self {
        Self { rows, columns, elements: vec![value; rows * columns] }
    }

    pub(crate) fn identity(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |row, column| T::of(f64::from(row == column)))
    }

    pub(crate) fn map<U>(&self, change: impl Fn(T) -> U) -> Matrix<U> {
        let elements = self.elements.iter().copied().map(change).collect();
        Matrix { rows: self.rows, columns: self.columns, elements }
    }

    pub(crate) fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)].conjugate())
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let mut product = Self::filled(self.rows, other.columns, T::zero());
        let (left, right) = (self.view(), other.view());
        let into = product.view_mut();
        faer::linalg::matmul::matmul(into, Accum::Replace, left, right, T::one(), Par::Seq);
        product
    }

    pub(crate) fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.elements, self.rows, self.columns)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(&mut self.elements, self.rows, self.columns)
    }

    pub(crate) fn column(&self, column: usize) -> &[T] {
        &self.elements[column * self.rows..][..self.rows]
    }

    pub(crate) fn first_columns(&self, columns: usize) -> Self {
        Self { columns, elements: self.elements[..self.rows * columns].to_vec(), ..*self }
    }

    pub(crate) fn columns_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        self.elements.chunks_mut(self.rows.max(1))
    }

    /// One column, and those to its right.
    pub(crate) fn split_at(&mut self, column: usize) -> (&mut [T], impl Iterator<Item = &mut [T]>) {
        let mut columns = self.columns_mut().skip(column);
        (columns.next().expect("the matrix has that column"), columns)
    }

    pub(crate) fn swap_rows(&mut self, a: usize, b: usize) {
        for column in self.columns_mut() {
            column.swap(a, b);
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.elements.iter().fold(true, |all, element| all & element.widened().is_finite())
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.elements[column * self.rows + row]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.elements[column * self.rows + row]
    }
}

/// `target -= source * factor`
pub(crate) fn subtract<T: Field>(target: &mut [T], source: &[T], factor: T) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target -= source * factor;
    }
}

/// The place of the first element that is greatest as a pivot. A NaN wins only the first place.
pub(crate) fn greatest<T: Field>(values: &[T]) -> usize {
    let better = |best: usize, at: usize| {
        if values[at].pivot_size() > values[best].pivot_size() { at } else { best }
    };
    (1..values.len()).fold(0, better)
}

/// The Euclidean length, which does not overflow on its way.
pub(crate) fn length<T: Field>(values: &[T]) -> f64 {
    let peak = values.iter().map(|value| value.size()).fold(0.0, f64::max);
    let scale = if peak.is_normal() { peak } else { 1.0 };
    scale * values.iter().map(|value| (value.size() / scale).powi(2)).sum::<f64>().sqrt()
}

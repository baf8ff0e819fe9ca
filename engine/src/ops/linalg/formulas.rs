//! Terms that stand for batches of matrices.

use crate::op::term::Term;
use crate::{Value, args, op};

impl Term {
    /// The conjugate transpose.
    pub(super) fn h(&self) -> Self {
        self.then(op!(mH))
    }

    pub(super) fn mm(&self, other: impl Into<Self>) -> Self {
        self.and(op!(matmul), other)
    }

    pub(super) fn lower(&self, diagonal: i64) -> Self {
        self.with(op!(tril), args![diagonal])
    }

    pub(super) fn upper(&self, diagonal: i64) -> Self {
        self.with(op!(triu), args![diagonal])
    }

    /// The triangle that a routine reads. Whatever the other one holds then counts for nothing.
    pub(super) fn triangle(&self, upper: bool, unit: bool) -> Self {
        if upper { self.upper(unit.into()) } else { self.lower(-i64::from(unit)) }
    }

    pub(super) fn diagonals(&self) -> Self {
        self.with(op!(diagonal), args![0, -2, -1])
    }

    pub(super) fn as_diagonals(&self) -> Self {
        self.then(op!(diag_embed))
    }

    /// Vectors as single columns, which scale the rows of matrices.
    pub(super) fn as_columns(&self) -> Self {
        self.with(op!(unsqueeze), args![-1])
    }

    /// Vectors as single rows, which scale the columns of matrices.
    pub(super) fn as_rows(&self) -> Self {
        self.with(op!(unsqueeze), args![-2])
    }

    pub(super) fn rows(&self, range: std::ops::Range<usize>) -> Self {
        self.with(op!(narrow), args![-2, range.start, range.len()])
    }

    pub(super) fn columns(&self, range: std::ops::Range<usize>) -> Self {
        self.with(op!(narrow), args![-1, range.start, range.len()])
    }

    /// One matrix with ones on its diagonal, of this dtype and device.
    pub(super) fn identity(&self, rows: usize, columns: usize) -> Self {
        self.with(op!(new_ones), args![vec![rows, columns]]).lower(0).upper(0)
    }

    /// `self⁻¹ sides`, for a triangle.
    pub(super) fn solve_left(&self, sides: Self, upper: bool, unit: bool) -> Self {
        let options = args![; upper = upper, unitriangular = unit];
        Self::pending(op!(solve_triangular), vec![self.clone(), sides], options)
    }

    /// `sides self⁻¹`, for a triangle.
    pub(super) fn solve_right(&self, sides: Self, upper: bool) -> Self {
        let options = args![; upper = upper, left = false];
        Self::pending(op!(solve_triangular), vec![self.clone(), sides], options)
    }

    /// One of the results of an op that gives several.
    pub(super) fn part(&self, nth: usize) -> Self {
        let whole = self.clone();
        Self::deferred(move |cx| Ok(whole.value(cx)?.tensors()[nth].into()))
    }

    /// The sum of the terms that are there. That of none is no gradient at all.
    pub(super) fn sum_of(terms: impl IntoIterator<Item = Option<Self>>) -> Self {
        terms.into_iter().flatten().reduce(|sum, term| sum + term).unwrap_or(Self::of(Value::None))
    }
}

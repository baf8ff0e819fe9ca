//! A square matrix as a product of triangles.

use faer::linalg::matmul::triangular::{BlockStructure, matmul_with_conj};
use faer::linalg::triangular_solve as solvers;
use faer::{Accum, Conj, MatRef, Par};

use crate::lu::{SMALL, swaps};
use crate::{Factors, Field, Matrix};

pub(crate) struct Factored<'a, T> {
    /// From left to right.
    triangles: Vec<Triangle<'a, T>>,
    pivots: &'a [i32],
}

#[derive(Clone, Copy)]
struct Triangle<'a, T> {
    elements: MatRef<'a, T>,
    conj: Conj,
    upper: bool,
    unit: bool,
}

impl<'a, T: Field> Factored<'a, T> {
    pub(crate) fn new(factors: Factors, stored: &'a Matrix<T>, pivots: &'a [i32]) -> Self {
        let part = |upper, unit| Triangle { elements: stored.view(), conj: Conj::No, upper, unit };
        let triangles = match factors {
            Factors::Lu => vec![part(false, true), part(true, false)],
            Factors::Cholesky => vec![part(false, false), part(false, false).adjoint()],
            Factors::Triangular { upper, unit } => vec![part(upper, unit)],
            Factors::Ldl { .. } => unreachable!("blocks of two rows make no triangle"),
        };
        Self { triangles, pivots }
    }

    pub(crate) fn size(&self) -> usize {
        self.triangles[0].elements.nrows()
    }

    fn triangles(&self, adjoint: bool) -> Vec<Triangle<'a, T>> {
        if adjoint {
            self.triangles.iter().rev().map(|triangle| triangle.adjoint()).collect()
        } else {
            self.triangles.clone()
        }
    }

    pub(crate) fn solve(&self, sides: &mut Matrix<T>, adjoint: bool) {
        let swaps = || swaps(self.pivots, self.size());
        for side in sides.columns_mut().filter(|_| !adjoint) {
            swaps().for_each(|(row, other)| side.swap(row, other));
        }
        for triangle in self.triangles(adjoint) {
            triangle.solve(sides);
        }
        for side in sides.columns_mut().filter(|_| adjoint) {
            swaps().rev().for_each(|(row, other)| side.swap(row, other));
        }
    }

    /// It leaves out the pivots.
    pub(crate) fn multiply(&self, vectors: &mut Matrix<T>, adjoint: bool) {
        for triangle in self.triangles(adjoint).into_iter().rev() {
            *vectors = triangle.times(vectors);
        }
    }
}

impl<T: Field> Triangle<'_, T> {
    fn adjoint(self) -> Self {
        let (elements, conj) = (self.elements.transpose(), self.conj.compose(Conj::Yes));
        Self { elements, conj, upper: !self.upper, ..self }
    }

    fn solve(self, sides: &mut Matrix<T>) {
        if sides.rows <= SMALL {
            return self.substitute(sides);
        }
        let solve = match (self.upper, self.unit) {
            (true, true) => solvers::solve_unit_upper_triangular_in_place_with_conj,
            (true, false) => solvers::solve_upper_triangular_in_place_with_conj,
            (false, true) => solvers::solve_unit_lower_triangular_in_place_with_conj,
            (false, false) => solvers::solve_lower_triangular_in_place_with_conj,
        };
        solve(self.elements, self.conj, sides.view_mut(), Par::Seq);
    }

    /// As MKL, it divides for one side, and multiplies by the reciprocal for several.
    fn substitute(self, sides: &mut Matrix<T>) {
        let (size, divides) = (sides.rows, sides.columns == 1);
        let at = |row: usize, column: usize| match self.conj {
            Conj::Yes => self.elements[(row, column)].conjugate(),
            Conj::No => self.elements[(row, column)],
        };
        for side in sides.columns_mut() {
            for step in (0..size).map(|nth| if self.upper { size - 1 - nth } else { nth }) {
                if !self.unit {
                    let pivot = at(step, step);
                    side[step] = if divides {
                        side[step].over(pivot)
                    } else {
                        side[step] * T::one().over(pivot)
                    };
                }
                let known = side[step];
                for row in if self.upper { 0..step } else { step + 1..size } {
                    side[row] -= at(row, step) * known;
                }
            }
        }
    }

    fn times(self, vectors: &Matrix<T>) -> Matrix<T> {
        let mut product = vectors.map(|_| T::zero());
        let structure = match (self.upper, self.unit) {
            (true, true) => BlockStructure::UnitTriangularUpper,
            (true, false) => BlockStructure::TriangularUpper,
            (false, true) => BlockStructure::UnitTriangularLower,
            (false, false) => BlockStructure::TriangularLower,
        };
        matmul_with_conj(
            product.view_mut(),
            BlockStructure::Rectangular,
            Accum::Replace,
            self.elements,
            structure,
            self.conj,
            vectors.view(),
            BlockStructure::Rectangular,
            Conj::No,
            T::one(),
            Par::Seq,
        );
        product
    }
}

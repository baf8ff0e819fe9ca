//! What can be asked of a matrix.

use num_complex::Complex64;

use crate::substitution::Factored;
use crate::{Field, Matrix, accuracy, cholesky, exponential, ldl, lu, qr, spectra};

/// One computation, from its inputs to its outputs.
///
/// *Pivots* are the rows, counted from 1, that each row was swapped with in turn. *Info* is 0, or
/// the step, counted from 1, at which a factorization failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// A → both triangles in one matrix, pivots, info.
    Lu,
    /// Pivots → the permutation matrix with this many rows.
    Permutation { rows: usize },
    /// The lower triangle of A → L, info.
    Cholesky,
    /// The lower triangle of A → L and the blocks of D in one matrix, pivots, info. Both rows of a
    /// block of two have the same negative pivot.
    Ldl { hermitian: bool },
    /// The factors of A, B, and pivots if it has any → X, where `A X = B` or `Aᴴ X = B`. A itself
    /// may follow, for whoever checks the result.
    Solve { factors: Factors, adjoint: bool },
    /// The factors of A → an estimate, from below, of its condition number in the 2-norm.
    Condition(Factors),
    /// The inputs of a `Solve` by LU with A, and then X → the greatest error of X, relative to the
    /// greatest element of its column.
    SolveError { adjoint: bool },
    /// A → R with the Householder vectors below it, and their factors.
    Reflectors,
    /// A → Q, R.
    Qr { complete: bool },
    /// A → the singular values from the greatest, U, Vᴴ.
    Svd(Vectors),
    /// One triangle of A → the eigenvalues from the least, the eigenvectors.
    Eigh { upper: bool, vectors: bool },
    /// A → complex eigenvalues in no order, complex eigenvectors of length 1.
    Eig { vectors: bool },
    /// A → its exponential.
    Exp,
}

/// How a square matrix is stored for a solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    Lu,
    Cholesky,
    Ldl {
        hermitian: bool,
    },
    /// With `unit`, the diagonal counts as ones.
    Triangular {
        upper: bool,
        unit: bool,
    },
}

/// Which singular vectors are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    None,
    /// One pair for each singular value.
    Thin,
    /// Enough for square matrices.
    Full,
}

/// The elements of one result, column by column.
pub enum Output<T> {
    Elements(Vec<T>),
    Reals(Vec<f64>),
    Complexes(Vec<Complex64>),
    Integers(Vec<i32>),
}

impl<T> From<Matrix<T>> for Output<T> {
    fn from(matrix: Matrix<T>) -> Self {
        Self::Elements(matrix.elements)
    }
}

impl Routine {
    pub fn output_count(self) -> usize {
        match self {
            Self::Lu | Self::Ldl { .. } | Self::Svd(Vectors::Thin | Vectors::Full) => 3,
            Self::Cholesky | Self::Reflectors | Self::Qr { .. } => 2,
            Self::Eigh { vectors, .. } | Self::Eig { vectors } => 1 + usize::from(vectors),
            _ => 1,
        }
    }

    /// How many dims its first input has: 1 for a vector, and 2 for a matrix.
    pub fn dims(self) -> usize {
        if matches!(self, Self::Permutation { .. }) { 1 } else { 2 }
    }
}

pub(crate) fn run<T: Field>(routine: Routine, inputs: Vec<Matrix<T>>) -> Vec<Output<T>> {
    let mut inputs = inputs.into_iter();
    let mut next = || inputs.next().expect("the routine has that many inputs");
    let whole = |numbers: Matrix<T>| numbers.map(|it| it.widened().re as i32).elements;
    let mut first = next();
    match routine {
        Routine::Lu => {
            let (pivots, info) = lu::factor(&mut first);
            vec![first.into(), Output::Integers(pivots), Output::Integers(vec![info])]
        }
        Routine::Permutation { rows } => vec![lu::permutation(&whole(first), rows).into()],
        Routine::Cholesky => {
            let info = cholesky::factor(&mut first);
            vec![first.into(), Output::Integers(vec![info])]
        }
        Routine::Ldl { hermitian } => {
            let (pivots, info) = ldl::factor(&mut first, hermitian);
            vec![first.into(), Output::Integers(pivots), Output::Integers(vec![info])]
        }
        Routine::Solve { factors, adjoint } => {
            let mut sides = next();
            let has_pivots = matches!(factors, Factors::Lu | Factors::Ldl { .. });
            let pivots = &if has_pivots { whole(next()) } else { Vec::new() };
            match factors {
                Factors::Ldl { hermitian } => ldl::solve(&first, pivots, hermitian, &mut sides),
                _ => Factored::new(factors, &first, pivots).solve(&mut sides, adjoint),
            }
            vec![sides.into()]
        }
        Routine::Condition(factors) => {
            vec![Output::Reals(vec![accuracy::condition(&Factored::new(factors, &first, &[]))])]
        }
        Routine::SolveError { adjoint } => {
            let (sides, pivots, matrix, solution) = (next(), whole(next()), next(), next());
            let factored = Factored::new(Factors::Lu, &first, &pivots);
            let matrix = if adjoint { matrix.adjoint() } else { matrix };
            let mut errors = accuracy::residual(&matrix, &solution, &sides);
            factored.solve(&mut errors, adjoint);
            vec![Output::Reals(vec![accuracy::relative(&errors, &solution)])]
        }
        Routine::Reflectors => {
            let factors = qr::factor(&mut first);
            vec![first.into(), Output::Elements(factors)]
        }
        Routine::Qr { complete } => qr::decompose(first, complete).map(Output::from).into(),
        Routine::Svd(vectors) => spectra::singular(&first, vectors),
        Routine::Eigh { upper, vectors } => spectra::hermitian(&first, upper, vectors),
        Routine::Eig { vectors } => spectra::general(&first, vectors),
        Routine::Exp => vec![exponential::exponential(&first).into()],
    }
}

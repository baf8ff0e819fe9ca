//! Singular values and eigenvalues, with their vectors. Where an iteration cannot converge, as on
//! elements that are not finite, every result is NaN.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::{ColMut, Par};
use num_complex::Complex64;

use crate::matrix::length;
use crate::{Field, Matrix, Output, Vectors, small};

/// A matrix whose greatest element is near 1, so that no square of one overflows or vanishes.
struct Scaled<T> {
    matrix: Matrix<T>,
    /// The power of two that it was divided by.
    scale: f64,
}

impl<T: Field> Scaled<T> {
    fn of(matrix: &Matrix<T>) -> Option<Self> {
        let peak = matrix.elements.iter().map(|it| it.pivot_size()).fold(0.0, f64::max);
        let scale =
            if peak > 0.0 { peak.log2().floor().clamp(-1000.0, 1000.0).exp2() } else { 1.0 };
        let scaled = || matrix.map(|element| T::narrowed(element.widened() * scale.recip()));
        matrix.is_finite().then(|| Self { matrix: scaled(), scale })
    }
}

fn diagonal<T>(values: &mut [T]) -> DiagMut<'_, T> {
    ColMut::from_slice_mut(values).as_diagonal_mut()
}

fn reals<T: Field>(values: &[T], scale: f64) -> Output<T> {
    Output::Reals(values.iter().map(|value| value.widened().re * scale).collect())
}

pub(crate) fn singular<T: Field>(matrix: &Matrix<T>, vectors: Vectors) -> Vec<Output<T>> {
    let Matrix { rows, columns, .. } = *matrix;
    let count = rows.min(columns);
    let widths = match vectors {
        Vectors::None => [0, 0],
        Vectors::Thin => [count, count],
        Vectors::Full => [rows, columns],
    };
    let found = Scaled::of(matrix).and_then(|Scaled { matrix, scale }| {
        let (values, [left, right]) = if count <= small::MAX_SIZE {
            small::singular(&matrix, vectors == Vectors::Full)?
        } else {
            large_singular(&matrix, vectors, widths)?
        };
        Some(vec![reals(&values, scale), left.into(), right.adjoint().into()])
    });
    let counts = [count, rows * widths[0], columns * widths[1]];
    found.unwrap_or_else(|| failure(&counts))
}

/// NaN for the values, and for each set of vectors.
fn failure<T: Field>(counts: &[usize]) -> Vec<Output<T>> {
    let vectors = counts[1..].iter().map(|&count| Output::Elements(vec![T::nan_impl(); count]));
    [Output::Reals(vec![f64::NAN; counts[0]])].into_iter().chain(vectors).collect()
}

fn large_singular<T: Field>(
    matrix: &Matrix<T>,
    vectors: Vectors,
    widths: [usize; 2],
) -> Option<(Vec<T>, [Matrix<T>; 2])> {
    let Matrix { rows, columns, .. } = *matrix;
    let wanted = match vectors {
        Vectors::None => ComputeSvdVectors::No,
        Vectors::Thin => ComputeSvdVectors::Thin,
        Vectors::Full => ComputeSvdVectors::Full,
    };
    let mut values = vec![T::zero(); rows.min(columns)];
    let mut left = Matrix::filled(rows, widths[0], T::zero());
    let mut right = Matrix::filled(columns, widths[1], T::zero());
    let scratch =
        svd::svd_scratch::<T>(rows, columns, wanted, wanted, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    let has_vectors = vectors != Vectors::None;
    let (u, v) = (has_vectors.then(|| left.view_mut()), has_vectors.then(|| right.view_mut()));
    let (s, stack) = (diagonal(&mut values), MemStack::new(&mut scratch));
    svd::svd(matrix.view(), s, u, v, Par::Seq, stack, Default::default()).ok()?;
    Some((values, [left, right]))
}

pub(crate) fn hermitian<T: Field>(
    matrix: &Matrix<T>,
    upper: bool,
    vectors: bool,
) -> Vec<Output<T>> {
    let size = matrix.rows;
    let whole = Matrix::from_fn(size, size, |row, column| match matrix[(row, column)] {
        diagonal if row == column => T::of_part(diagonal.real_part()),
        stored if (row < column) == upper => stored,
        _ => matrix[(column, row)].conjugate(),
    });
    let found = Scaled::of(&whole).and_then(|Scaled { matrix, scale }| {
        let (values, basis) = if size <= small::MAX_SIZE {
            small::hermitian(&matrix, upper)?
        } else {
            large_hermitian(&matrix, vectors)?
        };
        Some(vec![reals(&values, scale), basis.into()])
    });
    found.unwrap_or_else(|| failure(&[size, size * size]))
}

fn large_hermitian<T: Field>(matrix: &Matrix<T>, vectors: bool) -> Option<(Vec<T>, Matrix<T>)> {
    let size = matrix.rows;
    let wanted = if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let mut values = vec![T::zero(); size];
    let mut basis = Matrix::filled(size, if vectors { size } else { 0 }, T::zero());
    let scratch = evd::self_adjoint_evd_scratch::<T>(size, wanted, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(scratch);
    let (s, u) = (diagonal(&mut values), vectors.then(|| basis.view_mut()));
    let stack = MemStack::new(&mut scratch);
    evd::self_adjoint_evd(matrix.view(), s, u, Par::Seq, stack, Default::default()).ok()?;
    Some((values, basis))
}

/// It works in double precision, which halves the time that this crate takes to compile.
pub(crate) fn general<T: Field>(matrix: &Matrix<T>, vectors: bool) -> Vec<Output<T>> {
    let size = matrix.rows;
    let found = Scaled::of(&matrix.map(T::widened)).and_then(|Scaled { matrix, scale }| {
        let eigen = if T::IS_REAL {
            matrix.map(|element| element.re).view().eigen()
        } else {
            matrix.view().eigen()
        };
        eigen.ok().map(|eigen| (eigen, scale))
    });
    let Some((eigen, scale)) = found else {
        let nan = |count| Output::Complexes(vec![Complex64::new(f64::NAN, f64::NAN); count]);
        return vec![nan(size), nan(size * size)];
    };
    let values = (0..size).map(|nth| eigen.S()[nth] * scale).collect();
    let width = if vectors { size } else { 0 };
    let mut basis = Matrix::from_fn(size, width, |row, column| eigen.U()[(row, column)]);
    basis.columns_mut().for_each(normalize);
    vec![Output::Complexes(values), Output::Complexes(basis.elements)]
}

/// As LAPACK: the length is 1, and the greatest element is real.
fn normalize(vector: &mut [Complex64]) {
    let size = |&at: &usize| std::cmp::Reverse(vector[at].norm_sqr().to_bits());
    let greatest = (0..vector.len()).min_by_key(size).expect("it has an element");
    let is_real = vector.iter().all(|element| element.im == 0.0);
    let phase =
        if is_real { 1.0.into() } else { vector[greatest].conj() / vector[greatest].norm() };
    let factor = phase / length(vector);
    for element in &mut *vector {
        *element *= factor;
    }
    vector[greatest].im = 0.0;
}

//! What a decomposition leaves open: the sign or phase of each vector, the vectors of equal values,
//! and the order of a general matrix's eigenvalues.

use tsr_kernels::{Complex64, Kernel, Routine, Vectors};

use crate::op::Launched;
use crate::tensor::Array;
use crate::tolerance::{MAX_ULPS, spacing};
use crate::{Result, Scalar};

/// The outputs of a kernel that must change together.
pub(super) struct Basis<'a> {
    /// Completes "it is not known …".
    pub what: &'static str,
    values: Option<&'a Array>,
    /// The vectors, as columns.
    columns: Option<&'a Array>,
    /// The factor whose rows undo what is done to the columns.
    rows: Option<&'a Array>,
    is_ordered: bool,
}

/// The vectors of each matrix of one output.
struct Stack(Vec<Vec<Vec<Complex64>>>);

impl<'a> Basis<'a> {
    /// `is_lapack` says that the device is known to reflect in QR as tsr does.
    pub(super) fn of(launched: &Launched<'a>, is_lapack: bool) -> Option<Self> {
        const SIGNS: &str = "the signs of its vectors, which PyTorch leaves open";
        const ORDER: &str = "the order of its eigenvalues, which PyTorch leaves open";
        let Kernel::Linalg(routine) = launched.kernel else { return None };
        let output = |nth: usize| launched.outputs.get(nth);
        let (values, columns, rows) = (output(0), output(1), output(2));
        Some(match routine {
            Routine::Svd(Vectors::Thin | Vectors::Full) | Routine::Eigh { vectors: true, .. } => {
                Self { what: SIGNS, values, columns, rows, is_ordered: true }
            }
            Routine::Eig { .. } => Self { what: ORDER, values, columns, rows, is_ordered: false },
            Routine::Qr { .. } if !is_lapack => {
                let (columns, rows) = (output(0), output(1));
                Self { what: SIGNS, values: None, columns, rows, is_ordered: true }
            }
            _ => return None,
        })
    }

    /// Makes another valid choice. The first trial turns every vector, and the others some.
    pub(super) fn vary(&self, trial: usize) -> Result<()> {
        let values = self.values.map(|values| Stack::of(&as_row(values), false));
        for (array, by_rows) in [(self.columns, false), (self.rows, true)] {
            let Some(array) = array else { continue };
            // The diagonal of R is real, so QR leaves only signs open.
            let has_phases = array.dtype().is_complex() && self.values.is_some();
            let phase = if has_phases { Complex64::I } else { -Complex64::ONE };
            let phase = if by_rows { phase.conj() } else { phase };
            let mut stack = Stack::of(array, by_rows);
            for (matrix, vectors) in stack.0.iter_mut().enumerate() {
                for (nth, vector) in vectors.iter_mut().enumerate() {
                    if trial == 0 || (nth >> (trial - 1)) % 2 == 1 {
                        vector.iter_mut().for_each(|element| *element *= phase);
                    }
                }
                if let Some(values) = values.as_ref().filter(|_| trial == 1) {
                    mix_equals(vectors, &values.0[matrix], spacing(1.0, array.dtype().to_real()));
                }
            }
            self.reordered(stack, trial).store_in(array, by_rows)?;
        }
        match self.values.zip(values) {
            Some((array, values)) => self.reordered(values, trial).store_in(&as_row(array), false),
            None => Ok(()),
        }
    }

    fn reordered(&self, mut stack: Stack, trial: usize) -> Stack {
        for vectors in stack.0.iter_mut().filter(|_| !self.is_ordered) {
            match trial {
                2 => vectors.reverse(),
                3 => vectors.rotate_left(1),
                _ => {}
            }
        }
        stack
    }
}

/// Turns each two neighbours that have one value by an eighth of a circle. Vectors beyond the last
/// value belong to 0.
fn mix_equals(vectors: &mut [Vec<Complex64>], values: &[Vec<Complex64>], epsilon: f64) {
    let value = |nth: usize| values.get(nth).map_or(Complex64::ZERO, |it| it[0]);
    let greatest = (0..values.len()).map(|nth| value(nth).norm()).fold(0.0, f64::max);
    for nth in 1..vectors.len() {
        if (value(nth) - value(nth - 1)).norm() > MAX_ULPS * epsilon * greatest {
            continue;
        }
        let (before, after) = vectors.split_at_mut(nth);
        for (a, b) in before[nth - 1].iter_mut().zip(&mut after[0]) {
            (*a, *b) = ((*a + *b) / 2f64.sqrt(), (*b - *a) / 2f64.sqrt());
        }
    }
}

/// Values as matrices of one row, so that each is a column.
fn as_row(values: &Array) -> Array {
    let mut layout = values.layout.clone();
    let last = layout.rank() - 1;
    layout.shape.insert(last, 1);
    layout.strides.insert(last, 0);
    Array { layout, ..values.clone() }
}

/// The view in which each vector is a row.
fn along_vectors(array: &Array, by_rows: bool) -> Array {
    let batch = array.layout.rank() - 2;
    let last = if by_rows { [batch, batch + 1] } else { [batch + 1, batch] };
    Array { layout: array.layout.select_dims((0..batch).chain(last)), ..array.clone() }
}

impl Stack {
    fn of(array: &Array, by_rows: bool) -> Self {
        let array = along_vectors(array, by_rows);
        let [.., count, len] = array.layout.shape[..] else { unreachable!("it has matrices") };
        let elements = Vec::from_iter(array.values().map(Scalar::to_complex));
        let vectors = |matrix: &[Complex64]| matrix.chunks(len).map(<[_]>::to_vec).collect();
        Self(elements.chunks(count * len).map(vectors).collect())
    }

    fn store_in(self, array: &Array, by_rows: bool) -> Result<()> {
        let elements = self.0.into_iter().flatten().flatten().map(Scalar::Complex);
        along_vectors(array, by_rows).set(&Vec::from_iter(elements.enumerate()))
    }
}

/// Gives `reference` the signs of `results`, if they are the vectors of a decomposition. Both have
/// the numbers of the launch's current output, in row-major order.
pub(super) fn align(launched: &Launched, results: &[f64], reference: &mut [f64]) {
    let Some(basis) = Basis::of(launched, false) else { return };
    let is_current =
        |array: Option<&Array>| array.is_some_and(|it| it.is_same_view(launched.output));
    let (by_rows, shape) = (is_current(basis.rows), &launched.output.layout.shape);
    let (&[.., rows, columns], true) = (&shape[..], by_rows || is_current(basis.columns)) else {
        return;
    };
    let parts = results.len() / launched.output.layout.numel();
    let element = |numbers: &[f64], at: usize| {
        Complex64::new(numbers[at * parts], if parts == 2 { numbers[at * 2 + 1] } else { 0.0 })
    };
    let (count, len, strides) =
        if by_rows { (rows, columns, [columns, 1]) } else { (columns, rows, [1, columns]) };
    for start in (0..launched.output.layout.numel()).step_by(rows * columns) {
        for nth in 0..count {
            let places = || (0..len).map(|at| start + nth * strides[0] + at * strides[1]);
            let overlap: Complex64 =
                places().map(|at| element(results, at) * element(reference, at).conj()).sum();
            for at in places().filter(|_| overlap.norm() > 0.0) {
                let turned = element(reference, at) * overlap / overlap.norm();
                reference[at * parts..][..parts].copy_from_slice(&[turned.re, turned.im][..parts]);
            }
        }
    }
}

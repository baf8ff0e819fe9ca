//! Hermitian eigenvalues: a reduction to three diagonals, and then implicitly shifted QL or QR.

use num_traits::{Float, One, Zero};

use super::rotation::{Rotation, number, symmetric_pair};
use super::{MAX_SWEEPS, Reflection, Sweep, sort};
use crate::{Field, Matrix};

struct Tridiagonal<T: Field> {
    diagonal: Vec<T::Part>,
    beside: Vec<T::Part>,
    vectors: Matrix<T>,
}

/// The values from the least, and their vectors. For the upper triangle, LAPACK reduces the matrix
/// `from_the_end`.
pub(crate) fn hermitian<T: Field>(
    matrix: &Matrix<T>,
    from_the_end: bool,
) -> Option<(Vec<T>, Matrix<T>)> {
    let reversed =
        |it: &Matrix<T>| Matrix { elements: it.elements.iter().rev().copied().collect(), ..*it };
    let mut reduced = Tridiagonal::of(if from_the_end { reversed(matrix) } else { matrix.clone() });
    if from_the_end {
        reduced.diagonal.reverse();
        reduced.beside.reverse();
        reduced.vectors = reversed(&reduced.vectors);
    }
    let mut first = 0;
    while first < matrix.rows {
        let last = reduced.end_of_block(Sweep { first, last: matrix.rows - 1 });
        reduced.diagonalize(first, last)?;
        first = last + 1;
    }
    let Tridiagonal { mut diagonal, mut vectors, .. } = reduced;
    sort(&mut diagonal, &mut [&mut vectors], |a, b| a < b);
    Some((diagonal.into_iter().map(T::of_part).collect(), vectors))
}

impl<T: Field> Tridiagonal<T> {
    fn of(mut matrix: Matrix<T>) -> Self {
        let size = matrix.rows;
        let (mut adjoint, mut beside) = (Matrix::identity(size, size), Vec::new());
        for step in 1..size {
            let reflection = Reflection::clearing(&matrix, step, step - 1);
            reflection.apply(&mut matrix);
            matrix = matrix.adjoint();
            reflection.apply(&mut matrix);
            reflection.apply(&mut adjoint);
            beside.push(reflection.image());
        }
        let diagonal = (0..size).map(|step| matrix[(step, step)].real_part()).collect();
        Self { diagonal, beside, vectors: adjoint.adjoint() }
    }

    /// The first place after which the next element beside the diagonal is negligible.
    fn end_of_block(&mut self, sweep: Sweep) -> usize {
        for (place, next, between) in sweep.steps() {
            let scale = self.diagonal[place].abs().sqrt() * self.diagonal[next].abs().sqrt();
            let limit =
                scale * T::Part::epsilon() / number(2.0) + T::Part::min_positive_value().sqrt();
            if self.beside[between].abs() <= limit {
                self.beside[between] = T::Part::zero();
                return place;
            }
        }
        sweep.last
    }

    /// The values settle one by one, from the end of the block that is smaller.
    fn diagonalize(&mut self, first: usize, last: usize) -> Option<()> {
        let is_reversed = self.diagonal[last].abs() < self.diagonal[first].abs();
        let mut rest =
            if is_reversed { Sweep { first: last, last: first } } else { Sweep { first, last } };
        for _ in 0..MAX_SWEEPS * (last + 1 - first) {
            if rest.first == rest.last {
                return Some(());
            }
            let end = self.end_of_block(rest);
            match end.abs_diff(rest.first) {
                0 => rest.first = rest.next(rest.first),
                1 => self.solve_pair(end.min(rest.first)),
                _ => self.sweep(Sweep { first: end, last: rest.first }),
            }
        }
        None
    }

    fn solve_pair(&mut self, at: usize) {
        let (values, rotation) =
            symmetric_pair(self.diagonal[at], self.beside[at], self.diagonal[at + 1]);
        self.diagonal[at..at + 2].copy_from_slice(&values);
        self.beside[at] = T::Part::zero();
        rotation.turn_columns(&mut self.vectors, at, at + 1);
    }

    fn sweep(&mut self, sweep: Sweep) {
        let Self { diagonal, beside, vectors } = self;
        let (one, two) = (T::Part::one(), number::<T::Part>(2.0));
        // Wilkinson's shift is the nearer eigenvalue of the last two rows.
        let (before, corner) = sweep.last_step();
        let ratio = (diagonal[before] - diagonal[sweep.last]) / (two * beside[corner]);
        let offset = beside[corner] / (ratio + ratio.hypot(one).copysign(ratio));
        let mut lead = diagonal[sweep.first] - diagonal[sweep.last] + offset;

        let (mut rotation, mut moved, mut earlier) =
            (Rotation { cos: one, sin: one }, T::Part::zero(), None);
        for (place, next, between) in sweep.steps() {
            let (bulge, kept) = (rotation.sin * beside[between], rotation.cos * beside[between]);
            let length;
            (rotation, length) = Rotation::onto_axis_as_of_old(lead, bulge);
            if let Some(earlier) = earlier.replace(between) {
                beside[earlier] = length;
            }
            let own = diagonal[place] - moved;
            let change = (diagonal[next] - own) * rotation.sin + two * rotation.cos * kept;
            moved = rotation.sin * change;
            diagonal[place] = own + moved;
            lead = rotation.cos * change - kept;
            rotation.turn_columns(vectors, place, next);
        }
        diagonal[sweep.last] = diagonal[sweep.last] - moved;
        beside[corner] = lead;
    }
}

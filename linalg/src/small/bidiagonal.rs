//! Singular values: a reduction to two diagonals, and then the QR iteration of Demmel and Kahan.

use num_traits::{Float, One, Zero};

use super::rotation::{Rotation, number, triangular_pair};
use super::{MAX_SWEEPS, Reflection, Sweep, sort};
use crate::{Field, Matrix, qr};

/// `left * B * rightᴴ`, where B has `diagonal`, and `above` over it.
struct Bidiagonal<T: Field> {
    diagonal: Vec<T::Part>,
    above: Vec<T::Part>,
    left: Matrix<T>,
    right: Matrix<T>,
}

/// The values from the greatest, U and V. Those are square if `full`.
pub(crate) fn singular<T: Field>(
    matrix: &Matrix<T>,
    full: bool,
) -> Option<(Vec<T>, [Matrix<T>; 2])> {
    let is_wide = matrix.rows < matrix.columns;
    let tall = if is_wide { matrix.adjoint() } else { matrix.clone() };
    let count = tall.columns;
    // A long matrix is first reduced to a triangle, and its basis is multiplied in at the end.
    let is_long =
        tall.rows > count && tall.rows >= if T::IS_REAL { count * 8 / 5 } else { count * 17 / 9 };
    let (mut basis, mut reduced) = (None, tall);
    if is_long {
        let [q, r] = qr::decompose(reduced, full);
        (basis, reduced) = (Some(q), Matrix::from_fn(count, count, |row, column| r[(row, column)]));
    }
    let is_mirrored = is_wide && is_long && !T::IS_REAL;
    let mut reduced = Bidiagonal::of(if is_mirrored { reduced.adjoint() } else { reduced });
    if is_wide && !is_long {
        reduced.transpose();
    }
    reduced.diagonalize()?;

    let Bidiagonal { mut diagonal, mut left, mut right, .. } = reduced;
    if is_wide && is_long && T::IS_REAL {
        std::mem::swap(&mut left, &mut right);
    }
    let signed = if count == 1 { &mut left } else { &mut right };
    for (value, vector) in diagonal.iter_mut().zip(signed.columns_mut()) {
        if *value < T::Part::zero() {
            vector.iter_mut().for_each(|element| *element = -*element);
        }
        *value = value.abs();
    }
    sort(&mut diagonal, &mut [&mut left, &mut right], |a, b| a > b);
    if let Some(mut basis) = basis {
        let long = if is_wide { &mut right } else { &mut left };
        let turned = basis.first_columns(count).times(long);
        basis.elements[..turned.elements.len()].copy_from_slice(&turned.elements);
        *long = basis;
    }
    let vectors = [left, right].map(|all| if full { all } else { all.first_columns(count) });
    Some((diagonal.into_iter().map(T::of_part).collect(), vectors))
}

impl<T: Field> Bidiagonal<T> {
    fn of(mut matrix: Matrix<T>) -> Self {
        let Matrix { rows, columns, .. } = matrix;
        let (mut left, mut right) =
            (Matrix::identity(rows, rows), Matrix::identity(columns, columns));
        let (mut diagonal, mut above) = (Vec::new(), Vec::new());
        let clear = |matrix: &mut Matrix<T>, vectors: &mut Matrix<T>, row, column| {
            let reflection = Reflection::clearing(matrix, row, column);
            reflection.apply(matrix);
            reflection.apply(vectors);
            *matrix = matrix.adjoint();
            reflection.image()
        };
        for step in 0..columns {
            diagonal.push(clear(&mut matrix, &mut left, step, step));
            if step + 1 < columns {
                above.push(clear(&mut matrix, &mut right, step + 1, step));
            }
        }
        Self { diagonal, above, left: left.adjoint(), right: right.adjoint() }
    }

    /// The second diagonal of the transpose lies below, and is rotated back above.
    fn transpose(&mut self) {
        std::mem::swap(&mut self.left, &mut self.right);
        for at in 0..self.above.len() {
            let rotation;
            (rotation, self.diagonal[at]) = Rotation::onto_axis(self.diagonal[at], self.above[at]);
            (self.above[at], self.diagonal[at + 1]) =
                rotation.apply(T::Part::zero(), self.diagonal[at + 1]);
            rotation.turn_columns(&mut self.left, at, at + 1);
        }
    }

    fn roundoff() -> T::Part {
        T::Part::epsilon() / number(2.0)
    }

    /// The relative accuracy that each value is to have.
    fn tolerance() -> T::Part {
        Self::roundoff().powf(number(-0.125)).clamp(number(10.0), number(100.0)) * Self::roundoff()
    }

    /// Lower bounds on the least value of the block, as far as each place of `sweep`.
    fn bounds(&self, sweep: Sweep) -> Vec<T::Part> {
        let mut bounds = vec![self.diagonal[sweep.first].abs()];
        for (_, next, between) in sweep.steps() {
            let bound = bounds[bounds.len() - 1];
            let share =
                if bound.is_zero() { bound } else { bound / (bound + self.above[between].abs()) };
            bounds.push(self.diagonal[next].abs() * share);
        }
        bounds
    }

    fn diagonalize(&mut self) -> Option<()> {
        let count = self.diagonal.len();
        let least = |bounds: Vec<T::Part>| bounds.into_iter().fold(T::Part::infinity(), Float::min);
        let of_all =
            least(self.bounds(Sweep { first: 0, last: count - 1 })) / number((count as f64).sqrt());
        let negligible =
            (Self::tolerance() * of_all).max(T::Part::min_positive_value() * number(1e4));
        let (mut end, mut earlier, mut goes_down) = (count - 1, None, true);
        for _ in 0..MAX_SWEEPS * count {
            if end == 0 {
                return Some(());
            }
            let split = (0..end).rfind(|&at| self.above[at].abs() <= negligible);
            if let Some(at) = split {
                self.above[at] = T::Part::zero();
            }
            let start = split.map_or(0, |at| at + 1);
            if start + 1 >= end {
                if start < end {
                    self.solve_pair(start);
                }
                end = start.saturating_sub(1);
                continue;
            }
            // A new block is swept from its greater end.
            if earlier.is_none_or(|(first, last)| start > last || end < first) {
                goes_down = self.diagonal[start].abs() >= self.diagonal[end].abs();
            }
            let sweep = if goes_down {
                Sweep { first: start, last: end }
            } else {
                Sweep { first: end, last: start }
            };
            let bounds = self.bounds(sweep);
            if self.deflate(sweep, &bounds) {
                continue;
            }
            earlier = Some((start, end));
            match self.shift(sweep, least(bounds)) {
                Some(shift) => self.sweep_with_shift(sweep, shift),
                None => self.sweep(sweep),
            }
        }
        None
    }

    /// Clears an element above the diagonal that no value depends on, if there is one.
    fn deflate(&mut self, sweep: Sweep, bounds: &[T::Part]) -> bool {
        let at_the_end = (sweep.last_step().1, self.diagonal[sweep.last].abs());
        let inside = sweep.steps().map(|(.., between)| between).zip(bounds.iter().copied());
        let is_negligible =
            |&(at, scale): &(usize, _)| self.above[at].abs() <= Self::tolerance() * scale;
        let Some((at, _)) = [at_the_end].into_iter().chain(inside).find(is_negligible) else {
            return false;
        };
        self.above[at] = T::Part::zero();
        true
    }

    /// There is none where a shift would cost the `least` value its accuracy.
    fn shift(&self, sweep: Sweep, least: T::Part) -> Option<T::Part> {
        let sizes = sweep
            .steps()
            .map(|(place, _, at)| self.diagonal[place].abs().max(self.above[at].abs()));
        let greatest = sizes.fold(self.diagonal[sweep.last].abs(), Float::max);
        let accuracy =
            number::<T::Part>(self.diagonal.len() as f64) * Self::tolerance() * least / greatest;
        let (before, corner) = sweep.last_step();
        let ([_, shift], _) =
            triangular_pair(self.diagonal[before], self.above[corner], self.diagonal[sweep.last]);
        let is_safe = accuracy > Self::roundoff().max(Self::tolerance() / number(100.0));
        let matters = (shift / self.diagonal[sweep.first]).powi(2) >= Self::roundoff();
        (is_safe && matters).then_some(shift.abs())
    }

    fn solve_pair(&mut self, at: usize) {
        let (values, [left, right]) =
            triangular_pair(self.diagonal[at], self.above[at], self.diagonal[at + 1]);
        self.diagonal[at..at + 2].copy_from_slice(&values);
        self.above[at] = T::Part::zero();
        left.turn_columns(&mut self.left, at, at + 1);
        right.turn_columns(&mut self.right, at, at + 1);
    }

    /// Downwards, the first rotation of a step is from the right; upwards, it is from the left.
    fn turn(&mut self, [first, second]: [Rotation<T::Part>; 2], place: usize, next: usize) {
        let [right, left] = if place < next { [first, second] } else { [second, first] };
        right.turn_columns(&mut self.right, place, next);
        left.turn_columns(&mut self.left, place, next);
    }

    fn sweep(&mut self, sweep: Sweep) {
        let mut first = Rotation { cos: T::Part::one(), sin: T::Part::zero() };
        let (mut second, mut earlier) = (first, None);
        for (place, next, between) in sweep.steps() {
            let length;
            (first, length) =
                Rotation::onto_axis(self.diagonal[place] * first.cos, self.above[between]);
            if let Some(earlier) = earlier.replace(between) {
                self.above[earlier] = second.sin * length;
            }
            (second, self.diagonal[place]) =
                Rotation::onto_axis(second.cos * length, self.diagonal[next] * first.sin);
            self.turn([first, second], place, next);
        }
        let rest = self.diagonal[sweep.last] * first.cos;
        (self.diagonal[sweep.last], self.above[sweep.last_step().1]) =
            (rest * second.cos, rest * second.sin);
    }

    fn sweep_with_shift(&mut self, sweep: Sweep, shift: T::Part) {
        let (start, zero) = (self.diagonal[sweep.first], T::Part::zero());
        let mut lead = (start.abs() - shift) * (start.signum() + shift / start);
        let (mut second, mut earlier) =
            (Rotation { cos: T::Part::one(), sin: T::Part::one() }, None);
        for (place, next, between) in sweep.steps() {
            let (bulge, kept) = second.apply(zero, self.above[between]);
            let (first, length) = Rotation::onto_axis(lead, bulge);
            if let Some(earlier) = earlier.replace(between) {
                self.above[earlier] = length;
            }
            let (own, beside) = first.apply(self.diagonal[place], kept);
            let (bulge, following) = first.apply(zero, self.diagonal[next]);
            (second, self.diagonal[place]) = Rotation::onto_axis(own, bulge);
            (lead, self.diagonal[next]) = second.apply(beside, following);
            self.turn([first, second], place, next);
        }
        self.above[sweep.last_step().1] = lead;
    }
}

//! The vectors of small matrices, by the iterations that LAPACK takes for them.
//!
//! Any sign of a vector is right, and faer's serve as well as these. But a bug report prints small
//! matrices, and its reader expects to see PyTorch's numbers. The signs follow from every rotation
//! on the way, so only the same steps give the same signs.

mod bidiagonal;
mod rotation;
mod tridiagonal;

pub(crate) use bidiagonal::singular;
pub(crate) use tridiagonal::hermitian;

use crate::qr::{make_reflector, reflect};
use crate::{Field, Matrix};

/// For more values than this, LAPACK divides and conquers.
pub(crate) const MAX_SIZE: usize = 25;
/// An iteration has failed if it takes more sweeps than this for each value.
const MAX_SWEEPS: usize = 60;

/// The reflection that clears a column below one of its rows.
struct Reflection<T> {
    row: usize,
    vector: Vec<T>,
    factor: T,
}

impl<T: Field> Reflection<T> {
    fn clearing(matrix: &Matrix<T>, row: usize, column: usize) -> Self {
        let mut vector = matrix.column(column)[row..].to_vec();
        let factor = make_reflector(&mut vector).conjugate();
        Self { row, vector, factor }
    }

    /// What it leaves in that row.
    fn image(&self) -> T::Part {
        self.vector[0].real_part()
    }

    fn apply(&self, matrix: &mut Matrix<T>) {
        for column in matrix.columns_mut() {
            reflect(&self.vector[1..], self.factor, &mut column[self.row..]);
        }
    }
}

/// The places of a block, from the end at which a sweep starts.
#[derive(Clone, Copy)]
struct Sweep {
    first: usize,
    last: usize,
}

impl Sweep {
    fn next(self, place: usize) -> usize {
        if self.first < self.last { place + 1 } else { place - 1 }
    }

    /// Each two neighbours, and the number of the element off the diagonal between them.
    fn steps(self) -> impl DoubleEndedIterator<Item = (usize, usize, usize)> {
        (0..self.first.abs_diff(self.last)).map(move |nth| {
            let place = if self.first < self.last { self.first + nth } else { self.first - nth };
            (place, self.next(place), place.min(self.next(place)))
        })
    }

    /// The place before the last, and the element off the diagonal between the two.
    fn last_step(self) -> (usize, usize) {
        let (place, _, between) = self.steps().next_back().expect("a block has two places");
        (place, between)
    }
}

/// Sorts `values` by selection, and the columns of each of `vectors` with them.
fn sort<T: Field>(
    values: &mut [T::Part],
    vectors: &mut [&mut Matrix<T>],
    comes_first: impl Fn(T::Part, T::Part) -> bool,
) {
    for place in 0..values.len() {
        let better = |best, at| if comes_first(values[at], values[best]) { at } else { best };
        let best = (place..values.len()).fold(place, better);
        values.swap(place, best);
        for matrix in &mut *vectors {
            for row in 0..matrix.rows {
                matrix.elements.swap(place * matrix.rows + row, best * matrix.rows + row);
            }
        }
    }
}

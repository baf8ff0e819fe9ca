//! Plane rotations, and those that diagonalize a matrix of two rows.

use num_traits::Float;

use crate::{Field, Matrix};

#[derive(Clone, Copy)]
pub(super) struct Rotation<R> {
    pub cos: R,
    pub sin: R,
}

pub(super) fn number<R: Float>(value: f64) -> R {
    R::from(value).expect("floats convert to each other")
}

impl<R: Float> Rotation<R> {
    /// The rotation that takes `(a, b)` to `(length, 0)`, and that length, which has the sign of `a`.
    pub(super) fn onto_axis(a: R, b: R) -> (Self, R) {
        if b.is_zero() {
            return (Self { cos: R::one(), sin: R::zero() }, a);
        }
        let length = if a < R::zero() { -a.hypot(b) } else { a.hypot(b) };
        (Self { cos: a / length, sin: b / length }, length)
    }

    /// The older choice of sign, which MKL keeps for eigenvalues: it follows `a` only if that is
    /// the greater.
    pub(super) fn onto_axis_as_of_old(a: R, b: R) -> (Self, R) {
        let (rotation, length) = Self::onto_axis(a, b);
        let turns =
            if a.is_zero() { b < R::zero() } else { length < R::zero() && a.abs() <= b.abs() };
        if turns {
            (Self { cos: -rotation.cos, sin: -rotation.sin }, -length)
        } else {
            (rotation, length)
        }
    }

    pub(super) fn apply(self, a: R, b: R) -> (R, R) {
        (self.cos * a + self.sin * b, self.cos * b - self.sin * a)
    }

    pub(super) fn turn_columns<T: Field<Part = R>>(
        self,
        matrix: &mut Matrix<T>,
        a: usize,
        b: usize,
    ) {
        let (cos, sin) = (T::of_part(self.cos), T::of_part(self.sin));
        for row in 0..matrix.rows {
            let (x, y) = (matrix[(row, a)], matrix[(row, b)]);
            (matrix[(row, a)], matrix[(row, b)]) = (cos * x + sin * y, cos * y - sin * x);
        }
    }
}

/// The eigenvalues of `[[a, b], [b, c]]`, the larger in size first, and the vector of that one.
pub(super) fn symmetric_pair<R: Float>(a: R, b: R, c: R) -> ([R; 2], Rotation<R>) {
    let signed = |size: R, like: R| if like < R::zero() { -size } else { size };
    let (sum, difference, twice) = (a + c, a - c, b + b);
    let spread = difference.hypot(twice);
    let larger = (sum + signed(spread, sum)) / number(2.0);
    let (major, minor) = if a.abs() > c.abs() { (a, c) } else { (c, a) };
    let smaller = major / larger * minor - b / larger * b;

    let lead = difference + signed(spread, difference);
    let (cos, sin) = if lead.abs() > twice.abs() {
        let sin = (twice / lead).hypot(R::one()).recip();
        (-twice / lead * sin, sin)
    } else {
        let cos = (lead / twice).hypot(R::one()).recip();
        (cos, -lead / twice * cos)
    };
    let is_other = (sum < R::zero()) == (difference < R::zero());
    (
        [larger, smaller],
        if is_other { Rotation { cos: -sin, sin: cos } } else { Rotation { cos, sin } },
    )
}

/// The signed singular values of `[[a, b], [0, c]]`, the greater first, and the rotations from the
/// left and from the right. `b` is not zero.
pub(super) fn triangular_pair<R: Float>(a: R, b: R, c: R) -> ([R; 2], [Rotation<R>; 2]) {
    let (one, two) = (R::one(), number::<R>(2.0));
    let is_mirrored = c.abs() > a.abs();
    let (major, minor) = if is_mirrored { (c, a) } else { (a, c) };
    let (sizes, left, right) = if major.abs() < b.abs() * R::epsilon() / two {
        let sizes = [b.abs(), (major / b * minor).abs()];
        (sizes, Rotation { cos: one, sin: minor / b }, Rotation { cos: major / b, sin: one })
    } else {
        let (gap, slope) = (one - (minor / major).abs(), b / major);
        let (outer, inner) = ((two - gap).hypot(slope), gap.hypot(slope));
        let growth = (outer + inner) / two;
        let tangent = (slope / (outer + two - gap) + slope / (inner + gap)) * (one + growth);
        let right = Rotation::onto_axis(two, tangent).0;
        let cos = (right.cos + right.sin * slope) / growth;
        let left = Rotation { cos, sin: minor / major * right.sin / growth };
        ([major.abs() * growth, minor.abs() / growth], left, right)
    };
    let mirrored = |it: Rotation<R>| Rotation { cos: it.sin, sin: it.cos };
    let [left, right] = if is_mirrored { [mirrored(right), mirrored(left)] } else { [left, right] };

    let signs = |factors: [R; 3]| factors.into_iter().fold(one, |all, it| all * it.signum());
    let sign = signs(match (b.abs() > major.abs(), is_mirrored) {
        (true, _) => [right.sin, left.cos, b],
        (false, false) => [right.cos, left.cos, a],
        (false, true) => [right.sin, left.sin, c],
    });
    ([sizes[0] * sign, sizes[1] * signs([sign, a, c])], [left, right])
}

//! The four types that LAPACK computes in.

use std::ops::Neg;

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};
use num_traits::{Float, NumAssign};

use crate::{Matrix, Output, Routine, routine};

/// A real or complex float of single or double precision.
pub trait Field:
    faer::traits::ComplexField + NumAssign + Neg<Output = Self> + Pod + Send + Sync
{
    /// The type of its real and imaginary parts.
    type Part: Float + Into<f64>;

    fn widened(self) -> Complex64;

    /// A real type drops the imaginary part.
    fn narrowed(value: Complex64) -> Self;

    /// # Panics
    ///
    /// If the inputs do not have the shapes that the routine describes.
    fn run(routine: Routine, inputs: Vec<Matrix<Self>>) -> Vec<Output<Self>>;

    fn of(real: f64) -> Self {
        Self::narrowed(real.into())
    }

    fn of_part(real: Self::Part) -> Self {
        Self::of(real.into())
    }

    fn real_part(self) -> Self::Part {
        num_traits::cast(self.widened().re).expect("floats convert to each other")
    }

    fn conjugate(self) -> Self {
        Self::narrowed(self.widened().conj())
    }

    fn size(self) -> f64 {
        let value = self.widened();
        if Self::IS_REAL { value.re.abs() } else { value.norm() }
    }

    /// The cheaper size by which LAPACK chooses pivots.
    fn pivot_size(self) -> f64 {
        self.widened().l1_norm()
    }

    /// Unlike `/`, it does not square a complex divisor, which might overflow.
    fn over(self, divisor: Self) -> Self {
        if Self::IS_REAL {
            self / divisor
        } else {
            Self::narrowed(self.widened().fdiv(divisor.widened()))
        }
    }
}

macro_rules! field {
    ($type:ty, $part:ty, $widened:expr, $narrowed:expr) => {
        impl Field for $type {
            type Part = $part;

            #[inline]
            fn widened(self) -> Complex64 {
                $widened(self)
            }

            #[inline]
            fn narrowed(value: Complex64) -> Self {
                $narrowed(value)
            }

            #[inline(never)]
            fn run(routine: Routine, inputs: Vec<Matrix<Self>>) -> Vec<Output<Self>> {
                routine::run(routine, inputs)
            }
        }
    };
}

field!(f32, f32, |x| Complex64::from(f64::from(x)), |z: Complex64| z.re as f32);
field!(f64, f64, Complex64::from, |z: Complex64| z.re);
field!(Complex32, f32, |z: Self| Complex64::new(z.re.into(), z.im.into()), |z: Complex64| {
    Self::new(z.re as f32, z.im as f32)
});
field!(Complex64, f64, Complex64::from, Complex64::from);

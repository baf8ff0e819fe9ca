//! Arithmetic in an accumulator's type.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::polynomials;
use crate::element::Element;
use crate::{DType, Scalar};

/// Every operation rounds its result to `Self`.
pub(super) trait Number: Element {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;

    /// False if the two have no order.
    fn exceeds(self, other: Self) -> bool;

    /// A constant of a formula, as opposed to data.
    #[inline]
    fn constant(value: f64) -> Self {
        value.cast()
    }

    /// Applies a real function.
    #[inline]
    fn through(self, function: impl Fn(f64) -> f64) -> Self {
        function(self.cast()).cast()
    }

    /// `self + a * b`, which for 32-bit and 64-bit floats is rounded only once.
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        match Self::DTYPE {
            DType::Float32 => f32::mul_add(a.cast(), b.cast(), self.cast()).cast(),
            DType::Float64 => f64::mul_add(a.cast(), b.cast(), self.cast()).cast(),
            _ => self.add(a.mul(b)),
        }
    }

    fn exp_of_all(values: &[Self], results: &mut [Self]) {
        if Self::DTYPE == DType::Float32 {
            polynomials::exp_of_all(cast_slice(values), cast_slice_mut(results));
            return;
        }
        results
            .iter_mut()
            .zip(values)
            .for_each(|(result, value)| *result = value.through(f64::exp));
    }

    #[inline]
    fn is_nan(self) -> bool {
        self.cast::<f64>().is_nan()
    }

    /// The greater of the two, or whichever is NaN.
    #[inline]
    fn max(self, other: Self) -> Self {
        if other.exceeds(self) || other.is_nan() { other } else { self }
    }

    /// The lesser of the two, or whichever is NaN.
    #[inline]
    fn min(self, other: Self) -> Self {
        if self.exceeds(other) || other.is_nan() { other } else { self }
    }

    fn rounded_to(self, dtype: Option<DType>) -> Self {
        dtype.map_or(self, |dtype| Self::from_scalar(self.to_scalar().cast(dtype)))
    }

    /// Rounded to ten bits of mantissa, ties away from zero.
    fn to_tf32(self) -> Self {
        self.through(|value| {
            let rounded = f32::from_bits((value as f32).to_bits().wrapping_add(1 << 12) & !0x1fff);
            if value.is_finite() { rounded.into() } else { value }
        })
    }
}

macro_rules! number_by_operators {
    ($($type:ty),+; $exceeds:expr) => {$(
        impl Number for $type {
            #[inline]
            fn add(self, other: Self) -> Self {
                self + other
            }

            #[inline]
            fn sub(self, other: Self) -> Self {
                self - other
            }

            #[inline]
            fn mul(self, other: Self) -> Self {
                self * other
            }

            #[inline]
            fn div(self, other: Self) -> Self {
                self / other
            }

            #[inline]
            fn exceeds(self, other: Self) -> bool {
                $exceeds(self, other)
            }
        }
    )+};
}

number_by_operators!(f16, bf16, f32, f64; |a, b| a > b);
number_by_operators!(Complex32, Complex64; |_, _| false);

impl Number for i64 {
    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn sub(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    fn mul(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    fn div(self, other: Self) -> Self {
        self.checked_div(other).unwrap_or(0)
    }

    fn exceeds(self, other: Self) -> bool {
        self > other
    }
}

/// An element of [`Domain::Flags`](crate::Domain::Flags).
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Flag(u8);

impl Element for Flag {
    const DTYPE: DType = DType::UInt8;

    fn to_scalar(self) -> Scalar {
        self.0.to_scalar()
    }

    fn from_scalar(value: Scalar) -> Self {
        Self(u8::from_scalar(value))
    }
}

impl Number for Flag {
    fn add(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    fn sub(self, other: Self) -> Self {
        self.add(other)
    }

    fn mul(self, other: Self) -> Self {
        self.add(other)
    }

    fn div(self, other: Self) -> Self {
        self.add(other)
    }

    fn exceeds(self, other: Self) -> bool {
        self.0 > other.0
    }

    fn constant(_: f64) -> Self {
        Self(0)
    }

    fn through(self, _: impl Fn(f64) -> f64) -> Self {
        self
    }

    fn rounded_to(self, _: Option<DType>) -> Self {
        self
    }
}

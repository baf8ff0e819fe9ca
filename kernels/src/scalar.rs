use half::{bf16, f16};
use num_complex::Complex64;

use crate::element::{Element, with_element};
use crate::{Category, DType};

/// One number, wide enough to hold an element of any [`DType`] exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// It counts as 0 or 1 among numbers.
    Bool(bool),
    /// A value of any integer dtype, as far as an `i64` reaches.
    Int(i64),
    /// Only for the upper half of `uint64`, which `Int` cannot hold.
    UInt(u64),
    /// A value of any float dtype.
    Float(f64),
    /// A value of any complex dtype.
    Complex(Complex64),
}

impl Scalar {
    /// `None` if no dtype holds it.
    pub fn integer(value: i128) -> Option<Self> {
        value.try_into().map(Self::Int).or(value.try_into().map(Self::UInt)).ok()
    }

    /// The kind of its variant, whatever the value: `Float(1.0)` is no integer.
    pub fn category(self) -> Category {
        match self {
            Self::Bool(_) => Category::Bool,
            Self::Int(_) | Self::UInt(_) => Category::Integer,
            Self::Float(_) => Category::Float,
            Self::Complex(_) => Category::Complex,
        }
    }

    /// The value that storing this in an element of `dtype` leaves there.
    pub fn cast(self, dtype: DType) -> Self {
        with_element!(dtype, T => T::from_scalar(self).to_scalar())
    }

    /// The real part.
    #[inline]
    pub fn to_f64(self) -> f64 {
        f64::from_scalar(self)
    }

    /// The real part, without its fraction.
    pub fn to_i64(self) -> i64 {
        i64::from_scalar(self)
    }

    /// A real number gets an imaginary part of 0.
    pub fn to_complex(self) -> Complex64 {
        Complex64::from_scalar(self)
    }

    /// Its truth in Python, where NaN is true.
    #[inline]
    pub fn is_nonzero(self) -> bool {
        match self {
            Self::Bool(value) => value,
            Self::Int(value) => value != 0,
            Self::UInt(value) => value != 0,
            Self::Float(value) => value != 0.0,
            Self::Complex(value) => value.re != 0.0 || value.im != 0.0,
        }
    }

    /// How many steps between neighbouring values of `dtype` lead from `self` to `other`.
    /// Only finite floats have such a distance.
    pub fn ulps_to(self, other: Self, dtype: DType) -> Option<u64> {
        let rank = |value: f64| {
            let size = value.abs();
            let bits = match dtype {
                DType::Float16 => f16::from_f64(size).to_bits().into(),
                DType::BFloat16 => bf16::from_f64(size).to_bits().into(),
                DType::Float32 => (size as f32).to_bits().into(),
                DType::Float64 => size.to_bits() as i64,
                _ => return None,
            };
            value.is_finite().then_some(if value < 0.0 { -bits } else { bits })
        };
        Some(rank(self.to_f64())?.abs_diff(rank(other.to_f64())?))
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

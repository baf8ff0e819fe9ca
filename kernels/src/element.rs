//! The Rust type behind each [`DType`], and the conversions between them.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use num_complex::Complex;

use crate::{DType, Scalar};

pub(crate) trait Element: Pod + Send + Sync {
    const DTYPE: DType;

    fn to_scalar(self) -> Scalar;

    /// Converts as a C cast does on x86-64, also where C leaves the result undefined.
    fn from_scalar(value: Scalar) -> Self;

    /// Once inlined, the detour through `Scalar` costs nothing.
    #[inline]
    fn cast<T: Element>(self) -> T {
        T::from_scalar(self.to_scalar())
    }
}

/// Evaluates `$body` with `$T` naming the element type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::element::with_type!($dtype, $T => $body;
            Bool: $crate::element::Bool,
            UInt8: u8,
            Int8: i8,
            Int16: i16,
            Int32: i32,
            Int64: i64,
            Float16: half::f16,
            BFloat16: half::bf16,
            Float32: f32,
            Float64: f64,
            Complex32: num_complex::Complex<half::f16>,
            BComplex32: num_complex::Complex<half::bf16>,
            Complex64: num_complex::Complex<f32>,
            Complex128: num_complex::Complex<f64>,
            UInt16: u16,
            UInt32: u32,
            UInt64: u64,
            Float8E4M3Fn: $crate::float8::Float8<3>,
            Float8E5M2: $crate::float8::Float8<2>
        )
    };
}

/// A `match` on a dtype whose arms differ only in the type that `$T` names.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr; $($($variant:ident)|+: $type:ty),+) => {
        match $dtype {
            $($($crate::DType::$variant)|+ => {
                type $T = $type;
                $body
            })+
        }
    };
}

pub(crate) use {with_element, with_type};

/// Unlike `bool`, valid for every byte.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Bool(u8);

impl Element for Bool {
    const DTYPE: DType = DType::Bool;

    #[inline]
    fn to_scalar(self) -> Scalar {
        Scalar::Bool(self.0 != 0)
    }

    #[inline]
    fn from_scalar(value: Scalar) -> Self {
        Self(value.is_nonzero().into())
    }
}

/// x86-64 truncates a float into a 32-bit or 64-bit register, and gives the register's minimum
/// when the value does not fit. Narrower types keep the low bits of that.
macro_rules! integer_element {
    ($type:ty, $dtype:ident, through $register:ty) => {
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::Int(self.into())
            }

            #[inline]
            fn from_scalar(value: Scalar) -> Self {
                match value {
                    Scalar::Bool(value) => value.into(),
                    Scalar::Int(value) => value as Self,
                    Scalar::UInt(value) => value as Self,
                    Scalar::Float(re) | Scalar::Complex(Complex { re, .. }) => {
                        let fits = re < -(<$register>::MIN as f64);
                        (if fits { re as $register } else { <$register>::MIN }) as Self
                    }
                }
            }
        }
    };
}

integer_element!(u8, UInt8, through i64);
integer_element!(i8, Int8, through i32);
integer_element!(i16, Int16, through i32);
integer_element!(i32, Int32, through i32);
integer_element!(i64, Int64, through i64);
integer_element!(u16, UInt16, through i32);
integer_element!(u32, UInt32, through i64);

impl Element for u64 {
    const DTYPE: DType = DType::UInt64;

    #[inline(never)]
    fn to_scalar(self) -> Scalar {
        i64::try_from(self).map_or(Scalar::UInt(self), Scalar::Int)
    }

    /// The register is signed, so a float in the upper half is converted without its top bit.
    #[inline(never)]
    fn from_scalar(value: Scalar) -> Self {
        const TOP: u64 = 1 << 63;
        match value {
            Scalar::Float(re) | Scalar::Complex(Complex { re, .. }) if re >= TOP as f64 => {
                (re - TOP as f64).cast::<i64>() as Self ^ TOP
            }
            _ => i64::from_scalar(value) as Self,
        }
    }
}

/// Rounds towards zero, and sets the last bit if that was inexact. Rounding the result to a
/// narrower float then gives what rounding `value` itself would.
#[inline]
pub(crate) fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let went_up = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(went_up)) | 1)
}

/// The 16-bit floats convert through `f32`. As in PyTorch, that rounds a large integer twice, and
/// a float only once.
macro_rules! float_element {
    ($type:ty, $dtype:ident, $complex:ident, through $wide:ty, $shorten:expr, $narrow:expr) => {
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::Float(<$wide>::from(self).into())
            }

            #[inline]
            fn from_scalar(value: Scalar) -> Self {
                $narrow(match value {
                    Scalar::Bool(value) => u8::from(value).into(),
                    Scalar::Int(value) => value as $wide,
                    Scalar::UInt(value) => value as $wide,
                    Scalar::Float(re) | Scalar::Complex(Complex { re, .. }) => $shorten(re),
                })
            }
        }

        impl Element for Complex<$type> {
            const DTYPE: DType = DType::$complex;

            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::Complex(Complex::new(self.re.cast(), self.im.cast()))
            }

            #[inline]
            fn from_scalar(value: Scalar) -> Self {
                match value {
                    Scalar::Complex(value) => Self::new(value.re.cast(), value.im.cast()),
                    real => Self::new(<$type>::from_scalar(real), <$type>::zeroed()),
                }
            }
        }
    };
}

float_element!(f16, Float16, Complex32, through f32, round_to_odd, f16::from_f32);
float_element!(bf16, BFloat16, BComplex32, through f32, round_to_odd, bf16::from_f32);
float_element!(f32, Float32, Complex64, through f32, |value| value as f32, f32::from);
float_element!(f64, Float64, Complex128, through f64, f64::from, f64::from);

//! Floats of eight bits.

use bytemuck::{Pod, Zeroable};

use crate::element::{Element, round_to_odd};
use crate::{DType, Scalar};

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

/// With `MANTISSA` bits after the point: 3 for e4m3fn, or 2 for e5m2.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Float8<const MANTISSA: i32>(u8);

impl<const MANTISSA: i32> Float8<MANTISSA> {
    const HAS_INFINITY: bool = MANTISSA == 2;
    /// The exponent of the subnormal numbers, and of the least normal ones.
    const LEAST_EXPONENT: i32 = 2 - (1 << (6 - MANTISSA));
    /// What too large a number becomes: infinity if there is one, or else the greatest number.
    const TOP: u8 = if Self::HAS_INFINITY { 0x7c } else { 0x7e };
}

impl<const MANTISSA: i32> Element for Float8<MANTISSA> {
    const DTYPE: DType = if Self::HAS_INFINITY { DType::Float8E5M2 } else { DType::Float8E4M3Fn };

    #[inline(never)]
    fn to_scalar(self) -> Scalar {
        let bits = self.0 & !SIGN;
        let binades = (i32::from(bits >> MANTISSA) - 1).max(0);
        let steps = i32::from(bits) - (binades << MANTISSA);
        let size = match bits {
            _ if bits > Self::TOP => f64::NAN,
            _ if bits == Self::TOP && Self::HAS_INFINITY => f64::INFINITY,
            _ => f64::from(steps) * 2f64.powi(Self::LEAST_EXPONENT + binades - MANTISSA),
        };
        Scalar::Float(if self.0 & SIGN == 0 { size } else { -size })
    }

    /// Rounds once to the nearest, with ties to even.
    #[inline(never)]
    fn from_scalar(value: Scalar) -> Self {
        let value = round_to_odd(f64::from_scalar(value));
        let exponent = ((value.abs().to_bits() >> 23) as i32 - 127).max(Self::LEAST_EXPONENT);
        let steps = (f64::from(value.abs()) / 2f64.powi(exponent - MANTISSA)).round_ties_even();
        let bits = (f64::from((exponent - Self::LEAST_EXPONENT) << MANTISSA) + steps)
            .min(Self::TOP.into());
        let size = if value.is_nan() { NAN } else { bits as u8 };
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        Self(sign | size)
    }
}

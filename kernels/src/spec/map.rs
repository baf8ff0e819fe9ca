//! Elementwise functions and conversions.

use crate::{DType, Fault};

/// What a float becomes when an integer type cannot hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatToInt {
    /// The minimum of a 32-bit or 64-bit register, of which narrower types keep the low bits.
    X86,
    /// The nearest value of such a register. NaN is 0, or the minimum if it comes
    /// from `Float64`; in a 64-bit register it is a fault.
    Nvidia,
    /// The nearest value of the type. NaN is 0.
    Saturate,
    /// As `Saturate`, but NaN and the infinities are faults.
    SaturateFinite,
    Fault,
}

impl FloatToInt {
    /// The integer that `value` becomes, by any rule but `X86`.
    pub fn truncate(self, value: f64, from: DType, to: DType) -> Result<i64, Fault> {
        let (least, greatest) = to.integer_range().ok_or(Fault::WrongDomain(to))?;
        let fits = value.trunc() >= least as f64 && value < greatest as f64 + 1.0;
        let saturated = (value as i64).clamp(least, greatest);
        let wide_register = matches!(to, DType::Int64 | DType::UInt8);
        match self {
            _ if fits => Ok(saturated),
            Self::Saturate => Ok(saturated),
            Self::SaturateFinite if value.is_finite() => Ok(saturated),
            Self::Nvidia if wide_register && value.is_nan() => {
                Err(Fault::DoesNotFit { value, dtype: to })
            }
            Self::Nvidia if wide_register => Ok(value as i64),
            Self::Nvidia if from == DType::Float64 && value.is_nan() => Ok(i32::MIN.into()),
            Self::Nvidia => Ok((value as i32).into()),
            _ => Err(Fault::DoesNotFit { value, dtype: to }),
        }
    }
}

/// An elementwise function. Tests give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Neg,
    Abs,
    /// -1, 0 or 1, and 0 for NaN; a complex number over its size.
    Sign,
    Angle,
    Imaginary,
    Reciprocal,
    Sqrt,
    Rsqrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Sinc,
    Erf,
    Erfc,
    Erfinv,
    LogGamma,
    Digamma,
    /// The derivative of `Digamma` of this order. Its sum is rounded to the dtype, if any.
    Polygamma(u64, Option<DType>),
    Sigmoid,
    /// Of `a` limited to the range from `b` to `c`. Each step is rounded to the dtype, if any.
    Logit(Option<DType>),
    Activation(Activation),
    Floor,
    Ceil,
    Trunc,
    Frac,
    Round,
    /// `a` rounded to a multiple of `b`, or of `1 / b`.
    RoundTo {
        reciprocal: bool,
    },
    ReplaceNonFinite {
        nan: f64,
        positive: f64,
        negative: f64,
    },
    SignBit,
    IsReal,
    IsNan,
    IsInf,
    IsFinite,
    Not,
    BitNot,
    Add,
    Sub,
    /// `a + b * c`, rounded once.
    AddScaled,
    Mul,
    Div,
    Quotient(Rounding, ByZero),
    Remainder(Rounding, ByZero),
    Pow,
    Atan2,
    Hypot,
    CopySign,
    /// The value of this dtype that follows `a` in the direction of `b`.
    NextAfter(DType),
    /// `a * 2^b` for a whole `b`, rounded once.
    Ldexp,
    /// The logarithm is rounded to the dtype, if any.
    XLogY(Option<DType>),
    LogAddExp,
    LogAddExp2,
    Heaviside,
    Gcd,
    Lcm,
    /// From `a` to `b`, by the share `c`.
    Lerp,
    /// The complex number with the real parts of `a` and `b` as its parts.
    Cartesian,
    /// The same, as its size and its angle.
    Polar,
    Maximum,
    Minimum,
    /// As `Maximum` and `Minimum`, but a NaN loses.
    MaximumNumber,
    MinimumNumber,
    /// `a` limited to the range from `b` to `c`. Unless `keep_nan`, a NaN `a` becomes `b`.
    Clamp {
        keep_nan: bool,
    },
    /// Whether `|a - b| <= atol + |rtol * b|`, or the two are equal.
    IsClose {
        rtol: f64,
        atol: f64,
        equal_nan: bool,
    },
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    /// `b` where `a` is not zero, else `c`.
    Select,
}

/// The nonlinearities of neural networks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Relu,
    /// With the slope `b`.
    LeakyRelu,
    /// `c` where `a <= b`, else `a`.
    Threshold,
    /// `scale * a` above zero, and `scale * alpha * expm1(rate * a)` elsewhere.
    Elu {
        alpha: f64,
        scale: f64,
        rate: f64,
    },
    Gelu,
    GeluByTanh,
    Silu,
    Mish,
    /// `a * sigmoid(b)`.
    Gate,
    Softplus {
        beta: f64,
        threshold: f64,
    },
    LogSigmoid,
    HardSigmoid,
    HardSwish,
    /// Zero within `b` of zero, else `a`.
    HardShrink,
    /// `a`, moved towards zero by at most `b`.
    SoftShrink,
}

/// Which way a quotient is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Floor,
    Trunc,
}

/// The result of an integer division by zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByZero {
    Fault,
    Dividend,
    BySign { negative: i64, zero: i64, positive: i64 },
}

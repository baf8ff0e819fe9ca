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
    Special(Special),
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
    /// What `Ldexp` makes `a` of: a fraction whose size is from a half up to 1, and a power of 2.
    Mantissa,
    Exponent,
    /// The logarithm is rounded to the dtype, if any.
    XLogY(Option<DType>),
    LogAddExp,
    LogAddExp2,
    /// `exp(a * c - b)`, with the exponent raised to at least -1000. That changes no result, and
    /// keeps `-inf` from a device's `exp`.
    ExpBelow,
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

/// The special functions of real numbers that only the host has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Special {
    AiryAi,
    BesselJ0,
    BesselJ1,
    BesselY0,
    BesselY1,
    BesselI0,
    BesselI1,
    BesselK0,
    BesselK1,
    /// `BesselI0` times `exp(-|a|)`.
    ScaledBesselI0,
    ScaledBesselI1,
    /// `BesselK0` times `exp(a)`.
    ScaledBesselK0,
    ScaledBesselK1,
    SphericalBesselJ0,
    /// `exp(a²) * erfc(a)`.
    Erfcx,
    /// The logarithm of the normal distribution function.
    LogNdtr,
    /// The inverse of the normal distribution function.
    Ndtri,
    /// `-a * log(a)`. The logarithm is rounded to the dtype, if any.
    Entropy(Option<DType>),
    /// `a * log1p(b)`. The logarithm is rounded to the dtype, if any.
    XLog1pY(Option<DType>),
    /// The regularized incomplete gamma function of order `a`, from zero to `b`.
    LowerGamma,
    /// The same, from `b` on.
    UpperGamma,
    /// Hurwitz's: the sum of `(b + k)^-a` over every whole `k` from zero.
    Zeta,
    /// The one of degree `b`, at `a`.
    Polynomial(Polynomial),
}

/// The families of orthogonal polynomials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polynomial {
    Chebyshev(Chebyshev),
    /// For the range from 0 to 1.
    ShiftedChebyshev(Chebyshev),
    /// The physicists'.
    HermiteH,
    /// The probabilists'.
    HermiteHe,
    Laguerre,
    Legendre,
}

/// The four kinds of Chebyshev polynomials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chebyshev {
    T,
    U,
    V,
    W,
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

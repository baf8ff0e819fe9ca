//! Each elementwise function as a CUDA expression in `a`, `b` and `c`. `functions.cu` has the
//! helpers, each for every kind of number.

use crate::{Activation, Fault, Function, Rounding};

pub(super) fn of_numbers(function: Function) -> Result<&'static str, Fault> {
    Ok(match function {
        Function::Neg => "-a",
        Function::Abs => "magnitude(a)",
        Function::Sign => "sign(a)",
        Function::Angle => "angle(a)",
        Function::Imaginary => "a.im",
        Function::Reciprocal => "divide(constant<N>(1), a)",
        Function::Sqrt => "sqrt(a)",
        Function::Rsqrt => "divide(constant<N>(1), sqrt(a))",
        Function::Exp => "exp(a)",
        Function::Exp2 => "exp2(a)",
        Function::Expm1 => "expm1(a)",
        Function::Log => "log(a)",
        Function::Log2 => "log2(a)",
        Function::Log10 => "log10(a)",
        Function::Log1p => "log1p(a)",
        Function::Sin => "sin(a)",
        Function::Cos => "cos(a)",
        Function::Tan => "tan(a)",
        Function::Asin => "asin(a)",
        Function::Acos => "acos(a)",
        Function::Atan => "atan(a)",
        Function::Sinh => "sinh(a)",
        Function::Cosh => "cosh(a)",
        Function::Tanh => "tanh(a)",
        Function::Asinh => "asinh(a)",
        Function::Acosh => "acosh(a)",
        Function::Atanh => "atanh(a)",
        Function::Sinc => "a == 0 ? 1 : sin(a * N(PI)) / (a * N(PI))",
        Function::Erf => "erf(a)",
        Function::Erfc => "erfc(a)",
        Function::Erfinv => return Err(Fault::NoKernel("erfinv")),
        Function::LogGamma => "lgamma(a)",
        Function::Digamma => return Err(Fault::NoKernel("digamma")),
        Function::Polygamma(..) => return Err(Fault::NoKernel("polygamma")),
        Function::Special(_) => return Err(Fault::NoKernel("this special function")),
        Function::Sigmoid => "divide(constant<N>(1), constant<N>(1) + exp(-a))",
        Function::Logit(Some(_)) | Function::XLogY(Some(_)) => {
            return Err(Fault::NoKernel("steps in 16 bits"));
        }
        Function::Logit(None) => "logit(a < b ? b : a > c ? c : a)",
        Function::Activation(activation) => of_activation(activation),
        Function::Floor => "round_down(a)",
        Function::Ceil => "round_up(a)",
        Function::Trunc => "round_to_zero(a)",
        Function::Frac => "a - trunc(a)",
        Function::Round => "round_to_even(a)",
        Function::RoundTo { reciprocal: false } => "rint(a / b) * b",
        Function::RoundTo { reciprocal: true } => "rint(a * b) / b",
        Function::ReplaceNonFinite { .. } => {
            "is_nan(a) ? N(p.k[0]) : is_infinite(a) ? N(p.k[a > 0 ? 1 : 2]) : a"
        }
        Function::IsClose { .. } => "is_close(a, b, N(p.k[0]), N(p.k[1]), p.k[2] != 0)",
        Function::SignBit => "copysign(1.0, double(a)) < 0",
        Function::IsReal => "cast<Complex<double>>(a).im == 0",
        Function::IsNan => "is_nan(a)",
        Function::IsInf => "is_infinite(a)",
        Function::IsFinite => "!is_nan(a) && !is_infinite(a)",
        Function::Not => "is_zero(a)",
        Function::BitNot => "~a",
        Function::Add => "a + b",
        Function::Sub => "a - b",
        Function::AddScaled => "add_product(a, b, c)",
        Function::Mul => "a * b",
        Function::Div => "divide(a, b)",
        Function::Quotient(Rounding::Floor, _) => "division(a, b, true, p.by_zero, job).quotient",
        Function::Quotient(Rounding::Trunc, _) => "division(a, b, false, p.by_zero, job).quotient",
        Function::Remainder(Rounding::Floor, _) => "division(a, b, true, p.by_zero, job).remainder",
        Function::Remainder(Rounding::Trunc, _) => {
            "division(a, b, false, p.by_zero, job).remainder"
        }
        Function::Pow => "power(a, b)",
        Function::Atan2 => "atan2(a, b)",
        Function::Hypot => "hypot(a, b)",
        Function::CopySign => "copysign(a, b)",
        Function::NextAfter(_) => "next_after<Out>(a, b)",
        Function::Ldexp => "ldexp(a, int(fmin(fmax(b, N(-4096)), N(4096))))",
        Function::Mantissa | Function::Exponent => return Err(Fault::NoKernel("frexp")),
        Function::XLogY(None) => "a == 0 && !is_nan(b) ? 0 : a * log(b)",
        Function::LogAddExp => "log_add_exp(a, b)",
        Function::ExpBelow => "exp(maximum(a * c - b, N(-1000)))",
        Function::LogAddExp2 => "log_add_exp2(a, b)",
        Function::Heaviside => "a == 0 ? b : N(a > 0)",
        Function::Gcd => "gcd(a, b)",
        Function::Lcm => "gcd(a, b) == 0 ? 0 : magnitude(a / gcd(a, b) * b)",
        Function::Lerp => "fabs(c) < N(0.5) ? fma(c, b - a, a) : fma(c - 1, b - a, b)",
        Function::Cartesian => "(N{a.re, b.re})",
        Function::Polar => "(N{a.re * cos(b.re), a.re * sin(b.re)})",
        Function::Maximum => "maximum(a, b)",
        Function::Minimum => "minimum(a, b)",
        Function::MaximumNumber => "is_nan(a) || b > a ? b : a",
        Function::MinimumNumber => "is_nan(a) || b < a ? b : a",
        Function::Clamp { keep_nan: true } => "minimum(maximum(a, b), c)",
        Function::Clamp { keep_nan: false } => "minimum(is_nan(a) ? b : maximum(a, b), c)",
        Function::Equal => "a == b",
        Function::NotEqual => "!(a == b)",
        Function::Less => "a < b",
        Function::LessEqual => "a <= b",
        Function::Greater => "a > b",
        Function::GreaterEqual => "a >= b",
        Function::And => "!is_zero(a) && !is_zero(b)",
        Function::Or => "!is_zero(a) || !is_zero(b)",
        Function::Xor => "is_zero(a) != is_zero(b)",
        Function::ShiftLeft => "b < 0 || b > 63 ? 0 : i64((unsigned long long)a << b)",
        Function::ShiftRight => "a >> (b < 0 || b > 63 ? 63 : b)",
        Function::BitAnd => "a & b",
        Function::BitOr => "a | b",
        Function::BitXor => "a ^ b",
        Function::Select => SELECT,
    })
}

const SELECT: &str = "is_zero(a) ? c : b";

fn of_activation(activation: Activation) -> &'static str {
    match activation {
        Activation::Relu => "a < 0 ? 0 : a",
        Activation::LeakyRelu => "a > 0 ? a : a * b",
        Activation::Threshold => "a <= b ? c : a",
        Activation::Elu { .. } => "elu(a, N(p.k[0]), N(p.k[1]), N(p.k[2]))",
        Activation::Gelu => "a * N(0.5) * (1 + erf(a * N(0.70710678118654752)))",
        Activation::GeluByTanh => "gelu_by_tanh(a)",
        Activation::Silu => "divide(a, constant<N>(1) + exp(-a))",
        Activation::Mish => "a * tanh(log1p(exp(a)))",
        Activation::Gate => "a * (1 / (1 + exp(-b)))",
        Activation::Softplus { .. } => "softplus(a, N(p.k[0]), N(p.k[1]))",
        Activation::LogSigmoid => "fmin(a, N(0)) - log1p(exp(-fabs(a)))",
        Activation::HardSigmoid => "minimum(maximum(a + 3, N(0)), N(6)) / 6",
        Activation::HardSwish => "a * minimum(maximum(a + 3, N(0)), N(6)) / 6",
        Activation::HardShrink => "fabs(a) <= b ? 0 : a",
        Activation::SoftShrink => "fabs(a) <= b ? 0 : a - copysign(b, a)",
    }
}

/// What the expression reads as `p.k`.
pub(super) fn constants(function: Function) -> [f64; 3] {
    match function {
        Function::ReplaceNonFinite { nan, positive, negative } => [nan, positive, negative],
        Function::IsClose { rtol, atol, equal_nan } => [rtol, atol, equal_nan.into()],
        Function::Activation(Activation::Elu { alpha, scale, rate }) => [alpha, scale, rate],
        Function::Activation(Activation::Softplus { beta, threshold }) => [beta, threshold, 0.0],
        _ => [0.0; 3],
    }
}

/// The functions that only the host has for complex numbers.
pub(super) fn lacks_complex(function: Function) -> bool {
    use Function::{
        Acos, Acosh, Asin, Asinh, Atan, Atanh, Cosh, Exp2, Expm1, Lerp, Log1p, Log2, Log10,
        LogAddExp, ReplaceNonFinite, Sinc, Sinh, Tan,
    };
    matches!(function, Exp2 | Expm1 | Log2 | Log10 | Log1p | LogAddExp)
        || matches!(function, Tan | Sinh | Cosh | Sinc | Lerp | ReplaceNonFinite { .. })
        || matches!(function, Asin | Acos | Atan | Asinh | Acosh | Atanh)
}

/// An input that is absent counts as 0.
pub(super) fn of_flags(function: Function) -> &'static str {
    if function == Function::Select { SELECT } else { "a + b + c" }
}

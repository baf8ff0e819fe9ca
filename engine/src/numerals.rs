//! Numbers, as messages write them.

use crate::{DType, Scalar};

/// A number in a message.
pub(crate) fn number(value: Scalar) -> String {
    match value {
        Scalar::Bool(true) => "True".to_owned(),
        Scalar::Bool(false) => "False".to_owned(),
        Scalar::Int(value) => value.to_string(),
        Scalar::UInt(value) => value.to_string(),
        Scalar::Float(value) => as_python(format!("{value:?}")),
        Scalar::Complex(value) => format!("({}{:+}j)", value.re, value.im),
    }
}

/// A number in a message, with as many digits as `dtype` has.
pub(crate) fn element(value: Scalar, dtype: DType) -> String {
    match value {
        Scalar::Float(float) if dtype != DType::Float64 => as_python(format!("{:?}", float as f32)),
        _ => number(value),
    }
}

/// Python writes `1e-08`, which is what a user will search for.
fn as_python(mut text: String) -> String {
    if text.rfind("e-").is_some_and(|at| at + "e-8".len() == text.len()) {
        text.insert(text.len() - 1, '0');
    }
    text.to_lowercase()
}

//! Numbers, as messages write them.

use crate::{DType, Scalar};

/// A number in a message.
pub(crate) fn number(value: Scalar) -> String {
    match value {
        Scalar::Bool(true) => "True".to_owned(),
        Scalar::Bool(false) => "False".to_owned(),
        Scalar::Int(value) => value.to_string(),
        Scalar::UInt(value) => value.to_string(),
        Scalar::Float(value) => format!("{value:?}").to_lowercase(),
        Scalar::Complex(value) => format!("({}{:+}j)", value.re, value.im),
    }
}

/// A number in a message, with as many digits as `dtype` has.
pub(crate) fn element(value: Scalar, dtype: DType) -> String {
    match value {
        Scalar::Float(float) if dtype != DType::Float64 => {
            format!("{:?}", float as f32).to_lowercase()
        }
        _ => number(value),
    }
}

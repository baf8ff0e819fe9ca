//! Reading bound arguments as Rust types.

use crate::{DType, Device, MemoryFormat, Scalar, Tensor, Value};

/// A Rust type that a bound argument can be read as.
pub(crate) trait Argument<'a>: Sized {
    fn extract(value: &'a Value) -> Option<Self>;
}

macro_rules! arguments {
    ($($type:ty: $pattern:pat => $result:expr),+ $(,)?) => {$(
        impl<'a> Argument<'a> for $type {
            fn extract(value: &'a Value) -> Option<Self> {
                match value {
                    $pattern => Some($result),
                    _ => None,
                }
            }
        }
    )+};
}

arguments! {
    &'a Tensor: Value::Tensor(tensor) => tensor,
    Vec<&'a Tensor>: Value::List(items) => items.iter().filter_map(Value::as_tensor).collect(),
    Scalar: Value::Scalar(scalar) => *scalar,
    i64: Value::Scalar(scalar) => scalar.to_i64(),
    f64: Value::Scalar(scalar) => scalar.to_f64(),
    bool: Value::Scalar(scalar) => scalar.is_nonzero(),
    &'a str: Value::Str(text) => text,
    DType: Value::DType(dtype) => *dtype,
    Device: Value::Device(device) => *device,
    MemoryFormat: Value::MemoryFormat(format) => *format,
}

impl Argument<'_> for Vec<i64> {
    fn extract(value: &Value) -> Option<Self> {
        one_or_several(value)
    }
}

impl Argument<'_> for Vec<f64> {
    fn extract(value: &Value) -> Option<Self> {
        one_or_several(value)
    }
}

fn one_or_several<'a, T: Argument<'a>>(value: &'a Value) -> Option<Vec<T>> {
    match value {
        Value::List(items) => items.iter().map(T::extract).collect(),
        _ => T::extract(value).map(|only| vec![only]),
    }
}

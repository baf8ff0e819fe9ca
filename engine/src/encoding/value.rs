//! Values as JSON, with their tensors and storages listed apart.

use serde::{Deserialize, Serialize};

use crate::error::{bail, error};
use crate::names::intern;
use crate::{Complex64, DType, Device, Layout, MemoryFormat, Result, Scalar, Tensor, Value};

/// A [`Value`]. Floats are given by their bits, since JSON has no NaN.
#[derive(Clone, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variants are those of `Value`")]
pub enum EncodedValue {
    None,
    Ellipsis,
    Bool(bool),
    Int(i128),
    Float(u64),
    Complex([u64; 2]),
    Str(String),
    /// Its place in the list of tensors.
    Tensor(usize),
    /// A dtype or a memory format.
    Constant(String),
    Device(String),
    Size(Vec<usize>),
    List(Vec<EncodedValue>),
    Tuple(Vec<EncodedValue>),
    Slice(Vec<EncodedValue>),
    Fields(String, Vec<(String, EncodedValue)>),
}

/// How a tensor reads its storage.
#[derive(Serialize, Deserialize)]
pub struct View {
    /// Its place in the list of storages.
    pub(crate) storage: usize,
    dtype: String,
    shape: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
    pub(crate) device: String,
    pub(crate) flipped: bool,
}

impl View {
    pub(crate) fn of(tensor: &Tensor, storage: usize, device: Device) -> Self {
        let Layout { shape, strides, offset } = tensor.storage_layout();
        Self {
            storage,
            dtype: tensor.dtype().name().to_owned(),
            shape: shape.to_vec(),
            strides: strides.to_vec(),
            offset,
            device: device.plain().to_string(),
            flipped: tensor.storage().is_flipped(),
        }
    }

    pub(crate) fn dtype(&self) -> Result<DType> {
        DType::from_name(&self.dtype).ok_or_else(|| error!(Unsupported, "the dtype {}", self.dtype))
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::from_dims(self.shape.iter().copied().zip(self.strides.iter().copied()), self.offset)
    }
}

impl EncodedValue {
    /// `number` lists a tensor, and gives its place.
    pub(crate) fn of(value: &Value, number: &mut impl FnMut(&Tensor) -> usize) -> Result<Self> {
        let mut all = |items: &[Value]| {
            items.iter().map(|item| Self::of(item, number)).collect::<Result<_>>()
        };
        Ok(match value {
            Value::None => Self::None,
            Value::Ellipsis => Self::Ellipsis,
            Value::Scalar(Scalar::Bool(value)) => Self::Bool(*value),
            Value::Scalar(Scalar::Int(value)) => Self::Int((*value).into()),
            Value::Scalar(Scalar::UInt(value)) => Self::Int((*value).into()),
            Value::HugeInt(value) => Self::Int(*value as i128),
            Value::Scalar(Scalar::Float(value)) => Self::Float(value.to_bits()),
            Value::Scalar(Scalar::Complex(value)) => {
                Self::Complex([value.re, value.im].map(f64::to_bits))
            }
            Value::Str(text) => Self::Str(text.clone()),
            Value::Tensor(tensor) => Self::Tensor(number(tensor)),
            Value::DType(dtype) => Self::Constant(dtype.name().to_owned()),
            Value::MemoryFormat(format) => Self::Constant(format.name().to_owned()),
            Value::Device(device) => Self::Device(device.plain().to_string()),
            Value::Size(sizes) => Self::Size(sizes.to_vec()),
            Value::List(items) => Self::List(all(items)?),
            Value::Tuple(items) => Self::Tuple(all(items)?),
            Value::Slice(parts) => Self::Slice(all(&parts[..])?),
            Value::Fields(name, fields) => {
                let field = |(name, value): &(&str, Value)| {
                    Ok(((*name).to_owned(), Self::of(value, number)?))
                };
                Self::Fields((*name).to_owned(), fields.iter().map(field).collect::<Result<_>>()?)
            }
            Value::Other(class) => {
                bail!(Unsupported, "a way to send a value of type {class} to PyTorch")
            }
        })
    }

    pub(crate) fn into_value(self, tensors: &[Tensor]) -> Result<Value> {
        let all = |items: Vec<Self>| {
            items.into_iter().map(|item| item.into_value(tensors)).collect::<Result<Vec<_>>>()
        };
        let unknown = || error!(Value, "a value refers to something that does not exist");
        Ok(match self {
            Self::None => Value::None,
            Self::Ellipsis => Value::Ellipsis,
            Self::Bool(value) => value.into(),
            Self::Int(value) => {
                Scalar::integer(value).map_or(Value::HugeInt(value as f64), Value::from)
            }
            Self::Float(bits) => f64::from_bits(bits).into(),
            Self::Complex([re, im]) => {
                Scalar::Complex(Complex64::new(f64::from_bits(re), f64::from_bits(im))).into()
            }
            Self::Str(text) => Value::Str(text),
            Self::Tensor(number) => tensors.get(number).ok_or_else(unknown)?.into(),
            Self::Constant(name) => {
                let format = MemoryFormat::ALL.into_iter().find(|format| format.name() == name);
                DType::from_name(&name)
                    .map(Value::from)
                    .or(format.map(Value::from))
                    .ok_or_else(unknown)?
            }
            Self::Device(name) => name.parse::<Device>()?.into(),
            Self::Size(sizes) => Value::Size(sizes.into()),
            Self::List(items) => Value::List(all(items)?),
            Self::Tuple(items) => Value::Tuple(all(items)?),
            Self::Slice(parts) => Value::Slice(all(parts)?.try_into().map_err(|_| unknown())?),
            Self::Fields(name, fields) => {
                let field =
                    |(name, value): (String, Self)| Ok((intern(&name), value.into_value(tensors)?));
                Value::Fields(intern(&name), fields.into_iter().map(field).collect::<Result<_>>()?)
            }
        })
    }
}

use smallvec::SmallVec;

use crate::{DType, Device, Dims, MemoryFormat, Scalar, Tensor};

/// An argument or a result of an op.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// Python's `None`.
    None,
    /// A Python bool, int, float or complex.
    Scalar(Scalar),
    /// An integer beyond 64 bits, rounded. Only a float tensor's data may hold one.
    HugeInt(f64),
    /// The tensor itself, and no copy of it.
    Tensor(Tensor),
    /// A `torch.dtype`.
    DType(DType),
    /// A `torch.device`. As an argument, its name will do too.
    Device(Device),
    /// A `torch.memory_format`.
    MemoryFormat(MemoryFormat),
    /// A Python string.
    Str(String),
    /// A Python list, which is what a `Vec` converts to.
    List(Vec<Value>),
    /// A Python tuple.
    Tuple(Vec<Value>),
    /// A `torch.Size`.
    Size(Dims),
    /// One of `torch.return_types`: its name and its fields.
    Fields(&'static str, Vec<(&'static str, Value)>),
    /// Start, stop and step.
    Slice(Box<[Value; 3]>),
    /// `...` in a subscript.
    Ellipsis,
    /// Something that no op takes, as text.
    Other(String),
}

impl Value {
    /// `None` for anything but [`Self::Tensor`].
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// `None` for anything but [`Self::Scalar`], even a 0-dim tensor.
    pub fn as_scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    /// The items of any kind of sequence.
    pub fn items(&self) -> Option<Vec<Self>> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(items.clone()),
            Self::Size(sizes) => Some(sizes.iter().map(|&size| size.into()).collect()),
            Self::Fields(_, fields) => {
                Some(fields.iter().map(|(_, value)| value.clone()).collect())
            }
            _ => None,
        }
    }

    /// Calls `visit` on each tensor within, in order.
    #[inline]
    pub fn each_tensor<'a>(&'a self, visit: &mut impl FnMut(&'a Tensor)) {
        match self {
            Self::Tensor(tensor) => visit(tensor),
            Self::None | Self::Scalar(_) => {}
            _ => self.each_inner_tensor(visit),
        }
    }

    /// The tensors within, in order.
    pub(crate) fn tensors(&self) -> SmallVec<[&Tensor; 2]> {
        let mut tensors = SmallVec::new();
        self.each_tensor(&mut |tensor| tensors.push(tensor));
        tensors
    }

    fn each_inner_tensor<'a>(&'a self, mut visit: &mut dyn FnMut(&'a Tensor)) {
        match self {
            Self::List(items) | Self::Tuple(items) => {
                items.iter().for_each(|item| item.each_tensor(&mut visit))
            }
            Self::Slice(parts) => parts.iter().for_each(|part| part.each_tensor(&mut visit)),
            Self::Fields(_, fields) => {
                fields.iter().for_each(|(_, value)| value.each_tensor(&mut visit))
            }
            _ => {}
        }
    }

    /// A copy that later writes to its tensors do not reach.
    pub(crate) fn snapshot(&self) -> Self {
        self.map(&mut |value| value.as_tensor().map(|tensor| tensor.snapshot().into()))
    }

    /// A copy in which whatever holds no other values is replaced, if `change` gives something for it.
    pub(crate) fn map(&self, change: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        match self {
            Self::List(items) => Self::List(items.iter().map(|item| item.map(change)).collect()),
            Self::Tuple(items) => Self::Tuple(items.iter().map(|item| item.map(change)).collect()),
            Self::Fields(name, fields) => Self::Fields(
                name,
                fields.iter().map(|(field, value)| (*field, value.map(change))).collect(),
            ),
            Self::Slice(parts) => {
                Self::Slice(Box::new(parts.each_ref().map(|part| part.map(change))))
            }
            other => change(other).unwrap_or_else(|| other.clone()),
        }
    }

    /// The Python type, for messages.
    pub(crate) fn type_name(&self) -> &str {
        match self {
            Self::None => "None",
            Self::Scalar(Scalar::Bool(_)) => "bool",
            Self::Scalar(Scalar::Int(_) | Scalar::UInt(_)) | Self::HugeInt(_) => "int",
            Self::Scalar(Scalar::Float(_)) => "float",
            Self::Scalar(Scalar::Complex(_)) => "complex",
            Self::Tensor(_) => "Tensor",
            Self::DType(_) => "dtype",
            Self::Device(_) => "device",
            Self::MemoryFormat(_) => "memory_format",
            Self::Str(_) => "str",
            Self::List(_) => "list",
            Self::Tuple(_) | Self::Fields(..) => "tuple",
            Self::Size(_) => "Size",
            Self::Slice(_) => "slice",
            Self::Ellipsis => "ellipsis",
            Self::Other(text) => text,
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $convert:expr),+ $(,)?) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )+};
}

value_from! {
    Scalar => Self::Scalar,
    Tensor => Self::Tensor,
    DType => Self::DType,
    Device => Self::Device,
    MemoryFormat => Self::MemoryFormat,
    Dims => Self::Size,
    bool => |value| Self::Scalar(Scalar::Bool(value)),
    i64 => |value| Self::Scalar(Scalar::Int(value)),
    i32 => |value| Self::from(i64::from(value)),
    usize => |value| Self::from(value as i64),
    f64 => |value| Self::Scalar(Scalar::Float(value)),
    &Tensor => |value: &Tensor| Self::Tensor(value.clone()),
    &Value => Self::clone,
    &str => |value: &str| Self::Str(value.to_owned()),
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

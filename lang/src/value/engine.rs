//! Conversions between Python's values and the engine's.

use std::rc::Rc;

use tsr_engine::{DType, Scalar, Tensor, Value as EngineValue};

use super::{MAX_ITEMS, Tuple, TupleKind, Value};
use crate::error::{Result, raise};

/// Lists that nest deeper surely hold themselves.
const MAX_DEPTH: usize = 200;

impl Value {
    /// Converts the value to an argument of an op.
    #[inline]
    pub(crate) fn to_engine(&self) -> Result<EngineValue> {
        if let Self::Tensor(tensor) = self {
            return Ok(tensor.into());
        }
        self.to_engine_with(0, &mut |other| match other.as_array() {
            Some((tensor, true)) => Ok(tensor.values().next().into()),
            Some((tensor, false)) => Ok(tensor.into()),
            None => Ok(EngineValue::Other(other.class().to_owned())),
        })
    }

    /// Whether it is a NumPy scalar, or a sequence with one or with an array at any depth.
    pub(crate) fn holds_numpy(&self, depth: usize) -> bool {
        match self.as_array() {
            Some((_, is_scalar)) => is_scalar || depth > 0,
            None if depth == MAX_DEPTH => false,
            None => self.items().iter().flatten().any(|item| item.holds_numpy(depth + 1)),
        }
    }

    /// One of NumPy's scalars counts as a Python number beside a tensor.
    pub(crate) fn beside(&self, other: &Self) -> Option<Self> {
        let (Self::Instance(_), Self::Tensor(_)) = (self, other) else { return None };
        let (tensor, true) = self.as_array()? else { return None };
        tensor.values().next().map(Self::from)
    }

    /// The class of Python's that a NumPy scalar derives from, if any.
    pub(crate) fn python_base(&self) -> Option<&'static str> {
        let (tensor, true) = self.as_array()? else { return None };
        match tensor.dtype() {
            DType::Float64 => Some("float"),
            DType::Complex128 => Some("complex"),
            _ => None,
        }
    }

    /// Whether it is a NumPy array with dims, or a list or tuple with one among its items.
    pub(crate) fn is_or_lists_array(&self) -> bool {
        let is_array = |value: &Self| value.as_array().is_some_and(|(it, _)| it.rank() > 0);
        is_array(self) || self.items().iter().flatten().any(is_array)
    }

    /// The tensor behind one of NumPy's arrays, and whether that is a scalar.
    fn as_array(&self) -> Option<(Tensor, bool)> {
        let is_scalar = self.class() == "numpy.generic";
        let attributes =
            self.attributes().filter(|_| is_scalar || self.class() == "numpy.ndarray")?;
        Some((attributes.borrow().named("_tensor")?.tensor().ok()?.clone(), is_scalar))
    }

    /// `foreign` converts whatever the engine has no value for.
    pub(crate) fn to_engine_with(
        &self,
        depth: usize,
        foreign: &mut dyn FnMut(&Self) -> Result<EngineValue>,
    ) -> Result<EngineValue> {
        if depth > MAX_DEPTH {
            raise!(ValueError, "the sequences nest more than {MAX_DEPTH} deep");
        }
        let mut all = |items: &mut dyn Iterator<Item = &Self>| {
            super::poll_memory()?;
            items.map(|item| item.to_engine_with(depth + 1, foreign)).collect::<Result<Vec<_>>>()
        };
        Ok(match self {
            Self::None => EngineValue::None,
            Self::Ellipsis => EngineValue::Ellipsis,
            Self::Bool(value) => (*value).into(),
            Self::Int(value) if let Ok(int) = i64::try_from(*value) => int.into(),
            Self::Int(value) => EngineValue::HugeInt(*value as f64),
            Self::Float(value) => (*value).into(),
            Self::Complex(value) => Scalar::Complex(*value).into(),
            Self::Str(text) => (&**text).into(),
            Self::Tuple(tuple) => EngineValue::Tuple(all(&mut tuple.items.iter())?),
            Self::List(list) => EngineValue::List(all(&mut list.borrow().iter())?),
            Self::Range(range) if range.len() > MAX_ITEMS => {
                raise!(MemoryError, "this range is too long to list")
            }
            Self::Range(range) => EngineValue::List(
                (0..range.len()).filter_map(|nth| Some((range.get(nth)? as i64).into())).collect(),
            ),
            Self::Slice(parts) => EngineValue::Slice(
                all(&mut parts.iter())?.try_into().expect("a slice has three parts"),
            ),
            Self::Tensor(tensor) => tensor.into(),
            Self::Class("bool") => DType::Bool.into(),
            Self::Class("int") => DType::Int64.into(),
            Self::Class("float") => DType::Float64.into(),
            Self::Class("complex") => DType::Complex128.into(),
            Self::DType(dtype) => (*dtype).into(),
            Self::Device(device) => (*device).into(),
            Self::MemoryFormat(format) => (*format).into(),
            _ => foreign(self)?,
        })
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool(value) => Self::Bool(value),
            Scalar::Int(value) => Self::Int(value.into()),
            Scalar::UInt(value) => Self::Int(value.into()),
            Scalar::Float(value) => Self::Float(value),
            Scalar::Complex(value) => Self::Complex(value),
        }
    }
}

impl From<EngineValue> for Value {
    fn from(value: EngineValue) -> Self {
        let all = |items: Vec<EngineValue>| items.into_iter().map(Self::from).collect();
        let tuple = |items, kind| Self::Tuple(Rc::new(Tuple { items, kind }));
        match value {
            EngineValue::Scalar(scalar) => scalar.into(),
            EngineValue::Tensor(tensor) => Self::Tensor(tensor),
            EngineValue::DType(dtype) => Self::DType(dtype),
            EngineValue::Device(device) => Self::Device(device),
            EngineValue::MemoryFormat(format) => Self::MemoryFormat(format),
            EngineValue::Str(text) => text.into(),
            EngineValue::List(items) => Self::list(all(items)),
            EngineValue::Tuple(items) => Self::tuple(all(items)),
            EngineValue::Size(sizes) => {
                tuple(sizes.into_iter().map(Self::from).collect(), TupleKind::Size)
            }
            EngineValue::Fields(name, fields) => {
                let (names, items) = fields.into_iter().unzip();
                tuple(all(items), TupleKind::Fields(name, names))
            }
            // No op answers with anything else.
            _ => Self::None,
        }
    }
}

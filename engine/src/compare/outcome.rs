use super::{Difference, Run, Tolerance};
use crate::{ErrorKind, Result, Source, Tensor, Value};

/// How an op or a whole column ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It gave this; [`Value::None`] for code without a result.
    Value(Value),
    /// It raised a Python exception.
    Raised {
        /// Such as `RuntimeError`.
        class: String,
        /// In tsr's words, unless real PyTorch raised it.
        message: String,
    },
    /// The device's rules do not say, for this reason.
    Unknown(String),
}

/// A way in which outcomes differ, from the gravest to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Aspect {
    /// One raised and the other did not, or they failed in different ways.
    Outcome,
    /// Two tensors have different sizes, so their elements are not compared.
    Shape,
    /// Two tensors have different dtypes.
    DType,
    /// Elements or other values differ, or an element is initialized on one side only.
    Values,
    /// Two tensors report different strides.
    Layout,
}

impl Outcome {
    /// The outcome of an op, safe from later writes.
    pub(crate) fn of(result: &Result<Value>) -> Self {
        match result {
            Ok(value) => Self::Value(value.snapshot()),
            Err(error) => match error.kind().python_class() {
                Some(class) => Self::Raised { class: class.to_owned(), message: error.to_string() },
                None => Self::Unknown(error.to_string()),
            },
        }
    }

    /// A copy that later writes to its tensors do not reach.
    pub(super) fn snapshot(&self) -> Self {
        match self {
            Self::Value(value) => Self::Value(value.snapshot()),
            other => other.clone(),
        }
    }

    /// The tensors within, in order.
    pub fn tensors(&self) -> Vec<&Tensor> {
        match self {
            Self::Value(value) => value.tensors().into_vec(),
            _ => Vec::new(),
        }
    }

    pub(super) fn has_tensor(&self) -> bool {
        !self.tensors().is_empty()
    }

    /// Whether the process of real PyTorch died or hung.
    pub fn is_crash(&self) -> bool {
        matches!(self, Self::Raised { class, .. } if Some(&**class) == ErrorKind::Worker.python_class())
    }

    /// PyTorch words its errors in its own way, so where it ran, only their class counts.
    pub(super) fn differences_between(
        &self,
        runs: [&Run; 2],
        other: &Self,
        tolerance: Tolerance,
    ) -> Vec<Aspect> {
        let is_foreign = runs.iter().any(|run| run.source() == Source::Measured);
        match (self, other) {
            (Self::Raised { class, .. }, Self::Raised { class: theirs, .. })
                if is_foreign && class == theirs =>
            {
                Vec::new()
            }
            _ => self.differences(other, tolerance),
        }
    }

    pub(super) fn differences(&self, other: &Self, tolerance: Tolerance) -> Vec<Aspect> {
        let mut aspects = Vec::new();
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => compare(a, b, tolerance, &mut aspects),
            (Self::Raised { class, message }, Self::Raised { class: theirs, message: reason })
                if (class, message) == (theirs, reason) => {}
            _ => aspects.push(Aspect::Outcome),
        }
        aspects.sort();
        aspects.dedup();
        aspects
    }
}

fn compare(a: &Value, b: &Value, tolerance: Tolerance, aspects: &mut Vec<Aspect>) {
    let equal = match (a, b) {
        (Value::Tensor(a), Value::Tensor(b)) => return compare_tensors(a, b, tolerance, aspects),
        (Value::Scalar(a), Value::Scalar(b)) => {
            a.category() == b.category() && tolerance.accepts(*a, *b)
        }
        (Value::HugeInt(a), Value::HugeInt(b)) => a == b,
        (Value::DType(a), Value::DType(b)) => a == b,
        (Value::Device(a), Value::Device(b)) => a == b,
        (Value::MemoryFormat(a), Value::MemoryFormat(b)) => a == b,
        (Value::Str(a), Value::Str(b)) | (Value::Other(a), Value::Other(b)) => a == b,
        (Value::Slice(a), Value::Slice(b)) => {
            return a.iter().zip(b.iter()).for_each(|(a, b)| compare(a, b, tolerance, aspects));
        }
        (Value::None, Value::None) | (Value::Ellipsis, Value::Ellipsis) => true,
        _ => match (a.items(), b.items()) {
            (Some(a), Some(b)) if a.len() == b.len() => {
                return a.iter().zip(&b).for_each(|(a, b)| compare(a, b, tolerance, aspects));
            }
            _ => false,
        },
    };
    if !equal {
        aspects.push(Aspect::Values);
    }
}

fn compare_tensors(a: &Tensor, b: &Tensor, tolerance: Tolerance, aspects: &mut Vec<Aspect>) {
    if a.dtype() != b.dtype() {
        aspects.push(Aspect::DType);
    }
    let Some(difference) = Difference::between(a, b, tolerance) else {
        return aspects.push(Aspect::Shape);
    };
    if difference.differing + difference.one_sided > 0 {
        aspects.push(Aspect::Values);
    }
    if a.layout().strides != b.layout().strides {
        aspects.push(Aspect::Layout);
    }
}

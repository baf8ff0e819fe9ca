use super::{Difference, Run};
use crate::Tolerance;
use crate::tolerance;
use crate::{Category, ErrorKind, Result, ResultSource, Tensor, Value};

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
    /// Gradients differ, or other tensors that outlast the code.
    SideEffects,
    /// The code printed other text.
    Prints,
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
    pub(crate) fn snapshot(&self) -> Self {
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

    pub(crate) fn has_tensor(&self) -> bool {
        !self.tensors().is_empty()
    }

    /// Whether there are elements, and all were computed from ones that nobody wrote.
    pub(crate) fn is_garbage(&self) -> bool {
        let tensors = self.tensors();
        let counts = tensors.iter().flat_map(|tensor| tensor.mark_counts());
        let marked: usize = counts.filter(|(mark, _)| mark.inherited).map(|(_, count)| count).sum();
        marked > 0 && marked == tensors.iter().map(|tensor| tensor.numel()).sum::<usize>()
    }

    /// Whether the process of real PyTorch died or hung.
    pub fn is_crash(&self) -> bool {
        matches!(self, Self::Raised { class, .. } if Some(&**class) == ErrorKind::Worker.python_class())
    }

    /// PyTorch words its errors in its own way, so where it ran, only their class counts.
    pub(crate) fn differences_between(
        &self,
        runs: [&Run; 2],
        other: &Self,
        tolerance: Tolerance,
    ) -> Vec<Aspect> {
        let is_foreign = runs.iter().any(|run| run.source() == ResultSource::Measured);
        match (self, other) {
            (Self::Raised { class, .. }, Self::Raised { class: theirs, .. })
                if is_foreign && class == theirs =>
            {
                Vec::new()
            }
            _ => self.differences(other, tolerance),
        }
    }

    pub(crate) fn differences(&self, other: &Self, tolerance: Tolerance) -> Vec<Aspect> {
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

    /// The greatest distance between two of their numbers; infinite if anything else differs.
    pub(crate) fn distance(&self, other: &Self) -> f64 {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => distance(a, b),
            _ if self.differences(other, Tolerance::EXACT).is_empty() => 0.0,
            _ => f64::INFINITY,
        }
    }

    /// Whether a zero of one has the other sign in the other, which no tolerance tells apart.
    pub(crate) fn has_other_zeros(&self, other: &Self) -> bool {
        let differ = |(a, b): (&Tensor, &Tensor)| {
            let mut pairs = a.values().zip(b.values()).map(|(a, b)| (a.to_f64(), b.to_f64()));
            a.dtype().is_float()
                && a.check_visit().is_ok()
                && pairs.any(|(a, b)| a == b && a.to_bits() != b.to_bits())
        };
        self.tensors().into_iter().zip(other.tensors()).any(differ)
    }
}

fn distance(a: &Value, b: &Value) -> f64 {
    match (a, b, a.items().zip(b.items())) {
        (Value::Tensor(a), Value::Tensor(b), _) => {
            match Difference::between(a, b, Tolerance::EXACT) {
                Some(difference) if difference.one_sided == 0 => {
                    difference.worst.map_or(0.0, |worst| worst.absolute)
                }
                _ => f64::INFINITY,
            }
        }
        (Value::Scalar(a), Value::Scalar(b), _) if a.category() != Category::Bool => {
            tolerance::distance(*a, *b)
        }
        (.., Some((a, b))) if a.len() == b.len() => {
            a.iter().zip(&b).map(|(a, b)| distance(a, b)).fold(0.0, f64::max)
        }
        _ => {
            let mut aspects = Vec::new();
            compare(a, b, Tolerance::EXACT, &mut aspects);
            if aspects.is_empty() { 0.0 } else { f64::INFINITY }
        }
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

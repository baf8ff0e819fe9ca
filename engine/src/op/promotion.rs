//! The common dtype of a call's operands, and the reason for it.

use std::fmt;

use crate::dtypes::{default_for, promote};
use crate::{Category, DType, Value};

/// How tensors and Python numbers find their common dtype. Tensors with dims outrank 0-dim tensors,
/// which outrank numbers; a lower rank counts only if it is a higher kind of number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Promotion {
    /// For each rank from the lowest: the dtype of its first operand, and the last that differs.
    given: [Option<(DType, DType)>; 3],
    pub result: DType,
}

impl Promotion {
    pub(crate) fn of<'a>(operands: impl IntoIterator<Item = &'a Value>, float: DType) -> Self {
        let (mut given, mut ranks) = ([None; 3], [None; 3]);
        for operand in operands {
            let (rank, dtype) = match operand {
                Value::Scalar(scalar) => (0, default_for(scalar.category(), float)),
                Value::Tensor(tensor) => (if tensor.rank() == 0 { 1 } else { 2 }, tensor.dtype()),
                _ => continue,
            };
            let (first, other) = given[rank].get_or_insert((dtype, dtype));
            if dtype != *first {
                *other = dtype;
            }
            ranks[rank] = Some(ranks[rank].map_or(dtype, |known| promote(known, dtype)));
        }
        let combine = |lower: DType, higher: DType| match (lower.category(), higher.category()) {
            (Category::Complex, Category::Float) => higher.to_complex(),
            (low, high) if low > high => lower,
            _ => higher,
        };
        Self { given, result: ranks.into_iter().flatten().reduce(combine).unwrap_or(float) }
    }

    /// Whether there was anything to decide.
    pub(crate) fn is_needed(&self) -> bool {
        self.given.iter().flatten().any(|&pair| pair != (self.result, self.result))
    }
}

impl fmt::Display for Promotion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranks = self.given.iter().enumerate().rev();
        let mut highest: Option<(String, DType)> = None;
        let mut clauses = Vec::new();
        for (rank, (a, b)) in ranks.filter_map(|(rank, pair)| Some((rank, (*pair)?))) {
            let dtype = promote(a, b);
            clauses.extend((a != b && rank > 0).then(|| format!("{a} and {b} meet in {dtype}")));
            let own = match (rank, dtype.category()) {
                (0, Category::Bool) => "a Python bool".to_owned(),
                (0, Category::Integer) => "a Python int".to_owned(),
                (0, Category::Float) => "a Python float".to_owned(),
                (0, Category::Complex) => "a Python complex".to_owned(),
                (1, _) => format!("a 0-dim tensor of {dtype}"),
                _ => format!("a tensor of {dtype}"),
            };
            match &highest {
                Some((other, theirs)) if dtype.category() > theirs.category() => {
                    clauses.push(format!("{own} is a higher kind of number than {other}"));
                    highest = Some((own, dtype));
                }
                Some((other, _)) => clauses.push(format!("{own} does not widen {other}")),
                None => highest = Some((own, dtype)),
            }
        }
        write!(f, "{}: {}", self.result, clauses.join("; "))
    }
}

//! Why two columns differ, as `diagnose/` finds it.

use std::fmt;

use super::Difference;
use crate::{Tensor, Tolerance};

/// Why one op gives different results in two columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The op agrees on equal inputs, and has only magnified differences within the tolerance.
    Inherited,
    /// Both results are within ordinary rounding of the float64 one.
    Rounding,
    /// The two accumulate in different dtypes, or one sum stalls or cancels.
    Accumulator,
    /// The results' strides differ, or their values follow from the operands' strides.
    Layout,
    /// One device refuses what the other takes.
    Validation,
    /// An unwritten element, an overlap, a lossy cast or an integer division by zero decides.
    UndefinedBehaviour,
    /// The process of real PyTorch died or hung.
    Crash,
    /// The devices follow different rules for the op, which each of them cites.
    Rule,
    /// Both results are right, and differ in signs, phases or an order that PyTorch leaves open.
    OpenChoice,
    /// None of the other causes fits.
    Unexplained,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Inherited => "inherited",
            Self::Rounding => "rounding",
            Self::Accumulator => "accumulator",
            Self::Layout => "layout",
            Self::Validation => "validation",
            Self::UndefinedBehaviour => "undefined behaviour",
            Self::Crash => "crash",
            Self::Rule => "rule",
            Self::OpenChoice => "open choice",
            Self::Unexplained => "unexplained",
        })
    }
}

/// What [`Context::diagnose`](crate::Context::diagnose) found by running a column's first differing op again.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The first explanation that fits.
    pub cause: Cause,
    /// What the op gives on the reference's inputs: on the reference, in this column, and in
    /// float64 on the CPU. Only for float results that differ there.
    pub results: Option<[Tensor; 3]>,
}

impl Diagnosis {
    /// The greatest distance from the float64 result: of the reference, and of this column.
    pub fn errors(&self) -> Option<[f64; 2]> {
        let [ours, theirs, exact] = self.results.as_ref()?;
        let error = |result: &Tensor| {
            let difference = Difference::between(result, exact, Tolerance::EXACT);
            difference.and_then(|difference| difference.worst).map_or(0.0, |worst| worst.absolute)
        };
        Some([error(ours), error(theirs)])
    }
}

//! Loss functions.

pub(super) mod classes;
pub(super) mod elementwise;
pub(super) mod labels;
pub(super) mod likelihoods;
pub(super) mod margins;

use crate::device::rules::BadIndex;
use crate::error::bail;
use crate::op::Call;
use crate::op::term::Term;
use crate::{Context, Error, ErrorKind, Result, Scalar, Tensor, op};

/// What becomes of the loss of each element.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduction {
    None,
    Mean,
    Sum,
}

impl Reduction {
    fn of(call: &Call) -> Result<Self> {
        Self::named(Self::requested(call))
    }

    /// The deprecated `size_average` and `reduce` overrule `reduction`.
    fn requested(call: &Call) -> &str {
        match (call.optional("size_average"), call.optional("reduce")) {
            (None, None) => call.get("reduction"),
            (_, Some(false)) => "none",
            (Some(false), _) => "sum",
            _ => "mean",
        }
    }

    fn named(name: &str) -> Result<Self> {
        match name {
            "none" => Ok(Self::None),
            "mean" | "elementwise_mean" => Ok(Self::Mean),
            "sum" => Ok(Self::Sum),
            _ => bail!(Value, "reduction is 'none', 'mean' or 'sum', not '{name}'"),
        }
    }

    fn apply(self, losses: &Term) -> Term {
        match self {
            Self::None => losses.clone(),
            Self::Mean => losses.then(op!(mean)),
            Self::Sum => losses.then(op!(sum)),
        }
    }

    /// As [`Self::apply`], where a mean divides by the total of `weights`.
    fn apply_weighted(self, losses: &Term, weights: &Term) -> Term {
        match self {
            Self::Mean => losses.then(op!(sum)) / weights.then(op!(sum)),
            _ => self.apply(losses),
        }
    }
}

/// Whether `complain` accepts every element. Most devices fail on one that it does not.
fn check_elements(
    cx: &mut Context,
    call: &Call,
    tensor: &Tensor,
    complain: impl Fn(Scalar) -> Option<Error>,
) -> Result<bool> {
    let Some(error) = cx.initialized_elements(tensor)?.find_map(complain) else {
        return Ok(true);
    };
    match call.consult(|rules| &rules.bad_loss_input) {
        Some(BadIndex::Tolerated) => Ok(false),
        Some(BadIndex::Raises) => Err(error),
        Some(BadIndex::Fatal) => {
            let citation = &call.device.rules().bad_loss_input.citation;
            bail!(Runtime, "{error}; {}", call.device.refusal(ErrorKind::Runtime, citation))
        }
        None => Err(call.device.unknown(&format!("what happens when {error}"))),
    }
}

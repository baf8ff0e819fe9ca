//! What tsr does not know of a device's kernels, and trials that show how much it matters.
//!
//! While a column of a comparison runs, each kernel that may give other bits on the real device is
//! put on record. The code then runs again, with the results of those kernels moved as far as the
//! device's might lie, as in stochastic arithmetic. `compare/estimate.rs` measures the effect.

mod bases;
mod elements;
mod exactness;
mod knowledge;
mod launch;
mod overlap;
mod races;
mod rounding;
mod unknown;
mod unspecified;

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use foldhash::quality::FixedState;
pub(crate) use launch::Caller;
pub(crate) use overlap::may_overlap;

use crate::error::ensure;
use crate::{Place, Result};

/// How little is known of an op's result, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum UncertaintyKind {
    /// The last bits of a function, or of the steps of a formula.
    LastBits,
    /// The order of additions, which a library may choose by shapes and strides.
    Order,
    /// The device itself varies between runs.
    RunToRun,
    /// Kernels tend to differ on these inputs, and no rule says what this one does.
    Unspecified,
    /// The model has no value at all for some elements.
    Unknown,
}

impl UncertaintyKind {
    /// Whether trials can tell how far the results may move, and not only whether they do.
    pub fn is_bounded(self) -> bool {
        self <= Self::RunToRun
    }
}

/// One thing that tsr does not know of one op on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uncertainty {
    /// The op that the code called, or the autograd node that ran.
    pub op: Rc<str>,
    /// The line that called it.
    pub place: Option<Place>,
    /// How grave it is.
    pub kind: UncertaintyKind,
    /// What is not known, such as `the order of additions`.
    pub what: String,
}

impl Uncertainty {
    fn is_like(&self, other: &Self) -> bool {
        (&self.op, &self.place, self.kind) == (&other.op, &other.place, other.kind)
    }
}

/// The op and its place.
impl fmt::Display for Uncertainty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.op)?;
        self.place.as_ref().map_or(Ok(()), |place| write!(f, " at {place}"))
    }
}

/// Another run of a column, in which some uncertain results are changed.
#[derive(Clone, Debug)]
pub struct Trial {
    number: usize,
    /// The uncertainties of the first run that this one plays out.
    varied: Rc<[Uncertainty]>,
    /// A loop that waits for a result to settle may never end once its last bits move.
    max_ops: usize,
}

impl Trial {
    /// The number of the trial in which each result is the float64 one, rounded. There, results
    /// that are equal in exact arithmetic come out equal. Only rounding has this trial.
    const CORRECTLY_ROUNDED: usize = 4;

    /// `op_count` is that of the first run.
    pub(crate) fn all(varied: Vec<Uncertainty>, op_count: usize) -> impl Iterator<Item = Self> {
        let count = varied
            .first()
            .map_or(0, |it| Self::CORRECTLY_ROUNDED + usize::from(it.kind.is_bounded()));
        let (varied, max_ops): (Rc<[_]>, _) = (varied.into(), 4 * op_count + 1000);
        (0..count).map(move |number| Self { number, varied: Rc::clone(&varied), max_ops })
    }

    /// The same trial, of one uncertainty alone.
    pub(crate) fn only(&self, uncertainty: &Uncertainty) -> Self {
        Self { varied: [uncertainty.clone()].into(), ..self.clone() }
    }
}

/// The uncertainties of the column under way.
#[derive(Default)]
pub(crate) struct Uncertainties {
    pub found: Vec<Uncertainty>,
    /// A hash of the layouts that uncertain kernels met. One library gives the same bits twice
    /// only if these are the same.
    pub layouts: u64,
    trial: Option<Trial>,
    /// How many kernels of the current op have rounded.
    roundings: usize,
    /// Whether the current ops together stand for one backward kernel of PyTorch's.
    is_in_derivative: bool,
    /// Whether that kernel adds atomically on a GPU.
    is_atomic: bool,
    /// How many atomic kernels have run, so that no two get the same order.
    races: usize,
}

impl Uncertainties {
    /// `count` ops have run before it.
    pub(crate) fn start_op(&mut self, count: usize) -> Result<()> {
        let is_endless = self.trial.as_ref().is_some_and(|trial| count > trial.max_ops);
        ensure!(!is_endless, Unknown, "it is not known whether the code ends");
        if !self.is_in_derivative {
            self.roundings = 0;
        }
        Ok(())
    }

    /// Makes the column one of the trials of its first run.
    pub(crate) fn start_trial(&mut self, trial: &Trial) {
        self.trial = Some(trial.clone());
    }

    pub(crate) fn is_trial(&self) -> bool {
        self.trial.is_some()
    }

    /// The next ops are a derivative's formula, which PyTorch may have in one kernel.
    pub(crate) fn start_derivative(&mut self, is_atomic: bool) {
        (self.is_in_derivative, self.is_atomic, self.roundings) = (true, is_atomic, 0);
    }

    pub(crate) fn finish_derivative(&mut self) {
        (self.is_in_derivative, self.is_atomic, self.roundings) = (false, false, 0);
    }

    fn is_noted(&self, uncertainty: &Uncertainty) -> bool {
        self.found.iter().any(|known| known.is_like(uncertainty))
    }

    fn note(&mut self, uncertainty: Uncertainty) {
        if !self.is_noted(&uncertainty) {
            self.found.push(uncertainty);
        }
    }

    /// The number of the trial under way, if it plays out this uncertainty.
    fn trial_of(&self, uncertainty: &Uncertainty) -> Option<usize> {
        let trial = self.trial.as_ref()?;
        trial.varied.iter().any(|varied| varied.is_like(uncertainty)).then_some(trial.number)
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

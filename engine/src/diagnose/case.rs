//! A difference cut down to one op, on the smallest inputs that still show it.

use std::rc::Rc;

use super::{contiguous, unchanged};
use crate::Tolerance;
use crate::compare::variation::{laid_out, packed, refilled};
use crate::compare::{Aspect, Comparison, Outcome, Replay};
use crate::{Args, Column, Context, Device, Dims, Entry, Layout, Result, Scalar, Tensor};

/// How often the op may be run on both sides, to find smaller inputs.
const MAX_TRIALS: usize = 400;

/// The tensor and the dim to narrow, or else every dim of that size; the size; and the new one.
type Reduction = (Option<(usize, usize)>, usize, usize);

/// One call that gives different results on two sides.
#[derive(Clone, Debug)]
pub struct Case {
    /// The arguments of the first, with the settings of each side.
    calls: [Replay; 2],
    /// Where the arguments were made.
    from: Device,
    /// The two sides. They are the same column if the case is about layout.
    pub columns: [Column; 2],
    /// Whether the first side gets contiguous copies of the tensors.
    pub is_about_layout: bool,
    /// Within which the sides' values count as the same.
    pub tolerance: Tolerance,
    /// The gravest way in which the sides differ.
    pub aspect: Aspect,
}

impl Comparison {
    /// The calls that may show the first difference by themselves, the most telling first.
    pub fn cases(&self) -> Vec<Case> {
        let mut cases = self.cases_within_tolerance();
        if self.tolerance() != Tolerance::EXACT {
            cases
                .extend(Self::new(self.runs().to_vec(), Tolerance::EXACT).cases_within_tolerance());
        }
        cases
    }

    fn cases_within_tolerance(&self) -> Vec<Case> {
        let found =
            (0..self.runs().len()).filter_map(|nth| self.divergence(nth)).find_map(|divergence| {
                let calls = [
                    divergence.reference_step?.replay.as_ref()?,
                    divergence.step?.replay.as_ref()?,
                ];
                Some((
                    [&self.reference()?.column, &divergence.run.column],
                    calls,
                    divergence.aspect?,
                ))
            });
        let Some((columns, calls, aspect)) = found else { return Vec::new() };
        let case = |given: usize, sides: [usize; 2]| Case {
            calls: sides.map(|side| calls[given].with_settings_of(calls[side])),
            from: columns[given].device(),
            columns: sides.map(|side| columns[side].clone()),
            is_about_layout: sides[0] == sides[1],
            tolerance: self.tolerance(),
            aspect,
        };
        let mut cases = vec![case(0, [0, 1]), case(1, [0, 1])];
        if aspect != Aspect::Layout {
            cases.splice(..0, [case(1, [1, 1]), case(0, [0, 0])]);
        }
        cases
    }
}

impl Case {
    /// The op that both sides call.
    pub fn op(&self) -> Entry {
        self.calls[0].entry
    }

    /// The arguments for both sides, before any is made contiguous.
    pub fn args(&self) -> &Args {
        &self.calls[0].args
    }

    fn with_tensors(&self, change: impl Fn(usize, &Tensor) -> Result<Tensor>) -> Result<Self> {
        let old = self.calls[0].tensors();
        let new = old.iter().enumerate().map(|(nth, tensor)| change(nth, tensor));
        let mut new = new.collect::<Result<Vec<_>>>()?.into_iter();
        let args = Rc::new(
            self.args()
                .map(&mut |value| value.as_tensor().and_then(|_| new.next()).map(Into::into)),
        );
        let calls = self.calls.clone().map(|call| Replay { args: Rc::clone(&args), ..call });
        Ok(Self { calls, ..self.clone() })
    }

    /// `size` gives the new size of a dim, from the numbers of the tensor and the dim, and its size.
    fn narrowed(&self, size: impl Fn(usize, usize, usize) -> usize) -> Result<Self> {
        self.with_tensors(|nth, tensor| {
            let old = tensor.storage_layout();
            let shape: Dims =
                old.shape.iter().enumerate().map(|(dim, &old)| size(nth, dim, old)).collect();
            let (new, kept) = (packed(&old, &shape), Layout { shape, ..old });
            Tensor::new(
                laid_out(&tensor.storage(), &kept, &new, tensor.dtype())?,
                new,
                tensor.device(),
            )
        })
    }

    /// The ways to make it smaller, the boldest first. Dims of one size usually belong together.
    fn reductions(&self) -> Vec<Reduction> {
        let tensors = self.calls[0].tensors();
        let dims = tensors.iter().enumerate().flat_map(|(nth, tensor)| {
            tensor.shape().into_iter().enumerate().map(move |(dim, size)| (Some((nth, dim)), size))
        });
        let mut together = Vec::from_iter(dims.clone().map(|(_, size)| (None, size)));
        together.sort_by(|a, b| b.cmp(a));
        together.dedup();
        let smaller = |(which, size): (_, usize)| {
            let mut sizes = vec![1, 2];
            sizes.extend([2, 8, 64, 512].map(|parts| size - size.div_ceil(parts)));
            sizes.retain(|new| (1..size).contains(new));
            sizes.sort_unstable();
            sizes.dedup();
            sizes.into_iter().map(move |new| (which, size, new))
        };
        together.into_iter().chain(dims).flat_map(smaller).collect()
    }
}

impl Context {
    /// What the two sides of a case give, if they differ as they did at first.
    pub fn try_case(&mut self, case: &Case) -> Result<Option<[Outcome; 2]>> {
        let change = if case.is_about_layout { contiguous } else { unchanged };
        let first = self.replay(&case.calls[0], case.from, &case.columns[0], change)?;
        let second = self.replay(&case.calls[1], case.from, &case.columns[1], unchanged)?;
        let differences =
            first.outcome.differences_between([&first, &second], &second.outcome, case.tolerance);
        let is_known =
            [&first, &second].iter().all(|run| !matches!(run.outcome, Outcome::Unknown(_)));
        Ok((is_known && differences.first() == Some(&case.aspect))
            .then_some([first.outcome, second.outcome]))
    }

    /// The case on inputs that are as small and as plain as will still show it.
    pub fn shrink(&mut self, mut case: Case) -> Result<Case> {
        // Each trial of a crash or a hang costs a new process.
        let crashes = self.try_case(&case)?.is_some_and(|both| both.iter().any(Outcome::is_crash));
        let mut trials = 0..if crashes { 2 } else { MAX_TRIALS };
        let mut adopt = |case: &mut Case, smaller: Case| {
            let shows = trials.next().is_some() && self.try_case(&smaller)?.is_some();
            Ok::<_, crate::Error>(shows.then(|| *case = smaller).is_some())
        };
        let packed = case.narrowed(|_, _, size| size)?;
        adopt(&mut case, packed)?;
        'smaller: loop {
            for (which, old, new) in case.reductions() {
                let is_meant =
                    |nth, dim, size| size == old && which.is_none_or(|it| it == (nth, dim));
                let smaller = case
                    .narrowed(|nth, dim, size| if is_meant(nth, dim, size) { new } else { size })?;
                if adopt(&mut case, smaller)? {
                    continue 'smaller;
                }
            }
            break;
        }
        let fills: [fn(usize) -> Scalar; 2] = [|_| Scalar::Int(1), |cell| Scalar::Int(cell as i64)];
        for chosen in 0..case.calls[0].tensors().len() {
            for fill in fills {
                let plainer = case.with_tensors(|nth, it| {
                    if nth == chosen { refilled(it, fill) } else { Ok(it.clone()) }
                })?;
                if adopt(&mut case, plainer)? {
                    break;
                }
            }
        }
        Ok(case)
    }
}

//! Which steps of two runs belong together, and where the two first differ.

use super::{Aspect, Outcome, Run, Step};
use crate::Tolerance;

/// The numbers of a step in each of two runs.
pub(super) type Pair = [usize; 2];

pub(super) struct Alignment {
    /// The steps that call the same op from the same line.
    pub pairs: Vec<Pair>,
    /// Where the two take other paths, if they do.
    pub fork: Option<Pair>,
}

impl Run {
    pub(super) fn align(&self, other: &Self) -> Alignment {
        let (mut pairs, [mut ours, mut theirs]) = (Vec::new(), [0, 0]);
        let after_backward = |steps: &[Step], from: usize| {
            from + steps[from..].iter().take_while(|step| step.is_in_backward).count()
        };
        let fork = loop {
            match [self.steps.get(ours), other.steps.get(theirs)] {
                [None, None] | [_, Some(Step { outcome: Outcome::Unknown(_), .. })] => break None,
                [None, _] | [_, None] if self.truncated || other.truncated => break None,
                [Some(a), Some(b)] if a.is_same_call(b) => {
                    pairs.push([ours, theirs]);
                    (ours, theirs) = (ours + 1, theirs + 1);
                }
                // The formula of a derivative may have other steps on another device. The rest of
                // that pass is judged by its gradients.
                steps if steps.iter().flatten().any(|step| step.is_in_backward) => {
                    ours = after_backward(&self.steps, ours);
                    theirs = after_backward(&other.steps, theirs);
                }
                _ => break Some([ours, theirs]),
            }
        };
        Alignment { pairs, fork }
    }

    /// The first steps that differ, and how, if they call the same op. Strides that differ without
    /// consequence must not hide a wrong value, so they count only if nothing graver follows.
    pub(super) fn divergence(
        &self,
        other: &Self,
        tolerance: Tolerance,
    ) -> Option<(Pair, Option<Aspect>)> {
        let Alignment { pairs, fork } = self.align(other);
        let mut in_layout = None;
        for pair in pairs {
            let (ours, theirs) = (&self.steps[pair[0]].outcome, &other.steps[pair[1]].outcome);
            match ours.differences_between([self, other], theirs, tolerance).first() {
                // What a query answers follows from an earlier layout, if one differed.
                Some(Aspect::Values) if !theirs.has_tensor() && in_layout.is_some() => {}
                Some(Aspect::Layout) => {
                    in_layout = in_layout.or(Some((pair, Some(Aspect::Layout))))
                }
                Some(&aspect) => return Some((pair, Some(aspect))),
                None => {}
            }
        }
        in_layout.or(fork.map(|fork| (fork, None)))
    }
}

//! How the error against a reference grows through a run. In another precision or on another
//! machine every op differs a little, so the first difference says nothing, and the growth does.

use std::rc::Rc;

use crate::Place;

/// No result is more than wholly wrong, so a greater error counts as this when growth is weighed.
const WHOLLY_WRONG: f64 = 1.0;

/// One op of the run that is held to the reference.
#[derive(Clone, Debug)]
pub struct DriftStep {
    /// Its name.
    pub op: Rc<str>,
    /// The line that called it.
    pub place: Option<Place>,
    /// The layer, such as `blocks.3.out (Linear)`.
    pub module: Option<Rc<str>>,
    /// The norm of the difference over the norm of the reference's result. It is infinite if only
    /// one of them has NaN or inf, and `None` if the reference has no such op.
    pub error: Option<f64>,
    /// The earlier steps whose results it took.
    pub operands: Vec<usize>,
}

/// The errors of a run's steps, with what each inherited apart from what it added.
#[derive(Clone, Debug, Default)]
pub struct Drift {
    steps: Vec<DriftStep>,
    /// That of each step. One without a counterpart only passes on what it inherits.
    errors: Vec<f64>,
}

/// Steps that follow each other within one layer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerDrift {
    /// `None` outside any layer.
    pub module: Option<Rc<str>>,
    /// The step that adds most error.
    pub step: usize,
    /// The error of that step's worst operand.
    pub inherited: f64,
    /// The error of that step's result.
    pub error: f64,
}

impl Drift {
    /// Adds the next step, and gives its number.
    pub fn push(&mut self, mut step: DriftStep) -> usize {
        let (nth, error) = (self.steps.len(), step.error);
        step.operands.retain(|&operand| operand < nth);
        self.steps.push(step);
        self.errors.push(error.unwrap_or_else(|| self.inherited(nth)));
        nth
    }

    /// In the order of the run.
    pub fn steps(&self) -> &[DriftStep] {
        &self.steps
    }

    /// The error of the `nth` step's result.
    pub fn error(&self, nth: usize) -> f64 {
        self.errors[nth]
    }

    /// The error of its worst operand.
    pub fn inherited(&self, nth: usize) -> f64 {
        self.worst(&self.steps[nth].operands).map_or(0.0, |worst| self.errors[worst])
    }

    /// How much error the `nth` step adds. The first NaN or inf outweighs any finite error.
    pub fn growth(&self, nth: usize) -> f64 {
        let weight = |error: f64| if error.is_finite() { error.min(WHOLLY_WRONG) } else { 4.0 };
        (weight(self.errors[nth]) - weight(self.inherited(nth))).max(0.0)
    }

    /// The step at which the error grows most, on its way to the worst of `results`. An error that
    /// is masked, or that only a tiny tensor beside the way has, is no origin.
    pub fn origin(&self, results: &[usize]) -> Option<usize> {
        let earlier = |&nth: &usize| self.worst(&self.steps[nth].operands);
        let way = Vec::from_iter(std::iter::successors(self.worst(results), earlier));
        let most = way.iter().map(|&nth| self.growth(nth)).fold(0.0, f64::max);
        // A later op that cancels may well blow up again what an earlier one has ruined.
        way.into_iter().rev().find(|&nth| most > 0.0 && self.growth(nth) >= most / 2.0)
    }

    /// In the order of the run.
    pub fn layers(&self) -> Vec<LayerDrift> {
        let numbers = Vec::from_iter(0..self.steps.len());
        let layers = numbers.chunk_by(|&a, &b| self.steps[a].module == self.steps[b].module);
        let layer = |steps: &[usize]| {
            let step =
                *steps.iter().max_by(|&&a, &&b| self.growth(a).total_cmp(&self.growth(b)))?;
            let module = self.steps[step].module.clone();
            Some(LayerDrift {
                module,
                step,
                inherited: self.inherited(step),
                error: self.errors[step],
            })
        };
        layers.filter_map(layer).collect()
    }

    fn worst(&self, steps: &[usize]) -> Option<usize> {
        let known = steps.iter().copied().filter(|&nth| nth < self.errors.len());
        known.max_by(|&a, &b| self.errors[a].total_cmp(&self.errors[b]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drift(steps: &[(Option<f64>, &[usize])]) -> Drift {
        let mut drift = Drift::default();
        for &(error, operands) in steps {
            let (op, operands) = ("op".into(), operands.to_vec());
            drift.push(DriftStep { op, place: None, module: None, error, operands });
        }
        drift
    }

    #[test]
    fn the_origin_lies_on_the_way_to_the_result() {
        let steps: [(_, &[usize]); 5] = [
            (Some(0.001), &[]),
            (Some(0.9), &[0]),
            (None, &[0]),
            (Some(0.2), &[2]),
            (Some(0.21), &[0, 3]),
        ];
        assert_eq!(drift(&steps).origin(&[4]), Some(3));
        assert_eq!(drift(&steps).inherited(3), 0.001);
    }

    #[test]
    fn the_first_infinity_outweighs_any_finite_error() {
        let bad = Some(f64::INFINITY);
        assert_eq!(drift(&[(Some(5.0), &[]), (bad, &[0]), (bad, &[1])]).origin(&[2]), Some(1));
        assert_eq!(drift(&[(Some(0.0), &[])]).origin(&[0]), None);
    }
}

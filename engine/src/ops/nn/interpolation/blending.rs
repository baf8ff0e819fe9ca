//! The weights of linear, cubic and Lanczos resampling.

use std::f64::consts::PI;

use tsr_kernels::Tap;

use super::{Axis, round_to};
use crate::op::Call;
use crate::{DType, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Curve {
    Linear,
    Cubic,
    Lanczos,
}

#[derive(Clone, Copy)]
pub(super) struct Filter {
    pub curve: Curve,
    pub align_corners: bool,
    pub antialias: bool,
}

impl Filter {
    /// For each axis, what each of its output indices reads.
    pub(super) fn taps(
        self,
        call: &Call,
        axes: &[Axis],
        precision: DType,
    ) -> Result<Vec<Vec<Vec<Tap>>>> {
        let is_linear = self.curve == Curve::Linear;
        let is_bilinear = is_linear && !self.antialias && axes.len() == 2;
        let uses_scale = !is_bilinear || call.rule(|rules| &rules.bilinear_uses_scale)?;
        if uses_scale
            && (self.antialias || is_linear)
            && axes.iter().any(Axis::is_scaled_to_same_size)
        {
            call.follow(|rules| &rules.same_size_resampling);
        }
        let along = |&axis: &Axis| {
            let axis = Axis { scale: axis.scale.filter(|_| uses_scale), ..axis };
            (0..axis.to).map(|at| self.taps_at(axis, at, precision)).collect()
        };
        Ok(axes.iter().map(along).collect())
    }

    fn taps_at(self, axis: Axis, at: usize, precision: DType) -> Vec<Tap> {
        let position = self.position(axis, at, precision);
        match self {
            Self { antialias: true, .. } => self.widened(axis, at, precision),
            Self { curve: Curve::Cubic, .. } => cubic(axis, position),
            _ if axis.to == axis.from => linear(axis, at as f64),
            _ => linear(axis, position.max(0.0)),
        }
    }

    /// Input elements per output element.
    fn step(self, axis: Axis, precision: DType) -> f64 {
        match self.align_corners {
            true if axis.to == 1 => 0.0,
            true => round_to(precision, (axis.from - 1) as f64 / (axis.to - 1) as f64),
            false => axis.ratio(precision),
        }
    }

    /// Where the centre of an output element falls, in input indices.
    fn position(self, axis: Axis, at: usize, precision: DType) -> f64 {
        let shift = if self.align_corners { 0.0 } else { 0.5 };
        round_to(precision, self.step(axis, precision).mul_add(at as f64 + shift, -shift))
    }

    /// The filter stretched over all that an output element stands for, as Pillow has it.
    fn widened(self, axis: Axis, at: usize, precision: DType) -> Vec<Tap> {
        if axis.to == axis.from {
            return vec![Tap { source: at, weight: 1.0 }];
        }
        let step = self.step(axis, precision);
        let (centre, stretch) = (round_to(precision, step * (at as f64 + 0.5)), step.max(1.0));
        let reach = match self.curve {
            Curve::Linear => stretch,
            Curve::Cubic => 2.0 * stretch,
            Curve::Lanczos => 3.0 * stretch,
        };
        let covered =
            (centre - reach + 0.5) as usize..axis.from.min((centre + reach + 0.5) as usize);
        let weight = |source: usize| {
            let distance = ((source as f64 - centre + 0.5) / stretch).abs();
            match self.curve {
                Curve::Linear => (1.0 - distance).max(0.0),
                Curve::Cubic => keys(-0.5, distance),
                Curve::Lanczos => lanczos(distance),
            }
        };
        let total: f64 = covered.clone().map(weight).sum();
        let total = if total == 0.0 { 1.0 } else { total };
        covered.map(|source| Tap { source, weight: weight(source) / total }).collect()
    }
}

/// The input index at or before `position`, and the fraction of the way to the next.
fn split(axis: Axis, position: f64) -> (f64, f64) {
    let index = position.floor().min((axis.from - 1) as f64);
    (index, (position - index).clamp(0.0, 1.0))
}

fn tap(axis: Axis, index: f64, weight: f64) -> Tap {
    Tap { source: (index as usize).min(axis.from - 1), weight }
}

fn linear(axis: Axis, position: f64) -> Vec<Tap> {
    let (index, fraction) = split(axis, position);
    let next = if axis.to == axis.from { index } else { index + 1.0 };
    vec![tap(axis, index, 1.0 - fraction), tap(axis, next, fraction)]
}

fn cubic(axis: Axis, position: f64) -> Vec<Tap> {
    let (index, fraction) = split(axis, position);
    [-1.0, 0.0, 1.0, 2.0]
        .map(|step: f64| tap(axis, index + step, keys(-0.75, (step - fraction).abs())))
        .into()
}

/// The weight that Keys' cubic convolution, with the parameter `a`, gives to a distance of `x`.
fn keys(a: f64, x: f64) -> f64 {
    match x {
        ..=1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        ..2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
        _ => 0.0,
    }
}

/// The sinc function, within the central lobe of one that is three times as wide.
fn lanczos(x: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    if x < 3.0 { sinc(x) * sinc(x / 3.0) } else { 0.0 }
}

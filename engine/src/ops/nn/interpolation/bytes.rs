//! Resampling of uint8 images, which is in fixed point and rounds after each dim.

use tsr_kernels::{Function, Kernel, Tap};

use super::Axis;
use crate::op::Call;
use crate::op::plan::{Compute, KernelInput};
use crate::{DType, Layout, MemoryFormat, Result};

/// It holds every total exactly.
pub(super) const EXACT: DType = DType::Float64;

pub(super) fn resample(
    call: &Call,
    shape: &[usize],
    axes: &[Axis],
    taps: Vec<Vec<Vec<Tap>>>,
) -> Result<Compute> {
    let mut image = KernelInput::from(call.input());
    for (nth, taps) in taps.into_iter().enumerate().rev() {
        if axes[nth].to != axes[nth].from {
            image = along(image, 2 + nth, in_fixed_point(taps))?;
        }
    }
    // The stride of a batch of one does not count against channels_last.
    let mut layout = call.input().layout();
    if shape[0] == 1 && MemoryFormat::ChannelsLast.holds(&layout) {
        layout.strides[0] = layout.numel();
    }
    let format = MemoryFormat::suggested_by(&layout);
    Compute::new(call, DType::UInt8, format.layout(shape)?).copy_from(call, image)
}

fn along(image: KernelInput, dim: usize, taps: Vec<Vec<Tap>>) -> Result<KernelInput> {
    let mut shape = image.layout.shape.clone();
    shape[dim] = taps.len();
    let unchanged =
        |&size: &usize| (0..size).map(|source| vec![Tap { source, weight: 1.0 }]).collect();
    let taps = [taps].into_iter().chain(shape[dim + 1..].iter().map(unchanged)).collect();

    let blank = || Compute::temporary(EXACT, Layout::contiguous(&shape));
    let number = |value: f64| KernelInput::scalar(value.into(), EXACT);
    let totals = blank().launch(Kernel::Blend(taps), EXACT, vec![image]);
    let raised = blank().map(Function::Add, EXACT, vec![totals.into(), number(0.5)])?;
    let rounded = blank().map(Function::Floor, EXACT, vec![raised.into()])?;
    let limited = vec![rounded.into(), number(0.0), number(255.0)];
    Ok(blank().map(Function::Clamp { keep_nan: true }, EXACT, limited)?.into())
}

/// The weights with as many binary places as let the greatest fit in an int16.
fn in_fixed_point(mut taps: Vec<Vec<Tap>>) -> Vec<Vec<Tap>> {
    for row in &mut taps {
        // Taps beyond an edge read the same element, and are rounded as one.
        row.dedup_by(|later, earlier| {
            let is_repeat = later.source == earlier.source;
            if is_repeat {
                earlier.weight += later.weight;
            }
            is_repeat
        });
    }
    let greatest = taps.iter().flatten().map(|tap| tap.weight).fold(0.0, f64::max);
    let scales = (1..=22).map(|places| f64::from(1 << places));
    let fitting = scales.take_while(|scale| (greatest * scale).round() <= i16::MAX.into());
    let scale = fitting.last().unwrap_or(1.0);
    for tap in taps.iter_mut().flatten() {
        tap.weight = (tap.weight * scale).round() / scale;
    }
    taps
}

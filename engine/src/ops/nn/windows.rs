//! The arguments of a sliding window, which convolutions and pooling share.

use tsr_kernels::Slide;

use crate::error::{bail, ensure};
use crate::op::Call;
use crate::ops::operands::integers;
use crate::{Dims, Layout, MemoryFormat, Result, Tuple};

/// Far above real use, and low enough that the arithmetic on window sizes cannot overflow.
const GREATEST: i64 = i32::MAX as i64;

/// Far above real use; a table of source indices for a longer dim would exhaust memory.
pub(super) const LONGEST: usize = 1 << 28;

/// An argument that has one value for each of `rank` dims, or one for all.
pub(super) fn per_dim(call: &Call, name: &str, rank: usize, least: i64) -> Result<Dims> {
    let given = call.value(name);
    let Some(values) = integers(&given.items().unwrap_or_else(|| vec![given.clone()])) else {
        bail!(Type, "`{name}` must be an int or a sequence of them");
    };
    let shown = Tuple(&values);
    ensure!(
        values.len() == 1 || values.len() == rank,
        Runtime,
        "`{name}` needs 1 or {rank} values, not {shown}"
    );
    let in_range = values.iter().all(|value| (least..=GREATEST).contains(value));
    ensure!(in_range, Runtime, "`{name}` must be from {least} to {GREATEST}, not {shown}");
    Ok(values.iter().cycle().take(rank).map(|&value| value as usize).collect())
}

pub(super) fn slides(
    size: &[usize],
    stride: &[usize],
    padding: &[usize],
    dilation: &[usize],
) -> Vec<Slide> {
    let slide = |dim: usize| Slide {
        size: size[dim],
        stride: stride[dim],
        padding: padding[dim],
        dilation: dilation[dim],
        adaptive: false,
    };
    (0..size.len()).map(slide).collect()
}

/// How many input elements a window reaches across.
pub(super) fn span(slide: &Slide) -> usize {
    slide.dilation.saturating_mul(slide.size.saturating_sub(1)).saturating_add(1)
}

/// How often a window fits. With `ceil_mode` a last, partial one counts, unless it starts in the
/// padding.
pub(super) fn places(slide: &Slide, size: usize, ceil_mode: bool) -> usize {
    let reach = size + 2 * slide.padding + if ceil_mode { slide.stride - 1 } else { 0 };
    let Some(room) = reach.checked_sub(span(slide)) else { return 0 };
    let last = room / slide.stride;
    if ceil_mode && last * slide.stride >= size + slide.padding { last } else { last + 1 }
}

/// The arithmetic of [`places`], in words.
pub(super) fn explain_places(slide: &Slide, size: usize, ceil_mode: bool) -> String {
    let (Slide { stride, padding, .. }, span) = (*slide, span(slide));
    let count = places(slide, size, ceil_mode);
    let rounding = if ceil_mode { "ceil" } else { "floor" };
    let formula = format!("{rounding}(({size} + 2 × {padding} - {span}) / {stride}) + 1");
    if !ceil_mode || (size + 2 * padding).saturating_sub(span).div_ceil(stride) < count {
        return format!("{formula} = {count}");
    }
    format!(
        "{formula} = {}, but the last window would start at {}, beyond the input and its left \
         padding, {size} + {padding}; so {count}",
        count + 1,
        count * stride
    )
}

/// The layout of `(N, C, …)` in `format`. Ops on one dim run as ops on two, with a height of 1.
pub(super) fn windowed_layout(format: MemoryFormat, shape: &[usize]) -> Result<Layout> {
    match (format, shape) {
        (MemoryFormat::ChannelsLast, &[n, c, w]) => {
            Ok(format.layout(&[n, c, 1, w])?.select_dims([0, 1, 3]))
        }
        _ => format.layout(shape),
    }
}

/// How many dims of the input come before the `rank` that windows slide over: (N, C) or (C).
pub(super) fn leading_dims(call: &Call, rank: usize) -> Result<usize> {
    match call.input().rank().checked_sub(rank) {
        Some(count @ (1 | 2)) => Ok(count),
        _ => bail!(Runtime, "{} takes an input of {} or {} dims", call.entry, rank + 1, rank + 2),
    }
}

//! Which strides a result gets.

use std::cmp::Ordering;

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::{MemoryFormat, Tuple, shape};
use crate::{Dims, Layout, Result};

/// Whether this is some permutation of a contiguous layout.
pub(crate) fn is_dense(layout: &Layout) -> bool {
    layout.is_contiguous() || layout.is_dense_in(layout.dims_by_stride())
}

/// What `preserve_format` gives: the same strides if they are dense, else their order.
pub(crate) fn preserved(input: &Layout) -> Layout {
    if is_dense(input) {
        return Layout { offset: 0, ..input.clone() };
    }
    Layout::dense(&input.shape, nesting(&input.shape, &[input]))
}

/// The layout of an elementwise result.
pub(crate) fn elementwise(inputs: &[&Layout]) -> Result<Layout> {
    let first = inputs[0];
    if inputs.iter().all(|input| input.shape == first.shape) {
        for format in [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast] {
            if inputs.iter().all(|input| format.holds(input)) {
                return format.layout(&first.shape);
            }
        }
        if is_dense(first) && inputs.iter().all(|input| input.strides == first.strides) {
            return Ok(preserved(first));
        }
    }
    let common = inputs
        .iter()
        .try_fold(Dims::new(), |common, input| shape::broadcast(&common, &input.shape))?;
    let aligned = inputs.iter().map(|input| shape::broadcast_to(input, &common));
    let aligned: SmallVec<[Layout; 3]> = aligned.collect::<Result<_>>()?;
    let order = nesting(&common, &aligned.iter().collect::<SmallVec<[_; 3]>>());
    if order.iter().copied().eq((0..common.len()).rev()) {
        return Ok(Layout::contiguous(&common));
    }
    Ok(Layout::dense(&common, order))
}

/// Which operand gave an elementwise result its strides.
pub(crate) fn explain_elementwise(inputs: &[&Layout], result: &Layout) -> String {
    let order = |layout: &Layout| {
        let aligned = shape::broadcast_to(layout, &result.shape).unwrap_or_default();
        let spans = |dim: &usize| aligned.shape[*dim] > 1 && aligned.strides[*dim] > 0;
        Dims::from_iter(aligned.dims_by_stride().into_iter().filter(spans))
    };
    let is_followed = |input: &Layout| {
        let own = order(input);
        order(result).into_iter().filter(|dim| own.contains(dim)).eq(own.iter().copied())
    };
    let mut deciding = (1..).zip(inputs).filter(|(_, input)| order(input).len() > 1);
    let Some((nth, leader)) = deciding.next() else {
        return "dense, and no operand spans two dims to order them by".to_owned();
    };
    let mut text =
        format!("dense, with the dims in the order of operand {nth}, {}", Tuple(&leader.strides));
    for (nth, loser) in deciding.filter(|(_, input)| !is_followed(input)) {
        text +=
            &format!("; the leftmost decides, so operand {nth}, {}, loses", Tuple(&loser.strides));
    }
    text
}

/// Two dims that a view would have to merge, and cannot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Obstacle {
    dims: [u8; 2],
    strides: [usize; 2],
    inner_size: usize,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dims: [outer, inner], strides: [stride, step], inner_size: size } = *self;
        write!(
            f,
            "dims {outer} and {inner} cannot merge: stride[{outer}] is {stride}, but \
             size[{inner}] × stride[{inner}] is {size} × {step} = {}",
            size * step
        )
    }
}

/// Why `input` has no view in `shape`.
pub(crate) fn obstacle(input: &Layout, shape: &[usize]) -> Option<Obstacle> {
    let (outer, inner) = unmergeable(input, shape)?;
    Some(Obstacle {
        dims: [outer as u8, inner as u8],
        strides: [input.strides[outer], input.strides[inner]],
        inner_size: input.shape[inner],
    })
}

/// The first two dims of `input` that a view in `shape` would have to merge, and cannot.
fn unmergeable(input: &Layout, shape: &[usize]) -> Option<(usize, usize)> {
    let size_from = |shape: &[usize], dim: usize| shape[dim..].iter().product::<usize>();
    let long: Dims = (0..input.rank()).filter(|&dim| input.shape[dim] > 1).collect();
    long.windows(2).map(|pair| (pair[0], pair[1])).rev().find(|&(outer, inner)| {
        let is_seam = input.strides[outer] != input.shape[inner] * input.strides[inner];
        let behind = size_from(&input.shape, inner);
        is_seam && (0..=shape.len()).all(|dim| size_from(shape, dim) != behind)
    })
}

/// The dims from the fastest to the slowest, as the leftmost input that has an opinion sees it.
///
/// The comparison is no total order, so the result depends on this being an insertion sort.
pub(crate) fn nesting(shape: &[usize], inputs: &[&Layout]) -> Dims {
    let opinion = |input: &&Layout, a: usize, b: usize| match (input.strides[a], input.strides[b]) {
        (0, _) | (_, 0) => None,
        (x, y) if x != y => Some(x.cmp(&y)),
        _ => (shape[a] > shape[b]).then_some(Ordering::Greater),
    };
    let mut order: Dims = (0..shape.len()).rev().collect();
    for start in 1..order.len() {
        let mut moving = start;
        for earlier in (0..start).rev() {
            match inputs.iter().find_map(|input| opinion(input, order[earlier], order[moving])) {
                Some(Ordering::Greater) => {
                    order.swap(earlier, moving);
                    moving = earlier;
                }
                Some(_) => break,
                None => {}
            }
        }
    }
    order
}

/// The same elements in row-major order under a new shape, if strides can express that.
pub(crate) fn viewed(input: &Layout, shape: &[usize]) -> Option<Layout> {
    if input.numel() == 0 && input.shape[..] == *shape {
        return Some(input.clone());
    }
    if input.numel() == 0 || input.rank() == 0 {
        return Some(Layout { offset: input.offset, ..Layout::contiguous(shape) });
    }
    // Each stretch of evenly spaced elements must be shared out among whole new dims.
    let mut strides: Dims = smallvec![0; shape.len()];
    let mut new_dims = (0..shape.len()).rev().peekable();
    for (len, stride) in stretches(input) {
        let mut covered = 1;
        while let Some(dim) = new_dims.next_if(|&dim| covered < len || shape[dim] == 1) {
            strides[dim] = covered * stride;
            covered *= shape[dim];
        }
        if covered != len {
            return None;
        }
    }
    new_dims.next().is_none().then(|| Layout { shape: shape.into(), strides, offset: input.offset })
}

/// The lengths and strides that remain when neighbouring dims are merged, from the last.
fn stretches(layout: &Layout) -> SmallVec<[(usize, usize); 5]> {
    let mut merged: SmallVec<[(usize, usize); 5]> = SmallVec::new();
    for (size, stride) in layout.dims().rev() {
        match merged.last_mut() {
            Some((len, step)) if size == 1 || stride == len.saturating_mul(*step) => *len *= size,
            _ => merged.push((size, stride)),
        }
    }
    merged
}

//! Gather and scatter.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use super::dense::{self, Dense};
use super::number::Number;
use super::walk::Walk;
use super::{Input, Job, PARALLEL_WORK, Watch, simd};
use crate::element::{Element, with_element};
use crate::{Combine, Fault, Layout, Lookups, memory};

const CHUNK: usize = 1 << 14;
/// How many stretches are on their way from memory while one is copied.
const AHEAD: usize = 4;

pub(super) fn gather<T: Element>(lookups: &Lookups, job: Job) -> Result<(), Fault> {
    let source: &[T] = bytemuck::cast_slice(job.inputs[0].bytes.unwrap_or_default());
    let places = Places::new(lookups, job.inputs[0].layout, &job.inputs[1..], job.watch)?;
    let prefetch = |stretch: &Stretch| {
        let len = if stretch.step == 1 { stretch.len.min(256) } else { 1 };
        simd::prefetch(bytemuck::cast_slice(&source[stretch.start..][..len]));
    };
    dense::write_rows(job, (CHUNK, 1), &|number, mut rest: &mut [T]| {
        // Finding a place between two copies would wait for the stores of the first.
        let mut stretches = Vec::with_capacity(32);
        places.visit(number * CHUNK..number * CHUNK + rest.len(), |it| stretches.push(it));
        stretches.iter().take(AHEAD).for_each(prefetch);
        for (nth, stretch) in stretches.iter().enumerate() {
            stretches.get(nth + AHEAD).inspect(|later| prefetch(later));
            let slots;
            (slots, rest) = rest.split_at_mut(stretch.len);
            if stretch.step == 1 && stretch.len > 1 {
                slots.copy_from_slice(&source[stretch.start..][..stretch.len]);
            } else {
                slots.iter_mut().zip(stretch.positions()).for_each(|(slot, at)| *slot = source[at]);
            }
        }
        Ok(())
    })
}

/// Runs on one thread: where indices repeat, the order of the writes decides the result.
pub(super) fn scatter<N: Number>(
    lookups: &Lookups,
    combine: Combine,
    job: Job,
) -> Result<(), Fault> {
    let values = dense::read::<N>(job.inputs[0], job.watch)?;
    let places = Places::new(lookups, job.output.layout, &job.inputs[1..], job.watch)?;
    let mut positions = Vec::new();
    for (number, values) in job.watch.pieces(&values).enumerate() {
        let first = number * PARALLEL_WORK;
        places.list(first..first + values.len(), &mut positions);
        with_element!(job.output.dtype, T => {
            let target: &mut [T] = bytemuck::cast_slice_mut(job.output.bytes);
            for (at, value) in positions.drain(..).zip(values).filter_map(|(at, &value)| Some((at?, value))) {
                target[at] = combined(combine, target[at].cast(), value).cast();
            }
        });
    }
    Ok(())
}

/// A scatter, for those who only want to know where it writes.
#[derive(Clone, Copy)]
pub struct Scattering<'a> {
    pub lookups: &'a Lookups,
    pub region: &'a Layout,
    pub indices: &'a [Input<'a>],
    pub cancel: &'a AtomicBool,
}

impl Scattering<'_> {
    /// For each of its values, in their order; `None` for one that it drops.
    pub fn positions(self) -> Result<Vec<Option<usize>>, Fault> {
        let mut positions = memory::list(self.region.numel())?;
        self.with_places(|places, watch| {
            self.pieces(watch).for_each(|piece| places.list(piece, &mut positions));
        })?;
        Ok(positions)
    }

    /// The numbers of the values that go where the `nth` does.
    pub fn meeting(self, nth: usize) -> Result<Vec<usize>, Fault> {
        let mut numbers = Vec::new();
        self.with_places(|places, watch| {
            let (mut wanted, mut positions) = (Vec::new(), Vec::new());
            places.list(nth..nth + 1, &mut wanted);
            for piece in self.pieces(watch) {
                places.list(piece.clone(), &mut positions);
                let alike = piece.zip(positions.drain(..)).filter(|(_, at)| *at == wanted[0]);
                numbers.extend(alike.map(|(number, _)| number));
            }
        })?;
        Ok(numbers)
    }

    fn with_places(self, look: impl FnOnce(&Places, Watch)) -> Result<(), Fault> {
        let run = |watch: Watch| {
            Places::new(self.lookups, self.region, self.indices, watch).map(|it| look(&it, watch))
        };
        Watch::over(self.cancel, false, run).map(drop)
    }

    fn pieces(self, watch: Watch) -> impl Iterator<Item = Range<usize>> {
        let count = self.region.numel();
        let starts = (0..count).step_by(PARALLEL_WORK).inspect(move |_| watch.poll());
        starts.map(move |start| start..count.min(start + PARALLEL_WORK))
    }
}

#[inline]
fn combined<N: Number>(combine: Combine, old: N, value: N) -> N {
    match combine {
        Combine::Replace => value,
        Combine::Add => old.add(value),
        Combine::Multiply => old.mul(value),
        Combine::Max => old.max(value),
        Combine::Min => old.min(value),
    }
}

/// Evenly spaced elements that have the same indices.
#[derive(Clone, Copy)]
struct Stretch {
    start: usize,
    step: usize,
    len: usize,
    clamped: bool,
}

impl Stretch {
    fn positions(self) -> impl Iterator<Item = usize> {
        (0..self.len).map(move |nth| self.start + nth * self.step)
    }
}

/// Where each element of an array lies once the indices have displaced it.
struct Places<'a> {
    lookups: &'a Lookups,
    /// Each without its repeats.
    indices: Vec<Dense<'a, i64>>,
    /// Over the array, and then those indices.
    walk: Walk,
}

impl<'a> Places<'a> {
    fn new(
        lookups: &'a Lookups,
        base: &Layout,
        inputs: &[Input<'a>],
        watch: Watch,
    ) -> Result<Self, Fault> {
        let (mut indices, mut layouts) = (Vec::new(), vec![base.clone()]);
        for (lookup, &input) in lookups.dims.iter().zip(inputs) {
            let once = input.layout.without_repeats();
            let values = dense::read_view::<i64>(input, &once, watch)?;
            let size = lookup.size as i64;
            let allowed = if lookups.wrap { -size..size } else { 0..size };
            let bad = watch.pieces(&values).flatten().find(|index| !allowed.contains(index));
            if let Some(&index) = bad.filter(|_| !lookups.lenient || size == 0) {
                return Err(Fault::IndexOutOfRange { index, dim: lookup.dim, size: lookup.size });
            }
            let packed = Layout::contiguous(&once.shape);
            let dims = packed
                .dims()
                .zip(&base.shape)
                .map(|((own, stride), &size)| (size, if own == size { stride } else { 0 }));
            layouts.push(Layout::from_dims(dims, 0));
            indices.push(values);
        }
        Ok(Self { lookups, indices, walk: Walk::row_major(&Vec::from_iter(&layouts)) })
    }

    /// The elements in `range`, in row-major order.
    #[inline]
    fn visit(&self, range: Range<usize>, mut visit: impl FnMut(Stretch)) {
        let (step, index_steps) = (self.walk.steps()[0], &self.walk.steps()[1..]);
        let is_uniform = index_steps.iter().all(|&step| step == 0);
        self.walk.each_run(range, |starts, len| {
            let (count, len) = if is_uniform { (1, len) } else { (len, 1) };
            for nth in 0..count {
                let mut stretch =
                    Stretch { start: starts[0] + nth * step, step, len, clamped: false };
                for (at, (lookup, indices)) in
                    self.lookups.dims.iter().zip(&self.indices).enumerate()
                {
                    let (index, size) =
                        (indices[starts[at + 1] + nth * index_steps[at]], lookup.size as i64);
                    let wrapped = if self.lookups.wrap && index < 0 { index + size } else { index };
                    stretch.clamped |= !(0..size).contains(&wrapped);
                    stretch.start += wrapped.clamp(0, size - 1) as usize * lookup.stride;
                }
                visit(stretch);
            }
        });
    }

    fn list(&self, range: Range<usize>, positions: &mut Vec<Option<usize>>) {
        self.visit(range, |stretch| {
            positions.extend(stretch.positions().map(|at| (!stretch.clamped).then_some(at)))
        });
    }
}

//! Resampling by tables that list, for each output index, where it reads.

use super::Job;
use super::dense::{self, Dense};
use super::number::Number;
use crate::element::Element;
use crate::memory::Block;
use crate::{Fault, Layout, Tap};

pub(super) fn pick<T: Element>(sources: &[Option<Vec<usize>>], job: Job) -> Result<(), Fault> {
    const BAND: usize = 2048;
    let (input, shape) = (job.inputs[0], &job.output.layout.shape);
    let values: &[T] = bytemuck::cast_slice(input.bytes.unwrap_or_default());
    let offset = |dim: usize, at: usize| {
        sources[dim].as_ref().map_or(at, |listed| listed[at]) * input.layout.strides[dim]
    };
    let (len, last) = (dense::row_len(job.output.layout), sources.len().saturating_sub(1));
    let (listed, step) =
        (sources.last().and_then(Option::as_ref), input.layout.strides.last().map_or(0, |&it| it));
    let (rows, lines) = (Layout::constant(&shape[..last]), (BAND / len).max(1));
    dense::write_rows(job, (lines * len, 1), &|number, band: &mut [T]| {
        let (mut index, mut previous) = (rows.index_of(number * lines), None);
        for first in (0..band.len()).step_by(len) {
            let start =
                input.layout.offset + (0..last).map(|dim| offset(dim, index[dim])).sum::<usize>();
            if previous.replace(start) == Some(start) {
                band.copy_within(first - len..first, first);
            } else {
                pick_line(&values[start..], step, listed, &mut band[first..][..len]);
            }
            advance(&mut index, shape);
        }
        Ok(())
    })
}

fn pick_line<T: Copy>(line: &[T], step: usize, listed: Option<&Vec<usize>>, row: &mut [T]) {
    match listed {
        Some(listed) if step == 1 => {
            row.iter_mut().zip(listed).for_each(|(slot, &at)| *slot = line[at])
        }
        Some(listed) => row.iter_mut().zip(listed).for_each(|(slot, at)| *slot = line[at * step]),
        None => row.iter_mut().enumerate().for_each(|(at, slot)| *slot = line[at * step]),
    }
}

/// To the next index in row-major order.
fn advance(index: &mut [usize], shape: &[usize]) {
    for (at, &size) in index.iter_mut().zip(shape).rev() {
        *at += 1;
        if *at < size {
            return;
        }
        *at = 0;
    }
}

/// Resamples one dim at a time, from the last.
pub(super) fn blend<N: Number>(taps: &[Vec<Vec<Tap>>], job: Job) -> Result<(), Fault> {
    const CHUNK: usize = 4096;
    let mut values = dense::read::<N>(job.inputs[0], job.watch)?;
    let mut inner = 1;
    for (taps, &size) in taps.iter().rev().zip(job.inputs[0].layout.shape.iter().rev()) {
        let mut blended = Block::<N>::unspecified(values.len() / size * taps.len())?;
        dense::each_row(&mut blended, (taps.len() * inner, 4), job.watch, &|number, results| {
            let plane = &values[number * size * inner..];
            for (totals, taps) in results.chunks_mut(inner).zip(taps) {
                job.watch.poll();
                totals.fill(N::zeroed());
                for tap in taps {
                    let weight = N::constant(tap.weight);
                    for (total, &value) in totals.iter_mut().zip(&plane[tap.source * inner..]) {
                        *total = total.add(weight.mul(value));
                    }
                }
            }
            Ok(())
        })?;
        values = Dense::Owned(blended);
        inner *= taps.len();
    }
    dense::write_rows(job, (CHUNK, 1), &|number, results| {
        results.copy_from_slice(&values[number * CHUNK..][..results.len()]);
        Ok(())
    })
}

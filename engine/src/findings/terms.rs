//! The numbers that one element of a kernel's output is made of.

use tsr_kernels::Kernel;

use super::watcher::Before;
use crate::op::Launched;
use crate::tensor::Array;
use crate::{Layout, Result};

/// A row of one array, or the products of the rows of two, after a value to start from.
pub(super) struct Terms {
    pub start: Option<f64>,
    factors: Vec<Array>,
    /// Which of the row's elements count, if not all.
    chosen: Option<Vec<usize>>,
}

impl Terms {
    /// Of the `nth` result: an element of the output, or for a scatter the cell of its `nth` value.
    pub(super) fn of(launched: &Launched, before: &Before, nth: usize) -> Result<Option<Self>> {
        let Some(Some(first)) = before.inputs.first() else { return Ok(None) };
        let output = &launched.output.layout;
        let (index, last) = (output.index_of(nth), output.rank().saturating_sub(1));
        let mut terms = Self { start: None, factors: Vec::new(), chosen: None };
        match launched.kernel {
            Kernel::Reduce { .. } => terms.factors.push(folded_row(first, output.numel(), nth)),
            Kernel::Softmax { .. } if output.rank() > 0 => {
                terms.factors.push(line(first, &index, last))
            }
            Kernel::Scan { .. } if output.rank() > 0 => {
                let mut row = line(first, &index, last);
                row.layout.shape[0] = index[last] + 1;
                terms.factors.push(row);
            }
            Kernel::Matmul { .. } if let Some(second) = &before.inputs[1] => {
                terms.factors = vec![line(first, &index, last), line(second, &index, last - 1)];
                terms.start =
                    before.inputs.iter().skip(2).flatten().next().map(|it| it.nth(nth).to_f64());
            }
            Kernel::Scatter { .. } if let Some(met) = &before.met => {
                terms.chosen = Some(launched.scattered_with(nth)?);
                terms.factors.push(first.clone());
                terms.start = Some(met.nth(nth).to_f64());
            }
            _ => return Ok(None),
        }
        Ok(Some(terms))
    }

    /// How many follow the start.
    pub(super) fn len(&self) -> usize {
        self.chosen.as_ref().map_or(self.factors[0].layout.numel(), Vec::len)
    }

    /// Their real parts, the start first.
    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        let rest: Box<dyn Iterator<Item = f64>> = match (&self.factors[..], &self.chosen) {
            ([a, b], _) => {
                Box::new(a.values().zip(b.values()).map(|(a, b)| a.to_f64() * b.to_f64()))
            }
            (row, Some(chosen)) => Box::new(chosen.iter().map(|&nth| row[0].nth(nth).to_f64())),
            (row, None) => Box::new(row[0].values().map(|value| value.to_f64())),
        };
        self.start.into_iter().chain(rest)
    }

    /// What `look` makes of each stretch of [`Self::values`]. A long row is shared among threads.
    pub(super) fn in_chunks<R: Send>(&self, look: impl Fn(&[f64]) -> R + Sync) -> Vec<R> {
        if let ([row], None, None) = (&self.factors[..], &self.chosen, self.start)
            && let Ok(looked) = row.in_chunks(&look)
        {
            return looked;
        }
        vec![look(&Vec::from_iter(self.values()))]
    }
}

/// The elements along `dim` that pass through `index`.
fn line(array: &Array, index: &[usize], dim: usize) -> Array {
    let mut start = crate::Dims::from_slice(index);
    start[dim] = 0;
    let layout =
        Layout { offset: array.layout.position(&start), ..array.layout.select_dims([dim]) };
    Array { storage: array.storage.clone(), layout }
}

/// The `nth` of the `rows` that the leading dims make.
fn folded_row(Array { storage, layout }: &Array, rows: usize, nth: usize) -> Array {
    let leading = |count: usize| layout.select_dims(0..count);
    let kept = (0..=layout.rank()).find(|&count| leading(count).numel() == rows).unwrap_or(0);
    let offset = leading(kept).position(&leading(kept).index_of(nth));
    let layout = Layout { offset, ..layout.select_dims(kept..layout.rank()) };
    Array { storage: storage.clone(), layout }
}

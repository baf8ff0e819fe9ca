//! The call behind a finding, kept so that it can be shrunk and handed on.

use std::collections::HashMap;

use super::equivalents;
use super::rerun::Rerunner;
use crate::compare::variation::{laid_out, packed};
use crate::{Args, Column, DType, FindingKind, Layout, Result, Scalar, Storage, Tensor};

/// How often the call may be made again, to find smaller operands.
const MAX_TRIALS: usize = 400;

/// One call, on operands with the strides, aliasing and marks that it met.
#[derive(Clone)]
pub struct Specimen {
    /// An overload, such as `aten.add.Tensor`.
    pub op: String,
    /// All are given by the names of the schema.
    pub args: Args,
}

impl Specimen {
    /// Later writes do not reach its tensors.
    pub(super) fn of(op: &str, args: &Args) -> Result<Self> {
        let specimen = Self { op: op.to_owned(), args: args.clone() };
        specimen.with_storages(|views| {
            let copy = views[0].storage().duplicate();
            copy.untaint_all();
            Ok((copy, Vec::from_iter(views.iter().map(|view| view.storage_layout()))))
        })
    }

    /// In the order of the arguments.
    pub fn tensors(&self) -> Vec<&Tensor> {
        self.args.tensors()
    }

    /// The same on operands that are as small and as plain as will still give a finding of `kind`,
    /// for `device` on one of `columns`. It is `None` if this call alone gives none.
    pub fn shrunk(&self, kind: FindingKind, columns: &[Column]) -> Option<Self> {
        let mut trials = 0..MAX_TRIALS;
        let mut adopt = |case: &mut Self, smaller: Result<Self>| match smaller {
            Ok(smaller) if trials.next().is_some() && smaller.shows(kind, columns) => {
                *case = smaller;
                true
            }
            _ => false,
        };
        let mut case = self.shows(kind, columns).then(|| self.clone())?;
        while case.narrowings().into_iter().any(|smaller| adopt(&mut case, smaller)) {}
        let compact = case.compact(false);
        adopt(&mut case, compact);
        // For the other kinds, the values are the story.
        let is_about_memory = matches!(
            kind,
            FindingKind::UninitRead | FindingKind::Overlap | FindingKind::ResizedOut
        );
        for nth in (0..case.tensors().len()).filter(|_| is_about_memory) {
            // A ramp shows where values go, but its 0 would hide what an unwritten element holds.
            let plainer = match kind {
                FindingKind::UninitRead => case.refilled(nth, |_| 1),
                _ => case.refilled(nth, |cell| cell as i64),
            };
            adopt(&mut case, plainer);
        }
        Some(case)
    }

    /// The same without the cells that no operand sees. A real kernel may mishandle an offset, and
    /// for that one cell can be kept.
    pub fn compact(&self, keeps_offset: bool) -> Result<Self> {
        self.with_storages(|views| {
            let layouts = Vec::from_iter(views.iter().map(|view| view.storage_layout()));
            let (storage, dtype) = (views[0].storage(), views[0].dtype());
            if let [only] = &layouts[..]
                && only.without_repeats().is_spaced()
            {
                let new = packed(only, &only.shape);
                let new = Layout { offset: if keeps_offset { new.offset } else { 0 }, ..new };
                return Ok((laid_out(&storage, only, &new, dtype)?, vec![new]));
            }
            let start = layouts.iter().map(|layout| layout.offset).min().unwrap_or(0);
            let end = layouts.iter().map(Layout::end).max().unwrap_or(0).max(start);
            let span = Layout::contiguous(&[end - start]);
            let kept = laid_out(&storage, &Layout { offset: start, ..span.clone() }, &span, dtype)?;
            let moved = layouts.into_iter().map(|it| Layout { offset: it.offset - start, ..it });
            Ok((kept, moved.collect()))
        })
    }

    fn shows(&self, kind: FindingKind, columns: &[Column]) -> bool {
        if kind == FindingKind::Device {
            let ported = Rerunner::default().port_args((&self.op, &self.args), "", columns);
            return ported.is_ok_and(|ported| ported.finding.is_some());
        }
        let Ok(copy) = Self::of(&self.op, &self.args) else { return false };
        let mut cx = super::context();
        let result = equivalents::invoke(&mut cx, &self.op, &copy.args);
        cx.findings_mut().settle();
        result.is_ok() && cx.findings_mut().take().iter().any(|finding| finding.kind == kind)
    }

    /// Each half of a dim, and then each end without its last element. Dims of one size usually
    /// belong together, so they are first cut together.
    fn narrowings(&self) -> Vec<Result<Self>> {
        let tensors = self.tensors();
        let dims = tensors.iter().enumerate().flat_map(|(nth, tensor)| {
            tensor.shape().into_iter().enumerate().map(move |(dim, size)| (size, Some((nth, dim))))
        });
        let mut together = Vec::from_iter(dims.clone().map(|(size, _)| (size, None)));
        together.sort_by(|a, b| b.cmp(a));
        together.dedup();
        let mut narrowings = Vec::new();
        for (size, which) in together.into_iter().chain(dims).filter(|&(size, _)| size > 1) {
            let half = size / 2;
            let ends =
                [(0, size - 1), (1, size - 1)].into_iter().filter(|_| (3..8).contains(&size));
            for (start, len) in [(0, half), (half, size - half)].into_iter().chain(ends) {
                narrowings.push(self.with_tensors(|nth, tensor| {
                    let mut layout = tensor.storage_layout();
                    for dim in 0..layout.rank() {
                        if layout.shape[dim] == size && which.is_none_or(|it| it == (nth, dim)) {
                            layout.shape[dim] = len;
                            layout.offset += start * layout.strides[dim];
                        }
                    }
                    Tensor::new(tensor.storage(), layout, tensor.device())
                }));
            }
        }
        narrowings
    }

    /// The storage of the `nth` tensor gets the value that `fill` gives for each cell.
    fn refilled(&self, nth: usize, fill: fn(usize) -> i64) -> Result<Self> {
        let chosen = self.tensors()[nth].storage();
        self.with_storages(|views| {
            let layouts = Vec::from_iter(views.iter().map(|view| view.storage_layout()));
            let old = views[0].storage();
            if !old.is(&chosen) || old.dtype() == DType::Bool {
                return Ok((old, layouts));
            }
            let value = |cell| Scalar::Int(fill(cell));
            let new = Storage::new(
                old.dtype(),
                tsr_kernels::Buffer::from_fn(old.dtype(), old.numel(), value)?,
            );
            new.set_marks((0..old.numel()).map(|cell| (cell, old.mark(cell))))?;
            Ok((new, layouts))
        })
    }

    fn with_tensors(&self, change: impl Fn(usize, &Tensor) -> Result<Tensor>) -> Result<Self> {
        let new = self.tensors().into_iter().enumerate().map(|(nth, tensor)| change(nth, tensor));
        let mut new = new.collect::<Result<Vec<_>>>()?.into_iter();
        let args =
            self.args.map(&mut |value| value.as_tensor().and_then(|_| new.next()).map(Into::into));
        Ok(Self { op: self.op.clone(), args })
    }

    /// `change` is given all the views of one storage, and gives another with a layout for each.
    fn with_storages(
        &self,
        change: impl Fn(&[&Tensor]) -> Result<(Storage, Vec<Layout>)>,
    ) -> Result<Self> {
        let tensors = self.tensors();
        let mut new = HashMap::new();
        for (nth, first) in tensors.iter().enumerate() {
            if new.contains_key(&nth) {
                continue;
            }
            let shares = |&other: &usize| tensors[other].storage().reads_same(&first.storage());
            let numbers = Vec::from_iter((nth..tensors.len()).filter(shares));
            let (storage, layouts) =
                change(&Vec::from_iter(numbers.iter().map(|&it| tensors[it])))?;
            for (number, layout) in numbers.into_iter().zip(layouts) {
                new.insert(number, Tensor::new(storage.clone(), layout, crate::Device::CPU)?);
            }
        }
        self.with_tensors(|nth, _| Ok(new[&nth].clone()))
    }
}

//! Reading a tensor's elements and marks on the host.

use tsr_kernels::{Buffer, Operand, cpu};

use super::{State, Tensor};
use crate::error::error;
use crate::tensor::storage::Contents;
use crate::{DType, Layout, Mark, Result, Scalar, Storage, limits};

impl Tensor {
    /// Fails if going through [`Self::values`] would take hours.
    #[doc(hidden)]
    pub fn check_visit(&self) -> Result<()> {
        limits::check_visit(&self.storage_layout())
    }

    /// Raises what PyTorch raises for a copy from `meta`.
    pub(crate) fn check_has_data(&self) -> Result<()> {
        if !self.device().is_meta() {
            return Ok(());
        }
        let error = error!(NotImplemented, "a tensor on meta has no elements to read or copy");
        Err(error.with_hint("empty_like and Module.to_empty give unwritten ones on another device"))
    }

    /// Where the elements lie, in row-major order. A tensor on `meta` has none.
    fn positions(&self) -> impl Iterator<Item = usize> + use<> {
        let count = if self.device().is_meta() { 0 } else { usize::MAX };
        self.state().layout.positions().take(count)
    }

    /// Fails if comparing it with its like would take hours. Expanded dims cost that nothing.
    pub(crate) fn check_comparable(&self) -> Result<()> {
        if self.device().is_meta() {
            return Ok(());
        }
        limits::check_visit(&self.storage_layout().without_repeats())
    }

    /// The elements in row-major order, as they are now.
    pub fn values(&self) -> impl Iterator<Item = Scalar> + use<> {
        let frozen = self.storage().duplicate();
        self.positions().map(move |position| frozen.get(position))
    }

    /// As [`Self::values`], with `None` for each uninitialized element.
    pub fn initialized_values(&self) -> impl Iterator<Item = Option<Scalar>> + use<> {
        let frozen = self.storage().duplicate();
        let sound = move |position| frozen.mark(position).is_none().then(|| frozen.get(position));
        self.positions().map(sound)
    }

    /// The element at `index`, unless it is uninitialized or out of range.
    pub fn initialized_at(&self, index: &[usize]) -> Option<Scalar> {
        let State { storage, layout, .. } = &*self.state();
        let inside = !self.device().is_meta()
            && index.len() == layout.rank()
            && index.iter().zip(&layout.shape).all(|(at, size)| at < size);
        let position = inside.then(|| layout.position(index))?;
        storage.mark(position).is_none().then(|| storage.get(position))
    }

    /// What `look` makes of each chunk of some tensors of one shape, in row-major order. It gets
    /// the number of the first element, and the real parts of each tensor's elements.
    pub(crate) fn survey<const N: usize, R: Send>(
        tensors: [&Self; N],
        look: impl Fn(usize, [Chunk; N]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let mut arrays = Vec::new();
        for tensor in tensors {
            tensor.check_visit()?;
            let Contents { data, marks } = tensor.storage().resolved_contents()?;
            arrays.push((data, tensor.dtype(), tensor.storage_layout()));
            let codes = marks.map(|marks| marks.codes_for(tensor.dtype())).transpose()?;
            arrays.extend(codes.map(|codes| (codes, DType::UInt8, tensor.storage_layout())));
        }
        let inputs = arrays.iter().map(|(buffer, dtype, layout)| {
            Operand { buffer: Some(buffer), dtype: *dtype, layout }.on_host()
        });
        let kinds = tensors.map(|tensor| (tensor.dtype(), tensor.storage().has_marks()));
        Ok(cpu::in_chunks(&inputs.collect::<Result<Vec<_>, _>>()?, |first, runs| {
            let mut runs = runs.iter().copied();
            let chunks = kinds.map(|(dtype, is_marked)| {
                let bytes = runs.next().unwrap_or_default();
                let marks = if is_marked { runs.next() } else { None };
                Chunk::new(dtype, bytes, marks.unwrap_or_default())
            });
            look(first, chunks)
        }))
    }

    /// The distinct marks on the elements, and how many elements have each.
    pub fn mark_counts(&self) -> Vec<(Mark, usize)> {
        self.storage().mark_counts(&self.storage_layout())
    }

    /// A contiguous bool tensor that is true where this one is uninitialized.
    pub fn uninitialized(&self) -> Result<Self> {
        let mut values = self.initialized_values();
        let flags = Buffer::from_fn(DType::Bool, self.numel(), |_| {
            values.next().flatten().is_none().into()
        })?;
        Self::new(
            Storage::new(DType::Bool, flags),
            Layout::contiguous(&self.shape()),
            self.device(),
        )
    }
}

/// Some elements of a tensor.
pub(crate) struct Chunk<'a> {
    /// Empty if all are uninitialized.
    values: Vec<f64>,
    /// Empty if none is.
    marks: &'a [u8],
}

impl<'a> Chunk<'a> {
    fn new(dtype: DType, bytes: &[u8], marks: &'a [u8]) -> Self {
        let least = marks.iter().copied().fold(u8::MAX, u8::min);
        let greatest = marks.iter().copied().fold(0, u8::max);
        match (least, greatest) {
            (_, 0) => Self { values: cpu::as_floats(dtype, bytes), marks: &[] },
            (1.., _) => Self { values: Vec::new(), marks },
            _ => Self { values: cpu::as_floats(dtype, bytes), marks },
        }
    }

    /// The number of its elements, if all are uninitialized.
    pub(crate) fn all_unwritten(&self) -> Option<usize> {
        self.values.is_empty().then_some(self.marks.len())
    }

    /// With `None` for each uninitialized element.
    pub(crate) fn initialized(&self) -> impl Iterator<Item = Option<f64>> {
        let is_sound = move |at: usize| self.marks.get(at).is_none_or(|&code| code == 0);
        let len = self.values.len().max(self.marks.len());
        (0..len).map(move |at| self.values.get(at).copied().filter(|_| is_sound(at)))
    }
}

//! Reading a tensor's elements and marks on the host.

use tsr_kernels::{Buffer, Operand, cpu};

use super::{State, Tensor};
use crate::storage::Contents;
use crate::{DType, Layout, Mark, Result, Scalar, Storage};

impl Tensor {
    /// The elements in row-major order, as they are now.
    pub fn values(&self) -> impl Iterator<Item = Scalar> + use<> {
        let frozen = self.storage().duplicate();
        self.state().layout.positions().map(move |position| frozen.get(position))
    }

    /// As [`Self::values`], with `None` for each uninitialized element.
    pub fn initialized_values(&self) -> impl Iterator<Item = Option<Scalar>> + use<> {
        let frozen = self.storage().duplicate();
        let sound = move |position| frozen.mark(position).is_none().then(|| frozen.get(position));
        self.state().layout.positions().map(sound)
    }

    /// The element at `index`, unless it is uninitialized or out of range.
    pub fn initialized_at(&self, index: &[usize]) -> Option<Scalar> {
        let State { storage, layout, .. } = &*self.state();
        let inside = index.len() == layout.rank()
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
        let are_marked = tensors.map(|tensor| tensor.storage().has_marks());
        Ok(cpu::in_float_chunks(&inputs.collect::<Result<Vec<_>, _>>()?, |first, floats| {
            let mut floats = floats.iter().map(Vec::as_slice);
            let mut next =
                |is_there: bool| if is_there { floats.next().unwrap_or_default() } else { &[] };
            look(
                first,
                are_marked.map(|is_marked| Chunk { values: next(true), marks: next(is_marked) }),
            )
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
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    values: &'a [f64],
    /// Empty if the storage has none.
    marks: &'a [f64],
}

impl Chunk<'_> {
    /// With `None` for each uninitialized element.
    pub(crate) fn initialized(self) -> impl Iterator<Item = Option<f64>> {
        let is_sound = move |at: usize| self.marks.get(at).is_none_or(|&code| code == 0.0);
        self.values.iter().enumerate().map(move |(at, &value)| is_sound(at).then_some(value))
    }
}

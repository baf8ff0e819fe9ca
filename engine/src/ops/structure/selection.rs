//! The elements that index tensors name, as the gather and scatter kernels take them.

use tsr_kernels::{Combine, Kernel, Lookup, Lookups};

use super::views::unsqueezed;
use crate::device::rules::BadIndex;
use crate::error::{ensure, error};
use crate::layout::shape;
use crate::op::Call;
use crate::op::Form::InPlace;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::ops::operands::check_index_dtype;
use crate::{DType, Error, ErrorKind, Layout, Result, Tensor, Tuple, dtypes};

/// What an index below zero means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Negative {
    FromEnd,
    OutOfRange,
}

/// An array and its indices, all brought to the shape of the elements that they select.
pub(super) struct Selection {
    /// Where the elements would lie if every index were 0.
    pub origins: Layout,
    pub indices: Vec<KernelInput>,
    lookups: Lookups,
}

impl Selection {
    /// As a subscript selects: the indexed dims give way to the shape of the indices.
    pub(super) fn of_slices(
        call: &Call,
        layout: &Layout,
        dims: &[usize],
        indices: &[&Tensor],
        negative: Negative,
    ) -> Result<Self> {
        let common = shape::broadcast_all(indices.iter().map(|index| index.shape()))
            .map_err(|cause| error!(Index, "the indices do not fit together: {cause}"))?;

        // The new dims replace indexed dims that are neighbours, and otherwise come first.
        let adjacent = dims.windows(2).all(|pair| pair[1] == pair[0] + 1);
        let before = if adjacent { dims[0] } else { 0 };
        let others = layout.select_dims((0..layout.rank()).filter(|dim| !dims.contains(dim)));
        let mut merged: Vec<_> = others.dims().collect();
        let after = merged.len() - before;
        merged.splice(before..before, common.iter().map(|&size| (size, 0)));
        let origins = Layout::from_dims(merged, layout.offset);

        let padded = |index: &Layout| {
            Layout::from_dims(index.dims().chain(vec![(1, 0); after]), index.offset)
        };
        let align =
            |&index: &&Tensor| KernelInput::from(index).view(padded).broadcast_to(&origins.shape);
        let indices = indices.iter().map(align).collect::<Result<_>>()?;
        Ok(Self { origins, indices, lookups: lookups(call, layout, dims, negative) })
    }

    /// The slices of `dim` that a vector lists. A 0-dim tensor counts as a vector, on both sides.
    pub(super) fn of_listed(
        call: &Call,
        layout: &Layout,
        dim: usize,
        index: &Tensor,
        negative: Negative,
    ) -> Result<Self> {
        let layout = shape::at_least_vector(layout);
        let mut selection = Self::of_slices(call, &layout, &[dim], &[index], negative)?;
        if index.rank() == 0 {
            selection.origins = unsqueezed(&selection.origins, dim);
            let with_dim = |index: KernelInput| index.view(|layout| unsqueezed(layout, dim));
            selection.indices = selection.indices.into_iter().map(with_dim).collect();
        }
        Ok(selection)
    }

    /// As `gather` selects: one element for each index, which replaces its coordinate in `dim`.
    pub(super) fn of_elements(
        call: &Call,
        layout: &Layout,
        dim: usize,
        index: &Tensor,
    ) -> Result<Self> {
        check_index_dtype(index)?;
        let layout = shape::at_least_vector(layout);
        let index = KernelInput::from(index).view(shape::at_least_vector);
        let shape = index.layout.shape.clone();
        let fits = shape.len() == layout.rank()
            && (0..shape.len()).all(|other| other == dim || shape[other] <= layout.shape[other]);
        ensure!(
            fits,
            Runtime,
            "an index of shape {} does not fit in {} outside dim {dim}",
            Tuple(&shape),
            Tuple(&layout.shape)
        );
        let mut origins = Layout { shape, ..layout.clone() };
        origins.strides[dim] = 0;
        let lookups = lookups(call, &layout, &[dim], Negative::OutOfRange);
        Ok(Self { origins, indices: vec![index], lookups })
    }

    /// Refuses to select from an empty dim, where no origin lies within the storage.
    fn check_nonempty(&self, call: &Call) -> Result<()> {
        let empty = self.lookups.dims.iter().find(|lookup| lookup.size == 0);
        match empty.filter(|_| self.origins.numel() > 0) {
            Some(Lookup { dim, .. }) => Err(Error::new(
                (call.entry.op.bad_index)(call),
                format!("every index is out of range for dim {dim}, which has size 0"),
            )),
            None => Ok(()),
        }
    }

    /// Reads the elements of `tensor` into `layout`, which may lack the selection's one dim.
    pub(super) fn gather(self, call: &Call, tensor: &Tensor, layout: Layout) -> Result<Plan> {
        self.check_nonempty(call)?;
        let (dtype, rank) = (tensor.dtype(), self.origins.rank());
        let source = KernelInput::from(tensor).view(|_| self.origins);
        let inputs = std::iter::once(source).chain(self.indices).collect();
        let (result, kernel) = (Compute::new(call, dtype, layout), Kernel::Gather(self.lookups));
        Ok(if result.layout.rank() == rank {
            result.launch(kernel, dtype, inputs).into()
        } else {
            result.launch_on(Layout::contiguous(&[1]), kernel, dtype, inputs).into()
        })
    }
}

fn lookups(call: &Call, layout: &Layout, dims: &[usize], negative: Negative) -> Lookups {
    let lenient = call.consult(|rules| &rules.bad_index) == Some(BadIndex::Tolerated);
    let lookup =
        |&dim: &usize| Lookup { dim, size: layout.shape[dim], stride: layout.strides[dim] };
    let wrap = negative == Negative::FromEnd || lenient;
    Lookups { dims: dims.iter().map(lookup).collect(), wrap, lenient }
}

/// The input with some elements rewritten: in place, or in a copy.
pub(super) struct Update {
    /// The result, if the writes go to a wider copy first.
    narrowed: Option<Compute>,
    written: Compute,
    /// Where the elements lie that are written.
    pub layout: Layout,
}

impl Update {
    /// A copy gets `layout`. Between writes, elements are kept in `dtype`.
    pub(super) fn new(call: &Call, layout: Layout, dtype: DType) -> Result<Self> {
        let input = call.input();
        call.check_out_is(input.dtype())?;
        let result = Compute::new(call, input.dtype(), layout);
        let (narrowed, copy) = if dtype != input.dtype() {
            (Some(result), Compute::temporary(dtype, Layout::contiguous(&input.shape())))
        } else if call.is_in_place() {
            let written = Compute { updates_input: true, ..result };
            return Ok(Self { narrowed: None, written, layout: input.storage_layout() });
        } else {
            (None, result)
        };
        let layout = copy.layout.clone();
        Ok(Self { narrowed, written: copy.copy_from(call, input.into())?, layout })
    }

    /// Combines `values`, which are broadcast, with the selected elements, in row-major order.
    pub(super) fn scatter(
        self,
        call: &Call,
        selection: Selection,
        values: KernelInput,
        combine: Combine,
    ) -> Result<Self> {
        let values = values.broadcast_to(&selection.origins.shape)?;
        selection.check_nonempty(call)?;
        let Selection { origins, indices, lookups } = selection;
        let dtype = match combine {
            Combine::Replace => self.written.dtype,
            _ => dtypes::opmath(self.written.dtype),
        };
        let inputs = std::iter::once(values).chain(indices).collect();
        let kernel = Kernel::Scatter { lookups, combine };
        Ok(Self { written: self.written.launch_on(origins, kernel, dtype, inputs), ..self })
    }

    pub(super) fn finish(self, call: &Call) -> Result<Plan> {
        match self.narrowed {
            Some(result) => Ok(result.copy_from(call, self.written.into())?.into()),
            None => Ok(self.written.into()),
        }
    }
}

/// For the index of an op that lists slices. Anything but a vector or one number raises `kind`.
pub(super) fn check_listed(index: &Tensor, kind: ErrorKind) -> Result<()> {
    if index.rank() <= 1 {
        return Ok(());
    }
    Err(Error::new(kind, format!("the index must be a vector, not {}", Tuple(&index.shape()))))
}

pub(super) fn check_same_dtype(call: &Call, name: &str) -> Result<()> {
    let (wanted, given) = (call.input().dtype(), call.get::<&Tensor>(name).dtype());
    ensure!(wanted == given, Runtime, "`{name}` must be {wanted} like the tensor, not {given}");
    Ok(())
}

/// Refuses a target that evidently shares memory with an operand, other than one that it updates.
pub(super) fn check_apart(call: &Call) -> Result<()> {
    let Some(target) = call.target().filter(|_| !call.device.hides_strides()) else {
        return Ok(());
    };
    let is_updated = |name| name == "input" && call.entry.op.has(InPlace);
    for (name, operand) in call.operands().into_iter().filter(|&(name, _)| !is_updated(name)) {
        if operand.is(target) || operand.evidently_overlaps(target) {
            let error = error!(Runtime, "{} writes to memory that `{name}` shares", call.entry);
            return Err(error.with_hint(format!("clone() `{name}` first")));
        }
    }
    Ok(())
}

//! Which dims a reduction folds, and how they are presented to the kernel.

use tsr_kernels::{Fold, Kernel, Order};

use super::order::{self, Geometry};
use crate::device::rules::Reducing;
use crate::error::ensure;
use crate::layout::shape::wrap_dims;
use crate::layout::strides;
use crate::op::Call;
use crate::op::plan::{Compute, KernelInput};
use crate::{DType, Dims, Layout, Result};

/// The rule is cited later, when the reduction asks for its order.
fn converts_on_load(call: &Call) -> bool {
    call.device.rules().reduction_order.value.is_some_and(Reducing::converts_on_load)
}

/// `input`, for a fold in `dtype`. A GPU widens 16-bit floats to float32 as it loads them, so
/// there they keep their layout.
pub(super) fn widened(call: &Call, input: KernelInput, dtype: DType) -> KernelInput {
    let is_loaded_wide = match dtype {
        DType::Int64 => input.dtype.is_integral(),
        DType::Float32 => input.dtype.is_half() && converts_on_load(call),
        _ => false,
    };
    if is_loaded_wide { input } else { input.converted(dtype) }
}

/// The layout for terms that are computed from each element before the fold. A GPU computes them
/// as it loads, so there the gaps and the alignment of the input decide the order.
pub(super) fn layout_of_terms(call: &Call, input: &Layout) -> Layout {
    const LONGEST_VECTOR: usize = 8;
    if converts_on_load(call) && input.is_spaced() {
        Layout { offset: input.offset % LONGEST_VECTOR, ..input.clone() }
    } else {
        strides::preserved(input)
    }
}

pub(super) struct Reduction<'a> {
    call: &'a Call,
    input: KernelInput,
    kept: Dims,
    folded: Dims,
    loaded: DType,
}

impl<'a> Reduction<'a> {
    /// Folds the dims in the call's `dim`; all of them if it names none.
    pub(super) fn new(call: &'a Call, input: KernelInput) -> Result<Self> {
        let rank = input.layout.rank();
        ensure!(rank <= 64, Runtime, "a reduction takes at most 64 dims, not {rank}");
        let named = wrap_dims(&call.optional::<Vec<i64>>("dim").unwrap_or_default(), rank)?;
        let (folded, kept) = (0..rank).partition(|dim| named.is_empty() || named.contains(dim));
        Ok(Self { call, loaded: input.dtype, input, kept, folded })
    }

    /// Each element is a row of its own.
    pub(super) fn over_no_dims(self) -> Self {
        Self { kept: (0..self.input.layout.rank()).collect(), folded: Dims::new(), ..self }
    }

    /// A GPU's kernel for this fold shapes its loads and blocks as for elements of `dtype`.
    pub(super) fn loading(self, dtype: DType) -> Self {
        Self { loaded: dtype, ..self }
    }

    pub(super) fn outputs(&self) -> usize {
        self.input.layout.select_dims(self.kept.iter().copied()).numel()
    }

    pub(super) fn row_len(&self) -> usize {
        self.input.layout.select_dims(self.folded.iter().copied()).numel()
    }

    /// For folds that do not round.
    pub(super) fn in_index_order(self, fold: Fold, dtype: DType, result: DType) -> Compute {
        self.finish(Kernel::Reduce { fold, order: Order::Sequential }, dtype, result)
    }

    /// Folds in the order that the device takes.
    pub(super) fn accumulate(
        mut self,
        fold: Fold,
        accumulator: DType,
        result: DType,
    ) -> Result<Compute> {
        if accumulator.is_integral() || self.input.layout.numel() == 0 {
            return Ok(self.in_index_order(fold, accumulator, result));
        }
        let reducing = self.call.rule(|rules| &rules.reduction_order)?;
        let mut geometry = self.sort_by_memory();
        // A cascade takes a mean of 16-bit floats, or their sum over scattered dims, on a wide copy.
        let is_widened =
            matches!(fold, Fold::Mean { .. }) || (fold == Fold::Sum && geometry.folded.len() > 1);
        if matches!(reducing, Reducing::Cascade { .. }) && self.input.dtype.is_half() && is_widened
        {
            self.input = self.input.converted(DType::Float32);
            geometry = self.sort_by_memory();
        }
        let order = order::choose(self.call, reducing, fold, &geometry, self.loaded);
        Ok(self.finish(Kernel::Reduce { fold, order }, accumulator, result))
    }

    /// Puts the folded dims in the order of their strides, slowest first.
    fn sort_by_memory(&mut self) -> Geometry {
        self.folded.sort_unstable();
        let layout = &self.input.layout;
        let folded = layout.select_dims(self.folded.iter().copied());
        let fastest_first = strides::nesting(&folded.shape, &[&folded]);
        self.folded = fastest_first.iter().rev().map(|&nth| self.folded[nth]).collect();
        Geometry::new(
            &layout.select_dims(self.folded.iter().copied()),
            &layout.select_dims(self.kept.iter().copied()),
            self.input.dtype,
        )
    }

    fn finish(self, kernel: Kernel, dtype: DType, result: DType) -> Compute {
        let keepdim = self.call.optional("keepdim").unwrap_or(false);
        if keepdim {
            self.call.follow_cpu_format();
        }
        let size = |(dim, &size): (usize, &usize)| {
            if self.kept.contains(&dim) { Some(size) } else { keepdim.then_some(1) }
        };
        let shape: Dims = self.input.layout.shape.iter().enumerate().filter_map(size).collect();
        let rows = self
            .input
            .view(|layout| layout.select_dims(self.kept.iter().chain(&self.folded).copied()));
        Compute::contiguous(self.call, result, &shape).launch(kernel, dtype, vec![rows])
    }
}

//! The copies that PyTorch's CPU kernels make of operands in a layout that they cannot read.
//!
//! tsr's kernels read any strides, so these are not made but inferred. The tests hold them to
//! PyTorch's profiler.

use crate::op::{ActiveOp, NeededLayout};
use crate::{HiddenCopy, Layout, MemoryFormat, Tensor};

/// Turns the copies that tsr has `made` for an op into those that PyTorch makes.
pub(super) fn as_in_pytorch(op: &ActiveOp, result: &Tensor, made: &mut Vec<HiddenCopy>) {
    let Some(need) = op.callee.entry().and_then(|entry| entry.op.needs_layout) else { return };
    if !result.device().is_host() || result.numel() == 0 {
        return;
    }
    // The steps of a composite are a formula of tsr's own.
    if op.is_composite() {
        made.clear();
    }
    if need == NeededLayout::Any {
        return;
    }
    let result = result.layout();
    let is_channels_last =
        !result.is_contiguous() || MemoryFormat::suggested_by(&result) != MemoryFormat::Contiguous;
    let weight = op.tensors.iter().find(|(name, _)| *name == "weight");
    let rank =
        weight.filter(|_| need == NeededLayout::Convolution).map(|(_, weight)| weight.rank());

    for &(operand, ref tensor) in op.tensors.iter().filter(|(name, _)| *name != "out") {
        let (mut layout, mut dtype) = (tensor.layout(), tensor.dtype());
        if let Some(converted) = made.iter().find(|copy| copy.operand == operand) {
            layout = Layout::dense(&layout.shape, layout.dims_by_stride());
            dtype = converted.dtype;
        }
        let bytes = layout.numel().saturating_mul(dtype.size());
        let copy = HiddenCopy { operand, dtype, bytes };
        // One dim is convolved as two, of an input that is made contiguous first.
        if rank == Some(3) && operand == "input" && !layout.is_contiguous() {
            made.push(copy);
            layout = Layout::contiguous(&layout.shape);
        }
        let follows_result = match need {
            NeededLayout::Any | NeededLayout::Contiguous => false,
            NeededLayout::InputAsResult => operand == "input",
            NeededLayout::Convolution => operand != "bias",
        };
        let fits = if follows_result && is_channels_last {
            let channels = usize::from(rank.is_none_or(|rank| layout.rank() == rank));
            has_innermost(&layout, channels)
        } else {
            layout.is_contiguous()
        };
        made.extend((!fits).then_some(copy));
    }
}

/// Whether `layout` is contiguous once the dim `channels` is moved to the end.
fn has_innermost(layout: &Layout, channels: usize) -> bool {
    let others = (0..layout.rank()).filter(|&dim| dim != channels);
    layout.select_dims(others.chain([channels])).is_contiguous()
}

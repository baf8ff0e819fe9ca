//! The copies that PyTorch's CPU kernels make of operands in a layout that they cannot read.
//!
//! tsr's kernels read any strides, so these are not made but inferred. The tests hold them to
//! PyTorch's profiler.

use crate::op::ActiveOp;
use crate::{Entry, HiddenCopy, Layout, MemoryFormat, Tensor, op};

/// The layout in which a kernel needs its operands.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Contiguous,
    /// The input in the format of the result, and the other operands contiguous.
    InputAsResult,
    /// The input and the weight in the format of the result.
    Convolution,
}

const NEEDS: [(Entry, Need); 15] = [
    (op!(softmax), Need::Contiguous),
    (op!(log_softmax), Need::Contiguous),
    (op!(layer_norm), Need::Contiguous),
    (op!(native_layer_norm), Need::Contiguous),
    (op!(group_norm), Need::InputAsResult),
    (op!(max_pool2d), Need::InputAsResult),
    (op!(avg_pool2d), Need::InputAsResult),
    (op!(adaptive_max_pool2d), Need::InputAsResult),
    (op!(convolution), Need::Convolution),
    (op!(conv1d), Need::Convolution),
    (op!(conv2d), Need::Convolution),
    (op!(conv3d), Need::Convolution),
    (op!(conv_transpose1d), Need::Convolution),
    (op!(conv_transpose2d), Need::Convolution),
    (op!(conv_transpose3d), Need::Convolution),
];

/// Turns the copies that tsr has `made` for an op into those that PyTorch makes.
pub(super) fn as_in_pytorch(op: &ActiveOp, result: &Tensor, made: &mut Vec<HiddenCopy>) {
    let Some(entry) = op.callee.entry() else { return };
    let Some(&(_, need)) = NEEDS.iter().find(|(known, _)| entry.looks_like(*known)) else { return };
    if !result.device().is_host() || result.numel() == 0 {
        return;
    }
    // The steps of a composite are a formula of tsr's own.
    if op.is_composite() {
        made.clear();
    }
    let result = result.layout();
    let is_channels_last =
        !result.is_contiguous() || MemoryFormat::suggested_by(&result) != MemoryFormat::Contiguous;
    let weight = op.tensors.iter().find(|(name, _)| *name == "weight");
    let rank = weight.filter(|_| need == Need::Convolution).map(|(_, weight)| weight.rank());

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
            Need::Contiguous => false,
            Need::InputAsResult => operand == "input",
            Need::Convolution => operand != "bias",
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

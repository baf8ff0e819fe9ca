//! `F.pad`. A negative amount crops.

use tsr_kernels::{FloatToInt, Kernel};

use super::windows::LONGEST;
use crate::error::{bail, ensure};
use crate::layout::{shape, strides};
use crate::op::Form::Function;
use crate::op::plan::{Compute, KernelInput};
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::derivatives::views;
use crate::{Context, DType, Dims, MemoryFormat, Result, Scalar, Tensor, Value, args, dtypes, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "pad",
        &["input: Tensor, pad: Size, mode: str = 'constant', value: float = None"],
        pad,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("ConstantPadNdBackward0")
    .derivative(views::pad)
    .atomic_backward(|call| match call.get("mode") {
        "reflect" => true,
        // If the mode is on already, PyTorch pads by indexing.
        "replicate" => !call.settings.deterministic,
        _ => false,
    })
    .leaves_unwritten("PyTorch wraps into cells that it has yet to write: crop first, and then pad")
    .saves(|call, _| match call.get("mode") {
        "constant" => &[],
        // It saves no tensor, but cannot run twice.
        "circular" => &["pad"],
        _ => &["input"],
    })
    .autocast_cpu(Cast::By(autocast_on_cpu))
    .aten("pad")
    .help("Extends or crops the last dims. pad has (before, after) for each, from the last."),
    Op::composite(
        "constant_pad_nd",
        &["input: Tensor, pad: Size, value: number = 0"],
        |cx, call| {
            Ok(cx.evaluate(call, &constant(call, &margins(call)?, call.get("value"))?)?.into())
        },
    )
    .forms(&[Function])
    .grad_fn("ConstantPadNdBackward0")
    .derivative(views::pad)
    .aten("constant_pad_nd")
    .help("F.pad with a constant."),
];

const REFLECTIONS: [&str; 3] =
    ["ReflectionPad1DBackward0", "ReflectionPad2DBackward0", "ReflectionPad3DBackward0"];
const REPLICATIONS: [&str; 3] =
    ["ReplicationPad1DBackward0", "ReplicationPad2DBackward0", "ReplicationPad3DBackward0"];

/// The padding of one dim.
#[derive(Clone, Copy)]
struct Margin {
    dim: usize,
    size: i64,
    before: i64,
    after: i64,
}

impl Margin {
    fn padded(self) -> i64 {
        self.size.saturating_add(self.before).saturating_add(self.after)
    }

    /// How many of the input's elements stay.
    fn kept(self) -> i64 {
        Self { before: self.before.min(0), after: self.after.min(0), ..self }.padded()
    }
}

/// From the last dim.
fn margins(call: &Call) -> Result<Vec<Margin>> {
    let amounts: Vec<i64> = call.get("pad");
    let shape = call.input().shape();
    let fits = amounts.len().is_multiple_of(2) && amounts.len() <= 2 * shape.len();
    ensure!(
        fits,
        Runtime,
        "`pad` needs a pair of numbers for each of at most {} dims",
        shape.len()
    );
    let margin = |(pair, dim): (&[i64], usize)| Margin {
        dim,
        size: shape[dim] as i64,
        before: pair[0],
        after: pair[1],
    };
    Ok(amounts.chunks(2).zip((0..shape.len()).rev()).map(margin).collect())
}

fn padded_shape(input: &Tensor, margins: &[Margin]) -> Result<Dims> {
    let mut shape = input.shape();
    for margin in margins {
        ensure!(
            margin.padded() >= 0,
            Runtime,
            "dim {} is cropped by more than its size",
            margin.dim
        );
        shape[margin.dim] = margin.padded() as usize;
    }
    Ok(shape)
}

/// Autocast knows each kernel for edges but the one that reflects in three dims.
fn autocast_on_cpu(call: &Call) -> Cast {
    match (call.get("mode"), call.get::<Vec<i64>>("pad").len()) {
        ("replicate", _) | ("reflect", ..=4) => Cast::Float32,
        _ => Cast::None,
    }
}

fn pad(cx: &mut Context, call: &Call) -> Result<Value> {
    let mode: &str = call.get("mode");
    let margins = margins(call)?;
    let value: f64 = call.optional("value").unwrap_or(0.0);
    match mode {
        "constant" => {
            return Ok(cx.evaluate(call, &constant(call, &margins, value.into())?)?.into());
        }
        "reflect" | "replicate" | "circular" => {}
        _ => bail!(NotImplemented, "there is no padding mode '{mode}'"),
    }
    ensure!(value == 0.0, Runtime, "the mode '{mode}' takes no value");
    let others = call.input().rank() - margins.len();
    ensure!(
        matches!((margins.len(), others), (1..=3, 1 | 2)),
        NotImplemented,
        "the mode '{mode}' pads 1 to 3 dims, which follow (N, C) or (C)"
    );
    if mode == "circular" {
        return circular(cx, call, &margins);
    }
    Ok(cx.evaluate(call, &from_edges(call, &margins, mode == "reflect")?)?.into())
}

fn constant(call: &Call, margins: &[Margin], value: Scalar) -> Result<Compute> {
    let (input, dtype) = (call.input(), call.input().dtype());
    let mut kept = KernelInput::from(input);
    for margin in margins {
        ensure!(margin.kept() >= 0, Runtime, "dim {} is cropped by more than its size", margin.dim);
        let start = margin.before.min(0).unsigned_abs() as usize;
        kept.layout = shape::narrow(&kept.layout, margin.dim, start, margin.kept() as usize);
    }
    if margins.iter().all(|margin| margin.before <= 0 && margin.after <= 0) {
        return Compute::new(call, dtype, strides::preserved(&kept.layout)).copy_from(call, kept);
    }
    let layout = input.memory_format().layout(&padded_shape(input, margins)?)?;
    let filling = KernelInput::scalar(dtypes::checked(value, dtype)?, dtype);
    let result = Compute::new(call, dtype, layout).copy_from(call, filling)?;
    let middle = margins.iter().fold(result.layout.clone(), |layout, margin| {
        shape::narrow(&layout, margin.dim, margin.before.max(0) as usize, margin.kept() as usize)
    });
    if middle.numel() == 0 {
        return Ok(result);
    }
    Ok(result.launch_on(middle, Kernel::Copy(FloatToInt::X86), dtype, vec![kept]))
}

/// Reflection or replication.
fn from_edges(call: &Call, margins: &[Margin], reflects: bool) -> Result<Compute> {
    let input = call.input();
    let dtype = call.input().dtype();
    let rank = margins.len();
    call.grad_fn.set(Some(if reflects { REFLECTIONS } else { REPLICATIONS }[rank - 1]));
    let sample = &input.shape()[input.rank() - rank - 1..];
    ensure!(!sample.contains(&0), Runtime, "only the batch of the input may be empty");
    let shape = padded_shape(input, margins)?;
    let is_empty = |margin: &Margin| margin.padded() == 0;
    ensure!(!margins.iter().any(is_empty), Runtime, "cropping leaves nothing of the input");

    let mut sources = vec![None; input.rank()];
    for &margin @ Margin { dim, size, before, after } in margins {
        let fits = !reflects || before.max(after) < size;
        ensure!(fits, Runtime, "reflection must add less than the size of dim {dim}, {size}");
        ensure!(shape[dim] <= LONGEST, Unsupported, "padding a dim beyond {LONGEST} elements");
        let source = |at: i64| match at.saturating_sub(before) {
            at if reflects => size - 1 - (size - 1 - at.abs()).abs(),
            at => at.clamp(0, size - 1),
        };
        sources[dim] = Some((0..margin.padded()).map(|at| source(at) as usize).collect());
    }
    ensure!(dtype != DType::Bool, NotImplemented, "this mode does not take bool");
    let format = match rank {
        1 => MemoryFormat::Contiguous,
        _ => call.format_if_kept(|rules| &rules.edge_pad_keeps_format)?,
    };
    let result = Compute::new(call, dtype, format.layout(&shape)?);
    Ok(result.launch(Kernel::Pick(sources), dtype, vec![input.into()]))
}

/// The margins are copied from the result itself, as in PyTorch. So wrapping further than what a
/// crop has left reads cells that are still unwritten.
fn circular(cx: &mut Context, call: &Call, margins: &[Margin]) -> Result<Value> {
    call.grad_fn.set(Some("CopySlices"));
    let input = call.input();
    for Margin { dim, size, before, after } in margins {
        ensure!(before.max(after) <= size, Runtime, "dim {dim} would wrap around more than once");
    }
    let result = cx.invoke_tensor(op!(new_empty), args![input, padded_shape(input, margins)?])?;
    let (mut middle, mut kept) = (result.clone(), input.clone());
    for &margin @ Margin { dim, size, before, after } in margins {
        middle = slice(cx, &middle, dim, before.max(0), margin.padded() - after.max(0))?;
        kept = slice(cx, &kept, dim, -before.min(0), size + after.min(0))?;
    }
    cx.invoke(op!(copy_), args![middle, kept])?;

    for &margin @ Margin { dim, before, after, .. } in margins {
        let (start, end) = (before.max(0), margin.padded() - after.max(0));
        for (to, from, len) in [(0, end - before, before), (end, start, after)] {
            if len > 0 {
                let target = slice(cx, &result, dim, to, to + len)?;
                let source = slice(cx, &result, dim, from, from + len)?;
                let is_refused = target.partly_overlaps(&source);
                ensure!(!is_refused, Runtime, "dim {dim} wraps further than the crop has left");
                let source = cx.invoke(op!(clone), args![source])?;
                cx.invoke(op!(copy_), args![target, source])?;
            }
        }
    }
    Ok(result.into())
}

/// `start:end` along `dim`, by Python's rules.
fn slice(cx: &mut Context, tensor: &Tensor, dim: usize, start: i64, end: i64) -> Result<Tensor> {
    let size = tensor.shape()[dim] as i64;
    let [start, end] = [start, end].map(|at| (if at < 0 { at + size } else { at }).clamp(0, size));
    cx.invoke_tensor(op!(narrow), args![tensor, dim, start, (end - start).max(0)])
}

//! Copies in which elements repeat.

use tsr_kernels::{FloatToInt, Kernel};

use super::masks::{depending_on, integers};
use crate::error::{bail, ensure};
use crate::layout::shape::{self, wrap_dim};
use crate::op::Form::{Function, Method, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::ops::derivatives::views;
use crate::{
    Context, DType, Dims, Layout, MemoryFormat, Result, Scalar, Tensor, Tuple, Value, args, dtypes,
    op,
};

pub(super) static OPS: &[Op] = &[
    Op::planned("repeat", &["input: Tensor, *repeats: Size"], |call| {
        repeat(call, &call.get::<Vec<_>>("repeats"))
    })
    .forms(&[Method])
    .grad_fn("RepeatBackward0")
    .derivative(views::repeat)
    .aten("repeat")
    .help("Copies of the whole tensor, so many along each dim."),
    Op::planned("tile", &["input: Tensor, *dims: Size"], |call| {
        let given: Vec<i64> = call.get("dims");
        let padding = vec![1; call.input().rank().saturating_sub(given.len())];
        repeat(call, &[padding, given].concat())
    })
    .grad_fn("RepeatBackward0")
    .derivative(views::repeat)
    .aten("tile")
    .help("As repeat, but the first dims may be left out."),
    Op::composite(
        "repeat_interleave",
        &[
            "repeats: Tensor, *, output_size: int = None",
            "input: Tensor, repeats: Tensor, dim: int = None, *, output_size: int = None",
            "input: Tensor, repeats: int, dim: int = None, *, output_size: int = None",
        ],
        repeat_interleave,
    )
    .aten(
        "repeat_interleave.Tensor repeat_interleave.self_Tensor \
             repeat_interleave.self_int",
    )
    .help("Repeats each index of a dim, or each element, in its place."),
    Op::composite("kron", &["input: Tensor, other: Tensor"], kron)
        .forms(&[Function, Method, Out])
        .grad_fn("UnsafeViewBackward0")
        .aten("kron kron.out")
        .help("A block for each element of input: that element times other."),
    Op::composite("cartesian_prod", &["*tensors: Tensors"], cartesian_prod)
        .forms(&[Function])
        .aten("cartesian_prod")
        .help("A row for each choice of one element from every vector."),
    Op::composite("vander", &["input: Tensor, N: int = None, increasing: bool = False"], vander)
        .forms(&[Function])
        .grad_fn("FlipBackward0")
        .derivative(|_| {
            // It stores the products over the factors that it has saved.
            Term::deferred(|_| bail!(Runtime, "PyTorch has no derivative of vander that works"))
        })
        .aten("vander")
        .help("A row of N powers for each element of a vector, by default from the highest."),
];

fn repeat(call: &Call, repeats: &[i64]) -> Result<Plan> {
    let input = call.input();
    call.follow_cpu_format();
    let Some(added) = repeats.len().checked_sub(input.rank()) else {
        bail!(Runtime, "the repeats {} are too few for {} dims", Tuple(repeats), input.rank())
    };
    let repeats = shape::sizes(repeats)?;
    let layout = input.storage_layout();
    let dims = || std::iter::repeat_n((1, 0), added).chain(layout.dims()).zip(&repeats);
    let shape: Dims = dims().map(|((size, _), &count)| size.saturating_mul(count)).collect();
    // Each dim of the result is two of the copy: the repeat, and the index within it.
    let tiles = dims().flat_map(|(dim, &count)| [(count, 0), dim]);
    let tiles = Layout::from_dims(tiles, layout.offset);
    let (region, source) =
        (Layout::contiguous(&tiles.shape), KernelInput::from(input).view(|_| tiles));
    let result = Compute::contiguous(call, input.dtype(), &shape);
    Ok(result.launch_on(region, Kernel::Copy(FloatToInt::X86), input.dtype(), vec![source]).into())
}

fn repeat_interleave(cx: &mut Context, call: &Call) -> Result<Value> {
    let Some(input) = call.optional::<&Tensor>("input") else {
        return Ok(repeated_indices(cx, call, call.get("repeats"))?.into());
    };
    let (input, dim) = match call.optional("dim") {
        Some(dim) => (input.clone(), wrap_dim(dim, input.rank())?),
        None => (cx.invoke_tensor(op!(flatten), args![input])?, 0),
    };
    ensure!(input.rank() > 0, Index, "a 0-dim tensor has no dim to repeat along");
    let mut shape = input.shape();
    if let Some(repeats) = call.optional::<&Tensor>("repeats") {
        ensure!(repeats.rank() <= 1, Runtime, "the repeats must have at most one dim");
        let repeats = cx.invoke_tensor(op!(expand), args![repeats, shape[dim]])?;
        let indices = repeated_indices(cx, call, &repeats)?;
        return cx.invoke(op!(index_select), args![input, dim, indices]);
    }
    let count: i64 = call.get("repeats");
    ensure!(count >= 0, Runtime, "the number of repeats, {count}, is negative");
    check_output_size(call, shape[dim].saturating_mul(count as usize))?;
    shape.insert(dim + 1, count as usize);
    let spaced = cx.invoke(op!(unsqueeze), args![input, dim + 1])?;
    let repeated = cx.invoke(op!(expand), args![spaced, shape])?;
    let repeated =
        cx.invoke(op!(clone), args![repeated; memory_format = MemoryFormat::Contiguous])?;
    cx.invoke(op!(flatten), args![repeated, dim, dim + 1])
}

fn check_output_size(call: &Call, size: usize) -> Result<()> {
    let stated = call.optional("output_size").unwrap_or(size as i64);
    ensure!(stated == size as i64, Runtime, "the repeats give {size} elements, not {stated}");
    Ok(())
}

/// Each index of `repeats`, as often as that says.
fn repeated_indices(cx: &mut Context, call: &Call, repeats: &Tensor) -> Result<Tensor> {
    ensure!(repeats.rank() == 1, Runtime, "the repeats must be a vector");
    let dtype = repeats.dtype();
    let is_index = matches!(dtype, DType::Int32 | DType::Int64);
    ensure!(is_index, NotImplemented, "the repeats must be int32 or int64, not {dtype}");
    let mut counts = || cx.elements(repeats).map(|values| values.map(Scalar::to_i64));
    ensure!(counts()?.all(|count| count >= 0), Runtime, "a number of repeats is negative");
    let total = counts()?.map(|count| count as usize).fold(0, usize::saturating_add);
    check_output_size(call, total)?;
    let indices =
        (0..).zip(counts()?).flat_map(|(at, count)| std::iter::repeat_n(at, count as usize));
    let indices = integers(Layout::contiguous(&[total]), dtype, call.device, indices)?;
    cx.watch_read(repeats)?;
    depending_on(cx, indices, repeats)
}

fn kron(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let other: &Tensor = call.get("other");
    let rank = input.rank().max(other.rank());
    let sizes =
        |tensor: &Tensor| std::iter::repeat_n(1, rank - tensor.rank()).chain(tensor.shape());
    let outer: Dims = sizes(input).flat_map(|size| [size, 1]).collect();
    let inner: Dims = sizes(other).flat_map(|size| [1, size]).collect();
    let shape: Dims = sizes(input).zip(sizes(other)).map(|(a, b)| a.saturating_mul(b)).collect();
    let outer = cx.invoke(op!(_unsafe_view), args![input, outer])?;
    let inner = cx.invoke(op!(_unsafe_view), args![other, inner])?;
    let product = cx.invoke(op!(mul), args![outer, inner])?;
    cx.invoke(op!(_unsafe_view), args![product, shape])
}

fn cartesian_prod(cx: &mut Context, call: &Call) -> Result<Value> {
    let tensors: Vec<&Tensor> = call.get("tensors");
    ensure!(tensors.iter().all(|tensor| tensor.rank() == 1), Runtime, "each must be a vector");
    if let [only] = tensors[..] {
        return Ok(only.into());
    }
    let grids = cx.invoke(op!(meshgrid), args![tensors])?.items().unwrap_or_default();
    let columns = grids.into_iter().map(|grid| cx.invoke(op!(flatten), args![grid]));
    let columns: Vec<Value> = columns.collect::<Result<_>>()?;
    cx.invoke(op!(stack), args![columns, 1])
}

fn vander(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    ensure!(input.rank() == 1, Runtime, "vander takes a vector");
    let count = call.optional("N").unwrap_or(input.numel() as i64);
    ensure!(count >= 0, Runtime, "N must not be negative");
    let dtype = dtypes::promote(input.dtype(), DType::Int64);
    let shape = vec![input.numel() as i64, count];
    let powers = cx.invoke(op!(new_ones), args![input, shape; dtype = dtype])?;
    if count <= 1 {
        call.grad_fn.set(None);
        return Ok(powers);
    }
    let factors = cx.invoke(op!(narrow), args![&powers, 1, 1, count - 1])?;
    let column = Term::of(input).with(op!(unsqueeze), args![1]).to(dtype);
    let products = column.and(op!(expand_as), Term::of(&factors)).with(op!(cumprod), args![1]);
    Term::of(factors).and(op!(copy_), products).value(cx)?;
    if call.get("increasing") {
        call.grad_fn.set(Some("CopySlices"));
        return Ok(powers);
    }
    cx.invoke(op!(flip), args![powers, 1])
}

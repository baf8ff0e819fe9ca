//! Ops that build or cut matrices along a diagonal.

use tsr_kernels::{FloatToInt, Function, Kernel};

use super::creation::result_dtype;
use super::ranges::counting;
use crate::autograd::derivative::Backward;
use crate::error::{bail, ensure};
use crate::layout::shape::{self, wrap_dim};
use crate::op::Form::{self, InPlace, Method, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::term::Term;
use crate::op::{Call, Op, OverlapCheck};
use crate::ops::derivatives::symmetric;
use crate::{
    Context, DType, Device, Entry, Layout, Result, Scalar, Tensor, Value, args, dtypes, op,
};

const TRIANGLE: &[&str] = &["input: Tensor, diagonal: int = 0"];
const TRIANGLE_INDICES: &[&str] = &["row: int, col: int, offset: int = 0, **options"];

pub(super) static OPS: &[Op] = &[
    Op::planned("eye", &["n: int, **options", "n: int, m: int, **options"], eye)
        .forms(&[Form::Function, Out])
        .grows_result()
        .aten("eye eye.m eye.out eye.m_out")
        .help("A matrix with ones on its diagonal, and zeros elsewhere."),
    Op::planned("tril", TRIANGLE, |call| triangle(call, Function::LessEqual))
        .forms(&[Form::Function, Method, InPlace, Out])
        .grad_fn("TrilBackward0")
        .derivative(symmetric)
        .overlap_check(OverlapCheck::Target)
        .aten("tril tril.out tril_")
        .help("Zeros above a diagonal of each matrix."),
    Op::planned("triu", TRIANGLE, |call| triangle(call, Function::GreaterEqual))
        .forms(&[Form::Function, Method, InPlace, Out])
        .grad_fn("TriuBackward0")
        .derivative(symmetric)
        .overlap_check(OverlapCheck::Target)
        .aten("triu triu.out triu_")
        .help("Zeros below a diagonal of each matrix."),
    Op::composite("tril_indices", TRIANGLE_INDICES, |cx, call| {
        triangle_indices(cx, call, op!(tril))
    })
    .forms(&[Form::Function])
    .aten("tril_indices")
    .help("The rows and the columns of the elements that tril keeps."),
    Op::composite("triu_indices", TRIANGLE_INDICES, |cx, call| {
        triangle_indices(cx, call, op!(triu))
    })
    .forms(&[Form::Function])
    .aten("triu_indices")
    .help("The rows and the columns of the elements that triu keeps."),
    Op::planned(
        "diag_embed",
        &["input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1"],
        diag_embed,
    )
    .grad_fn("DiagEmbedBackward0")
    .derivative(|d| {
        d.grad().with_all(op!(diagonal), ["offset", "dim1", "dim2"].map(|name| d.arg(name)))
    })
    .aten("diag_embed")
    .help("Matrices of zeros, with the last dim on a diagonal of each."),
    Op::composite("diag", TRIANGLE, |cx, call| {
        let op = match call.input().rank() {
            1 => op!(diag_embed),
            2 => op!(diagonal_copy),
            rank => bail!(Runtime, "diag takes a vector or a matrix, not {rank} dims"),
        };
        cx.invoke(op, args![call.input(), call.value("diagonal")])
    })
    .forms(&[Form::Function, Method, Out])
    .overlap_check(OverlapCheck::Target)
    .aten("diag diag.out")
    .help("A matrix with this vector on a diagonal, or a copy of a diagonal of this matrix."),
    Op::composite("diagflat", &["input: Tensor, offset: int = 0"], |cx, call| {
        let flat = cx.invoke(op!(ravel), args![call.input()])?;
        cx.invoke(op!(diag_embed), args![flat, call.value("offset")])
    })
    .aten("diagflat")
    .help("A matrix with all the elements on a diagonal."),
    Op::composite(
        "fill_diagonal",
        &["input: Tensor, fill_value: number, wrap: bool = False"],
        fill_diagonal,
    )
    .forms(&[InPlace])
    .aten("fill_diagonal_")
    .help("Sets the main diagonal. With wrap, it starts again in a tall matrix."),
    Op::composite("block_diag", &["*tensors: Tensors"], block_diag)
        .forms(&[Form::Function])
        .grad_fn("BlockDiagBackward0")
        .derivative(block_diag_derivative)
        .aten("block_diag")
        .help("A matrix of zeros, with these matrices along its diagonal."),
];

/// Zeros, with `values` on one diagonal.
fn on_diagonal(call: &Call, zeros: Compute, diagonal: Layout, values: KernelInput) -> Result<Plan> {
    let dtype = zeros.dtype;
    let values = values.broadcast_to(&diagonal.shape)?;
    let zeros = zeros.copy_from(call, KernelInput::scalar(Scalar::Int(0), dtype))?;
    Ok(zeros.launch_on(diagonal, Kernel::Copy(FloatToInt::X86), dtype, vec![values]).into())
}

fn eye(call: &Call) -> Result<Plan> {
    let rows = call.get("n");
    let shape = shape::sizes(&[rows, call.optional("m").unwrap_or(rows)])?;
    let dtype = result_dtype(call, call.default_float());
    let result = Compute::contiguous(call, dtype, &shape);
    let diagonal = shape::diagonal(&result.layout, 0, [0, 1])?;
    on_diagonal(call, result, diagonal, KernelInput::scalar(Scalar::Int(1), dtype))
}

fn diag_embed(call: &Call) -> Result<Plan> {
    let input = call.input();
    let offset: i64 = call.get("offset");
    let mut shape = input.shape();
    let rank = shape.len() + 1;
    let (first, second) = (wrap_dim(call.get("dim1"), rank)?, wrap_dim(call.get("dim2"), rank)?);
    ensure!(first != second, Runtime, "a diagonal needs two different dims");
    let Some(len) = shape.pop() else { bail!(Index, "a 0-dim tensor has no dim to embed") };
    let side = len.saturating_add(offset.unsigned_abs() as usize);
    shape.insert(first.min(second), side);
    shape.insert(first.max(second), side);
    let result = Compute::contiguous(call, input.dtype(), &shape);
    let diagonal = shape::diagonal(&result.layout, offset, [first as i64, second as i64])?;
    on_diagonal(call, result, diagonal, input.into())
}

/// Keeps the elements for which `keeps(column, row + diagonal)` holds.
fn triangle(call: &Call, keeps: Function) -> Result<Plan> {
    let (input, shape) = (call.input(), call.input().shape());
    let [.., rows, columns] = shape[..] else {
        bail!(Runtime, "{} needs a matrix, or a batch of them", call.entry)
    };
    let dtype = input.dtype();
    call.check_out_is(dtype)?;
    let result = Compute::contiguous(call, dtype, &shape);
    if input.numel() == 0 {
        return Ok(result.into());
    }
    let diagonal = call.get::<i64>("diagonal").clamp(-(rows as i64), columns as i64);
    let as_column = |line: &Layout| Layout::from_dims(line.dims().chain([(1, 0)]), 0);
    let numbers = vec![counting(0, 1, columns), counting(diagonal, 1, rows).view(as_column)];
    let kept = Compute::temporary(DType::Bool, Layout::contiguous(&[rows, columns]));
    let kept = kept.map(keeps, DType::Int64, numbers)?;
    let choices = vec![kept.into(), input.into(), KernelInput::scalar(Scalar::Int(0), dtype)];
    Ok(result.map(Function::Select, dtypes::opmath(dtype), choices)?.into())
}

fn triangle_indices(cx: &mut Context, call: &Call, triangle: Entry) -> Result<Value> {
    let dtype = call.optional("dtype").unwrap_or(DType::Int64);
    let is_index = matches!(dtype, DType::Int32 | DType::Int64);
    ensure!(is_index, NotImplemented, "indices are int32 or int64, not {dtype}");
    // Their number comes from counting, which takes elements.
    let device = if call.device.is_meta() { Device::CPU } else { call.device };
    let size = args![call.value("row"), call.value("col"); dtype = DType::Bool, device = device];
    let everywhere = cx.invoke(op!(ones), size)?;
    let kept = cx.invoke(triangle, args![everywhere, call.value("offset")])?;
    let coordinates = cx.invoke(op!(nonzero_tuple), args![kept])?;
    let indices = cx.invoke(op!(stack), args![coordinates])?;
    cx.invoke(op!(to), args![indices, call.device, dtype])
}

fn fill_diagonal(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, shape) = (call.input(), call.input().shape());
    ensure!(shape.len() > 1, Runtime, "a diagonal needs at least 2 dims");
    let is_cube = shape.iter().all(|&size| size == shape[0]);
    ensure!(shape.len() == 2 || is_cube, Runtime, "beyond 2 dims, all must have one size");
    let rows = if call.get("wrap") { shape[0] } else { shape[0].min(1) };
    // Without elements, it is still a write that autograd sees.
    let rows = if input.numel() == 0 { 1 } else { rows };
    for row in (0..rows).step_by(shape[1] + 1) {
        let mut diagonal = cx.invoke_tensor(op!(slice), args![input, 0, row])?;
        while diagonal.rank() > 1 {
            diagonal = cx.invoke_tensor(op!(diagonal), args![diagonal])?;
        }
        cx.invoke(op!(fill_), args![diagonal, call.value("fill_value")])?;
    }
    Ok(input.into())
}

fn block_diag_derivative(d: &Backward) -> Term {
    let sizes = |block: &Tensor| match block.shape()[..] {
        [rows, columns] => [rows, columns],
        _ => [1, block.numel()],
    };
    let blocks = d.call().get::<Vec<&Tensor>>("tensors");
    let mut part = d.grad();
    for dim in 0..2 {
        let start: usize = blocks[..d.nth].iter().map(|&block| sizes(block)[dim]).sum();
        part = part.with(op!(narrow), args![dim, start, sizes(blocks[d.nth])[dim]]);
    }
    // Without the copy, the leaves' gradients would share one storage.
    part.then(op!(clone)).reshape(&d.layout.shape)
}

fn block_diag(cx: &mut Context, call: &Call) -> Result<Value> {
    let mut blocks = Vec::new();
    for tensor in call.get::<Vec<&Tensor>>("tensors") {
        ensure!(tensor.rank() <= 2, Runtime, "a block has at most 2 dims, not {}", tensor.rank());
        blocks.push(cx.invoke_tensor(op!(atleast_2d), args![tensor])?);
    }
    if blocks.is_empty() {
        return cx.invoke(op!(empty), args![1, 0]);
    }
    let dtype = call.result_type(&call.value("tensors").items().unwrap_or_default());
    let total = |dim| blocks.iter().map(|block| block.shape()[dim]).fold(0, usize::saturating_add);
    let result =
        cx.invoke(op!(zeros), args![total(0), total(1); dtype = dtype, device = call.device])?;
    let (mut row, mut column) = (0, 0);
    for block in &blocks {
        let shape = block.shape();
        let band = cx.invoke(op!(narrow), args![&result, 0, row, shape[0]])?;
        let place = cx.invoke(op!(narrow), args![band, 1, column, shape[1]])?;
        cx.invoke(op!(copy_), args![place, block])?;
        (row, column) = (row + shape[0], column + shape[1]);
    }
    Ok(result)
}

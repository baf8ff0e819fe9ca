//! Writing the elements that index tensors name.

use tsr_kernels::{Combine, Function};

use super::selection::{Negative, Selection, Update, check_apart, check_listed, check_same_dtype};
use crate::autograd::NO_DERIVATIVE;
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::layout::shape::{self, wrap_dim};
use crate::layout::strides;
use crate::op::Form::{self, InPlace, Method, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Cast, HostOperands, Op, OverlapCheck};
use crate::ops::derivatives::indexing::{self, ELEMENTS, SLICES};
use crate::ops::operands::{check_fill_value, check_index_dtype, check_int64, extremes_of, is_one};
use crate::{
    Context, DType, Dims, Entry, ErrorKind, Layout, MemoryFormat, Result, Scalar, Tensor, Tuple,
    Value, args, op,
};

const FORMS: &[Form] = &[Form::Function, Method, InPlace, Out];
const SCATTER_REDUCE: &[&str] = &[
    "input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True",
];
const INDEX_REDUCE: &[&str] = &["input: Tensor, dim: int, index: Tensor, source: Tensor, \
    reduce: str, *, include_self: bool = True"];

pub(super) static OPS: &[Op] = &[
    Op::planned(
        "put_indexed",
        &["input: Tensor, dims: Size, indices: Tensors, values: Tensor, accumulate: bool = False"],
        put_indexed,
    )
    .forms(&[Method, InPlace])
    .host_operands(HostOperands::Indices)
    .overlap_check(OverlapCheck::None)
    .grad_fn("IndexPutBackward0")
    .derivative(indexing::put_indexed)
    .internal("index_put"),
    Op::composite(
        "put",
        &["input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False"],
        put,
    )
    .forms(&[Form::Function, Method, InPlace])
    .grad_fn("PutBackward0")
    .saves(|_, wrt| if wrt == "source" { &["source"] } else { &[] })
    .aten("put put_")
    .help("Writes or adds source to the elements at these positions in row-major order."),
    Op::planned(
        "scatter",
        &[
            "input: Tensor, dim: int, index: Tensor, src: Tensor, *, reduce: str = None",
            "input: Tensor, dim: int, index: Tensor, value: number, *, reduce: str = None",
        ],
        scatter,
    )
    .forms(FORMS)
    .grad_fn("ScatterBackward0")
    .derivative(|d| ELEMENTS.replacing(d))
    .bad_index(|_| ErrorKind::Runtime)
    .aten(
        "scatter.value scatter.src scatter.reduce scatter.value_reduce scatter.src_out \
             scatter.value_out scatter.reduce_out scatter.value_reduce_out scatter_.src \
             scatter_.value scatter_.reduce scatter_.value_reduce",
    )
    .help("Writes each element of src to its own place, with its index as the coordinate in dim."),
    Op::planned("scatter_add", &["input: Tensor, dim: int, index: Tensor, src: Tensor"], |call| {
        scatter_elements(call, Combine::Add)
    })
    .forms(FORMS)
    .grad_fn("ScatterAddBackward0")
    .derivative(|d| ELEMENTS.adding(d))
    .bad_index(|_| ErrorKind::Runtime)
    .autocast_cuda(Cast::Promote)
    .aten("scatter_add scatter_add.out scatter_add_")
    .help("As scatter, but adds."),
    Op::planned("scatter_combined", SCATTER_REDUCE, |call| {
        scatter_elements(call, reduction(call)?)
    })
    .grad_fn("ScatterReduceBackward0")
    .refuses_complex_gradients()
    .derivative(|d| ELEMENTS.reducing(d))
    .internal("scatter_reduce")
    .bad_index(|_| ErrorKind::Runtime),
    Op::composite("scatter_reduce", SCATTER_REDUCE, |cx, call| {
        reduce_with(cx, call, op!(scatter_combined), call.get("src"))
    })
    .forms(FORMS)
    .grad_fn("ScatterReduceBackward0")
    .refuses_complex_gradients()
    .saves(|_, _| &["input", "index", "src", "result"])
    .aten("scatter_reduce.two scatter_reduce.two_out scatter_reduce_.two")
    .help("As scatter, but takes the sum, prod, mean, amax or amin of what meets."),
    Op::planned(
        "index_add",
        &["input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: number = 1"],
        |call| combine_slices(call, Combine::Add),
    )
    .forms(FORMS)
    .grad_fn("IndexAddBackward0")
    .derivative(|d| SLICES.adding(d))
    .bad_index(|call| if adds_by_scatter(call) { ErrorKind::Runtime } else { ErrorKind::Index })
    .saves(|_, wrt| if wrt == "source" { &["source"] } else { &[] })
    .aten("index_add index_add.out index_add_")
    .help("Adds alpha times each slice of source to the slice that index lists for it."),
    Op::planned("index_combined", INDEX_REDUCE, |call| combine_slices(call, reduction(call)?))
        .dtypes(DTypes::REAL_NUMBERS)
        .grad_fn("IndexReduceBackward0")
        .refuses_complex_gradients()
        .derivative(|d| SLICES.reducing(d))
        .internal("index_reduce"),
    Op::composite("index_reduce", INDEX_REDUCE, |cx, call| {
        let reduce: &str = call.get("reduce");
        ensure!(reduce != "sum", Runtime, "for a sum, use index_add");
        ensure!(
            !matches!(reduce, "max" | "min"),
            Runtime,
            "'{reduce}' is spelled 'a{reduce}' here"
        );
        reduce_with(cx, call, op!(index_combined), call.get("source"))
    })
    .forms(FORMS)
    .grad_fn("IndexReduceBackward0")
    .refuses_complex_gradients()
    .saves(|_, _| &["input", "index", "source", "result"])
    .aten("index_reduce index_reduce.out index_reduce_")
    .help("As index_add, but takes the prod, mean, amax or amin of what meets."),
    Op::planned(
        "index_copy",
        &["input: Tensor, dim: int, index: Tensor, source: Tensor"],
        index_copy,
    )
    .forms(FORMS)
    .grad_fn("IndexCopyBackward0")
    .derivative(|d| SLICES.replacing(d))
    .saves(|_, wrt| if wrt == "source" { &["source"] } else { &[] })
    .autocast_cpu(Cast::Promote)
    .aten("index_copy index_copy.out index_copy_")
    .help("Copies each slice of source to the slice that index lists for it."),
    Op::planned(
        "index_fill",
        &["input: Tensor, dim: int, index: Tensor, value: Tensor|number"],
        index_fill,
    )
    .forms(&[Form::Function, Method, InPlace])
    .host_operands(HostOperands::Scalars)
    .overlap_check(OverlapCheck::None)
    .grad_fn("IndexFillBackward0")
    .derivative(|d| SLICES.replacing(d))
    .aten(
        "index_fill.int_Tensor index_fill.int_Scalar index_fill_.int_Tensor \
             index_fill_.int_Scalar",
    )
    .help("Sets the listed indices of one dim to value."),
];

/// A contiguous update. If `widens`, 16-bit floats are combined in 32 bits and rounded once.
fn contiguous_update(call: &Call, combine: Combine, widens: bool) -> Result<Update> {
    let (input, dtype) = (call.input(), call.input().dtype());
    check_apart(call)?;
    let kept = match combine {
        Combine::Add | Combine::Multiply => accumulator(call, widens)?,
        Combine::Max | Combine::Min if dtype.is_complex() => {
            bail!(NotImplemented, "complex numbers have no order")
        }
        _ => dtype,
    };
    Update::new(call, Layout::contiguous(&input.shape()), kept)
}

/// The dtype in which an element is kept while values meet in it, which is put on record.
fn accumulator(call: &Call, widens: bool) -> Result<DType> {
    let dtype = call.input().dtype();
    call.check_dtype(dtype)?;
    // Only index_put sorts its indices on a GPU, and so needs no atomic adds.
    let is_atomic = !dtype.is_integral()
        && call.optional::<bool>("accumulate").is_none()
        && call.rule(|rules| &rules.atomic_adds)?;
    let accumulator = match call.settings.accumulate {
        Some(chosen) if dtype.is_float() => chosen,
        _ if dtype.is_half() && is_atomic => dtype,
        _ if widens => dtypes::opmath(dtype),
        _ => dtype,
    };
    call.accumulates(dtype, accumulator, None);
    Ok(accumulator)
}

fn reduction(call: &Call) -> Result<Combine> {
    Ok(match call.get::<&str>("reduce") {
        "sum" => Combine::Add,
        "prod" => Combine::Multiply,
        "amax" | "max" => Combine::Max,
        "amin" | "min" => Combine::Min,
        other => bail!(Runtime, "reduce is sum, prod, mean, amax or amin, not '{other}'"),
    })
}

/// Writes `values`. Without `include_self`, the elements that they meet start afresh.
fn reduce_into(
    call: &Call,
    mut update: Update,
    select: impl Fn(&Layout) -> Result<Selection>,
    values: KernelInput,
    combine: Combine,
) -> Result<Plan> {
    if call.optional("include_self") == Some(false) {
        let dtype = call.input().dtype();
        let [least, greatest] = extremes_of(dtype);
        let identity = match combine {
            Combine::Replace | Combine::Add => Scalar::Int(0),
            Combine::Multiply => Scalar::Int(1),
            Combine::Max => least,
            Combine::Min => greatest,
        };
        let met = select(&update.layout)?;
        update =
            update.scatter(call, met, KernelInput::scalar(identity, dtype), Combine::Replace)?;
    }
    let selection = select(&update.layout)?;
    update.scatter(call, selection, values, combine)?.finish(call)
}

/// Runs `op` with the reduction of the call. A mean is one sum divided by another.
fn reduce_with(cx: &mut Context, call: &Call, op: Entry, source: &Tensor) -> Result<Value> {
    let input = call.input();
    let include_self: bool = call.get("include_self");
    let (dim, index) = (call.value("dim"), call.value("index"));
    call.check_out_is(input.dtype())?;
    check_apart(call)?;
    let reduce: &str = call.get("reduce");
    if reduce != "mean" {
        return cx
            .invoke(op, args![input, dim, index, source, reduce; include_self = include_self]);
    }
    ensure!(input.dtype() != DType::Bool, NotImplemented, "bools have no mean");
    let total =
        cx.invoke(op, args![input, dim, index, source, "sum"; include_self = include_self])?;
    let own = cx.invoke(op!(ones_like), args![input])?;
    let each = cx.invoke(op!(ones_like), args![source])?;
    let count = cx.invoke(op, args![own, dim, index, each, "sum"; include_self = include_self])?;
    // A narrow integer's count may have wrapped.
    let is_zero = cx.invoke(op!(eq), args![&count, 0])?;
    let count = cx.invoke(op!(masked_fill), args![count, is_zero, 1])?;
    let rounding = input.dtype().is_integral().then_some("floor");
    cx.invoke(op!(div), args![total, count; rounding_mode = rounding])
}

fn put_indexed(call: &Call) -> Result<Plan> {
    let (input, values): (&Tensor, &Tensor) = (call.input(), call.get("values"));
    check_same_dtype(call, "values")?;
    check_apart(call)?;
    let (combine, dtype) = if call.get("accumulate") {
        (Combine::Add, accumulator(call, false)?)
    } else {
        (Combine::Replace, input.dtype())
    };
    let update = Update::new(call, strides::preserved(&input.layout()), dtype)?;
    let dims = shape::sizes(&call.get::<Vec<_>>("dims"))?;
    let indices: Vec<&Tensor> = call.get("indices");
    let selection = Selection::of_slices(call, &update.layout, &dims, &indices, Negative::FromEnd)?;
    update.scatter(call, selection, values.into(), combine)?.finish(call)
}

fn put(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let index: &Tensor = call.get("index");
    let source: &Tensor = call.get("source");
    check_int64(index)?;
    check_same_dtype(call, "source")?;
    ensure!(index.numel() == source.numel(), Index, "put needs one index for each value");
    check_apart(call)?;
    let flat = cx.invoke(op!(flatten), args![input])?;
    let index = cx.invoke(op!(flatten), args![index])?;
    let source = cx.invoke(op!(flatten), args![source])?;
    let accumulate = call.value("accumulate");
    let written =
        cx.invoke(op!(put_indexed), args![flat, vec![0], vec![index], source, accumulate])?;
    let written = cx.invoke(op!(view), args![written, input.shape()])?;
    let result =
        cx.invoke(op!(empty_like), args![input; memory_format = MemoryFormat::Preserve])?;
    cx.invoke(op!(copy_), args![result, written])
}

fn scatter(call: &Call) -> Result<Plan> {
    let combine = match call.optional::<&str>("reduce") {
        None => Combine::Replace,
        Some("add") => Combine::Add,
        Some("multiply") => Combine::Multiply,
        Some(other) => bail!(Runtime, "reduce is 'add' or 'multiply', not '{other}'"),
    };
    if combine != Combine::Replace {
        call.grad_fn.set(Some(NO_DERIVATIVE));
    } else if call.optional::<Scalar>("value").is_some() {
        call.grad_fn.set(Some("ScatterBackward1"));
    }
    scatter_elements(call, combine)
}

fn scatter_elements(call: &Call, combine: Combine) -> Result<Plan> {
    let (input, index): (&Tensor, &Tensor) = (call.input(), call.get("index"));
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    let source = call.optional::<&Tensor>("src");
    if source.is_some() {
        check_same_dtype(call, "src")?;
    }
    if index.numel() == 0 {
        return contiguous_update(call, Combine::Replace, false)?.finish(call);
    }
    let values = match source {
        Some(source) => corner(source, index)?,
        None => {
            let value = dtypes::checked_single(call.get("value"), input.dtype())?;
            KernelInput::scalar(value, input.dtype())
        }
    };
    let select = |layout: &Layout| Selection::of_elements(call, layout, dim, index);
    reduce_into(call, contiguous_update(call, combine, true)?, select, values, combine)
}

/// The part of `source` that has the shape of `index`.
fn corner(source: &Tensor, index: &Tensor) -> Result<KernelInput> {
    let shape = shape::at_least_vector(&index.layout()).shape;
    let source = KernelInput::from(source).view(shape::at_least_vector);
    let sizes = &source.layout.shape;
    let fits =
        shape.len() == sizes.len() && shape.iter().zip(sizes).all(|(used, size)| used <= size);
    ensure!(fits, Runtime, "an index of shape {} exceeds src, {}", Tuple(&shape), Tuple(sizes));
    Ok(source.view(|layout| Layout { shape, ..layout.clone() }))
}

/// The shape of one slice along `dim`.
fn slice_shape(tensor: &Tensor, dim: usize) -> Dims {
    let sizes = tensor.shape().into_iter().enumerate();
    sizes.filter(|&(other, _)| other != dim).map(|(_, size)| size).collect()
}

fn check_slices(call: &Call, dim: usize) -> Result<()> {
    check_same_dtype(call, "source")?;
    let (wanted, given) = (slice_shape(call.input(), dim), slice_shape(call.get("source"), dim));
    ensure!(wanted == given, Runtime, "slices of {} do not fit {}", Tuple(&given), Tuple(&wanted));
    Ok(())
}

/// Whether PyTorch hands this `index_add` to `scatter_add`, whose accumulator and errors differ.
fn adds_by_scatter(call: &Call) -> bool {
    let rank = call.input().rank();
    let is_outer = wrap_dim(call.get("dim"), rank).is_ok_and(|dim| dim == 0 || dim + 1 == rank);
    let is_unscaled = call.optional::<Scalar>("alpha").is_some_and(is_one);
    rank > 1 && is_outer && is_unscaled && call.get::<&Tensor>("index").dtype() == DType::Int64
}

fn combine_slices(call: &Call, combine: Combine) -> Result<Plan> {
    let input = call.input();
    let index: &Tensor = call.get("index");
    let source: &Tensor = call.get("source");
    let dtype = input.dtype();
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    check_listed(index, ErrorKind::Index)?;
    check_index_dtype(index)?;
    call.check_dtype(dtype)?;
    let mut values = KernelInput::from(source).view(shape::at_least_vector);
    let fits = values.layout.shape.get(dim) == Some(&index.numel());
    ensure!(fits, Runtime, "source needs one slice along dim {dim} for each index");
    ensure!(input.rank() == source.rank(), Runtime, "source needs as many dims as the tensor");
    check_slices(call, dim)?;
    if let Some(alpha) = call.optional::<Scalar>("alpha").filter(|&alpha| !is_one(alpha)) {
        let alpha = dtypes::checked(alpha, dtype)?;
        let wide = dtypes::opmath(dtype);
        let scaled = Compute::temporary(dtype, Layout::contiguous(&values.layout.shape));
        values = scaled
            .map(Function::Mul, wide, vec![values, KernelInput::scalar(alpha, dtype)])?
            .into();
    }
    let select =
        |layout: &Layout| Selection::of_listed(call, layout, dim, index, Negative::OutOfRange);
    let update = contiguous_update(call, combine, adds_by_scatter(call))?;
    reduce_into(call, update, select, values, combine)
}

fn index_copy(call: &Call) -> Result<Plan> {
    let input = call.input();
    let index: &Tensor = call.get("index");
    let source: &Tensor = call.get("source");
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    check_listed(index, ErrorKind::Index)?;
    let ranks_fit = source.rank() == input.rank() || source.rank().min(input.rank()) == 0;
    ensure!(ranks_fit, Index, "source needs as many dims as the tensor");
    ensure!(source.rank() > 0 || index.numel() == 1, Index, "a 0-dim source takes one index");
    check_int64(index)?;
    check_slices(call, dim)?;
    let values = KernelInput::from(source).view(shape::at_least_vector);
    let fits = values.layout.shape.get(dim) == Some(&index.numel());
    ensure!(fits, Index, "source needs one slice along dim {dim} for each index");
    let update = contiguous_update(call, Combine::Replace, false)?;
    let selection = Selection::of_listed(call, &update.layout, dim, index, Negative::OutOfRange)?;
    update.scatter(call, selection, values, Combine::Replace)?.finish(call)
}

fn index_fill(call: &Call) -> Result<Plan> {
    let (input, index): (&Tensor, &Tensor) = (call.input(), call.get("index"));
    let dtype = input.dtype();
    ensure!(index.dtype() == DType::Int64, Index, "indices must be int64, not {}", index.dtype());
    let is_complex = call.result_type([call.value("value")]).is_complex();
    ensure!(dtype.is_complex() || !is_complex, Runtime, "a complex value does not fit in {dtype}");
    let value = match call.optional::<&Tensor>("value") {
        Some(value) => {
            check_fill_value(value)?;
            call.grad_fn.set(Some("IndexFillBackward1"));
            KernelInput::from(value).converted(dtype)
        }
        None => KernelInput::scalar(dtypes::checked(call.get("value"), dtype)?, dtype),
    };
    let dim = wrap_dim(call.get("dim"), input.rank())?;
    check_listed(index, ErrorKind::Runtime)?;
    let is_shared = call.is_in_place() && index.evidently_overlaps(input);
    ensure!(!is_shared, Runtime, "the tensor shares memory with its index; clone() that first");
    let update = Update::new(call, strides::preserved(&input.layout()), dtype)?;
    let selection = Selection::of_listed(call, &update.layout, dim, index, Negative::FromEnd)?;
    update.scatter(call, selection, value, Combine::Replace)?.finish(call)
}

//! `x[…]` and `x[…] = …`, as views followed by at most one gather or scatter.

use super::masks::nonzero;
use crate::error::{bail, ensure};
use crate::op::Form::{Function, FunctionInPlace, InPlace, Method};
use crate::op::{Call, Cast, HostOperands, Notation, Op, Writes};
use crate::{
    Category, Context, DType, Dims, MemoryFormat, Result, Scalar, Tensor, Tuple, Value, args,
    dtypes, op,
};

pub(super) static OPS: &[Op] = &[
    Op::composite("__getitem__", &["input: Tensor, index: any"], get)
        .forms(&[Method])
        .host_operands(HostOperands::Indices)
        .shown_as("indexing")
        .notation(Notation::Subscript)
        .saves(|call, _| {
            let has_mask = call.value("index").tensors().iter().any(|it| it.dtype() == DType::Bool);
            if has_mask { &["index"] } else { &[] }
        })
        .help("x[index]."),
    Op::composite("__setitem__", &["input: Tensor, index: any, value: any"], set)
        .forms(&[Method])
        .host_operands(HostOperands::Any)
        .shown_as("indexed assignment")
        .notation(Notation::Assignment)
        .writes(Writes::Part)
        .help("x[index] = value."),
    Op::composite("index", &["input: Tensor, indices: any"], |cx, call| {
        let subscript = Subscript::listed(cx, call)?;
        let (dims, indices) = subscript.integer_indices(cx, call)?;
        cx.invoke(op!(gather_indexed), args![subscript.view, dims, indices])
    })
    .host_operands(HostOperands::Indices)
    .only_in_aten()
    .aten("index.Tensor"),
    Op::composite(
        "index_put",
        &["input: Tensor, indices: any, values: Tensor, accumulate: bool = False"],
        index_put,
    )
    .forms(&[Function, FunctionInPlace, Method, InPlace])
    .host_operands(HostOperands::Indices)
    .grad_fn("IndexPutBackward0")
    .autocast_cuda(Cast::Promote)
    .aten("index_put index_put_")
    .help("x[indices] = values. With accumulate, it adds each value, however indices repeat."),
];

/// A subscript, once its integers, slices and `None`s have been applied as views.
struct Subscript {
    view: Tensor,
    /// Each index tensor or mask, and the first dim of the view that it applies to.
    tensors: Vec<(usize, Tensor)>,
}

fn is_mask(tensor: &Tensor) -> bool {
    matches!(tensor.dtype(), DType::Bool | DType::UInt8)
}

/// A bound of a slice may be a tensor of one element.
fn without_dims(cx: &mut Context, bound: &Value) -> Result<Value> {
    match bound {
        Value::Tensor(tensor) if tensor.rank() > 0 && tensor.numel() == 1 => {
            cx.invoke(op!(squeeze), args![tensor])
        }
        _ => Ok(bound.clone()),
    }
}

impl Subscript {
    fn apply(cx: &mut Context, call: &Call) -> Result<Self> {
        let input = call.input();
        let items = normalized(cx, call)?;
        let consumed: usize = items.iter().map(dims_consumed).sum();
        ensure!(
            consumed <= input.rank(),
            Index,
            "{consumed} indices are too many for {} dims",
            input.rank()
        );

        let mut view = input.clone();
        let mut tensors = Vec::new();
        let mut dim = 0;
        for item in &items {
            match item {
                Value::Ellipsis => dim += input.rank() - consumed,
                Value::Scalar(Scalar::Int(index)) => {
                    view = cx.invoke_tensor(op!(select), args![view, dim, *index])?
                }
                Value::Slice(parts) => {
                    let is_whole = parts.iter().all(|part| matches!(part, Value::None));
                    // Only the reading of a lone `:` makes a view.
                    let is_lone = !matches!(call.value("index"), Value::Tuple(_));
                    if !is_whole || (is_lone && call.targets().is_empty()) {
                        let [start, end, step] =
                            parts.each_ref().map(|part| without_dims(cx, part));
                        view =
                            cx.invoke_tensor(op!(slice), args![view, dim, start?, end?, step?])?;
                    }
                    dim += 1;
                }
                Value::None | Value::Scalar(Scalar::Bool(_)) => {
                    view = cx.invoke_tensor(op!(unsqueeze), args![view, dim])?;
                    if let Value::Scalar(keep) = item {
                        let zeros =
                            args![keep.to_i64(); dtype = DType::Int64, device = call.device];
                        tensors.push((dim, cx.invoke_tensor(op!(zeros), zeros)?));
                    }
                    dim += 1;
                }
                Value::Tensor(tensor) => {
                    tensors.push((dim, tensor.clone()));
                    dim += dims_consumed(item);
                }
                Value::Str(_) => bail!(Type, "a tensor cannot be indexed by str"),
                other => bail!(Index, "a tensor cannot be indexed by {}", other.type_name()),
            }
        }
        Ok(Self { view, tensors })
    }

    /// From the argument `indices`: a tensor for each dim, or `None` for all of that dim.
    fn listed(cx: &mut Context, call: &Call) -> Result<Self> {
        let Some(items) = call.value("indices").items() else {
            bail!(Type, "the indices must be a tuple of tensors")
        };
        ensure!(!items.is_empty(), Runtime, "the list of indices is empty");
        let mut view = call.input().clone();
        let mut tensors = Vec::new();
        let mut dim = 0;
        for item in items {
            match item {
                Value::None => dim += 1,
                Value::Tensor(mask) if is_mask(&mask) && mask.rank() == 0 => {
                    view = cx.invoke_tensor(op!(unsqueeze), args![view, dim])?;
                    tensors.push((dim, cx.invoke_tensor(op!(unsqueeze), args![mask, 0])?));
                    dim += 1;
                }
                Value::Tensor(ref tensor) => {
                    tensors.push((dim, tensor.clone()));
                    dim += dims_consumed(&item);
                }
                other => bail!(Type, "an index must be a tensor, not {}", other.type_name()),
            }
        }
        ensure!(!tensors.is_empty(), Index, "at least one index must be a tensor");
        ensure!(dim <= view.rank(), Index, "{dim} indices are too many for {} dims", view.rank());
        Ok(Self { view, tensors })
    }

    /// The indexed dims, and an integer index for each.
    fn integer_indices(&self, cx: &mut Context, call: &Call) -> Result<(Dims, Vec<Tensor>)> {
        let (mut dims, mut indices) = (Dims::new(), Vec::new());
        for (dim, tensor) in &self.tensors {
            if is_mask(tensor) {
                self.check_mask(*dim, tensor)?;
                if tensor.dtype() == DType::UInt8 {
                    call.warn("an index of uint8 is a mask, and not a list of positions");
                }
                dims.extend(*dim..dim + tensor.rank());
                let coordinates = nonzero(cx, tensor)?;
                for column in 0..tensor.rank() {
                    indices.push(cx.invoke_tensor(op!(select), args![&coordinates, 1, column])?);
                }
            } else {
                let is_integer = matches!(tensor.dtype(), DType::Int32 | DType::Int64);
                ensure!(
                    is_integer,
                    Index,
                    "an index tensor must be int64, int32, uint8 or bool, not {}",
                    tensor.dtype()
                );
                dims.push(*dim);
                indices.push(tensor.clone());
            }
        }
        ensure!(
            dims.iter().all(|&dim| dim < self.view.rank()),
            Index,
            "there are too many indices"
        );
        Ok((dims, indices))
    }

    fn check_mask(&self, dim: usize, mask: &Tensor) -> Result<()> {
        let (shape, sizes) = (self.view.shape(), mask.shape());
        let fits = shape.get(dim..dim + sizes.len()) == Some(&sizes[..]);
        ensure!(
            fits,
            Index,
            "a mask of shape {} does not match {} from dim {dim}",
            Tuple(&sizes),
            Tuple(&shape)
        );
        Ok(())
    }
}

/// The items of the subscript, with sequences as tensors and sound 0-dim tensors as numbers.
fn normalized(cx: &mut Context, call: &Call) -> Result<Vec<Value>> {
    let is_plain_number = |item: &Value| matches!(item, Value::Scalar(_));
    let items = match call.value("index") {
        index @ (Value::Scalar(_) | Value::Slice(_)) => return Ok(vec![index.clone()]),
        // A short list that holds more than numbers is read as a tuple.
        Value::List(items) if items.len() < 32 && !items.iter().all(is_plain_number) => {
            items.clone()
        }
        index @ (Value::Tuple(_) | Value::Size(_)) => index.items().unwrap_or_default(),
        index => vec![index.clone()],
    };
    let normalize = |item: Value| match &item {
        Value::List(_) | Value::Tuple(_) | Value::Size(_) => {
            let tensor = cx.invoke_tensor(op!(tensor), args![&item; device = call.device])?;
            let dtype = if is_mask(&tensor) { tensor.dtype() } else { DType::Int64 };
            cx.invoke(op!(to), args![tensor, dtype])
        }
        Value::Tensor(tensor) if tensor.rank() == 0 && tensor.dtype().is_integral() => {
            if tensor.device().is_meta() {
                return cx.invoke(op!(item), args![tensor]);
            }
            match (tensor.initialized_at(&[]), is_mask(tensor)) {
                (Some(index), false) => Ok(index.into()),
                (None, false) => cx.invoke(op!(long), args![tensor]),
                (_, true) => Ok(tensor.values().any(Scalar::is_nonzero).into()),
            }
        }
        _ => Ok(item),
    };
    items.into_iter().map(normalize).collect()
}

fn dims_consumed(item: &Value) -> usize {
    match item {
        Value::None | Value::Ellipsis => 0,
        Value::Scalar(scalar) => (scalar.category() != Category::Bool).into(),
        Value::Tensor(tensor) if is_mask(tensor) => tensor.rank(),
        _ => 1,
    }
}

fn get(cx: &mut Context, call: &Call) -> Result<Value> {
    let subscript = Subscript::apply(cx, call)?;
    if !subscript.tensors.is_empty() {
        let (dims, indices) = subscript.integer_indices(cx, call)?;
        return cx.invoke(op!(gather_indexed), args![subscript.view, dims, indices]);
    }
    if subscript.view.is(call.input()) {
        return cx.invoke(op!(alias), args![subscript.view]);
    }
    Ok(subscript.view.into())
}

fn index_put(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let values = call.value("values");
    let accumulate = call.value("accumulate");
    if !call.is_in_place() {
        let copy = cx.invoke(op!(clone), args![input; memory_format = MemoryFormat::Preserve])?;
        return cx.invoke(op!(index_put_), args![copy, call.value("indices"), values, accumulate]);
    }
    let subscript = Subscript::listed(cx, call)?;
    let (dims, indices) = subscript.integer_indices(cx, call)?;
    // One number for one mask is a fill, which converts.
    let is_fill = matches!(&subscript.tensors[..], [(_, mask)] if is_mask(mask))
        && call.get::<&Tensor>("values").numel() == 1
        && !call.get::<bool>("accumulate");
    let values =
        if is_fill { cx.invoke(op!(to), args![values, input.dtype()])? } else { values.clone() };
    cx.invoke(op!(put_indexed_), args![subscript.view, dims, indices, values, accumulate])?;
    Ok(input.into())
}

/// Answers with the whole tensor, so that comparisons see what the assignment did.
fn set(cx: &mut Context, call: &Call) -> Result<Value> {
    let dtype = call.input().dtype();
    let mut value = match call.value("value") {
        Value::Tensor(value) => value.clone(),
        Value::Scalar(number) => cx.invoke_tensor(
            op!(tensor),
            args![dtypes::checked_single(*number, dtype)?; dtype = dtype, device = call.device],
        )?,
        other => bail!(Type, "{} cannot be assigned to a tensor's elements", other.type_name()),
    };
    let mut subscript = Subscript::apply(cx, call)?;
    match call.value("index") {
        Value::Scalar(Scalar::Bool(false)) => return Ok(call.input().into()),
        Value::Scalar(Scalar::Bool(true)) => subscript.tensors.clear(),
        _ => {}
    }
    let (view, is_number) = (&subscript.view, value.rank() == 0 && subscript.view.rank() > 0);
    // A value may have more dims than its place, if those in front have size 1.
    while value.shape().first() == Some(&1) && value.shape() != view.shape() {
        value = cx.invoke_tensor(op!(select), args![value, 0, 0])?;
    }
    match &subscript.tensors[..] {
        [] if is_number => {
            let number = call.value("value").as_scalar().map(|number| number.cast(dtype));
            cx.invoke(op!(fill_), args![view, number.map_or(value.into(), Value::from)])?
        }
        [] => {
            // Once it is expanded, a tensor that is assigned to itself overlaps wholly, as it may.
            if value.rank() < view.rank() && view.shape().ends_with(&value.shape()) {
                value = cx.invoke_tensor(op!(expand_as), args![value, view])?;
            }
            cx.invoke(op!(copy_), args![view, value])?
        }
        [(dim, mask)] if mask.dtype() == DType::Bool && value.numel() == 1 => {
            let value = cx.invoke(op!(reshape), args![value, Dims::new()])?;
            subscript.check_mask(*dim, mask)?;
            let mut shape = mask.shape();
            shape.resize(view.rank() - dim, 1);
            let mask = cx.invoke(op!(to), args![mask, call.device])?;
            let mask = cx.invoke(op!(reshape), args![mask, shape])?;
            let filled = cx.invoke_tensor(op!(masked_fill_), args![view, mask, value])?;
            if cx.is_grad_enabled() {
                filled.rename_grad_fn(match call.value("value") {
                    Value::Tensor(_) => "IndexPutBackward0",
                    _ => "MaskedFillBackward0",
                });
            }
            filled.into()
        }
        _ => {
            let (dims, indices) = subscript.integer_indices(cx, call)?;
            cx.invoke(op!(put_indexed_), args![view, dims, indices, value])?
        }
    };
    Ok(call.input().into())
}

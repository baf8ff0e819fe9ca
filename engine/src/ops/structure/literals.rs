//! Ops that make a tensor from Python data.

use super::creation::{blank, result_dtype};
use crate::error::{bail, ensure, error};
use crate::op::Form::{Function, Method};
use crate::op::plan::{InputData, KernelInput, Plan};
use crate::op::{Call, HostOperands, Op};
use crate::{Context, DType, Dims, Layout, Result, Scalar, Tensor, Value, args, dtypes, op};

pub(super) static OPS: &[Op] = &[
    Op::composite("new_tensor", &["input: Tensor, data: array_like, **options"], |cx, call| {
        let dtype = result_dtype(call, call.default_float());
        cx.invoke(op!(tensor), args![call.value("data"); dtype = dtype, device = call.device])
    })
    .forms(&[Method])
    .host_operands(HostOperands::Any)
    .help("As tensor(), with this dtype and device."),
    Op::composite("tensor", &["data: array_like, **options"], tensor)
        .forms(&[Function])
        .host_operands(HostOperands::Any)
        .help("A tensor with a copy of nested sequences of numbers."),
    Op::composite(
        "as_tensor",
        &["data: array_like, dtype: dtype = None, device: device = None"],
        |cx, call| match call.value("data") {
            Value::Tensor(data) => {
                cx.invoke(op!(convert), args![data, call.device, call.value("dtype")])
            }
            _ => tensor(cx, call),
        },
    )
    .forms(&[Function])
    .host_operands(HostOperands::Any)
    .help("As tensor(), but copies a tensor only to convert it."),
    Op::planned("literal", &["size: Size, data: any, dtype: dtype, device: device"], literal)
        .forms(&[Function])
        .internal("tensor"),
];

fn tensor(cx: &mut Context, call: &Call) -> Result<Value> {
    let data = call.value("data");
    if let Value::Tensor(original) = data {
        let detached = cx.invoke(op!(detach), args![original])?;
        return cx
            .invoke(op!(convert), args![detached, call.device, call.value("dtype"); copy = true]);
    }
    let shape = shape_of(data);
    let mut leaves = Vec::new();
    flatten(data, &shape, 0, &mut leaves)?;
    let dtype = call.optional("dtype").unwrap_or(inferred_dtype(call, &leaves));
    let device = call.optional("device").unwrap_or(cx.default_device());

    let tensors: Vec<(usize, Tensor)> = leaves
        .iter()
        .enumerate()
        .filter_map(|(at, leaf)| Some((at, leaf.as_tensor()?.clone())))
        .collect();
    let result = cx.invoke_tensor(op!(literal), args![shape, leaves, dtype, device])?;
    // Copying these as tensors brings their marks along.
    for (at, tensor) in tensors {
        let flat = cx.invoke(op!(view), args![&result, -1])?;
        let source = cx.invoke(op!(detach), args![tensor])?;
        let cell = cx.invoke(op!(select), args![flat, 0, at])?;
        let source = cx.invoke(op!(reshape), args![source, Dims::new()])?;
        cx.invoke(op!(copy_), args![cell, source])?;
    }
    Ok(result.into())
}

fn inferred_dtype(call: &Call, leaves: &[Value]) -> DType {
    let is_huge = |leaf: &Value| matches!(leaf, Value::HugeInt(_));
    let is_integer = |leaf: &Value| is_huge(leaf) || call.result_type([leaf]).is_integral();
    if leaves.iter().any(is_huge) && leaves.iter().all(is_integer) {
        return DType::Int64;
    }
    let own = leaves.iter().map(|leaf| call.result_type([leaf]));
    own.reduce(dtypes::promote).unwrap_or(call.default_float())
}

/// The shape that the first item at each depth suggests.
fn shape_of(data: &Value) -> Dims {
    let Some(items) = data.items() else { return Dims::new() };
    let mut shape = items.first().map(shape_of).unwrap_or_default();
    shape.insert(0, items.len());
    shape
}

fn flatten(data: &Value, shape: &[usize], dim: usize, leaves: &mut Vec<Value>) -> Result<()> {
    match (data, shape.get(dim)) {
        (Value::Str(_), None) if dim > 0 => bail!(Value, "a tensor cannot hold a str"),
        (Value::Str(_), _) => bail!(Type, "a tensor cannot hold a str"),
        (Value::Scalar(_) | Value::HugeInt(_), None) => leaves.push(data.clone()),
        (Value::Tensor(tensor), None) => {
            ensure!(
                tensor.numel() == 1,
                Value,
                "a tensor among the data must have one element; torch.stack joins others"
            );
            leaves.push(data.clone());
        }
        (Value::List(_) | Value::Tuple(_), None) => {
            bail!(Type, "the data is nested unevenly at dim {dim}")
        }
        (_, None) => bail!(Runtime, "a tensor cannot hold {}", data.type_name()),
        (_, Some(&len)) => {
            let items = data
                .items()
                .ok_or_else(|| error!(Type, "the data is nested unevenly at dim {dim}"))?;
            ensure!(
                items.len() == len,
                Value,
                "the data has sequences of {len} and of {} items at dim {dim}",
                items.len()
            );
            items.iter().try_for_each(|item| flatten(item, shape, dim + 1, leaves))?;
        }
    }
    Ok(())
}

fn literal(call: &Call) -> Result<Plan> {
    let result = blank(call, call.default_float())?;
    let dtype = result.dtype;
    let element = |leaf: &Value| match *leaf {
        Value::HugeInt(_) if dtype == DType::Bool => Ok(Scalar::Bool(true)),
        Value::Scalar(value) if dtype == DType::Bool => Ok(Scalar::Bool(value.is_nonzero())),
        Value::HugeInt(_) if dtype.is_integral() => {
            bail!(Value, "an integer beyond 64 bits does not fit in {dtype}")
        }
        Value::HugeInt(value) => Ok(Scalar::Float(value)),
        Value::Scalar(Scalar::Complex(_)) if !dtype.is_complex() => {
            bail!(Type, "a complex number does not fit in {dtype}")
        }
        Value::Scalar(value) if dtype.is_integral() => dtypes::checked(value, dtype),
        Value::Scalar(value) => Ok(value),
        _ => Ok(Scalar::Int(0)),
    };
    let leaves = call.value("data").items().unwrap_or_default();
    let values = leaves.iter().map(element).collect::<Result<_>>()?;
    let data = KernelInput {
        source: InputData::Values(values),
        dtype,
        layout: Layout::contiguous(&result.layout.shape),
    };
    Ok(result.copy_from(call, data)?.into())
}

//! Ops that answer with a Python value.

use tsr_kernels::{Fault, budget, memory};

use super::copies::claims_format;
use super::views::INPUT;
use crate::error::{bail, ensure};
use crate::layout::shape::{self, wrap_dim};
use crate::layout::strides;
use crate::op::Form::{self, Function, Method, Property};
use crate::op::plan::Plan;
use crate::op::{Call, HostOperands, Op, RunsIn};
use crate::{Context, Dims, MemoryFormat, Result, Scalar, Tensor, Value, args, dtypes, op};

const PER_DIM: &[&str] = &["input: Tensor, dim: int = None"];

pub(super) const fn query(
    name: &'static str,
    forms: &'static [Form],
    plan: fn(&Call) -> Result<Plan>,
) -> Op {
    Op::planned(name, INPUT, plan).forms(forms).runs_in(RunsIn::Engine)
}

pub(super) fn answer(value: impl Into<Value>) -> Result<Plan> {
    Ok(Plan::Answer(value.into()))
}

pub(super) static OPS: &[Op] = &[
    query("shape", &[Property], |call| answer(call.input().shape())).help("The size of each dim."),
    query("dtype", &[Property], |call| answer(call.input().dtype()))
        .help("The type of the elements."),
    query("ndim", &[Property], |call| answer(call.input().rank())).help("The number of dims."),
    query("dim", &[Method], |call| answer(call.input().rank()))
        .aliases(&["ndimension"])
        .aten("dim")
        .help("The number of dims."),
    query("numel", &[Function, Method], |call| answer(call.input().numel()))
        .aliases(&["nelement"])
        .aten("numel")
        .help("The number of elements."),
    query("itemsize", &[Property], |call| answer(call.input().dtype().size()))
        .help("Bytes per element."),
    query("nbytes", &[Property], |call| {
        answer(call.input().numel().saturating_mul(call.input().dtype().size()))
    })
    .help("The bytes that the elements would take without gaps or repeats."),
    query("is_signed", &[Function, Method], |call| {
        answer(call.input().dtype().integer_range().is_none_or(|(least, _)| least < 0))
    })
    .aten("is_signed")
    .help("Whether the dtype has negative numbers."),
    query("get_device", &[Function, Method], |call| {
        answer(call.device.index().map_or(-1, i64::from))
    })
    .names_device()
    .aten("get_device")
    .help("The number of its device, or -1 on the CPU."),
    Op::planned("dim_order", &["input: Tensor, *, ambiguity_check: lacking = False"], dim_order)
        .forms(&[Method])
        .runs_in(RunsIn::Engine)
        .help("The dims from the slowest to the fastest in memory."),
    Op::planned("is_set_to", &["input: Tensor, tensor: Tensor"], |call| {
        let input = call.input();
        let other: &Tensor = call.get("tensor");
        answer(input.storage().is(&other.storage()) && input.layout() == other.layout())
    })
    .forms(&[Method])
    .runs_in(RunsIn::Engine)
    .aten("is_set_to")
    .help("Whether the two have one storage, offset, shape and strides."),
    Op::planned("is_same_size", &["input: Tensor, other: Tensor"], |call| {
        answer(call.input().shape() == call.get::<&Tensor>("other").shape())
    })
    .host_operands(HostOperands::Any)
    .runs_in(RunsIn::Engine)
    .aten("is_same_size")
    .help("Whether the two have one shape."),
    Op::planned("can_cast", &["from_: dtype, to: dtype"], |call| {
        answer(dtypes::can_cast(call.get("from_"), call.get("to")))
    })
    .forms(&[Function])
    .runs_in(RunsIn::Engine)
    .aten("can_cast")
    .help("Whether a result of one dtype may be stored in a tensor of the other."),
    Op::planned("broadcast_shapes", &["*shapes: any"], broadcast_shapes)
        .forms(&[Function])
        .runs_in(RunsIn::Engine)
        .help("The shape that tensors of these shapes broadcast to."),
    Op::composite("is_nonzero", INPUT, |cx, call| {
        let only = cx.invoke(op!(item), args![call.input()])?;
        Ok(only.as_scalar().is_some_and(Scalar::is_nonzero).into())
    })
    .runs_in(RunsIn::Engine)
    .aten("is_nonzero")
    .help("Whether the only element is not zero."),
    query("element_size", &[Method], |call| answer(call.input().dtype().size()))
        .help("Bytes per element."),
    query("is_floating_point", &[Function, Method], |call| answer(call.input().dtype().is_float()))
        .aten("is_floating_point")
        .help("Whether the dtype is a float."),
    query("is_complex", &[Function, Method], |call| answer(call.input().dtype().is_complex()))
        .aten("is_complex")
        .help("Whether the dtype is complex."),
    query("requires_grad", &[Property], |call| answer(call.input().requires_grad()))
        .help("Whether autograd would follow it."),
    query("storage_offset", &[Method], |call| {
        answer(call.input().layout().offset.saturating_sub(call.input().storage().first_cell()))
    })
    .aten("storage_offset")
    .help("The position of the first element in the storage."),
    Op::composite("device", INPUT, |cx, call| {
        Ok(call.device.named_beside(cx.default_device()).into())
    })
    .forms(&[Property])
    .names_device()
    .runs_in(RunsIn::Engine)
    .help("Where the elements are."),
    query("is_cpu", &[Property], |call| answer(call.device.is_host()))
        .names_device()
        .help("Whether it is on the CPU."),
    query("is_cuda", &[Property], |call| answer(call.device.is_cuda()))
        .names_device()
        .help("Whether it is on cuda, or on rocm."),
    query("is_meta", &[Property], |call| answer(call.device.is_meta()))
        .help("Whether it has only a shape, and no elements."),
    query("is_mps", &[Property], |call| answer(call.device.kind() == "mps"))
        .names_device()
        .help("Whether it is on mps."),
    query("is_xla", &[Property], |call| answer(call.device.kind() == "xla"))
        .names_device()
        .help("Whether it is on xla."),
    query("data_ptr", &[Method], |call| {
        let input = call.input();
        if input.numel() == 0 {
            return answer(0_usize);
        }
        answer(input.storage().address() as usize + input.layout().offset * input.dtype().size())
    })
    .names_device()
    .help("A stand-in for the address of the first element."),
    Op::planned("size", PER_DIM, |call| per_dim(call, call.input().shape(), Value::Size))
        .forms(&[Method])
        .runs_in(RunsIn::Engine)
        .aten("size.int")
        .help("The size of each dim, or of one."),
    Op::planned("stride", PER_DIM, |call| {
        per_dim(call, call.input().layout().strides, |strides| {
            Value::Tuple(strides.into_iter().map(Value::from).collect())
        })
    })
    .forms(&[Method])
    .runs_in(RunsIn::Engine)
    .aten("stride.int")
    .help("The step in the storage of each dim, or of one."),
    Op::planned(
        "is_contiguous",
        &["input: Tensor, *, memory_format: memory_format = None"],
        |call| {
            let format = call.optional("memory_format").unwrap_or(MemoryFormat::Contiguous);
            answer(claims_format(call, format))
        },
    )
    .forms(&[Method])
    .aten("is_contiguous is_contiguous.memory_format")
    .help(
        "Whether the elements are dense in that format's order. \
         Dims of size 1 do not count.",
    ),
    Op::planned("result_type", &["tensor: Tensor|number, other: Tensor|number"], result_type)
        .forms(&[Function])
        .host_operands(HostOperands::Any)
        .help("The dtype that arithmetic on the two gives."),
    Op::planned("promote_types", &["type1: dtype, type2: dtype"], |call| {
        dtypes::check_promotion(call.get("type1"), call.get("type2"))?;
        answer(dtypes::promote(call.get("type1"), call.get("type2")))
    })
    .forms(&[Function])
    .runs_in(RunsIn::Engine)
    .help("The smallest dtype for the values of both."),
    Op::composite("item", INPUT, |cx, call| {
        let count = call.input().numel();
        ensure!(count == 1, Runtime, "a tensor of {count} elements is not one number");
        if call.device.is_meta() && call.is_direct {
            bail!(Runtime, "a tensor on meta has no element to read");
        }
        cx.fetch(call.input())?;
        cx.watch_read(call.input())?;
        Ok(call.input().values().next().into())
    })
    .forms(&[Method])
    .runs_in(RunsIn::Engine)
    .aten("item _local_scalar_dense")
    .help("The only element, as a Python number."),
    Op::composite("tolist", INPUT, |cx, call| {
        call.input().check_has_data()?;
        let mut values = cx.elements(call.input())?;
        cx.watch_read(call.input())?;
        nest(&call.input().shape(), &mut values)
    })
    .forms(&[Method])
    .runs_in(RunsIn::Engine)
    .help("The elements, as nested Python lists."),
    Op::composite("equal", &["input: Tensor, other: Tensor"], equal)
        .aten("equal")
        .help("Whether the shapes and all elements are the same."),
    Op::composite(
        "allclose",
        &["input: Tensor, other: Tensor, rtol: float = 1e-05, atol: \
            float = 1e-08, equal_nan: bool = False"],
        allclose,
    )
    .aten("allclose")
    .help("Whether |input - other| <= atol + rtol * |other| everywhere."),
];

fn per_dim(call: &Call, numbers: Dims, all: fn(Dims) -> Value) -> Result<Plan> {
    match call.optional::<i64>("dim") {
        None => answer(all(numbers)),
        Some(dim) if numbers.is_empty() => bail!(Index, "a 0-dim tensor has no dim {dim}"),
        Some(dim) => answer(numbers[wrap_dim(dim, numbers.len())?]),
    }
}

fn dim_order(call: &Call) -> Result<Plan> {
    let layout = call.input().layout();
    let formats = [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast];
    let order = match formats.map(|format| format.holds(&layout)) {
        [true, false] => (0..layout.rank()).collect(),
        [false, true] => Dims::from_slice(&[0, 2, 3, 1]),
        _ => strides::nesting(&layout.shape, &[&layout]).into_iter().rev().collect(),
    };
    answer(Value::Tuple(order.into_iter().map(Value::from).collect()))
}

fn broadcast_shapes(call: &Call) -> Result<Plan> {
    let mut shapes = Vec::new();
    for given in call.value("shapes").items().unwrap_or_default() {
        let sizes = given.items().unwrap_or_else(|| vec![given]);
        let integer = |size: &Value| match size {
            Value::Scalar(Scalar::Int(size)) if *size >= 0 => Ok(*size as usize),
            Value::Scalar(Scalar::Int(size)) => bail!(Value, "the size {size} is negative"),
            other => bail!(Runtime, "a shape cannot hold {}", other.type_name()),
        };
        shapes.push(sizes.iter().map(integer).collect::<Result<_>>()?);
    }
    answer(shape::broadcast_all(shapes)?)
}

fn nest(shape: &[usize], values: &mut impl Iterator<Item = Scalar>) -> Result<Value> {
    let Some((&len, inner)) = shape.split_first() else {
        return values.next().map(Value::from).ok_or(Fault::Cancelled.into());
    };
    budget::poll()?;
    let mut items = memory::list(len)?;
    for _ in 0..len {
        items.push(nest(inner, values)?);
    }
    Ok(Value::List(items))
}

fn equal(cx: &mut Context, call: &Call) -> Result<Value> {
    let other: &Tensor = call.get("other");
    if call.input().shape() != other.shape() {
        return Ok(false.into());
    }
    let same = cx.invoke(op!(eq), args![call.input(), other])?;
    everywhere(cx, same)
}

fn allclose(cx: &mut Context, call: &Call) -> Result<Value> {
    let [other, rtol, atol, equal_nan] =
        ["other", "rtol", "atol", "equal_nan"].map(|name| call.value(name));
    let close = cx.invoke(op!(isclose), args![call.input(), other, rtol, atol, equal_nan])?;
    everywhere(cx, close)
}

fn everywhere(cx: &mut Context, mask: Value) -> Result<Value> {
    let all = cx.invoke(op!(all), args![mask])?;
    cx.invoke(op!(item), args![all])
}

fn result_type(call: &Call) -> Result<Plan> {
    let rank = |value: &Value| value.as_tensor().map(|tensor| tensor.rank() > 0);
    let mut operands = [call.value("tensor"), call.value("other")];
    operands.sort_by_key(|operand| rank(operand));
    let [lower, higher] = operands.map(|operand| call.result_type([operand]));
    // An operand of a lower rank is promoted only if it is a higher kind of number.
    let counts =
        lower.category() > higher.category() && !(lower.is_complex() && higher.is_integral());
    if counts || rank(operands[0]) == rank(operands[1]) {
        dtypes::check_promotion(higher, lower)?;
    }
    answer(call.result_type(operands))
}

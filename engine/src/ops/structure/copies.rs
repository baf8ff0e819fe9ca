//! Ops that copy elements: to another format, dtype or device, or into a tensor.

use crate::device::rules::Strides;
use crate::error::ensure;
use crate::layout::strides;
use crate::op::Form::{Function, FunctionInPlace, InPlace, Method};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, HostOperands, Op, OverlapCheck, Reads, RunsIn, Writes};
use crate::ops::derivatives::{identity, views, zero};
use crate::ops::operands::check_fill_value;
use crate::{
    Context, DType, Device, Layout, MemoryFormat, Result, Scalar, Tensor, Tuple, Value, args,
    dtypes, op,
};

const TO_DEVICE: &str = "input: Tensor, device: device = None, dtype: dtype = None, non_blocking: \
    bool = False, copy: bool = False, *, memory_format: memory_format = None";
const TO_DTYPE: &str = "input: Tensor, dtype: dtype, non_blocking: bool = False, copy: bool = \
    False, *, memory_format: memory_format = None";
const FORMATTED: &[&str] = &["input: Tensor, *, memory_format: memory_format = None"];

const fn cast(name: &'static str, plan: fn(&Call) -> Result<Plan>) -> Op {
    Op::planned(name, FORMATTED, plan)
        .forms(&[Method])
        .grad_fn("ToCopyBackward0")
        .derivative(identity)
        .help("Short for to() with this dtype.")
}

pub(super) static OPS: &[Op] = &[
    Op::planned("clone", FORMATTED, |call| {
        Ok(copy(call, call.input().dtype(), call.requested_format())?.into())
    })
    .grad_fn("CloneBackward0")
    .derivative(identity)
    .aten("clone")
    .help("A copy, by default with the same order of strides."),
    Op::planned("contiguous", FORMATTED, contiguous)
        .forms(&[Method])
        .grad_fn("CloneBackward0")
        .derivative(identity)
        .aten("contiguous")
        .help("The tensor itself if it is contiguous in that format, else a copy that is."),
    Op::planned("convert", &[TO_DEVICE, TO_DTYPE], |call| {
        convert(call, call.optional("dtype").unwrap_or(call.input().dtype()))
    })
    .grad_fn("ToCopyBackward0")
    .derivative(identity)
    .internal("to"),
    Op::planned(
        "_to_copy",
        &["input: Tensor, **options, non_blocking: bool = False, \
            memory_format: memory_format = None"],
        |call| {
            let dtype = call.optional("dtype").unwrap_or(call.input().dtype());
            Ok(copy(call, dtype, call.requested_format())?.into())
        },
    )
    .grad_fn("ToCopyBackward0")
    .derivative(identity)
    .only_in_aten()
    .shown_as("to")
    .aten("_to_copy"),
    Op::composite(
        "to",
        &[
            TO_DEVICE,
            TO_DTYPE,
            "input: Tensor, tensor: Tensor, non_blocking: bool = False, copy: bool = \
             False, *, memory_format: memory_format = None",
        ],
        to,
    )
    .forms(&[Method])
    .host_operands(HostOperands::Any)
    .runs_in(RunsIn::EngineIfMoving)
    .aten("to.device to.dtype to.other to.dtype_layout")
    .help("The tensor itself if nothing would change, else a converted copy."),
    Op::composite("type_as", &["input: Tensor, other: Tensor"], to)
        .forms(&[Method])
        .host_operands(HostOperands::Any)
        .runs_in(RunsIn::Engine)
        .aten("type_as")
        .help("Short for to(other)."),
    Op::composite("cpu", FORMATTED, |cx, call| move_to(cx, call, Device::CPU))
        .forms(&[Method])
        .runs_in(RunsIn::Engine)
        .help("Short for to('cpu')."),
    Op::composite(
        "cuda",
        &["input: Tensor, device: device = None, non_blocking: bool = False, \
            *, memory_format: memory_format = None"],
        |cx, call| {
            let device: Device = call.optional("device").map_or_else(|| "cuda".parse(), Ok)?;
            ensure!(!device.is_host(), Runtime, "cuda() takes a cuda device, not {device}");
            move_to(cx, call, device)
        },
    )
    .forms(&[Method])
    .runs_in(RunsIn::Engine)
    .help("Short for to('cuda')."),
    cast("bool", |call| convert(call, DType::Bool)),
    cast("byte", |call| convert(call, DType::UInt8)),
    cast("char", |call| convert(call, DType::Int8)),
    cast("short", |call| convert(call, DType::Int16)),
    cast("int", |call| convert(call, DType::Int32)),
    cast("long", |call| convert(call, DType::Int64)),
    cast("half", |call| convert(call, DType::Float16)),
    cast("bfloat16", |call| convert(call, DType::BFloat16)),
    cast("float", |call| convert(call, DType::Float32)),
    cast("double", |call| convert(call, DType::Float64)),
    cast("chalf", |call| convert(call, DType::Complex32)).aten("chalf"),
    cast("cfloat", |call| convert(call, DType::Complex64)),
    cast("cdouble", |call| convert(call, DType::Complex128)),
    Op::planned(
        "copy",
        &["input: Tensor, other: Tensor|number, non_blocking: bool = False"],
        copy_into,
    )
    .forms(&[InPlace])
    .host_operands(HostOperands::Any)
    .reads(Reads::Aligned)
    .grad_fn("CopyBackwards")
    .derivative(views::overwrite)
    .writes(Writes::Copies)
    .aten("copy_")
    .help("Overwrites the elements with those of other, broadcast and converted."),
    Op::planned("fill", &["input: Tensor, value: Tensor|number"], fill)
        .forms(&[Function, FunctionInPlace, InPlace])
        .host_operands(HostOperands::Any)
        .overlap_check(OverlapCheck::None)
        .grad_fn("FillBackward0")
        .grad_fn_in_place("FillBackward2")
        .derivative(views::overwrite)
        .writes(Writes::OneValue)
        .aten("fill.Scalar fill.Tensor fill_.Scalar fill_.Tensor")
        .help("Sets every element to value."),
    Op::planned("zero", &["input: Tensor"], |call| {
        overwrite(call, KernelInput::scalar(Scalar::Int(0), call.input().dtype()))
    })
    .forms(&[FunctionInPlace, InPlace])
    .overlap_check(OverlapCheck::None)
    .grad_fn("ZeroBackward0")
    .derivative(zero)
    .writes(Writes::OneValue)
    .aten("zero_")
    .help("Sets every element to zero."),
];

/// The layout of a copy of `input` in `format`.
pub(super) fn layout_like(call: &Call, input: &Tensor, format: MemoryFormat) -> Result<Layout> {
    match format {
        MemoryFormat::Preserve => {
            let layout = input.layout();
            if !layout.is_contiguous() {
                call.because(
                    "strides",
                    if strides::is_dense(&layout) {
                        "preserve_format keeps the input's, as they are dense"
                    } else {
                        "preserve_format keeps the order of the input's, and closes the gaps"
                    },
                );
            }
            Ok(strides::preserved(&layout))
        }
        _ if call.device.hides_strides() => {
            call.consult(|rules| &rules.strides);
            Ok(Layout::contiguous(&input.shape()))
        }
        _ => format.layout(&input.shape()),
    }
}

fn copy(call: &Call, dtype: DType, format: MemoryFormat) -> Result<Compute> {
    Compute::new(call, dtype, layout_like(call, call.input(), format)?)
        .copy_from(call, call.input().into())
}

/// What `is_contiguous` answers.
pub(super) fn claims_format(call: &Call, format: MemoryFormat) -> bool {
    format.holds(&call.input().layout())
        || call.consult(|rules| &rules.strides) == Some(Strides::EveryFormat)
}

fn contiguous(call: &Call) -> Result<Plan> {
    let format = call.optional("memory_format").unwrap_or(MemoryFormat::Contiguous);
    if claims_format(call, format) {
        let layout = call.input().layout();
        if let Ok(usual) = format.layout(&layout.shape)
            && usual.strides != layout.strides
            && format.holds(&layout)
        {
            let (kept, usual) = (Tuple(&layout.strides), Tuple(&usual.strides));
            call.because(
                "no copy",
                format!(
                    "the strides of dims of size 1 do not count, so {kept} passes for {usual}; \
                 clone(memory_format=torch.{}) sets them",
                    format.name()
                ),
            );
        }
        return Ok(Plan::Input);
    }
    ensure!(
        format != MemoryFormat::Preserve,
        Runtime,
        "contiguous() needs a definite format, not {format}"
    );
    Ok(copy(call, call.input().dtype(), format)?.into())
}

fn convert(call: &Call, dtype: DType) -> Result<Plan> {
    let (input, format) = (call.input(), call.requested_format());
    let unchanged = dtype == input.dtype()
        && call.device == input.device()
        && (format == MemoryFormat::Preserve || format == input.memory_format());
    if unchanged && call.optional("copy") != Some(true) {
        if format != MemoryFormat::Preserve && !format.holds(&input.layout()) {
            let strides = input.layout().strides;
            call.because(
                "no copy",
                format!(
                    "to() asks which format the strides {} are nearest to, and that is {format} \
                 already; contiguous() or copy=True makes it so",
                    Tuple(&strides)
                ),
            );
        }
        return Ok(Plan::Input);
    }
    Ok(copy(call, dtype, format)?.into())
}

fn to(cx: &mut Context, call: &Call) -> Result<Value> {
    let (device, dtype) = match call.optional::<&Tensor>("tensor").or(call.optional("other")) {
        Some(other) => (other.device(), Some(other.dtype())),
        None => (call.device, call.optional("dtype")),
    };
    let copy = call.optional("copy").unwrap_or(false);
    let format = call.value("memory_format");
    cx.invoke(op!(convert), args![call.input(), device, dtype; copy = copy, memory_format = format])
}

fn move_to(cx: &mut Context, call: &Call, device: Device) -> Result<Value> {
    cx.invoke(
        op!(convert),
        args![call.input(), device; memory_format = call.value("memory_format")],
    )
}

fn overwrite(call: &Call, source: KernelInput) -> Result<Plan> {
    let input = call.input();
    let result = if call.is_in_place() {
        Compute::contiguous(call, input.dtype(), &input.shape())
    } else {
        Compute::new(call, input.dtype(), layout_like(call, input, MemoryFormat::Preserve)?)
    };
    Ok(result.copy_from(call, source)?.into())
}

fn copy_into(call: &Call) -> Result<Plan> {
    let input = call.input();
    match call.optional::<&Tensor>("other") {
        Some(source)
            if source.storage().reads_same(&input.storage())
                && source.storage_layout() == input.storage_layout() =>
        {
            Ok(Plan::Input)
        }
        Some(source) => overwrite(call, source.into()),
        None => overwrite(call, KernelInput::scalar(call.get("other"), input.dtype())),
    }
}

fn fill(call: &Call) -> Result<Plan> {
    let input = call.input();
    match call.optional::<&Tensor>("value") {
        Some(value) => {
            check_fill_value(value)?;
            let name = if call.is_in_place() { "FillBackward3" } else { "FillBackward1" };
            call.grad_fn.set(Some(name));
            overwrite(call, value.into())
        }
        None => overwrite(call, fill_value(call.get("value"), input.dtype(), input.numel())?),
    }
}

/// A number that is to fill `count` elements.
pub(super) fn fill_value(value: Scalar, dtype: DType, count: usize) -> Result<KernelInput> {
    let checked = if count == 1 { dtypes::checked_single } else { dtypes::checked };
    Ok(KernelInput::scalar(checked(value, dtype)?, dtype))
}

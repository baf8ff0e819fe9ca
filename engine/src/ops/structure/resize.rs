//! `resize_`, which changes a tensor's shape without moving any element.

use crate::autograd::NO_DERIVATIVE;
use crate::device::rules::{Resizing, details};
use crate::error::{bail, ensure};
use crate::layout::{shape, strides};
use crate::op::Form::InPlace;
use crate::op::plan::Plan;
use crate::op::{Call, HostOperands, Op, RunsIn, Writes};
use crate::tensor::ViewKind;
use crate::{Context, Dims, Layout, MemoryFormat, Result, Tensor, Value, args, op};

const FILL_FIRST: &str = "resize_ writes nothing: fill the new elements, or use F.pad";

pub(super) static OPS: &[Op] = &[
    Op::planned(
        "resize",
        &["input: Tensor, *size: Size, memory_format: memory_format = None"],
        |call| {
            resize(call, shape::sizes(&call.get::<Vec<_>>("size"))?, call.optional("memory_format"))
        },
    )
    .forms(&[InPlace])
    .writes(Writes::Size)
    .leaves_unwritten(FILL_FIRST)
    .aten("resize_")
    .help("Rereads the storage in a new shape, and grows it with unwritten elements if need be."),
    Op::planned(
        "resize_as",
        &["input: Tensor, the_template: Tensor, *, memory_format: memory_format = None"],
        |call| {
            let template: &Tensor = call.get("the_template");
            let format = match call.optional("memory_format") {
                Some(MemoryFormat::Preserve) => Some(template.memory_format()),
                format => format,
            };
            resize(call, template.shape(), format)
        },
    )
    .forms(&[InPlace])
    .host_operands(HostOperands::Any)
    .writes(Writes::Size)
    .leaves_unwritten(FILL_FIRST)
    .aten("resize_as_")
    .help("resize_ to the template's shape. Its format counts only with preserve_format."),
    Op::composite(
        "set",
        &[
            "input: Tensor, source: Tensor = None",
            "input: Tensor, source: Tensor, storage_offset: int, size: Size, stride: Size = None",
        ],
        set,
    )
    .forms(&[InPlace])
    .grad_fn(NO_DERIVATIVE)
    .aten("set_.source_Tensor set_ set_.source_Tensor_storage_offset")
    .help("Makes it a view of the storage of source, or of a new and empty one."),
    // Like a write through PyTorch's storage, one through this is unseen by autograd.
    Op::composite("whole_storage", &["input: Tensor, dtype: dtype"], |_, call| {
        ensure!(!call.device.hides_strides(), Unsupported, "storages on {}", call.device.kind());
        let storage = call.input().storage().read_as(call.get("dtype"));
        let all = Layout::contiguous(&[storage.window().len() / storage.dtype().size()]);
        let layout = Layout { offset: storage.first_cell(), ..all };
        Ok(Tensor::new(storage, layout, call.device)?.into())
    })
    .internal("storage")
    .runs_in(RunsIn::Engine),
    Op::planned("fix_size", &["input: Tensor"], |call| {
        call.input().storage().fix_size();
        Ok(Plan::Input)
    })
    .internal("numpy")
    .runs_in(RunsIn::Engine),
    Op::composite("narrow_storage", &["input: Tensor"], |_, call| {
        let (input, view) = (call.input(), call.input().storage_layout());
        input.restride(input.storage().narrowed_to(&view), view)?;
        Ok(input.into())
    })
    .internal("from_numpy")
    .runs_in(RunsIn::Engine),
];

fn set(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype) = (call.input(), call.input().dtype());
    let source = match call.optional::<&Tensor>("source") {
        Some(source) => source.clone(),
        None => cx.invoke_tensor(op!(new_empty), args![input, 0])?,
    };
    ensure!(!call.device.hides_strides(), Unsupported, "set_ on {}", call.device.kind());
    ensure!(!source.storage().is_flipped(), Unsupported, "set_ to a conjugate or negated view");
    ensure!(source.dtype() == dtype, Runtime, "the source must be {dtype}, not {}", source.dtype());
    let mut layout = source.layout();
    if let Some(size) = call.optional::<Vec<i64>>("size") {
        ensure!(layout.is_contiguous(), Runtime, "the source must be contiguous");
        let offset = (layout.offset as i64).saturating_add(call.get("storage_offset"));
        ensure!(offset >= 0, Runtime, "the storage offset {offset} is negative");
        layout = match call.optional::<Vec<i64>>("stride").filter(|strides| !strides.is_empty()) {
            Some(strides) => shape::strided(size, strides)?,
            None => Layout::contiguous(&shape::sizes(&size)?),
        };
        layout.offset = offset as usize;
    }
    input.restride(source.storage(), Layout::contiguous(&[0]))?;
    input.reset_accumulator();
    cx.resize(call, input, layout).map(Value::from)
}

fn resize(call: &Call, shape: Dims, format: Option<MemoryFormat>) -> Result<Plan> {
    let input = call.input();
    ensure!(!input.requires_grad(), Runtime, "a tensor that requires grad cannot be resized");
    let current = input.storage_layout();
    match (call.rule(|rules| &rules.resizing)?, format) {
        (Resizing::Copying, _) => Ok(Plan::LogicalCopy(shape)),
        (Resizing::Functional, _) => functional(call, shape),
        (Resizing::InStorage, None) if shape == current.shape => Ok(Plan::Input),
        (Resizing::InStorage, format) => {
            let layout = format.unwrap_or(MemoryFormat::Contiguous).layout(&shape)?;
            Ok(Plan::Resize(Layout { offset: current.offset, ..layout }))
        }
    }
}

/// Within the storage's size the result is a view of the tensor, or of its base if it is a slice.
fn functional(call: &Call, shape: Dims) -> Result<Plan> {
    let (input, device) = (call.input(), call.device.kind());
    let current = input.storage_layout();
    let new = Layout::contiguous(&shape);
    let storage = input.storage();
    let view_kind = input.state().view_kind;
    if input.state().was_grown && !storage.is_aliased() {
        call.cite(&details::RESIZE_OF_GROWN);
        return Ok(Plan::LogicalCopy(shape));
    }
    if current.offset.saturating_add(new.numel()) > storage.numel() {
        let is_viewed = view_kind.is_some() || storage.is_aliased();
        ensure!(
            !is_viewed,
            Runtime,
            "on {device}, resize_ cannot grow a view, or a tensor that has one"
        );
        return Ok(Plan::LogicalCopy(shape));
    }
    if view_kind == Some(ViewKind::Slice) {
        return Ok(Plan::View(new));
    }
    let (had, wanted) = (current.numel(), new.numel());
    if wanted > had {
        bail!(
            Runtime,
            "on {device}, resize_ cannot bring elements back: reading these \
             {wanted} fails, as only {had} remain"
        );
    }
    if let Some(dim) = mistaken_for_dropped(&current.shape, &shape) {
        call.cite(&details::RESIZE_DROPS_DIM);
        return Ok(Plan::View(
            current.select_dims((0..current.rank()).filter(|&other| other != dim)),
        ));
    }
    let flat = strides::viewed(&current, &[had]);
    let prefix = flat.and_then(|flat| strides::viewed(&shape::narrow(&flat, 0, 0, wanted), &shape));
    Ok(prefix.map_or(Plan::LogicalView(shape), Plan::View))
}

/// The dim that the backend's shortcut for `as_strided` wrongly takes the new shape to leave out.
fn mistaken_for_dropped(old: &[usize], new: &[usize]) -> Option<usize> {
    if new.is_empty() || new.len() + 1 != old.len() || old.contains(&0) {
        return None;
    }
    let merges_with_next = |&dim: &usize| {
        let merged = old[dim] * old[dim + 1];
        old[dim] > 1
            && new[..dim] == old[..dim]
            && new[dim] == merged
            && new[dim + 1..] == old[dim + 2..]
    };
    let lacks_last = *new == old[..new.len()] && new[1..] == old[2..];
    (1..new.len()).rev().find(merges_with_next).or(lacks_last.then_some(new.len()))
}

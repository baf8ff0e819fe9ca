//! Ops that change what autograd knows of a tensor, and not its elements.

use super::queries::{answer, query};
use super::views::{INPUT, layout};
use crate::autograd::Grad;
use crate::error::ensure;
use crate::layout::strides;
use crate::op::Form::{Function, FunctionInPlace, InPlace, Method, Property};
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, HostOperands, Op, RunsIn, Writes};
use crate::ops::derivatives;
use crate::run::view;
use crate::{Context, GradFn, Layout, Result, Tensor, Tuple, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite("requires_grad", &["input: Tensor, requires_grad: bool = True"], requires_grad)
        .forms(&[InPlace])
        .key("requires_grad_")
        .writes(Writes::GradFlags)
        .runs_in(RunsIn::Engine)
        .aten("requires_grad_")
        .help("Sets whether autograd would follow it."),
    Op::composite("detach", INPUT, detach)
        .forms(&[Function, FunctionInPlace, Method, InPlace])
        .writes(Writes::GradFlags)
        .runs_in(RunsIn::Engine)
        .aten("detach detach_")
        .help("The same elements, outside autograd."),
    Op::composite("data", INPUT, |cx, call| {
        let data = cx.invoke_tensor(op!(detach), args![call.input()])?;
        data.update(|state| state.version = state.version.restarted());
        Ok(data.into())
    })
    .forms(&[Property])
    .runs_in(RunsIn::Engine)
    .aten("data")
    .help("The same elements, outside autograd, which does not even count writes to them."),
    query("is_leaf", &[Property], |call| answer(call.input().checked_grad_fn()?.is_none()))
        .aten("is_leaf")
        .help("Whether no op that autograd follows has made it."),
    query("grad_fn", &[Property], |call| answer(call.input().checked_grad_fn()?))
        .help("The autograd node that made it, or None."),
    query("output_nr", &[Property], |call| {
        answer(GradFn::of(call.input())?.map_or(0, |(_, output)| output))
    })
    .aten("output_nr")
    .help("Which output of its grad_fn it is."),
    query("grad", &[Property], grad).help("The gradient that backward() has left here, or None."),
    query("retain_grad", &[Method], |call| call.input().retain_grad().and(answer(Value::None)))
        .aten("retain_grad")
        .help("Has backward() keep its gradient, although it is no leaf."),
    query("retains_grad", &[Property], |call| answer(call.input().retains_grad()))
        .aten("retains_grad")
        .help("Whether retain_grad() was called."),
    Op::composite("set_grad", &["input: Tensor, grad: Tensor|None"], set_grad)
        .host_operands(HostOperands::Any)
        .runs_in(RunsIn::Engine)
        .internal("grad"),
    Op::composite(
        "accumulate_grad",
        &["input: Tensor, owner: Tensor, is_spare: bool = False"],
        first_gradient,
    )
    .grad_fn("CopyBackwards")
    .template("owner")
    .derivative(derivatives::identity)
    .runs_in(RunsIn::Engine)
    .internal("backward"),
    query("is_inference", &[Function, Method], |call| {
        answer(call.input().state().version.is_inference())
    })
    .aten("is_inference")
    .help("Whether it was made under inference_mode."),
    query("_version", &[Property], |call| {
        let version = &call.input().state().version;
        ensure!(!version.is_inference(), Runtime, "an inference tensor has no version");
        answer(version.get())
    })
    .aten("_version")
    .help("How many ops have written to it or to its views."),
    query("_base", &[Property], |call| answer(call.input().state().base.clone()))
        .help("The tensor that it is a view of, or None."),
    query("_is_view", &[Method], |call| answer(call.input().state().base.is_some()))
        .help("Whether it has a _base."),
    Op::composite("parameter", &["input: Tensor, requires_grad: bool = True"], parameter)
        .runs_in(RunsIn::Engine)
        .internal("Parameter"),
    Op::composite("set_data", &["input: Tensor, data: Tensor"], set_data)
        .host_operands(HostOperands::Any)
        .runs_in(RunsIn::Engine)
        .only_in_aten()
        .aten("set_data"),
];

fn detach(_: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    if !call.is_in_place() {
        return Ok(view(call, input.storage(), layout(call))?.into());
    }
    ensure!(input.state().base.is_none(), Runtime, "a view cannot be detached in place");
    input.set_grad(Grad::Off);
    Ok(input.into())
}

/// Turning it on is the dispatcher's job, as for every op with this argument.
fn requires_grad(_: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    if !call.get::<bool>("requires_grad") {
        let is_leaf = input.grad_fn().is_none();
        ensure!(is_leaf, Runtime, "only a leaf can stop requiring grad; use detach()");
        input.set_grad(Grad::Off);
    }
    Ok(input.into())
}

/// `nn.Parameter(input)`
fn parameter(cx: &mut Context, call: &Call) -> Result<Value> {
    let parameter = cx.invoke_tensor(op!(detach), args![call.input()])?;
    parameter.update(|state| state.is_parameter = true);
    Ok(parameter.into())
}

/// `input.data = data`
fn set_data(_: &mut Context, call: &Call) -> Result<Value> {
    let (input, data): (&Tensor, &Tensor) = (call.input(), call.get("data"));
    let fits = !(input.requires_grad() && data.dtype().is_integral());
    ensure!(fits, Runtime, "a tensor that requires grad cannot take {} data", data.dtype());
    let (own, device) = (input.device(), data.device());
    let fits = own.is_meta() == device.is_meta();
    ensure!(fits, Runtime, "a tensor on {own} cannot take data on {device}");
    if (input.dtype(), own) != (data.dtype(), device) {
        input.reset_accumulator();
    }
    input.restride(data.storage(), data.storage_layout())?;
    input.update(|state| state.device = device);
    Ok(input.into())
}

/// `input.grad = grad`
fn set_grad(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let grad: Option<&Tensor> = call.optional("grad");
    let traits = |tensor: &Tensor| (tensor.shape(), tensor.dtype(), tensor.device());
    let fits = grad.is_none_or(|grad| traits(grad) == traits(input) && !grad.is(input));
    ensure!(fits, Runtime, "a gradient must be another tensor of the same shape, dtype and device");
    input.update(|state| {
        let had_one = std::mem::replace(&mut state.autograd.gradient, grad.cloned()).is_some();
        if had_one {
            state.autograd.cleared = cx.place().cloned();
        }
    });
    Ok(Value::None)
}

/// What becomes `owner.grad`. PyTorch copies a gradient only if it must, so this may well be a view
/// of the tensor that was given to `backward`.
fn first_gradient(cx: &mut Context, call: &Call) -> Result<Value> {
    let (grad, owner) = (call.input(), call.get::<&Tensor>("owner"));
    let (own, arrived) = (owner.layout(), grad.layout().strides);
    let (layout, rule) = if strides::is_dense(&own) {
        (strides::preserved(&own), "takes those of its tensor, which is dense")
    } else {
        (Layout::contiguous(&own.shape), "is contiguous, as its tensor is not dense")
    };
    call.because("strides", format!(".grad {rule}; the gradient arrived with {}", Tuple(&arrived)));
    let is_kept = |((size, wanted), &given)| given == wanted || (size == 1 && given > 0);
    let fits = layout.dims().zip(&arrived).all(is_kept);
    if call.get("is_spare") && fits && !call.grad_enabled && grad.device() == owner.device() {
        return cx.invoke(op!(detach), args![grad]);
    }
    let copy = Compute::new(call, owner.dtype(), layout).copy_from(call, grad.into())?;
    cx.carry_out(call, copy.into())
}

fn grad(call: &Call) -> Result<Plan> {
    let (input, gradient) = (call.input(), call.input().state().autograd.gradient.clone());
    if gradient.is_none() && input.grad_fn().is_some() && !input.retains_grad() {
        call.warn("this tensor is not a leaf, so its .grad stays None; call retain_grad() first");
    }
    answer(gradient)
}

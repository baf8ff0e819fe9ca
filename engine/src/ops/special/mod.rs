//! `torch.special`, and the special functions of `torch` itself.

/// Puts a record into `torch.special`, with the key and the two overloads that ATen has for it.
macro_rules! in_special {
    ($name:literal, $record:expr) => {
        $crate::ops::special::placed($record, concat!("special_", $name)).aten(concat!(
            "special_",
            $name,
            " special_",
            $name,
            ".out"
        ))
    };
}

/// A function of one tensor in `torch.special`, whose plan is [`widths`] or [`full_widths`].
macro_rules! of_one {
    ($name:literal, $function:ident, $plan:ident) => {
        in_special!(
            $name,
            $crate::ops::special::pointwise($name, $crate::ops::special::TENSOR, |call| {
                $plan(call, Special::$function)
            })
        )
    };
}

mod aliases;
mod bessel;
mod gamma;
mod polynomials;
mod statistical;

use tsr_kernels::{Function, Special};

use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::plan::Plan;
use crate::op::pointwise::{Pointwise, Yields};
use crate::op::{Call, Form, HostOperands, Namespace, Op, Reads};
use crate::{DType, Result, Value};

pub(super) static FAMILIES: &[&[Op]] =
    &[aliases::OPS, bessel::OPS, gamma::OPS, polynomials::OPS, statistical::OPS];

const TENSOR: &[&str] = &["input: Tensor"];
const EITHER_TENSOR: &[&str] =
    &["input: Tensor, other: Tensor|number", "input: number, other: Tensor"];

const fn pointwise(
    name: &'static str,
    overloads: &'static [&'static str],
    plan: fn(&Call) -> Result<Plan>,
) -> Op {
    Op::planned(name, overloads, plan)
        .forms(&[Form::Function, Form::Out])
        .dtypes(DTypes::REAL)
        .host_operands(HostOperands::Scalars)
        .reads(Reads::Aligned)
}

const fn placed(record: Op, key: &'static str) -> Op {
    record.key(key).namespaces(&[Namespace::SPECIAL])
}

/// For a function that takes floats of every width.
fn widths(call: &Call, function: Special) -> Result<Plan> {
    Pointwise { function: Function::Special(function), yields: Yields::Float }.plan(call)
}

/// For a function that takes no 16-bit floats.
fn full_widths(call: &Call, function: Special) -> Result<Plan> {
    let plan = widths(call, function)?;
    if let Plan::Compute(result) = &plan {
        check_full_width(call, result.dtype)?;
    }
    Ok(plan)
}

/// Refuses 16 bits as the CPU does. Other devices take them in some of these ops.
pub(super) fn check_full_width(call: &Call, dtype: DType) -> Result<()> {
    let (name, is_wide) = (call.entry, !dtype.to_real().is_half());
    let is_known = is_wide || call.device.has_host_rules();
    ensure!(is_known, Unsupported, "{name} of {dtype} on {}", call.device.kind());
    ensure!(is_wide, NotImplemented, "{name} does not take {dtype}");
    Ok(())
}

/// PyTorch has a node for each overload: with a number first, and with a number second.
fn name_node(call: &Call, [number_first, number_second]: [&'static str; 2]) {
    match (call.value("input"), call.value("other")) {
        (Value::Scalar(_), _) => call.grad_fn.set(Some(number_first)),
        (_, Value::Scalar(_)) => call.grad_fn.set(Some(number_second)),
        _ => {}
    }
}

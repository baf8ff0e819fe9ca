//! The cross product.

use crate::dtypes::DTypes;
use crate::error::{bail, ensure, error};
use crate::layout::shape::wrap_dim;
use crate::op::Form::{Function, Method, Out};
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite("cross", &["input: Tensor, other: Tensor, dim: int = None"], cross)
        .forms(&[Function, Method, Out])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("LinalgCrossBackward0")
        .saves(|_, wrt| if wrt == "input" { &["other"] } else { &["input"] })
        .autocast_cuda(Cast::Promote)
        .aten("cross cross.out")
        .help("The cross product along a dim, by default the first of size 3."),
    Op::composite("cross", &["input: Tensor, other: Tensor, *, dim: int = -1"], cross)
        .forms(&[Function, Out])
        .namespaces(&[Namespace::LINALG])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("LinalgCrossBackward0")
        .key("linalg_cross")
        .saves(|_, wrt| if wrt == "input" { &["other"] } else { &["input"] })
        .aten("linalg_cross linalg_cross.out")
        .help("The cross product along a dim."),
];

fn cross(cx: &mut Context, call: &Call) -> Result<Value> {
    let a = call.input();
    let b: &Tensor = call.get("other");
    let dim = match call.optional("dim") {
        Some(dim) if a.rank() == 0 => bail!(Index, "a 0-dim tensor has no dim {dim}"),
        Some(dim) => wrap_dim(dim, a.rank())?,
        None => a
            .shape()
            .iter()
            .position(|&size| size == 3)
            .ok_or_else(|| error!(Runtime, "no dim has size 3"))?,
    };
    if call.optional::<i64>("dim").is_none() && dim + 1 != a.rank() {
        call.warn(format!("cross has no `dim`, and takes dim {dim}, the first of size 3"));
    }
    let fits = a.rank() == b.rank() && [a, b].iter().all(|side| side.shape().get(dim) == Some(&3));
    ensure!(fits, Runtime, "both tensors need as many dims, and size 3 in dim {dim}");
    ensure!(
        a.dtype() == b.dtype(),
        Runtime,
        "cross needs one dtype, not {} and {}",
        a.dtype(),
        b.dtype()
    );
    call.check_dtype(a.dtype())?;

    let mut product = |shift: i64| {
        let first = cx.invoke(op!(roll), args![a, -shift, dim])?;
        let second = cx.invoke(op!(roll), args![b, shift, dim])?;
        cx.invoke(op!(mul), args![first, second])
    };
    let (forwards, backwards) = (product(1)?, product(-1)?);
    let difference = cx.invoke(op!(sub), args![forwards, backwards])?;
    cx.invoke(op!(contiguous), args![difference])
}

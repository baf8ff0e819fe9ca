//! Activations that draw random numbers, as PyTorch's CPU generator does.

use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::op::Form::{Function, FunctionInPlace};
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, DType, Layout, MemoryFormat, Result, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "rrelu",
        &["input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, \
            training: bool = False, inplace: bool = False"],
        rrelu,
    )
    .forms(&[Function, FunctionInPlace])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("RreluWithNoiseBackward0")
    .grad_fn_in_place("RreluWithNoiseBackward1")
    .saves(|call, _| if call.is_in_place() { &["result"] } else { &["input"] })
    .draws()
    .aten("rrelu rrelu_")
    .help("A leaky ReLU. In training each slope is drawn between the bounds, and else is midway."),
    Op::composite(
        "gumbel_softmax",
        &["logits: Tensor, tau: Tensor|number = 1, hard: bool = False, eps: float = 1e-10, \
            dim: int = -1"],
        gumbel_softmax,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Steps)
    .draws()
    .help("softmax((logits + Gumbel noise) / tau). If hard, it is one-hot with that gradient."),
];

fn rrelu(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, dtype, shape) =
        (Term::of(call.input()), call.input().dtype(), call.input().shape());
    let [lower, upper] = ["lower", "upper"].map(|name| call.get::<f64>(name));
    ensure!(lower <= upper, Runtime, "the lower bound {lower} is above the upper one, {upper}");
    call.check_dtype(dtype)?;
    if call.is_in_place() {
        call.grad_fn.set(Some("RreluWithNoiseBackward1"));
    }
    let result = if call.get("training") {
        let has_kernel = dtype != DType::Float16 || call.device_adds(dtype);
        ensure!(has_kernel, NotImplemented, "rrelu does not take {dtype} in training");
        // Only the elements that leak take a draw, and each takes that of a double.
        let leaks = input.and(op!(le), 0.0).tensor(cx)?;
        cx.watch_read(&leaks)?;
        let count = cx.elements(&leaks)?.filter(|leak| leak.is_nonzero()).count();
        let draws = input.with(op!(new_zeros), args![count; dtype = DType::Float64]);
        let draws = draws.with(op!(uniform_), args![lower, upper]).to(dtypes::opmath(dtype));
        let input = input.to(dtypes::opmath(dtype));
        &input * input.then(op!(ones_like)).with_all(op!(masked_scatter), [Term::of(&leaks), draws])
    } else if call.is_in_place() {
        return input.and(op!(leaky_relu_), (lower + upper) / 2.0).value(cx);
    } else {
        input.and(op!(gt), 0.0).select(&input, &input * ((lower + upper) / 2.0))
    };
    result.finish(cx, call, dtype, Layout::contiguous(&shape))
}

fn gumbel_softmax(cx: &mut Context, call: &Call) -> Result<Value> {
    if call.get::<f64>("eps") != 1e-10 {
        call.warn("gumbel_softmax makes no use of `eps`");
    }
    let (logits, dim) = (Term::of(call.value("logits")), call.value("dim"));
    let contiguous = MemoryFormat::Contiguous;
    let zeros = || logits.with(op!(zeros_like), args![; memory_format = contiguous]);
    let noise = -zeros().then(op!(exponential_)).then(op!(log));
    let soft = ((&logits + noise) / Term::of(call.value("tau"))).with(op!(softmax), args![dim]);
    if !call.get::<bool>("hard") {
        return soft.value(cx);
    }
    let index = soft.with(op!(argmax), args![dim, true]);
    let hard = zeros().with_all(op!(scatter), [Term::of(dim), index, Term::of(1.0)]);
    (hard - soft.then(op!(detach)) + &soft).value(cx)
}

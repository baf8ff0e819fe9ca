//! Which frequency each bin stands for, and putting the bins in that order.

use super::counting;
use crate::error::ensure;
use crate::layout::shape::wrap_dim;
use crate::op::Form::{Function, Out};
use crate::op::term::Term;
use crate::op::{Call, Namespace, Op};
use crate::{Context, DType, Result, Tensor, Value, args, op};

const SPACING: &[&str] = &["n: int, d: float = 1.0, **options"];
const DIMS: &[&str] = &["input: Tensor, dim: ints = None"];

pub(super) static OPS: &[Op] = &[
    Op::composite("fftfreq", SPACING, fftfreq)
        .forms(&[Function, Out])
        .namespaces(&[Namespace::FFT])
        .aten("fft_fftfreq fft_fftfreq.out")
        .help("The frequency of each bin of fft, for n samples that are d apart."),
    Op::composite("rfftfreq", SPACING, rfftfreq)
        .forms(&[Function, Out])
        .namespaces(&[Namespace::FFT])
        .aten("fft_rfftfreq fft_rfftfreq.out")
        .help("The frequency of each bin of rfft, for n samples that are d apart."),
    Op::composite("fftshift", DIMS, |cx, call| shift(cx, call, |size| size / 2))
        .forms(&[Function])
        .namespaces(&[Namespace::FFT])
        .aten("fft_fftshift")
        .help("Rolls each dim so that the bins are in the order of their frequencies."),
    Op::composite("ifftshift", DIMS, |cx, call| shift(cx, call, |size| size.div_ceil(2)))
        .forms(&[Function])
        .namespaces(&[Namespace::FFT])
        .aten("fft_ifftshift")
        .help("The inverse of fftshift."),
];

fn fftfreq(cx: &mut Context, call: &Call) -> Result<Value> {
    let n: i64 = call.get("n");
    let dtype = checked_dtype(call, n)?;
    // PyTorch writes the negative half as if `out` were contiguous, and so into other elements.
    let is_strided = call.target().is_some_and(|out| !out.layout().is_contiguous());
    ensure!(!is_strided, Unsupported, "fftfreq into an `out` that is not contiguous");
    let halves = vec![counting(call, 0, n - n / 2, dtype), counting(call, -(n / 2), 0, dtype)];
    per_duration(cx, call, Term::list(halves).then(op!(cat)))
}

fn rfftfreq(cx: &mut Context, call: &Call) -> Result<Value> {
    let bins = call.get::<i64>("n") / 2 + 1;
    per_duration(cx, call, counting(call, 0, bins, checked_dtype(call, bins)?))
}

fn checked_dtype(call: &Call, bins: i64) -> Result<DType> {
    let of_out = call.target().map(Tensor::dtype);
    let dtype = call.optional("dtype").or(of_out).unwrap_or(call.default_float());
    call.check_out_is(dtype)?;
    ensure!(bins >= 0, Runtime, "the number of samples cannot be negative");
    ensure!(!dtype.is_integral(), Runtime, "frequencies are fractions, which {dtype} cannot hold");
    Ok(dtype)
}

fn per_duration(cx: &mut Context, call: &Call, cycles: Term) -> Result<Value> {
    (cycles * (call.get::<f64>("n") * call.get::<f64>("d")).recip()).value(cx)
}

fn shift(cx: &mut Context, call: &Call, distance: fn(usize) -> usize) -> Result<Value> {
    let shape = call.input().shape();
    let dims: Vec<i64> = call.optional("dim").unwrap_or_else(|| (0..shape.len() as i64).collect());
    ensure!(!dims.is_empty(), Runtime, "{} needs at least one dim", call.entry);
    ensure!(!shape.is_empty(), Index, "a 0-dim tensor has no dim to shift");
    let distances = dims.iter().map(|&dim| Ok(distance(shape[wrap_dim(dim, shape.len())?])));
    cx.invoke(op!(roll), args![call.input(), distances.collect::<Result<Vec<_>>>()?, dims])
}

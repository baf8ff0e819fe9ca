//! The transforms of `torch.fft`: each trims or pads its input, and calls the ops of `passes.rs`.

use super::passes::Normalization;
use crate::error::{bail, ensure};
use crate::layout::shape::wrap_dims;
use crate::op::Form::{Function, Out};
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::special::check_full_width;
use crate::{Context, Dims, Result, Tensor, Value, args, op};

const ALONG_ONE: &[&str] = &["input: Tensor, n: int = None, dim: int = -1, norm: str = None"];
// A default cannot be a list, so the last two dims have an overload of their own.
const ALONG_TWO: &[&str] = &[
    "input: Tensor, s: ints = None, *, norm: str = None",
    "input: Tensor, s: ints = None, dim: ints, norm: str = None",
];
const ALONG_ANY: &[&str] = &["input: Tensor, s: ints = None, dim: ints = None, norm: str = None"];

macro_rules! transform {
    ($name:literal, $span:ident, $kind:ident, $direction:ident, $help:literal) => {
        Op::composite($name, Span::$span.overloads(), |cx, call| {
            transform(cx, call, Span::$span, Kind::$kind, Direction::$direction)
        })
        .key(concat!("fft_", $name))
        .forms(&[Function, Out])
        .namespaces(&[Namespace::FFT])
        .autocast_cpu(Cast::Float32)
        .aten(concat!("fft_", $name, " fft_", $name, ".out"))
        .help($help)
    };
}

pub(super) static OPS: &[Op] = &[
    transform!("fft", One, Complex, Forward, "The discrete Fourier transform along a dim."),
    transform!("fft2", Two, Complex, Forward, "fft along two dims."),
    transform!("fftn", Any, Complex, Forward, "fft along several dims, by default all."),
    transform!("ifft", One, Complex, Inverse, "The inverse of fft."),
    transform!("ifft2", Two, Complex, Inverse, "The inverse of fft2."),
    transform!("ifftn", Any, Complex, Inverse, "The inverse of fftn."),
    transform!("rfft", One, FromReal, Forward, "fft of real numbers, without the mirrored half."),
    transform!("rfft2", Two, FromReal, Forward, "fft2 of real numbers, with the last dim halved."),
    transform!("rfftn", Any, FromReal, Forward, "fftn of real numbers, with the last dim halved."),
    transform!("irfft", One, ToReal, Inverse, "The inverse of rfft. An odd length needs n."),
    transform!("irfft2", Two, ToReal, Inverse, "The inverse of rfft2. An odd length needs s."),
    transform!("irfftn", Any, ToReal, Inverse, "The inverse of rfftn. An odd length needs s."),
    transform!("hfft", One, ToReal, Forward, "The real fft of a Hermitian signal, given its half."),
    transform!("hfft2", Two, ToReal, Forward, "hfft along two dims.").autocast_cpu(Cast::None),
    transform!("hfftn", Any, ToReal, Forward, "hfft along several dims.").autocast_cpu(Cast::None),
    transform!("ihfft", One, FromReal, Inverse, "The inverse of hfft."),
    transform!("ihfft2", Two, FromReal, Inverse, "The inverse of hfft2.").autocast_cpu(Cast::None),
    transform!("ihfftn", Any, FromReal, Inverse, "The inverse of hfftn.").autocast_cpu(Cast::None),
];

/// How many dims are transformed by default.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Span {
    One,
    Two,
    Any,
}

impl Span {
    const fn overloads(self) -> &'static [&'static str] {
        match self {
            Self::One => ALONG_ONE,
            Self::Two => ALONG_TWO,
            Self::Any => ALONG_ANY,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Complex,
    FromReal,
    ToReal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Inverse,
}

fn transform(
    cx: &mut Context,
    call: &Call,
    span: Span,
    kind: Kind,
    direction: Direction,
) -> Result<Value> {
    let input = call.input();
    let is_real = !input.dtype().is_complex();
    ensure!(is_real || kind != Kind::FromReal, Type, "{} takes only real numbers", call.entry);
    let dtype = call.at_least_float(input.dtype());
    // Along several dims, PyTorch looks at the sizes before the dtype.
    if span == Span::One {
        check_full_width(call, dtype)?;
    }
    let (dims, lengths) = dims_and_lengths(call, span, kind)?;
    check_full_width(call, dtype)?;
    call.check_dtype(dtype)?;

    // Along one dim, real numbers take the real transform, whose other half is then mirrored.
    let stays_real =
        kind == Kind::FromReal || (is_real && (kind, span) == (Kind::Complex, Span::One));
    let mut sizes = lengths.clone();
    if let (Kind::ToReal, Some(last)) = (kind, sizes.last_mut()) {
        *last = *last / 2 + 1;
    }
    let values = Term::from(input).to(if stays_real { dtype } else { dtype.to_complex() });
    let values = resized(values, &input.shape(), &dims, &sizes);

    let scale = normalization(call, direction)? as i64;
    let along = |values: &Term, op, dims: &[usize], last_argument: Value| {
        values.with(op, args![dims.to_vec(), scale, last_argument])
    };
    let is_forward = direction == Direction::Forward;
    let (others, last) = dims.split_at(dims.len().saturating_sub(1));
    let result = if stays_real {
        let half = |dims| along(&values, op!(_fft_r2c), dims, (kind == Kind::FromReal).into());
        match (direction, others) {
            (Direction::Forward, _) => half(&dims),
            (Direction::Inverse, []) => half(last).conj(),
            (Direction::Inverse, _) => {
                along(&half(last).then(op!(conj_physical)), op!(_fft_c2c), others, false.into())
            }
        }
    } else if kind == Kind::Complex {
        along(&values, op!(_fft_c2c), &dims, is_forward.into())
    } else {
        let real = |values, dims| along(values, op!(_fft_c2r), dims, lengths[others.len()].into());
        match (direction, others) {
            (Direction::Inverse, _) => real(&values, &dims),
            (Direction::Forward, []) => real(&values.conj(), last),
            (Direction::Forward, _) => {
                real(&along(&values, op!(_fft_c2c), others, true.into()).conj(), last)
            }
        }
    };
    let result = result.tensor(cx)?;
    let is_tracked =
        |out: &Tensor| call.grad_enabled && (input.requires_grad() || out.requires_grad());
    let is_tracked = call.target().is_some_and(is_tracked);
    ensure!(!is_tracked, Runtime, "`out=` cannot be used while a tensor requires grad");
    match call.target() {
        // PyTorch's last step has its arguments the wrong way round.
        Some(out) if span != Span::One && result.storage().is_flipped() => {
            call.check_out_is(result.dtype())?;
            call.warn(format!("{} along a single dim leaves `out` as it was", call.entry));
            Ok(out.into())
        }
        Some(out) => fitted(cx, call, result, out),
        None => Ok(result.into()),
    }
}

/// The dims to transform, and the length of the signal along each.
fn dims_and_lengths(call: &Call, span: Span, kind: Kind) -> Result<(Dims, Dims)> {
    let (name, shape) = (call.entry, call.input().shape());
    let given: Option<Vec<i64>> = call.optional(if span == Span::One { "n" } else { "s" });
    let dims = match call.optional::<Vec<i64>>("dim") {
        Some(dims) => dims,
        None if span == Span::Two => vec![-2, -1],
        None => {
            let count = given.as_ref().map_or(shape.len(), Vec::len);
            ensure!(count <= shape.len(), Runtime, "`s` has more sizes than the input has dims");
            (-(count as i64)..0).collect()
        }
    };
    ensure!(dims.is_empty() || !shape.is_empty(), Index, "a 0-dim tensor has no dim to transform");
    let dims = wrap_dims(&dims, shape.len())?;
    let counts_agree = given.as_ref().is_none_or(|given| given.len() == dims.len());
    ensure!(counts_agree, Runtime, "`s` and `dim` must be of one length");
    ensure!(kind == Kind::Complex || !dims.is_empty(), Runtime, "{name} needs at least one dim");

    let mut lengths = Dims::new();
    for (nth, &dim) in dims.iter().enumerate() {
        let asked = given.as_ref().map(|given| given[nth]);
        let size = shape[dim] as i64;
        let length = match asked.filter(|&length| length != -1 || span == Span::One) {
            Some(length) => length,
            None if kind == Kind::ToReal && nth + 1 == dims.len() => (size - 1).saturating_mul(2),
            None => size,
        };
        ensure!(length > 0, Runtime, "{name} needs at least 1 point along dim {dim}, not {length}");
        lengths.push(length as usize);
    }
    Ok((dims, lengths))
}

/// Cuts off the end of each of `dims`, or adds zeros there, so that it has its size in `sizes`.
fn resized(mut values: Term, shape: &[usize], dims: &[usize], sizes: &[usize]) -> Term {
    let mut margins = vec![0; 2 * shape.len()];
    for (&dim, &size) in dims.iter().zip(sizes) {
        if size < shape[dim] {
            values = values.with(op!(narrow), args![dim, 0, size]);
        }
        margins[2 * (shape.len() - dim) - 1] = size.saturating_sub(shape[dim]);
    }
    if margins.iter().all(|&margin| margin == 0) {
        return values;
    }
    values.with(op!(constant_pad_nd), args![margins])
}

/// `norm` names the direction that divides by the length.
fn normalization(call: &Call, direction: Direction) -> Result<Normalization> {
    let divides = match call.optional("norm").unwrap_or("backward") {
        "ortho" => return Ok(Normalization::RootOfLength),
        "forward" => Direction::Forward,
        "backward" => Direction::Inverse,
        other => bail!(Runtime, "`norm` must be 'backward', 'forward' or 'ortho', not '{other}'"),
    };
    Ok(if direction == divides { Normalization::Length } else { Normalization::None })
}

/// The result as `out` takes it. Only one that ends in a conjugation keeps its dtype and strides.
fn fitted(cx: &mut Context, call: &Call, result: Tensor, out: &Tensor) -> Result<Value> {
    let is_same_kind = out.dtype().category() == result.dtype().category();
    if result.storage().is_flipped() || !is_same_kind {
        call.check_out_is(result.dtype())?;
        return Ok(result.into());
    }
    Term::from(&result).to(out.dtype()).then(op!(contiguous)).value(cx)
}

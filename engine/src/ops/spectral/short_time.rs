//! The short-time Fourier transform, and its inverse.

use super::ones;
use super::passes::Normalization;
use crate::error::ensure;
use crate::layout::shape::wrap_dim;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::ops::special::check_full_width;
use crate::{Context, DType, Result, Scalar, Tensor, Value, args, op};

macro_rules! framed {
    ($($rest:literal),+) => {
        &[concat!(
            "input: Tensor, n_fft: int, hop_length: int = None, win_length: int = None, ",
            "window: Tensor = None, ",
            $($rest),+
        )]
    };
}

const STFT: Op = Op::composite(
    "stft",
    framed!(
        "center: bool|int = True, pad_mode: str = 'reflect', normalized: bool = False, ",
        "onesided: bool = None, return_complex: bool = None, align_to_window: bool = None"
    ),
    stft,
)
.autocast_cpu(Cast::Float32);

pub(super) static OPS: &[Op] = &[
    STFT.aten("stft.center").help("The spectrum of each frame of a signal, as (bins, frames)."),
    // ATen's default overload never centres its frames.
    STFT.key("uncentered_stft")
        .overloads(framed!(
            "normalized: bool = False, onesided: bool = None, return_complex: bool = None, ",
            "align_to_window: bool = None"
        ))
        .only_in_aten()
        .forms(&[Function])
        .aten("stft"),
    Op::composite(
        "istft",
        framed!(
            "center: bool = True, normalized: bool = False, onesided: bool = None, ",
            "length: int = None, return_complex: bool = False"
        ),
        istft,
    )
    .aten("istft")
    .help("The inverse of stft."),
    Op::composite(
        "unfold_backward",
        &["input: Tensor, input_sizes: Size, dim: int, size: int, step: int"],
        overlap_add,
    )
    .only_in_aten()
    .forms(&[Function])
    .grad_fn("UnfoldBackwardBackward0")
    .derivative(|d| d.grad().with_all(op!(unfold), ["dim", "size", "step"].map(|it| d.arg(it))))
    .aten("unfold_backward"),
];

/// Where the squared windows add up to less than this, the signal cannot be recovered.
const LEAST_ENVELOPE: f64 = 1e-11;

/// How a signal is cut into frames.
struct Framing<'a> {
    call: &'a Call,
    len: i64,
    hop: i64,
    window: Option<&'a Tensor>,
    window_len: i64,
}

impl<'a> Framing<'a> {
    fn of(call: &'a Call) -> Result<Self> {
        let (len, window) = (call.get::<i64>("n_fft"), call.optional::<&Tensor>("window"));
        let hop = call.optional("hop_length").unwrap_or(len / 4);
        let window_len = call.optional("win_length").unwrap_or(len);
        if window.is_none() {
            call.warn(format!(
                "{} was given no window, and a rectangular one leaks between frequencies",
                call.entry
            ));
        }
        ensure!(hop > 0, Runtime, "`hop_length` must be positive, and is {hop}");
        let fits = (1..=len).contains(&window_len);
        ensure!(fits, Runtime, "`win_length` must be from 1 to `n_fft`, and is {window_len}");
        let fits = window.is_none_or(|window| window.shape()[..] == [window_len as usize]);
        ensure!(
            fits,
            Runtime,
            "the window must be a vector of `win_length`, which is {window_len}"
        );
        Ok(Self { call, len, hop, window, window_len })
    }

    /// The window, or else ones of `dtype`, in the middle of a frame.
    fn weights(&self, dtype: DType) -> Term {
        let window =
            self.window.map_or_else(|| ones(self.call, self.window_len, dtype), Term::from);
        match self.len - self.window_len {
            0 => window,
            spare => window.with(op!(constant_pad_nd), args![vec![spare / 2, spare - spare / 2]]),
        }
    }

    fn has_complex_window(&self) -> bool {
        self.window.is_some_and(|window| window.dtype().is_complex())
    }

    fn normalization(&self, default: Normalization) -> i64 {
        (if self.call.get("normalized") { Normalization::RootOfLength } else { default }) as i64
    }
}

/// The input, padded if its frames are centred on their places.
fn centered(cx: &mut Context, call: &Call) -> Result<Tensor> {
    let input = call.input();
    if call.optional("center") != Some(true) {
        return Ok(input.clone());
    }
    let is_aligned = call.optional::<bool>("align_to_window").is_some();
    ensure!(!is_aligned, Runtime, "`align_to_window` needs center=False");
    let (added, margin) = (3usize.saturating_sub(input.rank()), call.get::<i64>("n_fft") / 2);
    let batched = (0..added).fold(Term::from(input), |signal, _| signal.and(op!(unsqueeze), 0));
    let padded = batched.with(op!(pad), args![vec![margin; 2], call.value("pad_mode")]);
    (0..added).fold(padded, |signal, _| signal.and(op!(squeeze), 0)).tensor(cx)
}

fn stft(cx: &mut Context, call: &Call) -> Result<Value> {
    let signal = centered(cx, call)?;
    let (dtype, rank) = (signal.dtype(), call.input().rank());
    ensure!(!dtype.is_integral(), NotImplemented, "stft does not take {dtype}");
    let framing = Framing::of(call)?;
    let is_complex = dtype.is_complex() || framing.has_complex_window();
    let gives_complex = call.optional("return_complex").or(is_complex.then_some(true));
    ensure!(gives_complex.is_some(), Runtime, "stft of real numbers needs `return_complex`");
    if gives_complex == Some(false) {
        call.warn("stft with return_complex=False is deprecated; view_as_real gives the same");
    }
    ensure!(matches!(rank, 1 | 2), Runtime, "stft takes 1 or 2 dims, not {rank}");
    let is_onesided = call.optional("onesided").unwrap_or(!is_complex);
    ensure!(!(is_onesided && is_complex), Runtime, "complex numbers have no one-sided spectrum");

    let mut frames = frames(&framing, &signal)?;
    if framing.window.is_some() || framing.window_len < framing.len {
        frames = frames * framing.weights(dtype);
    }
    let frames = frames.tensor(cx)?;
    check_full_width(call, frames.dtype())?;
    let (transform, last_argument) =
        if is_complex { (op!(_fft_c2c), true) } else { (op!(_fft_r2c), is_onesided) };
    let scale = framing.normalization(Normalization::None);
    let spectra = Term::from(&frames).with(transform, args![vec![2], scale, last_argument]);
    let mut spectra = spectra.with(op!(transpose_), args![1, 2]);
    if rank == 1 {
        spectra = spectra.and(op!(squeeze_), 0);
    }
    if gives_complex == Some(false) { spectra.then(op!(view_as_real)) } else { spectra }.value(cx)
}

/// A view of `signal` as (batch, frames, samples).
fn frames(framing: &Framing, signal: &Tensor) -> Result<Term> {
    let &Framing { len, hop, window_len, .. } = framing;
    let samples = signal.shape()[signal.rank() - 1] as i64;
    ensure!(len <= samples, Runtime, "`n_fft` is {len}, but the signal has only {samples} samples");
    let mut batch = Term::from(signal);
    if signal.rank() == 1 {
        batch = batch.and(op!(unsqueeze), 0);
    }
    if framing.call.optional("align_to_window") == Some(true) {
        // The padding is rounded down, so it may lack a sample that the last frame needs.
        let spare = len - window_len;
        let is_short = spare % 2 == 1 && (samples - window_len) % hop == 0;
        ensure!(!is_short, Runtime, "the last frame ends one sample beyond the padded signal");
        batch = batch.with(op!(constant_pad_nd), args![vec![spare / 2; 2]]);
    }
    Ok(batch.with(op!(unfold), args![1, len, hop]))
}

fn istft(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, shape) = (call.input(), call.input().shape());
    ensure!(input.dtype().is_complex(), Type, "istft takes only complex numbers");
    let rank = shape.len();
    ensure!(rank >= 2, Index, "istft needs a dim of bins and one of frames");
    ensure!(rank <= 3, Runtime, "istft takes 2 or 3 dims, not {rank}");
    ensure!(input.numel() > 0, Runtime, "istft cannot take an empty tensor");
    let framing = Framing::of(call)?;
    let Framing { len, hop, .. } = framing;
    ensure!(hop <= framing.window_len, Runtime, "`hop_length` cannot be more than `win_length`");
    check_full_width(call, input.dtype())?;

    let weights = framing.weights(input.dtype().to_real());
    let weighted = (inverted(&framing)? * &weights).tensor(cx)?;
    let (batch, count) = (weighted.shape()[0] as i64, shape[rank - 1] as i64);
    let total = len + hop * (count - 1);
    let added = |frames: Term, batch| {
        frames.with(op!(unfold_backward), args![vec![batch, total], 1, len, hop])
    };
    let signal = added(Term::from(&weighted), batch);
    let envelope = added(weights.squared().with(op!(expand), args![1, count, len]), 1);

    let start = if call.get("center") { len / 2 } else { 0 };
    let end = match call.optional::<i64>("length") {
        Some(length) => start.saturating_add(length),
        None if call.get("center") => -start,
        None => total,
    };
    let trimmed = |whole: Term| whole.with(op!(slice), args![1, start, end]);
    let envelope = trimmed(envelope);
    ensure!(envelope.tensor(cx)?.numel() > 0, Runtime, "istft would give no samples");
    let has_gap = envelope.then(op!(abs)).then(op!(min)).and(op!(lt), LEAST_ENVELOPE);
    let has_gap = has_gap.then(op!(item)).value(cx)?.as_scalar().is_some_and(Scalar::is_nonzero);
    ensure!(!has_gap, Runtime, "some samples are covered by no window, and cannot be recovered");

    let mut signal = trimmed(signal) / envelope;
    if rank == 2 {
        signal = signal.and(op!(squeeze), 0);
    }
    if end > total {
        call.warn("the frames cover less than `length`, so istft pads the signal with zeros");
        signal = signal.with(op!(constant_pad_nd), args![vec![0, end - total]]);
    }
    signal.value(cx)
}

/// The inverse transform of each frame, as (batch, frames, samples).
fn inverted(framing: &Framing) -> Result<Term> {
    let (call, len) = (framing.call, framing.len);
    let shape = call.input().shape();
    let bins = shape[shape.len() - 2] as i64;
    let is_onesided = call.optional("onesided").unwrap_or(bins != len);
    let needed = if is_onesided { len / 2 + 1 } else { len };
    ensure!(bins == needed, Runtime, "an `n_fft` of {len} needs {needed} bins, not {bins}");
    let mut spectra = Term::from(call.input());
    if shape.len() == 2 {
        spectra = spectra.and(op!(unsqueeze), 0);
    }
    let spectra = spectra.with(op!(transpose), args![1, 2]);
    let scale = framing.normalization(Normalization::Length);
    if call.get("return_complex") {
        ensure!(!is_onesided, Runtime, "a one-sided spectrum gives no complex signal");
        return Ok(spectra.with(op!(_fft_c2c), args![vec![2], scale, false]));
    }
    ensure!(!framing.has_complex_window(), Runtime, "a complex window needs return_complex=True");
    let half = spectra.with(op!(narrow), args![2, 0, len / 2 + 1]);
    Ok(half.with(op!(_fft_c2r), args![vec![2], scale, len]))
}

/// Adds each frame to the place from which `unfold` would have taken it.
fn overlap_add(cx: &mut Context, call: &Call) -> Result<Value> {
    let frames = Term::from(call.input());
    let total = frames.with(op!(new_zeros), args![call.value("input_sizes")]);
    let places = ["dim", "size", "step"].map(|name| Term::of(call.value(name)));
    let (shape, rank) = (call.input().shape(), total.tensor(cx)?.rank());
    let fits = rank > 0 && total.with_all(op!(unfold), places).tensor(cx)?.shape() == shape;
    ensure!(fits, Unsupported, "unfold_backward of frames that unfold would not give");
    if call.input().numel() == 0 {
        return total.value(cx);
    }
    let (dim, hop) = (wrap_dim(call.get("dim"), rank)?, call.get::<i64>("step") as usize);
    let (last_start, len) = ((shape[dim] - 1) * hop, shape[rank]);
    // Pieces of at most `hop` do not overlap. From the last one back, earlier frames come first.
    for start in (0..len).step_by(hop).rev() {
        let width = hop.min(len - start);
        let reach = total.with(op!(narrow), args![dim, start, last_start + width]);
        let pieces = frames.with(op!(narrow), args![rank, start, width]);
        reach.with(op!(unfold), args![dim, width, hop]).and(op!(add_), pieces).value(cx)?;
    }
    total.value(cx)
}

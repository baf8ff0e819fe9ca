//! The negative log-likelihoods of a Gaussian, and of all alignments of a sequence (CTC).

use super::Reduction;
use crate::autograd::derivative::Backward;
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::nn::tables::{read_integers, table};
use crate::{Context, Layout, Result, Tensor, Tuple, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "gaussian_nll_loss",
        &["input: Tensor, target: Tensor, var: Tensor|float, full: bool = False, \
            eps: float = 1e-06, reduction: str = 'mean'"],
        gaussian_nll_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Steps)
    .help("(log(var) + (input - target) ** 2 / var) / 2, where var counts as at least eps."),
    Op::composite(
        "ctc_loss",
        &["log_probs: Tensor, targets: Tensor, input_lengths: Tensor|Size, \
            target_lengths: Tensor|Size, blank: int = 0, reduction: str = 'mean', \
            zero_infinity: bool = False"],
        ctc_loss,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .autocast_cpu(Cast::Float32)
    .aten("ctc_loss.IntList ctc_loss.Tensor")
    .help(
        "-log of the chance of targets, over all alignments. Its gradient is that of the logits.",
    ),
    Op::composite(
        "alignment_loss",
        &["input: Tensor, states: Tensor, steps: Tensor, last: Tensor, zero_infinity: bool"],
        alignment_loss,
    )
    .grad_fn("CtcLossBackward0")
    .derivative(alignment_derivative)
    .atomic_backward(|_| true)
    .internal("ctc_loss"),
];

fn gaussian_nll_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, shape) = (Term::of(call.input()), call.input().shape());
    let variance = match call.optional::<&Tensor>("var") {
        Some(variance) => variance.clone(),
        None => (input.then(op!(ones_like)) * call.get::<f64>("var")).tensor(cx)?,
    };
    let is_negative = Term::of(&variance).and(op!(lt), 0_i64).tensor(cx)?;
    let has_negative = cx.initialized_elements(&is_negative)?.any(|flag| flag.is_nonzero());
    ensure!(!has_negative, Value, "a variance must not be negative");

    let own = variance.shape();
    let mut variance = Term::of(&variance);
    if own != shape && own[..] == shape[..shape.len().saturating_sub(1)] {
        variance = variance.with(op!(unsqueeze), args![-1]);
    } else if own != shape {
        let shared: usize = own.iter().zip(&shape).filter(|(a, b)| a != b).map(|(a, _)| a).sum();
        let fits = own.len() == shape.len() && shared == 1;
        ensure!(
            fits,
            Value,
            "var has the shape {}, for an input of {}",
            Tuple(&own),
            Tuple(&shape)
        );
    }
    let reduction = Reduction::of(call)?;
    // The gradient takes no notice of the bound.
    let copy = variance.then(op!(clone));
    let variance = copy.after(copy.then(op!(detach)).and(op!(clamp_min_), call.get::<f64>("eps")));
    let squares = (input - Term::of(call.value("target"))).and(op!(pow), 2_i64);
    let losses = (variance.then(op!(log)) + squares / &variance) * 0.5;
    let constant = call.get::<bool>("full").then(|| 0.5 * std::f64::consts::TAU.ln());
    reduction.apply(&losses.plus(constant)).value(cx)
}

fn lengths(cx: &mut Context, call: &Call, name: &str, samples: usize) -> Result<Vec<usize>> {
    let lengths = match call.optional::<&Tensor>(name) {
        Some(tensor) => {
            ensure!(tensor.dtype().is_integral(), Runtime, "`{name}` must hold integers");
            read_integers(cx, tensor)?
        }
        None => call.get(name),
    };
    ensure!(lengths.len() == samples, Runtime, "`{name}` must have {samples} values");
    ensure!(lengths.iter().all(|&length| length >= 0), Runtime, "`{name}` must not be negative");
    Ok(lengths.into_iter().map(|length| length as usize).collect())
}

/// The labels of each sample, from a padded matrix or from one list of them all.
fn label_rows(cx: &mut Context, targets: &Tensor, counts: &[usize]) -> Result<Vec<Vec<i64>>> {
    let total = counts.iter().fold(0_usize, |total, &count| total.saturating_add(count));
    let width = match targets.shape()[..] {
        [length] if length == total => None,
        [rows, width] if rows == counts.len() && counts.iter().all(|&count| count <= width) => {
            Some(width)
        }
        _ => {
            bail!(Runtime, "targets of shape {} do not fit their lengths", Tuple(&targets.shape()))
        }
    };
    let (all, mut start) = (Term::of(targets).then(op!(flatten)), 0);
    let mut rows = Vec::new();
    for &count in counts {
        // Only this part is read, so the padding may be unwritten.
        let row = all.with(op!(narrow), args![0, start, count]).tensor(cx)?;
        rows.push(read_integers(cx, &row)?);
        start += width.unwrap_or(count);
    }
    Ok(rows)
}

fn ctc_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let reduction = Reduction::of(call)?;
    let input: &Tensor = call.get("log_probs");
    let are_tensors =
        ["input_lengths", "target_lengths"].map(|it| call.value(it).as_tensor().is_some());
    ensure!(are_tensors[0] == are_tensors[1], Type, "give both lengths as tensors, or neither");
    let (log_probs, [time, samples, classes]) = match input.shape()[..] {
        [time, classes] => (Term::of(input).with(op!(unsqueeze), args![1]), [time, 1, classes]),
        [time, samples, classes] => (Term::of(input), [time, samples, classes]),
        _ => bail!(Runtime, "log_probs must be (T, N, C) or (T, C)"),
    };
    let steps = lengths(cx, call, "input_lengths", samples)?;
    let counts = lengths(cx, call, "target_lengths", samples)?;
    ensure!(input.numel() > 0, Runtime, "log_probs must not be empty");
    call.check_dtype(input.dtype())?;
    ensure!(!input.dtype().is_half(), NotImplemented, "ctc_loss does not take {}", input.dtype());
    let (blank, is_class) = (call.get("blank"), |label: &i64| (0..classes as i64).contains(label));
    ensure!(is_class(&blank), Runtime, "the blank {blank} is not one of {classes} classes");
    ensure!(steps.iter().all(|&count| count <= time), Runtime, "an input is longer than {time}");
    let rows = label_rows(cx, call.get("targets"), &counts)?;
    ensure!(rows.iter().flatten().all(is_class), Unsupported, "ctc_loss of a label out of range");

    // The states of an alignment are the labels, with a blank before, between and after them.
    let width = 2 * counts.iter().max().unwrap_or(&0) + 1;
    let states = rows.iter().flat_map(|row| {
        (0..width).map(|at| row.get(at / 2).filter(|_| at % 2 == 1).copied().unwrap_or(blank))
    });
    let column = |values: &[usize]| table(call, values.iter().map(|&it| it as i64), &[samples, 1]);
    let zero_infinity: bool = call.get("zero_infinity");
    let operands = [
        table(call, states, &[samples, width]),
        column(&steps),
        column(&counts) * 2_i64,
        Term::of(zero_infinity),
    ];
    let mut losses = log_probs.with_all(op!(alignment_loss), operands);
    if zero_infinity {
        losses = losses.and(op!(eq), f64::INFINITY).select(0.0, &losses);
    }
    if reduction == Reduction::Mean {
        losses = losses / column(&counts).and(op!(clamp_min), 1_i64).reshape(&[samples]);
    } else if reduction == Reduction::None && input.rank() == 2 {
        losses = losses.with(op!(squeeze), args![0]);
    }
    reduction.apply(&losses).value(cx)
}

const NEVER: f64 = f64::NEG_INFINITY;

/// The states that alignments pass through, for all samples at once. Chances are logarithms.
struct Lattice {
    /// The chance of each state's label, by step, sample and state.
    emissions: Term,
    /// The label of each state, by step, sample and state.
    labels: Term,
    /// Whether a state can be reached by skipping the blank before it.
    skips: Term,
    /// The number of each state, and of each sample's last one.
    numbers: Term,
    last: Term,
    /// How many steps each sample has.
    steps: Term,
    time: usize,
    width: usize,
}

impl Lattice {
    fn new(call: &Call, [log_probs, states, steps, last]: [Term; 4]) -> Self {
        let (time, shape) = (call.input().shape()[0], call.get::<&Tensor>("states").shape());
        let width = shape[1];
        let labels = states.with(op!(expand), args![time, shape[0], width]);
        let numbers = Term::pending(op!(arange), Vec::new(), args![width; device = call.device]);
        let earlier = states.with(op!(roll), args![2, 1]);
        Self {
            emissions: numbers.and(op!(le), &last).select(log_probs.gather(2, &labels), NEVER),
            skips: states.and(op!(ne), earlier) * numbers.and(op!(ge), 2_i64),
            labels,
            numbers,
            last,
            steps,
            time,
            width,
        }
    }

    fn emitted(&self, step: usize) -> Term {
        self.emissions.with(op!(select), args![0, step])
    }

    fn only_in(&self, state: impl Into<Term>) -> Term {
        self.numbers.and(op!(eq), state).select(self.emitted(0).then(op!(zeros_like)), NEVER)
    }

    /// The chances, moved by so many states towards the last.
    fn moved(&self, chances: &Term, by: i64) -> Term {
        let padded = chances.with(op!(constant_pad_nd), args![vec![2, 2], NEVER]);
        padded.with(op!(narrow), args![1, 2 - by, self.width])
    }

    /// The chance of all beginnings that lead to a state: before the first step, and after each.
    fn forward(&self, cx: &mut Context) -> Result<Term> {
        let mut all = vec![self.only_in(0_i64)];
        for step in 0..self.time {
            let before = &all[step];
            let skipping = self.skips.select(self.moved(before, 2), NEVER);
            let total = before.and(op!(logaddexp), self.moved(before, 1));
            let next = (total.and(op!(logaddexp), skipping) + self.emitted(step)).value(cx)?;
            all.push(Term::of(next));
        }
        Ok(Term::list(all).then(op!(stack)))
    }

    /// The chance of all endings that follow a state, at each step.
    fn backward(&self, cx: &mut Context) -> Result<Term> {
        let end = self.only_in(&self.last);
        let (mut after, mut all) = (end.clone(), Vec::new());
        for step in (0..self.time).rev() {
            after = self.steps.and(op!(le), step as i64 + 1).select(&end, after);
            let skipping = self.moved(&self.skips.select(&after, NEVER), -2);
            let total = after.and(op!(logaddexp), self.moved(&after, -1));
            let total = Term::of(total.and(op!(logaddexp), skipping).value(cx)?);
            after = &total + self.emitted(step);
            all.push(total);
        }
        all.reverse();
        Ok(Term::list(all).then(op!(stack)))
    }
}

const LATTICE: [&str; 4] = ["input", "states", "steps", "last"];

fn alignment_loss(cx: &mut Context, call: &Call) -> Result<Value> {
    let lattice = Lattice::new(call, LATTICE.map(|name| Term::of(call.value(name))));
    let samples = call.input().shape()[1];
    let steps = lattice.steps.with(op!(expand), args![1, samples, lattice.width]);
    let ends = lattice.forward(cx)?.gather(0, &steps).with(op!(select), args![0, 0]);
    let [blank, label] =
        [ends.clone(), lattice.moved(&ends, 1)].map(|chances| chances.gather(1, &lattice.last));
    let losses = (-blank.and(op!(logaddexp), label)).reshape(&[samples]);
    losses.finish(cx, call, call.input().dtype(), Layout::contiguous(&[samples]))
}

/// PyTorch adds `exp(log_probs)` to the slope. That is the gradient of the logits, and
/// `log_softmax` passes it on unchanged.
fn alignment_derivative(d: &Backward) -> Term {
    let (log_probs, lattice) = (d.input(), Lattice::new(d.call(), LATTICE.map(|name| d.arg(name))));
    let [losses, grad] = [d.result(), d.grad()].map(|it| it.with(op!(unsqueeze), args![1]));
    let (zero_infinity, device) = (d.call().get::<bool>("zero_infinity"), d.call().device);
    Term::deferred(move |cx| {
        ensure!(!cx.is_grad_enabled(), Unsupported, "create_graph through ctc_loss");
        let time = lattice.time;
        let beginnings = lattice.forward(cx)?.with(op!(narrow), args![0, 1, time]);
        let shares = (beginnings + lattice.backward(cx)? + &losses).then(op!(exp));
        let scattered = [Term::of(2), lattice.labels.clone(), shares];
        let by_class = log_probs.then(op!(zeros_like)).with_all(op!(scatter_add), scattered);

        // PyTorch divides by the chance of the class, and by that of the targets.
        let is_impossible = losses.and(op!(eq), f64::INFINITY);
        let is_undefined = log_probs.and(op!(eq), NEVER).and(op!(logical_or), &is_impossible);
        let slopes = is_undefined.select(f64::NAN, log_probs.then(op!(exp)) - by_class) * &grad;
        let steps = Term::pending(op!(arange), Vec::new(), args![time; device = device]);
        let counts = steps.reshape(&[time, 1, 1]).and(op!(lt), &lattice.steps);
        let counts = counts.times(zero_infinity.then(|| is_impossible.then(op!(logical_not))));
        counts.select(slopes, 0.0).value(cx)
    })
}

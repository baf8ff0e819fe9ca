//! One step of a recurrent layer.

use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Result, Tensor, Tuple, Value, args, op};

const WITH_ONE_STATE: &[&str] = &["input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, \
    b_ih: Tensor = None, b_hh: Tensor = None"];
const WITH_TWO_STATES: &[&str] = &["input: Tensor, hx: Tensors, w_ih: Tensor, w_hh: Tensor, \
    b_ih: Tensor = None, b_hh: Tensor = None"];

const fn cell(name: &'static str, run: fn(&mut Context, &Call) -> Result<Value>) -> Op {
    Op::composite(name, WITH_ONE_STATE, run)
        .forms(&[Function])
        .autocast_cpu(Cast::Steps)
        .autocast_cuda(Cast::Lower)
        .aten(name)
}

pub(in crate::ops::nn) static OPS: &[Op] = &[
    cell("rnn_tanh_cell", |cx, call| run_cell(cx, call, Cell::Tanh))
        .help("tanh(linear(input) + linear(hx))."),
    cell("rnn_relu_cell", |cx, call| run_cell(cx, call, Cell::Relu))
        .help("relu(linear(input) + linear(hx))."),
    cell("gru_cell", |cx, call| run_cell(cx, call, Cell::Gru))
        .help("One step of a GRU. The weights hold the reset, update and new gates in turn."),
    cell("lstm_cell", |cx, call| run_cell(cx, call, Cell::Lstm))
        .overloads(WITH_TWO_STATES)
        .help("One step of an LSTM. The weights hold the input, forget, cell and output gates."),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell {
    Tanh,
    Relu,
    Gru,
    Lstm,
}

impl Cell {
    pub(super) fn gates(self) -> usize {
        match self {
            Self::Tanh | Self::Relu => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// The argument `hx`: the hidden state, and after it an LSTM's cell state.
    pub(super) fn states(self, call: &Call) -> Result<Vec<&Tensor>> {
        let (states, count) = (call.value("hx").tensors(), 1 + usize::from(self == Self::Lstm));
        ensure!(states.len() == count, Runtime, "`hx` must hold {count} tensors");
        Ok(states.into_vec())
    }

    /// The next states, given what the input and the hidden state add to the gates.
    pub(super) fn step(self, seen: &Term, recalled: &Term, states: &[Term]) -> Vec<Term> {
        let gate = |all: &Term, nth: usize| {
            let shape = vec![self.gates() as i64, -1];
            all.with(op!(unflatten), args![1, shape]).with(op!(select), args![1, nth])
        };
        let (sigmoid, tanh) = (|x: Term| x.then(op!(sigmoid)), |x: Term| x.then(op!(tanh)));
        match self {
            Self::Tanh => vec![tanh(recalled + seen)],
            Self::Relu => vec![(recalled + seen).then(op!(relu))],
            Self::Gru => {
                let [reset, update] =
                    [0, 1].map(|nth| sigmoid(gate(recalled, nth) + gate(seen, nth)));
                let new = tanh(gate(seen, 2) + gate(recalled, 2) * reset);
                vec![(&states[0] - &new) * update + new]
            }
            Self::Lstm => {
                let all = recalled + seen;
                let [admit, keep, show] = [0, 1, 3].map(|nth| sigmoid(gate(&all, nth)));
                let memory = keep * &states[1] + admit * tanh(gate(&all, 2));
                vec![show * tanh(memory.clone()), memory]
            }
        }
    }
}

pub(super) fn linear(input: &Term, weight: &Term, bias: Option<&Term>) -> Term {
    input.with_all(op!(linear), [weight].into_iter().chain(bias).cloned())
}

fn run_cell(cx: &mut Context, call: &Call, cell: Cell) -> Result<Value> {
    let (input, states) = (call.input(), cell.states(call)?);
    let weights = ["w_ih", "w_hh"].map(|name| call.get::<&Tensor>(name));
    let are_matrices = weights.iter().chain([&input]).all(|tensor| tensor.rank() == 2);
    ensure!(are_matrices, Runtime, "the input and the weights must be matrices");
    let shape = [input.shape()[0], weights[1].shape()[1]];
    let fits = states.iter().all(|state| state.shape()[..] == shape);
    ensure!(fits, Runtime, "a hidden state must have the shape {}", Tuple(&shape));
    let rows = cell.gates() * shape[1];
    let fits = weights.iter().all(|weight| weight.shape()[0] == rows);
    ensure!(fits, Runtime, "the weights must have {rows} rows");
    if cell.gates() > 1 {
        call.follow_cpu_grad_fn();
    }

    let states = Vec::from_iter(states.into_iter().map(Term::of));
    let [seen, recalled] = [(Term::of(input), 0, "b_ih"), (states[0].clone(), 1, "b_hh")].map(
        |(values, nth, bias)| {
            let bias = call.optional::<&Tensor>(bias).map(Term::of);
            linear(&values, &Term::of(weights[nth]), bias.as_ref())
        },
    );
    match &cell.step(&seen, &recalled, &states)[..] {
        [hidden] => hidden.value(cx),
        both => both.iter().map(|state| state.value(cx)).collect::<Result<_>>().map(Value::Tuple),
    }
}

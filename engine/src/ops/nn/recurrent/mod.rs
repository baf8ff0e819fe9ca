//! Stacks of recurrent layers, over padded or packed sequences.

pub(super) mod cells;
pub(super) mod packing;

use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, HostOperands, Op};
use crate::{Context, DType, Result, Tensor, Value, args, dtypes, op};
use cells::{Cell, linear};

macro_rules! overloads {
    ($hx:literal) => {
        &[
            concat!(
                "input: Tensor, hx: ", $hx, ", params: Tensors, has_biases: bool, num_layers: int, \
                dropout: float, train: bool, bidirectional: bool, batch_first: bool"
            ),
            concat!(
                "data: Tensor, batch_sizes: Tensor, hx: ", $hx, ", params: Tensors, \
                has_biases: bool, num_layers: int, dropout: float, train: bool, bidirectional: bool"
            ),
        ]
    };
}

const fn stack(name: &'static str, run: fn(&mut Context, &Call) -> Result<Value>) -> Op {
    Op::composite(name, overloads!("Tensor"), run)
        .forms(&[Function])
        .host_operands(HostOperands::Indices)
        .autocast_cpu(Cast::Steps)
        .autocast_cuda(Cast::Lower)
        .draws()
        .help("The last layer's output at each step, and then each layer's final states.")
}

pub(super) static OPS: &[Op] = &[
    stack("rnn_tanh", |cx, call| run_stack(cx, call, Cell::Tanh))
        .aten("rnn_tanh.input rnn_tanh.data"),
    stack("rnn_relu", |cx, call| run_stack(cx, call, Cell::Relu))
        .aten("rnn_relu.input rnn_relu.data"),
    stack("gru", |cx, call| run_stack(cx, call, Cell::Gru)).aten("gru.input gru.data"),
    stack("lstm", |cx, call| run_stack(cx, call, Cell::Lstm))
        .aten("lstm.input lstm.data")
        .overloads(overloads!("Tensors"))
        .autocast_cpu(Cast::By(|call| if is_fused(call) { Cast::Lower } else { Cast::Steps })),
];

/// Whether the CPU hands each layer of this LSTM to oneDNN.
fn is_fused(call: &Call) -> bool {
    let is_plain = |input: &Tensor| input.dtype() == DType::Float32 && input.numel() > 0;
    let states = call.value("hx").tensors();
    call.device.is_host()
        && call.optional("input").is_some_and(is_plain)
        && matches!(states[..], [hidden, cell] if hidden.shape() == cell.shape())
}

/// One layer in one direction.
struct Layer<'a> {
    cell: Cell,
    /// The weights for the input and the hidden state, their biases, and that of a projection.
    parameters: &'a [Term],
    has_biases: bool,
    is_reversed: bool,
    /// The dtype that states are kept in between steps, and the one to compute in.
    rounding: Option<[DType; 2]>,
}

impl Layer<'_> {
    /// The output of each step, and the final states. `rows` has `sizes[step]` rows for each step.
    fn run(
        &self,
        cx: &mut Context,
        rows: &Term,
        sizes: &[usize],
        mut states: Vec<Term>,
    ) -> Result<(Vec<Term>, Vec<Term>)> {
        let bias = |nth: usize| self.has_biases.then(|| &self.parameters[2 + nth]);
        let projection = self.parameters.get(if self.has_biases { 4 } else { 2 });
        let seen = linear(rows, &self.parameters[0], bias(0));
        let seen = seen.with(op!(split_with_sizes), args![sizes.to_vec()]).value(cx)?;
        let mut steps = Vec::from_iter(seen.tensors().into_iter().zip(sizes));
        if self.is_reversed {
            steps.reverse();
        }
        let mut outputs = Vec::new();
        for (seen, &size) in steps {
            // The samples that have ended, or are yet to start, keep their states.
            let idle = sizes[0] - size;
            let part = |state: &Term, start: usize, count: usize| match idle {
                0 => state.clone(),
                _ => state.with(op!(narrow), args![0, start, count]),
            };
            let active = Vec::from_iter(states.iter().map(|state| part(state, 0, size)));
            let recalled = linear(&active[0], &self.parameters[1], bias(1));
            let mut next = self.cell.step(&Term::of(seen), &recalled, &active);
            if let Some(weight) = projection {
                next[0] = linear(&next[0], weight, None);
            }
            outputs.push(next[0].clone());
            for (state, mut new) in states.iter_mut().zip(next) {
                if let Some([kept, wide]) = self.rounding {
                    new = new.to(kept).to(wide);
                }
                if idle > 0 {
                    new = Term::list(vec![new, part(state, size, idle)]).then(op!(cat));
                }
                *state = Term::of(new.value(cx)?);
            }
        }
        if self.is_reversed {
            outputs.reverse();
        }
        Ok((outputs, states))
    }
}

/// The input with time as its first dim, and the number of samples at each step.
fn sequence(cx: &mut Context, call: &Call) -> Result<(Tensor, Vec<usize>)> {
    if let Some(data) = call.optional::<&Tensor>("data") {
        let sizes = packing::falling_counts(cx, call, "batch_sizes")?;
        let rows = sizes.iter().fold(0_usize, |total, &size| total.saturating_add(size));
        let fits = data.rank() == 2 && data.shape()[0] == rows;
        ensure!(fits, Runtime, "the data must be a matrix of {rows} rows");
        return Ok((data.clone(), sizes));
    }
    let mut input = call.input().clone();
    ensure!(input.rank() == 3, Runtime, "the input must have 3 dims");
    if call.get("batch_first") {
        input = cx.invoke_tensor(op!(transpose), args![input, 0, 1])?;
    }
    let [time, samples] = [0, 1].map(|dim| input.shape()[dim]);
    ensure!(time > 0, Runtime, "a sequence needs at least one step");
    Ok((input, vec![samples; time]))
}

/// How many parameters each of `count` layers has.
fn check_layers(call: &Call, cell: Cell, count: usize, samples: usize) -> Result<usize> {
    let states = cell.states(call)?;
    let fits = |state: &&Tensor| state.rank() == 3 && state.shape()[..2] == [count, samples];
    ensure!(states.iter().all(fits), Runtime, "a state must be ({count}, {samples}, features)");
    let [hidden, inner] = [states[0], states[states.len() - 1]].map(|state| state.shape()[2]);
    let each = 2 + 2 * usize::from(call.get::<bool>("has_biases")) + usize::from(hidden != inner);
    let parameters: Vec<&Tensor> = call.get("params");
    ensure!(parameters.len() == count * each, Runtime, "each layer needs {each} parameters");
    let rows = cell.gates() * inner;
    let fits = |weight: &&Tensor| weight.rank() == 2 && weight.shape()[0] == rows;
    let all_fit = parameters.chunks(each).all(|layer| layer[..2].iter().all(fits));
    ensure!(all_fit, Runtime, "the weights must be matrices of {rows} rows");
    Ok(each)
}

fn run_stack(cx: &mut Context, call: &Call, cell: Cell) -> Result<Value> {
    let Ok(depth @ 1..) = usize::try_from(call.get::<i64>("num_layers")) else {
        bail!(Runtime, "num_layers must be positive");
    };
    let directions = 1 + usize::from(call.get::<bool>("bidirectional"));
    let (input, sizes) = sequence(cx, call)?;
    let each = check_layers(call, cell, depth * directions, sizes[0])?;
    let (is_packed, is_fused, dtype) = (input.rank() == 2, is_fused(call), input.dtype());
    call.follow_cpu_grad_fn();
    let is_widened = dtype.is_half() && call.half_steps(dtype)?.is_none();
    let rounding = is_widened.then(|| [dtype, dtypes::opmath(dtype)]);
    let convert = |term: Term, nth: usize| rounding.map_or(term.clone(), |pair| term.to(pair[nth]));
    let wide = |name| {
        Vec::from_iter(call.value(name).tensors().into_iter().map(|it| convert(Term::of(it), 1)))
    };
    let (parameters, mut initial) = (wide("params"), wide("hx"));
    // oneDNN gets contiguous states, so a write to a strided one does not reach the backward pass.
    if is_fused {
        initial = initial.iter().map(|state| state.then(op!(contiguous))).collect();
    }

    let (mut values, mut finals) = (Term::of(&input), vec![Vec::new(); initial.len()]);
    for level in 0..depth {
        if level > 0 {
            values = values.with(op!(dropout), args![call.value("dropout"), call.value("train")]);
        }
        let rows = convert(values, 1).with(op!(flatten), args![0, -2]);
        let mut halves = Vec::new();
        for nth in level * directions..(level + 1) * directions {
            let layer = Layer {
                cell,
                parameters: &parameters[nth * each..][..each],
                has_biases: call.get("has_biases"),
                is_reversed: nth % directions == 1,
                rounding,
            };
            let states = initial.iter().map(|all| all.with(op!(select), args![0, nth])).collect();
            let (outputs, states) = layer.run(cx, &rows, &sizes, states)?;
            halves.push(Term::list(outputs).then(if is_packed { op!(cat) } else { op!(stack) }));
            finals.iter_mut().zip(states).for_each(|(all, state)| all.push(state));
        }
        let joined = if directions == 1 {
            halves.remove(0)
        } else {
            Term::list(halves).with(op!(cat), args![-1])
        };
        values = Term::of(convert(joined, 0).value(cx)?);
    }

    if is_fused && directions == 1 {
        values.tensor(cx)?.rename_grad_fn("MkldnnRnnLayerBackward0");
    }
    if call.optional("batch_first") == Some(true) {
        values = values.with(if is_fused { op!(transpose) } else { op!(transpose_) }, args![0, 1]);
    }
    let finals = finals.into_iter().map(|all| convert(Term::list(all).then(op!(stack)), 0));
    [values]
        .into_iter()
        .chain(finals)
        .map(|it| it.value(cx))
        .collect::<Result<_>>()
        .map(Value::Tuple)
}

//! Every op's gradients against finite differences. The calls are drawn at random from what each
//! signature takes, so a new op is covered without a word here.

use std::collections::BTreeSet;

use rand_mt::Mt;

use super::Pass;
use crate::op::{Form, Op, Signature};
use crate::{Args, Context, DType, Entry, ErrorKind, Namespace, Result, Tensor, Value, args, ops};

/// Arguments with which PyTorch's gradient is, on purpose, not the slope.
const AVOIDED: [&str; 7] =
    ["out", "padding_idx", "scale_grad_by_freq", "max_norm", "requires_grad", "device", "dtype"];

/// Ops that leave the graph, or that PyTorch takes as constant.
const CUTTING: [&str; 10] = [
    "detach",
    "data",
    "parameter",
    "tensor",
    "new_tensor",
    "normal",
    "histc",
    "set",
    "resize",
    "resize_as",
];

/// The gradients that tsr refuses, with an error.
const REFUSED: [&str; 0] = [];

const WORDS: [&str; 22] = [
    "none",
    "sum",
    "mean",
    "prod",
    "amax",
    "amin",
    "tanh",
    "floor",
    "reflect",
    "replicate",
    "circular",
    "linear",
    "bilinear",
    "bicubic",
    "trilinear",
    "area",
    "nearest-exact",
    "border",
    "reflection",
    "midpoint",
    "ij,jk",
    "ii->i",
];

/// Draws the arguments of one call. Most tensors are cubes of one shape, so that they fit.
struct Dice<'a> {
    cx: &'a mut Context,
    twister: &'a mut Mt,
    side: usize,
    rank: usize,
}

impl Dice<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.twister.next_u32() as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn shape(&mut self) -> Vec<usize> {
        let (own, other) = (self.rank, self.below(4));
        let mut shape =
            vec![self.side; self.pick(&[own, own, own, own, 1, 1, other, own.saturating_sub(1)])];
        if self.below(10) == 0 && !shape.is_empty() {
            let dim = self.below(shape.len());
            shape[dim] = self.pick(&[1, 2, 3, 4]);
        }
        shape
    }

    fn floats(&mut self) -> Result<Value> {
        let (shape, (low, high)) =
            (self.shape(), self.pick(&[(0.1, 0.9), (1.1, 2.0), (-4.0, 4.0)]));
        let blank = self.cx.call("zeros", args![shape; dtype = DType::Float64])?;
        self.cx.call("uniform_", args![blank, low, high])
    }

    fn integers(&mut self) -> Vec<usize> {
        let (rank, side, any) = (self.rank, self.side, self.below(5));
        let len = self.pick(&[1, 2, rank, rank, rank.saturating_sub(2), any]);
        match self.below(4) {
            0 => (0..len).map(|dim| (dim + 1) % len).collect(),
            1 => vec![self.pick(&[0, 1, 1, 2, side, side]); len],
            2 => vec![self.pick(&[1, side]); len],
            _ => (0..len).map(|_| self.pick(&[0, 1, 2, side])).collect(),
        }
    }

    /// Each index once along the last dim, as a repeat has no defined gradient in a write.
    fn index(&mut self) -> Result<Value> {
        let shape = self.shape();
        let keys = self.cx.call("rand", args![shape])?;
        self.cx.call("argsort", args![keys])
    }

    fn value(&mut self, name: &str) -> Result<Value> {
        let kind = match name {
            "mask" | "condition" => 8,
            "index" | "indices" | "repeats" => self.pick(&[1, 2, 7, 7, 7, 9]),
            "target" => self.pick(&[0, 0, 7]),
            _ => self.below(7),
        };
        Ok(match kind {
            0 => self.floats()?,
            1 => self.pick(&[0, 1, 1, 2, 2, 3, -1]).into(),
            2 => self.integers().into(),
            3 => self.pick(&[0.3, 0.7, 1.5, 2.5]).into(),
            4 => (self.below(2) == 0).into(),
            5 => self.pick(&WORDS).into(),
            6 => vec![self.floats()?, self.floats()?].into(),
            7 => self.index()?,
            8 => {
                let floats = self.floats()?;
                self.cx.call("gt", args![floats, 0.5])?
            }
            _ => vec![self.index()?].into(),
        })
    }

    fn arguments(&mut self, signature: &Signature) -> Result<Vec<(&'static str, Value)>> {
        let mut arguments = Vec::new();
        for parameter in &signature.parameters {
            let is_needed = parameter.default_value().is_none();
            if !is_needed && (AVOIDED.contains(&parameter.name) || self.below(3) > 0) {
                continue;
            }
            if parameter.name == "dtype" {
                arguments.push((parameter.name, DType::Float64.into()));
                continue;
            }
            for _ in 0..40 {
                let drawn = self.value(parameter.name)?;
                if let Ok(accepted) = parameter.accept(&drawn) {
                    arguments.push((parameter.name, accepted));
                    break;
                }
            }
        }
        Ok(arguments)
    }
}

#[derive(Debug)]
struct Trial {
    entry: Entry,
    arguments: Vec<(&'static str, Value)>,
}

impl Trial {
    /// Its float tensors, with their parameters.
    fn operands(&self) -> Vec<(&'static str, &Tensor)> {
        let mut operands = Vec::new();
        for (name, value) in &self.arguments {
            value.each_tensor(&mut |tensor| operands.push((*name, tensor)));
        }
        operands.retain(|(_, tensor)| tensor.dtype().is_float());
        operands
    }

    /// A weighted sum of the float results, with a copy of `new` in place of `old`.
    fn total(
        &self,
        cx: &mut Context,
        (old, new): (&Tensor, &Tensor),
    ) -> Result<Option<(Tensor, DType)>> {
        let mut args = Args::default();
        for (name, value) in &self.arguments {
            let mut copy = |tensor: &Tensor| {
                cx.call("clone", args![if tensor.is(old) { new } else { tensor }]).ok()
            };
            args.keywords
                .push(((*name).to_owned(), value.map(&mut |value| copy(value.as_tensor()?))));
        }
        let outer = cx.generator().clone();
        cx.manual_seed(1);
        let total = cx.invoke(self.entry, args).and_then(|result| weighted_sum(cx, &result));
        cx.set_generator(outer);
        total
    }

    /// The slope in a random direction: by the backward pass, and by a central difference.
    fn slopes(&self, cx: &mut Context, operand: &Tensor) -> Result<Option<Slopes>> {
        let leaf = cx.tensor("detach", args![operand])?;
        leaf.require_grad()?;
        let Ok(Some((total, dtype))) = self.total(cx, (operand, &leaf)) else { return Ok(None) };
        let (step, tolerance) = if dtype == DType::Float64 { (1e-6, 1e-5) } else { (4.0, 0.1) };
        let direction = cx.call("randn_like", args![operand])?;
        let mut at = |step: f64| {
            let moved = cx.tensor("add", args![operand, &direction; alpha = step])?;
            Ok::<_, crate::Error>(
                self.total(cx, (operand, &moved))?.map_or(f64::NAN, |(it, _)| number(&it)),
            )
        };
        let (Ok(above), Ok(below)) = (at(step), at(-step)) else { return Ok(None) };
        let numerical = (above - below) / (2.0 * step);

        let mut found = None;
        if total.requires_grad() {
            let pass =
                Pass { roots: vec![(total, None)], inputs: Some(vec![leaf]), ..Pass::default() };
            found = pass.run(cx)?.remove(0);
        }
        let analytical = match found {
            Some(grad) => {
                let products = cx.call("mul", args![grad, direction])?;
                number(&cx.tensor("sum", args![products])?)
            }
            None => 0.0,
        };
        Ok(numerical.is_finite().then_some(Slopes { analytical, numerical, tolerance }))
    }
}

#[derive(Debug)]
struct Slopes {
    analytical: f64,
    numerical: f64,
    tolerance: f64,
}

fn number(tensor: &Tensor) -> f64 {
    tensor.values().next().unwrap().to_f64()
}

fn weighted_sum(cx: &mut Context, result: &Value) -> Result<Option<(Tensor, DType)>> {
    let mut results = Vec::new();
    result.each_tensor(&mut |tensor| results.push(tensor));
    results.retain(|tensor| {
        tensor.dtype().is_float() && tensor.numel() > 0 && !tensor.storage().has_marks()
    });
    let mut total = cx.tensor("scalar_tensor", args![0; dtype = DType::Float64])?;
    for &tensor in &results {
        let weights = cx.call("randn", args![tensor.shape(); dtype = DType::Float64])?;
        let products = cx.call("mul", args![tensor, weights])?;
        let sum = cx.call("sum", args![products])?;
        total = cx.tensor("add", args![total, sum])?;
    }
    Ok(results.first().map(|first| (total, first.dtype())))
}

fn entries(op: &'static Op) -> Vec<Entry> {
    let spaces = [Namespace::Torch, Namespace::Functional, Namespace::Linalg, Namespace::Tensor];
    let names = [op.name.to_owned(), format!("{}_", op.name)];
    let public = names.iter().flat_map(|name| spaces.map(|space| Entry::find(space, name)));
    let all = public.chain(names.iter().map(|name| Entry::find_anywhere(name))).flatten();
    all.filter(|entry| std::ptr::eq(entry.op, op)).collect()
}

/// The operands of one op that have a gradient in PyTorch, if they are floats.
fn differentiable(op: &'static Op) -> BTreeSet<&'static str> {
    let constants = ["out", "index", "indices", "mask", "condition"];
    let mut cx = Context::new();
    let vector = cx.call("ones", args![2]).unwrap();
    let parameters = entries(op)[0].overloads().iter().flat_map(|it| &it.parameters);
    let takes_tensors = parameters.filter(|parameter| {
        let takes = |value: &Value| parameter.accept(value).is_ok();
        (takes(&vector) || takes(&vec![&vector].into())) && !takes(&Value::Ellipsis)
    });
    let names = takes_tensors.map(|parameter| parameter.name);
    names.filter(|name| !constants.contains(name) && op.template != Some(name)).collect()
}

#[derive(Default)]
struct Tally {
    checked: usize,
    refused: BTreeSet<String>,
    wrong: Vec<String>,
}

impl Tally {
    /// Gives the operands that no valid call was found for.
    fn check(&mut self, op: &'static Op) -> BTreeSet<&'static str> {
        let (cx, twister) = (&mut Context::new(), &mut Mt::new(0));
        cx.settings_mut().findings = false;
        let (entries, mut unseen, mut valid) = (entries(op), differentiable(op), 0);
        let has_node = op.grad_fn.is_some();
        for attempt in 0..if has_node { 20_000 } else { 1000 } {
            let entry = entries[attempt % entries.len()];
            let mut dice = Dice { cx, twister, side: 0, rank: 0 };
            dice.rank = dice.pick(&[0, 1, 2, 2, 2, 3, 3, 4, 4, 5]);
            dice.side = if dice.rank > 4 { 2 } else { dice.pick(&[2, 3, 3, 4]) };
            let signature = &entry.overloads()[dice.below(entry.overloads().len())];
            let trial = Trial { entry, arguments: dice.arguments(signature).unwrap() };
            let operands = trial.operands();
            let Some((_, first)) = operands.first() else { continue };
            if trial.total(cx, (first, first)).is_err() {
                continue;
            }
            valid += 1;
            for (name, operand) in operands {
                if self.record(&trial, name, trial.slopes(cx, operand)) {
                    unseen.remove(name);
                }
            }
            if valid >= 16 && (unseen.is_empty() || !has_node) {
                break;
            }
        }
        unseen.retain(|_| has_node);
        unseen
    }

    /// Whether there was anything to record.
    fn record(&mut self, trial: &Trial, name: &str, slopes: Result<Option<Slopes>>) -> bool {
        let entry = trial.entry;
        let shown = || {
            trial.arguments.iter().map(|(name, value)| match value {
                Value::Tensor(tensor) => format!("{name}: {:?}", tensor.shape()),
                other => format!("{name}: {other:?}").chars().take(100).collect(),
            })
        };
        match slopes {
            Ok(None) => return false,
            Ok(Some(Slopes { analytical, numerical, tolerance }))
                if (analytical - numerical).abs() <= tolerance * (1.0 + numerical.abs()) =>
            {
                self.checked += 1;
            }
            Err(error)
                if error.kind() == ErrorKind::Unsupported
                    || error.to_string().contains("no derivative") =>
            {
                self.refused.insert(format!("{} {name}", entry.op.name));
            }
            other => self
                .wrong
                .push(format!("{entry} by {name}: {other:?} for {:?}", Vec::from_iter(shown()))),
        }
        true
    }
}

#[test]
fn every_gradient_is_the_slope() {
    let (mut tally, mut unseen) = (Tally::default(), Vec::new());
    let is_checked = |op: &&Op| {
        !CUTTING.contains(&op.name) && op.name != "_panic" && !op.has(Form::Property)
            || op.grad_fn.is_some() && !CUTTING.contains(&op.name)
    };
    for op in ops::all().filter(is_checked) {
        unseen.extend(tally.check(op).into_iter().map(|name| format!("{} {name}", op.name)));
    }
    println!("{} {unseen:?} {:?}", tally.checked, tally.refused);
    assert!(tally.wrong.is_empty(), "{}", tally.wrong.join("\n"));
    assert_eq!(Vec::from_iter(tally.refused), REFUSED);
    assert!(unseen.is_empty(), "no valid call was found for {unseen:?}");
}

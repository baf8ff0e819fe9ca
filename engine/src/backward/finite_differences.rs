//! Every op's gradients against finite differences. The calls are drawn at random from what each
//! signature takes, so a new op is covered without a word here.

use std::collections::BTreeSet;

use rand_mt::Mt;

use super::Pass;
use crate::op::{Op, Signature, Visibility};
use crate::{Args, Context, DType, Entry, ErrorKind, Result, Tensor, Value, args, ops};

/// Arguments with which PyTorch's gradient is, on purpose, not the slope.
const AVOIDED: &[&str] = &[
    "out",
    "padding_idx",
    "scale_grad_by_freq",
    "max_norm",
    "requires_grad",
    "sparse",
    "sparse_grad",
];

/// Ops that leave the graph, or that have a result which PyTorch takes as constant. It takes the
/// wrong part of `as_strided_scatter` so.
const CUTTING: &[&str] = &[
    "as_strided_scatter",
    "detach",
    "data",
    "tensor",
    "new_tensor",
    "normal",
    "normal_",
    "histc",
    "linspace",
    "logspace",
    "set",
    "native_layer_norm",
    "logical_and",
    "logical_or",
    "logical_xor",
    "logical_not",
];

/// Ops in which PyTorch gives a gradient to the loser of two writes to one element.
const OVERWRITING: &[&str] = &[
    "put",
    "index_put",
    "index_copy",
    "__setitem__",
    "scatter",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
];

/// Operands that cannot be floats which require grad.
const CONSTANT: &[&str] = &[
    "running_mean",
    "running_var",
    "embedding input",
    "nll_loss weight",
    "cross_entropy weight",
    "with_logits weight",
    "pos_weight",
    "nll_loss target",
    "soft_margin_loss target",
    "view_as_real input",
    "imag input",
];

/// The gradients that end in an error. Those of `acosh` and its kin do so only in place.
const REFUSED: &[&str] = &[
    "__rfloordiv__ input",
    "__rfloordiv__ other",
    "__rmod__ input",
    "__rmod__ other",
    "acosh input",
    "asinh input",
    "atanh input",
    "bernoulli input",
    "binary_cross_entropy weight",
    "bincount weights",
    "floor_divide input",
    "floor_divide other",
    "heaviside input",
    "heaviside values",
    "unique input",
    "unique_consecutive input",
    "vander input",
];

const WORDS: &[&str] = &[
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
    may_repeat: bool,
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

    fn index(&mut self) -> Result<Value> {
        let shape = self.shape();
        if self.may_repeat {
            return self.cx.call("randint", args![self.side, shape]);
        }
        let distinct = self.cx.call("randperm", args![shape.iter().product::<usize>()])?;
        self.cx.call("reshape", args![distinct, shape])
    }

    /// For the parameters that chance would seldom get right together.
    fn usual(&mut self, name: &str) -> Option<Value> {
        let mut floats =
            |shape: Vec<usize>| self.cx.call("randn", args![shape; dtype = DType::Float64]).ok();
        match name {
            "stride" | "dilation" => Some(vec![1].into()),
            "output_padding" => Some(vec![0].into()),
            "groups" => Some(1.into()),
            "bias" => floats(vec![self.side]),
            "theta" => floats(vec![self.side, 2, 3]),
            "grid" => floats(vec![self.side, 2, 2, 2]),
            _ => None,
        }
    }

    fn value(&mut self, kind: Kind) -> Result<Value> {
        Ok(match kind {
            Kind::Floats => self.floats()?,
            Kind::Several => vec![self.floats()?, self.floats()?].into(),
            Kind::Index => self.index()?,
            Kind::Indices => vec![self.index()?].into(),
            Kind::Mask => {
                let floats = self.floats()?;
                self.cx.call("gt", args![floats, 0.5])?
            }
            Kind::Integer => self.pick(&[0, 1, 1, 2, 2, 3, -1]).into(),
            Kind::Integers => self.integers().into(),
            Kind::Fraction => self.pick(&[0.3, 0.7, 1.5, 2.5]).into(),
            Kind::Bool => (self.below(2) == 0).into(),
            Kind::Word => self.pick(WORDS).into(),
        })
    }

    /// What may be drawn for each parameter.
    fn menu(&mut self, signature: &'static Signature) -> Menu {
        use Kind::{
            Bool, Floats, Fraction, Index, Indices, Integer, Integers, Mask, Several, Word,
        };
        let mut menu = Menu::new();
        for parameter in &signature.parameters {
            let is_needed = parameter.default_value().is_none();
            let mut kinds = match parameter.name {
                name if !is_needed && AVOIDED.contains(&name) => continue,
                "mask" | "condition" => vec![Mask],
                "index" | "indices" | "repeats" => vec![Integer, Integers, Index, Index, Indices],
                "target" => vec![Floats, Index],
                "input" => vec![Floats, Floats, Floats, Floats, Index, Fraction],

                _ => vec![Floats, Several, Integer, Integers, Fraction, Bool, Word],
            };
            self.rank = 3;
            let mut is_taken =
                |kind| (0..8).all(|_| parameter.accept(&self.value(kind).unwrap()).is_ok());
            kinds.retain(|&kind| is_taken(kind));
            menu.extend((!kinds.is_empty()).then_some((parameter.name, is_needed, kinds)));
        }
        menu
    }

    fn arguments(&mut self, menu: &Menu) -> Vec<(&'static str, Value)> {
        self.rank = self.pick(&[0, 1, 2, 2, 2, 3, 3, 4, 4, 5]);
        self.side = if self.rank > 4 { 2 } else { self.pick(&[2, 3, 3, 4]) };
        let mut arguments = Vec::new();
        for (name, is_needed, kinds) in menu {
            if *is_needed || self.below(3) == 0 {
                let kind = self.pick(kinds);
                let usual = self.usual(name).filter(|_| self.below(3) > 0);
                arguments.push((*name, usual.unwrap_or_else(|| self.value(kind).unwrap())));
            }
        }
        arguments
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Floats,
    Several,
    Index,
    Indices,
    Mask,
    Integer,
    Integers,
    Fraction,
    Bool,
    Word,
}

/// Each parameter's name, whether it must be given, and the kinds that it takes.
type Menu = Vec<(&'static str, bool, Vec<Kind>)>;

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
    let mut results = result.tensors();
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

fn is_among(op: &Op, keys: &[&str]) -> bool {
    keys.contains(&&*op.key.to_string())
}

#[derive(Default)]
struct Tally {
    refused: BTreeSet<String>,
    wrong: Vec<String>,
}

impl Tally {
    /// Gives the operands that no valid call was found for.
    fn check(&mut self, op: &'static Op) -> BTreeSet<&'static str> {
        let (cx, twister) = (&mut Context::new(), &mut Mt::new(0));
        cx.settings_mut().findings = false;
        let (entries, has_node, mut valid) =
            (Vec::from_iter(Entry::of(op)), op.grad_fn.is_some(), 0);
        let mut has_floats = false;
        let dice =
            &mut Dice { cx, twister, side: 2, rank: 0, may_repeat: !is_among(op, OVERWRITING) };
        let menus = Vec::from_iter(entries[0].overloads().iter().map(|it| dice.menu(it)));
        let is_operand = |kinds: &[Kind]| {
            !kinds.contains(&Kind::Word)
                && kinds.iter().any(|kind| [Kind::Floats, Kind::Several].contains(kind))
        };
        let operands = menus.iter().flatten().filter(|(_, _, kinds)| is_operand(kinds));
        let mut unseen = BTreeSet::from_iter(operands.map(|(name, ..)| *name));

        for attempt in 0..if has_node { 4000 } else { 150 } {
            let menu = &menus[dice.below(menus.len())];
            let trial =
                Trial { entry: entries[attempt % entries.len()], arguments: dice.arguments(menu) };
            let cx = &mut *dice.cx;
            let operands = trial.operands();
            let Some((_, first)) = operands.first() else { continue };
            let Ok(total) = trial.total(cx, (first, first)) else { continue };
            valid += 1;
            has_floats |= total.is_some();
            for (name, operand) in operands {
                if self.record(&trial, name, trial.slopes(cx, operand)) {
                    unseen.remove(name);
                }
            }
            if valid >= 12 && (unseen.is_empty() || !has_node || !has_floats) || valid == 100 {
                break;
            }
        }
        unseen.retain(|_| has_node && (has_floats || valid == 0));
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
            // As in PyTorch, for a `src` that is larger than its index.
            Err(error) if name == "src" && error.to_string().contains("of shape") => return false,
            Ok(Some(Slopes { analytical, numerical, tolerance }))
                if (analytical - numerical).abs() <= tolerance * (1.0 + numerical.abs()) => {}
            Err(error)
                if error.kind() == ErrorKind::Unsupported
                    || error.to_string().contains("no derivative") =>
            {
                self.refused.insert(format!("{} {name}", entry.key()));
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
    // Internal ops are reached through the others.
    let is_checked = |op: &&Op| {
        op.visibility == Visibility::Public && !is_among(op, CUTTING) && !is_among(op, &["_panic"])
    };
    for op in ops::all().filter(is_checked) {
        unseen.extend(tally.check(op).into_iter().map(|name| format!("{} {name}", op.key)));
    }
    unseen.retain(|operand| !CONSTANT.iter().any(|constant| operand.ends_with(constant)));
    assert!(tally.wrong.is_empty(), "{}", tally.wrong.join("\n"));
    assert_eq!(Vec::from_iter(tally.refused), REFUSED);
    assert!(unseen.is_empty(), "no valid call was found for {unseen:?}");
}

//! Every op's gradients against finite differences. The calls are drawn at random from what each
//! signature takes, so a new op is covered without a word here. Each is tried with real numbers,
//! and then with complex ones.

use std::collections::BTreeSet;

use rand_mt::Mt;
use tsr_kernels::Complex64;

use super::Pass;
use crate::op::term::Term;
use crate::op::{Op, Signature, Visibility};
use crate::{
    Args, Context, DType, Dims, Entry, ErrorKind, Result, Scalar, Tensor, Value, args, dtypes, op,
    ops,
};

/// Arguments with which PyTorch's gradient is, on purpose, not the slope. Some are named with their op.
const AVOIDED: &[&str] = &[
    "out",
    "padding_idx",
    "scale_grad_by_freq",
    "max_norm",
    "requires_grad",
    "sparse",
    "sparse_grad",
    "atol",
    "rtol",
    "rcond",
    "pinv hermitian",
    "cholesky_inverse upper",
    "cond p",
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
    "histogram",
    "histogramdd",
    "linspace",
    "logspace",
    "set",
    "native_layer_norm",
    "native_batch_norm",
    "ctc_loss",
    "gumbel_softmax",
    "logical_and",
    "logical_or",
    "logical_xor",
    "logical_not",
    "special_airy_ai",
    "special_spherical_bessel_j0",
    "special_scaled_modified_bessel_k0",
    "special_scaled_modified_bessel_k1",
    "special_chebyshev_polynomial_t",
    "special_chebyshev_polynomial_u",
    "special_chebyshev_polynomial_v",
    "special_chebyshev_polynomial_w",
    "special_shifted_chebyshev_polynomial_t",
    "special_shifted_chebyshev_polynomial_u",
    "special_shifted_chebyshev_polynomial_v",
    "special_shifted_chebyshev_polynomial_w",
    "special_hermite_polynomial_h",
    "special_hermite_polynomial_he",
    "special_laguerre_polynomial_l",
    "special_legendre_polynomial_p",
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
    "pivots",
    "margin_loss target",
    "multi_margin_loss weight",
    "embedding_bag input",
    "embedding_bag offsets",
    "_random_samples",
    "_pack_padded_sequence lengths",
];

/// Operands for which chance finds no valid call, and which this test therefore does not cover.
const OUT_OF_REACH: &[&str] = &["_pack_padded_sequence input", "embedding_bag per_sample_weights"];

type Preparation = fn(&Term) -> Term;

/// Operands that chance would not get right, and the differentiable steps that mend them.
const PREPARED: &[(&[&str], &str, Preparation)] = &[
    // For a negative size, PyTorch's gradient has the wrong sign.
    (&["polar"], "abs", |sizes| sizes.then(op!(abs))),
    // The gradient takes no notice of `eps`.
    (&["gaussian_nll_loss"], "var", |var| var.then(op!(abs)) + 3.0),
    (&["cholesky", "cholesky_ex", "eigh", "eigvalsh", "matrix_sqrth"], "input", positive_definite),
    (&["cholesky_inverse"], "input", |matrix| positive_definite(matrix).then(op!(cholesky))),
    (&["pinv"], "rcond", |_| 1e-12.into()),
];

/// Ops whose vectors have open phases, and beyond the first may be arbitrary. Only the size of the
/// first element of each matrix counts.
const WITH_PHASES: &[&str] = &["svd", "linalg_svd", "eig", "eigh"];

fn without_phases(cx: &mut Context, results: &Value) -> Result<Value> {
    let sizes = results.tensors().into_iter().map(|result| {
        let dims = result.rank().saturating_sub(2)..result.rank();
        let first = |term: Term, dim| term.with(op!(narrow), args![dim, 0, 1]);
        dims.fold(Term::of(result), first).then(op!(abs))
    });
    Term::list(sizes.collect()).value(cx)
}

fn positive_definite(matrix: &Term) -> Term {
    let product = matrix.and(op!(matmul), matrix.then(op!(mH)));
    let ones = product.with(op!(diagonal), args![0, -2, -1]).then(op!(ones_like));
    product + ones.then(op!(diag_embed))
}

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
    "geqrf input",
    "heaviside input",
    "heaviside values",
    "igamma input",
    "igammac input",
    "ldl_factor input",
    "ldl_factor_ex input",
    "ldl_solve B",
    "ldl_solve input",
    "special_gammainc input",
    "special_gammaincc input",
    "special_zeta input",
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
    /// How many of four tensors of floats are complex.
    complex_share: usize,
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
        let dtype = self.dtype();
        let blank = self.cx.call("zeros", args![shape; dtype = dtype])?;
        self.cx.call("uniform_", args![blank, low, high])
    }

    fn dtype(&mut self) -> DType {
        let is_complex = self.complex_share > 0 && self.below(4) < self.complex_share;
        if is_complex { DType::Complex128 } else { DType::Float64 }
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
        let dtype = self.dtype();
        let mut floats =
            |shape: Vec<usize>| self.cx.call("randn", args![shape; dtype = dtype]).ok();
        match name {
            "stride" | "dilation" => Some(vec![1].into()),
            "output_padding" => Some(vec![0].into()),
            "groups" => Some(1.into()),
            "pivots" | "LU_pivots" => {
                self.cx.call("full", args![vec![self.side], self.side; dtype = DType::Int32]).ok()
            }
            "bias" => floats(vec![self.side]),
            "theta" => floats(vec![self.side, 2, 3]),
            "grid" if self.rank == 5 => floats(vec![self.side, 2, 2, 2, 3]),
            "grid" => floats(vec![self.side, 2, 2, 2]),
            "interpolation_mode" => Some(0.into()),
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
                let floats = self.cx.call("real", args![floats])?;
                self.cx.call("gt", args![floats, 0.5])?
            }
            Kind::Integer => self.pick(&[0, 1, 1, 2, 2, 3, -1]).into(),
            Kind::Integers => self.integers().into(),
            Kind::Fraction => self.pick(&[0.3, 0.7, 1.5, 2.5]).into(),
            Kind::Bool => (self.below(2) == 0).into(),
            Kind::Word => self.pick(WORDS).into(),
        })
    }

    /// The same call with imaginary parts, for its tensors and for the fractions that may have one.
    fn made_complex(&mut self, trial: &Trial) -> Trial {
        let parameters = trial.entry.overloads().iter().flat_map(|it| &it.parameters);
        let mut arguments = Vec::new();
        for (name, value) in &trial.arguments {
            let mut own = parameters.clone().filter(|parameter| parameter.name == *name);
            let number = Value::from(Scalar::Complex(Complex64::new(0.7, -0.4)));
            let takes_complex = own.any(|parameter| parameter.accept(&number).is_ok());
            let value = value.map(&mut |value| match value {
                // As a base, zero has no slope by a complex exponent.
                Value::Scalar(real) if takes_complex && !real.is_nonzero() => Some(number.clone()),
                Value::Scalar(Scalar::Float(_)) if takes_complex && self.below(2) == 0 => {
                    Some(number.clone())
                }
                Value::Tensor(real) if real.dtype().is_float() && self.dtype().is_complex() => {
                    let imaginary = Term::of(real).then(op!(randn_like));
                    Term::of(real).and(op!(complex), imaginary).value(self.cx).ok()
                }
                _ => None,
            });
            arguments.push((*name, value));
        }
        Trial { entry: trial.entry, arguments }
    }

    /// What may be drawn for each parameter.
    fn menu(&mut self, op: &Op, signature: &'static Signature) -> Menu {
        use Kind::{
            Bool, Floats, Fraction, Index, Indices, Integer, Integers, Mask, Several, Word,
        };
        let mut menu = Menu::new();
        for parameter in &signature.parameters {
            let is_needed = parameter.default_value().is_none();
            let with_op = &*format!("{} {}", op.key, parameter.name);
            let mut kinds = match parameter.name {
                name if !is_needed && (AVOIDED.contains(&name) || AVOIDED.contains(&with_op)) => {
                    continue;
                }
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
    /// Its float and complex tensors, with their parameters.
    fn operands(&self) -> Vec<(&'static str, &Tensor)> {
        let mut operands = Vec::new();
        for (name, value) in &self.arguments {
            value.each_tensor(&mut |tensor| operands.push((*name, tensor)));
        }
        operands.retain(|(_, tensor)| !tensor.dtype().is_integral());
        operands
    }

    fn shape(&self, parameter: &str) -> Option<Dims> {
        let (_, value) = self.arguments.iter().find(|(name, _)| *name == parameter)?;
        value.as_tensor().map(Tensor::shape)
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
            let mut value = value.map(&mut |value| copy(value.as_tensor()?));
            for (keys, operand, prepare) in PREPARED {
                if operand == name && is_among(self.entry.op, keys) {
                    value = prepare(&Term::of(value)).value(cx)?;
                }
            }
            args.keywords.push(((*name).to_owned(), value));
        }
        let outer = cx.generator().clone();
        cx.manual_seed(1);
        let mut result = cx.invoke(self.entry, args);
        if is_among(self.entry.op, WITH_PHASES) {
            result = result.and_then(|results| without_phases(cx, &results));
        }
        let total = result.and_then(|result| weighted_sum(cx, &result));
        cx.set_generator(outer);
        total
    }

    /// The slope in a random direction: by the backward pass, and by a central difference.
    fn slopes(&self, cx: &mut Context, operand: &Tensor) -> Result<Option<Slopes>> {
        let leaf = cx.tensor("detach", args![operand])?;
        leaf.require_grad()?;
        let Ok(Some((total, dtype))) = self.total(cx, (operand, &leaf)) else { return Ok(None) };
        let (step, tolerance) =
            if dtype.to_real() == DType::Float64 { (1e-6, 1e-5) } else { (4.0, 0.1) };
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
            Some(grad) => number(&inner_product(&grad, direction).tensor(cx)?),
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

/// Complex numbers count as pairs of real ones.
fn inner_product(a: &Tensor, b: Value) -> Term {
    (Term::of(a) * Term::of(b).conj()).then(op!(real)).then(op!(sum))
}

fn weighted_sum(cx: &mut Context, result: &Value) -> Result<Option<(Tensor, DType)>> {
    let mut results = result.tensors();
    results.retain(|tensor| {
        !tensor.dtype().is_integral() && tensor.numel() > 0 && !tensor.storage().has_marks()
    });
    let mut total = cx.tensor("scalar_tensor", args![0; dtype = DType::Float64])?;
    for &tensor in &results {
        let dtype = dtypes::promote(tensor.dtype(), DType::Float64);
        let weights = cx.call("randn", args![tensor.shape(); dtype = dtype])?;
        total = (inner_product(tensor, weights) + &total).tensor(cx)?;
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
        let may_repeat = !is_among(op, OVERWRITING);
        let dice = &mut Dice { cx, twister, side: 2, rank: 0, may_repeat, complex_share: 0 };
        let entries = Vec::from_iter(Entry::of(op));
        let menus = Vec::from_iter(entries[0].overloads().iter().map(|it| dice.menu(op, it)));
        let is_operand = |kinds: &[Kind]| {
            !kinds.contains(&Kind::Word)
                && kinds.iter().any(|kind| [Kind::Floats, Kind::Several].contains(kind))
        };
        let operands = menus.iter().flatten().filter(|(_, _, kinds)| is_operand(kinds));
        let mut unseen = BTreeSet::from_iter(operands.map(|(name, ..)| *name));

        // Real calls that work show which other arguments fit, however rare those are.
        let (mut valid, has_node) = (Vec::new(), op.grad_fn.is_some());
        let mut has_floats = false;
        for attempt in 0..if has_node { 4000 } else { 150 } {
            let menu = &menus[dice.below(menus.len())];
            // Some ops take only complex numbers.
            dice.complex_share = if attempt >= 100 && attempt % 4 == 0 { 4 } else { 0 };
            let trial =
                Trial { entry: entries[attempt % entries.len()], arguments: dice.arguments(menu) };
            let Some(gives_floats) = self.run(dice.cx, &trial, &mut unseen) else { continue };
            has_floats |= gives_floats;
            valid.push(trial);
            let is_done = unseen.is_empty() || !has_node || !has_floats;
            if valid.len() >= 12 && is_done || valid.len() == 100 {
                break;
            }
        }
        for (nth, trial) in valid.iter().enumerate() {
            dice.complex_share = if nth % 3 == 2 { 2 } else { 4 };
            let complex = dice.made_complex(trial);
            self.run(dice.cx, &complex, &mut unseen);
        }
        unseen.retain(|_| has_node && (has_floats || valid.is_empty()));
        unseen
    }

    /// If the call is valid, checks each operand, and says whether a result has floats.
    fn run(
        &mut self,
        cx: &mut Context,
        trial: &Trial,
        unseen: &mut BTreeSet<&'static str>,
    ) -> Option<bool> {
        let operands = trial.operands();
        let (_, first) = operands.first()?;
        let total = trial.total(cx, (first, first)).ok()?;
        for (name, operand) in operands {
            if self.record(trial, name, trial.slopes(cx, operand)) {
                unseen.remove(name);
            }
        }
        Some(total.is_some())
    }

    /// Whether there was anything to record.
    fn record(&mut self, trial: &Trial, name: &str, slopes: Result<Option<Slopes>>) -> bool {
        let entry = trial.entry;
        let shown = || {
            trial.arguments.iter().map(|(name, value)| match value {
                Value::Tensor(tensor) => format!("{name}: {} {:?}", tensor.dtype(), tensor.shape()),
                other => format!("{name}: {other:?}").chars().take(100).collect(),
            })
        };
        match slopes {
            Ok(None) => return false,
            // PyTorch's gradient is an error or wrong for a `src` that is larger than its index.
            _ if name == "src"
                && trial
                    .shape("index")
                    .is_some_and(|it| it != trial.shape(name).unwrap_or_default()) =>
            {
                return false;
            }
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
    let exempt = [CONSTANT, OUT_OF_REACH].concat();
    unseen.retain(|operand| !exempt.iter().any(|listed| operand.ends_with(listed)));
    let listed = BTreeSet::from_iter(REFUSED.iter().map(|&it| it.to_owned()));
    let mut problems = tally.wrong;
    problems.extend(tally.refused.difference(&listed).map(|it| format!("{it} is refused")));
    problems.extend(listed.difference(&tally.refused).map(|it| format!("{it} is not refused")));
    problems.extend(unseen.iter().map(|it| format!("no valid call was found for {it}")));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

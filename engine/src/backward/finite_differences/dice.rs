//! Random calls of an op.

use rand_mt::Mt;
use tsr_kernels::Complex64;

use super::exceptions::AVOIDED;
use super::trial::Trial;
use crate::op::term::Term;
use crate::op::{Op, Signature};
use crate::{Context, DType, Result, Scalar, Value, args, op};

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
pub(super) struct Dice<'a> {
    pub cx: &'a mut Context,
    pub twister: &'a mut Mt,
    pub side: usize,
    pub rank: usize,
    pub may_repeat: bool,
    /// How many of four tensors of floats are complex.
    pub complex_share: usize,
}

impl Dice<'_> {
    pub(super) fn below(&mut self, count: usize) -> usize {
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
    pub(super) fn made_complex(&mut self, trial: &Trial) -> Trial {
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
    pub(super) fn menu(&mut self, op: &Op, signature: &'static Signature) -> Menu {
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

    pub(super) fn arguments(&mut self, menu: &Menu) -> Vec<(&'static str, Value)> {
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
pub(super) enum Kind {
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
pub(super) type Menu = Vec<(&'static str, bool, Vec<Kind>)>;

//! Formulas over tensors, so that a composite or a derivative reads as its mathematics does.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::rc::Rc;

use tsr_kernels::Complex64;

use crate::op::Call;
use crate::op::plan::Compute;
use crate::{
    Args, Context, DType, Entry, Layout, Notation, Result, Scalar, Tensor, Value, args, op,
};

/// A value, or the ops that will give it. They run once, when it is first evaluated.
#[derive(Clone)]
pub(crate) struct Term(Rc<RefCell<Node>>);

type Steps = dyn Fn(&mut Context) -> Result<Value>;

#[derive(Clone)]
enum Node {
    Known(Value),
    /// Known, and shown under a name.
    Named(&'static str, Value),
    Deferred(Rc<Steps>),
    Pending {
        op: Entry,
        operands: Vec<Term>,
        rest: Args,
    },
}

impl Term {
    fn new(node: Node) -> Self {
        Self(Rc::new(RefCell::new(node)))
    }

    pub(crate) fn of(value: impl Into<Value>) -> Self {
        Self::new(Node::Known(value.into()))
    }

    pub(crate) fn named(name: &'static str, value: impl Into<Value>) -> Self {
        Self::new(Node::Named(name, value.into()))
    }

    /// For what takes more than a formula.
    pub(crate) fn deferred(steps: impl Fn(&mut Context) -> Result<Value> + 'static) -> Self {
        Self::new(Node::Deferred(Rc::new(steps)))
    }

    /// `op(*operands, **rest)`
    pub(crate) fn pending(op: Entry, operands: Vec<Self>, rest: Args) -> Self {
        Self::new(Node::Pending { op, operands, rest })
    }

    /// `self.op()`
    pub(crate) fn then(&self, op: Entry) -> Self {
        self.with(op, Args::default())
    }

    /// `self.op(*rest)`
    pub(crate) fn with(&self, op: Entry, rest: Args) -> Self {
        Self::pending(op, vec![self.clone()], rest)
    }

    /// `self.op(*others)`
    pub(crate) fn with_all(&self, op: Entry, others: impl IntoIterator<Item = Self>) -> Self {
        Self::pending(op, [self.clone()].into_iter().chain(others).collect(), Args::default())
    }

    pub(crate) fn list(items: Vec<Self>) -> Self {
        Self::deferred(move |cx| {
            items.iter().map(|item| item.value(cx)).collect::<Result<_>>().map(Value::List)
        })
    }

    /// This tensor, once `write` has changed it.
    pub(crate) fn after(&self, write: Self) -> Self {
        let written = self.clone();
        Self::deferred(move |cx| write.value(cx).and_then(|_| written.value(cx)))
    }

    /// `self.op(other)`
    pub(crate) fn and(&self, op: Entry, other: impl Into<Self>) -> Self {
        Self::pending(op, vec![self.clone(), other.into()], Args::default())
    }

    /// `torch.where(self, yes, no)`
    pub(crate) fn select(&self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        Self::pending(op!(where), vec![self.clone(), yes.into(), no.into()], Args::default())
    }

    pub(crate) fn gather(&self, dim: usize, index: &Self) -> Self {
        Self::pending(
            op!(gather),
            vec![self.clone(), Self::of(dim), index.clone()],
            Args::default(),
        )
    }

    pub(crate) fn to(&self, dtype: DType) -> Self {
        self.with(op!(to), args![dtype])
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Self {
        self.with(op!(reshape), args![shape.to_vec()])
    }

    pub(crate) fn conj(&self) -> Self {
        self.then(op!(conj))
    }

    /// The conjugate of a formula that is linear in `variable`, whose own conjugate is given. It is
    /// taken factor by factor where it can be, since conjugating a total turns its zeros into -0.
    pub(crate) fn conjugated(&self, variable: &Self, conjugate: &Self) -> Self {
        const ARITHMETIC: [Entry; 7] =
            [op!(add), op!(sub), op!(mul), op!(div), op!(neg), op!(matmul), op!(where)];
        match &*self.0.borrow() {
            _ if Rc::ptr_eq(&self.0, &variable.0) => conjugate.clone(),
            Node::Known(Value::Scalar(Scalar::Complex(number))) => {
                Self::of(Scalar::Complex(number.conj()))
            }
            Node::Known(value) | Node::Named(_, value)
                if value.as_tensor().is_none_or(|tensor| !tensor.dtype().is_complex()) =>
            {
                self.clone()
            }
            Node::Pending { op, operands, rest }
                if ARITHMETIC.contains(op)
                    && rest.positional.len() + rest.keywords.len() == 0
                    && self.contains(variable) =>
            {
                let operands = operands.iter().map(|it| it.conjugated(variable, conjugate));
                Self::pending(*op, operands.collect(), Args::default())
            }
            _ => self.conj(),
        }
    }

    fn contains(&self, part: &Self) -> bool {
        Rc::ptr_eq(&self.0, &part.0)
            || matches!(&*self.0.borrow(), Node::Pending { operands, .. }
                if operands.iter().any(|operand| operand.contains(part)))
    }

    /// Whether its last step gives a conjugate view.
    pub(crate) fn is_conj(&self) -> bool {
        matches!(&*self.0.borrow(), Node::Pending { op, .. } if *op == op!(conj))
    }

    /// The imaginary unit.
    pub(crate) fn i() -> Self {
        Self::of(Scalar::Complex(Complex64::I))
    }

    pub(crate) fn squared(&self) -> Self {
        self * self
    }

    /// The product with a factor that may be absent.
    pub(crate) fn times(&self, factor: Option<impl Into<Self>>) -> Self {
        factor.map_or_else(|| self.clone(), |factor| self * factor)
    }

    /// The sum with an addend that may be absent.
    pub(crate) fn plus(&self, addend: Option<impl Into<Self>>) -> Self {
        addend.map_or_else(|| self.clone(), |addend| self + addend)
    }

    pub(crate) fn value(&self, cx: &mut Context) -> Result<Value> {
        let node = self.0.borrow().clone();
        let value = match node {
            Node::Known(value) | Node::Named(_, value) => return Ok(value),
            Node::Deferred(steps) => steps(cx)?,
            Node::Pending { op, operands, mut rest } => {
                let values = operands.iter().map(|operand| operand.value(cx));
                rest.positional.splice(..0, values.collect::<Result<Vec<_>>>()?);
                cx.invoke(op, rest)?
            }
        };
        // This also frees the temporaries that no other term needs.
        self.0.replace(Node::Known(value.clone()));
        Ok(value)
    }

    pub(crate) fn tensor(&self, cx: &mut Context) -> Result<Tensor> {
        Ok(self.value(cx)?.as_tensor().expect("a term is made of ops that give a tensor").clone())
    }

    /// The result of `call`, as its own kernel would leave it: no view, and with these strides.
    pub(crate) fn finish(
        &self,
        cx: &mut Context,
        call: &Call,
        dtype: DType,
        layout: Layout,
    ) -> Result<Value> {
        let result = self.tensor(cx)?;
        if result.dtype() == dtype && result.layout() == layout && result.state().base.is_none() {
            return Ok(result.into());
        }
        let copy = Compute::new(call, dtype, layout).copy_from(call, (&result).into())?;
        let copy = cx.evaluate(call, &copy)?;
        cx.tracker().track_copy(&result, &copy)?;
        Ok(copy.into())
    }
}

/// The formula, as far as it has not been evaluated.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (op, operands) = match &*self.0.borrow() {
            Node::Named(name, _) => return f.write_str(name),
            Node::Known(Value::Scalar(number)) => {
                return f.write_str(&crate::numerals::number(*number));
            }
            Node::Known(_) | Node::Deferred(_) => return f.write_str("…"),
            Node::Pending { op, operands, rest } => {
                let numbers = rest.positional.iter().map(Self::of);
                let all = operands.iter().cloned().chain(numbers);
                (*op, Vec::from_iter(all.map(|operand| operand.to_string())))
            }
        };
        let is_compound = |text: &str| text.replace(", ", "").contains(' ');
        let grouped =
            |text: &String| if is_compound(text) { format!("({text})") } else { text.clone() };
        match (op.notation(), &operands[..]) {
            (Notation::Infix(symbol), [a, b]) | (Notation::Reflected(symbol), [b, a]) => {
                write!(f, "{} {symbol} {}", grouped(a), grouped(b))
            }
            _ => write!(f, "{op}({})", operands.join(", ")),
        }
    }
}

impl From<&Term> for Term {
    fn from(term: &Term) -> Self {
        term.clone()
    }
}

impl From<&Tensor> for Term {
    fn from(tensor: &Tensor) -> Self {
        Self::of(tensor)
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Self::of(number)
    }
}

impl From<i64> for Term {
    fn from(number: i64) -> Self {
        Self::of(number)
    }
}

macro_rules! operators {
    ($($operator:ident::$op:ident),+) => {$(
        impl<T: Into<Term>> $operator<T> for &Term {
            type Output = Term;

            fn $op(self, other: T) -> Term {
                self.and(op!($op), other)
            }
        }

        impl<T: Into<Term>> $operator<T> for Term {
            type Output = Term;

            fn $op(self, other: T) -> Term {
                self.and(op!($op), other)
            }
        }
    )+};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl Sub<&Term> for f64 {
    type Output = Term;

    fn sub(self, other: &Term) -> Term {
        other.and(op!(rsub), self)
    }
}

impl Sub<Term> for f64 {
    type Output = Term;

    fn sub(self, other: Term) -> Term {
        self - &other
    }
}

impl Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        self.then(op!(neg))
    }
}

//! What a derivative is given.
//!
//! A derivative only builds a [`Term`]. It is called once in the forward pass, where that term is
//! dropped, to learn which tensors it needs. So exactly those are saved.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use tsr_kernels::Complex64;

use super::graph::{Grad, Input, Node};
use super::saved::Saved;
use super::saving::alias;
use crate::error::bail;
use crate::op::term::Term;
use crate::op::{Call, ComplexGradients};
use crate::{Args, DType, Dims, Layout, Scalar, Tensor, Value, args, op};

/// The gradient of the operand [`Backward::wrt`]. It may be broadcast, and of another dtype.
pub(crate) type Derivative = fn(&Backward) -> Term;

/// A derivative, with what it needs of the forward pass.
pub(crate) struct Formula {
    pub derivative: Derivative,
    /// Tensors that are not saved keep only their shape, dtype and device, here and in `results`.
    pub call: Rc<Call>,
    pub results: Vec<Tensor>,
    /// The first of them that the node stands for, and where that lies in its storage.
    pub output: (usize, Layout),
    pub saved: Vec<Saved>,
    /// Whether PyTorch saves one more, which it has made of a number.
    pub saves_number: bool,
    /// See [`Backward::offset_in_list`].
    pub offsets: OnceCell<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Argument(&'static str),
    /// PyTorch saves other tensors in its place, so later writes to it must not matter.
    CopyOf(&'static str),
    Result(usize),
}

pub(crate) struct Backward<'a> {
    pub(crate) formula: &'a Formula,
    /// The parameter whose gradient is wanted.
    pub wrt: &'static str,
    /// Its place, if that is a list.
    pub nth: usize,
    /// Where that operand lay in its storage.
    pub layout: &'a Layout,
    /// Those of the node's outputs.
    grads: Vec<Option<Term>>,
    /// It is absent in the forward pass.
    node: Option<&'a Rc<Node>>,
    needs: RefCell<Vec<Need>>,
    /// Whether the formula has read a complex argument or result.
    reads_complex: Cell<bool>,
}

impl Formula {
    fn backward<'a>(
        &'a self,
        node: Option<&'a Rc<Node>>,
        input: &'a Input,
        grads: Vec<Option<Term>>,
    ) -> Backward<'a> {
        let ((wrt, nth), layout) = (input.slot, &input.summary.layout);
        let (needs, reads_complex) = Default::default();
        Backward { formula: self, wrt, nth, layout, grads, node, needs, reads_complex }
    }

    /// What the gradient of `input` is made of.
    pub(super) fn needs(&self, input: &Input) -> Vec<Need> {
        let grads = vec![Some(Term::of(Value::None)); self.results.len()];
        let backward = self.backward(None, input, grads);
        (self.derivative)(&backward);
        backward.needs.into_inner()
    }

    /// The gradient of `input`, from those of the outputs of `node`, whose body this is.
    pub(crate) fn gradient(
        &self,
        node: &Rc<Node>,
        input: &Input,
        grads: &[Option<Tensor>],
    ) -> Term {
        let named = grads.iter().map(|grad| Some(Term::named("grad", grad.as_ref()?)));
        let backward = self.backward(Some(node), input, named.collect());
        let gradient = (self.derivative)(&backward);
        // Without a complex slope there is nothing to conjugate.
        let conjugates = self.call.entry.op.complex_gradients == ComplexGradients::Holomorphic
            && backward.dtype().is_complex()
            && backward.reads_complex.get();
        if !conjugates {
            return gradient;
        }
        // The formula gives `grad * slope`, and `grad * conj(slope)` is wanted.
        let (grad, conjugate) = (backward.grad(), backward.grad().conj());
        let of_conjugate = self.backward(Some(node), input, vec![Some(conjugate.clone())]);
        let gradient = (self.derivative)(&of_conjugate).conjugated(&conjugate, &grad);
        if gradient.is_conj() { gradient.then(op!(resolve_conj)) } else { gradient }
    }
}

impl Backward<'_> {
    /// For the arguments that are no tensors, and for shapes.
    pub(crate) fn call(&self) -> &Rc<Call> {
        &self.formula.call
    }

    /// The number of the result whose gradient is given.
    pub(crate) fn output(&self) -> usize {
        self.formula.output.0
    }

    pub(crate) fn output_layout(&self) -> &Layout {
        &self.formula.output.1
    }

    /// For a joint derivative, the first that has come.
    pub(crate) fn grad(&self) -> Term {
        self.grads.iter().flatten().next().expect("a node runs only with a gradient").clone()
    }

    /// For a joint derivative: that of the `nth` result, unless none has come.
    pub(crate) fn grad_at(&self, nth: usize) -> Option<Term> {
        self.grads.get(nth)?.clone()
    }

    fn read(&self, value: &Value) {
        let mut is_complex = matches!(value, Value::Scalar(Scalar::Complex(_)));
        value.each_tensor(&mut |tensor| is_complex |= tensor.dtype().is_complex());
        self.reads_complex.update(|before| before || is_complex);
    }

    pub(crate) fn zero(&self) -> Term {
        self.grad().with(op!(new_zeros), args![self.layout.shape.clone()])
    }

    /// A tensor or a number.
    pub(crate) fn arg(&self, name: &'static str) -> Term {
        self.needs.borrow_mut().push(Need::Argument(name));
        self.read(self.call().value(name));
        match self.call().value(name) {
            number @ Value::Scalar(_) => Term::of(number),
            other => Term::named(name, other),
        }
    }

    /// As [`Self::arg`], for a tensor that PyTorch does not save.
    pub(crate) fn copy_of(&self, name: &'static str) -> Term {
        self.needs.borrow_mut().push(Need::CopyOf(name));
        self.arg(name)
    }

    /// As [`Self::arg`], with a number as a 0-dim tensor.
    pub(crate) fn tensor(&self, name: &'static str) -> Term {
        match self.call().value(name) {
            number @ Value::Scalar(_) => {
                self.read(number);
                self.grad().with(op!(new_full), args![Dims::new(), number])
            }
            _ => self.arg(name),
        }
    }

    /// As [`Self::arg`], unless it is absent.
    pub(crate) fn optional(&self, name: &'static str) -> Option<Term> {
        (!matches!(self.call().value(name), Value::None)).then(|| self.arg(name))
    }

    /// A number to multiply by, unless it is absent or 1.
    pub(crate) fn factor(&self, name: &str) -> Option<Term> {
        let factor: Scalar = self.call().optional(name)?;
        (factor.to_complex() != 1.0.into()).then(|| self.number(name, |factor| factor))
    }

    /// A function of an argument that is a number. It stays real if that is.
    pub(crate) fn number(&self, name: &str, function: fn(Complex64) -> Complex64) -> Term {
        self.read(self.call().value(name));
        match self.call().get(name) {
            Scalar::Complex(number) => Term::of(Scalar::Complex(function(number))),
            real => Term::of(function(real.to_complex()).re),
        }
    }

    /// A dim of the operand, counted from the first.
    pub(crate) fn wrap(&self, dim: i64) -> usize {
        dim.rem_euclid(self.layout.rank().max(1) as i64) as usize
    }

    pub(crate) fn dim(&self) -> usize {
        self.wrap(self.call().get("dim"))
    }

    /// The total size along `dim` of the tensors before the operand in its list. An empty one
    /// counts as 0. The totals are worked out once for the whole list.
    pub(crate) fn offset_in_list(&self, dim: usize) -> usize {
        let offsets = self.formula.offsets.get_or_init(|| {
            let (mut offsets, mut end) = (Vec::new(), 0);
            for tensor in self.call().get::<Vec<&Tensor>>(self.wrt) {
                offsets.push(end);
                end += if tensor.numel() > 0 { tensor.shape()[dim] } else { 0 };
            }
            offsets
        });
        offsets[self.nth]
    }

    /// That of the result.
    pub(crate) fn dtype(&self) -> DType {
        self.formula.results[self.output()].dtype()
    }

    /// For the work of a single kernel of PyTorch's, which computes 16-bit floats in 32.
    pub(crate) fn wide(&self, term: Term) -> Term {
        if self.dtype().is_half() { term.then(op!(float)) } else { term }
    }

    /// For a `gradient` that changes only in steps with the `operand` of its shape. A second
    /// derivative is then zero, where it would otherwise be missing.
    pub(crate) fn stepwise(&self, gradient: Term, operand: Term) -> Term {
        let everywhere = self.grad().with(op!(new_ones), args![Dims::new(); dtype = DType::Bool]);
        Term::deferred(move |cx| {
            if cx.is_grad_enabled() {
                everywhere.select(&gradient, &operand).value(cx)
            } else {
                gradient.value(cx)
            }
        })
    }

    pub(crate) fn unsupported(&self, what: &'static str) -> Term {
        Term::deferred(move |_| bail!(Unsupported, "{what}"))
    }

    pub(crate) fn not_in_pytorch(&self) -> Term {
        let (op, wrt) = (self.call().entry, self.wrt);
        Term::deferred(move |_| {
            bail!(NotImplemented, "PyTorch has no derivative of {op} for `{wrt}`")
        })
    }

    /// For an op whose in-place form has no derivative in PyTorch.
    pub(crate) fn unless_in_place(&self, gradient: Term) -> Term {
        if self.call().is_in_place() { self.not_in_pytorch() } else { gradient }
    }

    pub(crate) fn input(&self) -> Term {
        self.tensor("input")
    }

    pub(crate) fn result(&self) -> Term {
        self.result_at(self.output())
    }

    pub(crate) fn result_at(&self, nth: usize) -> Term {
        self.needs.borrow_mut().push(Need::Result(nth));
        let result = &self.formula.results[nth];
        self.read(&result.into());
        // The node's own results are parts of the graph, for second derivatives.
        let op = self.call().entry.op;
        let shares_node = op.shares_node && op.differentiates(nth, result);
        let output = if shares_node { Some(nth) } else { (nth == self.output()).then_some(0) };
        match self.node.zip(output) {
            Some((node, output)) => {
                Term::named("result", alias(result, Grad::Node(Rc::clone(node), output)))
            }
            None => Term::named("result", result),
        }
    }

    pub(crate) fn shape(&self, name: &str) -> Dims {
        self.call().optional(name).map(Tensor::shape).unwrap_or_default()
    }

    /// The same op, not in place, with some arguments replaced.
    pub(crate) fn again<const N: usize>(&self, replaced: [(&'static str, Term); N]) -> Term {
        let call = Rc::clone(self.call());
        let names = call.signature.parameters.iter().map(|parameter| parameter.name);
        let argument = |name| {
            let replacement = replaced.iter().find(|(known, _)| *known == name);
            (name, replacement.map_or_else(|| self.arg(name), |(_, term)| term.clone()))
        };
        let arguments = Vec::from_iter(names.filter(|&name| name != "out").map(argument));
        Term::deferred(move |cx| {
            let mut args = Args::default();
            for (name, term) in &arguments {
                match term.value(cx)? {
                    value if *name == "input" => args.positional.push(value),
                    Value::None => {}
                    value => args.keywords.push(((*name).to_owned(), value)),
                }
            }
            cx.invoke(call.entry.out_of_place(), args)
        })
    }
}

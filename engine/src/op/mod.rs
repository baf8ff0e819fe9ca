//! The record that describes an op, and what its plan is given and gives back.

mod active;
mod args;
mod aten;
mod call;
mod callee;
mod consulting;
mod entry;
mod extract;
mod facts;
mod key;
mod launched;
mod namespace;
pub(crate) mod plan;
pub(crate) mod pointwise;
mod promotion;
mod real;
mod signature;
pub(crate) mod term;

pub(crate) use active::ActiveOp;
pub use active::HiddenCopy;
pub use args::Args;
pub use aten::Overload;
pub(crate) use call::{Call, Reason};
pub use callee::Callee;
pub use entry::Entry;
pub use facts::Notation;
pub(crate) use facts::{
    Cast, ComplexGradients, Form, HostOperands, Name, NeededLayout, OverlapCheck, Reads, RunsIn,
    Visibility, Writes,
};
pub use key::Key;
pub(crate) use launched::Launched;
pub use namespace::Namespace;
pub(crate) use signature::Signature;

use crate::autograd::Derivative;
use crate::dtypes::DTypes;
use crate::{Context, ErrorKind, Result, Tensor, Value};
use plan::Plan;
use pointwise::Pointwise;
use term::Term;

#[derive(Clone, Copy)]
pub(crate) enum Body {
    /// Decides everything from metadata, and leaves the work to the dispatcher.
    Plan(fn(&Call) -> Result<Plan>),
    /// A plan that is all data.
    Pointwise(Pointwise),
    /// Calls other ops, or reads elements.
    Composite(fn(&mut Context, &Call) -> Result<Value>),
}

/// Names what is saved for the gradient of the parameter that it is given.
pub(crate) type Saves = fn(&Call, &str) -> &'static [&'static str];

/// Says, from the results that a node has saved, why its gradient is not finite.
pub(crate) type Singularity = fn(&[Tensor]) -> Option<String>;

/// Gives what all valid results of an op have in common, from one of them.
pub(crate) type Invariants = fn(&[Tensor]) -> Vec<Term>;

/// It is given the value of each parameter at one element.
pub(crate) type Change = fn(&dyn Fn(&str) -> f64) -> f64;

/// Everything about one op. Binding, every form, completion and help all read this.
pub(crate) struct Op {
    pub key: Key,
    name: Name,
    /// What messages call it.
    pub shown: Name,
    pub visibility: Visibility,
    pub notation: Notation,
    help: &'static str,
    /// The overloads, tried in order. [`Signature`] has the syntax.
    overloads: &'static [&'static str],
    forms: &'static [Form],
    /// Where its function forms are.
    namespaces: &'static [Namespace],
    /// Other names, including the special methods behind Python's operators.
    aliases: &'static [&'static str],
    /// The ATen overloads that it implements, as PyTorch's schemas name them: `abs abs.out abs_`.
    aten: &'static str,
    pub dtypes: DTypes,
    /// The op of PyTorch's OpInfo whose dtypes by backend it has.
    pub opinfo: &'static str,
    pub host_operands: HostOperands,
    pub autocast_cpu: Cast,
    pub autocast_cuda: Cast,
    /// Whether autocast also reaches its derivative, as PyTorch writes that with the same ops.
    pub autocasts_backward: bool,
    /// The name of its autograd node. A composite without one keeps that of its last op.
    pub grad_fn: Option<&'static str>,
    /// The name of the node of its in-place form, if that is another.
    grad_fn_in_place: Option<&'static str>,
    /// A composite without one is differentiated through the ops that it calls.
    pub derivative: Option<Derivative>,
    pub complex_gradients: ComplexGradients,
    /// Whether its results share one node, so that the derivative sees all their gradients at once.
    pub shares_node: bool,
    /// A result of floats that PyTorch takes as constant.
    pub constant_result: Option<usize>,
    pub singularity: Option<Singularity>,
    /// For an op of which PyTorch leaves signs, phases or an order open.
    pub invariants: Option<Invariants>,
    /// What PyTorch saves for the gradient of an operand, beyond what tsr's own derivative reads:
    /// parameters, and `"result"`. Backward refuses to run after a write to one of them.
    pub saves: Option<Saves>,
    /// For an op that updates its input: by how much it changes an element, before rounding.
    pub change: Option<Change>,
    /// Whether PyTorch's last step is a view, such as a squeeze, so that the result is one.
    pub ends_in_view: fn(&Call) -> bool,
    /// Whether it hands back its input untouched, so that `inplace=True` counts as no write.
    pub is_idle: fn(&Call) -> bool,
    /// Whether its backward kernel on a GPU adds atomically, and has no deterministic form.
    pub atomic_backward: fn(&Call) -> bool,
    /// The operand of which it takes only the shape, and which gets no gradient.
    pub template: Option<&'static str>,
    pub overlap_check: OverlapCheck,
    pub needs_layout: Option<NeededLayout>,
    pub reads: Reads,
    pub writes: Writes,
    /// If it can leave new memory unwritten: what a user who reads that memory should do.
    pub unwritten_remedy: Option<&'static str>,
    /// Whether it draws random numbers. tsr draws them for every device, so that all get the same.
    pub draws: bool,
    pub runs_in: RunsIn,
    /// The exception for an index out of range. It depends on which of PyTorch's loops meets it.
    pub bad_index: fn(&Call) -> ErrorKind,
    /// Whether its answer differs between devices by nature, and is left out of comparisons.
    pub names_device: bool,
    /// Whether PyTorch makes its result by growing an empty tensor. A functional `resize_`
    /// remembers that.
    pub grows_result: bool,
    /// Whether its view is a slice, from which a functional `resize_` goes back to the base.
    pub slices: bool,
    pub body: Body,
}

impl Op {
    /// A function of `torch` and a method, whose key is its name.
    pub(crate) const fn new(
        name: &'static str,
        overloads: &'static [&'static str],
        body: Body,
    ) -> Self {
        Self {
            key: Key(name),
            name: Name(name),
            shown: Name(name),
            visibility: Visibility::Public,
            notation: Notation::Call,
            help: "",
            overloads,
            forms: &[Form::Function, Form::Method],
            namespaces: &[Namespace::TORCH],
            aliases: &[],
            aten: "",
            dtypes: DTypes::ALL,
            opinfo: name,
            host_operands: HostOperands::None,
            autocast_cpu: Cast::None,
            autocast_cuda: Cast::None,
            autocasts_backward: false,
            grad_fn: None,
            grad_fn_in_place: None,
            derivative: None,
            complex_gradients: ComplexGradients::Holomorphic,
            shares_node: false,
            constant_result: None,
            singularity: None,
            invariants: None,
            saves: None,
            change: None,
            ends_in_view: |_| false,
            is_idle: |_| false,
            atomic_backward: |_| false,
            template: None,
            overlap_check: OverlapCheck::Operands,
            needs_layout: None,
            reads: Reads::Any,
            writes: Writes::Results,
            unwritten_remedy: None,
            draws: false,
            runs_in: RunsIn::Backend,
            bad_index: |_| ErrorKind::Index,
            names_device: false,
            grows_result: false,
            slices: false,
            body,
        }
    }

    pub(crate) const fn planned(
        name: &'static str,
        overloads: &'static [&'static str],
        plan: fn(&Call) -> Result<Plan>,
    ) -> Self {
        Self::new(name, overloads, Body::Plan(plan))
    }

    pub(crate) const fn composite(
        name: &'static str,
        overloads: &'static [&'static str],
        run: fn(&mut Context, &Call) -> Result<Value>,
    ) -> Self {
        Self::new(name, overloads, Body::Composite(run))
    }

    /// For an op whose name another op has too.
    pub(crate) const fn key(mut self, key: &'static str) -> Self {
        self.key = Key(key);
        self
    }

    /// Keeps it from users, to whom messages show it as a step of the op `shown`.
    pub(crate) const fn internal(mut self, shown: &'static str) -> Self {
        self.visibility = Visibility::Internal;
        self.shown = Name(shown);
        self
    }

    pub(crate) const fn only_in_aten(mut self) -> Self {
        self.visibility = Visibility::Aten;
        self
    }

    /// For an op that users call through an operator, and not by its name.
    pub(crate) const fn shown_as(mut self, shown: &'static str) -> Self {
        self.shown = Name(shown);
        self
    }

    pub(crate) const fn notation(mut self, notation: Notation) -> Self {
        self.notation = notation;
        self
    }

    pub(crate) const fn help(mut self, help: &'static str) -> Self {
        self.help = help;
        self
    }

    pub(crate) const fn overloads(mut self, overloads: &'static [&'static str]) -> Self {
        self.overloads = overloads;
        self
    }

    pub(crate) const fn forms(mut self, forms: &'static [Form]) -> Self {
        self.forms = forms;
        self
    }

    pub(crate) const fn namespaces(mut self, namespaces: &'static [Namespace]) -> Self {
        self.namespaces = namespaces;
        self
    }

    pub(crate) const fn aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.aliases = aliases;
        self
    }

    pub(crate) const fn aten(mut self, overloads: &'static str) -> Self {
        self.aten = overloads;
        self
    }

    pub(crate) const fn dtypes(mut self, dtypes: DTypes) -> Self {
        self.dtypes = dtypes;
        self
    }

    pub(crate) const fn opinfo(mut self, name: &'static str) -> Self {
        self.opinfo = name;
        self
    }

    pub(crate) const fn host_operands(mut self, allowed: HostOperands) -> Self {
        self.host_operands = allowed;
        self
    }

    pub(crate) const fn autocast(self, cast: Cast) -> Self {
        self.autocast_cpu(cast).autocast_cuda(cast)
    }

    pub(crate) const fn autocast_cpu(mut self, cast: Cast) -> Self {
        self.autocast_cpu = cast;
        self
    }

    pub(crate) const fn autocast_cuda(mut self, cast: Cast) -> Self {
        self.autocast_cuda = cast;
        self
    }

    pub(crate) const fn autocasts_backward(mut self) -> Self {
        self.autocasts_backward = true;
        self
    }

    pub(crate) const fn grad_fn(mut self, name: &'static str) -> Self {
        self.grad_fn = Some(name);
        self
    }

    pub(crate) const fn grad_fn_in_place(mut self, name: &'static str) -> Self {
        self.grad_fn_in_place = Some(name);
        self
    }

    pub(crate) const fn derivative(mut self, derivative: Derivative) -> Self {
        self.derivative = Some(derivative);
        self
    }

    /// For a formula that is right for complex numbers as it stands.
    pub(crate) const fn complex_derivative(mut self, derivative: Derivative) -> Self {
        self.complex_gradients = ComplexGradients::AsWritten;
        self.derivative(derivative)
    }

    /// As [`Self::complex_derivative`], for a formula of the gradients of all results.
    pub(crate) const fn joint_derivative(mut self, derivative: Derivative) -> Self {
        self.shares_node = true;
        self.complex_derivative(derivative)
    }

    pub(crate) const fn refuses_complex_gradients(mut self) -> Self {
        self.complex_gradients = ComplexGradients::Refused;
        self
    }

    pub(crate) const fn constant_result(mut self, nth: usize) -> Self {
        self.constant_result = Some(nth);
        self
    }

    /// Whether its `nth` result, which is `result`, gets a node.
    pub(crate) fn differentiates(&self, nth: usize, result: &Tensor) -> bool {
        !result.dtype().is_integral() && self.constant_result != Some(nth)
    }

    pub(crate) const fn singularity(mut self, singularity: Singularity) -> Self {
        self.singularity = Some(singularity);
        self
    }

    pub(crate) const fn invariants(mut self, invariants: Invariants) -> Self {
        self.invariants = Some(invariants);
        self
    }

    pub(crate) const fn saves(mut self, saves: Saves) -> Self {
        self.saves = Some(saves);
        self
    }

    pub(crate) const fn changes_by(mut self, change: Change) -> Self {
        self.change = Some(change);
        self
    }

    pub(crate) const fn idle_if(mut self, is_idle: fn(&Call) -> bool) -> Self {
        self.is_idle = is_idle;
        self
    }

    pub(crate) const fn ends_in_view(mut self, is_view: fn(&Call) -> bool) -> Self {
        self.ends_in_view = is_view;
        self
    }

    pub(crate) const fn atomic_backward(mut self, is_atomic: fn(&Call) -> bool) -> Self {
        self.atomic_backward = is_atomic;
        self
    }

    pub(crate) const fn template(mut self, name: &'static str) -> Self {
        self.template = Some(name);
        self
    }

    pub(crate) const fn overlap_check(mut self, check: OverlapCheck) -> Self {
        self.overlap_check = check;
        self
    }

    pub(crate) const fn needs_layout(mut self, layout: NeededLayout) -> Self {
        self.needs_layout = Some(layout);
        self
    }

    pub(crate) const fn reads(mut self, reads: Reads) -> Self {
        self.reads = reads;
        self
    }

    pub(crate) const fn writes(mut self, writes: Writes) -> Self {
        self.writes = writes;
        self
    }

    pub(crate) const fn leaves_unwritten(mut self, remedy: &'static str) -> Self {
        self.unwritten_remedy = Some(remedy);
        self
    }

    pub(crate) const fn draws(mut self) -> Self {
        self.draws = true;
        self
    }

    pub(crate) const fn runs_in(mut self, runs_in: RunsIn) -> Self {
        self.runs_in = runs_in;
        self
    }

    pub(crate) const fn bad_index(mut self, kind: fn(&Call) -> ErrorKind) -> Self {
        self.bad_index = kind;
        self
    }

    pub(crate) const fn names_device(mut self) -> Self {
        self.names_device = true;
        self
    }

    pub(crate) const fn grows_result(mut self) -> Self {
        self.grows_result = true;
        self
    }

    pub(crate) const fn slices(mut self) -> Self {
        self.slices = true;
        self
    }

    pub(crate) const fn has(&self, form: Form) -> bool {
        let mut forms = self.forms;
        while let [first, later @ ..] = forms {
            if *first as u8 == form as u8 {
                return true;
            }
            forms = later;
        }
        false
    }
}

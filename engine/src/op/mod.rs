//! The record that describes an op, and what its plan is given and gives back.

mod args;
mod call;
mod consulting;
mod entry;
mod extract;
pub(crate) mod plan;
mod signature;
pub(crate) mod term;

pub use args::Args;
pub(crate) use call::Call;
pub use entry::{Entry, Namespace};
pub(crate) use signature::Signature;

use crate::autograd::Derivative;
use crate::dtypes::DTypes;
use crate::ops::math::pointwise::Pointwise;
use crate::{Context, Result, Value};
use plan::Plan;

/// One way to spell an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `torch.add(x, y)`
    Function,
    /// `x.add(y)`
    Method,
    /// `x.add_(y)`
    InPlace,
    /// `torch.add(x, y, out=z)`
    Out,
    /// `torch.relu_(x)`
    FunctionInPlace,
    /// `F.relu(x)`. Only this form has the parameter `inplace`.
    Functional,
    /// `F.relu_(x)`
    FunctionalInPlace,
    /// `torch.linalg.norm(x)`
    Linalg,
    /// `x.shape`
    Property,
}

impl Form {
    pub(crate) fn is_in_place(self) -> bool {
        matches!(self, Self::InPlace | Self::FunctionInPlace | Self::FunctionalInPlace)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Body {
    /// Decides everything from metadata, and leaves the work to the dispatcher.
    Plan(fn(&Call) -> Result<Plan>),
    /// A plan that is all data.
    Pointwise(Pointwise),
    /// Calls other ops, or reads elements.
    Composite(fn(&mut Context, &Call) -> Result<Value>),
}

/// Which tensors of a call may be on the CPU while the others are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostOperands {
    None,
    Scalars,
    /// All but the first.
    Indices,
    /// Any tensor may be anywhere, and the first decides.
    Any,
}

/// Which elements of its operands an op may still read after it has written one of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reads {
    Any,
    /// As `Any`, but the result may take the place of `input`.
    InputFirst,
    /// Those at the indices that are still to be written.
    Aligned,
}

/// Everything about one op. Binding, every form, completion and help all read this.
pub(crate) struct Op {
    pub name: &'static str,
    pub help: &'static str,
    /// The overloads, tried in order. [`Signature`] has the syntax.
    overloads: &'static [&'static str],
    pub forms: &'static [Form],
    /// Other names, including the special methods behind Python's operators.
    pub aliases: &'static [&'static str],
    pub dtypes: DTypes,
    /// The op of PyTorch's OpInfo whose dtypes by backend it has.
    pub opinfo: &'static str,
    pub host_operands: HostOperands,
    /// The name of its autograd node. A composite without one keeps that of its last op.
    pub grad_fn: Option<&'static str>,
    /// A composite without one is differentiated through the ops that it calls.
    pub derivative: Option<Derivative>,
    /// Whether its backward kernel on a GPU adds atomically, and has no deterministic form.
    pub atomic_backward: fn(&Call) -> bool,
    /// The operand of which it takes only the shape, and which gets no gradient.
    pub template: Option<&'static str>,
    /// Whether it writes through expanded or overlapping views, where other ops refuse.
    pub tolerates_overlap: bool,
    pub reads: Reads,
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
    /// An op that only other ops can call, until it is given [`Self::help`].
    pub(crate) const fn new(
        name: &'static str,
        overloads: &'static [&'static str],
        body: Body,
    ) -> Self {
        Self {
            name,
            help: "",
            overloads,
            forms: &[Form::Function, Form::Method],
            aliases: &[],
            dtypes: DTypes::ALL,
            opinfo: name,
            host_operands: HostOperands::None,
            grad_fn: None,
            derivative: None,
            atomic_backward: |_| false,
            template: None,
            tolerates_overlap: false,
            reads: Reads::Any,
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

    pub(crate) const fn aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.aliases = aliases;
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

    pub(crate) const fn grad_fn(mut self, name: &'static str) -> Self {
        self.grad_fn = Some(name);
        self
    }

    pub(crate) const fn derivative(mut self, derivative: Derivative) -> Self {
        self.derivative = Some(derivative);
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

    pub(crate) const fn tolerates_overlap(mut self) -> Self {
        self.tolerates_overlap = true;
        self
    }

    pub(crate) const fn reads(mut self, reads: Reads) -> Self {
        self.reads = reads;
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

    pub(crate) fn has(&self, form: Form) -> bool {
        self.forms.contains(&form)
    }
}

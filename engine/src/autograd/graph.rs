//! The nodes that ops leave behind, and a tensor's place among them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use super::derivative::Formula;
use super::edges::Edges;
use super::saved::Saved;
use super::views::Window;
use crate::error::{bail, ensure};
use crate::place::Location;
use crate::tensor::{Version, WeakTensor};
use crate::{Args, DType, Device, Entry, Place, Result, Summary, Tensor};

/// A function of the [`Host`](crate::Host)'s, which the engine only hands back to it.
pub type Callback = Rc<dyn Any>;

#[derive(Clone, Debug, Default)]
pub(crate) enum Grad {
    #[default]
    Off,
    Leaf,
    /// One of a node's outputs.
    Node(Rc<Node>, usize),
}

/// A tensor's part in autograd.
#[derive(Clone, Debug, Default)]
pub(crate) struct AutogradMeta {
    pub grad: Grad,
    /// `.grad`
    pub gradient: Option<Tensor>,
    /// Where that was last set to None.
    pub cleared: Option<Place>,
    /// Those of a leaf. Other tensors' are in their node.
    pub hooks: Vec<Callback>,
    /// Those that run once its `.grad` has been added to.
    pub accumulation_hooks: Vec<Hook>,
    /// See [`Tensor::accumulator`].
    pub accumulator: RefCell<Weak<NodeHooks>>,
    /// See [`Tensor::reset_accumulator`].
    pub resets: usize,
    /// The stamp of a view's version when it got its node. A later write makes that stale.
    pub stamp: u64,
    /// Whether a view that reads its storage in another way has had its strides changed in place.
    pub has_restrided_part: bool,
    /// What made this view, if autograd cannot follow a write to it or to its base.
    pub restriction: Option<&'static str>,
}

/// Where a gradient goes.
#[derive(Clone)]
pub(crate) enum Edge {
    /// With the [`AutogradMeta::resets`] that it had when the edge was made.
    Leaf(Tensor, usize),
    Node(Rc<Node>, usize),
}

/// An edge, as a key.
pub(crate) type Target = (u64, usize);

impl Edge {
    pub(crate) fn target(&self) -> Target {
        match self {
            Self::Leaf(leaf, resets) => (leaf.serial(), *resets),
            Self::Node(node, output) => (node.serial, *output),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Hook {
    pub callback: Callback,
    pub handle: HookHandle,
}

impl Hook {
    /// Those that are to run. As in PyTorch, one that an earlier one removes still runs this time.
    pub(crate) fn present(hooks: &[Self]) -> Vec<Callback> {
        let present = hooks.iter().filter(|hook| !hook.handle.is_removed.get());
        present.map(|hook| Rc::clone(&hook.callback)).collect()
    }
}

/// What [`GradFn::add_hook`](super::GradFn::add_hook) gives.
#[derive(Clone, Debug, Default)]
pub struct HookHandle {
    is_removed: Rc<Cell<bool>>,
}

impl HookHandle {
    /// Keeps later passes from calling the hook.
    pub fn remove(&self) {
        self.is_removed.set(true);
    }
}

/// The hooks around a node, as opposed to those of its tensors.
#[derive(Default)]
pub(crate) struct NodeHooks {
    pub before: RefCell<Vec<Hook>>,
    pub after: RefCell<Vec<Hook>>,
}

/// An operand that requires grad.
#[derive(Clone)]
pub(crate) struct Input {
    pub edge: Edge,
    /// Its parameter, and its place if that is a list.
    pub slot: (&'static str, usize),
    pub summary: Summary,
    /// It keeps the hooks of a leaf's [`Tensor::accumulator`] alive.
    pub _accumulator: Option<Rc<NodeHooks>>,
}

pub(crate) struct Node {
    pub(crate) name: Cell<&'static str>,
    /// Edges lead to lower ones.
    pub(crate) serial: u64,
    /// The op that the user's code called.
    pub(crate) op: Option<Entry>,
    pub(crate) location: Location,
    /// Whether its result had bad elements, such as NaN.
    pub(crate) was_tainted: Cell<bool>,
    /// See [`Op::atomic_backward`](crate::op::Op::atomic_backward).
    pub(crate) is_atomic: Cell<bool>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Summary>,
    pub(crate) body: RefCell<Body>,
    /// See [`Op::saves`](crate::op::Op::saves). It is `None` if the record lists nothing.
    pub(crate) declared: RefCell<Option<Vec<Saved>>>,
    /// Those of PyTorch's node, if they are known.
    pub(crate) edges: RefCell<Option<Edges>>,
    /// Those of its outputs.
    pub(crate) hooks: RefCell<Vec<(usize, Callback)>>,
    pub(crate) own_hooks: NodeHooks,
    /// The outputs whose `.grad` is to be kept.
    pub(crate) retained: RefCell<Vec<(usize, WeakTensor)>>,
}

#[derive(Clone)]
pub(crate) enum Body {
    Formula(Rc<Formula>),
    Identity,
    /// The output is this view of the storage that the input lies in.
    Strided {
        base: Window,
        view: Window,
    },
    /// The first input with this view of it overwritten by the last.
    Overwritten {
        base: Window,
        view: Window,
    },
    /// The outputs are views, which this op joins along this dim to give the input.
    Pieces(Entry, usize),
    /// With the number of the inputs, of which only some require grad.
    Custom(Callback, usize),
    /// Real PyTorch has run the op, and differentiates it too.
    Measured(Rc<Measured>),
    /// Names what tsr cannot differentiate.
    Unsupported(String),
    /// A backward pass has dropped its saved tensors.
    Freed,
}

/// A call that a worker can make again.
pub(crate) struct Measured {
    pub entry: Entry,
    /// Private copies, as they were before the call.
    pub args: Args,
    pub device: Device,
    pub autocast: [Option<DType>; 2],
    /// Those of its operands and then of its outputs, each after its stamp when the call ended.
    pub versions: Vec<(u64, Version)>,
    /// Whether a pass without `retain_graph` has been through it.
    pub is_freed: Cell<bool>,
}

impl Node {
    pub(crate) fn new(
        name: &'static str,
        inputs: Vec<Input>,
        outputs: Vec<Summary>,
        body: Body,
    ) -> Self {
        Self {
            name: Cell::new(name),
            serial: Tensor::take_serial(),
            op: None,
            location: Location::default(),
            was_tainted: Cell::new(false),
            is_atomic: Cell::new(false),
            inputs,
            outputs,
            body: RefCell::new(body),
            declared: RefCell::default(),
            edges: RefCell::default(),
            hooks: RefCell::default(),
            own_hooks: NodeHooks::default(),
            retained: RefCell::default(),
        }
    }

    /// A node through which no gradient can pass. `what` completes "tsr does not have …".
    pub(crate) fn unsupported(name: &'static str, what: String, output: &Tensor) -> Grad {
        let node = Self::new(name, Vec::new(), vec![output.summary()], Body::Unsupported(what));
        Grad::Node(Rc::new(node), 0)
    }

    /// `sqrt at In[2]`
    pub(crate) fn forward(&self) -> String {
        let op = self.op.map_or(self.name.get().to_owned(), |op| op.to_string());
        let module = self.location.module.as_ref().map(|module| format!(" in {module}"));
        let place = self.location.place.as_ref().map(|place| format!(" at {place}"));
        op + &module.unwrap_or_default() + &place.unwrap_or_default()
    }

    /// Lets go of the earlier nodes, and hands them over.
    fn release(&mut self, earlier: &mut Vec<Rc<Self>>) {
        // Saved tensors lead to those nodes too, and must not be the last to hold them.
        *self.body.get_mut() = Body::Freed;
        earlier.extend(self.inputs.drain(..).filter_map(|input| match input.edge {
            Edge::Node(node, _) => Some(node),
            Edge::Leaf(..) => None,
        }));
    }
}

/// In a loop, since a graph may be deeper than the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut earlier = Vec::new();
        self.release(&mut earlier);
        while let Some(node) = earlier.pop() {
            Rc::into_inner(node).iter_mut().for_each(|node| node.release(&mut earlier));
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.get())
    }
}

impl Tensor {
    pub(crate) fn set_grad(&self, grad: Grad) {
        let stamp = self.state().version.stamp();
        let mut old = Grad::Off;
        self.update(|state| {
            old = std::mem::replace(&mut state.autograd.grad, grad.clone());
            state.autograd.stamp = stamp;
        });
        // `retain_grad` follows a tensor through its in-place ops.
        if let (Grad::Node(old, _), Grad::Node(new, output)) = (old, grad) {
            let mut retained = old.retained.borrow_mut();
            let own = retained
                .extract_if(.., |(_, kept)| kept.upgrade().is_some_and(|kept| kept.is(self)));
            let own = Vec::from_iter(own.map(|(_, kept)| (output, kept)));
            drop(retained);
            new.retained.borrow_mut().extend(own);
        }
    }

    pub(crate) fn require_grad(&self) -> Result<()> {
        let dtype = self.dtype();
        ensure!(
            !dtype.is_integral(),
            Runtime,
            "only float and complex tensors can require grad, not {dtype}"
        );
        if matches!(self.stored_grad(), Grad::Off) && !self.is_stale_view() {
            self.set_grad(Grad::Leaf);
        }
        Ok(())
    }

    /// As it is stored, which for a view may be stale.
    pub(crate) fn stored_grad(&self) -> Grad {
        self.state().autograd.grad.clone()
    }

    /// Whether it is a leaf that autograd follows, the result of a tracked op, or a view of either.
    pub fn requires_grad(&self) -> bool {
        let state = self.state();
        !matches!(state.autograd.grad, Grad::Off)
            || state.base.as_ref().is_some_and(Self::requires_grad)
    }

    /// The name of the autograd node that made it.
    pub(crate) fn grad_fn(&self) -> Option<&'static str> {
        match self.stored_grad() {
            _ if self.is_stale_view() => match self.state().autograd.restriction {
                Some(_) => Some("Invalid"),
                None => Some("AsStridedBackward0"),
            },
            Grad::Node(node, _) => Some(node.name.get()),
            Grad::Off | Grad::Leaf => None,
        }
    }

    /// As [`Self::grad_fn`], but it fails for a view that autograd has lost track of.
    pub(crate) fn checked_grad_fn(&self) -> Result<Option<&'static str>> {
        self.edge()?;
        Ok(self.grad_fn())
    }

    /// Gives the autograd node, if there is one, the name that PyTorch's way to this result has.
    pub(crate) fn rename_grad_fn(&self, name: &'static str) {
        if let (Grad::Node(node, _), None) = (self.stored_grad(), &self.state().base) {
            node.name.set(name);
        }
    }
}

impl Tensor {
    /// Has a backward pass keep the gradient of this tensor, although it may be no leaf.
    pub(crate) fn retain_grad(&self) -> Result<()> {
        match self.edge()? {
            None => bail!(Runtime, "a tensor that does not require grad has no gradient to retain"),
            Some(Edge::Node(node, output)) if !self.retains_grad() => {
                node.retained.borrow_mut().push((output, self.downgrade()));
            }
            Some(_) => {}
        }
        Ok(())
    }

    pub(crate) fn retains_grad(&self) -> bool {
        let Grad::Node(node, _) = self.stored_grad() else { return false };
        node.retained
            .borrow()
            .iter()
            .any(|(_, kept)| kept.upgrade().is_some_and(|kept| kept.is(self)))
    }
}

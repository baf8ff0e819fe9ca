//! One node's share of a backward pass.

use std::rc::Rc;

use crate::autograd::NO_DERIVATIVE;
use crate::autograd::graph::{Body, Input, Node};
use crate::autograd::saved::Saved;
use crate::error::{ensure, error};
use crate::op::Writes;
use crate::op::term::Term;
use crate::{Context, Dims, Entry, Result, Summary, Tensor, Tuple, args, op};

impl Node {
    /// Refuses a node that cannot run.
    pub(super) fn check(&self) -> Result<()> {
        let error = match &*self.body.borrow() {
            _ if self.name.get() == NO_DERIVATIVE && !self.inputs.is_empty() => {
                error!(Runtime, "PyTorch has no derivative of this op")
            }
            Body::Unsupported(what) => error!(Unsupported, "{what}"),
            Body::Freed => {
                error!(Runtime, "an earlier backward pass has freed what {self:?} saved")
                    .with_hint("give the first one retain_graph=True, or compute the result again")
            }
            Body::Formula(formula) => return self.check_saved(&formula.saved),
            _ => return self.check_saved(&[]),
        };
        Err(error.telling("forward", self.op.map(|_| self.forward())))
    }

    /// Refuses a kernel that would add atomically on the device of `grad`.
    pub(super) fn check_deterministic(&self, grad: &Tensor) -> Result<()> {
        let device = grad.device();
        if !self.is_atomic.get() || device.rules().atomic_adds.value != Some(true) {
            return Ok(());
        }
        let error = error!(Runtime, "{self:?} has no deterministic kernel on {}", device.kind());
        Err(error.telling("forward", Some(self.forward())))
    }

    /// Checks what its formula saved, and what the op's record declares.
    fn check_saved(&self, own: &[Saved]) -> Result<()> {
        for saved in own.iter().chain(self.declared.borrow().iter().flatten()) {
            if let Some(error) = saved.refusal(self.name.get()) {
                let role = format!("{}, as its `{}`", self.forward(), saved.name);
                return Err(error
                    .telling("saved by", Some(role))
                    .telling("changed by", saved.changed_by()));
            }
        }
        Ok(())
    }

    /// The gradient of `input`, from those of the outputs, unless none has come.
    pub(super) fn term(self: &Rc<Self>, input: &Input, grads: &[Option<Tensor>]) -> Option<Term> {
        let given = Term::named("grad", grads.iter().flatten().next()?);
        Some(match &*self.body.borrow() {
            Body::Formula(formula) => formula.gradient(self, input, grads),
            Body::Strided { base, view } => base.gradient_from(view, &given),
            Body::Overwritten { base, view } if input.slot.0 == "view" => {
                view.gradient_from(base, &given)
            }
            Body::Overwritten { base, view } => base.outside(view, &given),
            _ => given,
        })
    }

    /// Whether a backward pass under autocast converts the operands of its derivative.
    pub(super) fn is_autocast(&self) -> bool {
        matches!(&*self.body.borrow(), Body::Formula(formula) if formula.call.entry.op.autocasts_backward)
    }

    /// Drops the saved tensors. As in PyTorch, a node that has none can run again.
    pub(super) fn free(&self) {
        let has_saved = match &*self.body.borrow() {
            Body::Formula(formula) => formula.saves_number || !formula.saved.is_empty(),
            Body::Measured(measured) => return measured.is_freed.set(true),
            // PyTorch's node for the user's write through a view drops the op that it wraps.
            Body::Overwritten { .. } => {
                self.op.is_some_and(|it| it.is_in_place() || it.op.writes == Writes::Part)
            }
            _ => false,
        };
        if self.declared.take().is_some() || has_saved {
            self.body.replace(Body::Freed);
        }
    }
}

/// Sums a gradient over the dims that a tensor like `own` was broadcast along, and converts it.
/// It goes to that tensor, which is an input or an output of `node`.
pub(super) fn fitted(
    cx: &mut Context,
    mut grad: Tensor,
    node: &Node,
    own: &Summary,
) -> Result<Tensor> {
    let Summary { dtype, layout, device } = own;
    let (given, wanted) = (grad.shape(), &layout.shape);
    if given != *wanted {
        // A formula may leave out leading dims of size 1.
        let size = |shape: &[usize], back: usize| *shape.iter().rev().nth(back).unwrap_or(&1);
        ensure!(
            (0..wanted.len()).all(|back| [1, size(&given, back)].contains(&size(wanted, back))),
            Runtime,
            "at {node:?}, a tensor of shape {} gets a gradient of shape {}",
            Tuple(wanted),
            Tuple(&given)
        );
        let is_summed = |&dim: &usize| {
            let back = given.len() - 1 - dim;
            back >= wanted.len() || size(wanted, back) != given[dim]
        };
        let dims: Dims = (0..given.len()).filter(is_summed).collect();
        if !dims.is_empty() {
            grad = cx.invoke_tensor(op!(sum), args![grad, dims, true])?;
        }
        grad = cx.invoke_tensor(op!(reshape), args![grad, wanted.clone()])?;
    }
    ensure!(!grad.dtype().is_integral(), Runtime, "{node:?} gave a gradient of {}", grad.dtype());
    if grad.dtype().is_complex() && !dtype.is_complex() {
        grad = cx.invoke_tensor(op!(real), args![grad])?;
    }
    // In a comparison, older tensors are on the column's device, whatever their nodes recall.
    let has_moved = node.outputs.iter().all(|output| output.device != *device);
    let device = if has_moved { *device } else { grad.device() };
    if (grad.dtype(), grad.device()) == (*dtype, device) {
        return Ok(grad);
    }
    cx.invoke_tensor(op!(to), args![grad, device, *dtype])
}

/// A piece that got no gradient has zeros.
pub(crate) fn join_gradients(
    cx: &mut Context,
    node: &Node,
    (join, dim): (Entry, usize),
    grads: &[Option<Tensor>],
) -> Result<Option<Tensor>> {
    let Some(like) = grads.iter().flatten().next() else { return Ok(None) };
    let mut parts: Vec<Tensor> = Vec::with_capacity(grads.len());
    for (grad, output) in grads.iter().zip(&node.outputs) {
        parts.push(match grad {
            Some(grad) => grad.clone(),
            None => cx.invoke_tensor(op!(new_zeros), args![like, output.layout.shape.clone()])?,
        });
    }
    cx.invoke_tensor(join, args![parts, dim]).map(Some)
}

//! What a node keeps of the forward pass: the tensors that its derivative reads, and no others.

use std::cell::OnceCell;
use std::rc::Rc;

use super::derivative::{Derivative, Formula, Need};
use super::graph::{AutogradMeta, Body, Grad, Input, Node};
use super::saved::Saved;
use super::track::{Tracked, Tracker};
use crate::op::{ActiveOp, Call};
use crate::{DType, Layout, Notation, Result, Storage, Summary, Tensor, Value};

impl Tracker<'_> {
    /// Saves what the derivative needs for the `nth` of the `results`.
    pub(crate) fn formula(
        &self,
        call: &Call,
        tracked: &Tracked,
        derivative: Derivative,
        (results, nth): (&[&Tensor], usize),
    ) -> Result<Body> {
        let as_it_was = |tensor: &Tensor| match &tracked.original {
            Some(original) if call.target().is_some_and(|target| target.is(tensor)) => {
                (original.clone(), false)
            }
            _ => (tensor.clone(), true),
        };
        let values = call
            .values
            .iter()
            .map(|value| value.map(&mut |it| Some(as_it_was(it.as_tensor()?).0.into())));
        let mut formula = Formula {
            derivative,
            call: Rc::new(call.with_values(values.collect())),
            results: results.iter().copied().cloned().collect(),
            output: (nth, results[nth].storage_layout()),
            saved: Vec::new(),
            saves_number: false,
            offsets: OnceCell::new(),
        };
        let needs = needs_of(&formula, &tracked.inputs);

        let is_outermost = self.op.is_some_and(ActiveOp::is_direct);
        let mut saved = Vec::new();
        let mut keep = |name, tensor: &Tensor, is_needed: bool, is_shared: bool| {
            if !is_needed {
                return stand_in(&tensor.summary());
            }
            saved.push(if is_shared {
                Saved::shared(name, tensor)?
            } else {
                Saved::private(name, tensor)
            });
            Ok(match tensor.stored_grad() {
                Grad::Leaf => tensor.clone(),
                grad if is_shared => alias(tensor, grad),
                grad => alias(&tensor.snapshot(), grad),
            })
        };
        let (mut values, mut failure) = (Vec::new(), Ok(()));
        for (parameter, value) in call.signature.parameters.iter().zip(&call.values) {
            let is_needed = needs.contains(&Need::Argument(parameter.name));
            let is_copied = needs.contains(&Need::CopyOf(parameter.name));
            values.push(value.map(&mut |value| {
                let (tensor, is_own) = as_it_was(value.as_tensor()?);
                let kept = keep(
                    parameter.name,
                    &tensor,
                    is_needed,
                    is_own && !is_copied && self.is_users(&tensor),
                );
                kept.map_err(|error| failure = Err(error)).ok().map(Value::from)
            }));
        }
        failure?;
        for (at, result) in formula.results.iter_mut().enumerate() {
            *result = keep(
                "result",
                &alias(result, Grad::Off),
                needs.contains(&Need::Result(at)),
                self.shares_results(),
            )?;
        }
        if is_outermost {
            saved.extend(overwritten_operands(call, &needs));
        }
        // PyTorch makes a tensor of a factor that is a number, and saves that.
        let entry = self.op.and_then(|op| op.callee.entry());
        let is_reflected = entry.is_some_and(|it| matches!(it.notation(), Notation::Reflected(_)));
        formula.saves_number = !self.is_in_backward
            && (is_outermost || is_reflected)
            && needs.contains(&Need::Argument("other"))
            && matches!(call.value("other"), Value::Scalar(_));
        (formula.call, formula.saved) = (Rc::new(call.with_values(values)), saved);
        Ok(Body::Formula(Rc::new(formula)))
    }

    /// Has `node` refuse the writes that the op's record lists, as PyTorch's node would.
    pub(crate) fn save_declared(&self, call: &Call, node: &Node, result: &Tensor) -> Result<()> {
        // PyTorch has no node for a step that only tsr takes.
        let has_node = self.op.is_some_and(ActiveOp::is_delegated);
        let Some(saves) = call.entry.op.saves.filter(|_| has_node) else { return Ok(()) };
        let tracked = call.operands().into_iter().filter(|(_, tensor)| tensor.requires_grad());
        let mut names = Vec::from_iter(tracked.flat_map(|(wrt, _)| saves(call, wrt)));
        if names.is_empty() {
            return Ok(());
        }
        names.sort_unstable();
        names.dedup();
        let mut declared = node.declared.borrow_mut();
        let declared = declared.get_or_insert_default();
        for &name in names {
            if name == "result" && self.shares_results() {
                declared.push(Saved::shared(name, result)?);
            }
            for tensor in call.value(name).tensors() {
                // Of an in-place op, PyTorch saves a copy of the input.
                let is_written = call.target().is_some_and(|target| target.is(tensor));
                if !is_written && self.is_users(tensor) {
                    declared.push(Saved::shared(name, tensor)?);
                }
            }
        }
        Ok(())
    }

    /// Whether the result of the running op may be one that the user's code gets, and that
    /// PyTorch's own node would hold.
    fn shares_results(&self) -> bool {
        self.op.is_some_and(|op| op.is_direct() || (op.is_delegated() && op.targets().is_empty()))
    }

    /// Whether later code may write to it. What the user's op is about to write is copied instead.
    fn is_users(&self, tensor: &Tensor) -> bool {
        self.op.is_some_and(|op| {
            let storage = tensor.storage();
            let is_target = op.targets().iter().any(|target| target.state().is_on(&storage));
            op.is_given(&storage) && (op.is_direct() || !is_target)
        })
    }
}

/// Of an in-place op, PyTorch copies only the input. Another operand that shares its count of
/// writes is out of date as soon as it is saved.
fn overwritten_operands(call: &Call, needs: &[Need]) -> Vec<Saved> {
    let Some(target) = call.target().filter(|_| call.is_in_place()) else { return Vec::new() };
    let version = target.state().version.clone();
    let mut operands = call.operands();
    operands.retain(|(name, operand)| {
        *name != "input"
            && needs.contains(&Need::Argument(name))
            && operand.state().version.is(&version)
    });
    operands.into_iter().map(|(name, operand)| Saved::overwritten(name, operand)).collect()
}

fn needs_of(formula: &Formula, inputs: &[Input]) -> Vec<Need> {
    // The tensors of one list all need the same.
    let lists = inputs.chunk_by(|a, b| a.slot.0 == b.slot.0);
    lists.flat_map(|list| formula.needs(&list[0])).collect()
}

/// The same elements at the same place in the graph, without the tie to a base.
pub(crate) fn alias(tensor: &Tensor, grad: Grad) -> Tensor {
    let mut state = tensor.state().clone();
    (state.base, state.autograd) = (None, AutogradMeta { grad, ..Default::default() });
    Tensor::from_state(state)
}

/// A tensor of the same shape, dtype and device that keeps no memory alive.
pub(super) fn stand_in(like: &Summary) -> Result<Tensor> {
    thread_local!(static CELL: Storage = Storage::from_bytes(DType::Complex128, &[0; 16]).expect("16 bytes"));
    let storage = CELL.with(|cell| cell.read_as(like.dtype));
    Tensor::new(storage, Layout::constant(&like.layout.shape), like.device)
}

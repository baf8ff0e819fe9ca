//! What the op that the user called has done so far, through all the ops that it is made of.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use smallvec::SmallVec;
use tsr_kernels::{Executor, Fault, Function, Kernel, Written};

use super::{Body, Call, Callee, Entry, Launched, Reason, Visibility};
use crate::layout::cells::Cells;
use crate::tensor::storage::WeakStorage;
use crate::{DType, Result, Storage, Tensor, Value};

/// A write to some of a view's cells lists them for the history, up to this many.
const MAX_LISTED: usize = 256;
const MAX_INNER_OPS: usize = 64;
/// More tensors than this, as `cat` may have, are looked up through an index.
const MAX_SEARCHED: usize = 16;

/// A temporary copy of an operand, which the op made on its way.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HiddenCopy {
    /// The name of the operand's parameter. It is empty if a temporary was copied.
    pub operand: &'static str,
    /// That of the copy, which may differ from the operand's.
    pub dtype: DType,
    /// How much was written to the copy.
    pub bytes: usize,
}

/// The op that the user's code called, while it runs.
pub(crate) struct ActiveOp {
    pub callee: Callee,
    /// `None` for an external function, which has no signature to bind.
    pub call: Option<Rc<Call>>,
    pub executor: Executor,
    /// Its operands, and what it was given as `out`.
    pub tensors: SmallVec<[(&'static str, Tensor); 3]>,
    /// If they are many: for each storage, the first of them that lay in it at the start.
    first_in_storage: BTreeMap<usize, usize>,
    /// Tensors with a lower serial were there before it.
    pub first_serial: u64,
    /// The inner ops that are running, from the outside in.
    pub running: SmallVec<[Entry; 2]>,
    /// The first ops that it called itself.
    pub inner_ops: Vec<Entry>,
    /// Whether the inner op that is running belongs to an op with a derivative of its own.
    pub is_within_derivative: bool,
    /// What the plans of its inner ops decided, each with the serial of that op's result.
    pub reasons: Vec<(u64, Reason)>,
    /// The cells of its tensors that kernels have written.
    pub writes: Vec<(Storage, Cells)>,
    /// Whether one of those kernels got as far as changing a cell.
    pub has_written: Cell<bool>,
    /// Whether the op failed after that.
    pub is_cut_short: bool,
    pub copies: Vec<(WeakStorage, HiddenCopy)>,
    /// Whether a kernel has read one of its tensors.
    pub has_read: bool,
    /// Whether a kernel has made new numbers, as opposed to moving elements.
    pub has_computed: bool,
    /// Whether it has computed into a temporary, and copied that to its target.
    pub has_stored: bool,
    /// In a trace, where findings are off: the kind that the call would give.
    pub finding: Option<&'static str>,
}

impl ActiveOp {
    pub(crate) fn of(call: &Rc<Call>) -> Box<Self> {
        let mut op = Self::without_tensors(Callee::Op(call.entry));
        for (parameter, value) in call.signature.parameters.iter().zip(&call.values) {
            value.each_tensor(&mut |tensor| op.tensors.push((parameter.name, tensor.clone())));
        }
        op.index_tensors();
        (op.call, op.executor) = (Some(Rc::clone(call)), call.executor);
        op
    }

    pub(crate) fn new(callee: Callee, tensors: Vec<(&'static str, Tensor)>) -> Box<Self> {
        let mut op = Self::without_tensors(callee);
        op.tensors = tensors.into();
        op.index_tensors();
        op
    }

    fn index_tensors(&mut self) {
        if self.tensors.len() > MAX_SEARCHED {
            for (nth, (_, tensor)) in self.tensors.iter().enumerate() {
                self.first_in_storage.entry(tensor.storage().identity()).or_insert(nth);
            }
        }
    }

    /// It is boxed, as it changes hands several times in each op.
    fn without_tensors(callee: Callee) -> Box<Self> {
        Box::new(Self {
            first_in_storage: BTreeMap::new(),
            callee,
            call: None,
            executor: Executor::Cpu,
            tensors: SmallVec::new(),
            first_serial: Tensor::next_serial(),
            running: SmallVec::new(),
            inner_ops: Vec::new(),
            is_within_derivative: false,
            reasons: Vec::new(),
            writes: Vec::new(),
            has_written: Cell::new(false),
            is_cut_short: false,
            copies: Vec::new(),
            has_read: false,
            has_computed: false,
            has_stored: false,
            finding: None,
        })
    }

    /// The first of its tensors that lies in `storage`.
    pub(crate) fn given(&self, storage: &Storage) -> Option<&(&'static str, Tensor)> {
        let is_there = |(_, tensor): &&(_, Tensor)| tensor.state().is_on(storage);
        if self.first_in_storage.is_empty() {
            return self.tensors.iter().find(is_there);
        }
        let indexed = self.first_in_storage.get(&storage.identity()).map(|&nth| &self.tensors[nth]);
        // Only `out`, which comes last, can have moved to another storage since.
        indexed.into_iter().chain(self.tensors.last()).find(is_there)
    }

    pub(crate) fn is_given(&self, storage: &Storage) -> bool {
        self.given(storage).is_some()
    }

    /// The tensors whose elements it is asked to change.
    pub(crate) fn targets(&self) -> Vec<&Tensor> {
        self.call.as_deref().map(Call::targets).unwrap_or_default()
    }

    pub(crate) fn has_written_to(&self, storage: &Storage) -> bool {
        self.writes.iter().any(|(written, _)| written.is(storage))
    }

    /// Whether it is made of other ops.
    pub(crate) fn is_composite(&self) -> bool {
        self.callee.entry().is_some_and(|entry| matches!(entry.op.body, Body::Composite(_)))
    }

    /// Whether what runs now is the op itself, and no inner op.
    pub(crate) fn is_direct(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether PyTorch too reaches the running op through other ops, and gives it a node.
    pub(crate) fn is_delegated(&self) -> bool {
        let mut callers = self.callee.entry().into_iter().chain(self.running.iter().copied());
        callers.next_back();
        callers.all(Entry::delegates)
    }

    /// The inner op that is running, unless there is none or the user would not know its name.
    pub(crate) fn inner_op(&self) -> Option<Entry> {
        let is_telling = |entry: &Entry| {
            entry.op.visibility == Visibility::Public
                && !self.callee.entry().is_some_and(|own| entry.looks_like(own))
        };
        self.running.iter().copied().find(is_telling)
    }

    pub(crate) fn enter(&mut self, inner: Entry) {
        if self.is_direct() && self.inner_ops.len() < MAX_INNER_OPS {
            self.inner_ops.push(inner);
        }
        self.running.push(inner);
    }

    pub(crate) fn leave(&mut self, inner: &Call, result: &Result<Value>) {
        self.running.pop();
        if let Ok(Value::Tensor(result)) = result {
            let reasons = inner.reasons.take().into_iter();
            self.reasons.extend(reasons.map(|reason| (result.serial(), reason)));
        }
    }

    /// Looks at a kernel that is about to run.
    pub(crate) fn before_kernel(&mut self, launched: &Launched) -> Result<()> {
        let Launched { kernel, inputs, output, .. } = launched;
        self.has_computed |= kernel.computes();
        self.has_read |= inputs.iter().any(|input| self.is_given(&input.storage));
        if self.is_given(&output.storage) {
            let cells = self.written_cells(launched)?;
            self.writes.push((output.storage.clone(), cells));
        } else if let (Kernel::Copy(_), 2..) = (kernel, output.layout.numel())
            && let Some(&(operand, _)) = self.given(&inputs[0].storage)
        {
            let dtype = output.storage.dtype();
            let copy = HiddenCopy { operand, dtype, bytes: output.layout.numel() * dtype.size() };
            self.copies.push((output.storage.downgrade(), copy));
        }
        Ok(())
    }

    /// Looks at how a kernel ended. The other faults come before the first write.
    pub(crate) fn after_kernel(&self, launched: &Launched, outcome: &Result<Written, Fault>) {
        let may_have_written = matches!(
            outcome,
            Ok(_)
                | Err(Fault::Cancelled
                    | Fault::DivisionByZero
                    | Fault::DoesNotFit { .. }
                    | Fault::Gpu(_))
        );
        if may_have_written && !self.writes.is_empty() && self.is_given(&launched.output.storage) {
            self.has_written.set(true);
        }
    }

    /// One for each storage that it wrote to. An operand may lie there too, so a target comes first.
    pub(crate) fn written_tensors(&self) -> Vec<(&'static str, Tensor)> {
        let targets = self.targets();
        let mut tensors = self.tensors.clone();
        tensors.sort_by_key(|(_, tensor)| !targets.iter().any(|target| target.is(tensor)));
        let mut written: Vec<(_, Tensor)> = Vec::new();
        for (storage, _) in &self.writes {
            let is_on = |(_, tensor): &(_, Tensor)| tensor.state().is_on(storage);
            if !written.iter().any(is_on) {
                written.extend(tensors.iter().find(|given| is_on(given)).cloned());
            }
        }
        written
    }

    fn written_cells(&self, launched: &Launched) -> Result<Cells> {
        let Launched { kernel, inputs, output, .. } = launched;
        // Reading the indices would cost a GPU a trip to the host.
        let is_cheap =
            output.layout.numel() <= MAX_LISTED && launched.is_on_host() && launched.has_data();
        let views = self.tensors.iter().filter(|(_, tensor)| tensor.state().is_on(&output.storage));
        Ok(match kernel {
            // Whether it overlaps an operand must be known exactly.
            Kernel::Scatter { .. } if is_cheap || views.clone().count() > 1 => {
                Cells::Listed(launched.scattered()?.into_iter().flatten().collect())
            }
            Kernel::Scatter { .. } => {
                let whole = views.map(|(_, tensor)| tensor.storage_layout()).next();
                Cells::Among(whole.unwrap_or_default())
            }
            Kernel::Map { function: Function::Select, .. }
                if let Some(kept) = (1..3).find(|&nth| inputs[nth].is_same_view(output)) =>
            {
                if !is_cheap {
                    return Ok(Cells::Among(output.layout.clone()));
                }
                let cells = output.layout.positions().zip(inputs[0].values());
                let changed = cells.filter(|(_, holds)| holds.is_nonzero() == (kept == 2));
                Cells::Listed(changed.map(|(cell, _)| cell).collect())
            }
            _ => Cells::Viewed(output.layout.clone()),
        })
    }
}

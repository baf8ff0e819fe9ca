//! Plans that change which memory a tensor sees.

use std::rc::Rc;

use tsr_kernels::{FloatToInt, Kernel};

use crate::autograd::{Grad, UNDER_NO_GRAD};
use crate::device::rules::NewMemory;
use crate::error::ensure;
use crate::op::Call;
use crate::tensor::{Array, State, ViewKind, check_extent, garbage};
use crate::{
    Context, Layout, Mark, MarkKind, Origin, Result, Scalar, Storage, Tensor, Value, args, op,
};

/// A view that belongs to the input's base, or the input itself restrided if the op is in place.
pub(crate) fn view(call: &Call, storage: Storage, layout: Layout) -> Result<Tensor> {
    let input = call.input();
    let view_kind = Some(if call.entry.op.slices { ViewKind::Slice } else { ViewKind::Other });
    if !call.device.is_host() && !layout.is_contiguous() {
        call.consult(|rules| &rules.strides);
    }
    if call.is_in_place() {
        input.restride(storage, layout)?;
        input.update(|state| state.view_kind = view_kind);
        return Ok(input.clone());
    }
    let mut state = State::new(storage, layout, input.device(), input.state().version.clone())?;
    state.view_kind = view_kind;
    // An op without an autograd node, such as `detach`, cuts the tie to the base.
    if call.grad_fn.get().is_some() {
        state.base = Some(input.state().base.clone().unwrap_or_else(|| input.clone()));
        state.autograd.stamp = state.version.stamp();
        state.autograd.restriction = if call.grad_enabled {
            input.state().autograd.restriction
        } else {
            Some(UNDER_NO_GRAD)
        };
    }
    Ok(Tensor::from_state(state))
}

impl Context {
    /// Views of the whole of each new result. Their nodes are named as the result's is.
    pub(super) fn view_of_all(&mut self, call: &Call, result: Value) -> Result<Value> {
        let mut failure = Ok(());
        let views = result.map(&mut |value| {
            let base = value.as_tensor().filter(|_| call.targets().is_empty())?;
            let view = self.invoke_tensor(op!(alias), args![base]);
            let view = view.map_err(|error| failure = Err(error)).ok()?;
            if let (Grad::Node(node, _), Some(name)) = (view.stored_grad(), base.grad_fn()) {
                node.name.set(name);
            }
            Some(view.into())
        });
        failure.map(|()| views)
    }

    pub(super) fn logical_view(&mut self, call: &Call, shape: &[usize]) -> Result<Tensor> {
        let original = call.input().storage();
        let mirror = original.mirror(&call.input().storage_layout())?;
        self.propagate(call, &original, None)?;
        view(call, mirror, Layout::contiguous(shape))
    }

    /// Passes a write to `storage` on to its original and its mirrors, except the one it came from.
    pub(super) fn propagate(
        &mut self,
        call: &Call,
        storage: &Storage,
        from: Option<&Storage>,
    ) -> Result<()> {
        let is_sender = |other: &Storage| from.is_some_and(|from| from.is(other));
        let own = storage.as_allocated();
        if let Some((original, view)) =
            storage.original().filter(|(original, _)| !is_sender(original))
        {
            self.copy(call, (&own, &Layout::contiguous(&view.shape)), (original, view))?;
            self.propagate(call, original, Some(storage))?;
        }
        for mirror in storage.mirrors().iter().filter(|mirror| !is_sender(mirror)) {
            if let Some((source, view)) = mirror.original() {
                self.copy(call, (source, view), (mirror, &Layout::contiguous(&view.shape)))?;
                self.propagate(call, mirror, Some(storage))?;
            }
        }
        Ok(())
    }

    fn copy(
        &mut self,
        call: &Call,
        from: (&Storage, &Layout),
        to: (&Storage, &Layout),
    ) -> Result<()> {
        let kernel = Kernel::Copy(FloatToInt::X86);
        let [from, to] = [from, to]
            .map(|(storage, layout)| Array { storage: storage.clone(), layout: layout.clone() });
        self.launch(call, &kernel, to.dtype(), &[from], &[to])
    }

    pub(crate) fn resize(
        &mut self,
        call: &Call,
        tensor: &Tensor,
        layout: Layout,
    ) -> Result<Tensor> {
        check_extent(&layout, tensor.dtype())?;
        let (storage, end) = (tensor.storage(), layout.end());
        self.grow(call, &storage, end, None)?;
        if layout.shape != tensor.shape() {
            tensor.state().version.count_write();
        }
        // PyTorch notices only after it has changed the shape, and leaves that.
        let (needed, present) = (end * tensor.dtype().size(), storage.window().end);
        let fits = storage.can_grow() || needed <= present;
        tensor.restride(storage, layout)?;
        ensure!(
            fits,
            Runtime,
            "this storage cannot grow, as NumPy shares its memory. The tensor keeps its new shape, \
             which needs {needed} bytes of {present}: in PyTorch, reading it is out of bounds"
        );
        Ok(tensor.clone())
    }

    pub(super) fn logical_copy(
        &mut self,
        call: &Call,
        tensor: &Tensor,
        shape: &[usize],
    ) -> Result<Tensor> {
        let (old, new) = (tensor.storage_layout(), Layout::contiguous(shape));
        check_extent(&new, tensor.dtype())?;
        let flat = Storage::to_be_written(call.executor, tensor.dtype(), old.numel())?;
        self.copy(call, (&tensor.storage(), &old), (&flat, &Layout::contiguous(&old.shape)))?;

        let kept = Layout::contiguous(&[old.numel().min(new.numel())]);
        let storage = Storage::to_be_written(call.executor, tensor.dtype(), kept.numel())?;
        self.copy(call, (&flat, &kept), (&storage, &kept))?;
        self.grow(call, &storage, new.numel(), Some(NewMemory::Zeros))?;
        tensor.restride(storage, new)?;
        tensor.disown();
        Ok(tensor.clone())
    }

    /// Adds unwritten elements up to `len`. They hold `content`, or else what the device gives.
    pub(super) fn grow(
        &self,
        call: &Call,
        storage: &Storage,
        len: usize,
        content: Option<NewMemory>,
    ) -> Result<()> {
        if len <= storage.numel() {
            return Ok(());
        }
        if call.device.is_meta() {
            storage.grow_without_data(len);
            return Ok(());
        }
        let fills = call.settings.deterministic && call.settings.fill_uninitialized_memory;
        let fill = match content.map_or_else(|| call.rule(|rules| &rules.new_memory), Ok)? {
            NewMemory::Zeros => Some(Scalar::Int(0)),
            NewMemory::Garbage => fills.then(|| garbage::deterministic_fill(storage.dtype())),
        };
        let entry = self.active.as_ref().and_then(|op| op.callee.entry()).unwrap_or(call.entry);
        let origin = Origin {
            op: entry.to_string(),
            remedy: entry.op.unwritten_remedy,
            place: self.place().cloned(),
            growth: (storage.numel(), len),
            owner: None,
        };
        let kind = if fill.is_some() { MarkKind::Filled } else { MarkKind::Garbage };
        let mark = Mark { kind, origin: Some(Rc::new(origin)), inherited: false };
        storage.grow(len, (fill, mark), &self.interrupt)
    }
}

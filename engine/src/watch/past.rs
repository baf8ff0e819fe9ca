//! The history of a program's tensors. The program keeps a list of its latest calls, which are
//! run again here without their elements, so that each plan gives its reasons.

use std::rc::Rc;

use foldhash::HashMap;

use super::seen::{SeenCall, SeenTensor, StorageId};
use super::{Whence, equivalents};
use crate::names::intern;
use crate::{Context, Device, Event, HiddenCopy, Result, Storage, Tensor, Trace};

/// Calls that have been run again, and the tensors that they left.
pub struct Past {
    cx: Context,
    /// The latest view comes last.
    views: HashMap<StorageId, Vec<Tensor>>,
    trace: Trace,
}

impl Default for Past {
    fn default() -> Self {
        Self { cx: super::context(), views: HashMap::default(), trace: Trace::default() }
    }
}

impl Past {
    /// Adds the next call.
    pub fn replay(&mut self, call: &SeenCall, whence: Whence) -> Result<()> {
        let device = super::enter(&mut self.cx, call, whence);
        let operands = call.operands.iter().map(|operand| self.tensor(&operand.tensor, device));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        for result in call.results.iter().filter(|it| !call.has_operand_on(it.storage)) {
            self.views.remove(&result.storage);
        }

        let (is_own, mut trace) = self.traced(|this| this.run(call, &operands));
        if !is_own {
            let admitted;
            (admitted, trace) = self.traced(|this| this.admit(call, &operands, device));
            admitted?;
        }
        if let Some(event) = trace.events.pop() {
            self.trace.events.push(with_measured_copies(event, call, &operands));
        }
        Ok(())
    }

    /// The calls that made or wrote a tensor.
    pub fn into_trace(self) -> Trace {
        self.trace
    }

    pub(super) fn find(&self, seen: &SeenTensor) -> Option<&Tensor> {
        let is_it = |it: &&Tensor| seen.is_shaped_as(it) && it.storage_layout() == seen.layout();
        self.views.get(&seen.storage)?.iter().rev().find(is_it)
    }

    /// The view that `seen` stands for, or else the latest of its storage.
    pub(super) fn nearest(&self, seen: &SeenTensor) -> Option<&Tensor> {
        self.find(seen).or_else(|| self.views.get(&seen.storage)?.last())
    }

    fn traced<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Trace) {
        Context::traced(self, run)
    }

    fn tensor(&mut self, seen: &SeenTensor, device: Device) -> Result<Tensor> {
        if let Some(known) = self.find(seen).filter(|known| known.device() == device) {
            return Ok(known.clone());
        }
        self.view(seen, device)
    }

    fn view(&mut self, seen: &SeenTensor, device: Device) -> Result<Tensor> {
        let (dtype, views) = (seen.dtype()?, self.views.entry(seen.storage).or_default());
        let known = views.last().map(Tensor::storage).filter(|it| it.nbytes() >= seen.nbytes);
        let storage = match known {
            Some(storage) => storage.read_as(dtype),
            None => Storage::without_data(dtype, seen.nbytes / dtype.size(), None)?,
        };
        let tensor = Tensor::new(storage, seen.layout(), device)?;
        views.push(tensor.clone());
        Ok(tensor)
    }

    /// Whether the engine's own op gives what PyTorch's gave, down to the strides.
    fn run(&mut self, call: &SeenCall, operands: &[Tensor]) -> bool {
        let result =
            call.args(operands).and_then(|args| equivalents::invoke(&mut self.cx, &call.op, &args));
        let Ok(result) = result else { return false };
        let results = result.tensors();
        let fits = |(own, seen): (&&Tensor, &SeenTensor)| {
            seen.is_shaped_as(own) && own.storage_layout() == seen.layout()
        };
        if results.is_empty() || !results.iter().zip(&call.results).all(fits) {
            return false;
        }
        for (own, seen) in results.into_iter().zip(&call.results) {
            own.storage().drop_data();
            own.storage().update(|contents| contents.marks = None);
            self.views.entry(seen.storage).or_default().push(own.clone());
        }
        true
    }

    fn admit(&mut self, call: &SeenCall, operands: &[Tensor], device: Device) -> Result<()> {
        let mut results = Vec::new();
        for seen in &call.results {
            let is_written = |it: &&super::seen::Operand| it.is_written;
            let is_target =
                call.operands.iter().filter(is_written).any(|it| it.tensor.storage == seen.storage);
            results.push(if is_target {
                self.tensor(seen, device)
            } else {
                self.view(seen, device)
            }?);
        }
        self.cx.admit_seen(super::foreign(call, operands, &results), |_| Ok(()))
    }
}

impl AsMut<Context> for Past {
    fn as_mut(&mut self) -> &mut Context {
        &mut self.cx
    }
}

/// The copies that PyTorch was seen to make take the place of those that the engine made.
fn with_measured_copies(event: Rc<Event>, call: &SeenCall, operands: &[Tensor]) -> Rc<Event> {
    let Some(measured) = &call.copies else { return event };
    let copy = |&(nth, bytes): &(Option<usize>, usize)| {
        let operand = nth.and_then(|nth| Some((call.operands.get(nth)?, operands.get(nth)?)));
        HiddenCopy {
            operand: operand.map_or("", |(seen, _)| intern(&seen.name)),
            dtype: operand.map_or(event.result.dtype, |(_, tensor)| tensor.dtype()),
            bytes,
        }
    };
    let total = |copies: &[HiddenCopy]| copies.iter().map(|copy| copy.bytes).sum::<usize>();
    let copies = Vec::from_iter(measured.iter().map(copy));
    let mut event = Event::clone(&event);
    event.allocated = event.allocated - total(&event.copies) + total(&copies);
    event.copies = copies;
    Rc::new(event)
}

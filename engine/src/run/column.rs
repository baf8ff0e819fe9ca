//! An op within a column of a comparison, which keeps a record of it.

use std::rc::Rc;

use super::placement;
use crate::compare::{Replay, Site};
use crate::error::ensure;
use crate::op::Call;
use crate::{Args, Context, Device, Entry, Result, Tensor, Value};

impl Context {
    /// Gives the columns under way their copy of `tensor`. Ops do this themselves; call it before
    /// looking at a tensor in any other way.
    pub fn touch(&mut self, tensor: &Tensor) -> Result<()> {
        self.check_comparable(tensor.device())?;
        self.columns.touch(tensor)
    }

    pub(super) fn check_comparable(&self, device: Device) -> Result<()> {
        let is_compared = device.is_meta() && !self.columns.is_empty();
        ensure!(!is_compared, Unsupported, "tensors on meta in a comparison or a command");
        Ok(())
    }

    /// `tensor` as the innermost column sees it, in a form that outlives the column.
    pub fn keep(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.touch(tensor)?;
        tensor.check_comparable()?;
        Ok(Tensor::from_state(tensor.state().on_duplicate(tensor.storage())))
    }

    pub(super) fn touch_all(&mut self, args: &Args) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        args.tensors().into_iter().try_for_each(|tensor| self.touch(tensor))
    }

    /// A failure to bind is an outcome of the column too.
    pub(super) fn invoke_in_column(
        &mut self,
        entry: Entry,
        args: &Args,
        bound: Result<Rc<Call>>,
    ) -> Result<Value> {
        let column = self.columns.innermost().expect("a column is under way");
        let replay = column.keeps_steps().then(|| Replay::of(entry, args, &self.globals));
        column.start_op(self.autograd.is_in_backward)?;

        let (site, result) = match bound {
            Ok(call) => {
                let overlaps = self.has_uncertain_overlap(&call, args)?;
                let result = self.invoke_outermost(&call, args);
                if overlaps
                    && result.is_ok()
                    && let Some(uncertainties) = self.columns.uncertainties()
                {
                    uncertainties.after_overlap(&call, self.location.place.clone())?;
                }
                (Some(site(&call, &result)), result)
            }
            Err(error) => (None, Err(error)),
        };

        let column = self.columns.innermost().expect("a column is under way");
        column.finish_op((entry, args, replay), site, &self.location, &result)?;
        result
    }
}

fn site(call: &Call, result: &Result<Value>) -> Site {
    Site {
        device: call.device,
        computed: computed(call, result),
        is_mismatched: result.is_err() && placement::check(call).is_err(),
        is_creation: call.operands().is_empty() && call.target().is_none(),
    }
}

/// Whether the call made a tensor from others, as opposed to creating, moving or viewing one.
fn computed(call: &Call, result: &Result<Value>) -> bool {
    let operands = call.operands();
    let made = result.as_ref().map(Value::tensors).unwrap_or_default();
    let is_new = |tensor: &Tensor| {
        operands.iter().all(|(_, operand)| !operand.storage().is(&tensor.storage()))
    };
    let stayed =
        |tensor: &Tensor| operands.iter().any(|(_, operand)| operand.device() == tensor.device());
    made.into_iter().any(|tensor| stayed(tensor) && (call.is_in_place() || is_new(tensor)))
}

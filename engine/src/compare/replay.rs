//! A call as it was made, to be made again elsewhere.

use std::rc::Rc;

use super::{Outcome, Run};
use crate::context::Globals;
use crate::{
    Args, Column, Context, DType, Device, Entry, ErrorKind, MemoryFormat, Result, Scalar, Settings,
    Storage, Tensor, Value, args, op,
};

#[derive(Clone, Debug)]
pub(crate) struct Replay {
    pub(super) entry: Entry,
    /// Safe from later writes, and aliased among each other as they were.
    pub(super) args: Rc<Args>,
    pub(super) settings: Settings,
    /// See [`Context::enter_as_written`].
    pub(super) is_as_written: bool,
}

impl Replay {
    pub(crate) fn of(entry: Entry, args: &Args, globals: &Globals) -> Self {
        let mut copies: Vec<(Storage, Storage)> = Vec::new();
        let mut frozen = |tensor: &Tensor| {
            // Only a few operands are ever checked for aliasing, and `cat` may have thousands.
            const SEARCHED: usize = 8;
            let own = tensor.storage();
            let known = copies.iter().take(SEARCHED).find(|(original, _)| original.is(&own));
            let copy = known.map_or_else(|| own.duplicate(), |(_, copy)| copy.read_like(&own));
            copies.push((own, copy.clone()));
            Tensor::from_state(tensor.state().on_duplicate(copy))
        };
        let args = args.map(&mut |value| value.as_tensor().map(|tensor| frozen(tensor).into()));
        let is_as_written = globals.accelerator.is_some();
        Self { entry, args: Rc::new(args), settings: globals.settings, is_as_written }
    }

    pub(super) fn tensors(&self) -> Vec<&Tensor> {
        self.args.tensors()
    }

    pub(super) fn has_zero_as_second_argument(&self) -> bool {
        match self.args.values().nth(1) {
            Some(Value::Tensor(tensor)) => !tensor.values().all(Scalar::is_nonzero),
            other => other.and_then(Value::as_scalar).is_some_and(|number| !number.is_nonzero()),
        }
    }

    /// The same call, with the device's own accumulators and float64 as the default.
    pub(super) fn widened(&self) -> Self {
        let settings =
            Settings { accumulate: None, default_dtype: DType::Float64, ..self.settings };
        Self { settings, ..self.clone() }
    }

    /// The same call, kept off any GPU and away from real PyTorch.
    pub(crate) fn on_model(self) -> Self {
        let settings = Settings { model: true, fallback: false, ..self.settings };
        Self { settings, is_as_written: false, ..self }
    }

    pub(crate) fn with_findings(self) -> Self {
        Self { settings: Settings { findings: true, ..self.settings }, ..self }
    }

    /// These arguments, under the settings of another call.
    pub(super) fn with_settings_of(&self, other: &Self) -> Self {
        Self { settings: other.settings, ..self.clone() }
    }
}

/// What a replay does to each argument first. `None` leaves it as it is.
pub(crate) type Change = fn(&mut Context, &Value) -> Result<Option<Value>>;

impl Context {
    /// Makes the call in `column`, which stands in for the device `from` in the arguments too.
    pub(crate) fn replay(
        &mut self,
        replay: &Replay,
        from: Device,
        column: &Column,
        change: Change,
    ) -> Result<Run> {
        if replay.is_as_written {
            self.enter_as_written(column);
        } else {
            self.enter(column);
        }
        // One op has no later ones to discard what is unknown, and nothing asks for an estimate.
        if let Some(entered) = self.sandboxes.last_mut() {
            entered.uncertainties = None;
        }
        self.globals.settings = replay.settings;
        self.set_grad_enabled(false);
        let mut failure = None;
        let args = replay.args.map(&mut |value| match value {
            Value::Device(device)
                if !replay.is_as_written
                    && device.meant_beside(from).resolved() == from.resolved() =>
            {
                Some(column.device().into())
            }
            _ => change(self, value).unwrap_or_else(|error| failure.replace(error).and(None)),
        });
        let result = failure.map_or_else(|| self.invoke(replay.entry, args), Err);
        let run = self.leave(Outcome::of(&result)).expect("the column was entered above");
        match result {
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Unavailable) =>
            {
                Err(error)
            }
            _ => Ok(run),
        }
    }
}

pub(super) fn unchanged(_: &mut Context, _: &Value) -> Result<Option<Value>> {
    Ok(None)
}

pub(super) fn contiguous(cx: &mut Context, value: &Value) -> Result<Option<Value>> {
    let copy =
        |tensor| cx.invoke(op!(clone), args![tensor; memory_format = MemoryFormat::Contiguous]);
    value.as_tensor().map(copy).transpose()
}

//! A call as it was made, to be made again elsewhere.

use std::rc::Rc;

use crate::globals::Globals;
use crate::{Args, DType, Entry, Scalar, Settings, Storage, Tensor, Value};

#[derive(Clone, Debug)]
pub(crate) struct Replay {
    pub(crate) entry: Entry,
    /// Safe from later writes, and aliased among each other as they were.
    pub(crate) args: Rc<Args>,
    pub(crate) settings: Settings,
    /// See [`ColumnMode::AsWritten`](crate::ColumnMode::AsWritten).
    pub(crate) is_as_written: bool,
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

    pub(crate) fn tensors(&self) -> Vec<&Tensor> {
        self.args.tensors()
    }

    pub(crate) fn has_zero_as_second_argument(&self) -> bool {
        match self.args.values().nth(1) {
            Some(Value::Tensor(tensor)) => !tensor.values().all(Scalar::is_nonzero),
            other => other.and_then(Value::as_scalar).is_some_and(|number| !number.is_nonzero()),
        }
    }

    /// The same call, with the device's own accumulators and float64 as the default.
    pub(crate) fn widened(&self) -> Self {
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
    pub(crate) fn with_settings_of(&self, other: &Self) -> Self {
        Self { settings: other.settings, ..self.clone() }
    }
}

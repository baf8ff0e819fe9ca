//! What `torch.cuda.is_available()` and similar checks answer, and the hint for code that stops
//! there.

use tsr_engine::{Column, Device};

use super::Interpreter;
use crate::Document;

/// The accelerators that code may ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accelerator {
    Cuda,
    Mps,
}

#[derive(Default)]
pub(crate) struct Availability {
    /// The columns of all comparisons that are running.
    pub compared: Vec<Column>,
    refusal: Option<Refusal>,
}

/// The last time that the code was told that an accelerator is not there.
struct Refusal {
    accelerator: Accelerator,
    place: Option<String>,
    tensors_made: u64,
}

impl Accelerator {
    fn is(self, device: Device) -> bool {
        match self {
            Self::Cuda => device.is_cuda(),
            Self::Mps => device.kind() == "mps",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Mps => "mps",
        }
    }
}

impl Interpreter {
    /// Whether the user has named it: as the default device, or as any column of a comparison. So
    /// all columns get the same answer, and take the same path.
    pub(crate) fn is_asked_for(&self, accelerator: Accelerator) -> bool {
        let columns =
            self.view.devices.iter().chain(&self.availability.compared).map(Column::device);
        columns.chain([self.engine.default_device()]).any(|device| accelerator.is(device))
    }

    /// Passes the answer to a guard on, and remembers a no.
    pub(crate) fn answer_guard(&mut self, accelerator: Accelerator, is_available: bool) -> bool {
        if !is_available {
            let place = self.located.as_ref().map(|span| span.place().to_string());
            let tensors_made = self.engine.tensors_made();
            self.availability.refusal = Some(Refusal { accelerator, place, tensors_made });
        }
        is_available
    }

    /// Gives a hint after a script that made no tensor once an `is_available()` was false.
    pub(crate) fn hint_at_guard(&mut self) {
        let refusal = self.availability.refusal.take();
        if let Some(refusal) = refusal.filter(|it| it.tensors_made == self.engine.tensors_made()) {
            self.output.diagnose(&refusal.hint("ran no op after that"));
        }
    }

    /// Gives a hint after a script that left its columns' devices, if an `is_available()` was
    /// false.
    pub(crate) fn hint_at_choice(&mut self) {
        if let Some(refusal) = self.availability.refusal.take() {
            self.output.diagnose(&refusal.hint("may have chosen the CPU"));
        }
    }
}

impl Refusal {
    fn hint(&self, consequence: &str) -> Document {
        let name = self.accelerator.name();
        let at = self.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let hint = format!(
            "the script found{at} that {name} is not available, and {consequence}; use --devices \
             cpu,{name} to run it on the {name} model"
        );
        Document::of_note("hint", hint)
    }
}

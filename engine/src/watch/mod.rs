//! Judging the calls of a real program, which PyTorch runs in another process.
//!
//! The program sends only suspects, each with its operands and its real results. The engine runs
//! its own op on mirrors of the operands, so that marks and findings come as they do at the prompt,
//! and then holds what it made to the real results. An op that it lacks enters by the door of
//! `run/external`.

mod equivalents;
mod judge;
mod mirror;
mod mirrors;
mod past;
mod rerun;
mod seen;
mod specimen;

use std::rc::Rc;

pub use judge::{Exit, Judge};
pub use mirrors::Standing;
pub use past::Past;
pub use rerun::{Ported, Rerunner, WrongResult};
pub use seen::{Allocation, SeenCall, SeenTensor, StorageId};
pub use specimen::Specimen;

use crate::names::intern;
use crate::place::Location;
use crate::run::external::Foreign;
use crate::{Anchor, Context, Device, Place, Tensor};

/// Where in the program a call comes from.
pub struct Whence {
    /// A finding of one kind is reported once for each place.
    pub place: Place,
    /// A finding gives it back.
    pub anchor: Anchor,
    /// The layer, such as `blocks.3.out (Linear)`.
    pub module: Option<Rc<str>>,
    /// Whether the backward pass of that place makes the call.
    pub is_backward: bool,
}

impl From<Whence> for Location {
    fn from(Whence { place, anchor, module, is_backward }: Whence) -> Self {
        Self { place: Some(place), anchor: Some(anchor), module, is_backward, ..Self::default() }
    }
}

/// The program's GPU is its own, so the engine only follows that device's rules.
fn context() -> Context {
    let mut cx = Context::new();
    cx.settings_mut().model = true;
    cx
}

/// Gets ready for `call`, and gives the device whose rules it follows. The other models refuse
/// what they do not know, and where only marks matter the CPU's rules serve as well.
fn enter(cx: &mut Context, call: &SeenCall, whence: Whence) -> Device {
    let device = call.device.parse::<Device>().ok().filter(|device| device.kind() == "cuda");
    cx.set_default_device(device.unwrap_or_default());
    cx.set_location(whence.into());
    cx.default_device()
}

fn foreign<'a>(call: &'a SeenCall, operands: &[Tensor], results: &'a [Tensor]) -> Foreign<'a> {
    let mut foreign =
        Foreign { name: call.name(), operands: Vec::new(), written: Vec::new(), results };
    for (seen, tensor) in call.operands.iter().zip(operands) {
        let name = match &seen.name[..] {
            _ if !seen.is_read => "out",
            "self" => "input",
            name => intern(name),
        };
        foreign.operands.push((name, tensor.clone()));
        if seen.is_written {
            foreign.written.push(tensor.storage());
        }
    }
    foreign
}

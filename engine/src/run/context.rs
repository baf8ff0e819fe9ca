//! The engine's state, and the ways to read and set it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::autograd::explain::LastPass;
use crate::autograd::{Autograd, Tracker};
use crate::findings::Watcher;
use crate::globals::Globals;
use crate::history::History;
use crate::op::ActiveOp;
use crate::place::Location;
use crate::{Anchor, Columns, Device, Findings, Generator, Place, Remarks, Settings, Tensor};

/// The state that PyTorch keeps per process, and the one way to call ops.
// Only the path of an op sees the fields. Each part has its own state and methods.
pub struct Context {
    pub(super) globals: Globals,
    pub(super) location: Location,
    pub(super) interrupt: Arc<AtomicBool>,
    pub(super) active: Option<Box<ActiveOp>>,
    /// What the active op has remarked so far.
    pub(super) fresh_remarks: Rc<RefCell<Remarks>>,
    pub(super) remarks: Remarks,
    pub(super) findings: Findings,
    pub(super) history: History,
    pub(super) autograd: Autograd,
    pub(super) columns: Columns,
}

impl AsMut<Self> for Context {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    /// Starts as if after `torch.manual_seed(0)`, so that every run is repeatable.
    pub fn new() -> Self {
        Self::with_interrupt(Arc::default())
    }

    /// Ops fail as interrupted while `interrupt` is set.
    pub fn with_interrupt(interrupt: Arc<AtomicBool>) -> Self {
        Self {
            globals: Globals::default(),
            location: Location::default(),
            interrupt,
            active: None,
            fresh_remarks: Rc::default(),
            remarks: Remarks::default(),
            findings: Findings::default(),
            history: History::default(),
            autograd: Autograd::default(),
            columns: Columns::default(),
        }
    }

    /// The settings in force, which within a comparison are the column's.
    pub fn settings(&self) -> Settings {
        self.globals.settings
    }

    /// A change within a comparison lasts until its column ends.
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.globals.settings
    }

    /// Where an op without operands or `device=` puts its result.
    pub fn default_device(&self) -> Device {
        self.globals.default_device
    }

    /// As `torch.set_default_device`.
    pub fn set_default_device(&mut self, device: Device) {
        self.globals.default_device = device.resolved();
    }

    /// As `torch.initial_seed`.
    pub fn seed(&self) -> u64 {
        self.globals.generator.seed
    }

    /// Restarts the generator, as `torch.manual_seed` does.
    pub fn manual_seed(&mut self, seed: u64) {
        self.globals.generator = Generator::new(seed);
        if let Some(column) = self.columns.innermost() {
            column.note_seed(seed);
        }
    }

    /// The generator that random ops draw from, on every device. A clone saves its state.
    pub fn generator(&self) -> &Generator {
        &self.globals.generator
    }

    /// Makes random ops go on from the state of `generator`.
    pub fn set_generator(&mut self, generator: Generator) {
        self.globals.generator = generator;
    }

    /// False where `torch.no_grad` would be in force.
    pub fn is_grad_enabled(&self) -> bool {
        self.globals.grad_enabled
    }

    /// As `torch.set_grad_enabled`.
    pub fn set_grad_enabled(&mut self, enabled: bool) {
        self.globals.grad_enabled = enabled;
    }

    /// As `torch.is_inference_mode_enabled`.
    pub fn is_inference_mode(&self) -> bool {
        self.globals.inference_mode
    }

    /// Whether new tensors are inference tensors. It leaves [`Self::is_grad_enabled`] as it is.
    pub fn set_inference_mode(&mut self, is_on: bool) {
        self.globals.inference_mode = is_on;
    }

    /// Says where in the user's code the next ops come from.
    pub fn set_place(&mut self, place: Place) {
        self.location.place = Some(place);
    }

    /// Says which code of that place they come from. A finding gives it back.
    pub fn set_anchor(&mut self, anchor: Anchor) {
        self.location.anchor = Some(anchor);
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    pub(crate) fn place(&self) -> Option<&Place> {
        self.location.place.as_ref()
    }

    pub(crate) fn set_location(&mut self, location: Location) {
        self.location = location;
    }

    /// What ops have found. The columns of a comparison find nothing, unless they are
    /// [told to](Columns::report_findings).
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// As [`Self::findings`], to take them.
    pub fn findings_mut(&mut self) -> &mut Findings {
        &mut self.findings
    }

    pub(crate) fn columns(&self) -> &Columns {
        &self.columns
    }

    /// The columns of comparisons that are under way.
    pub fn columns_mut(&mut self) -> &mut Columns {
        &mut self.columns
    }

    /// Whether ops report findings here.
    pub(crate) fn is_watching(&self) -> bool {
        self.globals.settings.findings && self.columns.allows_findings() && !self.findings.is_full()
    }

    pub(super) fn watcher(&mut self) -> Watcher<'_> {
        Watcher {
            is_on: self.is_watching() && !self.active.as_deref().is_some_and(is_on_meta),
            explains: self.globals.settings.findings,
            findings: &mut self.findings,
            op: self.active.as_ref().expect("an op is running"),
            location: &self.location,
            interrupt: &self.interrupt,
            is_in_backward: self.autograd.is_in_backward,
        }
    }

    pub(super) fn active_op(&mut self) -> &mut ActiveOp {
        self.active.as_mut().expect("an op is running")
    }

    pub(crate) fn tracker(&self) -> Tracker<'_> {
        Tracker {
            op: self.active.as_deref(),
            location: &self.location,
            grad_enabled: self.globals.records_graph(),
            is_in_backward: self.autograd.is_in_backward,
        }
    }

    /// Why `.grad` of `tensor` is None.
    pub fn missing_gradient(&self, tensor: &Tensor) -> String {
        self.autograd.missing_gradient(tensor)
    }

    /// Remembers a pass for [`Self::missing_gradient`], unless a column will undo it.
    pub(crate) fn note_backward_pass(&mut self, roots: &[(Tensor, Option<Tensor>)]) {
        if self.columns.is_empty() {
            self.autograd.last_pass = Some(LastPass::of(self.place().cloned(), roots));
        }
    }

    /// What ops have remarked since [`Self::take_remarks`] was last called.
    pub fn remarks(&self) -> &Remarks {
        &self.remarks
    }

    /// Gives [`Self::remarks`], and starts them anew.
    pub fn take_remarks(&mut self) -> Remarks {
        std::mem::take(&mut self.remarks)
    }

    /// A number that grows whenever a tensor is made.
    #[doc(hidden)]
    pub fn tensors_made(&self) -> u64 {
        Tensor::next_serial()
    }

    /// Large buffers are kept for the next ops. This gives them back, as before a pause.
    #[doc(hidden)]
    pub fn release_spare_memory(&self) {
        tsr_kernels::memory::release_spare();
    }
}

/// There are no elements to find anything in.
fn is_on_meta(op: &ActiveOp) -> bool {
    op.call.as_ref().is_some_and(|call| call.device.is_meta())
}

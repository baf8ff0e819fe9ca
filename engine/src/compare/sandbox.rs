//! One column of a comparison: private copies of what it touches, and a record of its ops.

use std::collections::{HashMap, HashSet};

use super::effects::Effects;
use super::log::Log;
use super::seeds::Seeds;
use super::{Callee, Outcome, Replay, Run, Step, Variation};
use crate::context::Globals;

use crate::storage::WeakStorage;
use crate::tensor::{State, ViewKind, check_dtype};
use crate::uncertainty::Uncertainties;
use crate::{
    Args, Column, Context, Device, Entry, Place, Remarks, Result, Tensor, UncertaintyKind, Value,
    limits,
};

/// Where an op ran, and whether it computed anything there.
pub(crate) struct Site {
    pub device: Device,
    pub computed: bool,
    /// Whether it was refused for tensors on different devices.
    pub is_mismatched: bool,
}

/// Where a column's tensors are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    /// All on the column's device.
    Moved,
    /// Where the code puts them, and the column's device plays every accelerator.
    AsWritten,
    /// Where they were, with no steps kept.
    InPlace,
}

pub(crate) struct Sandbox {
    run: Run,
    outer_globals: Globals,
    /// Tensors with a lower serial belong to whoever started the comparison.
    first_serial: u64,
    /// Those of them that stand on a private copy for now, and how they stood before.
    borrowed: HashMap<u64, (Tensor, State)>,
    /// The private copy of each storage, so that views of one stay views of one.
    copies: HashMap<usize, WeakStorage>,
    log: Log,
    /// Whether an op computed on the column's device.
    computed: bool,
    /// Whether a foreign function stood in for that device, on the host.
    stood_in: bool,
    /// Those of the comparisons that its code has run.
    inner_devices: HashSet<Device>,
    placement: Placement,
    variation: Option<Variation>,
    /// The serial of the first tensor that the current op can have made.
    op_serial: u64,
    is_in_backward: bool,
    seeds: Seeds,
    /// [`Context::garbage_reads`] at the start.
    garbage_reads: usize,
    /// Whether its ops report findings.
    pub is_watched: bool,
    pub effects: Effects,
    /// `None` where the code runs only to be looked at.
    pub uncertainties: Option<Uncertainties>,
}

impl Sandbox {
    pub(crate) fn device(&self) -> Device {
        self.run.column.device().resolved()
    }

    pub(crate) fn keeps_steps(&self) -> bool {
        self.placement != Placement::InPlace && !self.log.is_full
    }

    /// Whether what happens on `device` says something about the column's.
    fn is_own(&self, device: Device) -> bool {
        match self.placement {
            Placement::AsWritten => {
                !device.is_host() || device == self.device() && device.is_measured()
            }
            Placement::Moved | Placement::InPlace => device == self.device(),
        }
    }

    fn home_of(&self, tensor: &Tensor) -> Device {
        match (self.placement, tensor.device()) {
            (Placement::Moved, _) => self.device(),
            (Placement::AsWritten, device) if device.is_host() => host_beside(self.device()),
            (Placement::AsWritten, device) => device.played_by(self.device()),
            (Placement::InPlace, device) => device,
        }
    }

    fn borrow(&mut self, tensor: &Tensor) -> Result<()> {
        if tensor.serial() >= self.first_serial || self.borrowed.contains_key(&tensor.serial()) {
            return Ok(());
        }
        let device = self.home_of(tensor);
        self.run.used_device |= self.is_own(device);
        check_dtype(tensor.dtype(), device)?;
        let original = tensor.storage();
        let known = self.copies.get(&original.identity()).and_then(WeakStorage::upgrade);
        let copy = known.map_or_else(|| original.duplicate(), |copy| copy.read_like(&original));
        self.copies.insert(original.identity(), copy.downgrade());

        let is_aliased = original.is_aliased();
        let before = tensor.state().clone();
        let mut state = before.on_duplicate(copy);
        state.device = device;
        state.was_grown &= before.device == device;
        // Its other views still count, although they stay behind.
        if is_aliased {
            state.view_kind.get_or_insert(ViewKind::Other);
        }
        tensor.update(|current| *current = state);
        self.borrowed.insert(tensor.serial(), (tensor.clone(), before));
        self.vary(tensor)?;
        self.effects.note_borrowed(tensor);
        Ok(())
    }

    pub(crate) fn start_op(&mut self, is_in_backward: bool) -> Result<()> {
        (self.op_serial, self.is_in_backward) = (Tensor::next_serial(), is_in_backward);
        self.run.op_count += 1;
        let count = self.run.op_count;
        self.uncertainties.as_mut().map_or(Ok(()), |uncertainties| uncertainties.start_op(count))
    }

    /// For an op that makes Python values of the elements of `tensor`.
    pub(crate) fn note_read(&mut self, tensor: &Tensor, place: Option<Place>) {
        if self.keeps_steps() {
            self.log.note_used(tensor);
            self.effects.note_read(tensor, place);
        }
    }

    pub(crate) fn note_seed(&mut self, seed: u64) {
        self.seeds.note_seed(seed);
    }

    /// For an input of the column's code: an older tensor, or one that it makes from nothing.
    pub(crate) fn vary(&mut self, input: &Tensor) -> Result<()> {
        let Some(variation) = self.variation else { return Ok(()) };
        let dtype = input.dtype();
        if dtype.is_float() && !self.run.input_floats.contains(&dtype) {
            self.run.input_floats.push(dtype);
        }
        let (met, changed) = &mut self.run.inputs;
        *changed += usize::from(variation.apply(input, *met)?);
        *met += 1;
        Ok(())
    }

    pub(crate) fn record(
        &mut self,
        (op, args, replay): (Entry, &Args, Option<Replay>),
        site: Option<Site>,
        place: Option<Place>,
        result: &Result<Value>,
        remarks: Remarks,
    ) {
        let results = result.as_ref().map(Value::tensors).unwrap_or_default();
        if let Some(site) = site {
            let mut devices = results.iter().map(|tensor| tensor.device()).chain([site.device]);
            self.run.names_accelerator |= devices.any(|device| self.is_named(device, args));
            self.note_site(op, args, site);
        }
        self.run.remarks.merge(&remarks);
        if self.placement == Placement::InPlace {
            return;
        }
        for tensor in results.iter().filter(|tensor| tensor.serial() >= self.op_serial) {
            self.effects.note_made(tensor, place.clone());
        }
        // A query, a tensor of the same shape and a backward pass all leave the elements unseen.
        let uses = !results.is_empty() && op.op.template.is_none() && !self.is_in_backward;
        for tensor in args.tensors() {
            if uses { self.log.note_used(tensor) } else { self.log.note_taken(tensor) }
        }
        if self.keeps_steps() && !op.op.names_device {
            let step = self.step(Callee::Op(op), place, Outcome::of(result), remarks);
            self.log.push(Step { replay, ..step }, &results);
        }
    }

    /// Whether an op on `device` shows that the code names another accelerator than the column's.
    /// One that only looks at the result of an inner comparison does not.
    fn is_named(&self, device: Device, args: &Args) -> bool {
        let is_inner = || {
            self.inner_devices.contains(&device)
                && args.tensors().iter().any(|tensor| tensor.device() == device)
        };
        !device.is_host() && device.kind() != self.device().kind() && !is_inner()
    }

    fn note_site(
        &mut self,
        op: Entry,
        args: &Args,
        Site { device, computed, is_mismatched }: Site,
    ) {
        let is_as_written = self.placement == Placement::AsWritten;
        if is_as_written && op.op.draws {
            self.seeds.note_draw(device.is_host());
        }
        // An optimizer counts its steps in a number on the CPU, wherever its parameters are.
        let is_counting = op.is_in_place() && args.tensors().iter().all(|it| it.rank() == 0);
        if self.is_own(device) {
            self.run.used_device = true;
            self.computed |= computed;
        } else if computed && !is_counting && !is_as_written {
            self.run.strayed.get_or_insert((op, device));
        }
        self.run.mixes_devices |= is_mismatched;
    }

    pub(crate) fn record_foreign(
        &mut self,
        name: &str,
        device: Device,
        place: Option<Place>,
        outcome: &Outcome,
        remarks: Remarks,
    ) {
        self.run.used_device |= self.is_own(device);
        self.stood_in |= remarks.facts.iter().any(|(label, _)| *label == Remarks::ON_HOST);
        self.run.remarks.merge(&remarks);
        if self.keeps_steps() {
            let step = self.step(Callee::Foreign(name.into()), place, outcome.snapshot(), remarks);
            self.log.push(step, &outcome.tensors());
        }
    }

    fn step(&self, op: Callee, place: Option<Place>, outcome: Outcome, remarks: Remarks) -> Step {
        let mut found = self.uncertainties.iter().flat_map(|uncertainties| &uncertainties.found);
        let met_unknown = found.any(|uncertainty| uncertainty.kind == UncertaintyKind::Unknown);
        let is_in_backward = self.is_in_backward;
        Step { remarks, met_unknown, is_in_backward, ..Step::new(op, place, outcome) }
    }
}

/// The CPU of whoever runs `device`: tsr, or a worker with real PyTorch.
fn host_beside(device: Device) -> Device {
    Device::CPU.meant_beside(device)
}

impl Context {
    /// Starts a column of a comparison. Until [`Self::leave`], the default device and the
    /// settings are the column's, and every older tensor that an op meets is swapped for a
    /// private copy on that device, with the same strides, aliasing and marks.
    pub fn enter(&mut self, column: &Column) {
        if let Some(outer) = self.sandboxes.last_mut() {
            outer.inner_devices.insert(column.device().resolved());
        }
        let outer_globals = self.globals.clone();
        self.globals.settings = column.settings(self.globals.settings);
        self.globals.accelerator = None;
        self.set_default_device(column.device());
        let run = Run::new(column.clone(), self.globals.settings);
        self.sandboxes.push(Sandbox {
            run,
            outer_globals,
            first_serial: Tensor::next_serial(),
            borrowed: HashMap::new(),
            copies: HashMap::new(),
            log: Log::default(),
            computed: false,
            stood_in: false,
            inner_devices: HashSet::new(),
            placement: Placement::Moved,
            variation: None,
            op_serial: 0,
            is_in_backward: false,
            seeds: Seeds::default(),
            garbage_reads: self.garbage_reads(),
            is_watched: false,
            effects: Effects::default(),
            uncertainties: Some(Uncertainties::default()),
        });
    }

    /// As [`Self::enter`], for code that names its own devices. The default device is the CPU, and
    /// every accelerator keeps its name but follows the rules of the column's device.
    pub fn enter_as_written(&mut self, column: &Column) {
        self.enter(column);
        self.set_default_device(host_beside(column.device()));
        self.globals.accelerator = Some(column.device());
        if let Some(entered) = self.sandboxes.last_mut() {
            entered.placement = Placement::AsWritten;
        }
    }

    /// As [`Self::enter`], but every tensor stays on its device, and no steps are kept. It is for
    /// looking at what some code would do, without changing anything.
    pub fn enter_in_place(&mut self) {
        let accelerator = self.globals.accelerator;
        self.enter(&self.default_device().into());
        self.globals.accelerator = accelerator;
        if let Some(entered) = self.sandboxes.last_mut() {
            (entered.placement, entered.uncertainties) = (Placement::InPlace, None);
        }
    }

    /// As [`Self::enter`], but the inputs of the code get another layout or dtype.
    pub fn enter_varied(&mut self, column: &Column, variation: Variation) {
        self.enter(column);
        if let Some(entered) = self.sandboxes.last_mut() {
            entered.variation = Some(variation);
        }
    }

    /// Whether what has this serial is older than the column under way, which must not change it.
    pub(crate) fn is_borrowed(&self, serial: u64) -> bool {
        self.sandboxes.last().is_some_and(|sandbox| serial < sandbox.first_serial)
    }

    pub(crate) fn is_comparing(&self) -> bool {
        self.sandboxes.last().is_some_and(|sandbox| sandbox.placement != Placement::InPlace)
    }

    /// Ends the innermost column, if there is one, and puts everything back as it was.
    pub fn leave(&mut self, outcome: Outcome) -> Option<Run> {
        let sandbox = self.sandboxes.pop()?;
        let Sandbox { mut run, outer_globals, borrowed, computed, stood_in, .. } = sandbox;
        run.outcome = outcome.snapshot();
        (run.steps, run.truncated) = (sandbox.log.steps, sandbox.log.is_full);
        run.reuses_seed = sandbox.seeds.is_reused;
        run.read_garbage = self.garbage_reads() > sandbox.garbage_reads;
        run.effects = sandbox.effects.finish(sandbox.first_serial);
        if let Some(Uncertainties { found, layouts, .. }) = sandbox.uncertainties {
            (run.uncertainties, run.layouts) = (found, layouts);
        }
        // Holding the operands of work that the host did is no evidence about a device.
        run.used_device &= computed || !stood_in;
        for (tensor, before) in borrowed.into_values() {
            tensor.update(|state| *state = before);
        }
        self.globals = outer_globals;
        Some(run)
    }

    /// Gives the columns under way their copy of `tensor`. Ops do this themselves; call it before
    /// looking at a tensor in any other way.
    pub fn touch(&mut self, tensor: &Tensor) -> Result<()> {
        self.sandboxes.iter_mut().try_for_each(|sandbox| sandbox.borrow(tensor))
    }

    /// Makes a tensor that the column under way saves in a file one of its side effects.
    pub fn note_saved(&mut self, tensor: &Tensor) {
        if let Some(sandbox) = self.sandboxes.last_mut() {
            sandbox.effects.note_saved(tensor);
        }
    }

    /// Says that the column's code has changed a variable or a container that outlasts it. The
    /// elements that it has read as numbers then count among its side effects.
    pub fn note_stored_values(&mut self) {
        if let Some(sandbox) = self.sandboxes.last_mut() {
            sandbox.effects.stores_values = true;
        }
    }

    /// `tensor` as the innermost column sees it, in a form that outlives the column.
    pub fn keep(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.touch(tensor)?;
        limits::check_comparable(tensor)?;
        Ok(Tensor::from_state(tensor.state().on_duplicate(tensor.storage())))
    }
}

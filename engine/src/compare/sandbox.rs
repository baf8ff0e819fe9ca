//! One column of a comparison: private copies of what it touches, and a record of its ops.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::effects::Effects;
use super::log::Log;
use super::seeds::Seeds;
use super::variation::convert;
use super::{ColumnMode, Outcome, Replay, Run, Step};
use crate::Callee;
use crate::globals::Globals;
use crate::place::Location;
use crate::tensor::storage::WeakStorage;
use crate::tensor::{State, Version, ViewKind, check_dtype};
use crate::uncertainty::Uncertainties;
use crate::{Args, Column, Device, Entry, Place, Remarks, Result, Tensor, UncertaintyKind, Value};

/// Where an op ran, and whether it computed anything there.
pub(crate) struct Site {
    pub device: Device,
    pub computed: bool,
    /// Whether it was refused for tensors on different devices.
    pub is_mismatched: bool,
    /// Whether it makes its result from no tensor, so that this is an input of the code.
    pub is_creation: bool,
}

pub(crate) struct Sandbox {
    run: Run,
    outer_globals: Globals,
    /// Tensors with a lower serial belong to whoever started the comparison.
    pub first_serial: u64,
    /// Those of them that stand on a private copy for now, and how they stood before.
    borrowed: HashMap<u64, (Tensor, State)>,
    /// The private copy of each storage, so that views of one stay views of one.
    copies: HashMap<usize, WeakStorage>,
    /// The same for each version.
    versions: HashMap<usize, Version>,
    /// The borrowed tensors that the code has used itself, and not only through a view.
    used: HashSet<u64>,
    log: Log,
    /// Whether an op computed on the column's device.
    computed: bool,
    /// Whether an external function stood in for that device, on the host.
    stood_in: bool,
    /// Those of the comparisons that its code has run.
    pub inner_devices: HashSet<Device>,
    pub mode: ColumnMode,
    /// The serial of the first tensor that the current op can have made.
    op_serial: u64,
    is_in_backward: bool,
    /// Those of the current op.
    op_remarks: Remarks,
    seeds: Seeds,
    /// [`Findings::garbage_reads`](crate::Findings::garbage_reads) at the start.
    garbage_reads: usize,
    /// Whether its ops report findings.
    pub reports_findings: bool,
    pub effects: Effects,
    /// `None` where the code runs only to be looked at.
    pub uncertainties: Option<Uncertainties>,
}

impl Sandbox {
    /// Gives `globals` the column's device and settings, until [`Self::close`].
    pub(super) fn open(
        column: &Column,
        mode: ColumnMode,
        globals: &mut Globals,
        garbage_reads: usize,
    ) -> Self {
        let (outer_globals, device) = (globals.clone(), column.device());
        globals.settings = column.settings(globals.settings);
        if let Some(dtype) = column.autocast() {
            globals.autocast = [Some(dtype); 2];
        }
        let (default_device, accelerator) = match mode {
            ColumnMode::Moved | ColumnMode::Varied(_) => (device, None),
            ColumnMode::AsWritten => (host_beside(device), Some(device)),
            ColumnMode::InPlace => (device, globals.accelerator),
        };
        (globals.default_device, globals.accelerator) = (default_device.resolved(), accelerator);
        Self {
            run: Run::new(column.clone(), globals.settings),
            outer_globals,
            first_serial: Tensor::next_serial(),
            borrowed: HashMap::new(),
            copies: HashMap::new(),
            versions: HashMap::new(),
            used: HashSet::new(),
            log: Log::default(),
            computed: false,
            stood_in: false,
            inner_devices: HashSet::new(),
            mode,
            op_serial: 0,
            is_in_backward: false,
            op_remarks: Remarks::default(),
            seeds: Seeds::default(),
            garbage_reads,
            reports_findings: false,
            effects: Effects::default(),
            uncertainties: (mode != ColumnMode::InPlace).then(Uncertainties::default),
        }
    }

    /// Gives the record of the column, and puts everything back as it was.
    pub(super) fn close(
        mut self,
        outcome: &Outcome,
        globals: &mut Globals,
        garbage_reads: usize,
    ) -> Run {
        let run = &mut self.run;
        run.outcome = outcome.snapshot();
        (run.steps, run.truncated) = (mem::take(&mut self.log.steps), self.log.is_full);
        run.reuses_seed = self.seeds.is_reused;
        run.read_garbage = garbage_reads > self.garbage_reads;
        run.effects = mem::take(&mut self.effects).finish(self.first_serial);
        if let Some(Uncertainties { found, layouts, .. }) = self.uncertainties.take() {
            (run.uncertainties, run.layouts) = (found, layouts);
        }
        // Holding the operands of work that the host did is no evidence about a device.
        run.used_device &= self.computed || !self.stood_in;
        self.restore(globals)
    }

    /// Puts the tensors and `globals` back as they were.
    pub(super) fn restore(self, globals: &mut Globals) -> Run {
        for (tensor, before) in self.borrowed.into_values() {
            tensor.update(|state| *state = before);
        }
        *globals = self.outer_globals;
        self.run
    }

    pub(crate) fn device(&self) -> Device {
        self.run.column.device().resolved()
    }

    pub(crate) fn keeps_steps(&self) -> bool {
        self.mode != ColumnMode::InPlace && !self.log.is_full
    }

    /// Whether what happens on `device` says something about the column's.
    fn is_own(&self, device: Device) -> bool {
        match self.mode {
            ColumnMode::AsWritten => {
                !device.is_host() || device == self.device() && device.is_measured()
            }
            _ => device == self.device(),
        }
    }

    fn home_of(&self, tensor: &Tensor) -> Device {
        match (self.mode, tensor.device()) {
            (ColumnMode::Moved | ColumnMode::Varied(_), _) => self.device(),
            (ColumnMode::AsWritten, device) if device.is_host() => host_beside(self.device()),
            (ColumnMode::AsWritten, device) => device.played_by(self.device()),
            (ColumnMode::InPlace, device) => device,
        }
    }

    pub(super) fn borrow(&mut self, tensor: &Tensor) -> Result<()> {
        if tensor.serial() >= self.first_serial || self.used.contains(&tensor.serial()) {
            return Ok(());
        }
        self.swap_in_copy(tensor)?;
        self.used.insert(tensor.serial());
        self.vary(tensor)?;
        self.effects.note_borrowed(tensor);
        Ok(())
    }

    fn swap_in_copy(&mut self, tensor: &Tensor) -> Result<()> {
        if self.borrowed.contains_key(&tensor.serial()) {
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
        state.version =
            self.versions.entry(before.version.identity()).or_insert(state.version).clone();
        // A varied input may get another layout or dtype, and so is no view any more.
        if !matches!(self.mode, ColumnMode::Varied(_)) {
            state.base.clone_from(&before.base);
        }
        state.device = device;
        state.was_grown &= before.device == device;
        // Its other views still count, although they stay behind.
        if is_aliased {
            state.view_kind.get_or_insert(ViewKind::Other);
        }
        let base = state.base.clone();
        tensor.update(|current| *current = state);
        self.borrowed.insert(tensor.serial(), (tensor.clone(), before));
        base.map_or(Ok(()), |base| self.swap_in_copy(&base))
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
    fn vary(&mut self, input: &Tensor) -> Result<()> {
        if let Some(dtype) = self.run.column.dtype().filter(|_| input.dtype().is_float()) {
            convert(input, dtype)?;
        }
        let ColumnMode::Varied(variation) = self.mode else { return Ok(()) };
        let dtype = input.dtype();
        if dtype.is_float() && !self.run.input_floats.contains(&dtype) {
            self.run.input_floats.push(dtype);
        }
        let (met, changed) = &mut self.run.inputs;
        *changed += usize::from(variation.apply(input, *met)?);
        *met += 1;
        Ok(())
    }

    /// Takes what the current op has remarked.
    pub(crate) fn note_remarks(&mut self, remarks: &Remarks) {
        self.op_remarks.merge(remarks);
    }

    /// Records the current op. It has no `site` if its arguments could not be bound.
    pub(crate) fn finish_op(
        &mut self,
        (op, args, replay): (Entry, &Args, Option<Replay>),
        site: Option<Site>,
        location: &Location,
        result: &Result<Value>,
    ) -> Result<()> {
        if let (Some(Site { is_creation: true, .. }), Ok(Value::Tensor(input))) = (&site, result) {
            self.vary(input)?;
        }
        let remarks = mem::take(&mut self.op_remarks);
        let results = result.as_ref().map(Value::tensors).unwrap_or_default();
        if let Some(site) = site {
            let mut devices = results.iter().map(|tensor| tensor.device()).chain([site.device]);
            self.run.names_accelerator |= devices.any(|device| self.is_named(device, args));
            self.note_site(op, args, site);
        }
        self.run.remarks.merge(&remarks);
        if self.mode == ColumnMode::InPlace {
            return Ok(());
        }
        for tensor in results.iter().filter(|tensor| tensor.serial() >= self.op_serial) {
            self.effects.note_made(tensor, location.place.clone());
        }
        // A query, a tensor of the same shape and a backward pass all leave the elements unseen.
        let uses = !results.is_empty() && op.op.template.is_none() && !self.is_in_backward;
        for tensor in args.tensors() {
            if uses { self.log.note_used(tensor) } else { self.log.note_taken(tensor) }
        }
        if self.keeps_steps() && !op.op.names_device {
            let step = self.step(Callee::Op(op), location, Outcome::of(result), remarks);
            self.log.push(Step { replay, ..step }, &results);
        }
        Ok(())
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
        Site { device, computed, is_mismatched, .. }: Site,
    ) {
        let is_as_written = self.mode == ColumnMode::AsWritten;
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

    pub(crate) fn record_external(
        &mut self,
        name: &str,
        device: Device,
        location: &Location,
        outcome: &Outcome,
    ) {
        let remarks = mem::take(&mut self.op_remarks);
        self.run.used_device |= self.is_own(device);
        self.stood_in |= remarks.facts.iter().any(|(label, _)| *label == Remarks::ON_HOST);
        self.run.remarks.merge(&remarks);
        if self.keeps_steps() {
            let step =
                self.step(Callee::External(name.into()), location, outcome.snapshot(), remarks);
            self.log.push(step, &outcome.tensors());
        }
    }

    fn step(&self, op: Callee, location: &Location, outcome: Outcome, remarks: Remarks) -> Step {
        let mut found = self.uncertainties.iter().flat_map(|uncertainties| &uncertainties.found);
        let met_unknown = found.any(|uncertainty| uncertainty.kind == UncertaintyKind::Unknown);
        let is_in_backward = self.is_in_backward;
        let Location { place, module, calls, .. } = location.clone();
        Step {
            module,
            calls,
            remarks,
            met_unknown,
            is_in_backward,
            ..Step::new(op, place, outcome)
        }
    }
}

/// The CPU of whoever runs `device`: tsr, or a worker with real PyTorch.
fn host_beside(device: Device) -> Device {
    Device::CPU.meant_beside(device)
}

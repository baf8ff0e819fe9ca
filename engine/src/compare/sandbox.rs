//! One column of a comparison: private copies of what it touches, and a record of its ops.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{Callee, Outcome, Replay, Run, Step, Variation};
use crate::context::Globals;
use crate::storage::WeakStorage;
use crate::tensor::{State, check_dtype};
use crate::{Column, Context, Device, Entry, Place, Remarks, Result, Tensor, Value, limits};

/// A column remembers its ops' results until it has this many of them, or they take this much.
const MOST_STEPS: usize = 200_000;
const MOST_BYTES: usize = 2 << 30;

/// Where an op ran, and whether it computed anything there.
pub(crate) struct Site {
    pub device: Device,
    pub computed: bool,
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
    /// The addresses of the buffers that the steps keep alive.
    retained: HashSet<usize>,
    retained_bytes: usize,
    /// Whether an op computed on the column's device.
    computed: bool,
    /// Whether a foreign function stood in for that device, on the host.
    stood_in: bool,
    /// Whether tensors stay on their own devices.
    is_in_place: bool,
    variation: Option<Variation>,
}

impl Sandbox {
    pub(crate) fn device(&self) -> Device {
        self.run.column.device().resolved()
    }

    pub(crate) fn keeps_steps(&self) -> bool {
        !self.is_in_place && !self.run.truncated
    }

    fn borrow(&mut self, tensor: &Tensor) -> Result<()> {
        let device = if self.is_in_place { tensor.device() } else { self.device() };
        if tensor.serial() >= self.first_serial || self.borrowed.contains_key(&tensor.serial()) {
            return Ok(());
        }
        self.run.used_device = true;
        check_dtype(tensor.dtype(), device)?;
        let original = tensor.storage();
        let known = self.copies.get(&original.identity()).and_then(WeakStorage::upgrade);
        let copy = known.map_or_else(|| original.duplicate(), |copy| copy.read_like(&original));
        self.copies.insert(original.identity(), copy.downgrade());

        let before = tensor.state().clone();
        let mut state = before.on_duplicate(copy);
        state.device = device;
        state.created_by.take_if(|_| before.device != device);
        // A view of a whole storage arrives on another device as a tensor in its own right.
        if before.device != device && tensor.numel() == original.numel() {
            state.viewed_by = None;
        }
        // On its own device, its other views still count, although they stay behind.
        if before.device == device && original.other_users() > 2 {
            state.viewed_by.get_or_insert("alias");
        }
        tensor.update(|current| *current = state);
        self.borrowed.insert(tensor.serial(), (tensor.clone(), before));
        self.vary(tensor)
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
        (op, replay): (Entry, Option<Replay>),
        site: Option<Site>,
        place: Option<Place>,
        result: &Result<Value>,
        remarks: Remarks,
    ) {
        match site {
            Some(Site { device, computed }) if device == self.device() => {
                self.run.used_device = true;
                self.computed |= computed;
            }
            Some(Site { device, computed: true }) => {
                _ = self.run.strayed.get_or_insert((op, device))
            }
            _ => {}
        }
        self.run.remarks.merge(&remarks);
        if !op.op.names_device {
            self.add_step((Callee::Op(op), replay), place, || Outcome::of(result), remarks);
        }
    }

    pub(crate) fn record_foreign(
        &mut self,
        name: &str,
        device: Device,
        place: Option<Place>,
        outcome: &Outcome,
        remarks: Remarks,
    ) {
        self.run.used_device |= device == self.device();
        self.stood_in |= remarks.facts.iter().any(|(label, _)| *label == Remarks::ON_HOST);
        self.run.remarks.merge(&remarks);
        self.add_step((Callee::Foreign(name.into()), None), place, || outcome.snapshot(), remarks);
    }

    fn add_step(
        &mut self,
        (op, replay): (Callee, Option<Replay>),
        place: Option<Place>,
        outcome: impl FnOnce() -> Outcome,
        remarks: Remarks,
    ) {
        self.run.truncated |=
            self.run.steps.len() == MOST_STEPS || self.retained_bytes > MOST_BYTES;
        if !self.keeps_steps() {
            return;
        }
        let outcome = outcome();
        if outcome.tensors().into_iter().any(|tensor| limits::check_comparable(tensor).is_err()) {
            self.run.truncated = true;
            return;
        }
        for data in outcome.tensors().iter().map(|tensor| tensor.storage().contents().data) {
            if self.retained.insert(Rc::as_ptr(&data).addr()) {
                self.retained_bytes += data.byte_len();
            }
        }
        self.run.steps.push(Step { op, place, outcome, remarks, replay });
    }
}

impl Context {
    /// Starts a column of a comparison. Until [`Self::leave`], the default device and the
    /// settings are the column's, and every older tensor that an op meets is swapped for a
    /// private copy on that device, with the same strides, aliasing and marks.
    pub fn enter(&mut self, column: &Column) {
        let outer_globals = self.globals.clone();
        self.globals.settings = column.settings(self.globals.settings);
        self.set_default_device(column.device());
        let run = Run::new(column.clone(), self.globals.settings);
        self.sandboxes.push(Sandbox {
            run,
            outer_globals,
            first_serial: Tensor::next_serial(),
            borrowed: HashMap::new(),
            copies: HashMap::new(),
            retained: HashSet::new(),
            retained_bytes: 0,
            computed: false,
            stood_in: false,
            is_in_place: false,
            variation: None,
        });
    }

    /// As [`Self::enter`], but every tensor stays on its device, and no steps are kept. It is for
    /// looking at what some code would do, without changing anything.
    pub fn enter_in_place(&mut self) {
        self.enter(&self.default_device().into());
        if let Some(entered) = self.sandboxes.last_mut() {
            entered.is_in_place = true;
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
        self.sandboxes.last().is_some_and(|sandbox| !sandbox.is_in_place)
    }

    /// Ends the innermost column, if there is one, and puts everything back as it was.
    pub fn leave(&mut self, outcome: Outcome) -> Option<Run> {
        let Sandbox { mut run, outer_globals, borrowed, computed, stood_in, .. } =
            self.sandboxes.pop()?;
        run.outcome = outcome.snapshot();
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

    /// `tensor` as the innermost column sees it, in a form that outlives the column.
    pub fn keep(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.touch(tensor)?;
        limits::check_comparable(tensor)?;
        Ok(Tensor::from_state(tensor.state().on_duplicate(tensor.storage())))
    }
}

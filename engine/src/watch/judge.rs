//! What the engine makes of each thing that the program tells it.

use std::collections::HashMap;

use serde::Deserialize;

use super::mirror::Mirror;
use super::mirrors::{self, Mirrors, Standing};
use super::seen::{Allocation, Elements, Operand, SeenCall, SeenTensor, StorageId};
use super::{Past, Specimen, Whence, equivalents};
use crate::findings::{GivenLevel, presume_lost_updates};
use crate::run::external::Foreign;
use crate::tensor::Array;
use crate::{Args, Context, Device, Finding, Overload, Place, Result, Tensor, args, op};

/// The engine's side of one watched process.
pub struct Judge {
    cx: Context,
    mirrors: Mirrors,
    /// Whether marks are followed even after their finding, because the program may ask for them.
    pub keeps_marks: bool,
    /// If it is set, it has the latest call behind a finding, by the start of its anchor.
    pub specimens: Option<HashMap<usize, Specimen>>,
    has_dismissed: bool,
}

/// A way in which elements leave the tensors of a program.
#[derive(Deserialize)]
pub enum Exit {
    /// This function turns them into Python values, or has failed on them.
    Read(String),
    /// They are shown.
    Printed,
    /// They go to a file.
    Saved,
    /// NumPy gets them, perhaps only to overwrite them.
    Lent,
}

impl Default for Judge {
    fn default() -> Self {
        let (cx, mirrors) = (super::context(), Mirrors::default());
        Self { cx, mirrors, keeps_marks: false, specimens: None, has_dismissed: false }
    }
}

impl Judge {
    /// Marks memory that nobody has written.
    pub fn allocate(&mut self, allocation: &Allocation, place: Place) -> Result<()> {
        let (id, (before, after)) = (allocation.storage, allocation.growth);
        let nbytes = if self.mirrors.get(id).is_some() { before } else { after };
        self.mirrors.sized(id, nbytes)?.allocate(allocation, place)
    }

    /// A storage has died. Bad elements in it that no op has read are reported.
    pub fn release(&mut self, storage: StorageId) {
        self.mirrors.remove(storage);
    }

    /// Every element of a view has been given a sound value.
    pub fn overwrite(&mut self, seen: &SeenTensor) -> Result<()> {
        self.mirrors.sized(seen.storage, seen.nbytes)?.overwrite(seen.dtype()?, &seen.layout())
    }

    /// Whether a view that an op is about to read lies apart from all marks and bad elements.
    pub fn is_sound(&mut self, seen: &SeenTensor) -> Result<bool> {
        let view = self.mirrors.view(seen, Device::CPU)?;
        let is_sound =
            view.mark_counts().is_empty() && Array::from(&view).taint_sources()?.is_empty();
        if is_sound {
            view.storage().note_use();
        }
        Ok(is_sound)
    }

    /// A gradient scaler has thrown away the NaN and inf of this gradient.
    pub fn dismiss(&mut self, seen: &SeenTensor) -> Result<()> {
        let storage = self.mirrors.view(seen, Device::CPU)?.storage();
        storage.taint_sources().iter().for_each(|source| source.dismiss_if_backward());
        storage.note_use();
        self.has_dismissed = true;
        Ok(())
    }

    /// The tensor with its elements, its marks and its history, to be shown or compared.
    pub fn tensor(&mut self, seen: &SeenTensor, blobs: &[Vec<u8>], past: &Past) -> Result<Tensor> {
        let tensor = self.mirrors.refreshed(seen, blobs, Device::CPU)?;
        past.find(seen).inspect(|twin| tensor.take_history_of(twin));
        Ok(tensor)
    }

    /// The elements of `tensor` count.
    pub fn leave(&mut self, tensor: Tensor, exit: &Exit, whence: Whence) -> Result<()> {
        self.cx.set_location(whence.into());
        match exit {
            Exit::Printed => self.cx.note_printed(&tensor),
            Exit::Saved => self.cx.note_saved(&tensor),
            Exit::Lent => self.cx.note_output(&tensor, "goes to NumPy"),
            Exit::Read(name) => {
                let operands = vec![("input", tensor.clone())];
                let call = Foreign { name, operands, written: Vec::new(), results: &[] };
                self.cx.admit_seen(call, |watcher| watcher.before_reading(&tensor))
            }
        }
    }

    /// Looks for findings in a call, and carries marks through it. It gives false if the engine
    /// lacks the op, so that a marked element has marked all of the results.
    pub fn judge(
        &mut self,
        (call, blobs): (&SeenCall, &[Vec<u8>]),
        whence: Whence,
        past: &Past,
    ) -> Result<bool> {
        let (anchor, opened) = (whence.anchor.range.start, self.cx.findings().opened());
        let device = super::enter(&mut self.cx, call, whence);
        let mut operands = Vec::new();
        for operand in &call.operands {
            let tensor = self.operand((call, blobs), operand, device)?;
            past.nearest(&operand.tensor).inspect(|twin| tensor.take_history_of(twin));
            operands.push(tensor);
        }
        let args = call.args(&operands).ok();
        let read = call.operands.iter().zip(&operands).filter(|(seen, _)| seen.is_read);
        // A look at all of a cache that is only moved from or to would cost the whole cache.
        let sent = read.clone().filter(|(seen, _)| seen.tensor.elements != Elements::Unneeded);
        let given = GivenLevel::of(args.as_ref().unwrap_or(&Args::default()), sent.map(|it| it.1))?;
        let read = Vec::from_iter(read.map(|(_, tensor)| tensor.clone()));
        let only_moves = call.has_unsent_elements();

        let is_whole = operands.iter().all(|operand| operand.storage().has_data());
        let specimen = args.as_ref().filter(|_| is_whole && self.specimens.is_some());
        let specimen = specimen.map(|args| Specimen::of(&call.op, args)).transpose()?;

        let own = args.and_then(|args| self.run(call, &args, &operands));
        let mut results = Vec::new();
        for (nth, seen) in call.results.iter().enumerate() {
            let own = own.as_ref().and_then(|own| own.get(nth));
            results.push(self.result((call, blobs), seen, own, &operands)?);
        }

        let foreign = super::foreign(call, &operands, &results);
        match &own {
            // Another kernel may overflow where the engine's does not.
            Some(own)
                if !only_moves
                    && given.is_exceeded_by(&results[..own.len().min(results.len())])? =>
            {
                self.cx.admit_seen(foreign, |watcher| watcher.after_seen(given, &results))?;
            }
            Some(_) => {}
            None => self.cx.admit_seen(foreign, |watcher| {
                watcher.after_seen(given, &results)?;
                // Another library's op may well be given memory of which it reads only a part.
                if call.op.starts_with("aten.") {
                    watcher.spread((&read, &results), call.is_pointwise)
                } else {
                    Ok(())
                }
            })?,
        }
        for (nth, result) in results.iter().enumerate() {
            if call.results[nth].elements != Elements::Unneeded {
                result.storage().clear_finite(&result.storage_layout())?;
            }
            // Few callers use all the results of a forward op.
            let is_optional = nth > 0 && !self.cx.location().is_backward;
            if is_optional && !call.has_operand_on(call.results[nth].storage) {
                result.storage().note_use();
            }
        }
        // A finding that is pending may also be an earlier op's, which has only now come to count.
        if let (Some(specimens), Some(specimen)) = (&mut self.specimens, specimen) {
            if self.cx.findings().opened() > opened {
                specimens.insert(anchor, specimen);
            } else if self.cx.findings().pending() > 0 {
                specimens.entry(anchor).or_insert(specimen);
            }
        }
        Ok(own.is_some())
    }

    /// Reports a finding from running a call again.
    pub fn report(&mut self, finding: Finding, whence: Whence) {
        self.cx.findings_mut().report(finding.at(&whence.into()));
    }

    /// Reports the bad elements that no op has used yet.
    pub fn settle(&mut self) {
        self.cx.findings_mut().settle();
    }

    /// Gives the new findings, and the standing of each storage that may have changed.
    pub fn conclude(&mut self) -> (Vec<Finding>, Vec<(StorageId, Standing)>) {
        let reviews_all =
            std::mem::take(&mut self.has_dismissed) || self.cx.findings().pending() > 0;
        let standings = self.mirrors.review(self.cx.findings(), (reviews_all, self.keeps_marks));
        // The program gets PyTorch's own warnings.
        self.cx.findings_mut().take_warnings();
        self.cx.take_remarks();
        (self.cx.findings_mut().take(), standings)
    }

    fn operand(
        &mut self,
        (call, blobs): (&SeenCall, &[Vec<u8>]),
        Operand { tensor: seen, is_written, .. }: &Operand,
        device: Device,
    ) -> Result<Tensor> {
        let sharers = call.operands.iter().filter(|it| it.tensor.storage == seen.storage).count();
        let tensor = if *is_written || sharers > 1 || self.mirrors.get(seen.storage).is_some() {
            self.mirrors.refreshed(seen, blobs, device)?
        } else {
            mirrors::apart(seen, blobs, device)?
        };
        if seen.is_explained {
            self.cx.findings_mut().excuse_nonfinite(&tensor)?;
        }
        Ok(tensor)
    }

    /// The results of the engine's own op, if it has one that gives what PyTorch's gave.
    fn run(&mut self, call: &SeenCall, args: &Args, operands: &[Tensor]) -> Option<Vec<Tensor>> {
        let is_lost = |it: &Operand| it.is_written && it.tensor.elements == Elements::Absent;
        if call.operands.iter().any(is_lost) {
            return None;
        }
        if call.keeps_losing_updates {
            let op = Overload::find(&call.op)?.entry()?.key();
            presume_lost_updates(operands.first()?, op, self.cx.place().cloned());
        }
        let value = equivalents::invoke(&mut self.cx, &call.op, args).ok()?;
        let own = Vec::from_iter(value.tensors().into_iter().cloned());
        if own.iter().zip(&call.results).all(|(own, seen)| seen.is_shaped_as(own)) {
            own.iter().skip(call.results.len()).for_each(|extra| extra.storage().note_use());
            return Some(own);
        }
        own.iter().for_each(|tensor| tensor.storage().note_use());
        None
    }

    /// The mirror of a real result, with the marks of the engine's `own`.
    fn result(
        &mut self,
        (call, blobs): (&SeenCall, &[Vec<u8>]),
        seen: &SeenTensor,
        own: Option<&Tensor>,
        operands: &[Tensor],
    ) -> Result<Tensor> {
        let device = self.cx.default_device();
        let Some(own) = own else {
            let view = self.mirrors.view(seen, device)?;
            let mirror = self.mirrors.sized(seen.storage, seen.nbytes)?;
            if let Some(bytes) = seen.bytes(blobs) {
                mirror.refresh(view.dtype(), &seen.layout(), bytes)?;
            }
            return Ok(view);
        };

        let storage = own.storage();
        let is_new = !call.has_operand_on(seen.storage);
        let lies_alike = own.storage_layout() == seen.layout()
            && storage.byte_len() == seen.nbytes
            && !operands.iter().any(|operand| operand.state().is_on(&storage));
        if is_new && lies_alike {
            self.mirrors.insert(seen.storage, Mirror::of(storage));
        }
        let view = self.mirrors.view(seen, device)?;
        if is_new && !lies_alike {
            self.cx.invoke(op!(copy_), args![&view, own])?;
        }

        let (Some(mirror), Some(bytes)) = (self.mirrors.get(seen.storage), seen.bytes(blobs))
        else {
            return Ok(view);
        };
        let is_unsent = |it: &&Operand| it.is_read && it.tensor.elements == Elements::Unneeded;
        for source in call.operands.iter().filter(is_unsent) {
            if let Some(source) = self.mirrors.get(source.tensor.storage) {
                mirror.check_moved(source, (view.dtype(), &seen.layout()), bytes)?;
            }
        }
        mirror.write(view.dtype(), &seen.layout(), bytes)?;
        Ok(view)
    }
}

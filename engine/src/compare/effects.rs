//! What a column's code leaves behind besides its result: writes, gradients and saved files.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{Outcome, Run};
use crate::tensor::WeakTensor;
use crate::{Place, Tensor, Value};

/// How a tensor outlasts the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SideEffectKind {
    /// It is some tensor's `.grad`.
    Gradient,
    /// It was there before, and the code may have written to it.
    Written,
    /// The code made it, and left it in a variable or a container.
    Kept,
    /// The code saved it in a file.
    Saved,
    /// The code made Python values of it, and may have stored them.
    Read,
}

/// What tells the same tensor in two columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    /// The serial of a tensor from before the comparison.
    Older(u64),
    /// The line that made a new one, and how many others of its kind came from there.
    New(Option<Place>, usize),
}

/// A tensor that outlasts a column's code, as it was at the end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SideEffect {
    /// How it does so.
    pub kind: SideEffectKind,
    /// A copy of it.
    pub tensor: Tensor,
    key: Key,
    /// What a written tensor held at the start.
    before: Option<Tensor>,
}

impl SideEffect {
    pub(super) fn outcome(&self) -> Outcome {
        Outcome::Value(Value::Tensor(self.tensor.clone()))
    }

    /// The tensor in a column that did not change it.
    fn undone(&self) -> Option<Self> {
        Some(Self { tensor: self.before.clone()?, ..self.clone() })
    }
}

/// Follows the tensors of the column under way.
#[derive(Default)]
pub(crate) struct Effects {
    /// Older tensors, each with its copy as the column first saw it.
    borrowed: Vec<(Tensor, Tensor)>,
    made: Vec<(WeakTensor, Option<Place>)>,
    with_gradient: Vec<Tensor>,
    /// Their serials.
    differentiated: HashSet<u64>,
    saved: Vec<Tensor>,
    read: Vec<(Tensor, Option<Place>)>,
    /// Whether the code has changed any of Python's variables or containers.
    pub(super) stores_values: bool,
}

impl Effects {
    pub(super) fn note_borrowed(&mut self, tensor: &Tensor) {
        self.borrowed.push((tensor.clone(), tensor.snapshot()));
    }

    pub(super) fn note_made(&mut self, tensor: &Tensor, place: Option<Place>) {
        // Most die at once, and a long loop must not fill the memory with their handles.
        if self.made.len() == self.made.capacity() {
            self.made.retain(|(tensor, _)| tensor.upgrade().is_some());
            self.made.reserve(self.made.len());
        }
        self.made.push((tensor.downgrade(), place));
    }

    pub(crate) fn note_gradient(&mut self, tensor: &Tensor) {
        if self.differentiated.insert(tensor.serial()) {
            self.with_gradient.push(tensor.clone());
        }
    }

    pub(super) fn note_saved(&mut self, tensor: &Tensor) {
        self.saved.push(tensor.snapshot());
    }

    pub(super) fn note_read(&mut self, tensor: &Tensor, place: Option<Place>) {
        self.read.push((tensor.snapshot(), place));
    }

    /// Tensors with a serial below `first_serial` are older than the column.
    pub(super) fn finish(self, first_serial: u64) -> Vec<SideEffect> {
        let mut effects = Vec::new();
        let mut counts: HashMap<(SideEffectKind, Option<Place>), usize> = HashMap::new();
        let mut new_key = |kind, place: Option<Place>| {
            let count = counts.entry((kind, place.clone())).or_default();
            *count += 1;
            Key::New(place, *count)
        };
        let mut listed = HashSet::new();
        let mut add = |kind, key, tensor: &Tensor, before| {
            if listed.insert(tensor.serial()) && tensor.check_comparable().is_ok() {
                effects.push(SideEffect { kind, tensor: tensor.snapshot(), key, before });
            }
        };
        for owner in &self.with_gradient {
            let kind = SideEffectKind::Gradient;
            let is_older = owner.serial() < first_serial;
            let key = if is_older { Key::Older(owner.serial()) } else { new_key(kind, None) };
            if let Some(gradient) = &owner.state().autograd.gradient {
                add(kind, key, gradient, None);
            }
        }
        for (tensor, before) in self.borrowed {
            if has_changed(&tensor, &before) {
                add(SideEffectKind::Written, Key::Older(tensor.serial()), &tensor, Some(before));
            }
        }
        for (tensor, place) in self.made {
            if let Some(tensor) = tensor.upgrade() {
                add(SideEffectKind::Kept, new_key(SideEffectKind::Kept, place), &tensor, None);
            }
        }
        for tensor in &self.saved {
            add(SideEffectKind::Saved, new_key(SideEffectKind::Saved, None), tensor, None);
        }
        // Nothing follows a Python number, so any of them may be what was stored.
        for (tensor, place) in self.read.into_iter().filter(|_| self.stores_values) {
            add(SideEffectKind::Read, new_key(SideEffectKind::Read, place), &tensor, None);
        }
        effects
    }
}

/// Buffers are copied on write, so a tensor that still has its first one is as it was.
fn has_changed(tensor: &Tensor, before: &Tensor) -> bool {
    let buffers = [tensor, before].map(|tensor| tensor.storage().contents().data);
    !Rc::ptr_eq(&buffers[0], &buffers[1]) || tensor.storage_layout() != before.storage_layout()
}

impl Run {
    /// Whether one run left a gradient or a file that the other did not. Tensors that it kept count
    /// only on another path, since an op may give a copy on one device and its input on another.
    pub(super) fn has_unpaired_effects(&self, other: &Self) -> bool {
        let keys = |run: &Self, kinds: &[SideEffectKind]| -> HashSet<(SideEffectKind, Key)> {
            let effects = run.effects.iter().filter(|effect| kinds.contains(&effect.kind));
            effects.map(|effect| (effect.kind, effect.key.clone())).collect()
        };
        let differ = |kinds| keys(self, kinds) != keys(other, kinds);
        self.recorded.is_none()
            && other.recorded.is_none()
            && (differ(&[SideEffectKind::Gradient, SideEffectKind::Saved])
                || (differ(&[SideEffectKind::Kept]) && self.align(other).fork.is_some()))
    }

    /// The side effects of two runs on the same tensors. Where one run has not written to an older
    /// tensor, it has left it as it was.
    pub(super) fn paired_effects(&self, other: &Self) -> Vec<[SideEffect; 2]> {
        let index = |run: &'_ Self| -> HashMap<(SideEffectKind, Key), usize> {
            run.effects.iter().zip(0..).map(|(it, nth)| ((it.kind, it.key.clone()), nth)).collect()
        };
        let (ours, theirs) = (index(self), index(other));
        let mut pairs = Vec::new();
        for effect in &self.effects {
            let partner = theirs.get(&(effect.kind, effect.key.clone()));
            let partner =
                partner.map(|&nth| other.effects[nth].clone()).or_else(|| effect.undone());
            pairs.extend(partner.map(|partner| [effect.clone(), partner]));
        }
        for effect in &other.effects {
            if !ours.contains_key(&(effect.kind, effect.key.clone())) {
                pairs.extend(effect.undone().map(|undone| [undone, effect.clone()]));
            }
        }
        pairs
    }
}

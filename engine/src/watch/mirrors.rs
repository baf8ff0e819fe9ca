//! The mirrors of all the storages that are followed, and of those that a call is using.

use foldhash::HashMap;
use serde::Serialize;

use super::mirror::Mirror;
use super::seen::{Elements, SeenTensor, StorageId};
use crate::{Device, FindingKind, Findings, Layout, Result, Storage, Tensor};

/// What the program must do about a storage from now on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Standing {
    /// It has marks or bad elements, so the engine must hear of each use.
    Followed,
    /// Its NaN and inf have been reported, and so has whatever comes of them.
    Explained,
    /// There is nothing to know of it.
    Sound,
}

#[derive(Default)]
pub(super) struct Mirrors {
    all: HashMap<StorageId, Mirror>,
    /// Those whose standing may have changed.
    touched: Vec<StorageId>,
}

impl Mirrors {
    pub(super) fn get(&self, id: StorageId) -> Option<&Mirror> {
        self.all.get(&id)
    }

    pub(super) fn insert(&mut self, id: StorageId, mirror: Mirror) {
        self.touched.push(id);
        self.all.insert(id, mirror);
    }

    pub(super) fn remove(&mut self, id: StorageId) {
        self.all.remove(&id);
    }

    /// The mirror of a storage, or a new one if it has none of this size.
    pub(super) fn sized(&mut self, id: StorageId, nbytes: usize) -> Result<&mut Mirror> {
        if self.get(id).is_none_or(|mirror| mirror.storage.byte_len() != nbytes) {
            if let Some(stale) = self.get(id) {
                stale.storage.untaint_all();
            }
            self.all.insert(id, Mirror::blank(nbytes)?);
        }
        self.touched.push(id);
        Ok(self.all.get_mut(&id).expect("it was just put there"))
    }

    /// The view of a mirror, with the elements that it has.
    pub(super) fn view(&mut self, seen: &SeenTensor, device: Device) -> Result<Tensor> {
        let storage = &self.sized(seen.storage, seen.nbytes)?.storage;
        tensor(storage, seen, seen.layout(), device)
    }

    /// The view of a mirror, with the elements that came with it.
    pub(super) fn refreshed(
        &mut self,
        seen: &SeenTensor,
        blobs: &[Vec<u8>],
        device: Device,
    ) -> Result<Tensor> {
        let view = self.view(seen, device)?;
        if let Some(bytes) = seen.bytes(blobs) {
            self.all[&seen.storage].refresh(view.dtype(), &seen.layout(), bytes)?;
            view.storage().clear_finite(&seen.layout())?;
        }
        Ok(view)
    }

    /// Lets go of the mirrors that are no longer needed, and gives the standing of each one that
    /// has been used. After a finding, that of any other may have changed too.
    pub(super) fn review(
        &mut self,
        findings: &Findings,
        (reviews_all, keeps_marks): (bool, bool),
    ) -> Vec<(StorageId, Standing)> {
        let mut ids = std::mem::take(&mut self.touched);
        if reviews_all {
            ids.extend(self.all.keys());
        }
        let mut standings = Vec::new();
        for id in ids {
            let Some(Mirror { storage, .. }) = self.all.get(&id) else { continue };
            let sources = storage.taint_sources();
            let needs_marks = keeps_marks && storage.has_marks() || findings.could_blame(storage);
            let standing = if needs_marks || sources.iter().any(|source| source.is_open()) {
                Standing::Followed
            } else if sources.iter().any(|source| source.kind() == FindingKind::NonFinite) {
                Standing::Explained
            } else {
                Standing::Sound
            };
            if standing != Standing::Followed {
                self.all.remove(&id);
            }
            standings.push((id, standing));
        }
        standings
    }
}

/// A sound operand on a storage of its own, which is no larger than the view needs.
pub(super) fn apart(seen: &SeenTensor, blobs: &[Vec<u8>], device: Device) -> Result<Tensor> {
    let (dtype, layout) = (seen.dtype()?, Layout { offset: 0, ..seen.layout() });
    if seen.elements == Elements::Absent {
        return tensor(&Storage::without_data(dtype, layout.end(), None)?, seen, layout, device);
    }
    let mirror = Mirror::blank(layout.end() * dtype.size())?;
    if let Some(bytes) = seen.bytes(blobs) {
        mirror.write(dtype, &layout, bytes)?;
    }
    tensor(&mirror.storage, seen, layout, device)
}

fn tensor(storage: &Storage, seen: &SeenTensor, layout: Layout, device: Device) -> Result<Tensor> {
    let storage = storage.read_as(seen.dtype()?);
    let storage = if seen.is_flipped { storage.flipped() } else { storage };
    let tensor = Tensor::new(storage, layout, device)?;
    tensor.update(|state| state.is_parameter = seen.is_parameter);
    Ok(tensor)
}

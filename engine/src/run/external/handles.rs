//! Tensors that a worker keeps, because only it knows which of them alias. XLA's are such.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tsr_kernels::Buffer;

use crate::Storage;
use crate::device::WorkerId;
use crate::tensor::storage::WeakStorage;

struct Kept {
    worker: WorkerId,
    handle: u64,
    storage: WeakStorage,
    /// What the worker has. A write of tsr's own goes to a copy, and so shows.
    elements: Rc<Buffer>,
}

thread_local! {
    /// By the identity of the storage that mirrors each.
    static KEPT: RefCell<HashMap<usize, Kept>> = RefCell::default();
}

/// The handle of the tensor that `storage` mirrors, and whether the mirror has changed.
pub(super) fn find(worker: WorkerId, storage: &Storage) -> Option<(u64, bool)> {
    KEPT.with_borrow(|all| {
        let kept = all.get(&storage.identity()).filter(|kept| kept.worker == worker)?;
        Some((kept.handle, !Rc::ptr_eq(&kept.elements, &storage.contents().data)))
    })
}

pub(super) fn mirror_of(worker: WorkerId, handle: u64) -> Option<Storage> {
    let is_it = |kept: &&Kept| (kept.worker, kept.handle) == (worker, handle);
    KEPT.with_borrow(|all| all.values().filter(is_it).find_map(|kept| kept.storage.upgrade()))
}

pub(super) fn keep(worker: WorkerId, handle: u64, storage: &Storage) {
    let kept =
        Kept { worker, handle, storage: storage.downgrade(), elements: storage.contents().data };
    KEPT.with_borrow_mut(|all| all.insert(storage.identity(), kept));
}

/// The handles whose last mirror has died since the last call.
pub(super) fn take_dropped(worker: WorkerId) -> Vec<u64> {
    let is_dead =
        |_: &usize, kept: &mut Kept| kept.worker == worker && kept.storage.upgrade().is_none();
    let dead: Vec<u64> =
        KEPT.with_borrow_mut(|all| all.extract_if(is_dead).map(|(_, kept)| kept.handle).collect());
    dead.into_iter().filter(|&handle| mirror_of(worker, handle).is_none()).collect()
}

//! The threads that share a large kernel.

use std::cell::OnceCell;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

thread_local! {
    static POOL: OnceCell<Option<ThreadPool>> = const { OnceCell::new() };
}

/// Runs `work`, whose parallel parts the calling thread then takes a share of. Handing all of them
/// to other threads and being woken at the end would take as long as many kernels do.
pub(super) fn shared<R>(work: impl FnOnce() -> R) -> R {
    if rayon::current_thread_index().is_none() {
        POOL.with(|pool| {
            pool.get_or_init(|| ThreadPoolBuilder::new().use_current_thread().build().ok());
        });
    }
    work()
}

/// What `change` makes of each item, in their order.
pub(super) fn map<T: Send, R: Send>(
    items: impl IntoParallelIterator<Item = T>,
    change: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    shared(|| items.into_par_iter().map(change).collect())
}

//! The threads that share a large kernel.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};
use scopeguard::guard;

/// How long the other threads stay awake for the next kernel. Waking them takes as long as many
/// kernels do.
const LINGER: Duration = Duration::from_micros(500);

thread_local! {
    static POOL: OnceCell<Option<Pool>> = const { OnceCell::new() };
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// A pool whose first thread is the one that runs the ops, so that it never has to be woken.
struct Pool {
    threads: ThreadPool,
    /// It has a clone while any thread lingers.
    awake: Arc<()>,
}

impl Pool {
    /// `None` on a thread that is in a pool already, which then serves.
    fn new() -> Option<Self> {
        let threads = ThreadPoolBuilder::new().use_current_thread().build().ok()?;
        Some(Self { threads, awake: Arc::new(()) })
    }

    fn keep_awake(&self) {
        if Arc::strong_count(&self.awake) > 1 {
            return;
        }
        let awake = Arc::clone(&self.awake);
        self.threads.spawn_broadcast(move |thread| {
            let _held = &awake;
            if thread.index() > 0 {
                linger();
            }
        });
        // This thread has a turn too, which would otherwise wait for the next kernel.
        self.threads.yield_local();
    }
}

fn linger() {
    let mut last_work = Instant::now();
    while last_work.elapsed() < LINGER {
        match rayon::yield_now() {
            Some(Yield::Executed) => last_work = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
}

/// Runs `work`, which has parallel parts.
pub(super) fn shared<R>(work: impl FnOnce() -> R) -> R {
    let was_sharing = guard(IS_SHARING.replace(true), |was| IS_SHARING.set(was));
    POOL.with(|pool| {
        let pool = pool.get_or_init(Pool::new);
        let result = work();
        // A thread that lingered amid its share would hold up the kernel.
        if let Some(pool) = pool.as_ref().filter(|_| !*was_sharing) {
            pool.keep_awake();
        }
        result
    })
}

/// What `change` makes of each item, in their order.
pub(super) fn map<T: Send, R: Send>(
    items: impl IntoParallelIterator<Item = T>,
    change: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    shared(|| items.into_par_iter().map(change).collect())
}

//! How much memory the process may use. A refusal here is an error, where the system's own would
//! end the session. The figures come from Linux's `/proc`; elsewhere only a limit that was set
//! counts, and only against single allocations.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use crate::Fault;

/// A smaller allocation is not worth asking the system about. [`poll`] notices their sum.
const NOTICEABLE: usize = 4 << 20;
/// What may be used on top after a refusal, so that the user can still look around and delete.
const GRACE: usize = 16 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Garbage is not worth looking for in less memory than this, unless the limit is near.
const FIRST_COLLECTION: usize = 128 << 20;

static COLLECTOR: OnceLock<Collector> = OnceLock::new();
static LIMIT: LazyLock<AtomicUsize> = LazyLock::new(|| default_limit().into());

thread_local! {
    static POLLS: Cell<u8> = const { Cell::new(0) };
    static LAST_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
    static TOLERATED: Cell<usize> = const { Cell::new(0) };
    /// What was still needed after the last collection.
    static LIVE: Cell<usize> = const { Cell::new(0) };
}

/// Sets the limit of the whole process.
pub fn set_limit(bytes: usize) {
    LIMIT.store(bytes, Ordering::Relaxed);
}

/// Frees the calling thread's garbage, and says whether that was all. Some can only be freed a
/// little later. It may be called within any allocation.
pub type Collector = fn() -> bool;

/// Sets the collector of the whole process.
pub fn set_collector(collect: Collector) {
    COLLECTOR.get_or_init(|| collect);
}

pub(crate) fn collect_garbage() -> bool {
    COLLECTOR.get().is_none_or(|collect| collect())
}

/// How much is in use, when `bytes` more are about to be. If that has doubled, or has come half
/// of the way to the limit, all that can be freed is freed first.
fn used_after_collection(bytes: usize, limit: usize) -> usize {
    let (before, live) = (used(), LIVE.get());
    let due = live.saturating_mul(2).max(FIRST_COLLECTION).min(live.midpoint(limit));
    if before.saturating_add(bytes) <= due.max(live.saturating_add(NOTICEABLE)).min(limit) {
        return before;
    }
    let is_complete = collect_garbage();
    crate::memory::release_spare();
    crate::memory::trim_heap();
    let after = used();
    if is_complete {
        let wanted = after.saturating_add(bytes);
        LIVE.set(if wanted <= limit { wanted } else { after });
    }
    after
}

/// Whether there is room for `bytes` more.
pub fn check(bytes: usize) -> Result<(), Fault> {
    if bytes < NOTICEABLE {
        return Ok(());
    }
    let limit = LIMIT.load(Ordering::Relaxed);
    let used = used_after_collection(bytes, limit);
    if used.saturating_add(bytes) > limit {
        return Err(Fault::OverBudget { bytes, used, limit });
    }
    Ok(())
}

/// For loops that make many small things. Most calls only count.
#[inline]
pub fn poll() -> Result<(), Fault> {
    POLLS.set(POLLS.get().wrapping_add(1));
    if POLLS.get().is_multiple_of(8) { look() } else { Ok(()) }
}

fn look() -> Result<(), Fault> {
    let now = Instant::now();
    let last = LAST_LOOK.get().unwrap_or(now);
    let is_due = now - last >= POLL_INTERVAL;
    LAST_LOOK.set(Some(if is_due { now } else { last }));
    if !is_due {
        return Ok(());
    }
    let limit = LIMIT.load(Ordering::Relaxed);
    let allowed = limit.max(TOLERATED.get());
    let used = used_after_collection(0, allowed);
    if used <= limit {
        TOLERATED.set(0);
    } else if used > allowed {
        TOLERATED.set(used + GRACE);
        return Err(Fault::BudgetSpent { limit });
    }
    Ok(())
}

/// Without mapped files, which the system can drop at any time.
fn used() -> usize {
    number_after("RssAnon:", "/proc/self/status").map_or(0, |kibibytes| kibibytes << 10)
}

fn default_limit() -> usize {
    let machine = number_after("MemTotal:", "/proc/meminfo").map(|kibibytes| kibibytes << 10);
    let physical = [machine, group_limit()].into_iter().flatten().map(|bytes| bytes / 10 * 9);
    // Stacks, and lists with room to grow, take addresses that they do not fill.
    let addresses = number_after("Max address space", "/proc/self/limits").map(|bytes| bytes / 2);
    physical.chain(addresses).min().unwrap_or(usize::MAX)
}

/// The least among the control groups that hold the process, such as a container or a job.
fn group_limit() -> Option<usize> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = Path::new(groups.lines().find_map(|line| line.strip_prefix("0::/"))?);
    let file = |group| Path::new("/sys/fs/cgroup").join::<&Path>(group).join("memory.max");
    own.ancestors().filter_map(|group| number_after("", file(group))).min()
}

fn number_after(label: &str, path: impl AsRef<Path>) -> Option<usize> {
    let text = fs::read_to_string(path).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

//! Names that are known only at run time, where the engine keeps a `&'static str`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// Each text is kept once, for good.
pub(crate) fn intern(text: &str) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.get(text).copied().unwrap_or_else(|| {
        let kept: &'static str = text.to_owned().leak();
        known.insert(kept);
        kept
    })
}

//! `_version`: how often ops have written to a tensor or to its views.

use std::cell::Cell;
use std::rc::Rc;

use crate::op::{Call, Writes};
use crate::{Tensor, Value};

/// Counts that views share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Version(Rc<Counts>);

#[derive(Clone, Debug, Default)]
struct Counts {
    shown: Cell<usize>,
    /// Every step of every op counts here, so it never goes back.
    writes: Cell<u64>,
}

impl Version {
    pub(crate) fn get(&self) -> usize {
        self.0.shown.get()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// It changes with each write.
    pub(crate) fn stamp(&self) -> u64 {
        self.0.writes.get()
    }

    pub(crate) fn count_write(&self) {
        self.0.shown.update(|count| count + 1);
        self.0.writes.update(|count| count + 1);
    }

    /// The same counts, which no longer follow these.
    pub(crate) fn forked(&self) -> Self {
        Self(Rc::new(Counts::clone(&self.0)))
    }
}

/// The counts of a call's tensors before it ran.
pub(super) struct Versions(Vec<(Version, usize)>);

impl Versions {
    pub(super) fn before(call: &Call) -> Self {
        let mut counts = Vec::new();
        let mut note = |tensor: &Tensor| {
            let version = tensor.state().version.clone();
            counts.push((version.clone(), version.get()));
        };
        call.values.iter().for_each(|value| value.each_tensor(&mut note));
        Self(counts)
    }

    /// However many steps an op took, it counts as one write, and what it made is new.
    pub(super) fn settle(self, result: &Value) {
        for (version, before) in &self.0 {
            version.0.shown.set(version.get().min(before + 1));
        }
        result.each_tensor(&mut |tensor| {
            let version = &tensor.state().version;
            if version.get() > 0 && self.0.iter().all(|(old, _)| !old.is(version)) {
                version.0.shown.set(0);
            }
        });
    }
}

pub(super) fn count_write(call: &Call) {
    let mut count = |tensor: &Tensor| tensor.state().version.count_write();

    match call.target() {
        // These write nothing. A resize counts itself, if it changes the shape.
        Some(_) if matches!(call.entry.op.writes, Writes::GradFlags | Writes::Size) => {}
        Some(target) => count(target),
        None => call.value("out").each_tensor(&mut count),
    }
}

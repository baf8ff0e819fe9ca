//! Following bad elements from the op that made them, until they count or are masked.
//!
//! A storage has a [`Taint`] for each finding whose elements it holds. `run/taints.rs` carries its
//! flags through each kernel as it carries marks, and `masking.rs` then clears those that the
//! values have lost. `sinks.rs` has the places where they count.

mod masking;
mod sinks;
mod source;

use std::rc::Rc;

pub(crate) use masking::{flags_read, only_tests};
use source::Unused;
pub(crate) use source::{Route, TaintSource};
use tsr_kernels::Executor;

use super::FindingKind;
use crate::tensor::Array;
use crate::tensor::marks::Marks;
use crate::{Place, Result, Storage};

/// The flag of an element that is bad as long as it is NaN or infinite.
pub(crate) const SPECIAL: u8 = 1;
/// The flag of an element that is bad whatever its value. It wins where the two meet.
pub(super) const WRONG: u8 = 2;

/// The bad elements of one finding in one storage.
#[derive(Clone, Debug)]
pub(crate) struct Taint {
    source: Rc<TaintSource>,
    /// The codes are flags, and stand for no [`Mark`](crate::Mark).
    pub(crate) flags: Option<Marks>,
    /// The greatest flag that the op which is running has written.
    fresh: u8,
    route: Route,
    unused: Unused,
}

impl Drop for Taint {
    fn drop(&mut self) {
        if self.flags.is_none() {
            self.unused.release();
        }
    }
}

impl Storage {
    pub(crate) fn is_tainted(&self) -> bool {
        !self.tracking().taints.is_empty()
    }

    pub(crate) fn taint_sources(&self) -> Vec<Rc<TaintSource>> {
        self.tracking().taints.iter().map(|taint| Rc::clone(&taint.source)).collect()
    }

    /// The flags of `source`, or of one like it.
    pub(super) fn flags_of(&self, source: &TaintSource) -> Result<Option<Marks>> {
        let flags = self.with_taint(source, |taint| taint.flags.clone()).flatten();
        flags.map(|flags| flags.extended(self.byte_len())).transpose()
    }

    fn with_taint<T>(&self, source: &TaintSource, work: impl FnOnce(&mut Taint) -> T) -> Option<T> {
        self.tracking().taints.iter_mut().find(|taint| taint.source.is_like(source)).map(work)
    }

    /// Lets `change` write the flags of `source`. The taint ends if it leaves none.
    pub(crate) fn update_taint(
        &self,
        source: &Rc<TaintSource>,
        change: impl FnOnce(&mut Taint) -> Result<()>,
    ) -> Result<()> {
        let known = self.tracking().taints.iter().position(|taint| taint.source.is_like(source));
        let mut taint = match known {
            Some(nth) => self.tracking().taints.remove(nth),
            None => Taint {
                source: Rc::clone(source),
                flags: None,
                fresh: 0,
                route: Route::default(),
                unused: Unused::NONE,
            },
        };
        taint.flags = taint.flags.take().map(|it| it.extended(self.byte_len())).transpose()?;
        change(&mut taint)?;
        if taint.flags.is_some() {
            self.tracking().taints.push(taint);
        }
        Ok(())
    }

    /// Makes some cells bad elements of `source`.
    pub(crate) fn taint(&self, source: &Rc<TaintSource>, cells: &[usize], flag: u8) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        self.update_taint(source, |taint| {
            let clean = || Marks::clean(Executor::Cpu, self.dtype(), self.byte_len());
            let mut flags = taint.flags.take().map_or_else(clean, Ok)?;
            flags.edit(self.dtype(), |codes| {
                for &cell in cells {
                    codes[cell] = codes[cell].max(flag);
                }
            })?;
            (taint.flags, taint.fresh) = (Some(flags), taint.fresh.max(flag));
            Ok(())
        })
    }

    /// Stops following the elements of `source` here, without a finding.
    pub(crate) fn untaint(&self, source: &Rc<TaintSource>) -> Result<()> {
        self.update_taint(source, |taint| {
            taint.flags = None;
            Ok(())
        })
    }

    /// Tells for each cell whether some finding accounts for it already.
    pub(crate) fn tainted_cells(&self) -> Result<impl Fn(usize) -> bool + use<>> {
        let mut all = Vec::new();
        for source in self.taint_sources() {
            all.extend(self.flags_of(&source)?);
        }
        all.iter().try_for_each(|flags| flags.codes.fetch().map(drop))?;
        let dtype = self.dtype();
        Ok(move |cell| all.iter().any(|flags| flags.code(cell, dtype) != 0))
    }

    /// Makes it a result that some op must read, or else `source` is reported.
    pub(crate) fn await_use(&self, source: &TaintSource, place: Option<&Place>, route: Route) {
        self.with_taint(source, |taint| {
            taint.unused.release();
            taint.unused = Unused::new(&taint.source, place, route.clone());
            (taint.route, taint.fresh) = (route, 0);
        });
    }

    fn route_of(&self, source: &TaintSource) -> Option<Route> {
        self.with_taint(source, |taint| taint.route.clone())
    }

    /// An op has read it. Whatever that op has not masked is in its own result now.
    pub(super) fn note_use(&self) {
        for taint in &mut self.tracking().taints {
            taint.unused.release();
        }
    }
}

impl Array {
    /// How many of its elements are [`SPECIAL`] for `source`, and how many are [`WRONG`].
    pub(super) fn count_flags(&self, source: &TaintSource) -> Result<[usize; 2]> {
        let Some(flags) = self.storage.flags_of(source)? else { return Ok([0; 2]) };
        let counts = flags.tally(self.dtype(), &self.layout.without_repeats())?;
        Ok([SPECIAL, WRONG].map(|flag| counts[usize::from(flag)]))
    }

    /// The sources that have an element in it.
    pub(crate) fn taint_sources(&self) -> Result<Vec<Rc<TaintSource>>> {
        let mut sources = Vec::new();
        for source in self.storage.taint_sources() {
            if self.count_flags(&source)? != [0, 0] {
                sources.push(source);
            }
        }
        Ok(sources)
    }

    /// The first of them that stands for NaN or infinite elements.
    pub(crate) fn nonfinite_source(&self) -> Result<Option<Rc<TaintSource>>> {
        Ok(self.taint_sources()?.into_iter().find(|it| it.kind() == FindingKind::NonFinite))
    }
}

/// One of each group of like sources in some arrays. Those of the earlier arrays are preferred.
pub(crate) fn distinct_sources<'a>(
    arrays: impl Iterator<Item = &'a Array>,
) -> Vec<Rc<TaintSource>> {
    let mut sources: Vec<Rc<TaintSource>> = Vec::new();
    for source in arrays.flat_map(|array| array.storage.taint_sources()) {
        if !sources.iter().any(|known| known.is_like(&source)) {
            sources.push(source);
        }
    }
    sources
}

//! Following bad elements from the op that made them, until they count or are masked.
//!
//! A storage has a [`Taint`] for each finding whose elements it holds. `run/taints.rs` carries its
//! flags through each kernel as it carries marks, and `masking.rs` then clears those that the
//! values have lost. `sinks.rs` has the places where they count.

mod clearing;
mod masking;
mod sinks;
mod source;

use std::ops::Range;
use std::rc::Rc;

pub(crate) use masking::{flags_read, only_tests};
use source::Unused;
pub(crate) use source::{Route, TaintSource};
use tsr_kernels::Executor;

use super::FindingKind;
use crate::tensor::Array;
use crate::tensor::marks::Marks;
use crate::{DType, Place, Result, Storage};

/// The flag of an element that is bad as long as it is NaN or infinite.
pub(crate) const SPECIAL: u8 = 1;
/// The flag of an element that is bad whatever its value. It wins where the two meet.
pub(super) const WRONG: u8 = 2;

/// The bad elements of one finding in one storage.
#[derive(Clone, Debug)]
pub(crate) struct Taint {
    source: Rc<TaintSource>,
    /// The codes are flags, and stand for no [`Mark`](crate::Mark).
    pub(crate) flags: Marks,
    /// The bytes of the storage outside which no element is flagged.
    reach: Range<usize>,
    /// The greatest flag that the op which is running has written.
    fresh: u8,
    route: Route,
    unused: Unused,
}

impl Taint {
    fn new(source: &Rc<TaintSource>, flags: Marks) -> Self {
        Self {
            source: Rc::clone(source),
            flags,
            reach: 0..0,
            fresh: 0,
            route: Route::default(),
            unused: Unused::NONE,
        }
    }

    /// Ends it if its last bad element has been overwritten, which counts as masking.
    fn end_if_clean(&mut self) -> Result<()> {
        if !self.flags.search_in(self.reach.clone())? {
            self.reach = 0..0;
            self.unused.release();
        }
        Ok(())
    }
}

/// Extends a range of bytes over some cells of `dtype`.
fn widen(reach: &mut Range<usize>, cells: Range<usize>, dtype: DType) {
    let (start, end) = (cells.start * dtype.size(), cells.end * dtype.size());
    *reach = if Range::is_empty(reach) {
        start..end
    } else {
        reach.start.min(start)..reach.end.max(end)
    };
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
        let flags = self.with_taint(source, |taint| taint.flags.clone());
        flags.map(|flags| flags.extended(self.byte_len())).transpose()
    }

    fn with_taint<T>(&self, source: &TaintSource, work: impl FnOnce(&mut Taint) -> T) -> Option<T> {
        self.tracking().taints.iter_mut().find(|taint| taint.source.is_like(source)).map(work)
    }

    fn take_taint(&self, source: &TaintSource) -> Option<Taint> {
        let taints = &mut self.tracking().taints;
        let nth = taints.iter().position(|taint| taint.source.is_like(source))?;
        Some(taints.remove(nth))
    }

    /// Lets `change` write the flags of `source`, and say in how many cells. The taint ends if it
    /// leaves none.
    pub(crate) fn update_taint(
        &self,
        source: &Rc<TaintSource>,
        executor: Executor,
        change: impl FnOnce(&mut Taint) -> Result<usize>,
    ) -> Result<()> {
        let mut taint = match self.take_taint(source) {
            Some(taint) => taint,
            None => {
                let spare = self.tracking().spare_flags.take();
                let clean = || Marks::clean(executor, self.dtype(), self.byte_len());
                Taint::new(source, spare.map_or_else(clean, Ok)?)
            }
        };
        taint.flags = taint.flags.clone().extended(self.byte_len())?;
        let written = change(&mut taint)?;
        if !taint.reach.is_empty() {
            self.tracking().taints.push(taint);
        } else if written * self.dtype().size() < self.byte_len() {
            self.tracking().spare_flags = Some(taint.flags.clone());
        }
        Ok(())
    }

    /// Makes some cells bad elements of `source`.
    pub(crate) fn taint(&self, source: &Rc<TaintSource>, cells: &[usize], flag: u8) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        let dtype = self.dtype();
        self.update_taint(source, Executor::Cpu, |taint| {
            taint.flags.edit(dtype, |codes| {
                for &cell in cells {
                    codes[cell] = codes[cell].max(flag);
                    widen(&mut taint.reach, cell..cell + 1, dtype);
                }
            })?;
            taint.fresh = taint.fresh.max(flag);
            Ok(cells.len())
        })
    }

    /// Stops following the elements of `source` here, without a finding.
    pub(crate) fn untaint(&self, source: &TaintSource) {
        if let Some(mut taint) = self.take_taint(source) {
            taint.unused.release();
        }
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
    pub(crate) fn note_use(&self) {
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

    /// The sources that have an element in it which is bad whatever its value.
    pub(super) fn wrong_sources(&self) -> Result<Vec<Rc<TaintSource>>> {
        let mut sources = Vec::new();
        for source in self.storage.taint_sources() {
            if self.count_flags(&source)?[1] > 0 {
                sources.push(source);
            }
        }
        Ok(sources)
    }

    /// The first source that stands for NaN or infinite elements.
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

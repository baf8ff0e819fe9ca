//! Exactly which cells of a storage a view sees, whatever its strides.

use std::rc::Rc;

use crate::Layout;

/// Some cells of a storage.
#[derive(Clone, Debug)]
pub(crate) enum Cells {
    Viewed(Layout),
    Listed(Rc<[usize]>),
    /// Some of those that the layout sees, which nobody has listed.
    Among(Layout),
}

impl Cells {
    pub(crate) fn contains(&self, cell: usize) -> bool {
        match self {
            Self::Viewed(layout) | Self::Among(layout) => layout.index_at(cell).is_some(),
            Self::Listed(cells) => cells.contains(&cell),
        }
    }

    /// Quick, and never wrong when it says no.
    pub(crate) fn may_meet(&self, other: &Layout) -> bool {
        match self {
            Self::Viewed(layout) | Self::Among(layout) => may_meet(layout, other),
            Self::Listed(cells) => cells.iter().any(|at| (other.offset..other.end()).contains(at)),
        }
    }

    pub(crate) fn to_set(&self) -> CellSet {
        match self {
            Self::Viewed(layout) | Self::Among(layout) => {
                layout.without_repeats().positions().collect()
            }
            Self::Listed(cells) => cells.iter().copied().collect(),
        }
    }
}

/// One bit for each cell up to the greatest.
#[derive(Default)]
pub(crate) struct CellSet(Vec<u64>);

impl CellSet {
    /// Whether it is new.
    pub(crate) fn insert(&mut self, cell: usize) -> bool {
        let is_new = !self.contains(cell);
        self.0.resize(self.0.len().max(cell / 64 + 1), 0);
        self.0[cell / 64] |= 1 << (cell % 64);
        is_new
    }

    pub(crate) fn contains(&self, cell: usize) -> bool {
        self.0.get(cell / 64).is_some_and(|word| word >> (cell % 64) & 1 == 1)
    }
}

impl FromIterator<usize> for CellSet {
    fn from_iter<I: IntoIterator<Item = usize>>(cells: I) -> Self {
        let mut set = Self::default();
        cells.into_iter().for_each(|cell| _ = set.insert(cell));
        set
    }
}

/// Whether the stretches from each view's first cell to its last have a cell in common.
pub(super) fn spans_meet(a: &Layout, b: &Layout) -> bool {
    a.offset < b.end() && b.offset < a.end()
}

/// False if the two views lie apart, or take turns with a period that is one of their strides.
pub(crate) fn may_meet(a: &Layout, b: &Layout) -> bool {
    let phases = |layout: &Layout, period: usize| {
        let steps = layout.dims().filter(|(_, stride)| !stride.is_multiple_of(period));
        let reach: usize = steps.map(|(size, stride)| (size - 1) * stride).sum();
        (layout.offset % period, layout.offset % period + reach)
    };
    let take_turns = |&period: &usize| {
        let ((a_first, a_last), (b_first, b_last)) = (phases(a, period), phases(b, period));
        a_last.max(b_last) < period && (a_last < b_first || b_last < a_first)
    };
    let mut periods = a.strides.iter().chain(&b.strides).filter(|&&stride| stride > 1);
    spans_meet(a, b) && !periods.any(take_turns)
}

/// Whether two of its elements are one cell.
pub(crate) fn sees_twice(layout: &Layout) -> bool {
    let mut seen = CellSet::default();
    !layout.is_spaced() && layout.positions().any(|cell| !seen.insert(cell - layout.offset))
}

/// The view of elements of `size` bytes as a view of parts of `unit` bytes.
pub(crate) fn in_parts(layout: &Layout, size: usize, unit: usize) -> Layout {
    let parts = size / unit;
    let dims = layout.dims().map(|(len, stride)| (len, stride.saturating_mul(parts)));
    Layout::from_dims(dims.chain([(parts, 1)]), layout.offset.saturating_mul(parts))
}

//! `resized-out`: an `out=` that had elements was given another shape.

use super::{Finding, FindingKind, UserWarning, Watcher, words};
use crate::layout::cells::CellSet;
use crate::{Layout, Tensor, Tuple};

impl Watcher<'_> {
    /// `target` had the layout `before`, and a storage of `cells` elements.
    pub(crate) fn after_resizing_out(&mut self, target: &Tensor, before: &Layout, cells: usize) {
        if before.numel() == 0 {
            return;
        }
        let after = target.storage_layout();
        let (from, to) = (Tuple(&before.shape), Tuple(&after.shape));
        let message = format!("{} resized `out` from {from} to {to}", self.op_name());
        self.findings.warn(UserWarning { message: message.clone(), has_finding: true });
        if !self.wants(FindingKind::ResizedOut) {
            return;
        }
        let old: CellSet = before.without_repeats().positions().collect();
        let strays = || after.positions().filter(|&cell| cell < cells && !old.contains(cell));
        let base = target.state().base.as_ref().map(Tensor::storage_layout);
        let overwritten = strays().next().map(|_| {
            let cells = words::some(strays().map(|cell| cell.to_string()), ", ");
            let in_base =
                base.map(|base| words::indices(strays().filter_map(|at| base.index_at(at))));
            match in_base.filter(|indices| !indices.is_empty()) {
                Some(indices) => {
                    format!("{indices} of its base, outside the old view (cells {cells})")
                }
                None => format!("storage cells outside the old view: {cells}"),
            }
        });
        let finding = Finding::new(FindingKind::ResizedOut, message)
            .telling(
                "strides",
                (before.strides != after.strides).then(|| {
                    format!("{} became {}", Tuple(&before.strides), Tuple(&after.strides))
                }),
            )
            .telling("overwrites", overwritten)
            .mended_by("give `out` the result's shape, or no elements");
        self.report(finding);
    }
}

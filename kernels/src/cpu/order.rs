//! Folding one row in each [`Order`]. Rounding makes the order part of the answer.

use smallvec::{SmallVec, smallvec};

use super::{PARALLEL_WORK, Watch, threads};
use crate::{Block, Order};

/// A fold that may be done in parts, which are then merged.
pub(super) struct Folder<'a, S, Step, Merge> {
    pub watch: Watch<'a>,
    pub start: S,
    pub step: Step,
    pub merge: Merge,
}

impl<S: Copy + Send + Sync, Step: Sync, Merge: Fn(S, S) -> S + Sync> Folder<'_, S, Step, Merge> {
    /// Folds `row`, which begins at the position `first` in its buffer.
    pub(super) fn fold<N: Copy + Sync>(&self, order: Order, first: usize, row: &[N]) -> S
    where
        Step: Fn(S, N) -> S,
    {
        let onto = |total, values: &[N]| values.iter().copied().fold(total, &self.step);
        match order {
            Order::Sequential | Order::Cascade(_) => self.watch.pieces(row).fold(self.start, onto),
            Order::Lanes(lanes) => {
                let (body, leftovers) = row.split_at(row.len() - row.len() % lanes);
                onto(
                    self.merge_in_turn(
                        &self.deal(self.watch.pieces(body).flatten().copied(), lanes),
                    ),
                    leftovers,
                )
            }
            Order::Halving => {
                let len = row.len().next_power_of_two();
                let width = len.min(1024);
                self.halve(&mut self.halved_to(row, 0, (width, width, len)), 1)[0]
            }
            Order::Block(block) => self.fold_on_gpu(&block, first, row),
        }
    }

    /// Deals the values round-robin to `count` totals.
    fn deal<N>(&self, values: impl Iterator<Item = N>, count: usize) -> SmallVec<[S; 8]>
    where
        Step: Fn(S, N) -> S,
    {
        let mut totals: SmallVec<[S; 8]> = smallvec![self.start; count];
        for (value, nth) in values.zip((0..count).cycle()) {
            totals[nth] = (self.step)(totals[nth], value);
        }
        totals
    }

    fn merge_in_turn(&self, totals: &[S]) -> S {
        totals.iter().copied().reduce(&self.merge).unwrap_or(self.start)
    }

    /// Merges the second half onto the first until at most `until` totals remain.
    fn halve<'a>(&self, mut totals: &'a mut [S], until: usize) -> &'a mut [S] {
        while totals.len() > until {
            let (low, high) = totals.split_at_mut(totals.len() / 2);
            low.iter_mut().zip(high).for_each(|(low, high)| *low = (self.merge)(*low, *high));
            totals = low;
        }
        totals
    }

    /// What halving a row, padded to `len`, leaves of the `width` totals from `start` when `reach`
    /// totals remain.
    fn halved_to<N: Copy + Sync>(
        &self,
        row: &[N],
        start: usize,
        (width, reach, len): (usize, usize, usize),
    ) -> Vec<S>
    where
        Step: Fn(S, N) -> S,
    {
        if reach == len {
            self.watch.poll();
            let total =
                |at| row.get(at).map_or(self.start, |&value| (self.step)(self.start, value));
            return (start..start + width).map(total).collect();
        }
        let [mut low, high] =
            [start, start + reach].map(|start| self.halved_to(row, start, (width, 2 * reach, len)));
        low.iter_mut().zip(high).for_each(|(low, high)| *low = (self.merge)(*low, high));
        low
    }

    fn merge_neighbours(&self, totals: &[S]) -> S {
        match totals.split_at(totals.len() / 2) {
            ([], only) => only[0],
            (low, high) => (self.merge)(self.merge_neighbours(low), self.merge_neighbours(high)),
        }
    }

    fn fold_on_gpu<N: Copy + Sync>(&self, block: &Block, first: usize, row: &[N]) -> S
    where
        Step: Fn(S, N) -> S,
    {
        let threads = block.width * block.height;
        let one_block = |nth: usize| {
            self.watch.poll();
            let ids = nth * threads..(nth + 1) * threads;
            self.merge_threads(block, ids.map(|id| self.fold_thread(block, first, row, id)))
        };
        if block.blocks == 1 {
            return one_block(0);
        }
        // The last block to finish shares out all the blocks' totals among its threads.
        let partials: Vec<S> = if row.len() < PARALLEL_WORK {
            (0..block.blocks).map(one_block).collect()
        } else {
            threads::map(0..block.blocks, one_block)
        };
        let share =
            |id| partials.iter().copied().skip(id).step_by(threads).fold(self.start, &self.merge);
        // This time the height comes first, and then the width.
        let mut totals: Vec<S> = (0..threads).map(share).collect();
        self.merge_line(block, self.halve(&mut totals, block.width))
    }

    fn fold_thread<N: Copy>(&self, block: &Block, first: usize, row: &[N], id: usize) -> S
    where
        Step: Fn(S, N) -> S,
    {
        let threads = block.width * block.height * block.blocks;
        if !block.vectorized {
            let mine = row.iter().copied().skip(id).step_by(threads);
            return self.merge_in_turn(&self.deal(mine, block.totals));
        }
        // Before the first aligned address and after the last whole vector, threads take one each.
        let width = block.totals;
        let shift = first % width;
        let (head, rest) = row.split_at((width - shift) % width);
        let vectors = rest.chunks_exact(width);
        let tail = vectors.remainder();

        let mut totals: SmallVec<[S; 8]> = smallvec![self.start; width];
        if let Some(&value) = id.checked_sub(shift).and_then(|nth| head.get(nth)) {
            totals[0] = (self.step)(totals[0], value);
        }
        for vector in vectors.skip(id).step_by(threads) {
            for (total, &value) in totals.iter_mut().zip(vector) {
                *total = (self.step)(*total, value);
            }
        }
        if let Some(&value) = tail.get(id) {
            totals[0] = (self.step)(totals[0], value);
        }
        self.merge_in_turn(&totals)
    }

    /// Merges a block's threads across its width, and then across its height.
    fn merge_threads(&self, block: &Block, totals: impl Iterator<Item = S>) -> S {
        let mut totals: Vec<S> = totals.collect();
        let mut lines: Vec<S> =
            totals.chunks_mut(block.width).map(|line| self.merge_line(block, line)).collect();
        self.halve(&mut lines, 1)[0]
    }

    /// Merges the threads across a block's width.
    fn merge_line(&self, block: &Block, line: &mut [S]) -> S {
        let warp = self.halve(line, block.warp);
        if block.neighbours { self.merge_neighbours(warp) } else { self.halve(warp, 1)[0] }
    }
}

/// The element that `step` keeps over all others, in a row that is not empty.
#[inline(always)]
pub(super) fn extreme<N: Copy>(row: &[N], step: impl Fn(N, N) -> N + Copy) -> N {
    const LANES: usize = 64;
    let Some(last) = row.last_chunk::<LANES>() else {
        return row.iter().copied().fold(row[0], step);
    };
    // The last round overlaps the one before, which does no harm to an extreme.
    let mut totals = *last;
    for round in row.as_chunks::<LANES>().0 {
        for (total, &value) in totals.iter_mut().zip(round) {
            *total = step(*total, value);
        }
    }
    for half in [32, 16, 8, 4, 2, 1] {
        for lane in 0..half {
            totals[lane] = step(totals[lane], totals[lane + half]);
        }
    }
    totals[0]
}

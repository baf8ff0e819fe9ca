//! Sorting. Each method makes the swaps of the one it is named after, so ties end up alike.

use super::{Job, Watch, dense};
use crate::element::Element;
use crate::{DType, Fault, Sorting};

#[derive(Clone, Copy)]
struct Item {
    /// An integer that is ordered as the element is.
    key: i64,
    place: usize,
}

pub(super) fn sort(descending: bool, method: Sorting, dtype: DType, job: Job) -> Result<(), Fault> {
    let flip = if descending { !0 } else { 0 };
    if dtype.is_integral() {
        sort_by_key(method, job, |value: i64| value ^ flip)
    } else {
        sort_by_key(method, job, |value: f64| float_key(value) ^ flip)
    }
}

/// Every place in a row depends on every element of it.
pub(super) fn flags(job: Job) -> Result<(), Fault> {
    let flags = dense::read::<u8>(job.inputs[0], job.watch)?;
    let (len, kept) = (dense::row_len(job.inputs[0].layout), dense::row_len(job.output.layout));
    dense::write_rows(job, (kept, len / kept * 8), &|number, row| {
        row.fill(flags[number * len..][..len].iter().copied().fold(0, u8::max));
        Ok(())
    })
}

fn float_key(value: f64) -> i64 {
    let size = value.abs().to_bits() as i64;
    match value {
        _ if value.is_nan() => i64::MAX,
        ..0.0 => -size,
        _ => size,
    }
}

fn sort_by_key<T: Element>(
    method: Sorting,
    job: Job,
    key: impl Fn(T) -> i64 + Sync,
) -> Result<(), Fault> {
    let (values, watch) = (dense::read::<T>(job.inputs[0], job.watch)?, job.watch);
    let (len, kept) = (dense::row_len(job.inputs[0].layout), dense::row_len(job.output.layout));
    dense::write_rows(job, (kept, len / kept * 8), &|number, places: &mut [i64]| {
        let mut items = crate::memory::list(len)?;
        let row = watch.pieces(&values[number * len..][..len]).flatten().enumerate();
        items.extend(row.map(|(place, &value)| Item { key: key(value), place }));
        arrange(&mut items, kept, method, watch);
        places.iter_mut().zip(items).for_each(|(slot, item)| *slot = item.place as i64);
        Ok(())
    })
}

fn arrange(items: &mut [Item], kept: usize, method: Sorting, watch: Watch) {
    match method {
        Sorting::Stable => items.sort_by(|a, b| {
            watch.poll();
            a.key.cmp(&b.key)
        }),
        Sorting::Introsort => introsort(items, depth_limit(items), watch),
        Sorting::Heap => partial_sort(items, kept),
        Sorting::Partition { sorted } => {
            introselect(items, kept - 1, depth_limit(items));
            if sorted {
                arrange(&mut items[..kept - 1], kept - 1, Sorting::Introsort, watch);
            }
        }
        Sorting::Quickselect => quickselect(items, kept - 1),
    }
}

fn stable_sort(items: &mut [Item]) {
    items.sort_by_key(|item| item.key);
}

/// How often to partition before falling back on a heap.
fn depth_limit(items: &[Item]) -> u32 {
    2 * items.len().max(1).ilog2()
}

fn introsort(items: &mut [Item], depth: u32, watch: Watch) {
    watch.poll();
    if items.len() <= Sorting::SHORT_RUN {
        stable_sort(items);
    } else if depth == 0 {
        partial_sort(items, items.len());
    } else {
        let cut = partition_by_median(items);
        introsort(&mut items[..cut], depth - 1, watch);
        introsort(&mut items[cut..], depth - 1, watch);
    }
}

fn introselect(items: &mut [Item], nth: usize, depth: u32) {
    if items.len() <= 3 {
        stable_sort(items);
    } else if depth == 0 {
        heap_of_least(items, nth + 1);
        items.swap(0, nth);
    } else {
        match partition_by_median(items) {
            cut if cut <= nth => introselect(&mut items[cut..], nth - cut, depth - 1),
            cut => introselect(&mut items[..cut], nth, depth - 1),
        }
    }
}

/// Partitions around the median of three items, and gives the start of the upper part.
fn partition_by_median(items: &mut [Item]) -> usize {
    let (a, b, c) = (1, items.len() / 2, items.len() - 1);
    let less = |first: usize, second: usize| items[first].key < items[second].key;
    let median = match (less(a, b), less(b, c), less(a, c)) {
        (true, true, _) | (false, false, false) => b,
        (true, false, false) | (false, _, true) => a,
        _ => c,
    };
    items.swap(0, median);
    partition(items, 0, items.len()).0
}

/// Hoare's scheme around the first item, between two places. Gives where the scans have crossed.
fn partition(items: &mut [Item], mut low: usize, mut high: usize) -> (usize, usize) {
    let pivot = items[0].key;
    loop {
        (low, high) = (low + 1, high - 1);
        while items[low].key < pivot {
            low += 1;
        }
        while pivot < items[high].key {
            high -= 1;
        }
        if low >= high {
            return (low, high);
        }
        items.swap(low, high);
    }
}

fn quickselect(mut items: &mut [Item], mut nth: usize) {
    let order = |items: &mut [Item], first: usize, second: usize| {
        if items[first].key > items[second].key {
            items.swap(first, second);
        }
    };
    while items.len() > 2 {
        let last = items.len() - 1;
        items.swap(last / 2, 1);
        for (first, second) in [(1, last), (0, last), (1, 0)] {
            order(items, first, second);
        }
        let (low, high) = match partition(items, 1, last) {
            (met, also) if met == also => partition(items, met, met),
            crossed => crossed,
        };
        items.swap(0, high);
        match nth {
            _ if nth < high => items = &mut items[..high],
            _ if nth >= low => (items, nth) = (&mut items[low..], nth - low),
            _ => return,
        }
    }
    stable_sort(items);
}

fn partial_sort(items: &mut [Item], len: usize) {
    heap_of_least(items, len);
    for end in (1..len).rev() {
        items.swap(0, end);
        sift(&mut items[..end], 0);
    }
}

/// Makes the first `len` items a heap of the least ones, with the greatest of those on top.
fn heap_of_least(items: &mut [Item], len: usize) {
    for parent in (0..len / 2).rev() {
        sift(&mut items[..len], parent);
    }
    for outside in len..items.len() {
        if items[outside].key < items[0].key {
            items.swap(0, outside);
            sift(&mut items[..len], 0);
        }
    }
}

/// Floyd's way to mend a heap: the item at `top` sinks to a leaf, and rises from there.
fn sift(heap: &mut [Item], top: usize) {
    let mut at = top;
    while 2 * at + 1 < heap.len() {
        let left = 2 * at + 1;
        let goes_right = heap.get(left + 1).is_some_and(|right| right.key >= heap[left].key);
        let child = left + usize::from(goes_right);
        heap.swap(at, child);
        at = child;
    }
    while at > top && heap[(at - 1) / 2].key < heap[at].key {
        heap.swap(at, (at - 1) / 2);
        at = (at - 1) / 2;
    }
}

//! Sorting. Each method makes the swaps of the one it is named after, so ties end up alike.

use std::ops::Range;

use super::dense::{self, Sequence};
use super::{Job, PARALLEL_WORK, Watch};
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

#[inline]
fn float_key(value: f64) -> i64 {
    // Without a branch on the sign, which no processor could predict.
    let (size, sign) = (value.abs().to_bits() as i64, value.to_bits() as i64 >> 63);
    if value.is_nan() { i64::MAX } else { (size ^ sign) - sign }
}

fn sort_by_key<T: Element>(
    method: Sorting,
    job: Job,
    key: impl Fn(T) -> i64 + Sync,
) -> Result<(), Fault> {
    let (values, watch) = (Sequence::of(job.inputs[0], job.watch)?, job.watch);
    let (len, kept) = (dense::row_len(job.inputs[0].layout), dense::row_len(job.output.layout));
    // A heap never needs the items that it turns away.
    let listed = if method == Sorting::Heap { kept } else { len };
    dense::write_rows(job, (kept, len / kept * 8), &|number, places: &mut [i64]| {
        let each_piece = |places: Range<usize>, visit: &mut dyn FnMut(usize, &[T])| {
            for start in places.clone().step_by(PARALLEL_WORK) {
                let (mut place, end) = (start, places.end.min(start + PARALLEL_WORK));
                watch.poll();
                values.each_piece(number * len + start..number * len + end, |piece| {
                    visit(place, piece);
                    place += piece.len();
                });
            }
        };
        let item = |(place, &value): (usize, &T)| Item { key: key(value), place };
        let mut items = crate::memory::list(listed)?;
        each_piece(0..listed, &mut |first, piece| items.extend((first..).zip(piece).map(item)));
        match method {
            Sorting::Heap => {
                make_heap(&mut items, watch);
                each_piece(kept..len, &mut |first, piece| {
                    (first..).zip(piece).map(item).for_each(|mut item| offer(&mut items, &mut item))
                });
                sort_heap(&mut items, watch);
            }
            Sorting::Stable => items.sort_by(|a, b| {
                watch.poll();
                a.key.cmp(&b.key)
            }),
            Sorting::Introsort => introsort(&mut items, depth_limit(len), watch),
            Sorting::Insertion => insertion_sort(&mut items),
            Sorting::Partition { sorted } => {
                introselect(&mut items, kept - 1, depth_limit(len), watch);
                if sorted {
                    introsort(&mut items[..kept - 1], depth_limit(kept - 1), watch);
                }
            }
            Sorting::Quickselect => quickselect(&mut items, kept - 1, watch),
        }
        places.iter_mut().zip(items).for_each(|(slot, item)| *slot = item.place as i64);
        Ok(())
    })
}

fn stable_sort(items: &mut [Item]) {
    items.sort_by_key(|item| item.key);
}

/// An item that is less than the first goes to the front, and any other back until one is not
/// greater. No item is less or greater than NaN.
fn insertion_sort(items: &mut [Item]) {
    let less = |a: &Item, b: &Item| a.key < b.key && b.key != float_key(f64::NAN);
    for end in 1..items.len() {
        let item = items[end];
        let place = if less(&item, &items[0]) {
            0
        } else {
            end - items[..end].iter().rev().take_while(|earlier| less(&item, earlier)).count()
        };
        items[place..=end].rotate_right(1);
    }
}

/// How often to partition before falling back on a heap.
fn depth_limit(len: usize) -> u32 {
    2 * len.max(1).ilog2()
}

fn introsort(items: &mut [Item], depth: u32, watch: Watch) {
    watch.poll();
    if items.len() <= Sorting::SHORT_RUN {
        stable_sort(items);
    } else if depth == 0 {
        make_heap(items, watch);
        sort_heap(items, watch);
    } else {
        let cut = partition_by_median(items, watch);
        introsort(&mut items[..cut], depth - 1, watch);
        introsort(&mut items[cut..], depth - 1, watch);
    }
}

fn introselect(items: &mut [Item], nth: usize, depth: u32, watch: Watch) {
    if items.len() <= 3 {
        stable_sort(items);
    } else if depth == 0 {
        let (heap, others) = items.split_at_mut(nth + 1);
        make_heap(heap, watch);
        others.iter_mut().for_each(|other| offer(heap, other));
        items.swap(0, nth);
    } else {
        match partition_by_median(items, watch) {
            cut if cut <= nth => introselect(&mut items[cut..], nth - cut, depth - 1, watch),
            cut => introselect(&mut items[..cut], nth, depth - 1, watch),
        }
    }
}

/// Partitions around the median of three items, and gives the start of the upper part.
fn partition_by_median(items: &mut [Item], watch: Watch) -> usize {
    let (a, b, c) = (1, items.len() / 2, items.len() - 1);
    let less = |first: usize, second: usize| items[first].key < items[second].key;
    let median = match (less(a, b), less(b, c), less(a, c)) {
        (true, true, _) | (false, false, false) => b,
        (true, false, false) | (false, _, true) => a,
        _ => c,
    };
    items.swap(0, median);
    partition(items, 0, items.len(), watch).0
}

/// Hoare's scheme around the first item, between two places. Gives where the scans have crossed.
fn partition(items: &mut [Item], mut low: usize, mut high: usize, watch: Watch) -> (usize, usize) {
    let pivot = items[0].key;
    loop {
        watch.poll();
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

fn quickselect(mut items: &mut [Item], mut nth: usize, watch: Watch) {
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
        let (low, high) = match partition(items, 1, last, watch) {
            (met, also) if met == also => partition(items, met, met, watch),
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

/// With the greatest item on top.
fn make_heap(items: &mut [Item], watch: Watch) {
    for parent in (0..items.len() / 2).rev() {
        watch.poll();
        sift(items, parent);
    }
}

/// Swaps `item` for the top of the heap, if it is less.
#[inline]
fn offer(heap: &mut [Item], item: &mut Item) {
    if item.key < heap[0].key {
        std::mem::swap(&mut heap[0], item);
        sift(heap, 0);
    }
}

fn sort_heap(heap: &mut [Item], watch: Watch) {
    for end in (1..heap.len()).rev() {
        watch.poll();
        heap.swap(0, end);
        sift(&mut heap[..end], 0);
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

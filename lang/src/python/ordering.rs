//! `sorted`, `min` and `max`.

use std::ops::Range;

use ruff_python_ast::CmpOp;

use crate::error::{Result, exception, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Value};

/// CPython sorts shorter lists by insertion alone.
const MIN_MERGED: usize = 64;

/// Each item, after the value that the argument `key` gives for it.
fn keyed(this: &mut Interpreter, iterable: &Value, args: &Bound) -> Result<Vec<(Value, Value)>> {
    let items = this.collect(iterable)?;
    let with_key = |item: Value| match args.some("key") {
        Some(key) => Ok((this.call(key, [item.clone()])?, item)),
        None => Ok((item.clone(), item)),
    };
    items.into_iter().map(with_key).collect()
}

pub(super) fn extreme(this: &mut Interpreter, args: &Bound, beats: CmpOp) -> Result<Value> {
    let candidates = match &args.rest("values")[..] {
        [] => raise!(TypeError, "there must be at least one argument"),
        [iterable] => keyed(this, iterable, args)?,
        _ if args.given("default").is_some() => {
            raise!(TypeError, "`default` goes with one iterable, and not with several values")
        }
        _ => keyed(this, &args["values"], args)?,
    };
    let mut best: Option<(Value, Value)> = None;
    for candidate in candidates {
        if best.as_ref().map_or(Ok(true), |best| this.holds(beats, &candidate.0, &best.0))? {
            best = Some(candidate);
        }
    }
    best.map(|(_, item)| item)
        .or(args.given("default").cloned())
        .ok_or_else(|| exception!(ValueError, "the sequence is empty"))
}

pub(super) fn sorted(this: &mut Interpreter, iterable: &Value, args: &Bound) -> Result<Vec<Value>> {
    let reverse = this.truth(&args["reverse"])?;
    let mut items = keyed(this, iterable, args)?;
    if reverse {
        items.reverse();
    }
    let mut less = |a: usize, b: usize| {
        this.check_interrupt().and_then(|()| this.holds(CmpOp::Lt, &items[a].0, &items[b].0))
    };
    let mut order = merge_sort(0..items.len(), &mut less)?;
    if reverse {
        order.reverse();
    }
    Ok(order.into_iter().map(|nth| items[nth].1.clone()).collect())
}

/// Compares two items by their numbers.
type Less<'a> = &'a mut dyn FnMut(usize, usize) -> Result<bool>;

/// The standard sorts would not do: comparing can fail, and NaN trips their check for an order.
fn merge_sort(items: Range<usize>, less: Less) -> Result<Vec<usize>> {
    if items.len() < MIN_MERGED {
        return insertion_sort(items, less);
    }
    let middle = items.start.midpoint(items.end);
    let left = merge_sort(items.start..middle, less)?;
    let right = merge_sort(middle..items.end, less)?;
    let (mut left, mut right, mut order) = (&left[..], &right[..], Vec::new());
    if less(right[0], left[left.len() - 1])? {
        while let ([a, ..], [b, ..]) = (left, right) {
            let lesser = if less(*b, *a)? { &mut right } else { &mut left };
            order.extend(lesser.split_off_first());
        }
    }
    order.extend(left.iter().chain(right));
    Ok(order)
}

/// Finds the first run, and inserts the rest by bisection. So NaN ends up where CPython puts it.
fn insertion_sort(Range { start, end }: Range<usize>, less: Less) -> Result<Vec<usize>> {
    let descends = start + 1 < end && less(start + 1, start)?;
    let mut run = end.min(start + 2);
    while run < end && less(run, run - 1)? == descends {
        run += 1;
    }
    let mut order: Vec<usize> =
        if descends { (start..run).rev().collect() } else { (start..run).collect() };
    for nth in run..end {
        let (mut low, mut high) = (0, order.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if less(nth, order[middle])? { (low, middle) } else { (middle + 1, high) };
        }
        order.insert(low, nth);
    }
    Ok(order)
}

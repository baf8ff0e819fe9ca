//! `sorted`, `min` and `max`.

use ruff_python_ast::CmpOp;

use crate::error::{Result, exception, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Value};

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

/// Sorts as CPython sorts short lists: it finds the first run, and inserts the rest by bisection.
/// So NaN ends up where Python puts it, and cannot trip the standard sorts' check for an order.
pub(super) fn sorted(this: &mut Interpreter, iterable: &Value, args: &Bound) -> Result<Vec<Value>> {
    let reverse = this.truth(&args["reverse"])?;
    let mut items = keyed(this, iterable, args)?;
    if reverse {
        items.reverse();
    }
    let mut less = |a: usize, b: usize| {
        this.check_interrupt().and_then(|()| this.holds(CmpOp::Lt, &items[a].0, &items[b].0))
    };
    let descends = items.len() > 1 && less(1, 0)?;
    let mut run = items.len().min(2);
    while run < items.len() && less(run, run - 1)? == descends {
        run += 1;
    }
    let mut order: Vec<usize> =
        if descends { (0..run).rev().collect() } else { (0..run).collect() };
    for nth in run..items.len() {
        let (mut low, mut high) = (0, order.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if less(nth, order[middle])? { (low, middle) } else { (middle + 1, high) };
        }
        order.insert(low, nth);
    }
    if reverse {
        order.reverse();
    }
    Ok(order.into_iter().map(|nth| items[nth].1.clone()).collect())
}

//! The ways to choose some of a vector's elements.

use crate::error::ensure;
use crate::limits::check_memory;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::{Context, DType, Result, Value, args, op};

pub(super) static OPS: &[Op] = &[Op::composite(
    "combinations",
    &["input: Tensor, r: int = 2, with_replacement: bool = False"],
    combinations,
)
.forms(&[Function])
.aten("combinations")
.help("Each way to choose r of a vector's elements, as a row.")];

fn combinations(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, size) = (call.input(), call.get::<i64>("r"));
    ensure!(input.rank() == 1, Runtime, "combinations needs 1 dim, not {}", input.rank());
    ensure!(size >= 0, Runtime, "`r` is {size}, which is negative");
    let values = Term::of(input);
    if size == 0 {
        return values.with(op!(new_empty), args![0]).value(cx);
    }
    let (size, gap) = (size as usize, usize::from(!call.get::<bool>("with_replacement")));
    // Without the gaps between them, the indices of a row never fall, and stay below this.
    let levels = input.numel().saturating_sub(gap * (size - 1));
    let count = count_rows(levels, size);
    check_memory(count.saturating_mul(size).saturating_mul(2 * size_of::<Value>()))?;

    let mut indices = Vec::with_capacity(count * size);
    let mut row = vec![0; if count > 0 { size } else { 0 }];
    for _ in 0..count {
        indices.extend(row.iter().enumerate().map(|(nth, level)| level + nth * gap));
        if let Some(nth) = row.iter().rposition(|level| level + 1 < levels) {
            let raised = row[nth] + 1;
            row[nth..].fill(raised);
        }
    }
    let indices = values.with(op!(new_tensor), args![indices; dtype = DType::Int64]);
    values.and(op!(__getitem__), indices.reshape(&[count, size])).value(cx)
}

/// How many rows of `size` numbers below `levels` never fall. It saturates.
fn count_rows(levels: usize, size: usize) -> usize {
    let Some(rises) = levels.checked_sub(1) else { return 0 };
    let (few, many) = (rises.min(size), rises.max(size));
    let next = |count: usize, nth| Some(count.checked_mul(many.checked_add(nth)?)? / nth);
    (1..=few).try_fold(1, next).unwrap_or(usize::MAX)
}

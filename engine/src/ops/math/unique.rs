//! The distinct elements or slices of a tensor.

use tsr_kernels::Sorting;

use super::rows::Rows;
use super::sorting::stable_order;
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::layout::shape::wrap_dim;
use crate::op::{Call, Op};
use crate::{Context, DType, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "unique",
        &["input: Tensor, sorted: bool = True, return_inverse: bool = False, \
            return_counts: bool = False, dim: int = None"],
        |cx, call| unique(cx, call, true),
    )
    .dtypes(DTypes::REAL)
    .grad_fn("Unique2Backward0")
    .derivative(|d| d.not_in_pytorch())
    .help("The distinct elements, or slices along a dim, in order."),
    Op::composite(
        "unique_consecutive",
        &["input: Tensor, return_inverse: bool = False, return_counts: bool = False, \
            dim: int = None"],
        |cx, call| unique(cx, call, false),
    )
    .dtypes(DTypes::REAL)
    .grad_fn("UniqueConsecutiveBackward0")
    .derivative(|d| d.not_in_pytorch())
    .help("One of each run of equal elements, or slices along a dim."),
];

/// The runs of equal items along the first dim of a tensor.
struct Runs {
    /// The first item of each.
    values: Value,
    /// The run of each item.
    inverse: Value,
    counts: Value,
}

/// PyTorch's kernels sort whatever `sorted` says.
fn unique(cx: &mut Context, call: &Call, sort: bool) -> Result<Value> {
    let input = call.input();
    call.check_dtype(input.dtype())?;
    let runs = if let Some(dim) = call.optional("dim") {
        if sort {
            call.grad_fn.set(Some("UniqueDimBackward0"));
        }
        ensure!(input.rank() > 0, Index, "a 0-dim tensor has no dim {dim}");
        let dim = wrap_dim(dim, input.rank())?;
        let others_filled =
            input.shape().iter().enumerate().all(|(at, &size)| at == dim || size > 0);
        ensure!(others_filled, Runtime, "only dim {dim} may be empty");
        let slices = cx.invoke_tensor(op!(movedim), args![input, dim, 0])?;
        let runs = find_runs(cx, call, slices, sort)?;
        Runs { values: cx.invoke(op!(movedim), args![runs.values, 0, dim])?, ..runs }
    } else {
        let elements = cx.invoke_tensor(op!(flatten), args![input])?;
        let runs = find_runs(cx, call, elements, sort)?;
        Runs { inverse: cx.invoke(op!(view), args![runs.inverse, input.shape()])?, ..runs }
    };
    let mut results = vec![runs.values];
    results.extend(call.get::<bool>("return_inverse").then_some(runs.inverse));
    results.extend(call.get::<bool>("return_counts").then_some(runs.counts));
    Ok(if results.len() == 1 { results.remove(0) } else { Value::Tuple(results) })
}

fn has_nan(cx: &mut Context, table: &Tensor) -> Result<bool> {
    Ok(table.dtype().is_float() && cx.elements(table)?.any(|element| element.to_f64().is_nan()))
}

/// PyTorch compares slices as if NaN were equal to everything, which is no order. What its
/// insertion sort makes of that is defined, and what its sort of longer runs does is not.
fn order_with_nan(cx: &mut Context, call: &Call, table: &Tensor) -> Result<Tensor> {
    let (len, width) = (table.shape()[0], table.shape()[1]);
    ensure!(
        len <= Sorting::SHORT_RUN,
        Unsupported,
        "unique of over {} slices with NaN, whose order PyTorch leaves undefined",
        Sorting::SHORT_RUN
    );
    call.rule(|rules| &rules.unstable_sorts)?;
    let numbers = Vec::from_iter(cx.elements(table)?.map(Scalar::to_f64));
    let rows = Vec::from_iter(numbers.chunks(width));
    let precedes = |a: usize, b: usize| {
        let mut orders = rows[a].iter().zip(rows[b]).filter_map(|(a, b)| a.partial_cmp(b));
        orders.find(|order| order.is_ne()).is_some_and(|order| order.is_lt())
    };
    let mut order = vec![0];
    for row in 1..rows.len() {
        let last_kept = order.iter().rposition(|&earlier| !precedes(row, earlier));
        let place = last_kept.filter(|_| !precedes(row, order[0])).map_or(0, |place| place + 1);
        order.insert(place, row);
    }
    cx.invoke_tensor(op!(tensor), args![order; device = call.device])
}

fn find_runs(cx: &mut Context, call: &Call, items: Tensor, sort: bool) -> Result<Runs> {
    let len = items.shape()[0];
    let mut order = cx.invoke_tensor(op!(arange), args![len; device = call.device])?;
    if len == 0 {
        let values = cx.invoke(op!(clone), args![items])?;
        let counts = cx.invoke(op!(clone), args![&order])?;
        return Ok(Runs { values, inverse: order.into(), counts });
    }
    let table = cx.invoke_tensor(op!(reshape), args![&items, vec![len as i64, -1]])?;
    if sort && call.optional::<i64>("dim").is_some() && has_nan(cx, &table)? {
        order = order_with_nan(cx, call, &table)?;
    } else if sort {
        // Stable sorts by each column in turn, from the last, leave the rows in lexical order.
        for column in (0..table.shape()[1]).rev() {
            let keys = cx.invoke(op!(select), args![&table, 1, column])?;
            let keys = cx.invoke_tensor(op!(index_select), args![keys, 0, &order])?;
            let step = stable_order(cx, &Rows::new(call, &keys, 0)?)?;
            order = cx.invoke_tensor(op!(index_select), args![order, 0, step])?;
        }
    }
    let table = cx.invoke(op!(index_select), args![table, 0, &order])?;
    let [earlier, later] =
        [0, 1].map(|start| cx.invoke(op!(narrow), args![&table, 0, start, len - 1]));
    let differs = cx.invoke(op!(ne), args![earlier?, later?])?;
    let differs = cx.invoke(op!(any), args![differs, 1])?;
    let edge = cx.invoke(op!(ones), args![1; dtype = DType::Bool, device = call.device])?;
    let is_border = cx.invoke(op!(cat), args![vec![edge.clone(), differs, edge]])?;

    let borders = cx.invoke(op!(nonzero), args![&is_border])?;
    let borders = cx.invoke_tensor(op!(flatten), args![borders])?;
    let runs = borders.numel() - 1;
    let [starts, ends] =
        [0, 1].map(|start| cx.invoke(op!(narrow), args![&borders, 0, start, runs]));
    let starts = starts?;
    let firsts = cx.invoke(op!(index_select), args![&order, 0, &starts])?;

    let passed = cx.invoke(op!(narrow), args![is_border, 0, 0, len])?;
    let passed = cx.invoke(op!(cumsum), args![passed, 0])?;
    let run_numbers = cx.invoke(op!(sub), args![passed, 1])?;
    Ok(Runs {
        values: cx.invoke(op!(index_select), args![items, 0, firsts])?,
        inverse: cx.invoke(op!(scatter), args![&run_numbers, 0, order, &run_numbers])?,
        counts: cx.invoke(op!(sub), args![ends?, starts])?,
    })
}

//! Histograms with edges, in any number of dims.

use super::number;
use crate::autograd::NO_DERIVATIVE;
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::op::Form::{Function, Method, Out};
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::{Context, DType, Result, Scalar, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "histogram",
        &[
            "input: Tensor, bins: Tensor, *, weight: Tensor = None, density: bool = False, \
             out: Tensors = None",
            "input: Tensor, bins: int = 100, *, range: floats = None, weight: Tensor = None, \
             density: bool = False, out: Tensors = None",
        ],
        histogram,
    )
    .forms(&[Function, Method, Out])
    .dtypes(DTypes::FLOATS)
    .grad_fn(NO_DERIVATIVE)
    .aten("histogram.bins_tensor histogram.bins_tensor_out histogram.bin_ct histogram.bin_ct_out")
    .help("How many elements fall into each bin, and the edges of the bins."),
    Op::composite(
        "histogramdd",
        &["input: Tensor, bins: ints|Tensors, range: floats = None, weight: Tensor = None, \
            density: bool = False"],
        histogramdd,
    )
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .grad_fn(NO_DERIVATIVE)
    .aten("histogramdd histogramdd.int_bins histogramdd.TensorList_bins")
    .help("histogram, for points whose coordinates lie along the last dim."),
];

/// The bins along one coordinate.
struct Axis {
    edges: Tensor,
    /// Whether they were made equally wide.
    is_even: bool,
}

fn histogram(cx: &mut Context, call: &Call) -> Result<Value> {
    let count = call.input().numel();
    let fits = call.optional("weight").is_none_or(|weight: &Tensor| weight.numel() == count);
    ensure!(fits, Runtime, "{count} elements need as many weights");
    let (counts, mut edges) = binned(cx, call, count, &[call.value("bins").clone()])?;
    cx.deliver_fields(call, [("hist", counts), ("bin_edges", edges.remove(0))])
}

fn histogramdd(cx: &mut Context, call: &Call) -> Result<Value> {
    let mut shape = call.input().shape();
    let Some(dims) = shape.pop().filter(|_| !shape.is_empty()) else {
        bail!(Runtime, "the points need at least 2 dims")
    };
    let fits = call.optional("weight").is_none_or(|weight: &Tensor| weight.shape() == shape);
    ensure!(fits, Runtime, "`weight` must have the shape of the points, without their last dim");
    let bins = call.value("bins").items().unwrap_or_else(|| vec![call.value("bins").clone(); dims]);
    ensure!(bins.len() == dims, Runtime, "{dims} coordinates need as many sets of bins");
    let (counts, edges) = binned(cx, call, shape.iter().product(), &bins)?;
    // Edges that were given are handed back themselves.
    let own = |(made, given): (Tensor, &Value)| given.as_tensor().unwrap_or(&made).into();
    let edges = Value::Tuple(edges.into_iter().zip(&bins).map(own).collect());
    let fields = vec![("hist", counts.into()), ("bin_edges", edges)];
    Ok(Value::Fields(call.entry.return_type(false), fields))
}

/// The histogram of the input as `count` points, and the edges along each coordinate.
fn binned(
    cx: &mut Context,
    call: &Call,
    count: usize,
    bins: &[Value],
) -> Result<(Tensor, Vec<Tensor>)> {
    let dtype = call.input().dtype();
    let is_mixed = call.has_operand(|operand| operand.dtype() != dtype);
    ensure!(!is_mixed, Runtime, "the edges and the weights must be {dtype}, as the input is");
    call.check_dtype(dtype)?;
    let detached = |tensor: &Tensor| Term::of(tensor).then(op!(detach));
    let points = detached(call.input()).reshape(&[count, bins.len()]);

    let (mut axes, mut shape) = (Vec::new(), Vec::new());
    let mut places = points.with(op!(new_zeros), args![count; dtype = DType::Int64]);
    let mut is_inside = points.with(op!(new_ones), args![count; dtype = DType::Bool]);
    for (nth, own) in bins.iter().enumerate() {
        let coordinates = points.with(op!(select), args![1, nth]);
        let axis = match own.as_tensor() {
            Some(edges) => {
                let fits = edges.rank() == 1 && edges.numel() > 1;
                ensure!(fits, Runtime, "the edges must be a vector of at least 2 numbers");
                Axis { edges: detached(edges).then(op!(clone)).tensor(cx)?, is_even: false }
            }
            None => {
                let len = own.as_scalar().map_or(0, Scalar::to_i64);
                ensure!(len > 0, Runtime, "there must be a bin, not {len}");
                let coordinates = coordinates.tensor(cx)?;
                let [low, high] = outer_edges(cx, call, &coordinates, (nth, bins.len()))?;
                let steps = len.saturating_add(1);
                let edges = args![low, high, steps; dtype = dtype, device = call.device];
                Axis { edges: cx.invoke_tensor(op!(linspace), edges)?, is_even: true }
            }
        };
        let (bin, is_between) = axis.locate(&coordinates);
        shape.push(axis.len());
        places = Term::of((places * axis.len() as i64 + bin).value(cx)?);
        is_inside = Term::of((is_inside * is_between).value(cx)?);
        axes.push(axis);
    }

    let weights = match call.optional("weight") {
        Some(weights) => detached(weights).reshape(&[count]),
        None => points.with(op!(new_ones), args![count]),
    };
    // A point without coordinates is in no bin.
    let weights = if bins.is_empty() { weights.then(op!(zeros_like)) } else { weights };
    let places = is_inside.select(places, 0);
    // This is zero, but it marks every bin if the bin of some point is not known.
    let zero = places.and(op!(lt), 0).then(op!(any));
    let mut counts = points.with(op!(new_zeros), args![shape.clone()]) + zero;
    let addends = [Term::of(0), places, is_inside.select(weights, 0)];
    counts = counts.after(counts.with(op!(view), args![-1]).with_all(op!(scatter_add_), addends));
    if call.get("density") {
        counts = &counts / counts.then(op!(sum));
        for (nth, axis) in axes.iter().enumerate() {
            let along = [vec![axis.len()], vec![1; shape.len() - 1 - nth]].concat();
            counts = counts / Term::of(&axis.edges).then(op!(diff)).reshape(&along);
        }
    }
    Ok((counts.tensor(cx)?, axes.into_iter().map(|axis| axis.edges).collect()))
}

/// The range of the `nth` of `dims` coordinates.
fn outer_edges(
    cx: &mut Context,
    call: &Call,
    coordinates: &Tensor,
    (nth, dims): (usize, usize),
) -> Result<[f64; 2]> {
    let [low, high] = match call.optional::<Vec<f64>>("range") {
        Some(range) => {
            ensure!(range.len() == 2 * dims, Runtime, "`range` must have {} numbers", 2 * dims);
            [range[2 * nth], range[2 * nth + 1]]
        }
        None if coordinates.numel() == 0 => [0.0, 1.0],
        None if coordinates.dtype().is_half() => {
            bail!(NotImplemented, "for {}, {} needs a `range`", coordinates.dtype(), call.entry)
        }
        None => [
            number(cx, op!(amin), args![coordinates])?.to_f64(),
            number(cx, op!(amax), args![coordinates])?.to_f64(),
        ],
    };
    let is_range = low.is_finite() && high.is_finite() && low <= high;
    ensure!(is_range, Runtime, "there are no bins from {low} to {high}");
    Ok(if low == high { [low - 0.5, high + 0.5] } else { [low, high] })
}

impl Axis {
    fn len(&self) -> usize {
        self.edges.numel() - 1
    }

    /// The bin of each coordinate, and whether it has one. The last bin includes its end.
    fn locate(&self, coordinates: &Term) -> (Term, Term) {
        let (edges, len) = (Term::of(&self.edges), self.len() as i64);
        let [low, high] = [0, -1].map(|nth| edges.with(op!(select), args![0, nth]));
        let is_between = coordinates.and(op!(ge), &low) * coordinates.and(op!(le), &high);
        let operands = vec![edges, coordinates.clone()];
        let mut bin = Term::pending(op!(searchsorted), operands, args![; right = true]) - 1;
        if self.is_even {
            // PyTorch looks only beside the bin that a division gives. That matters if edges have
            // been rounded to the same number.
            let guess = (coordinates - &low) * len / (high - low);
            let is_known = &is_between * guess.then(op!(isfinite));
            let guess = is_known.select(guess, 0).then(op!(long));
            let near = bin.with_all(op!(clamp), [&guess - 2, &guess + 1]);
            bin = is_known.select(near, bin);
        }
        (bin.with(op!(clamp), args![0, len - 1]), is_between)
    }
}

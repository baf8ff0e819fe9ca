//! Distances and angles between vectors.

use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::layout::shape;
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, Layout, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "normalize",
        &["input: Tensor, p: float = 2.0, dim: ints = 1, eps: float = 1e-12, out: lacking = None"],
        normalize,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast_cuda(Cast::Steps)
    .help("Divides by the p-norm along a dim, or by eps if that is greater."),
    Op::composite(
        "cosine_similarity",
        &["x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08"],
        cosine_similarity,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .autocast_cuda(Cast::Float32)
    .aten("cosine_similarity")
    .help("The cosine of the angle between vectors. Each norm counts as at least eps."),
    Op::composite(
        "pairwise_distance",
        &["x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-06, keepdim: bool = False"],
        pairwise_distance,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .grad_fn("NormBackward1")
    .saves(|_, _| &["result"])
    .autocast_cuda(Cast::Steps)
    .aten("pairwise_distance")
    .help("The p-norm of x1 - x2 + eps along the last dim."),
    Op::composite(
        "cdist",
        &["x1: Tensor, x2: Tensor, p: float = 2.0, \
            compute_mode: str = 'use_mm_for_euclid_dist_if_necessary'"],
        cdist,
    )
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .grad_fn("CdistBackward0")
    .saves(|_, _| &["x1", "x2", "result"])
    .autocast(Cast::Float32)
    .aten("cdist")
    .help("The distance from each row of x1 to each of x2. Above 25 rows, p=2 uses a product."),
    Op::composite("pdist", &["input: Tensor, p: float = 2"], pdist)
        .forms(&[Function])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::FLOATS)
        .grad_fn("PdistBackward0")
        .saves(|call, _| {
            if call.input().layout().is_contiguous() { &["input", "result"] } else { &["result"] }
        })
        .autocast_cuda(Cast::Float32)
        .aten("pdist _pdist_forward")
        .help("The distance between each two rows: the first to all later ones, and so on."),
];

fn normalize(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = Term::of(call.input());
    let norm = input.with(op!(norm), args![call.value("p"), call.value("dim"), true]);
    (&input / norm.and(op!(clamp_min), call.get::<f64>("eps")).and(op!(expand_as), &input))
        .value(cx)
}

fn cosine_similarity(cx: &mut Context, call: &Call) -> Result<Value> {
    let [first, second] = ["x1", "x2"].map(|name| call.get::<&Tensor>(name));
    let dtype = call.result_type(&call.values[..2]);
    let eps: f64 = call.get("eps");
    ensure!(dtype.is_float(), Runtime, "cosine_similarity takes floats, not {dtype}");
    ensure!(eps >= 0.0, Runtime, "eps must not be negative");
    let shape = shape::broadcast(&first.shape(), &second.shape())?;
    let dim = call.value("dim");
    let direction = |tensor: &Tensor| {
        // Each side is normalized in its own dtype, if that is a float.
        let own = if tensor.dtype().is_float() { tensor.dtype() } else { dtype };
        let vectors = Term::of(tensor).to(own).with(op!(expand), args![shape.clone()]);
        // The gradient takes no notice of the bound.
        let norms = vectors.with(op!(norm), args![2, dim, true]).then(op!(clone));
        &vectors / norms.after(norms.then(op!(detach)).and(op!(clamp_min_), eps))
    };
    (direction(first) * direction(second)).with(op!(sum), args![dim]).value(cx)
}

fn pairwise_distance(cx: &mut Context, call: &Call) -> Result<Value> {
    let gaps = Term::of(call.value("x1")) - Term::of(call.value("x2")) + call.get::<f64>("eps");
    gaps.with(op!(norm), args![call.value("p"), -1, call.value("keepdim")]).value(cx)
}

fn cdist(cx: &mut Context, call: &Call) -> Result<Value> {
    let sets = ["x1", "x2"].map(|name| call.get::<&Tensor>(name));
    let shapes = sets.map(Tensor::shape);
    let dtype = sets[0].dtype();
    let p: f64 = call.get("p");
    let [Some((_, &[rows, width])), Some((_, &[columns, other]))] =
        shapes.each_ref().map(|shape| shape.split_last_chunk())
    else {
        bail!(Runtime, "cdist takes tensors of at least 2 dims");
    };
    let by_product = match call.get("compute_mode") {
        "use_mm_for_euclid_dist_if_necessary" => p == 2.0 && rows.max(columns) > 25,
        "use_mm_for_euclid_dist" => p == 2.0,
        "donot_use_mm_for_euclid_dist" => false,
        mode => bail!(Value, "there is no compute_mode '{mode}'"),
    };
    ensure!(width == other, Runtime, "rows of {width} and {other} elements have no distance");
    let is_trivial = sets.iter().any(|set| set.numel() == 0);
    let are_floats = sets.iter().all(|set| set.dtype().is_float());
    let are_alike = sets[1].dtype() == dtype || (is_trivial && !by_product);
    ensure!(are_floats && are_alike, Runtime, "cdist takes floats of one dtype");
    ensure!(p >= 0.0, Runtime, "p must not be negative");
    ensure!(
        by_product || is_trivial || !dtype.is_half(),
        NotImplemented,
        "cdist does not take {dtype} here"
    );

    let [first, second] = sets.map(Term::of);
    let distances = if by_product {
        call.grad_fn.set(Some("ViewBackward0"));
        euclidean_by_product(cx, &first, &second)?
    } else {
        let gaps = first.with(op!(unsqueeze), args![-2]) - second.with(op!(unsqueeze), args![-3]);
        // Rows without elements have no greatest gap, and are 0 apart by any norm.
        gaps.with(op!(norm), args![if width == 0 { 1.0 } else { p }, -1])
    };
    let layout = Layout::contiguous(&distances.tensor(cx)?.shape());
    distances.finish(cx, call, dtype, layout)
}

fn pdist(cx: &mut Context, call: &Call) -> Result<Value> {
    let (dtype, p) = (call.input().dtype(), call.get::<f64>("p"));
    let [rows, width] = call.input().shape()[..] else { bail!(Runtime, "pdist takes a matrix") };
    ensure!(dtype.is_float(), Runtime, "pdist takes floats, not {dtype}");
    ensure!(p >= 0.0, Runtime, "p must not be negative");
    let is_trivial = rows < 2 || width == 0;
    ensure!(is_trivial || !dtype.is_half(), NotImplemented, "pdist does not take {dtype}");
    let pairs = cx.invoke_tensor(op!(triu_indices), args![rows, rows, 1; device = call.device])?;
    let [first, second] = [0, 1].map(|side| {
        let numbers = Term::of(&pairs).with(op!(select), args![0, side]);
        Term::of(call.input()).with_all(op!(index_select), [Term::of(0), numbers])
    });
    let gaps = first - second;
    let distances = if p == 0.0 {
        // A count of the gaps, whose gradient is zero and not missing.
        gaps.then(op!(abs)).then(op!(ceil)).and(op!(clamp_max), 1.0).with(op!(sum), args![-1])
    } else {
        gaps.with(op!(norm), args![if width == 0 { 1.0 } else { p }, -1])
    };
    distances.finish(cx, call, dtype, Layout::contiguous(&pairs.shape()[1..]))
}

/// `|a|² - 2ab + |b|²` as one matrix product, which cancels for points that are close.
fn euclidean_by_product(cx: &mut Context, first: &Term, second: &Term) -> Result<Term> {
    let [a, b] = [first, second].map(|set| set.squared().with(op!(sum), args![-1, true]));
    let mut join = |parts: [Term; 3]| {
        let parts = parts.iter().map(|part| part.value(cx)).collect::<Result<Vec<_>>>()?;
        cx.invoke(op!(cat), args![parts, -1]).map(Term::of)
    };
    let left = join([first * -2.0, a.clone(), a.then(op!(ones_like))])?;
    let right = join([second.clone(), b.then(op!(ones_like)), b])?;
    let squares = left.and(op!(matmul), right.with(op!(transpose), args![-2, -1]));
    // Masked before the root too, points that coincide get the gradient 0 and not NaN.
    let coincide = squares.and(op!(le), 0.0);
    Ok(coincide.select(0.0, coincide.select(1.0, squares).then(op!(sqrt))))
}

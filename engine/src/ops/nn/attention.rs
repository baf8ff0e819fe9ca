//! Scaled dot-product attention.

use tsr_kernels::Function::ExpBelow;

use crate::device::rules::Flash;
use crate::dtypes::{self, DTypes};
use crate::error::ensure;
use crate::layout::{shape, strides};
use crate::op::Form::Function;
use crate::op::pointwise::Elementwise;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, DType, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    Op::composite(
        "scaled_dot_product_attention",
        &["query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor = None, \
        dropout_p: float = 0.0, is_causal: bool = False, *, scale: float = None, \
        enable_gqa: bool = False"],
        attention,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .saves(|call, _| {
        let operands = ["query", "key", "value"].map(|name| call.get::<&Tensor>(name));
        let is_fused = is_fused(call, operands).is_ok_and(|is_fused| is_fused);
        if is_fused { &["query", "key", "value", "result"] } else { &[] }
    })
    .ends_in_view(lacks_batch_dim)
    .autocast(Cast::Lower)
    .aten("scaled_dot_product_attention")
    .help("softmax(query @ key.mT * scale + mask) @ value. A fully masked row gives zeros."),
    Op::planned("flash_weights", &["input: Tensor, peaks: Tensor, scale: float"], |call| {
        let scores = Elementwise::of(call, call.input().dtype(), &["input", "peaks"])?;
        Ok(scores.with_constants([call.get::<f64>("scale")]).apply(ExpBelow)?.into())
    })
    .grad_fn("ExpBackward0")
    .derivative(|d| match d.call().get::<f64>("scale") {
        1.0 => d.grad() * d.result(),
        scale => d.grad() * d.result() * scale,
    })
    .internal("scaled_dot_product_attention"),
];

fn attention(cx: &mut Context, call: &Call) -> Result<Value> {
    let [query, key, value] = ["query", "key", "value"].map(|name| call.get::<&Tensor>(name));
    check_operands(call, [query, key, value])?;
    if lacks_batch_dim(call) {
        call.grad_fn.set(Some("SqueezeBackward1"));
    }
    if value.numel() == 0 || query.shape()[..query.rank() - 1].contains(&0) {
        return without_elements(cx, [query, key, value]);
    }
    call.check_dtype(query.dtype())?;
    let dtype = query.dtype();
    let fused = call.rule(|rules| &rules.attention)?;
    let is_fused = is_fused(call, [query, key, value])?;
    let dropout: f64 = call.get("dropout_p");
    ensure!(!is_fused || dropout == 0.0, Runtime, "dropout_p must not be negative");
    let wide = dtypes::opmath(dtype);
    let width = query.shape()[query.rank() - 1] as f64;
    let scale = call.optional("scale").unwrap_or(width.sqrt().recip());

    let queries = Term::of(query).to(wide);
    let keys = for_each_head(call, key)?.to(wide).with(op!(transpose), args![-2, -1]);
    let values = for_each_head(call, value)?.to(wide);
    if !is_fused {
        let root = scale.abs().sqrt();
        let products = (queries * root.copysign(scale)).and(op!(matmul), keys * root).tensor(cx)?;
        return by_softmax(call, &masked(call, &products), values).to(dtype).value(cx);
    }
    let mut scores = queries.and(op!(matmul), keys).tensor(cx)?;
    // The future is blanked before it is scaled, so a scale that is not positive gives NaN.
    if call.get("is_causal") {
        scores = past(&scores).select(&scores, f64::NEG_INFINITY).tensor(cx)?;
    }
    // A scale that keeps the order of the scores can wait for their `exp`, which saves a pass.
    let has_mask = call.optional::<&Tensor>("attn_mask").is_some();
    let can_wait = !has_mask && (1e-30..1e30).contains(&scale);
    if !can_wait {
        scores = (Term::of(scores) * scale).tensor(cx)?;
    }
    if has_mask {
        scores = masked(call, &scores).tensor(cx)?;
    }
    let result =
        by_flash(call, fused.flash, (&scores, if can_wait { scale } else { 1.0 }), &values);
    let result = result.finish(cx, call, dtype, strides::preserved(&query.layout()))?;
    if let Some(grad_fn) = fused.grad_fn {
        result.each_tensor(&mut |result| result.rename_grad_fn(grad_fn));
    }
    Ok(result)
}

/// PyTorch then adds one, and squeezes it away afterwards.
fn lacks_batch_dim(call: &Call) -> bool {
    ["query", "key", "value"].into_iter().all(|name| call.get::<&Tensor>(name).rank() == 3)
}

/// Zeros, which depend on each operand so that it gets a gradient.
fn without_elements(cx: &mut Context, operands @ [query, _, value]: [&Tensor; 3]) -> Result<Value> {
    let mut shape = query.shape();
    shape[query.rank() - 1] = value.shape()[value.rank() - 1];
    let mut result = Term::of(query).with(op!(new_zeros), args![shape]);
    for operand in operands.into_iter().filter(|operand| operand.requires_grad()) {
        result = result + Term::of(operand).then(op!(sum)).and(op!(mul), 0_i64);
    }
    result.value(cx)
}

fn by_softmax(call: &Call, scores: &Term, values: Term) -> Term {
    // Such a row is masked before its softmax too, or its gradient would be NaN.
    let is_blocked = scores.and(op!(eq), f64::NEG_INFINITY).with(op!(all), args![-1, true]);
    let mut weights =
        is_blocked.select(0.0, is_blocked.select(0.0, scores).with(op!(softmax), args![-1]));
    if call.get::<f64>("dropout_p") > 0.0 {
        weights = weights.with(op!(dropout), args![call.value("dropout_p"), true]);
    }
    weights.and(op!(matmul), values)
}

/// The weights are rounded to the operands' dtype, and their sum divides the result last.
fn by_flash(call: &Call, flash: Flash, (scores, scale): (&Tensor, f64), values: &Term) -> Term {
    let (wide, shape) = (scores.dtype(), scores.shape());
    let (queries, keys) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let has_mask = call.optional::<&Tensor>("attn_mask").is_some();
    let leftovers = if has_mask { 0 } else { keys % (flash.vector_bytes / wide.size()) };
    let peaks = row_maxima(&Term::of(scores).then(op!(detach)), keys, leftovers) * scale;

    let is_blocked = peaks.and(op!(eq), f64::NEG_INFINITY);
    let operands = [is_blocked.select(0.0, peaks), scale.into()];
    let mut weights = Term::of(scores).with_all(op!(flash_weights), operands);
    if leftovers > 0 {
        weights = is_blocked.select(0.0, weights);
    }
    let sums = is_blocked.select(1.0, weights.with(op!(sum), args![-1, true]));
    let weights = weights.to(call.get::<&Tensor>("query").dtype()).to(wide);

    let block = flash.keys_per_block;
    if !call.get::<bool>("is_causal") || keys <= block {
        return weights.and(op!(matmul), values) * sums.then(op!(reciprocal));
    }
    // A block of keys that lies wholly in the future is not read, so NaN in its values stays out.
    let bands = (0..queries).step_by(block).map(|first| {
        let seen = keys.min(first + block);
        let band = weights.with(op!(narrow), args![-2, first, block.min(queries - first)]);
        let band = band.with(op!(narrow), args![-1, 0, seen]);
        band.and(op!(matmul), values.with(op!(narrow), args![-2, 0, seen]))
    });
    Term::list(bands.collect()).with(op!(cat), args![-2]) * sums.then(op!(reciprocal))
}

/// The scalar loop over the last `leftovers` of each row overlooks NaN. So a short row of NaN
/// counts as fully masked, and gives zeros.
fn row_maxima(scores: &Term, len: usize, leftovers: usize) -> Term {
    let in_vectors = scores.with(op!(narrow), args![-1, 0, len - leftovers]);
    let rest = scores.with(op!(narrow), args![-1, len - leftovers, leftovers]);
    let rest = rest.then(op!(isnan)).select(f64::NEG_INFINITY, rest);
    let [in_vectors, rest] = [in_vectors, rest].map(|part| part.with(op!(amax), args![-1, true]));
    match leftovers {
        0 => in_vectors,
        _ if leftovers == len => rest,
        _ => in_vectors.and(op!(maximum), rest),
    }
}

fn check_operands(call: &Call, operands: [&Tensor; 3]) -> Result<()> {
    let dtype = operands[0].dtype();
    let agree = operands.iter().all(|operand| operand.dtype() == dtype);
    ensure!(agree, Runtime, "query, key and value must have one dtype");
    let have_rows = operands.iter().all(|operand| operand.rank() >= 2);
    ensure!(have_rows, Runtime, "query, key and value need at least 2 dims");
    if let Some(mask) = call.optional::<&Tensor>("attn_mask") {
        let fits = [DType::Bool, DType::Float32, dtype].contains(&mask.dtype());
        ensure!(fits, Runtime, "the mask must be bool, float32 or {dtype}, not {}", mask.dtype());
        ensure!(!call.get::<bool>("is_causal"), Runtime, "give attn_mask or is_causal, not both");
    }
    Ok(())
}

/// Whether the fused kernel of the rule on attention applies.
fn is_fused(call: &Call, operands: [&Tensor; 3]) -> Result<bool> {
    let rank = operands[0].rank();
    let have_heads = matches!(rank, 3 | 4) && operands.iter().all(|operand| operand.rank() == rank);
    if !have_heads || call.get::<f64>("dropout_p") > 0.0 {
        return Ok(false);
    }
    let [query, key, value] = operands.map(Tensor::shape);
    let (heads, width) = (rank - 3, rank - 1);
    let shares_heads = call.get::<bool>("enable_gqa") || [1, query[heads]].contains(&key[heads]);
    if !shares_heads || query[..heads] != key[..heads] || key[..=heads] != value[..=heads] {
        return Ok(false);
    }
    if let Some(mask) = call.optional::<&Tensor>("attn_mask") {
        if mask.requires_grad() || (rank == 4 && mask.rank() == 3) {
            return Ok(false);
        }
        ensure!(rank == 3 || mask.rank() >= 2, Index, "the mask needs at least 2 dims");
    }
    let is_packed = |operand: &&Tensor| operand.numel() > 0 && operand.layout().strides[width] == 1;
    Ok(query[width] == value[width] && operands.iter().all(is_packed))
}

/// With grouped queries, several heads of the query share one of `shared`.
fn for_each_head(call: &Call, shared: &Tensor) -> Result<Term> {
    if !call.get::<bool>("enable_gqa") {
        return Ok(Term::of(shared));
    }
    let heads = |tensor: &Tensor| -> Result<usize> {
        Ok(tensor.shape()[shape::wrap_dim(-3, tensor.rank())?])
    };
    let (wanted, present) = (heads(call.get("query"))?, heads(shared)?);
    if wanted == present {
        return Ok(Term::of(shared));
    }
    let divides = present > 0 && wanted.is_multiple_of(present);
    ensure!(divides, Runtime, "{wanted} heads of the query cannot share {present}");
    Ok(Term::of(shared).with(op!(repeat_interleave), args![wanted / present, -3]))
}

/// Which keys each query may see in causal attention.
fn past(scores: &Tensor) -> Term {
    let pairs = scores.shape()[scores.rank() - 2..].to_vec();
    Term::of(scores).with(op!(new_ones), args![pairs; dtype = DType::Bool]).then(op!(tril))
}

/// A mask is added, so a NaN under it stays.
fn masked(call: &Call, scores: &Tensor) -> Term {
    let barrier = |allowed: Term| allowed.select(0.0, f64::NEG_INFINITY);
    let addend = match call.optional::<&Tensor>("attn_mask") {
        Some(mask) if mask.dtype() == DType::Bool => barrier(Term::of(mask)),
        Some(mask) => Term::of(mask),
        None if call.get("is_causal") => barrier(past(scores)),
        None => return Term::of(scores),
    };
    Term::of(scores).and(op!(add_), addend)
}

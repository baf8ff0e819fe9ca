//! The singular value decomposition, and the numbers that follow from singular values.

use tsr_kernels::{Routine, Vectors};

use super::batch::{Matrices, by_rows_on_gpu, has_cusolver, peak, result, tensors};
use super::eigen::{check_phase, closest_pair, gaps};
use super::{core, linalg, older};
use crate::autograd::Backward;
use crate::error::{bail, ensure};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    core(
        ("_linalg_svd", "svd"),
        &["input: Tensor, full_matrices: bool = False, compute_uv: bool = True, *, \
            driver: str = None"],
        decompose,
    )
    .grad_fn("LinalgSvdBackward0")
    .joint_derivative(gradient)
    .singularity(singularity),
    linalg(
        "svd",
        &["input: Tensor, full_matrices: bool = True, *, driver: str = None, out: Tensors = None"],
        |cx, call| {
            let [u, s, vh] = decomposed(cx, call, call.get("full_matrices"), true)?;
            cx.deliver_fields(call, [("U", u), ("S", s), ("Vh", vh)])
        },
    )
    .key("linalg_svd")
    .opinfo("linalg.svd")
    .invariants(|results| invariants(results, Term::of(&results[2])))
    .autocast_cpu(Cast::Float32)
    .aten("linalg_svd linalg_svd.U")
    .help("U, S and Vh, where U @ diag(S) @ Vh is the input. The vectors' signs are open."),
    linalg("svdvals", &["input: Tensor, *, driver: str = None"], |cx, call| {
        let [_, values, _] = decomposed(cx, call, false, false)?;
        result(call, values)
    })
    .opinfo("linalg.svdvals")
    .autocast_cpu(Cast::Float32)
    .aten("linalg_svdvals linalg_svdvals.out")
    .help("The singular values, from the greatest."),
    older(
        "svd",
        &["input: Tensor, some: bool = True, compute_uv: bool = True, *, out: Tensors = None"],
        older_svd,
    )
    .autocast_cpu(Cast::Float32)
    .invariants(|results| invariants(results, Term::of(&results[2]).h()))
    .aten("svd svd.U")
    .help("The older spelling of linalg.svd, which gives V in place of Vh."),
    linalg("cond", &["input: Tensor, p: float|str = None"], cond)
        .opinfo("linalg.cond")
        .autocast_cpu(Cast::Float32)
        .aten("linalg_cond linalg_cond.out linalg_cond.p_str linalg_cond.p_str_out")
        .help("The condition number: the norm of a matrix times that of its inverse."),
];

fn decompose(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let a = Matrices::of(call, input)?;
    if call.optional::<&str>("driver").is_some() {
        ensure!(has_cusolver(call)?, Runtime, "only svd on a GPU takes a `driver`");
        bail!(Unsupported, "the argument `driver`");
    }
    ensure!(!peak(call, input)?.is_nan(), LinAlg, "svd does not converge, as the input has NaN");
    let (inputs, values) = (vec![input.into()], a.vector(a.dtype.to_real()));
    let [s, u, vh] = if call.get("compute_uv") {
        let (vectors, [left, right]) = if call.get("full_matrices") {
            (Vectors::Full, [a.rows, a.columns])
        } else {
            (Vectors::Thin, [a.shorter(); 2])
        };
        let of_vh = by_rows_on_gpu(call, a.matrix(right, a.columns))?;
        a.run((cx, call), Routine::Svd(vectors), inputs, [values, a.matrix(a.rows, left), of_vh])?
    } else {
        let [s] = a.run((cx, call), Routine::Svd(Vectors::None), inputs, [values])?;
        let mut nothing = || cx.invoke_tensor(op!(new_zeros), args![input, vec![0]]);
        [s, nothing()?, nothing()?]
    };
    Ok(Value::Tuple([u, s, vh].map(Value::from).into()))
}

/// The gradient of the values takes the vectors too.
fn decomposed(cx: &mut Context, call: &Call, full: bool, vectors: bool) -> Result<[Tensor; 3]> {
    let vectors = vectors || (call.grad_enabled && call.input().requires_grad());
    let operands = args![call.input(), full, vectors; driver = call.value("driver")];
    Ok(tensors(&cx.invoke(op!(_linalg_svd), operands)?))
}

fn older_svd(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, has_vectors) = (Matrices::of(call, call.input())?, call.get("compute_uv"));
    let full = has_vectors && !call.get::<bool>("some");
    let [mut u, s, mut vh] = decomposed(cx, call, full, has_vectors)?;
    if !has_vectors {
        let mut zeros =
            |size| cx.invoke_tensor(op!(new_zeros), args![call.input(), a.shape(&[size, size])]);
        (u, vh) = (zeros(a.rows)?, zeros(a.columns)?);
    }
    let v = Term::of(vh).h().tensor(cx)?;
    cx.deliver_fields(call, [("U", u), ("S", s), ("V", v)])
}

fn gradient(d: &Backward) -> Term {
    let [.., rows, columns] = d.layout.shape[..] else { unreachable!("it was checked") };
    if !d.call().get::<bool>("compute_uv") {
        return Term::deferred(|_| bail!(Runtime, "the gradient of svd needs compute_uv=True"));
    }
    // The vectors beyond the singular values are arbitrary, and count for nothing.
    let kept = || 0..rows.min(columns);
    let (u, s, vh) = (d.result_at(0).columns(kept()), d.result_at(1), d.result_at(2).rows(kept()));
    let of_u = d.grad_at(0).map(|grad| grad.columns(kept()));
    let of_vh = d.grad_at(2).map(|grad| grad.rows(kept()));
    let of_s = d.grad_at(1);
    if let (None, Some(of_s), None) = (&of_u, &of_s, &of_vh) {
        return (u * of_s.as_rows()).mm(vh);
    }

    let skew = |square: Term| &square - square.h();
    let turn_of_u = of_u.as_ref().map(|grad| skew(u.h().mm(grad)));
    let turn_of_v = of_vh.as_ref().map(|grad| skew(vh.mm(grad.h())));
    let turns = Term::sum_of([
        turn_of_u.as_ref().map(|turn| turn * s.as_rows()),
        turn_of_v.as_ref().map(|turn| s.as_columns() * turn),
    ]);
    let mut inner = (turns / gaps(&s.squared())).plus(of_s.map(|grad| grad.as_diagonals()));
    if d.call().input().dtype().is_complex() {
        let phases = [&turn_of_u, &turn_of_v].map(|turn| turn.as_ref().map(Term::diagonals));
        if let [Some(of_u), Some(_)] = &phases {
            inner = inner + (of_u / (&s * 2.0)).as_diagonals();
        }
        inner = inner.after(check_phase(Term::sum_of(phases), "svd"));
    }

    match (of_u, of_vh) {
        (Some(grad), _) if rows > columns => {
            let outside = grad / s.as_rows();
            (u.mm(inner) + &outside - u.mm(u.h().mm(&outside))).mm(vh)
        }
        (_, Some(grad)) if rows < columns => {
            let outside = grad / s.as_columns();
            u.mm(inner.mm(&vh) + &outside - outside.mm(vh.h()).mm(&vh))
        }
        _ => u.mm(inner).mm(vh),
    }
}

fn invariants(results: &[Tensor], vh: Term) -> Vec<Term> {
    let (u, s) = (Term::of(&results[0]), Term::of(&results[1]));
    let count = results[1].shape().last().copied().unwrap_or(0);
    let product = (u.columns(0..count) * s.as_rows()).mm(vh.rows(0..count));
    vec![s, product, u.h().mm(&u), vh.mm(vh.h())]
}

fn singularity(results: &[Tensor]) -> Option<String> {
    let values = &results[1];
    if let Some(pair) = closest_pair(values) {
        return Some(format!(
            "singular values {pair}. Their vectors are not unique, and the gradient divides by \
             the difference of their squares; svdvals has no such pole"
        ));
    }
    let has_zero = values.values().any(|value| !value.is_nonzero());
    has_zero.then(|| "a singular value is 0, and the gradient of its vectors divides by it".into())
}

fn cond(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, order) = (Term::of(call.input()), call.value("p"));
    let a = Matrices::shaped(call, call.input())?;
    let p = match (call.optional::<&str>("p"), call.optional::<f64>("p").unwrap_or(2.0)) {
        (Some("fro" | "nuc"), _) => None,
        (None, p) if [1.0, 2.0, f64::INFINITY].contains(&p.abs()) => Some(p),
        _ => bail!(Value, "`p` names no matrix norm"),
    };
    if call.input().numel() == 0 {
        let zeros = args![a.batch.clone(); dtype = a.dtype.to_real()];
        return result(call, input.with(op!(new_zeros), zeros).tensor(cx)?);
    }
    if let Some(p @ (2.0 | -2.0)) = p {
        let values = input.then(op!(svdvals));
        let [greatest, least] = [0, a.shorter() - 1].map(|nth| values.columns(nth..nth + 1));
        let ratio = if p > 0.0 { greatest / least } else { least / greatest };
        return result(call, ratio.with(op!(squeeze), args![-1]).tensor(cx)?);
    }
    a.check_square(call)?;
    let [inverse, info] = tensors(&cx.invoke(op!(inv_ex), args![call.input()])?);
    let is_singular = Term::of(&info).and(op!(gt), 0).as_columns().as_columns().value(cx)?;
    // As in PyTorch, this write keeps the inverse from giving a gradient.
    cx.invoke(op!(masked_fill_), args![&inverse, is_singular, f64::INFINITY])?;
    let [norm, of_inverse] =
        [input, Term::of(inverse)].map(|it| it.with(op!(matrix_norm), args![order]));
    let infinite = args![f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY];
    result(call, (norm * of_inverse).with(op!(nan_to_num), infinite).tensor(cx)?)
}

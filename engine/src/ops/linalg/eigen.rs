//! Eigenvalues and eigenvectors.

use tsr_kernels::Routine;

use super::batch::{Matrices, by_rows_on_gpu, peak, result, tensors};
use super::{INPUT, INPUT_AND_OUTS, core, linalg};
use crate::autograd::Backward;
use crate::error::{bail, ensure};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::tensor::Array;
use crate::tolerance::spacing;
use crate::{Context, Result, Tensor, Value, args, numerals, op};

pub(super) static OPS: &[Op] = &[
    core(
        ("_linalg_eigh", "eigh"),
        &["input: Tensor, UPLO: str = 'L', compute_v: bool = True"],
        eigh,
    )
    .grad_fn("LinalgEighBackward0")
    .joint_derivative(hermitian_gradient)
    .singularity(singularity),
    linalg("eigh", &["input: Tensor, UPLO: str = 'L', *, out: Tensors = None"], |cx, call| {
        let operands = args![call.input(), call.value("UPLO")];
        let [values, vectors] = tensors(&cx.invoke(op!(_linalg_eigh), operands)?);
        cx.deliver_fields(call, [("eigenvalues", values), ("eigenvectors", vectors)])
    })
    .opinfo("linalg.eigh")
    .invariants(|results| {
        let (values, vectors) = (Term::of(&results[0]), Term::of(&results[1]));
        let product = (&vectors * values.as_rows()).mm(vectors.h());
        vec![values, product, vectors.h().mm(&vectors)]
    })
    .autocast_cpu(Cast::Float32)
    .aten("linalg_eigh linalg_eigh.eigvals")
    .help("The eigenvalues and vectors of a Hermitian matrix, of which it reads one triangle."),
    linalg("eigvalsh", &["input: Tensor, UPLO: str = 'L'"], |cx, call| {
        let operands = args![call.input(), call.value("UPLO"), needs_vectors(call)];
        let [values] = tensors(&cx.invoke(op!(_linalg_eigh), operands)?);
        result(call, values)
    })
    .opinfo("linalg.eigvalsh")
    .autocast_cpu(Cast::Float32)
    .aten("linalg_eigvalsh linalg_eigvalsh.out")
    .help("The eigenvalues of a Hermitian matrix, from the least. It reads one triangle."),
    linalg("eig", INPUT_AND_OUTS, |cx, call| {
        let a = general(call)?;
        let fits = peak(call, call.input())?.is_finite();
        ensure!(fits, Runtime, "eig takes no NaN and no infinity");
        let complex = a.dtype.to_complex();
        let slots = [a.vector(complex), by_rows_on_gpu(call, (complex, a.alike().1))?];
        let routine = Routine::Eig { vectors: true };
        let [values, vectors] = a.run((cx, call), routine, vec![call.input().into()], slots)?;
        cx.deliver_fields(call, [("eigenvalues", values), ("eigenvectors", vectors)])
    })
    .opinfo("linalg.eig")
    .invariants(|results| {
        let (values, vectors) = (Term::of(&results[0]), Term::of(&results[1]));
        let product = (&vectors * values.as_rows()).mm(vectors.then(op!(inv)));
        vec![product, vectors.with(op!(vector_norm), args![2, -2])]
    })
    .grad_fn("LinalgEigBackward0")
    .joint_derivative(general_gradient)
    .singularity(singularity)
    .autocast_cpu(Cast::Float32)
    .aten("linalg_eig linalg_eig.out")
    .help("The complex eigenvalues and vectors of a matrix. Their order and phases are open."),
    linalg("eigvals", INPUT, |cx, call| {
        if needs_vectors(call) {
            return result(call, Term::of(call.input()).then(op!(eig)).part(0).tensor(cx)?);
        }
        let a = general(call)?;
        let (routine, slots) = (Routine::Eig { vectors: false }, [a.vector(a.dtype.to_complex())]);
        let [values] = a.run((cx, call), routine, vec![call.input().into()], slots)?;
        result(call, values)
    })
    .opinfo("linalg.eigvals")
    .invariants(|results| {
        let sorted = |part| Term::of(&results[0]).then(part).then(op!(sort)).part(0);
        vec![Term::list([op!(real), op!(imag), op!(abs)].map(sorted).into()).then(op!(stack))]
    })
    .autocast_cpu(Cast::Float32)
    .aten("linalg_eigvals linalg_eigvals.out _linalg_eigvals")
    .help("The complex eigenvalues of a matrix. Their order is open."),
];

/// The gradient of the values takes the vectors too.
fn needs_vectors(call: &Call) -> bool {
    call.grad_enabled && call.input().requires_grad()
}

fn general(call: &Call) -> Result<Matrices> {
    let (name, dtype) = (call.entry, call.input().dtype());
    ensure!(!dtype.is_integral(), Runtime, "{name} does not take {dtype}");
    Matrices::square(call, call.input())
}

fn eigh(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, input) = (Matrices::square(call, call.input())?, Term::of(call.input()));
    let upper = match call.get("UPLO") {
        "L" | "l" => false,
        "U" | "u" => true,
        other => bail!(Runtime, "`UPLO` is 'L' or 'U', not '{other}'"),
    };
    let triangle = input.triangle(upper, false).tensor(cx)?;
    // LAPACK solves two rows by a formula, and iterates on more.
    let converges = a.rows <= 2 || !peak(call, &triangle)?.is_nan();
    ensure!(converges, LinAlg, "eigh does not converge, as the input has NaN");
    let (inputs, values) = (vec![(&triangle).into()], a.vector(a.dtype.to_real()));
    let results = if call.get("compute_v") {
        a.run((cx, call), Routine::Eigh { upper, vectors: true }, inputs, [values, a.alike()])?
    } else {
        let [values] =
            a.run((cx, call), Routine::Eigh { upper, vectors: false }, inputs, [values])?;
        [values, input.with(op!(new_zeros), args![vec![0]]).tensor(cx)?]
    };
    Ok(Value::Tuple(results.map(Value::from).into()))
}

/// `values[j] - values[i]` at `[i, j]`, and ones on the diagonal.
pub(super) fn gaps(values: &Term) -> Term {
    values.as_rows() - values.as_columns() + values.then(op!(ones_like)).as_diagonals()
}

/// A term that raises if the imaginary parts of `turns` show that the loss depends on the phases.
pub(super) fn check_phase(turns: Term, op: &'static str) -> Term {
    const TOLERANCE: f64 = 1e-2;
    Term::deferred(move |cx| {
        let turns = turns.then(op!(imag)).tensor(cx)?;
        let is_free =
            Array::from(&turns).peak(turns.device().executor(cx.settings())?)? <= TOLERANCE;
        ensure!(
            is_free,
            Runtime,
            "the loss depends on the phases of {op}'s vectors, which are open"
        );
        Ok(Value::None)
    })
}

/// The gradient in the basis of the eigenvectors. `off_diagonal` makes it of `Vᴴ grad`.
fn in_basis(d: &Backward, off_diagonal: impl Fn(&Term) -> Term) -> Term {
    let (values, vectors) = (d.result_at(0), d.result_at(1));
    let of_vectors = d.grad_at(1).map(|grad| {
        let turns = vectors.h().mm(grad);
        let inner = off_diagonal(&turns) / gaps(&values.conj());
        let inner = inner.lower(-1) + inner.upper(1);
        if d.formula.results[1].dtype().is_complex() {
            return inner.after(check_phase(turns.diagonals(), d.call().entry.op.shown.as_str()));
        }
        inner
    });
    let of_values = d.grad_at(0).map(|grad| grad.as_diagonals().to(d.formula.results[1].dtype()));
    Term::sum_of([of_vectors, of_values])
}

fn hermitian_gradient(d: &Backward) -> Term {
    if !d.call().get::<bool>("compute_v") {
        return Term::deferred(|_| bail!(Runtime, "the gradient of eigh needs compute_v=True"));
    }
    let vectors = d.result_at(1);
    vectors.mm(in_basis(d, |turns| (turns - turns.h()) * 0.5).mm(vectors.h()))
}

fn general_gradient(d: &Backward) -> Term {
    let vectors = d.result_at(1);
    // A change along a vector is undone when it is scaled to length 1.
    let inner = in_basis(d, |turns| {
        turns - vectors.h().mm(&vectors * turns.diagonals().then(op!(real)).as_rows())
    });
    vectors.h().and(op!(solve), inner.mm(vectors.h()))
}

fn singularity(results: &[Tensor]) -> Option<String> {
    let pair = closest_pair(&results[0])?;
    Some(format!(
        "eigenvalues {pair}. Their vectors are not unique, and the gradient divides by their \
         difference"
    ))
}

/// Names two values of one matrix that rounding cannot tell apart, if there are any.
pub(super) fn closest_pair(values: &Tensor) -> Option<String> {
    let (count, dtype) = (*values.shape().last()?, values.dtype());
    let all = Vec::from_iter(values.values());
    let rows = all.chunks(count.max(1)).enumerate();
    let pairs = rows.flat_map(|(nth, row)| {
        (0..count).flat_map(move |i| (i + 1..count).map(move |j| (nth, [i, j], [row[i], row[j]])))
    });
    let distance = |[a, b]: [crate::Scalar; 2]| {
        let (a, b) = (a.to_complex(), b.to_complex());
        (a - b).norm() / spacing(a.norm(), dtype.to_real())
    };
    let (nth, [i, j], both) = pairs.min_by(|a, b| distance(a.2).total_cmp(&distance(b.2)))?;
    let matrix = if all.len() > count { format!(" of matrix {nth}") } else { String::new() };
    let value = numerals::element(both[0], dtype);
    (distance(both) <= 4.0).then(|| format!("{i} and {j}{matrix} are both {value}"))
}

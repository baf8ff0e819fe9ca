//! Matrices that need not be square or of full rank: the rank, the pseudoinverse, and `lstsq`.

use tsr_kernels::{FloatToInt, Kernel};

use super::batch::{Matrices, column_major, has_cusolver, known_elements, peak};
use super::solving::has_vectors;
use super::{linalg, older};
use crate::autograd::Backward;
use crate::error::{bail, ensure};
use crate::findings::condition_in_words;
use crate::layout::shape::broadcast;
use crate::op::Form::{Function, Method};
use crate::op::plan::{Compute, KernelInput};
use crate::op::term::Term;
use crate::op::{Call, Cast, HostOperands, Op};
use crate::tolerance::spacing;
use crate::{Context, DType, Layout, Result, Tensor, Value, args, op};

const WITH_TOLERANCES: &str = "input: Tensor, *, atol: Tensor|float = None, \
    rtol: Tensor|float = None, hermitian: bool = False";

pub(super) static OPS: &[Op] = &[
    linalg(
        "matrix_rank",
        &[WITH_TOLERANCES, "input: Tensor, tol: Tensor|float, hermitian: bool = False"],
        matrix_rank,
    )
    .opinfo("linalg.matrix_rank")
    .host_operands(HostOperands::Scalars)
    .autocast_cpu(Cast::Float32)
    .aten(
        "linalg_matrix_rank linalg_matrix_rank.tol_tensor linalg_matrix_rank.atol_rtol_tensor \
         linalg_matrix_rank.atol_rtol_float",
    )
    .help("How many singular values lie above a tolerance."),
    linalg(
        "pinv",
        &[WITH_TOLERANCES, "input: Tensor, rcond: Tensor|float, hermitian: bool = False"],
        pinv,
    )
    .opinfo("linalg.pinv")
    .host_operands(HostOperands::Scalars)
    .grad_fn("LinalgPinvBackward0")
    .complex_derivative(|d| match d.wrt {
        "input" => pinv_gradient(&d.input(), &d.result(), &d.grad()),
        _ => d.not_in_pytorch(),
    })
    .autocast(Cast::Steps)
    .aten(
        "linalg_pinv linalg_pinv.rcond_tensor linalg_pinv.atol_rtol_float \
         linalg_pinv.atol_rtol_tensor",
    )
    .help("The pseudoinverse. Singular values below a tolerance count as zero."),
    older("pinverse", &["input: Tensor, rcond: float = 1e-15"], |cx, call| {
        cx.invoke(op!(pinv), args![call.input(), call.value("rcond")])
    })
    .forms(&[Function, Method])
    .autocast_cpu(Cast::Float32)
    .aten("pinverse")
    .help("linalg.pinv, with a tolerance that suits only float64."),
    linalg(
        "lstsq",
        &["input: Tensor, b: Tensor, rcond: float = None, *, driver: str = None, \
            out: Tensors = None"],
        lstsq,
    )
    .opinfo("linalg.lstsq")
    .grad_fn("LinalgLstsqBackward0")
    .joint_derivative(lstsq_gradient)
    .saves(|_, _| &["input", "b", "result"])
    .autocast_cpu(Cast::Float32)
    .constant_result(3)
    .aten("linalg_lstsq linalg_lstsq.out")
    .help("The shortest X that brings A X nearest to b, its residuals, and the rank of A."),
];

/// These ops refuse a dtype with another exception than the decompositions do.
fn matrices(call: &Call) -> Result<Matrices> {
    let (name, dtype) = (call.entry, call.input().dtype());
    ensure!(!dtype.is_integral() && !dtype.is_half(), Runtime, "{name} does not take {dtype}");
    Matrices::of(call, call.input())
}

/// The share of the greatest singular value up to which rounding can make up another.
fn noise(a: &Matrices) -> f64 {
    spacing(1.0, a.dtype.to_real()) * a.rows.max(a.columns) as f64
}

/// Which of the singular values `sizes` lie above the call's tolerance.
fn are_kept(call: &Call, a: &Matrices, sizes: &Term) -> Result<Term> {
    let tolerance = |names: [&str; 2]| -> Result<Option<Term>> {
        match names.map(|name| call.value(name)).into_iter().find(|it| !matches!(it, Value::None)) {
            Some(Value::Tensor(tensor)) => {
                ensure!(!tensor.dtype().is_complex(), Runtime, "a tolerance cannot be complex");
                Ok(Some(Term::of(tensor).with(op!(to), args![call.device]).as_columns()))
            }
            number => Ok(number.map(|number| sizes.with(op!(new_full), args![vec![1], number]))),
        }
    };
    let (absolute, relative) = (tolerance(["atol", "tol"])?, tolerance(["rtol", "rcond"])?);
    let greatest = sizes.with(op!(amax), args![-1, true]);
    let limit = match (absolute, relative) {
        (Some(absolute), Some(relative)) => absolute.and(op!(maximum), relative * greatest),
        (Some(absolute), None) if !matches!(call.value("tol"), Value::None) => {
            absolute.and(op!(clamp_min), 0.0)
        }
        (Some(absolute), None) => absolute.and(op!(gt), 0).select(&absolute, greatest * noise(a)),
        (None, Some(relative)) => (relative * greatest).and(op!(clamp_min), 0.0),
        (None, None) => greatest * noise(a),
    };
    Ok(sizes.and(op!(gt), limit))
}

fn matrix_rank(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, input) = (matrices(call)?, Term::of(call.input()).then(op!(detach)));
    if call.input().numel() == 0 {
        return input.with(op!(new_zeros), args![a.batch; dtype = DType::Int64]).value(cx);
    }
    let sizes = if call.get("hermitian") {
        input.then(op!(eigvalsh)).then(op!(abs))
    } else {
        input.then(op!(svdvals))
    };
    are_kept(call, &a, &sizes)?.with(op!(sum), args![-1]).value(cx)
}

/// Leaves the condition number of the part that is inverted, for `%why`.
fn explain_condition(cx: &mut Context, call: &Call, sizes: &Term, are_kept: &Term) -> Result<()> {
    let least = are_kept.select(sizes, f64::INFINITY).with(op!(amin), args![-1]);
    let ratios = (sizes.with(op!(amax), args![-1]) / least).tensor(cx)?;
    let worst = known_elements(cx, &ratios)?.iter().map(|it| it.1.to_f64()).fold(1.0, f64::max);
    call.because("condition", condition_in_words(worst, call.input().dtype()));
    Ok(())
}

/// `right @ diag(1 / values) @ leftᴴ`, over the values that are kept.
fn inverted([left, values, right]: [Term; 3], are_kept: &Term) -> Term {
    let reciprocals = are_kept.select(values.then(op!(reciprocal)), 0.0);
    (right * reciprocals.as_rows()).mm(left.h())
}

/// U, S and V.
fn thin_svd(matrices: &Term) -> [Term; 3] {
    let all = matrices.with(op!(linalg_svd), args![false]);
    [all.part(0), all.part(1), all.part(2).h()]
}

fn pinv(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, input) = (matrices(call)?, Term::of(call.input()));
    if call.input().numel() == 0 {
        return input.h().mm(input.identity(a.rows, a.rows)).value(cx);
    }
    let factors = if call.get("hermitian") {
        let both = input.then(op!(eigh));
        [both.part(1), both.part(0), both.part(1)]
    } else {
        thin_svd(&input)
    };
    let sizes = factors[1].then(op!(abs));
    let are_kept = are_kept(call, &a, &sizes)?;
    explain_condition(cx, call, &sizes, &are_kept)?;
    inverted(factors, &are_kept).value(cx)
}

/// It holds where the rank does not change.
fn pinv_gradient(matrices: &Term, inverse: &Term, grad: &Term) -> Term {
    let adjoint = inverse.h();
    let (before, after) = (grad.h().mm(inverse).mm(&adjoint), adjoint.mm(inverse).mm(grad.h()));
    let outside_columns = &before - matrices.mm(inverse.mm(&before));
    let outside_rows = &after - after.mm(inverse).mm(matrices);
    outside_columns + outside_rows - adjoint.mm(grad).mm(&adjoint)
}

fn lstsq(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, input, given) = (matrices(call)?, Term::of(call.input()), call.get::<&Tensor>("b"));
    let fits = matches!(call.input().rank().checked_sub(given.rank()), Some(0 | 1));
    ensure!(fits, Runtime, "`b` needs as many dims as the input, or one less");
    let has_vectors = has_vectors(&call.input().shape(), &given.shape());
    let sides = if has_vectors { Term::of(given).as_columns() } else { Term::of(given) };
    let b = Matrices::shaped(call, &sides.tensor(cx)?)?;
    ensure!(a.dtype == b.dtype, Runtime, "the input is {}, and `b` is {}", a.dtype, b.dtype);
    ensure!(a.rows == b.rows, Runtime, "the input has {} rows, and `b` has {}", a.rows, b.rows);
    let x = Matrices { batch: broadcast(&a.batch, &b.batch)?, rows: a.columns, ..b };

    let only_gels = has_cusolver(call)?;
    let driver = call.optional("driver").unwrap_or(if only_gels { "gels" } else { "gelsy" });
    let driver = &*driver.to_lowercase();
    let is_known =
        driver == "gels" || (!only_gels && ["gelsy", "gelsd", "gelss"].contains(&driver));
    ensure!(is_known, Runtime, "'{driver}' is no driver of lstsq on {}", call.device.kind());

    let nothing = |dtype: DType| input.with(op!(new_zeros), args![vec![0]; dtype = dtype]);
    let real = a.dtype.to_real();
    let (solution, mut rank, mut values) = if call.input().numel() == 0 {
        let rank = input.with(op!(new_zeros), args![a.batch.clone(); dtype = DType::Int64]);
        let values = input.with(op!(new_zeros), args![a.shape(&[0]); dtype = real]);
        (input.h().mm(&sides), rank, values)
    } else if driver == "gels" && peak(call, call.input())? != 0.0 {
        (by_qr(cx, &a, &input, &sides)?, nothing(DType::Int64), nothing(real))
    } else {
        by_svd(cx, call, &a, &sides, driver)?
    };

    let ranks = rank.tensor(cx)?;
    let is_full = known_elements(cx, &ranks)?.iter().all(|it| it.1.to_i64() == a.columns as i64);
    let residuals = if a.rows > a.columns && (driver == "gels" || (driver != "gelsy" && is_full)) {
        (input.mm(&solution) - &sides).then(op!(abs)).squared().with(op!(sum), args![-2])
    } else {
        nothing(real)
    };
    if driver == "gels" {
        rank = nothing(DType::Int64);
    }
    if driver == "gels" || driver == "gelsy" {
        values = nothing(real);
    }
    let fields = [
        ("solution", in_place_of_sides(cx, call, &x, &solution, (a.rows, has_vectors))?),
        ("residuals", residuals.tensor(cx)?),
        ("rank", rank.tensor(cx)?),
        ("singular_values", values.tensor(cx)?),
    ];
    cx.deliver_fields(call, fields)
}

/// It assumes full rank.
fn by_qr(cx: &mut Context, a: &Matrices, input: &Term, sides: &Term) -> Result<Term> {
    let is_tall = a.rows >= a.columns;
    let both = if is_tall { input.clone() } else { input.h() }.then(op!(qr));
    let (q, r) = (both.part(0), both.part(1));
    let diagonals = r.diagonals().tensor(cx)?;
    if let Some((nth, _)) = known_elements(cx, &diagonals)?.iter().find(|it| !it.1.is_nonzero()) {
        bail!(
            LinAlg,
            "the driver 'gels' needs full rank, which {} lacks",
            a.name_of(nth / a.shorter())
        );
    }
    Ok(if is_tall {
        r.solve_left(q.h().mm(sides), true, false)
    } else {
        q.mm(r.h().solve_left(sides.clone(), false, false))
    })
}

/// The solution, the rank and the singular values.
fn by_svd(
    cx: &mut Context,
    call: &Call,
    a: &Matrices,
    sides: &Term,
    driver: &str,
) -> Result<(Term, Term, Term)> {
    let [left, values, right] = thin_svd(&call.input().into());
    let above = |share: f64| values.and(op!(gt), values.columns(0..1) * share);
    let limit = match call.optional::<f64>("rcond") {
        Some(share) if share >= 0.0 => share,
        Some(_) => spacing(1.0, a.dtype.to_real()) / 2.0,
        None => noise(a),
    };
    // This driver pivots in QR. It agrees with the singular values only where those leave a gap.
    if driver == "gelsy" && limit > noise(a) {
        let margin = (a.columns as f64).sqrt() * 2.0;
        let is_unclear = above(noise(a)).and(op!(ne), above(limit * margin)).then(op!(any));
        let is_unclear = is_unclear.tensor(cx)?;
        let is_clear = known_elements(cx, &is_unclear)?.iter().all(|it| !it.1.is_nonzero());
        ensure!(is_clear, Unsupported, "lstsq by 'gelsy' with an `rcond` that cuts into the rank");
    }
    let are_kept = above(limit);
    explain_condition(cx, call, &values, &are_kept)?;
    let scales = are_kept.select(values.then(op!(reciprocal)), 0.0).as_columns();
    let solution = right.mm(left.h().mm(sides) * scales);
    Ok((solution, are_kept.with(op!(sum), args![-1]), values))
}

/// LAPACK leaves the solution in the first rows of a copy of the sides, which have `rows`.
fn in_place_of_sides(
    cx: &mut Context,
    call: &Call,
    x: &Matrices,
    solution: &Term,
    (rows, has_vectors): (usize, bool),
) -> Result<Tensor> {
    let mut layout = column_major(&x.shape(&[rows.max(x.rows), x.columns]));
    layout.shape = x.shape(&[x.rows, x.columns]);
    let mut solution = solution.clone();
    if has_vectors {
        layout = layout.select_dims(0..layout.rank() - 1);
        solution = solution.with(op!(squeeze), args![-1]);
    }
    let result = Compute::new(call, x.dtype, layout);
    let all = Layout::contiguous(&[result.layout.end()]);
    let zeros = vec![KernelInput::scalar(0.into(), x.dtype).broadcast_to(&all.shape)?];
    let result = result.launch_on(all, Kernel::Copy(FloatToInt::X86), x.dtype, zeros);
    let result = result.copy_from(call, (&solution.tensor(cx)?).into())?;
    cx.evaluate(call, &result)
}

fn lstsq_gradient(d: &Backward) -> Term {
    let has_vectors = has_vectors(&d.shape("input"), &d.shape("b"));
    let as_matrices = |term: Term| if has_vectors { term.as_columns() } else { term };
    let (input, sides, solution) =
        (d.input(), as_matrices(d.arg("b")), as_matrices(d.result_at(0)));
    let (inverse, of_solution) = (input.then(op!(pinv)), d.grad_at(0).map(as_matrices));
    let of_misfit = d.grad_at(1).filter(|_| d.formula.results[1].numel() > 0);
    let of_misfit = of_misfit.map(|grad| (input.mm(&solution) - &sides) * grad.as_rows() * 2.0);
    if of_solution.is_none() && of_misfit.is_none() {
        return Term::of(Value::None);
    }
    if d.wrt == "input" {
        return Term::sum_of([
            of_solution.map(|grad| pinv_gradient(&input, &inverse, &grad.mm(sides.h()))),
            of_misfit.map(|grad| grad.mm(solution.h())),
        ]);
    }
    let of_sides =
        Term::sum_of([of_solution.map(|grad| inverse.h().mm(grad)), of_misfit.map(|it| -it)]);
    if has_vectors { of_sides.with(op!(squeeze), args![-1]) } else { of_sides }
}

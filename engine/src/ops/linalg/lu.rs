//! The LU factorization, and solving with it.

use tsr_kernels::{Factors, Routine};

use super::batch::{Matrices, has_cusolver, known_elements, result, stored, tensors};
use super::solving::System;
use super::{linalg, older};
use crate::autograd::Backward;
use crate::error::{bail, ensure};
use crate::op::Form::{Function, Method, Out};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, DType, Layout, Result, Tensor, Value, args, op};

const PIVOTED: &[&str] = &["input: Tensor, *, pivot: bool = True, out: Tensors = None"];

pub(super) static OPS: &[Op] = &[
    linalg(
        "lu_factor_ex",
        &["input: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Tensors = None"],
        lu_factor_ex,
    )
    .opinfo("linalg.lu_factor_ex")
    .grad_fn("LinalgLuFactorExBackward0")
    .complex_derivative(factor_gradient)
    .aten("linalg_lu_factor_ex linalg_lu_factor_ex.out")
    .help("lu_factor, and which pivot is zero in place of an error."),
    linalg("lu_factor", PIVOTED, |cx, call| {
        let options = args![call.input(); pivot = call.value("pivot"), check_errors = true];
        let [factors, pivots] = tensors(&cx.invoke(op!(lu_factor_ex), options)?);
        cx.deliver_fields(call, [("LU", factors), ("pivots", pivots)])
    })
    .opinfo("linalg.lu_factor")
    .aten("linalg_lu_factor linalg_lu_factor.out")
    .help("Both triangles of A = P L U in one matrix, and the rows that were swapped."),
    linalg("lu", PIVOTED, |cx, call| {
        let options = args![call.input(); pivot = call.value("pivot")];
        let [factors, pivots] = tensors(&cx.invoke(op!(lu_factor_ex), options)?);
        let [p, l, u] = tensors(&cx.invoke(op!(lu_unpack), args![factors, pivots])?);
        cx.deliver_fields(call, [("P", p), ("L", l), ("U", u)])
    })
    .key("linalg_lu")
    .opinfo("linalg.lu")
    .grad_fn("LinalgLuBackward0")
    .saves(|_, _| &["result"])
    .constant_result(0)
    .aten("linalg_lu linalg_lu.out")
    .help("A permutation, a lower and an upper triangle, whose product is the input."),
    older(
        "lu",
        &["input: Tensor, pivot: bool = True, get_infos: bool = False, out: lacking = None"],
        |cx, call| {
            let options = args![call.input(); pivot = call.value("pivot")];
            let all: [_; 3] = tensors(&cx.invoke(op!(lu_factor_ex), options)?);
            let count = if call.get("get_infos") { 3 } else { 2 };
            Ok(Value::Tuple(all.iter().take(count).map(Value::from).collect()))
        },
    )
    .forms(&[Function, Method])
    .autocast_cpu(Cast::Float32)
    .help("The older spelling of linalg.lu_factor_ex."),
    older(
        "lu_unpack",
        &["input: Tensor, LU_pivots: Tensor, unpack_data: bool = True, \
            unpack_pivots: bool = True, *, out: Tensors = None"],
        lu_unpack,
    )
    .forms(&[Function, Out])
    .grad_fn("LuUnpackBackward0")
    .constant_result(0)
    .aten("lu_unpack lu_unpack.out")
    .help("P, L and U, from the results of linalg.lu_factor."),
    linalg(
        "lu_solve",
        &["input: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False"],
        lu_solve,
    )
    .key("linalg_lu_solve")
    .opinfo("linalg.lu_solve")
    .grad_fn("LinalgLuSolveBackward0")
    .complex_derivative(solve_gradient)
    .saves(|_, _| &["result"])
    .aten("linalg_lu_solve linalg_lu_solve.out")
    .help("Solves A X = B, with the results of lu_factor."),
    older("lu_solve", &["input: Tensor, LU_data: Tensor, LU_pivots: Tensor"], |cx, call| {
        let operands = args![call.value("LU_data"), call.value("LU_pivots"), call.input()];
        result(call, cx.invoke_tensor(op!(linalg_lu_solve), operands)?)
    })
    .autocast_cpu(Cast::Float32)
    .aten("lu_solve lu_solve.out")
    .help("The older spelling of linalg.lu_solve, with B first."),
];

/// Without elements, PyTorch returns before it looks at the dtype.
fn matrices(call: &Call, input: &Tensor) -> Result<Matrices> {
    if input.numel() == 0 { Matrices::shaped(call, input) } else { Matrices::of(call, input) }
}

/// Both triangles, the pivots and the info.
pub(super) fn factor(cx: &mut Context, call: &Call, input: &Tensor) -> Result<[Tensor; 3]> {
    let a = matrices(call, input)?;
    a.run(
        (cx, call),
        Routine::Lu,
        vec![input.into()],
        [a.alike(), a.vector(DType::Int32), a.info()],
    )
}

fn lu_factor_ex(cx: &mut Context, call: &Call) -> Result<Value> {
    let a = matrices(call, call.input())?;
    if !call.get::<bool>("pivot") {
        ensure!(has_cusolver(call)?, Runtime, "on {}, LU always pivots", call.device.kind());
        bail!(Unsupported, "LU without pivoting");
    }
    let [factors, pivots, info] = factor(cx, call, call.input())?;
    if call.get("check_errors")
        && let Some((matrix, step)) = a.failure(cx, &info)?
    {
        bail!(Runtime, "{matrix} is singular: pivot {step} is zero; lu_factor_ex goes on");
    }
    cx.deliver_fields(call, [("LU", factors), ("pivots", pivots), ("info", info)])
}

/// Refuses what `lu_factor` or, with `signed`, `ldl_factor` cannot have given for `a`.
pub(super) fn check_pivots(
    cx: &mut Context,
    a: &Matrices,
    pivots: &Tensor,
    signed: bool,
) -> Result<()> {
    let dtype = pivots.dtype();
    let fits = dtype == DType::Int32 || (signed && dtype.is_integral());
    ensure!(fits, Runtime, "the pivots must be int32, not {dtype}");
    let shape = a.shape(&[a.shorter()]);
    ensure!(pivots.shape() == shape, Runtime, "the pivots need the shape {}", crate::Tuple(&shape));
    for (_, pivot) in known_elements(cx, pivots)? {
        let (pivot, rows) = (pivot.to_i64(), a.rows as i64);
        let row = if signed { pivot.saturating_abs() } else { pivot };
        ensure!((1..=rows).contains(&row), Runtime, "pivots go from 1 to {rows}, not {pivot}");
    }
    Ok(())
}

fn lu_unpack(cx: &mut Context, call: &Call) -> Result<Value> {
    let (factors, pivots) = (Term::of(call.input()), call.get::<&Tensor>("LU_pivots"));
    let a = matrices(call, call.input())?;
    call.check_constant(["LU_pivots"])?;
    let (count, rows) = (a.shorter(), a.rows);
    let row_major = |rows, columns| (a.dtype, Layout::contiguous(&a.shape(&[rows, columns])));
    let nothing = || factors.with(op!(new_zeros), args![vec![0]]);

    let p = if call.get("unpack_pivots") {
        check_pivots(cx, &a, pivots, false)?;
        let routine = Routine::Permutation { rows };
        let [p] = a.run((cx, call), routine, vec![pivots.into()], [row_major(rows, rows)])?;
        p
    } else {
        nothing().tensor(cx)?
    };
    let [l, u] = if call.get("unpack_data") {
        let l = factors.columns(0..count).lower(-1) + factors.identity(rows, count);
        let l = stored(cx, call, &l, row_major(rows, count))?;
        [l, stored(cx, call, &factors.rows(0..count).upper(0), row_major(count, a.columns))?]
    } else {
        [nothing().tensor(cx)?, nothing().tensor(cx)?]
    };
    cx.deliver_fields(call, [("P", p), ("L", l), ("U", u)])
}

fn lu_solve(cx: &mut Context, call: &Call) -> Result<Value> {
    let (factors, pivots) = (call.input(), call.get("pivots"));
    let system = System::new(call, factors, call.get("B"), call.get("left"))?;
    check_pivots(cx, &Matrices::of(call, factors)?, pivots, false)?;
    let solution = system.solve(cx, (Factors::Lu, call.get("adjoint")), &[factors, pivots])?;
    result(call, stored(cx, call, &solution, system.transposed_unless_left())?)
}

fn unpacked(factors: Term, pivots: Term) -> [Term; 3] {
    let all = factors.and(op!(lu_unpack), pivots);
    [0, 1, 2].map(|nth| all.part(nth))
}

fn factor_gradient(d: &Backward) -> Term {
    let [.., rows, columns] = d.layout.shape[..] else { unreachable!("it was checked") };
    let count = rows.min(columns);
    let [p, l, u] = unpacked(d.result_at(0), d.result_at(1));
    let (of_l, of_u) = (d.grad().columns(0..count).lower(-1), d.grad().rows(0..count).upper(0));
    let inner = l.h().mm(&of_l) - of_u.mm(u.h());
    let joined = |dim: i64, first: Term, second: Term| {
        Term::list(vec![first, second]).with(op!(cat), args![dim])
    };
    p.mm(if rows <= columns {
        let square = u.columns(0..count).h().solve_right(inner.lower(-1), false);
        let all = joined(-1, square + of_u.columns(0..count), of_u.columns(count..columns));
        l.h().solve_left(all, true, true)
    } else {
        let square = l.rows(0..count).h().solve_left(-inner.upper(0), true, true);
        let all = joined(-2, square + of_l.rows(0..count), of_l.rows(count..rows));
        u.h().solve_right(all, false)
    })
}

fn solve_gradient(d: &Backward) -> Term {
    let (left, adjoint): (bool, bool) = (d.call().get("left"), d.call().get("adjoint"));
    let of_sides = d.again([("B", d.grad()), ("adjoint", Term::of(!adjoint))]);
    if d.wrt == "B" {
        return of_sides;
    }
    let of_matrix = super::solving::matrix_gradient(&of_sides, &d.result(), left);
    let of_matrix = if adjoint { of_matrix.h() } else { of_matrix };
    let [p, l, u] = unpacked(d.input(), d.arg("pivots"));
    let of_product = p.h().mm(of_matrix);
    of_product.mm(u.h()).lower(-1) + l.h().mm(of_product).upper(0)
}

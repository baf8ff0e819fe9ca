//! Square systems of equations, and inverses.

use tsr_kernels::{Factors, Routine};

use super::batch::{Matrices, Slot, column_major, copied_result, result, stored, tensors};
use super::{INPUT, core, linalg, lu, older};
use crate::autograd::Backward;
use crate::error::{ensure, error};
use crate::layout::shape::{broadcast, wrap_dims};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Dims, Layout, Result, Tensor, Tuple, Value, args, op};

pub(super) static OPS: &[Op] = &[
    core(
        ("_linalg_solve_ex", "solve"),
        &["input: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False"],
        solve,
    )
    .grad_fn("LinalgSolveExBackward0")
    .joint_derivative(solve_gradient)
    .saves(|_, _| &["input", "result"]),
    linalg(
        "solve_ex",
        &["input: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, \
            out: Tensors = None"],
        |cx, call| {
            let [solution, _, _, info] = solved(cx, call, call.get("check_errors"))?;
            cx.deliver_fields(call, [("result", solution), ("info", info)])
        },
    )
    .opinfo("linalg.solve_ex")
    .aten("linalg_solve_ex linalg_solve_ex.out")
    .help("solve, and which pivot is zero in place of an error."),
    linalg("solve", &["input: Tensor, B: Tensor, *, left: bool = True"], |cx, call| {
        let [solution, ..] = solved(cx, call, true)?;
        result(call, solution)
    })
    .opinfo("linalg.solve")
    .autocast_cpu(Cast::Float32)
    .aten("linalg_solve linalg_solve.out")
    .help("The X for which A X = B."),
    linalg(
        "inv_ex",
        &["input: Tensor, *, check_errors: bool = False, out: Tensors = None"],
        inv_ex,
    )
    .opinfo("linalg.inv_ex")
    .grad_fn("LinalgInvExBackward0")
    .complex_derivative(|d| -d.result().h().mm(d.grad().mm(d.result().h())))
    .autocast_cpu(Cast::Float32)
    .aten("linalg_inv_ex linalg_inv_ex.inverse")
    .help("inv, and which pivot is zero in place of an error."),
    linalg("inv", INPUT, inv)
        .opinfo("linalg.inv")
        .autocast_cpu(Cast::Float32)
        .aten("linalg_inv linalg_inv.out")
        .help("The inverse of a matrix."),
    older("inverse", INPUT, inv)
        .opinfo("linalg.inv")
        .autocast_cpu(Cast::Float32)
        .aten("inverse inverse.out")
        .help("The same as linalg.inv."),
    linalg(
        "solve_triangular",
        &["input: Tensor, B: Tensor, *, upper: bool, left: bool = True, \
            unitriangular: bool = False"],
        solve_triangular,
    )
    .opinfo("linalg.solve_triangular")
    .grad_fn("LinalgSolveTriangularBackward0")
    .complex_derivative(triangular_gradient)
    .saves(|_, _| &["result"])
    .aten("linalg_solve_triangular linalg_solve_triangular.out")
    .help("Solves A X = B, reading one triangle of A."),
    older(
        "triangular_solve",
        &["input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, \
            unitriangular: bool = False, *, out: Tensors = None"],
        triangular_solve,
    )
    .grad_fn("TriangularSolveBackward0")
    .joint_derivative(older_triangular_gradient)
    .saves(|_, _| &["input", "A", "result"])
    .autocast_cpu(Cast::Float32)
    .aten("triangular_solve triangular_solve.X")
    .help("The older spelling of linalg.solve_triangular, with B first. It also copies A."),
    linalg("tensorinv", &["input: Tensor, ind: int = 2"], tensorinv)
        .opinfo("linalg.tensorinv")
        .autocast_cpu(Cast::Float32)
        .aten("linalg_tensorinv linalg_tensorinv.out")
        .help("The inverse under tensordot over the first `ind` dims."),
    linalg("tensorsolve", &["input: Tensor, other: Tensor, dims: Size = None"], tensorsolve)
        .opinfo("linalg.tensorsolve")
        .autocast_cpu(Cast::Float32)
        .aten("linalg_tensorsolve linalg_tensorsolve.out")
        .help("The X for which tensordot(input, X) is `other`."),
];

/// `A X = B`, or `X A = B` unless `left`.
pub(super) struct System<'a> {
    call: &'a Call,
    /// Those of X.
    pub matrices: Matrices,
    sides: Tensor,
    left: bool,
}

impl<'a> System<'a> {
    pub(super) fn new(call: &'a Call, matrix: &Tensor, sides: &Tensor, left: bool) -> Result<Self> {
        let (a, b) = (Matrices::square(call, matrix)?, Matrices::shaped(call, sides)?);
        ensure!(a.dtype == b.dtype, Runtime, "A is {}, and B is {}", a.dtype, b.dtype);
        let (equation, size) = if left { ("A X = B", b.rows) } else { ("X A = B", b.columns) };
        ensure!(
            size == a.rows,
            Runtime,
            "in {equation}, an A of {0} by {0} does not fit a B of {1} by {2}",
            a.rows,
            b.rows,
            b.columns
        );
        let matrices = Matrices { batch: broadcast(&a.batch, &b.batch)?, ..b };
        Ok(Self { call, matrices, sides: sides.clone(), left })
    }

    /// `stored` has the factors, and then the other inputs of [`Routine::Solve`].
    pub(super) fn solve(
        &self,
        cx: &mut Context,
        (factors, adjoint): (Factors, bool),
        stored: &[&Tensor],
    ) -> Result<Term> {
        let Self { call, matrices: x, left, .. } = self;
        let turned = |term: Term| if *left { term } else { term.h() };
        let sides = turned(Term::of(&self.sides)).tensor(cx)?;
        let mut inputs = vec![x.spread(stored[0], 2)?, x.spread(&sides, 2)?];
        for (tensor, dims) in stored[1..].iter().zip([1, 2]) {
            inputs.push(x.spread(tensor, dims)?);
        }
        let slot = if *left { x.alike() } else { x.matrix(x.columns, x.rows) };
        let routine = Routine::Solve { factors, adjoint: adjoint == *left };
        let [solution] = x.run((cx, call), routine, inputs, [slot])?;
        Ok(turned(Term::of(solution)))
    }

    /// PyTorch solves from the right by solving for the transpose.
    pub(super) fn transposed_unless_left(&self) -> Slot {
        let (dtype, layout) = self.matrices.alike();
        (dtype, if self.left { layout } else { Layout::contiguous(&layout.shape) })
    }
}

/// Whether `sides` has one vector for each matrix. That wins where it could also be a matrix.
pub(super) fn has_vectors(matrices: &[usize], sides: &[usize]) -> bool {
    sides.len() == 1 || matrices.split_last().is_some_and(|(_, leading)| leading == sides)
}

/// Raises for the first matrix that `info` calls singular.
pub(super) fn check_regular(cx: &mut Context, a: &Matrices, info: &Tensor) -> Result<()> {
    let Some((matrix, step)) = a.failure(cx, info)? else { return Ok(()) };
    Err(error!(LinAlg, "{matrix} is singular: pivot {step} is exactly zero"))
}

fn solved(cx: &mut Context, call: &Call, check_errors: bool) -> Result<[Tensor; 4]> {
    let (b, left) = (call.value("B"), call.value("left"));
    let operands = args![call.input(), b; left = left, check_errors = check_errors];
    Ok(tensors(&cx.invoke(op!(_linalg_solve_ex), operands)?))
}

fn solve(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, given, left) = (call.input(), call.get::<&Tensor>("B"), call.get("left"));
    let a = Matrices::square(call, input)?;
    let has_vectors = has_vectors(&input.shape(), &given.shape());
    ensure!(left || !has_vectors, Runtime, "with left=False, B must be matrices and not vectors");
    let sides = if has_vectors { &Term::of(given).as_columns().tensor(cx)? } else { given };
    let system = System::new(call, input, sides, left)?;

    let [factors, pivots, info] = lu::factor(cx, call, input)?;
    if call.get("check_errors") {
        check_regular(cx, &a, &info)?;
    }
    let solution = system.solve(cx, (Factors::Lu, false), &[&factors, &pivots, input])?;
    let solution = if has_vectors {
        let slot = (a.dtype, column_major(&system.matrices.shape(&[a.rows])));
        stored(cx, call, &solution.with(op!(squeeze), args![-1]), slot)?
    } else {
        stored(cx, call, &solution, system.transposed_unless_left())?
    };
    Ok(Value::Tuple([solution, factors, pivots, info].map(Value::from).into()))
}

/// The gradient of A, from that of B.
pub(super) fn matrix_gradient(of_sides: &Term, solution: &Term, left: bool) -> Term {
    -if left { of_sides.mm(solution.h()) } else { solution.h().mm(of_sides) }
}

fn solve_gradient(d: &Backward) -> Term {
    let Some(grad) = d.grad_at(0) else { return Term::of(Value::None) };
    let (left, has_vectors) = (d.call().get("left"), has_vectors(&d.shape("input"), &d.shape("B")));
    let as_matrices = |term: Term| if has_vectors { term.as_columns() } else { term };
    // With as many dims as the gradient, no matrices can be taken for vectors.
    let rank = d.shape("input").len().max(d.shape("B").len());
    let adjoint = (d.shape("input").len()..rank)
        .fold(d.input().h(), |matrices, _| matrices.with(op!(unsqueeze), args![0]));
    let operands = vec![adjoint, as_matrices(grad)];
    let of_sides = Term::pending(op!(solve_ex), operands, args![; left = left]).part(0);
    match d.wrt {
        "B" if has_vectors => of_sides.with(op!(squeeze), args![-1]),
        "B" => of_sides,
        _ => matrix_gradient(&of_sides, &as_matrices(d.result_at(0)), left),
    }
}

fn inv_ex(cx: &mut Context, call: &Call) -> Result<Value> {
    let input = call.input();
    let a = Matrices::square(call, input)?;
    let [factors, pivots, info] = lu::factor(cx, call, input)?;
    if call.get("check_errors") {
        check_regular(cx, &a, &info)?;
    }
    let identity = Term::of(input).identity(a.rows, a.rows).tensor(cx)?;
    let system = System::new(call, input, &identity, true)?;
    let inverse =
        system.solve(cx, (Factors::Lu, false), &[&factors, &pivots, input])?.tensor(cx)?;
    cx.deliver_fields(call, [("inverse", inverse), ("info", info)])
}

pub(super) fn inverse_of(matrices: &Term) -> Term {
    matrices.with(op!(inv_ex), args![; check_errors = true]).part(0)
}

fn inv(cx: &mut Context, call: &Call) -> Result<Value> {
    Matrices::square(call, call.input())?;
    result(call, inverse_of(&Term::of(call.input())).tensor(cx)?)
}

fn solve_triangular(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, upper, unit) = (call.input(), call.get("upper"), call.get("unitriangular"));
    let sides = Term::of(call.value("B")).to(input.dtype()).tensor(cx)?;
    let system = System::new(call, input, &sides, call.get("left"))?;
    let triangle = Term::of(input).triangle(upper, unit).tensor(cx)?;
    let solution = system.solve(cx, (Factors::Triangular { upper, unit }, false), &[&triangle])?;

    let (dtype, mut layout) = system.matrices.alike();
    // BLAS can conjugate only along with a transpose.
    let spread = system.matrices.spread(input, 2)?.layout;
    let is_by_columns = Term::of(input).h().tensor(cx)?.layout().is_contiguous();
    if input.storage().is_flipped() && is_by_columns && spread.numel() == input.numel() {
        layout = Layout::contiguous(&layout.shape);
    }
    result(call, stored(cx, call, &solution, (dtype, layout))?)
}

fn triangular_gradient(d: &Backward) -> Term {
    let (upper, unit): (bool, bool) = (d.call().get("upper"), d.call().get("unitriangular"));
    let of_sides =
        d.again([("input", d.input().h()), ("B", d.grad()), ("upper", Term::of(!upper))]);
    if d.wrt == "B" {
        return of_sides;
    }
    matrix_gradient(&of_sides, &d.result(), d.call().get("left")).triangle(upper, unit)
}

fn triangular_solve(cx: &mut Context, call: &Call) -> Result<Value> {
    let (sides, given) = (call.input(), call.get::<&Tensor>("A"));
    let x = System::new(call, given, sides, true)?.matrices;
    let (transposes, upper): (bool, bool) = (call.get("transpose"), call.get("upper"));
    let matrix = if transposes { Term::of(given).then(op!(mT)) } else { Term::of(given) };
    let solution = matrix.solve_left(sides.into(), upper != transposes, call.get("unitriangular"));
    let solution = stored(cx, call, &solution, x.alike())?;
    let copy = Term::of(given).with(op!(expand), args![x.shape(&[x.rows, x.rows])]);
    let copy = stored(cx, call, &copy, x.matrix(x.rows, x.rows))?;
    cx.deliver_fields(call, [("solution", solution), ("cloned_coefficient", copy)])
}

fn older_triangular_gradient(d: &Backward) -> Term {
    let transposes: bool = d.call().get("transpose");
    let of_sides = d.grad_at(0).map(|grad| {
        let turned = Term::of(!transposes);
        d.again([("input", grad), ("A", d.arg("A").conj()), ("transpose", turned)]).part(0)
    });
    if d.wrt == "input" {
        return Term::sum_of([of_sides]);
    }
    let of_matrix = of_sides.map(|of_sides| {
        let whole = matrix_gradient(&of_sides, &d.result_at(0), true);
        let whole = if transposes { whole.then(op!(mT)) } else { whole };
        whole.triangle(d.call().get("upper"), d.call().get("unitriangular"))
    });
    Term::sum_of([of_matrix, d.grad_at(1)])
}

/// The side of the square matrix that has `rows` for its rows and `columns` for its columns.
fn side(rows: &[usize], columns: &[usize]) -> Result<usize> {
    let [height, width] = [rows, columns].map(|sizes| Layout::constant(sizes).numel());
    let (rows, columns) = (Tuple(rows), Tuple(columns));
    ensure!(height == width, Runtime, "the sizes {rows} and {columns} make no square matrix");
    Ok(height)
}

fn tensorinv(cx: &mut Context, call: &Call) -> Result<Value> {
    let (shape, count) = (call.input().shape(), call.get::<i64>("ind"));
    let fits = (1..=shape.len() as i64).contains(&count);
    ensure!(fits, Runtime, "`ind` goes from 1 to {}, not {count}", shape.len());
    let (rows, columns) = shape.split_at(count as usize);
    let side = side(rows, columns)?;
    let inverse = inverse_of(&Term::of(call.input()).reshape(&[side, side]));
    let inverse = inverse.reshape(&[columns, rows].concat()).tensor(cx)?;
    copied_result(cx, call, inverse)
}

fn tensorsolve(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, other) = (call.input(), call.get::<&Tensor>("other"));
    let last = wrap_dims(&call.optional::<Vec<i64>>("dims").unwrap_or_default(), input.rank())?;
    let kept = (0..input.rank()).filter(|dim| !last.contains(dim));
    let order: Dims = kept.chain(last.iter().copied()).collect();
    let moved = cx.invoke_tensor(op!(permute), args![input, order])?;
    let shape = moved.shape();
    ensure!(other.rank() <= shape.len(), Runtime, "`other` has more dims than the input");
    let unknowns = &shape[other.rank()..];
    let side = side(&other.shape(), unknowns)?;
    let sides = Term::of(other).reshape(&[side]);
    let solution = Term::of(moved).reshape(&[side, side]).and(op!(solve), sides);
    result(call, solution.reshape(unknowns).tensor(cx)?)
}

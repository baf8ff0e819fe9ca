//! Functions of a whole matrix: powers, the exponential, the square root and the polar factors.

use tsr_kernels::Routine;

use super::batch::{Matrices, result, stored};
use super::solving::inverse_of;
use super::{INPUT, INPUT_AND_OUTS, linalg, older};
use crate::autograd::Backward;
use crate::dtypes::DTypes;
use crate::error::ensure;
use crate::op::Form::{Function, Method};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Layout, MemoryFormat, Result, Value, args, op};

const POWER: &[&str] = &["input: Tensor, n: int"];

pub(super) static OPS: &[Op] = &[
    linalg("matrix_power", POWER, matrix_power)
        .key("linalg_matrix_power")
        .dtypes(DTypes::ALL)
        .opinfo("linalg.matrix_power")
        .autocast(Cast::Steps)
        .aten("linalg_matrix_power linalg_matrix_power.out")
        .help("A matrix, or its inverse, multiplied by itself."),
    older("matrix_power", POWER, matrix_power)
        .dtypes(DTypes::ALL)
        .opinfo("linalg.matrix_power")
        .autocast(Cast::Steps)
        .aten("matrix_power matrix_power.out")
        .help("A matrix, or its inverse, multiplied by itself."),
    linalg("matrix_exp", INPUT, matrix_exp)
        .key("linalg_matrix_exp")
        .forms(&[Function])
        .grad_fn("LinalgMatrixExpBackward0")
        .complex_derivative(exp_gradient)
        .aten("linalg_matrix_exp")
        .help("The exponential of a matrix."),
    older("matrix_exp", INPUT, |cx, call| cx.invoke(op!(linalg_matrix_exp), args![call.input()]))
        .forms(&[Function, Method])
        .aten("matrix_exp")
        .help("The exponential of a matrix."),
    linalg("matrix_sqrth", INPUT, |cx, call| {
        Matrices::square(call, call.input())?;
        let (roots, vectors) = eigen_roots(&call.input().into());
        hermitian_part(&(&vectors * roots.as_rows()).mm(vectors.h())).value(cx)
    })
    .forms(&[Function])
    .opinfo("linalg.matrix_sqrth")
    .grad_fn("LinalgMatrixSqrthBackward0")
    .complex_derivative(|d| sylvester(eigen_roots(&d.input()), &hermitian_part(&d.grad())))
    .autocast(Cast::Float32)
    .aten("linalg_matrix_sqrth")
    .help("The square root of a positive-definite matrix, of which it reads the lower triangle."),
    linalg("polar", INPUT_AND_OUTS, polar)
        .key("linalg_polar")
        .opinfo("linalg.polar")
        .grad_fn("LinalgPolarBackward0")
        .joint_derivative(polar_gradient)
        .autocast(Cast::Steps)
        .aten("linalg_polar linalg_polar.out")
        .help(
            "Orthonormal columns and a positive-semidefinite matrix, whose product is the input.",
        ),
];

fn matrix_power(cx: &mut Context, call: &Call) -> Result<Value> {
    let (a, input) = (Matrices::shaped(call, call.input())?, Term::of(call.input()));
    a.check_square(call)?;
    let copy = || input.with(op!(clone), args![; memory_format = MemoryFormat::Contiguous]);
    let power = match call.get::<i64>("n") {
        0 => copy().and(op!(copy_), input.identity(a.rows, a.rows)),
        1 => copy(),
        n => by_squaring(if n < 0 { inverse_of(&input) } else { input }, n.unsigned_abs()),
    };
    result(call, power.tensor(cx)?)
}

fn by_squaring(base: Term, exponent: u64) -> Term {
    if exponent == 3 {
        return base.mm(&base).mm(&base);
    }
    let squares = std::iter::successors(Some(base), |square| Some(square.mm(square)));
    let factors = squares.zip(0..u64::BITS).filter(|(_, bit)| exponent >> bit & 1 == 1);
    let product = factors.map(|(square, _)| square).reduce(|product, square| product.mm(square));
    product.expect("the exponent is not 0")
}

fn matrix_exp(cx: &mut Context, call: &Call) -> Result<Value> {
    let dtype = call.input().dtype();
    // PyTorch squares in 16 bits, and what is left of the result depends on each of its steps.
    ensure!(!dtype.is_half(), Unsupported, "matrix_exp of {dtype}");
    let a = Matrices::square(call, call.input())?;
    let slot = (dtype, Layout::contiguous(&call.input().shape()));
    let [power] = a.run((cx, call), Routine::Exp, vec![call.input().into()], [slot])?;
    Ok(power.into())
}

/// The derivative stands in the corner of the exponential of a block matrix.
fn exp_gradient(d: &Backward) -> Term {
    let (adjoint, size) = (d.input().h(), d.layout.shape[d.layout.rank() - 1]);
    let joined = |dim: i64, blocks: [Term; 2]| Term::list(blocks.into()).with(op!(cat), args![dim]);
    let rows = [joined(-1, [adjoint.clone(), d.grad()]), joined(-1, [d.zero(), adjoint])];
    joined(-2, rows).then(op!(linalg_matrix_exp)).rows(0..size).columns(size..2 * size)
}

fn hermitian_part(matrices: &Term) -> Term {
    (matrices + matrices.h()) * 0.5
}

/// The roots of the eigenvalues, of which a negative one counts as 0, and the eigenvectors.
fn eigen_roots(matrices: &Term) -> (Term, Term) {
    let both = matrices.then(op!(eigh));
    (both.part(0).and(op!(clamp_min), 0.0).then(op!(sqrt)), both.part(1))
}

/// The X for which `H X + X H = sides`, from the eigenvalues and the eigenvectors of H.
fn sylvester((values, vectors): (Term, Term), sides: &Term) -> Term {
    let inner = vectors.h().mm(sides).mm(&vectors) / (values.as_rows() + values.as_columns());
    vectors.mm(inner).mm(vectors.h())
}

fn polar(cx: &mut Context, call: &Call) -> Result<Value> {
    let a = Matrices::shaped(call, call.input())?;
    ensure!(a.rows >= a.columns, Runtime, "polar needs at least as many rows as columns");
    let all = Term::of(call.input()).with(op!(linalg_svd), args![false]);
    let (left, values, right) = (all.part(0), all.part(1), all.part(2));
    let unitary = left.mm(&right).to(a.dtype).tensor(cx)?;
    let stretch = hermitian_part(&(right.h() * values.as_rows()).mm(&right));
    let slot = (a.dtype, Layout::contiguous(&a.shape(&[a.columns, a.columns])));
    let stretch = stored(cx, call, &stretch, slot)?;
    cx.deliver_fields(call, [("U", unitary), ("H", stretch)])
}

/// Unlike the gradient through `svd`, it has no pole at equal singular values.
fn polar_gradient(d: &Backward) -> Term {
    let (input, unitary, both) = (d.input(), d.result_at(0), d.result_at(1).then(op!(eigh)));
    let (values, vectors) = (both.part(0), both.part(1));
    let solved = |sides: Term| sylvester((values.clone(), vectors.clone()), &sides);
    let of_unitary = d.grad_at(0).map(|grad| {
        let along = unitary.h().mm(&grad);
        let inverse = (&vectors / values.as_rows()).mm(vectors.h());
        unitary.mm(solved(&along - along.h())) + (grad - unitary.mm(&along)).mm(inverse)
    });
    Term::sum_of([of_unitary, d.grad_at(1).map(|grad| input.mm(solved(&grad + grad.h())))])
}

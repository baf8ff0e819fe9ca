//! The products that `torch.linalg` adds, and a matrix of powers.

use super::batch::result;
use super::{linalg, older};
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::layout::shape::broadcast;
use crate::op::Form::{Function, Out};
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Context, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] = &[
    linalg("matmul", &["input: Tensor, other: Tensor"], |cx, call| {
        result(call, cx.invoke_tensor(op!(matmul), args![call.input(), call.value("other")])?)
    })
    .key("linalg_matmul")
    .dtypes(DTypes::NUMBERS)
    .autocast(Cast::Steps)
    .aten("linalg_matmul linalg_matmul.out")
    .help("The same as torch.matmul."),
    linalg(
        "diagonal",
        &["input: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1"],
        |cx, call| {
            let [offset, first, second] = ["offset", "dim1", "dim2"].map(|name| call.value(name));
            cx.invoke(op!(diagonal), args![call.input(), offset, first, second])
        },
    )
    .key("linalg_diagonal")
    .forms(&[Function])
    .dtypes(DTypes::ALL)
    .aten("linalg_diagonal")
    .help("torch.diagonal, by default of the last two dims."),
    linalg("vecdot", &["input: Tensor, y: Tensor, *, dim: int = -1"], vecdot)
        .opinfo("linalg.vecdot")
        .autocast(Cast::Lower)
        .aten("linalg_vecdot linalg_vecdot.out")
        .help("Dot products along a dim, with the conjugates of the input."),
    linalg("multi_dot", &["tensors: Tensors"], |cx, call| {
        result(call, multi_dot(&call.get::<Vec<_>>("tensors"))?.tensor(cx)?)
    })
    .dtypes(DTypes::NUMBERS)
    .opinfo("linalg.multi_dot")
    .autocast_cpu(Cast::Steps)
    .autocast_cuda(Cast::Lower)
    .aten("linalg_multi_dot linalg_multi_dot.out")
    .help("The product of several matrices, in the order that takes the fewest steps."),
    older("chain_matmul", &["*matrices: Tensors"], |cx, call| {
        let matrices: Vec<&Tensor> = call.get("matrices");
        ensure!(matrices.iter().all(|it| it.rank() == 2), Runtime, "every tensor needs 2 dims");
        match matrices[..] {
            [only] => cx.invoke(op!(clone), args![only]),
            _ => multi_dot(&matrices)?.value(cx),
        }
    })
    .forms(&[Function, Out])
    .dtypes(DTypes::NUMBERS)
    .autocast_cpu(Cast::Steps)
    .autocast_cuda(Cast::Lower)
    .aten("chain_matmul")
    .help("The older spelling of linalg.multi_dot."),
    linalg("vander", &["input: Tensor, *, N: int = None"], |cx, call| {
        let (input, dtype) = (call.input(), call.input().dtype());
        call.check_dtype(dtype)?;
        ensure!(!dtype.is_half(), NotImplemented, "vander does not take {dtype}");
        let bases = cx.invoke_tensor(op!(atleast_1d), args![input])?;
        let count = call.optional("N").unwrap_or(bases.shape()[bases.rank() - 1] as i64);
        ensure!(count > 1, Runtime, "`N` must be above 1, not {count}");
        powers(&bases, count as usize).value(cx)
    })
    .key("linalg_vander")
    .forms(&[Function])
    .dtypes(DTypes::NUMBERS)
    .opinfo("linalg.vander")
    .aten("linalg_vander")
    .help("The first N powers of each element, from the power 0."),
];

fn vecdot(cx: &mut Context, call: &Call) -> Result<Value> {
    let (x, y) = (call.input(), call.get::<&Tensor>("y"));
    call.check_dtype(x.dtype())?;
    ensure!(x.dtype() == y.dtype(), Runtime, "the vectors are {} and {}", x.dtype(), y.dtype());
    broadcast(&x.shape(), &y.shape())?;
    let products = match (x.rank(), y.rank()) {
        (1, 1) => Term::of(x).and(op!(vdot), y),
        _ => (Term::of(x).conj() * y).with(op!(sum), args![call.value("dim")]),
    };
    result(call, products.tensor(cx)?)
}

fn multi_dot(tensors: &[&Tensor]) -> Result<Term> {
    let count = tensors.len();
    ensure!(count >= 2, Runtime, "it takes at least 2 tensors, not {count}");
    let (mut matrices, mut sizes, mut shape) = (Vec::new(), Vec::new(), Vec::new());
    for (nth, &tensor) in tensors.iter().enumerate() {
        let (is_first, is_last) = (nth == 0, nth + 1 == count);
        let (rows, columns, matrix) = match tensor.shape()[..] {
            [rows, columns] => {
                shape
                    .extend(is_first.then_some(rows).into_iter().chain(is_last.then_some(columns)));
                (rows, columns, Term::of(tensor))
            }
            [len] if is_first => (1, len, Term::of(tensor).as_rows()),
            [len] if is_last => (len, 1, Term::of(tensor).as_columns()),
            _ => bail!(Runtime, "tensor {nth} cannot have {} dims", tensor.rank()),
        };
        if is_first {
            sizes.push(rows);
        }
        ensure!(sizes[nth] == rows, Runtime, "tensor {nth} has {rows} rows, not {}", sizes[nth]);
        let (first, own) = (tensors[0].dtype(), tensor.dtype());
        ensure!(own == first, Runtime, "tensor {nth} is {own}, and the first is {first}");
        sizes.push(columns);
        matrices.push(matrix);
    }
    Ok(cheapest_product(matrices, &sizes).with(op!(view), args![shape]))
}

/// Matrix `i` has `sizes[i]` rows, and `sizes[i + 1]` columns.
fn cheapest_product(matrices: Vec<Term>, sizes: &[usize]) -> Term {
    let count = matrices.len();
    // `best[len - 1][start]` has the cost and the product of that run of matrices.
    let mut best = vec![Vec::from_iter(matrices.into_iter().map(|matrix| (0u128, matrix)))];
    for len in 2..=count {
        let of_run = |start: usize| {
            let halves =
                |head: usize| (&best[head - 1][start], &best[len - head - 1][start + head]);
            let cost = |&head: &usize| {
                let steps = [start, start + head, start + len].map(|at| sizes[at] as u128);
                let own = steps.into_iter().fold(1, u128::saturating_mul);
                own.saturating_add(halves(head).0.0).saturating_add(halves(head).1.0)
            };
            // On a tie, PyTorch starts from the left with three matrices, and else from the right.
            let head = if count == 3 {
                (1..len).rev().min_by_key(cost)
            } else {
                (1..len).min_by_key(cost)
            };
            let head = head.expect("a run has at least two matrices");
            (cost(&head), halves(head).0.1.and(op!(mm), &halves(head).1.1))
        };
        best.push((0..=count - len).map(of_run).collect());
    }
    best[count - 1][0].1.clone()
}

/// The powers from 0 of each element, along a new last dim of `count`, which is not 0.
fn powers(bases: &Tensor, count: usize) -> Term {
    let shape = |last: usize| Vec::from_iter(bases.shape().into_iter().chain([last]));
    let repeated = Term::of(bases).as_columns().with(op!(expand), args![shape(count - 1)]);
    let higher = repeated.with(op!(cumprod), args![-1]);
    Term::list(vec![higher.with(op!(new_ones), args![shape(1)]), higher]).with(op!(cat), args![-1])
}

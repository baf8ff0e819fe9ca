//! Matrix products.

pub(super) mod contractions;
mod equation;
pub(super) mod scaled;

use tsr_kernels::Kernel;

use crate::device::rules::{Tf32, details};
use crate::error::ensure;
use crate::layout::shape;
use crate::op::Form::{self, Function, Method, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Cast, Namespace, Op, OverlapCheck};
use crate::ops::derivatives::products;
use crate::ops::structure::views::unsqueezed;
use crate::{Context, DType, Layout, Result, Tensor, Tuple, Value, args, op};

const FORMS: &[Form] = &[Function, Method, Out];

pub(super) static OPS: &[Op] = &[
    Op::planned("matmul", &["input: Tensor, other: Tensor"], matmul)
        .aliases(&["__matmul__"])
        .forms(FORMS)
        .grad_fn("UnsafeViewBackward0")
        .derivative(|d| products::product(d, ["input", "other"]))
        .autocast(Cast::Lower)
        .autocasts_backward()
        .overlap_check(OverlapCheck::Target)
        .aten("matmul matmul.out")
        .help("The matrix product, with vectors and broadcast batches."),
    Op::planned("mm", &["input: Tensor, mat2: Tensor"], |call| of_ranks(call, "mat2", [2, 2]))
        .forms(FORMS)
        .grad_fn("MmBackward0")
        .derivative(|d| products::product(d, ["input", "mat2"]))
        .autocast(Cast::Lower)
        .autocasts_backward()
        .overlap_check(OverlapCheck::Target)
        .aten("mm mm.out")
        .help("The product of two matrices."),
    Op::planned("bmm", &["input: Tensor, mat2: Tensor"], |call| of_ranks(call, "mat2", [3, 3]))
        .forms(FORMS)
        .grad_fn("BmmBackward0")
        .derivative(|d| products::product(d, ["input", "mat2"]))
        .autocast(Cast::Lower)
        .autocasts_backward()
        .overlap_check(OverlapCheck::Target)
        .aten("bmm bmm.out")
        .help("The products of two batches of matrices."),
    Op::planned("mv", &["input: Tensor, vec: Tensor"], |call| of_ranks(call, "vec", [2, 1]))
        .forms(FORMS)
        .grad_fn("MvBackward0")
        .derivative(|d| products::product(d, ["input", "vec"]))
        .autocast_cuda(Cast::Lower)
        .autocasts_backward()
        .overlap_check(OverlapCheck::Target)
        .aten("mv mv.out")
        .help("The product of a matrix and a vector."),
    Op::planned("dot", &["input: Tensor, tensor: Tensor"], |call| of_ranks(call, "tensor", [1, 1]))
        .forms(FORMS)
        .grad_fn("DotBackward0")
        .derivative(|d| d.grad() * d.arg(if d.wrt == "input" { "tensor" } else { "input" }))
        .autocast_cuda(Cast::Promote)
        .overlap_check(OverlapCheck::Target)
        .aten("dot dot.out")
        .help("The inner product of two vectors."),
    Op::composite("vdot", &["input: Tensor, other: Tensor"], vdot)
        .forms(FORMS)
        .grad_fn("VdotBackward0")
        .complex_derivative(|d| match d.wrt {
            "input" => d.grad().conj() * d.arg("other"),
            _ => d.grad() * d.input(),
        })
        .autocast_cuda(Cast::Promote)
        .overlap_check(OverlapCheck::Target)
        .aten("vdot vdot.out")
        .help("The inner product of two vectors, with the first conjugated."),
    Op::planned("linear_with_bias", &["input: Tensor, other: Tensor, bias: Tensor"], |call| {
        Ok(product(call, call.input(), call.get("other"), call.optional("bias"))?.into())
    })
    .opinfo("addmm")
    .grad_fn("AddmmBackward0")
    .derivative(|d| products::product(d, ["input", "other"]))
    .internal("addmm")
    .autocasts_backward(),
    Op::composite("linear", &["input: Tensor, weight: Tensor, bias: Tensor = None"], linear)
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast(Cast::Lower)
        .aten("linear")
        .help("input @ weight.T + bias."),
];

fn matmul(call: &Call) -> Result<Plan> {
    let other: &Tensor = call.get("other");
    match (call.input().rank(), other.rank()) {
        (1, 1) => call.grad_fn.set(Some("DotBackward0")),
        (2, 1) => call.grad_fn.set(Some("MvBackward0")),
        (1, 2) => call.grad_fn.set(Some("SqueezeBackward4")),
        (2, 2) => call.grad_fn.set(Some("MmBackward0")),
        _ => {}
    }
    call.follow_cpu_format();
    Ok(product(call, call.input(), other, None)?.into())
}

fn of_ranks(call: &Call, name: &str, ranks: [usize; 2]) -> Result<Plan> {
    let (left, right): (&Tensor, &Tensor) = (call.input(), call.get(name));
    check_ranks(call, [left, right], ranks)?;
    Ok(product(call, left, right, None)?.into())
}

fn check_ranks(call: &Call, [left, right]: [&Tensor; 2], ranks: [usize; 2]) -> Result<()> {
    let fits = [left.rank(), right.rank()] == ranks;
    ensure!(fits, Runtime, "{} takes tensors of {} and {} dims", call.entry, ranks[0], ranks[1]);
    ensure!(
        ranks[0] < 3 || left.shape()[0] == right.shape()[0],
        Runtime,
        "the batches have different sizes"
    );
    Ok(())
}

fn product(call: &Call, left: &Tensor, right: &Tensor, bias: Option<&Tensor>) -> Result<Compute> {
    let dtype = left.dtype();
    ensure!(
        left.rank() > 0 && right.rank() > 0,
        Runtime,
        "a matrix product does not take 0-dim tensors"
    );
    // Vectors become a row on the left, and a column on the right.
    let as_matrix = |tensor: &Tensor, new_dim| {
        KernelInput::from(tensor).view(|layout| {
            if layout.rank() == 1 { unsqueezed(layout, new_dim) } else { layout.clone() }
        })
    };
    let (a, b) = (as_matrix(left, 0), as_matrix(right, 1));
    let split = |layout: &Layout| {
        let (batch, matrix) = layout.shape.split_at(layout.rank() - 2);
        (batch.to_vec(), matrix[0], matrix[1])
    };
    let (a_batch, rows, depth) = split(&a.layout);
    let (b_batch, b_depth, columns) = split(&b.layout);
    ensure!(
        depth == b_depth,
        Runtime,
        "the shapes {} and {} cannot be multiplied: {depth} columns meet {b_depth} rows",
        Tuple(&left.shape()),
        Tuple(&right.shape())
    );
    let batch = shape::broadcast(&a_batch, &b_batch)?;
    // For batches without a term to add, the CPU never compares the dtypes.
    let is_empty_batch = batch.len() == 1 && bias.is_none() && left.numel().min(right.numel()) == 0;
    if is_empty_batch && right.dtype() != dtype && call.device.has_host_rules() {
        let zeros = Compute::contiguous(call, right.dtype(), &[batch[0], rows, columns]);
        return zeros.copy_from(call, KernelInput::scalar(0_i64.into(), right.dtype()));
    }
    for other in [right].into_iter().chain(bias).map(Tensor::dtype) {
        ensure!(
            other == dtype,
            Runtime,
            "a matrix product needs one dtype, not {dtype} and {other}"
        );
    }
    call.check_dtype(dtype)?;
    call.check_out_is(dtype)?;
    if dtype == DType::Bool && left.numel() > 0 && right.numel() > 0 {
        call.verdict(|rules| &rules.bool_matmul)?;
    }

    let batched = |rows, columns| [&batch[..], &[rows, columns]].concat();
    let mut inputs =
        vec![a.broadcast_to(&batched(rows, depth))?, b.broadcast_to(&batched(depth, columns))?];
    if let Some(bias) = bias {
        inputs.push(KernelInput::from(bias).broadcast_to(&batched(rows, columns))?);
    }
    let mut shape = batch.clone();
    shape.extend((left.rank() > 1).then_some(rows));
    shape.extend((right.rank() > 1).then_some(columns));

    let is_of_matrices = left.rank() > 1 && right.rank() > 1;
    let kernel = Kernel::Matmul { tf32: is_of_matrices && uses_tf32(call, dtype, false)? };
    let accumulator = call.accumulator(dtype, |rules| &rules.matmul)?;
    let region = Layout::contiguous(&batched(rows, columns));
    Ok(Compute::contiguous(call, dtype, &shape).launch_on(region, kernel, accumulator, inputs))
}

pub(super) fn uses_tf32(call: &Call, dtype: DType, in_convolution: bool) -> Result<bool> {
    if dtype != DType::Float32 {
        return Ok(false);
    }
    let Tf32::ByDefault { convolution, matmul } = call.rule(|rules| &rules.tf32)? else {
        if call.settings.tf32 == Some(true) {
            call.remark("tf32", "is not on this device".to_owned());
        }
        return Ok(false);
    };
    let used = call.settings.tf32.unwrap_or(if in_convolution {
        call.settings.tf32_convolution.unwrap_or(convolution)
    } else {
        call.settings.tf32_matmul.unwrap_or(matmul)
    });
    if used {
        call.cite(&details::TF32_ROUNDING);
    }
    Ok(used)
}

fn vdot(cx: &mut Context, call: &Call) -> Result<Value> {
    call.check_out_is(call.input().dtype())?;
    let conjugate = cx.invoke(op!(conj), args![call.input()])?;
    cx.invoke(op!(dot), args![conjugate, call.value("other")])
}

fn linear(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, weight): (&Tensor, &Tensor) = (call.input(), call.get("weight"));
    let transposed = cx.invoke(op!(t), args![weight])?;
    let is_row = |bias: &Tensor| {
        let shape = bias.shape();
        shape.last() == Some(&bias.numel())
            && shape.len() <= input.rank()
            && bias.layout().is_contiguous()
    };
    let fuses =
        |bias: &Tensor| input.rank() == 2 || (input.layout().is_contiguous() && is_row(bias));
    match call.optional::<&Tensor>("bias") {
        // Here the bias joins the total before it is rounded.
        Some(bias) if weight.rank() == 2 && fuses(bias) => {
            let result = cx.invoke_tensor(op!(linear_with_bias), args![input, transposed, bias])?;
            if input.rank() != 2 {
                result.rename_grad_fn("UnsafeViewBackward0");
            }
            Ok(result.into())
        }
        Some(bias) => {
            let product = cx.invoke(op!(matmul), args![input, transposed])?;
            cx.invoke(op!(add_), args![product, bias])
        }
        None => cx.invoke(op!(matmul), args![input, transposed]),
    }
}

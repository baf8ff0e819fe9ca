//! Sums of products over any dims. They take PyTorch's steps, which decide strides and rounding.

use super::equation::{Equation, Label, from_sublists};
use super::{FORMS, check_ranks};
use crate::error::{bail, ensure, error};
use crate::layout::shape::{self, wrap_dims};
use crate::op::Form::{Function, Out};
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::operands::integers;
use crate::{Category, Context, Dims, Result, Scalar, Tensor, Tuple, Value, args, op};

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "einsum",
        &[
            "equation: str, operands: Tensors",
            "equation: str, _1: Tensor, _2: Tensor = None, _3: Tensor = None, _4: Tensor = None, \
             _5: Tensor = None, _6: Tensor = None, _7: Tensor = None, _8: Tensor = None",
            "_1: any, _2: any, _3: any = None, _4: any = None, _5: any = None, _6: any = None, \
             _7: any = None, _8: any = None, _9: any = None, _10: any = None",
        ],
        einsum,
    )
    .forms(&[Function])
    .autocast_cuda(Cast::Lower)
    .autocast_cpu(Cast::Steps)
    .aten("einsum")
    .help("Sums of products, as an equation such as 'ij,jk->ik' names them."),
    Op::composite("tensordot", &["input: Tensor, b: Tensor, dims: any = 2"], tensordot)
        .forms(&[Function, Out])
        .autocast_cpu(Cast::Steps)
        .autocast_cuda(Cast::Promote)
        .help("Contracts the last dims of a with the first of b, or two lists of dims."),
    Op::composite("inner", &["input: Tensor, other: Tensor"], inner)
        .forms(FORMS)
        .autocast_cpu(Cast::Steps)
        .autocast_cuda(Cast::By(|call| {
            if call.has_operand(|operand| operand.rank() == 0) { Cast::None } else { Cast::Promote }
        }))
        .aten("inner inner.out")
        .help("Contracts the last dims of the two."),
    Op::composite("outer", &["input: Tensor, vec2: Tensor"], outer)
        .aliases(&["ger"])
        .forms(FORMS)
        .aten("outer outer.out ger ger.out")
        .help("The product of each element of one vector with each of another."),
    Op::composite(
        "bilinear",
        &["input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor = None"],
        bilinear,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
    .saves(|_, wrt| match wrt {
        "input1" => &["input2", "weight"],
        "input2" => &["input1", "weight"],
        "weight" => &["input1", "input2"],
        _ => &[],
    })
    .refuses_complex_gradients()
    .autocast_cuda(Cast::Promote)
    .aten("bilinear")
    .help("input1 @ weight[k] @ input2 + bias[k], for each output feature k."),
];

fn einsum(cx: &mut Context, call: &Call) -> Result<Value> {
    let text = match call.optional::<&str>("equation") {
        Some(text) => text.to_owned(),
        None => from_sublists(&call.values)?,
    };
    let operands: Vec<&Tensor> = call.operands().into_iter().map(|(_, tensor)| tensor).collect();
    ensure!(!operands.is_empty(), Runtime, "einsum needs an operand");
    let ranks: Vec<usize> = operands.iter().map(|operand| operand.rank()).collect();
    let Equation { operands: subscripts, labels, output_rank } = Equation::parse(&text, &ranks)?;
    let aligned = operands.into_iter().zip(subscripts);
    let aligned = aligned.map(|(operand, own)| align(operand, own, &labels)?.tensor(cx));
    let aligned: Vec<Tensor> = aligned.collect::<Result<_>>()?;
    aligned
        .iter()
        .try_fold(Dims::new(), |common, next| shape::broadcast(&common, &next.shape()))?;

    let summed = output_rank..labels.len();
    let mut result = aligned[0].clone();
    for (nth, next) in aligned.iter().enumerate().skip(1) {
        let is_last_use =
            |&dim: &usize| aligned[nth + 1..].iter().all(|later| later.shape()[dim] == 1);
        let finished: Dims = summed.clone().filter(is_last_use).collect();
        result = contract_pair(cx, &result, next, &finished)?;
    }
    match aligned.len() {
        _ if summed.is_empty() => Ok(result.into()),
        1 => cx.invoke(op!(sum), args![result, summed.collect::<Dims>()]),
        _ => cx.invoke(op!(view), args![&result, result.shape()[..output_rank].to_vec()]),
    }
}

/// A view with one dim for each of `labels`. A repeated label takes the diagonal.
fn align(operand: &Tensor, mut own: Vec<Label>, labels: &[Label]) -> Result<Term> {
    let (mut view, mut shape) = (Term::of(operand), operand.shape());
    let mut dim = 0;
    while dim < own.len() {
        let Some(first) = own[..dim].iter().position(|&label| label == own[dim]) else {
            dim += 1;
            continue;
        };
        let sizes = [shape[first], shape.remove(dim)];
        ensure!(
            sizes[0] == sizes[1],
            Runtime,
            "a repeated subscript has the sizes {}",
            Tuple(&sizes)
        );
        view = view.with(op!(diagonal), args![0, first, dim]).with(op!(movedim), args![-1, first]);
        own.remove(dim);
    }
    let mut order = Dims::new();
    for label in labels {
        order.push(own.iter().position(|own| own == label).unwrap_or(own.len()));
        if !own.contains(label) {
            own.push(*label);
            view = view.with(op!(unsqueeze), args![-1]);
        }
    }
    Ok(view.with(op!(permute), args![order]))
}

/// The product of two tensors of one rank, summed over `dims`, which stay with size 1.
fn contract_pair(
    cx: &mut Context,
    left: &Tensor,
    right: &Tensor,
    dims: &[usize],
) -> Result<Tensor> {
    let mut shapes = [left.shape(), right.shape()];
    let mut factors = [Term::of(left), Term::of(right)];
    let inner: Dims =
        dims.iter().copied().filter(|&dim| shapes.iter().all(|shape| shape[dim] != 1)).collect();
    for (factor, shape) in factors.iter_mut().zip(&mut shapes) {
        let alone = dims.iter().copied().filter(|dim| shape[*dim] != 1 && !inner.contains(dim));
        let alone: Dims = alone.collect();
        alone.iter().for_each(|&dim| shape[dim] = 1);
        if !alone.is_empty() {
            *factor = factor.with(op!(sum), args![alone, true]);
        }
    }
    if inner.is_empty() {
        return (&factors[0] * &factors[1]).tensor(cx);
    }

    let outer = (0..left.rank()).filter(|dim| !inner.contains(dim));
    let (on_left, mut columns): (Dims, Dims) = outer.partition(|&dim| shapes[0][dim] != 1);
    let (batch, mut rows): (Dims, Dims) = on_left.into_iter().partition(|&dim| shapes[1][dim] != 1);
    // Swapping the factors gives a contiguous result.
    if columns.last().zip(rows.first()).is_some_and(|(column, row)| column < row) {
        factors.reverse();
        shapes.reverse();
        std::mem::swap(&mut rows, &mut columns);
    }
    let matrices = |nth: usize, groups: [&[usize]; 3], absent: &[usize]| {
        let sizes = groups.map(|group| group.iter().map(|&dim| shapes[nth][dim]).product());
        factors[nth].with(op!(permute), args![[&groups.concat(), absent].concat()]).reshape(&sizes)
    };
    let product = matrices(0, [&batch, &rows, &inner], &columns)
        .and(op!(bmm), matrices(1, [&batch, &inner, &columns], &rows));

    let order = [&batch[..], &rows, &inner, &columns].concat();
    let size = |dim: &usize| match dim {
        _ if inner.contains(dim) => 1,
        _ => shapes[usize::from(columns.contains(dim))][*dim],
    };
    let mut restored: Dims = (0..order.len()).collect();
    restored.sort_by_key(|&nth| order[nth]);
    let sizes: Dims = order.iter().map(size).collect();
    product.with(op!(view), args![sizes]).with(op!(permute), args![restored]).tensor(cx)
}

fn tensordot(cx: &mut Context, call: &Call) -> Result<Value> {
    let left = call.input();
    let right: &Tensor = call.get("b");
    ensure!(call.value("dims").as_tensor().is_none(), Unsupported, "a tensor as `dims`");
    const MISTAKE: &str = "`dims` must be a count, or two lists of dims";
    let count =
        call.optional::<Scalar>("dims").filter(|count| count.category() <= Category::Integer);
    let (first, second) = match (count.map(Scalar::to_i64), call.value("dims").items().as_deref()) {
        (Some(count), _) => {
            let fits = (0..=left.rank().min(right.rank()) as i64).contains(&count);
            ensure!(fits, Runtime, "these tensors cannot be contracted over {count} dims");
            ((-count..0).collect(), (0..count).collect())
        }
        (_, Some([first, second])) => {
            let listed = |list: &Value| integers(&list.items()?);
            listed(first).zip(listed(second)).ok_or_else(|| error!(Type, "{MISTAKE}"))?
        }
        _ => bail!(Runtime, "{MISTAKE}"),
    };
    contract_dims(call, [left, right], [&first, &second])?.value(cx)
}

fn contract_dims(call: &Call, tensors: [&Tensor; 2], dims: [&[i64]; 2]) -> Result<Term> {
    let [left, right] = tensors.map(Tensor::dtype);
    ensure!(left == right, Runtime, "{} needs one dtype, not {left} and {right}", call.entry);
    call.check_out_is(left)?;
    ensure!(dims[0].len() == dims[1].len(), Runtime, "the two lists of dims differ in length");
    let is_absent = |nth: usize| tensors[nth].rank() == 0 && !dims[nth].is_empty();
    ensure!(!is_absent(0) && !is_absent(1), Index, "a 0-dim tensor has no dim to contract");
    let summed = [wrap_dims(dims[0], tensors[0].rank())?, wrap_dims(dims[1], tensors[1].rank())?];

    let mut factors = tensors.map(Term::of);
    let shapes = tensors.map(Tensor::shape);
    let mut depth = 1;
    for (&a, &b) in summed[0].iter().zip(&summed[1]) {
        match (shapes[0][a], shapes[1][b]) {
            (_, 1) => factors[0] = factors[0].with(op!(sum), args![a, true; dtype = left]),
            (1, _) => factors[1] = factors[1].with(op!(sum), args![b, true; dtype = left]),
            (size, other) if size == other => depth *= size,
            (size, other) => {
                bail!(Runtime, "dims of sizes {size} and {other} cannot be contracted")
            }
        }
    }
    let kept = [0, 1].map(|nth| -> Dims {
        (0..shapes[nth].len()).filter(|dim| !summed[nth].contains(dim)).collect()
    });
    let sizes = [0, 1].map(|nth| tensors[nth].layout().select_dims(kept[nth].clone()));
    let rows = factors[0].with(op!(permute), args![[&kept[0][..], &summed[0]].concat()]);
    let columns = factors[1].with(op!(permute), args![[&summed[1][..], &kept[1]].concat()]);
    let product = match [sizes[0].numel(), sizes[1].numel()] {
        // As in PyTorch, one number is no matrix product, so autocast on the CPU leaves it alone.
        [1, 1] => rows.reshape(&[depth]).and(op!(dot), columns.reshape(&[depth])),
        [height, width] => {
            rows.reshape(&[height, depth]).and(op!(mm), columns.reshape(&[depth, width]))
        }
    };
    Ok(product.reshape(&[&sizes[0].shape[..], &sizes[1].shape].concat()))
}

fn inner(cx: &mut Context, call: &Call) -> Result<Value> {
    let left = call.input();
    let right: &Tensor = call.get("other");
    let Some((a, b)) = left.shape().pop().zip(right.shape().pop()) else {
        return cx.invoke(op!(mul), args![left, right]);
    };
    ensure!(a == b, Runtime, "the last dims have the sizes {a} and {b}");
    contract_dims(call, [left, right], [&[-1], &[-1]])?.value(cx)
}

fn outer(cx: &mut Context, call: &Call) -> Result<Value> {
    let column = call.input();
    let row: &Tensor = call.get("vec2");
    check_ranks(call, [column, row], [1, 1])?;
    let column = cx.invoke(op!(unsqueeze), args![column, 1])?;
    cx.invoke(op!(mul), args![column, row])
}

fn bilinear(cx: &mut Context, call: &Call) -> Result<Value> {
    let [first, second, weight] =
        ["input1", "input2", "weight"].map(|name| call.get::<&Tensor>(name));
    let (mut batch, mut other_batch) = (first.shape(), second.shape());
    let features = [batch.pop(), other_batch.pop()];
    let &[outputs, a, b] = &weight.shape()[..] else {
        bail!(Runtime, "the weight must have 3 dims");
    };
    ensure!(batch == other_batch, Runtime, "the inputs differ before their last dim");
    ensure!(features == [Some(a), Some(b)], Runtime, "the weight takes {a} and {b} features");
    let bias = call.optional::<&Tensor>("bias");
    let fits = bias.is_none_or(|bias| bias.shape().first() == Some(&outputs));
    ensure!(fits, Runtime, "the bias must have {outputs} elements");

    let count = batch.iter().product();
    let weight = Term::of(weight).with(op!(transpose), args![0, 1]).reshape(&[a, outputs * b]);
    let halfway = Term::of(first).reshape(&[count, a]).and(op!(mm), weight);
    let product = halfway
        .reshape(&[count, outputs, b])
        .and(op!(bmm), Term::of(second).reshape(&[count, b, 1]));
    batch.push(outputs);
    product.reshape(&batch).plus(bias).value(cx)
}

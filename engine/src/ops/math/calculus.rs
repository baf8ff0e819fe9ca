//! Integrals and slopes of sampled functions. They take PyTorch's steps, which decide the rounding.

use crate::error::{bail, ensure};
use crate::layout::shape::{wrap_dim, wrap_dims};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Op};
use crate::{Category, Context, DType, Dims, Result, Scalar, Tensor, Value, args, op};

const AT_POINTS: &str = "y: Tensor, x: Tensor, *, dim: int = -1";
const SAMPLED: &[&str] = &[AT_POINTS, "y: Tensor, *, dx: number = 1, dim: int = -1"];

pub(super) static OPS: &[Op] = &[
    Op::composite("trapezoid", SAMPLED, |cx, call| trapezoid(cx, call, call.optional("dx")))
        .forms(&[Function])
        .autocast_cuda(Cast::Steps)
        .aten("trapezoid.x trapezoid.dx")
        .help("The integral along a dim, by the trapezoidal rule."),
    Op::composite(
        "trapz",
        &[AT_POINTS, "y: Tensor, *, dx: float = 1, dim: int = -1"],
        |cx, call| trapezoid(cx, call, call.optional::<f64>("dx").map(Scalar::Float)),
    )
    .forms(&[Function])
    .autocast_cuda(Cast::Steps)
    .aten("trapz.x trapz.dx")
    .help("The old name of trapezoid."),
    Op::composite("cumulative_trapezoid", SAMPLED, cumulative_trapezoid)
        .forms(&[Function])
        .autocast_cuda(Cast::Steps)
        .aten("cumulative_trapezoid.x cumulative_trapezoid.dx")
        .help("The integral up to each sample but the first, by the trapezoidal rule."),
    Op::composite(
        "gradient",
        &["input: Tensor, *, spacing: number|Tensors|floats = None, dim: ints = None, \
            edge_order: int = 1"],
        gradient,
    )
    .forms(&[Function])
    .aten(
        "gradient.scalarint gradient.scalararray gradient.array gradient.scalarrayint \
         gradient.scalarrayarray gradient.tensorarrayint gradient.tensorarray",
    )
    .help("The slope along each dim, by central differences."),
];

/// Values along a dim.
struct Samples {
    values: Term,
    dim: usize,
}

impl Samples {
    fn slice(&self, start: i64, end: Option<i64>) -> Term {
        self.values.with(op!(slice), args![self.dim, start, end])
    }

    /// One of them, which keeps its dim.
    fn at(&self, index: i64) -> Term {
        self.slice(index, (index != -1).then_some(index + 1))
    }

    /// The start of each interval, and its end.
    fn intervals(&self) -> [Term; 2] {
        [self.slice(0, Some(-1)), self.slice(1, None)]
    }

    fn widths(&self) -> Term {
        let [starts, ends] = self.intervals();
        ends - starts
    }
}

fn heights(call: &Call) -> Result<Samples> {
    let y: &Tensor = call.get("y");
    ensure!(y.rank() > 0, Index, "a 0-dim tensor has no dim to integrate along");
    Ok(Samples { values: y.into(), dim: wrap_dim(call.get("dim"), y.rank())? })
}

fn check_operands(call: &Call, step: Option<Scalar>) -> Result<()> {
    let has_bools = call.has_operand(|operand| operand.dtype() == DType::Bool);
    ensure!(!has_bools, NotImplemented, "{} does not take bool", call.entry);
    let is_real = |step: Scalar| matches!(step.category(), Category::Integer | Category::Float);
    ensure!(step.is_none_or(is_real), Runtime, "`dx` must be a real number");
    Ok(())
}

/// Twice the area of each trapezoid between the points `x`.
fn doubled_areas(call: &Call, heights: &Samples) -> Result<Term> {
    let (x, shape) = (call.get::<&Tensor>("x"), call.get::<&Tensor>("y").shape());
    let mut aligned = vec![1; shape.len().saturating_sub(x.rank())];
    if x.rank() == 1 {
        let (points, samples) = (x.numel(), shape[heights.dim]);
        ensure!(points == samples, Runtime, "{samples} samples need as many points, not {points}");
        aligned.insert(heights.dim, points);
    } else {
        aligned.extend(x.shape());
    }
    let points = Samples { values: Term::of(x).with(op!(view), args![aligned]), dim: heights.dim };
    let [left, right] = heights.intervals();
    Ok((left + right) * points.widths())
}

fn trapezoid(cx: &mut Context, call: &Call, step: Option<Scalar>) -> Result<Value> {
    let (heights, mut shape) = (heights(call)?, call.get::<&Tensor>("y").shape());
    let Samples { values, dim } = &heights;
    if shape.remove(*dim) == 0 {
        return values.with(op!(new_zeros), args![shape]).value(cx);
    }
    check_operands(call, step)?;
    let (integral, grad_fn) = match step {
        Some(step) => {
            let [first, last] = [0, -1].map(|index| values.with(op!(select), args![*dim, index]));
            let total = values.with(op!(sum), args![*dim]) - (first + last) * 0.5;
            (total * step.to_f64(), "MulBackward1")
        }
        None => (doubled_areas(call, &heights)?.with(op!(sum), args![*dim]) / 2.0, "DivBackward1"),
    };
    let integral = integral.tensor(cx)?;
    integral.rename_grad_fn(grad_fn);
    Ok(integral.into())
}

fn cumulative_trapezoid(cx: &mut Context, call: &Call) -> Result<Value> {
    let (heights, step) = (heights(call)?, call.optional::<Scalar>("dx"));
    check_operands(call, step)?;
    let running = |areas: Term| areas.with(op!(cumsum), args![heights.dim]);
    if let Some(step) = step {
        let [left, right] = heights.intervals();
        return running((left + right) * (step.to_f64() / 2.0)).value(cx);
    }
    let integrals = (running(doubled_areas(call, &heights)?) / 2.0).tensor(cx)?;
    integrals.rename_grad_fn("DivBackward1");
    Ok(integrals.into())
}

fn gradient(cx: &mut Context, call: &Call) -> Result<Value> {
    let (input, order) = (call.input(), call.get::<i64>("edge_order"));
    ensure!(input.dtype() != DType::UInt8, NotImplemented, "gradient does not take uint8");
    let named = call.optional::<Vec<i64>>("dim");
    let count = named.as_ref().map_or(input.rank(), Vec::len);
    let spacings = match call.value("spacing") {
        Value::None => vec![1.0.into(); count],
        Value::List(spacings) => spacings.clone(),
        step => vec![step.clone(); count],
    };
    let given = spacings.len();
    ensure!(given == count, Runtime, "{count} dims need as many spacings, not {given}");
    ensure!(matches!(order, 1 | 2), Runtime, "`edge_order` is 1 or 2, not {order}");
    let dims: Dims = named.map_or(Ok((0..count).collect()), |it| wrap_dims(&it, input.rank()))?;
    for &dim in &dims {
        let Some(&len) = input.shape().get(dim) else { bail!(Index, "a 0-dim tensor has no dim") };
        ensure!(len as i64 > order, Runtime, "dim {dim} needs more than {order} samples");
    }

    let mut slopes = Vec::new();
    for (dim, spacing) in dims.into_iter().zip(spacings) {
        let samples = Samples { values: input.into(), dim };
        let parts = match &spacing {
            Value::Tensor(points) => {
                ensure!(points.rank() == 1, Runtime, "the points of a dim must be a vector");
                uneven_slopes(&samples, points, input.rank(), order)
            }
            step => even_slopes(&samples, &Term::of(step), order),
        };
        slopes.push(Term::list(parts.into()).with(op!(cat), args![dim]).value(cx)?);
    }
    Ok(Value::Tuple(slopes))
}

/// Those at the first sample, at the inner ones, and at the last.
fn even_slopes(samples: &Samples, step: &Term, order: i64) -> [Term; 3] {
    let at = |index| samples.at(index);
    let inner = (samples.slice(2, None) - samples.slice(0, Some(-2))) / 2;
    let [first, last] = match order {
        1 => [at(1) - at(0), at(-1) - at(-2)],
        _ => [at(0) * -1.5 + at(1) * 2 - at(2) * 0.5, at(-3) * 0.5 - at(-2) * 2 + at(-1) * 1.5],
    };
    [first, inner, last].map(|rise| rise / step)
}

/// As [`even_slopes`]. Each is that of the parabola through three neighbours.
fn uneven_slopes(samples: &Samples, points: &Tensor, rank: usize, order: i64) -> [Term; 3] {
    let gaps = Samples { values: Samples { values: points.into(), dim: 0 }.widths(), dim: 0 };
    let [before, after] = gaps.intervals();
    let span = &before + &after;
    let mut shape = vec![1; rank];
    shape[samples.dim] = points.numel().saturating_sub(2);
    let weights = [
        -after.clone() / (&before * &span),
        (&after - &before) / (&before * &after),
        &before / (&after * &span),
    ];
    let blend = |[a, b, c]: [Term; 3], [x, y, z]: [Term; 3]| a * x + b * y + c * z;
    let neighbours = [(0, Some(-2)), (1, Some(-1)), (2, None)];
    let inner = blend(
        weights.map(|weight| weight.reshape(&shape)),
        neighbours.map(|(start, end)| samples.slice(start, end)),
    );

    let (at, gap) = (|index| samples.at(index), |nth| gaps.values.with(op!(select), args![0, nth]));
    if order == 1 {
        return [(at(1) - at(0)) / gap(0), inner, (at(-1) - at(-2)) / gap(-1)];
    }
    // For the outermost sample, the next and the third, going inwards.
    let inwards = |near: Term, far: Term| {
        let span = &near + &far;
        [-(&near * 2.0 + &far) / (&near * &span), &span / (&near * &far), -near / (far * span)]
    };
    let [last, second_last, third_last] = inwards(gap(-1), gap(-2));
    [
        blend(inwards(gap(0), gap(1)), [0, 1, 2].map(at)),
        inner,
        blend([-third_last, -second_last, -last], [-3, -2, -1].map(at)),
    ]
}

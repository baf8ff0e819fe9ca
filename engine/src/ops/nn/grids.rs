//! Sampling at given coordinates, which run from -1 to 1 across the input.

use std::rc::Rc;

use crate::autograd::derivative::Backward;
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::term::Term;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, DType, Layout, Result, Tensor, Tuple, Value, args, op};

const BY_NUMBER: &[&str] = &["input: Tensor, grid: Tensor, interpolation_mode: int, \
    padding_mode: int, align_corners: bool"];

/// `RANK` is the number of sampled dims, or 0 for either.
const fn sampler<const RANK: usize>(name: &'static str) -> Op {
    Op::composite(name, BY_NUMBER, |cx, call| {
        let fits = RANK == 0 || call.input().rank() == RANK + 2;
        ensure!(fits, Runtime, "the input must have {} dims", RANK + 2);
        sample(cx, call, numbered_modes(call)?)
    })
    .forms(&[Function])
    .dtypes(DTypes::FLOATS)
    .grad_fn("GridSampler2DBackward0")
    .atomic_backward(|_| true)
    .saves(|_, _| &["input", "grid"])
    .autocast_cpu(Cast::Float32)
    .aten(name)
    .help("grid_sample with numbers: bilinear, nearest, bicubic; and zeros, border, reflection.")
}

pub(super) static OPS: &[Op] = &[
    sampler::<0>("grid_sampler").autocast_cuda(Cast::Promote),
    sampler::<2>("grid_sampler_2d"),
    sampler::<3>("grid_sampler_3d"),
    Op::composite(
        "grid_sample",
        &["input: Tensor, grid: Tensor, mode: str = 'bilinear', padding_mode: str = 'zeros', \
            align_corners: bool = None"],
        |cx, call| sample(cx, call, modes(call)?),
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .dtypes(DTypes::FLOATS)
    .grad_fn("GridSampler2DBackward0")
    .atomic_backward(|_| true)
    .saves(|_, _| &["input", "grid"])
    .autocast_cpu(Cast::Float32)
    .autocast_cuda(Cast::Promote)
    .help("Interpolates input at the points of grid, which are (x, y) or (x, y, z)."),
    Op::composite(
        "affine_grid",
        &["theta: Tensor, size: Size, align_corners: bool = None"],
        affine_grid,
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .grad_fn("AffineGridGeneratorBackward0")
    .derivative(affine_grid_derivative)
    .autocast(Cast::Steps)
    .aten("affine_grid_generator")
    .help("The grid for grid_sample that a batch of affine matrices gives."),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Nearest,
    Linear,
    Cubic,
}

/// What lies beyond the edges.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outside {
    Zeros,
    Border,
    Reflection,
}

/// One spatial dim of the input.
#[derive(Clone, Copy)]
struct Axis {
    size: f64,
    outside: Outside,
    align_corners: bool,
}

/// For each point, one element that it reads. Indices are floats, and may lie outside.
struct Tap {
    index: Term,
    weight: Option<Term>,
}

impl Axis {
    fn taps(self, coordinates: &Term, mode: Mode) -> Vec<Tap> {
        let position = if self.align_corners {
            (coordinates + 1.0) * ((self.size - 1.0) / 2.0)
        } else {
            (coordinates + 1.0) * (self.size / 2.0) - 0.5
        };
        // The cubic filter brings each tap inside, and the others their point.
        let position = if mode == Mode::Cubic { position } else { self.confine(&position) };
        let floor = position.then(op!(floor));
        let fraction = &position - &floor;
        match mode {
            Mode::Nearest => vec![Tap { index: position.then(op!(round)), weight: None }],
            Mode::Linear => vec![
                Tap { index: floor.clone(), weight: Some(1.0 - &fraction) },
                Tap { index: floor + 1.0, weight: Some(fraction) },
            ],
            Mode::Cubic => {
                let tap = |(step, weight): (f64, Term)| Tap {
                    index: self.confine(&(&floor + step)),
                    weight: Some(weight),
                };
                [-1.0, 0.0, 1.0, 2.0].into_iter().zip(cubic_weights(&fraction)).map(tap).collect()
            }
        }
    }

    fn confine(self, position: &Term) -> Term {
        let (edge, span) =
            if self.align_corners { (0.0, self.size - 1.0) } else { (-0.5, self.size) };
        let folded = match self.outside {
            Outside::Zeros => return position.clone(),
            Outside::Reflection if span > 0.0 => {
                let phase = (position - edge).then(op!(abs)).and(op!(remainder), 2.0 * span);
                phase.and(op!(minimum), 2.0 * span - &phase) + edge
            }
            _ => position.clone(),
        };
        // NaN goes to the first element.
        folded.and(op!(gt), 0.0).select(folded.and(op!(clamp_max), self.size - 1.0), 0.0)
    }
}

/// Keys' cubic convolution, for the four elements around a point.
fn cubic_weights(fraction: &Term) -> [Term; 4] {
    const A: f64 = -0.75;
    let near = |x: &Term| (x * (A + 2.0) - (A + 3.0)) * x * x + 1.0;
    let far = |x: &Term| ((x * A - 5.0 * A) * x + 8.0 * A) * x - 4.0 * A;
    [far(&(fraction + 1.0)), near(fraction), near(&(1.0 - fraction)), far(&(2.0 - fraction))]
}

fn modes(call: &Call) -> Result<(Mode, Outside)> {
    let mode = match call.get("mode") {
        "nearest" => Mode::Nearest,
        "bilinear" => Mode::Linear,
        "bicubic" => Mode::Cubic,
        other => bail!(Value, "mode is 'nearest', 'bilinear' or 'bicubic', not '{other}'"),
    };
    let outside = match call.get("padding_mode") {
        "zeros" => Outside::Zeros,
        "border" => Outside::Border,
        "reflection" => Outside::Reflection,
        other => bail!(Value, "padding_mode is 'zeros', 'border' or 'reflection', not '{other}'"),
    };
    Ok((mode, outside))
}

fn numbered_modes(call: &Call) -> Result<(Mode, Outside)> {
    let [mode, outside] = ["interpolation_mode", "padding_mode"].map(|it| call.get::<i64>(it));
    let are_known = (0..3).contains(&mode) && (0..3).contains(&outside);
    ensure!(are_known, Unsupported, "a mode whose number is not 0, 1 or 2");
    Ok((
        [Mode::Linear, Mode::Nearest, Mode::Cubic][mode as usize],
        [Outside::Zeros, Outside::Border, Outside::Reflection][outside as usize],
    ))
}

fn sample(cx: &mut Context, call: &Call, (mode, outside): (Mode, Outside)) -> Result<Value> {
    let input = call.input();
    let grid: &Tensor = call.get("grid");
    let shape = input.shape();
    let points = grid.shape();
    let dtype = input.dtype();
    let rank = shape.len().saturating_sub(2);
    let fits = matches!(rank, 2 | 3) && points.len() == shape.len();
    ensure!(fits, Runtime, "the input and the grid must both have 4 dims, or both 5");
    let fits = points[0] == shape[0] && points[rank + 1] == rank;
    ensure!(fits, Runtime, "the grid must have the shape ({}, …, {rank})", shape[0]);
    ensure!(!shape[2..].contains(&0), Runtime, "the input has no element to sample");
    ensure!(rank == 2 || mode != Mode::Cubic, Unsupported, "bicubic sampling of a volume");
    call.check_dtype(dtype)?;
    ensure!(grid.dtype() == dtype, Runtime, "the grid must be {dtype}, as the input");
    if rank == 3 {
        call.grad_fn.set(Some("GridSampler3DBackward0"));
    }

    let wide = call.half_steps(dtype)?.unwrap_or(dtypes::opmath(dtype));
    let count = points[1..=rank].iter().product();
    let grid = Term::of(grid).to(wide).reshape(&[shape[0], 1, count, rank]);
    let align_corners = call.optional("align_corners") == Some(true);
    let along = |dim: usize| -> Vec<Corner> {
        let axis = Axis { size: shape[dim] as f64, outside, align_corners };
        let taps = axis.taps(&grid.with(op!(select), args![-1, rank + 1 - dim]), mode);
        taps.into_iter().map(|tap| Corner::of(tap, shape[dim])).collect()
    };
    let corners = (3..shape.len()).fold(along(2), |corners, dim| {
        let (taps, size) = (along(dim), shape[dim]);
        corners.iter().flat_map(|corner| taps.iter().map(|tap| corner.joined(tap, size))).collect()
    });
    let planes = Term::of(input).to(wide).with(op!(flatten), args![2]);
    let samples = corners.iter().map(|corner| corner.read(&planes, [shape[0], shape[1], count]));
    let mut total = samples.reduce(|total, sample| total + sample).expect("every mode has a tap");
    if mode == Mode::Nearest && call.get::<&Tensor>("grid").requires_grad() {
        // The gradient of the grid is zero, and not missing.
        let everywhere = total.with(op!(ones_like), args![; dtype = DType::Bool]);
        total = everywhere.select(total, grid.with(op!(select), args![-1, 0]));
    }
    let shape = [&shape[..2], &points[1..=rank]].concat();
    total.reshape(&shape).finish(cx, call, dtype, Layout::contiguous(&shape))
}

/// One tap along each of the dims so far.
struct Corner {
    /// The element's row-major number; that of some element if it is not inside.
    number: Term,
    is_inside: Term,
    weight: Option<Term>,
}

impl Corner {
    fn of(tap: Tap, size: usize) -> Self {
        let is_inside = tap.index.and(op!(ge), 0.0) * tap.index.and(op!(lt), size as f64);
        let number = is_inside.select(tap.index, 0.0).to(DType::Int64);
        Self { number, is_inside, weight: tap.weight }
    }

    /// With a tap along a further dim, of `size` elements.
    fn joined(&self, next: &Self, size: usize) -> Self {
        Self {
            number: &self.number * size as i64 + &next.number,
            is_inside: &self.is_inside * &next.is_inside,
            weight: next.weight.as_ref().map(|weight| weight.times(self.weight.as_ref())),
        }
    }

    fn read(&self, planes: &Term, shape: [usize; 3]) -> Term {
        let values = planes.gather(2, &self.number.with(op!(expand), args![shape.to_vec()]));
        self.is_inside.select(values, 0.0).times(self.weight.as_ref())
    }
}

fn affine_grid(cx: &mut Context, call: &Call) -> Result<Value> {
    let theta: &Tensor = call.get("theta");
    let size: Vec<i64> = call.get("size");
    let (dtype, rank) = (theta.dtype(), size.len().saturating_sub(2));
    ensure!(dtype.is_float(), Value, "theta must hold floats, not {dtype}");
    ensure!(matches!(rank, 2 | 3), NotImplemented, "`size` must have 4 or 5 values");
    let fits = theta.rank() == 3 && theta.shape()[1..] == [rank, rank + 1];
    ensure!(fits, Value, "theta must have the shape (N, {rank}, {})", rank + 1);
    ensure!(size.iter().all(|&size| size > 0), Value, "the size {} is empty", Tuple(&size));
    let mut shape: Vec<usize> = size.iter().map(|&size| size as usize).collect();
    shape.remove(1);
    ensure!(theta.shape()[0] == shape[0], Runtime, "theta must have {} matrices", shape[0]);

    let points = base_points(cx, call, &shape, dtype)?;
    let moved =
        points.and(op!(bmm), Term::of(theta).with(op!(transpose), args![1, 2])).tensor(cx)?;
    shape.push(rank);
    Term::of(&moved).reshape(&shape).finish(cx, call, moved.dtype(), Layout::contiguous(&shape))
}

fn affine_grid_derivative(d: &Backward) -> Term {
    let (call, dtype) = (Rc::clone(d.call()), d.dtype());
    let shape = d.output_layout().shape.clone();
    let points = Term::deferred(move |cx| {
        base_points(cx, &call, &shape[..shape.len() - 1], dtype)?.value(cx)
    });
    let grad = d.grad().with(op!(flatten), args![1, -2]);
    points.with(op!(transpose), args![1, 2]).and(op!(bmm), grad).with(op!(transpose), args![1, 2])
}

/// The homogeneous coordinates of each pixel of each image, before theta moves them.
fn base_points(cx: &mut Context, call: &Call, shape: &[usize], dtype: DType) -> Result<Term> {
    let size = [shape, &[shape.len()]].concat();
    let base = Term::of(cx.invoke(op!(ones), args![size; dtype = dtype, device = call.device])?);
    for (nth, &count) in shape[1..].iter().rev().enumerate() {
        let reach = i64::from(count > 1);
        let spacing = args![-reach, reach, count; dtype = dtype, device = call.device];
        let mut centres = Term::of(cx.invoke(op!(linspace), spacing)?);
        if call.optional("align_corners") != Some(true) {
            centres = centres * (count - 1) as f64 / count as f64;
        }
        let centres = centres.reshape(&[vec![count], vec![1; nth]].concat());
        base.with(op!(select), args![-1, nth]).and(op!(copy_), centres).value(cx)?;
    }
    Ok(base.with(op!(flatten), args![1, -2]))
}

//! The three ops of ATen that every transform comes down to. Each makes a pass along each dim.

use tsr_kernels::{FloatToInt, Fourier, Kernel, Transform};

use crate::autograd::Backward;
use crate::device::rules::FourierStrides;
use crate::error::{bail, ensure};
use crate::layout::shape::{dim_last, wrap_dims};
use crate::layout::strides;
use crate::op::Form::{Function, Out};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::term::Term;
use crate::op::{Call, Op};
use crate::ops::special::check_full_width;
use crate::{DType, Dims, Entry, Layout, Result, args, op};

pub(super) static OPS: &[Op] = &[
    Op::planned(
        "_fft_c2c",
        &["input: Tensor, dim: Size, normalization: int, forward: bool"],
        complex_to_complex,
    )
    .only_in_aten()
    .forms(&[Function, Out])
    .grad_fn("FftC2CBackward0")
    .complex_derivative(|d| adjoint(d, &d.grad(), op!(_fft_c2c), !d.call().get::<bool>("forward")))
    .aten("_fft_c2c _fft_c2c.out"),
    Op::planned(
        "_fft_r2c",
        &["input: Tensor, dim: Size, normalization: int, onesided: bool"],
        real_to_complex,
    )
    .only_in_aten()
    .forms(&[Function, Out])
    .grad_fn("FftR2CBackward0")
    .complex_derivative(of_real_to_complex)
    .saves(|_, _| &["input"])
    .aten("_fft_r2c _fft_r2c.out"),
    Op::planned(
        "_fft_c2r",
        &["input: Tensor, dim: Size, normalization: int, last_dim_size: int"],
        complex_to_real,
    )
    .only_in_aten()
    .forms(&[Function, Out])
    .grad_fn("FftC2RBackward0")
    .complex_derivative(of_complex_to_real)
    .aten("_fft_c2r _fft_c2r.out"),
];

/// What the result is divided by, as ATen numbers it.
#[derive(Clone, Copy)]
pub(super) enum Normalization {
    None = 0,
    RootOfLength = 1,
    Length = 2,
}

/// How many dims each library transforms at once.
const MKL_DIMS: usize = 7;
const CUFFT_DIMS: usize = 3;

fn complex_to_complex(call: &Call) -> Result<Plan> {
    let (input, dtype) = (call.input(), call.input().dtype());
    ensure!(dtype.is_complex(), Runtime, "{} takes only complex numbers", call.entry);
    let dims = checked_dims(call)?;
    if dims.is_empty() {
        let copy = Compute::new(call, dtype, strides::preserved(&input.layout()));
        return Ok(copy.copy_from(call, input.into())?.into());
    }
    let layout = Strides::of(call)?.complex(&as_read(call), &dims)?;
    let transform = if call.get("forward") { Transform::Forward } else { Transform::Inverse };
    let passes = dims.iter().map(|&dim| (dim, transform));
    in_passes(call, passes.collect(), (dtype, layout))
}

fn real_to_complex(call: &Call) -> Result<Plan> {
    let (mut shape, dtype) = (call.input().shape(), call.input().dtype());
    ensure!(dtype.is_float(), Type, "{} takes only floats", call.entry);
    let dims = checked_dims(call)?;
    let (last, others) = split_last(&dims)?;
    if call.get("onesided") {
        shape[last] = shape[last] / 2 + 1;
    }
    let layout = Strides::of(call)?.of_spectrum(&as_read(call), &shape, &dims)?;
    let later = others.iter().map(|&dim| (dim, Transform::Forward));
    let passes = [(last, Transform::FromReal)].into_iter().chain(later);
    in_passes(call, passes.collect(), (dtype.to_complex(), layout))
}

fn complex_to_real(call: &Call) -> Result<Plan> {
    let (mut shape, dtype) = (call.input().shape(), call.input().dtype());
    ensure!(dtype.is_complex(), Runtime, "{} takes only complex numbers", call.entry);
    let dims = checked_dims(call)?;
    let (last, others) = split_last(&dims)?;
    let len: i64 = call.get("last_dim_size");
    let fits = len > 0 && shape[last] == len as usize / 2 + 1;
    ensure!(fits, Unsupported, "{len} samples from {} bins in {}", shape[last], call.entry);
    shape[last] = len as usize;
    let layout = Strides::of(call)?.of_signal(&as_read(call), &shape, &dims)?;
    let earlier = others.iter().map(|&dim| (dim, Transform::Inverse));
    in_passes(call, earlier.chain([(last, Transform::ToReal)]).collect(), (dtype.to_real(), layout))
}

fn checked_dims(call: &Call) -> Result<Dims> {
    let (dims, input) = (call.get::<Vec<i64>>("dim"), call.input());
    check_full_width(call, input.dtype())?;
    call.check_dtype(input.dtype())?;
    let has_points = |dim| usize::try_from(dim).is_ok_and(|dim| input.shape().get(dim) > Some(&0));
    let is_checked = dims.iter().copied().all(has_points);
    // PyTorch has checked them before it gets here, so what it does otherwise is undefined.
    ensure!(
        is_checked,
        Unsupported,
        "{} along a dim that is negative, absent or empty",
        call.entry
    );
    wrap_dims(&dims, input.rank())
}

fn split_last(dims: &[usize]) -> Result<(usize, &[usize])> {
    let Some((&last, others)) = dims.split_last() else {
        bail!(Runtime, "a real transform needs at least one dim")
    };
    Ok((last, others))
}

/// The input's layout as PyTorch's kernel gets it, which is that of a copy for a conjugate view.
fn as_read(call: &Call) -> Layout {
    let layout = call.input().layout();
    if call.input().storage().is_flipped() { strides::preserved(&layout) } else { layout }
}

/// Each pass gives its dim the size that it has in the result, and the last one scales.
fn in_passes(
    call: &Call,
    passes: Vec<(usize, Transform)>,
    (dtype, layout): (DType, Layout),
) -> Result<Plan> {
    let mut values = KernelInput::from(call.input());
    let length = |&(dim, _): &(usize, _)| values.layout.shape[dim].max(layout.shape[dim]) as f64;
    let length: f64 = passes.iter().map(length).product();
    let scale = match call.get::<i64>("normalization") {
        code if code == Normalization::None as i64 => 1.0,
        code if code == Normalization::RootOfLength as i64 => length.sqrt().recip(),
        code if code == Normalization::Length as i64 => length.recip(),
        code => bail!(Unsupported, "the normalization {code}"),
    };
    let pass = |result: Compute, values: KernelInput, (dim, transform), scale| {
        let (kernel, rows) =
            (Kernel::Fourier(Fourier { transform, scale }), |it: &_| dim_last(it, dim));
        let region = rows(&result.layout);
        result.launch_on(region, kernel, dtype.to_real(), vec![values.view(rows)])
    };
    let (&last, earlier) = passes.split_last().expect("there is a dim to transform");
    for &(dim, transform) in earlier {
        let mut shape = values.layout.shape.clone();
        shape[dim] = layout.shape[dim];
        let between = innermost(&values.layout, &shape, &[dim]);
        let between = Compute::temporary(dtype.to_complex(), between);
        values = pass(between, values, (dim, transform), 1.0).into();
    }
    if call.target().is_none() {
        if !layout.is_contiguous() {
            call.because("strides", "the dims that are transformed last lie innermost");
        }
        return Ok(pass(Compute::new(call, dtype, layout), values, last, scale).into());
    }
    let copy = Compute::contiguous(call, dtype, &layout.shape);
    let result = pass(Compute::temporary(dtype, layout), values, last, scale);
    Ok(copy.launch(Kernel::Copy(FloatToInt::X86), dtype, vec![result.into()]).into())
}

/// `dims` from the greatest stride to the least. Ties keep their order.
fn by_stride(input: &Layout, dims: impl IntoIterator<Item = usize>) -> Dims {
    let mut dims = Dims::from_iter(dims);
    dims.sort_by_key(|&dim| std::cmp::Reverse(input.strides[dim]));
    dims
}

/// A result in which the other dims are nested as in `input`, and within them `dims` in order.
fn innermost(input: &Layout, shape: &[usize], dims: &[usize]) -> Layout {
    if shape.contains(&0) {
        return Layout::contiguous(shape);
    }
    let batch = by_stride(input, (0..shape.len()).filter(|dim| !dims.contains(dim)));
    Layout::dense(shape, batch.iter().chain(dims).rev().copied())
}

/// The layout that a device's library leaves, which follows from the steps that it takes.
#[derive(Clone, Copy)]
struct Strides(FourierStrides);

impl Strides {
    fn of(call: &Call) -> Result<Self> {
        // PyTorch's meta kernels answer as for CUDA.
        if call.device.is_meta() {
            return Ok(Self(FourierStrides::CuFft));
        }
        call.rule(|rules| &rules.fourier_strides).map(Self)
    }

    fn step(self, input: &Layout, shape: &[usize], dims: &[usize]) -> Result<Layout> {
        if self.0 == FourierStrides::Contiguous {
            return Ok(Layout::contiguous(shape));
        }
        let fits = dims.len() <= MKL_DIMS || shape.contains(&0);
        ensure!(fits, Runtime, "at most {MKL_DIMS} dims can be transformed at once");
        Ok(innermost(input, shape, dims))
    }

    fn complex(self, input: &Layout, dims: &[usize]) -> Result<Layout> {
        let at_once = if self.0 == FourierStrides::CuFft { CUFFT_DIMS } else { usize::MAX };
        let (mut layout, mut left) = (input.clone(), Dims::from_slice(dims));
        while !left.is_empty() {
            left = by_stride(&layout, left);
            let later = left.len().saturating_sub(at_once);
            layout = self.step(&layout, &input.shape, &left[later..])?;
            left.truncate(later);
        }
        Ok(layout)
    }

    /// Whether cuFFT takes a real transform in one step, with its dims as they are given.
    fn is_one_cufft_step(self, dims: &[usize]) -> bool {
        self.0 == FourierStrides::CuFft && dims.len() <= CUFFT_DIMS && !dims.starts_with(&[0, 1])
    }

    fn of_spectrum(self, input: &Layout, shape: &[usize], dims: &[usize]) -> Result<Layout> {
        let (last, others) = split_last(dims)?;
        if self.is_one_cufft_step(dims) {
            self.step(input, shape, dims)
        } else if self.0 == FourierStrides::CuFft {
            self.complex(&self.step(input, shape, &[last])?, others)
        } else {
            let mut sorted = by_stride(input, others.iter().copied());
            sorted.push(last);
            self.step(input, shape, &sorted)
        }
    }

    fn of_signal(self, input: &Layout, shape: &[usize], dims: &[usize]) -> Result<Layout> {
        let (last, others) = split_last(dims)?;
        if self.is_one_cufft_step(dims) {
            return self.step(&Layout::contiguous(&input.shape), shape, dims);
        }
        self.step(&self.complex(input, others)?, shape, &[last])
    }
}

/// `op` along the same dims and with the same scale.
fn adjoint(d: &Backward, grad: &Term, op: Entry, last_argument: bool) -> Term {
    grad.with(op, args![d.call().value("dim"), d.call().value("normalization"), last_argument])
}

fn last_dim(d: &Backward) -> usize {
    d.call().get::<Vec<i64>>("dim").last().map_or(0, |&dim| d.wrap(dim))
}

/// The bins that a one-sided result leaves out get no gradient.
fn of_real_to_complex(d: &Backward) -> Term {
    let (last, mut grad) = (last_dim(d), d.grad());
    let bins = d.output_layout().shape[last];
    if bins < d.layout.shape[last] {
        let whole = d.zero();
        grad = whole.after(whole.with(op!(narrow), args![last, 0, bins]).and(op!(copy_), grad));
    }
    adjoint(d, &grad, op!(_fft_c2c), false).then(op!(real))
}

/// A bin that also stands for its mirror image counts twice.
fn of_complex_to_real(d: &Backward) -> Term {
    let (last, grad) = (last_dim(d), adjoint(d, &d.grad(), op!(_fft_r2c), true));
    match d.output_layout().shape[last] - d.layout.shape[last] {
        0 => grad,
        mirrored => grad.after(grad.with(op!(narrow), args![last, 1, mirrored]).and(op!(mul_), 2)),
    }
}

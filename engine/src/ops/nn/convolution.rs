//! Convolutions and their transposes.

use tsr_kernels::{Convolution, Kernel, Slide};

use super::products::uses_tf32;
use super::windows::{leading_dims, per_dim, slides, span, windowed_layout};
use crate::device::rules::Convolver;
use crate::dtypes::DTypes;
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Cast, Namespace, NeededLayout, Op};
use crate::ops::derivatives::windows as derivatives;
use crate::ops::structure::views::unsqueezed;
use crate::{DType, Dims, Layout, MemoryFormat, Result, Tensor, Tuple};

const fn forward<const RANK: usize>(name: &'static str) -> Op {
    let overloads = &["input: Tensor, weight: Tensor, bias: Tensor = None, stride: ints = 1, \
        padding: ints|str = 0, dilation: ints = 1, groups: int = 1"];
    in_family(Op::planned(name, overloads, |call| Problem::new(call, RANK, false)?.plan()))
        .ends_in_view(|call| call.input().rank() == RANK + 1)
        .help("Slides each filter of weight, (out, in / groups, …), over input.")
}

const fn transposed<const RANK: usize>(name: &'static str) -> Op {
    let overloads = &["input: Tensor, weight: Tensor, bias: Tensor = None, stride: ints = 1, \
        padding: ints = 0, output_padding: ints = 0, groups: int = 1, dilation: ints \
        = 1"];
    in_family(Op::planned(name, overloads, |call| Problem::new(call, RANK, true)?.plan()))
        .ends_in_view(|call| call.input().rank() == RANK + 1)
        .help("Spreads each element of input through weight, (in, out / groups, …).")
}

const fn in_family(op: Op) -> Op {
    op.forms(&[Function])
        .needs_layout(NeededLayout::Convolution)
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .dtypes(DTypes::NUMBERS)
        .grad_fn("ConvolutionBackward0")
        .saves(|_, _| &["input", "weight"])
        .derivative(derivatives::convolution)
}

pub(super) static OPS: &[Op] = &[
    forward::<1>("conv1d").autocast(Cast::Lower).aten("conv1d conv1d.padding"),
    forward::<2>("conv2d").autocast(Cast::Lower).aten("conv2d conv2d.padding"),
    forward::<3>("conv3d").autocast(Cast::Lower).aten("conv3d conv3d.padding"),
    transposed::<1>("conv_transpose1d").autocast(Cast::Lower).aten("conv_transpose1d"),
    transposed::<2>("conv_transpose2d").autocast(Cast::Lower).aten("conv_transpose2d.input"),
    transposed::<3>("conv_transpose3d").autocast(Cast::Lower).aten("conv_transpose3d.input"),
    in_family(Op::planned(
        "convolution",
        &["input: Tensor, weight: Tensor, bias: Tensor|None, stride: Size, padding: Size, \
            dilation: Size, transposed: bool, output_padding: Size, groups: int"],
        convolution,
    ))
    .namespaces(&[Namespace::TORCH])
    .opinfo("conv2d")
    .autocast_cuda(Cast::Lower)
    .aten("convolution")
    .help("A convolution or its transpose, in as many dims as weight has."),
];

fn convolution(call: &Call) -> Result<Plan> {
    let rank = call.get::<&Tensor>("weight").rank();
    ensure!((3..=5).contains(&rank), Runtime, "the weight must have 3 to 5 dims, not {rank}");
    ensure!(call.input().rank() == rank, Runtime, "the input must have {rank} dims, as the weight");
    let extras = call.value("output_padding").items().unwrap_or_default();
    let is_negative = |extra: &crate::Value| extra.as_scalar().is_some_and(|it| it.to_i64() < 0);
    ensure!(!extras.iter().any(is_negative), Runtime, "output_padding must not be negative");
    Problem::new(call, rank - 2, call.get("transposed"))?.plan()
}

/// A convolution whose arguments have passed the checks that every device makes.
struct Problem<'a> {
    call: &'a Call,
    /// With a batch dim, even if the user's had none.
    input: Layout,
    weight: Layout,
    slides: Vec<Slide>,
    groups: usize,
    transposed: bool,
    output: Dims,
}

impl<'a> Problem<'a> {
    fn new(call: &'a Call, rank: usize, transposed: bool) -> Result<Self> {
        let (given, weight) = (call.input().layout(), call.get::<&Tensor>("weight").layout());
        let input = if leading_dims(call, rank)? == 2 { given } else { unsqueezed(&given, 0) };
        ensure!(
            weight.rank() == rank + 2,
            Runtime,
            "{} takes a weight of {} dims",
            call.entry,
            rank + 2
        );
        let groups = per_dim(call, "groups", 1, 1)?[0];
        let stride = per_dim(call, "stride", rank, 1)?;
        let dilation = per_dim(call, "dilation", rank, 1)?;
        let slides = slides(&weight.shape[2..], &stride, &vec![0; rank], &dilation);
        let mut problem =
            Self { call, input, weight, slides, groups, transposed, output: Dims::new() };
        problem.output = [problem.input.shape[0], problem.check_channels()?].into_iter().collect();
        if transposed { problem.spread_sizes() } else { problem.slide_sizes() }?;
        Ok(problem)
    }

    /// Gives the number of output channels.
    fn check_channels(&self) -> Result<usize> {
        let shape = &self.weight.shape;
        let groups = self.groups;
        let given = self.input.shape[1];
        let divides = shape[0] >= groups && shape[0].is_multiple_of(groups);
        ensure!(
            divides,
            Runtime,
            "dim 0 of the weight must be a positive multiple of groups={groups}, not {}",
            shape[0]
        );
        let whole = shape[1].saturating_mul(groups);
        let (taken, made) = if self.transposed { (shape[0], whole) } else { (whole, shape[0]) };
        ensure!(
            given == taken,
            Runtime,
            "the weight takes {taken} channels, but the input has {given}"
        );
        if let Some(bias) = self.call.optional::<&Tensor>("bias") {
            ensure!(bias.shape()[..] == [made], Runtime, "the bias must have the shape ({made},)");
        }
        ensure!(!shape[2..].contains(&0), Runtime, "the kernel {} is empty", Tuple(&shape[2..]));
        Ok(made)
    }

    fn slide_sizes(&mut self) -> Result<()> {
        let rank = self.slides.len();
        let totals: Dims = match self.call.optional("padding") {
            None => {
                per_dim(self.call, "padding", rank, 0)?.iter().map(|padding| 2 * padding).collect()
            }
            Some("valid") => Dims::from_elem(0, rank),
            Some("same") => {
                ensure!(
                    self.slides.iter().all(|slide| slide.stride == 1),
                    Runtime,
                    "padding='same' needs stride 1"
                );
                self.slides.iter().map(|slide| span(slide) - 1).collect()
            }
            Some(other) => bail!(Runtime, "padding is 'valid', 'same' or numbers, not '{other}'"),
        };
        for ((slide, total), size) in self.slides.iter_mut().zip(totals).zip(&self.input.shape[2..])
        {
            let (padded, span) = (size.saturating_add(total), span(slide));
            ensure!(
                padded >= span,
                Runtime,
                "the kernel spans {span} elements, but the padded input has {padded}"
            );
            slide.padding = total / 2;
            let (stride, count) = (slide.stride, (padded - span) / slide.stride + 1);
            self.call.because(
                "size",
                format!("floor(({size} + {total} - {span}) / {stride}) + 1 = {count}"),
            );
            self.output.push(count);
        }
        Ok(())
    }

    fn spread_sizes(&mut self) -> Result<()> {
        let rank = self.slides.len();
        let padding = per_dim(self.call, "padding", rank, 0)?;
        let extra = per_dim(self.call, "output_padding", rank, 0)?;
        for (dim, slide) in self.slides.iter_mut().enumerate() {
            let is_small = extra[dim] < slide.stride.max(slide.dilation) || self.input.numel() == 0;
            ensure!(
                is_small,
                Runtime,
                "output_padding must be less than the stride or the dilation"
            );
            slide.padding = padding[dim];
            let reach = self.input.shape[2 + dim]
                .saturating_mul(slide.stride)
                .saturating_add(span(slide) + extra[dim]);
            let Some(size) = reach.checked_sub(slide.stride + 2 * slide.padding) else {
                bail!(
                    Runtime,
                    "a padding of {} leaves less than nothing of the output",
                    Tuple(&padding)
                );
            };
            let Slide { stride, padding, .. } = *slide;
            let extra = extra[dim];
            let least = size as i64 - extra as i64;
            self.call.because(
                "size",
                format!(
                    "({} - 1) × {stride} - 2 × {padding} + {} + output_padding {extra} = {size}; \
                 output_padding can make it {least} to {}",
                    self.input.shape[2 + dim],
                    span(slide),
                    least + stride.max(slide.dilation) as i64 - 1
                ),
            );
            self.output.push(size);
        }
        Ok(())
    }

    fn plan(mut self) -> Result<Plan> {
        let (call, dtype) = (self.call, self.call.input().dtype());
        if self.input.shape[..2].contains(&0) {
            let has_weights = self.weight.numel() > 0 || self.input.shape[1] == 0;
            ensure!(has_weights, Index, "an empty batch needs a weight that is not empty");
            // Without input channels, the output channels vanish too.
            self.output[1] *= usize::from(self.input.shape[1] > 0);
            return Ok(self.unbatched(Compute::contiguous(call, dtype, &self.output)));
        }
        ensure!(
            self.input.numel() > 0,
            Runtime,
            "only the batch or the channels of the input may be empty"
        );
        for (name, other) in call.operands() {
            ensure!(
                other.dtype() == dtype,
                Runtime,
                "the input is {dtype}, but `{name}` is {}",
                other.dtype()
            );
        }
        call.check_dtype(dtype)?;
        let convolver = self.check_device(dtype)?;

        let layout = windowed_layout(self.format(convolver, dtype), &self.output)?;
        let result = Compute::new(call, dtype, layout);
        let in_own_loops = convolver == Convolver::Host && call.settings.accumulate.is_none();
        let carry = (self.transposed && dtype == DType::Float16 && in_own_loops).then_some(dtype);
        let accumulator = call.accumulator(dtype, |rules| &rules.convolution)?;
        if let Some(carry) = carry {
            call.accumulates(dtype, carry, None);
        }
        let tf32 = result.layout.numel() > 0 && uses_tf32(call, dtype, true)?;
        let convolution = Convolution {
            slides: self.slides.clone(),
            groups: self.groups,
            transposed: self.transposed,
            tf32,
            carry,
            reads_padding: convolver == Convolver::Host
                && !self.transposed
                && !self.goes_to_onednn(dtype),
        };

        let mut inputs: Vec<KernelInput> =
            call.operands().into_iter().map(|(_, tensor)| tensor.into()).collect();
        if inputs[0].layout.rank() < self.input.rank() {
            inputs[0].layout = unsqueezed(&inputs[0].layout, 0);
        }
        let region = result.layout.clone();
        let result = result.launch_on(region, Kernel::Convolve(convolution), accumulator, inputs);
        Ok(self.unbatched(result))
    }

    fn check_device(&self, dtype: DType) -> Result<Convolver> {
        let call = self.call;
        let is_dilated = self.slides.iter().any(|slide| slide.dilation > 1);
        if dtype.is_integral() && (self.transposed || is_dilated) {
            call.follow(|rules| &rules.integer_convolution);
            let has_kernel = dtype == DType::Int64;
            ensure!(has_kernel, NotImplemented, "this convolution does not take {dtype}");
        }
        if self.output[1] == 0 {
            call.verdict(|rules| &rules.no_out_channels)?;
        }
        let is_plain = self.suggested_format() == MemoryFormat::Contiguous;
        // For contiguous operands every library agrees, so that is no assumption.
        let convolver = if is_plain {
            call.device.rules().convolver.value
        } else {
            call.consult(|rules| &rules.convolver)
        };
        let convolver = convolver.unwrap_or(Convolver::AlwaysContiguous);
        if self.output[2..].contains(&0)
            && !(convolver == Convolver::Host && self.goes_to_onednn(dtype))
        {
            let mut cause = format!("the output would have the shape {}", Tuple(&self.output));
            if convolver == Convolver::Host {
                cause += "; on the CPU, only the convolutions that go to oneDNN, such as those \
                          with groups or a batch, may give that";
            }
            let verdict = call.verdict(|rules| &rules.empty_transposed_output);
            verdict.map_err(|error| error.telling("cause", Some(cause)))?;
        }
        Ok(convolver)
    }

    /// Whether [`Convolver::Host`], with one thread, prefers oneDNN to PyTorch's own loops.
    fn goes_to_onednn(&self, dtype: DType) -> bool {
        let batch = self.input.shape[0];
        let window = &self.slides[self.slides.len().saturating_sub(2)..];
        let is_pointwise = window.iter().all(|slide| slide.size == 1)
            && self.slides.iter().all(|slide| slide.stride == 1 && slide.dilation == 1);
        let is_wide = window.len() == 2 && window.iter().all(|slide| slide.size > 3);
        let is_large = self.groups > 1 || is_wide || batch > 1 || self.input.numel() > 20480;
        matches!(dtype, DType::Float32 | DType::BFloat16)
            && (!is_pointwise || batch >= 16)
            && is_large
    }

    fn format(&self, convolver: Convolver, dtype: DType) -> MemoryFormat {
        let keeps = match convolver {
            Convolver::Host => self.slides.len() < 3 || self.goes_to_onednn(dtype),
            Convolver::Cudnn => dtype != DType::Float64,
            Convolver::AlwaysContiguous => false,
        };
        if keeps && self.call.settings.memory_format_propagation {
            self.suggested_format()
        } else {
            MemoryFormat::Contiguous
        }
    }

    /// Channels-last if either operand suggests it. One dim is convolved as two, of an input
    /// that is made contiguous first.
    fn suggested_format(&self) -> MemoryFormat {
        let mut operands = [self.input.clone(), self.weight.clone()];
        if self.slides.len() == 1 {
            if !self.input.is_contiguous() {
                operands[0] = Layout::contiguous(&self.input.shape);
            }
            operands = operands.map(|layout| unsqueezed(&layout, 2));
        }
        let mut suggested = operands.iter().map(MemoryFormat::suggested_by);
        suggested
            .find(|&format| format != MemoryFormat::Contiguous)
            .unwrap_or(MemoryFormat::Contiguous)
    }

    /// Drops the batch dim again if the user's input had none.
    fn unbatched(&self, mut result: Compute) -> Plan {
        if self.call.input().rank() < self.input.rank() {
            self.call.grad_fn.set(Some("SqueezeBackward1"));
            result.layout = result.layout.select_dims(1..result.layout.rank());
        }
        result.into()
    }
}

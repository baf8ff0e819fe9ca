//! `F.interpolate`: the size of the output, and which mode fills it.

pub(super) mod aliases;
mod blending;
mod bytes;
mod coverage;
mod libraries;
mod nearest;

use tsr_kernels::Kernel;

use super::pooling::adaptive;
use super::windows::LONGEST;
use crate::dtypes::{self, DTypes};
use crate::error::{bail, ensure, error};
use crate::op::Form::Function;
use crate::op::plan::{Compute, Plan};
use crate::op::{Call, Cast, Namespace, Op};
use crate::ops::derivatives::windows;
use crate::{DType, Result, Scalar, Tuple, Value};
use blending::{Curve, Filter};

pub(super) static OPS: &[Op] = &[Op::planned(
    "interpolate",
    &["input: Tensor, size: ints = None, scale_factor: any = None, mode: str = \
        'nearest', align_corners: bool = None, recompute_scale_factor: bool = None, \
        antialias: bool = False, *, round_with_scale_factor: bool = None"],
    interpolate,
)
.forms(&[Function])
.namespaces(&[Namespace::FUNCTIONAL])
.grad_fn("UpsampleBackward0")
.derivative(|d| match d.call().get("mode") {
    "inter-area" => d.not_in_pytorch(),
    _ => windows::resampling(d, backward_kernel),
})
.atomic_backward(has_atomic_backward)
.saves(|call, _| if is_average_pooling(call) { &["input"] } else { &[] })
.autocast_cpu(Cast::By(|call| match (call.get("mode"), call.input().rank()) {
    ("area", 5) => Cast::Float32,
    _ => Cast::None,
}))
.autocast_cuda(Cast::By(|call| match call.get("mode") {
    "area" | "inter-area" | "lanczos" => Cast::None,
    _ => Cast::Float32,
}))
.help(
    "Resamples the dims after (N, C). round_with_scale_factor, which PyTorch \
     lacks, rounds the size instead of flooring it.",
)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Nearest { exact: bool },
    Blend(Curve),
    Area,
    Coverage,
}

/// Each mode's name, and its autograd node for each number of resampled dims that it takes.
const MODES: [(&str, Mode, [Option<&str>; 3]); 9] = [
    (
        "nearest",
        Mode::Nearest { exact: false },
        [
            Some("UpsampleNearest1DBackward0"),
            Some("UpsampleNearest2DBackward0"),
            Some("UpsampleNearest3DBackward0"),
        ],
    ),
    (
        "nearest-exact",
        Mode::Nearest { exact: true },
        [
            Some("UpsampleNearestExact1DBackward0"),
            Some("UpsampleNearestExact2DBackward0"),
            Some("UpsampleNearestExact3DBackward0"),
        ],
    ),
    ("linear", Mode::Blend(Curve::Linear), [Some("UpsampleLinear1DBackward0"), None, None]),
    ("bilinear", Mode::Blend(Curve::Linear), [None, Some("UpsampleBilinear2DBackward0"), None]),
    ("trilinear", Mode::Blend(Curve::Linear), [None, None, Some("UpsampleTrilinear3DBackward0")]),
    ("bicubic", Mode::Blend(Curve::Cubic), [None, Some("UpsampleBicubic2DBackward0"), None]),
    ("lanczos", Mode::Blend(Curve::Lanczos), [None, Some("UpsampleLanczos2DAaBackward0"), None]),
    ("inter-area", Mode::Coverage, [None, Some("UpsampleInterArea2DBackward0"), None]),
    (
        "area",
        Mode::Area,
        [
            Some("SqueezeBackward1"),
            Some("AdaptiveAvgPool2DBackward0"),
            Some("AdaptiveAvgPool3DBackward0"),
        ],
    ),
];

/// One resampled dim.
#[derive(Clone, Copy)]
struct Axis {
    from: usize,
    to: usize,
    /// The user's scale factor, unless it only served to find the size.
    scale: Option<f64>,
}

impl Axis {
    fn is_scaled_to_same_size(&self) -> bool {
        self.to == self.from && self.scale.is_some_and(|scale| scale != 1.0)
    }

    /// Input elements per output element, rounded to `precision`.
    fn ratio(self, precision: DType) -> f64 {
        round_to(precision, self.scale.map_or(self.from as f64 / self.to as f64, f64::recip))
    }
}

fn round_to(precision: DType, value: f64) -> f64 {
    Scalar::Float(value).cast(precision).to_f64()
}

fn interpolate(call: &Call) -> Result<Plan> {
    let input = call.input();
    let name: &str = call.get("mode");
    let (dtype, mut shape) = (input.dtype(), input.shape());
    let known = MODES.iter().find(|(known, ..)| *known == name);
    let has_corners = known.is_none_or(|(_, mode, _)| matches!(mode, Mode::Blend(_)));
    let aligns = call.optional::<bool>("align_corners");
    ensure!(
        has_corners || aligns.is_none(),
        Value,
        "align_corners has no meaning in the mode '{name}'"
    );

    let axes = axes(call, shape.get(2..).unwrap_or_default())?;
    let antialias: bool = call.get("antialias");
    let can_antialias = ["bilinear", "bicubic", "lanczos"].contains(&name) && axes.len() == 2;
    ensure!(
        can_antialias || !antialias,
        Value,
        "antialias needs 'bilinear', 'bicubic' or 'lanczos', in 2-D"
    );
    let node = |nodes: &[Option<&'static str>]| *nodes.get(axes.len().checked_sub(1)?)?;
    let Some((mode, grad_fn)) = known.and_then(|(_, mode, nodes)| Some((*mode, node(nodes)?)))
    else {
        bail!(NotImplemented, "there is no mode '{name}' for an input of {} dims", shape.len());
    };
    call.grad_fn.set(Some(match mode {
        Mode::Blend(Curve::Linear) if antialias => "UpsampleBilinear2DAaBackward0",
        Mode::Blend(Curve::Cubic) if antialias => "UpsampleBicubic2DAaBackward0",
        _ => grad_fn,
    }));
    if matches!(mode, Mode::Blend(Curve::Lanczos) | Mode::Coverage) {
        let fits = mode == Mode::Coverage || (antialias && aligns != Some(true));
        ensure!(fits, Value, "the mode 'lanczos' needs antialias, and no align_corners");
        ensure!(call.device.has_host_rules(), Unsupported, "the mode '{name}' on {}", call.device);
        // PyTorch's kernels disagree on whether to resample such a dim.
        let is_unclear = axes.iter().any(Axis::is_scaled_to_same_size);
        ensure!(!is_unclear, Unsupported, "the mode '{name}' with a scale that keeps the size");
        ensure!(!dtype.is_half(), NotImplemented, "the mode '{name}' does not take {dtype}");
    }
    if mode == Mode::Area {
        let sizes: Vec<_> = axes.iter().map(|axis| axis.to).collect();
        return Ok(adaptive::averages(call, &sizes)?.into());
    }
    ensure!(!shape[1..].contains(&0), Runtime, "only the batch of the input may be empty");
    shape.truncate(2);
    shape.extend(axes.iter().map(|axis| axis.to));
    ensure!(!shape[2..].contains(&0), Runtime, "the output size {} is empty", Tuple(&shape[2..]));
    ensure!(
        axes.iter().all(|axis| axis.to <= LONGEST),
        Unsupported,
        "resampling a dim to more than {LONGEST} elements"
    );

    call.check_dtype(dtype)?;
    ensure!(DTypes::REAL_NUMBERS.contains(dtype), NotImplemented, "'{name}' does not take {dtype}");
    if dtype.is_integral() && dtype != DType::UInt8 {
        call.verdict(|rules| &rules.integer_resampling)?;
    }
    let result = Compute::new(call, dtype, input.memory_format().layout(&shape)?);
    if input.rank() > 3 && !input.layout().is_contiguous() {
        call.because(
            "format",
            format!("it follows the input, which ops take as {}", input.memory_format()),
        );
    }
    if let Mode::Nearest { exact } = mode {
        let kernel = nearest::kernel(call, &axes, exact)?;
        return Ok(result.launch(kernel, dtype, vec![input.into()]).into());
    }
    let taps = |precision: DType| match mode {
        Mode::Blend(curve) => Filter { curve, align_corners: aligns == Some(true), antialias }
            .taps(call, &axes, precision),
        _ => Ok(coverage::taps(&axes)),
    };
    if dtype.is_integral() {
        ensure!(dtype == DType::UInt8, Unsupported, "the mode '{name}' on {dtype}");
        ensure!(axes.len() == 2, NotImplemented, "the mode '{name}' does not take {dtype}");
        return Ok(bytes::resample(call, &shape, &axes, taps(bytes::EXACT)?)?.into());
    }
    ensure!(!(antialias && dtype.is_half()), NotImplemented, "antialias does not take {dtype}");
    let precision = dtypes::opmath(dtype);
    Ok(result.launch(Kernel::Blend(taps(precision)?), precision, vec![input.into()]).into())
}

/// PyTorch pools for the mode `area`, unless a plain mean will do.
fn is_average_pooling(call: &Call) -> bool {
    let is_mean =
        call.optional::<Vec<i64>>("size").is_some_and(|size| size.iter().all(|&to| to == 1));
    call.get::<&str>("mode") == "area" && !is_mean
}

fn has_atomic_backward(call: &Call) -> bool {
    match call.get("mode") {
        _ if call.get("antialias") => true,
        "linear" => true,
        "area" => is_average_pooling(call),
        // If the mode is on already, PyTorch resamples by indexing.
        "bicubic" | "trilinear" => !call.settings.deterministic,
        _ => false,
    }
}

/// The resampling that the gradient is the transpose of.
fn backward_kernel(call: &Call) -> Result<Kernel> {
    let exact = match call.get("mode") {
        "nearest" => false,
        "nearest-exact" => true,
        _ => return windows::kernel_of(call),
    };
    let axes = axes(call, &call.input().shape()[2..])?;
    nearest::backward_kernel(call, &axes, exact)
}

fn axes(call: &Call, sizes: &[usize]) -> Result<Vec<Axis>> {
    let per_dim = |name: &str| {
        let value = call.value(name);
        let items = value.items().unwrap_or_else(|| vec![value.clone(); sizes.len()]);
        ensure!(
            items.len() == sizes.len(),
            Value,
            "`{name}` has {} values for {} dims",
            items.len(),
            sizes.len()
        );
        let numbers: Option<Vec<f64>> =
            items.iter().map(|item| Some(item.as_scalar()?.to_f64())).collect();
        numbers.ok_or_else(|| error!(Type, "`{name}` must be a number or a sequence of them"))
    };
    let recompute = call.optional("recompute_scale_factor") == Some(true);
    let (targets, scales) = match (call.value("size"), call.value("scale_factor")) {
        (Value::None, Value::None) => bail!(Value, "give `size` or `scale_factor`"),
        (_, Value::None) if recompute => {
            bail!(Value, "recompute_scale_factor has no meaning with `size`")
        }
        (_, Value::None) => (per_dim("size")?, None),
        (Value::None, _) => {
            let scales = per_dim("scale_factor")?;
            (scaled_sizes(call, sizes, &scales), Some(scales).filter(|_| !recompute))
        }
        _ => bail!(Value, "give `size` or `scale_factor`, not both"),
    };
    ensure!(
        targets.iter().all(|&size| size >= 0.0),
        Runtime,
        "the output cannot have the size {}",
        Tuple(&targets)
    );
    let axis = |dim: usize| Axis {
        from: sizes[dim],
        to: targets[dim] as usize,
        scale: scales.as_ref().map(|scales| scales[dim]),
    };
    Ok((0..sizes.len()).map(axis).collect())
}

fn scaled_sizes(call: &Call, sizes: &[usize], scales: &[f64]) -> Vec<f64> {
    let rounds =
        call.optional("round_with_scale_factor").unwrap_or(call.settings.round_with_scale_factor);
    let (verb, half) = if rounds { ("round", 0.5) } else { ("floor", 0.0) };
    let (mut targets, mut working) = (Vec::new(), Vec::new());
    for (&size, scale) in sizes.iter().zip(scales) {
        let product = size as f64 * scale;
        let target = (product + half).trunc();
        if product != target {
            working.push(format!("{verb}({product}) = {target}"));
        }
        if *scale != 1.0 {
            call.because(
                "size",
                format!("{verb}({size} × {scale}) = {verb}({product}) = {target}"),
            );
        }
        targets.push(target);
    }
    working.dedup();
    if !working.is_empty() {
        call.remark("size", working.join("\n"));
    }
    targets
}

//! Ops that trade space for channels.

use tsr_kernels::{FloatToInt, Kernel};

use super::windows::per_dim;
use crate::error::{bail, ensure};
use crate::op::Form::Function;
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Namespace, Op};
use crate::{Dims, Layout, MemoryFormat, Result, op};

pub(super) static OPS: &[Op] = &[
    Op::planned("pixel_shuffle", &["input: Tensor, upscale_factor: int"], pixel_shuffle)
        .forms(&[Function])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .grad_fn("PixelShuffleBackward0")
        .derivative(|d| d.grad().and(op!(pixel_unshuffle), d.arg("upscale_factor")))
        .aten("pixel_shuffle")
        .help("Rearranges (…, C·r², H, W) as (…, C, H·r, W·r)."),
    Op::planned("pixel_unshuffle", &["input: Tensor, downscale_factor: int"], pixel_unshuffle)
        .forms(&[Function])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .grad_fn("PixelUnshuffleBackward0")
        .derivative(|d| d.grad().and(op!(pixel_shuffle), d.arg("downscale_factor")))
        .aten("pixel_unshuffle")
        .help("Rearranges (…, C, H·r, W·r) as (…, C·r², H, W)."),
    Op::planned("channel_shuffle", &["input: Tensor, groups: int"], channel_shuffle)
        .forms(&[Function])
        .namespaces(&[Namespace::TORCH, Namespace::FUNCTIONAL])
        .grad_fn("ChannelShuffleBackward0")
        .derivative(|d| {
            let members = d.layout.shape[1] as i64 / d.call().get::<i64>("groups");
            d.grad().and(op!(channel_shuffle), members.max(1))
        })
        .aten("channel_shuffle")
        .help("Splits the channels into groups, and takes one of each group in turn."),
];

fn channel_shuffle(call: &Call) -> Result<Plan> {
    let (input, shape) = (call.input(), call.input().shape());
    ensure!(shape.len() > 2, Runtime, "channel_shuffle takes an input of at least 3 dims");
    let groups = per_dim(call, "groups", 1, 1)?[0];
    let (channels, members) = (shape[1], shape[1] / groups);
    let divides = channels.is_multiple_of(groups);
    ensure!(divides, Runtime, "{channels} channels cannot make {groups} groups");
    if input.numel() == 0 {
        return Ok(Plan::View(input.layout()));
    }
    let split = |layout: &Layout, [across, within]: [usize; 2]| {
        let mut dims: Vec<_> = layout.dims().collect();
        let step = dims[1].1;
        dims[1] = (groups, step * across);
        dims.insert(2, (members, step * within));
        Layout::from_dims(dims, layout.offset)
    };
    let format = call.format_if_kept(|rules| &rules.shuffle_keeps_format)?;
    let result = Compute::new(call, input.dtype(), format.layout(&shape)?);
    let source = KernelInput::from(input).view(|layout| split(layout, [members, 1]));
    let region = split(&result.layout, [1, groups]);
    Ok(result.launch_on(region, Kernel::Copy(FloatToInt::X86), input.dtype(), vec![source]).into())
}

/// The dims before the last three, those three, and the factor.
fn shuffle_arguments(call: &Call, name: &str) -> Result<(Dims, [usize; 3], usize)> {
    let shape = call.input().shape();
    let Some((batch, &image)) = shape.split_last_chunk() else {
        bail!(Runtime, "{} takes an input of at least 3 dims", call.entry);
    };
    Ok((batch.into(), image, per_dim(call, name, 1, 1)?[0]))
}

fn pixel_shuffle(call: &Call) -> Result<Plan> {
    let (mut shape, [channels, height, width], r) = shuffle_arguments(call, "upscale_factor")?;
    let divides = channels.is_multiple_of(r * r);
    ensure!(divides, Runtime, "{channels} channels are no multiple of {r} squared");
    shape.extend([channels / (r * r), height.saturating_mul(r), width.saturating_mul(r)]);
    rearrange(call, &shape, r, [deep_blocks, wide_blocks])
}

fn pixel_unshuffle(call: &Call) -> Result<Plan> {
    let (mut shape, [channels, height, width], r) = shuffle_arguments(call, "downscale_factor")?;
    let divides = height.is_multiple_of(r) && width.is_multiple_of(r);
    ensure!(divides, Runtime, "the size ({height}, {width}) is no multiple of {r}");
    shape.extend([channels.saturating_mul(r * r), height / r, width / r]);
    rearrange(call, &shape, r, [wide_blocks, deep_blocks])
}

/// Views the last three dims as `(C, r, r, H, W)`.
type Blocks = fn([(usize, usize); 3], usize) -> [(usize, usize); 5];

fn deep_blocks(
    [(channels, step), rows, columns]: [(usize, usize); 3],
    r: usize,
) -> [(usize, usize); 5] {
    [(channels / (r * r), step * r * r), (r, step * r), (r, step), rows, columns]
}

fn wide_blocks(
    [channels, (height, down), (width, across)]: [(usize, usize); 3],
    r: usize,
) -> [(usize, usize); 5] {
    [channels, (r, down), (r, across), (height / r, down * r), (width / r, across * r)]
}

fn rearrange(call: &Call, shape: &[usize], r: usize, [from, to]: [Blocks; 2]) -> Result<Plan> {
    let input = call.input();
    let format = call.format_if_kept(|rules| &rules.shuffle_keeps_format)?;
    if input.numel() == 0 {
        return Ok(Compute::contiguous(call, input.dtype(), shape).into());
    }
    ensure!(
        format != MemoryFormat::ChannelsLast3d,
        Runtime,
        "{} does not take {format}",
        call.entry
    );
    let split = |layout: &Layout, blocks: Blocks| {
        let dims: Vec<_> = layout.dims().collect();
        let (batch, &image) = dims.split_last_chunk().expect("the rank is checked");
        Layout::from_dims(batch.iter().copied().chain(blocks(image, r)), layout.offset)
    };
    let result = Compute::new(call, input.dtype(), format.layout(shape)?);
    let source = KernelInput::from(input).view(|layout| split(layout, from));
    let region = split(&result.layout, to);
    Ok(result.launch_on(region, Kernel::Copy(FloatToInt::X86), input.dtype(), vec![source]).into())
}

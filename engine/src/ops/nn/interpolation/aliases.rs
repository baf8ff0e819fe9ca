//! Older and lower-level spellings of `F.interpolate`.

use crate::error::ensure;
use crate::op::Form::Function;
use crate::op::{Call, Cast, Namespace, Op};
use crate::{Context, Result, Value, args, op};

const SIZED: &[&str] = &["input: Tensor, size: ints = None, scale_factor: any = None"];
const ATEN: &[&str] = &["input: Tensor, size: Size|None, scale_factor: any = None"];
const ATEN_WITH_CORNERS: &[&str] =
    &["input: Tensor, size: Size|None, align_corners: bool, scale_factor: any = None"];

pub(in crate::ops::nn) static OPS: &[Op] = &[
    Op::composite(
        "upsample",
        &["input: Tensor, size: ints = None, scale_factor: any = None, mode: str = 'nearest', \
            align_corners: bool = None"],
        |cx, call| forward(cx, call, call.get("mode"), call.optional("align_corners")),
    )
    .forms(&[Function])
    .namespaces(&[Namespace::FUNCTIONAL])
    .autocast(Cast::Steps)
    .help("The old name of interpolate."),
    Op::composite("upsample_nearest", SIZED, |cx, call| forward(cx, call, "nearest", None))
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast_cuda(Cast::Steps)
        .help("Short for interpolate(mode='nearest')."),
    Op::composite("upsample_bilinear", SIZED, |cx, call| forward(cx, call, "bilinear", Some(true)))
        .forms(&[Function])
        .namespaces(&[Namespace::FUNCTIONAL])
        .autocast_cuda(Cast::Steps)
        .help("Short for interpolate(mode='bilinear', align_corners=True)."),
    Op::composite("upsample_nearest1d", ATEN, |cx, call| aten(cx, call, "nearest", 1))
        .only_in_aten()
        .autocast_cuda(Cast::Steps)
        .aten("upsample_nearest1d upsample_nearest1d.vec"),
    Op::composite("upsample_nearest2d", ATEN, |cx, call| aten(cx, call, "nearest", 2))
        .only_in_aten()
        .autocast_cuda(Cast::Steps)
        .aten("upsample_nearest2d upsample_nearest2d.vec"),
    Op::composite("upsample_nearest3d", ATEN, |cx, call| aten(cx, call, "nearest", 3))
        .only_in_aten()
        .autocast_cuda(Cast::Steps)
        .aten("upsample_nearest3d upsample_nearest3d.vec"),
    Op::composite("upsample_bilinear2d", ATEN_WITH_CORNERS, |cx, call| {
        aten(cx, call, "bilinear", 2)
    })
    .only_in_aten()
    .autocast_cuda(Cast::Steps)
    .aten("upsample_bilinear2d upsample_bilinear2d.vec"),
    Op::composite("upsample_bicubic2d", ATEN_WITH_CORNERS, |cx, call| aten(cx, call, "bicubic", 2))
        .only_in_aten()
        .autocast_cuda(Cast::Steps)
        .aten("upsample_bicubic2d upsample_bicubic2d.vec"),
];

fn forward(cx: &mut Context, call: &Call, mode: &str, aligns: Option<bool>) -> Result<Value> {
    let (size, scale) = (call.value("size"), call.value("scale_factor"));
    cx.invoke(op!(interpolate), args![call.input(), size, scale, mode, aligns])
}

fn aten(cx: &mut Context, call: &Call, mode: &str, rank: usize) -> Result<Value> {
    let (name, dims) = (call.entry, rank + 2);
    ensure!(call.input().rank() == dims, Runtime, "{name} takes an input of {dims} dims");
    let is_given = |name| !matches!(call.value(name), Value::None);
    ensure!(
        is_given("size") != is_given("scale_factor"),
        Unsupported,
        "{name} with both a size and scales, or neither"
    );
    forward(cx, call, mode, call.optional("align_corners"))
}

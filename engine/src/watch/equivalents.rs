//! ATen ops that only a dispatch mode meets, as the ops that users know.
//!
//! Each gives the first result. The others are statistics for the backward pass.

use crate::error::error;
use crate::{Args, Context, Entry, Namespace, Overload, Result, Scalar, Tensor, Value, args, op};

/// Runs an overload in the engine. It is `unsupported` if the engine lacks it.
pub(super) fn invoke(cx: &mut Context, overload: &str, args: &Args) -> Result<Value> {
    if let Some(result) = equivalent(cx, overload, Given(args)) {
        return result;
    }
    let overload = Overload::find(overload).ok_or_else(|| error!(Unsupported, "{overload}"))?;
    let (entry, args) = overload.translate(args)?;
    cx.invoke(entry, args)
}

#[derive(Clone, Copy)]
struct Given<'a>(&'a Args);

impl Given<'_> {
    fn get(self, name: &str) -> Value {
        self.or(name, Value::None)
    }

    fn or(self, name: &str, default: impl Into<Value>) -> Value {
        let given = self.0.keywords.iter().find(|(own, _)| own == name);
        given.map_or_else(|| default.into(), |(_, value)| value.clone())
    }

    /// These arguments, by position.
    fn all(self, names: &str) -> Args {
        let positional = names.split(' ').map(|name| self.get(name)).collect();
        Args { positional, keywords: Vec::new() }
    }
}

fn equivalent(cx: &mut Context, overload: &str, given: Given) -> Option<Result<Value>> {
    let name = overload.strip_prefix("aten.")?.strip_suffix(".default")?;
    let padded = |mode: &str| (op!(pad), args![given.get("self"), given.get("padding"), mode]);
    let (entry, args): (Entry, Args) = match name {
        "_softmax" | "_safe_softmax" => (op!(softmax), given.all("self dim")),
        "_log_softmax" => (op!(log_softmax), given.all("self dim")),
        "log_sigmoid_forward" => (op!(logsigmoid), given.all("self")),
        "hardswish_" | "hardsigmoid_" | "silu_" | "mish_" => {
            let function = Entry::find(Namespace::FUNCTIONAL, name.trim_end_matches('_'))?;
            (function, args![given.get("self"); inplace = true])
        }
        "_prelu_kernel" => return Some(prelu(cx, given)),
        "native_dropout" => (op!(dropout), given.all("input p train")),
        "native_group_norm" => (op!(group_norm), given.all("input group weight bias eps")),
        "native_batch_norm" | "_native_batch_norm_legit" => (
            Entry::find(Namespace::FUNCTIONAL, "batch_norm")?,
            given.all("input running_mean running_var weight bias training momentum eps"),
        ),
        "_index_put_impl_" => {
            let mut args = given.all("self indices values");
            args.positional.push(given.or("accumulate", false));
            return Some(invoke(cx, "aten.index_put_.default", &args));
        }
        "nll_loss_forward" | "nll_loss2d_forward" => {
            let args = given.all("self target weight reduction ignore_index");
            return Some(invoke(cx, "aten.nll_loss_nd.default", &args));
        }
        "reflection_pad1d" | "reflection_pad2d" | "reflection_pad3d" => padded("reflect"),
        "replication_pad1d" | "replication_pad2d" | "replication_pad3d" => padded("replicate"),
        "upsample_linear1d" => resampling(given, "linear")?,
        "upsample_trilinear3d" => resampling(given, "trilinear")?,
        "_upsample_bilinear2d_aa" => resampling(given, "bilinear")?,
        "_upsample_bicubic2d_aa" => resampling(given, "bicubic")?,
        "_upsample_nearest_exact1d" | "_upsample_nearest_exact2d" | "_upsample_nearest_exact3d" => {
            resampling(given, "nearest-exact")?
        }
        "adaptive_max_pool2d" | "adaptive_max_pool3d" => (
            Entry::find(Namespace::FUNCTIONAL, name)?,
            args![given.get("self"), given.get("output_size"); return_indices = true],
        ),
        "_scaled_dot_product_flash_attention_for_cpu" => attention(given, "attn_mask"),
        "_scaled_dot_product_flash_attention"
        | "_scaled_dot_product_efficient_attention"
        | "_scaled_dot_product_cudnn_attention" => attention(given, "attn_bias"),
        "_softmax_backward_data" => return Some(softmax_backward(cx, given)),
        "_log_softmax_backward_data" => return Some(log_softmax_backward(cx, given)),
        "select_backward" => return Some(scattered(cx, op!(select_scatter), given, "dim index")),
        "slice_backward" => {
            return Some(scattered(cx, op!(slice_scatter), given, "dim start end step"));
        }
        _ => return None,
    };
    Some(cx.invoke(entry, args))
}

fn attention(given: Given, mask: &str) -> (Entry, Args) {
    let heads = |name| given.get(name).as_tensor().and_then(|it| it.shape().get(1).copied());
    let args = args![given.get("query"), given.get("key"), given.get("value"), given.get(mask);
        is_causal = given.or("is_causal", false),
        scale = given.get("scale"),
        enable_gqa = heads("query") != heads("key")];
    (op!(scaled_dot_product_attention), args)
}

/// The engine's records have the 2-D modes without antialiasing under ATen's own names.
fn resampling(given: Given, mode: &str) -> Option<(Entry, Args)> {
    let scales = ["scales", "scales_d", "scales_h", "scales_w"].map(|name| given.get(name));
    let scales = Vec::from_iter(scales.into_iter().filter(|scale| scale.as_scalar().is_some()));
    let (size, scales) = if scales.is_empty() {
        (given.get("output_size"), None)
    } else {
        (Value::None, Some(scales))
    };
    let args = args![given.get("self"), size, scales, mode;
        align_corners = given.get("align_corners"),
        antialias = mode.starts_with("bi")];
    Some((Entry::find(Namespace::FUNCTIONAL, "interpolate")?, args))
}

/// ATen has shaped the weight for broadcasting by now.
fn prelu(cx: &mut Context, given: Given) -> Result<Value> {
    let weight = cx.invoke_tensor(op!(flatten), args![given.get("weight")])?;
    cx.invoke(op!(prelu), args![given.get("self"), weight])
}

fn softmax_backward(cx: &mut Context, given: Given) -> Result<Value> {
    let (grad, result) = (given.get("grad_output"), given.get("output"));
    let weighted = cx.invoke(op!(mul), args![grad, &result])?;
    let total = cx.invoke(op!(sum), args![&weighted, given.get("dim"), true])?;
    cx.invoke(op!(addcmul), args![weighted, result, total; value = -1])
}

fn log_softmax_backward(cx: &mut Context, given: Given) -> Result<Value> {
    let grad = given.get("grad_output");
    let total = cx.invoke(op!(sum), args![&grad, given.get("dim"), true])?;
    let probabilities = cx.invoke(op!(exp), given.all("output"))?;
    cx.invoke(op!(addcmul), args![grad, probabilities, total; value = -1])
}

/// Puts a gradient into zeros of the input's shape.
fn scattered(cx: &mut Context, scatter: Entry, given: Given, place: &str) -> Result<Value> {
    let grad = given.get("grad_output");
    let dtype = grad.as_tensor().map(Tensor::dtype);
    let zeros = args![given.get("input_sizes"), Scalar::Int(0); dtype = dtype];
    let mut args = args![cx.invoke(op!(full), zeros)?, grad];
    args.positional.extend(given.all(place).positional);
    cx.invoke(scatter, args)
}

//! `torch.autocast`: which ops get their float operands in another dtype.

use crate::error::bail;
use crate::{Args, Context, DType, Device, Entry, Result, Tensor, Value, args, op};

/// Each list is of names with spaces between them.
struct Policy {
    lowered: &'static str,
    widened: &'static str,
    /// These get the widest dtype among their operands.
    promoted: &'static str,
    refused: &'static str,
}

const EVERYWHERE: Policy = Policy {
    lowered: "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d prelu addmm matmul \
        mm linear addbmm baddbmm bmm scaled_dot_product_attention",
    widened: "prod nll_loss cross_entropy kl_div l1_loss smooth_l1_loss huber_loss mse_loss cdist \
        binary_cross_entropy_with_logits",
    promoted: "",
    refused: "",
};

const CPU: Policy = Policy {
    lowered: "",
    widened: "avg_pool3d adaptive_avg_pool3d max_pool3d adaptive_max_pool3d max_unpool2d binary_cross_entropy \
        grid_sample polar quantile trace view_as_complex",
    promoted: "cat stack index_copy",
    refused: "",
};

const CUDA: Policy = Policy {
    lowered: "addmv addr einsum mv convolution",
    widened: "acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow softplus \
        layer_norm rms_norm group_norm cosine_similarity dist logsumexp interpolate softmax log_softmax \
        cumprod cumsum vector_norm norm normalize sum",
    promoted: "addcdiv addcmul atan2 bilinear cross dot vdot grid_sample index_put tensordot scatter_add",
    refused: "binary_cross_entropy",
};

/// Where the state of autocast for `device` is kept, if it has any.
fn slot(device: Device) -> Option<usize> {
    [device.is_host(), device.is_cuda()].iter().position(|&is| is)
}

fn pads_with_edges(args: &Args) -> bool {
    args.values()
        .any(|value| matches!(value, Value::Str(mode) if mode == "reflect" || mode == "replicate"))
}

impl Context {
    /// The dtype that autocast lowers to on `device`; `None` while it is off there.
    pub fn autocast_dtype(&self, device: Device) -> Option<DType> {
        self.globals.autocast[slot(device)?]
    }

    /// `None` turns it off.
    pub fn set_autocast_dtype(&mut self, device: Device, dtype: Option<DType>) -> Result<()> {
        let Some(slot) = slot(device) else { bail!(Unsupported, "autocast on {}", device.kind()) };
        self.globals.autocast[slot] = dtype;
        Ok(())
    }

    /// Sets whether autocast keeps its copies of weights, which at first it does not.
    pub fn set_autocast_caching(&mut self, is_on: bool) {
        self.globals.lowered_weights.is_on = is_on;
    }

    /// As `torch.clear_autocast_cache`.
    pub fn clear_autocast_cache(&mut self) {
        self.globals.lowered_weights.copies.clear();
    }

    /// The arguments that `entry` gets under autocast. In-place and `out=` forms are left alone.
    pub fn autocast(&mut self, entry: Entry, mut args: Args) -> Result<Args> {
        let is_exempt = |(name, value): &(String, Value)| {
            (name == "out" || name == "dtype") && !matches!(value, Value::None)
        };
        if self.globals.autocast == [None; 2]
            || entry.is_in_place()
            || args.keywords.iter().any(is_exempt)
        {
            return Ok(args);
        }
        let operands = args.tensors();
        operands.iter().try_for_each(|tensor| self.touch(tensor))?;
        let device = operands
            .iter()
            .map(|tensor| tensor.device())
            .find(|device| !device.is_host())
            .unwrap_or(Device::CPU);
        let Some(low) = self.autocast_dtype(device) else { return Ok(args) };

        let own = if device.is_host() { &CPU } else { &CUDA };
        let is_among = |list: fn(&Policy) -> &str| {
            [&EVERYWHERE, own]
                .into_iter()
                .flat_map(|policy| list(policy).split(' '))
                .any(|name| name == entry.recorded_name())
        };
        let has_wide = operands.iter().any(|tensor| tensor.dtype() == DType::Float32);
        let dtype = match () {
            _ if is_among(|policy| policy.refused) => {
                bail!(Runtime, "{entry} is unsafe under autocast; use its form with logits")
            }
            _ if is_among(|policy| policy.lowered) => low,
            _ if is_among(|policy| policy.widened) => DType::Float32,
            _ if device.is_host() && entry.recorded_name() == "pad" && pads_with_edges(&args) => {
                DType::Float32
            }
            _ if is_among(|policy| policy.promoted) && has_wide => DType::Float32,
            // On the CPU these are lowered only in the products that they may be made of.
            _ if device.is_host() && ["einsum", "tensordot"].contains(&entry.recorded_name()) => {
                bail!(Unsupported, "{entry} under autocast on the CPU")
            }
            _ => return Ok(args),
        };
        args.values_mut().try_for_each(|value| self.convert(value, dtype))?;
        Ok(args)
    }

    fn convert(&mut self, value: &mut Value, dtype: DType) -> Result<()> {
        match value {
            Value::Tensor(tensor)
                if tensor.dtype().is_half() || tensor.dtype() == DType::Float32 =>
            {
                *tensor = self.converted(tensor, dtype)?;
            }
            Value::List(items) | Value::Tuple(items) => {
                items.iter_mut().try_for_each(|item| self.convert(item, dtype))?
            }
            _ => {}
        }
        Ok(())
    }

    fn converted(&mut self, tensor: &Tensor, dtype: DType) -> Result<Tensor> {
        let is_weight = tensor.dtype() == DType::Float32
            && tensor.requires_grad()
            && tensor.grad_fn().is_none()
            && tensor.state().base.is_none();
        if !(self.globals.lowered_weights.is_on && is_weight && dtype.is_half()) {
            return self.invoke_tensor(op!(to), args![tensor, dtype]);
        }
        if let Some(copy) = self.globals.lowered_weights.copies.get(&tensor.serial()) {
            return Ok(copy.clone());
        }
        // The copy may serve again after gradients have been turned on.
        let grad_was_enabled = std::mem::replace(&mut self.globals.grad_enabled, true);
        let copy = self.invoke_tensor(op!(to), args![tensor, dtype]);
        self.globals.grad_enabled = grad_was_enabled;
        let copy = copy?;
        self.globals.lowered_weights.copies.insert(tensor.serial(), copy.clone());
        Ok(copy)
    }
}

//! `torch.autocast`: converting the float operands of an op, as its record says.

use crate::error::{bail, error};
use crate::op::{Call, Cast};
use crate::{Args, Context, DType, Device, Result, Tensor, Value, args, op};

/// Where the state of autocast for `device` is kept, if it has any.
fn slot(device: Device) -> Option<usize> {
    [device.is_host(), device.is_cuda()].iter().position(|&is| is)
}

/// The dtype that [`Cast::Promote`] converts to.
fn widest(call: &Call, low: DType) -> Result<DType> {
    for (name, operand) in call.operands() {
        match operand.dtype() {
            dtype if dtype == low || !is_eligible(operand, call.device) => {}
            DType::Float32 => return Ok(DType::Float32),
            dtype => bail!(
                Runtime,
                "under autocast to {low}, `{name}` of {} cannot be {dtype}",
                call.entry
            ),
        }
    }
    Ok(low)
}

/// Autocast leaves doubles alone, and a number on the CPU beside another device's tensors.
fn is_eligible(tensor: &Tensor, device: Device) -> bool {
    tensor.dtype().is_float()
        && tensor.dtype() != DType::Float64
        && slot(tensor.device()) == slot(device)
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

    pub(crate) fn is_autocasting(&self) -> bool {
        self.globals.autocast != [None; 2]
    }

    /// Converts the operands, and has `run` carry out the call. In-place and `out=` forms are exempt.
    pub(crate) fn with_autocast(
        &mut self,
        call: &Call,
        mut args: Args,
        run: impl FnOnce(&mut Self, Args) -> Result<Value>,
    ) -> Result<Value> {
        let Some(low) = self.autocast_dtype(call.device).filter(|_| call.targets().is_empty())
        else {
            return self.without_autocast(|cx| run(cx, args));
        };
        let op = call.entry.op;
        let mut cast = if call.device.is_host() { op.autocast_cpu } else { op.autocast_cuda };
        while let Cast::By(decide) = cast {
            cast = decide(call);
        }
        let dtype = match cast {
            Cast::Steps => return run(self, args),
            Cast::Refuse(advice) => {
                return Err(
                    error!(Runtime, "{} is unsafe under autocast", call.entry).with_hint(advice)
                );
            }
            Cast::Lower => Some(low),
            Cast::Float32 => call.optional::<DType>("dtype").is_none().then_some(DType::Float32),
            Cast::Promote => Some(widest(call, low)?),
            Cast::None | Cast::By(_) => None,
        };
        self.without_autocast(|cx| {
            if let Some(dtype) = dtype {
                args.values_mut().try_for_each(|value| cx.convert(value, dtype, call.device))?;
            }
            run(cx, args)
        })
    }

    /// Turns autocast off while `run` lasts.
    pub(crate) fn without_autocast<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::take(&mut self.globals.autocast);
        run(&mut scopeguard::guard(self, |cx| cx.globals.autocast = before))
    }

    fn convert(&mut self, value: &mut Value, dtype: DType, device: Device) -> Result<()> {
        match value {
            Value::Tensor(tensor) if is_eligible(tensor, device) && tensor.dtype() != dtype => {
                *tensor = self.converted(tensor, dtype)?;
            }
            Value::List(items) | Value::Tuple(items) => {
                items.iter_mut().try_for_each(|item| self.convert(item, dtype, device))?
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

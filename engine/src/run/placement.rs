//! Which device a call runs on, and which mixtures of devices it takes.

use crate::error::bail;
use crate::op::{Call, HostOperands};
use crate::{Device, Result, Tensor};

/// `call.device` is the default device so far. Also gives [`Call::is_all_on_device`].
pub(super) fn device_of(call: &Call) -> (Device, bool) {
    if let Some(asked) = call.optional::<Device>("device") {
        return (asked.meant_beside(call.device).resolved(), false);
    }
    if call.device == Device::CPU && is_all_on(call, Device::CPU) {
        return (Device::CPU, true);
    }
    (device_of_operands(call), false)
}

#[inline(never)]
fn device_of_operands(call: &Call) -> Device {
    let operands = call.operands();
    let devices = || operands.iter().map(|(_, tensor)| tensor.device());
    let accelerator = match call.entry.op.host_operands {
        HostOperands::None | HostOperands::Scalars => devices().find(|device| !device.is_host()),
        HostOperands::Indices | HostOperands::Any => None,
    };
    let measured = || devices().find(|device| device.is_measured() && !call.is_in_place());
    accelerator
        .or_else(measured)
        .or(devices().next())
        .or(call.target().map(Tensor::device))
        .unwrap_or(call.device)
}

pub(super) fn check(call: &Call) -> Result<()> {
    let allowed = call.entry.op.host_operands;
    if call.is_all_on_device
        || allowed == HostOperands::Any
        || is_all_on(call, call.device)
        || call.optional::<Device>("device").is_some()
    {
        return Ok(());
    }
    for (name, tensor) in call.operands_and_out() {
        let is_target = call.target().is_some_and(|target| target.is(tensor));
        let fits = match allowed {
            _ if tensor.device() == call.device => true,
            // Real PyTorch has its own say on what is on its CPU.
            _ if call.device.is_measured() && tensor.device().is_host() => true,
            _ if !tensor.device().is_host() => false,
            HostOperands::Scalars => {
                (tensor.rank() == 0 && !is_target)
                    || (!call.device.is_meta() && call.rule(|rules| &rules.host_operands)?)
            }
            HostOperands::Indices => true,
            HostOperands::None | HostOperands::Any => false,
        };
        // PyTorch lets many such mixtures pass, and gives garbage.
        let has_meta = call.device.is_meta() || tensor.device().is_meta();
        let is_checked = allowed == HostOperands::Scalars || name == "tensors";
        if !fits && has_meta && (!is_checked || call.target().is_some()) {
            bail!(Unsupported, "{} of tensors on meta and on another device", call.entry);
        }
        if !fits {
            bail!(
                Runtime,
                "{} runs on {}, but `{name}` is on {}",
                call.entry,
                call.device,
                tensor.device()
            );
        }
    }
    Ok(())
}

/// The usual case, which needs none of the rules above.
fn is_all_on(call: &Call, device: Device) -> bool {
    let mut is_on = true;
    for value in &call.values {
        value.each_tensor(&mut |tensor| is_on &= tensor.device() == device);
    }
    is_on
}

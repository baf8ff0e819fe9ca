//! The state that PyTorch keeps for the whole process.

use std::collections::HashMap;

use crate::{DType, Device, Generator, Settings, Tensor};

/// A column of a comparison changes a copy of it.
#[derive(Clone)]
pub(crate) struct Globals {
    pub settings: Settings,
    pub default_device: Device,
    /// In a column that runs code as it was written: the device that plays every accelerator.
    pub accelerator: Option<Device>,
    pub generator: Generator,
    pub grad_enabled: bool,
    pub inference_mode: bool,
    /// The dtype that autocast lowers to on the CPU and on cuda, where it is on.
    pub autocast: [Option<DType>; 2],
    pub lowered_weights: WeightCache,
}

/// The 16-bit copies of weights, which autocast makes only once. So they miss later writes.
#[derive(Clone, Default)]
pub(crate) struct WeightCache {
    pub is_on: bool,
    /// By the serial of the weight.
    pub copies: HashMap<u64, Tensor>,
}

impl Globals {
    /// Whether ops leave autograd nodes. In inference mode not even `enable_grad` makes them.
    pub(crate) fn records_graph(&self) -> bool {
        self.grad_enabled && !self.inference_mode
    }

    /// Where the code's ops and tensors on `device` really are.
    pub(crate) fn placed(&self, device: Device) -> Device {
        match self.accelerator {
            Some(column) if device.is_accelerator() => device.played_by(column),
            _ => device,
        }
    }
}

/// As after `torch.manual_seed(0)`, so that every run is repeatable.
impl Default for Globals {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            default_device: Device::CPU,
            accelerator: None,
            generator: Generator::new(0),
            grad_enabled: true,
            inference_mode: false,
            autocast: [None; 2],
            lowered_weights: WeightCache::default(),
        }
    }
}

//! `torch.cuda`.

use tsr_engine::{Device, ResultSource};

use crate::error::Result;
use crate::eval::{Accelerator, Interpreter};
use crate::value::{Bound, Module, Native, Value};

pub(super) static CUDA: Module = Module {
    functions: FUNCTIONS,
    values: |_| vec![("amp", Value::Module(&AMP))],
    ..Module::new("torch.cuda", "The cuda device.")
};

static AMP: Module = Module {
    source: &[include_str!("../../library/torch/cuda_amp.py")],
    ..Module::new("torch.cuda.amp", "The older names of torch.amp.")
};

static FUNCTIONS: &[Native] = &[
    Native::new("is_available", "", |this, _| {
        let is_available = device_count(this)? > 0;
        Ok(this.answer_guard(Accelerator::Cuda, is_available).into())
    })
    .help(
        "Returns True if there is a GPU, or if cuda is one of the devices to compare or the \
         default.",
    ),
    Native::new("device_count", "", |this, _| Ok(device_count(this)?.into()))
        .help("The number of GPUs; 1 for the model."),
    Native::new("current_device", "", |_, _| Ok(Value::Int(0))).help("The GPU that 'cuda' means."),
    Native::new("manual_seed", "seed", seed)
        .help("The same as torch.manual_seed, since every device shares one generator."),
    Native::new("manual_seed_all", "seed", seed).help("The same as manual_seed."),
    Native::new("empty_cache", "", |_, _| Ok(Value::None))
        .help("Does nothing: tsr caches no memory."),
    Native::new("synchronize", "device='cuda'", |this, args| {
        let device = this.call(
            &Value::Class("torch.device"),
            [args.some("device").cloned().unwrap_or("cuda".into())],
        )?;
        let device = this.str(&device)?.parse()?;
        Ok(this.engine.synchronize(device)?.into())
    })
    .help("Waits until the GPU has finished its work."),
];

/// Where cuda is not in use, the CPU's draws must go on undisturbed.
fn seed(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    if device_count(this)? > 0 {
        super::generator::manual_seed(this, args)?;
    }
    Ok(Value::None)
}

fn device_count(this: &Interpreter) -> Result<usize> {
    let default = this.engine.default_device();
    let is_asked_for = this.is_asked_for(Accelerator::Cuda);
    if default.is_measured() {
        let opens = |index: &u8| {
            let device = format!("cuda:{index}").parse::<Device>();
            device.and_then(|device| this.engine.open(device.meant_beside(default))).is_ok()
        };
        return Ok((0..=u8::MAX).take_while(opens).count().max(is_asked_for.into()));
    }
    let devices: Vec<Device> =
        (0..=u8::MAX).map(|index| format!("cuda:{index}").parse()).collect::<Result<_, _>>()?;
    let is_real = |device: &&Device| device.source(this.engine.settings()) == ResultSource::Native;
    Ok(devices.iter().take_while(is_real).count().max(is_asked_for.into()))
}

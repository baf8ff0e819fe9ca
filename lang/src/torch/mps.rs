//! `torch.mps`.

use crate::eval::Accelerator;
use crate::value::{Module, Native, Value};

pub(super) static MPS: Module =
    Module { functions: FUNCTIONS, ..Module::new("torch.mps", "The mps device.") };

static FUNCTIONS: &[Native] = &[
    Native::new("is_available", "", |this, _| {
        let is_available = this.is_asked_for(Accelerator::Mps);
        Ok(this.answer_guard(Accelerator::Mps, is_available).into())
    })
    .help("Returns True if mps is one of the devices to compare, or the default."),
    Native::new("empty_cache", "", |_, _| Ok(Value::None))
        .help("Does nothing: tsr caches no memory."),
    Native::new("synchronize", "", |_, _| Ok(Value::None))
        .help("Does nothing: each op on mps has ended when it returns."),
];

//! The kernels on an NVIDIA GPU.
//!
//! The driver and NVRTC are loaded at run time, so the same binary starts where there are none.
//! Each kernel is compiled for its dtypes and for the device at hand when it is first needed.

mod compile;
mod driver;
mod expressions;
mod families;
mod index;
mod job;
mod map;
mod nvrtc;
mod reduce;
mod rows;
mod scan;
mod search;
mod setup;
mod window;

pub(crate) use driver::Memory;
pub use driver::{Gpu, Installation};
pub(crate) use families::run;
pub use nvrtc::Nvrtc;
pub use setup::Setup;

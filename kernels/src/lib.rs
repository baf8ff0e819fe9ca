//! Loops over strided buffers.
//!
//! A [`Kernel`] is plain data that describes one loop, down to the order of its additions. An
//! [`Executor`] carries it out. Nothing here knows about tensors or about PyTorch's rules: every
//! choice has been made by the caller.
//!
//! This crate is a part of `tsr-engine`, and its interface changes with it. The exceptions are the
//! dtypes, layouts and scalars, which the engine exports as its own.

pub mod budget;
mod buffer;
mod coarse;
pub mod cpu;
pub mod cuda;
#[warn(missing_docs)]
mod dtype;
mod element;
mod executor;
mod float8;
#[warn(missing_docs)]
mod layout;
pub mod memory;
#[warn(missing_docs)]
mod scalar;
mod spec;

pub use buffer::{Buffer, Loader};
pub use dtype::{Category, DType};
pub use executor::{Executor, Operand, Target, Written};
pub use layout::{Dims, Layout};
pub use libm::lgamma;
pub use num_complex::Complex64;
pub use scalar::Scalar;
pub use spec::*;

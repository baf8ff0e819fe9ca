//! An eager tensor engine that follows PyTorch's rules, models its backends, and knows which
//! elements nobody wrote.
//!
//! Ops are called by their PyTorch names on a [`Context`]:
//!
//! ```
//! use tsr_engine::{Column, Context, Tolerance, args};
//!
//! let mut cx = Context::new();
//! let x = cx.tensor("arange", args![2.0])?;
//!
//! let columns = Column::parse_list("cpu,xla")?;
//! let grown = cx.compare(&columns, Tolerance::EXACT, |cx| cx.call("resize_", args![&x, 4]))?;
//! assert_eq!(grown.agree(), Some(true));
//!
//! cx.call("resize_", args![&x, 4])?;
//! assert_eq!(x.to_string(), "tensor([0., 1.,  ?,  ?])");
//! # Ok::<(), tsr_engine::Error>(())
//! ```

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod autograd;
mod backward;
mod compare;
mod device;
mod diagnose;
mod drawable;
mod dtypes;
mod encoding;
mod error;
mod findings;
mod globals;
mod history;
mod layout;
mod limits;
mod names;
mod numerals;
mod op;
mod ops;
mod place;
mod print;
mod random;
mod remarks;
mod run;
mod statistics;
mod tensor;
mod tolerance;
mod uncertainty;
mod value;
#[doc(hidden)]
pub mod watch;

pub use autograd::Callback;
#[doc(hidden)]
pub use autograd::{GradFn, GraphRef, HookHandle, Moment, WeakGradFn};
pub use backward::{Host, Pass};
pub use compare::{
    Arrangement, Aspect, Cause, ColumnMode, Columns, Comparison, Diagnosis, Difference, Divergence,
    Drift, DriftStep, Estimate, LayerDrift, Mismatch, Outcome, Recording, Run, SideEffect,
    SideEffectKind, Step, Variation,
};
pub use device::{
    AccumulateTable, Citation, Column, Device, Evidence, GpuSummary, Hardware, Project, Release,
    ReleaseVersion, ResultSource, RuleId, Settings,
};
pub use diagnose::Case;
pub use error::{Error, ErrorKind, Result};
pub use findings::{Finding, FindingKind, Findings, UserWarning};
pub use history::{Chain, Effect, Event, LastWrite, OperandSnapshot, Trace};
pub use layout::{MemoryFormat, Tuple};
pub use limits::{check_memory, poll_memory, set_garbage_collector, set_memory_limit};
pub use op::{Args, Callee, Entry, HiddenCopy, Key, Namespace, Notation, Overload};
pub use place::{Anchor, Calls, Place};
pub use print::{Piece, PieceKind, PrintOptions};
pub use random::Generator;
pub use remarks::{Accumulation, Remarks};
pub use run::Context;
pub use run::external::worker::Lendable;
pub use run::external::{FALLBACK_HINT, worker};
pub use statistics::Statistics;
pub use tensor::marks::{Mark, MarkKind, Origin};
pub use tensor::storage::Storage;
pub use tensor::{Summary, Tensor};
pub use tolerance::Tolerance;
#[doc(hidden)]
pub use tsr_kernels::Loader;
pub use tsr_kernels::cpu::Capability as CpuCapability;
pub use tsr_kernels::{Category, Complex64, DType, Dims, Layout, Scalar};
pub use uncertainty::{Trial, Uncertainty, UncertaintyKind};
pub use value::Value;

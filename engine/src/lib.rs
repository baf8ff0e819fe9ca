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

mod autocast;
mod autograd;
mod compare;
mod context;
mod device;
mod drawable;
mod dtypes;
mod encoding;
mod error;
mod findings;
mod garbage;
mod history;
mod layout;
mod limits;
mod marks;
mod measured;
mod names;
mod op;
mod ops;
mod print;
mod random;
mod remarks;
mod run;
mod statistics;
mod storage;
mod tensor;
mod uncertainty;
mod value;

#[doc(hidden)]
pub use autograd::GraphRef;
pub use autograd::{Callback, Host, Pass};
pub use compare::{
    Arrangement, Aspect, Callee, Case, Cause, Comparison, Diagnosis, Difference, Divergence,
    Estimate, Mismatch, Outcome, Recording, Run, SideEffect, SideEffectKind, Step, Tolerance,
    Variation,
};
pub use context::{Context, Place};
pub use device::{
    AccumulateTable, Citation, Column, Device, Evidence, GpuSummary, Hardware, Project, Release,
    ReleaseVersion, ResultSource, RuleId, Settings,
};
pub use error::{Error, ErrorKind, Result};
pub use findings::{Finding, FindingKind};
pub use history::{Chain, Effect, Event, HiddenCopy, LastWrite, OperandSnapshot, Trace};
pub use layout::{MemoryFormat, Tuple};
pub use limits::{check_memory, poll_memory, set_garbage_collector, set_memory_limit};
pub use marks::{Mark, MarkKind, Origin};
pub use measured::worker::Lendable;
pub use measured::{FALLBACK_HINT, worker};
pub use op::{Args, Entry, Key, Namespace, Notation};
pub use print::{Piece, PieceKind, PrintOptions};
pub use random::Generator;
pub use remarks::{Accumulation, Remarks};
pub use statistics::Statistics;
pub use storage::Storage;
pub use tensor::{Summary, Tensor};
#[doc(hidden)]
pub use tsr_kernels::Loader;
pub use tsr_kernels::{Category, Complex64, DType, Dims, Layout, Scalar};
pub use uncertainty::{Trial, Uncertainty, UncertaintyKind};
pub use value::Value;

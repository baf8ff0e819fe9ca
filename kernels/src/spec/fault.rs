use crate::DType;

/// Why a kernel stopped. Its output may be partly written.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error("cannot allocate {bytes} bytes: the limit is {} MiB, and {} MiB are in use", limit >> 20, used >> 20)]
    OverBudget { bytes: usize, used: usize, limit: usize },
    #[error("the session has used up its {} MiB of memory", limit >> 20)]
    BudgetSpent { limit: usize },
    #[error("interrupted")]
    Cancelled,
    #[error("an integer is divided by zero")]
    DivisionByZero,
    #[error("{value} does not fit in {dtype}")]
    DoesNotFit { value: f64, dtype: DType },
    #[error("index {index} is out of range for dim {dim}, which has size {size}")]
    IndexOutOfRange { index: i64, dim: usize, size: usize },
    #[error("this kernel cannot compute in {0}")]
    WrongDomain(DType),
    /// Names what the GPU's kernels lack.
    #[error("no CUDA kernel for {0}")]
    NoKernel(&'static str),
    /// Why a [`Loader`](crate::Loader) could not give a buffer's bytes.
    #[error("{0}")]
    Unreadable(String),
    /// An error of the driver or of NVRTC.
    #[error("{0}")]
    Gpu(String),
}

use crate::{Category, DType, dtypes};

/// One of PyTorch's declared tables of accumulate types (`at::acc_type`). A kernel is free to
/// use something else, and many do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccumulateTable {
    device: &'static str,
    /// What float32 and float64 map to.
    wide_floats: [DType; 2],
}

impl AccumulateTable {
    /// From `torch/headeronly/core/AccumulateType.h` of PyTorch 2.16.
    pub const ALL: &[Self] = &[
        Self { device: "cpu", wide_floats: [DType::Float64, DType::Float64] },
        Self { device: "cuda", wide_floats: [DType::Float32, DType::Float64] },
        Self { device: "mps", wide_floats: [DType::Float32, DType::Float32] },
        Self { device: "xpu", wide_floats: [DType::Float32, DType::Float64] },
    ];

    /// The table of a kind of device, if PyTorch declares one.
    pub fn of(device: &str) -> Option<Self> {
        let device = if device == "rocm" { "cuda" } else { device };
        Self::ALL.iter().copied().find(|table| table.device == device)
    }

    /// The kind of device that declares it, such as `cuda`.
    pub fn device(self) -> &'static str {
        self.device
    }

    /// `None` where the table has no entry.
    pub fn get(self, dtype: DType) -> Option<DType> {
        match (dtype, dtype.category()) {
            (DType::BComplex32, _) => None,
            _ if dtype.is_storage_only() => None,
            (DType::Float32, _) => Some(self.wide_floats[0]),
            (DType::Float64, _) => Some(self.wide_floats[1]),
            (_, Category::Complex) => self.get(dtype.to_real()).map(DType::to_complex),
            (_, Category::Integer) => Some(DType::Int64),
            _ => Some(dtypes::opmath(dtype)),
        }
    }
}

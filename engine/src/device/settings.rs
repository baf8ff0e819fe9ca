use crate::error::{bail, error};
use crate::{DType, Result};

/// Switches that change what ops do, for a session or for one column of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The float dtype to accumulate in; `None` leaves it to the device.
    pub accumulate: Option<DType>,
    /// As `torch.set_default_dtype`.
    pub default_dtype: DType,
    /// Whether a NaN in the backward pass is an error.
    pub detect_anomaly: bool,
    /// As `torch.use_deterministic_algorithms`.
    pub deterministic: bool,
    /// Whether real PyTorch computes the ops that tsr lacks.
    pub fallback: bool,
    /// Whether deterministic mode fills new memory, with NaN or the greatest integer.
    pub fill_uninitialized_memory: bool,
    /// Whether ops look for probable bugs. See
    /// [`Context::take_findings`](crate::Context::take_findings).
    pub findings: bool,
    /// If false, copies are contiguous, as before PyTorch 1.5.
    pub memory_format_propagation: bool,
    /// Whether `cuda` is modelled on the CPU even if there is a GPU.
    pub model: bool,
    /// Whether `interpolate` rounds its output size instead of flooring it.
    pub round_with_scale_factor: bool,
    /// Allows or forbids TF32 in convolutions and matrix products; `None` leaves it to the next
    /// two.
    pub tf32: Option<bool>,
    /// As `torch.backends.cudnn.allow_tf32`; `None` is the device's default.
    pub tf32_convolution: Option<bool>,
    /// As `torch.backends.cuda.matmul.allow_tf32`; `None` is the device's default.
    pub tf32_matmul: Option<bool>,
    /// Whether deterministic mode lets the ops run that it cannot make deterministic. Only
    /// `torch.use_deterministic_algorithms` sets it.
    pub warn_only: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            accumulate: None,
            default_dtype: DType::Float32,
            detect_anomaly: false,
            deterministic: false,
            fallback: false,
            fill_uninitialized_memory: true,
            findings: true,
            memory_format_propagation: true,
            model: false,
            round_with_scale_factor: false,
            tf32: None,
            tf32_convolution: None,
            tf32_matmul: None,
            warn_only: false,
        }
    }
}

impl Settings {
    /// Each setting's name, value and meaning.
    pub fn list(&self) -> Vec<(&'static str, &'static str, &'static str)> {
        let flag = |on: bool| if on { "True" } else { "False" };
        vec![
            (
                "accumulate",
                self.accumulate.map_or("None", DType::name),
                "the float dtype to accumulate in; None: the device's",
            ),
            ("default_dtype", self.default_dtype.name(), "torch.set_default_dtype"),
            ("detect_anomaly", flag(self.detect_anomaly), "a NaN in the backward pass is an error"),
            ("deterministic", flag(self.deterministic), "torch.use_deterministic_algorithms"),
            ("fallback", flag(self.fallback), "real PyTorch computes the ops that tsr lacks"),
            (
                "fill_uninitialized_memory",
                flag(self.fill_uninitialized_memory),
                "whether deterministic mode fills new memory",
            ),
            ("findings", flag(self.findings), "whether ops look for probable bugs, and warn"),
            (
                "memory_format_propagation",
                flag(self.memory_format_propagation),
                "False: copies are contiguous, as before PyTorch 1.5",
            ),
            ("model", flag(self.model), "cuda is modelled on the CPU even if there is a GPU"),
            (
                "round_with_scale_factor",
                flag(self.round_with_scale_factor),
                "interpolate rounds its output size instead of flooring it",
            ),
            (
                "tf32",
                self.tf32.map_or("None", flag),
                "TF32 in convolutions and matmuls; None: the device's default",
            ),
            (
                "tf32_convolution",
                self.tf32_convolution.map_or("None", flag),
                "torch.backends.cudnn.allow_tf32, where tf32 is None",
            ),
            (
                "tf32_matmul",
                self.tf32_matmul.map_or("None", flag),
                "torch.backends.cuda.matmul.allow_tf32, where tf32 is None",
            ),
        ]
    }

    /// Sets one from text, such as `True`, `float16` or `torch.float16`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let flag = || match value {
            "True" | "true" => Ok(true),
            "False" | "false" => Ok(false),
            _ => bail!(Value, "`{name}` is True or False, not `{value}`"),
        };
        let optional_flag = || (value != "None").then(flag).transpose();
        let float = || float_named(name, value);
        match (name, value) {
            ("accumulate", "None") => self.accumulate = None,
            ("accumulate", _) => self.accumulate = Some(float()?),
            ("default_dtype", _) => self.default_dtype = float()?,
            ("detect_anomaly", _) => self.detect_anomaly = flag()?,
            ("deterministic", _) => self.deterministic = flag()?,
            ("fill_uninitialized_memory", _) => self.fill_uninitialized_memory = flag()?,
            ("fallback", _) => self.fallback = flag()?,
            ("findings", _) => self.findings = flag()?,
            ("memory_format_propagation", _) => self.memory_format_propagation = flag()?,
            ("model", _) => self.model = flag()?,
            ("round_with_scale_factor", _) => self.round_with_scale_factor = flag()?,
            ("tf32", _) => self.tf32 = optional_flag()?,
            ("tf32_convolution", _) => self.tf32_convolution = optional_flag()?,
            ("tf32_matmul", _) => self.tf32_matmul = optional_flag()?,
            _ => {
                let names: Vec<_> = self.list().into_iter().map(|(name, ..)| name).collect();
                bail!(Value, "there is no setting `{name}`; the settings are {}", names.join(", "));
            }
        }
        Ok(())
    }
}

/// The dtype that `value` gives for the setting `name`.
pub(super) fn float_named(name: &str, value: &str) -> Result<DType> {
    let dtype = DType::from_name(value.trim_start_matches("torch."));
    dtype.filter(|dtype| dtype.is_float() && !dtype.is_storage_only()).ok_or_else(|| {
        error!(Value, "`{name}` is float16, bfloat16, float32 or float64, not `{value}`")
    })
}

//! Devices: a name, and the rules that PyTorch's backend of that name follows.

mod accumulate;
mod backends;
mod column;
pub(crate) mod dtype_support;
mod hardware;
pub(crate) mod rules;
mod settings;
mod worker_id;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

pub use accumulate::AccumulateTable;
pub use column::Column;
pub use hardware::{GpuSummary, Hardware};
pub use rules::{Citation, Evidence, Project, Release, ReleaseVersion, RuleId};
pub use settings::Settings;
pub(crate) use worker_id::WorkerId;

use crate::error::{bail, error};
use crate::{DType, Error, ErrorKind, Result};
use rules::{Rules, Strides};

/// Where a device's results come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResultSource {
    /// Real PyTorch ran it.
    Measured,
    /// tsr's own kernels, on that hardware.
    Native,
    /// That backend's documented rules, run on the CPU.
    Model,
    /// The rules do not say what happens.
    Unknown,
}

impl ResultSource {
    /// In lower case, as a column's `.source` gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Native => "native",
            Self::Model => "model",
            Self::Unknown => "unknown",
        }
    }
}

/// Where a tensor lives, parsed from a name such as `cpu`, `cuda:1` or `torch:mps`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Device {
    /// The place of its name in [`backends::ALL`].
    backend: usize,
    /// The place of its rules there, if another backend plays it in a comparison. The code that
    /// runs on it cannot tell, so this has no part in equality.
    played_by: Option<u8>,
    index: Option<u8>,
    /// Whether its tensors have no elements. Their shapes follow the CPU's rules.
    is_meta: bool,
    /// Whose it is, if it is a device of real PyTorch.
    worker: Option<WorkerId>,
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Devices that PyTorch has and tsr does not.
const LACKING: [&str; 10] =
    ["xpu", "hip", "hpu", "ipu", "lazy", "mtia", "maia", "vulkan", "ve", "privateuseone"];

const MEASURABLE: [&str; 4] = ["cpu", "cuda", "mps", "xla"];

impl Device {
    /// tsr's own `cpu`, which is the default.
    pub const CPU: Self =
        Self { backend: 0, played_by: None, index: None, is_meta: false, worker: None };

    const META: Self = Self { is_meta: true, ..Self::CPU };

    fn identity(self) -> (usize, Option<u8>, bool, Option<WorkerId>) {
        (self.backend, self.index, self.is_meta, self.worker)
    }

    /// Whether it is `meta`, where tensors have a shape and no elements.
    pub fn is_meta(self) -> bool {
        self.is_meta
    }

    /// Whether it is neither a CPU nor `meta`.
    pub(crate) fn is_accelerator(self) -> bool {
        self.backend != Self::CPU.backend
    }

    /// One of each kind that tsr has rules for, without an index. The CPU comes first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..backends::ALL.len()).map(|backend| Self { backend, ..Self::CPU })
    }

    /// The name without the index.
    pub fn kind(self) -> &'static str {
        if self.is_meta { "meta" } else { backends::ALL[self.backend].name }
    }

    /// Whether real PyTorch runs it, as for `torch:cuda`.
    pub fn is_measured(self) -> bool {
        self.worker.is_some()
    }

    /// The device as PyTorch names it: `cuda` for `torch:cuda`.
    pub fn plain(self) -> Self {
        Self { worker: None, ..self }
    }

    pub(crate) fn worker(self) -> Option<WorkerId> {
        self.worker
    }

    pub(crate) fn in_worker(self, worker: WorkerId) -> Self {
        Self { worker: Some(worker), ..self }
    }

    /// What this name means to code whose default device is `default`. If that is real PyTorch's,
    /// so are the plain names.
    pub fn meant_beside(self, default: Self) -> Self {
        let is_pytorchs = MEASURABLE.contains(&self.kind());
        Self { worker: self.worker.or(default.worker.filter(|_| is_pytorchs)), ..self }
    }

    /// The inverse of [`Self::meant_beside`].
    pub fn named_beside(self, default: Self) -> Self {
        if self.worker == default.worker { self.plain() } else { self }
    }

    /// What it stands for, in a line.
    pub fn description(self) -> &'static str {
        self.rules().description
    }

    /// The 1 of `cuda:1`; `None` if the name has no number.
    pub fn index(self) -> Option<u8> {
        self.index
    }

    /// Whether it is a CPU, tsr's own or real PyTorch's.
    pub fn is_host(self) -> bool {
        !self.is_accelerator() && !self.is_meta
    }

    /// Whether PyTorch calls this device `cuda`, as its ROCm build does too.
    pub fn is_cuda(self) -> bool {
        matches!(self.kind(), "cuda" | "rocm")
    }

    /// Every rule of this device, with its evidence.
    pub fn citations(self) -> Vec<&'static Citation> {
        self.rules().citations()
    }

    /// Whether the two give the same answer to a question, whatever their evidence.
    pub(crate) fn agrees_with(self, other: Self, id: RuleId) -> bool {
        self.rules().agree_on(other.rules(), id)
    }

    /// Whether its tensors always report contiguous strides.
    pub fn hides_strides(self) -> bool {
        self.rules().strides.value != Some(Strides::Real)
    }

    /// The device that a tensor asked to be here ends up on: `cuda` means `cuda:0`.
    pub fn resolved(self) -> Self {
        Self { index: self.is_accelerator().then(|| self.index.unwrap_or(0)), ..self }
    }

    /// Whether subnormal numbers of `dtype` count as zero. Every op asks, so this is not cited.
    pub(crate) fn flushes(self, dtype: DType) -> bool {
        self.rules().flushed.value.is_some_and(|flushed| flushed.contains(&dtype))
    }

    pub(crate) fn rules(self) -> &'static Rules {
        &backends::ALL[self.followed().backend]
    }

    /// This name, with the rules and the hardware of `column`. Real PyTorch takes no other name.
    pub(crate) fn played_by(self, column: Self) -> Self {
        if column.is_measured() {
            return column.resolved();
        }
        Self { played_by: Some(column.backend as u8), worker: None, ..self }
    }

    /// The device whose rules it follows: itself, unless another plays it.
    pub(crate) fn followed(self) -> Self {
        match self.played_by.map(usize::from) {
            Some(backend) if backend != self.backend => Self { backend, ..Self::CPU }.resolved(),
            _ => self,
        }
    }

    pub(crate) fn has_host_rules(self) -> bool {
        !self.followed().is_accelerator()
    }

    /// `what` completes "it is not known …".
    pub(crate) fn unknown(self, what: &str) -> Error {
        error!(Unknown, "on {}, it is not known {what}", self.rules().name)
    }

    pub(crate) fn refusal(self, kind: ErrorKind, citation: &Citation) -> Error {
        Error::new(kind, format!("on {}, {}", self.rules().name, citation.says))
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, index) =
            text.split_once(':').map_or((text, None), |(kind, index)| (kind, Some(index)));
        let Some(device) = Self::all().chain([Self::META]).find(|device| device.kind() == kind)
        else {
            let is_name = !kind.is_empty()
                && kind.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it));
            if let Some(own) =
                index.filter(|own| is_name && MEASURABLE.iter().any(|it| own.starts_with(it)))
            {
                return Ok(own.parse::<Self>()?.in_worker(WorkerId::named(kind)?));
            }
            if LACKING.contains(&kind) {
                bail!(Unsupported, "the device `{text}`");
            }
            let known: Vec<_> = Self::all().map(Self::kind).collect();
            bail!(
                Runtime,
                "there is no device `{text}`; the devices are {}, and real PyTorch's torch:{}",
                known.join(", "),
                MEASURABLE.join(", torch:")
            );
        };
        let bad_index =
            || error!(Runtime, "the index in the device `{text}` must be a number from 0 to 255");
        // Rust would take `+1` and `01`, which PyTorch refuses.
        let number = |digits: &str| {
            digits
                .parse::<u8>()
                .ok()
                .filter(|number| number.to_string() == digits)
                .ok_or_else(bad_index)
        };
        Ok(Self { index: index.map(number).transpose()?, ..device })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.worker.iter().try_for_each(|worker| write!(f, "{}:", worker.name()))?;
        f.write_str(self.kind())?;
        self.index.map_or(Ok(()), |index| write!(f, ":{index}"))
    }
}

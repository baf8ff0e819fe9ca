//! Where a backend takes other dtypes than the CPU does, by PyTorch's OpInfo.
//!
//! Each line of `dtype_support.txt` names an op, perhaps with a mode, and a backend. Then come the
//! dtypes that the backend adds (`+`), refuses (`-`), or is not known to take (`?`).

use std::sync::LazyLock;

use foldhash::HashMap;

use super::rules::DTypeLists;
use crate::error::{bail, error};
use crate::op::Call;
use crate::{DType, Error, ErrorKind, Result, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    Added,
    Refused,
    Unknown,
}

struct Departure {
    mode: Option<&'static str>,
    backend: &'static str,
    dtype: DType,
    support: Support,
}

/// The lines of this backend hold for all those that OpInfo does not list.
const UNLISTED: &str = "other";

static DEPARTURES: LazyLock<HashMap<&str, Vec<Departure>>> = LazyLock::new(|| {
    let mut departures: HashMap<&str, Vec<Departure>> = HashMap::default();
    for line in include_str!("dtype_support.txt").lines().filter(|line| !line.starts_with('#')) {
        let words = Vec::from_iter(line.split(' '));
        let (key, backend) = (words[0], words[1]);
        let (op, mode) = key.split_once(':').map_or((key, None), |(op, mode)| (op, Some(mode)));
        for word in &words[2..] {
            let (sign, name) = word.split_at(1);
            let support = match sign {
                "+" => Support::Added,
                "-" => Support::Refused,
                _ => Support::Unknown,
            };
            let dtype = DType::from_name(name).expect("the table names dtypes as PyTorch does");
            departures.entry(op).or_default().push(Departure { mode, backend, dtype, support });
        }
    }
    departures
});

impl Call {
    /// `None` where the device treats `dtype` as the CPU does.
    fn dtype_support(&self, dtype: DType) -> Option<Support> {
        let op = self.entry.op.opinfo;
        let backend = match self.device.rules().dtypes.value? {
            DTypeLists::Host => return None,
            DTypeLists::OpInfo(backend) => backend,
            DTypeLists::Observed(integer_ops)
                if dtype.is_integral() && integer_ops.contains(&op) =>
            {
                return None;
            }
            DTypeLists::Observed(_) => UNLISTED,
        };
        let has_mode = |mode: &str| {
            self.values.iter().any(|it| matches!(it, Value::Str(own) if **own == *mode))
        };
        let departure = DEPARTURES.get(op)?.iter().find(|departure| {
            (departure.backend, departure.dtype) == (backend, dtype)
                && departure.mode.is_none_or(has_mode)
        })?;
        Some(departure.support)
    }

    /// Whether the device has a kernel for `dtype` that the CPU lacks.
    pub(crate) fn device_adds(&self, dtype: DType) -> bool {
        let is_added = self.dtype_support(dtype) == Some(Support::Added);
        if is_added {
            self.consult(|rules| &rules.dtypes);
        }
        is_added
    }

    /// The dtype that OpInfo goes by. Without elements, PyTorch returns before it picks a kernel.
    fn dispatched_dtype(&self) -> Option<DType> {
        if self.device.has_host_rules() || self.has_operand(|operand| operand.numel() == 0) {
            return None;
        }
        let first = self.operands().first().map(|(_, operand)| operand.dtype());
        first.or(self.optional("dtype"))
    }

    /// Refuses a dtype that the CPU takes and the device does not.
    pub(crate) fn check_device_takes(&self) -> Result<()> {
        let Some(dtype) = self.dispatched_dtype() else { return Ok(()) };
        let (op, device) = (self.entry.op.opinfo, self.device.followed());
        match self.dtype_support(dtype) {
            Some(Support::Refused) => {
                bail!(NotImplemented, "on {}, {op} does not take {dtype}", device.kind())
            }
            Some(Support::Unknown) => Err(device.unknown(&format!("whether {op} takes {dtype}"))),
            _ => Ok(()),
        }
    }

    /// A plan may refuse a dtype as the CPU does. If the device takes it, that is a gap of tsr's.
    pub(crate) fn unless_device_takes(&self, refusal: Error) -> Error {
        match self.dispatched_dtype() {
            Some(dtype)
                if refusal.kind() == ErrorKind::NotImplemented && self.device_adds(dtype) =>
            {
                error!(Unsupported, "{} of {dtype} on {}", self.entry, self.device.kind())
            }
            _ => refusal,
        }
    }
}

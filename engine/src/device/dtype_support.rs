//! Where a backend takes other dtypes than the CPU does, by PyTorch's OpInfo.
//!
//! Each line of `dtype_support.txt` names an op, perhaps with a mode, and a backend. Then come the
//! dtypes that the backend adds (`+`), refuses (`-`), or is not known to take (`?`).

use std::sync::LazyLock;

use foldhash::HashMap;

use super::rules::DTypeLists;
use crate::{DType, Device};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Support {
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

impl Device {
    /// How the device treats `dtype` in the op that OpInfo calls `op`; `None` if as the CPU does.
    /// `has_mode` says whether the call asks for a mode, such as `bicubic`.
    pub(crate) fn dtype_support(
        self,
        op: &str,
        dtype: DType,
        has_mode: impl Fn(&str) -> bool,
    ) -> Option<Support> {
        let backend = match self.rules().dtypes.value? {
            DTypeLists::Host => return None,
            DTypeLists::OpInfo(backend) => backend,
            DTypeLists::Observed(integer_ops)
                if dtype.is_integral() && integer_ops.contains(&op) =>
            {
                return None;
            }
            DTypeLists::Observed(_) => UNLISTED,
        };
        let departure = DEPARTURES.get(op)?.iter().find(|departure| {
            (departure.backend, departure.dtype) == (backend, dtype)
                && departure.mode.is_none_or(&has_mode)
        })?;
        Some(departure.support)
    }
}

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::settings::float_named;
use crate::error::{bail, ensure};
use crate::{DType, Device, Error, Result, Settings};

/// A device with changes to the settings, written `cpu[accumulate=float16]`; or a recorded
/// run, written `@FILE`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    device: Device,
    changes: Vec<(String, String)>,
    recording: Option<PathBuf>,
}

impl Column {
    /// For a recording it is the CPU, except in the run that is read from it.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The file, if it was written `@FILE`.
    pub fn recording(&self) -> Option<&Path> {
        self.recording.as_deref()
    }

    /// What `dtype=` converts the floats of its code to.
    pub fn dtype(&self) -> Option<DType> {
        self.float("dtype")
    }

    /// What `autocast=` runs its code under.
    pub fn autocast(&self) -> Option<DType> {
        self.float("autocast")
    }

    /// Whether it has `dtype=` or `autocast=`.
    pub fn changes_precision(&self) -> bool {
        self.dtype().or(self.autocast()).is_some()
    }

    fn float(&self, name: &str) -> Option<DType> {
        let (_, value) = self.changes.iter().rfind(|(own, _)| own == name)?;
        float_named(name, value).ok()
    }

    pub(crate) fn recorded_on(&self, device: Device) -> Self {
        Self { device, ..self.clone() }
    }

    /// Reads columns separated by commas.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let mut in_brackets = false;
        let separates = |character| {
            in_brackets = (in_brackets || character == '[') && character != ']';
            character == ',' && !in_brackets
        };
        text.split(separates).map(str::parse).collect()
    }

    /// `base` with this column's changes.
    pub fn settings(&self, base: Settings) -> Settings {
        self.try_settings(base).expect("the changes were checked when they were parsed")
    }

    fn try_settings(&self, mut base: Settings) -> Result<Settings> {
        for (name, value) in &self.changes {
            // These two act on the code of one column, and are no state of a session.
            match &name[..] {
                "dtype" => _ = float_named(name, value)?,
                "autocast" => {
                    let can_lower = self.device.is_host() || self.device.is_cuda();
                    ensure!(can_lower, Value, "tsr has autocast only on cpu and cuda");
                    let is_half = float_named(name, value)?.is_half();
                    ensure!(is_half, Value, "`autocast` is float16 or bfloat16, not `{value}`");
                }
                _ => base.set(name, value)?,
            }
        }
        Ok(base)
    }
}

impl From<Device> for Column {
    fn from(device: Device) -> Self {
        Self { device, ..Self::default() }
    }
}

impl FromStr for Column {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), Value, "a device name is missing");
        if let Some(path) = text.strip_prefix('@') {
            return Ok(Self { recording: Some(path.into()), ..Self::default() });
        }
        let Some((device, rest)) = text.split_once('[') else {
            return computing(text).map(Self::from);
        };
        let Some(changes) = rest.strip_suffix(']') else {
            bail!(Value, "the settings in `{text}` must end with `]`");
        };
        let change = |change: &str| match change.split_once('=') {
            Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
            None => bail!(Value, "a setting is written NAME=VALUE, not `{}`", change.trim()),
        };
        let column = Self {
            device: computing(device)?,
            changes: changes.split(',').map(change).collect::<Result<_>>()?,
            recording: None,
        };
        column.try_settings(Settings::default())?;
        Ok(column)
    }
}

fn computing(name: &str) -> Result<Device> {
    let device: Device = name.parse()?;
    ensure!(
        !device.is_meta(),
        Unsupported,
        "`meta` as a column, where there is nothing to compare"
    );
    Ok(device)
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes: Vec<_> =
            self.changes.iter().map(|(name, value)| format!("{name}={value}")).collect();
        match &changes[..] {
            _ if let Some(path) = self.recording() => write!(f, "@{}", path.display()),
            [] => write!(f, "{}", self.device),
            _ => write!(f, "{}[{}]", self.device, changes.join(",")),
        }
    }
}

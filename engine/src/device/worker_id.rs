//! The `NAME` in a device such as `NAME:cuda`, which says which worker of real PyTorch runs it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Device;
use crate::Result;
use crate::error::error;
use crate::names::intern;

/// A place in this process's list of workers' names. It keeps [`Device`] small and `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WorkerId(u8);

struct Entry {
    name: &'static str,
    /// The worker's description of each device that it has opened.
    hardware: HashMap<Device, &'static str>,
}

fn entries() -> MutexGuard<'static, Vec<Entry>> {
    static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl WorkerId {
    /// No worker needs to be registered under `name` yet.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let mut entries = entries();
        let known = entries.iter().position(|entry| entry.name == name);
        let number = u8::try_from(known.unwrap_or(entries.len()));
        let number = number.map_err(|_| error!(Value, "there are too many names of workers"))?;
        if known.is_none() {
            entries.push(Entry { name: intern(name), hardware: HashMap::new() });
        }
        Ok(Self(number))
    }

    pub(crate) fn name(self) -> &'static str {
        entries()[usize::from(self.0)].name
    }

    /// Returns the version of PyTorch and the hardware, if `device` has been opened.
    pub(crate) fn hardware(self, device: Device) -> Option<&'static str> {
        entries()[usize::from(self.0)].hardware.get(&device.resolved()).copied()
    }

    pub(crate) fn set_hardware(self, device: Device, description: &str) {
        entries()[usize::from(self.0)].hardware.insert(device.resolved(), intern(description));
    }
}

//! Builds the documents that tensors, findings and errors are shown as. It runs no code.

pub(crate) mod columns;
pub(crate) mod difference;
mod doctor;
mod drawings;
mod drift;
mod error;
mod files;
mod finding;
mod history;
mod layout;
pub(crate) mod side;
mod tensor;
mod trace;

pub use difference::{Sameness, diff, sameness};
pub(crate) use difference::{number, pair};
pub(crate) use doctor::devices;
pub use doctor::doctor;
pub(crate) use drawings::items;
pub use drift::{drift, drift_step, relative_error};
pub(crate) use error::error;
pub use files::{DiffOptions, FileDiff, ShowOptions};
pub(crate) use files::{Listing, file_differences, inventory, size};
pub use finding::finding;
pub use history::why;
pub use layout::layout;
pub use tensor::{StorageNumbers, describe, values};
pub(crate) use tensor::{assumption, device_label, geometry, remarks};
pub(crate) use trace::is_selected;
pub use trace::trace;
use tsr_engine::Device;

/// Removes `device=` from printed tensors that are on the device that the code was given.
pub(crate) fn without_device(text: &str, device: Device) -> String {
    let suffix = format!("device='{}'", device.plain().resolved());
    text.replace(&format!(", {suffix}"), "").replace(&format!(",\n       {suffix}"), "")
}

/// `1 element`, `2 elements`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [before @ .., last] if !before.is_empty() => format!("{} and {last}", before.join(", ")),
        _ => items.concat(),
    }
}

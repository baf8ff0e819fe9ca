//! Builds the documents that tensors, findings and errors are shown as. It runs no code.

pub(crate) mod columns;
pub(crate) mod difference;
mod doctor;
mod drawings;
mod error;
mod files;
mod finding;
mod history;
mod layout;
mod tensor;

pub(crate) use difference::{diff, number, pair, verdict};
pub(crate) use doctor::devices;
pub use doctor::doctor;
pub(crate) use error::error;
pub(crate) use files::{Listing, file_differences, inventory};
pub(crate) use finding::finding;
pub(crate) use history::{trace, why};
pub(crate) use layout::layout;
pub(crate) use tensor::{StorageNumbers, assumption, describe, geometry, remarks, values};
use tsr_engine::Device;

/// Removes `device=` from printed tensors that are on the device that the code was given.
pub(crate) fn without_device(text: &str, device: Device) -> String {
    let suffix = format!("device='{}'", device.plain().resolved());
    text.replace(&format!(", {suffix}"), "").replace(&format!(",\n       {suffix}"), "")
}

/// `1 element`, `2 elements`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [before @ .., last] if !before.is_empty() => format!("{} and {last}", before.join(", ")),
        _ => items.concat(),
    }
}

//! Builds the documents that results, comparisons and errors are shown as.

mod accumulate;
mod columns;
mod comparison;
mod diagnosis;
mod difference;
mod divergence;
mod doctor;
mod drawings;
mod error;
mod files;
mod finding;
mod history;
mod layout;
mod script;
mod sweep;
mod tensor;
mod uncertainty;
mod verdict;

pub(crate) use accumulate::{accumulate_tables, accumulations};
pub(crate) use comparison::comparison;
pub(crate) use difference::{diff, number, pair, verdict};
pub(crate) use doctor::devices;
pub use doctor::doctor;
pub(crate) use error::{failure, headline};
pub(crate) use files::{file_differences, inventory};
pub(crate) use finding::{finding, story};
pub(crate) use history::{trace, why};
pub(crate) use layout::layout;
pub(crate) use script::{script_output, script_verdict};
pub(crate) use sweep::sweep;
pub(crate) use tensor::{assumption, describe, geometry, remarks, value};
use tsr_engine::Device;

/// That printed tensors are on the device that the code was given is no news.
pub(crate) fn without_device(text: &str, device: Device) -> String {
    let suffix = format!("device='{}'", device.plain().resolved());
    text.replace(&format!(", {suffix}"), "").replace(&format!(",\n       {suffix}"), "")
}

/// `1 element`, `2 elements`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
fn listed(items: &[String]) -> String {
    match items {
        [before @ .., last] if !before.is_empty() => format!("{} and {last}", before.join(", ")),
        _ => items.concat(),
    }
}

//! The backward pass. It calls ordinary ops, so it runs on every device, with marks, findings and
//! a history.

mod custom;
#[cfg(test)]
mod finite_differences;
mod hooks;
mod node;
mod nonfinite;
mod pass;
mod reach;

pub use pass::{Host, Pass};

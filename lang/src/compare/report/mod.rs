//! Builds the documents that comparisons and sweeps are shown as.

mod accumulate;
mod comparison;
mod diagnosis;
mod divergence;
mod excerpts;
mod script;
mod sweep;
mod uncertainty;
mod verdict;

pub(crate) use accumulate::{accumulate_tables, accumulations};
pub(crate) use comparison::comparison;
pub(crate) use script::{script_output, script_verdict};
pub(crate) use sweep::sweep;

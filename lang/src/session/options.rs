//! What a front end chooses before a session starts.

use tsr_engine::{Column, FindingKind, Tolerance};

/// How a session starts.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The default device of new tensors, with its settings.
    pub device: Column,
    /// The columns that every result is shown on.
    pub devices: Vec<Column>,
    /// Where the random generator starts.
    pub seed: u64,
    /// How far apart values may be and still agree.
    pub tolerance: Tolerance,
    /// The findings that fail a run.
    pub denied: Vec<FindingKind>,
    /// Whether real PyTorch computes the ops that tsr lacks.
    pub fallback: bool,
}

impl Options {
    /// Returns the commands that give a default session these options.
    pub(super) fn as_commands(&self) -> impl Iterator<Item = String> {
        let Self { device, seed, tolerance, .. } = self;
        let commands = [
            (*device != Column::default()).then(|| format!("%device {device}")),
            (*seed != 0).then(|| format!("%seed {seed}")),
            (tolerance.rtol != 0.0).then(|| format!("%rtol {}", tolerance.rtol)),
            (tolerance.atol != 0.0).then(|| format!("%atol {}", tolerance.atol)),
        ];
        commands.into_iter().flatten()
    }
}

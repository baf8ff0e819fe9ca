//! What ops put on record of their decisions: accumulators, rules and facts.

use crate::{Citation, DType, Device, Evidence, RuleId};

/// The dtype that a kernel was told to accumulate in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accumulation {
    /// The op's name in the table, such as `sum`.
    pub op: &'static str,
    /// The dtype of the values that it adds up.
    pub data: DType,
    /// The dtype of the accumulator.
    pub dtype: DType,
    /// The device's rule, unless a setting or the data's dtype decided.
    pub citation: Option<&'static Citation>,
}

impl Accumulation {
    /// Whether a rule decided, and that rule rests on no evidence.
    pub fn is_assumed(&self) -> bool {
        self.citation.is_some_and(|citation| citation.evidence == Evidence::Assumed)
    }
}

/// What some ops decided on their way. Repeats are merged, and the latest comes last.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Remarks {
    /// The latest for each op and dtype of data.
    pub accumulations: Vec<Accumulation>,
    /// The device rules that they followed.
    pub citations: Vec<(Device, &'static Citation)>,
    /// Labelled details, such as the source indices of a resampling.
    pub facts: Vec<(&'static str, String)>,
    /// What PyTorch warns of in the op that is running.
    pub(crate) warnings: Vec<String>,
}

impl Remarks {
    /// The label of the fact that an op of a GPU's was computed on the host.
    pub const ON_HOST: &str = "on the host";

    /// The label of the fact that real PyTorch computed an op which tsr lacks.
    pub const FALLBACK: &str = "fallback";

    /// The rules that rest on no evidence.
    pub fn assumptions(&self) -> impl Iterator<Item = (Device, &'static Citation)> {
        self.citations
            .iter()
            .copied()
            .filter(|(_, citation)| citation.evidence == Evidence::Assumed)
    }

    /// Whether these ops followed the same rule as `device` does for the question `id`.
    pub fn shares_rule(&self, device: Device, id: RuleId) -> bool {
        self.citations.iter().any(|(own, cited)| cited.id == id && own.agrees_with(device, id))
    }

    pub(crate) fn is_empty(&self) -> bool {
        let Self { accumulations, citations, facts, warnings } = self;
        accumulations.len() + citations.len() + facts.len() + warnings.len() == 0
    }

    /// Whether they consulted the rule on the question `id`.
    pub(crate) fn cites(&self, id: RuleId) -> bool {
        self.citations.iter().any(|(_, cited)| cited.id == id)
    }

    pub(crate) fn accumulate(&mut self, accumulation: Accumulation) {
        self.accumulations
            .retain(|known| (known.op, known.data) != (accumulation.op, accumulation.data));
        self.accumulations.push(accumulation);
    }

    pub(crate) fn cite(&mut self, device: Device, citation: &'static Citation) {
        let device = device.followed();
        if !self.citations.contains(&(device, citation)) {
            self.citations.push((device, citation));
        }
    }

    pub(crate) fn state(&mut self, label: &'static str, text: String) {
        self.facts.retain(|(known, _)| *known != label);
        self.facts.push((label, text));
    }

    pub(crate) fn merge(&mut self, later: &Self) {
        later.accumulations.iter().for_each(|&accumulation| self.accumulate(accumulation));
        later.citations.iter().for_each(|&(device, citation)| self.cite(device, citation));
        later.facts.iter().for_each(|(label, text)| self.state(label, text.clone()));
    }
}

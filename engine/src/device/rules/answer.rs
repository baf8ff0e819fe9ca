//! A backend's answer to one question, and the rule that it becomes with the question's id.

use super::{Evidence, RuleId};

/// A rule in words, with its id and its evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Citation {
    /// The question that it answers. Code recognizes a rule by this, and never by its words.
    pub id: RuleId,
    /// A clause that follows "on cuda, …", or "it is not known …" if the evidence is unknown.
    pub says: &'static str,
    /// Why it is believed.
    pub evidence: Evidence,
}

pub(crate) struct Rule<T> {
    /// `None` if the outcome is unknown.
    pub value: Option<T>,
    pub citation: Citation,
}

#[derive(Clone, Copy)]
pub(in crate::device) struct Answer<T> {
    value: Option<T>,
    evidence: Evidence,
    says: &'static str,
}

impl<T: Copy> Answer<T> {
    pub(super) const fn to(self, id: RuleId) -> Rule<T> {
        let Self { value, evidence, says } = self;
        Rule { value, citation: Citation { id, says, evidence } }
    }
}

pub(in crate::device) const fn rule<T>(
    value: T,
    evidence: Evidence,
    says: &'static str,
) -> Answer<T> {
    Answer { value: Some(value), evidence, says }
}

/// `what` completes "it is not known …".
pub(in crate::device) const fn unknown<T>(what: &'static str) -> Answer<T> {
    Answer { value: None, evidence: Evidence::Unknown, says: what }
}

/// Takes over another device's answer, for want of evidence.
pub(in crate::device) const fn assumed<T: Copy>(answer: Answer<T>) -> Answer<T> {
    Answer { evidence: Evidence::Assumed, ..answer }
}

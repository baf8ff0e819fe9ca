//! The first difference between two columns, and the rules behind it.

use tsr_engine::{
    Aspect, Callee, Citation, Comparison, DType, Device, Difference, Divergence, Evidence, Outcome,
    Run, Step, Tuple, Value,
};

use super::comparison::{effect_label, heading};
use super::diagnosis::diagnosis;
use crate::show::columns::arrange;
use crate::show::difference::{differing, worst};
use crate::show::listed;
use crate::show::side::{Marking, Side};
use crate::{Document, Line, Role};

/// Explains each way in which the `differing` columns differ from the reference.
pub(super) fn explain(comparison: &Comparison, differing: impl Iterator<Item = usize>) -> Document {
    let mut document = Document::default();
    let Some(reference) = comparison.reference() else { return document };
    let mut groups: Vec<(String, Vec<usize>)> = Vec::new();
    for nth in differing {
        let description = description(comparison, reference, nth);
        match groups.iter_mut().find(|(known, _)| *known == description) {
            Some((_, members)) => members.push(nth),
            None => groups.push((description, vec![nth])),
        }
    }
    for (description, members) in groups {
        let names: Vec<String> =
            members.iter().map(|&nth| comparison.runs()[nth].column.to_string()).collect();
        let label = if comparison.runs().len() > 2 {
            format!("first difference, {}", listed(&names))
        } else {
            "first difference".to_owned()
        };
        document.labelled(Role::Mismatch, &label, description);
        let step = comparison.divergence(members[0]).and_then(|divergence| divergence.step);
        if let Some(step) = step.filter(|step| !step.calls.is_empty()) {
            document.append(Document::of_details(&[("calls", step.calls.to_string())]));
        }
        let divergences = members.iter().filter_map(|&nth| comparison.divergence(nth));
        let cited: Vec<_> =
            divergences.flat_map(|divergence| rules(reference, &divergence)).collect();
        let firsts = cited.iter().enumerate().filter(|(at, row)| !cited[..*at].contains(row));
        document.table(firsts.map(|(_, row)| row.clone()));
        if let Some(found) = comparison.diagnosis(members[0]) {
            document.append(diagnosis(found, [reference, &comparison.runs()[members[0]]]));
        }
    }
    document
}

fn accumulator(step: &Step) -> Option<DType> {
    step.remarks.accumulations.last().map(|accumulation| accumulation.dtype)
}

fn name(step: &Step) -> String {
    let module = step.module.as_ref().map(|module| format!(" in {module}"));
    let place = step.place.as_ref().map(|place| format!(" at {place}"));
    format!("{}{}{}", step.op, module.unwrap_or_default(), place.unwrap_or_default())
}

fn description(comparison: &Comparison, reference: &Run, nth: usize) -> String {
    let run = &comparison.runs()[nth];
    match comparison.divergence(nth) {
        Some(Divergence {
            reference_step: Some(ours),
            step: Some(theirs),
            aspect: Some(aspect),
            ..
        }) => {
            format!(
                "{}, {}",
                name(if matches!(ours.op, Callee::Op(_)) { ours } else { theirs }),
                describe_difference(comparison, aspect, &ours.outcome, &theirs.outcome)
            )
        }
        Some(Divergence { reference_step, step, .. }) => {
            let next = |step: Option<&Step>| {
                step.map_or("stops".to_owned(), |step| format!("calls {}", name(step)))
            };
            format!(
                "the control flow differs: {} {}, and {} {}",
                reference.column,
                next(reference_step),
                run.column,
                next(step)
            )
        }
        None => {
            let aspect = comparison.differences(nth).first().copied().unwrap_or(Aspect::Values);
            if aspect == Aspect::Prints {
                return "the printed output".to_owned();
            }
            if aspect == Aspect::SideEffects
                && let Some([ours, _]) =
                    reference.differing_effects(run, comparison.tolerance()).first()
            {
                return format!("a {} tensor", effect_label(ours.kind));
            } else if aspect == Aspect::SideEffects {
                return "only one column leaves a gradient or a saved tensor".to_owned();
            }
            format!(
                "the result, {}",
                describe_difference(comparison, aspect, &reference.outcome, &run.outcome)
            )
        }
    }
}

fn describe_difference(
    comparison: &Comparison,
    aspect: Aspect,
    ours: &Outcome,
    theirs: &Outcome,
) -> String {
    let kind = |outcome: &Outcome| match outcome {
        Outcome::Raised { class, .. } => class.clone(),
        _ => "a result".to_owned(),
    };
    let against = |what: &str, ours: String, theirs: String| {
        (ours != theirs).then(|| format!("{what}{theirs} instead of {ours}"))
    };
    let mut pairs = ours.tensors().into_iter().zip(theirs.tensors());
    let found = match aspect {
        Aspect::Outcome => {
            against("", kind(ours), kind(theirs)).or(Some("a different error".to_owned()))
        }
        _ => pairs.find_map(|(a, b)| match aspect {
            Aspect::Shape => {
                against("shape ", Tuple(&a.shape()).to_string(), Tuple(&b.shape()).to_string())
            }
            Aspect::DType => against("", a.dtype().to_string(), b.dtype().to_string()),
            Aspect::Layout => against(
                "strides ",
                Tuple(&a.layout().strides).to_string(),
                Tuple(&b.layout().strides).to_string(),
            ),
            _ => {
                let difference = Difference::between(a, b, comparison.tolerance())?;
                let furthest =
                    difference.worst.as_ref().map(|mismatch| worst(mismatch, a.dtype(), b.dtype()));
                let extent =
                    Some(differing(&difference)?).filter(|_| a.numel() > 1 || furthest.is_none());
                Some(extent.into_iter().chain(furthest).collect::<Vec<_>>().join("; "))
            }
        }),
    };
    found.unwrap_or_else(|| "a different value".to_owned())
}

/// The rules that one of the two steps followed and the other did not. Assumed ones are noted
/// elsewhere, and an error's message is its rule already.
fn rules(reference: &Run, divergence: &Divergence) -> Vec<Vec<Line>> {
    let (Some(ours), Some(theirs), Some(aspect)) =
        (divergence.reference_step, divergence.step, divergence.aspect)
    else {
        return Vec::new();
    };
    // The rules on accumulators explain everything if the accumulators differ, and nothing if not.
    let blames_accumulator = accumulator(ours) != accumulator(theirs);
    let own_rules = |run: &Run, step: &Step, other: &Step| -> Vec<Vec<Line>> {
        let is_relevant = |&&(device, citation): &&(Device, &Citation)| {
            let is_shared = other.remarks.shares_rule(device, citation.id);
            let on_accumulator =
                step.remarks.accumulations.iter().any(|used| used.citation == Some(citation));
            citation.evidence != Evidence::Assumed
                && !is_shared
                && on_accumulator == blames_accumulator
        };
        let device = Line::new(Role::Faint, format!("  {}", run.column.device().kind()));
        let telling = step.remarks.citations.iter().filter(is_relevant);
        telling.map(|(_, citation)| vec![device.clone(), citation.says.into()]).collect()
    };
    if aspect == Aspect::Outcome || reference.column.device() == divergence.run.column.device() {
        return Vec::new();
    }
    [own_rules(reference, ours, theirs), own_rules(divergence.run, theirs, ours)].concat()
}

/// Every column's result of the op where the `nth` first differs.
pub(super) fn table(comparison: &Comparison, nth: usize) -> Option<Document> {
    let divergence = comparison.divergence(nth).filter(|divergence| divergence.aspect.is_some())?;
    let (ours, theirs) = (divergence.reference_step?, divergence.step?);
    let reference = ours.outcome.tensors().first().copied();
    let side = |run: &Run| {
        let step = run.steps.get(divergence.after).filter(|step| step.is_same_call(theirs))?;
        let mut side = Side::new(heading(run));
        match (&step.outcome, step.outcome.tensors().first()) {
            (_, Some(tensor)) => {
                side.layout("", tensor, reference);
                super::comparison::decisions(&mut side, &step.remarks, Some(&ours.remarks));
                side.values("", tensor, reference, Marking::of_columns(comparison.tolerance()));
            }
            (Outcome::Raised { class, message }, _) => {
                side.text("raises", Role::Plain, format!("{class}: {message}"), false)
            }
            (Outcome::Value(Value::Scalar(number)), _) => side.text(
                "value",
                Role::Plain,
                crate::show::difference::number(*number, None),
                false,
            ),
            _ => return None,
        }
        Some(side)
    };
    let sides: Vec<Side> = comparison.runs().iter().filter_map(side).collect();
    (sides.len() > 1).then(|| arrange(sides))
}

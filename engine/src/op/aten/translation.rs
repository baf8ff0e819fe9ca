//! Turns the arguments of an ATen overload into those of the op that implements it.

use super::schema;
use crate::op::{Entry, Signature};
use crate::{Args, Scalar, Value};

/// ATen numbers the reductions of a loss, which Python names.
const REDUCTIONS: [&str; 3] = ["none", "mean", "sum"];

type Bound = [(schema::Parameter, Option<Value>)];

/// The arguments for the first signature of `entry` that takes all of them.
pub(super) fn arguments(entry: Entry, bound: &Bound) -> Option<Args> {
    let mut candidates = entry.overloads().iter().filter_map(|it| arguments_for(it, bound));
    candidates.find(|args| Signature::bind(entry, args).is_ok())
}

/// The parameter of `signature` that stands for the `nth` of the schema: the one with its name, or
/// else the one in its place, if the schema has no other use for that.
pub(super) fn counterpart(
    signature: &Signature,
    schema: &[schema::Parameter],
    nth: usize,
) -> Option<usize> {
    let by_name = |parameter: &schema::Parameter| {
        let name = match parameter.name {
            _ if parameter.is_out() => "out",
            "self" => "input",
            name => name,
        };
        signature.parameters.iter().position(|own| own.name == name)
    };
    if schema[nth].is_out() {
        return by_name(&schema[nth]);
    }
    let is_free =
        signature.parameters.get(nth).is_some_and(|own| !matches!(own.name, "out" | "inplace"))
            && schema.iter().all(|other| by_name(other) != Some(nth));
    by_name(&schema[nth]).or(is_free.then_some(nth))
}

fn arguments_for(signature: &Signature, bound: &Bound) -> Option<Args> {
    let schema = Vec::from_iter(bound.iter().map(|(parameter, _)| *parameter));
    let mut values: Vec<Option<Value>> = vec![None; signature.parameters.len()];
    for (nth, (parameter, given)) in bound.iter().enumerate() {
        let default = parameter.default_value();
        let Some(place) = counterpart(signature, &schema, nth) else {
            // An argument without a place may only be left out if it asks for nothing.
            let is_default = match (given, default) {
                (None | Some(Value::None), _) => true,
                (Some(Value::Scalar(given)), Some(Value::Scalar(default))) => *given == default,
                _ => false,
            };
            if is_default {
                continue;
            }
            return None;
        };
        let has_default = signature.parameters[place].default_value().is_some();
        values[place] = match (given.clone().or(default), values[place].take()) {
            (Some(out), Some(Value::Tuple(earlier))) => {
                Some(Value::Tuple([earlier, vec![out]].concat()))
            }
            (Some(out), Some(earlier)) => Some(Value::Tuple(vec![earlier, out])),
            (None | Some(Value::None), _) => (!has_default).then_some(Value::None),
            (Some(Value::Scalar(Scalar::Int(code))), _) if parameter.name == "reduction" => {
                Some((*REDUCTIONS.get(usize::try_from(code).ok()?)?).into())
            }
            (value, None) => value,
        };
    }
    Some(signature.arguments(values))
}

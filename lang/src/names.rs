//! Tells a name that tsr lacks from one that does not exist.

use std::cmp::Reverse;

use tsr_engine::Namespace;

use crate::error::{Error, exception};

/// The file has one line for each module or class: its name, then the names of its members.
/// `tools/record_names.py` writes it.
const REAL: &str = include_str!("real_names.txt");

/// Whether `owner` is a module or class that holds ops, so that real PyTorch can stand in for one.
pub(crate) fn holds_ops(owner: &str) -> bool {
    Namespace::ALL.iter().any(|namespace| namespace.path() == owner)
}

/// What Python gives classes, instances and functions unasked.
const ON_EVERY_OBJECT: &str = "__annotations__ __bases__ __call__ __cause__ __code__ __context__ \
    __defaults__ __delattr__ __dict__ __doc__ __eq__ __getattribute__ __hash__ __init__ __module__ \
    __ne__ __new__ __qualname__ __repr__ __setattr__ __str__ __subclasses__ __traceback__";

/// The variables that Python gives every module, beside the public builtins.
const SPECIAL_BUILTINS: &str = "__annotations__ __build_class__ __builtins__ __debug__ __doc__ \
    __file__ __loader__ __package__ __spec__";

/// The real signatures of the functions and classes in `lang/library`, one a line after its name.
/// `tools/record_signatures.py` writes it.
const SIGNATURES: &str = include_str!("real_signatures.txt");

/// The signatures of the real functions that one of this name in `lang/library` may stand for.
pub(crate) fn real_signatures(name: &str) -> impl Iterator<Item = &'static str> {
    let name = name.rsplit_once('.').map_or(name, |(_, own)| own);
    SIGNATURES
        .lines()
        .filter_map(move |line| line.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')'))
}

/// The public members that `owner` has in Python, if they are on record.
pub(crate) fn real_members(owner: &str) -> Option<impl Iterator<Item = &'static str> + Clone> {
    REAL.lines()
        .find_map(|line| line.strip_prefix(owner)?.strip_prefix(' '))
        .map(|members| members.split(' '))
}

/// The error for an attribute of a module or a class that was not found among `known`.
pub(crate) fn missing_attribute(
    owner: &str,
    name: &str,
    known: &[String],
    has_asked_pytorch: bool,
) -> Error {
    let is_closed = owner == "NoneType" || owner.starts_with("tsr");
    let real = real_members(owner);
    let may_exist = name.starts_with('_')
        || real.clone().is_none_or(|mut real| real.any(|member| member == name));
    if may_exist && !is_closed {
        let could_borrow = !has_asked_pytorch && holds_ops(owner);
        let hint = could_borrow.then(|| tsr_engine::FALLBACK_HINT.to_owned());
        return Error::unsupported(format!("`{owner}.{name}`")).with_hint(hint);
    }
    let candidates = known
        .iter()
        .map(String::as_str)
        .chain(real.into_iter().flatten().map(|member| member as &str));
    exception!(AttributeError, "`{owner}` has no attribute `{name}`")
        .with_hint(suggestion(name, candidates))
}

/// The same for a class from a `class` statement, or its instance. Only the ancestors that are
/// tsr's own can lack something.
pub(crate) fn missing_member(
    class: &str,
    ancestors: &[&str],
    name: &str,
    known: &[String],
) -> Error {
    let ours: Vec<_> = ancestors.iter().filter(|ancestor| ancestor.contains('.')).collect();
    let mut records = ours.iter().filter_map(|ancestor| real_members(ancestor)).peekable();
    let is_unrecorded = !ours.is_empty() && !name.starts_with("__") && records.peek().is_none();
    if is_unrecorded
        || ON_EVERY_OBJECT.split(' ').any(|special| special == name)
        || records.flatten().any(|member| member == name)
    {
        return Error::unsupported(format!("`{class}.{name}`"));
    }
    exception!(AttributeError, "`{class}` has no attribute `{name}`")
        .with_hint(suggestion(name, known.iter().map(String::as_str)))
}

/// The error for a variable that was not found among `known`.
pub(crate) fn missing_variable(name: &str, known: &[String]) -> Error {
    if real_members("builtins").into_iter().flatten().any(|builtin| builtin == name)
        || SPECIAL_BUILTINS.split(' ').any(|special| special == name)
    {
        return Error::unsupported(format!("the builtin `{name}`"));
    }
    exception!(NameError, "`{name}` is not defined")
        .with_hint(suggestion(name, known.iter().map(String::as_str)))
}

pub(crate) fn suggestion<'a>(
    typed: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<String> {
    // Among equally near names, that with the same start is likelier: `sum` for `summ`, not `smm`.
    let common = |name: &str| typed.chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
    let scored = candidates.map(|it| (strsim::osa_distance(typed, it), Reverse(common(it)), it));
    let (.., nearest) = scored.filter(|&(distance, ..)| distance <= typed.len() / 3).min()?;
    Some(format!("did you mean `{nearest}`?"))
}

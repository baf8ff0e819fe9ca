//! An op in one of its forms, and finding one by the name that Python has for it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::{Form, Key, Namespace, Notation, Op, Signature, Visibility, key};
use crate::names::intern;
use crate::ops;

/// An op in one of its forms and namespaces. It is displayed as users know it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub(crate) op: &'static Op,
    pub(crate) namespace: Namespace,
    form: Form,
    number: u16,
}

/// Each op's signatures, parsed when it is first called.
static SIGNATURES: [OnceLock<Box<[Signature]>>; key::NUMBERS] =
    [const { OnceLock::new() }; key::NUMBERS];

/// Only methods have the special names behind Python's operators.
fn spelling(name: &str, form: Form) -> Option<String> {
    match (name.strip_prefix("__"), form.is_in_place()) {
        (Some(_), _) if !form.is_method() => None,
        (_, false) => Some(name.to_owned()),
        (None, true) => Some(format!("{name}_")),
        (Some(operator), true) => Some(format!("__i{operator}")),
    }
}

impl Entry {
    const fn new(op: &'static Op, number: usize, form: Form, namespace: Namespace) -> Self {
        Self { op, namespace, form, number: number as u16 }
    }

    /// The form in which other ops call `op`, if it has one of that kind.
    pub(super) const fn preferred(op: &'static Op, number: usize, in_place: bool) -> Option<Self> {
        let (method, function) = if in_place {
            (Form::InPlace, Form::FunctionInPlace)
        } else {
            (Form::Method, Form::Function)
        };
        if op.has(method) {
            Some(Self::new(op, number, method, Namespace::TENSOR))
        } else if op.has(function) {
            Some(Self::new(op, number, function, op.namespaces[0]))
        } else if op.has(Form::Property) && !in_place {
            Some(Self::new(op, number, Form::Property, Namespace::TENSOR))
        } else {
            None
        }
    }

    /// Every form of `op`, in each of its namespaces.
    pub(crate) fn of(op: &'static Op) -> impl Iterator<Item = Self> {
        Self::numbered(op, key::number_of(op))
    }

    fn numbered(op: &'static Op, number: usize) -> impl Iterator<Item = Self> {
        op.forms.iter().filter(|&&form| form != Form::Out).flat_map(move |&form| {
            let namespaces = if form.is_method() { &[Namespace::TENSOR] } else { op.namespaces };
            namespaces.iter().map(move |&namespace| Self::new(op, number, form, namespace))
        })
    }

    /// Every form of every op that is in a namespace.
    pub fn all() -> impl Iterator<Item = Self> {
        ops::all().filter(|op| op.visibility == Visibility::Public).flat_map(Self::of)
    }

    /// By its name there, such as `add_` or `__iadd__`; `None` if tsr lacks it.
    pub fn find(namespace: Namespace, name: &str) -> Option<Self> {
        let among = |(op, number), in_place| {
            Self::numbered(op, number)
                .find(|entry| entry.namespace == namespace && entry.is_in_place() == in_place)
        };
        let named = |name, in_place| key::named(name).find_map(|op| among(op, in_place));
        match name.strip_prefix("__") {
            Some(_) if namespace != Namespace::TENSOR => None,
            Some(operator) => named(name, false).or_else(|| {
                let plain = format!("__{}", operator.strip_prefix('i')?);
                key::named(&plain).find_map(|op| among(op, true))
            }),
            None => named(name, false).or_else(|| named(name.strip_suffix('_')?, true)),
        }
    }

    /// The op with this key, or else the one that has this name in the earliest namespace.
    pub(crate) fn find_anywhere(name: &str) -> Option<Self> {
        let by_name = || Namespace::ALL.iter().find_map(|&namespace| Self::find(namespace, name));
        Self::by_key(name).or_else(by_name)
    }

    /// The names in a namespace, in no order.
    pub fn names(namespace: Namespace) -> impl Iterator<Item = &'static str> {
        let entries = Self::all().filter(move |entry| entry.namespace == namespace);
        entries.flat_map(Self::spellings).map(|name| intern(&name))
    }

    fn spellings(self) -> impl Iterator<Item = String> {
        let names = [self.op.name.0].into_iter().chain(self.op.aliases.iter().copied());
        names.filter_map(move |name| spelling(name, self.form))
    }

    /// The same for every form of an op, and another for each op.
    pub fn key(self) -> Key {
        self.op.key
    }

    /// Whether it is read as an attribute, without a call.
    pub fn is_property(self) -> bool {
        self.form == Form::Property
    }

    /// How Python writes a call of it.
    pub fn notation(self) -> Notation {
        self.op.notation
    }

    /// What it does, in a line.
    pub fn help(self) -> &'static str {
        self.op.help
    }

    /// The parameters of each overload, as a caller writes them.
    pub fn signatures(self) -> Vec<String> {
        self.overloads().iter().map(|signature| signature.show(self)).collect()
    }

    /// The names that it takes as keywords.
    pub fn keywords(self) -> Vec<&'static str> {
        let parameters = self.overloads().iter().flat_map(|signature| signature.offered(self));
        parameters.map(|parameter| parameter.name).filter(|name| !name.starts_with('_')).collect()
    }

    /// Whether it has the parameter `generator`, which the caller must serve itself.
    pub fn takes_generator(self) -> bool {
        let mut parameters = self.overloads().iter().flat_map(|signature| &signature.parameters);
        self.op.draws && parameters.any(|parameter| parameter.name == "generator")
    }

    /// Whether it makes a tensor of nested sequences.
    pub fn takes_array_like(self) -> bool {
        self.overloads().iter().any(Signature::takes_array_like)
    }

    pub(crate) fn overloads(self) -> &'static [Signature] {
        let parse = |text: &&'static str| Signature::parse(text, self.op.has(Form::Out));
        SIGNATURES[usize::from(self.number)]
            .get_or_init(|| self.op.overloads.iter().map(parse).collect())
    }

    /// The name of its results among `torch.return_types`.
    pub(crate) fn return_type(self, with_out: bool) -> &'static str {
        let prefix = if self.namespace == Namespace::LINALG { "linalg_" } else { "" };
        match (prefix, if with_out { "_out" } else { "" }) {
            ("", "") => self.op.name.0,
            (prefix, suffix) => intern(&format!("{prefix}{}{suffix}", self.op.name)),
        }
    }

    /// The name of its autograd node, unless its plan picks another.
    pub(crate) fn grad_fn(self) -> Option<&'static str> {
        self.op.grad_fn_in_place.filter(|_| self.is_in_place()).or(self.op.grad_fn)
    }

    /// Whether PyTorch too makes it of other ops, so that its steps say something about PyTorch.
    pub fn delegates(self) -> bool {
        self.op.grad_fn.is_none()
    }

    /// What a recording calls every form of it.
    pub(crate) fn recorded_name(self) -> &'static str {
        self.op.name.0
    }

    /// The op that a recording means by `name`, or one that has the same name.
    pub(crate) fn recorded_as(name: &str) -> Option<Self> {
        ops::all().find(|op| op.name.0 == name).and_then(|op| Self::of(op).next())
    }

    /// Whether users would take the two for one op.
    pub(crate) fn looks_like(self, other: Self) -> bool {
        self.op.shown.0 == other.op.shown.0
    }

    /// Where PyTorch has it, such as `torch.Tensor.add_`.
    pub fn path(self) -> String {
        let owner = match self.op.visibility {
            Visibility::Public => self.namespace.path(),
            Visibility::Aten | Visibility::Internal => "torch.ops.aten",
        };
        let name = self.op.name.0;
        format!("{owner}.{}", spelling(name, self.form).as_deref().unwrap_or(name))
    }

    pub(crate) fn is_in_place(self) -> bool {
        self.form.is_in_place()
    }

    pub(crate) fn out_of_place(self) -> Self {
        if self.is_in_place() {
            Self { form: Form::Method, namespace: Namespace::TENSOR, ..self }
        } else {
            self
        }
    }

    pub(super) fn is_method(self) -> bool {
        self.form.is_method()
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.number, self.form, self.namespace) == (other.number, other.form, other.namespace)
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.op.shown, if self.is_in_place() { "_" } else { "" })
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_parses() {
        for entry in ops::all().flat_map(Entry::of) {
            assert!(!entry.overloads().is_empty(), "{} has no signature", entry.key());
        }
    }

    #[test]
    fn each_name_finds_its_own_entry() {
        for entry in Entry::all() {
            for name in entry.spellings() {
                assert!(
                    Entry::find(entry.namespace, &name) == Some(entry),
                    "{name} is taken twice"
                );
            }
        }
    }

    #[test]
    fn every_public_op_has_help() {
        for entry in Entry::all() {
            assert!(!entry.help().is_empty(), "{} has no help", entry.key());
        }
    }

    #[test]
    fn no_special_method_is_shown_by_its_name() {
        for entry in ops::all().flat_map(Entry::of) {
            assert!(!entry.to_string().starts_with("__"), "{} needs `shown_as`", entry.key());
        }
    }

    #[test]
    fn a_key_finds_its_own_op_in_the_form_that_it_spells() {
        let path = |key| Entry::by_key(key).map(Entry::path);
        assert_eq!(path("norm").unwrap(), "torch.Tensor.norm");
        assert_eq!(path("linalg_norm").unwrap(), "torch.linalg.norm");
        assert_eq!(path("add_").unwrap(), "torch.Tensor.add_");
        assert_eq!(path("normal").unwrap(), "torch.normal");
        assert_eq!(path("normal_").unwrap(), "torch.Tensor.normal_");
        assert_eq!([path("copy"), path("sum_"), path("nonsense")], [None, None, None]);
    }
}

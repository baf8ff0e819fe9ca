use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

use super::{Form, Op, Signature};
use crate::ops;

/// Where Python looks for an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Namespace {
    /// `torch`
    Torch,
    /// `torch.nn.functional`
    Functional,
    /// `torch.linalg`
    Linalg,
    /// The methods and properties of `torch.Tensor`.
    Tensor,
}

/// An op under one of its names, in one of its forms.
#[derive(Clone, Copy)]
pub struct Entry {
    pub(crate) op: &'static Op,
    pub(crate) form: Form,
    /// The op's place in the table.
    number: usize,
}

/// Every name, with the entries that it has. Internal ops are in no namespace.
type Index = HashMap<String, Vec<(Option<Namespace>, Entry)>>;

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for (number, op) in ops::all().enumerate() {
        for name in [op.name].iter().chain(op.aliases) {
            for &form in op.forms {
                let Some((name, namespace)) = spelling(name, form) else { continue };
                let namespace = (!op.help.is_empty()).then_some(namespace);
                index.entry(name).or_default().push((namespace, Entry { op, form, number }));
            }
        }
    }
    index
});

/// Each op's overloads, parsed when it is first called.
static SIGNATURES: LazyLock<Vec<OnceLock<Vec<Signature>>>> =
    LazyLock::new(|| ops::all().map(|_| OnceLock::new()).collect());

static NAMES_WITH_OUT: LazyLock<Vec<String>> =
    LazyLock::new(|| ops::all().map(|op| format!("{}_out", op.name)).collect());

fn spelling(name: &str, form: Form) -> Option<(String, Namespace)> {
    match (form, name.strip_prefix("__")) {
        (Form::Function, None) => Some((name.to_owned(), Namespace::Torch)),
        (Form::Functional, None) => Some((name.to_owned(), Namespace::Functional)),
        (Form::Linalg, None) => Some((name.to_owned(), Namespace::Linalg)),
        (Form::FunctionInPlace, None) => Some((format!("{name}_"), Namespace::Torch)),
        (Form::FunctionalInPlace, None) => Some((format!("{name}_"), Namespace::Functional)),
        (Form::Method | Form::Property, _) => Some((name.to_owned(), Namespace::Tensor)),
        (Form::InPlace, None) => Some((format!("{name}_"), Namespace::Tensor)),
        (Form::InPlace, Some(operator)) => Some((format!("__i{operator}"), Namespace::Tensor)),
        _ => None,
    }
}

impl Entry {
    /// By its name there, such as `add_` or `__iadd__`; `None` if tsr lacks it.
    pub fn find(namespace: Namespace, name: &str) -> Option<Self> {
        let found = INDEX.get(name)?.iter().find(|(within, _)| *within == Some(namespace));
        found.map(|(_, entry)| *entry)
    }

    /// The first op of this name in any namespace, as a method if it is one.
    pub(crate) fn find_anywhere(name: &str) -> Option<Self> {
        let entries = INDEX.get(name)?;
        let first = entries[0].1;
        let method =
            Self::find(Namespace::Tensor, name).filter(|method| std::ptr::eq(method.op, first.op));
        Some(method.unwrap_or(first))
    }

    /// The names in a namespace, in no order.
    pub fn names(namespace: Namespace) -> impl Iterator<Item = &'static str> {
        INDEX.keys().map(String::as_str).filter(move |name| Self::find(namespace, name).is_some())
    }

    /// Whether it is read as an attribute, without a call.
    pub fn is_property(self) -> bool {
        self.form == Form::Property
    }

    /// What it does, in a line; empty for an op that only other ops call.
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

    pub(crate) fn overloads(self) -> &'static [Signature] {
        let parse = |text: &&'static str| Signature::parse(text, self.op.has(Form::Out));
        SIGNATURES[self.number].get_or_init(|| self.op.overloads.iter().map(parse).collect())
    }

    /// The name of its results among `torch.return_types`.
    pub(crate) fn return_type(self, with_out: bool) -> &'static str {
        if with_out { &NAMES_WITH_OUT[self.number] } else { self.op.name }
    }

    /// As it is displayed, but with words for the methods behind subscripts.
    pub fn in_words(self) -> String {
        match self.op.name {
            "__getitem__" => "indexing".to_owned(),
            "__setitem__" => "indexed assignment".to_owned(),
            "accumulate_grad" => "backward".to_owned(),
            _ => self.to_string(),
        }
    }

    /// Whether PyTorch too makes it of other ops, so that its steps say something about PyTorch.
    pub fn delegates(self) -> bool {
        self.op.grad_fn.is_none()
    }

    /// Where PyTorch has it, such as `torch.Tensor.add_`.
    pub fn path(self) -> String {
        let name = self.op.name;
        match spelling(name, self.form).unwrap_or((name.to_owned(), Namespace::Tensor)) {
            (name, _) if self.op.help.is_empty() => format!("torch.ops.aten.{name}"),
            (name, Namespace::Torch) => format!("torch.{name}"),
            (name, Namespace::Functional) => format!("torch.nn.functional.{name}"),
            (name, Namespace::Linalg) => format!("torch.linalg.{name}"),
            (name, Namespace::Tensor) => format!("torch.Tensor.{name}"),
        }
    }

    pub(crate) fn out_of_place(self) -> Self {
        Self { form: if self.form.is_in_place() { Form::Method } else { self.form }, ..self }
    }

    pub(super) fn is_method(self) -> bool {
        matches!(self.form, Form::Method | Form::InPlace | Form::Property)
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.number, self.form) == (other.number, other.form)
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
        write!(f, "{}{}", self.op.name, if self.form.is_in_place() { "_" } else { "" })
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
    fn every_signature_parses_and_no_name_is_taken_twice() {
        for (name, entries) in INDEX.iter() {
            for (nth, (namespace, entry)) in entries.iter().enumerate() {
                assert!(!entry.overloads().is_empty(), "{name} has no signature");
                let taken = entries[..nth].iter().any(|(earlier, _)| earlier == namespace);
                assert!(namespace.is_none() || !taken, "{name} is defined twice");
            }
        }
    }
}

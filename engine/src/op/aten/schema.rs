//! PyTorch's own schemas of ATen overloads, and matching arguments to them as `torch.ops` does.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::error::{bail, ensure, error};
use crate::{Args, Result, Scalar, Value};

/// One line of `schemas.txt`, which `tools/record_aten.py` writes: a schema, and then flags.
///
/// - `#script`: only TorchScript has it, so it never reaches a kernel.
/// - `#numbers`: it takes a Python number for a tensor.
/// - `#autocast_cpu`, `#autocast_cuda`: autocast has a policy for it there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Schema(&'static str);

/// The overloads of each op, in the order in which PyTorch tries them.
static SCHEMAS: LazyLock<HashMap<&str, Vec<Schema>>> = LazyLock::new(|| {
    let mut schemas: HashMap<&str, Vec<Schema>> = HashMap::default();
    for schema in include_str!("schemas.txt").lines().map(Schema) {
        schemas.entry(schema.op()).or_default().push(schema);
    }
    schemas
});

#[derive(Clone, Copy)]
pub(super) struct Parameter {
    pub name: &'static str,
    /// As the schema writes it, such as `Tensor(a!)`, `int[2]` or `Scalar?`.
    kind: &'static str,
    default: Option<&'static str>,
    is_keyword_only: bool,
}

impl Schema {
    pub(super) fn of_op(op: &str) -> &'static [Self] {
        SCHEMAS.get(op).map_or(&[], Vec::as_slice)
    }

    /// `add.Tensor`, or `relu` for a default overload.
    pub(super) fn name(self) -> &'static str {
        self.0.split_once('(').map_or(self.0, |(name, _)| name)
    }

    pub(super) fn op(self) -> &'static str {
        self.name().split_once('.').map_or(self.name(), |(op, _)| op)
    }

    pub(super) fn overload(self) -> &'static str {
        self.name().split_once('.').map_or("default", |(_, overload)| overload)
    }

    pub(super) fn declaration(self) -> &'static str {
        self.0.split_once(" #").map_or(self.0, |(declaration, _)| declaration)
    }

    pub(super) fn has_flag(self, flag: &str) -> bool {
        self.0.split(" #").skip(1).any(|own| own == flag)
    }

    /// The text of its parameters, and that of its results.
    fn halves(self) -> (&'static str, &'static str) {
        let after_name = &self.declaration()[self.name().len() + 1..];
        after_name.split_once(") -> ").expect("every schema has results")
    }

    pub(super) fn gives_list(self) -> bool {
        self.halves().1.ends_with("[]")
    }

    pub(super) fn gives_nothing(self) -> bool {
        self.halves().1 == "()"
    }

    pub(super) fn parameters(self) -> Vec<Parameter> {
        let mut depth = 0;
        let is_separator = |character| {
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                _ => {}
            }
            character == ',' && depth == 0
        };
        let (mut parameters, mut is_keyword_only) = (Vec::new(), false);
        for text in self.halves().0.split(is_separator).map(str::trim) {
            let (head, default) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
            if let Some((kind, name)) = head.rsplit_once(' ') {
                parameters.push(Parameter { name, kind, default, is_keyword_only });
            }
            is_keyword_only |= text == "*";
        }
        parameters
    }

    /// Each parameter, with its argument if the caller gave one.
    pub(super) fn bind(self, args: &Args) -> Result<Vec<(Parameter, Option<Value>)>> {
        let (name, takes_numbers) = (self.name(), self.has_flag("numbers"));
        let mut positional = args.positional.iter();
        let mut bound = Vec::new();
        for parameter in self.parameters() {
            let own = parameter.name;
            let by_position = if parameter.is_keyword_only { None } else { positional.next() };
            let by_name = args.keywords.iter().find(|(given, _)| given == own);
            let given = match (by_position, by_name) {
                (Some(_), Some(_)) => bail!(Runtime, "aten.{name} got `{own}` twice"),
                (Some(value), None) | (None, Some((_, value))) => Some(value),
                (None, None) if parameter.default.is_some() => None,
                (None, None) => bail!(Runtime, "aten.{name} needs `{own}`"),
            };
            let accept = |value: &Value| {
                accepted(parameter.kind, value, takes_numbers).ok_or_else(|| {
                    let (given, kind) = (value.type_name(), parameter.kind);
                    error!(Runtime, "aten.{name} cannot take {given} for `{kind} {own}`")
                })
            };
            bound.push((parameter, given.map(accept).transpose()?));
        }
        let extra = positional.len();
        ensure!(
            extra == 0,
            Runtime,
            "aten.{name} got {extra} more positional arguments than it takes"
        );
        for (given, _) in &args.keywords {
            let is_known = bound.iter().any(|(parameter, _)| parameter.name == given);
            ensure!(is_known, Runtime, "aten.{name} has no parameter `{given}`");
        }
        Ok(bound)
    }
}

impl Parameter {
    #[cfg(test)]
    pub(super) fn is_optional(self) -> bool {
        self.default.is_some() || self.kind.ends_with('?')
    }

    /// Whether it receives a result, as `out` does in Python.
    pub(super) fn is_out(self) -> bool {
        self.is_keyword_only && self.kind.contains('!')
    }

    /// `None` where the default only says that nothing was chosen, or is the code of an enum.
    pub(super) fn default_value(self) -> Option<Value> {
        let is_enum = ["ScalarType", "MemoryFormat"].iter().any(|it| self.kind.starts_with(it));
        self.default.filter(|text| !is_enum && !matches!(*text, "None" | "[]")).map(literal)
    }
}

fn literal(text: &str) -> Value {
    if let Some(items) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        return Value::List(items.split(", ").map(literal).collect());
    }
    match (text, text.parse::<i64>(), text.parse::<f64>()) {
        ("True" | "False", ..) => (text == "True").into(),
        (_, Ok(int), _) => int.into(),
        (_, _, Ok(float)) => float.into(),
        _ => text.trim_matches('"').into(),
    }
}

/// `value` as a parameter of this type takes it.
fn accepted(kind: &str, value: &Value, takes_numbers: bool) -> Option<Value> {
    if let Some(required) = kind.strip_suffix('?') {
        return match value {
            Value::None => Some(Value::None),
            _ => accepted(required, value, takes_numbers),
        };
    }
    // An alias annotation such as `(a!)` says nothing about what is taken.
    if let Some((plain, _)) = kind.strip_suffix(')').and_then(|kind| kind.split_once('(')) {
        return accepted(plain, value, takes_numbers);
    }
    if let Some((item, len)) = kind.strip_suffix(']').and_then(|kind| kind.rsplit_once('[')) {
        let accept = |value: &Value| accepted(item, value, false);
        let items = match (value.items(), len.parse()) {
            (Some(items), _) => items.iter().map(accept).collect::<Option<_>>()?,
            // One number stands for all the items of a list whose length is fixed.
            (None, Ok(len)) => vec![accept(value)?; len],
            (None, Err(_)) => return None,
        };
        return Some(Value::List(items));
    }
    let number = match value {
        Value::Tensor(tensor) if tensor.numel() == 1 && tensor.storage().has_data() => {
            tensor.values().next()
        }
        _ => value.as_scalar(),
    };
    match (kind, value, number) {
        ("Tensor", Value::Scalar(_), _) if takes_numbers => Some(value.clone()),
        ("int" | "SymInt", _, Some(number @ (Scalar::Int(_) | Scalar::Bool(_)))) => {
            Some(number.to_i64().into())
        }
        ("float", _, Some(number)) if !matches!(number, Scalar::Complex(_)) => {
            Some(number.to_f64().into())
        }
        ("bool", _, Some(number)) => Some(number.is_nonzero().into()),
        // The op says whether it supports these.
        ("Tensor", Value::Tensor(_), _)
        | ("Scalar", Value::Scalar(_) | Value::HugeInt(_), _)
        | ("str", Value::Str(_), _)
        | ("ScalarType", Value::DType(_), _)
        | ("Device", Value::Device(_) | Value::Str(_), _)
        | ("MemoryFormat", Value::MemoryFormat(_), _)
        | ("ScalarType" | "MemoryFormat" | "Layout", Value::Scalar(Scalar::Int(_)), _)
        | ("Generator" | "Layout" | "Storage", Value::Other(_), _)
        | ("complex", Value::Scalar(Scalar::Complex(_)), _)
        | ("t" | "Any", ..) => Some(value.clone()),
        _ => None,
    }
}

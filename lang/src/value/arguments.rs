//! The arguments of a call, and how they are matched to parameters.

use tsr_engine::Args;

use super::Value;
use crate::error::{Result, exception, raise};

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

impl<const N: usize> From<[Value; N]> for Arguments {
    fn from(positional: [Value; N]) -> Self {
        Vec::from(positional).into()
    }
}

impl From<Vec<Value>> for Arguments {
    fn from(positional: Vec<Value>) -> Self {
        Self { positional, keywords: Vec::new() }
    }
}

impl Arguments {
    /// Removes it, and gives it unless it is `None`.
    pub(crate) fn take_keyword(&mut self, name: &str) -> Option<Value> {
        let at = self.keywords.iter().position(|(given, _)| given == name)?;
        Some(self.keywords.remove(at).1).filter(|value| !value.is_none())
    }

    /// The same call with `None` for every argument.
    pub(crate) fn without_values(&self) -> Self {
        let keywords = self.keywords.iter().map(|(name, _)| (name.clone(), Value::None));
        Self { positional: vec![Value::None; self.positional.len()], keywords: keywords.collect() }
    }

    pub(crate) fn to_engine(&self) -> Result<Args> {
        let mut positional = Vec::with_capacity(self.positional.len());
        for value in &self.positional {
            positional.push(value.to_engine()?);
        }
        let mut keywords = Vec::new();
        for (name, value) in &self.keywords {
            keywords.push((name.clone(), value.to_engine()?));
        }
        Ok(Args { positional, keywords })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub kind: ParameterKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ParameterKind {
    PositionalOnly,
    Positional,
    /// `*args`
    Rest,
    KeywordOnly,
    /// `**kwargs`
    Keywords,
}

impl Parameter<'_> {
    pub(crate) fn takes_keyword(&self) -> bool {
        matches!(self.kind, ParameterKind::Positional | ParameterKind::KeywordOnly)
    }
}

/// Returns one value for each parameter. `default` gives that of the `nth`, if it has one.
pub(crate) fn bind(
    function: &str,
    parameters: &[Parameter],
    Arguments { positional, mut keywords }: Arguments,
    default: impl Fn(usize) -> Option<Value>,
) -> Result<Vec<Value>> {
    let is_known = |name: &str| {
        parameters.iter().any(|known| {
            known.kind == ParameterKind::Keywords || (known.takes_keyword() && known.name == name)
        })
    };
    if let Some((name, _)) = keywords.iter().find(|(name, _)| !is_known(name)) {
        raise!(TypeError, "{function}() has no parameter `{name}`");
    }
    let mut positional = positional.into_iter();
    let mut values = Vec::with_capacity(parameters.len());
    for (nth, parameter @ Parameter { name, kind }) in parameters.iter().enumerate() {
        let by_position = match kind {
            ParameterKind::PositionalOnly | ParameterKind::Positional => positional.next(),
            ParameterKind::Rest => Some(Value::tuple(positional.by_ref().collect())),
            ParameterKind::KeywordOnly => None,
            ParameterKind::Keywords => {
                Some(Value::dict(keywords.drain(..).map(|(name, value)| (name.into(), value)))?)
            }
        };
        let keyword =
            keywords.iter().position(|(given, _)| given == name && parameter.takes_keyword());
        values.push(match (by_position, keyword) {
            (Some(_), Some(_)) => raise!(TypeError, "{function}() got `{name}` twice"),
            (Some(value), None) => value,
            (None, Some(at)) => keywords.remove(at).1,
            (None, None) => {
                default(nth).ok_or_else(|| exception!(TypeError, "{function}() needs `{name}`"))?
            }
        });
    }
    if positional.len() > 0 {
        raise!(
            TypeError,
            "{function}() got {} more positional arguments than it takes",
            positional.len()
        );
    }
    Ok(values)
}

/// The parameters of a signature that is written as in Python, and the text of each one's default.
pub(crate) fn parse_signature(
    signature: &'static str,
) -> (Vec<Parameter<'static>>, Vec<Option<&'static str>>) {
    let mut parameters = Vec::new();
    // Beside `**`, any keyword is the caller's own, as in `dict(entries=1)`.
    let mut plain = if signature.contains("**") {
        ParameterKind::PositionalOnly
    } else {
        ParameterKind::Positional
    };
    for part in signature.split(", ").filter(|part| !part.is_empty()) {
        let (head, default) =
            part.split_once('=').map_or((part, None), |(head, default)| (head, Some(default)));
        let name = head.trim_start_matches('*');
        let kind = [plain, ParameterKind::Rest, ParameterKind::Keywords][head.len() - name.len()];
        if !name.is_empty() {
            parameters.push((Parameter { name, kind }, default));
        }
        if kind == ParameterKind::Rest {
            plain = ParameterKind::KeywordOnly;
        }
    }
    parameters.into_iter().unzip()
}

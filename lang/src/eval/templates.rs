//! `template % values` and `template.format(…)`.

use super::format::{Align, Spec, take};
use super::{Interpreter, float_to_int};
use crate::error::{Error, Result, exception, raise};
use crate::value::Value;

impl Interpreter {
    pub(crate) fn percent_format(&mut self, template: &str, operand: &Value) -> Result<String> {
        let items = match operand {
            Value::Tuple(tuple) => tuple.items.clone(),
            _ => vec![operand.clone()],
        };
        let mut values = items.into_iter();
        let mut is_keyed = matches!(operand, Value::Dict(_));
        let (mut result, mut rest) = (String::new(), template);
        while let Some((literal, after)) = rest.split_once('%') {
            result.push_str(literal);
            rest = after;
            let mut keyed = None;
            if let Some((key, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')'))
            {
                keyed = Some(self.item(operand, &key.into())?);
                is_keyed = true;
                rest = after;
            }
            let mut spec = Spec::default();
            while let Some(flag) = take(&mut rest, "-+ #0") {
                match flag {
                    '-' => (spec.align, spec.fill) = (Some(Align::Left), Some(' ')),
                    '#' => spec.alternate = true,
                    '0' => spec.zeros = true,
                    ' ' if spec.sign == "+" => {}
                    _ => spec.set_sign(flag),
                }
            }
            spec.read_sizes(&mut rest);
            match take(&mut rest, "%srdieEfFgGoxX(*cauhlL") {
                Some('%') => result.push('%'),
                Some(kind @ ('(' | '*' | 'c' | 'a' | 'u' | 'h' | 'l' | 'L')) => {
                    return Err(Error::unsupported(format!("`%{kind}` in a format")));
                }
                Some(kind) => {
                    let value = keyed
                        .or_else(|| values.next())
                        .ok_or_else(|| exception!(TypeError, "the format needs more values"))?;
                    result.push_str(&self.percent_field(spec, kind, &value)?);
                }
                None => raise!(ValueError, "a `%` in the format lacks its type"),
            }
        }
        if values.len() > 0 && !is_keyed {
            raise!(TypeError, "the format has no place for {} of the values", values.len());
        }
        Ok(result + rest)
    }

    fn percent_field(&mut self, mut spec: Spec, kind: char, value: &Value) -> Result<String> {
        if let 's' | 'r' = kind {
            let text = if kind == 's' { self.str(value) } else { self.repr(value) }?;
            return Spec { align: spec.align.or(Some(Align::Right)), zeros: false, ..spec }
                .apply(&text.into());
        }
        spec.kind = Some(if kind == 'i' { 'd' } else { kind });
        if spec.precision.is_some() && "dioxX".contains(kind) {
            return Err(Error::unsupported("a precision in the format of an integer"));
        }
        match self.number(value)? {
            Value::Float(float) if spec.kind == Some('d') => spec.apply(&float_to_int(float)?),
            number if number.as_float().is_some() => spec.apply(&number),
            other => Err(other.is_not("a real number")),
        }
    }

    pub(crate) fn brace_format(
        &mut self,
        template: &str,
        values: &[Value],
        keywords: &[(String, Value)],
    ) -> Result<String> {
        self.fill_fields(template, values, keywords, &mut (0..))
    }

    /// Takes the steps of a field such as `{0.shape[1]}`.
    fn follow(&mut self, value: &Value, path: &str) -> Result<Value> {
        let mut steps = path.split(['.', '[']).skip(1);
        steps.try_fold(value.clone(), |owner, step| match step.strip_suffix(']') {
            Some(key) => self.item(&owner, &key.parse::<usize>().map_or(key.into(), Value::from)),
            None => self.attribute(&owner, step),
        })
    }

    /// `automatic` numbers the fields without a name.
    fn fill_fields(
        &mut self,
        template: &str,
        values: &[Value],
        keywords: &[(String, Value)],
        automatic: &mut std::ops::RangeFrom<usize>,
    ) -> Result<String> {
        let (mut result, mut rest) = (String::new(), template);
        while let Some(at) = rest.find(['{', '}']) {
            let (literal, brace, after) = (&rest[..at], &rest[at..=at], &rest[at + 1..]);
            result.push_str(literal);
            if let Some(after) = after.strip_prefix(brace) {
                result.push_str(brace);
                rest = after;
                continue;
            }
            let Some((field, after)) = split_field(after).filter(|_| brace == "{") else {
                raise!(ValueError, "the format has an unmatched `{brace}`");
            };
            rest = after;
            let (head, spec) = field.split_once(':').unwrap_or((field, ""));
            let (name, conversion) = head.split_once('!').unwrap_or((head, ""));
            let (name, path) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
            let position = if name.is_empty() { automatic.next() } else { name.parse().ok() };
            let value = match position {
                Some(nth) => values
                    .get(nth)
                    .ok_or_else(|| exception!(IndexError, "the format needs more values"))?,
                None => match keywords.iter().find(|(known, _)| known == name) {
                    Some((_, value)) => value,
                    None => return Err(Error::missing_key(&name.into())),
                },
            };
            let value = &self.follow(value, path)?;
            let value = match conversion {
                "" => value.clone(),
                "s" => self.str(value)?.into(),
                "r" => self.repr(value)?.into(),
                _ => return Err(Error::unsupported(format!("the conversion `!{conversion}`"))),
            };
            let spec = self.nested(|this| this.fill_fields(spec, values, keywords, automatic))?;
            result.push_str(&self.format(&value, &spec)?);
        }
        Ok(result + rest)
    }
}

/// At the brace that closes a field, which may hold others.
fn split_field(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let end = text.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth < 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

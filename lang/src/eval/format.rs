//! Python's format specifications, such as `>8.3f`.

use tsr_engine::op;

use super::Interpreter;
use crate::error::{Error, Result, exception, raise};
use crate::marks;
use crate::value::{MAX_ITEMS, Value, float_repr};

/// Rust's formatting takes no more digits than this.
const MAX_DIGITS: usize = u16::MAX as usize - 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
    Centre,
    AfterSign,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    pub align: Option<Align>,
    /// What a number that is not negative starts with.
    pub sign: &'static str,
    pub alternate: bool,
    pub zeros: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the first character of `text` if it is among `options`.
pub(super) fn take(text: &mut &str, options: &str) -> Option<char> {
    let first = text.chars().next().filter(|&first| options.contains(first))?;
    *text = &text[first.len_utf8()..];
    Some(first)
}

impl Spec {
    fn parse(whole: &str) -> Result<Self> {
        let mut spec = Self::default();
        let mut text = whole;
        if whole.chars().nth(1).is_some_and(|second| "<>^=".contains(second)) {
            spec.fill = take(&mut text, whole);
        }
        spec.align = take(&mut text, "<>^=").map(|align| match align {
            '<' => Align::Left,
            '>' => Align::Right,
            '^' => Align::Centre,
            _ => Align::AfterSign,
        });
        if let Some(sign) = take(&mut text, "+- ") {
            spec.set_sign(sign);
        }
        spec.alternate = take(&mut text, "#").is_some();
        spec.zeros = take(&mut text, "0").is_some();
        spec.read_sizes(&mut text);
        spec.kind = take(&mut text, "bdeEfFgGosxX%");
        match text {
            "" if spec.alternate && !matches!(spec.kind, Some('b' | 'd' | 'o' | 'x' | 'X')) => {
                Err(Error::unsupported("`#` in the format of a float"))
            }
            "" => Ok(spec),
            _ if text.starts_with(['c', 'n', 'z']) => {
                Err(Error::unsupported(format!("the format '{whole}'")))
            }
            _ => Err(exception!(ValueError, "'{whole}' is not a format specification")),
        }
    }

    pub(super) fn set_sign(&mut self, flag: char) {
        self.sign = match flag {
            '+' => "+",
            ' ' => " ",
            _ => "",
        };
    }

    /// Reads the width, the grouping and the precision.
    pub(super) fn read_sizes(&mut self, text: &mut &str) {
        let number = |text: &mut &str| {
            let digits = std::iter::from_fn(|| take(text, "0123456789")?.to_digit(10));
            digits.fold(0usize, |number, digit| {
                number.saturating_mul(10).saturating_add(digit as usize)
            })
        };
        self.width = number(text);
        self.grouping = take(text, ",_");
        self.precision = take(text, ".").map(|_| number(text));
    }

    pub(super) fn apply(self, value: &Value) -> Result<String> {
        if self.precision.is_some_and(|digits| digits > MAX_DIGITS) {
            raise!(ValueError, "the precision is too large");
        }
        match (value, value.as_int(), value.as_float(), self.kind) {
            (Value::Str(text), _, _, None | Some('s')) => {
                let shown: String =
                    text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
                let fill = self.fill.unwrap_or(if self.zeros { '0' } else { ' ' });
                pad("", &shown, self.width, fill, self.align.unwrap_or(Align::Left))
            }
            (_, Some(int), _, None | Some('b' | 'd' | 'o' | 'x' | 'X'))
                if self.precision.is_none() =>
            {
                self.integer(int)
            }
            (Value::Float(float), _, _, None) => {
                self.number(is_negative(*float), "", self.float(float.abs()))
            }
            (_, _, Some(float), Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => {
                self.number(is_negative(float), "", self.float(float.abs()))
            }
            (Value::Complex(_), ..) => {
                Err(Error::unsupported("format specifications for complex numbers"))
            }
            (Value::Str(_), ..) | (_, _, Some(_), _) => {
                raise!(ValueError, "this format does not suit a {}", value.class())
            }
            _ => raise!(
                TypeError,
                "a {} takes no format specification; convert it with str() or !s",
                value.class()
            ),
        }
    }

    fn integer(self, int: i128) -> Result<String> {
        let size = int.unsigned_abs();
        let (prefix, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        if self.grouping.is_some() && !prefix.is_empty() {
            return Err(Error::unsupported("grouping digits that are not decimal"));
        }
        self.number(int < 0, if self.alternate { prefix } else { "" }, digits)
    }

    fn float(self, size: f64) -> String {
        let digits = self.precision.unwrap_or(6);
        let mut text = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('%') => format!("{:.digits$}%", size * 100.0).to_lowercase(),
            _ if !size.is_finite() => float_repr(size),
            Some('f') => format!("{size:.digits$}"),
            Some('e') => join_exponent(split_exponent(size, digits)),
            None if self.precision.is_none() => float_repr(size),
            _ => self.general(size, digits.max(1)),
        };
        if self.alternate && size.is_finite() && !text.contains('.') {
            text.insert(text.find('e').unwrap_or(text.len()), '.');
        }
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            text.to_uppercase()
        } else {
            text
        }
    }

    /// `digits` significant digits, in whichever notation suits the size.
    fn general(self, size: f64, digits: usize) -> String {
        let trim = |text: String| {
            if text.contains('.') && !self.alternate {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                text
            }
        };
        let (mantissa, exponent) = split_exponent(size, digits - 1);
        // Without a type, the result always has a digit after the point, which takes one place.
        let places = digits as i32 - i32::from(self.kind.is_none());
        if !(-4..places).contains(&exponent) {
            return join_exponent((trim(mantissa), exponent));
        }
        let text = trim(format!("{size:.*}", (digits as i32 - 1 - exponent) as usize));
        if self.kind.is_none() && !text.contains('.') { text + ".0" } else { text }
    }

    fn number(self, negative: bool, prefix: &str, mut digits: String) -> Result<String> {
        let head = format!("{}{prefix}", if negative { "-" } else { self.sign });
        let (fill, align) = if self.zeros { ('0', Align::AfterSign) } else { (' ', Align::Right) };
        let (fill, align) = (self.fill.unwrap_or(fill), self.align.unwrap_or(align));
        if let Some(separator) = self.grouping {
            // Zeros that fill the width are grouped too.
            let is_filled = fill == '0' && align == Align::AfterSign;
            let room = if is_filled { self.width.saturating_sub(head.len()) } else { 0 };
            digits = grouped(&digits, separator, room)?;
        }
        pad(&head, &digits, self.width, fill, align)
    }
}

/// Groups the digits before the point in threes, and pads them with zeros to `width`.
fn grouped(number: &str, separator: char, width: usize) -> Result<String> {
    let rest = number.trim_start_matches(|character: char| character.is_ascii_digit());
    let whole = &number[..number.len() - rest.len()];
    let room = if whole.is_empty() { 0 } else { width.saturating_sub(rest.len()) };
    let whole = pad("", whole, room - room.saturating_sub(1) / 4, '0', Align::Right)?;
    let mut text = String::new();
    for (at, digit) in whole.char_indices() {
        if at > 0 && (whole.len() - at) % 3 == 0 {
            text.push(separator);
        }
        text.push(digit);
    }
    Ok(text + rest)
}

fn is_negative(float: f64) -> bool {
    float.is_sign_negative() && !float.is_nan()
}

fn split_exponent(size: f64, decimals: usize) -> (String, i32) {
    let text = format!("{size:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (mantissa.to_owned(), exponent.parse().unwrap_or_default())
}

fn join_exponent((mantissa, exponent): (String, i32)) -> String {
    format!("{mantissa}e{exponent:+03}")
}

pub(crate) fn pad(
    sign: &str,
    text: &str,
    width: usize,
    fill: char,
    align: Align,
) -> Result<String> {
    if width > MAX_ITEMS {
        raise!(MemoryError, "a width of {width} is too large");
    }
    let missing = width.saturating_sub(sign.chars().count() + text.chars().count());
    let filler = |count: usize| fill.to_string().repeat(count);
    Ok(match align {
        Align::Left => format!("{sign}{text}{}", filler(missing)),
        Align::Right => format!("{}{sign}{text}", filler(missing)),
        Align::Centre => {
            format!("{}{sign}{text}{}", filler(missing / 2), filler(missing.div_ceil(2)))
        }
        Align::AfterSign => format!("{sign}{}{text}", filler(missing)),
    })
}

impl Interpreter {
    /// Python's `format`. A 0-dim tensor is formatted as its element.
    pub(crate) fn format(&mut self, value: &Value, spec: &str) -> Result<String> {
        if let Value::Tensor(tensor) = value
            && tensor.rank() == 0
            && !tensor.is_parameter()
            && !tensor.device().is_meta()
        {
            let item = self.op(op!(item), [value.clone()])?;
            if marks::has_garbage(tensor) {
                return pad("", "?", Spec::parse(spec)?.width, ' ', Align::Right);
            }
            return self.format(&item, spec);
        }
        if let Some(text) = self.call_special(value, "__format__", [spec.into()])? {
            return Ok(text.str()?.to_owned());
        }
        if spec.is_empty() { self.str(value) } else { Spec::parse(spec)?.apply(value) }
    }
}

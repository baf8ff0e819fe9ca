//! The methods of `str`.

use crate::error::{Result, exception, raise};
use crate::eval::{Align, Interpreter, pad};
use crate::value::{Bound, Native, Value};

const LINE_BREAKS: [char; 10] =
    ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

pub(crate) static STR_METHODS: &[Native] = &[
    Native::new("format", "self, *values, **keywords", |this, args| {
        Ok(this.brace_format(text(args)?, &args.rest("values"), &args.keywords("keywords"))?.into())
    }),
    Native::new("join", "self, iterable", |this, args| {
        let items = this.collect(&args["iterable"])?;
        Ok(items.iter().map(Value::str).collect::<Result<Vec<_>>>()?.join(text(args)?).into())
    }),
    Native::new("split", "self, sep=None, maxsplit=-1", split),
    Native::new("splitlines", "self, keepends=?", |_, args| {
        Ok(Value::list(
            text(args)?
                .replace("\r\n", "\n")
                .split_terminator(LINE_BREAKS)
                .map(Value::from)
                .collect(),
        ))
    }),
    Native::new("replace", "self, old, new, count=-1", |this, args| {
        Ok(text(args)?
            .replacen(args["old"].str()?, args["new"].str()?, limit(this, &args["count"])?)
            .into())
    }),
    Native::new("strip", "self, chars=None", |_, args| {
        Ok(text(args)?.trim_matches(stripped(args)?).into())
    }),
    Native::new("lstrip", "self, chars=None", |_, args| {
        Ok(text(args)?.trim_start_matches(stripped(args)?).into())
    }),
    Native::new("rstrip", "self, chars=None", |_, args| {
        Ok(text(args)?.trim_end_matches(stripped(args)?).into())
    }),
    Native::new("removeprefix", "self, prefix", |_, args| {
        Ok(text(args)?.strip_prefix(args["prefix"].str()?).unwrap_or(text(args)?).into())
    }),
    Native::new("startswith", "self, affix, start=?, end=?", |_, args| {
        has_affix(args, |text, affix| text.starts_with(affix))
    }),
    Native::new("endswith", "self, affix, start=?, end=?", |_, args| {
        has_affix(args, |text, affix| text.ends_with(affix))
    }),
    Native::new("count", "self, sub, start=?, end=?", |_, args| {
        Ok(text(args)?.matches(args["sub"].str()?).count().into())
    }),
    Native::new("removesuffix", "self, suffix", |_, args| {
        Ok(text(args)?.strip_suffix(args["suffix"].str()?).unwrap_or(text(args)?).into())
    }),
    Native::new("find", "self, sub, start=?, end=?", |_, args| {
        Ok(find(args, false)?.map_or(Value::Int(-1), Value::from))
    }),
    Native::new("rfind", "self, sub, start=?, end=?", |_, args| {
        Ok(find(args, true)?.map_or(Value::Int(-1), Value::from))
    }),
    Native::new("index", "self, sub, start=?, end=?", |_, args| {
        find(args, false)?
            .map(Value::from)
            .ok_or_else(|| exception!(ValueError, "the text is not found"))
    }),
    Native::new("partition", "self, sep", |_, args| {
        let (text, separator) = (text(args)?, separator(&args["sep"])?);
        let parts = text.split_once(separator).map_or([text, "", ""], |(a, b)| [a, separator, b]);
        Ok(Value::tuple(parts.map(Value::from).into()))
    }),
    Native::new("rpartition", "self, sep", |_, args| {
        let (text, separator) = (text(args)?, separator(&args["sep"])?);
        let parts = text.rsplit_once(separator).map_or(["", "", text], |(a, b)| [a, separator, b]);
        Ok(Value::tuple(parts.map(Value::from).into()))
    }),
    Native::new("rsplit", "self, sep=None, maxsplit=-1", split_from_end),
    Native::new("isdigit", "self", |_, args| {
        consists_of(args, |character| character.is_ascii_digit())
    }),
    Native::new("isalpha", "self", |_, args| consists_of(args, char::is_alphabetic)),
    Native::new("isalnum", "self", |_, args| consists_of(args, char::is_alphanumeric)),
    Native::new("isspace", "self", |_, args| consists_of(args, char::is_whitespace)),
    Native::new("capitalize", "self", |_, args| Ok(capitalized(text(args)?).into())),
    Native::new("title", "self", |_, args| {
        let words = text(args)?.split_inclusive(|character: char| !character.is_alphabetic());
        Ok(words.map(capitalized).collect::<String>().into())
    }),
    Native::new("zfill", "self, width", |this, args| {
        let (sign, digits) = text(args)?.split_at(usize::from(text(args)?.starts_with(['+', '-'])));
        Ok(pad(sign, digits, width(this, args)?, '0', Align::AfterSign)?.into())
    }),
    Native::new("center", "self, width, fillchar=' '", |this, args| {
        let width = width(this, args)?;
        let len = text(args)?.chars().count();
        // Unlike a format, it puts the odd character first if the width is odd.
        let first = if width > len && width % 2 == 1 && len % 2 == 0 {
            args["fillchar"].str()?
        } else {
            ""
        };
        Ok(pad(first, text(args)?, width, fill(args)?, Align::Centre)?.into())
    }),
    Native::new("upper", "self", |_, args| Ok(text(args)?.to_uppercase().into())),
    Native::new("lower", "self", |_, args| Ok(text(args)?.to_lowercase().into())),
    Native::new("ljust", "self, width, fillchar=' '", |this, args| {
        justify(this, args, Align::Left)
    }),
    Native::new("rjust", "self, width, fillchar=' '", |this, args| {
        justify(this, args, Align::Right)
    }),
];

fn text(args: &Bound) -> Result<&str> {
    args["self"].str()
}

/// A count for which a negative number means no limit.
fn limit(this: &mut Interpreter, count: &Value) -> Result<usize> {
    Ok(usize::try_from(this.index(count)?).unwrap_or(usize::MAX))
}

fn separator(value: &Value) -> Result<&str> {
    match value.str()? {
        "" => raise!(ValueError, "the separator is empty"),
        separator => Ok(separator),
    }
}

fn split(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let splits = limit(this, &args["maxsplit"])?;
    let mut parts: Vec<&str> = Vec::new();
    match args.some("sep").map(separator).transpose()? {
        Some(separator) => parts.extend(text(args)?.splitn(splits.saturating_add(1), separator)),
        None => {
            let mut rest = text(args)?.trim_start();
            while let Some((word, more)) =
                rest.split_once(char::is_whitespace).filter(|_| parts.len() < splits)
            {
                parts.push(word);
                rest = more.trim_start();
            }
            parts.extend((!rest.is_empty()).then_some(rest));
        }
    }
    Ok(Value::list(parts.into_iter().map(Value::from).collect()))
}

fn split_from_end(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let splits = limit(this, &args["maxsplit"])?;
    let mut parts: Vec<&str> = Vec::new();
    match args.some("sep").map(separator).transpose()? {
        Some(separator) => parts.extend(text(args)?.rsplitn(splits.saturating_add(1), separator)),
        None => {
            let mut rest = text(args)?.trim_end();
            while let Some((more, word)) =
                rest.rsplit_once(char::is_whitespace).filter(|_| parts.len() < splits)
            {
                parts.push(word);
                rest = more.trim_end();
            }
            parts.extend((!rest.is_empty()).then_some(rest));
        }
    }
    Ok(Value::list(parts.into_iter().rev().map(Value::from).collect()))
}

fn stripped(args: &Bound) -> Result<impl Fn(char) -> bool> {
    let chosen = args.some("chars").map(Value::str).transpose()?;
    Ok(move |character: char| {
        chosen.map_or(character.is_whitespace(), |chosen| chosen.contains(character))
    })
}

fn has_affix(args: &Bound, test: fn(&str, &str) -> bool) -> Result<Value> {
    let affixes = args["affix"].items().unwrap_or_else(|| vec![args["affix"].clone()]);
    let affixes = affixes.iter().map(Value::str).collect::<Result<Vec<_>>>()?;
    let text = text(args)?;
    Ok(affixes.into_iter().any(|affix| test(text, affix)).into())
}

fn width(this: &mut Interpreter, args: &Bound) -> Result<usize> {
    Ok(this.index(&args["width"])?.max(0) as usize)
}

fn fill(args: &Bound) -> Result<char> {
    args["fillchar"]
        .str()?
        .parse()
        .map_err(|_| exception!(TypeError, "the fill must be one character"))
}

fn justify(this: &mut Interpreter, args: &Bound, align: Align) -> Result<Value> {
    Ok(pad("", text(args)?, width(this, args)?, fill(args)?, align)?.into())
}

/// The position counts characters, not bytes.
fn find(args: &Bound, from_end: bool) -> Result<Option<usize>> {
    let (text, wanted) = (text(args)?, args["sub"].str()?);
    let found = if from_end { text.rfind(wanted) } else { text.find(wanted) };
    Ok(found.map(|at| text[..at].chars().count()))
}

fn consists_of(args: &Bound, test: fn(char) -> bool) -> Result<Value> {
    Ok((!text(args)?.is_empty() && text(args)?.chars().all(test)).into())
}

fn capitalized(word: &str) -> String {
    let (first, rest) = word.split_at(word.ceil_char_boundary(1));
    first.to_uppercase() + &rest.to_lowercase()
}

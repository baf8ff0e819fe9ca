//! What calling a class does.

use std::num::IntErrorKind;
use std::rc::Rc;

use tsr_engine::Complex64;

use crate::error::{Error, Result, exception, raise};
use crate::eval::{Interpreter, float_to_int, too_large};
use crate::value::{Bound, Class, Descriptor, Dict, DictKind, Native, Range, Value, shared};

/// Each is named after its class.
pub(crate) static CONSTRUCTORS: &[Native] = &[
    Native::new("bool", "x=False", |this, args| Ok(this.truth(&args["x"])?.into())),
    Native::new("int", "x=0, base=10", int),
    Native::new("float", "x=0.0", |this, args| match &args["x"] {
        Value::Str(text) => text
            .trim()
            .replace('_', "")
            .parse()
            .map(Value::Float)
            .map_err(|_| exception!(ValueError, "'{text}' is not a float")),
        other => Ok(this.float(other)?.into()),
    }),
    Native::new("complex", "real=0, imag=0", |this, args| {
        match (this.number(&args["real"])?, args["imag"].as_float()) {
            (number @ Value::Complex(_), Some(0.0)) => Ok(number),
            (Value::Complex(_) | Value::Str(_), _) => {
                Err(Error::unsupported("complex() of these arguments"))
            }
            (real, _) => {
                Ok(Value::Complex(Complex64::new(this.float(&real)?, this.float(&args["imag"])?)))
            }
        }
    }),
    Native::new("str", "object=''", |this, args| Ok(this.str(&args["object"])?.into())),
    Native::new("list", "iterable=''", |this, args| {
        this.collect(&args["iterable"]).map(Value::list)
    }),
    Native::new("tuple", "iterable=''", |this, args| {
        this.collect(&args["iterable"]).map(Value::tuple)
    }),
    Native::new("dict", "entries='', **keywords", |this, args| dict(this, args, DictKind::Plain)),
    Native::new("range", "*bounds", |this, args| {
        let [start, stop, step] =
            three_bounds(args, [Value::Int(0), Value::Int(1)])?.map(|bound| this.index(&bound));
        match (start?, stop?, step?) {
            (_, _, 0) => raise!(ValueError, "the step of a range cannot be zero"),
            (start, stop, step) => Ok(Value::Range(Rc::new(Range { start, stop, step }))),
        }
    }),
    Native::new("slice", "*bounds", |_, args| {
        Ok(Value::Slice(Rc::new(three_bounds(args, [Value::None, Value::None])?)))
    }),
    Native::new("type", "value", |_, args| Ok(args["value"].type_of())),
    Native::new("set", "iterable=''", |this, args| Value::set(this.collect(&args["iterable"])?)),
    Native::new("object", "", |_, _| {
        let class = Class::new("builtins.object", Vec::new(), Dict::default())?.into();
        Ok(Value::instance(&class, Rc::default()))
    }),
    Native::new("staticmethod", "function", |_, args| {
        Ok(Value::object(Descriptor::Static(args["function"].clone())))
    }),
    Native::new("classmethod", "function", |_, args| {
        Ok(Value::object(Descriptor::OfClass(args["function"].clone())))
    }),
    Native::new("property", "fget, fset=None, fdel=?, doc=None", |_, args| {
        Ok(Value::object(Descriptor::Property {
            get: args["fget"].clone(),
            set: args["fset"].clone(),
        }))
    }),
];

pub(crate) static COLLECTIONS: &[Native] = &[
    Native::new("collections.OrderedDict", "entries='', **keywords", |this, args| {
        dict(this, args, DictKind::Ordered)
    }),
    Native::new("collections.defaultdict", "factory=None, entries='', **keywords", |this, args| {
        dict(this, args, DictKind::Defaulting(args["factory"].clone()))
    }),
];

fn dict(this: &mut Interpreter, args: &Bound, kind: DictKind) -> Result<Value> {
    let mut dict = Dict::from_entries(entries(this, args)?)?;
    dict.kind = kind;
    Ok(Value::Dict(shared(dict)))
}

/// Start, stop and step, of which the first and the last have defaults.
fn three_bounds(args: &Bound, [start, step]: [Value; 2]) -> Result<[Value; 3]> {
    match &args.rest("bounds")[..] {
        [stop] => Ok([start, stop.clone(), step]),
        [start, stop] => Ok([start.clone(), stop.clone(), step]),
        [start, stop, step] => Ok([start.clone(), stop.clone(), step.clone()]),
        other => raise!(TypeError, "expected 1 to 3 arguments, not {}", other.len()),
    }
}

fn int(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    if !matches!(args["x"], Value::Str(_)) && args["base"].as_int() != Some(10) {
        raise!(TypeError, "int() takes a base only with a str");
    }
    if let Some(int) = this.call_special(&args["x"], "__int__", [])? {
        return Ok(int);
    }
    match this.real_number(&args["x"])? {
        Value::Float(float) => float_to_int(float),
        Value::Str(text) => parse_int(&text, this.index(&args["base"])?),
        other => {
            other.as_int().map(Value::Int).ok_or_else(|| other.is_not("a real number or a str"))
        }
    }
}

fn parse_int(text: &str, base: i64) -> Result<Value> {
    if !(2..=36).contains(&base) {
        return Err(Error::unsupported(format!("int() with base {base}")));
    }
    let mut digits = text.trim().replace('_', "").to_lowercase();
    let start = usize::from(digits.starts_with(['+', '-']));
    let has_prefix = |&(prefix, own): &(&str, i64)| {
        own == base && digits[start..].strip_prefix(prefix).is_some_and(|rest| !rest.is_empty())
    };
    if [("0b", 2), ("0o", 8), ("0x", 16)].iter().any(has_prefix) {
        // The zero stays, so that a sign after the prefix is refused.
        digits.remove(start + 1);
    }
    match i128::from_str_radix(&digits, base as u32).map_err(|error| *error.kind()) {
        Ok(int) => Ok(Value::Int(int)),
        Err(IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => Err(too_large()),
        Err(_) => raise!(ValueError, "'{text}' is not an integer"),
    }
}

/// The pairs in the arguments `entries` and `**keywords`.
pub(super) fn entries(this: &mut Interpreter, args: &Bound) -> Result<Vec<(Value, Value)>> {
    let mut entries = this.pairs(&args["entries"])?;
    entries.extend(args.keywords("keywords").into_iter().map(|(name, value)| (name.into(), value)));
    Ok(entries)
}

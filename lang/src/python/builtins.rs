//! The names that need no import.

use std::rc::Rc;

use ruff_python_ast::{CmpOp, Operator};

use tsr_engine::op;

use super::ordering::{extreme, sorted};
use super::{constructors, system};
use crate::error::{Error, Result, exception, raise};
use crate::eval::{Frame, Interpreter, Iter, Super, float_to_int};
use crate::syntax::{self, Source};
use crate::value::{Bound, Native, Value, exception_classes, shared};

/// Returns the builtins that are no functions: classes and constants.
pub(crate) fn values() -> impl Iterator<Item = (&'static str, Value)> {
    let classes = constructors::CONSTRUCTORS
        .iter()
        .map(|constructor| constructor.name)
        .chain(exception_classes());
    let constants = [
        ("Ellipsis", Value::Ellipsis),
        ("NotImplemented", Value::NotImplemented),
        ("__name__", "__main__".into()),
    ];
    classes.map(|class| (class, Value::Class(class))).chain(constants)
}

pub(crate) static FUNCTIONS: &[Native] = &[
    Native::new("print", "*values, sep=None, end=None, file=None, flush=False", print),
    Native::new("display", "*values", |this, args| {
        for value in args.rest("values") {
            let document = this.display(&value)?;
            this.output.show(&document)?;
        }
        Ok(Value::None)
    })
    .help("Shows each value as the result of an input is shown, with its picture in a notebook."),
    Native::new("len", "value", |this, args| Ok(this.len(&args["value"])?.into())),
    Native::new("repr", "value", |this, args| Ok(this.repr(&args["value"])?.into())),
    Native::new("format", "value, spec=''", |this, args| {
        Ok(this.format(&args["value"], args["spec"].str()?)?.into())
    }),
    Native::new("isinstance", "value, classes", |this, args| {
        Ok(is_instance(this, &args["value"], &args["classes"])?.into())
    }),
    Native::new("getattr", "value, name, default=...", |this, args| {
        let found = attribute(this, args)?;
        found
            .or(args.given("default").cloned())
            .map_or_else(|| this.attribute(&args["value"], args["name"].str()?), Ok)
    }),
    Native::new("hasattr", "value, name", |this, args| Ok(attribute(this, args)?.is_some().into())),
    Native::new("abs", "x", abs),
    Native::new("round", "number, ndigits=None", round),
    Native::new("pow", "base, exp, mod=?", |this, args| {
        this.binary(Operator::Pow, &args["base"], &args["exp"])
    }),
    Native::new("divmod", "a, b", |this, args| {
        if let Some(own) = this.overloaded(["__divmod__", "__rdivmod__"], &args["a"], &args["b"])? {
            return Ok(own);
        }
        let parts =
            [Operator::FloorDiv, Operator::Mod].map(|op| this.binary(op, &args["a"], &args["b"]));
        parts.into_iter().collect::<Result<_>>().map(Value::tuple)
    }),
    Native::new("sum", "iterable, start=0", |this, args| {
        this.fold(Operator::Add, &args["start"], &args["iterable"])
    }),
    Native::new("min", "*values, key=None, default=...", |this, args| {
        extreme(this, args, CmpOp::Lt)
    }),
    Native::new("max", "*values, key=None, default=...", |this, args| {
        extreme(this, args, CmpOp::Gt)
    }),
    Native::new("any", "iterable", |this, args| Ok(finds(this, &args["iterable"], true)?.into())),
    Native::new("all", "iterable", |this, args| {
        Ok((!finds(this, &args["iterable"], false)?).into())
    }),
    Native::new("sorted", "iterable, *, key=None, reverse=False", |this, args| {
        sorted(this, &args["iterable"], args).map(Value::list)
    }),
    Native::new("reversed", "sequence", |this, args| {
        if let Some(own) = this.call_special(&args["sequence"], "__reversed__", [])? {
            return Ok(own);
        }
        if matches!(args["sequence"], Value::Set(_)) {
            raise!(TypeError, "a set has no order to reverse");
        }
        if let Value::Tensor(tensor) = &args["sequence"] {
            if tensor.rank() == 0 {
                return Ok(args["sequence"].clone());
            }
            return this.op(op!(flip), [args["sequence"].clone(), Value::Int(0)]);
        }
        Ok(this.reversed(&args["sequence"])?.into())
    }),
    Native::new("iter", "iterable, sentinel=?", |this, args| {
        this.iterator(&args["iterable"]).map(Value::Iterator)
    }),
    Native::new("next", "iterator, default=...", |this, args| {
        match (this.call_special(&args["iterator"], "__next__", []), args.given("default")) {
            (Err(error), Some(default)) if error.is("StopIteration") => Ok(default.clone()),
            (item, _) => item?.ok_or_else(|| args["iterator"].is_not("an iterator")),
        }
    }),
    Native::new("enumerate", "iterable, start=0", |this, args| {
        let source = this.iterator(&args["iterable"])?;
        let start = this.index(&args["start"])?;
        Ok(Iter::Enumerate(source, start.into()).into())
    }),
    Native::new("zip", "*iterables, strict=False", |this, args| {
        let strict = this.truth(&args["strict"])?;
        Ok(zip(this, args, strict)?.into())
    }),
    Native::new("map", "function, *iterables", |this, args| {
        Ok(Iter::Map(args["function"].clone(), shared(zip(this, args, false)?)).into())
    }),
    Native::new("filter", "function, iterable", |this, args| {
        Ok(Iter::Filter(args["function"].clone(), this.iterator(&args["iterable"])?).into())
    }),
    Native::new("issubclass", "class, classes", |_, args| {
        args["class"].class_name().ok_or_else(|| args["class"].is_not("a class"))?;
        Ok(args["classes"].includes_class(&args["class"])?.into())
    }),
    Native::new("setattr", "owner, name, value", |this, args| {
        Ok(this.set_attribute(&args["owner"], args["name"].str()?, args["value"].clone())?.into())
    }),
    Native::new("delattr", "owner, name", |this, args| {
        Ok(this.delete_attribute(&args["owner"], args["name"].str()?)?.into())
    }),
    Native::new("vars", "value", |this, args| this.attribute(&args["value"], "__dict__")),
    Native::new("dir", "value=...", dir),
    Native::new("__import__", "name, globals=None, locals=None, fromlist=None, level=0", import),
    Native::new("callable", "value", |this, args| Ok(this.is_callable(&args["value"]).into())),
    Native::new("id", "value", |_, args| {
        args["value"].identity().map(Value::from).ok_or_else(|| Error::unsupported("id() of this"))
    }),
    Native::new("chr", "code", |this, args| {
        let character = u32::try_from(this.index(&args["code"])?).ok().and_then(char::from_u32);
        let character = character
            .ok_or_else(|| exception!(ValueError, "this is not a valid character code"))?;
        Ok(character.to_string().into())
    }),
    Native::new("ord", "character", |_, args| match args["character"].str()?.parse::<char>() {
        Ok(character) => Ok(Value::Int(u32::from(character).into())),
        Err(_) => raise!(TypeError, "ord() takes one character"),
    }),
    Native::new("bin", "x", |this, args| in_base(this, &args["x"], "#b")),
    Native::new("oct", "x", |this, args| in_base(this, &args["x"], "#o")),
    Native::new("hex", "x", |this, args| in_base(this, &args["x"], "#x")),
    Native::new("super", "*arguments", |this, args| {
        let caller = this.caller.take();
        Super::of(this, caller, &args.rest("arguments")).map(Value::object)
    }),
    Native::new("eval", "source, globals=None, locals=None", |this, args| {
        evaluate(this, args, true)
    }),
    Native::new("exec", "source, globals=?, locals=?", |this, args| evaluate(this, args, false)),
    Native::new("exit", "code=None", system::exit),
    Native::new("quit", "code=None", system::exit),
];

fn evaluate(this: &mut Interpreter, args: &Bound, wants_value: bool) -> Result<Value> {
    let mut scope =
        this.caller.take().map_or_else(|| Rc::clone(&this.globals), |caller| caller.scope);
    if args.some("globals").is_some() {
        scope = Rc::default();
    } else if args.some("locals").is_some() {
        scope = scope.over_globals();
    }
    for parameter in ["globals", "locals"] {
        if !matches!(args[parameter], Value::None | Value::Dict(_)) {
            return Err(args[parameter].is_not("a dict"));
        }
        for (name, value) in args.keywords(parameter) {
            scope.define(&name, value);
        }
    }
    let frame = Frame { scope, source: Source::file("<string>", args["source"].str()?) };
    let value =
        syntax::parse(&frame.source).map_err(Error::from).and_then(|suite| match &suite[..] {
            _ if !wants_value => this.exec_block(&frame, &suite).map(|_| Value::None),
            [only] if only.is_expr_stmt() => this.eval_block(&frame, &suite),
            _ => Err(Error::syntax("eval() takes one expression", frame.source.whole())),
        });
    value.map_err(Error::leaving_function)
}

fn dir(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let caller = this.caller.take();
    let mut names = match args.given("value") {
        None => caller.map_or_else(|| Rc::clone(&this.globals), |caller| caller.scope).own_names(),
        Some(value) if let Some(own) = this.call_special(value, "__dir__", [])? => {
            let own = this.collect(&own)?;
            own.iter().map(|name| name.str().map(str::to_owned)).collect::<Result<_>>()?
        }
        Some(value) => value.listed_names()?,
    };
    names.sort();
    names.dedup();
    Ok(Value::list(names.into_iter().map(Value::from).collect()))
}

fn import(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    if this.index(&args["level"])? != 0 {
        return Err(Error::unsupported("relative imports"));
    }
    let path = args["name"].str()?;
    let module = this.module(path, false)?;
    match path.split_once('.') {
        Some((top, _)) if !this.truth(&args["fromlist"])? => this.module(top, false),
        _ => Ok(module),
    }
}

fn in_base(this: &mut Interpreter, value: &Value, spec: &str) -> Result<Value> {
    let int = value.as_int().map_or_else(|| this.index(value).map(i128::from), Ok)?;
    Ok(this.format(&int.into(), spec)?.into())
}

fn print(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let texts =
        args.rest("values").iter().map(|value| this.str(value)).collect::<Result<Vec<_>>>()?;
    let separator = args.some("sep").map_or(Ok(" "), Value::str)?;
    let end = args.some("end").map_or(Ok("\n"), Value::str)?;
    let text = texts.join(separator) + end;
    match args.some("file") {
        Some(file) => this
            .attribute(file, "write")
            .and_then(|write| this.call(&write, [text.into()]))
            .map(|_| Value::None),
        None => Ok(this.output.print(&text)?.into()),
    }
}

/// `None` for an `AttributeError`. What tsr merely lacks stays an error.
fn attribute(this: &mut Interpreter, args: &Bound) -> Result<Option<Value>> {
    match this.attribute(&args["value"], args["name"].str()?) {
        Err(error) if error.is("AttributeError") => Ok(None),
        other => other.map(Some),
    }
}

fn abs(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    match &args["x"] {
        Value::Float(float) => Ok(float.abs().into()),
        Value::Complex(complex) => Ok(complex.norm().into()),
        tensor @ Value::Tensor(_) => this.op(op!(abs), [tensor.clone()]),
        other if let Some(size) = this.call_special(other, "__abs__", [])? => Ok(size),
        other => {
            let int = other.as_int().ok_or_else(|| other.is_not("a number"))?;
            this.binary(Operator::Mult, &int.into(), &int.signum().into())
        }
    }
}

fn round(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let given = Vec::from_iter(args.some("ndigits").cloned());
    if let Some(own) = this.call_special(&args["number"], "__round__", given)? {
        return Ok(own);
    }
    let digits = args.some("ndigits").map(|digits| this.index(digits)).transpose()?;
    let number = &args["number"];
    let number =
        if matches!(number, Value::Instance(_)) { this.number(number)? } else { number.clone() };
    match (&number, digits) {
        (_, Some(..0)) => Err(Error::unsupported("round() to a negative number of digits")),
        (Value::Float(float), None) => float_to_int(float.round_ties_even()),
        // Printing rounds the exact value, which multiplying by a power of ten would not.
        (Value::Float(float), Some(digits)) => {
            Ok(format!("{float:.*}", digits.min(400) as usize).parse().unwrap_or(*float).into())
        }
        (other, _) => {
            other.as_int().map(Value::Int).ok_or_else(|| other.is_not("an int or a float"))
        }
    }
}

/// Whether some item has this truth value. It stops at the first.
fn finds(this: &mut Interpreter, iterable: &Value, wanted: bool) -> Result<bool> {
    let iterator = this.iterator(iterable)?;
    while let Some(item) = this.next(&iterator)? {
        if this.truth(&item)? == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

fn zip(this: &mut Interpreter, args: &Bound, strict: bool) -> Result<Iter> {
    let sources = args
        .rest("iterables")
        .iter()
        .map(|iterable| this.iterator(iterable))
        .collect::<Result<_>>()?;
    Ok(Iter::Zip { sources, strict })
}

/// The library has objects that stand for classes, such as `np.float32`.
fn is_instance(this: &mut Interpreter, value: &Value, classes: &Value) -> Result<bool> {
    match classes {
        Value::Tuple(tuple) => {
            for class in &tuple.items {
                if this.nested(|this| is_instance(this, value, class))? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        Value::Instance(_)
            if let Some(answer) =
                this.call_special(classes, "__instancecheck__", [value.clone()])? =>
        {
            this.truth(&answer)
        }
        Value::Class(class) if value.python_base() == Some(class) => Ok(true),
        _ => classes.includes_class(&value.type_of()),
    }
}

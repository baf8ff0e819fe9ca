//! `repr` and `str`.

use tsr_engine::{Complex64, PrintOptions};

use super::Interpreter;
use crate::error::Result;
use crate::value::{DictKind, Exception, Tuple, TupleKind, Value, float_repr, qualified_name};

impl Interpreter {
    pub(crate) fn str(&mut self, value: &Value) -> Result<String> {
        match value {
            Value::Str(text) => Ok(text.to_string()),
            Value::Device(device) => Ok(device.to_string()),
            Value::Exception(exception) => self.message(exception),
            Value::Instance(_) if let Some(text) = self.call_special(value, "__str__", [])? => {
                Ok(text.str()?.to_owned())
            }
            Value::Instance(_) if let Some(raised) = value.as_exception() => {
                self.message(&Exception { instance: None, ..raised })
            }
            _ => self.repr(value),
        }
    }

    pub(crate) fn message(&mut self, exception: &Exception) -> Result<String> {
        match &exception.args[..] {
            _ if let Some(instance) = &exception.instance => self.str(instance),
            [] => Ok(String::new()),
            [only] if exception.class == "KeyError" => self.repr(only),
            [only] => self.nested(|this| this.str(only)),
            all => self.repr(&Value::tuple(all.to_vec())),
        }
    }

    pub(crate) fn print_options(&self) -> PrintOptions {
        let mut options = self.view.print_options;
        options.default_dtype = self.engine.settings().default_dtype;
        options
    }

    pub(crate) fn repr(&mut self, value: &Value) -> Result<String> {
        self.repr_within(value, &mut Vec::new())
    }

    /// `open` holds the containers that are being written, so that a cycle ends.
    fn repr_within(&mut self, value: &Value, open: &mut Vec<Value>) -> Result<String> {
        self.check_interrupt()?;
        if open.iter().any(|outer| outer.is(value)) && !matches!(value, Value::Tuple(_)) {
            return Ok(if matches!(value, Value::Dict(_)) { "{...}" } else { "[...]" }.to_owned());
        }
        if matches!(value, Value::Instance(_))
            && let Some(text) = self.call_special(value, "__repr__", [])?
        {
            return Ok(text.str()?.to_owned());
        }
        let mut parts = |interpreter: &mut Self| {
            open.push(value.clone());
            let children = value.children();
            let parts = interpreter.nested(|interpreter| {
                children.iter().map(|child| interpreter.repr_within(child, open)).collect()
            });
            open.pop();
            parts as Result<Vec<String>>
        };
        Ok(match value {
            Value::None => "None".to_owned(),
            Value::Ellipsis => "Ellipsis".to_owned(),
            Value::Bool(true) => "True".to_owned(),
            Value::Bool(false) => "False".to_owned(),
            Value::Int(value) => value.to_string(),
            Value::Float(value) => float_repr(*value),
            Value::Complex(value) => complex_repr(*value),
            Value::Str(text) => quoted(text),
            Value::Tuple(tuple) => tuple_repr(tuple, &parts(self)?),
            Value::List(_) => format!("[{}]", parts(self)?.join(", ")),
            Value::Dict(dict) => {
                let parts = parts(self)?;
                let kind = dict.borrow().kind.clone();
                let entries =
                    |between| parts.chunks(2).map(|entry| entry.join(between)).collect::<Vec<_>>();
                match kind {
                    DictKind::Plain => format!("{{{}}}", entries(": ").join(", ")),
                    DictKind::Ordered if parts.is_empty() => "OrderedDict()".to_owned(),
                    DictKind::Ordered => format!("OrderedDict([({})])", entries(", ").join("), (")),
                    DictKind::Defaulting(make) => {
                        format!(
                            "defaultdict({}, {{{}}})",
                            self.repr(&make)?,
                            entries(": ").join(", ")
                        )
                    }
                }
            }
            Value::Set(set) if set.borrow().len() == 0 => "set()".to_owned(),
            Value::Set(_) => format!("{{{}}}", parts(self)?.join(", ")),
            Value::NotImplemented => "NotImplemented".to_owned(),
            Value::Type(class) if class.is_builtin() => format!("<class '{}'>", class.name),
            Value::Type(class) => format!("<class '__main__.{}'>", class.name),
            Value::Instance(_) if let Some(raised) = value.as_exception() => {
                self.nested(|this| this.repr(&Value::Exception(raised.into())))?
            }
            Value::Instance(instance) if instance.class.is_builtin() => {
                format!("<{} object>", value.class())
            }
            Value::Instance(_) => format!("<__main__.{} object>", value.class()),
            Value::View(..) => {
                let items = Value::list(self.collect(value)?);
                format!("{}({})", value.class(), self.nested(|this| this.repr(&items))?)
            }
            Value::Range(range) if range.step == 1 => {
                format!("range({}, {})", range.start, range.stop)
            }
            Value::Range(range) => {
                format!("range({}, {}, {})", range.start, range.stop, range.step)
            }
            Value::Slice(_) | Value::Exception(_) => {
                format!("{}({})", value.class(), parts(self)?.join(", "))
            }
            Value::Iterator(_) => "<iterator>".to_owned(),
            Value::Class(class) => format!("<class '{}'>", qualified_name(class)),
            Value::Module(module) => format!("<module '{}'>", module.name),
            Value::Function(function) => format!("<function {}>", function.name),
            Value::Native(native) => format!("<built-in function {}>", native.name),
            Value::Op(entry) => format!("<built-in function {entry}>"),
            Value::Method(method) => self.repr(&method.0)?.replace("function", "method"),
            Value::Tensor(tensor) => {
                self.prepare_to_print(tensor)?;
                tensor.print(self.print_options()).into_iter().map(|piece| piece.text).collect()
            }
            Value::DType(dtype) => format!("torch.{dtype}"),
            Value::Device(device) => match device.index() {
                Some(index) => format!("device(type='{}', index={index})", device.kind()),
                None => format!("device(type='{}')", device.kind()),
            },
            Value::MemoryFormat(format) => format!("torch.{}", format.name()),
            Value::Object(object) => object.repr(self)?,
        })
    }
}

fn tuple_repr(tuple: &Tuple, items: &[String]) -> String {
    match &tuple.kind {
        TupleKind::Plain => tsr_engine::Tuple(items).to_string(),
        TupleKind::Size => format!("torch.Size([{}])", items.join(", ")),
        TupleKind::Fields(name, fields) => {
            let fields: Vec<_> =
                fields.iter().zip(items).map(|(field, item)| format!("{field}={item}")).collect();
            format!("torch.return_types.{name}(\n{})", fields.join(",\n"))
        }
    }
}

fn complex_repr(value: Complex64) -> String {
    let part = |part: f64| float_repr(part).trim_end_matches(".0").to_owned();
    let (real, imaginary) = (part(value.re), part(value.im));
    match (real.as_str(), imaginary.starts_with('-')) {
        ("0", _) => format!("{imaginary}j"),
        (_, true) => format!("({real}{imaginary}j)"),
        (_, false) => format!("({real}+{imaginary}j)"),
    }
}

/// Rust's own escapes know which characters show, but they also take out combining marks that
/// start a text.
fn is_printable(character: char) -> bool {
    character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = |character: char| match (character, u32::from(character)) {
        ('\n', _) => "\\n".to_owned(),
        ('\r', _) => "\\r".to_owned(),
        ('\t', _) => "\\t".to_owned(),
        _ if character == quote || character == '\\' => format!("\\{character}"),
        _ if character == ' ' || is_printable(character) => character.to_string(),
        (_, code @ ..0x100) => format!("\\x{code:02x}"),
        (_, code @ ..0x10000) => format!("\\u{code:04x}"),
        (_, code) => format!("\\U{code:08x}"),
    };
    format!("{quote}{}{quote}", text.chars().map(escaped).collect::<String>())
}

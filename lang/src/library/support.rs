//! `_tsr`: what the modules in `lang/library` cannot do by themselves. Users cannot import it.

use std::rc::Rc;

use rand_mt::Mt;
use tsr_engine::{Entry, Overload};

use super::autograd;
use crate::error::{Error, Result, exception};
use crate::eval::Interpreter;
use crate::value::{Bound, Class, Module, Native, Object, Value};
use crate::{Document, files, marks};

pub(super) static SUPPORT: Module = Module {
    functions: FUNCTIONS,
    values: |this| vec![("state", Value::Dict(Rc::clone(&this.library.state)))],
    ..Module::new("_tsr", "")
};

static FUNCTIONS: &[Native] = &[
    Native::new("unsupported", "what", |_, args| Err(Error::unsupported(args["what"].str()?))),
    Native::new("complain", "text", |this, args| {
        let text = args["text"].str()?;
        if !this.output.is_captured() {
            this.output.diagnose(&Document::of_verbatim(text.trim_end_matches('\n')));
        } else {
            // A column has one stream, so that its complaints are shown and compared too.
            this.output.print(text)?;
        }
        Ok(Value::None)
    }),
    Native::new("is_comparing", "", |this, _| Ok((this.output.is_captured()).into())),
    Native::new("place", "", |this, _| {
        Ok(this.located.as_ref().map(|span| span.place().to_string()).into())
    }),
    // An instance whose `__init__` has not run; `None` for a value of a built-in class.
    Native::new("blank_like", "value", |_, args| {
        let Value::Instance(instance) = &args["value"] else { return Ok(Value::None) };
        Ok(Value::instance(&instance.class, Rc::default()))
    }),
    // A method that is written in Python, bound to what `copy` makes of its receiver. Any other
    // value stays as it is.
    Native::new("rebound", "value, copy", |this, args| match &args["value"] {
        Value::Method(method) if matches!(method.0, Value::Function(_)) => {
            Ok(Value::method(method.0.clone(), &this.call(&args["copy"], [method.1.clone()])?))
        }
        other => Ok(other.clone()),
    }),
    Native::new("attributes", "tensor", |_, args| {
        Ok(Value::Dict(args["tensor"].attributes().cloned().unwrap_or_default()))
    }),
    // Whether some element is garbage. Unlike `tsr.uninitialized`, it is free if none is.
    Native::new("has_garbage", "tensor", |_, args| {
        Ok(marks::has_garbage(args["tensor"].tensor()?).into())
    }),
    Native::new("yields", "function", |_, args| {
        Ok(matches!(&args["function"], Value::Function(function) if function.yields()).into())
    }),
    Native::new("new_class", "name, *bases", |_, args| {
        let bases = args.rest("bases");
        Ok(Value::Type(Class::new(args["name"].str()?, bases, Default::default())?.into()))
    }),
    // An op by its key, also one that has no public name.
    Native::new("op", "key, *arguments, **keywords", |this, args| {
        let key = args["key"].str()?;
        let entry =
            Entry::by_key(key).ok_or_else(|| Error::unsupported(format!("the op `{key}`")))?;
        this.op(entry, args.forwarded("arguments", "keywords"))
    }),
    Native::new("aten_overloads", "op", |_, args| {
        let names = Overload::of_op(args["op"].str()?).map(|overload| overload.name().into());
        Ok(Value::tuple(names.collect()))
    }),
    Native::new("call_aten", "op, overload, arguments, keywords", call_aten),
    Native::new("setting", "name", |this, args| {
        let name = args["name"].str()?;
        let settings = this.engine.settings().list();
        Ok(settings
            .into_iter()
            .find(|(known, ..)| *known == name)
            .map(|(_, value, _)| value)
            .into())
    }),
    Native::new("set_inference_mode", "is_on", |this, args| {
        let is_on = this.truth(&args["is_on"])?;
        this.engine.set_inference_mode(is_on);
        Ok(Value::None)
    }),
    Native::new("set_grad_enabled", "enabled", |this, args| {
        let enabled = this.truth(&args["enabled"])?;
        this.engine.set_grad_enabled(enabled);
        Ok(Value::None)
    }),
    Native::new(
        "run_backward",
        "roots, grads, inputs, retain_graph, create_graph, accumulates=False",
        autograd::run_backward,
    ),
    Native::new("gradient_edge", "tensor", autograd::gradient_edge),
    Native::new("increment_version", "tensor", autograd::increment_version),
    Native::new("register_hook", "tensor, hook", autograd::register_hook),
    Native::new(
        "attach_function",
        "name, backward, inputs, outputs, dirty",
        autograd::attach_function,
    ),
    Native::new(
        "positional_arguments",
        "function, arguments, keywords",
        autograd::positional_arguments,
    ),
    Native::new("last_write", "tensor", |_, args| Ok(args["tensor"].tensor()?.changed_by().into())),
    Native::new("autocast_dtype", "kind", |this, args| {
        Ok(this.engine.autocast_dtype(args["kind"].str()?.parse()?).into())
    }),
    Native::new("set_autocast_dtype", "kind, dtype", |this, args| {
        let dtype = if let Value::DType(dtype) = args["dtype"] { Some(dtype) } else { None };
        Ok(this.engine.set_autocast_dtype(args["kind"].str()?.parse()?, dtype)?.into())
    }),
    Native::new("set_autocast_caching", "is_on", |this, args| {
        let is_on = this.truth(&args["is_on"])?;
        this.engine.set_autocast_caching(is_on);
        Ok(Value::None)
    }),
    Native::new("clear_autocast_cache", "", |this, _| {
        this.engine.clear_autocast_cache();
        Ok(Value::None)
    }),
    // The element of a 0-dim tensor, or `None` for garbage. Unlike `item`, it is no read.
    Native::new("peek", "tensor", |this, args| {
        let tensor = this.tensor(&args["tensor"])?;
        this.engine.note_printed(&tensor)?;
        let is_garbage = marks::has_garbage(&tensor);
        Ok(tensor.values().next().filter(|_| !is_garbage).into())
    }),
    Native::new("load", "path, device", files::load),
    Native::new("save_safetensors", "tensors, path", files::save_safetensors),
    Native::new("twister", "seed", twister),
    // The next `count` words of a twister, and the twister after them.
    Native::new("words", "twister, count", |this, args| {
        let mut twister = args["twister"].downcast::<Twister>()?.0.clone();
        let words = (0..this.index(&args["count"])?)
            .map(|_| Value::Int(twister.next_u32().into()))
            .collect();
        Ok(Value::tuple(vec![Value::list(words), Value::object(Twister(twister))]))
    }),
];

/// Without an `overload`, the arguments choose one.
fn call_aten(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let (op, mut arguments) = (args["op"].str()?, args.forwarded("arguments", "keywords"));
    // The engine draws from its own generator, so another one takes its place during the call.
    let generator = arguments.keywords.iter_mut().find(|(name, _)| name == "generator");
    let generator = generator.map(|(_, value)| std::mem::replace(value, Value::None));
    let arguments = arguments.to_engine()?;
    let overload = match args.some("overload") {
        Some(name) => Overload::find(&format!("aten.{op}.{}", name.str()?))
            .ok_or_else(|| exception!(AttributeError, "`aten.{op}` has no such overload"))?,
        None => Overload::choose(op, &arguments)?,
    };
    let (entry, arguments) = overload.translate(&arguments)?;
    let invoke = |this: &mut Interpreter| {
        let result = this.engine.invoke(entry, arguments);
        this.after_op()?;
        Ok(overload.returned(result?).into())
    };
    match generator.filter(|generator| !generator.is_none()) {
        Some(generator) => this.drawing_from(&generator, invoke),
        None => invoke(this),
    }
}

/// The state of a Mersenne Twister. It never changes, so that a comparison need not rewind it.
struct Twister(Mt);

/// From one word as NumPy seeds it, or from a list of them as Python does.
fn twister(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let mut word = |value: &Value| Ok(this.index(value)? as u32);
    Ok(Value::object(Twister(match args["seed"].items() {
        Some(key) => Mt::new_with_key(key.iter().map(word).collect::<Result<Vec<_>>>()?),
        None => Mt::new(word(&args["seed"])?),
    })))
}

impl Object for Twister {
    fn class(&self) -> &'static str {
        "tsr.Twister"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok("<state of a random generator>".to_owned())
    }
}

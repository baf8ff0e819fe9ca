//! The part of `_tsr` behind `torch.autograd`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use tsr_engine::{Callback, GradFn, HookHandle, Host, Moment, Pass, Tensor, WeakGradFn};

use crate::error::{Error, Result};
use crate::eval::Interpreter;
use crate::value::{Bound, Instance, Native, Object, ParameterKind, Value, bind};

impl Host for Interpreter {
    type Error = Error;

    fn call_back(
        &mut self,
        callback: &Callback,
        grads: Vec<Option<Tensor>>,
    ) -> Result<Vec<Option<Tensor>>> {
        let function: &Value = callback.downcast_ref().expect("every callback is a value");
        let caller = self.located.clone();
        let given = self.call(function, Vec::from_iter(grads.into_iter().map(Value::from)));
        self.located = caller;
        optional_tensors(&given?)
    }
}

fn optional_tensors(list: &Value) -> Result<Vec<Option<Tensor>>> {
    let item = |item: &Value| (!item.is_none()).then(|| item.tensor().cloned()).transpose();
    list.items().unwrap_or_default().iter().map(item).collect()
}

fn tensors(list: &Value) -> Result<Vec<Tensor>> {
    list.items().unwrap_or_default().iter().map(|item| item.tensor().cloned()).collect()
}

pub(super) fn run_backward(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let mut pass = Pass::default();
    pass.roots =
        tensors(&args["roots"])?.into_iter().zip(optional_tensors(&args["grads"])?).collect();
    pass.inputs = args.some("inputs").map(tensors).transpose()?;
    pass.retain_graph = this.truth(&args["retain_graph"])?;
    pass.create_graph = this.truth(&args["create_graph"])?;
    pass.accumulates = this.truth(&args["accumulates"])?;
    let found = pass.run(this);
    this.after_op()?;
    Ok(Value::tuple(found?.into_iter().map(Value::from).collect()))
}

pub(super) fn register_hook(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    Ok(this.engine.register_hook(args["tensor"].tensor()?, Rc::new(args["hook"].clone()))?.into())
}

/// Returns the arguments of a call by position, with the defaults of those that it leaves out.
pub(super) fn positional_arguments(_: &mut Interpreter, args: &Bound) -> Result<Value> {
    let (callee, bound_count) = match &args["function"] {
        Value::Method(method) => (&method.0, 1),
        other => (other, 0),
    };
    let Value::Function(function) = callee else {
        return Err(Error::unsupported("a `forward` that is not written in Python"));
    };
    let arguments = args.forwarded("arguments", "keywords");
    let has_keywords = !arguments.keywords.is_empty();
    let all = function.parameters();
    let parameters = all.get(bound_count..).unwrap_or_default();
    let default = |nth: usize| function.defaults[nth + bound_count].clone();
    let values = bind(&function.name, parameters, arguments, default)?;
    let mut positional = Vec::new();
    for (parameter, value) in parameters.iter().zip(values) {
        match parameter.kind {
            ParameterKind::PositionalOnly | ParameterKind::Positional => positional.push(value),
            ParameterKind::Rest => positional.extend(value.children()),
            _ if has_keywords => {
                return Err(Error::unsupported("keyword-only arguments of a `forward`"));
            }
            _ => {}
        }
    }
    Ok(Value::tuple(positional))
}

pub(super) fn attach_function(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let attached = this.engine.attach_function(
        (args["name"].str()?, Rc::new(args["backward"].clone())),
        &optional_tensors(&args["inputs"])?,
        &optional_tensors(&args["outputs"])?,
        &tensors(&args["dirty"])?,
    )?;
    Ok(Value::list(attached.into_iter().map(Value::from).collect()))
}

/// The node that the gradient of a tensor goes to, and the number of its output; or `None`.
pub(super) fn gradient_edge(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let tensor = this.tensor(&args["tensor"])?;
    Ok(edge(GradFn::of(&tensor)?))
}

pub(super) fn increment_version(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    this.tensor(&args["tensor"])?.increment_version();
    Ok(Value::None)
}

fn edge(edge: Option<(GradFn, usize)>) -> Value {
    edge.map(|(node, output)| Value::tuple(vec![Value::object(node), output.into()])).into()
}

thread_local! {
    /// The instance of `graph.Node` for each node that has one, by its identity.
    static OWNERS: RefCell<HashMap<usize, Weak<Instance>>> = RefCell::default();
}

fn node(args: &Bound) -> Result<&GradFn> {
    args["self"].downcast()
}

fn owner(_: &mut Interpreter, args: &Bound) -> Result<Value> {
    let identity = node(args)?.identity();
    Ok(OWNERS.with_borrow(|owners| owners.get(&identity)?.upgrade()).map(Value::Instance).into())
}

fn set_owner(_: &mut Interpreter, args: &Bound) -> Result<Value> {
    let (identity, Value::Instance(owner)) = (node(args)?.identity(), &args["owner"]) else {
        return Err(args["owner"].is_not("a node"));
    };
    OWNERS.with_borrow_mut(|owners| {
        if owners.len() == owners.capacity() {
            owners.retain(|_, owner| owner.strong_count() > 0);
        }
        owners.insert(identity, Rc::downgrade(owner));
    });
    Ok(Value::None)
}

fn add_hook(_: &mut Interpreter, args: &Bound) -> Result<Value> {
    let moment = match args["moment"].str()? {
        "before" => Moment::Before,
        "after" => Moment::After,
        _ => Moment::Accumulated,
    };
    Ok(Value::object(node(args)?.add_hook(moment, Rc::new(args["hook"].clone()))?))
}

fn output(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let nth = usize::try_from(this.index(&args["nth"])?).unwrap_or(usize::MAX);
    let values = args.some("values").map(Value::tensor).transpose()?;
    Ok(node(args)?.output(nth, values)?.into())
}

impl Object for GradFn {
    fn class(&self) -> &'static str {
        "tsr.GradFn"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok(format!("<node {}>", self.name()))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[
            Native::new("name", "self", |_, args| Ok(node(args)?.name().into())),
            Native::new("leaf", "self", |_, args| Ok(node(args)?.leaf().cloned().into())),
            Native::new("callback", "self", |_, args| {
                let callback = node(args)?.callback();
                Ok(callback.and_then(|it| it.downcast_ref::<Value>().cloned()).into())
            }),
            Native::new("next", "self", |_, args| {
                Ok(Value::list(node(args)?.next()?.into_iter().map(edge).collect()))
            }),
            Native::new("add_hook", "self, moment, hook", add_hook),
            Native::new("output", "self, nth, values=None", output),
            Native::new("downgrade", "self", |_, args| Ok(Value::object(node(args)?.downgrade()))),
            Native::new("owner", "self", owner),
            Native::new("set_owner", "self, owner", set_owner),
        ];
        METHODS
    }
}

impl Object for WeakGradFn {
    fn class(&self) -> &'static str {
        "tsr.WeakGradFn"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok("<weak reference to a node>".to_owned())
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[Native::new("upgrade", "self", |_, args| {
            Ok(args["self"].downcast::<WeakGradFn>()?.upgrade().map(Value::object).into())
        })];
        METHODS
    }
}

impl Object for HookHandle {
    fn class(&self) -> &'static str {
        "torch.utils.hooks.RemovableHandle"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok("<RemovableHandle object>".to_owned())
    }

    fn methods(&self) -> &'static [Native] {
        fn remove(_: &mut Interpreter, args: &Bound) -> Result<Value> {
            args["self"].downcast::<HookHandle>()?.remove();
            Ok(Value::None)
        }
        static METHODS: &[Native] = &[
            Native::new("remove", "self", remove).help("Keeps later passes from calling the hook."),
            Native::new("__enter__", "self", |_, args| Ok(args["self"].clone())),
            Native::new("__exit__", "self, *exception", remove),
        ];
        METHODS
    }
}

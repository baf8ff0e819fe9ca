//! The part of `_tsr` behind `torch.autograd`.

use std::rc::Rc;

use tsr_engine::{Callback, Host, Pass, Tensor};

use crate::error::{Error, Result};
use crate::eval::Interpreter;
use crate::value::{Bound, ParameterKind, Value, bind};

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
        &tensors(&args["outputs"])?,
        &tensors(&args["dirty"])?,
    )?;
    Ok(Value::list(attached.into_iter().map(Value::from).collect()))
}

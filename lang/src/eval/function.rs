//! Functions that the user defines.

use std::rc::Rc;

use ruff_python_ast::{AnyParameterRef, Expr, Parameters, Stmt};

use tsr_engine::Context;

use super::generator::Generator;
use super::layers::is_layer;
use super::scope::{Closure, ScopeKind};
use super::statement::Flow;
use super::{Frame, Interpreter, Iter};
use crate::error::{Error, Result, raise};
use crate::names::real_signatures;
use crate::syntax::{Bindings, Source};
use crate::value::{
    Arguments, Dict, Parameter, ParameterKind, Shared, Trace, Tracer, Value, bind, parse_signature,
};

/// Python's default limit.
const MAX_CALLS: usize = 1000;

pub(crate) struct Function {
    pub name: Rc<str>,
    parameters: Vec<(String, ParameterKind)>,
    pub defaults: Vec<Option<Value>>,
    pub(super) body: Vec<Stmt>,
    pub attributes: Shared<Dict>,
    pub(super) bindings: Rc<Bindings>,
    closure: Closure,
    source: Source,
}

impl Trace for Function {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.defaults.iter().flatten());
        tracer.reference(&self.attributes);
        self.closure.trace(tracer);
    }
}

impl Function {
    pub(crate) fn parameters(&self) -> Vec<Parameter<'_>> {
        self.parameters.iter().map(|(name, kind)| Parameter { name, kind: *kind }).collect()
    }

    /// Whether calling it makes a generator.
    pub(crate) fn yields(&self) -> bool {
        self.bindings.yields
    }

    pub(crate) fn docstring(&self) -> Option<&str> {
        match &*self.body.first()?.as_expr_stmt()?.value {
            Expr::StringLiteral(text) => Some(text.value.to_str()),
            _ => None,
        }
    }
}

/// The error for a call that the real function takes, and tsr's with the parameters `own` does not.
fn gap(name: &str, own: &[Parameter], given: &Arguments) -> Option<Error> {
    let takes = |signature| {
        let (parameters, defaults) = parse_signature(signature);
        bind(name, &parameters, given.clone(), |nth| defaults[nth].map(|_| Value::None)).is_ok()
    };
    if !real_signatures(name).any(takes) {
        return None;
    }
    let is_lacking = |keyword: &&String| own.iter().all(|parameter| parameter.name != *keyword);
    Some(Error::unsupported(
        match given.keywords.iter().map(|(keyword, _)| keyword).find(is_lacking) {
            Some(keyword) => format!("the argument `{keyword}` of {name}()"),
            None => format!("{name}() with these arguments"),
        },
    ))
}

impl Interpreter {
    pub(super) fn define_function(
        &mut self,
        frame: &Frame,
        name: &str,
        declared: &Parameters,
        body: Vec<Stmt>,
    ) -> Result<Value> {
        let kinds = [
            (ParameterKind::PositionalOnly, declared.posonlyargs.len()),
            (ParameterKind::Positional, declared.args.len()),
            (ParameterKind::Rest, declared.vararg.iter().len()),
            (ParameterKind::KeywordOnly, declared.kwonlyargs.len()),
            (ParameterKind::Keywords, declared.kwarg.iter().len()),
        ];
        let kinds = kinds.into_iter().flat_map(|(kind, count)| std::iter::repeat_n(kind, count));
        let parameters =
            declared.iter().map(|parameter| parameter.name().to_string()).zip(kinds).collect();
        let default = |parameter: AnyParameterRef| {
            parameter.default().map(|default| self.eval(frame, default)).transpose()
        };
        let defaults = declared.iter().map(default).collect::<Result<_>>()?;

        let bindings = Bindings::of_function(declared, &body);
        let locals = bindings.locals();
        let is_own = |(nth, parameter): (usize, AnyParameterRef)| {
            locals.get_index(nth) == Some(&parameter.name().id)
        };
        if !declared.iter().enumerate().all(is_own) {
            let message = "a parameter is repeated, or declared `global` or `nonlocal`";
            return Err(Error::syntax(message, frame.span(declared)));
        }
        let closure = frame.scope.closure(locals, bindings.free());
        Ok(Value::Function(Rc::new(Function {
            name: name.into(),
            parameters,
            defaults,
            body,
            attributes: Shared::default(),
            bindings: Rc::new(bindings),
            closure,
            source: frame.source.clone(),
        })))
    }

    /// `name` is what an error in the arguments calls it.
    pub(super) fn call_function(
        &mut self,
        function: &Rc<Function>,
        name: &str,
        arguments: Arguments,
    ) -> Result<Value> {
        if self.calls == MAX_CALLS {
            raise!(RecursionError, "calls nest more than {MAX_CALLS} deep");
        }
        let receiver = arguments.positional.first().filter(|_| &*function.name == "forward");
        let layer = receiver.filter(|receiver| is_layer(receiver)).cloned();
        let parameters = function.parameters();
        let given = function.source.is_library().then(|| arguments.without_values());
        let values = bind(name, &parameters, arguments, |nth| function.defaults[nth].clone())
            .map_err(|mistake| {
                given.and_then(|given| gap(name, &parameters, &given)).unwrap_or(mistake)
            })?;
        let scope = function.closure.enter(ScopeKind::Call(Rc::clone(&function.bindings)), values);
        let frame = Frame { scope, source: function.source.clone() };
        if function.bindings.yields {
            return Ok(Iter::Suspended(Generator::new(function, frame)).into());
        }
        self.calls += 1;
        let this: &mut Self = &mut self.guard(|this| this.calls -= 1);
        let body = |this: &mut Self| this.exec_block(&frame, &function.body);
        let run = |this: &mut Self| {
            if function.source.is_library() {
                body(this)
            } else {
                Context::in_function(this, Rc::clone(&function.name), body)
            }
        };
        let flow = match layer {
            Some(layer) => this.in_layer(layer, run),
            None => run(this),
        };
        Ok(match flow.map_err(Error::leaving_function)? {
            Flow::Return(value) => value,
            _ => Value::None,
        })
    }
}

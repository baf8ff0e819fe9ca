//! Evaluating expressions.

use std::rc::Rc;

use ruff_python_ast::{
    self as ast, BoolOp, ConversionFlag, Expr, FStringPart, InterpolatedStringElement, Stmt,
};
use ruff_text_size::{Ranged, TextRange};
use tsr_engine::Complex64;

use super::arithmetic::too_large;
use super::iterate::Loops;
use super::{Frame, Interpreter, Iter};
use crate::error::{Error, Result, raise};
use crate::value::{Arguments, Value};

impl Interpreter {
    pub(crate) fn eval(&mut self, frame: &Frame, expr: &Expr) -> Result<Value> {
        let result = self.nested(|this| this.eval_here(frame, expr));
        self.cleaned_up(result).map_err(|error| error.at(|| frame.span(expr)))
    }

    pub(super) fn eval_optional(&mut self, frame: &Frame, expr: Option<&Expr>) -> Result<Value> {
        expr.map_or(Ok(Value::None), |expr| self.eval(frame, expr))
    }

    /// Evaluates a condition.
    pub(super) fn test(&mut self, frame: &Frame, expr: &Expr) -> Result<bool> {
        let value = self.eval(frame, expr)?;
        self.truth(&value).map_err(|error| error.at(|| frame.span(expr)))
    }

    fn eval_here(&mut self, frame: &Frame, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::NoneLiteral(_) => Ok(Value::None),
            Expr::EllipsisLiteral(_) => Ok(Value::Ellipsis),
            Expr::BooleanLiteral(literal) => Ok(literal.value.into()),
            Expr::NumberLiteral(literal) => number(&literal.value),
            Expr::StringLiteral(literal) => Ok(literal.value.to_str().into()),
            Expr::FString(string) => self.eval_fstring(frame, string).map(Value::from),
            Expr::Name(name) => self.lookup(&frame.scope, &name.id),
            Expr::Tuple(tuple) => self.eval_items(frame, &tuple.elts).map(Value::tuple),
            Expr::List(list) => self.eval_items(frame, &list.elts).map(Value::list),
            Expr::Dict(dict) => self.eval_dict(frame, &dict.items),
            Expr::Slice(slice) => {
                let mut part =
                    |part: &Option<Box<Expr>>| self.eval_optional(frame, part.as_deref());
                Ok(Value::Slice(Rc::new([
                    part(&slice.lower)?,
                    part(&slice.upper)?,
                    part(&slice.step)?,
                ])))
            }
            Expr::Attribute(access) => {
                let owner = self.eval(frame, &access.value)?;
                self.locate(frame, &access.attr);
                self.attribute(&owner, &access.attr)
                    .map_err(|error| error.at(|| frame.span(&access.attr)))
            }
            Expr::Subscript(access) => {
                let owner = self.eval(frame, &access.value)?;
                let index = self.eval(frame, &access.slice)?;
                self.locate(frame, &*access.slice);
                self.item(&owner, &index)
            }
            Expr::Call(call) => {
                let callee = self.eval(frame, &call.func)?;
                let arguments = self.eval_arguments(frame, &call.arguments)?;
                self.locate_call(frame, call);
                self.caller = sees_caller(&callee).then(|| frame.clone());
                self.call(&callee, arguments)
            }
            Expr::UnaryOp(operation) => {
                let operand = self.eval(frame, &operation.operand)?;
                self.locate(frame, expr);
                self.unary(operation.op, &operand)
            }
            Expr::BinOp(operation) => {
                let left = self.eval(frame, &operation.left)?;
                let right = self.eval(frame, &operation.right)?;
                self.locate(frame, expr);
                self.binary(operation.op, &left, &right)
            }
            Expr::Compare(chain) => self.eval_comparisons(frame, chain),
            Expr::BoolOp(chain) => {
                let mut value = self.eval(frame, &chain.values[0])?;
                for next in &chain.values[1..] {
                    if self.truth(&value)? == (chain.op == BoolOp::Or) {
                        break;
                    }
                    value = self.eval(frame, next)?;
                }
                Ok(value)
            }
            Expr::If(choice) => {
                let chosen =
                    if self.test(frame, &choice.test)? { &choice.body } else { &choice.orelse };
                self.eval(frame, chosen)
            }
            Expr::Named(named) => {
                let value = self.eval(frame, &named.value)?;
                if let Expr::Name(name) = &*named.target {
                    frame.scope.assign_named(&name.id, value.clone());
                }
                Ok(value)
            }
            Expr::Lambda(lambda) => {
                let body = ast::StmtReturn {
                    node_index: Default::default(),
                    range: lambda.range,
                    value: Some(lambda.body.clone()),
                };
                let parameters = lambda.parameters.as_deref();
                self.define_function(
                    frame,
                    "<lambda>",
                    parameters.unwrap_or(&Default::default()),
                    vec![Stmt::Return(body)],
                )
            }
            Expr::ListComp(list) => self
                .comprehend(frame, &list.generators, |this, frame| this.eval(frame, &list.elt))
                .map(Value::list),
            Expr::DictComp(ast::ExprDictComp { key: Some(key), value, generators, .. }) => {
                let entries = self.comprehend(frame, generators, |this, frame| {
                    Ok((this.eval(frame, key)?, this.eval(frame, value)?))
                })?;
                Value::dict(entries)
            }
            Expr::Generator(generator) => {
                let loops = Loops::of_generator(self, frame, generator)?;
                Ok(Iter::Generator(Rc::new(generator.clone()), loops).into())
            }
            Expr::Set(set) => self.eval_items(frame, &set.elts).and_then(Value::set),
            Expr::SetComp(set) => self
                .comprehend(frame, &set.generators, |this, frame| this.eval(frame, &set.elt))
                .and_then(Value::set),
            Expr::Yield(_) | Expr::YieldFrom(_) => {
                Err(Error::unsupported("`yield` within an expression"))
            }
            Expr::BytesLiteral(_) => Err(Error::unsupported("bytes")),
            Expr::IpyEscapeCommand(_) => {
                Err(Error::unsupported("assigning a command's result; each has a `tsr.` function"))
            }
            _ => Err(Error::unsupported("this kind of expression")),
        }
    }

    /// In a chain of methods, each is at its own name.
    pub(super) fn locate_call(&mut self, frame: &Frame, call: &ast::ExprCall) {
        let start =
            call.func.as_attribute_expr().map_or(call.start(), |method| method.attr.start());
        self.locate(frame, &TextRange::new(start, call.end()));
    }

    fn eval_items(&mut self, frame: &Frame, exprs: &[Expr]) -> Result<Vec<Value>> {
        let mut items = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match expr {
                Expr::Starred(starred) => {
                    let iterable = self.eval(frame, &starred.value)?;
                    items.extend(self.collect(&iterable)?);
                }
                _ => items.push(self.eval(frame, expr)?),
            }
        }
        Ok(items)
    }

    /// The entries behind `**`.
    fn eval_entries(&mut self, frame: &Frame, expr: &Expr) -> Result<Vec<(Value, Value)>> {
        match self.eval(frame, expr)? {
            Value::Dict(dict) => Ok(dict.borrow().entries().cloned().collect()),
            other => Err(other.is_not("a dict")),
        }
    }

    fn eval_dict(&mut self, frame: &Frame, items: &[ast::DictItem]) -> Result<Value> {
        let mut entries = Vec::new();
        for item in items {
            match &item.key {
                Some(key) => entries.push((self.eval(frame, key)?, self.eval(frame, &item.value)?)),
                None => entries.extend(self.eval_entries(frame, &item.value)?),
            }
        }
        Value::dict(entries)
    }

    pub(super) fn eval_arguments(
        &mut self,
        frame: &Frame,
        written: &ast::Arguments,
    ) -> Result<Arguments> {
        let mut arguments = Arguments::from(self.eval_items(frame, &written.args)?);
        for keyword in &written.keywords {
            let entries = match &keyword.arg {
                Some(name) => vec![(name.as_str().into(), self.eval(frame, &keyword.value)?)],
                None => self.eval_entries(frame, &keyword.value)?,
            };
            // The keys of one dict differ already.
            let known = arguments.keywords.len();
            for (name, value) in entries {
                let name = name.str()?;
                if arguments.keywords[..known].iter().any(|(earlier, _)| earlier == name) {
                    raise!(TypeError, "the keyword `{name}` is given twice");
                }
                arguments.keywords.push((name.to_owned(), value));
            }
        }
        Ok(arguments)
    }

    fn eval_comparisons(&mut self, frame: &Frame, chain: &ast::ExprCompare) -> Result<Value> {
        let mut left = self.eval(frame, &chain.left)?;
        let mut result = Value::Bool(true);
        for (&op, right) in chain.ops.iter().zip(&chain.comparators) {
            if !self.truth(&result)? {
                break;
            }
            let right = self.eval(frame, right)?;
            self.locate(frame, chain);
            (result, left) = (self.compare(op, &left, &right)?, right);
        }
        Ok(result)
    }

    fn comprehend<T>(
        &mut self,
        frame: &Frame,
        clauses: &[ast::Comprehension],
        element: impl Fn(&mut Self, &Frame) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut loops = Loops::start(self, frame, clauses)?;
        let mut elements = Vec::new();
        while loops.advance(self, clauses)? {
            elements.push(element(self, &loops.frame)?);
        }
        Ok(elements)
    }

    fn eval_fstring(&mut self, frame: &Frame, string: &ast::ExprFString) -> Result<String> {
        let part = |part: &FStringPart| match part {
            FStringPart::Literal(literal) => Ok(literal.value.to_string()),
            FStringPart::FString(string) => self.interpolate(frame, &string.elements),
        };
        string.value.iter().map(part).collect()
    }

    fn interpolate(
        &mut self,
        frame: &Frame,
        elements: &[InterpolatedStringElement],
    ) -> Result<String> {
        let element = |element: &InterpolatedStringElement| match element {
            InterpolatedStringElement::Literal(literal) => Ok(literal.value.to_string()),
            InterpolatedStringElement::Interpolation(field) => {
                let value = self.eval(frame, &field.expression)?;
                let label = field.debug_text.as_ref().map_or("", |text| text.as_str());
                let value = match field.conversion {
                    ConversionFlag::None if label.is_empty() || field.format_spec.is_some() => {
                        value
                    }
                    ConversionFlag::None | ConversionFlag::Repr => self.repr(&value)?.into(),
                    ConversionFlag::Str => self.str(&value)?.into(),
                    ConversionFlag::Ascii => return Err(Error::unsupported("the conversion `!a`")),
                };
                let spec = field
                    .format_spec
                    .as_ref()
                    .map(|spec| self.interpolate(frame, &spec.elements))
                    .transpose()?;
                let text = self
                    .format(&value, &spec.unwrap_or_default())
                    .map_err(|error| error.at(|| frame.span(field)))?;
                Ok(format!("{label}{text}"))
            }
        };
        elements.iter().map(element).collect()
    }
}

fn number(literal: &ast::Number) -> Result<Value> {
    Ok(match literal {
        ast::Number::Int(int) => match int.as_u64() {
            Some(small) => Value::Int(small.into()),
            None => Value::Int(long_literal(&int.to_string()).ok_or_else(too_large)?),
        },
        ast::Number::Float(float) => Value::Float(*float),
        ast::Number::Complex { real, imag } => Value::Complex(Complex64::new(*real, *imag)),
    })
}

fn long_literal(written: &str) -> Option<i128> {
    let text = written.replace('_', "").to_lowercase();
    let (radix, digits) = match text.split_at(2) {
        ("0x", digits) => (16, digits),
        ("0o", digits) => (8, digits),
        ("0b", digits) => (2, digits),
        _ => (10, text.as_str()),
    };
    i128::from_str_radix(digits, radix).ok()
}

/// These builtins look at the variables of the code that calls them.
fn sees_caller(callee: &Value) -> bool {
    matches!(callee, Value::Native(native) if ["super", "eval", "exec", "dir", "breakpoint"].contains(&native.name))
}

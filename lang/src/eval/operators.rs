//! Which values an operator means what for.

use std::rc::Rc;

use std::sync::OnceLock;

use ruff_python_ast::{Operator, UnaryOp};
use tsr_engine::{Args, Entry, Namespace, op};

use super::Interpreter;
use super::arithmetic::{self, too_large};
use super::sets::is_set_like;
use crate::error::{Error, Result, exception, raise};
use crate::value::{DictKind, MAX_ITEMS, Tuple, TupleKind, Value, check_room, shared};

fn is_operand(value: &Value) -> bool {
    matches!(value, Value::Tensor(_)) || value.as_complex().is_some()
}

/// What `op` calls for a tensor on its left. It is looked up once.
fn tensor_method(op: Operator) -> Option<Entry> {
    const COUNT: usize = 13;
    static METHODS: [OnceLock<Option<Entry>>; COUNT] = [const { OnceLock::new() }; COUNT];
    *METHODS.get(op as usize)?.get_or_init(|| Entry::find(Namespace::TENSOR, op.dunder()))
}

/// The right operand goes first if its class derives from the left's, and for arithmetic has a
/// `reflected` method of its own.
fn goes_first(right: &Value, left: &Value, reflected: &str) -> bool {
    let (Value::Instance(_), Value::Instance(_)) = (left, right) else { return false };
    let [base, derived] = [left, right].map(Value::type_of);
    if !derived.ancestry()[1..].iter().any(|ancestor| ancestor.is(&base)) {
        return false;
    }
    let is_arithmetic = reflected.starts_with("__r");
    match [base, derived].map(|class| class.inherited(&class.ancestry(), reflected)) {
        [Some(inherited), Some(own)] if is_arithmetic => !inherited.is(&own),
        _ => true,
    }
}

impl Interpreter {
    /// What an instance on either side makes of an operator, by its method or the reflected one.
    pub(crate) fn overloaded(
        &mut self,
        methods: [&str; 2],
        left: &Value,
        right: &Value,
    ) -> Result<Option<Value>> {
        let mut attempts = [(methods[0], left, right), (methods[1], right, left)];
        if goes_first(right, left, methods[1]) {
            attempts.reverse();
        }
        for (method, owner, other) in attempts {
            if matches!(owner, Value::Instance(_) | Value::Object(_))
                && let Some(result) = self.call_special(owner, method, [other.clone()])?
                && !matches!(result, Value::NotImplemented)
            {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    pub(crate) fn truth(&mut self, value: &Value) -> Result<bool> {
        match value {
            Value::None => Ok(false),
            Value::Bool(value) => Ok(*value),
            Value::Str(text) => Ok(!text.is_empty()),
            Value::Tuple(_)
            | Value::List(_)
            | Value::Dict(_)
            | Value::Set(_)
            | Value::View(..)
            | Value::Range(_) => Ok(self.len(value)? > 0),
            Value::Tensor(tensor) => {
                self.engine.touch(tensor)?;
                if tensor.numel() != 1 {
                    let error = exception!(
                        RuntimeError,
                        "a tensor of {} elements is neither true nor false",
                        tensor.numel()
                    );
                    return Err(error.with_hint(Some("use .all() or .any()".to_owned())));
                }
                let item = self.op(op!(item), [value.clone()])?;
                self.truth(&item)
            }
            _ => match self.special_method(value, "__bool__") {
                Some(method) => match self.call(&method, [])? {
                    Value::Bool(answer) => Ok(answer),
                    other => {
                        raise!(TypeError, "__bool__ must return a bool, not {}", other.class())
                    }
                },
                None if self.special_method(value, "__len__").is_some() => Ok(self.len(value)? > 0),
                None => Ok(value.as_complex().is_none_or(|number| number != 0.0.into())),
            },
        }
    }

    pub(crate) fn len(&mut self, value: &Value) -> Result<usize> {
        Ok(match value {
            Value::Str(text) => text.char_count(),
            Value::Tuple(tuple) => tuple.items.len(),
            Value::List(list) => list.borrow().len(),
            Value::Dict(dict) | Value::Set(dict) | Value::View(dict, _) => dict.borrow().len(),
            _ if let Some(len) = self.call_special(value, "__len__", [])? => {
                usize::try_from(self.index(&len)?)
                    .map_err(|_| exception!(ValueError, "a length is negative"))?
            }
            Value::Range(range) => range.len(),
            Value::Tensor(tensor) => *tensor
                .shape()
                .first()
                .ok_or_else(|| exception!(TypeError, "a 0-dim tensor has no length"))?,
            _ => raise!(TypeError, "a value of type {} has no length", value.class()),
        })
    }

    /// Calls the special method behind an operator on tensors.
    pub(super) fn tensor_operator<const N: usize>(
        &mut self,
        method: &str,
        operands: [&Value; N],
    ) -> Result<Value> {
        let entry = Entry::find(Namespace::TENSOR, method)
            .ok_or_else(|| Error::unsupported(format!("`torch.Tensor.{method}`")))?;
        let mut positional = Vec::with_capacity(N);
        for operand in operands {
            positional.push(operand.to_engine()?);
        }
        self.run_op(entry, Args { positional, keywords: Vec::new() })
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &Value) -> Result<Value> {
        Ok(match (op, operand, operand.as_int()) {
            (UnaryOp::Not, ..) => Value::Bool(!self.truth(operand)?),
            (UnaryOp::UAdd, _, Some(int)) => Value::Int(int),
            (UnaryOp::USub, _, Some(int)) => Value::Int(int.checked_neg().ok_or_else(too_large)?),
            (UnaryOp::Invert, _, Some(int)) => Value::Int(!int),
            (UnaryOp::UAdd, Value::Float(_) | Value::Complex(_), _) => operand.clone(),
            (UnaryOp::UAdd, Value::Tensor(_), _) => self.tensor_operator("__pos__", [operand])?,
            (UnaryOp::USub, Value::Float(float), _) => Value::Float(-float),
            (UnaryOp::USub, Value::Complex(complex), _) => Value::Complex(-complex),
            (UnaryOp::USub, Value::Tensor(_), _) => self.tensor_operator("__neg__", [operand])?,
            (UnaryOp::Invert, Value::Tensor(_), _) => {
                self.tensor_operator("__invert__", [operand])?
            }
            (UnaryOp::USub, ..)
                if let Some(result) = self.call_special(operand, "__neg__", [])? =>
            {
                result
            }
            (UnaryOp::UAdd, ..)
                if let Some(result) = self.call_special(operand, "__pos__", [])? =>
            {
                result
            }
            (UnaryOp::Invert, ..)
                if let Some(result) = self.call_special(operand, "__invert__", [])? =>
            {
                result
            }
            _ => raise!(TypeError, "unary {op} does not take {}", operand.class()),
        })
    }

    pub(crate) fn binary(&mut self, op: Operator, left: &Value, right: &Value) -> Result<Value> {
        if let (Value::Tensor(tensor), Value::Tensor(_) | Value::Int(_) | Value::Float(_)) =
            (left, right)
            && let Some(entry) = tensor_method(op)
        {
            let positional = vec![tensor.into(), right.to_engine()?];
            return self.run_op(entry, Args { positional, keywords: Vec::new() });
        }
        if let Some(result) = arithmetic::numbers(op, left, right)? {
            return Ok(result);
        }
        let numbers = (left.beside(right), right.beside(left));
        let (left, right) =
            (numbers.0.as_ref().unwrap_or(left), numbers.1.as_ref().unwrap_or(right));
        if let Some(result) = self.overloaded([op.dunder(), op.reflected_dunder()], left, right)? {
            return Ok(result);
        }
        let is_sequence =
            |value: &Value| matches!(value, Value::Str(_) | Value::List(_) | Value::Tuple(_));
        if op == Operator::Add && is_sequence(left) && is_sequence(right) {
            check_room::<u8>(left.item_bytes() + right.item_bytes())?;
        }
        Ok(match (op, left, right) {
            (_, Value::Tensor(_), _) if is_operand(right) => {
                self.tensor_operator(op.dunder(), [left, right])?
            }
            (_, _, Value::Tensor(_)) if is_operand(left) && op != Operator::MatMult => {
                self.tensor_operator(op.reflected_dunder(), [right, left])?
            }
            (Operator::Add, Value::Str(a), Value::Str(b)) => Value::Str(a.concat(b)),
            (Operator::Add, Value::List(a), Value::List(b)) => {
                Value::list(a.borrow().iter().chain(b.borrow().iter()).cloned().collect())
            }
            (Operator::Add, Value::Tuple(a), Value::Tuple(b)) => {
                let like = if b.kind == TupleKind::Size { right } else { left };
                like.with_items([&a.items[..], &b.items[..]].concat())
            }
            (Operator::Mult, sequence, count) | (Operator::Mult, count, sequence)
                if is_sequence(sequence) =>
            {
                self.repeat(sequence, count)?
            }
            (Operator::Mod, Value::Str(template), _) => {
                self.percent_format(template, right)?.into()
            }
            (Operator::BitOr, Value::Dict(a), Value::Dict(b)) => {
                let (mut union, b) = (a.borrow().clone(), b.borrow());
                if matches!(union.kind, DictKind::Plain) {
                    union.kind = b.kind.clone();
                }
                union.extend(b.entries().cloned())?;
                Value::Dict(shared(union))
            }
            (Operator::BitOr | Operator::BitAnd | Operator::BitXor | Operator::Sub, _, _)
                if is_set_like(left) && is_set_like(right) =>
            {
                self.combine_sets(op, left, right)?
            }
            (_, Value::View(..) | Value::Class(_), _)
            | (_, _, Value::View(..) | Value::Class(_)) => {
                return Err(Error::unsupported(format!(
                    "{op} of {} and {}",
                    left.class(),
                    right.class()
                )));
            }
            _ => raise!(TypeError, "{op} does not take {} and {}", left.class(), right.class()),
        })
    }

    /// Combines `start` with each item in turn, as it arrives.
    pub(crate) fn fold(&mut self, op: Operator, start: &Value, iterable: &Value) -> Result<Value> {
        let iterator = self.iterator(iterable)?;
        let mut total = start.clone();
        while let Some(item) = self.next(&iterator)? {
            total = self.binary(op, &total, &item)?;
        }
        Ok(total)
    }

    pub(super) fn binary_in_place(
        &mut self,
        op: Operator,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        let number = right.beside(left);
        let right = number.as_ref().unwrap_or(right);
        match (op, left) {
            (_, Value::Tensor(_)) if is_operand(right) && op != Operator::MatMult => {
                return self.tensor_operator(op.in_place_dunder(), [left, right]);
            }
            (_, Value::Instance(_))
                if let Some(result) =
                    self.call_special(left, op.in_place_dunder(), [right.clone()])?
                    && !matches!(result, Value::NotImplemented) =>
            {
                return Ok(result);
            }
            (Operator::Add, Value::List(list)) => {
                let more = self.collect(right)?;
                check_room::<Value>(more.len())?;
                list.borrow_mut().extend(more);
                return Ok(left.clone());
            }
            (Operator::BitOr, Value::Dict(dict)) => {
                let more = self.pairs(right)?;
                dict.borrow_mut().extend(more)?;
                return Ok(left.clone());
            }
            (Operator::BitOr | Operator::BitXor | Operator::Sub, Value::Set(set))
                if is_set_like(right) =>
            {
                self.update_set(op, set, right)?;
                return Ok(left.clone());
            }
            _ => {}
        }
        match (left, self.binary(op, left, right)?) {
            (Value::List(list), Value::List(result)) => _ = list.replace(result.take()),
            (Value::Set(set), Value::Set(result)) => _ = set.replace(result.take()),
            (_, result) => return Ok(result),
        }
        Ok(left.clone())
    }

    fn repeat(&mut self, sequence: &Value, count: &Value) -> Result<Value> {
        let len = self.len(sequence)?;
        let count = self.index(count)?.max(0) as usize;
        if len.saturating_mul(count) > MAX_ITEMS {
            raise!(MemoryError, "{count} times {len} items are too many");
        }
        check_room::<u8>(sequence.item_bytes().saturating_mul(count))?;
        Ok(match sequence {
            Value::Str(text) => text.repeat(count).into(),
            _ => sequence
                .with_items(sequence.children().into_iter().cycle().take(len * count).collect()),
        })
    }
}

impl Value {
    /// What it takes to build a string, list or tuple as long as this one.
    fn item_bytes(&self) -> usize {
        match self {
            // The buffer of a string may double as it grows.
            Self::Str(text) => 2 * text.len(),
            Self::List(list) => list.borrow().len() * size_of::<Self>(),
            Self::Tuple(tuple) => size_of_val(&tuple.items[..]),
            _ => 0,
        }
    }

    /// A list or tuple of the same class as this one.
    pub(super) fn with_items(&self, items: Vec<Self>) -> Self {
        match self {
            Self::List(_) => Self::list(items),
            Self::Tuple(tuple) if tuple.kind == TupleKind::Size => {
                Self::Tuple(Rc::new(Tuple { items, kind: TupleKind::Size }))
            }
            _ => Self::tuple(items),
        }
    }
}

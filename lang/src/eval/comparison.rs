//! Equality, order and membership.

use std::cmp::Ordering;

use ruff_python_ast::CmpOp;

use tsr_engine::op;

use super::Interpreter;
use super::sets::is_set_like;
use crate::error::{Error, Result, raise};
use crate::value::{DictKind, Part, Value};

impl Interpreter {
    pub(crate) fn compare(&mut self, op: CmpOp, left: &Value, right: &Value) -> Result<Value> {
        let (method, mirrored, accepts): (_, _, fn(Ordering) -> bool) = match op {
            CmpOp::Is | CmpOp::IsNot => {
                return Ok(Value::Bool(left.is(right) == (op == CmpOp::Is)));
            }
            CmpOp::In | CmpOp::NotIn => {
                return Ok(Value::Bool(self.contains(right, left)? == (op == CmpOp::In)));
            }
            CmpOp::Eq => ("__eq__", "__eq__", Ordering::is_eq),
            CmpOp::NotEq => ("__ne__", "__ne__", Ordering::is_ne),
            CmpOp::Lt => ("__lt__", "__gt__", Ordering::is_lt),
            CmpOp::LtE => ("__le__", "__ge__", Ordering::is_le),
            CmpOp::Gt => ("__gt__", "__lt__", Ordering::is_gt),
            CmpOp::GtE => ("__ge__", "__le__", Ordering::is_ge),
        };
        let numbers = (left.beside(right), right.beside(left));
        let (left, right) =
            (numbers.0.as_ref().unwrap_or(left), numbers.1.as_ref().unwrap_or(right));
        if let Some(result) = self.overloaded([method, mirrored], left, right)? {
            return Ok(result);
        }
        if op == CmpOp::NotEq
            && let Some(equal) = self.overloaded(["__eq__"; 2], left, right)?
        {
            return Ok(Value::Bool(!self.truth(&equal)?));
        }
        let order = match (left, right) {
            _ if is_set_like(left) && is_set_like(right) => match self.order_sets(left, right)? {
                None if op == CmpOp::NotEq => return Ok(Value::Bool(true)),
                order => order,
            },
            (Value::Tensor(_), Value::Tensor(_)) => {
                return self.tensor_operator(method, [left, right]);
            }
            (Value::Tensor(_), _) if right.as_complex().is_some() => {
                return self.tensor_operator(method, [left, right]);
            }
            (_, Value::Tensor(_)) if left.as_complex().is_some() => {
                return self.tensor_operator(mirrored, [right, left]);
            }
            _ if matches!(op, CmpOp::Eq | CmpOp::NotEq) => {
                return Ok(Value::Bool(self.equal(left, right)? == (op == CmpOp::Eq)));
            }
            (Value::Str(a), Value::Str(b)) => Some(str::cmp(a, b)),
            (Value::List(_), Value::List(_)) | (Value::Tuple(_), Value::Tuple(_)) => {
                let (a, b) = (left.children(), right.children());
                match self.first_difference(&a, &b)? {
                    Some(at) => return self.nested(|this| this.compare(op, &a[at], &b[at])),
                    None => Some(a.len().cmp(&b.len())),
                }
            }
            _ if left.as_float().is_some() && right.as_float().is_some() => {
                order_of_numbers(left, right)
            }
            _ => raise!(TypeError, "{op} does not take {} and {}", left.class(), right.class()),
        };
        Ok(Value::Bool(order.is_some_and(accepts)))
    }

    pub(crate) fn holds(&mut self, op: CmpOp, left: &Value, right: &Value) -> Result<bool> {
        let result = self.compare(op, left, right)?;
        self.truth(&result)
    }

    /// Equality as containers see it, which identity implies.
    pub(crate) fn same(&mut self, left: &Value, right: &Value) -> Result<bool> {
        Ok(left.is(right) || self.nested(|this| this.holds(CmpOp::Eq, left, right))?)
    }

    fn first_difference(&mut self, left: &[Value], right: &[Value]) -> Result<Option<usize>> {
        for (at, (a, b)) in left.iter().zip(right).enumerate() {
            if !self.same(a, b)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    fn equal(&mut self, left: &Value, right: &Value) -> Result<bool> {
        Ok(match (left, right) {
            (Value::List(_), Value::List(_)) | (Value::Dict(_), Value::Dict(_))
                if self.len(left)? != self.len(right)? =>
            {
                false
            }
            (Value::List(_), Value::List(_))
            | (Value::Tuple(_), Value::Tuple(_))
            | (Value::Slice(_), Value::Slice(_)) => {
                let (a, b) = (left.children(), right.children());
                a.len() == b.len() && self.first_difference(&a, &b)?.is_none()
            }
            (Value::Dict(a), Value::Dict(b)) => {
                let (a, b) = (a.borrow().clone(), b.borrow().clone());
                if let (DictKind::Ordered, DictKind::Ordered) = (&a.kind, &b.kind) {
                    return self
                        .equal(&Value::list(left.children()), &Value::list(right.children()));
                }
                let ours: Vec<_> = a.entries().map(|(_, value)| value.clone()).collect();
                let theirs: Option<Vec<_>> =
                    a.entries().map(|(key, _)| b.get(key)).collect::<Result<_>>()?;
                match theirs {
                    Some(theirs) => self.first_difference(&ours, &theirs)?.is_none(),
                    None => false,
                }
            }
            (Value::View(..), Value::View(..)) => {
                return Err(Error::unsupported("comparing views of dicts"));
            }
            (Value::Method(a), Value::Method(b)) => a.0.is(&b.0) && a.1.is(&b.1),
            (Value::Range(a), Value::Range(b)) => {
                (a.len(), a.get(0), a.get(1)) == (b.len(), b.get(0), b.get(1))
            }
            (Value::Complex(a), other) | (other, Value::Complex(a)) => {
                other.as_complex() == Some(*a)
            }
            _ if left.as_float().is_some() => {
                order_of_numbers(left, right) == Some(Ordering::Equal)
            }
            _ => left.is(right),
        })
    }

    fn contains(&mut self, container: &Value, item: &Value) -> Result<bool> {
        match (container, item) {
            (Value::Str(text), _) => Ok(text.contains(item.str()?)),
            (Value::Dict(dict) | Value::Set(dict) | Value::View(dict, Part::Keys), _) => {
                Ok(dict.borrow().get(item)?.is_some())
            }
            _ if let Some(answer) =
                self.call_special(container, "__contains__", [item.clone()])? =>
            {
                self.truth(&answer)
            }
            (Value::Range(range), Value::Int(int)) => Ok(range.contains(*int)),
            (Value::Tensor(_), Value::None | Value::Str(_) | Value::List(_) | Value::Tuple(_)) => {
                raise!(RuntimeError, "a tensor holds numbers and tensors, not {}", item.class())
            }
            (Value::Tensor(_), _) => {
                let matches = self.tensor_operator("__eq__", [container, item])?;
                let any = self.op(op!(any), [matches])?;
                self.truth(&any)
            }
            _ => {
                let iterator = self.iterator(container)?;
                while let Some(candidate) = self.next(&iterator)? {
                    if self.same(&candidate, item)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }
}

/// Exact, also between a float and an integer that no float holds.
fn order_of_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    let whole = |value: &Value| value.as_int().or(value.as_float().map(|float| float as i128));
    Some(left.as_float()?.partial_cmp(&right.as_float()?)?.then(whole(left).cmp(&whole(right))))
}

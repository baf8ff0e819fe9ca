//! The operators of sets. Each goes through no more members than it must.

use std::cmp::Ordering;
use std::rc::Rc;

use ruff_python_ast::Operator;

use super::Interpreter;
use crate::error::Result;
use crate::value::{Dict, Part, Shared, Value, shared};

pub(super) fn is_set_like(value: &Value) -> bool {
    matches!(value, Value::Set(_) | Value::View(_, Part::Keys | Part::Items))
}

/// Any iterable, as an operand.
struct SetOperand {
    keys: Shared<Dict>,
    is_set: bool,
}

impl SetOperand {
    fn len(&self) -> usize {
        self.keys.borrow().len()
    }

    fn members(&self) -> Vec<Value> {
        let keys = self.keys.borrow();
        if self.is_set { keys.members() } else { keys.entries().map(|it| it.0.clone()).collect() }
    }

    /// Its members that `other` has, or else those that it lacks.
    fn filtered(&self, other: &Self, is_shared: bool) -> Result<Vec<Value>> {
        let mut kept = Vec::new();
        for member in self.members() {
            if other.keys.borrow().get(&member)?.is_some() == is_shared {
                kept.push(member);
            }
        }
        Ok(kept)
    }
}

impl Interpreter {
    fn set_operand(&mut self, value: &Value) -> Result<SetOperand> {
        let keys = match value {
            Value::Set(keys) | Value::Dict(keys) | Value::View(keys, Part::Keys) => Rc::clone(keys),
            _ => {
                let members = self.collect(value)?.into_iter();
                shared(Dict::from_entries(members.map(|member| (member, Value::None)))?)
            }
        };
        Ok(SetOperand { keys, is_set: matches!(value, Value::Set(_)) })
    }

    /// `|`, `&`, `^` or `-` of any two iterables.
    pub(crate) fn combine_sets(
        &mut self,
        op: Operator,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        let (left, right) = (self.set_operand(left)?, self.set_operand(right)?);
        Value::set(match op {
            Operator::BitAnd if right.len() < left.len() => right.filtered(&left, true)?,
            Operator::BitAnd => left.filtered(&right, true)?,
            Operator::Sub => left.filtered(&right, false)?,
            Operator::BitXor => {
                [left.filtered(&right, false)?, right.filtered(&left, false)?].concat()
            }
            _ => [left.members(), right.members()].concat(),
        })
    }

    /// `|=`, `^=` or `-=`.
    pub(super) fn update_set(
        &mut self,
        op: Operator,
        set: &Shared<Dict>,
        other: &Value,
    ) -> Result<()> {
        let members = self.set_operand(other)?.members();
        let mut set = set.borrow_mut();
        for member in members {
            let was_removed = op != Operator::BitOr && set.remove(&member)?.is_some();
            if op != Operator::Sub && !was_removed {
                set.insert(member, Value::None)?;
            }
        }
        Ok(())
    }

    /// A subset is the lesser. There is no order if each has a member that the other lacks.
    pub(super) fn order_sets(&mut self, left: &Value, right: &Value) -> Result<Option<Ordering>> {
        let (left, right) = (self.set_operand(left)?, self.set_operand(right)?);
        let order = left.len().cmp(&right.len());
        let (smaller, larger) = if order.is_le() { (left, right) } else { (right, left) };
        Ok(smaller.filtered(&larger, false)?.is_empty().then_some(order))
    }
}

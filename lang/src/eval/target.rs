//! The targets of `=`, `+=`, `for` and `del`.

use ruff_python_ast::{self as ast, Expr};

use super::{Frame, Interpreter};
use crate::error::{Result, raise};
use crate::names;
use crate::value::Value;

impl Interpreter {
    pub(super) fn assign(&mut self, frame: &Frame, target: &Expr, value: Value) -> Result<()> {
        let result = match target {
            Expr::Name(name) => {
                frame.scope.assign(&name.id, value);
                Ok(())
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.unpack(frame, elts, &value)
            }
            Expr::Starred(starred) => self.assign(frame, &starred.value, value),
            _ => self.slot(frame, target).and_then(|slot| self.store(&slot, value)),
        };
        result.map_err(|error| error.at(|| frame.span(target)))
    }

    fn unpack(&mut self, frame: &Frame, targets: &[Expr], value: &Value) -> Result<()> {
        let is_open = targets.iter().any(Expr::is_starred_expr);
        let mut items = match value {
            // One item too many is enough to tell, and an iterator may have no end.
            Value::Iterator(iterator) if !is_open => {
                let items = std::iter::from_fn(|| self.next(iterator).transpose());
                let items = items.take(targets.len() + 1).collect::<Result<Vec<_>>>()?;
                if items.len() > targets.len() {
                    raise!(ValueError, "there are too many values for {} targets", targets.len());
                }
                items
            }
            _ => self.collect(value)?,
        };
        let (given, wanted) = (items.len(), targets.len());
        match targets.iter().position(Expr::is_starred_expr) {
            Some(star) if given + 1 >= wanted => {
                let middle = items.drain(star..given - (wanted - star - 1)).collect();
                items.insert(star, Value::list(middle));
            }
            None if given == wanted => {}
            _ => raise!(ValueError, "{given} values cannot be unpacked into {wanted} targets"),
        }
        targets.iter().zip(items).try_for_each(|(target, item)| self.assign(frame, target, item))
    }

    /// Evaluates all of a target except its last step, which `+=` then takes twice.
    fn slot<'a>(&mut self, frame: &Frame, target: &'a Expr) -> Result<Slot<'a>> {
        let slot = match target {
            Expr::Attribute(target) => {
                Slot::Attribute(self.eval(frame, &target.value)?, &target.attr)
            }
            Expr::Subscript(target) => {
                Slot::Item(self.eval(frame, &target.value)?, self.eval(frame, &target.slice)?)
            }
            _ => raise!(TypeError, "this cannot be assigned to"),
        };
        self.locate(frame, target);
        Ok(slot)
    }

    fn store(&mut self, slot: &Slot, value: Value) -> Result<()> {
        match slot {
            Slot::Attribute(owner, name) => self.set_attribute(owner, name, value),
            Slot::Item(owner, index) => self.set_item(owner, index, value),
        }
    }

    pub(super) fn update(&mut self, frame: &Frame, stmt: &ast::StmtAugAssign) -> Result<()> {
        let slot =
            (!stmt.target.is_name_expr()).then(|| self.slot(frame, &stmt.target)).transpose()?;
        let old = match &slot {
            Some(Slot::Attribute(owner, name)) => self.attribute(owner, name)?,
            Some(Slot::Item(owner, index)) => self.item(owner, index)?,
            None => self.eval(frame, &stmt.target)?,
        };
        let operand = self.eval(frame, &stmt.value)?;
        self.locate(frame, stmt);
        let new = self.binary_in_place(stmt.op, &old, &operand)?;
        match &slot {
            Some(slot) => self.store(slot, new),
            None => self.assign(frame, &stmt.target, new),
        }
    }

    pub(super) fn delete(&mut self, frame: &Frame, target: &Expr) -> Result<()> {
        match target {
            Expr::Name(name) => frame
                .scope
                .remove(&name.id)
                .map(drop)
                .ok_or_else(|| names::missing_variable(&name.id, &[])),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().try_for_each(|target| self.delete(frame, target))
            }
            _ => match self.slot(frame, target)? {
                Slot::Item(owner, index) => self.delete_item(&owner, &index),
                Slot::Attribute(owner, name) => self.delete_attribute(&owner, name),
            },
        }
    }
}

enum Slot<'a> {
    Attribute(Value, &'a str),
    Item(Value, Value),
}

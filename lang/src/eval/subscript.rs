//! `x[index]`: reading, assigning and deleting.

use std::rc::Rc;

use tsr_engine::op;

use super::Interpreter;
use crate::error::{Error, Result, exception, raise};
use crate::value::{DictKind, Range, Value};

/// What an index selects of a sequence.
enum Selection {
    One(usize),
    Many(Range),
}

impl Interpreter {
    /// An integer, for which a tensor with one integer element may stand.
    pub(crate) fn index(&mut self, value: &Value) -> Result<i64> {
        let int = match value {
            Value::Tensor(tensor) if tensor.numel() == 1 => {
                self.op(op!(item), [value.clone()])?.as_int()
            }
            Value::Instance(_) => {
                self.call_special(value, "__index__", [])?.and_then(|int| int.as_int())
            }
            _ => value.as_int(),
        };
        let int = int.ok_or_else(|| value.is_not("an integer"))?;
        i64::try_from(int)
            .map_err(|_| exception!(OverflowError, "{int} is too large to be an index"))
    }

    /// A start or a stop of a slice, which may lie any distance outside the sequence.
    fn slice_bound(&mut self, bound: &Value) -> Result<Option<i64>> {
        match bound {
            Value::None => Ok(None),
            Value::Int(int) => Ok(Some((*int).clamp(i64::MIN.into(), i64::MAX.into()) as i64)),
            _ => self.index(bound).map(Some),
        }
    }

    /// `__index__` may change a list, so the length is taken after it has run.
    fn select(&mut self, sequence: &Value, index: &Value) -> Result<Selection> {
        let from_start = |at: i64, len: i64| if at < 0 { at + len } else { at };
        let Value::Slice(parts) = index else {
            let at = self.index(index)?;
            let len = self.len(sequence)? as i64;
            if !(0..len).contains(&from_start(at, len)) {
                raise!(
                    IndexError,
                    "index {at} is out of range for a {} of {len} items",
                    sequence.class()
                );
            }
            return Ok(Selection::One(from_start(at, len) as usize));
        };
        let start = self.slice_bound(&parts[0])?;
        let stop = self.slice_bound(&parts[1])?;
        let step = if parts[2].is_none() { 1 } else { self.index(&parts[2])? };
        let len = self.len(sequence)? as i64;
        let (first, last) = match step {
            0 => raise!(ValueError, "the step of a slice cannot be zero"),
            1.. => (0, len),
            _ => (len - 1, -1),
        };
        let clip = |at: i64| from_start(at, len).clamp(first.min(last), first.max(last));
        Ok(Selection::Many(Range {
            start: start.map_or(first, clip),
            stop: stop.map_or(last, clip),
            step,
        }))
    }

    pub(crate) fn item(&mut self, owner: &Value, index: &Value) -> Result<Value> {
        Ok(match owner {
            Value::Tensor(_) => self.tensor_operator("__getitem__", [owner, index])?,
            Value::Dict(dict) => {
                let found = dict.borrow().get(index)?;
                let kind = dict.borrow().kind.clone();
                match (found, kind) {
                    (Some(value), _) => value,
                    (None, DictKind::Defaulting(make)) if !make.is_none() => {
                        let value = self.call(&make, [])?;
                        dict.borrow_mut().insert(index.clone(), value.clone())?;
                        value
                    }
                    (None, _) => return Err(Error::missing_key(index)),
                }
            }
            Value::Class("list" | "tuple" | "dict" | "set") => {
                return Err(Error::unsupported("generic types outside annotations"));
            }
            Value::Tuple(_) | Value::List(_) => match self.select(owner, index)? {
                Selection::One(at) => owner.nth_item(at).into(),
                Selection::Many(range) => {
                    owner.with_items(range.indices().filter_map(|at| owner.nth_item(at)).collect())
                }
            },
            Value::Str(text) => match self.select(owner, index)? {
                Selection::One(at) => text.slice(at..at + 1).into(),
                Selection::Many(range @ Range { step: 1, .. }) => text.slice(range.span()).into(),
                Selection::Many(range) => {
                    range.indices().map(|at| text.slice(at..at + 1)).collect::<String>().into()
                }
            },
            Value::Range(range) => match self.select(owner, index)? {
                Selection::One(at) => range.get(at).into(),
                Selection::Many(part) => {
                    let at =
                        |index: i64| range.start.saturating_add(index.saturating_mul(range.step));
                    Value::Range(Rc::new(Range {
                        start: at(part.start),
                        stop: at(part.stop),
                        step: range.step.saturating_mul(part.step),
                    }))
                }
            },
            _ => match self.special_method(owner, "__getitem__") {
                Some(method) => self.call(&method, [index.clone()])?,
                None => raise!(TypeError, "a value of type {} cannot be indexed", owner.class()),
            },
        })
    }

    pub(super) fn set_item(&mut self, owner: &Value, index: &Value, value: Value) -> Result<()> {
        let list = match owner {
            Value::Tensor(_) => {
                return self.tensor_operator("__setitem__", [owner, index, &value]).map(drop);
            }
            Value::Dict(dict) => return dict.borrow_mut().insert(index.clone(), value),
            Value::List(list) => list,
            _ if self
                .call_special(owner, "__setitem__", [index.clone(), value.clone()])?
                .is_some() =>
            {
                return Ok(());
            }
            _ => raise!(TypeError, "the items of a {} cannot be assigned", owner.class()),
        };
        // Collecting may run code that changes the list, so it comes before the index is checked.
        let items =
            if matches!(index, Value::Slice(_)) { self.collect(&value)? } else { Vec::new() };
        match self.select(owner, index)? {
            Selection::One(at) => list.borrow_mut()[at] = value,
            Selection::Many(range @ Range { step: 1, .. }) => {
                list.borrow_mut().splice(range.span(), items)
            }
            Selection::Many(range) if range.len() == items.len() => {
                for (at, item) in range.indices().zip(items) {
                    list.borrow_mut()[at] = item;
                }
            }
            Selection::Many(range) => {
                raise!(ValueError, "{} values do not fit a slice of {}", items.len(), range.len())
            }
        }
        Ok(())
    }

    pub(crate) fn delete_item(&mut self, owner: &Value, index: &Value) -> Result<()> {
        match owner {
            Value::Dict(dict) => {
                _ = dict.borrow_mut().remove(index)?.ok_or_else(|| Error::missing_key(index))?
            }
            Value::List(list) => match self.select(owner, index)? {
                Selection::One(at) => _ = list.borrow_mut().remove(at),
                Selection::Many(range @ Range { step: 1, .. }) => {
                    list.borrow_mut().splice(range.span(), Vec::new())
                }
                Selection::Many(range) => {
                    let mut indices = 0..;
                    list.borrow_mut()
                        .retain(|_| indices.next().is_some_and(|at| !range.contains(at)));
                }
            },
            _ if self.call_special(owner, "__delitem__", [index.clone()])?.is_some() => {}
            _ => raise!(TypeError, "the items of a {} cannot be deleted", owner.class()),
        }
        Ok(())
    }
}

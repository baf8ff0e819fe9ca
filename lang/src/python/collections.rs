//! The methods of lists, tuples, dicts and sets.

use std::rc::Rc;

use ruff_python_ast::Operator;

use super::constructors::entries;
use super::ordering::sorted;
use crate::error::{Error, Result, exception, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Dict, Items, Native, Part, Shared, Value, shared};

const INDEX: Native = Native::new("index", "self, value, start=?, stop=?", |this, args| {
    Ok(position(this, args)?.into())
});
const COUNT: Native = Native::new("count", "self, value", |this, args| {
    let matches = args["self"]
        .children()
        .iter()
        .map(|item| this.same(item, &args["value"]))
        .collect::<Result<Vec<_>>>()?;
    Ok(matches.into_iter().filter(|&same| same).count().into())
});

pub(crate) static TUPLE_METHODS: &[Native] = &[INDEX, COUNT];

pub(crate) static LIST_METHODS: &[Native] = &[
    INDEX,
    COUNT,
    Native::new("append", "self, item", |_, args| {
        change(args, |list| list.push_back(args["item"].clone()))
    }),
    Native::new("extend", "self, iterable", |this, args| {
        let more = this.collect(&args["iterable"])?;
        change(args, |list| list.extend(more))
    }),
    Native::new("insert", "self, index, item", |this, args| {
        let index = this.index(&args["index"])?;
        change(args, |list| {
            let len = list.len() as i64;
            list.insert(
                (if index < 0 { index + len } else { index }).clamp(0, len) as usize,
                args["item"].clone(),
            );
        })
    }),
    Native::new("pop", "self, index=-1", |this, args| {
        this.index(&args["index"])?;
        let item = this.item(&args["self"], &args["index"])?;
        this.delete_item(&args["self"], &args["index"])?;
        Ok(item)
    }),
    Native::new("remove", "self, value", |this, args| {
        let at = position(this, args)?;
        Ok(this.delete_item(&args["self"], &at.into())?.into())
    }),
    Native::new("sort", "self, *, key=None, reverse=False", |this, args| {
        let items = sorted(this, &args["self"], args)?;
        change(args, |list| *list = items.into())
    }),
    Native::new("reverse", "self", |_, args| change(args, |list| list.make_contiguous().reverse())),
    Native::new("clear", "self", |_, args| change(args, |list| list.clear())),
    Native::new("copy", "self", |_, args| Ok(Value::list(args["self"].children()))),
];

fn change(args: &Bound, change: impl FnOnce(&mut Items)) -> Result<Value> {
    let Value::List(list) = &args["self"] else { return Err(args["self"].is_not("a list")) };
    change(&mut list.borrow_mut());
    Ok(Value::None)
}

fn position(this: &mut Interpreter, args: &Bound) -> Result<usize> {
    for (at, item) in (0..).map_while(|at| args["self"].nth_item(at)).enumerate() {
        if this.same(&item, &args["value"])? {
            return Ok(at);
        }
    }
    raise!(ValueError, "{} is not in the {}", this.repr(&args["value"])?, args["self"].class())
}

pub(crate) static DICT_METHODS: &[Native] = &[
    Native::new("keys", "self", |_, args| view(args, Part::Keys)),
    Native::new("values", "self", |_, args| view(args, Part::Values)),
    Native::new("items", "self", |_, args| view(args, Part::Items)),
    Native::new("fromkeys", "cls, iterable, value=None", |this, args| {
        let made = this.call(&args["cls"], [])?;
        let Value::Dict(dict) = &made else { return Err(made.is_not("a dict")) };
        let keys = this.collect(&args["iterable"])?;
        dict.borrow_mut().extend(keys.into_iter().map(|key| (key, args["value"].clone())))?;
        Ok(made)
    }),
    Native::new("get", "self, key, default=None", |_, args| {
        Ok(dict(args)?.borrow().get(&args["key"])?.unwrap_or(args["default"].clone()))
    }),
    Native::new("setdefault", "self, key, default=None", |_, args| {
        let mut dict = dict(args)?.borrow_mut();
        let value = dict.get(&args["key"])?.unwrap_or(args["default"].clone());
        dict.insert(args["key"].clone(), value.clone())?;
        Ok(value)
    }),
    Native::new("pop", "self, key, default=...", |_, args| {
        let found = dict(args)?.borrow_mut().remove(&args["key"])?;
        found.or(args.given("default").cloned()).ok_or_else(|| Error::missing_key(&args["key"]))
    }),
    Native::new("update", "self, entries='', **keywords", |this, args| {
        let entries = entries(this, args)?;
        Ok(dict(args)?.borrow_mut().extend(entries)?.into())
    }),
    Native::new("popitem", "self, last=?", |_, args| {
        let last = dict(args)?.borrow().entries().next_back().cloned();
        let (key, value) = last.ok_or_else(|| exception!(KeyError, "the dict is empty"))?;
        dict(args)?.borrow_mut().remove(&key)?;
        Ok(Value::tuple(vec![key, value]))
    }),
    CLEAR,
    Native::new("copy", "self", |_, args| Ok(Value::Dict(shared(dict(args)?.borrow().clone())))),
];

const CLEAR: Native = Native::new("clear", "self", |_, args| {
    let mut dict = dict(args)?.borrow_mut();
    let old = std::mem::take(&mut *dict);
    dict.kind = old.kind.clone();
    Ok(Value::None)
});

pub(crate) static SET_METHODS: &[Native] = &[
    CLEAR,
    Native::new("add", "self, member", |_, args| {
        Ok(dict(args)?.borrow_mut().insert(args["member"].clone(), Value::None)?.into())
    }),
    Native::new("discard", "self, member", |_, args| {
        dict(args)?.borrow_mut().remove(&args["member"]).map(|_| Value::None)
    }),
    Native::new("remove", "self, member", |_, args| {
        let removed = dict(args)?.borrow_mut().remove(&args["member"])?;
        removed.ok_or_else(|| Error::missing_key(&args["member"]))
    }),
    Native::new("update", "self, *iterables", |this, args| {
        for iterable in args.rest("iterables") {
            let entries = this.collect(&iterable)?.into_iter().map(|member| (member, Value::None));
            dict(args)?.borrow_mut().extend(entries)?;
        }
        Ok(Value::None)
    }),
    Native::new("copy", "self", |_, args| Value::set(args["self"].children())),
    Native::new("union", "self, *others", |this, args| combine(this, args, Operator::BitOr)),
    Native::new("intersection", "self, *others", |this, args| {
        combine(this, args, Operator::BitAnd)
    }),
    Native::new("difference", "self, *others", |this, args| combine(this, args, Operator::Sub)),
    Native::new("symmetric_difference", "self, *others", |this, args| {
        combine(this, args, Operator::BitXor)
    }),
    Native::new("issubset", "self, *others", |this, args| {
        let rest = combine(this, args, Operator::Sub)?;
        Ok((!this.truth(&rest)?).into())
    }),
];

fn combine(this: &mut Interpreter, args: &Bound, op: Operator) -> Result<Value> {
    let others = args.rest("others");
    if others.is_empty() {
        return Value::set(args["self"].children());
    }
    others.iter().try_fold(args["self"].clone(), |set, other| this.combine_sets(op, &set, other))
}

fn dict(args: &Bound) -> Result<&Shared<Dict>> {
    match &args["self"] {
        Value::Dict(dict) | Value::Set(dict) => Ok(dict),
        other => Err(other.is_not("a dict")),
    }
}

fn view(args: &Bound, part: Part) -> Result<Value> {
    Ok(Value::View(Rc::clone(dict(args)?), part))
}

//! Between what a file holds and Python's values.

use tsr_engine::Scalar;
use tsr_files::{DictClass, Item};

use crate::error::{Error, Result};
use crate::eval::Interpreter;
use crate::value::{Dict, DictKind, Object, TupleKind, Value, shared};

pub(super) fn to_value(item: Item) -> Result<Value> {
    let all = |items: Vec<Item>| items.into_iter().map(to_value).collect::<Result<_>>();
    Ok(match item {
        Item::Leaf(value) => value.into(),
        Item::WithExtra(item, _) => to_value(*item)?,
        Item::Bytes(bytes) => {
            Value::object(Placeholder { name: "bytes".to_owned(), state: bytes.into() })
        }
        Item::Tuple(items) => Value::tuple(all(items)?),
        Item::List(items) => Value::list(all(items)?),
        Item::Dict(entries, class) => {
            let entry = |(key, value)| Ok((to_value(key)?, to_value(value)?));
            let entries = entries.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
            let mut dict = Dict::from_entries(entries)?;
            if class == DictClass::Ordered {
                dict.kind = DictKind::Ordered;
            }
            Value::Dict(shared(dict))
        }
        Item::Placeholder { name, state } => {
            Value::object(Placeholder { name, state: to_value(*state)? })
        }
    })
}

pub(super) fn to_item(this: &mut Interpreter, value: &Value) -> Result<Item> {
    let mut children = || {
        this.nested(|this| {
            value.children().iter().map(|child| to_item(this, child)).collect::<Result<Vec<_>>>()
        })
    };
    Ok(match value {
        Value::Tuple(tuple) if tuple.kind == TupleKind::Size => {
            let sizes = tuple.items.iter().filter_map(Value::as_int).map(|size| size as usize);
            Item::Leaf(tsr_engine::Value::Size(sizes.collect()))
        }
        Value::Tuple(_) => Item::Tuple(children()?),
        Value::List(_) => Item::List(children()?),
        Value::Dict(dict) => {
            let class = match dict.borrow().kind {
                DictKind::Ordered => DictClass::Ordered,
                _ => DictClass::Plain,
            };
            let children = children()?;
            let entries = children.as_chunks().0.iter().cloned().map(<[Item; 2]>::into);
            Item::Dict(entries.collect(), class)
        }
        Value::Tensor(_) if value.attributes().is_some_and(|own| own.borrow().len() > 0) => {
            return Err(Error::unsupported("saving the attributes of a tensor"));
        }
        Value::Tensor(tensor) => this.engine.fetch(tensor).map(|()| tensor.into())?,
        Value::Int(number) if let Some(scalar) = Scalar::integer(*number) => scalar.into(),
        Value::Class(_) | Value::Range(_) => {
            Item::Leaf(tsr_engine::Value::Other(value.class().to_owned()))
        }
        _ => Item::Leaf(value.to_engine()?),
    })
}

/// Stands for an object of a file that tsr does not build.
struct Placeholder {
    name: String,
    state: Value,
}

impl Object for Placeholder {
    fn class(&self) -> &'static str {
        "tsr.Placeholder"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok(format!("<placeholder for {}>", self.name))
    }

    fn fields(&self) -> Vec<(String, Value)> {
        vec![
            ("name".to_owned(), self.name.as_str().into()),
            ("state".to_owned(), self.state.clone()),
        ]
    }

    fn children(&self) -> Vec<Value> {
        vec![self.state.clone()]
    }
}

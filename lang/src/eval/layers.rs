//! Which of a model's layers is running, by its path from the outermost one.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use tsr_engine::Context;

use super::Interpreter;
use crate::value::Value;

/// An `nn.Module` whose `forward` is running.
pub(super) struct Layer {
    module: Value,
    /// Such as `blocks.3.attention`. That of the outermost is empty.
    path: String,
}

fn children(module: &Value) -> Option<Vec<(Value, Value)>> {
    let Value::Dict(children) = module.attributes()?.borrow().named("_modules")? else {
        return None;
    };
    Some(children.borrow().entries().cloned().collect())
}

impl Layer {
    /// The path of `wanted`, if it is this layer or lies within it.
    fn path_to(&self, wanted: &Value) -> Option<String> {
        let mut seen = HashSet::new();
        let mut waiting = VecDeque::from([(self.module.clone(), self.path.clone())]);
        if self.module.is(wanted) {
            return Some(self.path.clone());
        }
        while let Some((parent, path)) = waiting.pop_front() {
            let joined = |name: &Value| {
                let name = name.str().unwrap_or_default();
                if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
            };
            let children = children(&parent).unwrap_or_default();
            if let Some((name, _)) = children.iter().find(|(_, child)| child.is(wanted)) {
                return Some(joined(name));
            }
            let unseen = children.into_iter().filter(|(_, child)| seen.insert(child.identity()));
            waiting.extend(unseen.map(|(name, child)| (child, joined(&name))));
        }
        None
    }
}

/// Whether `value` is an `nn.Module`.
pub(super) fn is_layer(value: &Value) -> bool {
    matches!(value, Value::Instance(instance) if instance.attributes.borrow().named("_modules").is_some())
}

impl Interpreter {
    /// Runs the `forward` of `module`, whose ops are then said to be in it.
    pub(super) fn in_layer<T>(&mut self, module: Value, run: impl FnOnce(&mut Self) -> T) -> T {
        let path = self.layers.iter().rev().find_map(|outer| outer.path_to(&module));
        let (path, class) = (path.unwrap_or_default(), module.class());
        let class = class.rsplit('.').next().unwrap_or(class);
        let name: Rc<str> =
            if path.is_empty() { class.into() } else { format!("{path} ({class})").into() };
        self.layers.push(Layer { module, path });
        let this: &mut Self = &mut self.guard(|this| drop(this.layers.pop()));
        Context::in_module(this, Some(name), run)
    }
}

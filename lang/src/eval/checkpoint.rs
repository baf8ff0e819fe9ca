//! Undoing what a column of a comparison did to Python's values.

use std::collections::HashSet;
use std::rc::Rc;

use super::scope::Variables;
use super::{Iter, Scope};
use crate::value::{Dict, Items, Shared, Value};

/// The contents of every variable, list, dict and iterator within reach, to be put back after
/// each column of a comparison. The engine does the same for tensors.
#[derive(Default)]
pub(crate) struct Checkpoint {
    scopes: Vec<(Rc<Scope>, Variables)>,
    lists: Vec<(Shared<Items>, Vec<Value>)>,
    dicts: Vec<(Shared<Dict>, Dict)>,
    iterators: Vec<(Shared<Iter>, Iter)>,
}

impl Checkpoint {
    pub(crate) fn take(scope: &Rc<Scope>, mut pending: Vec<Value>) -> Self {
        let mut checkpoint = Self::default();
        let mut seen = HashSet::new();
        checkpoint.save_scopes(scope, &mut pending, &mut seen);
        while let Some(value) = pending.pop() {
            if !value.identity().is_some_and(|identity| seen.insert(identity)) {
                continue;
            }
            pending.extend(value.children());
            match value {
                Value::List(list) => {
                    checkpoint.lists.push((Rc::clone(&list), list.borrow().clone()))
                }
                Value::Instance(instance) => pending.push(Value::Type(Rc::clone(&instance.class))),
                Value::Dict(dict) | Value::Set(dict) => {
                    checkpoint.dicts.push((Rc::clone(&dict), dict.borrow().clone()))
                }
                Value::Function(function) => {
                    checkpoint.save_scopes(&function.home.scope, &mut pending, &mut seen)
                }
                Value::Iterator(iterator) => {
                    let state = iterator.borrow().clone();
                    if let Some(frame) = state.frame() {
                        checkpoint.save_scopes(&frame.scope, &mut pending, &mut seen);
                    }
                    checkpoint.iterators.push((iterator, state));
                }
                _ => {}
            }
        }
        checkpoint
    }

    fn save_scopes(
        &mut self,
        innermost: &Rc<Scope>,
        pending: &mut Vec<Value>,
        seen: &mut HashSet<usize>,
    ) {
        let chain = std::iter::successors(Some(innermost), |scope| scope.parent.as_ref());
        for scope in chain.take_while(|scope| seen.insert(Rc::as_ptr(scope).addr())) {
            let variables = scope.variables.borrow().clone();
            pending.extend(variables.values().cloned());
            self.scopes.push((Rc::clone(scope), variables));
        }
    }

    pub(crate) fn restore(&self) {
        self.scopes.iter().for_each(|(scope, saved)| _ = scope.variables.replace(saved.clone()));
        self.lists.iter().for_each(|(list, saved)| _ = list.replace(Items(saved.clone())));
        self.dicts.iter().for_each(|(dict, saved)| _ = dict.replace(saved.clone()));
        self.iterators.iter().for_each(|(iterator, saved)| _ = iterator.replace(saved.clone()));
    }
}

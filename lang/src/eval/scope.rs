//! Variables, and which scope a name belongs to.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use ruff_python_ast::name::Name;

use super::Interpreter;
use crate::error::{Result, raise};
use crate::syntax::Bindings;
use crate::value::{Value, discard};
use crate::{names, python};

pub(crate) type Variables = IndexMap<Name, Value, foldhash::fast::RandomState>;

/// The variables of the session, of one call, or of one comprehension.
#[derive(Default)]
pub(crate) struct Scope {
    pub variables: RefCell<Variables>,
    pub parent: Option<Rc<Scope>>,
    /// Present for a call.
    bindings: Option<Rc<Bindings>>,
    /// Whether it is the body of a class, whose variables its functions do not see.
    is_class: bool,
}

impl Drop for Scope {
    fn drop(&mut self) {
        discard(self.variables.take());
    }
}

impl Scope {
    pub(super) fn within(parent: &Rc<Self>, bindings: Option<Rc<Bindings>>) -> Rc<Self> {
        Rc::new(Self {
            variables: RefCell::default(),
            parent: Some(Rc::clone(parent)),
            bindings,
            is_class: false,
        })
    }

    pub(super) fn of_class(parent: &Rc<Self>) -> Rc<Self> {
        let variables = RefCell::default();
        let parent = Some(Rc::clone(parent));
        Rc::new(Self { variables, parent, bindings: None, is_class: true })
    }

    /// What a function that is defined here closes over.
    pub(super) fn enclosing(self: &Rc<Self>) -> Rc<Self> {
        Rc::clone(self.parent.as_ref().filter(|_| self.is_class).unwrap_or(self))
    }

    /// An empty scope that sees only the globals of this one.
    pub(crate) fn over_globals(self: &Rc<Self>) -> Rc<Self> {
        self.parent.as_ref().map_or_else(|| Self::within(self, None), Self::over_globals)
    }

    /// The first argument of the call that this is in.
    pub(super) fn receiver(&self) -> Option<Value> {
        let call = self.chain().find(|scope| scope.bindings.is_some())?;
        call.variables.borrow().first().map(|(_, value)| value.clone())
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// The scope that `name` belongs to, seen from here.
    fn owner(&self, name: &str) -> &Self {
        let mut is_global = false;
        let owns = |scope: &&Self| {
            is_global |=
                scope.bindings.as_ref().is_some_and(|bindings| bindings.globals.contains(name));
            let is_local = scope.bindings.as_ref().is_some_and(|bindings| bindings.is_local(name));
            scope.parent.is_none()
                || (!is_global && (is_local || scope.variables.borrow().contains_key(name)))
        };
        self.chain().find(owns).unwrap_or(self)
    }

    /// Binds a name in this very scope.
    pub(crate) fn define(&self, name: &str, value: Value) {
        let mut variables = self.variables.borrow_mut();
        match variables.get_mut(name) {
            Some(variable) => *variable = value,
            None => _ = variables.insert(Name::new(name), value),
        }
    }

    pub(super) fn assign(&self, name: &str, value: Value) {
        let is_elsewhere = |bindings: &Rc<Bindings>| {
            bindings.globals.contains(name) || bindings.nonlocals.contains(name)
        };
        let owner =
            if self.bindings.as_ref().is_some_and(is_elsewhere) { self.owner(name) } else { self };
        owner.define(name, value);
    }

    /// Where `:=` binds: outside any comprehension.
    pub(super) fn outside_comprehensions(&self) -> &Self {
        self.chain()
            .find(|scope| scope.bindings.is_some() || scope.parent.is_none())
            .unwrap_or(self)
    }

    pub(crate) fn remove(&self, name: &str) -> Option<Value> {
        self.owner(name).variables.borrow_mut().shift_remove(name)
    }
}

impl Interpreter {
    pub(crate) fn lookup(&self, scope: &Scope, name: &str) -> Result<Value> {
        let owner = scope.owner(name);
        if let Some(value) = owner.variables.borrow().get(name) {
            return Ok(value.clone());
        }
        if owner.parent.is_some() {
            raise!(UnboundLocalError, "the local variable `{name}` has no value yet");
        }
        python::BUILTINS
            .get(self, name)
            .ok_or_else(|| names::missing_variable(name, &self.visible_names(scope)))
    }

    pub(crate) fn visible_names(&self, scope: &Scope) -> Vec<String> {
        let mut names = python::BUILTINS.names(self);
        for scope in scope.chain() {
            names.extend(scope.variables.borrow().keys().map(Name::to_string));
        }
        names
    }
}

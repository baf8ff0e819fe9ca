//! Variables, and which scope a name belongs to.
//!
//! Each local lives in a cell of its own. A closure holds only the cells that it names, as in
//! CPython, so the other locals die when their call returns.

use std::rc::Rc;

use indexmap::IndexMap;
use ruff_python_ast::name::Name;

use super::Interpreter;
use crate::error::{Result, exception};
use crate::names;
use crate::syntax::{Bindings, Names};
use crate::value::{Contents, Shared, Trace, Tracer, Value, discard, shared};

type Variables = IndexMap<Name, Value, rustc_hash::FxBuildHasher>;

impl Contents for Variables {}

impl Trace for Variables {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self.values());
    }
}

/// A local, which may have no value yet.
type Cell = Shared<Option<Value>>;

impl Contents for Option<Value> {
    /// A cycle can only pass through the cell of a closure or a generator. Those are candidates.
    fn can_close_cycle(&self) -> bool {
        false
    }
}

impl Trace for Option<Value> {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.values(self);
    }
}

/// The cells that a function or a generator expression shares with the code around it.
pub(super) struct Closure {
    /// The names of the scope's own locals, and then the names of the shared cells.
    names: Rc<Names>,
    cells: Vec<Cell>,
    globals: Rc<Scope>,
}

impl Closure {
    /// A scope for one run of the code, whose first locals get `values`.
    pub(super) fn enter(&self, kind: ScopeKind, values: Vec<Value>) -> Rc<Scope> {
        let mut cells = Vec::with_capacity(self.names.len());
        cells.extend(values.into_iter().map(|value| shared(Some(value))));
        cells.resize_with(self.names.len() - self.cells.len(), Cell::default);
        cells.extend(self.cells.iter().cloned());
        Rc::new(Scope {
            variables: Shared::default(),
            names: Some(Rc::clone(&self.names)),
            cells,
            parent: Some(Rc::clone(&self.globals)),
            kind,
        })
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.cells));
    }
}

impl Trace for Closure {
    fn trace(&self, tracer: &mut Tracer) {
        self.cells.iter().for_each(|cell| tracer.reference(cell));
        tracer.reference(&self.globals);
    }
}

#[derive(Default)]
pub(super) enum ScopeKind {
    /// A module, or the code of an `eval`.
    #[default]
    Open,
    Call(Rc<Bindings>),
    Comprehension,
    /// The body of a class, whose variables its functions do not see.
    Class,
}

/// The variables of the session, of one call, or of one comprehension.
#[derive(Default)]
pub(crate) struct Scope {
    /// The variables whose names are not known beforehand, as in a module or a class.
    pub variables: Shared<Variables>,
    /// The name of each of the cells.
    names: Option<Rc<Names>>,
    cells: Vec<Cell>,
    parent: Option<Rc<Scope>>,
    kind: ScopeKind,
}

impl Drop for Scope {
    fn drop(&mut self) {
        discard(std::mem::take(&mut self.cells));
    }
}

impl Trace for Scope {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.reference(&self.variables);
        self.cells.iter().for_each(|cell| tracer.reference(cell));
        if let Some(parent) = &self.parent {
            tracer.reference(parent);
        }
    }
}

impl Scope {
    pub(super) fn within(parent: &Rc<Self>, kind: ScopeKind, locals: Names) -> Rc<Self> {
        Rc::new(Self {
            variables: Shared::default(),
            cells: locals.iter().map(|_| Cell::default()).collect(),
            names: Some(Rc::new(locals)),
            parent: Some(Rc::clone(parent)),
            kind,
        })
    }

    /// Makes the closure of code that is defined here, has these `locals`, and takes the `free`
    /// names from outside.
    pub(super) fn closure<'a>(
        self: &Rc<Self>,
        mut locals: Names,
        free: impl Iterator<Item = &'a Name>,
    ) -> Closure {
        let mut cells = Vec::new();
        for name in free {
            if let Some(cell) = self.chain().find_map(|scope| scope.cell(name))
                && locals.insert(name.clone())
            {
                cell.suspect_cycle();
                cells.push(Rc::clone(cell));
            }
        }
        Closure { names: Rc::new(locals), cells, globals: Rc::clone(self.globals()) }
    }

    pub(super) fn is_class(&self) -> bool {
        matches!(self.kind, ScopeKind::Class)
    }

    /// What a class or a comprehension that is written here sees.
    pub(super) fn outside_class(self: &Rc<Self>) -> &Rc<Self> {
        self.parent.as_ref().filter(|_| self.is_class()).unwrap_or(self)
    }

    fn globals(self: &Rc<Self>) -> &Rc<Self> {
        self.parent.as_ref().map_or(self, Self::globals)
    }

    /// An empty scope that sees only the globals of this one.
    pub(crate) fn over_globals(self: &Rc<Self>) -> Rc<Self> {
        Self::within(self.globals(), ScopeKind::Open, Names::default())
    }

    /// The first argument of the call that this is in.
    pub(super) fn receiver(&self) -> Option<Value> {
        let call = self.chain().find(|scope| matches!(scope.kind, ScopeKind::Call(_)))?;
        call.cells.first()?.borrow().clone()
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    fn cell(&self, name: &str) -> Option<&Cell> {
        Some(&self.cells[self.names.as_ref()?.get_index_of(name)?])
    }

    /// The names that have a value in this very scope.
    pub(crate) fn own_names(&self) -> Vec<String> {
        let locals = self.names.iter().flat_map(|names| names.iter().zip(&self.cells));
        let bound = locals.filter(|(_, cell)| cell.borrow().is_some()).map(|(name, _)| name);
        bound.chain(self.variables.borrow().keys()).map(Name::to_string).collect()
    }

    /// Binds a name in this very scope.
    pub(crate) fn define(&self, name: &str, value: Value) {
        if let Some(cell) = self.cell(name) {
            cell.replace(Some(value));
            return;
        }
        let mut variables = self.variables.borrow_mut();
        match variables.get_mut(name) {
            Some(variable) => *variable = value,
            None => _ = variables.insert(Name::new(name), value),
        }
    }

    pub(super) fn assign(&self, name: &str, value: Value) {
        match (&self.kind, &self.parent) {
            (ScopeKind::Call(bindings), Some(globals)) if bindings.globals.contains(name) => {
                globals.define(name, value)
            }
            _ => self.define(name, value),
        }
    }

    /// `:=` binds outside any comprehension.
    pub(super) fn assign_named(&self, name: &str, value: Value) {
        let binds = |scope: &&Self| {
            !matches!(scope.kind, ScopeKind::Comprehension) || scope.cell(name).is_some()
        };
        self.chain().find(binds).unwrap_or(self).assign(name, value);
    }

    pub(crate) fn remove(&self, name: &str) -> Option<Value> {
        for scope in self.chain() {
            if let Some(cell) = scope.cell(name) {
                return cell.take();
            }
            if scope.variables.borrow().contains_key(name) {
                return scope.variables.borrow_mut().shift_remove(name);
            }
        }
        None
    }
}

impl Interpreter {
    pub(crate) fn lookup(&self, innermost: &Scope, name: &str) -> Result<Value> {
        for scope in innermost.chain() {
            if let Some(cell) = scope.cell(name) {
                return cell.borrow().clone().ok_or_else(|| {
                    exception!(UnboundLocalError, "the local variable `{name}` has no value yet")
                });
            }
            if let Some(value) = scope.variables.borrow().get(name) {
                return Ok(value.clone());
            }
        }
        self.builtins
            .prelude
            .get(self, name)
            .or_else(|| self.builtins.session.get(self, name))
            .ok_or_else(|| names::missing_variable(name, &self.visible_names(innermost)))
    }

    pub(crate) fn visible_names(&self, scope: &Scope) -> Vec<String> {
        let mut names = self.builtins.prelude.names(self);
        names.extend(self.builtins.session.names(self));
        for scope in scope.chain() {
            names.extend(scope.names.iter().flat_map(|locals| locals.iter().map(Name::to_string)));
            names.extend(scope.variables.borrow().keys().map(Name::to_string));
        }
        names
    }
}

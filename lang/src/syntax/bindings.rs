//! The names that the body of a function binds.

use std::collections::HashSet;

use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Comprehension, ExceptHandler, Expr, Stmt};

/// Where the names that a function binds live. Python decides this before it runs the body.
#[derive(Default)]
pub(crate) struct Bindings {
    pub assigned: HashSet<Name>,
    pub globals: HashSet<Name>,
    pub nonlocals: HashSet<Name>,
    pub yields: bool,
}

impl Bindings {
    pub(crate) fn of(body: &[Stmt]) -> Self {
        let mut bindings = Self::default();
        bindings.visit_body(body);
        bindings
    }

    pub(crate) fn is_local(&self, name: &str) -> bool {
        self.assigned.contains(name)
            && !self.globals.contains(name)
            && !self.nonlocals.contains(name)
    }
}

impl<'a> Visitor<'a> for Bindings {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(function) => _ = self.assigned.insert(function.name.id.clone()),
            Stmt::ClassDef(class) => _ = self.assigned.insert(class.name.id.clone()),
            Stmt::Global(global) => {
                self.globals.extend(global.names.iter().map(|name| name.id.clone()))
            }
            Stmt::Nonlocal(nonlocal) => {
                self.nonlocals.extend(nonlocal.names.iter().map(|name| name.id.clone()))
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) if !name.ctx.is_load() => _ = self.assigned.insert(name.id.clone()),
            Expr::Yield(_) | Expr::YieldFrom(_) => self.yields = true,
            Expr::Lambda(_) => {}
            _ => visitor::walk_expr(self, expr),
        }
    }

    /// A comprehension's targets are its own.
    fn visit_comprehension(&mut self, comprehension: &'a Comprehension) {
        comprehension.ifs.iter().for_each(|condition| self.visit_expr(condition));
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        self.assigned.extend(name.split('.').next().map(Name::new));
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        self.assigned.extend(clause.name.as_ref().map(|name| name.id.clone()));
        visitor::walk_except_handler(self, handler);
    }
}

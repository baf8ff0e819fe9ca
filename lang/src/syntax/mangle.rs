//! Within `class C`, Python reads a private name such as `__x` as `_C__x`.

use std::cell::RefCell;

use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::transformer::{self, Transformer};
use ruff_python_ast::{Expr, Parameter, Stmt};

pub(super) fn mangle(body: &mut [Stmt]) {
    Mangler::default().visit_body(body);
}

#[derive(Default)]
struct Mangler {
    /// The innermost class, without its leading underscores.
    class: RefCell<String>,
}

impl Mangler {
    fn rename(&self, name: &mut Name) {
        let class = self.class.borrow();
        if name.starts_with("__") && !name.ends_with("__") && !class.is_empty() {
            *name = Name::new(format!("_{class}{name}"));
        }
    }
}

impl Transformer for Mangler {
    fn visit_stmt(&self, stmt: &mut Stmt) {
        match stmt {
            Stmt::ClassDef(class) => {
                let outer = self.class.replace(class.name.trim_start_matches('_').to_owned());
                self.visit_body(&mut class.body);
                self.class.replace(outer);
                return self.rename(&mut class.name.id);
            }
            Stmt::FunctionDef(function) => self.rename(&mut function.name.id),
            Stmt::Global(global) => global.names.iter_mut().for_each(|it| self.rename(&mut it.id)),
            Stmt::Nonlocal(outer) => outer.names.iter_mut().for_each(|it| self.rename(&mut it.id)),
            _ => {}
        }
        transformer::walk_stmt(self, stmt);
    }

    fn visit_expr(&self, expr: &mut Expr) {
        match expr {
            Expr::Name(variable) => self.rename(&mut variable.id),
            Expr::Attribute(access) => self.rename(&mut access.attr.id),
            _ => {}
        }
        transformer::walk_expr(self, expr);
    }

    fn visit_parameter(&self, parameter: &mut Parameter) {
        self.rename(&mut parameter.name.id);
    }
}

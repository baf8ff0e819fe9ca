//! The names that the body of a function binds, and those that it takes from outside.

use indexmap::IndexSet;
use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Comprehension, ExceptHandler, Expr, ExprGenerator, Parameters, Stmt};

pub(crate) type Names = IndexSet<Name, rustc_hash::FxBuildHasher>;

/// Where the names that a function binds live. Python decides this before it runs the body.
#[derive(Default)]
pub(crate) struct Bindings {
    /// The parameters come first.
    assigned: Names,
    /// What it reads, or what a function within it takes from outside.
    used: Names,
    pub globals: Names,
    nonlocals: Names,
    pub yields: bool,
    /// Whether it has a `try` or a `with`, which closing a generator would run.
    pub has_handlers: bool,
}

impl Bindings {
    pub(crate) fn of(body: &[Stmt]) -> Self {
        Self::of_function(&Parameters::default(), body)
    }

    pub(crate) fn of_function(parameters: &Parameters, body: &[Stmt]) -> Self {
        let mut bindings = Self::of_parameters(Some(parameters));
        bindings.visit_body(body);
        bindings
    }

    fn of_parameters(parameters: Option<&Parameters>) -> Self {
        let names = parameters.into_iter().flatten().map(|parameter| parameter.name().id.clone());
        Self { assigned: names.collect(), ..Self::default() }
    }

    /// The variables of a comprehension.
    pub(crate) fn targets(clauses: &[Comprehension]) -> Names {
        let mut bindings = Self::default();
        for clause in clauses {
            bindings.visit_expr(&clause.target);
        }
        bindings.assigned
    }

    /// The names in a generator expression, outside the iterable that is evaluated at once.
    pub(crate) fn mentioned(generator: &ExprGenerator) -> Names {
        let mut bindings = Self::default();
        bindings.visit_expr(&generator.elt);
        for (nth, clause) in generator.generators.iter().enumerate() {
            let later_iterable = (nth > 0).then_some(&clause.iter);
            for expr in clause.ifs.iter().chain(later_iterable).chain([&clause.target]) {
                bindings.visit_expr(expr);
            }
        }
        bindings.used.extend(bindings.assigned);
        bindings.used
    }

    /// The parameters come first.
    pub(crate) fn locals(&self) -> Names {
        self.assigned.iter().filter(|name| self.is_local(name)).cloned().collect()
    }

    /// The names that may belong to a function around it.
    pub(crate) fn free(&self) -> impl Iterator<Item = &Name> {
        let is_free = |name: &&Name| !self.is_local(name) && !self.globals.contains(*name);
        self.used.union(&self.nonlocals).filter(is_free)
    }

    fn is_local(&self, name: &str) -> bool {
        self.assigned.contains(name)
            && !self.globals.contains(name)
            && !self.nonlocals.contains(name)
    }

    fn visit_inner_function(&mut self, parameters: Option<&Parameters>, inner: &Self) {
        for default in parameters.into_iter().flatten().filter_map(|it| it.default()) {
            self.visit_expr(default);
        }
        self.used.extend(inner.free().cloned());
    }
}

impl<'a> Visitor<'a> for Bindings {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(function) => {
                self.assigned.insert(function.name.id.clone());
                for it in &function.decorator_list {
                    self.visit_decorator(it);
                }
                let inner = Self::of_function(&function.parameters, &function.body);
                self.visit_inner_function(Some(&function.parameters), &inner);
            }
            Stmt::ClassDef(class) => {
                self.assigned.insert(class.name.id.clone());
                for it in &class.decorator_list {
                    self.visit_decorator(it);
                }
                if let Some(bases) = &class.arguments {
                    self.visit_arguments(bases);
                }
                // Its methods see past its variables, so those hide no name.
                self.used.extend(Self::of(&class.body).used);
            }
            Stmt::Global(global) => {
                self.globals.extend(global.names.iter().map(|name| name.id.clone()))
            }
            Stmt::Nonlocal(nonlocal) => {
                self.nonlocals.extend(nonlocal.names.iter().map(|name| name.id.clone()))
            }
            // A command is parsed only when it runs, so any of its words may be a name.
            Stmt::IpyEscapeCommand(command) => {
                let words = command.value.split(|it: char| it != '_' && !it.is_alphanumeric());
                self.used.extend(words.map(Name::new));
            }
            _ => {
                self.has_handlers |= stmt.is_try_stmt() || stmt.is_with_stmt();
                visitor::walk_stmt(self, stmt);
            }
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) if !name.ctx.is_load() => _ = self.assigned.insert(name.id.clone()),
            Expr::Name(name) => {
                self.used.insert(name.id.clone());
                if name.id == "super" {
                    self.used.insert(Name::new_static("__class__"));
                }
            }
            Expr::Lambda(lambda) => {
                let mut inner = Self::of_parameters(lambda.parameters.as_deref());
                inner.visit_expr(&lambda.body);
                self.visit_inner_function(lambda.parameters.as_deref(), &inner);
            }
            _ => {
                self.yields |= expr.is_yield_expr() || expr.is_yield_from_expr();
                visitor::walk_expr(self, expr);
            }
        }
    }

    /// A comprehension's targets are its own.
    fn visit_comprehension(&mut self, comprehension: &'a Comprehension) {
        let mut target = Self::default();
        target.visit_expr(&comprehension.target);
        self.used.extend(target.used);
        self.visit_expr(&comprehension.iter);
        for condition in &comprehension.ifs {
            self.visit_expr(condition);
        }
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

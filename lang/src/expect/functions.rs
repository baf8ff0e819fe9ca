//! The `def test…` functions of a file: calling them, and telling of those that never ran.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Stmt, StmtClassDef, StmtFunctionDef};

use super::Checker;
use crate::error::{Error, Result, exception};
use crate::eval::{Frame, Function, Interpreter};
use crate::program::Program;
use crate::syntax::{Bindings, Span};
use crate::value::{ParameterKind, Value};

/// pytest would call these around the tests.
const HOOKS: [&str; 4] = ["setup_module", "teardown_module", "setup_function", "teardown_function"];

/// This is pytest's rule.
pub(super) fn is_test(name: &str) -> bool {
    name.starts_with("test")
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Plain,
    WithParameters,
    Generator,
    Method,
    Hook,
}

/// A `def` whose body must have started by the end of the test, if the `def` itself ran.
pub(super) struct Definition {
    name: String,
    kind: Kind,
    name_span: Span,
    pub statement: Span,
    pub first_statement: Span,
}

impl Definition {
    /// The failure of a test that was defined, and that nothing called.
    pub(super) fn missed(&self) -> Error {
        let name = &self.name;
        let lacking = |what: &str| {
            let hint = format!("`{name}` did not run; call it from the file, or from a test");
            Error::unsupported(what).with_hint(Some(hint))
        };
        let error = match self.kind {
            Kind::WithParameters => lacking("fixtures, or other arguments for a test"),
            Kind::Generator => lacking("tests that are generators"),
            Kind::Method => lacking("classes of tests"),
            Kind::Hook => lacking("pytest's functions for setup and teardown"),
            Kind::Plain => {
                let hint = "a test needs a name of its own, at the top level of the file";
                exception!(NotReached, "`{name}` did not run").with_hint(Some(hint.to_owned()))
            }
        };
        error.at(|| self.name_span.clone())
    }
}

pub(super) fn definitions(program: &Program) -> Vec<Definition> {
    let mut finder = Finder::default();
    for cell in &program.cells {
        finder.frame = Some(&cell.frame);
        finder.visit_body(&cell.suite);
    }
    let Finder { found, classes, .. } = finder;
    let kept =
        found.into_iter().filter(|(_, class)| class.is_none_or(|it| holds_tests(it, &classes)));
    kept.map(|(definition, _)| definition).collect()
}

/// Other classes have methods such as `test_step`, which are no tests.
fn holds_tests(class: &StmtClassDef, all: &[&StmtClassDef]) -> bool {
    let is_named_so = |class: &StmtClassDef| class.name.contains("Test");
    let derives = |other: &StmtClassDef| {
        other
            .bases()
            .iter()
            .any(|base| base.as_name_expr().is_some_and(|it| it.id == class.name.id))
    };
    is_named_so(class) || all.iter().any(|other| is_named_so(other) && derives(other))
}

#[derive(Default)]
struct Finder<'a> {
    frame: Option<&'a Frame>,
    /// The class whose own body is being visited.
    class: Option<&'a StmtClassDef>,
    classes: Vec<&'a StmtClassDef>,
    found: Vec<(Definition, Option<&'a StmtClassDef>)>,
}

impl Finder<'_> {
    fn definition(&self, function: &StmtFunctionDef) -> Option<Definition> {
        let frame = self.frame?;
        let needs_arguments =
            function.parameters.iter_non_variadic_params().any(|it| it.default.is_none());
        let kind = match function.name.as_str() {
            name if HOOKS.contains(&name) => Kind::Hook,
            name if !is_test(name) => return None,
            _ if self.class.is_some() => Kind::Method,
            _ if Bindings::of(&function.body).yields => Kind::Generator,
            _ if needs_arguments => Kind::WithParameters,
            _ => Kind::Plain,
        };
        Some(Definition {
            name: function.name.to_string(),
            kind,
            name_span: frame.span(&function.name),
            statement: frame.span(function),
            first_statement: frame.span(function.body.first()?),
        })
    }
}

impl<'a> StatementVisitor<'a> for Finder<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        let outer = self.class;
        match stmt {
            Stmt::FunctionDef(function) => {
                self.found.extend(self.definition(function).map(|found| (found, outer)));
                self.class = None;
            }
            Stmt::ClassDef(class) => {
                self.classes.push(class);
                self.class = Some(class);
            }
            _ => {}
        }
        walk_stmt(self, stmt);
        self.class = outer;
    }
}

/// A test that the runner has to call.
pub(super) struct Test {
    name: String,
    function: Value,
    /// A lambda has no `def` of its name, nor has a function that another one made.
    name_span: Option<Span>,
    pub definition: Option<Span>,
}

fn needs_arguments(function: &Function) -> bool {
    function.parameters().iter().zip(&function.defaults).any(|(parameter, default)| {
        default.is_none()
            && !matches!(parameter.kind, ParameterKind::Rest | ParameterKind::Keywords)
    })
}

impl Checker {
    /// The test in a global variable, unless the file has called it or the runner cannot.
    fn test_in(&self, this: &Interpreter, name: &str, value: &Value) -> Option<Test> {
        let definition = self.definitions.iter().rfind(|definition| {
            definition.name == name
                && definition.kind != Kind::Method
                && self.has_run(&definition.statement)
        });
        let is_callable = match value {
            Value::Function(function) => !needs_arguments(function),
            // A decorator may make an object of it. Without a `def`, it may be a model under test.
            _ => definition.is_some() && this.is_callable(value),
        };
        let is_due = definition
            .is_none_or(|it| it.kind != Kind::Generator && !self.has_run(&it.first_statement));
        (is_test(name) && is_callable && is_due).then(|| Test {
            name: name.to_owned(),
            function: value.clone(),
            name_span: definition.map(|definition| definition.name_span.clone()),
            definition: definition.map(|definition| definition.statement.clone()),
        })
    }
}

impl Interpreter {
    /// They are in the order of their definition.
    pub(super) fn due_tests(&self, checker: &Checker) -> Vec<Test> {
        let variables = self.globals.variables.borrow();
        variables.iter().filter_map(|(name, value)| checker.test_in(self, name, value)).collect()
    }

    pub(super) fn call_test(&mut self, test: &Test) -> Result<()> {
        let error = match self.call(&test.function, []) {
            Ok(Value::None | Value::Bool(true)) => return Ok(()),
            Ok(value) => {
                let hint = "nothing checks what a test returns; use `assert`".to_owned();
                exception!(TestReturned, "`{}` returned {}", test.name, self.repr(&value)?)
                    .with_hint(Some(hint))
            }
            Err(error) if error.as_exception().is_none() => return Err(error),
            Err(error) => error,
        };
        Err(match &test.name_span {
            Some(span) => error.at(|| span.clone()),
            None => error,
        })
    }
}

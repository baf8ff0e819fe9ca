//! Parsing, and the checks that Python makes and ruff's parser leaves to others.

use std::cell::Cell;
use std::panic::{self, UnwindSafe};
use std::sync::Once;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprList, ExprTuple, Mod, Stmt, Suite};
use ruff_python_parser::{Mode, Parsed};
use ruff_text_size::{Ranged, TextRange};

use super::{MAX_SOURCE_BYTES, Source, Span};

/// This is far above real code, and low enough that walking the tree cannot overflow the stack.
const MAX_DEPTH: usize = 1000;
/// Brackets in strings and comments count too, so this limit is much higher.
const MAX_OPEN_BRACKETS: usize = 20 * MAX_DEPTH;

pub(super) fn parse_leniently(code: &str) -> Parsed<Mod> {
    let end = excess(code).map_or(code.len(), |(at, _)| at);
    let parse_as = |mode: Mode| ruff_python_parser::parse_unchecked(&code[..end], mode.into());
    // With IPython's syntax on, ruff panics on some broken code, such as "{)\n,". The line editor
    // parses too, and must survive that.
    let with_commands =
        code.contains(['%', '?', '!']).then(|| unless_it_panics(|| parse_as(Mode::Ipython)));
    with_commands.flatten().unwrap_or_else(|| parse_as(Mode::Module))
}

/// The panic is expected, so it prints nothing.
fn unless_it_panics<T>(work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_EXPECTED.get() {
                report(panic);
            }
        }));
    });
    IS_EXPECTED.set(true);
    let result = panic::catch_unwind(work).ok();
    IS_EXPECTED.set(false);
    result
}

/// Where the code becomes more than the parser gets through in a moment, and why.
pub(super) fn excess(code: &str) -> Option<(usize, String)> {
    if code.len() > MAX_SOURCE_BYTES {
        return Some((0, format!("the code is longer than {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    let mut open = 0usize;
    let at = code.bytes().position(|byte| {
        open += usize::from(b"([{".contains(&byte));
        open = open.saturating_sub(b")]}".contains(&byte).into());
        open > MAX_OPEN_BRACKETS
    })?;
    Some((at, format!("the code nests more than {MAX_DEPTH} levels deep")))
}

pub(crate) struct SyntaxError {
    pub message: String,
    pub span: Span,
}

pub(crate) fn parse(source: &Source) -> Result<Suite, SyntaxError> {
    if let Some((at, message)) = excess(source.code()) {
        let span = source.span(TextRange::empty((at as u32).into()));
        return Err(SyntaxError { message, span });
    }
    let parsed = parse_leniently(source.code());
    let parse_error =
        parsed.errors().first().map(|error| (error.error.to_string(), error.location));
    let (mut suite, problem) = checked(parsed);
    if !source.is_library() {
        super::mangle::mangle(&mut suite);
    }
    match parse_error.or(problem) {
        Some((message, range)) => Err(SyntaxError { message, span: source.span(range) }),
        None => Ok(suite),
    }
}

/// Where the comments are. That of a `%` command is a part of its text, and is not among them.
pub(crate) fn comments(source: &Source) -> Vec<TextRange> {
    let parsed = parse_leniently(source.code());
    let comments = parsed.tokens().iter().filter(|token| token.kind() == TokenKind::Comment);
    let ranges = comments.map(Ranged::range).collect();
    checked(parsed);
    ranges
}

/// Whether it is free of syntax errors. The body of a `%%` command is the command's affair.
pub fn is_valid(code: &str) -> bool {
    super::is_cell_command(code) || parse(&Source::input("", code)).is_ok()
}

/// The statements, and the first problem in them. They are none if they nest too deeply.
pub(super) fn checked(parsed: Parsed<Mod>) -> (Suite, Option<(String, TextRange)>) {
    let Mod::Module(module) = parsed.into_syntax() else { return Default::default() };
    let mut checker = Checker::default();
    checker.visit_body(&module.body);
    if checker.too_deep {
        // Even dropping such a tree would overflow the stack.
        std::mem::forget(module);
        return (Suite::default(), checker.problem);
    }
    (module.body, checker.problem)
}

#[derive(Default)]
struct Checker {
    depth: usize,
    too_deep: bool,
    in_function: bool,
    in_loop: bool,
    problem: Option<(String, TextRange)>,
}

impl Checker {
    fn report(&mut self, message: impl Into<String>, range: TextRange) {
        self.problem.get_or_insert((message.into(), range));
    }

    fn descend(&mut self, range: TextRange, walk: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.too_deep = true;
            return self.report(format!("the code nests more than {MAX_DEPTH} levels deep"), range);
        }
        let outer = (self.depth, self.in_function, self.in_loop);
        self.depth += 1;
        walk(self);
        (self.depth, self.in_function, self.in_loop) = outer;
    }
}

impl<'a> Visitor<'a> for Checker {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        self.descend(stmt.range(), |checker| {
            match stmt {
                Stmt::FunctionDef(_) => (checker.in_function, checker.in_loop) = (true, false),
                Stmt::ClassDef(_) => (checker.in_function, checker.in_loop) = (false, false),
                Stmt::For(_) | Stmt::While(_) => checker.in_loop = true,
                Stmt::Return(_) | Stmt::Nonlocal(_) if !checker.in_function => {
                    checker.report("this statement belongs in a function", stmt.range());
                }
                Stmt::Break(_) | Stmt::Continue(_) if !checker.in_loop => {
                    checker.report("this statement belongs in a loop", stmt.range());
                }
                _ => {}
            }
            visitor::walk_stmt(checker, stmt);
        });
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        if (expr.is_yield_expr() || expr.is_yield_from_expr()) && !self.in_function {
            self.report("`yield` belongs in a function", expr.range());
        }
        if let Expr::Call(call) = expr {
            let names: Vec<_> =
                call.arguments.keywords.iter().filter_map(|keyword| keyword.arg.as_ref()).collect();
            for (nth, name) in names.iter().enumerate() {
                if names[..nth].iter().any(|earlier| earlier.id == name.id) {
                    self.report(format!("the keyword `{name}` is given twice"), name.range);
                }
            }
        }
        if let Expr::Tuple(ExprTuple { elts, ctx, .. }) | Expr::List(ExprList { elts, ctx, .. }) =
            expr
            && ctx.is_store()
            && elts.iter().filter(|target| target.is_starred_expr()).count() > 1
        {
            self.report("only one target may be starred", expr.range());
        }
        self.descend(expr.range(), |checker| visitor::walk_expr(checker, expr));
    }
}

//! Under `%devices`, each statement is compared on those devices before it runs for real.

use ruff_python_ast::Stmt;

use crate::compare::{Body, report};
use crate::error::Result;
use crate::eval::{Frame, Interpreter};
use crate::value::Value;
use crate::{Document, Line, Role};

impl Interpreter {
    /// Compares a statement on the `%devices` before it runs. Returns true if it showed a table.
    pub(crate) fn compare_statement(
        &mut self,
        frame: &Frame,
        stmt: &Stmt,
        shown: bool,
    ) -> Result<bool> {
        let compared = match stmt {
            _ if self.view.devices.is_empty() => None,
            Stmt::IpyEscapeCommand(_) => None,
            Stmt::Expr(stmt) => self.preview(&|this| this.eval(frame, &stmt.value), shown)?,
            Stmt::Assign(stmt) => self.preview(&|this| this.eval(frame, &stmt.value), false)?,
            _ => self.preview(&|this| this.exec(frame, stmt).map(|_| Value::None), false)?,
        };
        let Some(table) = compared else { return Ok(false) };
        self.output.show(&table)?;
        if !(shown && stmt.is_expr_stmt()) {
            let device = self.engine.default_device();
            let note = format!("the session continues with the result on {device}");
            self.output.show(&Document::of_prose(Line::new(Role::Faint, note)))?;
        }
        Ok(true)
    }

    /// The table of code that is about to run for real, if tensors take part in it. An
    /// agreement is shown only if `always`.
    fn preview(&mut self, body: Body, always: bool) -> Result<Option<Document>> {
        let compared = self.side_by_side(&self.view.devices.clone(), self.view.tolerance, body)?;
        let has_tensors =
            compared.comparison.runs().iter().any(|run| run.used_device || !run.steps.is_empty());
        let has_result = always && compared.results.iter().any(|result| !result.value.is_none());
        // An error that every column raises is about to be shown once, by the real run.
        let is_same =
            compared.comparison.agree() != Some(false) && compared.common_failure().is_some();
        let is_news = has_result || !(is_same || compared.comparison.agree() == Some(true));
        Ok((has_tensors && is_news).then(|| report::comparison(&compared)))
    }
}

//! `assert`. When a comparison fails, it shows both sides.

use ruff_python_ast::{self as ast, Expr};
use tsr_engine::{Difference, Tolerance};

use super::{Frame, Interpreter};
use crate::error::{Error, Result};
use crate::value::Value;
use crate::{Document, Line, Role, show};

/// The functions whose first two arguments are the sides of a comparison.
const COMPARING: [&str; 3] = ["equal", "allclose", "isclose"];

type Sides = Option<[Value; 2]>;

impl Interpreter {
    pub(super) fn exec_assert(&mut self, frame: &Frame, stmt: &ast::StmtAssert) -> Result<()> {
        let (verdict, sides) = self.eval_with_sides(frame, &stmt.test)?;
        if self.truth(&verdict).map_err(|error| error.at(|| frame.span(&*stmt.test)))? {
            return Ok(());
        }
        let message =
            stmt.msg.iter().map(|message| self.eval(frame, message)).collect::<Result<_>>()?;
        let details = sides.map(|sides| self.contrast(&sides)).transpose()?;
        Err(Error::raising("AssertionError", message).with_details(details.unwrap_or_default()))
    }

    /// Sees through `a == b`, `torch.equal(a, b)` and `a.allclose(b)`, and an `.all()` after them.
    fn eval_with_sides(&mut self, frame: &Frame, expr: &Expr) -> Result<(Value, Sides)> {
        let evaluated = match expr {
            Expr::Compare(test) if test.ops.len() == 1 => {
                let sides =
                    [self.eval(frame, &test.left)?, self.eval(frame, &test.comparators[0])?];
                self.locate(frame, test);
                self.compare(test.ops[0], &sides[0], &sides[1])
                    .map(|verdict| (verdict, Some(sides)))
            }
            Expr::Call(call) if let Expr::Attribute(method) = &*call.func => {
                self.call_with_sides(frame, call, method)
            }
            _ => self.eval(frame, expr).map(|verdict| (verdict, None)),
        };
        evaluated.map_err(|error| error.at(|| frame.span(expr)))
    }

    fn call_with_sides(
        &mut self,
        frame: &Frame,
        call: &ast::ExprCall,
        method: &ast::ExprAttribute,
    ) -> Result<(Value, Sides)> {
        let (owner, inner) = self.eval_with_sides(frame, &method.value)?;
        let callee = self.attribute(&owner, &method.attr);
        let callee = callee.map_err(|error| error.at(|| frame.span(&method.attr)))?;
        let arguments = self.eval_arguments(frame, &call.arguments)?;
        let operands = std::iter::once(&owner).chain(&arguments.positional);
        let mut tensors = operands.filter(|operand| operand.tensor().is_ok()).cloned();
        let sides = match method.attr.as_str() {
            "all" => inner,
            name if COMPARING.contains(&name) => tensors.next().zip(tensors.next()).map(Into::into),
            _ => None,
        };
        self.locate_call(frame, call);
        Ok((self.call(&callee, arguments)?, sides))
    }

    fn contrast(&mut self, [left, right]: &[Value; 2]) -> Result<Document> {
        if let (Value::Tensor(a), Value::Tensor(b)) = (left, right) {
            self.engine.fetch(a)?;
            self.engine.fetch(b)?;
            let difference = Difference::try_between(a, b, Tolerance::EXACT)?;
            return Ok(show::pair(
                [("left", a), ("right", b)],
                difference.as_ref(),
                Tolerance::EXACT,
            ));
        }
        let mut row = |side: &str, value: &Value| -> Result<Vec<Line>> {
            Ok(vec![Line::new(Role::Faint, format!("  {side}")), self.repr(value)?.into()])
        };
        let mut details = Document::default();
        details.table([row("left", left)?, row("right", right)?]);
        Ok(details)
    }
}

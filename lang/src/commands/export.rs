//! `%export`: the last difference, as a small script that has been seen to show it.

use std::rc::Rc;

use tsr_engine::{Case, Outcome, Tuple};

use super::workspace::{new_file, write_text};
use crate::compare::export::{Dialect, script};
use crate::error::{Result, raise};
use crate::eval::{Frame, Interpreter};
use crate::syntax::{self, Source};
use crate::value::Value;
use crate::{Document, Role, show};

pub(super) fn export(this: &mut Interpreter, frame: &Frame) -> Result<Document> {
    let path = new_file(frame, "%export")?;
    let dialect = match path.extension().and_then(|extension| extension.to_str()) {
        Some("tsr") => Dialect::Tsr,
        Some("py") => Dialect::Python,
        _ => {
            raise!(ValueError, "the file must end in .tsr, for a test, or in .py, for a bug report")
        }
    };
    let Some(cases) = this.last_difference.clone() else {
        raise!(ValueError, "there is no difference to export; run %compare or %sweep first");
    };
    for case in cases {
        if this.engine.try_case(&case)?.is_none() {
            continue;
        }
        // Its script may not show what the smallest inputs do, as where those share memory.
        for case in [this.engine.shrink(case.clone())?, case] {
            let Some([first, _]) = this.engine.try_case(&case)? else { continue };
            let Some(text) = script(&case, &first, dialect) else { continue };
            if fails(this, &case, &text)? {
                write_text(this, &path, &text)?;
                return Ok(summary(&case, &text, &path.display().to_string()));
            }
        }
    }
    raise!(ValueError, "no single op reproduces the last difference, so nothing was written")
}

/// Runs the script in a scope of its own, beside the second side's device.
fn fails(this: &mut Interpreter, case: &Case, text: &str) -> Result<bool> {
    // Only the worker needs torch_xla, and it has imported that.
    let source = Source::file("<export>", &text.replace("import torch_xla\n", ""));
    let frame = Frame { scope: Rc::default(), source };
    let suite = syntax::parse(&frame.source)?;
    let kept = this.last_difference.take();
    let body = |this: &mut Interpreter| this.exec_block(&frame, &suite).map(|_| Value::None);
    let ended = this.run_alone(&case.columns[1], &body);
    this.last_difference = kept;
    Ok(match &ended?.0.outcome {
        Outcome::Raised { class, .. } => {
            class == "AssertionError" || case.aspect == tsr_engine::Aspect::Outcome
        }
        _ => false,
    })
}

fn summary(case: &Case, text: &str, name: &str) -> Document {
    let mut shapes = Vec::new();
    for value in &case.args().positional {
        value.each_tensor(&mut |tensor| shapes.push(Tuple(&tensor.shape()).to_string()));
    }
    let op = case.op().to_string();
    let lines = show::count(text.lines().count(), "line");
    let inputs =
        if shapes.is_empty() { String::new() } else { format!(" on {}", shapes.join(", ")) };
    let mut document = Document::of_prose(format!(
        "Wrote {name}: {op}{inputs}, in {lines}. The script reproduces the difference."
    ));
    if !case.columns[1].device().is_measured() {
        let note =
            format!("the script was checked on tsr's {}, not on real PyTorch", case.columns[1]);
        document.labelled(Role::Note, "note", note);
    }
    document
}

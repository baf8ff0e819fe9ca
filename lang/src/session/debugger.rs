//! `%debug` and `breakpoint()`: a prompt within a frame.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use crate::error::{Cause, Error, Result, exception, raise};
use crate::eval::{Frame, Interpreter, Keyboard, StackFrame};
use crate::syntax::{self, Source};
use crate::value::{Bound, Value};
use crate::{Document, Line, Role, commands};

const PROMPT: &str = "dbg> ";
/// How many lines are shown before and after the one that a frame is at.
const CONTEXT: usize = 2;

#[derive(PartialEq, Eq)]
enum Exit {
    Continue,
    Quit,
}

/// Opens the frames of the last error. Without a keyboard, it can only show them.
pub(super) fn post_mortem(this: &mut Interpreter) -> Result<Document> {
    let frames = this.prompt.failed.clone();
    let Some(innermost) = frames.first() else {
        return Ok(Document::of_prose("There is no error to debug."));
    };
    let mut document = describe(this, innermost)?;
    let Some(keyboard) = this.prompt.keyboard.clone().filter(|_| !this.output.is_captured()) else {
        for outer in &frames[1..] {
            document.blank();
            document.append(describe(this, outer)?);
        }
        return Ok(document);
    };
    document
        .prose(Line::new(Role::Faint, "Code runs in this frame; also up, down, where and quit."));
    this.output.show(&document)?;
    converse(this, &*keyboard, &frames).map(|_| Document::default())
}

/// `breakpoint()`
pub(super) fn breakpoint(this: &mut Interpreter, _: &Bound) -> Result<Value> {
    let caller = this.caller.take();
    if this.output.is_captured() {
        return Err(Error::unsupported("breakpoint() within a comparison"));
    }
    let Some(keyboard) = this.prompt.keyboard.clone() else {
        return Err(Error::unsupported("breakpoint() in a notebook, a test or a JSON report"));
    };
    let Some((caller, span)) = caller.zip(this.located.clone()) else {
        return Err(Error::unsupported("breakpoint() as a callback"));
    };
    this.transcript.obstacle = Some("because it stopped at a breakpoint");
    let frame = StackFrame { span, scope: caller.scope };
    let mut document = describe(this, &frame)?;
    document.prose(Line::new(Role::Faint, "Code runs in this frame; also continue and quit."));
    this.output.show(&document)?;
    if converse(this, &*keyboard, &[frame])? == Exit::Quit {
        raise!(BdbQuit, "the debugger has stopped the code");
    }
    Ok(Value::None)
}

/// The code around a frame's place, and its variables if it is a call's.
fn describe(this: &mut Interpreter, StackFrame { span, scope }: &StackFrame) -> Result<Document> {
    let mut document = Document::of_prose(Line::new(Role::Heading, span.position().to_string()));
    document.table(span.lines_around(CONTEXT).map(|(number, code)| {
        let (role, mark) =
            if number == span.line() { (Role::Error, '>') } else { (Role::Faint, ' ') };
        vec![Line::new(role, format!("{mark}{number:>3}")), syntax::highlight(code)]
    }));
    if !Rc::ptr_eq(scope, &this.globals) {
        document.append(commands::variables(this, scope)?);
    }
    Ok(document)
}

/// `frames` go from the inside out.
fn converse(
    this: &mut Interpreter,
    keyboard: &dyn Keyboard,
    frames: &[StackFrame],
) -> Result<Exit> {
    let mut current = 0;
    loop {
        let scope = &frames[current].scope;
        let input = keyboard.read(PROMPT, &mut |typed| this.complete(scope, typed));
        let input = input.map_err(|error| exception!(OSError, "cannot read the input: {error}"))?;
        let Some(input) = input else { return Ok(Exit::Quit) };
        // `q`, `w` and `d` are common names for tensors, so a variable comes first.
        let is_variable =
            this.lookup(scope, input.trim()).is_ok_and(|value| !matches!(value, Value::Native(_)));
        let answer = match if is_variable { "" } else { input.trim() } {
            "c" | "cont" | "continue" => return Ok(Exit::Continue),
            "q" | "quit" | "exit" => return Ok(Exit::Quit),
            "u" | "up" if current + 1 < frames.len() => {
                current += 1;
                describe(this, &frames[current])?
            }
            "d" | "down" if current > 0 => {
                current -= 1;
                describe(this, &frames[current])?
            }
            "u" | "up" | "d" | "down" => Document::of_prose("There is no frame to go to."),
            "l" | "list" => describe(this, &frames[current])?,
            "w" | "where" | "bt" => stack(frames, current),
            "n" | "next" | "s" | "step" => {
                Document::of_prose("tsr cannot step; add another breakpoint().")
            }
            _ => run(this, &frames[current], &input).map(|()| Document::default())?,
        };
        this.output.show(&answer)?;
    }
}

fn stack(frames: &[StackFrame], current: usize) -> Document {
    let mut document = Document::default();
    document.table(frames.iter().enumerate().rev().map(|(nth, StackFrame { span, .. })| {
        let mark = if nth == current { '>' } else { ' ' };
        let place = Line::new(Role::Heading, format!("{mark} {}", span.position()));
        vec![place, syntax::highlight(span.excerpt().concat().trim())]
    }));
    document
}

/// Runs an input in the frame. Its error is shown, and the debugger goes on.
fn run(this: &mut Interpreter, at: &StackFrame, input: &str) -> Result<()> {
    // pdb's users write `p x` for `x`.
    let printed = input.strip_prefix("p ").filter(|_| !syntax::is_valid(input));
    let source = Source::input("<debug>", printed.unwrap_or(input));
    let ended = show_values(this, &Frame { scope: Rc::clone(&at.scope), source });
    this.interrupt.store(false, Ordering::Relaxed);
    this.report_findings();
    match ended {
        Err(error) if !matches!(error.0.cause, Cause::Exit(_)) => {
            let report = this.failure(&error).report;
            this.output.diagnose(&report);
            Ok(())
        }
        ended => ended,
    }
}

fn show_values(this: &mut Interpreter, frame: &Frame) -> Result<()> {
    if syntax::is_cell_command(frame.source.code()) {
        return commands::run_cell(this, frame);
    }
    for stmt in &syntax::parse(&frame.source)? {
        let value = this.eval_block(frame, std::slice::from_ref(stmt))?;
        if !value.is_none() && !syntax::is_silenced(&frame.source, stmt) {
            let document = this.display(&value)?;
            this.output.show(&document)?;
        }
    }
    Ok(())
}

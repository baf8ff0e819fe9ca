//! Line editing: completion, highlighting, and when Enter ends an input.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Context, Editor, Event,
    EventContext, EventHandler, Helper, Hinter, KeyCode, KeyEvent, Modifiers, RepeatCount,
};
use tsr_lang::{Session, highlight, is_finished};

const HISTORY_LEN: usize = 10_000;
const INDENT: &str = "    ";

pub(crate) fn new(
    session: Rc<RefCell<Session>>,
    color: bool,
) -> rustyline::Result<Editor<EditorHelper, FileHistory>> {
    let config = Config::builder()
        .max_history_size(HISTORY_LEN)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .color_mode(if color { ColorMode::Forced } else { ColorMode::Disabled })
        .bracketed_paste(true)
        .build();
    let mut editor = Editor::with_config(config)?;
    editor.set_helper(Some(EditorHelper { session }));
    editor.bind_sequence(
        KeyEvent(KeyCode::Tab, Modifiers::NONE),
        EventHandler::Conditional(Box::new(IndentAtLineStart)),
    );
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    Ok(editor)
}

#[derive(Helper, Hinter)]
pub(crate) struct EditorHelper {
    session: Rc<RefCell<Session>>,
}

impl Completer for EditorHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        input: &str,
        cursor: usize,
        context: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        if ["%run ", "%load ", "%save "].iter().any(|command| input.starts_with(command)) {
            return FilenameCompleter::new().complete(input, cursor, context);
        }
        let completions = self.session.borrow_mut().complete(&input[..cursor]);
        let pair = |text: String| Pair { display: text.clone(), replacement: text };
        Ok((completions.start, completions.candidates.into_iter().map(pair).collect()))
    }
}

impl Highlighter for EditorHelper {
    fn highlight<'a>(&self, input: &'a str, _cursor: usize) -> Cow<'a, str> {
        highlight(input).render(true).into()
    }

    fn highlight_char(&self, _input: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Validator for EditorHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_finished(context.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

/// Tab indents where there is nothing to complete.
struct IndentAtLineStart;

impl ConditionalEventHandler for IndentAtLineStart {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (_, line) = context.line()[..context.pos()].rsplit_once('\n')?;
        line.trim().is_empty().then(|| Cmd::Insert(1, INDENT.to_owned()))
    }
}

//! Completion and highlighting.

use std::borrow::Cow;
use std::sync::mpsc::{Receiver, Sender};

use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::{Context, Helper, Hinter, Validator};
use tsr_lang::{Completions, highlight};

#[derive(Helper, Hinter, Validator)]
pub(super) struct EditorHelper {
    /// Sends the text before the cursor to the session.
    pub asker: Sender<String>,
    pub answers: Receiver<Completions>,
}

impl Completer for EditorHelper {
    type Candidate = String;

    fn complete(
        &self,
        input: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let asked = self.asker.send(input[..cursor].to_owned()).ok();
        let completions = asked.and_then(|()| self.answers.recv().ok()).unwrap_or_default();
        Ok((completions.start, completions.candidates))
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

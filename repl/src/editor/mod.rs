//! Reads an input at a terminal, line by line, with indentation and a continuation prompt.

mod helper;
mod history;
mod keys;

use std::cell::Cell;
use std::io;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::thread;

use helper::EditorHelper;
use keys::{Detour, INDENT, Keys, LineState};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config};
use tsr_lang::{Completions, Keyboard, Session, is_finished, next_indent};

use crate::progress;

const HISTORY_LEN: usize = 10_000;

/// The keyboard of a terminal. It opens the editor only when the first input is needed.
pub(crate) struct TerminalInput {
    color: bool,
    editor: Cell<Option<Editor>>,
}

impl TerminalInput {
    pub(crate) fn new(color: bool) -> Self {
        Self { color, editor: Cell::new(None) }
    }
}

impl Keyboard for TerminalInput {
    /// The editor owns its completer, and so cannot borrow the session. It runs on a thread of its
    /// own, and this one answers its questions.
    fn read(
        &self,
        prompt: &str,
        complete: &mut dyn FnMut(&str) -> Completions,
    ) -> io::Result<Option<String>> {
        let _paused = progress::pause();
        let opened = self.editor.take().map_or_else(|| Editor::open(self.color), Ok);
        let mut editor = opened.map_err(io::Error::other)?;
        let ((asker, questions), (answerer, answers)) = (mpsc::channel(), mpsc::channel());
        editor.lines.set_helper(Some(EditorHelper { asker, answers }));
        let prompt = prompt.to_owned();
        let reader = thread::Builder::new().stack_size(Session::STACK_SIZE).spawn(move || {
            let input = editor.read_and_remember(&prompt);
            editor.lines.set_helper(None);
            (editor, input)
        })?;
        for typed in questions {
            let _ = answerer.send(complete(&typed));
        }
        let (editor, input) = reader.join().map_err(|_| io::Error::other("the editor failed"))?;
        self.editor.set(Some(editor));
        input.map_err(io::Error::other)
    }

    fn run_at_terminal(&self, program: &mut Command) -> Option<io::Result<ExitStatus>> {
        let _paused = progress::pause();
        Some(program.status())
    }
}

struct Editor {
    lines: rustyline::Editor<EditorHelper, FileHistory>,
    keys: Keys,
    history: history::HistoryFile,
}

impl Editor {
    fn open(color: bool) -> rustyline::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_LEN)?
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .color_mode(if color { ColorMode::Forced } else { ColorMode::Disabled })
            .bracketed_paste(true)
            .indent_size(INDENT.len() as u8)
            .build();
        let mut lines = rustyline::Editor::with_config(config)?;
        let keys = Keys::bind(&mut lines);
        let history = history::HistoryFile::load(lines.history_mut());
        Ok(Self { lines, keys, history })
    }

    fn read_and_remember(&mut self, prompt: &str) -> rustyline::Result<Option<String>> {
        let input = self.read_input(prompt)?;
        if let Some(input) = input.as_ref().filter(|input| !input.trim().is_empty()) {
            // Saved before it runs, so that not even a crash loses it.
            self.lines.add_history_entry(input.trim_end())?;
            self.history.append(self.lines.history_mut());
        }
        Ok(input)
    }

    /// An input that was dropped is empty.
    fn read_input(&mut self, first_prompt: &str) -> rustyline::Result<Option<String>> {
        let continuation = format!("{:1$}", "...", first_prompt.len());
        let mut state = LineState::default();
        // What the next line starts with, before the cursor and after it.
        let mut initial = (String::new(), String::new());
        let (mut rows_above, mut indents) = (0, true);
        loop {
            let is_first = state.above.is_empty();
            let prompt = if is_first { first_prompt } else { &continuation };
            self.keys.start_line(state.clone());
            let mut line = match self.lines.readline_with_initial(prompt, (&initial.0, &initial.1))
            {
                Ok(line) => line,
                Err(ReadlineError::Eof) if is_first => return Ok(None),
                Err(ReadlineError::Eof | ReadlineError::Interrupted) => {
                    return Ok(Some(String::new()));
                }
                Err(error) => return Err(error),
            };
            let rows = rows_of(&format!("{prompt}{line}"));
            match self.keys.take_detour() {
                Some(Detour::OwnIndentation(typed)) => {
                    erase(rows)?;
                    (initial.0, state.new_indent, indents) = (typed.to_owned(), None, false);
                    continue;
                }
                Some(Detour::EditAll) => {
                    erase(std::mem::take(&mut rows_above) + rows)?;
                    let LineState { mut above, .. } = std::mem::take(&mut state);
                    above.pop();
                    initial = (above, format!("\n{line}").trim_end().to_owned());
                    continue;
                }
                None => rows_above += rows,
            }
            // Only a paste can put more indentation after the one that was offered.
            let pasted = state.new_indent.as_deref().and_then(|indent| line.strip_prefix(indent));
            if let Some(pasted) = pasted.filter(|rest| rest.starts_with([' ', '\t'])) {
                line = pasted.to_owned();
            }
            // Indentation that was offered and not used is no part of the input.
            if !is_first && indents && line.trim().is_empty() {
                line.clear();
            }
            let input = state.above + &line;
            if is_finished(&input) {
                return Ok(Some(input));
            }
            let indent = if indents { next_indent(&input) } else { String::new() };
            let last = input.rsplit('\n').next().unwrap_or_default();
            let is_deeper = indent.len() > last.len() - last.trim_start().len();
            state =
                LineState { above: input + "\n", new_indent: is_deeper.then(|| indent.clone()) };
            initial = (indent, String::new());
        }
    }
}

/// How many rows of the screen the text takes.
fn rows_of(text: &str) -> usize {
    let width = terminal_size::terminal_size_of(io::stdout()).map_or(80, |size| size.0.0.into());
    let (before, last) = text.rsplit_once('\n').map_or((None, text), |(a, b)| (Some(a), b));
    let rows = |line: &str| line.chars().count().div_ceil(width).max(1);
    let rows_before: usize = before.into_iter().flat_map(|it| it.split('\n')).map(rows).sum();
    // After a last line that fills its row, the cursor has taken another.
    rows_before + last.chars().count() / width + 1
}

/// Erases that many rows above the cursor.
fn erase(rows: usize) -> io::Result<()> {
    progress::write_beside(io::stdout(), &format!("\x1b[{rows}A\r\x1b[J"))
}

//! The keys that know of indentation, and of the lines above.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustyline::history::FileHistory;
use rustyline::{
    Cmd, ConditionalEventHandler, Editor, Event, EventContext, EventHandler, KeyCode, KeyEvent,
    Modifiers, Movement, RepeatCount,
};
use tsr_lang::{is_finished, next_indent};

use super::helper::EditorHelper;

pub(super) const INDENT: &str = "    ";

/// What is known of the line that is being typed.
#[derive(Clone, Default)]
pub(super) struct LineState {
    /// The earlier lines of the input, each with its line break.
    pub above: String,
    /// The indentation that the line starts with, if it is the first of a block.
    pub new_indent: Option<String>,
}

/// Why a key has ended a line that was not finished.
pub(super) enum Detour {
    /// The line brings this indentation itself, as a paste does on a terminal that marks none.
    OwnIndentation(&'static str),
    /// The lines so far are to be edited as a whole.
    EditAll,
}

#[derive(Default)]
struct Shared {
    line: LineState,
    detour: Option<Detour>,
}

#[derive(Clone, Default)]
pub(super) struct Keys(Arc<Mutex<Shared>>);

impl Keys {
    pub(super) fn bind(editor: &mut Editor<EditorHelper, FileHistory>) -> Self {
        let keys = Self::default();
        let plain =
            [KeyCode::Tab, KeyCode::Char(' '), KeyCode::Backspace, KeyCode::Up, KeyCode::Enter];
        let plain = plain.map(|code| KeyEvent(code, Modifiers::NONE));
        for key in plain.into_iter().chain([KeyEvent(KeyCode::Enter, Modifiers::ALT)]) {
            editor.bind_sequence(key, EventHandler::Conditional(Box::new(keys.clone())));
        }
        keys
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn start_line(&self, line: LineState) {
        *self.shared() = Shared { line, detour: None };
    }

    pub(super) fn take_detour(&self) -> Option<Detour> {
        self.shared().detour.take()
    }
}

impl ConditionalEventHandler for Keys {
    /// `None` leaves the key to the editor.
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, at: &EventContext) -> Option<Cmd> {
        let KeyEvent(key, modifiers) = *event.get(0)?;
        let Shared { line, detour } = &mut *self.shared();
        let (before, after) = at.line().split_at(at.pos());
        let typed = format!("{}{before}", line.above);
        let margin = typed.rsplit_once('\n').map(|(_, own)| own).filter(|it| it.trim().is_empty());
        let is_untouched = line.new_indent.as_deref() == Some(at.line());
        let mut leave = |reason| {
            *detour = Some(reason);
            Some(Cmd::AcceptLine)
        };
        match key {
            KeyCode::Char(' ') if is_untouched => leave(Detour::OwnIndentation(" ")),
            KeyCode::Tab if is_untouched => leave(Detour::OwnIndentation(INDENT)),
            KeyCode::Tab => margin.map(|_| Cmd::Insert(1, INDENT.to_owned())),
            // The editor would dedent the lines below too.
            KeyCode::Backspace if !after.contains('\n') => margin
                .filter(|margin| margin.ends_with(INDENT) && margin.len() % INDENT.len() == 0)
                .map(|_| Cmd::Dedent(Movement::WholeLine)),
            KeyCode::Up if !line.above.is_empty() && !before.contains('\n') => {
                leave(Detour::EditAll)
            }
            KeyCode::Enter => {
                let splits = !after.trim().is_empty() && !is_finished(&format!("{typed}{after}"));
                (splits || modifiers == Modifiers::ALT)
                    .then(|| Cmd::Insert(1, format!("\n{}", next_indent(&typed))))
            }
            _ => None,
        }
    }
}

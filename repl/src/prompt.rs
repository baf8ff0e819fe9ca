//! The read-eval-print loop, at a terminal.

use std::io;

use tsr_lang::{Console, Document, Keyboard, Session, Status};

use crate::progress;
use crate::terminal::Terminal;

const BANNER: &str = concat!(
    "tsr ",
    env!("CARGO_PKG_VERSION"),
    ", following PyTorch 2.16. %help lists the commands; Ctrl-D exits."
);

pub(crate) fn run(
    mut session: Session,
    keyboard: &dyn Keyboard,
    mut terminal: Terminal,
) -> io::Result<Status> {
    terminal.show(&Document::of_prose(BANNER))?;
    while let Some(input) = keyboard.read(">>> ", &mut |typed| session.complete(typed))? {
        if input.trim().is_empty() {
            continue;
        }
        let status = progress::during(&mut session, |session| session.run_input(&input));
        if let Status::Exit(_) = status {
            return Ok(status);
        }
    }
    Ok(Status::Success)
}

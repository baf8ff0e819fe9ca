//! A line on the terminal that says what is running, once there has been no output for a second.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tsr_lang::Session;

const SPINNER_DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(125);
const CLEAR_LINE: &str = "\r\x1b[K";

/// There is one terminal, which the session, the handler of Ctrl-C and the ticking thread share.
static SCREEN: Mutex<Screen> =
    Mutex::new(Screen { last_output: None, is_drawn: false, is_mid_line: false, is_paused: false });

struct Screen {
    last_output: Option<Instant>,
    is_drawn: bool,
    /// Drawing would erase what the script has printed on this line.
    is_mid_line: bool,
    is_paused: bool,
}

fn screen() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Screen {
    fn draw(&mut self, status: &str) {
        let width = terminal_size::terminal_size_of(io::stderr()).map_or(80, |size| size.0.0);
        // A line that wraps could not be cleared.
        let status: String = status.chars().take(usize::from(width).saturating_sub(3)).collect();
        self.is_drawn = write!(io::stderr(), "{CLEAR_LINE}{status}").is_ok();
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }
}

/// Writes `text`, with the line of progress out of its way.
pub(crate) fn write_beside(mut stream: impl Write + IsTerminal, text: &str) -> io::Result<()> {
    let mut screen = screen();
    screen.clear();
    screen.last_output = Some(Instant::now());
    if !text.is_empty() {
        screen.is_mid_line = !text.ends_with('\n') && stream.is_terminal();
    }
    stream.write_all(text.as_bytes())?;
    stream.flush()
}

/// Until this is dropped, no progress is drawn, since someone else has the terminal.
pub(crate) struct Pause;

pub(crate) fn pause() -> Pause {
    let mut screen = screen();
    screen.clear();
    screen.is_paused = true;
    Pause
}

impl Drop for Pause {
    fn drop(&mut self) {
        let mut screen = screen();
        (screen.is_paused, screen.is_mid_line) = (false, false);
        screen.last_output = Some(Instant::now());
    }
}

/// Shows the progress of `work`, if there is a terminal to show it on.
pub(crate) fn during<T>(session: &mut Session, work: impl FnOnce(&mut Session) -> T) -> T {
    if !io::stderr().is_terminal() || env::var_os("TERM").is_some_and(|term| term == "dumb") {
        return work(session);
    }
    let (line, (working, ended)) = (session.running_line(), mpsc::channel::<()>());
    screen().is_mid_line = false;
    thread::scope(|scope| {
        // Without the thread, the work still gets done.
        let _ = thread::Builder::new().spawn_scoped(scope, move || tick(&line, &ended));
        let _working = working;
        work(session)
    })
}

fn tick(line: &AtomicUsize, ended: &mpsc::Receiver<()>) {
    let start = Instant::now();
    for spinner in ['|', '/', '-', '\\'].into_iter().cycle() {
        if ended.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
            break;
        }
        let mut screen = screen();
        let quiet = screen.last_output.map_or(start, |output| output.max(start)).elapsed();
        if quiet >= SPINNER_DELAY && !screen.is_mid_line && !screen.is_paused {
            let place = match line.load(Ordering::Relaxed) {
                0 => String::new(),
                line => format!(" line {line},"),
            };
            let seconds = start.elapsed().as_secs();
            screen.draw(&format!("{spinner} running{place} {seconds} s; Ctrl-C stops it"));
        }
    }
    screen().clear();
}

//! The real prompt, through a pseudo-terminal and an emulator of its screen.

mod answers;
mod habits;

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::BINARY;

const ROWS: u16 = 60;
const COLUMNS: u16 = 80;
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

const ENTER: &str = "\r";
const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

struct Prompt {
    screen: vt100::Parser,
    output: Receiver<Vec<u8>>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Prompt {
    fn open(history: &Path) -> Self {
        Self::start(history, crate::root(), COLUMNS)
    }

    fn within(folder: &crate::Scratch, columns: u16) -> Self {
        Self::start(Path::new(""), folder.0.path(), columns)
    }

    fn start(history: &Path, folder: &Path, columns: u16) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize { rows: ROWS, cols: columns, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.env_clear();
        command.cwd(folder);
        command.env("TERM", "xterm");
        command.env("CUDA_VISIBLE_DEVICES", "");
        command.env("TSR_HISTORY", history);
        let child = pair.slave.spawn_command(command).unwrap();

        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(len @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..len].to_vec());
            }
        });
        let (screen, keyboard) = (
            vt100::Parser::new(ROWS.try_into().unwrap(), columns.try_into().unwrap(), 0),
            pair.master.take_writer().unwrap(),
        );
        let mut prompt = Self { screen, output, keyboard, child, _terminal: pair.master };
        prompt.wait_for(">>>");
        prompt
    }

    fn without_history() -> Self {
        Self::open(Path::new(""))
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn text(&self) -> String {
        let lines: Vec<_> =
            self.screen.screen().rows(0, COLUMNS).map(|row| row.trim_end().to_owned()).collect();
        lines.join("\n").trim_end().to_owned()
    }

    /// Waits until the screen ends with `ending`.
    #[track_caller]
    fn wait_for(&mut self, ending: &str) -> &mut Self {
        while !self.text().ends_with(ending) {
            match self.output.recv_timeout(PATIENCE) {
                Ok(bytes) => self.screen.process(&bytes),
                Err(_) => panic!("the screen never ended with {ending:?}:\n{}", self.text()),
            }
        }
        self
    }

    /// Enters a line, and waits for `shown` and the next prompt.
    #[track_caller]
    fn enter(&mut self, line: &str, shown: &str) -> &mut Self {
        let ending = if shown.is_empty() { line } else { shown };
        self.press(line).press(ENTER).wait_for(&format!("{ending}\n>>>"))
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn a_resize_shows_its_tail_and_compares_on_two_devices() {
    let mut prompt = Prompt::without_history();
    prompt.enter("x = torch.arange(4.)", "");
    prompt.enter("%compare cpu,xla x.resize_(5)", "1, filled");
    crate::assert_has(&prompt.text(), "the columns agree on every initialized element");
    crate::assert_has(&prompt.text(), "values     [0., 1., 2., 3.,  ?]  [0., 1., 2., 3., 0.]");
    prompt.enter(
        "x.resize_(2, 3)",
        "? 2 never written: resize_ at In[3] grew the storage from 4 to 6",
    );
    prompt.enter("_.shape", "torch.Size([2, 3])");
    assert!(prompt.press(CTRL_D).child.wait().unwrap().success());
}

#[test]
fn variables_survive_ctrl_c_and_errors() {
    let mut prompt = Prompt::without_history();
    prompt.enter("x = 41", "");
    prompt.press("while True: x == 41 and print('started'); x = 42\r\r").wait_for("\nstarted");
    prompt.press(CTRL_C).wait_for("^\n>>>");
    crate::assert_has(&prompt.text(), "KeyboardInterrupt");
    prompt.enter("1 / 0", "1 / 0\n    | ^^^^^");
    prompt.press("abandoned").wait_for("abandoned").press(CTRL_C).wait_for("abandoned\n>>>");
    prompt.enter("x >= 41", "True");
}

#[test]
fn lines_that_arrive_together_all_run() {
    Prompt::without_history().press("a = 40\rb = 2\ra + b\r").wait_for("a + b\n42\n>>>");
}

#[test]
fn ctrl_c_stops_a_long_op() {
    let mut prompt = Prompt::without_history();
    prompt
        .press("x = torch.ones(6000, 6000).half(); print('started'); x @ x\r")
        .wait_for("\nstarted");
    prompt.press(CTRL_C).wait_for("\n>>>");
    crate::assert_has(&prompt.text(), "KeyboardInterrupt");
}

#[test]
fn ctrl_c_within_a_write_names_the_tensor() {
    let mut prompt = Prompt::without_history();
    prompt.enter("y = torch.ones(10**7)", "");
    // A try may be stopped between two writes.
    for _ in 0..20 {
        prompt.press("print('started'); [y.cos_() for _ in range(10**6)]\r").wait_for("\nstarted");
        std::thread::sleep(Duration::from_millis(100));
        if prompt.press(CTRL_C).wait_for("\n>>>").text().contains("partly written") {
            break;
        }
    }
    crate::assert_has(&prompt.text(), "`input` may hold any mix of old and new elements");
    crate::assert_has(&prompt.text(), "partly written variables: y");
    prompt.press("%why y\rprint('end')\r").wait_for("\nend\n>>>");
    crate::assert_has(&prompt.text(), "is interrupted while it writes in place");
}

#[test]
fn a_block_is_recalled_as_a_whole_and_ends_with_an_empty_line() {
    let mut prompt = Prompt::without_history();
    prompt
        .press("for i in range(2):\r\tprint(i + 10)\r\r")
        .wait_for("...     print(i + 10)\n...\n10\n11\n>>>");
    prompt.press(UP).wait_for(">>> for i in range(2):\n    print(i + 10)");
}

#[test]
fn a_paste_waits_for_enter_and_may_hold_empty_lines() {
    let mut prompt = Prompt::without_history();
    prompt
        .press("\x1b[200~def f():\r    a = 6\r\r    return a * 7\rf()\x1b[201~")
        .wait_for("return a * 7\nf()");
    prompt.press(ENTER).wait_for("f()\n42\n>>>");
}

#[test]
fn tab_completes_names_methods_keywords_commands_and_devices() {
    let mut prompt = Prompt::without_history();
    prompt
        .press("tensor_one = torch.aran\t(3)")
        .wait_for("torch.arange(3)")
        .press(ENTER)
        .wait_for("(3)\n>>>");
    prompt.press("%comp\t cpu,te\t tensor_o\t.cums\t(0).sum(keepd\t");
    prompt.wait_for("%compare cpu,tensorrt tensor_one.cumsum(0).sum(keepdim=");
}

#[test]
fn keywords_are_highlighted() {
    let mut prompt = Prompt::without_history();
    prompt.press("x if y").wait_for("x if y");
    let colour = |column| prompt.screen.screen().cell(1, column).unwrap().fgcolor();
    assert_eq!(colour(4), vt100::Color::Default);
    assert_ne!(colour(6), vt100::Color::Default);
}

#[test]
fn history_outlives_a_session_that_was_killed() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    Prompt::open(&history).enter("6 * 7", "42");
    Prompt::open(&history).press(UP).wait_for(">>> 6 * 7");
}

#[test]
fn a_history_file_of_version_2_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    std::fs::copy(crate::root().join("tests/formats/history-v2"), &history).unwrap();
    let mut prompt = Prompt::open(&history);
    prompt.press(UP).wait_for(">>> if True:\n    print('a\\n')");
    prompt.press("\x1b<").wait_for(">>> x = torch.arange(4.)");
}

#[test]
fn two_sessions_share_a_history_file() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let mut prompts = [Prompt::open(&history), Prompt::open(&history)];
    for number in 10..14 {
        prompts[number % 2].enter(&format!("{number} * 100"), &format!("{number}00"));
    }
    let kept = std::fs::read_to_string(history).unwrap();
    assert_eq!(kept, "#V2\n10 * 100\n11 * 100\n12 * 100\n13 * 100\n");
}

#[test]
fn a_history_that_cannot_be_written_costs_only_the_history() {
    let mut prompt = Prompt::open(Path::new("/dev/null/history"));
    prompt.enter("6 * 7", "42");
    crate::assert_has(&prompt.text(), "the history will not be kept");
}

#[test]
fn a_script_is_not_taken_for_the_history() {
    let scratch = crate::Scratch::with(&[("a.tsr", "x = 1\n")]);
    let mut prompt = Prompt::open(&scratch.0.path().join("a.tsr"));
    prompt.enter("6 * 7", "42");
    crate::assert_has(&prompt.text(), "will not write a history");
    assert_eq!(scratch.read("a.tsr"), "x = 1\n");
}

#[test]
fn long_work_shows_progress_and_clears_it() {
    let mut prompt = Prompt::without_history();
    prompt.press("while True: pass").press(ENTER).press(ENTER).wait_for("Ctrl-C stops it");
    prompt.press(CTRL_C).wait_for(">>>");
    assert!(!prompt.text().contains("running"), "{}", prompt.text());
}

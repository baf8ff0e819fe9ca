//! Ctrl-C at a real terminal, and what is left behind. These look at `/proc`.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{ENVIRONMENT, TSR};

/// Only so that a failing test ends.
const GIVE_UP: Duration = Duration::from_secs(180);

const SPIN: &str = r#"%%rust
pub fn one() -> i64 { 1 }

pub fn spin() {
    println!("{}", "spinning".to_uppercase());
    loop { std::thread::yield_now() }
}
"#;

const ENDLESS_COMPILATION: &str = "%%rust
#[allow(long_running_const_eval)]
const NEVER: i64 = loop {};
pub fn one() -> i64 { NEVER }
";

struct Prompt {
    tsr: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    /// What has been shown, and not yet been waited for.
    unread: Arc<Mutex<String>>,
    tmpdir: TempDir,
}

impl Prompt {
    fn start() -> Self {
        let (tmpdir, mut command) = (tempfile::tempdir().unwrap(), CommandBuilder::new(&*TSR));
        ENVIRONMENT.iter().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm");
        command.env("NO_COLOR", "1");
        command.env("TMPDIR", tmpdir.path());
        command.cwd(tmpdir.path());
        let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
        let tsr = terminal.slave.spawn_command(command).unwrap();

        let unread = Arc::<Mutex<String>>::default();
        let (mut screen, shown) = (terminal.master.try_clone_reader().unwrap(), unread.clone());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(len @ 1..) = screen.read(&mut bytes) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..len]));
            }
        });
        Self { tsr, keys: terminal.master.take_writer().unwrap(), unread, tmpdir }
    }

    fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Pastes at the next prompt, and presses Enter.
    fn enter(&mut self, text: &str) {
        self.expect(">>> ");
        self.press(&format!("\x1b[200~{text}\x1b[201~\r"));
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        self.wait_until(|| self.unread.lock().unwrap().contains(text));
        let mut unread = self.unread.lock().unwrap();
        *unread = unread.split_once(text).unwrap().1.to_owned();
    }

    #[track_caller]
    fn wait_until(&self, condition: impl Fn() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < GIVE_UP, "{:?}\n{:?}", self.unread, self.processes());
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// The command lines of the processes that work in the temporary folder.
    fn processes(&self) -> Vec<String> {
        let tmpdir = self.tmpdir.path().canonicalize().unwrap();
        let command_line = |process: &Path| {
            fs::read_link(process.join("cwd")).ok().filter(|cwd| cwd.starts_with(&tmpdir))?;
            fs::read_to_string(process.join("cmdline")).ok()
        };
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter_map(|process| command_line(&process.path())).collect()
    }

    fn folders(&self) -> Vec<fs::DirEntry> {
        self.tmpdir.path().read_dir().unwrap().flatten().collect()
    }

    /// Whether rustc is at work on a cell, and not on what evcxr evaluates when it starts.
    fn is_compiling(&self) -> bool {
        let has_cell = |folder: &fs::DirEntry| {
            let source = fs::read_to_string(folder.path().join("evcxr/src/lib.rs"));
            source.is_ok_and(|source| source.contains("tsr::serve"))
        };
        self.folders().iter().all(has_cell)
            && self.processes().iter().any(|line| line.contains("--crate-name\0ctx"))
    }

    #[track_caller]
    fn expect_nothing_left(mut self) {
        self.wait_until(|| self.processes().is_empty() && self.folders().is_empty());
        self.tsr.wait().unwrap();
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        if let Ok(None) = self.tsr.try_wait() {
            let _ = self.tsr.kill();
        }
    }
}

#[test]
fn ctrl_c_stops_the_compiler_and_an_endless_loop() {
    let mut prompt = Prompt::start();
    prompt.enter(SPIN);
    prompt.expect("fn spin()\r\n");

    prompt.enter("spin()");
    prompt.expect("SPINNING");
    prompt.press("\x03");
    prompt.expect("KeyboardInterrupt");
    assert!(prompt.folders().is_empty());

    prompt.enter(ENDLESS_COMPILATION);
    prompt.wait_until(|| prompt.is_compiling());
    prompt.press("\x03");
    prompt.expect("KeyboardInterrupt");
    assert!(prompt.folders().is_empty());

    prompt.enter("one() + 41");
    prompt.expect("tensor(42)");
    prompt.enter("del one, spin; 'deleted'.upper()");
    // Only the prompt after this output is a new one. Before that, a Ctrl-D would be lost.
    prompt.expect("DELETED");
    prompt.wait_until(|| prompt.folders().is_empty());
    prompt.expect(">>> ");
    prompt.press("\x04");
    prompt.expect_nothing_left();
}

#[test]
fn killing_tsr_leaves_no_process_and_no_file() {
    let mut prompt = Prompt::start();
    prompt.enter(SPIN);
    prompt.expect("fn spin()\r\n");
    prompt.enter("spin()");
    prompt.expect("SPINNING");
    assert_eq!((prompt.processes().len(), prompt.folders().len()), (4, 1));

    let tsr = Pid::from_raw(prompt.tsr.process_id().unwrap().cast_signed()).unwrap();
    kill_process(tsr, Signal::KILL).unwrap();
    prompt.expect_nothing_left();
}

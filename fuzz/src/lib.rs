//! What the fuzz targets share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use tsr_lang::{Console, Document, Options, Session, TextStyle};

/// Renders what it is shown, and keeps nothing.
pub struct Sink;

impl Console for Sink {
    fn print(&mut self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn show(&mut self, document: &Document) -> io::Result<()> {
        self.diagnose(document);
        Ok(())
    }

    fn diagnose(&mut self, document: &Document) {
        document.render(TextStyle::PLAIN);
    }

    fn width(&self) -> usize {
        TextStyle::PLAIN.width
    }
}

/// Whether the code names nothing that touches a file, starts a program or waits.
pub fn is_harmless(code: &str) -> bool {
    let reaching_out =
        ["!", "%cd", "save", "load", "export", "%run", "rust", "torch:", "fallback", "sleep"];
    !reaching_out.iter().any(|word| code.contains(word))
}

/// Gives `work` a session, and interrupts that as Ctrl-C would if it takes long.
pub fn in_session(work: impl FnOnce(Session) + Send) {
    tsr_engine::set_memory_limit(1 << 30);
    let (interrupt, (running, ended)) = (Arc::new(AtomicBool::new(false)), mpsc::channel::<()>());
    thread::scope(|scope| {
        let flag = Arc::clone(&interrupt);
        let run = move || {
            let _running = running;
            work(Session::new(&Options::default(), Box::new(Sink), flag));
        };
        let worker = thread::Builder::new().stack_size(Session::STACK_SIZE);
        worker.spawn_scoped(scope, run).expect("there is room for a thread");
        while ended.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            interrupt.store(true, Ordering::Relaxed);
        }
    });
}

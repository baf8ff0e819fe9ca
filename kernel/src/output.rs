//! What a request puts out, on its way to the sockets.

use std::cell::RefCell;
use std::io;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use jupyter_protocol::{DisplayData, JupyterMessage, JupyterMessageContent, Stdio, StreamContent};
use tokio::sync::mpsc::UnboundedSender;
use tsr_lang::{Console, Document};

use crate::media;

/// How much one cell may print to each stream, and how many results it may show. More would stall a
/// browser.
const MAX_PRINTED: usize = 1_000_000;
const MAX_DISPLAYS: usize = 200;
/// How much is kept of the end of what was not sent.
const KEPT_TAIL: usize = 4000;

pub(crate) enum Outgoing {
    Reply(JupyterMessage),
    Broadcast(JupyterMessage),
    /// Text that may yet be joined with more.
    Text {
        request: Arc<JupyterMessage>,
        stream: StreamContent,
    },
}

impl Outgoing {
    /// Takes over the text of `later`, if that continues this.
    pub(crate) fn absorb(&mut self, later: &Self) -> bool {
        let (Self::Text { request, stream }, Self::Text { request: theirs, stream: more }) =
            (self, later)
        else {
            return false;
        };
        let same_stream =
            std::mem::discriminant(&stream.name) == std::mem::discriminant(&more.name);
        let continues = same_stream && Arc::ptr_eq(request, theirs);
        if continues {
            stream.text.push_str(&more.text);
        }
        continues
    }
}

/// Sending to the outbox never blocks. Sending fails only once the server has stopped, when nobody
/// is left to tell.
#[derive(Clone)]
pub(crate) struct Outbox(pub UnboundedSender<Outgoing>);

impl Outbox {
    pub(crate) fn reply(&self, reply: JupyterMessage) {
        let _ = self.0.send(Outgoing::Reply(reply));
    }

    pub(crate) fn broadcast(
        &self,
        content: impl Into<JupyterMessageContent>,
        request: &JupyterMessage,
    ) {
        let _ = self.0.send(Outgoing::Broadcast(JupyterMessage::new(content, Some(request))));
    }
}

/// The session's console. While no cell is open, it drops what it is given.
#[derive(Clone, Default)]
pub(crate) struct Screen(Rc<RefCell<Option<CellOutput>>>);

struct CellOutput {
    outbox: Outbox,
    request: Arc<JupyterMessage>,
    out: Stream,
    err: Stream,
    /// The results shown, whether they were sent or not.
    displays: usize,
}

/// Each stream has its own limit, so that a flood on one hides nothing on the other.
#[derive(Default)]
struct Stream {
    /// The bytes printed, whether they were sent or not.
    printed: usize,
    /// The end of the text that was not sent, and how many bytes came before that.
    tail: String,
    dropped: usize,
}

impl Screen {
    pub(crate) fn open(&self, outbox: &Outbox, request: &JupyterMessage) {
        self.0.replace(Some(CellOutput {
            outbox: outbox.clone(),
            request: Arc::new(request.clone()),
            out: Stream::default(),
            err: Stream::default(),
            displays: 0,
        }));
    }

    /// Says what was left out.
    pub(crate) fn close(&self) {
        let Some(mut cell) = self.0.take() else { return };
        let streams = [(Stdio::Stdout, take(&mut cell.out)), (Stdio::Stderr, take(&mut cell.err))];
        for (name, mut stream) in streams {
            stream.trim_tail();
            if stream.dropped > 0 {
                let note = format!("\n[{} bytes of output left out]\n", stream.dropped);
                cell.send(Stdio::Stderr, note);
            }
            cell.send(name, stream.tail);
        }
        if let Some(unsent @ 1..) = cell.displays.checked_sub(MAX_DISPLAYS) {
            cell.send(Stdio::Stderr, format!("[{unsent} more results left out]\n"));
        }
    }

    fn with_cell(&self, act: impl FnOnce(&mut CellOutput)) {
        self.0.borrow_mut().as_mut().map(act);
    }
}

impl CellOutput {
    fn send(&self, name: Stdio, text: String) {
        if !text.is_empty() {
            let (request, stream) = (Arc::clone(&self.request), StreamContent { name, text });
            let _ = self.outbox.0.send(Outgoing::Text { request, stream });
        }
    }
}

impl Stream {
    /// Gives the part of `text` that is to be sent now.
    fn admit(&mut self, text: &str) -> String {
        let room = MAX_PRINTED.saturating_sub(self.printed);
        let (sent, held) = text.split_at(text.floor_char_boundary(room));
        self.printed += text.len();
        self.tail.push_str(held);
        if self.tail.len() > 2 * KEPT_TAIL {
            self.trim_tail();
        }
        sent.to_owned()
    }

    fn trim_tail(&mut self) {
        let start = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(KEPT_TAIL));
        self.tail.drain(..start);
        self.dropped += start;
    }
}

impl Console for Screen {
    fn print(&mut self, text: &str) -> io::Result<()> {
        self.with_cell(|cell| {
            let sent = cell.out.admit(text);
            cell.send(Stdio::Stdout, sent);
        });
        Ok(())
    }

    fn show(&mut self, document: &Document) -> io::Result<()> {
        self.with_cell(|cell| {
            cell.displays += 1;
            if cell.displays <= MAX_DISPLAYS {
                cell.outbox.broadcast(DisplayData::new(media::of(document)), &cell.request);
            }
        });
        Ok(())
    }

    fn diagnose(&mut self, document: &Document) {
        self.with_cell(|cell| {
            let sent = cell.err.admit(&(media::text(document, true) + "\n"));
            cell.send(Stdio::Stderr, sent);
        });
    }

    fn warn(&mut self, document: &Document) {
        self.with_cell(|cell| cell.send(Stdio::Stderr, media::text(document, true) + "\n"));
    }

    fn width(&self) -> usize {
        media::WIDTH
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use jupyter_protocol::KernelInfoRequest;
    use tokio::sync::mpsc::unbounded_channel;
    use tsr_lang::{Options, Session};

    use super::*;

    /// What a cell sends to its standard error.
    fn errors_of(code: &str, options: &Options) -> String {
        let (screen, (sender, mut sent)) = (Screen::default(), unbounded_channel());
        let interrupt = Arc::new(AtomicBool::new(false));
        let mut session = Session::new(options, Box::new(screen.clone()), interrupt);
        screen.open(&Outbox(sender), &KernelInfoRequest {}.into());
        let _ = session.run_cell(code, true, media::of);
        screen.close();
        let mut errors = String::new();
        while let Ok(message) = sent.try_recv() {
            if let Outgoing::Text { stream: StreamContent { name: Stdio::Stderr, text }, .. } =
                message
            {
                errors += &text;
            }
        }
        errors
    }

    #[test]
    fn a_flood_of_prints_hides_no_warning() {
        let flood = |file| format!("for i in range(120): print('x' * 10_000, file=sys.{file})");
        for (file, warning, said) in [
            ("stdout", "torch.empty(2).sum()", "uninit-read"),
            ("stderr", "torch.empty(2).sum()", "uninit-read"),
            ("stdout", "warnings.warn('take care')", "take care"),
        ] {
            let code = format!("import sys, warnings\n{0}\n{warning}\n{0}", flood(file));
            let errors = errors_of(&code, &Options::default());
            assert!(errors.contains(said) && errors.contains("bytes of output left out"), "{code}");
        }
    }

    #[test]
    fn a_denied_finding_is_told_when_something_else_fails_the_cell() {
        let options = Options {
            denied: ["uninit-read", "nonfinite"].map(|kind| kind.parse().unwrap()).to_vec(),
            ..Options::default()
        };
        for code in ["torch.empty(2).sum()\n1 / 0", "torch.ones(1) / 0\ntorch.empty(2).sum()"] {
            assert!(errors_of(code, &options).contains("uninit-read"), "{code}");
        }
    }
}

//! Containers of any depth, on the small stack of a test's thread.

use std::io;

use tsr_lang::{Console, Document, Options, Session, Status, TextStyle};

struct Quiet;

impl Console for Quiet {
    fn print(&mut self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn show(&mut self, _: &Document) -> io::Result<()> {
        Ok(())
    }

    fn diagnose(&mut self, document: &Document) {
        eprintln!("{}", document.render(TextStyle::PLAIN));
    }

    fn width(&self) -> usize {
        TextStyle::PLAIN.width
    }
}

#[test]
fn a_long_chain_of_containers_is_freed() {
    let mut session = Session::new(&Options::default(), Box::new(Quiet), Default::default());
    for wrapped in ["[x]", "(x,)", "{0: x}", "(lambda inner: lambda: inner)(x)"] {
        let script = format!("x = None\nfor _ in range(30_000): x = {wrapped}\ndel x\n");
        assert_eq!(session.run_script("deep", &script), Status::Success);
    }
}

//! Sends results to standard output, and diagnostics to standard error.

use std::env;
use std::io::{self, IsTerminal};

use clap::ColorChoice;
use tsr_lang::{Console, Document, Line, TextStyle};

use crate::{github, progress};

#[derive(Clone, Copy)]
pub(crate) struct Terminal {
    pub color_out: bool,
    color_err: bool,
}

impl Terminal {
    pub(crate) fn new(choice: ColorChoice) -> Self {
        let is_wanted = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && env::var_os("TERM").is_none_or(|term| term != "dumb");
        let color = |is_terminal: bool| match choice {
            ColorChoice::Auto => is_terminal && is_wanted,
            ColorChoice::Always => true,
            ColorChoice::Never => false,
        };
        Self {
            color_out: color(io::stdout().is_terminal()),
            color_err: color(io::stderr().is_terminal()),
        }
    }
}

impl Console for Terminal {
    fn print(&mut self, text: &str) -> io::Result<()> {
        progress::write_beside(io::stdout(), text)
    }

    fn show(&mut self, document: &Document) -> io::Result<()> {
        let text = document.render(TextStyle { width: self.width(), color: self.color_out });
        self.print(&github::inert(text))
    }

    fn diagnose(&mut self, document: &Document) {
        let text = document.render(TextStyle { width: self.width(), color: self.color_err });
        // There is nowhere left to report that reporting failed.
        let _ = progress::write_beside(io::stderr(), &github::inert(text));
    }

    fn width(&self) -> usize {
        terminal_size::terminal_size_of(io::stdout())
            .map_or(TextStyle::PLAIN.width, |(width, _)| width.0.into())
    }
}

/// A line on standard error. Unlike `eprintln!`, it does not panic if that is closed or full.
pub(crate) fn say(text: &str) {
    let _ =
        progress::write_beside(io::stderr(), &github::inert(Line::from(text).render(false) + "\n"));
}

pub(crate) fn warn(message: &str) {
    say(&format!("tsr: {message}"));
}

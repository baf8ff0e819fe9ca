//! The `tsr` program: the command line, the prompt and the terminal.

mod checkpoints;
mod cli;
mod config;
mod editor;
mod examples;
mod github;
mod json;
mod paths;
mod piped;
mod progress;
mod prompt;
mod python;
mod streams;
mod terminal;
mod test;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use clap::Parser;
use cli::{Cli, Command, Format, KernelCommand};
use streams::Captured;
use terminal::{Terminal, say, warn};
use tsr_lang::{Console, Keyboard, Session, Status};

fn main() -> ExitCode {
    let cli = match Cli::try_parse().and_then(Cli::checked) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => error.exit(),
        Err(help) => {
            let status =
                help.print().map_or_else(|error| output_failure(&error), |()| Status::Success);
            return ExitCode::from(status.exit_code());
        }
    };
    // Ending the process from there spares the wait for this thread to wake.
    let work = move || std::process::exit(run(&cli).exit_code().into());
    let worker = thread::Builder::new().stack_size(Session::STACK_SIZE).spawn(work);
    let status = match worker {
        Ok(worker) => worker.join().unwrap_or(Status::Crashed),
        Err(error) => complain(&format!("cannot start: {error}")),
    };
    ExitCode::from(status.exit_code())
}

fn run(cli: &Cli) -> Status {
    let mut terminal = Terminal::new(cli.color);
    if let Some(limit) = cli.max_memory {
        tsr_engine::set_memory_limit(limit);
    }
    if let Some(capability) = cli.cpu_capability {
        capability.set_as_limit();
    }
    if matches!(cli.command, Some(Command::Doctor))
        && let Err(error) = terminal.show(&tsr_lang::doctor())
    {
        return output_failure(&error);
    }
    if let Some(Command::Judge { detached }) = cli.command {
        return python::judge(detached);
    }
    if let Err(problem) = cli.workers.register() {
        return complain(&problem);
    }
    if let Some(reason) = cli.unmet_requirement() {
        warn(&reason);
        return Status::Unavailable;
    }
    match &cli.command {
        Some(Command::Examples { name: None, .. }) => emit(&examples::list(), terminal),
        Some(Command::Examples { name: Some(example), source: true }) => {
            emit(example.source, terminal)
        }
        None | Some(Command::Run { .. } | Command::Examples { .. }) => run_session(cli, terminal),
        Some(Command::Completions { shell }) => emit(&Cli::completions(*shell), terminal),
        Some(Command::Test(args)) => test::run(args, cli.format, &cli.options(), terminal),
        Some(Command::Show(args)) => checkpoints::show(args, terminal),
        Some(Command::Diff(args)) => {
            checkpoints::diff(args, cli.options().tolerance, cli.format, terminal)
        }
        Some(Command::Python(args)) => python::run(args, cli, terminal),
        Some(Command::Doctor | Command::Judge { .. }) => Status::Success,
        Some(Command::Kernel(command)) => kernel(command, cli),
    }
}

fn run_session(cli: &Cli, mut terminal: Terminal) -> Status {
    if let Some(Command::Run { record: Some(path), .. }) = &cli.command
        && let Err(message) = paths::check_output(path, paths::Output::Recording)
    {
        return complain(&message);
    }
    let streams = streams::Streams::default();
    let console: Box<dyn Console> = match cli.format {
        Format::Text => Box::new(terminal),
        Format::Json => Box::new(streams.clone()),
    };
    let mut session = Session::new(&cli.options(), console, interrupt_on_ctrl_c());
    let keyboard: Rc<dyn Keyboard> = if io::stdin().is_terminal() {
        Rc::new(editor::TerminalInput::new(terminal.color_out))
    } else {
        Rc::new(piped::PipedInput::default())
    };
    if cli.format == Format::Text {
        session.set_keyboard(Rc::clone(&keyboard));
    }
    let is_loaded = cli.load.iter().all(|file| session.load(file) == Status::Success);
    let status = match (&cli.code, &cli.command) {
        _ if !is_loaded => Status::BadInput,
        (Some(code), _) => run_script(&mut session, "<string>", code),
        (None, Some(Command::Run { file, record: None })) => {
            with_script(file, |name, text| run_script(&mut session, name, text))
        }
        (None, Some(Command::Run { file, record: Some(to) })) => with_script(file, |name, text| {
            progress::during(&mut session, |session| {
                session.record_script((name, text), &cli.options().device, to)
            })
        }),
        (None, Some(Command::Examples { name: Some(example), .. })) => {
            run_script(&mut session, &format!("{}.tsr", example.name), example.source)
        }
        _ if cli.stdin.is_some() => {
            with_script(Path::new("-"), |name, text| run_script(&mut session, name, text))
        }
        _ => return interact(session, &*keyboard, terminal),
    };
    if cli.format == Format::Json {
        let Captured { out, err, .. } = streams.take();
        let report = json::report(session.findings(), session.failure(), status, (&out, &err));
        if let Err(error) = terminal.print(&report) {
            return output_failure(&error);
        }
    }
    if cli.interactive && is_loaded { interact(session, &*keyboard, terminal) } else { status }
}

fn run_script(session: &mut Session, name: &str, text: &str) -> Status {
    progress::during(session, |session| session.run_script(name, text))
}

fn kernel(command: &KernelCommand, cli: &Cli) -> Status {
    let ended = match command {
        KernelCommand::Install(place) => tsr_jupyter::install(place.location())
            .map(|folder| say(&format!("Installed the kernel tsr in {}", folder.display()))),
        KernelCommand::Start { connection_file, .. } => {
            tsr_jupyter::serve(connection_file, cli.options())
        }
    };
    ended.map_or_else(|error| complain(&error.to_string()), |()| Status::Success)
}

/// Calls `run` with the name and the text of a file, or of standard input.
fn with_script(path: &Path, run: impl FnOnce(&str, &str) -> Status) -> Status {
    let (name, text) = match path.to_string_lossy().as_ref() {
        "-" => ("<stdin>".to_owned(), tsr_lang::read_source_from(io::stdin())),
        name => (name.to_owned(), tsr_lang::read_source(path)),
    };
    match text {
        Ok(text) => run(&name, &text),
        Err(error) => complain(&format!("cannot read {name}: {error}")),
    }
}

fn interact(session: Session, keyboard: &dyn Keyboard, terminal: Terminal) -> Status {
    let ended = if io::stdin().is_terminal() {
        prompt::run(session, keyboard, terminal)
    } else {
        piped::run(session, keyboard)
    };
    ended.unwrap_or_else(|error| complain(&format!("cannot read the input: {error}")))
}

/// A flag that Ctrl-C sets. If the handler cannot be installed, Ctrl-C ends the process instead.
fn interrupt_on_ctrl_c() -> Arc<AtomicBool> {
    let interrupt = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&interrupt);
    let _ = ctrlc::set_handler(move || {
        // The terminal has echoed ^C, and the report should not follow on its line.
        if io::stderr().is_terminal() {
            let _ = progress::write_beside(io::stderr(), "\n");
        }
        // Waiting for piped input notices no flag, so there a second Ctrl-C has to do.
        if flag.swap(true, Ordering::Relaxed) && !io::stdin().is_terminal() {
            std::process::exit(Status::Interrupted.exit_code().into());
        }
    });
    interrupt
}

fn emit(text: &str, mut terminal: Terminal) -> Status {
    terminal.print(text).map_or_else(|error| output_failure(&error), |()| Status::Success)
}

fn output_failure(error: &io::Error) -> Status {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Status::CLOSED_PIPE,
        _ => complain(&format!("cannot write the output: {error}")),
    }
}

fn complain(message: &str) -> Status {
    warn(message);
    Status::BadInput
}

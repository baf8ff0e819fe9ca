//! The `%` commands. One table serves the prompt, scripts, `%help` and completion.

mod export;
mod help;
mod inspect;
mod rust;
mod settings;
mod shell;
mod timing;
mod variables;
mod workspace;

pub(crate) use help::{on_topic, on_value, on_written};
use ruff_python_ast::IpyEscapeKind;
pub(crate) use variables::variables;
pub(crate) use workspace::with_home;

use crate::error::{Error, Result};
use crate::eval::{Frame, Interpreter};
use crate::syntax::Source;
use crate::value::Value;
use crate::{Document, names, syntax};

pub(crate) struct Command<Run> {
    pub name: &'static str,
    usage: &'static str,
    summary: &'static str,
    /// What `%help NAME` adds.
    details: &'static str,
    run: Run,
}

/// Gets a frame whose source is the text after the name.
type OnLine = fn(&mut Interpreter, &Frame) -> Result<Document>;
/// Gets that, and a frame whose source is the rest of the cell.
type OnCell = fn(&mut Interpreter, &Frame, &Frame) -> Result<Document>;

pub(crate) static COMMANDS: &[Command<OnLine>] = &[
    Command {
        name: "compare",
        usage: "[A,B] EXPR",
        summary: "show the result on each device, side by side",
        details: "Each device is one column. It works on copies of the tensors, and starts from \
                  the same random state, so your session does not change. A column can have its \
                  own settings: cpu[accumulate=float16]. In scripts: tsr.compare(lambda: EXPR, \
                  'A', 'B').",
        run: inspect::compare,
    },
    Command {
        name: "devices",
        usage: "[A,B | off]",
        summary: "compare every statement on these devices, or list devices",
        details: "Each statement is compared first. Then it runs on the default device, and your \
                  variables get those results. If a statement is not an expression, its comparison \
                  is shown only when the columns do not agree.",
        run: settings::devices,
    },
    Command {
        name: "layout",
        usage: "EXPR",
        summary: "show the memory format and a map of the storage",
        details: "It shows is_contiguous() for each memory format, the storage cell of each \
                  element, gaps, overlaps, and the other variables that share the storage. In \
                  scripts: tsr.memory_format(x) and tsr.uninitialized(x).",
        run: inspect::layout,
    },
    Command {
        name: "why",
        usage: "EXPR",
        summary: "explain which ops made a tensor",
        details: "It says which op viewed, copied or returned its input, and what decided each \
                  stride, dtype and size. For one element, such as x[1, 2], it also gives the \
                  storage cell and the op that last wrote it. In scripts: tsr.why(x).",
        run: inspect::why,
    },
    Command {
        name: "trace",
        usage: "[--only WHAT] EXPR",
        summary: "list each op with its layout, copies and accumulator",
        details: "It works on copies, so your session does not change. WHAT is copies, formats, \
                  or a part of the name of an op or a layer. In scripts: \
                  tsr.trace(lambda: EXPR).rows.",
        run: inspect::trace,
    },
    Command {
        name: "sweep",
        usage: "[A,B] EXPR",
        summary: "check the result in other layouts and dtypes",
        details: "Each tensor that the expression uses or creates is made contiguous, \
                  channels_last, permuted, gapped, offset and broadcast in turn. Each result is \
                  compared with the first device's result on contiguous inputs. In scripts: \
                  tsr.sweep(lambda: EXPR).",
        run: inspect::sweep,
    },
    Command {
        name: "export",
        usage: "[-f] FILE",
        summary: "write the last difference as a small script",
        details: "The script has one op, with the smallest inputs that reproduce the difference. \
                  A .tsr file is a test, and a .py file needs only PyTorch. Both fail until the \
                  difference is fixed.",
        run: export::export,
    },
    Command {
        name: "acc",
        usage: "[DTYPE | EXPR]",
        summary: "show the declared and the actual accumulator dtypes",
        details: "With an expression, it lists the ops that accumulate, on each device. In \
                  scripts: tsr.acc_type(dtype, 'mps'), and .accumulate of a comparison's column.",
        run: inspect::acc,
    },
    Command {
        name: "diff",
        usage: "A, B",
        summary: "show where two tensors, or two dicts of them, differ",
        details: "It compares the elements that are initialized in both tensors. The comparison \
                  is exact unless %rtol or %atol is set. In scripts: tsr.assert_same(a, b).",
        run: inspect::diff,
    },
    Command {
        name: "set",
        usage: "[NAME=VALUE ...]",
        summary: "change settings, or list them",
        details: "In scripts: tsr.set(NAME=VALUE). For one column only: cpu[NAME=VALUE].",
        run: settings::set,
    },
    Command {
        name: "device",
        usage: "[DEVICE]",
        summary: "show or set the default device",
        details: "",
        run: settings::device,
    },
    Command {
        name: "seed",
        usage: "[N]",
        summary: "set the random seed",
        details: "A session starts with the seed 0.",
        run: settings::seed,
    },
    Command {
        name: "rtol",
        usage: "[X]",
        summary: "show or set the relative tolerance",
        details: "The default is 0.",
        run: settings::rtol,
    },
    Command {
        name: "atol",
        usage: "[X]",
        summary: "show or set the absolute tolerance",
        details: "The default is 0.",
        run: settings::atol,
    },
    Command {
        name: "who",
        usage: "",
        summary: "list the variables",
        details: "",
        run: variables::who,
    },
    Command {
        name: "whos",
        usage: "",
        summary: "list the variables, with types and sizes",
        details: "The size is that of a tensor's whole storage, which its views share.",
        run: variables::whos,
    },
    Command {
        name: "reset",
        usage: "",
        summary: "delete every variable",
        details: "Settings and devices are kept. It never asks for confirmation, so -f has no \
                  effect.",
        run: variables::reset,
    },
    Command {
        name: "time",
        usage: "CODE",
        summary: "run code, and say how long it took",
        details: "This is the time that tsr takes. It says nothing about the speed of a modelled \
                  device.",
        run: timing::time,
    },
    Command {
        name: "timeit",
        usage: "[-n N] [-r N] CODE",
        summary: "run code many times, and say how long it takes",
        details: "-n sets the loops in a run, and -r the runs. What the code assigns is not kept, \
                  but what it changes in place is. This is the time that tsr takes.",
        run: timing::timeit,
    },
    Command {
        name: "debug",
        usage: "",
        summary: "open the frame in which the last error happened",
        details: "Code and commands then run in that frame. up and down go to other frames, where \
                  lists them, and quit ends. A notebook only shows the frames and their variables. \
                  They are kept until you assign, define or delete something.",
        run: workspace::debug,
    },
    Command {
        name: "cd",
        usage: "[FOLDER | -]",
        summary: "change the working folder",
        details: "Without a folder it goes home, and with - it goes back.",
        run: shell::cd,
    },
    Command {
        name: "run",
        usage: "FILE",
        summary: "run a script, and keep its variables",
        details: "The script sees the session's variables too.",
        run: workspace::run_file,
    },
    Command {
        name: "load",
        usage: "FILE",
        summary: "load the tensors of a file, a sharded model or a folder",
        details: "Each tensor becomes a variable with its name from the file. Characters that a \
                  name cannot have become _. Loading a file again binds the same names again. In scripts: tsr.load(FILE).",
        run: workspace::load,
    },
    Command {
        name: "save",
        usage: "[-f] FILE.tsr",
        summary: "write this session as a test",
        details: "Each statement is saved with its output in #> comments, for `tsr test`. \
            -f replaces a file that exists.",
        run: workspace::save,
    },
    Command {
        name: "history",
        usage: "",
        summary: "list this session's inputs",
        details: "",
        run: workspace::history,
    },
    Command {
        name: "help",
        usage: "[COMMAND | DEVICE | NAME]",
        summary: "show this list, or help on one topic",
        details: "For a device, it lists the rules with their evidence. NAME? is short for %help \
                  NAME.",
        run: help::help,
    },
];

pub(crate) static CELL_COMMANDS: &[Command<OnCell>] = &[
    Command {
        name: "compare",
        usage: "[A,B]",
        summary: "run a whole cell on each device, side by side",
        details: "It compares the value of the last expression. If there is none, it compares the \
                  result of every op. Your session does not change.",
        run: inspect::compare_cell,
    },
    Command {
        name: "rust",
        usage: "",
        summary: "define functions on tensors, in Rust",
        details: "Each `pub fn` becomes a variable. It takes &View<T> and numbers, and returns an \
                  Output<T>, a number or a tuple. A view has shape(), strides(), offset(), \
                  numel(), iter(), get([i, j]), load(position) and storage(). Output::new(shape) \
                  starts uninitialized, and has set([i, j], value) and store(position, value). It \
                  needs the helper tsr-evcxr and a Rust toolchain.",
        run: rust::define,
    },
    Command {
        name: "time",
        usage: "",
        summary: "run a cell, and say how long it took",
        details: "",
        run: timing::time_cell,
    },
    Command {
        name: "timeit",
        usage: "[-n N] [-r N]",
        summary: "run a cell many times, and say how long it takes",
        details: "Code on the first line runs before each run, and is not timed.",
        run: timing::timeit_cell,
    },
];

/// IPython's commands that tsr lacks and a paste may hold, which are not typos.
const LACKING: [&str; 9] =
    ["load_ext", "matplotlib", "pip", "env", "pwd", "autoreload", "bash", "capture", "writefile"];

/// Runs the command that is the source of `frame`.
pub(crate) fn run(this: &mut Interpreter, frame: &Frame, kind: IpyEscapeKind) -> Result<()> {
    let code = frame.source.code();
    let document = match kind {
        IpyEscapeKind::Help | IpyEscapeKind::Help2 => {
            let start = code.len() - code.trim_start_matches('?').len();
            let source = frame.source.slice(start..code.trim_end_matches('?').len().max(start));
            help::help(this, &frame.with_source(source.trimmed()))?
        }
        IpyEscapeKind::Magic => {
            let (head, source) = frame.source.split_word();
            let name = &head.code()[1..];
            let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
                return Err(unknown(&head, COMMANDS.iter().map(|command| command.name)));
            };
            (command.run)(this, &frame.with_source(source))?
        }
        IpyEscapeKind::Magic2 => {
            return Err(bad_usage(frame, "a `%%` command must be the first line of a cell"));
        }
        IpyEscapeKind::Shell => shell::run(this, frame)?,
        _ => return Err(Error::unsupported("this escape of IPython's")),
    };
    this.output.show(&document)
}

/// Runs the cell that is the source of `frame`, which starts with `%%`.
pub(crate) fn run_cell(this: &mut Interpreter, frame: &Frame) -> Result<()> {
    this.transcript
        .leave_out(frame.source.code(), "because a script cannot contain a `%%` command");
    let (first_line, body) = frame.source.split_line();
    let (head, line) = first_line.split_word();
    let Some(command) = CELL_COMMANDS.iter().find(|command| command.name == &head.code()[2..])
    else {
        return Err(unknown(&head, CELL_COMMANDS.iter().map(|command| command.name)));
    };

    let document = (command.run)(this, &frame.with_source(line), &frame.with_source(body));
    this.output.show(&document.map_err(|error| error.at(|| head.whole()))?)
}

/// The error for a command, with its `%` or `%%`, that is not among `known`.
fn unknown(head: &Source, known: impl Iterator<Item = &'static str>) -> Error {
    let (written, name) = (head.code(), head.code().trim_start_matches('%'));
    if LACKING.contains(&name) {
        return Error::unsupported(format!("the command `{written}`")).at(|| head.whole());
    }
    let hint = names::suggestion(name, known).or(Some("%help lists them".to_owned()));
    Error::syntax(format!("there is no command `{written}`"), head.whole()).with_hint(hint)
}

/// An error in what follows a command's name.
fn bad_usage(frame: &Frame, message: impl Into<String>) -> Error {
    Error::syntax(message, frame.source.whole())
}

fn no_arguments(frame: &Frame, allowed: &str) -> Result<()> {
    let is_plain = words(frame).is_empty() || words(frame) == allowed;
    if is_plain { Ok(()) } else { Err(bad_usage(frame, "this command takes no arguments")) }
}

/// The argument of a command that takes plain words.
fn words(frame: &Frame) -> &str {
    frame.source.code().split('#').next().unwrap_or_default().trim()
}

/// The argument of a command that takes code, ready to run any number of times.
fn code(frame: &Frame) -> Result<impl Fn(&mut Interpreter) -> Result<Value>> {
    let suite = syntax::parse(&frame.source)?;
    if suite.is_empty() {
        return Err(bad_usage(frame, "this command needs an expression"));
    }
    Ok(move |this: &mut Interpreter| this.eval_block(frame, &suite))
}

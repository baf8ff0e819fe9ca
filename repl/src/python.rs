//! `tsr python`, and the judge that each of its processes starts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::builder::BoolishValueParser;
use clap::{Args, ColorChoice};
use tsr_engine::Column;
use tsr_lang::{Console, Options, Status};
use tsr_python::{Allowance, Checks, Launch};

use crate::cli::{Cli, Format};
use crate::terminal::{Terminal, warn};
use crate::{complain, json, output_failure};

#[derive(Args)]
pub(crate) struct PythonArgs {
    /// Keep silent about a layer, a class of layers, a file or a folder; `*` stands for any text
    #[arg(long, env = "TSR_ALLOW", value_name = "[KIND:]NAME", value_delimiter = ',')]
    allow: Vec<Allowance>,

    /// Run ops again on equal inputs, to find faulty kernels
    #[arg(long, env = "TSR_AUDIT", value_parser = BoolishValueParser::new())]
    audit: bool,

    /// Save a sketch of each result, for `tsr diff` with another run
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Write each finding there as a small test, and as plain Python for a bug report
    #[arg(long, value_name = "FOLDER")]
    export: Option<PathBuf>,

    /// What you would give to python: FILE, `-m MODULE` or `-c CODE`, and their arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    program: Vec<OsString>,
}

impl PythonArgs {
    fn checks(&self, options: &Options, interactive: bool) -> Result<Checks, String> {
        let is_model = |it: &&Column| {
            !it.device().is_measured() && it.recording().is_none() && !it.changes_precision()
        };
        if let Some(column) = options.devices.iter().find(|column| !is_model(column)) {
            return Err(format!(
                "with `tsr python`, `--devices` takes models such as mps, not {column}"
            ));
        }
        let mut record = None;
        if let Some(path) = &self.record {
            // `--record train.py` must not cost the program.
            if path.metadata().is_ok_and(|it| it.len() > 0) && !tsr_python::is_recording(path) {
                return Err(format!("{} is no recording, and is not replaced", path.display()));
            }
            // The program may change its folder.
            let absolute = File::create(path).and_then(|_| path.canonicalize());
            record = Some(
                absolute.map_err(|error| format!("cannot write {}: {error}", path.display()))?,
            );
        }
        let export = self.export.as_ref().map(|folder| {
            let absolute = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
            absolute.map_err(|error| format!("cannot make {}: {error}", folder.display()))
        });
        Ok(Checks {
            export: export.transpose()?,
            interactive,
            denied: options.denied.iter().map(ToString::to_string).collect(),
            allowed: self.allow.clone(),
            audit: self.audit,
            devices: options.devices.iter().map(ToString::to_string).collect(),
            record,
        })
    }

    /// An option of Python's own under which it would not load tsr.
    pub(crate) fn is_isolated(&self) -> bool {
        let words = self.program.iter().map_while(|word| word.to_str()?.strip_prefix('-'));
        let mut options = words.take_while(|option| !option.starts_with(['c', 'm', '-']));
        options.any(|letters| !letters.starts_with(['W', 'X']) && letters.contains(['E', 'I', 'S']))
    }
}

pub(crate) fn run(args: &PythonArgs, cli: &Cli, terminal: Terminal) -> Status {
    let config = match cli.workers.default_worker() {
        Ok(config) => config,
        Err(problem) => return complain(&problem),
    };
    let Some((program, arguments)) = config.command.split_first() else {
        return complain("the worker `torch` has an empty command");
    };
    let mut python = Command::new(program);
    python.args(arguments).args(&args.program).envs(config.environment);

    let color = (cli.color != ColorChoice::Auto).then_some(cli.color == ColorChoice::Always);
    let is_json = cli.format == Format::Json;
    let checks = match args.checks(&cli.options(), cli.interactive) {
        Ok(checks) => checks,
        Err(problem) => return complain(&problem),
    };
    let launch = Launch::new(checks, color, is_json);
    let launch = match launch.and_then(|launch| launch.prepare(&mut python).map(|()| launch)) {
        Ok(launch) => launch,
        Err(error) => return complain(&format!("cannot write to a temporary folder: {error}")),
    };
    // Python takes this process over, and so its signals, its streams and its exit code.
    let ended = if is_json { report(python, launch, terminal) } else { Err(python.exec()) };
    ended.unwrap_or_else(|error| {
        let program = program.display();
        warn(&format!("cannot run {program}: {error}; name a Python that has torch with --python"));
        Status::Unavailable
    })
}

fn report(mut python: Command, launch: Launch, mut terminal: Terminal) -> io::Result<Status> {
    // Ctrl-C reaches the program too, which decides what comes of it.
    crate::interrupt_on_ctrl_c();
    let output = python.stdin(Stdio::inherit()).output()?;
    let code = output.status.code().or(output.status.signal().map(|signal| 128 + signal));
    let status = Status::Exit(code.unwrap_or(1) as u8);
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let report = json::report(&launch.findings()?, None, status, (&out, &err));
    Ok(terminal.print(&report).map_or_else(|error| output_failure(&error), |()| status))
}

/// `tsr diff` of two recorded runs.
pub(crate) fn diff(paths: [&Path; 2], mut terminal: Terminal) -> Status {
    match tsr_python::diff(paths) {
        Ok((report, status)) => {
            terminal.show(&report).map_or_else(|error| output_failure(&error), |()| status)
        }
        Err(problem) => complain(&problem),
    }
}

/// The judge is no child of the program's, which may wait for all of those.
pub(crate) fn judge(is_detached: bool) -> Status {
    let ended = if is_detached {
        tsr_python::serve(io::stdin().lock(), BufWriter::new(io::stdout()), io::stderr())
    } else {
        let spawn = |tsr| Command::new(tsr).args(["judge", "--detached"]).spawn();
        std::env::current_exe().and_then(spawn).map(drop)
    };
    ended.map_or_else(|error| complain(&format!("cannot judge: {error}")), |()| Status::Success)
}

//! The commands and flags.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use tsr_engine::{
    Column, Context, CpuCapability, Device, FindingKind, ResultSource, Settings, Tolerance,
};
use tsr_jupyter::Location;
use tsr_lang::Options;

use crate::checkpoints::{DiffArgs, ShowArgs};
use crate::config::WorkerArgs;
use crate::examples::Example;
use crate::python::PythonArgs;
use crate::test::TestArgs;

const AFTER_HELP: &str = "\
Without a script, tsr opens a prompt, where %help lists the commands.

Exit codes: 0 success; 1 uncaught exception, failed check, denied finding or a difference;
2 bad usage, unreadable file, syntax error or no tests; 3 unsupported by tsr, or no verdict;
4 a required device is unavailable; 101 a bug in tsr; 130 interrupted.";

/// A tensor debugger: run a PyTorch snippet, and see strides, accumulators, uninitialized
/// elements and each device's result.
#[derive(Parser)]
#[command(name = "tsr", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Run a script from standard input
    #[arg(value_name = "-", value_parser = dash, conflicts_with = "code")]
    pub stdin: Option<()>,

    /// Run this code as a script
    #[arg(short, value_name = "CODE", allow_hyphen_values = true)]
    pub code: Option<String>,

    /// Open the prompt after the script, or at each finding of a watched program
    #[arg(short, global = true)]
    pub interactive: bool,

    /// The default device: cpu, cuda, rocm, mps, xla, tensorrt, or a real PyTorch device such as
    /// torch:cpu. Settings go in brackets, as in `cpu[accumulate=float16]`
    #[arg(long, global = true, env = "TSR_DEVICE", default_value = "cpu")]
    device: Column,

    /// Run on each of these devices, and show the first difference
    #[arg(long, global = true, env = "TSR_DEVICES", value_name = "A,B", value_parser = columns)]
    devices: Option<Columns>,

    /// Exit with 4 if this device would be a model, and not real hardware
    #[arg(long, global = true, env = "TSR_REQUIRE", value_name = "DEVICE", value_delimiter = ',')]
    require: Vec<Device>,

    /// Exit with 1 after a finding of one of these kinds, or of `all`
    #[arg(long, global = true, env = "TSR_DENY", value_name = "KINDS", value_delimiter = ',', value_parser = kinds)]
    deny: Vec<Vec<FindingKind>>,

    /// Load the tensors of this file as variables first
    #[arg(long, global = true, value_name = "FILE")]
    pub load: Vec<PathBuf>,

    /// The seed of the random generator
    #[arg(long, global = true, env = "TSR_SEED", value_name = "N", default_value_t = 0)]
    seed: u64,

    /// The relative tolerance of comparisons
    #[arg(long, global = true, env = "TSR_RTOL", value_name = "X")]
    #[arg(default_value_t = 0.0, value_parser = tolerance)]
    rtol: f64,

    /// The absolute tolerance of comparisons
    #[arg(long, global = true, env = "TSR_ATOL", value_name = "X")]
    #[arg(default_value_t = 0.0, value_parser = tolerance)]
    atol: f64,

    /// How much memory tsr may use, such as 8G; by default 90% of the machine's
    #[arg(long, global = true, env = "TSR_MAX_MEMORY", value_name = "SIZE", value_parser = bytes)]
    pub max_memory: Option<usize>,

    /// The widest vector instructions to use: default, avx2 or avx512. It changes only the speed
    #[arg(long, global = true, env = "TSR_CPU_CAPABILITY", value_name = "SET", value_parser = capability)]
    pub cpu_capability: Option<CpuCapability>,

    /// The output format for the results of a script, of tests or of `tsr diff`
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub format: Format,

    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t = ColorChoice::Auto)]
    pub color: ColorChoice,

    #[command(flatten)]
    pub workers: WorkerArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run a script or a notebook
    Run {
        /// A .tsr file, a notebook, or - for standard input
        file: PathBuf,

        /// Save the result of each op, for `--devices cpu,@FILE` on any machine
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
    },
    /// Run a program in real Python and PyTorch, and report its findings
    Python(PythonArgs),
    /// Serve a watched process; the package `tsr` runs this
    #[command(hide = true)]
    Judge {
        #[arg(long)]
        detached: bool,
    },
    /// Run .tsr files and notebooks as tests, each in a fresh session
    Test(TestArgs),
    /// List the tensors of a .pt, .pth, .safetensors, .npy or .npz file, a sharded model or a folder
    Show(ShowArgs),
    /// Compare the tensors of two files or folders by name, or two runs of `tsr python --record`, and exit with 1 if they differ
    Diff(DiffArgs),
    /// List the bundled investigations, or run one
    Examples {
        name: Option<Example>,

        /// Print its commented source, and do not run it
        #[arg(long, requires = "name")]
        source: bool,
    },
    /// Print the script that completes tsr's commands and flags in a shell
    Completions { shell: Shell },
    /// Show the GPUs, the driver and NVRTC, and what each device means here
    Doctor,
    /// Use tsr in Jupyter
    #[command(subcommand)]
    Kernel(KernelCommand),
}

#[derive(Subcommand)]
pub(crate) enum KernelCommand {
    /// Register this program with Jupyter, under the name tsr
    Install(InstallLocation),
    /// Serve a notebook; Jupyter runs this
    Start {
        connection_file: PathBuf,

        /// `jupyter run` passes its own arguments on
        #[arg(hide = true)]
        ignored: Vec<String>,
    },
}

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct InstallLocation {
    /// For the current user, which is the default
    #[arg(long)]
    user: bool,

    /// In the active virtual or conda environment
    #[arg(long)]
    sys_prefix: bool,

    /// Under DIR/share/jupyter
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl InstallLocation {
    pub(crate) fn location(&self) -> Location {
        match &self.prefix {
            Some(prefix) => Location::Prefix(prefix.clone()),
            None if self.sys_prefix => Location::Environment,
            None => Location::User,
        }
    }
}

/// One argument that holds several columns, which clap would take a `Vec` not to be.
#[derive(Clone)]
struct Columns(Vec<Column>);

fn columns(text: &str) -> tsr_engine::Result<Columns> {
    Column::parse_list(text).map(Columns)
}

fn kinds(text: &str) -> tsr_engine::Result<Vec<FindingKind>> {
    if text == "all" { Ok(FindingKind::ALL.to_vec()) } else { Ok(vec![text.parse()?]) }
}

fn dash(text: &str) -> Result<(), String> {
    if text == "-" { Ok(()) } else { Err(format!("to run a script, use `tsr run {text}`")) }
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok();
    size.and_then(|size| size.try_into().ok())
        .filter(|&size| size >= 64 << 20)
        .ok_or("expected a size of at least 64M, such as 8G")
}

fn capability(name: &str) -> Result<CpuCapability, &'static str> {
    match name {
        "default" => Ok(CpuCapability::Default),
        "avx2" => Ok(CpuCapability::Avx2),
        "avx512" => Ok(CpuCapability::Avx512),
        _ => Err("it is default, avx2 or avx512"),
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value >= 0.0).ok_or("expected a number, 0 or greater")
}

impl Cli {
    /// Refuses the combinations that clap cannot express.
    pub(crate) fn checked(self) -> Result<Self, clap::Error> {
        match self.conflict() {
            Some(message) => Err(Self::command().error(ErrorKind::ArgumentConflict, message)),
            None => Ok(self),
        }
    }

    fn conflict(&self) -> Option<&'static str> {
        let has_code = self.code.is_some() || self.stdin.is_some();
        if has_code && self.command.is_some() {
            return Some("give only one of a command, `-c CODE` and `-`");
        }
        let has_session = matches!(
            self.command,
            None | Some(Command::Run { .. } | Command::Examples { name: Some(_), source: false })
        );
        let is_watching = matches!(self.command, Some(Command::Python(_)));
        if !has_session && ((self.interactive && !is_watching) || !self.load.is_empty()) {
            return Some("`-i` and `--load` work only with a script or the prompt");
        }
        let compared = self.devices.iter().flat_map(|Columns(columns)| columns);
        let runs_each = matches!(self.command, Some(Command::Test(_)));
        let defaults = Vec::from_iter(compared.filter(|_| runs_each).chain([&self.device]));
        if defaults.iter().any(|it| it.recording().is_some()) {
            return Some(
                "a recording cannot be the default device; to compare with it, use `tsr run \
                 --devices`",
            );
        }
        let records = matches!(self.command, Some(Command::Run { record: Some(_), .. }));
        if records && self.devices.is_some() {
            return Some("`--record` works with one `--device`, not with `--devices`");
        }
        if matches!(&self.command, Some(Command::Python(args)) if args.is_isolated()) {
            return Some("under Python's `-E`, `-I` or `-S`, nothing would be watched");
        }
        if defaults.iter().any(|it| it.changes_precision()) {
            return Some("`dtype=` and `autocast=` are for the columns of a comparison");
        }
        let has_results = has_code
            || matches!(
                self.command,
                Some(
                    Command::Run { .. } | Command::Test(_) | Command::Python(_) | Command::Diff(_)
                )
            );
        if self.format == Format::Json && (self.interactive || !has_results) {
            return Some(
                "`--format json` works only with a script, `tsr python`, `tsr test` or `tsr diff`, and not with `-i`",
            );
        }
        None
    }

    pub(crate) fn completions(shell: Shell) -> String {
        let mut script = Vec::new();
        // These flags take more than such lists could check, so only the shell is told of them.
        let devices = || Device::all().map(Device::kind).chain(["torch:cpu", "torch:cuda"]);
        let kinds = FindingKind::ALL.iter().map(|kind| kind.name()).chain(["all"]);
        let mut command =
            Self::command().mut_arg("deny", |flag| flag.value_parser(Vec::from_iter(kinds)));
        for name in ["device", "devices", "require"] {
            command = command.mut_arg(name, |flag| flag.value_parser(Vec::from_iter(devices())));
        }
        clap_complete::generate(shell, &mut command, "tsr", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }

    /// Says why a required device is not available, if one is not.
    pub(crate) fn unmet_requirement(&self) -> Option<String> {
        let settings = self.device.settings(Settings::default());
        self.require.iter().find_map(|&device| match device.source(settings) {
            ResultSource::Native => None,
            ResultSource::Measured => {
                Context::new().open(device).err().map(|error| error.to_string())
            }
            _ => Some(format!(
                "{device} is required, but here it would be a model; `tsr doctor` says why"
            )),
        })
    }

    pub(crate) fn options(&self) -> Options {
        Options {
            device: self.device.clone(),
            devices: self.devices.clone().map(|Columns(columns)| columns).unwrap_or_default(),
            seed: self.seed,
            fallback: self.workers.fallback,
            denied: self.deny.concat(),
            tolerance: Tolerance { rtol: self.rtol, atol: self.atol },
        }
    }
}

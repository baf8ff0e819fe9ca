//! `tsr.toml`, which names workers of real PyTorch. It is read only from where the user says, or
//! from their configuration folder: a file that comes with a checkout must not run a command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use serde::Deserialize;
use tsr_engine::worker::DEFAULT_NAME;
use tsr_worker::WorkerConfig;

const VERSION: u32 = 1;

#[derive(Args)]
#[command(next_help_heading = "Real PyTorch")]
pub(crate) struct WorkerArgs {
    /// The Python that runs `tsr python`, torch:cpu, torch:cuda and so on [default: the active environment's]
    #[arg(long, global = true, env = "TSR_PYTHON", value_name = "PATH")]
    python: Option<PathBuf>,

    /// A tsr.toml that names more workers [default: the one in your configuration folder]
    #[arg(long, global = true, env = "TSR_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// Stop a worker if one op takes longer than this [default: 60]
    #[arg(long, global = true, env = "TSR_WORKER_TIMEOUT", value_name = "SECONDS")]
    worker_timeout: Option<f64>,

    /// How many threads PyTorch may use; this can change the rounding of long sums [default: 1]
    #[arg(long, global = true, env = "TSR_WORKER_THREADS", value_name = "N")]
    worker_threads: Option<NonZeroUsize>,

    /// Have real PyTorch compute the ops that tsr lacks
    #[arg(long, global = true, env = "TSR_FALLBACK", value_parser = BoolishValueParser::new())]
    pub fallback: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: u32,
    workers: BTreeMap<String, Worker>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Worker {
    python: Option<PathBuf>,
    command: Option<Words>,
    env: BTreeMap<String, String>,
    threads: Option<NonZeroUsize>,
    timeout: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a string, or a list of strings")]
enum Words {
    Spaced(String),
    Listed(Vec<String>),
}

impl WorkerArgs {
    /// Makes the workers known, and starts none.
    pub(crate) fn register(&self) -> Result<(), String> {
        self.workers()?.into_iter().try_for_each(|(name, config)| {
            tsr_worker::register(&name, config).map_err(|it| format!("the worker `{name}`: {it}"))
        })
    }

    /// The one behind `torch:cpu`, whose Python also runs watched programs.
    pub(crate) fn default_worker(&self) -> Result<WorkerConfig, String> {
        Ok(self.workers()?.remove(DEFAULT_NAME).unwrap_or_default())
    }

    fn workers(&self) -> Result<BTreeMap<String, WorkerConfig>, String> {
        let own = || dirs::config_dir().map(|folder| folder.join("tsr/tsr.toml"));
        let path = self.config.clone().or_else(own).unwrap_or_default();
        let mut file = match std::fs::read_to_string(&path) {
            Ok(text) => {
                toml::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?
            }
            Err(error) if self.config.is_none() && error.kind() != ErrorKind::InvalidData => {
                File::default()
            }
            Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
        };
        if file.version > VERSION {
            return Err(format!(
                "{} has version {}, which needs a newer tsr",
                path.display(),
                file.version
            ));
        }
        file.workers.entry(DEFAULT_NAME.to_owned()).or_default();
        let configure = |(name, worker): (String, Worker)| {
            let config = self.configure(&name, worker, path.parent().unwrap_or(&path));
            let config = config.map_err(|problem| format!("the worker `{name}`: {problem}"))?;
            Ok((name, config))
        };
        file.workers.into_iter().map(configure).collect()
    }

    /// Flags beat the file. Its paths are relative to `folder`.
    fn configure(&self, name: &str, worker: Worker, folder: &Path) -> Result<WorkerConfig, String> {
        let (mut config, is_default) = (WorkerConfig::default(), name == DEFAULT_NAME);
        config.command = match (worker.python, worker.command) {
            _ if let Some(python) = self.python.as_ref().filter(|_| is_default) => {
                vec![python.into()]
            }
            (Some(python), None) if python.components().count() > 1 => {
                vec![folder.join(python).into()]
            }
            (Some(python), None) => vec![python.into()],
            (None, Some(Words::Spaced(line))) => {
                line.split_whitespace().map(OsString::from).collect()
            }
            (None, Some(Words::Listed(words))) => words.into_iter().map(OsString::from).collect(),
            (None, None) if is_default => config.command,
            _ => return Err("it needs either `python` or `command`".to_owned()),
        };
        config.environment = worker.env.into_iter().collect();
        config.threads = self.worker_threads.or(worker.threads).map_or(config.threads, usize::from);
        if let Some(seconds) = self.worker_timeout.or(worker.timeout) {
            let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
            config.timeout = timeout.ok_or("its timeout must be a positive number of seconds")?;
        }
        Ok(config)
    }
}

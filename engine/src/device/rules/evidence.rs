//! Why a rule is believed, and for which version of which software.

use std::fmt;

/// Why a rule is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// It was observed by running this release on a CPU.
    Ran(Release),
    /// It was read in these files of this release, and not run.
    Read(&'static str, Release),
    /// It is told in the issues or pull requests of PyTorch with these numbers.
    Reported(&'static [u32]),
    /// Nothing is recorded, so the model does what other devices do.
    Assumed,
    /// Nothing is recorded, and devices differ too much to guess.
    Unknown,
}

/// One version of a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Release {
    /// Whose version it is.
    pub project: Project,
    /// Which version it is.
    pub version: ReleaseVersion,
}

/// The software that evidence comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Project {
    /// PyTorch itself.
    PyTorch,
    /// PyTorch's backend for XLA.
    TorchXla,
    /// PyTorch's compiler for TensorRT.
    TorchTensorRt,
    /// NVIDIA's library.
    TensorRt,
}

/// A state of a project's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReleaseVersion {
    /// The major and the minor number.
    Numbered(u16, u16),
    /// The abbreviated hash of a commit.
    Commit(&'static str),
}

impl Release {
    pub(crate) const TORCH_XLA_2_9: Self = Self::numbered(Project::TorchXla, 2, 9);

    pub(crate) const fn numbered(project: Project, major: u16, minor: u16) -> Self {
        Self { project, version: ReleaseVersion::Numbered(major, minor) }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran(release) if release.project == Project::PyTorch => write!(f, "ran {release}"),
            Self::Ran(release) => write!(f, "ran {release} on a CPU"),
            Self::Read(files, release) => write!(f, "read {files}, {release}"),
            Self::Reported(numbers) => {
                let reports = numbers.iter().map(|number| format!("pytorch#{number}"));
                write!(f, "reported in {}", Vec::from_iter(reports).join(", "))
            }
            Self::Assumed => write!(f, "assumed"),
            Self::Unknown => write!(f, "unknown"),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let project = match self.project {
            Project::PyTorch => "PyTorch",
            Project::TorchXla => "torch_xla",
            Project::TorchTensorRt => "Torch-TensorRT",
            Project::TensorRt => "TensorRT",
        };
        match self.version {
            ReleaseVersion::Numbered(major, minor) => write!(f, "{project} {major}.{minor}"),
            ReleaseVersion::Commit(hash) => write!(f, "{project} {hash}"),
        }
    }
}

//! What only some systems can do for files: leases, and files without a name.

use std::fs::Metadata;

#[cfg(not(target_os = "linux"))]
pub(crate) use elsewhere::*;
#[cfg(target_os = "linux")]
pub(crate) use linux::*;

#[cfg(unix)]
pub(crate) fn status_changed(metadata: &Metadata) -> Option<(i64, i64)> {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.ctime(), metadata.ctime_nsec()))
}

#[cfg(not(unix))]
pub(crate) fn status_changed(_: &Metadata) -> Option<(i64, i64)> {
    None
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux {
    use std::ffi::{CString, c_int};
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    /// The `libc` crate lacks it.
    const F_SETSIG: c_int = 10;
    const OPEN_FILES: &str = "/proc/self/fd";

    fn control(file: &File, command: c_int, argument: c_int) -> c_int {
        // SAFETY: the descriptor is open, and each command of this module takes a plain integer.
        unsafe { libc::fcntl(file.as_raw_fd(), command, argument) }
    }

    /// Only a file's owner gets one, and only while nobody has the file open for writing.
    pub(crate) fn take_lease(file: &File) -> bool {
        // A writer is announced by a signal. SIGIO would end the process, while SIGURG is ignored.
        control(file, F_SETSIG, libc::SIGURG) == 0
            && control(file, libc::F_SETLEASE, libc::F_RDLCK) == 0
    }

    pub(crate) fn is_lease_unchallenged(file: &File) -> bool {
        control(file, libc::F_GETLEASE, 0) == libc::F_RDLCK
    }

    /// Whether it has held until now. The system takes it away once a writer has waited for long.
    pub(crate) fn release_lease(file: &File) -> bool {
        control(file, libc::F_SETLEASE, libc::F_UNLCK) == 0
    }

    /// A file that vanishes with the process, unless it is given a name.
    pub(crate) fn create_unnamed(folder: &Path) -> Option<File> {
        let file = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder);
        file.ok().filter(|_| Path::new(OPEN_FILES).is_dir())
    }

    pub(crate) fn give_name(file: &File, name: &Path) -> io::Result<()> {
        let from = CString::new(format!("{OPEN_FILES}/{}", file.as_raw_fd()))?;
        let to = CString::new(name.as_os_str().as_bytes())?;
        let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
        // SAFETY: both paths end in a zero byte, and outlive the call.
        let status = unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(crate) fn take_lease(_: &File) -> bool {
        false
    }

    pub(crate) fn is_lease_unchallenged(_: &File) -> bool {
        false
    }

    pub(crate) fn release_lease(_: &File) -> bool {
        false
    }

    pub(crate) fn create_unnamed(_: &Path) -> Option<File> {
        None
    }

    pub(crate) fn give_name(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

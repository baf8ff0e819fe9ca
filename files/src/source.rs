//! An open file, whose bytes are read late and yet as they were when it was opened.
//!
//! Under a lease, the system holds up any program that would change the file, and meanwhile what is
//! still needed is copied. Without one, a read fails if the file has changed.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{mem, thread};

use crate::{Result, invalid, system};

/// A pipe or a device has no length, and may have no end.
const MAX_STREAM_LEN: u64 = 32 << 20;
/// A program that wants to write to a leased file is noticed within this time.
const LEASE_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What the system knows of a file's last change. Unlike the time of modification, that of the
/// change of status cannot be set back.
#[derive(Debug, PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    status_changed: Option<(i64, i64)>,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        let status_changed = system::status_changed(&metadata);
        Self { len: metadata.len(), modified: metadata.modified().ok(), status_changed }
    }
}

#[derive(Debug)]
pub(crate) struct OpenFile {
    pub path: PathBuf,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    handle: Handle,
    stamp: Stamp,
    is_leased: bool,
    /// The stretches that storages have yet to read.
    reserved: Vec<Weak<Stretch>>,
}

#[derive(Debug)]
enum Handle {
    Open(Arc<File>),
    /// The file is opened for each use, by this absolute path. It cannot be leased.
    Closed(PathBuf),
}

/// Some of a file's bytes.
#[derive(Debug)]
pub(crate) struct Stretch {
    pub source: Arc<OpenFile>,
    range: Range<usize>,
    copy: OnceLock<Vec<u8>>,
}

impl OpenFile {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Copies the reserved stretches to memory, if they fit.
    pub(crate) fn detach(&self) {
        self.lock().detach();
    }

    /// Gives up the file's descriptor.
    pub(crate) fn close_between_reads(&self) {
        if let Ok(path) = std::path::absolute(&self.path) {
            self.lock().handle = Handle::Closed(path);
        }
    }

    /// Whether the system now holds up writers until the reserved stretches have been copied.
    pub(crate) fn lease(self: &Arc<Self>) -> bool {
        let mut state = self.lock();
        if !state.ask(system::take_lease) {
            return false;
        }
        let source = Arc::downgrade(self);
        let watch = move || {
            while source.upgrade().is_some_and(|source| source.lock().keeps_lease()) {
                thread::sleep(LEASE_POLL_INTERVAL);
            }
        };
        state.is_leased = state.is_unchanged() && thread::Builder::new().spawn(watch).is_ok();
        if !state.is_leased {
            state.ask(system::release_lease);
        }
        state.is_leased
    }
}

impl State {
    fn file(&self) -> io::Result<Arc<File>> {
        match &self.handle {
            Handle::Open(file) => Ok(Arc::clone(file)),
            Handle::Closed(path) => File::open(path).map(Arc::new),
        }
    }

    /// Asks the system about the lease, which only an open file can have.
    fn ask(&self, question: fn(&File) -> bool) -> bool {
        matches!(&self.handle, Handle::Open(file) if question(file))
    }

    fn metadata(&self) -> io::Result<Metadata> {
        self.file()?.metadata()
    }

    fn read_at(&self, start: usize, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = self.file()?;
        file.seek(SeekFrom::Start(start as u64))?;
        file.read_exact(bytes)
    }

    fn is_unchanged(&self) -> bool {
        self.metadata().is_ok_and(|now| self.stamp == now.into())
    }

    /// Gives way if a writer is waiting.
    fn keeps_lease(&mut self) -> bool {
        if self.is_leased && !self.ask(system::is_lease_unchallenged) {
            self.detach();
        }
        self.is_leased
    }

    fn detach(&mut self) {
        let stretches: Vec<_> = self.reserved.iter().filter_map(Weak::upgrade).collect();
        let copies = self.copy(&stretches);
        // While the lease holds, a new stamp can only come from the likes of `touch` and `chmod`.
        let latest = self.metadata();
        let has_held = mem::take(&mut self.is_leased) && self.ask(system::release_lease);
        if has_held && let Ok(latest) = latest {
            self.stamp = latest.into();
        }
        if let Some(copies) = copies.filter(|_| has_held || self.is_unchanged()) {
            for (stretch, copy) in stretches.iter().zip(copies) {
                stretch.copy.get_or_init(|| copy);
            }
            self.reserved.clear();
        }
    }

    fn copy(&self, stretches: &[Arc<Stretch>]) -> Option<Vec<Vec<u8>>> {
        let total = stretches.iter().map(|stretch| stretch.len()).fold(0, usize::saturating_add);
        tsr_engine::check_memory(total).ok()?;
        let mut copies = Vec::new();
        for stretch in stretches {
            let mut copy = bytemuck::allocation::try_zeroed_vec(stretch.len()).ok()?;
            self.read_at(stretch.range.start, &mut copy).ok()?;
            copies.push(copy);
        }
        Some(copies)
    }
}

impl Stretch {
    /// Opens a whole file.
    pub(crate) fn open(path: &Path) -> Result<Arc<Self>> {
        let mut file = File::open(path)?;
        if !file.metadata()?.is_file() {
            let mut stream =
                mem::replace(&mut file, tempfile::tempfile()?).take(MAX_STREAM_LEN + 1);
            if io::copy(&mut stream, &mut file)? > MAX_STREAM_LEN {
                return Err(invalid("it is too long to be read from anything but a regular file"));
            }
        }
        let stamp = Stamp::from(file.metadata()?);
        let range = 0..stamp.len as usize;
        let handle = Handle::Open(file.into());
        let state = State { handle, stamp, is_leased: false, reserved: Vec::new() };
        let source = Arc::new(OpenFile { path: path.to_owned(), state: state.into() });
        Ok(Arc::new(Self { source, range, copy: OnceLock::new() }))
    }

    pub(crate) fn len(&self) -> usize {
        self.range.len()
    }

    /// Some of its bytes, which are copied when the file is let go.
    pub(crate) fn reserve(&self, range: Range<usize>) -> Arc<Self> {
        let range = self.range.start + range.start..self.range.start + range.end;
        let source = Arc::clone(&self.source);
        let stretch = Arc::new(Self { source, range, copy: OnceLock::new() });
        self.source.lock().reserved.push(Arc::downgrade(&stretch));
        stretch
    }

    /// Fills `bytes` with its own, from `start` on.
    pub(crate) fn read_at(&self, start: usize, bytes: &mut [u8]) -> io::Result<()> {
        let mut state = self.source.lock();
        if self.copy.get().is_none() {
            let outcome = state.read_at(self.range.start + start, bytes);
            if state.keeps_lease() || state.is_unchanged() {
                return outcome;
            }
        }
        let changed = || io::Error::other("it changed before all of it had been read");
        let copy = self.copy.get().ok_or_else(changed)?;
        bytes.copy_from_slice(&copy[start..start + bytes.len()]);
        Ok(())
    }
}

//! Replacing a file in one step.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::system;

/// Writes beside `path` and then renames, so that no reader and no crash sees half a file. An
/// existing file keeps its permissions, and a link to it stays a link.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), E>,
) -> Result<(), E> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe must be written to, and never replaced.
        return write_all(&File::create(&path)?, write);
    }
    if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only").into());
    }
    let folder = path.parent().unwrap_or(&path);
    let fill = |file: &File| {
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        write_all(file, write)?;
        Ok::<_, E>(file.sync_all()?)
    };
    let mut names = tempfile::Builder::new();
    names.prefix("tsr-").suffix(".partial");
    // A process that is killed leaves nothing of a file without a name.
    let draft = if let Some(file) = system::create_unnamed(folder) {
        fill(&file)?;
        names.make_in(folder, |name| system::give_name(&file, name))?.into_temp_path()
    } else {
        let draft = names.make_in(folder, |name| File::create_new(name))?;
        fill(draft.as_file())?;
        draft.into_temp_path()
    };
    Ok(draft.persist(&path).map_err(io::Error::from)?)
}

fn write_all<E: From<io::Error>>(
    file: &File,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), E>,
) -> Result<(), E> {
    let mut writer = BufWriter::new(file);
    write(&mut writer)?;
    Ok(writer.flush()?)
}

//! `tsr show` and `tsr diff`. They read one tensor after another, and drop each when it is done.

use std::path::Path;

use tsr_engine::{Context, Device};
use tsr_files::{Contents, Error};

use crate::show::Listing;
use crate::{Console, DiffOptions, Document, FileDiff, Line, Role, ShowOptions, Status, show};

fn complain(message: String, status: Status, console: &mut dyn Console) -> Status {
    console.diagnose(&Document::of_verbatim(
        Line::new(Role::Error, "tsr: ").with(Role::Plain, message),
    ));
    status
}

/// Every tensor is on the CPU.
fn open(path: &Path, console: &mut dyn Console) -> Result<Listing, Status> {
    let name = path.display().to_string();
    match tsr_files::open_checkpoint(&mut Context::new(), path, &|_| Ok(Device::CPU)) {
        Ok(Contents { item, is_pickled, formats, files, skipped, .. }) => {
            Ok(Listing { name, entries: item.flatten(), is_pickled, formats, files, skipped })
        }
        Err(Error::Unsupported(what)) => {
            let message = format!("cannot load {name}: tsr does not have {what}");
            Err(complain(message, Status::Unsupported, console))
        }
        Err(error) => {
            Err(complain(format!("cannot load {name}: {error}"), Status::BadInput, console))
        }
    }
}

/// Lists the layout and the range of each tensor in a file or a folder.
pub fn show_file(path: &Path, options: &ShowOptions, console: &mut dyn Console) -> Status {
    let file = match open(path, console) {
        Ok(file) => file,
        Err(status) => return status,
    };
    if !file.entries.iter().any(|entry| options.selects(&entry.name)) {
        let message = format!("no name in {} matches {}", file.name, options.patterns.join(" or "));
        return complain(message, Status::BadInput, console);
    }
    match show::inventory(file, options) {
        Ok(document) => console.show(&document).map_or(Status::Failed, |()| Status::Success),
        Err(error) => complain(error.to_string(), Status::BadInput, console),
    }
}

/// Finds where two files or folders differ. The console is told if they cannot be read.
pub fn diff_files(
    paths: [&Path; 2],
    options: DiffOptions,
    console: &mut dyn Console,
) -> Result<FileDiff, Status> {
    let [a, b] = paths.map(|path| open(path, console));
    show::file_differences([a?, b?], options)
        .map_err(|error| complain(error.to_string(), Status::BadInput, console))
}

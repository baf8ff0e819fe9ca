//! `tsr show` and `tsr diff`. They read one tensor after another, and drop each when it is done.

use std::path::Path;

use tsr_engine::{Context, Device, Tolerance};
use tsr_files::Error;

use crate::show::Listing;
use crate::{Console, Document, Line, Role, Status, show};

fn complain(message: String, status: Status, console: &mut dyn Console) -> Status {
    console.diagnose(&Document::of_verbatim(
        Line::new(Role::Error, "tsr: ").with(Role::Plain, message),
    ));
    status
}

/// Every tensor is on the CPU.
fn open(path: &Path, console: &mut dyn Console) -> Result<Listing, Status> {
    let name = path.display().to_string();
    match tsr_files::open(&mut Context::new(), path, &|_| Ok(Device::CPU)) {
        Ok(contents) => {
            Ok(Listing { name, entries: contents.item.flatten(), is_pickled: contents.is_pickled })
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

/// Lists the layout and the range of each tensor in a file.
pub fn show_file(path: &Path, console: &mut dyn Console) -> Status {
    match open(path, console).map(|file| show::inventory(file.entries)) {
        Ok(Ok(document)) => console.show(&document).map_or(Status::Failed, |()| Status::Success),
        Ok(Err(error)) => complain(error.to_string(), Status::BadInput, console),
        Err(status) => status,
    }
}

/// Shows where two files of tensors differ, and fails if they do.
pub fn diff_files(paths: [&Path; 2], tolerance: Tolerance, console: &mut dyn Console) -> Status {
    let files = match paths.map(|path| open(path, console)) {
        [Ok(a), Ok(b)] => [a, b],
        [Err(status), _] | [_, Err(status)] => return status,
    };
    match show::file_differences(files, tolerance) {
        Ok((document, agree)) => {
            if console.show(&document).is_ok() && agree {
                Status::Success
            } else {
                Status::Failed
            }
        }
        Err(error) => complain(error.to_string(), Status::BadInput, console),
    }
}

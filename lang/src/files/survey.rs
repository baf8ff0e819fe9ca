//! `tsr show` and `tsr diff`.

use std::path::Path;

use tsr_engine::{Context, Device, Tolerance};
use tsr_files::Item;

use crate::{Console, Document, Line, Role, Status, show};

/// Every tensor is on the CPU, and ready to be read.
fn open(path: &Path, console: &mut dyn Console) -> Result<Item, Status> {
    let mut cx = Context::new();
    let loaded = tsr_files::load(&mut cx, path, &|_| Ok(Device::CPU)).and_then(|item| {
        item.flatten()
            .iter()
            .filter_map(|(_, leaf)| leaf.as_tensor())
            .try_for_each(|tensor| cx.fetch(tensor))?;
        Ok(item)
    });
    loaded.map_err(|error| {
        let (status, lead) = match error {
            tsr_files::Error::Unsupported(_) => (Status::Unsupported, "tsr does not have "),
            _ => (Status::BadInput, ""),
        };
        let report = Document::of_verbatim(
            Line::new(Role::Error, "tsr: ")
                .with(Role::Plain, format!("cannot load {}: {lead}{error}", path.display())),
        );
        console.diagnose(&report);
        status
    })
}

/// Lists the layout and the range of each tensor in a file.
pub fn show_file(path: &Path, console: &mut dyn Console) -> Status {
    match open(path, console) {
        Ok(item) => {
            console.show(&show::inventory(&item)).map_or(Status::Failed, |()| Status::Success)
        }
        Err(status) => status,
    }
}

/// Shows where two files of tensors differ, and fails if they do.
pub fn diff_files(paths: [&Path; 2], tolerance: Tolerance, console: &mut dyn Console) -> Status {
    let (a, b) = match paths.map(|path| open(path, console)) {
        [Ok(a), Ok(b)] => (a, b),
        [Err(status), _] | [_, Err(status)] => return status,
    };
    let names = paths.map(|path| path.display().to_string());
    let (document, agree) = show::file_differences([(&names[0], &a), (&names[1], &b)], tolerance);
    if console.show(&document).is_ok() && agree { Status::Success } else { Status::Failed }
}

//! Loading and saving tensors, and the commands that look at files without a session.

mod bind;
mod convert;
mod dicts;
mod survey;

use std::io;
use std::path::Path;

pub(crate) use bind::bind;
pub(crate) use dicts::diff_dicts;
pub use survey::{diff_files, show_file};
use tsr_engine::{Context, Device, ErrorKind};
use tsr_files::{Contents, Format, Placement};

use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Value};
use crate::{Document, marks, show};

/// Reads one file, or also a folder and an index.
type Loader = fn(&mut Context, &Path, Placement) -> tsr_files::Result<Contents>;

fn explain(error: tsr_files::Error, verb: &str, path: &Path) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    match error {
        tsr_files::Error::Unsupported(what) => Error::unsupported(what),
        tsr_files::Error::Unreadable(error) => error.into(),
        tsr_files::Error::Engine(error) if error.kind().python_class().is_none() => error.into(),
        tsr_files::Error::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Error::exception("FileNotFoundError", message)
        }
        tsr_files::Error::Io(_) => Error::exception("OSError", message),
        _ => Error::exception("RuntimeError", message),
    }
}

fn read(this: &mut Interpreter, load: Loader, path: &Path, place: Placement) -> Result<Contents> {
    let source = this.scratch.path_to_read(path);
    let with_data = |saved: &str| match place(saved)? {
        device if device.is_meta() => {
            Err(tsr_engine::Error::new(ErrorKind::Unsupported, "loading tensors onto meta"))
        }
        device => Ok(device),
    };
    let loaded = load(&mut this.engine, &source, &with_data);
    let mut contents = loaded.map_err(|error| explain(error, "load", path))?;
    this.open_files.extend(contents.hold.take());
    Ok(contents)
}

fn device(this: &mut Interpreter, value: &Value) -> Result<Device> {
    match value {
        Value::Str(_) | Value::Device(_) => Ok(this.str(value)?.parse()?),
        _ => Err(value.is_not("a device")),
    }
}

/// `tsr.load`
pub(crate) fn load_checkpoint(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    load_with(this, tsr_files::load_checkpoint, args)
}

/// `numpy.load` and `safetensors.torch.load_file`, which take no folder.
pub(crate) fn load(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    load_with(this, tsr_files::load, args)
}

fn load_with(this: &mut Interpreter, load: Loader, args: &Bound) -> Result<Value> {
    let asked = args.some("device").map(|asked| device(this, asked)).transpose()?;
    let device = asked.unwrap_or(this.engine.default_device());
    convert::to_value(read(this, load, Path::new(args["path"].str()?), &|_| Ok(device))?.item)
}

/// `torch.load`
pub(crate) fn torch_load(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let mut everywhere = None;
    let mut moves = Vec::new();
    match &args["map_location"] {
        Value::None => {}
        Value::Dict(map) => {
            for (from, to) in map.borrow().entries() {
                moves.push((this.str(from)?, device(this, to)?));
            }
        }
        function if this.is_callable(function) => {
            let hint = Some("pass a device, such as map_location='cpu'".to_owned());
            return Err(Error::unsupported("a function as `map_location`").with_hint(hint));
        }
        other => everywhere = Some(device(this, other)?),
    }
    let place = |saved: &str| {
        let moved = moves.iter().find(|(from, _)| from == saved).map(|&(_, to)| to);
        everywhere.or(moved).map_or_else(|| saved.parse(), Ok).map_err(|_| {
            let what = format!("the device {saved:?}; pass map_location='cpu'");
            tsr_engine::Error::new(ErrorKind::Unsupported, what)
        })
    };
    let Contents { item, count, .. } =
        read(this, tsr_files::load, Path::new(args["f"].str()?), &place)?;
    if count > 1 {
        let what = format!("torch.load of a file to which {count} objects were saved");
        return Err(Error::unsupported(what).with_hint(Some("tsr.load lists them all".to_owned())));
    }
    convert::to_value(item)
}

/// `tsr.save`
pub(crate) fn save(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let path = Path::new(args["path"].str()?);
    let Some(format) = Format::of_extension(path) else {
        raise!(ValueError, "the name must end in .pt, .pth, .safetensors, .npy or .npz");
    };
    write(this, &args["obj"], path, format)
}

/// `torch.save`
pub(crate) fn torch_save(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    write(this, &args["obj"], Path::new(args["f"].str()?), Format::Torch)
}

/// `safetensors.torch.save_file`
pub(crate) fn save_safetensors(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    write(this, &args["tensors"], Path::new(args["path"].str()?), Format::Safetensors)
}

fn write(this: &mut Interpreter, value: &Value, path: &Path, format: Format) -> Result<Value> {
    let item = convert::to_item(this, value)?;
    let target = this.scratch.path_to_write(path).map_err(tsr_files::Error::Io);
    target
        .and_then(|target| tsr_files::save(&mut this.engine, &item, &target, format))
        .map_err(|error| explain(error, "save", path))?;
    this.engine.columns_mut().note_stored_values();
    for tensor in item.tensors() {
        this.engine.note_saved(tensor)?;
    }
    if let marked @ 1.. = item.tensors().into_iter().map(marks::count).sum()
        && !this.output.is_captured()
    {
        let elements = show::count(marked, "uninitialized element");
        let text = format!("the saved tensors have {elements}, and the file does not mark them");
        this.output.diagnose(&Document::of_note("note", text));
    }
    Ok(Value::None)
}

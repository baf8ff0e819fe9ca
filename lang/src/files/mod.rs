//! Loading and saving tensors, and the commands that look at files without a session.

mod convert;
mod survey;

use std::io;
use std::path::Path;

pub use survey::{diff_files, show_file};
use tsr_engine::{Device, ErrorKind};
use tsr_files::{Contents, Entry, Format, Placement};

use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Value};
use crate::{Document, Line, Role, marks, show, syntax};

/// `%load` lists this many of the variables that it binds.
const MAX_LISTED: usize = 12;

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

fn read(this: &mut Interpreter, path: &Path, place: Placement) -> Result<Contents> {
    let source = this.scratch.path_to_read(path);
    let with_data = |saved: &str| match place(saved)? {
        device if device.is_meta() => {
            Err(tsr_engine::Error::new(ErrorKind::Unsupported, "loading tensors onto meta"))
        }
        device => Ok(device),
    };
    let loaded = tsr_files::load(&mut this.engine, &source, &with_data);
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
pub(crate) fn load(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let asked = args.some("device").map(|asked| device(this, asked)).transpose()?;
    let device = asked.unwrap_or(this.engine.default_device());
    convert::to_value(read(this, Path::new(args["path"].str()?), &|_| Ok(device))?.item)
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
    let Contents { item, count, .. } = read(this, Path::new(args["f"].str()?), &place)?;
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

/// Binds each tensor of a file to its name, and a container as a whole to the file's.
pub(crate) fn bind(this: &mut Interpreter, path: &Path) -> Result<Document> {
    let device = this.engine.default_device();
    let item = read(this, path, &|_| Ok(device))?.item;
    this.release_files();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut rows = Vec::new();
    for Entry { name, item: leaf, .. } in item.flatten() {
        let Some(tensor) = leaf.as_tensor() else { continue };
        let name = free_name(this, if name.is_empty() { &stem } else { &name });
        this.globals.define(&name, tensor.clone().into());
        rows.push(vec![Line::new(Role::Heading, name), tensor.summary().to_string().into()]);
    }
    let unlisted = rows.len().saturating_sub(MAX_LISTED);
    let mut document = Document::default();
    document.table(rows.into_iter().take(MAX_LISTED));
    if unlisted > 0 {
        document.prose(format!("and {unlisted} more, which %who lists"));
    }
    if item.as_tensor().is_none() {
        let name = free_name(this, &stem);
        document.prose(Line::new(Role::Heading, &name).with(Role::Plain, " is the whole file"));
        this.globals.define(&name, convert::to_value(item)?);
    }
    Ok(document)
}

/// A variable's name like `text`, which hides nothing.
fn free_name(this: &Interpreter, text: &str) -> String {
    let mut name = text.replace(|character: char| !character.is_alphanumeric(), "_");
    if !name.starts_with(char::is_alphabetic) {
        name.insert_str(0, "t_");
    }
    if !syntax::is_valid(&format!("{name} = 0")) {
        name = name.replace(|character: char| !character.is_ascii(), "_") + "_";
    }
    let is_module =
        |name: &str| matches!(this.builtins.prelude.get(this, name), Some(Value::Module(_)));
    while is_module(&name) || this.globals.variables.borrow().contains_key(name.as_str()) {
        name.push('_');
    }
    name
}

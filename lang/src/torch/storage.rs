//! `torch.UntypedStorage` and `torch.TypedStorage`.

use tsr_engine::{DType, Tensor, op};

use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Arguments, Bound, Native, Object, Value};

pub(super) const UNTYPED: &str = "torch.storage.UntypedStorage";
pub(super) const TYPED: &str = "torch.storage.TypedStorage";

struct Storage {
    /// It is a view, and not the storage itself, so that each column of a comparison sees its own.
    view: Tensor,
    is_typed: bool,
}

pub(super) fn of_tensor(this: &mut Interpreter, args: &Bound, is_typed: bool) -> Result<Value> {
    Ok(Value::object(Storage { view: this.engine.keep(args["self"].tensor()?)?, is_typed }))
}

/// Without a `dtype`, it is untyped.
pub(super) fn construct(
    this: &mut Interpreter,
    args: &Bound,
    dtype: Option<Value>,
) -> Result<Value> {
    let (contents, is_typed) = (args["contents"].clone(), dtype.is_some());
    let make = if contents.as_int().is_some() { op!(empty) } else { op!(tensor) };
    let keywords = vec![
        ("dtype".to_owned(), dtype.unwrap_or(DType::UInt8.into())),
        ("device".to_owned(), args.some("device").cloned().unwrap_or("cpu".into())),
    ];
    let vector = this.op(make, Arguments { positional: vec![contents], keywords })?;
    if vector.tensor()?.rank() != 1 {
        return Err(args["contents"].is_not("a size or a flat sequence"));
    }
    Ok(Value::object(Storage { view: vector.tensor()?.clone(), is_typed }))
}

/// `x.set_(storage, …)` is `set_` to a vector of all that the storage holds.
pub(crate) fn prepare_set(this: &mut Interpreter, arguments: &mut Arguments) -> Result<()> {
    let Some(Value::Tensor(target)) = arguments.positional.first().cloned() else { return Ok(()) };
    let keywords = arguments.keywords.iter_mut().map(|(_, value)| value);
    for argument in arguments.positional.iter_mut().chain(keywords) {
        if let Some(storage) = argument.as_object::<Storage>() {
            let dtype = if storage.is_typed { storage.dtype() } else { target.dtype() };
            *argument = storage.elements(this, dtype)?;
        }
    }
    Ok(())
}

impl Storage {
    fn dtype(&self) -> DType {
        if self.is_typed { self.view.dtype() } else { DType::UInt8 }
    }

    fn memory(&self, this: &mut Interpreter) -> Result<tsr_engine::Storage> {
        this.engine.touch(&self.view)?;
        Ok(self.view.storage())
    }

    fn len(&self, this: &mut Interpreter) -> Result<usize> {
        Ok(self.memory(this)?.window().len() / self.dtype().size())
    }

    fn elements(&self, this: &mut Interpreter, dtype: DType) -> Result<Value> {
        this.op(op!(whole_storage), [self.view.clone().into(), dtype.into()])
    }
}

fn own(args: &Bound) -> Result<&Storage> {
    args["self"].downcast()
}

fn len(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    Ok(own(args)?.len(this)?.into())
}

fn elements(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let storage = own(args)?;
    if storage.view.device().is_meta() {
        raise!(NotImplementedError, "a storage on meta has no elements");
    }
    storage.elements(this, storage.dtype())
}

/// A view of the element at `index`.
fn element(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let index @ Value::Int(_) = &args["index"] else {
        return Err(Error::unsupported("indexing a storage by anything but an integer"));
    };
    let elements = elements(this, args)?;
    this.item(&elements, index)
}

fn list(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let elements = elements(this, args)?;
    this.op(op!(tolist), [elements])
}

static METHODS: &[Native] = &[
    Native::new("nbytes", "self", |this, args| Ok(own(args)?.memory(this)?.window().len().into()))
        .help("Its size in bytes."),
    Native::new("size", "self", len).help("The number of its elements, or bytes if it is untyped."),
    Native::new("__len__", "self", len),
    Native::new("element_size", "self", |_, args| Ok(own(args)?.dtype().size().into()))
        .help("Bytes per element."),
    Native::new("data_ptr", "self", |this, args| {
        let memory = own(args)?.memory(this)?;
        Ok(Value::Int((memory.address() + memory.window().start as u64).into()))
    })
    .help("A stand-in for its address."),
    Native::new("resizable", "self", |this, args| Ok(own(args)?.memory(this)?.can_grow().into()))
        .help("False once NumPy shares its memory."),
    Native::new("untyped", "self", |_, args| {
        Ok(Value::object(Storage { view: own(args)?.view.clone(), is_typed: false }))
    })
    .help("The same memory, as bytes."),
    Native::new("tolist", "self", list).help("Its elements, as a Python list."),
    Native::new("__iter__", "self", |this, args| {
        let list = list(this, args)?;
        this.iterator(&list).map(Value::Iterator)
    }),
    Native::new("__getitem__", "self, index", |this, args| {
        let element = element(this, args)?;
        this.op(op!(item), [element])
    }),
    Native::new("__setitem__", "self, index, value", |this, args| {
        let element = element(this, args)?;
        this.op(op!(fill_), [element, args["value"].clone()]).map(|_| Value::None)
    }),
    Native::new("resize_", "self, size", |this, args| {
        let storage = own(args)?;
        if this.index(&args["size"])? < storage.len(this)? as i64 {
            return Err(Error::unsupported("shrinking a storage"));
        }
        let elements = storage.elements(this, storage.dtype())?;
        this.op(op!(resize_), [elements, args["size"].clone()]).map(|_| args["self"].clone())
    })
    .help("Grows it with unwritten elements."),
    Native::new("fill_", "self, value", |this, args| {
        let elements = elements(this, args)?;
        this.op(op!(fill_), [elements, args["value"].clone()]).map(|_| args["self"].clone())
    })
    .help("Sets every element to value."),
];

impl Object for Storage {
    fn class(&self) -> &'static str {
        if self.is_typed { TYPED } else { UNTYPED }
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        let dtype =
            if self.is_typed { format!("dtype=torch.{}, ", self.dtype()) } else { String::new() };
        let (class, device, len) = (self.class(), self.view.device().plain(), self.len(this)?);
        Ok(format!("[{class}({dtype}device={device}) of size {len}]"))
    }

    fn methods(&self) -> &'static [Native] {
        METHODS
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let fields = [
            ("device", Some(Value::Device(self.view.device().plain()))),
            ("dtype", self.is_typed.then(|| self.dtype().into())),
            ("_cdata", Some(self.view.storage().identity().into())),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

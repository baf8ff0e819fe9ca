//! `torch.UntypedStorage`.

use tsr_engine::Tensor;

use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::{Bound, Native, Object, Value};

/// Holds a view, and not the storage itself, so that each column of a comparison sees its own.
struct UntypedStorage(Tensor);

pub(super) fn untyped_storage(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    Ok(Value::object(UntypedStorage(this.engine.keep(args["self"].tensor()?)?)))
}

fn storage(this: &mut Interpreter, args: &Bound) -> Result<tsr_engine::Storage> {
    let UntypedStorage(view) = args["self"].downcast()?;
    this.engine.touch(view)?;
    Ok(view.storage())
}

impl Object for UntypedStorage {
    fn class(&self) -> &'static str {
        "torch.UntypedStorage"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Err(crate::error::Error::unsupported(
            "printing a storage's bytes; `%layout x` shows its elements",
        ))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[
            Native::new("nbytes", "self", |this, args| {
                Ok(storage(this, args)?.window().len().into())
            })
            .help("Its size in bytes."),
            Native::new("size", "self", |this, args| {
                Ok(storage(this, args)?.window().len().into())
            })
            .help("Its size in bytes."),
            Native::new("data_ptr", "self", |this, args| {
                let storage = storage(this, args)?;
                Ok(Value::Int((storage.address() + storage.window().start as u64).into()))
            })
            .help("A stand-in for its address."),
        ];
        METHODS
    }
}

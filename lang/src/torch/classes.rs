//! What calling one of `torch`'s classes does, and their methods that are written in Rust.

use std::rc::Rc;

use ruff_python_ast::Operator;
use tsr_engine::{Device, op};

use super::{TORCH, generator, storage};
use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::{Bound, Native, Tuple, TupleKind, Value};

pub(crate) static CONSTRUCTORS: &[Native] = &[
    Native::new("torch.device", "type, index=None", device)
        .help("A device, from a name such as 'cuda:0'."),
    Native::new("torch.Size", "sizes=''", |this, args| {
        let items = this
            .collect(&args["sizes"])?
            .iter()
            .map(|size| Ok(Value::Int(this.index(size)?.into())))
            .collect::<Result<_>>()?;
        Ok(Value::Tuple(Rc::new(Tuple { items, kind: TupleKind::Size })))
    })
    .help("A shape."),
    Native::new(storage::UNTYPED, "contents=0, *, device=None", |this, args| {
        storage::construct(this, args, None)
    })
    .help("Memory of so many unwritten bytes, or with the listed ones."),
    Native::new(storage::TYPED, "contents=0, *, dtype=None, device=None", |this, args| {
        let default = this.engine.settings().default_dtype.into();
        storage::construct(this, args, Some(args.some("dtype").cloned().unwrap_or(default)))
    })
    .help("Memory of so many unwritten elements, or with the listed ones."),
    Native::new("torch.Generator", "device='cpu'", generator::construct)
        .help("A source of random numbers."),
    Native::new("torch.nn.Parameter", "data=None, requires_grad=True", |this, args| {
        let data = match args.some("data") {
            Some(data) => data.clone(),
            None => this.op(op!(empty), [Value::Int(0)])?,
        };
        this.op(op!(parameter), [data, args["requires_grad"].clone()])
    })
    .help("A tensor that a layer learns."),
    Native::new("torch.Tensor", "*arguments, device=None", |this, args| {
        let dtype = this.engine.settings().default_dtype.into();
        this.call_library(
            &TORCH,
            "_tensor",
            [args["arguments"].clone(), dtype, args["device"].clone()],
        )
    })
    .help("Makes an uninitialized tensor from sizes, or a tensor of the numbers in a sequence."),
];

fn device(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let name = match &args["type"] {
        Value::Int(index) => format!("cuda:{index}"),
        named @ (Value::Str(_) | Value::Device(_)) => this.str(named)?,
        other => return Err(other.is_not("the name of a device")),
    };
    let index = args.some("index").map(|index| this.index(index)).transpose()?;
    Ok(Value::Device(
        index.map_or(name.clone(), |index| format!("{name}:{index}")).parse::<Device>()?,
    ))
}

pub(crate) static SIZE_METHODS: &[Native] = &[Native::new("numel", "self", |this, args| {
    this.fold(Operator::Mult, &Value::Int(1), &args["self"])
})];

pub(crate) static TENSOR_METHODS: &[Native] = &[
    Native::new("untyped_storage", "self", |this, args| storage::of_tensor(this, args, false))
        .help("The memory that this tensor and its views share, as bytes."),
    Native::new("storage", "self", |this, args| storage::of_tensor(this, args, true))
        .help("The memory that this tensor and its views share, as elements of its dtype."),
];

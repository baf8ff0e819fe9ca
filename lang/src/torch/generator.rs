//! `torch.Generator`, and the state of the default one.

use std::rc::Rc;

use crate::Document;
use crate::error::{Error, Result, raise};
use crate::eval::Interpreter;
use crate::value::{Bound, Items, Native, Object, Shared, Value, shared};

/// What `get_state` gives. PyTorch's is a tensor of bytes, which only `set_state` has a use for.
struct State(tsr_engine::Generator);

/// Its state is the one item of a list, which a comparison knows how to put back. The default
/// generator has none, as the engine keeps it.
struct Generator(Option<Shared<Items>>);

impl Generator {
    fn get(&self, this: &Interpreter) -> Result<tsr_engine::Generator> {
        match &self.0 {
            Some(own) => Ok(own.borrow()[0].downcast::<State>()?.0.clone()),
            None => Ok(this.engine.generator().clone()),
        }
    }

    fn set(&self, this: &mut Interpreter, state: tsr_engine::Generator) {
        match &self.0 {
            Some(own) => own.borrow_mut()[0] = Value::object(State(state)),
            None => this.engine.set_generator(state),
        }
    }
}

pub(super) fn construct(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    const DEFAULT_SEED: u64 = 67_280_421_310_721;
    this.str(&args["device"])?.parse::<tsr_engine::Device>()?;
    let state = Value::object(State(tsr_engine::Generator::new(DEFAULT_SEED)));
    Ok(Value::object(Generator(Some(shared(vec![state].into())))))
}

fn seed(this: &mut Interpreter, args: &Bound) -> Result<u64> {
    let seed =
        this.call(&Value::Class("int"), [args["seed"].clone()])?.as_int().unwrap_or_default();
    if !(i64::MIN.into()..=u64::MAX.into()).contains(&seed) {
        raise!(ValueError, "the seed does not fit in 64 bits");
    }
    Ok(seed as u64)
}

pub(super) fn manual_seed(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    let seed = seed(this, args)?;
    this.engine.manual_seed(seed);
    Ok(default())
}

/// `torch.default_generator`
pub(super) fn default() -> Value {
    thread_local!(static DEFAULT: Value = Value::object(Generator(None)));
    DEFAULT.with(Value::clone)
}

pub(super) fn get_state(this: &mut Interpreter, _: &Bound) -> Result<Value> {
    Ok(Value::object(State(this.engine.generator().clone())))
}

pub(super) fn set_state(this: &mut Interpreter, args: &Bound) -> Result<Value> {
    this.engine.set_generator(args["new_state"].downcast::<State>()?.0.clone());
    Ok(Value::None)
}

impl Interpreter {
    /// Has the ops that `run` calls draw from `generator` in place of the default one.
    pub(crate) fn drawing_from(
        &mut self,
        generator: &Value,
        run: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let generator: &Generator =
            generator.as_object().ok_or_else(|| generator.is_not("a torch.Generator"))?;
        let (default, own) = (self.engine.generator().clone(), generator.get(self)?);
        self.engine.set_generator(own);
        let mut this = self.guard(|this| this.engine.set_generator(default));
        let result = run(&mut this);
        let used = this.engine.generator().clone();
        drop(this);
        generator.set(self, used);
        result
    }
}

static METHODS: &[Native] = &[
    Native::new("manual_seed", "self, seed", |this, args| {
        let state = tsr_engine::Generator::new(seed(this, args)?);
        args["self"].downcast::<Generator>()?.set(this, state);
        Ok(args["self"].clone())
    }),
    Native::new("initial_seed", "self", |this, args| {
        Ok(Value::Int(args["self"].downcast::<Generator>()?.get(this)?.seed.into()))
    }),
    Native::new("get_state", "self", |this, args| {
        Ok(Value::object(State(args["self"].downcast::<Generator>()?.get(this)?)))
    }),
    Native::new("set_state", "self, new_state", |this, args| {
        args["self"]
            .downcast::<Generator>()?
            .set(this, args["new_state"].downcast::<State>()?.0.clone());
        Ok(args["self"].clone())
    }),
];

impl Object for Generator {
    fn class(&self) -> &'static str {
        "torch.Generator"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Ok("<torch._C.Generator object>".to_owned())
    }

    /// Seeding is done for its effect.
    fn document(&self) -> Option<Document> {
        Some(Document::default())
    }

    fn methods(&self) -> &'static [Native] {
        METHODS
    }

    fn children(&self) -> Vec<Value> {
        self.0.iter().map(|own| Value::List(Rc::clone(own))).collect()
    }
}

impl Object for State {
    fn class(&self) -> &'static str {
        "torch.GeneratorState"
    }

    fn repr(&self, _: &mut Interpreter) -> Result<String> {
        Err(no_bytes())
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[Native::new("__eq__", "self, other", |_, _| Err(no_bytes()))];
        METHODS
    }
}

fn no_bytes() -> Error {
    Error::unsupported("the bytes of a generator's state")
}

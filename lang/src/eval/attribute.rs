//! `x.name`: reading, assigning, and listing what there is.

use std::rc::Rc;

use tsr_engine::{Entry, Namespace, Tensor, op};

use super::{Interpreter, OBJECT_METHODS, Super};
use crate::error::{Error, Result, raise};
use crate::names;
use crate::value::{Descriptor, Dict, Native, Shared, TupleKind, Value, lineage};

impl Value {
    /// The attributes that are plain data.
    fn fields(&self) -> Vec<(String, Self)> {
        let fields: Vec<(&str, Self)> = match self {
            Self::Object(object) => return object.fields(),
            Self::Complex(number) => vec![("real", number.re.into()), ("imag", number.im.into())],
            Self::Tuple(tuple) => match &tuple.kind {
                TupleKind::Fields(_, names) => {
                    names.iter().copied().zip(tuple.items.clone()).collect()
                }
                _ => Vec::new(),
            },
            Self::Slice(parts) => {
                ["start", "stop", "step"].into_iter().zip(parts.to_vec()).collect()
            }
            Self::Exception(exception) => vec![("args", Self::tuple(exception.args.clone()))],
            Self::Int(_) | Self::Float(_) => vec![("real", self.clone())],
            Self::Range(range) => {
                let bounds =
                    [range.start, range.stop, range.step].map(|bound| Self::Int(bound.into()));
                ["start", "stop", "step"].into_iter().zip(bounds).collect()
            }
            _ if let Some(class) = self.class_name() => {
                vec![
                    ("__name__", class.rsplit('.').next().into()),
                    ("__mro__", Self::tuple(self.ancestry())),
                ]
            }
            Self::Instance(instance) => {
                vec![("__dict__", Self::Dict(Rc::clone(&instance.attributes)))]
            }
            Self::Method(method) => {
                let mut fields = method.0.fields();
                fields.push(("__self__".to_owned(), method.1.clone()));
                return fields;
            }
            Self::Module(module) => vec![("__name__", module.name.into())],
            Self::Function(function) => vec![
                ("__name__", (*function.name).into()),
                ("__doc__", function.docstring().into()),
            ],
            Self::Native(native) => vec![("__name__", native.name.into())],
            Self::Op(entry) => vec![("__name__", entry.to_string().into())],
            Self::Device(device) => vec![
                ("type", device.kind().into()),
                ("index", device.index().map(usize::from).into()),
            ],
            Self::DType(dtype) => vec![
                ("is_floating_point", dtype.is_float().into()),
                ("is_complex", dtype.is_complex().into()),
                ("is_signed", dtype.integer_range().is_none_or(|(least, _)| least < 0).into()),
                ("itemsize", dtype.size().into()),
            ],
            _ => Vec::new(),
        };
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// What `dir` lists: the user's own names, and the public names of the real thing that tsr
    /// stands in for, also those that tsr lacks.
    pub(crate) fn listed_names(&self) -> Result<Vec<String>> {
        let real = |owner| names::real_members(owner).map(|real| real.map(str::to_owned));
        let class = match self {
            Self::Instance(_) => self.type_of(),
            Self::Type(_) => self.clone(),
            Self::Object(object) if object.class() == "module" => {
                return Ok(object.fields().into_iter().map(|(name, _)| name).collect());
            }
            _ => {
                let unlisted = || Error::unsupported(format!("dir() of `{}`", self.owner_name()));
                return real(self.owner_name()).map(Vec::from_iter).ok_or_else(unlisted);
            }
        };
        let mut listed = Vec::new();
        for holder in class.ancestry().iter().chain([self]) {
            let own = holder.attributes().map(|it| Vec::from_iter(it.borrow().names()));
            let own = own.into_iter().flatten();
            match holder.class_name().filter(|name| name.contains('.')) {
                Some(ours) => {
                    let all = own.chain(real(ours).into_iter().flatten());
                    listed.extend(all.filter(|name| !name.starts_with('_')));
                }
                None => listed.extend(own),
            }
        }
        Ok(listed)
    }

    /// Under which name its attributes are on record.
    pub(crate) fn owner_name(&self) -> &'static str {
        match self {
            Self::Module(module) => module.name,
            Self::Class(class) => class,
            Self::Tensor(_) => "torch.Tensor",
            _ => self.class(),
        }
    }
}

impl Interpreter {
    /// Returns the methods of `value` that are written in Rust.
    fn native_methods(&self, value: &Value) -> impl Iterator<Item = &'static Native> + use<> {
        let own = if let Value::Object(object) = value { object.methods() } else { &[] };
        let class = if matches!(value, Value::Instance(_)) { "object" } else { value.class() };
        own.iter().chain(lineage(class).flat_map(self.builtins.methods))
    }

    /// Returns a method of the value's class, bound to it.
    pub(crate) fn special_method(&self, value: &Value, name: &str) -> Option<Value> {
        if matches!(value, Value::Instance(_)) {
            return value.instance_method(name);
        }
        let method = self.native_methods(value).find(|method| method.name == name)?;
        let receiver = if method.is_class_method() { &value.type_of() } else { value };
        Some(Value::method(Value::Native(method), receiver))
    }

    pub(crate) fn attribute(&mut self, owner: &Value, name: &str) -> Result<Value> {
        let receiver = owner.as_object().map_or(owner, Super::receiver);
        match (&self.find_attribute(owner, name), receiver) {
            (&Some(Value::Op(entry)), Value::Tensor(_)) if entry.is_property() => {
                let value = self.call_op(entry, &[owner.clone()].into())?;
                if name == "grad_fn" && !value.is_none() {
                    self.call_library(self.builtins.torch, "_node", [owner.clone()])
                } else {
                    Ok(value)
                }
            }
            (Some(found), Value::Instance(_) | Value::Tensor(_))
                if let Some(Descriptor::Property { get, .. }) = found.as_object() =>
            {
                match self.call(get, [receiver.clone()]) {
                    Err(error) if error.is("AttributeError") => {
                        self.call_special(owner, "__getattr__", [name.into()])?.ok_or(error)
                    }
                    other => other,
                }
            }
            (Some(value), _) => Ok(value.clone()),
            (None, _) => match self.call_special(owner, "__getattr__", [name.into()])? {
                Some(value) => Ok(value),
                None => {
                    self.borrowed(owner, name)?.ok_or_else(|| self.missing_attribute(owner, name))
                }
            },
        }
    }

    fn missing_attribute(&mut self, owner: &Value, name: &str) -> Error {
        let known = self.attribute_names(owner);
        let class = match owner {
            Value::Instance(_) => owner.type_of(),
            Value::Type(_) => owner.clone(),
            Value::Function(_) => return names::missing_member("function", &[], name, &known),
            Value::Module(module) if let Err(error) = self.load(module) => return error,
            _ => {
                let has_asked_pytorch = self.engine.settings().fallback;
                return names::missing_attribute(
                    owner.owner_name(),
                    name,
                    &known,
                    has_asked_pytorch,
                );
            }
        };
        let ancestors: Vec<&str> = class.ancestry().iter().filter_map(Value::class_name).collect();
        names::missing_member(ancestors[0], &ancestors, name, &known)
    }

    /// Runs none of the user's code: a property is given as it is, and a tensor's as its op.
    pub(crate) fn find_attribute(&mut self, owner: &Value, name: &str) -> Option<Value> {
        let op = || Entry::find(Namespace::TENSOR, name);
        let own = match owner {
            Value::Module(module) => self.member(module, name),
            Value::Tensor(_) if let Some(op) = op() => Some(if op.is_property() {
                Value::Op(op)
            } else {
                Value::method(Value::Op(op), owner)
            }),
            Value::Class("torch.Tensor") => op().map(Value::Op),
            Value::Class(class) => {
                let mut methods =
                    lineage(class).flat_map(self.builtins.methods).chain(OBJECT_METHODS);
                methods.find(|method| method.name == name).map(|method| {
                    let function = Value::Native(method);
                    if method.is_class_method() { Value::method(function, owner) } else { function }
                })
            }
            Value::Type(_) => owner.inherited(&owner.ancestry(), name),
            _ if let Some(ancestors) = owner.as_object::<Super>() => ancestors.find(name),
            _ => owner.attributes().and_then(|attributes| attributes.borrow().named(name)),
        };
        let field = || owner.fields().into_iter().find(|(field, _)| field == name);
        own.or_else(|| self.special_method(owner, name))
            .or_else(|| field().map(|(_, value)| value))
            .or_else(|| (name == "__class__").then(|| owner.type_of()))
            .or_else(|| {
                matches!(owner, Value::Tensor(_) | Value::Class("torch.Tensor")).then_some(())?;
                Some(match (self.member(self.builtins.tensor, name)?, owner) {
                    (method @ Value::Function(_), Value::Tensor(_)) => Value::method(method, owner),
                    (member, _) => member,
                })
            })
    }

    /// Finds the value of a dotted name, and runs no code. A tensor's property is given as its op.
    pub(crate) fn resolve(&mut self, path: &str) -> Option<Value> {
        let mut parts = path.split('.');
        let first = self.lookup(&self.globals, parts.next()?).ok()?;
        parts.try_fold(first, |owner, name| self.find_attribute(&owner, name))
    }

    pub(crate) fn attribute_names(&mut self, owner: &Value) -> Vec<String> {
        let mut names = match owner {
            Value::Module(module) => self.member_names(module),
            Value::Tensor(_) | Value::Class("torch.Tensor") => {
                let ops = Entry::names(Namespace::TENSOR).map(str::to_owned);
                ops.chain(self.member_names(self.builtins.tensor)).collect()
            }
            _ => Vec::new(),
        };
        for holder in [owner.ancestry(), owner.type_of().ancestry(), vec![owner.clone()]].concat() {
            if let Some(attributes) = holder.attributes() {
                names.extend(attributes.borrow().names());
            }
        }
        names.extend(self.native_methods(owner).map(|method| method.name.to_owned()));
        names.extend(owner.fields().into_iter().map(|(name, _)| name));
        names
    }

    pub(crate) fn set_attribute(&mut self, owner: &Value, name: &str, value: Value) -> Result<()> {
        match (owner.owner_name(), name, self.special_method(owner, "__setattr__")) {
            (_, _, Some(setter)) => _ = self.call(&setter, [name.into(), value])?,
            ("torch.Tensor", "data", _) => _ = self.op(op!(set_data), [owner.clone(), value])?,
            ("torch.Tensor", "requires_grad", _) => {
                _ = self.op(op!(requires_grad_), [owner.clone(), value])?
            }
            ("torch.Tensor", "real" | "imag", _) => {
                let part = self.attribute(owner, name)?;
                self.op(op!(copy_), [part, value])?;
            }
            ("torch.Tensor", "grad", _) => _ = self.op(op!(set_grad), [owner.clone(), value])?,
            ("torch.Tensor", ..) if let Value::Tensor(tensor) = owner => {
                self.make_room_for_attribute(tensor, name)?;
                self.store_attribute(owner, name, value)?;
            }
            ("torch.utils.deterministic", "fill_uninitialized_memory", _) => {
                self.engine.settings_mut().fill_uninitialized_memory = self.truth(&value)?;
            }
            _ => self.store_attribute(owner, name, value)?,
        }
        Ok(())
    }

    /// A tensor takes attributes of the user's own, and gets the place for them with the first.
    fn make_room_for_attribute(&mut self, tensor: &Tensor, name: &str) -> Result<()> {
        const PRIVATE: [&str; 4] =
            ["_grad", "_grad_fn", "_backward_hooks", "_post_accumulate_grad_hooks"];
        let is_pytorchs = name.starts_with("__")
            || PRIVATE.contains(&name)
            || Entry::find(Namespace::TENSOR, name).is_some()
            || names::real_members("torch.Tensor").into_iter().flatten().any(|real| real == name);
        if is_pytorchs {
            return Err(Error::unsupported(format!("assigning to `torch.Tensor.{name}`")));
        }
        // The place could not be taken back after a column.
        if tensor.attachment().get().is_none() && self.output.is_captured() {
            return Err(Error::unsupported("giving a tensor its first attribute in a comparison"));
        }
        tensor.attachment().get_or_init(|| Box::new(Shared::<Dict>::default()));
        Ok(())
    }

    /// What `object.__setattr__` does.
    pub(super) fn store_attribute(
        &mut self,
        owner: &Value,
        name: &str,
        value: Value,
    ) -> Result<()> {
        let Some(attributes) = owner.attributes() else {
            return Err(Error::unsupported(format!(
                "assigning to `{}.{name}`",
                owner.owner_name()
            )));
        };
        match self.special_method(owner, name).as_ref().and_then(Value::as_object) {
            Some(Descriptor::Property { set: Value::None, .. }) => {
                raise!(AttributeError, "the property `{name}` has no setter")
            }
            Some(Descriptor::Property { set, .. }) => _ = self.call(set, [owner.clone(), value])?,
            _ if !owner.has_slot_for(name) => {
                raise!(AttributeError, "`{name}` is not among the __slots__ of {}", owner.class())
            }
            _ => attributes.borrow_mut().set_named(name, value),
        }
        Ok(())
    }

    pub(crate) fn delete_attribute(&mut self, owner: &Value, name: &str) -> Result<()> {
        if self.call_special(owner, "__delattr__", [name.into()])?.is_some() {
            return Ok(());
        }
        if let (Value::Tensor(_), "grad") = (owner, name) {
            return self.set_attribute(owner, name, Value::None);
        }
        let attributes =
            owner.attributes().ok_or_else(|| Error::unsupported("deleting this attribute"))?;
        let removed = attributes.borrow_mut().remove(&name.into())?;
        removed.map(drop).ok_or_else(|| self.missing_attribute(owner, name))
    }
}

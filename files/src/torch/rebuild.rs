//! The allow-list: which of a pickle's calls stand for a value. All others become placeholders.

use std::collections::HashMap;

use tsr_engine::{
    Complex64, Context, DType, Device, Layout, Scalar, Storage, Tensor, Value, args, op,
};

use super::STORAGE_CLASSES;
use super::arrays::Array;
use super::pickle::{Id, Kind, Node, Pickle};
use crate::item::flat;
use crate::{DictClass, Item, Placement, Result, invalid};

const MAX_DEPTH: usize = 200;
/// A pickle may refer to one list many times. It may grow by this much that way, in items and
/// characters, and by as much again for each of its nodes.
const MAX_REPEATS: usize = 1 << 20;
const REPEATS_PER_NODE: usize = 64;

/// Finds a storage by its key, its dtype and its number of elements.
type Storages<'a> = &'a dyn Fn(&str, DType, usize) -> Result<Storage>;

pub(super) fn rebuild(
    cx: &mut Context,
    pickle: &Pickle,
    place: Placement,
    storages: Storages,
) -> Result<Item> {
    let weights = pickle.nodes.iter().map(|node| weight(node) + REPEATS_PER_NODE);
    let mut builder = Builder {
        cx,
        pickle,
        place,
        storages,
        loaded: HashMap::new(),
        tensors: HashMap::new(),
        open: Vec::new(),
        budget: MAX_REPEATS + weights.sum::<usize>(),
    };
    let root = builder.item(pickle.root)?;
    Ok(root.with("side effects", Item::List(builder.items(&pickle.dropped)?)))
}

fn weight(node: &Node) -> usize {
    match &node.kind {
        Kind::Str(text) | Kind::Global(text) => 1 + text.len(),
        Kind::HugeInt(bytes) => bytes.len(),
        _ => 1 + node.items.len(),
    }
}

/// How a pickle names a storage.
pub(super) struct Reference<'a> {
    pub key: &'a str,
    class: &'a str,
    location: &'a str,
    len: usize,
}

impl<'a> Reference<'a> {
    pub(super) fn at(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let Kind::Persistent(fields) = pickle.nodes[id].kind else { return None };
        let [tag, class, key, location, len, ref view @ ..] = pickle.nodes[fields].items[..] else {
            return None;
        };
        let is_whole = view.iter().all(|&view| matches!(pickle.nodes[view].kind, Kind::None));
        (pickle.str(tag)? == "storage" && is_whole).then_some(Self {
            key: pickle.str(key)?,
            class: pickle.global(class)?.rsplit('.').next()?,
            location: pickle.str(location)?,
            len: pickle.count(len)?,
        })
    }

    fn dtype(&self) -> Option<DType> {
        STORAGE_CLASSES.iter().find(|(class, _)| *class == self.class).map(|&(_, dtype)| dtype)
    }

    pub(super) fn byte_len(&self) -> usize {
        let unit =
            if self.class == "QInt32Storage" { 4 } else { self.dtype().map_or(1, DType::size) };
        self.len.saturating_mul(unit)
    }
}

struct Builder<'a> {
    cx: &'a mut Context,
    pickle: &'a Pickle,
    place: Placement<'a>,
    storages: Storages<'a>,
    loaded: HashMap<(&'a str, DType), Storage>,
    /// The tensor that each node has made, so that one that was saved twice is one tensor again.
    tensors: HashMap<Id, Tensor>,
    /// The nodes that are being built.
    open: Vec<Id>,
    budget: usize,
}

impl<'a> Builder<'a> {
    fn item(&mut self, id: Id) -> Result<Item> {
        let budget = self.budget.checked_sub(weight(&self.pickle.nodes[id]));
        self.budget =
            budget.ok_or_else(|| invalid("its pickle repeats the same objects too many times"))?;
        if self.open.len() == MAX_DEPTH {
            return Err(invalid(format!("its pickle nests more than {MAX_DEPTH} deep")));
        }
        if let Some(levels) = self.open.iter().rev().position(|&open| open == id) {
            return Ok(Item::bare("cycle").with("levels up", (levels + 1).into()));
        }
        self.open.push(id);
        let item = self.build(id)?;
        self.open.pop();
        Ok(item)
    }

    /// The tensor of a node, which `make` is asked for only once.
    fn shared(
        &mut self,
        id: Id,
        make: impl FnOnce(&mut Self) -> Result<Option<Tensor>>,
    ) -> Result<Option<Tensor>> {
        if !self.tensors.contains_key(&id)
            && let Some(tensor) = make(self)?
        {
            self.tensors.insert(id, tensor);
        }
        Ok(self.tensors.get(&id).cloned())
    }

    fn items(&mut self, ids: &[Id]) -> Result<Vec<Item>> {
        ids.iter().map(|&id| self.item(id)).collect()
    }

    fn dict(&mut self, entries: &[Id], class: DictClass) -> Result<Item> {
        let entry = |&[key, value]: &[Id; 2]| Ok((self.item(key)?, self.item(value)?));
        Ok(Item::Dict(entries.as_chunks().0.iter().map(entry).collect::<Result<_>>()?, class))
    }

    fn build(&mut self, id: Id) -> Result<Item> {
        let node = &self.pickle.nodes[id];
        let item = match &node.kind {
            Kind::None => Item::Leaf(Value::None),
            Kind::Bool(flag) => (*flag).into(),
            Kind::Int(number) => match Scalar::integer(*number) {
                Some(number) => number.into(),
                None => Item::placeholder("int", number.to_string().as_str().into()),
            },
            Kind::HugeInt(bytes) => {
                Item::placeholder("int", Item::bytes(Storage::from_bytes(DType::UInt8, bytes)?)?)
            }
            Kind::Float(number) => (*number).into(),
            Kind::Str(text) => text.as_str().into(),
            Kind::Bytes(_) => self.bytes(id)?.expect("the node holds bytes"),
            Kind::Tuple => Item::Tuple(self.items(&node.items)?),
            Kind::List => Item::List(self.items(&node.items)?),
            Kind::Dict => self.dict(&node.entries, DictClass::Plain)?,
            Kind::Set(class) => self.set(class, &node.items)?,
            Kind::Global(name) => dtype_named(name).map_or_else(|| Item::bare(name), Item::from),
            &Kind::Persistent(key) => self.persistent(id, key)?,
            &Kind::Call { callee, arguments, keywords } => {
                let call = self.call(id, callee, arguments)?;
                return self.with(call, "keywords", keywords);
            }
        };
        self.with_attributes(item, node.state)
    }

    fn with(&mut self, item: Item, label: &'static str, extra: Option<Id>) -> Result<Item> {
        Ok(match extra {
            Some(extra) => item.with(label, self.item(extra)?),
            None => item,
        })
    }

    fn with_attributes(&mut self, item: Item, state: Option<Id>) -> Result<Item> {
        let Some(state) = state else { return Ok(item) };
        match self.pickle.nodes[state].entries[..] {
            // `state_dict` gives each of its results this.
            [key, versions] if self.pickle.str(key) == Some("_metadata") => {
                Ok(item.with_bookkeeping("module versions", self.item(versions)?))
            }
            _ => self.with(item, "attributes", Some(state)),
        }
    }

    /// `None` if the node stands for something else.
    fn bytes(&mut self, id: Id) -> Result<Option<Item>> {
        let make = |this: &mut Self| match this.pickle.bytes(id) {
            Some(bytes) => flat(Storage::from_bytes(DType::UInt8, &bytes)?).map(Some),
            None => Ok(None),
        };
        Ok(self.shared(id, make)?.map(Item::Bytes))
    }

    /// The order in which Python saves the items changes from run to run.
    fn set(&mut self, class: &str, ids: &[Id]) -> Result<Item> {
        let mut items = self.items(ids)?;
        items.sort_by_cached_key(Item::literal);
        Ok(Item::placeholder(class, Item::List(items)))
    }

    /// A storage that is no part of a tensor that tsr builds, or another object kept elsewhere.
    fn persistent(&mut self, id: Id, key: Id) -> Result<Item> {
        let Some(reference) = Reference::at(self.pickle, id) else {
            return Ok(Item::placeholder("persistent id", self.item(key)?));
        };
        let elements = match reference.dtype() {
            Some(dtype) => flat(self.storage(&reference, dtype)?)?.into(),
            None => Item::bytes(self.storage(&reference, DType::UInt8)?)?,
        };
        Ok(Item::placeholder(&format!("torch.{}", reference.class), elements))
    }

    fn call(&mut self, id: Id, callee: Id, arguments: Id) -> Result<Item> {
        let (pickle, node) = (self.pickle, &self.pickle.nodes[id]);
        let Some(name) = pickle.global(callee) else {
            let object = self.object("object", node, arguments)?;
            return self.with(object, "made by", Some(callee));
        };
        let listed = &pickle.nodes[arguments].items;
        if let Some(array) = Array::of(pickle, name, listed, node)
            && let Some(tensor) = self.shared(id, |_| array.to_tensor(pickle))?
        {
            return Ok(Item::placeholder(&array.class(), tensor.into()));
        }
        match self.allowed(id, name, listed)? {
            Some(item) => self.with_attributes(item, node.state),
            None => self.object(name, node, arguments),
        }
    }

    /// A placeholder. Its state is the most telling of the ways in which an object can carry data,
    /// and the others are extras.
    fn object(&mut self, class: &str, node: &Node, arguments: Id) -> Result<Item> {
        let mut parts = vec![
            ("entries", self.dict(&node.entries, DictClass::Plain)?),
            ("items", Item::List(self.items(&node.items)?)),
        ];
        if let Some(state) = node.state {
            parts.push(("attributes", self.item(state)?));
        }
        parts.push(("arguments", self.item(arguments)?));
        let mut parts = parts.into_iter().filter(|(_, part)| !part.is_empty());
        let state = parts.next().map_or(Item::dict(Vec::new()), |(_, state)| state);
        Ok(parts.fold(Item::placeholder(class, state), |object, (label, part)| {
            object.with(label, part)
        }))
    }

    fn allowed(&mut self, id: Id, callee: &str, arguments: &[Id]) -> Result<Option<Item>> {
        let pickle = self.pickle;
        Ok(match (callee.trim_start_matches("torch._utils."), arguments) {
            ("collections.OrderedDict", []) => {
                Some(self.dict(&pickle.nodes[id].entries, DictClass::Ordered)?)
            }
            // Python 2 wrote this form.
            ("collections.OrderedDict", &[pairs]) => {
                let pairs = pickle.nodes[pairs]
                    .items
                    .iter()
                    .map(|&pair| pickle.nodes[pair].items.first_chunk::<2>());
                let pairs: Option<Vec<[Id; 2]>> = pairs.map(Option::<&_>::copied).collect();
                pairs
                    .map(|pairs| self.dict(pairs.as_flattened(), DictClass::Ordered))
                    .transpose()?
            }
            ("_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_tensor_v3", _) => self
                .shared(id, |this| this.tensor(arguments, callee.ends_with("v3")))?
                .map(Item::from),
            (
                "_rebuild_parameter" | "_rebuild_parameter_with_state",
                &[data, requires_grad, ref rest @ ..],
            ) => match self.shared(id, |this| this.parameter(data, requires_grad))? {
                Some(parameter) => {
                    Some(self.with_attributes(parameter.into(), rest.get(1).copied())?)
                }
                None => None,
            },
            // A subclass, or a plain tensor with attributes of its own.
            (
                "torch._tensor._rebuild_from_type_v2" | "torch._tensor._rebuild_from_type",
                &[function, class, inner, state],
            ) if let (Some(function), Some(class)) =
                (pickle.global(function), pickle.global(class))
                && function.starts_with("torch._utils.") =>
            {
                let data = match self.allowed(id, function, &pickle.nodes[inner].items)? {
                    Some(tensor) => tensor,
                    None => Item::placeholder(function, self.item(inner)?),
                };
                let tensor =
                    if class == "torch.Tensor" { data } else { Item::placeholder(class, data) };
                Some(self.with_attributes(tensor, Some(state))?)
            }
            ("_codecs.encode" | "__builtin__.bytes" | "builtins.bytes", _) => self.bytes(id)?,
            ("__builtin__.set" | "builtins.set", &[items]) => {
                Some(self.set("set", &pickle.nodes[items].items)?)
            }
            ("__builtin__.frozenset" | "builtins.frozenset", &[items]) => {
                Some(self.set("frozenset", &pickle.nodes[items].items)?)
            }
            // This form comes from a device without storages, such as xla.
            ("_rebuild_device_tensor_from_cpu_tensor", &[data, ..]) => Some(self.item(data)?),
            ("torch.Size", &[sizes]) => pickle.counts(sizes).map(Item::from),
            ("torch.device", &[kind, ref index @ ..]) => {
                let index = index
                    .first()
                    .and_then(|&index| pickle.count(index))
                    .map(|index| format!(":{index}"));
                let name =
                    pickle.str(kind).map(|kind| format!("{kind}{}", index.unwrap_or_default()));
                name.and_then(|name| name.parse::<Device>().ok()).map(Item::from)
            }
            ("builtins.complex" | "__builtin__.complex", &[re, im]) => {
                match (&pickle.nodes[re].kind, &pickle.nodes[im].kind) {
                    (&Kind::Float(re), &Kind::Float(im)) => {
                        Some(Scalar::Complex(Complex64::new(re, im)).into())
                    }
                    _ => None,
                }
            }
            _ => None,
        })
    }

    /// `None` unless `data` is a plain tensor.
    fn parameter(&mut self, data: Id, requires_grad: Id) -> Result<Option<Tensor>> {
        let Item::Leaf(Value::Tensor(data)) = self.item(data)? else { return Ok(None) };
        Ok(Some(
            self.cx
                .invoke_tensor(op!(parameter), args![data, self.pickle.is_true(requires_grad)])?,
        ))
    }

    fn storage(&mut self, reference: &Reference<'a>, dtype: DType) -> Result<Storage> {
        if let Some(storage) = self.loaded.get(&(reference.key, dtype)) {
            return Ok(storage.clone());
        }
        let storage = (self.storages)(reference.key, dtype, reference.byte_len() / dtype.size())?;
        self.loaded.insert((reference.key, dtype), storage.clone());
        Ok(storage)
    }

    /// `None` if tsr lacks its dtype.
    fn tensor(&mut self, arguments: &[Id], names_dtype: bool) -> Result<Option<Tensor>> {
        let (pickle, damaged) = (self.pickle, || invalid("its pickle describes a tensor wrongly"));
        let [storage, offset, shape, strides, ref rest @ ..] = *arguments else {
            return Err(damaged());
        };
        let reference = Reference::at(pickle, storage).ok_or_else(damaged)?;
        let layout = Layout {
            shape: pickle.counts(shape).ok_or_else(damaged)?,
            strides: pickle.counts(strides).ok_or_else(damaged)?,
            offset: pickle.count(offset).ok_or_else(damaged)?,
        };
        let named = rest.get(2).and_then(|&dtype| dtype_named(pickle.global(dtype)?));
        let Some(dtype) = (if names_dtype { named } else { reference.dtype() }) else {
            return Ok(None);
        };

        let mut storage = self.storage(&reference, dtype)?;
        // PyTorch conjugates and negates lazily, by a flag on the view.
        let flags = rest.get(2 + usize::from(names_dtype));
        let [conjugated, negated] =
            ["conj", "neg"].map(|flag| flags.is_some_and(|&flags| pickle.has_flag(flags, flag)));
        let is_own_flip = if dtype.is_complex() { !negated } else { dtype.is_float() && negated };
        if (conjugated || negated) && is_own_flip {
            storage = storage.flipped();
        } else if conjugated || negated {
            storage = with_signs_flipped(&storage, [negated, negated != conjugated])?;
        }
        let tensor = Tensor::from_storage(storage, layout, (self.place)(reference.location)?)?;
        if rest.first().is_some_and(|&requires_grad| pickle.is_true(requires_grad)) {
            self.cx.invoke(op!(requires_grad_), args![&tensor])?;
        }
        Ok(Some(tensor))
    }
}

fn dtype_named(global: &str) -> Option<DType> {
    DType::from_name(global.strip_prefix("torch.")?)
}

/// `flips` is for the real and the imaginary part.
fn with_signs_flipped(storage: &Storage, flips: [bool; 2]) -> Result<Storage> {
    let (dtype, mut bytes) = (storage.dtype(), storage.to_bytes()?);
    if dtype.is_integral() {
        return Err(crate::Error::Unsupported("lazily negated integers".to_owned()));
    }
    for element in bytes.chunks_mut(dtype.size()) {
        for (part, flip) in element.chunks_mut(dtype.to_real().size()).zip(flips) {
            part[part.len() - 1] ^= u8::from(flip) << 7;
        }
    }
    Ok(Storage::from_bytes(dtype, &bytes)?)
}

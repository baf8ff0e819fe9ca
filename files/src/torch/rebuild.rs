//! The allow-list: which of a pickle's calls stand for a value. All others become placeholders.

use std::collections::HashMap;

use tsr_engine::{
    Complex64, Context, DType, Device, Dims, Layout, Scalar, Storage, Tensor, Value, args,
};

use super::STORAGE_CLASSES;
use super::pickle::{Id, Kind, Node, Pickle};
use crate::{Item, Placement, Result, invalid};

const DEEPEST: usize = 200;
/// A pickle may refer to one list many times. It may grow by this much that way, in items and
/// characters, and by as much again for each of its nodes.
const MOST_REPEATS: usize = 1 << 20;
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
        budget: MOST_REPEATS + weights.sum::<usize>(),
    };
    builder.item(pickle.root)
}

fn weight(node: &Node) -> usize {
    match &node.kind {
        Kind::Str(text) | Kind::Global(text) => 1 + text.len(),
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
    /// So that a tensor that was saved twice is one tensor again.
    tensors: HashMap<Id, Tensor>,
    /// The nodes that are being built.
    open: Vec<Id>,
    budget: usize,
}

impl<'a> Builder<'a> {
    fn item(&mut self, id: Id) -> Result<Item> {
        let budget = self.budget.checked_sub(weight(&self.pickle.nodes[id]));
        self.budget = budget.ok_or_else(|| invalid("its pickle repeats itself beyond reason"))?;
        if self.open.len() == DEEPEST {
            return Err(invalid(format!("its pickle nests more than {DEEPEST} deep")));
        }
        if self.open.contains(&id) {
            return Ok(Item::bare("cycle"));
        }
        if let Some(tensor) = self.tensors.get(&id) {
            return Ok(tensor.into());
        }
        self.open.push(id);
        let item = self.build(&self.pickle.nodes[id])?;
        self.open.pop();
        self.tensors.extend(item.as_tensor().map(|tensor| (id, tensor.clone())));
        Ok(item)
    }

    fn items(&mut self, ids: &[Id]) -> Result<Vec<Item>> {
        ids.iter().map(|&id| self.item(id)).collect()
    }

    fn dict(&mut self, entries: &[Id]) -> Result<Item> {
        let entry = |&[key, value]: &[Id; 2]| Ok((self.item(key)?, self.item(value)?));
        entries.as_chunks().0.iter().map(entry).collect::<Result<_>>().map(Item::Dict)
    }

    fn build(&mut self, node: &'a Node) -> Result<Item> {
        Ok(match &node.kind {
            Kind::None => Item::Leaf(Value::None),
            Kind::Bool(flag) => (*flag).into(),
            Kind::Int(number) => {
                Scalar::integer(*number).map_or_else(|| Item::bare("int"), Item::from)
            }
            Kind::Float(number) => (*number).into(),
            Kind::Str(text) => text.as_str().into(),
            Kind::Tuple => Item::Tuple(self.items(&node.items)?),
            Kind::List => Item::List(self.items(&node.items)?),
            Kind::Dict => self.dict(&node.entries)?,
            Kind::Other(class) => Item::placeholder(class, Item::List(self.items(&node.items)?)),
            Kind::Global(name) => dtype_named(name).map_or_else(|| Item::bare(name), Item::from),
            Kind::Persistent(_) => Item::bare("torch.Storage"),
            &Kind::Call { callee, arguments } => {
                let name = self.pickle.global(callee).unwrap_or("object");
                match self.allowed(name, &self.pickle.nodes[arguments].items, node)? {
                    Some(item) => item,
                    None => Item::placeholder(name, self.state(node, arguments)?),
                }
            }
        })
    }

    /// The most telling of the ways in which an object can carry data.
    fn state(&mut self, node: &Node, arguments: Id) -> Result<Item> {
        match node.state {
            _ if !node.entries.is_empty() => self.dict(&node.entries),
            _ if !node.items.is_empty() => self.items(&node.items).map(Item::List),
            state => self.item(state.unwrap_or(arguments)),
        }
    }

    fn allowed(&mut self, callee: &str, arguments: &[Id], node: &Node) -> Result<Option<Item>> {
        let pickle = self.pickle;
        Ok(match (callee.trim_start_matches("torch._utils."), arguments) {
            ("collections.OrderedDict", []) => Some(self.dict(&node.entries)?),
            // As Python 2 wrote it.
            ("collections.OrderedDict", &[pairs]) => {
                let pairs = pickle.nodes[pairs]
                    .items
                    .iter()
                    .map(|&pair| pickle.nodes[pair].items.first_chunk::<2>());
                let pairs: Option<Vec<[Id; 2]>> = pairs.map(Option::<&_>::copied).collect();
                pairs.map(|pairs| self.dict(pairs.as_flattened())).transpose()?
            }
            ("_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_tensor_v3", _) => {
                self.tensor(arguments, callee.ends_with("v3"))?.map(Item::from)
            }
            (
                "_rebuild_parameter" | "_rebuild_parameter_with_state",
                &[data, requires_grad, ..],
            ) => {
                let data = self.item(data)?;
                let wrap =
                    |data| self.cx.call("parameter", args![data, pickle.is_true(requires_grad)]);
                data.as_tensor().map(wrap).transpose()?.map(Item::from)
            }
            // A plain tensor with attributes of its own.
            ("torch._tensor._rebuild_from_type_v2", &[function, class, inner, _])
                if pickle.global(class) == Some("torch.Tensor") =>
            {
                let function =
                    pickle.global(function).filter(|name| name.starts_with("torch._utils."));
                self.allowed(function.unwrap_or_default(), &pickle.nodes[inner].items, node)?
            }
            // From a device without storages, such as xla.
            ("_rebuild_device_tensor_from_cpu_tensor", &[data, ..]) => Some(self.item(data)?),
            ("torch.Size", &[sizes]) => self.counts(sizes).map(Item::from),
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

    fn counts(&self, id: Id) -> Option<Dims> {
        self.pickle.nodes[id].items.iter().map(|&item| self.pickle.count(item)).collect()
    }

    /// `None` if tsr lacks its dtype.
    fn tensor(&mut self, arguments: &[Id], names_dtype: bool) -> Result<Option<Tensor>> {
        let (pickle, damaged) = (self.pickle, || invalid("its pickle describes a tensor wrongly"));
        let [storage, offset, shape, strides, ref rest @ ..] = *arguments else {
            return Err(damaged());
        };
        let reference = Reference::at(pickle, storage).ok_or_else(damaged)?;
        let layout = Layout {
            shape: self.counts(shape).ok_or_else(damaged)?,
            strides: self.counts(strides).ok_or_else(damaged)?,
            offset: pickle.count(offset).ok_or_else(damaged)?,
        };
        let named = rest.get(2).and_then(|&dtype| dtype_named(pickle.global(dtype)?));
        let Some(dtype) = (if names_dtype { named } else { reference.dtype() }) else {
            return Ok(None);
        };

        let mut storage = match self.loaded.get(&(reference.key, dtype)) {
            Some(storage) => storage.clone(),
            None => (self.storages)(reference.key, dtype, reference.byte_len() / dtype.size())?,
        };
        self.loaded.insert((reference.key, dtype), storage.clone());
        // PyTorch conjugates and negates lazily, by a flag on the view.
        let flags = rest.get(2 + usize::from(names_dtype));
        let [conjugated, negated] =
            ["conj", "neg"].map(|flag| flags.is_some_and(|&flags| pickle.has_flag(flags, flag)));
        if conjugated || negated {
            storage = with_signs_flipped(&storage, [negated, negated != conjugated])?;
        }
        let tensor = Tensor::from_storage(storage, layout, (self.place)(reference.location)?)?;
        if rest.first().is_some_and(|&requires_grad| pickle.is_true(requires_grad)) {
            self.cx.call("requires_grad_", args![&tensor])?;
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

//! Matching Python arguments to an op's parameters.

use super::{Entry, real};
use crate::error::{bail, ensure, error};
use crate::{Args, Error, ErrorKind, Result, Scalar, Value};

/// One overload, written as in Python: `input: Tensor, *dims: Size, *, keepdim: bool = False`.
///
/// A starred parameter is a sequence whose items may also be given one by one. `**options`
/// stands for [`OPTIONS`]. [`Kind`] lists the types, and `int|Tensor` takes the first that fits.
/// An op with the form `Out` gets `out: Tensor = None` in each overload that names no `out` itself,
/// as one with several results does.
pub(crate) struct Signature {
    pub parameters: Vec<Parameter>,
    /// The place of each of the [`USUAL`] parameters that it has.
    usual: [Option<u8>; USUAL.len()],
    /// From this many parameters on, all have defaults.
    needed: usize,
    /// Up to this many, each takes one argument by position, in every form of the op.
    positional: usize,
}

/// The parameters that most calls are asked for.
const USUAL: [&str; 7] = ["input", "other", "alpha", "out", "inplace", "device", "requires_grad"];

/// What every op that makes a tensor from nothing takes.
const OPTIONS: &str = "dtype: dtype = None, device: device = None, \
    requires_grad: bool|None = False, layout: lacking = None, pin_memory: lacking = False";

pub(crate) struct Parameter {
    pub name: &'static str,
    text: &'static str,
    kinds: Vec<Kind>,
    default: Option<Literal>,
    takes_none: bool,
    /// Whether it is `out` or `inplace`, which only some forms of an op have.
    depends_on_form: bool,
    starred: bool,
    keyword_only: bool,
}

/// A default value.
#[derive(Clone, Copy)]
enum Literal {
    None,
    Number(Scalar),
    Str(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Tensor,
    Tensors,
    Number,
    Int,
    Float,
    Bool,
    Str,
    /// A sequence of integers.
    Size,
    /// One integer, or a sequence of them.
    Ints,
    /// One real number, or a sequence of them.
    Floats,
    DType,
    Device,
    Format,
    /// Numbers in nested sequences, which the op checks itself.
    ArrayLike,
    Any,
    /// PyTorch takes it, and tsr supports only the default.
    Lacking,
    /// Other overloads of the op take it, and this one does not.
    Never,
}

impl Signature {
    /// Panics on bad syntax. Signatures are constants, and a test parses them all.
    pub(crate) fn parse(text: &'static str, with_out: bool) -> Self {
        let parts = text.split(", ").filter(|part| !part.is_empty());
        let parts = parts.flat_map(|part| match part {
            "**options" => ["*"].into_iter().chain(OPTIONS.split(", ")).collect(),
            _ => vec![part],
        });
        let needs_out = with_out && !text.contains(", out: ");
        let out = if needs_out { &["*", "out: Tensor = None"][..] } else { &[] };
        let (mut parameters, mut keyword_only) = (Vec::new(), false);
        for part in parts.chain(out.iter().copied()) {
            if part != "*" {
                parameters.push(Parameter::parse(part, keyword_only));
            }
            keyword_only |= part.starts_with('*');
        }
        Self::of(parameters)
    }

    fn of(parameters: Vec<Parameter>) -> Self {
        let place = |name| parameters.iter().position(|it| it.name == name).map(|nth| nth as u8);
        let needed = parameters.iter().rposition(|it| it.default.is_none() || it.starred);
        let is_plain = |it: &&Parameter| !(it.keyword_only || it.starred || it.depends_on_form);
        Self {
            usual: USUAL.map(place),
            needed: needed.map_or(0, |last| last + 1),
            positional: parameters.iter().take_while(is_plain).count(),
            parameters,
        }
    }

    /// Which of its parameters has this name.
    // Inlined, the names are compared as constants.
    #[inline(always)]
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        for (usual, place) in USUAL.iter().zip(&self.usual) {
            if name == *usual {
                return place.map(usize::from);
            }
        }
        self.parameters.iter().position(|parameter| parameter.name == name)
    }

    /// Whether `entry` has this parameter. A function takes `inplace` or `out`, and never both.
    fn has(&self, parameter: &Parameter, entry: Entry) -> bool {
        let takes_inplace =
            || entry.namespace.takes_inplace() && self.position("inplace").is_some();
        match parameter.name {
            _ if !parameter.depends_on_form => true,
            "out" => !entry.is_method() && !entry.is_in_place() && !takes_inplace(),
            _ => !entry.is_in_place() && takes_inplace(),
        }
    }

    /// The parameters that a caller of `entry` can use.
    pub(super) fn offered(&self, entry: Entry) -> impl Iterator<Item = &Parameter> {
        let usable = move |parameter: &&Parameter| {
            !matches!(parameter.kinds[..], [Kind::Lacking | Kind::Never])
                && self.has(parameter, entry)
        };
        self.parameters.iter().skip(entry.is_method().into()).filter(usable)
    }

    pub(super) fn takes_array_like(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.kinds == [Kind::ArrayLike])
    }

    pub(super) fn show(&self, entry: Entry) -> String {
        let (mut parts, mut starred) = (Vec::new(), false);
        for parameter in self.offered(entry) {
            if parameter.keyword_only && !starred {
                parts.push("*");
            }
            starred |= parameter.keyword_only || parameter.starred;
            parts.push(parameter.text);
        }
        parts.join(", ")
    }

    /// A call with a value for some of the parameters, given by position for as long as it can be.
    pub(super) fn arguments(&self, values: Vec<Option<Value>>) -> Args {
        let mut args = Args::default();
        for (nth, (parameter, value)) in self.parameters.iter().zip(values).enumerate() {
            let Some(value) = value else { continue };
            if nth == args.positional.len() && !parameter.keyword_only {
                args.positional.push(value);
            } else {
                args.keywords.push((parameter.name.to_owned(), value));
            }
        }
        args
    }

    /// The first overload of `entry` that fits, and the value of each of its parameters.
    pub(crate) fn bind(entry: Entry, args: &Args) -> Result<(&'static Self, Vec<Value>)> {
        let mut problems = Vec::new();
        for signature in entry.overloads() {
            match signature.values(entry, args) {
                Ok(values) => return Ok((signature, values)),
                Err(problem) if problem.kind() == ErrorKind::Type => problems.push(problem),
                Err(other) => return Err(other),
            }
        }
        Err(Self::refusal(entry, args, &problems))
    }

    /// `problems` has one for each overload.
    #[cold]
    fn refusal(entry: Entry, args: &Args, problems: &[Error]) -> Error {
        if real::takes(entry, args) {
            let is_lacking = |name: &&str| !entry.keywords().contains(name);
            return match args.keywords.iter().map(|(name, _)| name.as_str()).find(is_lacking) {
                Some(name) => error!(Unsupported, "the argument `{name}` of {entry}()"),
                None => error!(Unsupported, "{entry}() with these arguments"),
            };
        }
        let forms: Vec<_> =
            entry.signatures().iter().map(|text| format!("{entry}({text})")).collect();
        let error = match problems {
            [problem] => error!(Type, "{entry}() {problem}"),
            _ => error!(Type, "no form of {entry}() takes these arguments"),
        };
        error.with_hint(forms.join("\n"))
    }

    pub(super) fn takes(&self, entry: Entry, args: &Args) -> bool {
        self.values(entry, args).is_ok()
    }

    /// Whether it would take `args`, whatever their types.
    pub(super) fn has_places_for(&self, entry: Entry, args: &Args) -> bool {
        let usable = self.parameters.iter().filter(|parameter| parameter.kinds != [Kind::Never]);
        let untyped = usable.map(|parameter| Parameter { kinds: vec![Kind::Any], ..*parameter });
        Self::of(untyped.collect()).takes(entry, args)
    }

    pub(super) fn is_typed(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.kinds != [Kind::Any])
    }

    /// Where the parameter `name` is given by position.
    #[cfg(test)]
    pub(super) fn place_of(&self, entry: Entry, name: &str) -> Option<usize> {
        self.parameters
            .iter()
            .filter(|it| self.has(it, entry))
            .position(|it| it.name == name && !it.keyword_only)
    }

    fn values(&self, entry: Entry, args: &Args) -> Result<Vec<Value>> {
        let fits = (self.needed..=self.positional).contains(&args.positional.len());
        if !fits || !args.keywords.is_empty() {
            return self.values_by_name(entry, args);
        }
        let mut values = Vec::with_capacity(self.parameters.len());
        for (parameter, value) in self.parameters.iter().zip(&args.positional) {
            values.push(parameter.accept(value)?);
        }
        for parameter in &self.parameters[values.len()..] {
            if let Some(default) = parameter.default_value() {
                values.push(default);
            }
        }
        Ok(values)
    }

    /// For a call that has keywords, spreads a sequence, or does not fit.
    fn values_by_name(&self, entry: Entry, args: &Args) -> Result<Vec<Value>> {
        let named = |name: &str| {
            let mut parameters =
                self.parameters.iter().filter(|parameter| self.has(parameter, entry));
            let exact = parameters.clone().find(|parameter| parameter.name == name);
            exact.or_else(|| parameters.find(|it| it.answers_to(name))).map(|it| it.name)
        };
        if let Some((name, _)) = args.keywords.iter().find(|(name, _)| named(name).is_none()) {
            bail!(Type, "has no parameter `{name}`");
        }
        let mut rest = &args.positional[..];
        let mut values = Vec::with_capacity(self.parameters.len());
        for (nth, parameter) in self.parameters.iter().enumerate() {
            let name = parameter.name;
            // One parameter may be given under two of its names.
            let mut keywords = args.keywords.iter().filter(|(given, _)| named(given) == Some(name));
            let keyword = keywords.next();
            ensure!(keywords.next().is_none(), Type, "got `{name}` twice");
            let spreads = parameter.starred && (nth == 0 || entry.is_method());
            let by_position = !parameter.keyword_only && self.has(parameter, entry);
            let (value, used) = match (rest.first().filter(|_| by_position), keyword) {
                (Some(_), Some(_)) => bail!(Type, "got `{name}` twice"),
                (Some(first), None) if spreads && parameter.takes_item(first) => {
                    (parameter.accept_items(rest)?, rest.len())
                }
                (Some(value), None) => (parameter.accept(value)?, 1),
                (None, Some((_, value))) => (parameter.accept(value)?, 0),
                (None, None) if spreads && parameter.may_be_empty() => (Value::List(Vec::new()), 0),
                (None, None) => {
                    (parameter.default_value().ok_or_else(|| error!(Type, "needs `{name}`"))?, 0)
                }
            };
            values.push(value);
            rest = &rest[used..];
        }
        ensure!(
            rest.is_empty(),
            Type,
            "got {} more positional arguments than it takes",
            rest.len()
        );
        Ok(values)
    }
}

impl Parameter {
    fn parse(text: &'static str, keyword_only: bool) -> Self {
        let (head, default) =
            text.split_once(" = ").map_or((text, None), |(head, default)| (head, Some(default)));
        let (name, kind) = head.split_once(": ").unwrap_or((head, "any"));
        let takes_none = default == Some("None") || kind.ends_with("|None");
        let kinds = kind.trim_end_matches("|None").split('|').map(Kind::parse).collect();
        let starred = name.starts_with('*');
        Self {
            name: name.trim_start_matches('*'),
            text,
            kinds,
            default: default.map(Literal::parse),
            takes_none,
            depends_on_form: matches!(name, "out" | "inplace"),
            starred,
            keyword_only,
        }
    }

    /// As `*args` in Python. Sizes that are given one by one need at least one.
    fn may_be_empty(&self) -> bool {
        matches!(self.kinds[..], [Kind::Tensors | Kind::Any])
    }

    /// Whether `value` is one item of this sequence, and not the whole.
    fn takes_item(&self, value: &Value) -> bool {
        match self.kinds[..] {
            [Kind::Tensors] => value.as_tensor().is_some(),
            [Kind::Any] => true,
            _ => size(value).is_some(),
        }
    }

    /// PyTorch also takes NumPy's names for some parameters.
    fn answers_to(&self, name: &str) -> bool {
        name == self.name
            || matches!(
                (name, self.name),
                ("axis", "dim")
                    | ("keepdims", "keepdim")
                    | ("self" | "a" | "A" | "x" | "x1", "input")
                    | ("x2", "other")
            )
    }

    pub(crate) fn default_value(&self) -> Option<Value> {
        Some(match self.default? {
            Literal::None => Value::None,
            Literal::Number(number) => number.into(),
            Literal::Str(text) => text.into(),
        })
    }

    /// Takes the items of a sequence, which were given one by one.
    fn accept_items(&self, items: &[Value]) -> Result<Value> {
        match self.kinds[..] {
            [Kind::Size] if let Some(sizes) = list_of(items, size) => Ok(sizes),
            _ => self.accept(&Value::List(items.to_vec())),
        }
    }

    /// Most arguments are tensors and whole numbers, which need no conversion.
    #[inline(always)]
    pub(crate) fn accept(&self, value: &Value) -> Result<Value> {
        match (value, self.kinds.first()) {
            (Value::Tensor(tensor), Some(Kind::Tensor)) => Ok(tensor.into()),
            (&Value::Scalar(int @ Scalar::Int(_)), Some(Kind::Int | Kind::Any)) => Ok(int.into()),
            _ => self.convert(value),
        }
    }

    fn convert(&self, value: &Value) -> Result<Value> {
        if self.takes_none && matches!(value, Value::None) {
            return Ok(Value::None);
        }
        for kind in &self.kinds {
            if let Some(accepted) = kind.accept(self.name, value)? {
                return Ok(accepted);
            }
        }
        bail!(Type, "cannot take {} for `{}`", value.type_name(), self.text)
    }
}

impl Literal {
    fn parse(text: &'static str) -> Self {
        match (text, text.parse(), text.parse()) {
            ("None", ..) => Self::None,
            ("True" | "False", ..) => Self::Number(Scalar::Bool(text == "True")),
            (_, Ok(int), _) => Self::Number(Scalar::Int(int)),
            (_, _, Ok(float)) => Self::Number(Scalar::Float(float)),
            _ => Self::Str(text.trim_matches('\'')),
        }
    }
}

impl Kind {
    fn parse(name: &str) -> Self {
        match name {
            "Tensor" => Self::Tensor,
            "Tensors" => Self::Tensors,
            "number" => Self::Number,
            "int" => Self::Int,
            "float" => Self::Float,
            "bool" => Self::Bool,
            "str" => Self::Str,
            "Size" => Self::Size,
            "ints" => Self::Ints,
            "floats" => Self::Floats,
            "dtype" => Self::DType,
            "device" => Self::Device,
            "memory_format" => Self::Format,
            "array_like" => Self::ArrayLike,
            "any" => Self::Any,
            "lacking" => Self::Lacking,
            "never" => Self::Never,
            _ => panic!("`{name}` is no type of a parameter"),
        }
    }

    /// `value` as a plan reads it, if it is of this kind.
    fn accept(self, parameter: &str, value: &Value) -> Result<Option<Value>> {
        let each = |read: fn(&Value) -> Option<Value>| list_of(&value.items()?, read);
        Ok(match (self, value) {
            (Self::Any | Self::ArrayLike, _)
            | (Self::Tensor, Value::Tensor(_))
            | (Self::Bool, Value::Scalar(Scalar::Bool(_)))
            | (Self::Str, Value::Str(_))
            | (Self::DType, Value::DType(_))
            | (Self::Device, Value::Device(_))
            | (Self::Format, Value::MemoryFormat(_)) => Some(value.clone()),
            (Self::Lacking, Value::Scalar(Scalar::Bool(false))) => Some(Value::None),
            (Self::Lacking, _) => bail!(Unsupported, "the argument `{parameter}`"),
            (Self::Number, Value::HugeInt(int)) if (0.0..=u64::MAX as f64).contains(int) => {
                bail!(Unsupported, "an operand of 2**63 or more")
            }
            (Self::Number, Value::HugeInt(_)) => {
                bail!(Overflow, "`{parameter}` is an integer beyond 64 bits")
            }
            (Self::Tensors, _) => each(|item| item.as_tensor().map(Value::from)),
            (Self::Number, _) => number(value).map(Value::Scalar),
            (Self::Float, _) => real(value),
            (Self::Floats, _) => real(value).or_else(|| each(real)),
            (Self::Int, _) => integer(value),
            (Self::Ints, _) => integer(value).or_else(|| each(integer)),
            (Self::Size, _) => each(size),
            (Self::Device, Value::Str(name)) => Some(Value::Device(name.parse()?)),
            (Self::Device, Value::Scalar(Scalar::Int(index))) => {
                Some(Value::Device(format!("cuda:{index}").parse()?))
            }
            _ => None,
        })
    }
}

/// What `read` makes of each item, if it takes them all.
fn list_of(items: &[Value], read: impl Fn(&Value) -> Option<Value>) -> Option<Value> {
    let mut list = Vec::with_capacity(items.len());
    for item in items {
        list.push(read(item)?);
    }
    Some(Value::List(list))
}

/// A number, for which a 0-dim tensor may stand, unless its gradient would be lost.
fn number(value: &Value) -> Option<Scalar> {
    match value {
        Value::Tensor(tensor) if tensor.rank() == 0 && !tensor.requires_grad() => {
            tensor.values().next()
        }
        _ => value.as_scalar(),
    }
}

fn real(value: &Value) -> Option<Value> {
    number(value).filter(|number| !matches!(number, Scalar::Complex(_))).map(Value::Scalar)
}

fn integer(value: &Value) -> Option<Value> {
    number(value).filter(|number| matches!(number, Scalar::Int(_))).map(Value::Scalar)
}

/// Among sizes, a tensor of one integer may have dims.
fn size(value: &Value) -> Option<Value> {
    match value {
        Value::Tensor(tensor) if tensor.numel() == 1 => integer(&tensor.values().next().into()),
        _ => integer(value),
    }
}

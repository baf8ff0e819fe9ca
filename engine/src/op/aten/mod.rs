//! ATen overloads such as `aten.add.Tensor`, and the calls of tsr's ops that they stand for.

mod schema;
mod translation;

use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;
use schema::Schema;

use super::{Entry, Op};
use crate::error::error;
use crate::{Args, Error, Result, Value, ops};

/// One overload of an op of ATen, whether tsr has it or not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Overload(Schema);

/// The record that declares each overload.
static RECORDS: LazyLock<HashMap<&str, &Op>> = LazyLock::new(|| {
    ops::all().flat_map(|op| op.aten.split_whitespace().map(move |name| (name, op))).collect()
});

impl Overload {
    /// By the name that PyTorch prints for it, such as `aten.add.Tensor` or `aten.relu.default`.
    /// `None` if PyTorch has no such overload.
    pub fn find(name: &str) -> Option<Self> {
        let (op, overload) = name.strip_prefix("aten.")?.split_once('.')?;
        Self::of_op(op).find(|found| found.name() == overload)
    }

    /// The overloads of an op such as `add_`. There are none if PyTorch has no such op.
    pub fn of_op(op: &str) -> impl Iterator<Item = Self> + use<> {
        Schema::of_op(op).iter().copied().map(Self)
    }

    /// The overload that PyTorch picks when `op` is called without naming one.
    pub fn choose(op: &str, args: &Args) -> Result<Self> {
        if let Some(fitting) = Self::of_op(op).find(|overload| overload.0.bind(args).is_ok()) {
            return Ok(fitting);
        }
        let schemas = Schema::of_op(op).iter().filter(|schema| !schema.has_flag("script"));
        let declarations = Vec::from_iter(schemas.map(|schema| schema.declaration()));
        if declarations.is_empty() {
            return Err(error!(Unsupported, "the op `aten.{op}`"));
        }
        let error = error!(Runtime, "no overload of aten.{op} takes these arguments");
        Err(error.with_hint(declarations.join("\n")))
    }

    /// Its name within its op, such as `Tensor` or `default`.
    pub fn name(self) -> &'static str {
        self.0.overload()
    }

    /// The op of tsr's that implements it, in the form that it stands for.
    pub fn entry(self) -> Option<Entry> {
        let op = self.0.op();
        // Python's augmented assignments have ATen ops too, such as `__iand__`.
        let is_in_place =
            if op.ends_with("__") { op.starts_with("__i") } else { op.ends_with('_') };
        let forms = Entry::of(RECORDS.get(self.0.name())?);
        // Only functions take `out`.
        forms.filter(|entry| entry.is_in_place() == is_in_place).min_by_key(|entry| {
            entry.is_method() == self.0.parameters().iter().any(|it| it.is_out())
        })
    }

    /// Checks `args` as PyTorch does, and gives the same call as [`Context::invoke`] takes it.
    ///
    /// [`Context::invoke`]: crate::Context::invoke
    pub fn translate(self, args: &Args) -> Result<(Entry, Args)> {
        let with_declaration = |error: Error| error.with_hint(self.0.declaration());
        let bound = self.0.bind(args).map_err(with_declaration)?;
        let entry = self.entry().ok_or_else(|| error!(Unsupported, "the op `{self}`"))?;
        let args = translation::arguments(entry, &bound)
            .ok_or_else(|| error!(Unsupported, "`{self}` with these arguments"))?;
        Ok((entry, args))
    }

    /// What it returns, given the result of the call from [`Self::translate`].
    pub fn returned(self, result: Value) -> Value {
        match result.items() {
            _ if self.0.gives_nothing() => Value::None,
            Some(items) if self.0.gives_list() => Value::List(items),
            Some(items) => Value::Tuple(items),
            None if self.0.gives_list() => Value::List(vec![result]),
            None => result,
        }
    }
}

impl fmt::Display for Overload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "aten.{}.{}", self.0.op(), self.name())
    }
}

impl fmt::Debug for Overload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests;

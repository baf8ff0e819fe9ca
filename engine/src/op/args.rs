//! The arguments of a call, as the caller gives them.

use crate::{Tensor, Value};

/// The arguments of a call. A method's receiver comes first.
#[derive(Clone, Debug, Default)]
pub struct Args {
    /// Matched to the parameters in order.
    pub positional: Vec<Value>,
    /// Each with the name of its parameter.
    pub keywords: Vec<(String, Value)>,
}

impl Args {
    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.positional.iter_mut().chain(self.keywords.iter_mut().map(|(_, value)| value))
    }

    /// The tensors within, in order.
    pub(crate) fn tensors(&self) -> Vec<&Tensor> {
        let mut tensors = Vec::new();
        self.values().for_each(|value| value.each_tensor(&mut |tensor| tensors.push(tensor)));
        tensors
    }

    /// See [`Value::map`].
    pub(crate) fn map(&self, change: &mut impl FnMut(&Value) -> Option<Value>) -> Self {
        let positional = self.positional.iter().map(|value| value.map(change)).collect();
        let keywords = self.keywords.iter().map(|(name, value)| (name.clone(), value.map(change)));
        Self { positional, keywords: keywords.collect() }
    }
}

/// Builds [`Args`]: `args![&x, 0; keepdim = true]`.
#[macro_export]
macro_rules! args {
    ($($positional:expr),* $(; $($name:ident = $value:expr),+)?) => {
        $crate::Args {
            positional: vec![$($crate::Value::from($positional)),*],
            keywords: vec![$($((stringify!($name).to_owned(), $crate::Value::from($value))),+)?],
        }
    };
}

//! Takes the number, the pairs or the tensor that a value stands for.

use tsr_engine::{Tensor, op};

use super::{Interpreter, too_large};
use crate::error::{Result, raise};
use crate::value::Value;

impl Interpreter {
    /// The entries of a dict, or the items of an iterable of pairs.
    pub(crate) fn pairs(&mut self, source: &Value) -> Result<Vec<(Value, Value)>> {
        if let Value::Dict(dict) = source {
            return Ok(dict.borrow().entries().cloned().collect());
        }
        let mut pairs = Vec::new();
        for item in self.collect(source)? {
            match <[Value; 2]>::try_from(self.collect(&item)?) {
                Ok(pair) => pairs.push(pair.into()),
                Err(_) => raise!(ValueError, "an entry must be a pair"),
            }
        }
        Ok(pairs)
    }

    /// The element of a one-element tensor or array, or the number that an instance stands for.
    /// Other values stay as they are.
    pub(crate) fn number(&mut self, value: &Value) -> Result<Value> {
        match value {
            Value::Tensor(tensor) if tensor.numel() == 1 => self.op(op!(item), [value.clone()]),
            Value::Tensor(tensor) => {
                raise!(ValueError, "a tensor of {} elements is not one number", tensor.numel())
            }
            Value::Instance(_) => {
                let methods = ["__number__", "__float__", "__index__", "__int__"];
                let method = methods.into_iter().find_map(|name| value.instance_method(name));
                method.map_or_else(|| Ok(value.clone()), |method| self.call(&method, []))
            }
            _ => Ok(value.clone()),
        }
    }

    /// This is like [`Self::number`], but a complex tensor counts as real if its imaginary part is
    /// zero.
    pub(crate) fn real_number(&mut self, value: &Value) -> Result<Value> {
        match (value, self.number(value)?) {
            (Value::Tensor(_), Value::Complex(number)) if number.im == 0.0 => Ok(number.re.into()),
            (Value::Tensor(_), Value::Complex(_)) => {
                raise!(RuntimeError, "the tensor has an imaginary part, so it is no real number")
            }
            (_, number) => Ok(number),
        }
    }

    pub(crate) fn float(&mut self, value: &Value) -> Result<f64> {
        self.real_number(value)?.as_float().ok_or_else(|| value.is_not("a real number"))
    }

    /// Returns a tensor to look at, as the column that is running sees it.
    pub(crate) fn tensor(&mut self, value: &Value) -> Result<Tensor> {
        self.engine.fetch(value.tensor()?)?;
        value.tensor().cloned()
    }
}

pub(crate) fn float_to_int(float: f64) -> Result<Value> {
    match float {
        _ if float.is_nan() => raise!(ValueError, "NaN is not an integer"),
        _ if float.is_infinite() => raise!(OverflowError, "infinity is not an integer"),
        _ if float.abs() >= i128::MAX as f64 => Err(too_large()),
        _ => Ok(Value::Int(float as i128)),
    }
}

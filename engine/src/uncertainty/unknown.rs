//! Elements for which a model has no value: a float that no integer holds, and a division by zero.
//!
//! Outside a comparison they are an error. A column goes on with a stand-in for each.

use tsr_kernels::{ByZero, Fault, FloatToInt, Function, Kernel};

use super::elements::Wide;
use crate::op::Launched;
use crate::tensor::Array;
use crate::{Category, Result, Scalar};

/// A kernel's unknown results, and a way to run it without them.
pub(super) struct Unknowns {
    pub fault: Fault,
    /// The number of each, and the value that the first run gives it.
    pub stand_ins: Vec<(usize, Scalar)>,
    pub kernel: Kernel,
    pub inputs: Vec<Array>,
}

impl Unknowns {
    pub(super) fn of(launched: &Launched) -> Result<Option<Self>> {
        const TO_ZERO: ByZero = ByZero::BySign { negative: 0, zero: 0, positive: 0 };
        match *launched.kernel {
            Kernel::Copy(rule) => Self::of_cast(launched, rule),
            Kernel::Map { function: Function::Quotient(rounding, ByZero::Fault), .. } => {
                Ok(Self::of_division(launched, Function::Quotient(rounding, TO_ZERO)))
            }
            Kernel::Map { function: Function::Remainder(rounding, ByZero::Fault), .. } => {
                Ok(Self::of_division(launched, Function::Remainder(rounding, TO_ZERO)))
            }
            _ => Ok(None),
        }
    }

    /// The stand-ins are the CPU's results, so that they show as no difference.
    fn of_cast(launched: &Launched, rule: FloatToInt) -> Result<Option<Self>> {
        let (from, to) = (launched.inputs[0].dtype(), launched.output.dtype());
        if rule == FloatToInt::X86 || !from.is_float() || to.category() != Category::Integer {
            return Ok(None);
        }
        let input = &launched.inputs[0];
        let (mut fault, mut stand_ins) = (None, Vec::new());
        for (nth, &value) in Wide::of(input, launched.interrupt)?.numbers().iter().enumerate() {
            if let Err(found) = rule.truncate(value, from, to) {
                fault.get_or_insert(found);
                stand_ins.push((nth, Scalar::Float(value).cast(to)));
            }
        }
        let Some(fault) = fault else { return Ok(None) };
        let fitting = Array { storage: input.storage.duplicate(), layout: input.layout.clone() };
        fitting.set(&Vec::from_iter(stand_ins.iter().map(|&(nth, _)| (nth, Scalar::Int(0)))))?;
        Ok(Some(Self { fault, stand_ins, kernel: Kernel::Copy(rule), inputs: vec![fitting] }))
    }

    fn of_division(launched: &Launched, function: Function) -> Option<Self> {
        if !launched.dtype.is_integral() {
            return None;
        }
        let zeros = launched.inputs[1].values().enumerate().filter(|(_, it)| !it.is_nonzero());
        let stand_ins = Vec::from_iter(zeros.map(|(nth, _)| (nth, Scalar::Int(0))));
        (!stand_ins.is_empty()).then(|| Self {
            fault: Fault::DivisionByZero,
            stand_ins,
            kernel: Kernel::Map { function, flush_subnormals: false },
            inputs: launched.inputs.to_vec(),
        })
    }
}

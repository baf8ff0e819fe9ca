//! Values on their way to a Rust function, and back.

use std::fs;
use std::path::Path;

use tsr_engine::{DType, Device, Layout, Mark, MarkKind, Storage, Tensor};

use super::cell::Code;
use super::helper::{broken, out_of_turn};
use super::protocol::{Argument, Element, Output, Returned};
use crate::error::Result;
use crate::value::Value;

/// Describes the `nth` argument, and leaves its elements in `folder`.
pub(super) fn send(folder: &Path, nth: usize, value: &Value) -> Result<Argument> {
    Ok(match value {
        Value::Bool(value) => Argument::Bool(*value),
        Value::Int(value) => Argument::Int(*value),
        Value::Float(value) => Argument::Float(value.to_bits()),
        Value::Tensor(tensor) => {
            let storage = tensor.storage();
            let file = folder.join(format!("argument-{nth}"));
            fs::write(&file, storage.to_bytes()?).map_err(broken)?;
            fs::write(file.with_extension("marks"), grades(&storage)).map_err(broken)?;
            let Layout { shape, strides, offset } = tensor.storage_layout();
            let (shape, strides) = (shape.to_vec(), strides.to_vec());
            Argument::Tensor { dtype: tensor.dtype().to_string(), shape, strides, offset }
        }
        _ => Argument::Other,
    })
}

fn grades(storage: &Storage) -> Vec<u8> {
    let grade = |position| match storage.mark(position).map(|mark| mark.kind) {
        None => 0,
        Some(MarkKind::Filled) => 1,
        Some(MarkKind::Garbage) => 2,
    };
    if storage.has_marks() { (0..storage.numel()).map(grade).collect() } else { Vec::new() }
}

/// The mark of whatever may have been computed from `element`.
pub(super) fn taint(arguments: &[Value], Element { argument, position }: Element) -> Result<Mark> {
    let storage = arguments.get(argument).ok_or_else(out_of_turn)?.tensor()?.storage();
    let mark = (position < storage.numel()).then(|| storage.mark(position)).flatten();
    Ok(mark.ok_or_else(out_of_turn)?.passed_on())
}

/// Turns the results of one call into tensors.
pub(super) struct Receiver<'a> {
    pub function: &'a str,
    pub code: &'a Code,
    pub folder: &'a Path,
    pub device: Device,
    /// The mark of every element that was written.
    pub taint: Option<Mark>,
}

impl Receiver<'_> {
    pub(super) fn value(&self, returned: &Returned) -> Result<Value> {
        match returned {
            Returned::Nothing => Ok(Value::None),
            Returned::Tensor(output) => self.tensor(output).map(Value::Tensor),
            Returned::Tuple(items) => {
                items.iter().map(|item| self.value(item)).collect::<Result<_>>().map(Value::tuple)
            }
        }
    }

    fn tensor(&self, output: &Output) -> Result<Tensor> {
        let dtype = DType::from_name(&output.dtype).ok_or_else(out_of_turn)?;
        let file = self.folder.join(format!("result-{}", output.number));
        let bytes = fs::read(&file).map_err(broken)?;
        let written = fs::read(file.with_extension("written")).map_err(broken)?;

        let allocation = output.allocated_at.and_then(|position| self.code.span_at(position));
        let place = allocation.map(|span| span.place());
        let unwritten = Mark::unwritten(self.function, place, written.len());
        let storage = Storage::from_marked_bytes(dtype, &bytes, |at| match written.get(at) {
            Some(1) => self.taint.as_ref(),
            _ => Some(&unwritten),
        })?;
        let (shape, strides) = (output.shape[..].into(), output.strides[..].into());
        Ok(Tensor::from_storage(storage, Layout { shape, strides, offset: 0 }, self.device)?)
    }
}

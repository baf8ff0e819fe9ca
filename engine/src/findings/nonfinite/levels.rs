//! An element's level is 0 if it is finite, 1 if it is infinite, and 2 if it is NaN. Levels go
//! through a kernel as marks do, and an output is new if its level is above all that it depends on.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use tsr_kernels::{Buffer, Domain, Executor, Function, Kernel};

use crate::findings::watcher::Before;
use crate::op::Launched;
use crate::tensor::Array;
use crate::{DType, Layout, Result, Storage};

pub(super) const INFINITE: u8 = 1;
pub(super) const NAN: u8 = 2;

pub(super) fn level_of(number: f64) -> u8 {
    u8::from(!number.is_finite()) + u8::from(number.is_nan())
}

/// Of the elements in row-major order.
pub(super) fn levels(array: &Array, interrupt: &AtomicBool) -> Result<Vec<u8>> {
    if array.dtype().is_integral() {
        return Ok(vec![0; array.layout.numel()]);
    }
    let test = |function| {
        let kernel = &Kernel::Map { function, flush_subnormals: false };
        let domain = Domain::Numbers(if array.dtype().is_complex() {
            DType::Complex128
        } else {
            DType::Float64
        });
        let inputs = std::slice::from_ref(array);
        Array::computed(
            (Executor::Cpu, kernel, domain),
            inputs,
            (DType::Bool, &array.layout.shape),
            interrupt,
        )?
        .storage
        .to_bytes()
    };
    let (finite, nan) = (test(Function::IsFinite)?, test(Function::IsNan)?);
    Ok(finite.iter().zip(nan).map(|(finite, nan)| 1 - finite + nan).collect())
}

/// The levels of an input, as an array of its shape. One that is gone was all finite.
fn level_array(launched: &Launched, input: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let Some(Array { storage, layout }) = input else {
        let storage = Storage::new(DType::UInt8, Buffer::zeroed(DType::UInt8, 1)?);
        return Ok(Array { storage, layout: Layout::constant(shape) });
    };
    let once = Array { storage: storage.clone(), layout: layout.without_repeats() };
    let layout =
        crate::layout::shape::broadcast_to(&Layout::contiguous(&once.layout.shape), shape)?;
    Ok(Array {
        storage: Storage::from_bytes(DType::UInt8, &levels(&once, launched.interrupt)?)?,
        layout,
    })
}

/// For each result, the greatest level of what it depends on.
pub(super) fn inherited_levels(launched: &Launched, before: &Before) -> Result<Vec<u8>> {
    let inputs = before.inputs.iter().zip(launched.inputs);
    let mut inputs =
        inputs.map(|(kept, input)| level_array(launched, kept.as_ref(), &input.layout.shape));
    let Some(met) = &before.met else {
        let job = (Executor::Cpu, launched.kernel, Domain::Flags);
        let shape = &launched.output.layout.shape;
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        return Array::computed(job, &inputs, (DType::UInt8, shape), launched.interrupt)?
            .storage
            .to_bytes();
    };
    let (cells, values) = (launched.scattered()?, inputs.next().transpose()?);
    let values = values.iter().flat_map(Array::values).map(|level| level.to_i64() as u8);
    let mut by_cell: HashMap<Option<usize>, u8> = HashMap::new();
    for ((&cell, value), start) in cells.iter().zip(values).zip(levels(met, launched.interrupt)?) {
        let known = by_cell.entry(cell).or_default();
        *known = value.max(start).max(*known);
    }
    Ok(cells.iter().map(|cell| by_cell[cell]).collect())
}

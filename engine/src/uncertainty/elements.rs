//! Reading and changing all elements of an array on the host, unseen by marks and findings.

use std::sync::atomic::AtomicBool;

use tsr_kernels::{Buffer, Domain, Executor, FloatToInt, Kernel};

use crate::layout::shape;
use crate::op::Launched;
use crate::tensor::Array;
use crate::{DType, Layout, Result, Storage};

const COPY: Kernel = Kernel::Copy(FloatToInt::X86);

/// The type that holds every number of `dtype`.
pub(super) fn widest(dtype: DType) -> DType {
    if dtype.is_complex() { DType::Complex128 } else { DType::Float64 }
}

/// A private, contiguous copy of an array in float64. A complex element is two numbers.
pub(super) struct Wide {
    buffer: Buffer,
    dtype: DType,
    layout: Layout,
}

impl Wide {
    pub(super) fn of(array: &Array, interrupt: &AtomicBool) -> Result<Self> {
        let dtype = widest(array.dtype());
        let inputs = std::slice::from_ref(array);
        Self::computed(&COPY, dtype, inputs, (dtype, &array.layout.shape), interrupt)
    }

    /// What `kernel` gives in `dtype`, if it computes in `domain`. Both are wide.
    pub(super) fn computed(
        kernel: &Kernel,
        domain: DType,
        inputs: &[Array],
        (dtype, shape): (DType, &[usize]),
        interrupt: &AtomicBool,
    ) -> Result<Self> {
        let job = (Executor::Cpu, kernel, Domain::Numbers(domain));
        let buffer = Array::compute(job, inputs, (dtype, shape), interrupt)?;
        Ok(Self { buffer, dtype, layout: Layout::contiguous(shape) })
    }

    /// What `kernel`, a variant of the launched one, gives for the same output in float64.
    pub(super) fn recomputed(
        launched: &Launched,
        kernel: &Kernel,
        inputs: &[Array],
    ) -> Result<Self> {
        let dtype = widest(launched.output.dtype());
        let buffer = launched.recompute((kernel, widest(launched.dtype)), inputs, dtype)?;
        Ok(Self { buffer, dtype, layout: Layout::contiguous(&launched.output.layout.shape) })
    }

    /// `array` with `change` applied to each number. Expanded dims stay expanded.
    pub(super) fn mapped(
        array: &Array,
        interrupt: &AtomicBool,
        change: impl Fn(f64) -> f64,
    ) -> Result<Array> {
        let distinct = Array { layout: array.layout.without_repeats(), ..array.clone() };
        let mut wide = Self::of(&distinct, interrupt)?;
        for number in wide.numbers_mut() {
            *number = change(*number);
        }
        let Array { storage, layout } = wide.into_array();
        Ok(Array { storage, layout: shape::broadcast_to(&layout, &array.layout.shape)? })
    }

    /// How many numbers an element has.
    pub(super) fn parts(&self) -> usize {
        self.dtype.size() / size_of::<f64>()
    }

    pub(super) fn numbers(&self) -> &[f64] {
        bytemuck::cast_slice(self.buffer.bytes())
    }

    pub(super) fn numbers_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(self.buffer.bytes_mut())
    }

    pub(super) fn into_array(self) -> Array {
        Array { storage: Storage::new(self.dtype, self.buffer), layout: self.layout }
    }

    /// Rounds the numbers into `target`, which has their shape.
    pub(super) fn store_in(self, target: &Array, interrupt: &AtomicBool) -> Result<()> {
        target.update(&COPY, self.dtype, &[self.into_array()], interrupt)
    }
}

/// Whether `test` holds for the real part of any element.
pub(super) fn any(array: &Array, test: impl Fn(f64) -> bool + Sync) -> Result<bool> {
    let distinct = Array { layout: array.layout.without_repeats(), ..array.clone() };
    let found = distinct.in_chunks(|numbers| numbers.iter().any(|&number| test(number)))?;
    Ok(found.contains(&true))
}

//! A view of a storage without a tensor, and kernels that run on it unobserved.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use tsr_kernels::{Buffer, Domain, Executor, Kernel, Operand, Target, cpu};

use crate::{DType, Layout, Result, Scalar, Storage, Tensor};

/// Elements that a kernel reads or writes.
#[derive(Clone)]
pub(crate) struct Array {
    pub storage: Storage,
    pub layout: Layout,
}

impl From<&Tensor> for Array {
    fn from(tensor: &Tensor) -> Self {
        Self { storage: tensor.storage(), layout: tensor.storage_layout() }
    }
}

impl Array {
    pub(crate) fn dtype(&self) -> DType {
        self.storage.dtype()
    }

    pub(crate) fn is_same_view(&self, other: &Self) -> bool {
        self.storage.reads_same(&other.storage) && self.layout == other.layout
    }

    /// The `nth` element in row-major order.
    pub(crate) fn nth(&self, nth: usize) -> Scalar {
        self.storage.get(self.layout.position(&self.layout.index_of(nth)))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Scalar> {
        self.layout.positions().map(|cell| self.storage.get(cell))
    }

    /// What `look` makes of each stretch of the elements' real parts.
    pub(crate) fn in_chunks<R: Send>(&self, look: impl Fn(&[f64]) -> R + Sync) -> Result<Vec<R>> {
        let data = self.storage.resolved_contents()?.data;
        let operand = Operand { buffer: Some(&data), dtype: self.dtype(), layout: &self.layout };
        let dtype = self.dtype();
        Ok(cpu::in_chunks(&[operand.on_host()?], |_, runs| look(&cpu::as_floats(dtype, runs[0]))))
    }

    /// The real parts of the elements, in row-major order.
    pub(crate) fn floats(&self) -> Result<Vec<f64>> {
        Ok(self.in_chunks(<[f64]>::to_vec)?.concat())
    }

    /// The first float of `source`, in the order of this one's memory, that has become zero here.
    pub(crate) fn first_vanished(&self, source: &Self) -> Result<Option<Scalar>> {
        let order = || self.layout.dims_by_stride().into_iter().rev();
        let [source, own] = [source, self]
            .map(|it| Self { storage: it.storage.clone(), layout: it.layout.select_dims(order()) });
        let nth = Self::on_host(&[&source, &own], |both| cpu::first_vanished(both[0], both[1]))?;
        Ok(nth.map(|nth| source.nth(nth)))
    }

    /// See [`cpu::may_be_less_finite`].
    pub(crate) fn may_be_less_finite(&self, operands: &[&Self]) -> Result<bool> {
        let arrays = [&[self], operands].concat();
        Self::on_host(&arrays, |arrays| cpu::may_be_less_finite(arrays[0], &arrays[1..]))
    }

    fn on_host<R>(arrays: &[&Self], look: impl FnOnce(&[cpu::Input]) -> R) -> Result<R> {
        let buffers = Vec::from_iter(arrays.iter().map(|array| array.storage.contents().data));
        let mut inputs = Vec::new();
        for (Self { storage, layout }, data) in arrays.iter().zip(&buffers) {
            inputs.push(Operand { buffer: Some(data), dtype: storage.dtype(), layout }.on_host()?);
        }
        Ok(look(&inputs))
    }

    /// See [`Executor::peak`]. Integers are all finite, and count as 0, as do absent elements.
    pub(crate) fn peak(&self, executor: Executor) -> Result<f64> {
        if self.dtype().is_integral() || !self.storage.has_data() {
            return Ok(0.0);
        }
        let data = self.storage.contents().data;
        Ok(executor.peak(Operand {
            buffer: Some(&data),
            dtype: self.dtype(),
            layout: &self.layout,
        })?)
    }

    /// The output of a kernel that no op has asked for: it carries no marks, and is not watched.
    pub(crate) fn computed(
        job: (Executor, &Kernel, Domain),
        inputs: &[Self],
        (dtype, shape): (DType, &[usize]),
        interrupt: &AtomicBool,
    ) -> Result<Self> {
        let buffer = Self::compute(job, inputs, (dtype, shape), interrupt)?;
        Ok(Self { storage: Storage::new(dtype, buffer), layout: Layout::contiguous(shape) })
    }

    /// The contiguous elements of [`Self::computed`].
    pub(crate) fn compute(
        job: (Executor, &Kernel, Domain),
        inputs: &[Self],
        (dtype, shape): (DType, &[usize]),
        interrupt: &AtomicBool,
    ) -> Result<Buffer> {
        let layout = &Layout::contiguous(shape);
        let mut buffer = job.0.zeroed(dtype, layout.numel())?;
        let target = Target { buffer: &mut buffer, dtype, layout };
        Self::run_unwatched(job, inputs, &mut [target], interrupt)?;
        Ok(buffer)
    }

    /// Runs a kernel that no op has asked for on these elements, and leaves their marks.
    pub(crate) fn update(
        &self,
        kernel: &Kernel,
        domain: DType,
        inputs: &[Self],
        interrupt: &AtomicBool,
    ) -> Result<()> {
        let job = (Executor::Cpu, kernel, Domain::Numbers(domain));
        self.change_buffer(|buffer| {
            let target = Target { buffer, dtype: self.dtype(), layout: &self.layout };
            Self::run_unwatched(job, inputs, &mut [target], interrupt)
        })
    }

    /// Gives some elements, by their row-major numbers, other values. Their marks stay.
    pub(crate) fn set(&self, values: &[(usize, Scalar)]) -> Result<()> {
        self.change_buffer(|buffer| {
            buffer.fetch()?;
            for &(nth, value) in values {
                let cell = self.layout.position(&self.layout.index_of(nth));
                buffer.fill_range(self.dtype(), cell..cell + 1, |_| value);
            }
            Ok(())
        })
    }

    fn change_buffer(&self, change: impl FnOnce(&mut Buffer) -> Result<()>) -> Result<()> {
        self.storage.update(|contents| {
            self.storage.apply_flip(contents)?;
            if Rc::strong_count(&contents.data) > 1 {
                contents.data = Rc::new(contents.data.try_clone()?);
            }
            let changed = change(Rc::get_mut(&mut contents.data).expect("it is not shared"));
            self.storage.apply_flip(contents).and(changed)
        })
    }

    pub(crate) fn run_unwatched(
        (executor, kernel, domain): (Executor, &Kernel, Domain),
        inputs: &[Self],
        targets: &mut [Target],
        interrupt: &AtomicBool,
    ) -> Result<()> {
        let held = inputs.iter().map(|input| Ok(input.storage.resolved_contents()?.data));
        let held = held.collect::<Result<Vec<_>>>()?;
        let operands = Vec::from_iter(inputs.iter().zip(&held).map(|(input, data)| Operand {
            buffer: Some(data),
            dtype: input.dtype(),
            layout: &input.layout,
        }));
        let mut run =
            |executor: Executor| executor.run(kernel, domain, &operands, targets, interrupt);
        match run(executor) {
            Err(_) if !matches!(executor, Executor::Cpu) => run(Executor::Cpu)?,
            ran => ran?,
        };
        Ok(())
    }
}

//! A kernel with its arrays, as those see it who only look on.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use tsr_kernels::{Buffer, Domain, Executor, Fault, Kernel, Operand, Target, cpu};

use crate::{DType, Layout, Result, Scalar, Storage, Tensor};

/// Elements that a kernel reads or writes.
#[derive(Clone)]
pub(crate) struct Array {
    pub storage: Storage,
    pub layout: Layout,
}

#[derive(Clone, Copy)]
pub(crate) struct Launched<'a> {
    pub kernel: &'a Kernel,
    pub executor: Executor,
    /// What it computes or accumulates in.
    pub dtype: DType,
    pub inputs: &'a [Array],
    /// Only the first can lie in a storage that was there before.
    pub outputs: &'a [Array],
    /// The one of the outputs that is being looked at. See [`Self::each_output`].
    pub output: &'a Array,
    pub interrupt: &'a AtomicBool,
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

    /// See [`Executor::peak`]. Integers are all finite, and count as 0.
    pub(crate) fn peak(&self, executor: Executor) -> Result<f64> {
        if self.dtype().is_integral() {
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

    fn run_unwatched(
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

impl Launched<'_> {
    /// The same launch, looking at each of its outputs in turn.
    pub(crate) fn each_output(&self) -> impl Iterator<Item = Self> {
        self.outputs.iter().map(|output| Self { output, ..*self })
    }

    /// Which of the outputs is being looked at.
    pub(crate) fn output_number(&self) -> usize {
        let is_current = |output: &Array| output.storage.is(&self.output.storage);
        self.outputs.iter().position(is_current).expect("it is one of the outputs")
    }

    /// The contiguous elements that `kernel`, a variant of this one, gives for this output in
    /// `dtype`. It runs on the host and unwatched, and computes in `domain`.
    pub(crate) fn recompute(
        &self,
        (kernel, domain): (&Kernel, DType),
        inputs: &[Array],
        dtype: DType,
    ) -> Result<Buffer> {
        let earlier = self.outputs[..self.output_number()].iter().map(|it| (it.dtype(), it));
        let mut arrays = Vec::new();
        for (dtype, output) in earlier.chain([(dtype, self.output)]) {
            let layout = Layout::contiguous(&output.layout.shape);
            arrays.push((Buffer::zeroed(dtype, layout.numel())?, dtype, layout));
        }
        let targets = arrays.iter_mut();
        let mut targets = Vec::from_iter(targets.map(|(buffer, dtype, layout)| Target {
            buffer,
            dtype: *dtype,
            layout,
        }));
        let job = (Executor::Cpu, kernel, Domain::Numbers(domain));
        Array::run_unwatched(job, inputs, &mut targets, self.interrupt)?;
        Ok(arrays.pop().expect("this output is the last").0)
    }

    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.executor, Executor::Cpu)
    }

    /// Makes sure that the host can read every array.
    pub(crate) fn fetch(&self) -> Result<()> {
        self.inputs.iter().chain([self.output]).try_for_each(|array| array.storage.fetch())
    }

    /// The cell to which a scatter sends each value. If an index is bad, there are none.
    pub(crate) fn scattered(&self) -> Result<Vec<Option<usize>>> {
        self.ask_scatter(|scatter| scatter.positions())
    }

    /// The numbers of the values that a scatter sends to the cell of its `nth`.
    pub(crate) fn scattered_with(&self, nth: usize) -> Result<Vec<usize>> {
        self.ask_scatter(|scatter| scatter.meeting(nth))
    }

    fn ask_scatter<T>(
        &self,
        ask: impl Fn(cpu::Scattering) -> Result<Vec<T>, Fault>,
    ) -> Result<Vec<T>> {
        let Kernel::Scatter { lookups, .. } = self.kernel else { return Ok(Vec::new()) };
        let held: Vec<_> = self.inputs[1..].iter().map(|index| index.storage.contents()).collect();
        let indices = self.inputs[1..].iter().zip(&held).map(|(index, contents)| {
            let (buffer, dtype) = (Some(&*contents.data), index.dtype());
            Operand { buffer, dtype, layout: &index.layout }.on_host()
        });
        let indices = &indices.collect::<Result<Vec<_>, _>>()?;
        let (region, cancel) = (&self.output.layout, self.interrupt);
        match ask(cpu::Scattering { lookups, region, indices, cancel }) {
            Err(Fault::IndexOutOfRange { .. }) => Ok(Vec::new()),
            answer => Ok(answer?),
        }
    }
}

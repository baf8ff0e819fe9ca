//! One run of a kernel, as the findings and the history see it.

use std::sync::atomic::AtomicBool;

use tsr_kernels::{Buffer, Domain, Executor, Fault, Kernel, Operand, Target, cpu};

use crate::tensor::Array;
use crate::{DType, Layout, Result};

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

    /// Whether the elements of all its arrays are here. If not, it runs on the marks alone.
    pub(crate) fn has_data(&self) -> bool {
        self.inputs.iter().chain(self.outputs).all(|array| array.storage.has_data())
    }

    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.executor, Executor::Cpu)
    }

    /// Makes sure that the host can read every array.
    pub(crate) fn fetch(&self) -> Result<()> {
        self.inputs.iter().chain([self.output]).try_for_each(|array| array.storage.fetch())
    }

    /// Whether input `nth` lies in the output's storage, and the kernel reads it from there.
    pub(crate) fn reads_from_output(&self, nth: usize) -> bool {
        self.inputs[nth].storage.reads_same(&self.output.storage)
            && self.kernel.can_read_its_output()
            && !self.kernel.controls(nth)
    }

    /// The number of each result, and its cell. A scatter has a result for each of its values.
    pub(crate) fn written_cells(&self) -> Result<Vec<(usize, usize)>> {
        if !matches!(self.kernel, Kernel::Scatter { .. }) {
            return Ok(self.output.layout.positions().enumerate().collect());
        }
        let cells = self.scattered()?.into_iter().enumerate();
        Ok(cells.filter_map(|(nth, cell)| Some((nth, cell?))).collect())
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

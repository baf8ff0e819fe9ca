//! Running a plan's kernels.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use smallvec::SmallVec;
use tsr_kernels::{Buffer, Domain, Executor, Fault, Function, Kernel, Target, Written};

use super::{Array, Launched, carry};
use crate::device::rules::BadIndex;
use crate::error::bail;
use crate::op::Call;
use crate::op::plan::{Compute, InputData, KernelInput};
use crate::ops::structure::bad_index_kind;
use crate::storage::Contents;
use crate::tensor::{State, check_extent};
use crate::{
    Context, DType, Error, ErrorKind, Layout, Remarks, Result, Storage, Tensor, dtypes, limits,
};

/// One input of a kernel, held for as long as it runs.
pub(super) struct Held<'a> {
    /// `None` if it lies in the output's storage, and is read from there.
    pub contents: Option<Contents>,
    pub dtype: DType,
    pub layout: &'a Layout,
}

impl Context {
    /// A new tensor that holds the result.
    pub(super) fn allocate(&mut self, call: &Call, compute: &Compute) -> Result<Tensor> {
        if compute.dtype.to_real() == DType::Float64 {
            call.verdict(|rules| &rules.float64)?;
        }
        let mut state =
            State::new(self.realize(call, compute)?, compute.layout.clone(), call.device)?;
        state.was_grown = call.entry.op.grows_result;
        Ok(Tensor::from_state(state))
    }

    fn realize(&mut self, call: &Call, compute: &Compute) -> Result<Storage> {
        check_extent(&compute.layout, compute.dtype)?;
        if let Some(numbers) =
            compute.only_draws().filter(|_| matches!(call.executor, Executor::Cpu))
        {
            return self.storage_of(call, numbers);
        }
        let len = compute.layout.end();
        let written = if compute.launches.is_empty() { 0 } else { len };
        let storage = Storage::to_be_written(call.executor, compute.dtype, written)?;
        self.grow(call, &storage, len, None)?;
        self.fill(call, compute, &storage, &compute.layout)?;
        Ok(storage)
    }

    /// Runs the launches, with `layout` of `storage` as the result.
    pub(super) fn fill(
        &mut self,
        call: &Call,
        compute: &Compute,
        storage: &Storage,
        layout: &Layout,
    ) -> Result<()> {
        for launch in &compute.launches {
            let mut inputs = SmallVec::<[_; 3]>::new();
            for input in &launch.inputs {
                inputs.push(Array {
                    storage: self.storage_of(call, input)?,
                    layout: input.layout.clone(),
                });
            }
            let layout = launch.region.as_ref().unwrap_or(layout).clone();
            let output = Array { storage: storage.clone(), layout };
            self.launch(call, &launch.kernel, launch.dtype, &inputs, &output)?;
            if launch.kernel.accumulates() && call.device.flushes(storage.dtype()) {
                let flush = Kernel::Map { function: Function::Maximum, flush_subnormals: true };
                let totals = [output.clone(), output.clone()];
                self.launch(call, &flush, dtypes::opmath(storage.dtype()), &totals, &output)?;
            }
        }
        Ok(())
    }

    fn storage_of(&mut self, call: &Call, operand: &KernelInput) -> Result<Storage> {
        let dtype = operand.dtype;
        let data = match &operand.source {
            InputData::Tensor(tensor) => return Ok(tensor.storage()),
            InputData::Temporary(compute) => return self.realize(call, compute),
            InputData::Values(values) => {
                self.watch_numbers(values, dtype);
                Buffer::from_fn(dtype, values.len(), |at| values[at])?
            }
            InputData::Random(distribution) => self.globals.generator.draw(
                *distribution,
                (dtype, operand.layout.numel()),
                &self.interrupt,
            )?,
        };
        Ok(Storage::new(dtype, data))
    }

    /// Runs one kernel, under the eyes of the history and the findings.
    pub(super) fn launch(
        &mut self,
        call: &Call,
        kernel: &Kernel,
        dtype: DType,
        inputs: &[Array],
        output: &Array,
    ) -> Result<()> {
        let dtypes = inputs.iter().map(Array::dtype).chain([dtype]);
        if let Some(stored) =
            dtypes.filter(|_| kernel.computes()).find(|dtype| dtype.is_storage_only())
        {
            bail!(Unsupported, "{} of {stored}, which it can only store and convert", call.entry);
        }
        inputs.iter().chain([output]).try_for_each(|array| limits::check_visit(&array.layout))?;
        let interrupt = &*Arc::clone(&self.interrupt);
        let launched =
            Launched { kernel, executor: call.executor, dtype, inputs, output, interrupt };
        self.outermost.iter_mut().try_for_each(|outer| outer.note(&launched))?;
        let before = self.watch_before(&launched)?;
        let written = if self.uncertainties().is_some() {
            self.run_uncertain(call, &launched)?
        } else {
            self.run(call, &launched)?
        };
        before.map_or(Ok(()), |before| self.watch_after(&launched, before, written))
    }

    /// Runs it on the elements, and then on the marks.
    pub(crate) fn run(&self, call: &Call, launched: &Launched) -> Result<Written> {
        let &Launched { kernel, dtype, inputs, output: Array { storage, layout }, .. } = launched;
        // Marks that are finer than the elements must be merged first, so they are read from a copy.
        let is_plain = !storage.is_flipped() && !storage.has_partial_marks();
        let mut held = SmallVec::<[Held; 3]>::new();
        for (nth, Array { storage: source, layout }) in inputs.iter().enumerate() {
            let in_output = is_plain
                && source.reads_same(storage)
                && kernel.can_read_its_output()
                && !kernel.controls(nth);
            let contents = (!in_output).then(|| source.resolved_contents()).transpose()?;
            held.push(Held { contents, dtype: source.dtype(), layout });
        }
        let runner = Runner { call, interrupt: &self.interrupt };
        let run = |target: &mut Contents| {
            let inputs: SmallVec<[_; 3]> = held.iter().map(Held::data).collect();
            carry::with_marks(runner, kernel, &held, (target, storage.dtype(), layout), |data| {
                let output = (data, storage.dtype(), layout);
                let outcome = runner.execute(kernel, Domain::Numbers(dtype), &inputs, output);
                if let Some(outer) = &self.outermost {
                    outer.note_outcome(launched, &outcome);
                }
                outcome
            })
        };
        storage.update(|target| {
            storage.apply_flip(target)?;
            let outcome = run(target).map_err(|fault| explain(call, &fault));
            storage.apply_flip(target).and(outcome)
        })
    }
}

impl Held<'_> {
    pub(super) fn data(&self) -> tsr_kernels::Operand<'_> {
        let buffer = self.contents.as_ref().map(|contents| &*contents.data);
        tsr_kernels::Operand { buffer, dtype: self.dtype, layout: self.layout }
    }
}

/// Hands the kernels of one call to its executor.
#[derive(Clone, Copy)]
pub(super) struct Runner<'a> {
    call: &'a Call,
    interrupt: &'a AtomicBool,
}

impl Runner<'_> {
    pub(super) fn executor(self) -> Executor {
        self.call.executor
    }

    /// For the short work that puts things in order after an interrupt.
    pub(super) fn uninterruptible(self) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self { interrupt: &NEVER, ..self }
    }

    /// What a GPU has no kernel for goes through the host, and is put on record.
    pub(super) fn execute(
        self,
        kernel: &Kernel,
        domain: Domain,
        inputs: &[tsr_kernels::Operand],
        (buffer, dtype, layout): (&mut Rc<Buffer>, DType, &Layout),
    ) -> Result<Written, Fault> {
        if Rc::strong_count(buffer) > 1 {
            *buffer = Rc::new(buffer.try_clone()?);
        }
        let buffer = Rc::get_mut(buffer).expect("a shared buffer was just copied");
        let target = &mut Target { buffer, dtype, layout };
        match self.executor().run(kernel, domain, inputs, target, self.interrupt) {
            Err(fault @ Fault::NoKernel(_)) => {
                self.call.remark(Remarks::ON_HOST, format!("{}: {fault}", self.call.entry));
                Executor::Cpu.run(kernel, domain, inputs, target, self.interrupt)
            }
            other => other,
        }
    }
}

/// What the device makes of elements that a kernel could not handle.
fn explain(call: &Call, fault: &Fault) -> Error {
    let (device, rules) = (call.device, call.device.rules());
    match (fault, rules.bad_index.value) {
        (Fault::DivisionByZero | Fault::DoesNotFit { .. }, _) if !device.has_host_rules() => {
            device.unknown(&format!("what happens when {fault}"))
        }
        (Fault::IndexOutOfRange { .. }, None) => {
            device.unknown(&format!("what happens when {fault}"))
        }
        (Fault::IndexOutOfRange { .. }, Some(BadIndex::Fatal)) => {
            let refusal = device.refusal(ErrorKind::Runtime, &rules.bad_index.citation);
            Error::new(ErrorKind::Runtime, format!("{fault}; {refusal}"))
        }
        (Fault::IndexOutOfRange { .. }, _) => Error::new(bad_index_kind(call), fault.to_string()),
        _ => fault.clone().into(),
    }
}

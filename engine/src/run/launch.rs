//! Running a plan's kernels.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use smallvec::SmallVec;
use tsr_kernels::{Buffer, Domain, Executor, Fault, Function, Kernel, Target, Written};

use super::carry;
use crate::device::rules::BadIndex;
use crate::error::bail;
use crate::op::plan::{Compute, InputData, KernelInput};
use crate::op::{ActiveOp, Call, Launched};
use crate::tensor::storage::Contents;
use crate::tensor::{Array, State, Version, check_extent};
use crate::uncertainty::Caller;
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
        check_float64(call, compute.dtype)?;
        new_tensor(call, self.realize(call, compute)?, &compute.layout)
    }

    /// New tensors that hold the result and the extra results.
    pub(super) fn allocate_all(&mut self, call: &Call, compute: &Compute) -> Result<Vec<Tensor>> {
        let extra = compute.extra_results.iter().map(|(dtype, layout)| (*dtype, layout));
        let mut results = Vec::new();
        for (dtype, layout) in [(compute.dtype, &compute.layout)].into_iter().chain(extra) {
            check_float64(call, dtype)?;
            check_extent(layout, dtype)?;
            let storage = room(call, dtype, layout.end())?;
            results.push(Array { storage, layout: layout.clone() });
        }
        self.fill(call, compute, (&results[0].storage, &compute.layout), &results[1..])?;
        results.into_iter().map(|it| new_tensor(call, it.storage, &it.layout)).collect()
    }

    fn realize(&mut self, call: &Call, compute: &Compute) -> Result<Storage> {
        check_extent(&compute.layout, compute.dtype)?;
        if let Some(numbers) = compute
            .only_draws()
            .filter(|_| matches!(call.executor, Executor::Cpu) && !call.device.is_meta())
        {
            return self.storage_of(call, numbers);
        }
        let len = compute.layout.end();
        if compute.launches.is_empty() {
            let storage = room(call, compute.dtype, 0)?;
            return self.grow(call, &storage, len, None).map(|()| storage);
        }
        let storage = room(call, compute.dtype, len)?;
        self.fill(call, compute, (&storage, &compute.layout), &[])?;
        Ok(storage)
    }

    /// Runs the launches, with `layout` of `storage` as the result. The last one also writes
    /// `extra_results`.
    pub(super) fn fill(
        &mut self,
        call: &Call,
        compute: &Compute,
        (storage, layout): (&Storage, &Layout),
        extra_results: &[Array],
    ) -> Result<()> {
        if call.device.is_meta() {
            return Ok(());
        }
        for (nth, launch) in compute.launches.iter().enumerate() {
            let mut inputs = SmallVec::<[_; 3]>::new();
            for input in &launch.inputs {
                inputs.push(Array {
                    storage: self.storage_of(call, input)?,
                    layout: input.layout.clone(),
                });
            }
            let layout = launch.region.as_ref().unwrap_or(layout).clone();
            let mut outputs = SmallVec::from_buf([Array { storage: storage.clone(), layout }]);
            if !extra_results.is_empty() && nth + 1 == compute.launches.len() {
                outputs.extend(extra_results.iter().cloned());
            }
            self.launch(call, &launch.kernel, launch.dtype, &inputs, &outputs)?;
            if launch.kernel.accumulates() {
                for output in outputs.iter().filter(|it| call.device.flushes(it.dtype())) {
                    self.flush_subnormals(call, output)?;
                }
            }
        }
        Ok(())
    }

    fn flush_subnormals(&mut self, call: &Call, array: &Array) -> Result<()> {
        let flush = Kernel::Map { function: Function::Maximum, flush_subnormals: true };
        let twice = [array.clone(), array.clone()];
        self.launch(call, &flush, dtypes::opmath(array.dtype()), &twice, &twice[..1])
    }

    fn storage_of(&mut self, call: &Call, operand: &KernelInput) -> Result<Storage> {
        let dtype = operand.dtype;
        let data = match &operand.source {
            InputData::Tensor(tensor) => return tensor.check_has_data().map(|()| tensor.storage()),
            InputData::Temporary(compute) => return self.realize(call, compute),
            InputData::Values(values) => {
                self.watcher().before_numbers(values, dtype);
                Buffer::from_fn(dtype, values.len(), |at| values[at])?
            }
            InputData::Random(distribution) => self.globals.generator.draw(
                **distribution,
                (dtype, operand.layout.numel()),
                &self.interrupt,
            )?,
        };
        Ok(Storage::new(dtype, data))
    }

    /// Runs one kernel, and shows it to the history, the findings and the column under way.
    pub(super) fn launch(
        &mut self,
        call: &Call,
        kernel: &Kernel,
        dtype: DType,
        inputs: &[Array],
        outputs: &[Array],
    ) -> Result<()> {
        if call.device.is_meta() {
            return Ok(());
        }
        let mut dtypes = inputs.iter().map(Array::dtype).chain([dtype]);
        if let Some(stored) = dtypes.find(|dtype| dtype.is_storage_only())
            && kernel.computes()
        {
            bail!(Unsupported, "{} of {stored}, which it can only store and convert", call.entry);
        }
        // The inputs of a map have the shape of its output.
        let visited = if matches!(kernel, Kernel::Map { .. }) { &[] } else { inputs };
        visited.iter().chain(outputs).try_for_each(|array| limits::check_visit(&array.layout))?;
        let interrupt = &*Arc::clone(&self.interrupt);
        let (executor, output) = (call.executor, &outputs[0]);
        let launched = Launched { kernel, executor, dtype, inputs, outputs, output, interrupt };
        self.active_op().before_kernel(&launched)?;
        let befores = self.watcher().before_kernel(&launched)?;

        let op = self.active.as_ref().expect("an op is running");
        let written = match self.columns.uncertainties() {
            _ if !launched.has_data() => run_on_marks(call, &launched)?,
            Some(uncertainties) => {
                let is_in_backward = self.autograd.is_in_backward;
                let caller = Caller { op, location: &self.location, is_in_backward };
                uncertainties.around_kernel(caller, call, &launched, |it| run(op, call, it))?
            }
            None => run(op, call, &launched)?,
        };

        if inputs.iter().chain(outputs).any(|array| array.storage.is_tainted()) {
            self.carry_taints(call, &launched)?;
        }
        if let Kernel::Copy(_) | Kernel::Ramp { .. } = kernel {
            self.watcher().after_conversion(&launched, written)?;
        }
        self.watcher().after_kernel(&launched, befores, written)
    }
}

/// Runs a kernel on the elements, and then on the marks.
fn run(op: &ActiveOp, call: &Call, launched: &Launched) -> Result<Written> {
    let &Launched { kernel, dtype, inputs, output: Array { storage, layout }, .. } = launched;
    // Marks that are finer than the elements must be merged first, so they are read from a copy.
    let is_plain = !storage.is_flipped() && !storage.has_partial_marks();
    let mut held = SmallVec::<[Held; 3]>::new();
    for (nth, Array { storage: source, layout }) in inputs.iter().enumerate() {
        let in_output = is_plain && launched.reads_from_output(nth);
        let contents = (!in_output).then(|| source.resolved_contents()).transpose()?;
        held.push(Held { contents, dtype: source.dtype(), layout });
    }
    let runner = Runner::new(call, launched.interrupt);
    let extra_outputs = &launched.outputs[1..];
    let run = |target: &mut Contents| {
        let mut inputs = SmallVec::<[_; 3]>::new();
        held.iter().for_each(|input| inputs.push(input.data()));
        carry::with_marks(runner, kernel, &held, (target, storage.dtype(), layout), |data| {
            let mut extra = Vec::new();
            extra_outputs.iter().for_each(|output| extra.push(output.storage.edit()));
            let mut targets = SmallVec::from_buf([target_in(data, storage.dtype(), layout)?]);
            for (contents, array) in extra.iter_mut().zip(extra_outputs) {
                targets.push(target_in(&mut contents.data, array.dtype(), &array.layout)?);
            }
            let outcome = runner.execute(kernel, Domain::Numbers(dtype), &inputs, &mut targets);
            op.after_kernel(launched, &outcome);
            outcome
        })
    };
    let written = storage.update(|target| {
        storage.apply_flip(target)?;
        let outcome = run(target).map_err(|fault| explain(call, &fault));
        storage.apply_flip(target).and(outcome)
    })?;
    // Nobody sees an extra output of a kernel that fails, so its marks can come last.
    for Array { storage, layout } in extra_outputs {
        let target = (&mut *storage.edit(), storage.dtype(), layout);
        carry::with_marks(runner, kernel, &held, target, |_| Ok(written))?;
    }
    Ok(written)
}

/// Carries only the marks, for a kernel that lacks some elements. Its outputs then lack theirs.
fn run_on_marks(call: &Call, launched: &Launched) -> Result<Written> {
    let held = Vec::from_iter(launched.inputs.iter().map(|Array { storage, layout }| Held {
        contents: Some(storage.contents()),
        dtype: storage.dtype(),
        layout,
    }));
    let runner = Runner::new(call, launched.interrupt);
    for Array { storage, layout } in launched.outputs {
        storage.drop_data();
        let target = (&mut *storage.edit(), storage.dtype(), layout);
        carry::with_marks(runner, launched.kernel, &held, target, |_| Ok(Written::Unknown))
            .map_err(|fault| explain(call, &fault))?;
    }
    Ok(Written::Unknown)
}

/// A storage whose elements are all about to be written.
fn room(call: &Call, dtype: DType, len: usize) -> Result<Storage> {
    if call.device.is_meta() {
        Storage::without_data(dtype, len, None)
    } else {
        Storage::to_be_written(call.executor, dtype, len)
    }
}

fn check_float64(call: &Call, dtype: DType) -> Result<()> {
    if dtype.to_real() == DType::Float64 {
        call.verdict(|rules| &rules.float64)?;
    }
    Ok(())
}

fn new_tensor(call: &Call, storage: Storage, layout: &Layout) -> Result<Tensor> {
    let version = Version::default();
    if call.inference_mode {
        version.make_inference();
    }
    let mut state = State::new(storage, layout.clone(), call.device, version)?;
    state.was_grown = call.entry.op.grows_result;
    Ok(Tensor::from_state(state))
}

/// Lets a kernel write to `buffer`, which is copied first if it is shared.
pub(super) fn target_in<'a>(
    buffer: &'a mut Rc<Buffer>,
    dtype: DType,
    layout: &'a Layout,
) -> Result<Target<'a>, Fault> {
    if Rc::get_mut(buffer).is_none() {
        *buffer = Rc::new(buffer.try_clone()?);
    }
    let buffer = Rc::get_mut(buffer).expect("a shared buffer was just copied");
    Ok(Target { buffer, dtype, layout })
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

impl<'a> Runner<'a> {
    pub(super) fn new(call: &'a Call, interrupt: &'a AtomicBool) -> Self {
        Self { call, interrupt }
    }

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
        targets: &mut [Target],
    ) -> Result<Written, Fault> {
        match self.executor().run(kernel, domain, inputs, targets, self.interrupt) {
            Err(fault @ Fault::NoKernel(_)) => {
                self.call.remark(Remarks::ON_HOST, format!("{}: {fault}", self.call.entry));
                Executor::Cpu.run(kernel, domain, inputs, targets, self.interrupt)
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
        (Fault::IndexOutOfRange { .. }, _) => {
            Error::new((call.entry.op.bad_index)(call), fault.to_string())
        }
        _ => fault.clone().into(),
    }
}

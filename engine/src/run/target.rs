//! Where a result goes: a new tensor, the input, or `out=`.

use tsr_kernels::{FloatToInt, Kernel};

use crate::error::{ensure, error};
use crate::layout::overlap;
use crate::op::plan::{Compute, InputData};
use crate::op::{Call, HostOperands, OverlapCheck, Writes};
use crate::{Context, DType, Layout, Result, Tensor, Tuple, Value, dtypes};

impl Context {
    pub(super) fn deliver(&mut self, call: &Call, compute: &Compute) -> Result<Tensor> {
        let Some(target) = call.target() else {
            return self.allocate(call, compute);
        };
        self.prepare(call, target, compute.dtype, &compute.layout)?;
        if writes_directly(call, compute, target) {
            self.fill(call, compute, (&target.storage(), &target.storage_layout()), &[])?;
        } else {
            let result = self.allocate(call, compute)?;
            self.copy_into(call, target, &result)?;
        }
        self.propagate(call, &target.storage(), None)?;
        Ok(target.clone())
    }

    /// Runs a plan as one step of a composite.
    pub(crate) fn evaluate(&mut self, call: &Call, compute: &Compute) -> Result<Tensor> {
        let result = self.allocate(call, compute)?;
        self.tracker().track_kernels(call, compute, &result);
        Ok(result)
    }

    /// As [`Self::evaluate`], for a plan with `N - 1` extra results.
    pub(crate) fn evaluate_all<const N: usize>(
        &mut self,
        call: &Call,
        compute: &Compute,
    ) -> Result<[Tensor; N]> {
        let results = self.allocate_all(call, compute)?;
        for result in &results {
            self.tracker().track_kernels(call, compute, result);
        }
        Ok(results.try_into().expect("the plan has that many results"))
    }

    /// The results of a plan that has several, in the tensors of `out=` if that is given.
    pub(super) fn deliver_several(&mut self, call: &Call, compute: &Compute) -> Result<Value> {
        let results = self.allocate_all(call, compute)?;
        self.deliver_all(call, results).map(Value::Tuple)
    }

    /// Delivers what a composite has computed.
    pub(super) fn deliver_tensor(&mut self, call: &Call, result: Tensor) -> Result<Tensor> {
        match call.target() {
            Some(target) => self.store(call, target, &result),
            None => Ok(result),
        }
    }

    /// The results of a composite as one of `torch.return_types`, in `out=` if that is given.
    pub(crate) fn deliver_fields<const N: usize>(
        &mut self,
        call: &Call,
        fields: [(&'static str, Tensor); N],
    ) -> Result<Value> {
        let (names, results): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let fields = names.into_iter().zip(self.deliver_all(call, results)?);
        let with_out = !matches!(call.value("out"), Value::None);
        Ok(Value::Fields(call.entry.return_type(with_out), fields.collect()))
    }

    /// Several results, in the tensors of `out=` if that is given.
    fn deliver_all(&mut self, call: &Call, results: Vec<Tensor>) -> Result<Vec<Value>> {
        let Some(targets) = call.optional::<Vec<&Tensor>>("out") else {
            return Ok(results.into_iter().map(Value::from).collect());
        };
        let (name, count) = (call.entry, results.len());
        ensure!(targets.len() == count, Type, "{name} needs {count} tensors as `out`");
        call.check_out_untracked()?;
        for (target, result) in targets.iter().zip(&results) {
            let (dtype, device) = (result.dtype(), result.device());
            let fits = (target.dtype(), target.device()) == (dtype, device);
            ensure!(fits, Runtime, "{name} needs an `out` of {dtype} on {device}");
        }
        let stored = targets.into_iter().zip(&results);
        stored.map(|(target, result)| Ok(self.store(call, target, result)?.into())).collect()
    }

    fn store(&mut self, call: &Call, target: &Tensor, result: &Tensor) -> Result<Tensor> {
        if !target.is(result) {
            self.prepare(call, target, result.dtype(), &Layout { offset: 0, ..result.layout() })?;
            self.copy_into(call, target, result)?;
            self.propagate(call, &target.storage(), None)?;
        }
        Ok(target.clone())
    }

    fn copy_into(&mut self, call: &Call, target: &Tensor, result: &Tensor) -> Result<()> {
        let kernel = Kernel::Copy(FloatToInt::X86);
        self.active_op().has_stored = true;
        self.launch(call, &kernel, target.dtype(), &[result.into()], &[target.into()])
    }

    /// Checks that `target` can take a result, and resizes an `out=` of another shape.
    fn prepare(
        &mut self,
        call: &Call,
        target: &Tensor,
        dtype: DType,
        layout: &Layout,
    ) -> Result<()> {
        let (name, target_dtype) = (call.entry, target.dtype());
        let fits = dtypes::can_cast(dtype, target_dtype);
        ensure!(
            fits,
            Runtime,
            "{name} gives {dtype}, which cannot be stored in a tensor of {target_dtype}"
        );
        let converts = call.is_in_place() || call.entry.op.host_operands == HostOperands::Scalars;
        ensure!(
            converts || dtype == target_dtype,
            Unsupported,
            "{name} with an `out` of another dtype than {dtype}"
        );

        check_overlap(call, target)?;
        if target.shape() == layout.shape {
            return Ok(());
        }
        let is_operand = call.has_operand(|operand| operand.is(target));
        ensure!(
            !is_operand,
            Runtime,
            "{name} gives the shape {}, but writes to a tensor of shape {}",
            Tuple(&layout.shape),
            Tuple(&target.shape())
        );
        let (before, cells) = (target.storage_layout(), target.storage().numel());
        if call.device.hides_strides() {
            self.logical_copy(call, target, &layout.shape)?;
        } else {
            self.resize(call, target, Layout { offset: target.layout().offset, ..layout.clone() })?;
        }
        self.watcher().after_resizing_out(target, &before, cells);
        Ok(())
    }
}

fn check_overlap(call: &Call, target: &Tensor) -> Result<()> {
    if call.entry.op.overlap_check == OverlapCheck::None || call.device.hides_strides() {
        return Ok(());
    }
    if overlap::repeats(&target.layout()) {
        let error = error!(
            Runtime,
            "{} writes to an expanded tensor, whose elements share memory", call.entry
        );
        return Err(error.with_hint("clone() it first"));
    }
    for (name, operand) in call.operands() {
        let is_checked = match call.entry.op.overlap_check {
            OverlapCheck::Operands => true,
            OverlapCheck::Input => name == "input",
            OverlapCheck::Target | OverlapCheck::None => false,
        };
        if is_checked && operand.partly_overlaps(target) {
            // An assignment to a slice copies too, and its user knows of no `other`.
            let source = if call.entry.op.writes == Writes::Copies {
                "the source".to_owned()
            } else {
                format!("`{name}`")
            };
            let error =
                error!(Runtime, "{} writes to memory that partly overlaps {source}", call.entry);
            return Err(error.with_hint(format!("clone() {source} first")));
        }
    }
    Ok(())
}

/// Whether the kernels can write to `target` itself, and not to a temporary.
fn writes_directly(call: &Call, compute: &Compute, target: &Tensor) -> bool {
    // Without real strides there is no order of writes for a later read to observe.
    let reads_safely =
        |kernel: &Kernel| kernel.can_read_its_output() && !call.device.hides_strides();
    let is_alias = |source: &InputData| match source {
        InputData::Tensor(tensor) => tensor.storage().is(&target.storage()),
        _ => false,
    };
    compute.updates_input
        || match &compute.launches[..] {
            [only] if only.region.is_none() && compute.dtype == target.dtype() => {
                reads_safely(&only.kernel)
                    || !only.inputs.iter().any(|input| is_alias(&input.source))
            }
            _ => false,
        }
}

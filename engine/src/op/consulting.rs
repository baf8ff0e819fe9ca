//! How a plan asks its device's rules. Every rule that decides something is put on record.

use super::Call;
use crate::device::dtype_support::Support;
use crate::device::rules::{Accumulator, AsOnCpu, Pick, Split, Verdict};
use crate::error::{bail, ensure, error};
use crate::{
    Accumulation, Citation, DType, Error, ErrorKind, MemoryFormat, Result, Settings, Tensor, Value,
    dtypes,
};

impl Call {
    /// The value of one of the device's rules, if it is known.
    pub(crate) fn consult<T: Copy + 'static>(&self, pick: Pick<T>) -> Option<T> {
        let rule = pick(self.device.rules());
        if rule.value.is_some() {
            self.remarks.borrow_mut().cite(self.device, &rule.citation);
        }
        rule.value
    }

    /// The value of one of the device's rules. An unknown one is an error.
    pub(crate) fn rule<T: Copy + 'static>(&self, pick: Pick<T>) -> Result<T> {
        self.consult(pick)
            .ok_or_else(|| self.device.unknown(pick(self.device.rules()).citation.says))
    }

    /// Raises what the device raises, if anything.
    pub(crate) fn verdict(&self, pick: Pick<Verdict>) -> Result<()> {
        match self.rule(pick)? {
            Verdict::Works => Ok(()),
            Verdict::Raises(kind) => {
                Err(self.device.refusal(kind, &pick(self.device.rules()).citation))
            }
        }
    }

    /// Puts on record what a result rests on, such as an assumption.
    pub(crate) fn cite(&self, citation: &'static Citation) {
        self.remarks.borrow_mut().cite(self.device, citation);
    }

    /// For a plan that follows a heuristic of the CPU's, which other devices then call assumed.
    pub(crate) fn follow(&self, pick: Pick<AsOnCpu>) {
        self.consult(pick);
    }

    /// For an op that adds floats atomically on some devices, and has no other way to.
    pub(crate) fn check_deterministic(&self) -> Result<()> {
        let varies = self.settings.deterministic && self.rule(|rules| &rules.atomic_adds)?;
        let (op, device) = (self.entry, self.device.rules().name);
        if varies {
            let message = format!("{op} of floats has no deterministic kernel on {device}");
            ensure!(self.settings.warn_only, Runtime, "{message}");
            self.warn(message);
        }
        Ok(())
    }

    /// The dtype in which the device accumulates values of `dtype`, which is put on record.
    pub(crate) fn accumulator(&self, dtype: DType, pick: Pick<Accumulator>) -> Result<DType> {
        let real = dtype.to_real();
        let part = match self.settings.accumulate {
            _ if dtype.is_integral() => dtype,
            Some(chosen) if chosen.is_half() && dtype.is_complex() => {
                bail!(Unsupported, "accumulating complex numbers in {chosen}")
            }
            Some(chosen) => chosen,
            None => match self.rule(pick)? {
                Accumulator::Own => real,
                Accumulator::AtLeastFloat32 => dtypes::opmath(real),
                Accumulator::Doubled if real.is_half() => DType::Float32,
                Accumulator::Doubled | Accumulator::Float64 => DType::Float64,
            },
        };
        let accumulator = if dtype.is_complex() { part.to_complex() } else { part };
        let by_rule = !dtype.is_integral() && self.settings.accumulate.is_none();
        self.accumulates(dtype, accumulator, by_rule.then(|| &pick(self.device.rules()).citation));
        Ok(accumulator)
    }

    pub(crate) fn accumulates(
        &self,
        data: DType,
        dtype: DType,
        citation: Option<&'static Citation>,
    ) {
        self.remarks.borrow_mut().accumulate(Accumulation {
            op: self.entry.op.shown.as_str(),
            data,
            dtype,
            citation,
        });
    }

    /// Gives a 16-bit `dtype` back if the device rounds this op's intermediate values to it.
    pub(crate) fn half_steps(&self, dtype: DType) -> Result<Option<DType>> {
        let rounds = dtype.is_half()
            && self.settings.accumulate.is_none()
            && self.rule(|rules| &rules.half_steps)?;
        Ok(rounds.then_some(dtype))
    }

    /// The input's format, on a device where the rule says that the op keeps it.
    pub(crate) fn format_if_kept(&self, pick: Pick<bool>) -> Result<MemoryFormat> {
        let format = self.input().memory_format();
        let is_kept = format == MemoryFormat::Contiguous || self.rule(pick)?;
        Ok(if is_kept { format } else { MemoryFormat::Contiguous })
    }

    /// For an op of which only the CPU is known to keep or to drop channels_last.
    pub(crate) fn follow_cpu_format(&self) {
        let is_channels_last = |operand: &Tensor| {
            matches!(operand.rank(), 4 | 5) && operand.memory_format() != MemoryFormat::Contiguous
        };
        if self.is_direct && self.has_operand(is_channels_last) {
            self.follow(|rules| &rules.other_formats);
        }
    }

    /// For a layer that other devices may run as one fused kernel, with another `grad_fn`.
    pub(crate) fn follow_cpu_grad_fn(&self) {
        if self.grad_enabled && self.has_operand(Tensor::requires_grad) {
            self.follow(|rules| &rules.fused_layers);
        }
    }

    /// How many threads the GPU at hand keeps busy. Without one, it is what `split` assumes, and
    /// the citation comes with it.
    pub(crate) fn resident_threads(
        &self,
        split: &'static Split,
    ) -> (usize, Option<&'static Citation>) {
        match self.device.gpu(Settings { model: false, ..self.settings }) {
            Some(gpu) => (gpu.multiprocessors * gpu.threads_per_multiprocessor, None),
            None => (split.resident_threads, Some(&split.assumed)),
        }
    }

    fn dtype_support(&self, dtype: DType) -> Option<Support> {
        let has_mode = |mode: &str| {
            self.values.iter().any(|it| matches!(it, Value::Str(own) if **own == *mode))
        };
        self.device.dtype_support(self.entry.op.opinfo, dtype, has_mode)
    }

    /// Whether the device has a kernel for `dtype` that the CPU lacks.
    pub(crate) fn device_adds(&self, dtype: DType) -> bool {
        let is_added = self.dtype_support(dtype) == Some(Support::Added);
        if is_added {
            self.consult(|rules| &rules.dtypes);
        }
        is_added
    }

    /// The dtype that OpInfo goes by. Without elements, PyTorch returns before it picks a kernel.
    fn dispatched_dtype(&self) -> Option<DType> {
        if self.device.has_host_rules() || self.has_operand(|operand| operand.numel() == 0) {
            return None;
        }
        let first = self.operands().first().map(|(_, operand)| operand.dtype());
        first.or(self.optional("dtype"))
    }

    /// Refuses a dtype that the CPU takes and the device does not.
    pub(crate) fn check_device_takes(&self) -> Result<()> {
        let Some(dtype) = self.dispatched_dtype() else { return Ok(()) };
        let (op, device) = (self.entry.op.opinfo, self.device.followed());
        match self.dtype_support(dtype) {
            Some(Support::Refused) => {
                bail!(NotImplemented, "on {}, {op} does not take {dtype}", device.kind())
            }
            Some(Support::Unknown) => Err(device.unknown(&format!("whether {op} takes {dtype}"))),
            _ => Ok(()),
        }
    }

    /// A plan may refuse a dtype as the CPU does. If the device takes it, that is a gap of tsr's.
    pub(crate) fn unless_device_takes(&self, refusal: Error) -> Error {
        match self.dispatched_dtype() {
            Some(dtype)
                if refusal.kind() == ErrorKind::NotImplemented && self.device_adds(dtype) =>
            {
                error!(Unsupported, "{} of {dtype} on {}", self.entry, self.device.kind())
            }
            _ => refusal,
        }
    }
}

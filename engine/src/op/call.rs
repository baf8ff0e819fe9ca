use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tsr_kernels::Executor;

use super::extract::Argument;
use super::promotion::Promotion;
use super::{Entry, Signature, Writes};
use crate::error::{ensure, error};
use crate::layout::strides::Obstacle;
use crate::{
    Category, DType, Device, MemoryFormat, Remarks, Result, Settings, Tensor, Value, dtypes,
};

/// What a plan leaves on record. Frequent ones stay data until somebody asks.
#[derive(Clone, Debug)]
pub(crate) enum Reason {
    Promotion(Promotion),
    /// Why a reshape copied.
    Copy(Obstacle),
    /// A topic, and what there is to say on it.
    Said(&'static str, String),
}

/// An op with its arguments bound: all that a plan may look at.
///
/// Whatever rule it consults through here is remembered, so what is shown is what ran.
pub(crate) struct Call {
    pub entry: Entry,
    pub signature: &'static Signature,
    pub values: Vec<Value>,
    /// Where the op runs.
    pub device: Device,
    /// True if it is known that all of its tensors are there.
    pub is_all_on_device: bool,
    pub executor: Executor,
    pub settings: Settings,
    pub grad_enabled: bool,
    pub inference_mode: bool,
    /// Whether the user's code called it, and not another op or a derivative.
    pub is_direct: bool,
    pub grad_fn: Cell<Option<&'static str>>,
    pub remarks: Rc<RefCell<Remarks>>,
    pub reasons: RefCell<Vec<Reason>>,
}

impl Call {
    /// An argument; `Value::None` if this overload has no such parameter.
    #[inline(always)]
    pub(crate) fn value(&self, name: &str) -> &Value {
        self.signature.position(name).map_or(&Value::None, |nth| &self.values[nth])
    }

    #[inline(always)]
    pub(crate) fn optional<'a, T: Argument<'a>>(&'a self, name: &str) -> Option<T> {
        T::extract(self.value(name))
    }

    /// Panics unless the signature guarantees the argument.
    #[inline(always)]
    pub(crate) fn get<'a, T: Argument<'a>>(&'a self, name: &str) -> T {
        self.optional(name).unwrap_or_else(|| self.lacks(name))
    }

    #[cold]
    fn lacks(&self, name: &str) -> ! {
        panic!("the signature of {} does not ensure `{name}`", self.entry)
    }

    pub(crate) fn input(&self) -> &Tensor {
        self.get("input")
    }

    /// The tensors that it reads, with their parameters' names.
    pub(crate) fn operands(&self) -> Vec<(&'static str, &Tensor)> {
        let mut operands = Vec::new();
        for (parameter, value) in self.signature.parameters.iter().zip(&self.values) {
            if parameter.name != "out" {
                value.each_tensor(&mut |tensor| operands.push((parameter.name, tensor)));
            }
        }
        operands
    }

    /// As [`Self::operands`], and then `out` if that is one tensor.
    pub(crate) fn operands_and_out(&self) -> impl Iterator<Item = (&'static str, &Tensor)> {
        self.operands().into_iter().chain(self.optional("out").map(|out| ("out", out)))
    }

    pub(crate) fn has_operand(&self, test: impl Fn(&Tensor) -> bool) -> bool {
        let mut found = false;
        let named = self.signature.parameters.iter().zip(&self.values);
        for (_, value) in named.filter(|(parameter, _)| parameter.name != "out") {
            value.each_tensor(&mut |tensor| found = found || test(tensor));
        }
        found
    }

    /// The same call, with other arguments.
    pub(crate) fn with_values(&self, values: Vec<Value>) -> Self {
        Self {
            values,
            is_all_on_device: false,
            grad_fn: self.grad_fn.clone(),
            remarks: Rc::default(),
            reasons: RefCell::default(),
            ..*self
        }
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.entry.is_in_place()
            || (self.optional("inplace") == Some(true) && !(self.entry.op.is_idle)(self))
    }

    /// The existing tensor that receives the result.
    pub(crate) fn target(&self) -> Option<&Tensor> {
        if self.is_in_place() { self.optional("input") } else { self.optional("out") }
    }

    /// False if it changes no tensor in any way.
    pub(crate) fn has_targets(&self) -> bool {
        self.is_in_place()
            || self.entry.op.writes == Writes::Part
            || !matches!(self.value("out"), Value::None)
    }

    /// Every tensor whose elements it is asked to change.
    pub(crate) fn targets(&self) -> Vec<&Tensor> {
        match self.target() {
            Some(target) => vec![target],
            None if self.entry.op.writes == Writes::Part => vec![self.input()],
            None => self.optional("out").unwrap_or_default(),
        }
    }

    /// What `torch.get_default_dtype()` gives.
    pub(crate) fn default_float(&self) -> DType {
        self.settings.default_dtype
    }

    /// The dtype of a tensor made from a Python number of this kind.
    pub(crate) fn default_for(&self, category: Category) -> DType {
        dtypes::default_for(category, self.default_float())
    }

    pub(crate) fn at_least_float(&self, dtype: DType) -> DType {
        if !dtype.is_integral() {
            return dtype;
        }
        let float = self.default_float();
        self.because("dtype", format!("{float}, the default, as {dtype} holds no fractions"));
        float
    }

    /// The common dtype of tensors and Python numbers.
    pub(crate) fn result_type<'a>(&self, operands: impl IntoIterator<Item = &'a Value>) -> DType {
        let promotion = Promotion::of(operands, self.default_float());
        if promotion.is_needed() {
            self.reasons.borrow_mut().push(Reason::Promotion(promotion));
        }
        promotion.result
    }

    /// Refuses a dtype that the op's record does not list, unless the device adds it.
    pub(crate) fn check_dtype(&self, dtype: DType) -> Result<()> {
        let name = self.entry;
        ensure!(
            !dtype.is_storage_only(),
            Unsupported,
            "{name} of {dtype}, which it can only store and convert"
        );
        let listed = name.op.dtypes.contains(dtype) && dtype != DType::BComplex32;
        // PyTorch's own check is part of the kernel, which meta does not run.
        ensure!(listed || !self.device.is_meta(), Unsupported, "{name} of {dtype} on meta");
        ensure!(listed || self.device_adds(dtype), NotImplemented, "{name} does not take {dtype}");
        ensure!(dtype != DType::Complex32, Unsupported, "{name} of complex32");
        Ok(())
    }

    /// For the operands that PyTorch has no gradient for, and refuses to drop one.
    pub(crate) fn check_constant<const N: usize>(&self, names: [&str; N]) -> Result<()> {
        for name in names {
            let is_tracked =
                self.grad_enabled && self.optional(name).is_some_and(Tensor::requires_grad);
            ensure!(!is_tracked, Runtime, "`{name}` must not require grad");
        }
        Ok(())
    }

    /// An inference tensor has no version, so only inference mode may change it.
    pub(crate) fn check_inference(&self) -> Result<()> {
        let is_inference = |target: &Tensor| target.state().version.is_inference();
        if self.inference_mode || !self.target().is_some_and(is_inference) {
            return Ok(());
        }
        let is_allowed = self.entry.op.writes == Writes::GradFlags
            && self.optional("requires_grad") != Some(true);
        if is_allowed {
            return Ok(());
        }
        let error = error!(Runtime, "an inference tensor cannot be changed outside inference_mode");
        Err(error.with_hint("clone() it first"))
    }

    /// Autograd cannot follow a result into `out=`.
    pub(crate) fn check_out_untracked(&self) -> Result<()> {
        let outs = self.value("out").tensors();
        let is_tracked = self.grad_enabled
            && !outs.is_empty()
            && (self.has_operand(Tensor::requires_grad)
                || outs.iter().any(|it| it.requires_grad()));
        ensure!(!is_tracked, Runtime, "`out=` cannot be used while a tensor requires grad");
        Ok(())
    }

    /// For an op that does not convert its result for `out=`.
    pub(crate) fn check_out_is(&self, dtype: DType) -> Result<()> {
        let given = self.optional::<&Tensor>("out").map_or(dtype, Tensor::dtype);
        ensure!(given == dtype, Runtime, "`out` must be {dtype}, not {given}");
        Ok(())
    }

    /// Says why the plan decided as it did, for whoever asks later.
    pub(crate) fn because(&self, topic: &'static str, text: impl Into<String>) {
        self.reasons.borrow_mut().push(Reason::Said(topic, text.into()));
    }

    /// Gives a warning that PyTorch gives too, if the call is the user's own.
    pub(crate) fn warn(&self, message: impl Into<String>) {
        if self.is_direct {
            self.remarks.borrow_mut().warnings.push(message.into());
        }
    }

    /// Leaves a fact about this call, such as the indices that it read, for whoever shows it.
    pub(crate) fn remark(&self, label: &'static str, text: String) {
        self.remarks.borrow_mut().state(label, text);
    }

    /// The `memory_format` argument of an op that copies, or its default.
    pub(crate) fn requested_format(&self) -> MemoryFormat {
        match self.optional("memory_format") {
            Some(format) => format,
            None if self.settings.memory_format_propagation => MemoryFormat::Preserve,
            None => MemoryFormat::Contiguous,
        }
    }

    /// The format of `tensor`, for an op that has followed it since PyTorch 1.6.
    pub(crate) fn followed_format(&self, tensor: &Tensor) -> MemoryFormat {
        if self.settings.memory_format_propagation {
            tensor.memory_format()
        } else {
            MemoryFormat::Contiguous
        }
    }
}

//! What all pointwise plans share: promotion, broadcasting and the strides of the result.

use smallvec::SmallVec;
use tsr_kernels::{Function, Kernel};

use super::Call;
use super::plan::{Compute, KernelInput, Plan};
use crate::error::ensure;
use crate::layout::strides;
use crate::names::intern;
use crate::{DType, Layout, Result, Scalar, Value, dtypes};

/// A pointwise op with no rules of its own.
#[derive(Clone, Copy)]
pub(crate) struct Pointwise {
    pub(crate) function: Function,
    pub(crate) yields: Yields,
}

/// How the result's dtype follows from the operands' common one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Yields {
    Common,
    /// Integers become the default float.
    Float,
    Bool,
    /// Complex becomes real.
    Magnitude,
}

impl Pointwise {
    pub(crate) fn plan(self, call: &Call) -> Result<Plan> {
        let values = [call.value("input"), call.value("other")];
        let common = match call.result_type(values) {
            dtype if self.yields == Yields::Float => call.at_least_float(dtype),
            dtype => dtype,
        };
        // Equality is the one thing that PyTorch does with every dtype.
        if !matches!(self.function, Function::Equal | Function::NotEqual) {
            call.check_dtype(common)?;
        }
        let result = match self.yields {
            Yields::Common | Yields::Float => common,
            Yields::Bool => DType::Bool,
            Yields::Magnitude => common.to_real(),
        };
        if matches!(self.yields, Yields::Common | Yields::Magnitude)
            && matches!(values[1], Value::None)
            && !common.is_complex()
        {
            call.check_out_is(result)?;
        }
        // PyTorch numbers the nodes of a comparison's overloads: with a number, then a tensor.
        if self.yields == Yields::Bool && call.is_in_place() && values[1].as_tensor().is_some() {
            call.grad_fn.update(|name| name.map(|name| intern(&name.replace('0', "1"))));
        }
        let changes_kind = self.yields == Yields::Magnitude && common.is_complex();
        ensure!(
            !(changes_kind && call.is_in_place()),
            Runtime,
            "{} cannot make a complex tensor real",
            call.entry
        );
        let operands = values.into_iter().filter_map(|value| operand(value, common)).collect();
        Ok(Elementwise::new(call, common, operands)?.apply_as(self.function, result)?.into())
    }
}

/// A tensor or a number, in `dtype`.
#[inline(always)]
pub(crate) fn operand(value: &Value, dtype: DType) -> Option<KernelInput> {
    match value {
        Value::Tensor(tensor) => Some(KernelInput::from(tensor).converted(dtype)),
        _ => value.as_scalar().map(|scalar| KernelInput::scalar(scalar, dtype)),
    }
}

/// Operands whose result has found its layout, and that wait for their function.
pub(crate) struct Elementwise<'a> {
    pub call: &'a Call,
    pub common: DType,
    pub operands: Vec<KernelInput>,
    pub layout: Layout,
}

impl<'a> Elementwise<'a> {
    /// Operands that are added later have no say in the layout.
    pub(crate) fn new(call: &'a Call, common: DType, operands: Vec<KernelInput>) -> Result<Self> {
        // Most operands are contiguous, and have one shape.
        let shape = &operands[0].layout.shape;
        let is_plain = |layout: &Layout| layout.shape.iter().eq(shape) && layout.is_contiguous();
        if operands.iter().all(|operand| is_plain(&operand.layout)) {
            let layout = Layout::contiguous(shape);
            return Ok(Self { call, common, operands, layout });
        }
        let layouts: SmallVec<[&Layout; 3]> =
            operands.iter().map(|operand| &operand.layout).collect();
        let layout = strides::elementwise(&layouts)?;
        if call.target().is_none() && layouts.iter().any(|layout| !layout.is_contiguous()) {
            call.because("strides", strides::explain_elementwise(&layouts, &layout));
        }
        drop(layouts);
        Ok(Self { call, common, operands, layout })
    }

    /// The call's input alone, in `dtype`, which the op must take.
    pub(crate) fn of_input(call: &'a Call, dtype: DType) -> Result<Self> {
        Self::of(call, dtype, &["input"])
    }

    /// The arguments of these names, in `dtype`, which the op must take.
    pub(crate) fn of(call: &'a Call, dtype: DType, names: &[&str]) -> Result<Self> {
        call.check_dtype(dtype)?;
        let operands = names.iter().filter_map(|name| operand(call.value(name), dtype));
        Self::new(call, dtype, operands.collect())
    }

    /// Adds numbers that are as precise as the arithmetic, and not as the operands.
    pub(crate) fn with_constants(
        self,
        numbers: impl IntoIterator<Item = impl Into<Scalar>>,
    ) -> Self {
        let precision = dtypes::opmath(self.common);
        numbers
            .into_iter()
            .map(|number| KernelInput::scalar(number.into(), precision))
            .fold(self, Self::with)
    }

    pub(crate) fn with(mut self, operand: KernelInput) -> Self {
        self.operands.push(operand);
        self
    }

    /// Limits the first operand to the range from the second to the third.
    pub(crate) fn clamp(self) -> Result<Compute> {
        let skips_nan = self.common.is_float() && self.call.rule(|rules| &rules.max_skips_nan)?;
        self.apply(Function::Clamp { keep_nan: !skips_nan })
    }

    pub(crate) fn apply(self, function: Function) -> Result<Compute> {
        let common = self.common;
        self.apply_as(function, common)
    }

    pub(crate) fn apply_as(self, function: Function, result: DType) -> Result<Compute> {
        let flush_subnormals =
            function != Function::Select && self.call.device.flushes(self.common);
        let kernel = Kernel::Map { function, flush_subnormals };
        let (dtype, compute) =
            (dtypes::opmath(self.common), Compute::new(self.call, result, self.layout));
        compute.launch_aligned(kernel, dtype, self.operands)
    }
}

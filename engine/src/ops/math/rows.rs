//! A tensor as rows along one dim, for the ops that find places in them and read those.

use tsr_kernels::{Kernel, Lookup, Lookups};

use crate::layout::shape::{dim_last, wrap_dim};
use crate::op::plan::{Compute, KernelInput, Plan};
use crate::op::{Call, Op};
use crate::ops::derivatives::indexing::ELEMENTS;
use crate::{Context, DType, Layout, MemoryFormat, Result, Tensor, Value, args, op};

pub(super) static OPS: &[Op] =
    &[Op::planned("gather_rows", &["input: Tensor, dim: int, index: Tensor"], gather_rows)
        .grad_fn("GatherBackward0")
        .derivative(|d| ELEMENTS.reading(d))
        .internal("gather")];

/// As `gather`, with the result laid out as the index is.
fn gather_rows(call: &Call) -> Result<Plan> {
    let rows = Rows::of_input(call)?;
    let places: &Tensor = call.get("index");
    let mut starts = KernelInput::from(&rows.tensor);
    starts.layout.shape = places.shape();
    let stride = starts.layout.strides.get_mut(rows.dim).map_or(0, std::mem::take);
    let lookup = Lookup { dim: rows.dim, size: rows.len, stride };
    let gather = Kernel::Gather(Lookups { dims: vec![lookup], wrap: false, lenient: false });
    let dtype = rows.tensor.dtype();
    let values = Compute::new(call, dtype, Layout { offset: 0, ..places.layout() });
    Ok(values.launch(gather, dtype, vec![starts, places.into()]).into())
}

pub(super) struct Rows<'a> {
    pub call: &'a Call,
    pub tensor: Tensor,
    pub dim: usize,
    pub len: usize,
}

impl<'a> Rows<'a> {
    /// A 0-dim tensor is one row of one element.
    pub(super) fn new(call: &'a Call, tensor: &Tensor, dim: i64) -> Result<Self> {
        let dim = wrap_dim(dim, tensor.rank())?;
        let len = tensor.shape().get(dim).copied().unwrap_or(1);
        Ok(Self { call, tensor: tensor.clone(), dim, len })
    }

    /// The input, along the call's `dim`.
    pub(super) fn of_input(call: &'a Call) -> Result<Self> {
        Self::new(call, call.input(), call.get("dim"))
    }

    /// A contiguous layout for rows of `len` elements.
    pub(super) fn shortened(&self, len: usize) -> Layout {
        let mut shape = self.tensor.shape();
        if let Some(size) = shape.get_mut(self.dim) {
            *size = len;
        }
        Layout::contiguous(&shape)
    }

    /// The places that `kernel` finds in each row.
    pub(super) fn places(
        &self,
        cx: &mut Context,
        kernel: Kernel,
        layout: Layout,
    ) -> Result<Tensor> {
        let places = Compute::new(self.call, DType::Int64, layout);
        let region = dim_last(&places.layout, self.dim);
        let rows = KernelInput::from(&self.tensor).view(|layout| dim_last(layout, self.dim));
        cx.evaluate(self.call, &places.launch_on(region, kernel, self.tensor.dtype(), vec![rows]))
    }

    /// The elements at `places`, laid out as those are.
    pub(super) fn at(&self, cx: &mut Context, places: &Tensor) -> Result<Tensor> {
        cx.invoke_tensor(op!(gather_rows), args![&self.tensor, self.dim, places])
    }

    /// The pair of `places` and the elements there.
    pub(super) fn deliver(&self, cx: &mut Context, places: Tensor) -> Result<Value> {
        let values = self.at(cx, &places)?;
        cx.deliver_fields(self.call, [("values", values), ("indices", places)])
    }

    /// As [`Self::deliver`] for one place in each row, whose dim goes unless `keepdim`.
    pub(super) fn deliver_one(&self, cx: &mut Context, place: &Tensor) -> Result<Value> {
        let mut place =
            cx.invoke_tensor(op!(clone), args![place; memory_format = MemoryFormat::Contiguous])?;
        let mut value = self.at(cx, &place)?;
        if !self.call.get::<bool>("keepdim") {
            for result in [&mut value, &mut place] {
                let squeezed = cx.invoke(op!(squeeze), args![&*result, self.dim])?;
                *result = cx.invoke_tensor(op!(clone), args![squeezed])?;
            }
        }
        cx.deliver_fields(self.call, [("values", value), ("indices", place)])
    }
}

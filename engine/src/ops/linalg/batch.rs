//! Batches of matrices: their checks, their layouts, and running a routine on each.

use tsr_kernels::{FloatToInt, Kernel, Routine};

use crate::device::rules::LinalgLibrary;
use crate::error::{bail, ensure};
use crate::layout::shape;
use crate::op::Call;
use crate::op::plan::{Compute, KernelInput};
use crate::op::term::Term;
use crate::tensor::Array;
use crate::{Context, DType, Dims, Layout, Result, Scalar, Tensor, Tuple, Value, args, op};

/// The shape and the dtype of a batch of matrices.
#[derive(Clone)]
pub(super) struct Matrices {
    pub batch: Dims,
    pub rows: usize,
    pub columns: usize,
    pub dtype: DType,
}

/// What a routine is to write.
pub(super) type Slot = (DType, Layout);

impl Matrices {
    /// Of any dtype.
    pub(super) fn shaped(call: &Call, tensor: &Tensor) -> Result<Self> {
        let [ref batch @ .., rows, columns] = tensor.shape()[..] else {
            bail!(Runtime, "{} needs at least 2 dims, not {}", call.entry, tensor.rank());
        };
        Ok(Self { batch: batch.into(), rows, columns, dtype: tensor.dtype() })
    }

    /// Of a dtype that LAPACK has.
    pub(super) fn of(call: &Call, tensor: &Tensor) -> Result<Self> {
        let matrices = Self::shaped(call, tensor)?;
        let (name, dtype) = (call.entry, matrices.dtype);
        call.check_dtype(dtype)?;
        ensure!(!dtype.is_half(), NotImplemented, "{name} does not take {dtype}");
        Ok(matrices)
    }

    pub(super) fn square(call: &Call, tensor: &Tensor) -> Result<Self> {
        Self::shaped(call, tensor)?.check_square(call)?;
        Self::of(call, tensor)
    }

    pub(super) fn check_square(&self, call: &Call) -> Result<()> {
        let Self { rows, columns, .. } = self;
        let name = call.entry;
        ensure!(rows == columns, Runtime, "{name} needs square matrices, not {rows} by {columns}");
        Ok(())
    }

    /// The length of a diagonal.
    pub(super) fn shorter(&self) -> usize {
        self.rows.min(self.columns)
    }

    pub(super) fn shape(&self, last: &[usize]) -> Dims {
        self.batch.iter().chain(last).copied().collect()
    }

    /// A matrix for each, in column-major order.
    pub(super) fn matrix(&self, rows: usize, columns: usize) -> Slot {
        (self.dtype, column_major(&self.shape(&[rows, columns])))
    }

    pub(super) fn alike(&self) -> Slot {
        self.matrix(self.rows, self.columns)
    }

    /// As many numbers for each as its diagonal has.
    pub(super) fn vector(&self, dtype: DType) -> Slot {
        (dtype, Layout::contiguous(&self.shape(&[self.shorter()])))
    }

    pub(super) fn info(&self) -> Slot {
        (DType::Int32, Layout::contiguous(&self.batch))
    }

    /// `tensor`, whose last `dims` dims are those of one matrix or vector, for the whole batch.
    pub(super) fn spread(&self, tensor: &Tensor, dims: usize) -> Result<KernelInput> {
        let shape = tensor.shape();
        KernelInput::from(tensor).broadcast_to(&self.shape(&shape[shape.len() - dims..]))
    }

    /// Runs `routine` on each matrix.
    pub(super) fn run<const N: usize>(
        &self,
        (cx, call): (&mut Context, &Call),
        routine: Routine,
        inputs: Vec<KernelInput>,
        slots: [Slot; N],
    ) -> Result<[Tensor; N]> {
        if inputs[0].layout.numel() == 0 {
            let results = slots.into_iter().map(|slot| self.of_nothing(cx, call, slot));
            return Ok(results.collect::<Result<Vec<_>>>()?.try_into().expect("there are N slots"));
        }
        let mut slots = slots.into_iter();
        let (dtype, layout) = slots.next().expect("a routine has an output");
        let first = Compute::new(call, dtype, layout);
        let first = first.launch(Kernel::Linalg(routine), self.dtype, inputs);
        let all = slots.fold(first, |all, (dtype, layout)| all.and_result(call, dtype, layout));
        cx.evaluate_all(call, &all)
    }

    /// Of matrices without elements, each factor is the identity and each info is 0.
    fn of_nothing(&self, cx: &mut Context, call: &Call, (dtype, layout): Slot) -> Result<Tensor> {
        let number = |value: i64| KernelInput::scalar(value.into(), dtype);
        let mut result = Compute::new(call, dtype, layout).copy_from(call, number(0))?;
        if result.layout.rank() == self.batch.len() + 2 {
            let diagonal = shape::diagonal(&result.layout, 0, [-2, -1])?;
            let ones = vec![number(1).broadcast_to(&diagonal.shape)?];
            result = result.launch_on(diagonal, Kernel::Copy(FloatToInt::X86), dtype, ones);
        }
        cx.evaluate(call, &result)
    }

    /// Says which matrix is meant, if there are several.
    pub(super) fn name_of(&self, nth: usize) -> String {
        match &Layout::contiguous(&self.batch).index_of(nth)[..] {
            [] => "the matrix".to_owned(),
            [only] => format!("matrix {only}"),
            index => format!("matrix {}", Tuple(index)),
        }
    }

    /// The name of the first matrix whose `info` is not 0, and that number.
    pub(super) fn failure(&self, cx: &mut Context, info: &Tensor) -> Result<Option<(String, i64)>> {
        let failed = known_elements(cx, info)?.into_iter().find(|(_, code)| code.is_nonzero());
        Ok(failed.map(|(nth, code)| (self.name_of(nth), code.to_i64())))
    }
}

/// The elements that are here and written, with their numbers. Looking at them for an error is no
/// use of them: what is wrong with a matrix goes on to the results.
pub(super) fn known_elements(cx: &mut Context, tensor: &Tensor) -> Result<Vec<(usize, Scalar)>> {
    if !tensor.storage().has_data() {
        return Ok(Vec::new());
    }
    cx.fetch(tensor)?;
    let values = tensor.initialized_values().enumerate();
    Ok(values.filter_map(|(nth, value)| Some((nth, value?))).collect())
}

/// The greatest size among the elements, or NaN if one is. It is 0 if they are not all known.
pub(super) fn peak(call: &Call, tensor: &Tensor) -> Result<f64> {
    let storage = tensor.storage();
    if !storage.has_data() || storage.has_marks() {
        return Ok(0.0);
    }
    Array::from(tensor).peak(call.executor)
}

/// The layout in which LAPACK gives its results.
pub(super) fn column_major(shape: &[usize]) -> Layout {
    let Some(row) = shape.len().checked_sub(2) else { return Layout::contiguous(shape) };
    Layout::dense(shape, [row, row + 1].into_iter().chain((0..row).rev()))
}

pub(super) fn has_cusolver(call: &Call) -> Result<bool> {
    Ok(call.rule(|rules| &rules.linalg_library)? == LinalgLibrary::Cusolver)
}

/// For the results that only LAPACK gives in column-major order.
pub(super) fn by_rows_on_gpu(call: &Call, (dtype, layout): Slot) -> Result<Slot> {
    Ok((dtype, if has_cusolver(call)? { Layout::contiguous(&layout.shape) } else { layout }))
}

/// The value of a formula, as a kernel would leave it in `slot`.
pub(super) fn stored(cx: &mut Context, call: &Call, term: &Term, slot: Slot) -> Result<Tensor> {
    Ok(tensors::<1>(&term.finish(cx, call, slot.0, slot.1)?)[0].clone())
}

/// The first `N` results of an op.
pub(super) fn tensors<const N: usize>(results: &Value) -> [Tensor; N] {
    let tensors = results.tensors();
    std::array::from_fn(|nth| tensors[nth].clone())
}

/// As [`result`], for the functions that give an empty `out=` row-major strides.
pub(super) fn copied_result(cx: &mut Context, call: &Call, tensor: Tensor) -> Result<Value> {
    let has_out = call.target().is_some();
    result(call, if has_out { cx.invoke_tensor(op!(contiguous), args![tensor])? } else { tensor })
}

/// The one result of a function, which converts nothing for `out=`.
pub(super) fn result(call: &Call, tensor: Tensor) -> Result<Value> {
    call.check_out_is(tensor.dtype())?;
    Ok(tensor.into())
}

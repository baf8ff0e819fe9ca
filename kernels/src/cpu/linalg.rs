//! Hands each matrix of a batch to `tsr-linalg`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use bytemuck::cast_slice;
use num_complex::{Complex32, Complex64};
use tsr_linalg::{Field, Matrix, Output as Part};

use super::dense::{self, Dense};
use super::{Input, Job, Output, PARALLEL_WORK, Watch, elementwise};
use crate::element::Element;
use crate::memory::Block;
use crate::{DType, Fault, Layout, Routine};

/// A matrix with more elements than this may take so long that Ctrl-C must not wait for it.
const LARGE: usize = 600 * 600;
/// The results of this many matrices are held at a time.
const ROUND: usize = 1 << 12;

pub(super) fn run(routine: Routine, dtype: DType, job: Job, extra: Vec<Job>) -> Result<(), Fault> {
    let jobs = Vec::from_iter([job].into_iter().chain(extra));
    match dtype {
        DType::Float32 => each_matrix::<f32>(routine, jobs),
        DType::Float64 => each_matrix::<f64>(routine, jobs),
        DType::Complex64 => each_matrix::<Complex32>(routine, jobs),
        DType::Complex128 => each_matrix::<Complex64>(routine, jobs),
        _ => Err(Fault::WrongDomain(dtype)),
    }
}

fn each_matrix<T: Field + Element>(routine: Routine, jobs: Vec<Job>) -> Result<(), Fault> {
    let Job { inputs, watch, .. } = jobs[0];
    let batch = &inputs[0].layout.shape[..inputs[0].layout.rank() - routine.dims()];
    let count: usize = batch.iter().product();
    // Only those who check a solve read its fourth input.
    let read = if matches!(routine, Routine::Solve { .. }) { 3 } else { inputs.len() };
    let stacks = inputs.iter().take(read).map(|&input| Stack::<T>::read(input, batch.len(), watch));
    let stacks = stacks.collect::<Result<Vec<_>, _>>()?;
    let compute = |nth: usize| {
        watch.poll();
        interruptibly(routine, stacks.iter().map(|stack| stack.matrix(nth)).collect(), watch)
    };

    let is_long = count > 1 && inputs[0].layout.numel() * stacks[0].rows >= PARALLEL_WORK;
    let mut staged: Vec<(DType, Block<u8>)> = Vec::new();
    for start in (0..count).step_by(ROUND) {
        let round = start..count.min(start + ROUND);
        let results: Vec<_> = if is_long {
            super::threads::map(round, compute)
        } else {
            round.map(compute).collect()
        };
        for (nth, parts) in (start..).zip(results) {
            for (output, part) in parts.iter().enumerate().take(jobs.len()) {
                let (dtype, bytes) = as_bytes(part);
                if nth == 0 {
                    staged.push((dtype, Block::unspecified(count * bytes.len())?));
                }
                staged[output].1[nth * bytes.len()..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }

    for (Job { output, .. }, (dtype, bytes)) in jobs.into_iter().zip(&staged) {
        let layout = &by_columns(output.layout, batch.len());
        let packed = &Layout::contiguous(&layout.shape);
        let inputs = &[Input { bytes: Some(bytes), dtype: *dtype, layout: packed }];
        elementwise::copy(Job { inputs, output: Output { layout, ..output }, watch })?;
    }
    Ok(())
}

/// A decomposition cannot be stopped. So a long one gets a thread, which Ctrl-C leaves behind.
fn interruptibly<T: Field>(routine: Routine, inputs: Vec<Matrix<T>>, watch: Watch) -> Vec<Part<T>> {
    if inputs[0].elements.len() <= LARGE {
        return T::run(routine, inputs);
    }
    let (sender, receiver) = mpsc::channel();
    let worker = thread::spawn(move || drop(sender.send(T::run(routine, inputs))));
    loop {
        match receiver.recv_timeout(Duration::from_millis(10)) {
            Ok(results) => return results,
            Err(RecvTimeoutError::Timeout) => watch.poll(),
            Err(RecvTimeoutError::Disconnected) => {
                panic::resume_unwind(worker.join().expect_err("it has sent nothing"))
            }
        }
    }
}

/// The matrices of one input, column by column. One that the batch repeats is read once.
struct Stack<'a, T> {
    elements: Dense<'a, T>,
    /// Where each matrix starts.
    starts: Layout,
    rows: usize,
    columns: usize,
}

impl<'a, T: Field + Element> Stack<'a, T> {
    fn read(input: Input<'a>, batch: usize, watch: Watch) -> Result<Self, Fault> {
        let mut distinct = by_columns(input.layout, batch);
        let repeated = Vec::from_iter((0..batch).filter(|&dim| distinct.strides[dim] == 0));
        for &dim in &repeated {
            distinct.shape[dim] = 1;
        }
        let mut starts = Layout::contiguous(&distinct.shape).select_dims(0..batch);
        for &dim in &repeated {
            (starts.shape[dim], starts.strides[dim]) = (input.layout.shape[dim], 0);
        }
        let size = |dim: usize| input.layout.shape.get(batch + dim).copied().unwrap_or(1);
        let elements = dense::read_view(input, &distinct, watch)?;
        Ok(Self { elements, starts, rows: size(0), columns: size(1) })
    }

    fn matrix(&self, nth: usize) -> Matrix<T> {
        let Self { rows, columns, .. } = *self;
        let start = self.starts.position(&self.starts.index_of(nth));
        Matrix { rows, columns, elements: self.elements[start..][..rows * columns].to_vec() }
    }
}

/// The view whose row-major order goes down each column in turn.
fn by_columns(layout: &Layout, batch: usize) -> Layout {
    layout.select_dims((0..batch).chain((batch..layout.rank()).rev()))
}

fn as_bytes<T: Element>(part: &Part<T>) -> (DType, &[u8]) {
    match part {
        Part::Elements(values) => (T::DTYPE, cast_slice(values)),
        Part::Reals(values) => (DType::Float64, cast_slice(values)),
        Part::Complexes(values) => (DType::Complex128, cast_slice(values)),
        Part::Integers(values) => (DType::Int32, cast_slice(values)),
    }
}

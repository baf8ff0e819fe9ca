//! Carries flags through a kernel that cannot run on them. See [`Dependence::Blocks`](crate::Dependence).

use std::sync::atomic::AtomicBool;

use crate::{
    Buffer, DType, Domain, Executor, Fault, FloatToInt, Fold, Function, Kernel, Layout, Operand,
    Order, Target,
};

/// Gives each element of `output` the greatest flag in its block of every input. A block is made
/// of the last `dims` dims of the first input, and the dims before them number the blocks.
///
/// It only uses kernels that run on flags, so it works wherever they do.
pub(crate) fn spread_over_blocks(
    executor: Executor,
    dims: usize,
    inputs: &[Operand],
    output: &mut Target,
    cancel: &AtomicBool,
) -> Result<(), Fault> {
    let first = inputs[0].layout;
    let batch = &Layout::contiguous(&first.shape[..first.rank().saturating_sub(dims)]);
    let run = |kernel: Kernel, inputs: &[Operand], buffer: &mut Buffer, layout: &Layout| {
        let target = Target { buffer, dtype: DType::UInt8, layout };
        executor.run(&kernel, Domain::Flags, inputs, &mut [target], cancel).map(drop)
    };

    let mut of_all = executor.zeroed(DType::UInt8, batch.numel())?;
    let mut of_one = executor.room(DType::UInt8, batch.numel())?;
    for &input in inputs {
        let fold = Kernel::Reduce { fold: Fold::Sum, order: Order::Sequential };
        run(fold, &[input], &mut of_one, batch)?;
        let greater = Kernel::Map { function: Function::Maximum, flush_subnormals: false };
        run(greater, &[flags(None, batch), flags(Some(&of_one), batch)], &mut of_all, batch)?;
    }

    let mut repeated = Layout::constant(&output.layout.shape);
    repeated.strides[..batch.rank()].copy_from_slice(&batch.strides);
    let source = flags(Some(&of_all), &repeated);
    run(Kernel::Copy(FloatToInt::X86), &[source], output.buffer, output.layout)
}

fn flags<'a>(buffer: Option<&'a Buffer>, layout: &'a Layout) -> Operand<'a> {
    Operand { buffer, dtype: DType::UInt8, layout }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    /// The inputs are those of `solve`: a batch of transposed matrices, and one vector that the
    /// whole batch shares.
    #[test]
    fn a_flag_reaches_the_results_of_its_matrix_and_no_others() {
        let matrices = Layout::from_dims([(2, 27), (3, 9), (3, 1), (3, 3)], 0);
        let vector = Layout::from_dims([(2, 0), (3, 0), (3, 1)], 0);
        let results = Layout::contiguous(&[2, 3, 3]);
        let with_flag = |len: usize, flagged: usize, flag: i64| {
            let value = |at| Scalar::Int(if at == flagged { flag } else { 0 });
            Buffer::from_fn(DType::UInt8, len, value).unwrap()
        };
        for cell in 0..54 {
            for shared_flag in [0, 1, 3] {
                let (a, b) = (with_flag(54, cell, 2), with_flag(3, cell % 3, shared_flag));
                let inputs = [flags(Some(&a), &matrices), flags(Some(&b), &vector)];
                let buffer = &mut with_flag(18, 0, 9);
                let output = &mut Target { buffer, dtype: DType::UInt8, layout: &results };
                spread_over_blocks(Executor::Cpu, 2, &inputs, output, &AtomicBool::new(false))
                    .unwrap();

                let own_flag = |at: usize| if at / 3 == cell / 9 { 2 } else { 0 };
                let expected = (0..18).map(|at| own_flag(at).max(shared_flag as u8));
                assert_eq!(buffer.bytes(), Vec::from_iter(expected));
            }
        }
    }
}

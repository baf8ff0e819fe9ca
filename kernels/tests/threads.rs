//! Work that is split among threads gives what a plain loop gives.

use std::sync::atomic::AtomicBool;

use tsr_kernels::cpu::{self, Input, Output};
use tsr_kernels::{Buffer, DType, Domain, Fault, Fold, Function, Kernel, Layout, Order, Scalar};

const DTYPE: DType = DType::Int64;
const ROWS: usize = 700;
const COLUMNS: usize = 601;

fn counting(len: usize) -> Buffer {
    Buffer::from_fn(DTYPE, len, |at| Scalar::Int(at as i64)).unwrap()
}

fn run(
    kernel: &Kernel,
    inputs: &[Input],
    buffer: &mut Buffer,
    layout: &Layout,
    cancel: bool,
) -> Result<(), Fault> {
    let output = Output { bytes: buffer.bytes_mut(), dtype: DTYPE, layout };
    cpu::run(kernel, Domain::Numbers(DTYPE), inputs, &mut [output], &AtomicBool::new(cancel))
        .map(drop)
}

#[test]
fn an_in_place_map_writes_its_gapped_view_and_nothing_else() {
    let view = Layout::from_dims([(ROWS, 2), (COLUMNS, 2 * ROWS + 1)], 3);
    let (mut buffer, addend) = (counting(view.end() + 5), counting(ROWS * COLUMNS));
    let dense = Layout::contiguous(&view.shape);
    let inputs = [
        Input { bytes: None, dtype: DTYPE, layout: &view },
        Input { bytes: Some(addend.bytes()), dtype: DTYPE, layout: &dense },
    ];
    run(
        &Kernel::Map { function: Function::Add, flush_subnormals: false },
        &inputs,
        &mut buffer,
        &view,
        false,
    )
    .unwrap();

    let mut expected: Vec<i64> = (0..view.end() as i64 + 5).collect();
    view.positions().zip(0..).for_each(|(position, nth)| expected[position] += nth);
    assert!(
        expected.iter().enumerate().all(|(at, &value)| buffer.get(DTYPE, at) == Scalar::Int(value))
    );
}

#[test]
fn each_row_gets_its_own_sum_unless_the_run_is_cancelled() {
    let (values, matrix, rows) = (
        counting(ROWS * COLUMNS),
        Layout::contiguous(&[ROWS, COLUMNS]),
        Layout::contiguous(&[ROWS]),
    );
    let inputs = [Input { bytes: Some(values.bytes()), dtype: DTYPE, layout: &matrix }];
    let (kernel, mut sums) =
        (Kernel::Reduce { fold: Fold::Sum, order: Order::Halving }, counting(ROWS));

    run(&kernel, &inputs, &mut sums, &rows, false).unwrap();
    let expected = |row: usize| (row * COLUMNS..(row + 1) * COLUMNS).sum::<usize>() as i64;
    assert!((0..ROWS).all(|row| sums.get(DTYPE, row) == Scalar::Int(expected(row))));
    assert_eq!(run(&kernel, &inputs, &mut sums, &rows, true), Err(Fault::Cancelled));
}

//! The fast loops give what the plain ones give.

use std::sync::atomic::AtomicBool;

use tsr_kernels::cpu::{self, Input, Output};
use tsr_kernels::{Buffer, DType, Domain, FloatToInt, Function, Kernel, Layout, Scalar};

fn run(kernel: &Kernel, inputs: &[Input], dtype: DType, layout: &Layout) -> Buffer {
    let mut buffer = Buffer::zeroed(dtype, layout.end()).unwrap();
    let output = Output { bytes: buffer.bytes_mut(), dtype, layout };
    let domain = Domain::Numbers(DType::Float32);
    cpu::run(kernel, domain, inputs, &mut [output], &AtomicBool::new(false)).unwrap();
    buffer
}

fn map(function: Function) -> Kernel {
    Kernel::Map { function, flush_subnormals: false }
}

#[test]
fn bfloat16_arithmetic_rounds_the_float32_result() {
    let dtype = DType::BFloat16;
    // Every bit pattern, from an odd offset and with an odd count.
    let left: Vec<u16> = (0..=u16::MAX).collect();
    let right: Vec<u16> = left.iter().map(|bits| bits.wrapping_mul(0x0103)).collect();
    let layout = &Layout::from_dims([(left.len() - 1, 1)], 1);
    let inputs = [&left, &right].map(|bits| Input {
        bytes: Some(bytemuck::cast_slice(bits)),
        dtype,
        layout,
    });

    for function in [Function::Add, Function::Sub, Function::Mul, Function::Div] {
        let fast = run(&map(function), &inputs, dtype, layout);
        let wide = run(&map(function), &inputs, DType::Float32, layout);
        for at in layout.positions() {
            let rounded = half::bf16::from_f32(wide.get(DType::Float32, at).to_f64() as f32);
            let found: half::bf16 = bytemuck::cast_slice(fast.bytes())[at];
            let is_same = found.to_bits() == rounded.to_bits();
            assert!(is_same || (found.is_nan() && rounded.is_nan()), "{function:?} at {at}");
        }
    }
}

#[test]
fn exp_of_an_element_does_not_depend_on_its_neighbours() {
    let values = [0.5, -3.0, 86.9, -86.9, 88.5, -100.0, 200.0, f32::NEG_INFINITY];
    let exp = |values: &[f32]| {
        let (dtype, layout) = (DType::Float32, &Layout::contiguous(&[values.len()]));
        let input = Input { bytes: Some(bytemuck::cast_slice(values)), dtype, layout };
        let results = run(&map(Function::Exp), &[input], dtype, layout);
        bytemuck::cast_slice::<_, f32>(results.bytes()).to_vec()
    };
    let together = exp(&values);
    assert_eq!(together, values.map(|value| exp(&[value])[0]));
    assert_eq!(together[6..], [f32::INFINITY, 0.0]);
}

#[test]
fn a_transposed_copy_fills_its_rims() {
    let dtype = DType::Int32;
    for (rows, columns) in [(2, 3), (4, 8), (7, 5), (131, 259), (1301, 1303)] {
        let source = Layout::from_dims([(rows, 1), (columns, rows + 1)], 2);
        let values = Buffer::from_fn(dtype, source.end(), |at| Scalar::Int(at as i64)).unwrap();
        let input = Input { bytes: Some(values.bytes()), dtype, layout: &source };
        let copy = Kernel::Copy(FloatToInt::X86);
        let copied = run(&copy, &[input], dtype, &Layout::contiguous(&source.shape));
        let found = bytemuck::cast_slice::<_, i32>(copied.bytes()).iter().map(|&at| at as usize);
        assert!(found.eq(source.positions()), "{rows} x {columns}");
    }
}

//! What is taken to hold where nothing is recorded of a backend.

use super::cpu::{ANSWERS as CPU, CASCADE, UNSTABLE_SORTS};
use crate::device::rules::Accumulator::AtLeastFloat32;
use crate::device::rules::Evidence::Assumed;
use crate::device::rules::*;

pub(super) const ANSWERS: Answers = Answers {
    name: "",
    description: "",

    strides: assumed(CPU.strides),
    new_memory: assumed(CPU.new_memory),
    resizing: assumed(CPU.resizing),
    float64: assumed(CPU.float64),
    dtypes: rule(
        DTypeLists::Observed(&[]),
        Assumed,
        "an op takes the dtypes that it takes on both the CPU and cuda",
    ),
    host_generator: rule(
        false,
        Assumed,
        "random numbers are the CPU generator's; the real device draws others",
    ),
    host_operands: CPU.host_operands,

    sum: assumed(CPU.sum),
    product: rule(AtLeastFloat32, Assumed, "prod accumulates in at least float32"),
    scan: rule(AtLeastFloat32, Assumed, "cumsum and cumprod accumulate in at least float32"),
    trace: rule(AtLeastFloat32, Assumed, "trace accumulates in at least float32"),
    variance: rule(AtLeastFloat32, Assumed, "var and std accumulate in at least float32"),
    norm: assumed(CPU.norm),
    softmax: assumed(CPU.softmax),
    matmul: assumed(CPU.matmul),
    convolution: assumed(CPU.convolution),
    pooling: assumed(CPU.pooling),
    reduction_order: rule(CASCADE, Assumed, "reductions add in the CPU's order"),
    scan_order: assumed(CPU.scan_order),
    mean_by_reciprocal: assumed(CPU.mean_by_reciprocal),
    two_pass_variance: rule(false, Assumed, "var and std use Welford's method"),
    tf32: assumed(CPU.tf32),
    logcumsumexp: assumed(CPU.logcumsumexp),

    ieee_math: unknown("how division and functions round, and what they make of NaN and inf"),
    arange: rule(Counting::ByIndex, Assumed, "arange computes each element from its own index"),
    linspace: assumed(CPU.linspace),
    addcmul: assumed(CPU.addcmul),
    half_powers: assumed(CPU.half_powers),
    half_scalars: assumed(CPU.half_scalars),
    divides_by_reciprocal: assumed(CPU.divides_by_reciprocal),
    quotient_by_zero: unknown("what integer division by zero gives"),
    remainder_by_zero: unknown("what an integer remainder by zero gives"),
    quotient_through_float: assumed(CPU.quotient_through_float),
    float_to_int: unknown("what a float becomes in an integer type that cannot hold it"),
    flushed: assumed(CPU.flushed),
    max_skips_nan: assumed(CPU.max_skips_nan),
    bad_index: unknown("what an index out of range does"),

    bool_matmul: unknown("whether matrix products of bool tensors work"),
    integer_resampling: unknown("whether interpolate takes integers"),
    linalg_library: assumed(CPU.linalg_library),
    convolver: rule(Convolver::Cudnn, Assumed, "convolutions keep channels_last"),
    integer_convolution: assumed(CPU.integer_convolution),
    no_out_channels: unknown("what a transposed convolution does with out_channels=0"),
    empty_transposed_output: unknown("what a transposed convolution does when its output is empty"),
    cut_window_divisor: assumed(CPU.cut_window_divisor),
    // torch_xla lets them through in baddbmm.
    ignored_nonfinite: unknown("whether NaN and inf in the input are ignored with beta=0"),
    unusual_norm: assumed(CPU.unusual_norm),
    extreme_of_all: assumed(CPU.extreme_of_all),
    float32_eps: assumed(CPU.float32_eps),
    half_steps: rule(false, Assumed, "an op on 16-bit floats works in float32, and rounds once"),
    max_pool_loops: assumed(CPU.max_pool_loops),
    norm_kernels: assumed(CPU.norm_kernels),
    attention: rule(
        FusedAttention { grad_fn: None, flash: super::cpu::FLASH },
        Assumed,
        "attention is fused where it is on the CPU, and then keeps the query's strides; the real \
         device chooses among kernels of its own",
    ),
    fused_layers: assumed(CPU.fused_layers),
    nearest: unknown("which source index nearest resampling reads"),
    nearest_exact: unknown("which source index nearest-exact resampling reads"),
    bilinear_uses_scale: assumed(CPU.bilinear_uses_scale),
    same_size_resampling: assumed(CPU.same_size_resampling),

    edge_pad_keeps_format: assumed(CPU.edge_pad_keeps_format),
    shuffle_keeps_format: assumed(CPU.shuffle_keeps_format),
    group_norm_keeps_format: assumed(CPU.group_norm_keeps_format),
    fourier_strides: assumed(CPU.fourier_strides),
    other_formats: assumed(CPU.other_formats),
    image_statistics: rule(AtLeastFloat32, Assumed, "batch_norm accumulates in at least float32"),
    bad_loss_input: unknown("what a loss does with a bad class or probability"),
    atomic_adds: assumed(CPU.atomic_adds),
    sort_ties: assumed(CPU.sort_ties),
    topk_ties_in_order: assumed(CPU.topk_ties_in_order),
    unstable_sorts: rule(
        UNSTABLE_SORTS,
        Assumed,
        "where the order of equal keys is not promised, it is the CPU's",
    ),
};

//! Kernels that work along the last dim.

use super::job::{Array, Job, Launch, THREADS};
use crate::{DType, Fault, Running, ScanOrder, Sorting};

pub(super) fn row_len(array: &Array) -> usize {
    array.layout.shape.last().copied().unwrap_or(1)
}

pub(super) fn scan(job: &Job, running: Running, order: ScanOrder) -> Result<(), Fault> {
    const LONGEST_CHUNK: usize = 1024;
    let len = row_len(&job.output);
    let is_exact = job.number().is_none_or(DType::is_integral);
    let rows = job.output.layout.numel() / len;
    let (identity, combine) = match running {
        _ if job.number().is_none() => (0.0_f64, "a + b"),
        Running::Sum => (0.0, "a + b"),
        Running::Product => (1.0, "a * b"),
        Running::LogSumExp => (f64::NEG_INFINITY, "log_sum(a, b)"),
        Running::ArgExtreme { greatest } => {
            return job.launch(&Launch {
                files: &[include_str!("cu/running_extreme.cu")],
                params: vec![len, greatest.into()],
                grid: Some((rows.div_ceil(THREADS), THREADS)),
                ..Launch::default()
            });
        }
    };
    let chunk = match order {
        _ if is_exact && len > rows => len.next_power_of_two().min(LONGEST_CHUNK),
        ScanOrder::Sequential => 1,
        ScanOrder::Tree { chunk } if chunk <= LONGEST_CHUNK && chunk.is_power_of_two() => chunk,
        ScanOrder::Tree { .. } => return Err(Fault::NoKernel("this order of additions")),
    };
    job.launch(&Launch {
        files: &[include_str!("cu/scan.cu")],
        defines: vec![("COMBINE", combine.to_owned())],
        params: vec![len, identity.to_bits() as usize, chunk],
        grid: Some(if chunk == 1 { (rows.div_ceil(THREADS), THREADS) } else { (rows, chunk / 2) }),
        ..Launch::default()
    })
}

pub(super) fn softmax(job: &Job, log: bool) -> Result<(), Fault> {
    by_warps(job, include_str!("cu/softmax.cu"), log.into())
}

pub(super) fn standardize(job: &Job, eps: f64) -> Result<(), Fault> {
    by_warps(job, include_str!("cu/standardize.cu"), eps.to_bits() as usize)
}

/// Gives each row to a warp.
fn by_warps(job: &Job, file: &'static str, option: usize) -> Result<(), Fault> {
    let len = row_len(&job.output);
    job.launch(&Launch {
        files: &[include_str!("cu/warp.cu"), file],
        params: vec![len, option],
        grid: Some(((job.output.layout.numel() / len).div_ceil(THREADS / 32), THREADS)),
        ..Launch::default()
    })
}

pub(super) fn sort(job: &Job, descending: bool, method: Sorting) -> Result<(), Fault> {
    /// The work grows with the square of the length.
    const LONGEST_ROW: usize = 1 << 14;
    let (len, kept) = (row_len(&job.inputs[0]), row_len(&job.output));
    if len > LONGEST_ROW {
        return Err(Fault::NoKernel("sorting rows this long"));
    }
    if method != Sorting::Stable && job.number().is_some() {
        return Err(Fault::NoKernel("this order of ties"));
    }
    job.launch(&Launch {
        files: &[include_str!("cu/sort.cu")],
        params: vec![len, kept, descending.into()],
        grid: Some((job.inputs[0].layout.numel().div_ceil(THREADS), THREADS)),
        ..Launch::default()
    })
}

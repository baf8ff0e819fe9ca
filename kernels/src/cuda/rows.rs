//! Kernels in which each element depends on all of its row, which lies along the last dim.

use super::job::{Job, Launch, THREADS};
use crate::{Fault, Sorting};

pub(super) fn softmax(job: &Job, log: bool) -> Result<(), Fault> {
    by_rows(job, include_str!("cu/softmax.cu"), 32, &[log.into()])
}

pub(super) fn standardize(job: &Job, lanes: usize, paired: bool, eps: f64) -> Result<(), Fault> {
    let options = [lanes, 1 + usize::from(paired), eps.to_bits() as usize];
    by_rows(job, include_str!("cu/standardize.cu"), lanes, &options)
}

/// Gives each row to `width` threads of one warp.
fn by_rows(job: &Job, file: &'static str, width: usize, options: &[usize]) -> Result<(), Fault> {
    let len = job.output.row_len();
    job.launch(&Launch {
        files: &[include_str!("cu/warp.cu"), file],
        params: [&[len], options].concat(),
        grid: Some(((job.output.layout.numel() / len).div_ceil(THREADS / width), THREADS)),
        ..Launch::default()
    })
}

pub(super) fn sort(job: &Job, descending: bool, method: Sorting) -> Result<(), Fault> {
    /// The work grows with the square of the length.
    const LONGEST_ROW: usize = 1 << 14;
    let (len, kept) = (job.inputs[0].row_len(), job.output.row_len());
    if len > LONGEST_ROW {
        return Err(Fault::NoKernel("sorting rows this long"));
    }
    if method != Sorting::Stable {
        return Err(Fault::NoKernel("this order of ties"));
    }
    job.launch(&Launch {
        files: &[include_str!("cu/sort.cu")],
        params: vec![len, kept, descending.into()],
        grid: Some((job.inputs[0].layout.numel().div_ceil(THREADS), THREADS)),
        ..Launch::default()
    })
}

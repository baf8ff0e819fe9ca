//! Gathers and scatters.

use super::job::{Job, Launch};
use crate::{Combine, Dims, Fault, Lookups};

/// In the order of the actions in `index.cu`.
#[derive(Clone, Copy)]
enum Action {
    Gather,
    Check,
    Scatter,
}

pub(super) fn gather(job: &Job, lookups: &Lookups) -> Result<(), Fault> {
    launch(job, lookups, Action::Gather, 1, None)
}

pub(super) fn scatter(job: &Job, lookups: &Lookups, combine: Combine) -> Result<(), Fault> {
    // Checking first leaves the tensor whole if an index is bad.
    launch(job, lookups, Action::Check, 1, None)?;
    let combined = match combine {
        Combine::Replace => return launch(job, lookups, Action::Scatter, 1, None),
        Combine::Add => "a + b",
        Combine::Multiply => "a * b",
        Combine::Max => "maximum(a, b)",
        Combine::Min => "minimum(a, b)",
    };
    // Only values along dims of stride 0 can meet. One thread takes them all, in the host's order.
    let origins = &job.output.layout;
    let (meeting, apart): (Dims, Dims) =
        (0..origins.rank()).partition(|&dim| origins.strides[dim] == 0);
    let run = origins.select_dims(meeting.clone()).numel();
    let mut job = job.clone();
    job.select_dims(apart.iter().chain(&meeting).copied());
    launch(&job, lookups, Action::Scatter, run, Some(combined))
}

/// Each thread takes `run` consecutive elements.
fn launch(
    job: &Job,
    lookups: &Lookups,
    action: Action,
    run: usize,
    combined: Option<&str>,
) -> Result<(), Fault> {
    if lookups.lenient {
        return Err(Fault::NoKernel("clamping indices"));
    }
    let dims = lookups
        .dims
        .iter()
        .zip(&job.inputs[1..])
        .flat_map(|(dim, index)| [dim.size, dim.stride, index.dtype.size()]);
    job.launch(&Launch {
        files: &[include_str!("cu/index.cu")],
        defines: combined.iter().map(|&text| ("COMBINED", text.to_owned())).collect(),
        params: [action as usize, run, lookups.wrap.into(), lookups.dims.len()]
            .into_iter()
            .chain(dims)
            .collect(),
        faults: Some(&lookups.dims),
        ..Launch::default()
    })
}

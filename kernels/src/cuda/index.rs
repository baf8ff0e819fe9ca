//! Gathers and scatters. Where indices repeat, values arrive in the host's order, so no run differs
//! from another, and marks follow the values that they belong to.

use super::job::{Array, Job, Launch, THREADS};
use crate::{Combine, DType, Dims, Domain, Fault, Layout, Lookups};

/// One thread takes up to this many values that might meet. More are sorted by where they go.
const LONGEST_RUN: usize = 1024;
/// How many values are sorted at a time. They may all go to one element, and so to one thread.
const BATCH: usize = 1 << 18;

#[derive(Clone, Copy)]
enum Action<'a> {
    Gather,
    Check,
    /// Each thread takes `run` consecutive values.
    Scatter {
        run: usize,
    },
    MakeKeys(Batch<'a>),
    ScatterByKeys(Batch<'a>),
}

/// The values from `first` on, and room for a key for each.
#[derive(Clone, Copy)]
struct Batch<'a> {
    first: usize,
    keys: &'a Array,
}

pub(super) fn gather(job: &Job, lookups: &Lookups) -> Result<(), Fault> {
    launch(job, lookups, Action::Gather, None)
}

pub(super) fn scatter(job: &Job, lookups: &Lookups, combine: Combine) -> Result<(), Fault> {
    let combined = match combine {
        Combine::Replace => None,
        Combine::Add => Some("a + b"),
        Combine::Multiply => Some("a * b"),
        Combine::Max => Some("maximum(a, b)"),
        Combine::Min => Some("minimum(a, b)"),
    };
    // Checking first leaves the tensor whole if an index is bad.
    launch(job, lookups, Action::Check, combined)?;

    // Unless the target overlaps itself, only values along dims of stride 0 can meet. Those go last.
    let origins = &job.output.layout;
    let indexed = lookups.dims.iter().map(|dim| (dim.size, dim.stride));
    let reached = origins.dims().chain(indexed).filter(|&(_, stride)| stride > 0);
    let overlaps = !Layout::from_dims(reached, 0).is_spaced();
    let (meeting, apart): (Dims, Dims) =
        (0..origins.rank()).partition(|&dim| overlaps || origins.strides[dim] == 0);
    let (count, run) = (origins.numel(), origins.select_dims(meeting.clone()).numel());
    let mut job = job.clone();
    job.select_dims(apart.iter().chain(&meeting).copied());
    if run <= LONGEST_RUN {
        return launch(&job, lookups, Action::Scatter { run }, combined);
    }

    let (_buffer, keys) = job.scratch(DType::Int64, &[count.next_power_of_two().min(BATCH)])?;
    for first in (0..count).step_by(BATCH) {
        if first > 0 {
            job.allow_interrupt()?;
        }
        let batch = Batch { first, keys: &keys };
        launch(&job, lookups, Action::MakeKeys(batch), combined)?;
        sort(&job, &keys)?;
        launch(&job, lookups, Action::ScatterByKeys(batch), combined)?;
    }
    Ok(())
}

/// The number of keys is a power of two.
fn sort(job: &Job, keys: &Array) -> Result<(), Fault> {
    let (len, domain) = (keys.row_len(), Domain::Numbers(DType::Int64));
    let job = Job { domain, inputs: Vec::new(), output: keys.clone(), ..*job };
    for level in 1..=len.ilog2() {
        for step in (0..level).rev() {
            job.launch(&Launch {
                files: &[include_str!("cu/bitonic.cu")],
                params: vec![1 << level, 1 << step],
                grid: Some(((len / 2).div_ceil(THREADS), THREADS)),
                ..Launch::default()
            })?;
        }
    }
    Ok(())
}

fn launch(
    job: &Job,
    lookups: &Lookups,
    action: Action,
    combined: Option<&str>,
) -> Result<(), Fault> {
    if lookups.lenient {
        return Err(Fault::NoKernel("clamping indices"));
    }
    // `index.cu` numbers the actions so.
    let (number, run, batch) = match action {
        Action::Gather => (0, 1, None),
        Action::Check => (1, 1, None),
        Action::Scatter { run } => (2, run, None),
        Action::MakeKeys(batch) => (3, 1, Some(batch)),
        Action::ScatterByKeys(batch) => (4, 1, Some(batch)),
    };
    let threads = batch.map_or(job.output.layout.numel() / run, |batch| batch.keys.row_len());
    let (keys, first) = batch.map_or((0, 0), |batch| (batch.keys.start() as usize, batch.first));
    let dims = lookups
        .dims
        .iter()
        .zip(&job.inputs[1..])
        .flat_map(|(dim, index)| [dim.size, dim.stride, index.dtype.size()]);
    job.launch(&Launch {
        files: &[include_str!("cu/index.cu")],
        defines: combined.iter().map(|&text| ("COMBINED", text.to_owned())).collect(),
        params: [number, run, keys, first, threads, lookups.wrap.into(), lookups.dims.len()]
            .into_iter()
            .chain(dims)
            .collect(),
        grid: Some((threads.div_ceil(THREADS), THREADS)),
        // The other actions come after a check.
        faults: matches!(action, Action::Gather | Action::Check).then_some(&lookups.dims),
    })
}

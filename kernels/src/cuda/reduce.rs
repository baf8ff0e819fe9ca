//! How a reduction is spread over threads and blocks.

use super::job::{Array, Job, Launch, THREADS};
use crate::{Block, Buffer, DType, Fault, Fold, Order};

const WARP: usize = 32;
/// The most that any fold's state takes.
const STATE_BYTES: usize = 32;

pub(super) fn reduce(mut job: Job, fold: Fold, order: Order) -> Result<(), Fault> {
    let outputs = job.output.layout.numel();
    let len = job.inputs[0].layout.numel() / outputs;
    let (name, argument) = match fold {
        _ if job.number().is_none() => ("Sum<N>".to_owned(), 0.0),
        Fold::Sum => ("Sum<N>".to_owned(), 0.0),
        Fold::Mean { factor: Some(factor) } => ("Mean<N>".to_owned(), factor),
        Fold::Product => ("Product<N>".to_owned(), 0.0),
        Fold::Extreme { greatest, skip_nan: false } => {
            (format!("Extreme<N, {greatest}, false>"), 0.0)
        }
        Fold::ArgExtreme { greatest, skip_nan: false } => {
            (format!("Extreme<N, {greatest}, true>"), 0.0)
        }
        Fold::Norm(p) => ("Norm<N>".to_owned(), p),
        Fold::Variance { correction, root } if job.inputs.len() == 1 => {
            (format!("Variance<N, {root}>"), correction)
        }
        _ => return Err(Fault::NoKernel("this fold")),
    };
    let rounds = job.number().is_some_and(|dtype| !dtype.is_integral())
        && !matches!(fold, Fold::Extreme { .. } | Fold::ArgExtreme { .. })
        && fold != Fold::Norm(f64::INFINITY);
    let block = match order {
        Order::Block(block) if block.warp == WARP && !block.neighbours => block,
        _ if !rounds || len <= 1 => any_order(&job.inputs[0], outputs, len),
        _ => return Err(Fault::NoKernel("this order of additions")),
    };

    let sharing = block.width * block.height;
    let slots = if block.width == 1 {
        (1024 / sharing).min(WARP.max(THREADS / sharing))
    } else {
        (THREADS / sharing).max(1)
    };
    let partials = if block.blocks > 1 { outputs * block.blocks * STATE_BYTES } else { 0 };
    let partials = Buffer::zeroed_on(job.gpu, partials)?;
    job.inputs.truncate(1);
    job.inputs.push(Array::of(&partials, DType::UInt8, job.gpu)?);

    let pass = |merges_blocks: bool| {
        let shape = [len, block.width, block.height, slots, block.blocks];
        let loading = [block.vectorized.into(), job.inputs[0].layout.offset];
        job.launch(&Launch {
            files: &[
                include_str!("cu/warp.cu"),
                include_str!("cu/folds.cu"),
                include_str!("cu/reduce.cu"),
            ],
            defines: vec![("FOLD", name.clone()), ("TOTALS", block.totals.to_string())],
            params: [&shape[..], &loading, &[merges_blocks.into(), argument.to_bits() as usize]]
                .concat(),
            grid: Some((
                outputs.div_ceil(slots) * if merges_blocks { 1 } else { block.blocks },
                sharing * slots,
            )),
            faults: None,
        })
    };
    pass(false)?;
    if block.blocks > 1 { pass(true) } else { Ok(()) }
}

/// For a fold whose result is the same in every order.
fn any_order(input: &Array, outputs: usize, len: usize) -> Block {
    let threads = (len / 4).clamp(1, THREADS).next_power_of_two();
    let is_along_rows = input.dims()[0].1 <= 1 || outputs == 1;
    let (width, height) = if is_along_rows { (threads, 1) } else { (1, threads.min(8)) };
    let blocks = (len / (width * height * 64)).clamp(1, (1024 / outputs).max(1));
    Block { width, height, blocks, warp: WARP, totals: 4, vectorized: false, neighbours: false }
}

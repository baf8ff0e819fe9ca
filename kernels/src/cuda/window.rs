//! Matrix products, sliding windows and resampling.

use super::job::{Array, Job, Launch, MAX_DIMS};
use crate::{Buffer, Convolution, DType, Fault, Layout, Pooling, Scalar, Slide, Tap};

pub(super) fn matmul(job: &Job, tf32: bool) -> Result<(), Fault> {
    const TILE: usize = 16;
    let shape = &job.output.layout.shape;
    let (rows, columns) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let batches = job.output.layout.numel() / (rows * columns);
    job.launch(&Launch {
        files: &[include_str!("cu/matmul.cu")],
        params: vec![rows, columns, job.inputs[0].row_len(), tf32.into()],
        grid: Some((batches * rows.div_ceil(TILE) * columns.div_ceil(TILE), TILE * TILE)),
        ..Launch::default()
    })
}

/// `Window` in `window.cu`.
fn window(job: &Job, slides: &[Slide]) -> Vec<usize> {
    let sizes = |array: &Array| array.layout.shape[array.layout.rank() - slides.len()..].to_vec();
    let mut words = [1, 1, 1, 1, 0, 1, 0].repeat(3 - slides.len());
    for ((slide, input), output) in slides.iter().zip(sizes(&job.inputs[0])).zip(sizes(&job.output))
    {
        words.extend([input, output, slide.size, slide.stride, slide.padding, slide.dilation]);
        words.push(slide.adaptive.into());
    }
    words
}

pub(super) fn convolve(job: &Job, convolution: &Convolution) -> Result<(), Fault> {
    if convolution.carry.is_some() {
        return Err(Fault::NoKernel("rounding after each tap"));
    }
    let mut params = window(job, &convolution.slides);
    params.extend([job.inputs[0].layout.shape[1], job.output.layout.shape[1], convolution.groups]);
    params.extend([convolution.transposed, convolution.tf32].map(usize::from));
    job.launch(&Launch {
        files: &[include_str!("cu/window.cu"), include_str!("cu/convolve.cu")],
        params,
        ..Launch::default()
    })
}

pub(super) fn pool(job: &Job, slides: &[Slide], pooling: Pooling) -> Result<(), Fault> {
    let mut params = window(job, slides);
    params.extend(match pooling {
        Pooling::Max => [1, 0, 0],
        Pooling::Average { count_padding, divisor } => {
            [0, count_padding.into(), divisor.unwrap_or(0) as usize]
        }
    });
    job.launch(&Launch {
        files: &[include_str!("cu/window.cu"), include_str!("cu/pool.cu")],
        params,
        ..Launch::default()
    })
}

fn whole(number: usize) -> Scalar {
    Scalar::Int(number as i64)
}

pub(super) fn pick(mut job: Job, sources: &[Option<Vec<usize>>]) -> Result<(), Fault> {
    if sources.len() > MAX_DIMS {
        return Err(Fault::NoKernel("more than 8 dims"));
    }
    let mut displacements = Vec::new();
    for (listed, (size, stride)) in sources.iter().zip(job.inputs[0].layout.dims()).rev() {
        let indices = listed.clone().unwrap_or_else(|| (0..size).collect());
        displacements.extend(indices.into_iter().map(|index| whole(index * stride)));
    }
    let _table = job.add_table(DType::Int64, &displacements)?;
    let params =
        [sources.len()].into_iter().chain(job.output.layout.shape.iter().rev().copied()).collect();
    job.launch(&Launch { files: &[include_str!("cu/pick.cu")], params, ..Launch::default() })
}

/// One launch for each dim, from the last.
pub(super) fn blend(job: &Job, taps: &[Vec<Vec<Tap>>]) -> Result<(), Fault> {
    let mut input = job.inputs[0].clone();
    let mut inner = 1;
    // Each pass reads the buffer that the one before it wrote.
    let mut held = Vec::new();
    for (nth, taps) in taps.iter().enumerate().rev() {
        let dim = input.layout.rank() - held.len() - 1;
        let mut shape = input.layout.shape.clone();
        let from = std::mem::replace(&mut shape[dim], taps.len());
        let (dtype, layout) = (job.number().unwrap_or(DType::UInt8), Layout::contiguous(&shape));
        let between = Buffer::zeroed_on(
            job.gpu,
            if nth == 0 { 0 } else { layout.numel().saturating_mul(dtype.size()) },
        )?;
        let output = if nth == 0 {
            job.output.clone()
        } else {
            Array { layout, ..Array::of(&between, dtype, job.gpu)? }
        };

        let mut pass = Job { inputs: vec![input], output, ..*job };
        let ends = taps.iter().scan(0, |end, taps| {
            *end += taps.len();
            Some(*end)
        });
        let column = |part: fn(&Tap) -> Scalar| taps.iter().flatten().map(part).collect::<Vec<_>>();
        let _tables = [
            pass.add_table(
                DType::Int64,
                &[0].into_iter().chain(ends).map(whole).collect::<Vec<_>>(),
            )?,
            pass.add_table(DType::Int64, &column(|tap| whole(tap.source)))?,
            pass.add_table(DType::Float64, &column(|tap| tap.weight.into()))?,
        ];
        pass.launch(&Launch {
            files: &[include_str!("cu/blend.cu")],
            params: vec![from, taps.len(), inner],
            ..Launch::default()
        })?;
        (input, inner) = (pass.output, inner * taps.len());
        held.push(between);
    }
    Ok(())
}

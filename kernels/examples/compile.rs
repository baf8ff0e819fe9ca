//! Compiles CUDA sources with a real NVRTC, as tsr would. It needs no GPU.
//!
//!     compile LIBRARY SOURCE...
//!
//! The sources must cover every file of `src/cuda/cu`. `tests/cuda/compile` runs this in the root of
//! the checkout, which need not be the one that built it.

use std::error::Error;
use std::fs;

use rayon::prelude::*;
use tsr_kernels::cuda::Nvrtc;

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (library, paths) = arguments.split_first().ok_or("usage: compile LIBRARY SOURCE...")?;
    let nvrtc = Nvrtc::open(library.as_ref()).ok_or(format!("{library} is no NVRTC"))?;
    let sources: Vec<String> = paths.iter().map(fs::read_to_string).collect::<Result<_, _>>()?;

    // Pascal lacks a feature of later GPUs. The others are the A100, the H100 and both extremes.
    let known = &nvrtc.architectures;
    let mut targets = vec![known[0], 61, 80, 90, known[known.len() - 1]];
    targets.retain(|target| known.contains(target));
    targets.dedup();

    // Each source gets one target, and one source of each file gets them all.
    let mut jobs: Vec<(usize, u32)> =
        (0..sources.len()).zip(targets.iter().copied().cycle()).collect();
    for file in fs::read_dir("kernels/src/cuda/cu")? {
        let path = file?.path();
        let text = fs::read_to_string(&path)?;
        let user = sources.iter().position(|source| source.contains(&text));
        let user = user.ok_or(format!("no source uses {}", path.display()))?;
        jobs.extend(targets.iter().map(|&target| (user, target)));
    }
    jobs.sort_unstable();
    jobs.dedup();

    let compile = |&(nth, target): &(usize, u32)| match nvrtc.compile(&sources[nth], target) {
        Ok(image) if image.starts_with(b"\x7fELF") => None,
        Ok(_) => Some(format!("{}: the result is no machine code", paths[nth])),
        Err(fault) => Some(format!("{}: {fault}", paths[nth])),
    };
    let failures: Vec<String> = jobs.par_iter().filter_map(compile).collect();
    if let Some(first) = failures.first() {
        eprintln!("{first}");
        return Err(format!("{nvrtc} failed {} of {} times", failures.len(), jobs.len()).into());
    }
    let (major, minor) = nvrtc.version;
    println!("NVRTC {major}.{minor} compiled {} kernels, among sm {targets:?}", sources.len());
    Ok(())
}

//! `tsr doctor`: what this machine has, and what each device means on it.

use tsr_engine::{Context, Device, GpuSummary, Hardware, args, op};

use crate::{Document, Line, Role};

/// Reports on the driver, NVRTC and GPUs, after running test kernels on each GPU.
pub fn doctor() -> Document {
    let hardware = Hardware::probe();
    let mut document = Document::default();
    let row = |label: &str, found: Option<String>| {
        vec![
            Line::new(Role::Heading, label),
            found.map_or(Line::new(Role::Note, "not found"), Line::from),
        ]
    };
    let place = hardware
        .nvrtc_folder
        .as_ref()
        .map_or("on the library path".to_owned(), |folder| format!("in {}", folder.display()));
    let mut rows = vec![
        row("driver", hardware.driver.map(|(major, minor)| format!("for CUDA {major}.{minor}"))),
        row("NVRTC", hardware.nvrtc.map(|(major, minor)| format!("{major}.{minor}, {place}"))),
    ];
    let mut unfit = Vec::new();
    for (index, gpu) in hardware.gpus.iter().enumerate() {
        let trial = gpu.compiler.as_ref().map(|_| trial(index));
        let verdict = match &trial {
            Some(Ok(())) => "the test kernels ran".to_owned(),
            Some(Err(why)) => format!("a test kernel failed: {why}"),
            None => format!("it cannot be used, so cuda:{index} is the model"),
        };
        rows.push(row(&format!("cuda:{index}"), Some(format!("{}; {verdict}", describe(gpu)))));
        for reason_for_no_verdict in &gpu.obstacles {
            rows.push(row("", Some(reason_for_no_verdict.clone())));
        }
        if let Some(compiler) = &gpu.compiler {
            rows.push(row("", Some(format!("{compiler} compiles for it"))));
        }
        if trial != Some(Ok(())) {
            unfit.push(gpu);
        }
    }
    if hardware.gpus.is_empty() {
        rows.push(row("GPU", hardware.problem.as_ref().map(|problem| format!("none: {problem}"))));
    }
    document.table(rows);
    document.blank();
    document.append(devices(Context::new().settings()));

    for remedy in remedies(&hardware, &unfit) {
        document.labelled(Role::Note, "for a real cuda", remedy);
    }
    document
}

fn describe(gpu: &GpuSummary) -> String {
    let gibibytes = gpu.bytes as f64 / f64::from(1 << 30);
    let speed = match gpu.bandwidth / 1_000_000_000 {
        0 => String::new(),
        peak => format!(" at {peak} GB/s"),
    };
    format!("{}, sm_{}, {gibibytes:.0} GiB{speed}", gpu.name, gpu.architecture)
}

/// What each name of a device stands for.
pub(crate) fn devices(settings: tsr_engine::Settings) -> Document {
    let row = |device: Device| {
        let meaning = device
            .hardware(settings)
            .map(|name| format!("tsr's own kernels on the {name}, following PyTorch's CUDA rules"));
        let source = Line::new(Role::Faint, device.source(settings).name());
        vec![
            Line::new(Role::Heading, device.kind()),
            source,
            meaning.as_deref().unwrap_or(device.description()).into(),
        ]
    };
    let mut document = Document::default();
    let real = vec![
        Line::new(Role::Heading, "torch:KIND"),
        Line::new(Role::Faint, "measured"),
        "real PyTorch on its cpu, cuda, mps or xla, if it is installed".into(),
    ];
    document.table(Device::all().map(row).chain([real]));
    document
}

/// Runs what a first session would, which is the only proof that driver, NVRTC and GPU fit
/// together.
fn trial(index: usize) -> Result<(), String> {
    let total = first_session(&format!("cuda:{index}")).map_err(|error| error.to_string())?;
    // Each of the 4 rows is the running total of 4 quarters.
    if total == Some(10.0) { Ok(()) } else { Err("its result is wrong".to_owned()) }
}

/// Floats go through every kind of kernel whose threads work together, and are searched for NaN.
fn first_session(device: &str) -> tsr_engine::Result<Option<f64>> {
    let cx = &mut Context::new();
    let ones = cx.invoke(op!(ones), args![4, 4; device = device])?;
    let twos = cx.invoke(op!(add), args![&ones, 1])?;
    let eights = cx.invoke(op!(matmul), args![twos, ones])?;
    let quarters = cx.invoke(op!(softmax), args![eights, 1])?;
    let running = cx.invoke(op!(cumsum), args![quarters, 1])?;
    let total = cx.invoke(op!(sum), args![running])?;
    Ok(cx.invoke(op!(item), args![total])?.as_scalar().map(|total| total.to_f64()))
}

fn remedies(hardware: &Hardware, unfit: &[&GpuSummary]) -> Vec<String> {
    let mut remedies = Vec::new();
    match hardware.driver {
        None => {
            remedies.push("install NVIDIA's driver, on a machine with an NVIDIA GPU".to_owned())
        }
        Some((..12, _)) => remedies.push("install a driver for CUDA 12 or later".to_owned()),
        Some(_) if hardware.gpus.is_empty() => remedies.push(
            "check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it"
                .to_owned(),
        ),
        Some(_) => {}
    }
    let (closed, unsuited): (Vec<&GpuSummary>, Vec<_>) = unfit.iter().partition(|gpu| !gpu.opens);
    if !closed.is_empty() {
        remedies.push(
            "check with nvidia-smi that no other process locks the GPU or fills its memory"
                .to_owned(),
        );
    }
    if unsuited.iter().any(|gpu| gpu.architecture < 50) {
        remedies.push("use a GPU of the Maxwell generation (sm_50) or later".to_owned());
    } else if hardware.nvrtc.is_none() || !unsuited.is_empty() {
        let is_older = hardware.driver.is_some_and(|(major, _)| major < 13)
            || unsuited.iter().any(|gpu| gpu.architecture < 75);
        let package = if is_older { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        remedies.push(format!(
            "`pip install --upgrade {package}` in the active environment, or set TSR_NVRTC to \
             the folder of an NVRTC that suits the driver and the GPU"
        ));
    }
    remedies
}

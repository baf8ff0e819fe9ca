//! `tsr doctor`: what this machine has, and what each device means on it.

use tsr_engine::{Context, Device, Hardware, args};

use crate::{Document, Line, Role};

/// Reports on the driver, NVRTC and GPUs, after running a test kernel on each GPU.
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
    let trials: Vec<_> =
        (0..hardware.gpus.len()).map(|index| hardware.nvrtc.map(|_| trial(index))).collect();
    for (index, (gpu, trial)) in hardware.gpus.iter().zip(&trials).enumerate() {
        let verdict = match trial {
            Some(Ok(())) => "; a test kernel ran".to_owned(),
            Some(Err(why)) => format!("; a test kernel failed: {why}"),
            None => String::new(),
        };
        let gibibytes = gpu.bytes as f64 / f64::from(1 << 30);
        let speed = match gpu.bandwidth / 1_000_000_000 {
            0 => String::new(),
            peak => format!(" at {peak} GB/s"),
        };
        rows.push(row(
            &format!("cuda:{index}"),
            Some(format!(
                "{}, sm_{}, {gibibytes:.0} GiB{speed}{verdict}",
                gpu.name, gpu.architecture
            )),
        ));
    }
    if hardware.gpus.is_empty() {
        rows.push(row("GPU", hardware.problem.as_ref().map(|problem| format!("none: {problem}"))));
    }
    document.table(rows);
    document.blank();
    document.append(devices(Context::new().settings()));

    let has_failed = trials.iter().any(|trial| matches!(trial, Some(Err(_))));
    remedies(&hardware, has_failed)
        .into_iter()
        .for_each(|remedy| document.labelled(Role::Note, "for a real cuda", remedy));
    document
}

/// What each name of a device stands for.
pub(crate) fn devices(settings: tsr_engine::Settings) -> Document {
    let row = |device: Device| {
        let meaning = device
            .hardware(settings)
            .map(|name| format!("tsr's own kernels on the {name}, by PyTorch's CUDA rules"));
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
        "real PyTorch on its cpu, cuda, mps or xla, if the Python at hand has it".into(),
    ];
    document.table(Device::all().map(row).chain([real]));
    document
}

/// Compiles and runs kernels, which is the only proof that driver, NVRTC and GPU fit together.
fn trial(index: usize) -> Result<(), String> {
    let sum = || {
        let cx = &mut Context::new();
        let numbers = cx.call("arange", args![100; device = format!("cuda:{index}").as_str()])?;
        let sum = cx.call("sum", args![numbers])?;
        cx.call("item", args![sum])
    };
    match sum().map_err(|error| error.to_string())?.as_scalar() {
        Some(sum) if sum.to_i64() == (0..100).sum::<i64>() => Ok(()),
        _ => Err("its result is wrong".to_owned()),
    }
}

fn remedies(hardware: &Hardware, has_failed: bool) -> Vec<String> {
    let mut remedies = Vec::new();
    match hardware.driver {
        None => {
            remedies.push("install NVIDIA's driver, on a machine with an NVIDIA GPU".to_owned())
        }
        Some(_) if hardware.gpus.is_empty() => remedies.push(
            "see that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it"
                .to_owned(),
        ),
        Some(_) => {}
    }
    if hardware.nvrtc.is_none() || has_failed {
        let is_older = hardware.driver.is_some_and(|(major, _)| major < 13)
            || hardware.gpus.iter().any(|gpu| gpu.architecture < 75);
        let package = if is_older { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        remedies.push(format!(
            "`pip install {package}` in the active environment, or set TSR_NVRTC to \
             the folder of an NVRTC that suits the driver"
        ));
    }
    remedies
}

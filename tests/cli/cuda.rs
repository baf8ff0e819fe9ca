//! The CUDA path, from cudarc down to the `.cu` sources, against the stand-in driver.

mod measured;
mod setup;

use std::process::Command;

use crate::{BINARY, Ended, assert_has, clean_command, converse, finish, root, tsr};

/// `tsr --device cuda` under the stand-in. `settings` apply to tsr, and not to the stand-in's build.
fn emulated(settings: &[(&str, &str)], arguments: &[&str]) -> Command {
    emulated_on("cuda", settings, arguments)
}

fn emulated_on(device: &str, settings: &[(&str, &str)], arguments: &[&str]) -> Command {
    let mut command = clean_command(&root().join("tests/cuda/emulate"));
    command.env_remove("CUDA_VISIBLE_DEVICES").arg("env");
    command.args(settings.iter().map(|(name, value)| format!("{name}={value}")));
    command.args([BINARY, "--device", device, "--require", "cuda"]).args(arguments);
    command
}

fn run(settings: &[(&str, &str)], code: &str) -> Ended {
    finish(&mut emulated(settings, &["-c", code]))
}

#[test]
fn every_family_of_kernels_agrees_with_the_model() {
    let kept = std::env::var("KEEP_KERNEL_SOURCES").unwrap_or_default();
    let backwards = [("EMULATE_BACKWARDS", "1"), ("EMULATE_KEEP_SOURCES", kept.as_str())];
    for settings in [&backwards[..], &[("EMULATE_MOST_BLOCKS", "1")]] {
        for script in ["kernels", "math", "structure", "nn"] {
            let script = format!("tests/cuda/{script}.tsr");
            let ended = finish(&mut emulated(settings, &["run", &script]));
            assert_eq!(ended.code, 0, "{script}, {settings:?}: {}", ended.err);
        }
    }
}

#[test]
fn the_kernels_give_what_the_rules_work_out_to() {
    for script in ["tests/debugger/gpu_models.tsr", "tests/debugger/gpu_orders.tsr"] {
        let ended = finish(&mut emulated_on("cpu", &[], &["run", script]));
        assert_eq!(ended.code, 0, "{}", ended.err);
    }
}

/// For each launch of `code`: its accesses to memory, and those of its busiest block.
fn launches(settings: &[(&str, &str)], code: &str) -> (Ended, Vec<(usize, usize)>) {
    let settings = [settings, &[("EMULATE_TRACE", "1")]].concat();
    let ended = finish(&mut emulated_on("cpu[findings=False]", &settings, &["-c", code]));
    let counts = |line: &str| {
        let mut numbers = line.split(' ').filter_map(|word| word.parse().ok());
        numbers.next().zip(numbers.next())
    };
    let launches = ended.err.lines().filter(|line| line.contains("launch")).filter_map(counts);
    let launches = launches.collect();
    (ended, launches)
}

#[test]
fn many_blocks_share_one_long_row() {
    const LEN: usize = 1 << 15;
    let inputs = format!("x, i = torch.rand({LEN}).cuda(), torch.randint(9999, ({LEN},)).cuda()");
    for op in ["x.cumsum(0)", "i.cumsum(0)", "x.cummax(0)", "x.index_add(0, i, x)"] {
        let (ended, launches) = launches(&[], &format!("{inputs}; y = {op}"));
        assert_eq!(ended.code, 0, "{}", ended.err);
        let busiest = launches.iter().map(|launch| launch.1).max().unwrap();
        assert!(busiest < LEN, "{op}: {launches:?}");
    }
}

#[test]
fn ctrl_c_reaches_work_that_is_serial_by_nature() {
    // The whole of it would read and write each of the elements.
    let code = "y = torch.ones(1, device='cuda').expand(2**16, 2).cumsum(0)";
    let (ended, scans) = launches(&[("EMULATE_INTERRUPT_AT", "1000")], code);
    assert_has(&ended.err, "KeyboardInterrupt");
    assert!(scans.iter().map(|launch| launch.0).sum::<usize>() < 1 << 17, "{scans:?}");

    // The whole of it would have one thread read and write the total for each value.
    let code = "x, i = torch.zeros(1, device='cuda'), torch.tensor([0], device='cuda')\n\
        x.index_add_(0, i.expand(2**19), x.new_ones(1).expand(2**19))";
    let (ended, scatters) = launches(&[("EMULATE_INTERRUPT_AT", "1000000")], code);
    assert_has(&ended.err, "KeyboardInterrupt");
    assert!(scatters.iter().map(|launch| launch.1).sum::<usize>() < 2 << 19, "{scatters:?}");
}

#[test]
fn planted_faults_are_caught() {
    let code = "x = torch.randn(8, 600).t()\n\
        c = tsr.compare(lambda: (x + 1).sum(0), 'cuda[model=True]', 'cuda')\n\
        assert c.agree is not False, c";
    assert_eq!(run(&[], code).code, 0);

    let barrier = "states[threadIdx.x] = state;\n        __syncthreads();";
    let faults = [
        (barrier, "states[threadIdx.x] = state;", "first difference: sum"),
        (
            barrier,
            "states[threadIdx.x] = state; if (nth < half) __syncthreads();",
            "a divergent barrier",
        ),
        ("nth * strides[rank - 1]", "nth * (strides[rank - 1] / 2)", "AssertionError"),
        ("nth < (count);", "nth <= (count);", "an access out of bounds"),
    ];
    for (sound, faulty, symptom) in faults {
        let ended = run(&[("EMULATE_REPLACE", sound), ("EMULATE_WITH", faulty)], code);
        assert_eq!(ended.code, 1, "{faulty}");
        assert_has(&ended.err, symptom);
    }
}

#[test]
fn tensors_stay_on_the_gpu_and_empty_ones_launch_nothing() {
    let trace_on = |device, code| {
        finish(&mut emulated_on(device, &[("EMULATE_TRACE", "1")], &["-c", code])).err
    };
    let code = "x = torch.ones(64, 64); print((x @ x + 1).t().cumsum(0).sum().item())";
    // Looking for NaN takes one number from each op.
    assert_eq!(trace_on("cuda", code).matches("download of 8 bytes").count(), 4);

    let trace = |code| trace_on("cuda[findings=False]", code);
    let chain = trace(code);
    assert_eq!(chain.matches("download").count(), 1, "{chain}");
    assert_has(&chain, "download of 4 bytes");
    assert_eq!(trace("x = torch.ones(0, 3); (x + 1).sum(1).clone()"), "");

    // Whether marks remain takes one byte to tell.
    let marked = trace("x = torch.empty(500, 2); x[:10] = 1; (x + 1).cumsum(0)");
    assert!(
        marked.lines().all(|line| line.contains("launch") || line.ends_with("download of 1 bytes")),
        "{marked}"
    );
}

#[test]
fn the_session_outlives_a_bad_index_and_a_full_gpu() {
    let input = "x = torch.arange(3.)\n\
        x[[0, 5]] = 9\n\
        torch.zeros(2**40)\n\
        torch.ones(1, device='cuda:2')\n\
        x.tolist()\n";
    let (_, output) = converse(emulated(&[], &[]), input);
    assert_has(&output, "RuntimeError: index 5 is out of range for dim 0, which has size 3");
    assert_has(&output, "device-side assert");
    assert_has(&output, "RuntimeError: CUDA out of memory");
    assert_has(&output, "RuntimeError: there is no cuda:2");
    assert!(output.ends_with("[0.0, 1.0, 2.0]\n"), "{output}");
}

#[test]
fn each_gpu_has_its_own_memory() {
    let code = "x = torch.arange(3., device='cuda:1')\n\
        torch.cuda.synchronize(1)\n\
        print(x * 2, x.cuda(0) + 1, torch.cuda.device_count())\n\
        x + x.cuda(0)";
    let ended = run(&[], code);
    assert_eq!(
        ended.out,
        "tensor([0., 2., 4.], device='cuda:1') tensor([1., 2., 3.], device='cuda:0') 2\n"
    );
    assert_has(&ended.err, "add runs on cuda:1, but `other` is on cuda:0");
}

#[test]
fn positions_past_two_to_the_31_are_reached() {
    let code = "x = torch.zeros(1, dtype=torch.uint8, device='cpu').expand(2**31 + 9).clone()\n\
        x[-1] = 7\n\
        def far():\n    \
            x[[2**31]] = 5\n    \
            return x[::2**30].tolist(), x[8::2**30].sum().item(), x[[-1]].tolist()\n\
        print(tsr.compare(far, 'cuda')['cuda'].value)";
    assert_eq!(run(&[], code).out, "([0, 0, 5], 7, [7])\n");
}

#[test]
fn a_column_names_its_gpu_and_what_went_through_the_host() {
    let ended = run(&[], "x = torch.arange(8.)\n%compare cpu,cuda x[2::2].add_(x[:-2:2])");
    assert_has(&ended.out, "(native, emulated GPU)");
    assert_has(&ended.out, "on the host");
    assert_has(&ended.out, "[ 2.,  6., 12.]  [ 2.,  6., 12.]");
    assert_has(&ended.out, "no verdict: on cuda, add_");
}

#[test]
fn kernels_are_cached_and_a_damaged_one_is_compiled_again() {
    let cache = tempfile::tempdir().unwrap();
    let ones = || {
        run(&[("XDG_CACHE_HOME", cache.path().to_str().unwrap())], "print(torch.ones(2).tolist())")
            .out
    };
    assert_eq!(ones(), "[1.0, 1.0]\n");
    let file =
        cache.path().join("tsr/kernels-v1").read_dir().unwrap().next().unwrap().unwrap().path();
    let (sound, written) =
        (std::fs::read(&file).unwrap(), || file.metadata().unwrap().modified().unwrap());

    let before = written();
    assert_eq!((ones().as_str(), written()), ("[1.0, 1.0]\n", before));
    std::fs::write(&file, &sound[..sound.len() / 2]).unwrap();
    assert_eq!(ones(), "[1.0, 1.0]\n");
    assert_eq!(std::fs::read(&file).unwrap(), sound);
}

#[test]
fn doctor_and_require_tell_whether_cuda_is_real() {
    let healthy = finish(&mut emulated(&[], &["doctor"]));
    assert_eq!(healthy.code, 0);
    assert_has(&healthy.out, "emulated GPU, sm_90, 8 GiB; the test kernels ran");

    assert_has(&finish(&mut tsr(&["doctor"])).out, "for a real cuda: ");
    assert_eq!(finish(&mut tsr(&["--require", "cuda", "-c", "print(1)"])).code, 4);
    assert_eq!(run(&[("CUDA_VISIBLE_DEVICES", "")], "print(1)").code, 4);
    assert_eq!(finish(&mut tsr(&["--require", "cpu", "-c", "print(1)"])).code, 0);
}

//! Which NVRTC a GPU gets, and what becomes of a GPU that cannot be used. Driver, GPU and NVRTC
//! are stand-ins that pose as other versions.

use std::fs;
use std::path::PathBuf;

use crate::{BINARY, Ended, assert_has, clean_command, finish, root};

/// A Python environment with pip's packages of NVRTC, and a library path without any.
struct Machine {
    stand_ins: PathBuf,
    environment: tempfile::TempDir,
}

impl Machine {
    fn with_packages(majors: &[u32]) -> Self {
        let mut emulate = clean_command(&root().join("tests/cuda/emulate"));
        let stand_ins = finish(emulate.args(["printenv", "EMULATE_FOLDER"])).out.trim().into();
        let machine = Self { stand_ins, environment: tempfile::tempdir().unwrap() };
        let packages = machine.environment.path().join("lib/python3.12/site-packages/nvidia");
        for &major in majors {
            let folder = packages.join(if major == 12 { "cuda_nvrtc/lib" } else { "cu13/lib" });
            let name = format!("libnvrtc.so.{major}");
            fs::create_dir_all(&folder).unwrap();
            fs::copy(machine.stand_ins.join(format!("nvrtc-{major}/{name}")), folder.join(name))
                .unwrap();
        }
        machine
    }

    /// The output has all its space as single blanks.
    fn run(&self, settings: &[(&str, &str)], arguments: &[&str]) -> Ended {
        let mut command = clean_command(BINARY.as_ref());
        command.env_remove("CUDA_VISIBLE_DEVICES").env("VIRTUAL_ENV", self.environment.path());
        command.env("EMULATE_FOLDER", &self.stand_ins).env("LD_LIBRARY_PATH", &self.stand_ins);
        let ended = finish(command.envs(settings.iter().copied()).args(arguments));
        Ended { out: ended.out.split_whitespace().collect::<Vec<_>>().join(" "), ..ended }
    }

    fn doctor(&self, settings: &[(&str, &str)]) -> String {
        self.run(settings, &["doctor"]).out
    }

    /// Who computed a first sum on `device`, and what it is.
    fn first_sum(&self, settings: &[(&str, &str)], device: &str) -> String {
        let code = format!(
            "c = tsr.compare(lambda: torch.ones(2) + 1, '{device}')[0]\n\
             print(c.source, c.value.tolist())"
        );
        let ended = self.run(settings, &["-c", &code]);
        assert_eq!(ended.code, 0, "{}", ended.err);
        ended.out
    }
}

#[test]
fn an_older_driver_or_gpu_gets_cuda_12_beside_cuda_13() {
    let machine = Machine::with_packages(&[12, 13]);
    for (setting, obstacle) in [
        (("EMULATE_DRIVER", "12"), "cu13/lib needs a driver for CUDA 13"),
        (("EMULATE_ARCHITECTURE", "61"), "cu13/lib does not compile for sm_61"),
    ] {
        assert_eq!(machine.first_sum(&[setting], "cuda"), "native [2.0, 2.0]");
        let report = machine.doctor(&[setting]);
        assert_has(&report, obstacle);
        assert_has(&report, "cuda_nvrtc/lib compiles for it");
        assert!(!report.contains("for a real cuda"), "{report}");
    }
}

#[test]
fn a_gpu_that_nvrtc_does_not_know_runs_the_code_of_its_generation() {
    let machine = Machine::with_packages(&[13]);
    assert_eq!(machine.first_sum(&[("EMULATE_ARCHITECTURE", "121")], "cuda"), "native [2.0, 2.0]");
}

#[test]
fn the_variable_wins_over_the_library_path() {
    let machine = Machine::with_packages(&[]);
    let folder = machine.stand_ins.display();
    let (path, chosen) = (format!("{folder}:{folder}/nvrtc-13"), format!("{folder}/nvrtc-12"));
    let path = ("LD_LIBRARY_PATH", path.as_str());
    assert_has(&machine.doctor(&[path]), "NVRTC 13.99 on the library path compiles for it");
    assert_has(&machine.doctor(&[path, ("TSR_NVRTC", &chosen)]), "nvrtc-12 compiles for it");
}

#[test]
fn a_gpu_that_cannot_be_used_leaves_a_labelled_model() {
    let machine = Machine::with_packages(&[13]);
    let unloadable = [("EMULATE_REPLACE", "struct Norm {"), ("EMULATE_WITH", "struct Norm")];
    for (settings, reason, remedy) in [
        (&[("EMULATE_DRIVER", "12")][..], "needs a driver for CUDA 13", "nvidia-cuda-nvrtc-cu12`"),
        (&[("EMULATE_DRIVER", "11")], "needs a driver", "a driver for CUDA 12 or later"),
        (&[("EMULATE_ARCHITECTURE", "61")], "does not compile for sm_61", "nvrtc-cu12`"),
        (&[("EMULATE_ARCHITECTURE", "37")], "does not compile for sm_37", "(sm_50) or later"),
        (&[("EMULATE_BUSY", "1")], "CUDA_ERROR_DEVICE_UNAVAILABLE", "no other process locks"),
        (&unloadable, "gives no kernel that loads", "nvidia-cuda-nvrtc`"),
    ] {
        assert_eq!(machine.first_sum(settings, "cuda"), "model [2.0, 2.0]", "{settings:?}");
        assert_eq!(machine.run(settings, &["--require", "cuda", "-c", "1"]).code, 4);
        let report = machine.doctor(settings);
        for part in ["it cannot be used, so cuda:0 is the model", reason, remedy] {
            assert_has(&report, part);
        }
    }
    assert_eq!(machine.first_sum(&[("EMULATE_BUSY", "1")], "cuda:1"), "native [2.0, 2.0]");
}

#[test]
fn the_doctor_tries_what_a_first_session_would() {
    let machine = Machine::with_packages(&[13]);
    for (sound, faulty) in [("exponential(shifted) * scale", "shifted"), ("a + b\n", "a - b\n")] {
        let report = machine.doctor(&[("EMULATE_REPLACE", sound), ("EMULATE_WITH", faulty)]);
        assert_has(&report, "a test kernel failed: its result is wrong");
    }
}

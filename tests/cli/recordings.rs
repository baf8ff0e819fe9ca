//! Recordings, exports and workers, as far as they need no PyTorch.

use crate::{Scratch, assert_has, converse, finish, root, tsr};

#[test]
fn a_recording_of_real_pytorch_is_a_column() {
    let against = |device: &str| {
        let columns = format!("{device},@tests/formats/recording-v1.rec");
        finish(&mut tsr(&["run", "--devices", &columns, "tests/formats/recording-v1.tsr"]))
    };
    let (cpu, cuda) = (against("cpu"), against("cuda"));
    assert_eq!((cpu.code, cuda.code), (0, 1));
    assert_has(&cpu.out, "recorded on");
    assert_has(&cuda.out, "first difference: div at");
}

#[test]
fn a_run_agrees_with_its_recording_until_that_is_damaged() {
    let scratch = Scratch::with(&[("a.tsr", "print(torch.ones(2).resize_(3).sort()[1].shape)")]);
    assert_eq!(scratch.run(&["run", "--record", "a.rec", "a.tsr"]).out, "torch.Size([3])\n");
    let compare = || scratch.run(&["run", "--devices", "cpu,@a.rec", "a.tsr"]);
    assert_eq!(compare().code, 0);

    let whole = std::fs::read(scratch.0.path().join("a.rec")).unwrap();
    scratch.write("a.rec", &whole[..whole.len() - 1]);
    let damaged = compare();
    assert_eq!(damaged.code, 2);
    assert_has(&damaged.err, "cannot read a.rec");
}

#[test]
fn an_export_is_shrunk_and_fails_as_a_test() {
    let scratch = Scratch::with(&[]);
    let input = "x = torch.full((7, 9), 41.)\n%compare cpu,cuda (x.t() / 41).sum()\n%export bug\n";
    assert_has(
        &converse(scratch.command(&[]), input).1,
        "Wrote bug.tsr: div on (1, 1), in 3 lines",
    );
    assert_eq!(scratch.run(&["test", "bug.tsr"]).code, 1);
}

#[test]
fn a_worker_that_cannot_start_is_unavailable() {
    let config = root().join("tests/formats/config-v1.toml");
    let config = config.to_str().unwrap();
    let ended =
        finish(&mut tsr(&["--config", config, "--device", "old:cpu", "-c", "torch.ones(1)"]));
    assert_eq!(ended.code, 4);
    assert_has(&ended.err, "tests/formats/venvs/torch-2.9/bin/python");
    assert_eq!(
        finish(&mut tsr(&["--python", "false", "--require", "torch:cpu", "-c", "1"])).code,
        4
    );
    assert_eq!(finish(&mut tsr(&["--config", "README.md", "-c", "1"])).code, 2);
}

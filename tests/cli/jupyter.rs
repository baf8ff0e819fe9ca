//! `tsr kernel`. What needs Jupyter's clients is in `tests/jupyter`.

use std::fs;

use crate::{BINARY, assert_has, finish, tsr};

#[test]
fn each_location_gets_a_kernelspec() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let prefix = format!("--prefix={}", at("prefix").display());
    for (flag, data) in [
        ("--user", "user"),
        ("--sys-prefix", "venv/share/jupyter"),
        (&prefix, "prefix/share/jupyter"),
    ] {
        let mut command = tsr(&["kernel", "install", flag]);
        command.env("JUPYTER_DATA_DIR", at("user")).env("VIRTUAL_ENV", at("venv"));
        assert_eq!(finish(&mut command).code, 0);
        assert_has(&fs::read_to_string(at(data).join("kernels/tsr/kernel.json")).unwrap(), BINARY);
    }
}

#[test]
fn what_stops_the_kernel_is_named() {
    let mut nowhere = tsr(&["kernel", "install", "--sys-prefix"]);
    nowhere.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    let cases = [
        (nowhere, "no virtual or conda environment"),
        (tsr(&["kernel", "install", "--prefix", "README.md"]), "cannot write README.md"),
        (tsr(&["kernel", "start", "README.md"]), "cannot read the connection file README.md"),
    ];
    for (mut command, message) in cases {
        let ended = finish(&mut command);
        assert_eq!(ended.code, 2);
        assert_has(&ended.err, message);
    }
}

//! Every op has a sample in tests/ops, for which real PyTorch's result is on record.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use tsr_engine::{Entry, Key, Namespace};

/// The inputs of samples that hold no floats. `tools/record_samples.py` defines them.
const OTHER_INPUTS: &[&str] = &["i", "j", "m", "z", "index", "rows", "labels"];
const FLOAT_INPUTS: &[&str] =
    &["x", "y", "p", "u", "v", "w", "square", "batch", "line", "image", "volume"];

/// PyTorch cannot record `cuda` without a GPU, so the tests of the device cover it.
const UNRECORDED: &[&str] = &["_panic", "cuda"];

/// These take only integers, bools or complex numbers.
const WITHOUT_FLOATS: &[&str] = &[
    "__rlshift__",
    "__rrshift__",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "lcm",
    "one_hot",
    "unravel_index",
];

struct Sample {
    code: String,
    /// Whether PyTorch gave a result in 32 or 64 bits, and no exception.
    works: bool,
    is_recorded_in_16_bits: bool,
}

fn samples() -> Vec<Sample> {
    let mut samples = Vec::new();
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/ops").read_dir().unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "txt") {
            continue;
        }
        let [listed, wide, narrow] = ["txt", "tsr", "16bit.tsr"]
            .map(|extension| fs::read_to_string(path.with_extension(extension)).unwrap());
        for line in listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let code = line.split_once("  # ").map_or(line, |(code, _)| code);
            let recording = wide.split_once(&format!("\n{code}\n#>"));
            let (_, outcome) = recording.unwrap_or_else(|| panic!("`{code}` is not recorded"));
            samples.push(Sample {
                code: code.to_owned(),
                works: !outcome.starts_with(" raises"),
                is_recorded_in_16_bits: narrow.contains(&format!("\ncheck('{code}',")),
            });
        }
    }
    samples
}

impl Sample {
    /// Its dotted names, such as `torch.linalg.norm`. One that follows a bracket starts with a dot.
    fn paths(&self) -> impl Iterator<Item = &str> {
        self.code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.')
    }

    fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        for path in self.paths() {
            let path = path
                .strip_prefix("F.")
                .map_or(path.to_owned(), |name| format!("torch.nn.functional.{name}"));
            let Some((owner, name)) = path.rsplit_once('.') else { continue };
            match Namespace::ALL.iter().find(|namespace| namespace.path() == owner) {
                Some(&namespace) => keys.extend(Entry::find(namespace, name).map(Entry::key)),
                None => {
                    let members = path.split('.').skip(1);
                    let entries = members.filter_map(|name| Entry::find(Namespace::TENSOR, name));
                    keys.extend(entries.map(Entry::key));
                }
            }
        }
        keys
    }

    /// A sample without inputs makes floats of the default dtype, which is 16-bit for that run.
    fn has_floats(&self) -> bool {
        let names_any = |inputs: &[&str]| {
            self.paths().any(|path| path.split('.').next().is_some_and(|it| inputs.contains(&it)))
        };
        names_any(FLOAT_INPUTS) || !names_any(OTHER_INPUTS)
    }
}

/// The keys of the public ops that none of the chosen samples calls.
fn uncovered(is_chosen: impl Fn(&Sample) -> bool) -> Vec<String> {
    let public = Namespace::ALL.iter().flat_map(|&namespace| {
        Entry::names(namespace).filter_map(move |name| Entry::find(namespace, name))
    });
    let mut keys: BTreeSet<Key> = public.map(Entry::key).collect();
    for key in samples().iter().filter(|sample| is_chosen(sample)).flat_map(Sample::keys) {
        keys.remove(&key);
    }
    keys.iter().map(Key::to_string).filter(|key| !UNRECORDED.contains(&key.as_str())).collect()
}

#[test]
fn every_op_has_a_sample_that_works() {
    assert_eq!(uncovered(|sample| sample.works), [""; 0]);
}

#[test]
fn every_op_that_takes_floats_has_a_sample_in_16_bits() {
    let counts =
        |sample: &Sample| sample.works && sample.has_floats() && sample.is_recorded_in_16_bits;
    assert_eq!(uncovered(counts), WITHOUT_FLOATS);
}

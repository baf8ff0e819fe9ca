//! Saving, `--load`, `tsr show` and `tsr diff`. Loading is in `tests/debugger/files.tsr`.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use tsr_engine::{Context, Tensor};

use crate::{Scratch, assert_has, converse, root};

fn sample(name: &str) -> String {
    root().join("tests/files").join(name).display().to_string()
}

#[test]
fn what_is_saved_loads_again() {
    let scratch = Scratch::with(&[]);
    for name in ["checkpoint.pt", "dtypes.pt", "dtypes.safetensors", "dtypes.npz", "fortran.npy"] {
        let saved =
            scratch.run(&["-c", &format!("tsr.save(tsr.load({:?}), {name:?})", sample(name))]);
        assert_eq!(saved.code, 0, "{}", saved.err);
        assert_eq!(scratch.run(&["diff", name, &sample(name)]).code, 0, "{name}");
        // tsr tags a .safetensors file with its framework, which the sample does not.
        let shown =
            |path: &str| scratch.run(&["show", path]).out.replace("(framework)  \"pt\"\n", "");
        assert_eq!(shown(name), shown(&sample(name)));
    }
}

#[test]
fn a_save_keeps_conjugate_views_and_the_class_of_a_dict() {
    let code = "
z = torch.ones(1, dtype=torch.complex64)
torch.save([z, z.conj(), nn.ReLU().state_dict()], 'a.pt')
plain, conjugate, state = torch.load('a.pt')
plain += 1j
print(conjugate, conjugate.is_conj(), type(state).__name__)
torch.save([z, z.real], 'b.pt')";
    let ended = Scratch::with(&[]).run(&["-c", code]);
    assert_eq!(ended.out, "tensor([1.-1.j]) True OrderedDict\n");
    assert_has(&ended.err, "one storage cannot be saved both as complex64 and as float32");
}

#[test]
fn numpy_and_safetensors_load_what_they_save() {
    let code = "
import numpy as np
from safetensors.torch import load_file, save_file
x = torch.arange(4.)
np.save('a', x.view(2, 2).t().numpy())
np.savez('a', [1], named=x.numpy())
print(np.load('a.npy').strides, np.load('a.npz').files, np.load('a.npz')['named'])
save_file({'a': x.half(), 'b': x, 'c': x.long()}, 'a.bin')
print(list(load_file('a.bin')), load_file('a.bin')['a'])
with tsr.raises(ValueError):
    save_file({'gaps': x[::2]}, 'b.bin')
save_file({'whole': x, 'part': x[1:]}, 'b.bin')";
    let ended = Scratch::with(&[]).run(&["-c", code]);
    assert_eq!(
        ended.out,
        "(4, 8) ['named', 'arr_0'] [0. 1. 2. 3.]\n\
         ['c', 'b', 'a'] tensor([0., 1., 2., 3.], dtype=torch.float16)\n"
    );
    assert_has(&ended.err, "'part' and 'whole' share memory");
}

#[test]
fn a_save_that_fails_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::with(&[("a.npz", "old")]);
    let ended = scratch
        .run(&["-c", "tsr.save({'a': torch.ones(1), 'b': torch.ones(1).bfloat16()}, 'a.npz')"]);
    assert_has(&ended.err, "cannot save a.npz: NumPy has no bfloat16");
    assert_eq!(
        (scratch.read("a.npz").as_str(), scratch.0.path().read_dir().unwrap().count()),
        ("old", 1)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_save_has_no_file_that_a_kill_could_leave_behind() {
    let scratch = Scratch::with(&[("a.pt", "old")]);
    tsr_files::write_atomically(&scratch.0.path().join("a.pt"), |file| {
        file.write_all(b"new")?;
        file.flush()?;
        assert_eq!(scratch.0.path().read_dir()?.count(), 1);
        assert_eq!(scratch.read("a.pt"), "old");
        std::io::Result::Ok(())
    })
    .unwrap();
    assert_eq!(scratch.read("a.pt"), "new");
    assert_eq!(scratch.0.path().read_dir().unwrap().count(), 1);
}

/// Too much for loading to read it all at once.
const HUGE: u64 = 300 << 20;

/// A sparse `.safetensors` file with `bulk` zeros and then `x`, which holds a 7.
fn write_bulky(path: &Path, bulk: u64) {
    let tensor = |start: u64, len: u64| {
        format!(r#"{{"dtype":"U8","shape":[{len}],"data_offsets":[{start},{}]}}"#, start + len)
    };
    let header = format!(r#"{{"bulk":{},"x":{}}}"#, tensor(0, bulk), tensor(bulk, 1));
    let mut file = File::create(path).unwrap();
    file.write_all(&[&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()).unwrap();
    file.seek(SeekFrom::Current(bulk as i64)).unwrap();
    file.write_all(&[7]).unwrap();
}

fn load_x(path: &Path) -> (Tensor, Option<tsr_files::FileHold>) {
    let contents = tsr_files::load(&mut Context::new(), path, &|saved| saved.parse()).unwrap();
    let x = contents.item.flatten().into_iter().find(|entry| entry.name == "x").unwrap();
    (x.item.as_tensor().unwrap().clone(), contents.hold)
}

fn overwrite_with_the_old_time(path: &Path) {
    let mut file = File::options().write(true).open(path).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.seek(SeekFrom::End(-1)).unwrap();
    file.write_all(&[8]).unwrap();
    file.set_modified(modified).unwrap();
}

#[test]
fn a_loaded_tensor_keeps_its_values_whatever_becomes_of_its_file() {
    let changes: [fn(&Path); 4] = [
        |path| File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap(),
        overwrite_with_the_old_time,
        |path| fs::write(path, "short").unwrap(),
        |path| fs::remove_file(path).unwrap(),
    ];
    let scratch = Scratch::with(&[]);
    let path = scratch.0.path().join("a.safetensors");
    // A file that is open for writing cannot be leased.
    for (bulk, is_open) in [(1 << 20, false), (HUGE, false), (HUGE, true)] {
        for change in changes {
            write_bulky(&path, bulk);
            let _writer = is_open.then(|| File::options().write(true).open(&path).unwrap());
            let (x, hold) = load_x(&path);
            assert!(hold.is_some() || !is_open);
            if let Some(hold) = hold {
                hold.release();
            }
            change(&path);
            assert_eq!(x.storage().to_bytes().unwrap(), [7], "{bulk} {is_open}");
        }
    }
}

#[test]
fn a_file_that_changes_before_it_could_be_read_gives_an_error() {
    let scratch = Scratch::with(&[]);
    let path = scratch.0.path().join("a.safetensors");
    write_bulky(&path, HUGE);
    let _writer = File::options().write(true).open(&path).unwrap();
    let (x, hold) = load_x(&path);
    fs::write(&path, "short").unwrap();
    hold.unwrap().release();
    assert_has(&x.storage().to_bytes().unwrap_err().to_string(), "it changed before");
}

#[test]
fn a_session_lets_go_of_a_file_that_it_cannot_lease_when_the_statement_ends() {
    let scratch = Scratch::with(&[]);
    let path = scratch.0.path().join("a.safetensors");
    // Replacing the file changes the status of the old one, which would make a late read fail.
    let code = "kept = []\n\
        kept.append(tsr.load('a.safetensors')['x'])\n\
        torch.save(0, 'a.safetensors')\n\
        print(kept[0].item())\n";
    for (arguments, input) in [(&["-c", code][..], ""), (&[], code)] {
        write_bulky(&path, 64 << 30);
        let _writer = File::options().write(true).open(&path).unwrap();
        assert_eq!(converse(scratch.command(arguments), input), (0, "7\n".to_owned()));
    }
}

#[test]
fn one_tensor_of_a_huge_file_is_read_alone() {
    let scratch = Scratch::with(&[]);
    write_bulky(&scratch.0.path().join("a.safetensors"), 64 << 30);
    let code = "saved = tsr.load('a.safetensors')\nprint(saved['x'].item())\nprint(saved['bulk'])";
    let ended = scratch.run(&["--max-memory", "200M", "-c", code]);
    assert_eq!(ended.out, "7\n");
    assert_has(&ended.err, "RuntimeError: cannot allocate 68719476736 bytes");
}

#[test]
fn show_and_diff_hold_one_tensor_at_a_time() {
    let scratch = Scratch::with(&[]);
    scratch.run(&["-c", "torch.save([torch.zeros(1 << 20).double() for _ in range(12)], 'a.pt')"]);
    assert_has(&scratch.run(&["--max-memory", "64M", "show", "a.pt"]).out, "12 tensors");
    assert_eq!(scratch.run(&["--max-memory", "64M", "diff", "a.pt", "a.pt"]).code, 0);
}

#[test]
fn damage_to_a_large_member_of_an_archive_is_found() {
    let scratch = Scratch::with(&[]);
    for name in ["a.npz", "a.pt"] {
        scratch.run(&["-c", &format!("tsr.save({{'x': torch.zeros(9_000_000)}}, {name:?})")]);
        let mut file = File::options().write(true).open(scratch.0.path().join(name)).unwrap();
        file.seek(SeekFrom::Start(35_000_000)).unwrap();
        file.write_all(&[1]).unwrap();
        let load = format!("tsr.load({name:?}); print('loaded')");
        for arguments in [&["-c", &load][..], &["show", name], &["diff", name, name]] {
            let ended = scratch.run(arguments);
            assert_has(&ended.err, &format!("cannot load {name}: it is corrupt"));
            assert!(ended.code != 0 && ended.out.is_empty());
        }
    }
}

#[test]
fn diff_tells_each_pair_apart_and_no_file_from_itself() {
    let (scratch, mut pairs) = (Scratch::with(&[]), 0);
    for entry in fs::read_dir(sample("pairs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let path = |name: &str| sample(&format!("pairs/{name}"));
        assert_eq!(scratch.run(&["diff", &path(&name), &path(&name)]).code, 0, "{name}");
        if name.contains("_a.") {
            let ended = scratch.run(&["diff", &path(&name), &path(&name.replace("_a.", "_b."))]);
            assert_eq!(ended.code, 1, "{name}");
            pairs += 1;
        }
    }
    assert_eq!(pairs, 12);
}

#[test]
fn diff_sees_a_change_in_whatever_a_pickle_stores() {
    let scratch = Scratch::with(&[]);
    for stem in ["objects", "protocol5"] {
        let [a, b] = ["a", "b"].map(|side| sample(&format!("pairs/{stem}_{side}.pt")));
        let keys = scratch.run(&["-c", &format!("print(*torch.load({a:?}))")]).out;
        let report = scratch.run(&["diff", &a, &b]).out;
        let named = Vec::from_iter(report.lines().filter_map(|line| line.split(['.', ' ']).next()));
        assert_eq!(keys.split_whitespace().count(), 39);
        for key in keys.split_whitespace() {
            assert!(named.contains(&key), "{key} is missing from:\n{report}");
        }
    }
}

#[test]
fn a_tolerance_covers_floats_and_no_counts_or_bytes() {
    let [a, b] = ["a", "b"].map(|side| sample(&format!("pairs/objects_{side}.pt")));
    let report = Scratch::with(&[]).run(&["diff", &a, &b, "--atol", "1000"]).out;
    let is_named = |name| report.lines().any(|line| line.split(' ').next() == Some(name));
    assert!(!is_named("array.data") && !is_named("namespace.lr"), "{report}");
    assert!(is_named("bytes") && is_named("set.1"), "{report}");
}

#[test]
fn what_follows_the_last_object_counts_too() {
    let scratch = Scratch::with(&[]);
    for name in ["fortran.npy", "checkpoint.pt", "legacy.pth"] {
        let original = fs::read(sample(name)).unwrap();
        scratch.write("a", [&original, &b"step 1"[..]].concat());
        scratch.write("b", [&original, &b"step 2"[..]].concat());
        assert_has(&scratch.run(&["diff", "a", "b"]).out, "1 of 6 bytes");
        scratch.write("b", [&original, &original[..original.len() - 30]].concat());
        assert_has(&scratch.run(&["diff", &sample(name), "b"]).err, "truncated");
    }
}

#[test]
fn load_binds_each_tensor_without_hiding_anything() {
    let scratch = Scratch::with(&[]);
    scratch.run(&[
        "-c",
        "x = torch.ones(1); torch.save({'F': x, 'a.b': [x], 'if': x, 0: x}, 'my dump.pt')",
    ]);
    let ended =
        scratch.run(&["--load", "my dump.pt", "-c", "print(F_ + a_b_0 + if_ + t_0, len(my_dump))"]);
    assert_eq!(ended.out, "tensor([4.]) 4\n");
    assert_eq!(scratch.run(&["--load", "none.pt"]).code, 2);
}

#[test]
fn diff_lists_the_worst_first() {
    let scratch = Scratch::with(&[]);
    let code = "x = torch.ones(2)\n\
        tsr.save(dict(near=x, far=x, same=x, gone=x), 'a.npz')\n\
        tsr.save(dict(near=x + 1e-3, far=x * 9, same=x), 'b.safetensors')";
    scratch.run(&["-c", code]);
    let ended = scratch.run(&["diff", "a.npz", "b.safetensors"]);
    let names =
        ended.out.lines().filter_map(|line| line.split(' ').next().filter(|word| !word.is_empty()));
    assert_eq!((ended.code, Vec::from_iter(names)), (1, vec!["gone", "far", "near", "a"]));
    assert_has(
        &scratch.run(&["diff", "a.npz", "b.safetensors", "--atol", "0.01"]).out,
        "in 2 of 4 names",
    );
}

#[test]
fn a_file_that_lies_gets_an_error_with_the_cause() {
    let changed = |name: &str, from: &[u8], to: &[u8]| {
        let mut bytes = fs::read(sample(name)).unwrap();
        let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
        bytes[at..at + to.len()].copy_from_slice(to);
        bytes
    };
    let cut =
        |name: &str| fs::read(sample(name)).unwrap().split_last_chunk::<30>().unwrap().0.to_vec();
    // Each list holds the one before it twice.
    let doubling =
        [&fs::read(sample("legacy.pth")).unwrap()[..15], b"N.N.]", &b"2\x86".repeat(60), b".]."]
            .concat();
    let cases = [
        (Vec::new(), "it is empty"),
        (b"hello, world".to_vec(), "is not a .pt"),
        (cut("checkpoint.pt"), "truncated or damaged"),
        (cut("dtypes.safetensors"), "truncated"),
        (cut("fortran.npy"), "6 elements of complex64 do not fit in 18 bytes"),
        (cut("legacy.pth"), "truncated"),
        (changed("checkpoint.pt", &23f32.to_le_bytes(), b"1"), "checksum"),
        (changed("fortran.npy", b"(2, 3), }", b"(999999999999,), }"), "999999999999 elements"),
        (
            changed("legacy.pth", b"K\x18\x85", b"K\x63"),
            "needs 99 elements, but the storage has 24",
        ),
        (b"\xff\xff\xff\x7f\0\0\0\0{}".to_vec(), "header claims more bytes"),
        (doubling, "repeats the same objects"),
    ];
    let scratch = Scratch::with(&[]);
    for (bytes, cause) in cases {
        scratch.write("bad", bytes);
        let ended = scratch.run(&["show", "bad"]);
        assert_has(&ended.err, cause);
        assert_eq!(ended.code, 2);
    }
}

#[test]
fn no_changed_byte_makes_a_reader_panic() {
    let (scratch, mut refused) = (Scratch::with(&[]), 0);
    for name in ["legacy.pth", "cuda.pt", "fortran.npy", "dtypes.safetensors"] {
        let original = fs::read(sample(name)).unwrap();
        for at in 0..original.len() {
            let mut bytes = original.clone();
            bytes[at] ^= [0xff, 0x01, 0x10][at % 3];
            scratch.write("changed", bytes);
            let path = scratch.0.path().join("changed");
            let loaded = tsr_files::load(&mut Context::new(), &path, &|saved| saved.parse());
            refused += usize::from(loaded.is_err());
        }
    }
    assert!(refused > 1000, "only {refused} were refused");
}

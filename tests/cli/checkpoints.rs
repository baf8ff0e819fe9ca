//! Sharded models and folders of dumps, and what `tsr show`, `tsr diff`, `%load` and `%diff` say.

use crate::{Scratch, assert_has, converse, root};

const INDEX: &str = "model/model.safetensors.index.json";
const SHARDS: [&str; 2] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];

/// A folder in which `code` has run.
fn after(files: &[(&str, &str)], code: &str) -> Scratch {
    let scratch = Scratch::with(files);
    let ended = scratch.run(&["-c", code]);
    assert_eq!(ended.code, 0, "{}", ended.err);
    scratch
}

/// A model in two shards under `model`, and the same in `whole.pt`.
pub(crate) fn sharded() -> Scratch {
    let [first, second] = SHARDS;
    let index = format!(
        r#"{{"metadata": {{"total_size": 20}},
            "weight_map": {{"embed.weight": "{first}", "head.weight": "{second}"}}}}"#
    );
    let code = format!(
        "a, b = {{'embed.weight': torch.ones(2)}}, {{'head.weight': torch.arange(3.)}}
tsr.save(a, 'model/{first}'); tsr.save(b, 'model/{second}'); torch.save({{**a, **b}}, 'whole.pt')"
    );
    after(&[(INDEX, &index), ("model/config.json", "{}")], &code)
}

/// The words of the line that starts with `name`.
#[track_caller]
fn row(text: &str, name: &str) -> String {
    let line = text.lines().find(|line| line.split(' ').next() == Some(name));
    let line = line.unwrap_or_else(|| panic!("no row {name} in:\n{text}"));
    Vec::from_iter(line.split_whitespace().skip(1)).join(" ")
}

#[test]
fn a_sharded_model_is_one_checkpoint_by_folder_or_by_index() {
    let scratch = sharded();
    for path in ["model", INDEX] {
        let shown = scratch.run(&["show", path]).out;
        assert_eq!(row(&shown, "head.weight"), "float32 (3,) (1,) contiguous 0 2 0 0");
        assert_eq!(row(&shown, "(framework)"), "\"pt\"");
        assert_eq!(row(&shown, "(index).total_size"), "\"20\"");
        assert_has(&shown, "2 tensors, 5 elements, 20 B in 2 files (safetensors)");
        assert_eq!(scratch.run(&["diff", path, "whole.pt"]).code, 0);
        let code = "print(embed_weight.sum() + head_weight.sum(), len(model))";
        assert_eq!(scratch.run(&["--load", path, "-c", code]).out, "tensor(5.) 2\n");
    }
    let report = scratch.run(&["diff", "model", "whole.pt"]).out;
    assert_has(&report, "no difference in 2 names; 1 other file not compared");
    assert_ne!(scratch.run(&["-c", "torch.load('model')"]).code, 0);

    std::fs::remove_file(scratch.0.path().join(INDEX)).unwrap();
    assert_eq!(scratch.run(&["diff", "model", "whole.pt"]).code, 0);
}

#[test]
fn a_model_with_a_part_missing_is_refused() {
    let scratch = sharded();
    let index = scratch.read(INDEX);
    let refusal = || {
        let ended = scratch.run(&["show", "model"]);
        assert_eq!((ended.code, ended.out.as_str()), (2, ""));
        ended.err
    };
    for (text, cause) in [
        (index.replace("head.weight", "tail"), "puts `tail` in model-00002"),
        (index.replace(SHARDS[1], "../whole.pt"), "outside its folder"),
        (index.replace(SHARDS[1], "gone.safetensors"), "gone.safetensors: No such file"),
        ("{".to_owned(), "is damaged"),
    ] {
        scratch.write(INDEX, text);
        assert_has(&refusal(), cause);
    }
    let remove = |name: &str| std::fs::remove_file(scratch.0.path().join(name)).unwrap();
    remove(INDEX);
    remove(&format!("model/{}", SHARDS[0]));
    assert_has(&refusal(), "model has 1 of its 2 shards");
    remove(&format!("model/{}", SHARDS[1]));
    assert_has(&refusal(), "holds no .pt");
}

#[cfg(unix)]
#[test]
fn folders_of_dumps_pair_by_name_and_may_hold_more_files_than_can_be_open() {
    let scratch =
        after(&[], "tsr.save(torch.ones(1), 'one.npy'); torch.save(torch.zeros(1), 'zero.pt')");
    let bytes = |name| std::fs::read(scratch.0.path().join(name)).unwrap();
    for step in 0..400 {
        let (source, extension) =
            if step % 199 < 2 { ("zero.pt", "pt") } else { ("one.npy", "npy") };
        scratch.write(&format!("a/run/step{}.npy", step + 9), bytes("one.npy"));
        scratch.write(&format!("b/run/step{}.{extension}", step + 9), bytes(source));
    }
    let mut limited = crate::clean_command("sh".as_ref());
    limited.args(["-c", "ulimit -n 300 && exec \"$0\" diff a b --sort file", crate::BINARY]);
    let report = crate::finish(limited.current_dir(scratch.0.path())).out;
    let names = Vec::from_iter(
        report.lines().filter_map(|line| line.strip_prefix("run.step")?.split(' ').next()),
    );
    assert_eq!(names, ["9", "10", "208", "209", "407", "408"], "{report}");
    assert_eq!(scratch.run(&["--load", "b", "-c", "print(run_step408)"]).out, "tensor([0.])\n");
}

#[test]
fn show_folds_long_lists_but_no_nan_and_filters_by_name() {
    let code = "layers = [{'w': torch.full((2,), float(n))} for n in range(50)]
layers[7]['w'][0] = math.nan
torch.save({'layers': layers, 'losses': [n / 2 for n in range(100)]}, 'a.pt')";
    let scratch = after(&[], code);
    let folded = scratch.run(&["show", "a.pt"]).out;
    assert_eq!(row(&folded, "layers.*.w"), "×49 float32 (2,) (1,) contiguous 0 49 0 0");
    assert_eq!(row(&folded, "layers.7.w"), "float32 (2,) (1,) contiguous 7 7 1 0");
    assert_eq!(row(&folded, "losses.*"), "×100 0.0, 0.5, 1.0, …, 49.5");
    assert_eq!(scratch.run(&["show", "a.pt", "--all"]).out.lines().count(), 152);
    let some = scratch.run(&["show", "a.pt", "layers.4*w", "losses.99"]).out;
    assert_has(&some, "11 of 50 tensors");
    assert_eq!(row(&some, "losses.99"), "49.5");
    assert_eq!(scratch.run(&["show", "a.pt", "nothing"]).code, 2);
}

/// Two files that differ in each way that a tensor can.
pub(crate) fn differing() -> Scratch {
    let code = "x = torch.tensor([3., 4.])
torch.save(dict(near=x, far=x, cast=x, shaped=x, same=x, gone=x, step=1), 'a.pt')
near, far = torch.tensor([3., 3.5]), torch.tensor([0., 0.])
torch.save(dict(near=near, far=far, cast=x.half(), shaped=x[None], same=x, step=2), 'b.pt')";
    after(&[], code)
}

#[test]
fn diff_gives_each_name_a_line_with_both_values_in_either_order() {
    let scratch = differing();
    let report = |flags: &[&str]| scratch.run(&[&["diff", "a.pt", "b.pt"], flags].concat()).out;
    let order = |flags| {
        Vec::from_iter(report(flags).lines().skip(1).map(|it| it[..4].trim().to_owned())).join(" ")
    };
    let worst = report(&[]);
    assert_eq!(row(&worst, ""), "error differs in worst at a.pt b.pt");
    assert_eq!(row(&worst, "near"), "0.100 1 of 2 [1] 4.0 3.5");
    assert_eq!(row(&worst, "cast"), "dtype float32 float16");
    assert_eq!(row(&worst, "gone"), "only in a.pt float32 (2,)");
    assert_eq!(order(&[]), "shap gone far near cast step a di");
    assert_eq!(order(&["--sort", "file"]), "near far cast shap gone step a di");
    assert_has(
        &report(&["--ignore", "dtype"]),
        "another dtype: cast\na difference in 5 of 7 names",
    );
}

#[test]
fn diff_has_a_json_report() {
    let ended = differing().run(&["diff", "a.pt", "b.pt", "--format", "json"]);
    let fixture = std::fs::read_to_string(root().join("tests/formats/diff-v1.json")).unwrap();
    let [report, fixture] =
        [&ended.out, &fixture].map(|text| serde_json::from_str::<serde_json::Value>(text).unwrap());
    assert_eq!((report, ended.code, ended.err.as_str()), (fixture, 1, ""));
}

#[test]
fn a_prefix_is_one_difference_and_hides_no_other() {
    let code = "net = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
torch.save(net.state_dict(), 'plain.pt')
torch.save(nn.ModuleDict({'module': net}).state_dict(), 'wrapped.pt')
net[1].bias.data += 1
torch.save(net.state_dict(), 'moved.pt')";
    let scratch = after(&[], code);
    let ended = scratch.run(&["diff", "plain.pt", "wrapped.pt"]);
    let expected = "paired without the prefix: `module.` in wrapped.pt\n\
        no difference but the prefix in 4 names\n";
    assert_eq!((ended.code, ended.out.as_str()), (1, expected));
    assert_eq!(scratch.run(&["diff", "plain.pt", "wrapped.pt", "--ignore", "prefix"]).code, 0);
    let ended = scratch.run(&["diff", "wrapped.pt", "moved.pt", "--ignore", "prefix"]);
    assert_has(&row(&ended.out, "module.1.bias"), "1 of 1");
    assert_eq!(ended.code, 1);
}

#[test]
fn the_command_diff_takes_dicts_and_admits_what_it_cannot_compare() {
    let input = "a, b = tsr.load('a.pt'), tsr.load('b.pt')\n%diff a, b\n%diff a, a\n\
        %diff {'f': len}, {'f': abs}\n%diff {'x': torch.empty(2)}, {'x': torch.ones(2)}\n";
    let scratch = differing();
    let (_, output) = converse(scratch.command(&[]), input);
    assert_eq!(row(&output, "near"), "0.100 1 of 2 [1] 4.0 3.5");
    assert_has(&output, "a difference in 6 of 7 names\nno difference in 7 names\n");
    assert_has(&output, "unsupported");
    assert_has(&row(&output, "x"), "not compared");
}

#[test]
fn loading_a_file_again_rebinds_its_names_and_drops_the_stale_ones() {
    let input = "x = torch.ones(1); taken = 7
torch.save(dict(w=x, old=x, mine=x, taken=x), 'a.pt')
%load a.pt
mine = 5; w = w * 9
torch.save(dict(w=x * 2, taken=x * 3), 'a.pt')
%load ./a.pt
print([name for name in dir() if name[0] != '_'], w, taken, taken_, mine, list(a))\n";
    let scratch = Scratch::with(&[]);
    let (_, output) = converse(scratch.command(&[]), input);
    assert_has(&output, "deleted 1 variable that the file no longer holds");
    let names = "['a', 'mine', 'taken', 'taken_', 'w', 'x']";
    assert_has(&output, &format!("{names} tensor([2.]) 7 tensor([3.]) 5 ['w', 'taken']"));
}

#[test]
fn a_test_finds_its_data_from_any_working_folder() {
    let test = "%run helper.py\nassert torch.load('x.pt') + tsr.load('data/y.npy') == three";
    let files = [
        ("project/.git/HEAD", ""),
        ("project/data/README", ""),
        ("project/tests/helper.py", "three = 3"),
        ("project/tests/a.tsr", test),
    ];
    let code =
        "torch.save(1, 'project/tests/x.pt'); tsr.save(torch.tensor(2), 'project/data/y.npy')";
    let scratch = after(&files, code);
    for (folder, path) in
        [("", "project"), ("project", "tests"), ("project/data", "../tests/a.tsr")]
    {
        let mut command = scratch.command(&["test", path]);
        assert_has(
            &crate::finish(command.current_dir(scratch.0.path().join(folder))).out,
            "1 passed",
        );
    }
    // A script finds only what Python would.
    assert_eq!(scratch.run(&["run", "project/tests/a.tsr"]).code, 1);
}

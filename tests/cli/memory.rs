//! What is no longer needed is freed. Each script would go far past its limit otherwise.

use crate::{Scratch, assert_has, finish, tsr};

const LIMIT: [&str; 2] = ["--max-memory", "150M"];

/// Each makes a value that must not keep `big`, or garbage that does.
const LEAKS: &[&str] = &[
    "double = lambda v: v * 2\n    return double",
    "unused = lambda: big\n    return lambda: 1",
    "return (n for n in range(3))",
    "def again(): return again, big",
    "items = [big]\n    items.append((items,))",
    "table = {'big': big}\n    table['view'] = table.values()",
    "node = Node()\n    node.big, node.method = big, node.method",
    "class Local(Node):\n        held = big\n        def __init__(self): super().__init__()",
    "def paused(held):\n        with torch.no_grad(): me = yield\n        yield\n    \
     it = paused(big)\n    next(it)\n    it.send(it)",
    "error = ValueError([big])\n    error.args[0].append(error)",
    "big.requires_grad_().register_hook(lambda grad: grad * big)",
    "result = big.requires_grad_().exp()\n    result.register_hook(lambda grad: grad * result)",
    "Keep.apply(big.requires_grad_())",
];

const PRELUDE: &str = "\
class Node:
    def method(self): pass
class Keep(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.result = x.clone()
        return ctx.result
";

fn assert_frees(body: &str, elements: usize, calls: usize) {
    let script = format!(
        "{PRELUDE}def step():\n    big = torch.ones({elements})\n    {body}\n\
         kept = [step() for _ in range({calls})]"
    );
    let ended = finish(&mut tsr(&["--max-memory", "80M", "-c", &script]));
    assert_eq!((ended.code, &*ended.err), (0, ""), "{script}");
}

#[test]
fn locals_and_cycles_are_freed_before_the_limit() {
    for body in LEAKS {
        assert_frees(body, 50_000, 600);
    }
}

#[test]
fn a_large_tensor_gets_the_room_that_cycles_held() {
    assert_frees("def again(): return again, big", 12_000_000, 3);
}

#[test]
fn the_history_of_many_results_takes_room_for_each_once() {
    let script =
        "views = torch.atleast_2d([torch.ones(2) for _ in range(3000)])\ntorch.ones(2_000_000)";
    let ended = finish(tsr(&LIMIT).args(["-c", script]));
    assert_eq!(ended.code, 0, "{}", ended.err);
}

#[test]
fn small_cycles_are_collected_as_they_pile_up() {
    let script = "\
import gc
for _ in range(20_000):
    cycle = []
    cycle.append(cycle)
assert 0 < gc.collect() < 5000
gc.disable()
for _ in range(20_000):
    cycle = []
    cycle.append(cycle)
assert gc.collect() == 20_000";
    let ended = finish(&mut tsr(&["-c", script]));
    assert_eq!(ended.code, 0, "{}", ended.err);
}

#[test]
fn a_test_file_leaves_nothing_to_the_next() {
    let script = "\
class Model:
    def __init__(self):
        self.me, self.big = self, torch.ones(20_000_000)
def paused(model):
    with torch.no_grad():
        yield
model = Model()
model.batches = paused(model)
next(model.batches)
assert model.big[0] == 1
";
    let scratch = Scratch::with(&[("a.tsr", script), ("b.tsr", script), ("c.tsr", script)]);
    let ended = finish(scratch.command(&["test", "--jobs", "1"]).args(LIMIT));
    assert_has(&ended.out, "3 passed");
}

#[test]
fn a_comparison_copies_only_what_it_changes() {
    // There is no room for a second list.
    let script = "\
untouched, log = [0] * 2_800_000, []
def step():
    log.append(1)
    return torch.ones(2_000_000)[:2].clone()
assert tsr.compare(step, ['cpu', 'cuda'])[1].value.tolist() == [1, 1] and log == []";
    let ended = finish(tsr(&LIMIT).args(["-c", script]));
    assert_eq!(ended.code, 0, "{}", ended.err);
}

#[test]
fn an_exception_in_a_dropped_generator_is_shown_and_ignored() {
    let script = "\
def failing():
    try:
        yield
    finally:
        raise KeyError('late')
next(failing())
print('on')";
    let ended = finish(&mut tsr(&["-c", script]));
    assert_eq!((ended.code, &*ended.out), (0, "on\n"));
    assert_has(&ended.err, "Exception ignored in the dropped generator failing");
    assert_has(&ended.err, "KeyError: 'late'");
}

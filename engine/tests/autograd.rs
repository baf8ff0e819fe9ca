//! Graphs of any depth, on the small stack of a test's thread.

use tsr_engine::{Context, DType, Pass, args};

#[test]
fn a_graph_of_100_000_ops_runs_backward_and_is_dropped() {
    let cx = &mut Context::new();
    let [leaf, factor] = [true, false].map(|tracked| {
        cx.tensor("ones", args![1; dtype = DType::Float64, requires_grad = tracked]).unwrap()
    });
    let mut last = leaf.clone();
    for _ in 0..50_000 {
        let product = cx.tensor("mul", args![last, &factor]).unwrap();
        last = cx.tensor("add", args![product, &leaf]).unwrap();
    }
    let mut pass = Pass::default();
    (pass.roots, pass.retain_graph) = (vec![(last, None)], true);
    pass.run(cx).unwrap();
    drop(pass);
    let grad = cx.tensor("grad", args![leaf]).unwrap();
    assert_eq!(grad.values().next().unwrap().to_f64(), 50_001.0);
}

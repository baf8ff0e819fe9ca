//! A bad element gives a finding if and only if it reaches what a program prints. Brute force
//! decides that: the program runs again with other values in its place.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tsr_engine::{Context, DType, FindingKind, Tensor, args};

const LEN: usize = 6;

fn config() -> ProptestConfig {
    let (cases, rng_seed) = (1500, RngSeed::Fixed(20));
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Each gives a vector from the latest one. None of them lets two changes cancel.
#[derive(Clone, Debug)]
enum Step {
    Scale,
    Cumsum,
    Flip,
    AddEarlier(usize),
    Where([bool; LEN]),
    FillInPlace([bool; LEN]),
    Overwrite(usize),
    Index([usize; LEN]),
    /// Writes the elements to these places of a vector of ones.
    Scatter([usize; LEN]),
    /// Spreads one element over the vector, through a view.
    Expand(usize),
    Matmul,
    /// An op that gives some NaN or infinite elements a finite value.
    Limit(&'static str),
}

fn step(with_limits: bool) -> impl Strategy<Value = Step> {
    let mask = || prop::array::uniform6(any::<bool>());
    let places = || prop::array::uniform6(0..LEN);
    let limits = prop::sample::select(&["sigmoid", "nan_to_num", "relu", "reciprocal", "tanh"][..]);
    prop_oneof![
        1 => Just(Step::Scale),
        1 => Just(Step::Cumsum),
        1 => Just(Step::Flip),
        1 => (0..8usize).prop_map(Step::AddEarlier),
        3 => mask().prop_map(Step::Where),
        3 => mask().prop_map(Step::FillInPlace),
        2 => (0..LEN).prop_map(Step::Overwrite),
        2 => places().prop_map(Step::Index),
        2 => places().prop_map(Step::Scatter),
        1 => (0..LEN).prop_map(Step::Expand),
        1 => Just(Step::Matmul),
        3 => limits.prop_map(move |op| if with_limits { Step::Limit(op) } else { Step::Scale }),
    ]
}

fn vector(cx: &mut Context, values: impl IntoIterator<Item = f64>) -> Tensor {
    cx.tensor("tensor", args![Vec::from_iter(values); dtype = DType::Float64]).unwrap()
}

fn apply(cx: &mut Context, step: &Step, earlier: &[Tensor]) -> tsr_engine::Result<Tensor> {
    let x = &earlier[earlier.len() - 1];
    match step {
        Step::Scale => cx.tensor("mul", args![x, 1.5]),
        Step::Cumsum => cx.tensor("cumsum", args![x, 0]),
        Step::Flip => cx.tensor("flip", args![x, 0]),
        Step::AddEarlier(nth) => cx.tensor("add", args![x, &earlier[nth % earlier.len()]]),
        Step::Where(mask) => {
            let mask = cx.call("tensor", args![mask.to_vec()])?;
            cx.tensor("where", args![mask, x, 1.0])
        }
        Step::FillInPlace(mask) => {
            let mask = cx.call("tensor", args![mask.to_vec()])?;
            cx.tensor("masked_fill_", args![x, mask, 1.0])
        }
        Step::Overwrite(at) => cx.call("__setitem__", args![x, *at, 1.0]).map(|_| x.clone()),
        Step::Index(places) => cx.tensor("__getitem__", args![x, places.to_vec()]),
        Step::Scatter(places) => {
            let (ones, index) =
                (vector(cx, [1.0; LEN]), cx.call("tensor", args![places.to_vec()])?);
            cx.tensor("scatter_", args![ones, 0, index, x])
        }
        Step::Expand(at) => {
            let element = cx.call("select", args![x, 0, *at])?;
            let expanded = cx.call("expand", args![element, LEN])?;
            cx.tensor("contiguous", args![expanded])
        }
        Step::Matmul => {
            let ones = cx.call("ones", args![LEN, LEN; dtype = DType::Float64])?;
            cx.tensor("matmul", args![ones, x])
        }
        Step::Limit(op) => cx.tensor(op, args![x]),
    }
}

/// What the program prints, and the kinds of its findings.
fn run(start: impl Fn(&mut Context) -> Tensor, steps: &[Step]) -> (Vec<f64>, Vec<FindingKind>) {
    let cx = &mut Context::new();
    let mut tensors = vec![start(cx)];
    for step in steps {
        tensors.push(apply(cx, step, &tensors).unwrap());
    }
    let last = &tensors[tensors.len() - 1];
    cx.note_printed(last).unwrap();
    let printed = last.values().map(|value| value.to_f64()).collect();
    drop(tensors);
    cx.findings_mut().settle();
    (printed, cx.findings_mut().take().iter().map(|finding| finding.kind).collect())
}

/// Makes the `bad` elements in the way of `kind`. The others are 2.
fn make(cx: &mut Context, kind: FindingKind, bad: [bool; LEN]) -> tsr_engine::Result<Tensor> {
    let with = |value: f64| bad.map(|is_bad| if is_bad { value } else { 2.0 });
    match kind {
        FindingKind::UninitRead => {
            let memory = cx.tensor("empty", args![LEN; dtype = DType::UInt8])?;
            for at in (0..LEN).filter(|&at| !bad[at]) {
                cx.call("__setitem__", args![&memory, at, 2])?;
            }
            let computed = cx.call("mul", args![memory, 1])?;
            cx.tensor("double", args![computed])
        }
        FindingKind::LossyCast => {
            let too_large = vector(cx, with(300.0));
            let bytes = cx.call("byte", args![too_large])?;
            cx.tensor("double", args![bytes])
        }
        _ => {
            let (fours, divisors) = (vector(cx, [4.0; LEN]), vector(cx, with(0.0)));
            cx.tensor("div", args![fours, divisors])
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_finding_comes_if_and_only_if_the_bad_elements_change_the_print(
        kind in prop::sample::select(&[FindingKind::UninitRead, FindingKind::LossyCast, FindingKind::NonFinite][..]),
        bad in prop::array::uniform6(prop::bool::weighted(0.25)),
        steps in prop::collection::vec(step(false), 0..7),
    ) {
        let printed_with = |value: f64| {
            run(|cx| vector(cx, bad.map(|is_bad| if is_bad { value } else { 2.0 })), &steps).0
        };
        let matters = printed_with(3.0) != printed_with(100.0);
        let (_, found) = run(|cx| make(cx, kind, bad).unwrap(), &steps);
        prop_assert_eq!(found, Vec::from_iter(matters.then_some(kind)));
    }

    #[test]
    fn nan_and_inf_are_reported_unless_every_one_is_taken_to_a_finite_limit(
        start in prop::array::uniform6(prop::sample::select(&[-1.0, 0.0, 0.5, 3.0, 3.0][..])),
        steps in prop::collection::vec(step(true), 0..7),
    ) {
        let logarithms = |cx: &mut Context| {
            let numbers = vector(cx, start);
            cx.tensor("log", args![numbers]).unwrap()
        };
        let (printed, found) = run(logarithms, &steps);
        prop_assert_eq!(found.is_empty(), printed.iter().all(|value| value.is_finite()));
    }
}

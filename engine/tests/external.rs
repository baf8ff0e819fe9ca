//! Results that someone else computed, and storages whose elements are elsewhere.

use tsr_engine::{
    Args, Context, DType, Device, Effect, FindingKind, Layout, Mark, Outcome, Storage, Tensor, args,
};

fn floats(values: &[f32]) -> Tensor {
    let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_ne_bytes()));
    let storage = Storage::from_bytes(DType::Float32, &bytes).unwrap();
    Tensor::from_storage(storage, Layout::contiguous(&[values.len()]), Device::CPU).unwrap()
}

/// The messages of the findings, once `my_log` has given `result` for `args`.
fn admit(cx: &mut Context, args: &Args, result: &Tensor) -> Vec<String> {
    let device = cx.prepare_external("my_log", args).unwrap();
    cx.admit_external("my_log", args, device, &Outcome::Value(result.into())).unwrap();
    cx.findings_mut().settle();
    cx.findings_mut().take().into_iter().map(|finding| finding.message).collect()
}

#[test]
fn an_external_result_has_a_history() {
    let mut cx = Context::new();
    let x = cx.tensor("ones", args![1]).unwrap();
    let result = floats(&[0.0]);
    assert!(admit(&mut cx, &args![&x], &result).is_empty());

    let events = result.chain(8).events;
    let ops = Vec::from_iter(events.iter().map(|event| event.op.to_string()));
    assert_eq!(ops, ["ones", "my_log"]);
    assert_eq!(events[1].effect, Effect::Computed);
}

#[test]
fn an_external_nan_is_reported_unless_an_argument_had_one() {
    let found = |args: Args| admit(&mut Context::new(), &args, &floats(&[0.0, f32::NAN]));
    assert_eq!(found(args![floats(&[1.0, -1.0])]), ["my_log makes NaN from finite numbers"]);
    assert_eq!(found(args![floats(&[1.0, f32::INFINITY])]), ["my_log makes NaN from inf"]);
    assert!(found(args![floats(&[1.0, f32::NAN])]).is_empty());
    assert!(found(args![floats(&[1.0, 2.0]), f64::NAN]).is_empty());
}

fn unwritten_without_data() -> Tensor {
    let mark = Mark::unwritten("empty", None, 12);
    let storage = Storage::without_data(DType::Float32, 12, Some(mark)).unwrap();
    Tensor::from_storage(storage, Layout::contiguous(&[3, 4]), Device::CPU).unwrap()
}

fn marks(tensor: &Tensor) -> Vec<bool> {
    let storage = tensor.storage();
    tensor.storage_layout().positions().map(|cell| storage.mark(cell).is_some()).collect()
}

#[test]
fn marks_go_through_ops_without_their_data() {
    let mut cx = Context::new();
    let x = unwritten_without_data();
    let two_rows = cx.tensor("narrow", args![&x, 0, 0, 2]).unwrap();
    cx.call("fill_", args![&two_rows, 1.0]).unwrap();
    assert_eq!(marks(&x), [[false; 4], [false; 4], [true; 4]].concat());
    assert!(cx.findings_mut().take().is_empty());

    let sums = cx.tensor("sum", args![&x, 1]).unwrap();
    assert_eq!(marks(&sums), [false, false, true]);
    cx.findings_mut().settle();
    let kinds = Vec::from_iter(cx.findings_mut().take().iter().map(|finding| finding.kind));
    assert_eq!(kinds, [FindingKind::UninitRead]);

    let index = cx.tensor("tensor", args![vec![2, 0]]).unwrap();
    let picked = cx.tensor("index_select", args![&sums, 0, index]).unwrap();
    assert_eq!(marks(&picked), [true, false]);
    cx.call("resize_", args![&picked, 3]).unwrap();
    assert_eq!(marks(&picked), [true, false, true]);
}

#[test]
fn elements_that_are_elsewhere_are_never_made_up() {
    let mut cx = Context::new();
    let sum = cx.tensor("sum", args![unwritten_without_data()]).unwrap();
    assert_eq!(sum.to_string(), "tensor(..., size=())");
    let error = cx.call("item", args![&sum]).unwrap_err();
    assert!(error.to_string().contains("no data"), "{error}");
}

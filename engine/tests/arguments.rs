//! How arguments and options are read, where PyTorch has a rule that is easy to miss.

use tsr_engine::{Context, DType, Device, Entry, ErrorKind, Namespace, PrintOptions, Value, args};

#[test]
fn a_parameter_under_two_of_its_names_is_refused() {
    let cx = &mut Context::new();
    let x = cx.tensor("ones", args![2, 3]).unwrap();
    assert_eq!(cx.tensor("sum", args![&x; axis = 1]).unwrap().numel(), 2);
    let error = cx.call("sum", args![&x; dim = 0, axis = 1]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Type);
}

#[test]
fn autocast_takes_an_out_of_none_as_absent() {
    let cx = &mut Context::new();
    let x = cx.tensor("ones", args![2, 2]).unwrap();
    cx.set_autocast_dtype(Device::CPU, Some(DType::BFloat16)).unwrap();
    let mm = Entry::find(Namespace::TORCH, "mm").unwrap();
    let product = cx.invoke_tensor(mm, args![&x, &x; out = Value::None]).unwrap();
    assert_eq!(product.dtype(), DType::BFloat16);
}

#[test]
fn a_device_index_has_no_sign_and_no_leading_zero() {
    let index = |name: &str| name.parse::<Device>().ok()?.index();
    assert_eq!(
        ["cuda:0", "cuda:10", "cuda:+1", "cuda:01"].map(index),
        [Some(0), Some(10), None, None]
    );
}

#[test]
fn a_tensor_without_edge_items_prints_its_size() {
    let x = Context::new().tensor("ones", args![3, 3]).unwrap();
    let mut options = PrintOptions::default();
    (options.edge_items, options.threshold) = (0, 1);
    let text: String = x.print(options).into_iter().map(|piece| piece.text).collect();
    assert_eq!(text, "tensor([...], size=(3, 3))");
}

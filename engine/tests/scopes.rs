//! A panic ends every mode that it passes through.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tsr_engine::{Column, ColumnMode, Context, Device, Outcome, args};

#[test]
fn a_panic_in_a_column_leaves_the_context_as_it_was() {
    let mut cx = Context::new();
    let x = cx.tensor("ones", args![2]).unwrap();
    let column: Column = "xla".parse().unwrap();
    let fail = |cx: &mut Context| -> (Outcome, ()) {
        cx.call("mul_", args![&x, 3]).unwrap();
        panic!("a planted fault");
    };
    let ended = catch_unwind(AssertUnwindSafe(|| {
        Context::in_module(&mut cx, Some("Linear".into()), |cx| {
            Context::in_column(cx, &column, ColumnMode::Moved, fail)
        })
    }));
    assert!(ended.is_err());

    assert_eq!((cx.default_device(), x.to_string().as_str()), (Device::CPU, "tensor([1., 1.])"));
    let y = cx.tensor("neg", args![&x]).unwrap();
    assert_eq!(y.chain(1).events[0].to_string(), "neg");
}

//! What records declare of ATen, against PyTorch's own schemas.

use super::*;
use crate::op::Cast;
use crate::{Context, ErrorKind, args, op};

fn declared() -> impl Iterator<Item = (&'static Op, Overload)> {
    ops::all().flat_map(|op| {
        op.aten.split_whitespace().map(move |name| {
            let suffix = if name.contains('.') { "" } else { ".default" };
            let found = Overload::find(&format!("aten.{name}{suffix}"));
            (op, found.unwrap_or_else(|| panic!("PyTorch has no overload `{name}`")))
        })
    })
}

#[test]
fn each_overload_belongs_to_one_record() {
    for (op, overload) in declared() {
        assert_eq!(overload.entry().map(Entry::key), Some(op.key), "for {overload}");
    }
}

#[test]
fn a_signature_has_a_place_for_all_that_an_overload_requires() {
    for (_, overload) in declared() {
        let schema = overload.0.parameters();
        let fits = |signature| {
            (0..schema.len()).all(|nth| {
                schema[nth].is_optional()
                    || translation::counterpart(signature, &schema, nth).is_some()
            })
        };
        let signatures = overload.entry().unwrap().overloads();
        assert!(signatures.iter().any(fits), "no signature fits {}", overload.0.declaration());
    }
}

#[test]
fn an_op_that_aten_has_under_its_name_declares_an_overload() {
    let is_declared = |op: &str| Overload::of_op(op).any(|overload| overload.entry().is_some());
    let is_dispatched = |op: &str| Overload::of_op(op).any(|it| !it.0.has_flag("script"));
    let mut lacking = Vec::from_iter(Entry::all().map(|entry| entry.path()).filter_map(|path| {
        let name = path.rsplit('.').next()?;
        (is_dispatched(name) && !is_declared(name)).then(|| name.to_owned())
    }));
    lacking.sort();
    lacking.dedup();
    // ATen's ops of these names take other arguments, or give other results.
    assert_eq!(
        lacking,
        [
            "adaptive_max_pool1d",
            "adaptive_max_pool2d",
            "adaptive_max_pool3d",
            "embedding_bag",
            "exponential",
            "fractional_max_pool2d",
            "fractional_max_pool3d",
            "instance_norm",
            "max_unpool2d",
            "max_unpool3d",
            "native_batch_norm",
            "native_group_norm",
            "promote_types",
            "result_type",
            "tensordot",
            "unique_consecutive"
        ]
    );
}

#[test]
fn an_op_has_an_autocast_policy_wherever_pytorch_has_one() {
    for (op, overload) in declared() {
        for (flag, cast) in [("autocast_cpu", op.autocast_cpu), ("autocast_cuda", op.autocast_cuda)]
        {
            let is_lacking = overload.0.has_flag(flag) && matches!(cast, Cast::None);
            assert!(!is_lacking, "{} needs `{flag}`, as {overload} has it", op.key);
        }
    }
}

#[test]
fn a_name_from_a_dispatch_mode_finds_its_op() {
    let entry = |name| Overload::find(name).map(Overload::entry);
    assert_eq!(entry("aten.add.Tensor"), Some(Some(op!(add))));
    assert_eq!(entry("aten.add_.Scalar"), Some(Some(op!(add_))));
    assert_eq!(entry("aten.im2col.default"), Some(Some(op!(im2col))));
    assert_eq!(entry("aten.unfold.default"), Some(Some(op!(unfold))));
    assert_eq!(entry("aten._cudnn_rnn.default"), Some(None));
    assert_eq!(entry("aten.add.Nonsense"), None);
}

#[test]
fn an_overload_takes_only_its_own_arguments() {
    let x = Context::new().tensor("ones", args![2]).unwrap();
    let outcome = |name, args| {
        Overload::find(name).unwrap().translate(&args).map(|_| ()).map_err(|error| error.kind())
    };
    assert_eq!(outcome("aten.add.Scalar", args![&x, 1, 2]), Ok(()));
    assert_eq!(outcome("aten.add.Scalar", args![&x, &x]), Err(ErrorKind::Runtime));
    assert_eq!(outcome("aten.add.Tensor", args![&x, &x, 2]), Err(ErrorKind::Runtime));
    assert_eq!(outcome("aten.add.out", args![&x, &x]), Err(ErrorKind::Runtime));
}

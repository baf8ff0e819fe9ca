//! What an op leaves behind when it is cut short in the middle of a write.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tsr_engine::{
    Args, Context, DType, Effect, Entry, Error, ErrorKind, LastWrite, Namespace, Scalar, Tensor,
    args,
};

const LEN: usize = 1 << 22;

fn function(name: &str) -> Entry {
    Entry::find(Namespace::TORCH, name).unwrap()
}

fn method(name: &str) -> Entry {
    Entry::find(Namespace::TENSOR, name).unwrap()
}

/// Makes the call anew, with ever later interrupts, until one arrives during the write.
fn interrupted(op: Entry, prepare: impl Fn(&mut Context) -> (Tensor, Args)) -> (Tensor, Error) {
    for attempt in 0..400 {
        let flag = Arc::new(AtomicBool::new(false));
        let mut cx = Context::with_interrupt(Arc::clone(&flag));
        let (target, args) = prepare(&mut cx);
        let result = thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_micros(16 << (attempt % 13)));
                flag.store(true, Ordering::Relaxed);
            });
            cx.invoke(op, args)
        });
        if let Err(error) = result
            && target.is_partly_written()
        {
            assert_eq!(error.kind(), ErrorKind::Interrupted);
            return (target, error);
        }
    }
    panic!("no interrupt arrived during {op}");
}

fn unwritten_or_among(tensor: &Tensor, allowed: &[f64]) -> bool {
    tensor.initialized_values().flatten().all(|value| allowed.contains(&value.to_f64()))
}

#[test]
fn an_interrupted_write_clears_no_mark_of_an_element_that_it_did_not_reach() {
    let (target, error) = interrupted(method("copy_"), |cx| {
        let target = cx.tensor("empty", args![LEN]).unwrap();
        let source = cx.tensor("full", args![vec![LEN], 7]).unwrap();
        (target.clone(), args![target, source])
    });
    assert!(unwritten_or_among(&target, &[7.0]));
    assert_eq!(error.story()[0].0, "partly written");
    let last = target.chain(4).events.pop().unwrap();
    assert_eq!((last.op.to_string().as_str(), last.effect), ("copy_", Effect::PartlyWrote));
    assert!(matches!(target.last_write(&[LEN - 1]), LastWrite::Perhaps(_)));
}

#[test]
fn garbage_that_an_interrupted_write_has_copied_is_marked() {
    let (target, _) = interrupted(method("copy_"), |cx| {
        let target = cx.tensor("ones", args![LEN]).unwrap();
        let source = cx.tensor("full", args![vec![LEN / 2], 7.0]).unwrap();
        cx.call("resize_", args![&source, LEN]).unwrap();
        (target.clone(), args![target, source])
    });
    assert!(unwritten_or_among(&target, &[1.0, 7.0]));
    assert!(target.initialized_at(&[0]).is_some() && target.initialized_at(&[LEN - 1]).is_none());
}

#[test]
fn an_interrupted_reduction_of_garbage_is_marked() {
    let (target, _) = interrupted(function("amax"), |cx| {
        let target = cx.tensor("ones", args![LEN]).unwrap();
        let garbage = cx.tensor("empty", args![2, LEN]).unwrap();
        (target.clone(), args![garbage, 0; out = target])
    });
    assert_eq!(target.initialized_values().flatten().count(), 0);
}

#[test]
fn a_write_that_an_error_cuts_short_counts_too() {
    let mut cx = Context::new();
    let out = cx.tensor("empty", args![3; dtype = DType::Int64]).unwrap();
    let divisors = cx.tensor("tensor", args![vec![1, 0, 1]]).unwrap();
    let error =
        cx.invoke(function("remainder"), args![&divisors, &divisors; out = &out]).unwrap_err();
    let told = "`out` may hold any mix of old and new elements".to_owned();
    assert_eq!(error.story(), [("partly written", told)]);
    assert!(out.is_partly_written() && out.initialized_at(&[1]).is_none());
    assert_eq!(cx.call("_version", args![&out]).unwrap().as_scalar(), Some(Scalar::Int(1)));

    cx.call("zero_", args![&out]).unwrap();
    assert!(!out.is_partly_written());
}

#[test]
fn a_bad_index_writes_nothing() {
    let mut cx = Context::new();
    let target = cx.tensor("ones", args![3]).unwrap();
    let index = cx.tensor("tensor", args![vec![0, 9]]).unwrap();
    let garbage = cx.tensor("empty", args![2]).unwrap();
    let error = cx.call("index_copy_", args![&target, 0, index, garbage]).unwrap_err();
    assert!(error.story().is_empty() && !target.is_partly_written());
    assert!(!target.storage().has_marks());
}

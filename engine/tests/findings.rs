//! `overlap` and `uninit-read` appear exactly where brute force finds them, for any strides.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tsr_engine::{Context, DType, FindingKind, Layout, Tensor, Value, args};

const CELLS: usize = 40;

fn config() -> ProptestConfig {
    let (cases, rng_seed) = (1500, RngSeed::Fixed(7));
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Two views of one shape, with strides that may repeat, interleave or be 0.
fn views() -> impl Strategy<Value = [Layout; 2]> {
    let dim = (1..4usize, 0..6usize, 0..6usize);
    (prop::collection::vec(dim, 1..4), 0..8usize, 0..8usize).prop_map(|(dims, first, second)| {
        [
            Layout::from_dims(dims.iter().map(|&(size, stride, _)| (size, stride)), first),
            Layout::from_dims(dims.iter().map(|&(size, _, stride)| (size, stride)), second),
        ]
    })
}

fn view(cx: &mut Context, base: &Tensor, layout: &Layout) -> Tensor {
    let Layout { shape, strides, offset } = layout.clone();
    cx.tensor("as_strided", args![base, shape, strides, offset]).unwrap()
}

/// Each cell has a bit of its own, so no two sums or copies are equal by chance.
fn distinct(cx: &mut Context) -> Tensor {
    let bits = Vec::from_iter((0..CELLS).map(|cell| 1i64 << cell));
    cx.tensor("tensor", args![bits]).unwrap()
}

fn found(cx: &mut Context, kind: FindingKind) -> bool {
    cx.findings_mut().settle();
    cx.findings_mut().take().iter().any(|finding| finding.kind == kind)
}

/// What the target holds if its elements are updated one by one in `order`.
fn in_turn(
    [target, source]: &[Vec<usize>; 2],
    order: impl Iterator<Item = usize>,
    combine: fn(i64, i64) -> i64,
) -> Vec<i64> {
    let mut cells = Vec::from_iter((0..CELLS).map(|cell| 1i64 << cell));
    order.for_each(|nth| cells[target[nth]] = combine(cells[target[nth]], cells[source[nth]]));
    target.iter().map(|&cell| cells[cell]).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn overlap_is_found_if_and_only_if_some_order_spoils_the_result(layouts in views(), adds: bool) {
        let cx = &mut Context::new();
        let base = distinct(cx);
        let [target, source] = layouts.each_ref().map(|layout| view(cx, &base, layout));
        let (op, combine): (_, fn(i64, i64) -> i64) =
            if adds { ("add_", |a, b| a + b) } else { ("copy_", |_, b| b) };
        let cells = layouts.each_ref().map(|layout| Vec::from_iter(layout.positions()));
        if let Err(error) = cx.call(op, args![target, source]) {
            // PyTorch refuses only the overlaps that it can tell cheaply.
            let is_expanded = layouts[0].dims().any(|(size, stride)| size > 1 && stride == 0);
            let is_dense = |it: &Layout| it.is_spaced() && it.end() - it.offset == it.numel();
            let share_a_cell = cells[0].iter().any(|cell| cells[1].contains(cell));
            prop_assert!(is_expanded || (share_a_cell && layouts.iter().all(is_dense)), "{error}");
            return Ok(());
        }
        let pairs = cells[0].iter().zip(&cells[1]);
        let meant = Vec::from_iter(pairs.map(|(to, from)| combine(1 << to, 1 << from)));
        let count = meant.len();
        let spoils = in_turn(&cells, 0..count, combine) != meant
            || in_turn(&cells, (0..count).rev(), combine) != meant;
        prop_assert_eq!(found(cx, FindingKind::Overlap), spoils);
    }

    #[test]
    fn a_masked_fill_overlaps_if_it_reaches_an_element_outside_the_mask([layout, _] in views(), bits: u32) {
        let cx = &mut Context::new();
        let base = distinct(cx);
        let target = view(cx, &base, &layout);
        let chosen = Vec::from_iter((0..layout.numel()).map(|nth| bits >> nth & 1 == 1));
        let mask = cx.call("tensor", args![chosen.clone()]).unwrap();
        let mask = cx.call("view", args![mask, layout.shape.clone()]).unwrap();
        cx.call("masked_fill_", args![target, mask, -1]).unwrap();

        let cells = |wanted: bool| -> HashSet<usize> {
            layout.positions().zip(&chosen).filter(|(_, is)| **is == wanted).map(|(cell, _)| cell).collect()
        };
        prop_assert_eq!(found(cx, FindingKind::Overlap), !cells(true).is_disjoint(&cells(false)));
    }

    #[test]
    fn uninit_read_is_found_if_and_only_if_an_unwritten_cell_is_computed_with(
        [written, read] in views(),
        op in 0..5usize,
        bits: u32,
    ) {
        let cx = &mut Context::new();
        let base = cx.tensor("empty", args![CELLS; dtype = DType::Float64]).unwrap();
        let [target, source] = [&written, &read].map(|layout| view(cx, &base, layout));
        cx.call("fill_", args![target, 1]).unwrap();
        let flat = cx.call("flatten", args![source]).unwrap();
        let chosen = Vec::from_iter((0..read.numel()).map(|nth| bits >> nth & 1 == 1));
        let mask = cx.call("tensor", args![chosen.clone()]).unwrap();

        let (selected, is_read): (Value, &dyn Fn(usize) -> bool) = match op {
            0 => (flat, &|_| true),
            1 => (cx.call("where", args![mask, flat, 0.0]).unwrap(), &|nth| chosen[nth]),
            2 => (cx.call("masked_fill", args![flat, mask, 0]).unwrap(), &|nth| !chosen[nth]),
            3 => (cx.call("__getitem__", args![flat, mask]).unwrap(), &|nth| chosen[nth]),
            _ => (cx.call("view", args![flat, 1, 1, -1]).unwrap(), &|nth| nth % 2 == 0),
        };
        prop_assert!(cx.findings_mut().take().is_empty(), "moving elements is no read");
        if op == 4 {
            let weight = cx.call("ones", args![1, 1, 1; dtype = DType::Float64]).unwrap();
            cx.call("conv1d", args![selected, weight; stride = 2]).unwrap();
        } else {
            cx.call("sum", args![selected]).unwrap();
        }
        let sound: HashSet<usize> = written.positions().collect();
        let reads_unwritten = read.positions().enumerate().any(|(nth, cell)| is_read(nth) && !sound.contains(&cell));
        prop_assert_eq!(found(cx, FindingKind::UninitRead), reads_unwritten);
    }
}

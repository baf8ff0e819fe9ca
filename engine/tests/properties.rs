//! What must hold for every op and every layout.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tsr_engine::{
    Column, Context, DType, Device, Difference, Result, Scalar, Tensor, Tolerance, args,
};

type Recipe = fn(&mut Context, &Tensor) -> Result<Tensor>;

/// At least one op of each family of kernels, for a 4-D float64 tensor. Each lets NaN through.
const RECIPES: &[Recipe] = &[
    |cx, x| cx.tensor("float", args![x]),
    |cx, x| cx.tensor("mul", args![x, x]),
    |cx, x| cx.tensor("reshape", args![x, -1]),
    |cx, x| cx.tensor("cat", args![vec![x, x], 2]),
    |cx, x| cx.tensor("flip", args![x, 1, 3]),
    |cx, x| cx.tensor("sum", args![x, vec![0, 2]]),
    |cx, x| cx.tensor("amax", args![x, 1]),
    |cx, x| cx.tensor("cumsum", args![x, 2]),
    |cx, x| cx.tensor("softmax", args![x, 1]),
    |cx, x| cx.tensor("__getitem__", args![x, vec![0, -1, 0]]),
    |cx, x| cx.tensor("mT", args![x]).and_then(|y| cx.tensor("matmul", args![x, y])),
    |cx, x| cx.tensor("conv2d", args![x, x; padding = 1]),
    |cx, x| cx.tensor("max_pool2d", args![x, 2; padding = 1]),
    |cx, x| cx.tensor("interpolate", args![x; scale_factor = 1.7]),
    |cx, x| cx.tensor("interpolate", args![x; size = 3, mode = "area"]),
];

/// A shape, and a way to lay it out in memory.
#[derive(Clone, Debug)]
struct Arrangement {
    shape: Vec<usize>,
    order: Vec<usize>,
    gaps: Vec<usize>,
    offset: usize,
    /// Chooses an element to leave unwritten.
    hole: usize,
}

fn arrangements() -> impl Strategy<Value = Arrangement> {
    let (shape, gaps) = (prop::collection::vec(1..4usize, 4), prop::collection::vec(0..2usize, 4));
    (shape, Just(vec![0, 1, 2, 3]).prop_shuffle(), gaps, 0..3usize, 0..81usize).prop_map(
        |(shape, order, gaps, offset, hole)| Arrangement { shape, order, gaps, offset, hole },
    )
}

impl Arrangement {
    /// Small whole numbers, whose sums do not depend on their order.
    fn values(&self, cx: &mut Context) -> Tensor {
        cx.tensor("randint", args![-3, 4, self.shape.clone(); dtype = DType::Float64]).unwrap()
    }

    /// `values` in this layout, amid memory that nobody wrote.
    fn place(&self, cx: &mut Context, values: &Tensor) -> Tensor {
        let (mut strides, mut stride) = (vec![0; 4], 1);
        for &dim in &self.order {
            strides[dim] = stride + self.gaps[dim];
            stride = strides[dim] * self.shape[dim];
        }
        let memory = cx.tensor("new_empty", args![values, stride + self.offset]).unwrap();
        let view = cx
            .tensor("as_strided", args![memory, self.shape.clone(), strides, self.offset])
            .unwrap();
        cx.tensor("copy_", args![view, values]).unwrap()
    }
}

/// Checks a property for many arrangements and recipes, the same in every run.
fn check(property: impl Fn(&mut Context, &Arrangement, Recipe) -> Result<()>) {
    let config = Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (arrangements(), prop::sample::select(RECIPES));
    let run = |(arrangement, recipe)| Ok(property(&mut Context::new(), &arrangement, recipe)?);
    TestRunner::new(config).run(&cases, run).unwrap();
}

#[test]
fn values_do_not_depend_on_layout() {
    check(|cx, arrangement, recipe| {
        let plain = arrangement.values(cx);
        let placed = arrangement.place(cx, &plain);
        let (expected, found) = (recipe(cx, &plain)?, recipe(cx, &placed)?);
        let difference = Difference::between(&expected, &found, Tolerance::EXACT).unwrap();
        assert_eq!((difference.differing, difference.left_out), (0, 0));
        Ok(())
    });
}

#[test]
fn marks_go_exactly_where_nan_goes() {
    check(|cx, arrangement, recipe| {
        cx.settings_mut().deterministic = true;
        let values = arrangement.values(cx);
        let flat = cx.tensor("view", args![&values, -1])?;
        let unwritten = cx.tensor("new_empty", args![&values, 1])?;
        cx.call("__setitem__", args![flat, arrangement.hole % values.numel(), unwritten])?;

        let placed = arrangement.place(cx, &values);
        let result = recipe(cx, &placed)?;
        let nans: Vec<bool> = result.values().map(|value| value.to_f64().is_nan()).collect();
        let marks: Vec<bool> = result.uninitialized()?.values().map(Scalar::is_nonzero).collect();
        assert_eq!(marks, nans);
        Ok(())
    });
}

#[test]
fn a_comparison_on_every_device_leaves_its_input_alone() {
    let columns: Vec<Column> = Device::all().map(Column::from).collect();
    check(|cx, arrangement, recipe| {
        let plain = arrangement.values(cx);
        let placed = arrangement.place(cx, &plain);
        let state = || (placed.summary(), placed.storage().numel(), placed.to_string());
        let before = state();
        let comparison = cx.compare(&columns, Tolerance::EXACT, |cx| {
            cx.call("add_", args![&placed, 1])?;
            recipe(cx, &placed)?;
            cx.call("resize_", args![&placed, 1000])
        })?;
        assert!(!comparison.runs()[0].has_raised(), "the CPU's column must do the writes");
        assert_eq!(state(), before);
        Ok(())
    });
}

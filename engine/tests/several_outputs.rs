//! The marks of kernels that have several outputs or a coarse rule, held to brute force.

use tsr_engine::{Context, DType, Result, Scalar, Tensor, Value, args};

type Recipe = fn(&mut Context, &Tensor) -> Result<Value>;

const SHAPE: [usize; 3] = [2, 3, 5];

const RECIPES: &[(&str, Recipe)] = &[
    ("max", |cx, x| cx.call("max", args![x, 1])),
    ("min", |cx, x| cx.call("min", args![x, 0, true])),
    ("var_mean", |cx, x| cx.call("var_mean", args![x, vec![0, 2]])),
    ("std_mean", |cx, x| cx.call("std_mean", args![x, 1])),
    ("max_pool2d", |cx, x| cx.call("max_pool2d", args![x, 2, vec![1, 3]; return_indices = true])),
    ("adaptive", |cx, x| cx.call("adaptive_max_pool2d", args![x, 2; return_indices = true])),
    ("layer_norm", |cx, x| {
        cx.call("native_layer_norm", args![x, vec![3, 5], Value::None, Value::None, 1e-5])
    }),
    ("sort", |cx, x| cx.call("sort", args![x, 1])),
    ("topk", |cx, x| cx.call("topk", args![x, 2])),
    ("softmax", |cx, x| cx.call("softmax", args![x, 0])),
];

/// Distinct numbers in a layout that is not contiguous, with `element` in the place `hole`.
fn input(cx: &mut Context, hole: usize, element: Value) -> Result<Tensor> {
    let flat = cx.tensor("arange", args![30; dtype = DType::Float64])?;
    let flat = cx.tensor("sin", args![flat])?;
    cx.call("__setitem__", args![&flat, hole, element])?;
    let reversed = cx.tensor("view", args![flat, Vec::from_iter(SHAPE.into_iter().rev())])?;
    cx.tensor("permute", args![reversed, 2, 1, 0])
}

fn tensors(results: &Value) -> Vec<Tensor> {
    let items = results.items().unwrap_or_else(|| vec![results.clone()]);
    items.iter().map(|item| item.as_tensor().expect("it is a tensor").clone()).collect()
}

fn numbers(results: &Value) -> Vec<f64> {
    tensors(results).iter().flat_map(Tensor::values).map(Scalar::to_f64).collect()
}

#[test]
fn a_result_is_marked_exactly_if_the_unwritten_element_can_change_it() -> Result<()> {
    let cx = &mut Context::new();
    for (name, recipe) in RECIPES {
        for hole in 0..SHAPE.iter().product() {
            let [low, high] = [-9.0, 9.0].map(|number| {
                let x = input(cx, hole, number.into())?;
                recipe(cx, &x).map(|results| numbers(&results))
            });
            let changes: Vec<bool> = low?.into_iter().zip(high?).map(|(a, b)| a != b).collect();

            let unwritten = cx.call("empty", args![1; dtype = DType::Float64])?;
            let x = input(cx, hole, unwritten)?;
            let mut marks = Vec::new();
            for result in tensors(&recipe(cx, &x)?) {
                marks.extend(result.uninitialized()?.values().map(Scalar::is_nonzero));
            }
            assert_eq!(marks, changes, "{name}, with element {hole} unwritten");
        }
    }
    Ok(())
}

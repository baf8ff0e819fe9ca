//! A device's rules have ids, and a heuristic of the CPU's is assumed everywhere else.

use std::collections::HashSet;

use tsr_engine::{Context, Device, Evidence, MemoryFormat, Result, RuleId, Tensor, Value, args};

type Recipe = fn(&mut Context, &Tensor) -> Result<Value>;

/// Each takes a channels_last tensor of shape (2, 3, 4, 20) that requires grad.
const HEURISTICS: &[(RuleId, Recipe)] = &[
    (RuleId::Attention, |cx, x| cx.call("scaled_dot_product_attention", args![x, x, x])),
    (RuleId::OtherFormats, |cx, x| cx.call("flip", args![x, 0])),
    (RuleId::OtherFormats, |cx, x| cx.call("softmax", args![x, 1])),
    (RuleId::FusedLayers, |cx, x| cx.call("rms_norm", args![x, vec![20]])),
    (RuleId::UnstableSorts, |cx, x| cx.call("sort", args![x])),
    (RuleId::Addcmul, |cx, x| cx.call("addcmul", args![x, x, x])),
    (RuleId::Linspace, |cx, x| cx.call("linspace", args![0, 1, 7; device = x.device()])),
    (RuleId::SameSizeResampling, |cx, x| {
        cx.call("interpolate", args![x; scale_factor = 1.2, mode = "bilinear"])
    }),
];

fn model_context() -> Context {
    let mut cx = Context::new();
    cx.settings_mut().model = true;
    cx
}

#[test]
fn every_device_answers_each_question_once() {
    let ids = |device: Device| Vec::from_iter(device.citations().iter().map(|rule| rule.id));
    let questions = ids(Device::CPU);
    assert_eq!(HashSet::<_>::from_iter(&questions).len(), questions.len());
    for device in Device::all() {
        assert_eq!(ids(device), questions);
    }
}

#[test]
fn a_heuristic_of_the_cpu_is_assumed_on_other_devices() -> Result<()> {
    for name in ["cpu", "cuda", "mps"] {
        let (device, cx) = (name.parse::<Device>()?, &mut model_context());
        let x = cx.tensor("randn", args![2, 3, 4, 20; device = device, requires_grad = true])?;
        let x = cx.tensor("contiguous", args![x; memory_format = MemoryFormat::ChannelsLast])?;
        for (id, recipe) in HEURISTICS {
            cx.take_remarks();
            recipe(cx, &x)?;
            let citations = cx.take_remarks().citations;
            let (_, cited) = citations.iter().find(|(_, rule)| rule.id == *id).expect("cited");
            assert_eq!(cited.evidence == Evidence::Assumed, name != "cpu", "{id:?} on {name}");
        }
    }
    Ok(())
}

#[test]
fn attention_names_the_cpu_kernel_only_on_the_cpu() -> Result<()> {
    let cx = &mut model_context();
    for device in Device::all() {
        let x = cx.tensor("randn", args![1, 2, 3, 4; device = device, requires_grad = true])?;
        let result = cx.tensor("scaled_dot_product_attention", args![&x, &x, &x])?;
        let Value::Str(node) = cx.call("grad_fn", args![result])? else { panic!("it has none") };
        assert_eq!(node.contains("ForCpu"), device.is_host(), "{device}");
    }
    Ok(())
}

#[test]
fn only_a_live_view_keeps_a_tensor_from_growing_on_xla() -> Result<()> {
    let cx = &mut Context::new();
    let x = cx.tensor("ones", args![4; device = "xla".parse::<Device>()?])?;
    let view = cx.tensor("view", args![&x, 2, 2])?;
    assert!(cx.call("resize_", args![&x, 6]).is_err());
    drop(view);
    let _handle = x.storage();
    assert_eq!(cx.tensor("resize_", args![&x, 6])?.numel(), 6);
    Ok(())
}

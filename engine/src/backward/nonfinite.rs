//! The first NaN or infinity that a backward pass makes. It is looked for in what each node gives,
//! since a formula may well mask what its own steps make.

use std::rc::Rc;

use crate::autograd::graph::{Body, Input, Node};
use crate::error::error;

use crate::layout::shape;
use crate::tensor::Array;
use crate::{Context, Finding, FindingKind, Result, Tensor, numerals};

pub(super) struct Watch {
    /// Whether some NaN or infinity has an explanation already.
    is_explained: bool,
    found: Option<Finding>,
    /// How many of the leaves' gradients it has reached.
    reached: usize,
}

fn peak(cx: &Context, tensor: &Tensor) -> Result<f64> {
    Array::from(tensor).peak(tensor.device().executor(cx.settings())?)
}

impl Watch {
    pub(super) fn new(roots: &[(Tensor, Option<Tensor>)]) -> Self {
        let is_explained = roots.iter().any(|(root, _)| root.storage().taint().is_some());
        Self { is_explained, found: None, reached: 0 }
    }

    /// `grad` is what `node` gives to `input`, from the `given` gradients of its outputs.
    pub(super) fn check(
        &mut self,
        cx: &mut Context,
        (node, input): (&Rc<Node>, &Input),
        given: &[Option<Tensor>],
        grad: &Tensor,
    ) -> Result<()> {
        let is_wanted = cx.is_watching() && !self.is_explained;
        if !is_wanted && !cx.settings().detect_anomaly {
            return Ok(());
        }
        let worst = peak(cx, grad)?;
        if worst.is_finite() {
            return Ok(());
        }
        let made = if worst.is_nan() { "NaN" } else { "inf" };
        grad.storage().fetch()?;
        let is_bad = |value: f64| if worst.is_nan() { value.is_nan() } else { value.is_infinite() };
        let nth =
            grad.initialized_values().position(|value| value.is_some_and(|it| is_bad(it.to_f64())));
        let Some(nth) = nth else { return Ok(()) };
        let finding = describe(node, input, given, (grad, nth), made)?;
        if worst.is_nan() && cx.settings().detect_anomaly {
            let error = error!(Runtime, "{node:?} gave a gradient with NaN");
            return Err(finding
                .story
                .into_iter()
                .fold(error, |error, (label, text)| error.telling(label, Some(text))));
        }
        let incoming =
            given.iter().flatten().map(|given| peak(cx, given)).collect::<Result<Vec<_>>>()?;
        if is_wanted && incoming.iter().all(|peak| peak.is_finite()) {
            self.is_explained = true;
            self.found = Some(Finding { place: cx.place().cloned(), ..finding });
        }
        Ok(())
    }

    /// For the gradient of a leaf.
    pub(super) fn arrive(&mut self, cx: &mut Context, grad: &Tensor) -> Result<()> {
        if self.is_explained && !peak(cx, grad)?.is_finite() {
            cx.findings_mut().count_as_explained(grad);
            self.reached += 1;
        }
        Ok(())
    }

    pub(super) fn conclude(&mut self, cx: &mut Context) {
        let Some(finding) = self.found.take() else { return };
        let fate = match self.reached {
            0 => "masked away before it reaches a leaf".to_owned(),
            1 => "reaches the gradient of 1 leaf".to_owned(),
            count => format!("reaches the gradients of {count} leaves"),
        };
        cx.findings_mut().report_backward(finding.telling("fate", fate));
    }
}

fn describe(
    node: &Rc<Node>,
    input: &Input,
    given: &[Option<Tensor>],
    (grad, nth): (&Tensor, usize),
    made: &str,
) -> Result<Finding> {
    let index = grad.layout().index_of(nth);
    let element = format!("{index:?} of the gradient of `{}`", input.slot.0);
    let finding =
        Finding::new(FindingKind::NonFinite, format!("{node:?} makes {made} in the backward pass"))
            .telling("forward", node.forward())
            .telling("element", (!index.is_empty()).then_some(element));
    let body = node.body.borrow().clone();
    let (Body::Formula(formula), [Some(given)]) = (body, given) else { return Ok(finding) };
    let finding = finding
        .telling("derivative", Some(node.term(input, given).to_string()).filter(|it| it != "…"));
    if formula.call.entry.op.reads != crate::op::Reads::Aligned || given.shape() != grad.shape() {
        return Ok(finding);
    }

    let saved = formula.saved.iter().filter_map(|saved| match saved.name {
        "result" => Some((saved.name, &formula.results[formula.output.0])),
        name => Some((name, formula.call.optional(name)?)),
    });
    let mut operands = Vec::new();
    for (name, tensor) in [("grad", given)].into_iter().chain(saved) {
        tensor.storage().fetch()?;
        let cell = shape::broadcast_to(&tensor.storage_layout(), &grad.shape())
            .map(|all| all.position(&index));
        operands.extend(cell.map(|cell| (name, tensor.storage().get(cell), tensor.dtype())));
    }
    let listed = operands
        .iter()
        .map(|&(name, value, dtype)| format!("{name} = {}", numerals::element(value, dtype)));
    let finding = finding.telling("operands", listed.collect::<Vec<_>>().join(", "));
    if operands.first().is_some_and(|(_, value, _)| value.is_nonzero()) {
        return Ok(finding);
    }
    let cause = "the gradient here is 0, as in the branch that `where` or a mask discards; but 0 times an \
        infinite or NaN slope is NaN";
    Ok(finding
        .telling("cause", cause.to_owned())
        .mended_by("mask the input of this op, and not only its result"))
}

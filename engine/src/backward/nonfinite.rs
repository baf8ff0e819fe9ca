//! The first NaN or infinity that a backward pass makes. It is looked for in what each node gives,
//! since a formula may well mask what its own steps make.

use std::rc::Rc;

use crate::autograd::graph::{Body, Input, Node};
use crate::error::error;
use crate::findings::name_of;
use crate::findings::taint::{Route, SPECIAL, TaintSource};
use crate::layout::shape;
use crate::tensor::Array;
use crate::{Context, Finding, FindingKind, Result, Tensor, numerals};

pub(super) struct Watch {
    /// What accounts for NaN or inf in the roots, and so for all that the pass makes of them.
    of_roots: Option<Rc<TaintSource>>,
}

fn peak(cx: &Context, tensor: &Tensor) -> Result<f64> {
    Array::from(tensor).peak(tensor.device().executor(cx.settings())?)
}

const UNUSED: &str = "its forward pass made NaN or inf too. The loss does not use that, but it \
    poisons the gradient";
const REMEDY: &str = "mask the input of this op, and not only its result";

impl Watch {
    pub(super) fn new(roots: &[(Tensor, Option<Tensor>)]) -> Result<Self> {
        let mut of_roots = None;
        for (root, _) in roots {
            of_roots = of_roots.or(Array::from(root).nonfinite_source()?);
        }
        Ok(Self { of_roots })
    }

    /// `grad` is what `node` gives to `input`, from the `given` gradients of its outputs.
    pub(super) fn check(
        &mut self,
        cx: &mut Context,
        (node, input): (&Rc<Node>, &Input),
        given: &[Option<Tensor>],
        grad: &Tensor,
    ) -> Result<()> {
        if !cx.is_watching() && !cx.settings().detect_anomaly {
            return Ok(());
        }
        let worst = peak(cx, grad)?;
        if worst.is_finite() {
            return Ok(());
        }
        let (storage, layout) = (grad.storage(), grad.storage_layout());
        storage.fetch()?;
        let is_worst =
            |value: f64| if worst.is_nan() { value.is_nan() } else { value.is_infinite() };
        let mut values = grad.initialized_values();
        let Some(nth) = values.position(|value| value.is_some_and(|it| is_worst(it.to_f64())))
        else {
            return Ok(());
        };
        if worst.is_nan() && cx.settings().detect_anomaly {
            let error = error!(Runtime, "{node:?} gave a gradient with NaN");
            let story = describe(node, input, given, (grad, nth))?.story.into_iter();
            return Err(story.fold(error, |error, (label, text)| error.telling(label, Some(text))));
        }
        let incoming = given.iter().flatten().map(|given| peak(cx, given));
        if !cx.is_watching()
            || !incoming.collect::<Result<Vec<_>>>()?.iter().all(|it| it.is_finite())
        {
            return Ok(());
        }

        // A saved tensor may have brought the bad elements of the forward pass along.
        let source = match (&self.of_roots, Array::from(grad).nonfinite_source()?) {
            (Some(source), _) => Rc::clone(source),
            (None, Some(source)) if !source.is_open() => source,
            (None, Some(source)) if source.place() != cx.place() => {
                source.amend(|finding| {
                    let text = format!(
                        "the loss does not use it, but it poisons the gradient of {}: 0 times NaN \
                         or inf is NaN",
                        node.forward()
                    );
                    finding.add("backward", text);
                    finding.remedy = Some(REMEDY.to_owned());
                });
                source
            }
            (None, own) => {
                if let Some(own) = own {
                    storage.untaint(&own);
                }
                let finding = describe(node, input, given, (grad, nth))?.at(cx.location());
                let finding = Finding { is_backward: true, makes_nan: worst.is_nan(), ..finding };
                cx.findings_mut().open(Some(finding))
            }
        };
        let is_bad = |&cell: &usize| !storage.get(cell).to_f64().is_finite();
        storage.taint(&source, &Vec::from_iter(layout.positions().filter(is_bad)), SPECIAL)
    }

    /// The gradient of a leaf is a result of the user's.
    pub(super) fn arrive(&mut self, cx: &mut Context, grad: &Tensor) -> Result<()> {
        if cx.is_watching() && grad.storage().is_tainted() {
            for source in Array::from(grad).taint_sources()? {
                source.note_leaf();
                grad.storage().await_use(&source, None, Route::default());
            }
        }
        Ok(())
    }
}

fn describe(
    node: &Rc<Node>,
    input: &Input,
    given: &[Option<Tensor>],
    (grad, nth): (&Tensor, usize),
) -> Result<Finding> {
    let made = name_of(Array::from(grad).nth(nth));
    let index = grad.layout().index_of(nth);
    let element = format!("{index:?} of the gradient of `{}`", input.slot.0);
    let finding =
        Finding::new(FindingKind::NonFinite, format!("{node:?} makes {made} in the backward pass"))
            .telling("forward", node.forward())
            .telling("element", (!index.is_empty()).then_some(element))
            .telling("unused", node.was_tainted.get().then(|| UNUSED.to_owned()));
    let body = node.body.borrow().clone();
    let Body::Formula(formula) = body else { return Ok(finding) };
    if let Some(cause) = formula.call.entry.op.singularity.and_then(|why| why(&formula.results)) {
        return Ok(finding.telling("cause", cause));
    }
    let derivative = node.term(input, given).map(|term| term.to_string());
    let [Some(given)] = given else { return Ok(finding) };
    let finding = finding.telling("derivative", derivative.filter(|it| it != "…"));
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
    Ok(finding.telling("cause", cause.to_owned()).mended_by(REMEDY))
}

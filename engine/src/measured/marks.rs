//! Marks for what a worker gives, which knows of none. Where they matter, the op also runs on the
//! device's model, and its marks are taken over. Failing that, one marked operand marks everything.

use crate::compare::Replay;
use crate::op::Call;
use crate::{Args, Context, FindingKind, Mark, Outcome, Result, Storage, Tensor, Value};

/// What the model made of a call.
pub(crate) struct Shadow {
    outcome: Outcome,
    pub(super) reads_unwritten: bool,
}

/// A mark on some element of the arguments.
pub(super) fn any_among(args: &Args) -> Option<Mark> {
    args.tensors().into_iter().flat_map(Tensor::mark_counts).map(|(mark, _)| mark).next()
}

impl Context {
    /// For a call that is about to be measured.
    pub(crate) fn shadow(&mut self, call: &Call, args: &Args) -> Result<Option<Shadow>> {
        let tensors = call.operands().into_iter().map(|(_, tensor)| tensor).chain(call.targets());
        let is_marked = tensors.into_iter().any(|tensor| tensor.storage().has_marks());
        if !is_marked && call.entry.op.unwritten_remedy.is_none() {
            return Ok(None);
        }
        let replay = Replay::of(call.entry, args, &self.globals).on_model();
        let model = call.device.plain().into();
        let (run, found) =
            self.probe(|cx| cx.replay(&replay, call.device, &model, |_, _| Ok(None)));
        Ok(Some(Shadow {
            outcome: run?.outcome,
            reads_unwritten: found.contains(&FindingKind::UninitRead),
        }))
    }

    /// `given` is a mark that the arguments had, and `written` the storages that the op changed.
    pub(super) fn mark_measured(
        &self,
        result: &Value,
        written: &[Storage],
        given: Option<Mark>,
        shadow: Option<Shadow>,
    ) -> Result<()> {
        let models = shadow.as_ref().map(|shadow| shadow.outcome.tensors()).unwrap_or_default();
        let inherited = given.as_ref().map(Mark::passed_on);
        for (nth, result) in result.tensors().into_iter().enumerate() {
            let (storage, layout) = (result.storage(), result.storage_layout());
            let is_untouched_view =
                storage.has_marks() && !written.iter().any(|it| it.is(&storage));
            match models.get(nth).filter(|model| model.shape() == layout.shape) {
                Some(model)
                    if model.storage_layout() == layout
                        && model.storage().nbytes() == storage.nbytes() =>
                {
                    let marks = model.storage().contents().marks;
                    storage.update(|contents| contents.marks = marks);
                }
                Some(model) => {
                    let marks =
                        model.storage_layout().positions().map(|cell| model.storage().mark(cell));
                    storage.set_marks(layout.positions().zip(marks))?;
                }
                None if inherited.is_some() && !is_untouched_view => {
                    storage.set_marks(layout.positions().map(|cell| (cell, inherited.clone())))?;
                }
                None => {}
            }
        }
        Ok(())
    }
}

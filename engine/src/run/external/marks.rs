//! Marks for a result that someone else computed, who may know of none.

use crate::compare::Replay;
use crate::op::Call;
use crate::{Args, Context, FindingKind, Mark, Outcome, Result, Storage, Tensor, Value};

/// Where the marks of such a result come from.
pub(super) enum MarkSource {
    /// Whoever computed it has marked it.
    Own,
    /// A mark on some element of the arguments, which then marks every result.
    Operands(Option<Mark>),
    /// The op has also run on the device's model. `inherited` serves where that gave no result.
    Model { outcome: Outcome, reads_unwritten: bool, inherited: Option<Mark> },
}

fn any_mark(args: &Args) -> Option<Mark> {
    let mut marks = args.tensors().into_iter().flat_map(Tensor::mark_counts);
    marks.next().map(|(mark, _)| mark.passed_on())
}

impl MarkSource {
    pub(super) fn of_operands(args: &Args) -> Self {
        Self::Operands(any_mark(args))
    }

    /// Runs the call on the model, if its result can have marks at all.
    pub(super) fn of_model(cx: &mut Context, call: &Call, args: &Args) -> Result<Self> {
        let tensors = call.operands().into_iter().map(|(_, tensor)| tensor).chain(call.targets());
        let is_marked = tensors.into_iter().any(|tensor| tensor.storage().has_marks());
        if !is_marked && call.entry.op.unwritten_remedy.is_none() {
            return Ok(Self::Operands(None));
        }
        let replay = Replay::of(call.entry, args, &cx.globals).on_model();
        let (run, found) = cx.probe(&replay, call.device, &call.device.plain().into())?;
        Ok(Self::Model {
            outcome: run.outcome,
            reads_unwritten: found.contains(&FindingKind::UninitRead),
            inherited: any_mark(args),
        })
    }

    /// Whether the call is known to compute from unwritten elements.
    pub(super) fn reads_unwritten(&self) -> bool {
        matches!(self, Self::Model { reads_unwritten: true, .. })
    }

    /// `written` are the storages that the call changed.
    pub(super) fn apply(&self, result: &Value, written: &[Storage]) -> Result<()> {
        let (models, inherited) = match self {
            Self::Own => return Ok(()),
            Self::Operands(inherited) => (Default::default(), inherited),
            Self::Model { outcome, inherited, .. } => (outcome.tensors(), inherited),
        };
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

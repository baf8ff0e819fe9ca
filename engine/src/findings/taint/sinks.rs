//! Where bad elements count: they leave as a Python value, a print or a file, decide a comparison
//! or an index, or are written to a parameter.

use std::rc::Rc;

use super::{SPECIAL, TaintSource, WRONG, only_tests};
use crate::findings::{FindingKind, Watcher, words};
use crate::op::Launched;
use crate::tensor::Array;
use crate::{DType, Place, Result, Tensor};

impl Array {
    /// Reports every finding that has an element in it. The others count as masked by this use.
    pub(crate) fn report_taints(&self, fate: &str, place: Option<&Place>) -> Result<()> {
        for source in self.taint_sources()? {
            source.report(fate, place, &self.storage.route_of(&source).unwrap_or_default());
        }
        self.storage.note_use();
        Ok(())
    }
}

impl Watcher<'_> {
    /// Looks at a kernel that has read a storage with bad elements. A backward pass is no use of
    /// the user's.
    pub(crate) fn note_uses(&mut self, launched: &Launched) -> Result<()> {
        if self.is_in_backward || only_tests(launched) {
            return Ok(());
        }
        for (nth, input) in launched.inputs.iter().enumerate() {
            let selects = launched.kernel.controls(nth) && self.op.is_given(&input.storage);
            if selects && !self.location.is_backward {
                input.report_taints(&self.deciding_choice(), self.location.place.as_ref())?;
            }
            input.storage.note_use();
        }
        Ok(())
    }

    pub(in crate::findings) fn deciding_choice(&self) -> String {
        format!("decides what {} selects", self.op_name())
    }

    /// Looks at the bad elements that the user's op has left in its results. Those of its
    /// temporaries it has masked itself.
    pub(in crate::findings) fn follow_results(
        &mut self,
        results: &[&Tensor],
        opened: &[Rc<TaintSource>],
    ) -> Result<()> {
        let written = self.op.written_tensors();
        let changed = results.iter().copied().filter(|it| !self.op.is_given(&it.storage()));
        for tensor in changed.chain(written.iter().map(|(_, tensor)| tensor)) {
            for source in tensor.storage().taint_sources() {
                let flag = self.flag_written(tensor, &source)?;
                if flag == 0 || !source.is_open() {
                    continue;
                }
                let is_own = opened.iter().any(|own| Rc::ptr_eq(own, &source));
                if is_own {
                    self.introduce(&source, tensor)?;
                }
                if !self.is_in_backward {
                    self.hand_on(&source, (tensor, flag), is_own);
                }
            }
        }
        Ok(())
    }

    /// The bad elements of `result` count at once, or else wait for its next use.
    fn hand_on(&self, source: &TaintSource, (result, flag): (&Tensor, u8), is_own: bool) {
        let place = self.location.place.as_ref();
        let mut operands = self.op.tensors.iter().filter(|_| !is_own);
        let mut route =
            operands.find_map(|(_, it)| it.storage().route_of(source)).unwrap_or_default();
        if self.location.is_backward && !is_own {
            source.amend(|finding| {
                if !finding.is_backward {
                    finding.add("backward", format!("it reaches {}", self.op_name()));
                }
            });
        }
        if let Some(fate) = self.sink(result, flag) {
            return source.report(&fate, place, &route);
        }
        if !is_own && self.op.has_computed {
            route.extend(&self.op.callee);
        }
        result.storage().await_use(source, place, route);
    }

    /// The greatest flag that the op has left in `tensor`.
    fn flag_written(&self, tensor: &Tensor, source: &TaintSource) -> Result<u8> {
        let storage = tensor.storage();
        // An operand may be far larger than what the op did to it.
        if self.op.is_given(&storage) {
            let fresh = storage.with_taint(source, |taint| std::mem::take(&mut taint.fresh));
            return Ok(fresh.unwrap_or(0));
        }
        Ok(match Array::from(tensor).count_flags(source)? {
            [0, 0] => 0,
            [_, 0] => SPECIAL,
            _ => WRONG,
        })
    }

    fn sink(&self, result: &Tensor, flag: u8) -> Option<String> {
        let op = self.op_name();
        let base = result.state().base.clone();
        if result.is_parameter() || base.is_some_and(|base| base.is_parameter()) {
            return Some(format!("is written to a parameter by {op}"));
        }
        // An integer is only a cast's `WRONG` value, or else an index or a count.
        let decides =
            result.dtype() == DType::Bool || (result.dtype().is_integral() && flag == SPECIAL);
        // A derivative compares in order to mask.
        (decides && !self.location.is_backward).then(|| format!("decides the result of {op}"))
    }

    /// Completes the finding of a new source, and leaves it for `%why` even if it is dropped later.
    fn introduce(&self, source: &TaintSource, result: &Tensor) -> Result<()> {
        let (storage, layout) = (result.storage(), result.storage_layout());
        let Some(flags) = storage.flags_of(source)? else { return Ok(()) };
        flags.codes.fetch()?;
        let first = layout.positions().position(|cell| flags.code(cell, result.dtype()) != 0);
        let [special, wrong] = Array::from(result).count_flags(source)?;
        let (count, all) = (special + wrong, result.numel());
        source.amend(|finding| {
            self.explain(finding.kind.name(), finding.message.clone());
            match (finding.kind, first) {
                (FindingKind::UninitRead, _) if all > 1 => {
                    finding.add("taints", format!("{count} of the result's {all} elements"));
                }
                (FindingKind::NonFinite, Some(first)) if all > 1 => {
                    let others = (count > 1).then(|| format!(", the first of {count}"));
                    let (index, all) = (layout.index_of(first), words::elements(all));
                    let element = format!("{index:?}{} among {all}", others.unwrap_or_default());
                    let at = finding.story.iter().take_while(|(label, _)| *label == "step").count();
                    finding.story.insert(at, ("element", element));
                }
                _ => {}
            }
        });
        Ok(())
    }
}

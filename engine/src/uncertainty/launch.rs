//! Runs a kernel in a column of a comparison: notes what is not known of it, or plays that out.

use tsr_kernels::{Combine, Kernel, Lookups, Written};

use super::bases::Basis;
use super::exactness::is_same_in_any_order;
use super::knowledge::{FORMULA, Knowledge, ORDER, has_ieee_math};
use super::races::{self, ReorderingError};
use super::rounding::{Noise, Precision, Rounding};
use super::unknown::Unknowns;
use super::unspecified::{Unspecified, substitute};
use super::{Trial, Uncertainties, Uncertainty, UncertaintyKind, hash};
use crate::op::Launched;
use crate::op::{ActiveOp, Call};
use crate::place::Location;
use crate::tensor::Array;
use crate::{DType, Result, RuleId, Storage};

/// The op of the user's that runs a kernel, and where it was called.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub op: &'a ActiveOp,
    pub location: &'a Location,
    pub is_in_backward: bool,
}

/// One kernel, and the op of the user's that it belongs to.
struct Site<'a> {
    call: &'a Call,
    /// With its inputs as they were before it ran.
    launched: &'a Launched<'a>,
    /// The op and its place, with the rest left to fill in.
    op: Uncertainty,
    precision: Precision,
    is_whole_op: bool,
    column: &'a mut Uncertainties,
}

impl Uncertainties {
    /// Has `run` run a kernel of `call`, and then notes or varies what is not known of its result.
    pub(crate) fn around_kernel(
        &mut self,
        caller: Caller,
        call: &Call,
        launched: &Launched,
        run: impl FnOnce(&Launched) -> Result<Written>,
    ) -> Result<Written> {
        if call.device.is_measured() || launched.output.layout.numel() == 0 {
            return run(launched);
        }
        let kept = Vec::from_iter(launched.inputs.iter().map(|input| Array {
            storage: if input.storage.is(&launched.output.storage) {
                input.storage.duplicate()
            } else {
                input.storage.clone()
            },
            layout: input.layout.clone(),
        }));
        let knowledge = Knowledge::of(call, launched, self.is_whole_op(caller.op));
        let is_atomic =
            matches!((launched.kernel, knowledge), (Kernel::Scatter { .. }, Knowledge::Open(..)));
        let before = is_atomic.then(|| launched.output.storage.duplicate());
        let unknowns = if call.device.has_host_rules() { None } else { Unknowns::of(launched)? };
        let written = match &unknowns {
            Some(Unknowns { kernel, inputs, .. }) => {
                run(&Launched { kernel, inputs, ..*launched })?
            }
            None => run(launched)?,
        };

        let launched = &Launched { inputs: &kept, ..*launched };
        let mut site = self.site(caller, call, launched);
        match (unknowns, launched.kernel) {
            (Some(unknowns), _) => site.fill_in(unknowns)?,
            (_, Kernel::Scatter { lookups, combine: Combine::Replace }) => site.replace(lookups)?,
            (_, Kernel::Scatter { lookups, combine }) => {
                before.iter().try_for_each(|before| site.combine((lookups, *combine), before))?
            }
            _ => site.compute(knowledge)?,
        }
        for launched in launched.each_output().skip(1) {
            self.site(caller, call, &launched).compute(knowledge)?;
        }
        if let Some(basis) = Basis::of(launched, call.device.has_host_rules()) {
            self.site(caller, call, launched).choose(&basis)?;
        }
        Ok(written)
    }

    /// Whether the kernel is the user's op itself, and not a part of a formula.
    fn is_whole_op(&self, op: &ActiveOp) -> bool {
        !op.is_composite() && !self.is_in_derivative
    }

    fn site<'a>(&'a mut self, caller: Caller, call: &'a Call, launched: &'a Launched) -> Site<'a> {
        let op = match &caller.location.module {
            Some(node) if caller.is_in_backward => node.clone(),
            _ => caller.op.callee.to_string().into(),
        };
        // A device may round any step of a formula to the dtype of its data.
        let data = caller.op.tensors.first().map_or(launched.dtype, |(_, tensor)| tensor.dtype());
        let result = narrower(launched.output.dtype(), data);
        let is_assumed =
            call.remarks.borrow().accumulations.last().is_some_and(|it| it.is_assumed());
        let accumulator =
            if is_assumed { narrower(launched.dtype, result) } else { launched.dtype };
        // torch_xla has them in the data's dtype, but never in float64.
        let positions =
            if has_ieee_math(call) { launched.dtype } else { narrower(result, DType::Float32) };
        let (place, kind) = (caller.location.place.clone(), UncertaintyKind::LastBits);
        Site {
            call,
            launched,
            op: Uncertainty { op, place, kind, what: String::new() },
            precision: Precision { accumulator, result, positions },
            is_whole_op: self.is_whole_op(caller.op),
            column: self,
        }
    }
}

fn narrower(dtype: DType, other: DType) -> DType {
    if other.is_float() && other.size() < dtype.to_real().size() { other } else { dtype }
}

impl Site<'_> {
    fn uncertainty(&self, kind: UncertaintyKind, what: &str) -> Uncertainty {
        Uncertainty { kind, what: what.to_owned(), ..self.op.clone() }
    }

    fn note(&mut self, kind: UncertaintyKind, what: &str) {
        self.column.note(self.uncertainty(kind, what));
    }

    fn trial_of(&self, kind: UncertaintyKind) -> Option<usize> {
        self.column.trial_of(&self.uncertainty(kind, ""))
    }

    /// Whether this run has any use for a closer look at this kind of uncertainty.
    fn asks_about(&self, kind: UncertaintyKind) -> bool {
        match self.column.trial {
            Some(_) => self.trial_of(kind).is_some(),
            None => !self.column.is_noted(&self.uncertainty(kind, "")),
        }
    }

    fn layouts(&self) -> u64 {
        let Launched { inputs, output, .. } = self.launched;
        let arrays = inputs.iter().chain([*output]).map(|array| &array.layout);
        arrays.fold(0, |all, it| hash((all, &it.shape, &it.strides, it.offset)))
    }

    /// Each device has noise of its own, so that code which compares two of them sees it.
    fn noise(&self, trial: usize, seed: u64) -> Noise {
        let sign = if trial.is_multiple_of(2) { 1.0 } else { -1.0 };
        Noise { seed: hash((trial / 2, self.call.device.rules().name, seed)), sign }
    }

    fn compute(&mut self, knowledge: Knowledge) -> Result<()> {
        let is_open = matches!(knowledge, Knowledge::Open(..));
        if !self.call.device.has_host_rules() && self.asks_about(UncertaintyKind::Unspecified) {
            let found =
                Unspecified::of(self.call, self.launched, is_open, self.precision.accumulator)?;
            match (found, self.trial_of(UncertaintyKind::Unspecified)) {
                (Some(found), Some(trial)) => found.vary(self.launched.output, trial)?,
                (Some(found), None) => self.note(UncertaintyKind::Unspecified, &found.what),
                (None, _) => {}
            }
        }
        if knowledge == Knowledge::Exact {
            return Ok(());
        }
        self.column.roundings += 1;
        match knowledge {
            Knowledge::Open(kind, what) => self.round(kind, what),
            // A plan's steps follow the device's rules, unless it makes up numbers of its own.
            _ if self.is_whole_op && !self.call.operands().is_empty() => Ok(()),
            // The first run learns only at its second step that an op is a formula.
            _ if self.column.roundings > 1 || self.column.trial.is_some() => {
                self.round(UncertaintyKind::LastBits, FORMULA)
            }
            _ => Ok(()),
        }
    }

    fn round(&mut self, kind: UncertaintyKind, what: &str) -> Result<()> {
        let (launched, precision) = (self.launched, self.precision);
        self.column.layouts = hash((self.column.layouts, self.layouts()));
        let accumulates = launched.kernel.accumulates();
        // Libraries may keep partial sums of 16-bit data in 16 bits.
        let is_plain = self.is_whole_op
            && !matches!(launched.kernel, Kernel::Matmul { .. } | Kernel::Convolve(_));
        let narrowest = if is_plain {
            precision.accumulator
        } else {
            narrower(precision.accumulator, precision.result)
        };
        if !self.asks_about(kind)
            || launched.output.dtype().is_integral()
            || (accumulates && is_same_in_any_order(launched, narrowest, !self.is_whole_op)?)
        {
            return Ok(());
        }
        match self.trial_of(kind) {
            Some(Trial::CORRECTLY_ROUNDED) => Rounding::of(launched)?.correct()?,
            Some(trial) if accumulates => {
                let noise = self.noise(trial, self.layouts());
                Rounding::of_noisy_terms(launched, precision, noise)?.perturb(precision, noise)?;
            }
            Some(trial) => Rounding::of(launched)?.perturb(precision, self.noise(trial, 0))?,
            None if accumulates || !Rounding::of(launched)?.is_exact() => self.note(kind, what),
            None => {}
        }
        Ok(())
    }

    fn fill_in(&mut self, Unknowns { fault, mut stand_ins, .. }: Unknowns) -> Result<()> {
        let output = self.launched.output;
        self.note(UncertaintyKind::Unknown, &format!("what happens when {fault}"));
        if let Some(trial) = self.trial_of(UncertaintyKind::Unknown) {
            for (_, value) in &mut stand_ins {
                *value = substitute(*value, output.dtype(), trial);
            }
        }
        output.set(&stand_ins)
    }

    fn choose(&mut self, basis: &Basis) -> Result<()> {
        self.note(UncertaintyKind::Unspecified, basis.what);
        self.trial_of(UncertaintyKind::Unspecified).map_or(Ok(()), |trial| basis.vary(trial))
    }

    fn is_racing(&self) -> bool {
        self.call.device.rules().atomic_adds.value == Some(true)
            && !self.call.settings.deterministic
    }

    fn replace(&mut self, lookups: &Lookups) -> Result<()> {
        const WINNER: &str = "which write to a repeated index wins";
        let is_last = self.call.device.has_host_rules() || self.call.settings.deterministic;
        let kind =
            if self.is_racing() { UncertaintyKind::RunToRun } else { UncertaintyKind::Unspecified };
        if is_last || !self.asks_about(kind) {
            return Ok(());
        }
        match self.trial_of(kind) {
            Some(trial) => races::pick_winners(self.launched, lookups, trial)?,
            None if races::has_losers(self.launched, lookups)? => self.note(kind, WINNER),
            None => {}
        }
        Ok(())
    }

    fn combine(&mut self, scatter: (&Lookups, Combine), before: &Storage) -> Result<()> {
        let is_cited = self.call.remarks.borrow().cites(RuleId::AtomicAdds);
        // A derivative's formula may scatter where PyTorch's kernel gathers.
        let is_atomic = if self.column.is_in_derivative { self.column.is_atomic } else { is_cited };
        let (kind, what) = if is_atomic && self.is_racing() {
            (UncertaintyKind::RunToRun, "the order of atomic additions")
        } else {
            (UncertaintyKind::Order, ORDER)
        };
        self.column.races += 1;
        if !self.asks_about(kind) {
            return Ok(());
        }
        let error =
            ReorderingError::of(self.launched, scatter, before, self.precision.accumulator)?;
        match (error, self.trial_of(kind)) {
            (Some(error), Some(trial)) => {
                let race = if kind == UncertaintyKind::RunToRun { self.column.races } else { 0 };
                error.perturb(self.launched, self.noise(trial, race as u64))?;
            }
            (Some(_), None) => self.note(kind, what),
            (None, _) => {}
        }
        Ok(())
    }
}

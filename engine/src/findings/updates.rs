//! `precision`: updates of a 16-bit tensor that round away, again and again.
//!
//! A few elements tell whether an update will be lost. All are looked at only for the finding.

use super::{Finding, FindingKind, Watcher, words};
use crate::op::{Call, Writes};
use crate::tolerance::spacing;
use crate::{DType, Dims, Key, Place, Result, Scalar, Tensor, Value};

/// So many lost updates in a row are no chance.
const MAX_LOST: usize = 16;
const MAX_SAMPLED: usize = 32;
/// How many ops that update one storage are told apart.
const MAX_STALLS: usize = 8;

/// How often in a row one op has left a tensor as it was.
#[derive(Clone, Debug)]
pub(super) struct Stall {
    site: Site,
    count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Site {
    place: Option<Place>,
    op: Key,
    /// The rows of one storage are tensors of their own.
    offset: usize,
}

/// One element of the input, and the exact amount by which the op changes it.
struct Update {
    index: Dims,
    value: f64,
    change: f64,
}

impl Update {
    /// `None` if the operands do not fit the input, for which the op will fail or broadcast.
    fn of(call: &Call, input: &Tensor, nth: usize) -> Option<Self> {
        let index = input.layout().index_of(nth);
        let operand = |name: &str| match call.value(name) {
            Value::Tensor(tensor) => element(tensor, &index).unwrap_or(f64::NAN),
            other => other.as_scalar().map_or(f64::NAN, Scalar::to_f64),
        };
        let (value, change) = (operand("input"), call.entry.op.change?(&operand));
        (value + change).is_finite().then_some(Self { index, value, change })
    }

    fn is_lost(&self, dtype: DType) -> bool {
        Scalar::Float(self.value + self.change).cast(dtype).to_f64() == self.value
    }
}

/// The element of `tensor` that is broadcast to `index`.
fn element(tensor: &Tensor, index: &[usize]) -> Option<f64> {
    let layout = tensor.storage_layout();
    let mut cell = layout.offset;
    for ((size, stride), &at) in
        layout.dims().zip(index.get(index.len().checked_sub(layout.rank())?..)?)
    {
        cell += if size == 1 { 0 } else { (at < size).then_some(at * stride)? };
    }
    Some(tensor.storage().get(cell).to_f64())
}

/// One of the lost updates, if none of the chosen elements changes and most were meant to.
fn lost_update(call: &Call, input: &Tensor, chosen: impl Iterator<Item = usize>) -> Option<Update> {
    let (mut example, mut lost, mut all) = (None, 0, 0);
    for nth in chosen {
        let update = Update::of(call, input, nth).filter(|it| it.is_lost(input.dtype()))?;
        all += 1;
        if update.change != 0.0 {
            lost += 1;
            example.get_or_insert(update);
        }
    }
    example.filter(|_| 2 * lost >= all)
}

/// Someone else has counted the updates that `op` has lost, and the next one makes a finding.
pub(crate) fn presume_lost_updates(input: &Tensor, op: Key, place: Option<Place>) {
    let site = Site { place, op, offset: input.storage_layout().offset };
    input.storage().tracking().stalls = vec![Stall { site, count: MAX_LOST - 1 }];
}

impl Watcher<'_> {
    /// Works out what the result of the user's op will know of lost updates.
    pub(crate) fn before_op(&mut self) -> Result<()> {
        let Some(call) = self.op.call.as_deref().filter(|_| self.is_on) else { return Ok(()) };
        let is_copy = call.entry.op.writes == Writes::Copies;
        if call.entry.op.change.is_none() && !is_copy {
            return Ok(());
        }
        let Some(input) = call.optional::<&Tensor>("input").filter(|it| it.dtype().is_half())
        else {
            return Ok(());
        };
        // A result goes on from its operands, as in `average = 0.01 * x + 0.99 * average`.
        let mut stalls = Vec::new();
        for (_, operand) in &self.op.tensors {
            stalls.extend(operand.storage().tracking().stalls.iter().cloned());
        }
        if !is_copy {
            self.count_lost_update(call, input, &mut stalls)?;
        }
        stalls.sort_by_key(|stall| std::cmp::Reverse(stall.count));
        let mut distinct: Vec<Stall> = Vec::new();
        for stall in stalls {
            if distinct.len() < MAX_STALLS && distinct.iter().all(|it| it.site != stall.site) {
                distinct.push(stall);
            }
        }
        self.findings.suspicions.stalls = Some(distinct);
        Ok(())
    }

    fn count_lost_update(
        &mut self,
        call: &Call,
        input: &Tensor,
        stalls: &mut Vec<Stall>,
    ) -> Result<()> {
        // On a GPU, a look at the elements would cost a trip to the host.
        let is_readable =
            |(_, it): &(_, Tensor)| it.storage().has_data() && !it.storage().has_marks();
        if !matches!(call.executor, tsr_kernels::Executor::Cpu)
            || call.device.is_measured()
            || !self.op.tensors.iter().all(is_readable)
        {
            return Ok(());
        }
        self.op.tensors.iter().try_for_each(|(_, tensor)| tensor.storage().fetch())?;
        let len = input.numel();
        let is_lost =
            lost_update(call, input, (0..len).step_by(len.div_ceil(MAX_SAMPLED) | 1)).is_some();
        if !is_lost && stalls.is_empty() {
            return Ok(());
        }
        let (place, offset) = (self.location.place.clone(), input.storage_layout().offset);
        let site = Site { place, op: call.entry.key(), offset };
        let own =
            input.storage().tracking().stalls.iter().find(|it| it.site == site).map(|it| it.count);
        stalls.retain(|stall| stall.site != site);
        if !is_lost {
            return Ok(());
        }
        let mut count = own.unwrap_or(0) + 1;
        if count == MAX_LOST && self.wants(FindingKind::Precision) {
            match lost_update(call, input, 0..len) {
                Some(update) => {
                    let finding = self.describe_stall(&update, input.dtype());
                    self.findings.suspicions.certain.push(finding);
                }
                None => count = 0,
            }
        }
        stalls.push(Stall { site, count });
        Ok(())
    }

    pub(super) fn pass_on_stalls(&self, stalls: Vec<Stall>, results: &[&Tensor]) {
        if let Some(result) = results.first().filter(|result| result.dtype().is_half()) {
            result.storage().tracking().stalls = stalls;
        }
    }

    fn describe_stall(&self, Update { index, value, change }: &Update, dtype: DType) -> Finding {
        let [value, change, ulp] =
            [*value, *change, spacing(*value, dtype)].map(|it| words::number(it.into(), dtype));
        let op = self.op_name();
        let message = format!("{op} leaves a {dtype} tensor unchanged, {MAX_LOST} times in a row");
        let cause = format!("{value} is to change by {change}, but one ULP there is {ulp}");
        Finding::new(FindingKind::Precision, message)
            .telling("element", (!index.is_empty()).then(|| format!("{index:?}")))
            .telling("cause", cause)
            .mended_by("keep this tensor in float32, and convert a copy where it is used")
    }
}

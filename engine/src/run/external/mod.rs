//! The one door for a result that someone else computed: a worker with real PyTorch, the setting
//! `fallback`, a function of the host's, or a watched program.

mod exchange;
mod gradients;
mod handles;
mod marks;
mod pytorch;
pub mod worker;

use marks::MarkSource;
pub use pytorch::FALLBACK_HINT;

use crate::error::ensure;
use crate::findings::Watcher;
use crate::layout::cells::Cells;
use crate::names::intern;
use crate::op::ActiveOp;
use crate::{Args, Callee, Context, Device, Outcome, Remarks, Result, Storage, Tensor, Value};

/// What someone else made of a call.
struct Computed {
    value: Value,
    /// The storages that it changed.
    written: Vec<Storage>,
}

/// A call that a watched program has made, with the mirrors of its tensors.
pub(crate) struct Foreign<'a> {
    pub name: &'a str,
    pub operands: Vec<(&'static str, Tensor)>,
    pub written: Vec<Storage>,
    pub results: &'a [Tensor],
}

impl Context {
    /// Takes a call of a watched program. `look` tells the findings what it can of the results.
    pub(crate) fn admit_seen(
        &mut self,
        Foreign { name, operands, written, results }: Foreign,
        look: impl FnOnce(&mut Watcher) -> Result<()>,
    ) -> Result<()> {
        let mut op = ActiveOp::new(Callee::External(name.into()), operands);
        op.first_serial = results.iter().map(Tensor::serial).fold(op.first_serial, u64::min);
        let observed = self.observe(op, None, |cx| {
            let value = results.to_vec().into();
            cx.note_computed(&value, &written);
            look(&mut cx.watcher())?;
            Ok(value)
        });
        observed.map(drop)
    }

    /// Makes the arguments of a host's function ready to be read, as the column under way sees
    /// them. Gives the device that they share, where the results belong.
    pub fn prepare_external(&mut self, name: &str, args: &Args) -> Result<Device> {
        let operands = args.tensors();
        operands.iter().try_for_each(|tensor| self.fetch(tensor))?;
        let device = operands.first().map_or(self.default_device(), |first| first.device());
        for other in operands.iter().map(|tensor| tensor.device()) {
            ensure!(other == device, Runtime, "{name} got tensors on both {device} and {other}");
        }
        Ok(device)
    }

    /// Takes the outcome of that function. It ran on the host, left its arguments as they were,
    /// and has marked its results itself. They get a history and findings, as an op's would.
    pub fn admit_external(
        &mut self,
        name: &str,
        args: &Args,
        device: Device,
        outcome: &Outcome,
    ) -> Result<()> {
        let column = self.columns.innermost().map_or(device, |column| column.device());
        if let Some(idle) = [device, column].into_iter().find(|device| !device.is_host()) {
            self.remark(Remarks::ON_HOST, format!("{name}: it cannot run on {}", idle.kind()));
        }
        let value = if let Outcome::Value(value) = outcome { value.clone() } else { Value::None };
        let mut op = external_op(name, args);
        // The function has made its results before the engine hears of it.
        op.first_serial =
            value.tensors().iter().map(|it| it.serial()).fold(op.first_serial, u64::min);
        self.observe(op, None, |cx| {
            cx.admit(args, MarkSource::Own, |_| Ok(Computed { value, written: Vec::new() }))
        })?;
        self.record_in_column(name, device, outcome);
        Ok(())
    }

    /// Takes the place of planning and running for the active op. It gives the result its marks,
    /// and tells the history and the findings what can be seen from outside.
    fn admit(
        &mut self,
        args: &Args,
        marks: MarkSource,
        compute: impl FnOnce(&mut Self) -> Result<Computed>,
    ) -> Result<Value> {
        let given = self.watcher().before_external(args)?;
        let Computed { value, written } = compute(self)?;
        marks.apply(&value, &written)?;
        self.note_computed(&value, &written);
        if let Some(given) = given {
            self.watcher().after_external(given, &value)?;
        }
        Ok(value)
    }

    /// Tells the active op what no kernel has told it.
    fn note_computed(&mut self, value: &Value, written: &[Storage]) {
        let op = self.active_op();
        op.has_read = op.tensors.iter().any(|(name, _)| *name != "out");
        op.has_computed = true;
        for tensor in value.tensors() {
            if written.iter().any(|storage| tensor.state().is_on(storage)) {
                tensor.state().version.count_write();
                op.writes.push((tensor.storage(), Cells::Among(tensor.storage_layout())));
            }
        }
    }

    fn remark(&self, label: &'static str, text: String) {
        self.fresh_remarks.borrow_mut().state(label, text);
    }

    fn record_in_column(&mut self, name: &str, device: Device, outcome: &Outcome) {
        if let Some(column) = self.columns.innermost() {
            column.record_external(name, device, &self.location, outcome);
        }
    }
}

/// A function without a signature has only numbers to call its positional arguments by.
fn external_op(name: &str, args: &Args) -> Box<ActiveOp> {
    let positional = (1..).zip(&args.positional).map(|(nth, it)| (format!("argument {nth}"), it));
    let keywords = args.keywords.iter().map(|(keyword, value)| (keyword.clone(), value));
    let mut tensors = Vec::new();
    for (parameter, value) in positional.chain(keywords) {
        value.each_tensor(&mut |tensor| tensors.push((intern(&parameter), tensor.clone())));
    }
    ActiveOp::new(Callee::External(name.into()), tensors)
}

//! Carries marks through a kernel, by running that same kernel on them.
//!
//! So an op needs no rule of its own for marks, and each output is marked exactly where the
//! kernel reads a marked element for it.

use std::rc::Rc;

use tsr_kernels::{
    Buffer, Combine, Domain, Executor, Fault, FloatToInt, Fold, Function, Kernel, Lookup, Lookups,
    Operand, Order,
};

use super::launch::{Held, Runner};
use crate::marks::Marks;
use crate::storage::Contents;
use crate::{DType, Layout, Scalar};

pub(super) fn marks(
    runner: Runner,
    kernel: &Kernel,
    inputs: &[Held],
    target: &mut Contents,
    (dtype, region): (DType, &Layout),
) -> Result<(), Fault> {
    if target.marks.is_none() && inputs.iter().any(|input| marks_of(input).is_some()) {
        target.marks = Some(Marks::clean(runner.executor(), dtype, target.data.byte_len())?);
    }
    let Some(marks) = target.marks.take() else { return Ok(()) };
    let marks = target.marks.insert(marks.fine_enough_for(dtype)?);
    marks.update_as(dtype, |marks| Carrier { runner, marks, region }.carry(kernel, inputs))?;
    // A storage that is wholly written pays nothing.
    if !(Carrier { runner, marks, region }).any_remain()? {
        target.marks = None;
    }
    Ok(())
}

fn marks_of<'a>(input: &'a Held) -> Option<&'a Marks> {
    input.contents.as_ref()?.marks.as_ref()
}

fn flags<'a>(buffer: Option<&'a Buffer>, layout: &'a Layout) -> Operand<'a> {
    Operand { buffer, dtype: DType::UInt8, layout }
}

/// A scatter that keeps the greater of two marks.
fn raising(lookups: &Lookups) -> Kernel {
    Kernel::Scatter { lookups: lookups.clone(), combine: Combine::Add }
}

struct Carrier<'a> {
    runner: Runner<'a>,
    marks: &'a mut Marks,
    region: &'a Layout,
}

impl Carrier<'_> {
    fn carry(&mut self, kernel: &Kernel, inputs: &[Held]) -> Result<(), Fault> {
        let all_sound =
            inputs.iter().all(|input| input.contents.is_some() && marks_of(input).is_none());
        if all_sound && !matches!(kernel, Kernel::Scatter { .. }) {
            let sound = Buffer::zeroed(DType::UInt8, 1)?;
            let everywhere = Layout::constant(&self.region.shape);
            return self.run(&Kernel::Copy(FloatToInt::X86), &[flags(Some(&sound), &everywhere)]);
        }
        let codes =
            inputs.iter().map(|input| self.codes_of(input)).collect::<Result<Vec<_>, _>>()?;
        let flags_of = |nth: usize| flags(codes[nth].as_deref(), inputs[nth].layout);
        let operand =
            |nth: usize| if kernel.controls(nth) { inputs[nth].data() } else { flags_of(nth) };
        let mut operands: Vec<_> = (0..inputs.len()).map(operand).collect();
        // An extreme depends on the losers too.
        let spreading = match kernel {
            Kernel::Scatter { lookups, combine: Combine::Max | Combine::Min } => &raising(lookups),
            _ => kernel,
        };
        self.run(spreading, &operands)?;

        // What an uninitialized condition or index chose is itself uninitialized.
        for nth in (0..inputs.len())
            .filter(|&nth| kernel.controls(nth) && marks_of(&inputs[nth]).is_some())
        {
            if let Kernel::Scatter { lookups, .. } = kernel {
                operands[0] = flags_of(nth);
                self.run(&raising(lookups), &operands)?;
            } else {
                let greater = Kernel::Map { function: Function::Maximum, flush_subnormals: false };
                self.run(&greater, &[flags(None, self.region), flags_of(nth)])?;
            }
        }
        Ok(())
    }

    /// An input's marks, numbered as the target's are; `None` if they are the target's own.
    fn codes_of(&mut self, input: &Held) -> Result<Option<Rc<Buffer>>, Fault> {
        let Some(contents) = &input.contents else { return Ok(None) };
        let len = contents.data.byte_len() / input.dtype.size();
        let Some(theirs) = &contents.marks else {
            return Ok(Some(self.sound(len)?));
        };
        let codes = theirs.codes_for(input.dtype)?;
        let Some(table) = self.marks.import(theirs) else {
            return Ok(Some(codes));
        };

        let lookups = Lookups {
            dims: vec![Lookup { dim: 0, size: table.len(), stride: 1 }],
            wrap: false,
            lenient: false,
        };
        let table =
            Buffer::from_fn(DType::UInt8, table.len(), |code| Scalar::Int(table[code].into()))?;
        let (start, all) = (Layout::constant(&[len]), Layout::contiguous(&[len]));
        let operands = [flags(Some(&table), &start), flags(Some(&codes), &all)];
        self.fresh(&Kernel::Gather(lookups), &operands, &all).map(Some)
    }

    /// A GPU searches its own memory, and sends back one byte.
    fn any_remain(&mut self) -> Result<bool, Fault> {
        if matches!(self.runner.executor(), Executor::Cpu) {
            return self.marks.search();
        }
        let all = Layout::contiguous(&[self.marks.codes.byte_len()]);
        let greatest = Kernel::Reduce { fold: Fold::Sum, order: Order::Sequential };
        let codes = flags(Some(&self.marks.codes), &all);
        let code = self.fresh(&greatest, &[codes], &Layout::default())?;
        Ok(code.fetch()?[0] != 0)
    }

    fn sound(&self, len: usize) -> Result<Rc<Buffer>, Fault> {
        self.runner.executor().zeroed(DType::UInt8, len).map(Rc::new)
    }

    fn fresh(
        &self,
        kernel: &Kernel,
        inputs: &[Operand],
        layout: &Layout,
    ) -> Result<Rc<Buffer>, Fault> {
        let mut codes = self.sound(layout.numel())?;
        self.runner.execute(kernel, Domain::Flags, inputs, (&mut codes, DType::UInt8, layout))?;
        Ok(codes)
    }

    fn run(&mut self, kernel: &Kernel, inputs: &[Operand]) -> Result<(), Fault> {
        let output = (&mut self.marks.codes, DType::UInt8, self.region);
        self.runner.execute(kernel, Domain::Flags, inputs, output).map(drop)
    }
}

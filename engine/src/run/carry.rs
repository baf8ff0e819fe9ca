//! Carries marks through a kernel, by running that same kernel on them.
//!
//! So an op needs no rule of its own for marks, and each output is marked exactly where the
//! kernel reads a marked element for it. For a kernel that cannot run on marks, the executor
//! follows the coarser rule that it declares in [`Kernel::dependence`].

use std::rc::Rc;

use tsr_kernels::{
    Buffer, Combine, Domain, Executor, Fault, FloatToInt, Fold, Function, Kernel, Lookup, Lookups,
    Operand, Order, Written,
};

use super::launch::{Held, Runner, target_in};
use crate::tensor::marks::{Marks, UNLISTED_GARBAGE};
use crate::tensor::storage::Contents;
use crate::{DType, Layout, Scalar};

/// Runs `write` on the target's elements, and then the kernel on its marks. In that order, a write
/// that is cut short clears no mark.
pub(super) fn with_marks(
    runner: Runner,
    kernel: &Kernel,
    inputs: &[Held],
    (target, dtype, region): (&mut Contents, DType, &Layout),
    write: impl FnOnce(&mut Rc<Buffer>) -> Result<Written, Fault>,
) -> Result<Written, Fault> {
    if target.marks.is_none() && inputs.iter().all(|input| marks_of(input).is_none()) {
        return write(&mut target.data);
    }
    with_some_marks(runner, kernel, inputs, (target, dtype, region), write)
}

#[inline(never)]
fn with_some_marks(
    runner: Runner,
    kernel: &Kernel,
    inputs: &[Held],
    (target, dtype, region): (&mut Contents, DType, &Layout),
    write: impl FnOnce(&mut Rc<Buffer>) -> Result<Written, Fault>,
) -> Result<Written, Fault> {
    let marks = match (target.marks.clone(), inputs.iter().find_map(marks_of)) {
        (Some(marks), _) => marks.fine_enough_for(dtype)?,
        (None, Some(source))
            if is_whole_copy(kernel, inputs, (target, dtype, region))
                && let Some(shared) = source.shared_with_copy(dtype) =>
        {
            target.marks = Some(shared);
            return write(&mut target.data);
        }
        (None, _) => Marks::clean(runner.executor(), dtype, target.data.byte_len())?,
    };
    let marks = target.marks.insert(marks);
    let outcome = write(&mut target.data).and_then(|written| {
        marks.update_as(dtype, |marks| Carrier { runner, marks, region }.carry(kernel, inputs))?;
        Ok(written)
    });
    if outcome.is_err() {
        let runner = runner.uninterruptible();
        // A bad index stops this as it stopped the write, whose fault is the one to report.
        let _ = marks
            .update_as(dtype, |marks| Carrier { runner, marks, region }.suspect(kernel, inputs));
    }
    // A storage that is wholly written pays nothing.
    if !(Carrier { runner, marks, region }).any_remain()? {
        target.marks = None;
    }
    outcome
}

/// Runs the kernel on the flags of bad elements, which `inputs` hold in place of their marks.
pub(super) fn flags_through(
    runner: Runner,
    kernel: &Kernel,
    inputs: &[Held],
    (flags, dtype, region): (&mut Marks, DType, &Layout),
) -> Result<(), Fault> {
    *flags = flags.clone().fine_enough_for(dtype)?;
    flags.update_as(dtype, |marks| Carrier { runner, marks, region }.carry(kernel, inputs))
}

/// Whether each element of one storage goes to the same position in another of its size.
fn is_whole_copy(
    kernel: &Kernel,
    inputs: &[Held],
    (target, dtype, region): (&Contents, DType, &Layout),
) -> bool {
    let (Kernel::Copy(_), [input @ Held { contents: Some(source), .. }]) = (kernel, inputs) else {
        return false;
    };
    let bytes = region.numel().saturating_mul(dtype.size());
    (input.dtype, input.layout) == (dtype, region)
        && [source, target].iter().all(|contents| contents.data.byte_len() == bytes)
        && region.is_spaced()
}

fn marks_of<'a>(input: &'a Held) -> Option<&'a Marks> {
    input.contents.as_ref()?.marks.as_ref()
}

fn is_sound(input: &Held) -> bool {
    input.contents.is_some() && marks_of(input).is_none()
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
        if inputs.iter().all(is_sound) && !matches!(kernel, Kernel::Scatter { .. }) {
            let sound = Buffer::zeroed(DType::UInt8, 1)?;
            let everywhere = Layout::constant(&self.region.shape);
            return self.run(&Kernel::Copy(FloatToInt::X86), &[flags(Some(&sound), &everywhere)]);
        }
        let (mut codes, mut layouts) = (Vec::new(), Vec::new());
        for input in inputs {
            // One code stands for all, since the input may be a small part of a large storage.
            if is_sound(input) && kernel.can_read_its_output() {
                codes.push(Some(self.sound(1)?));
                layouts.push(Layout::constant(&input.layout.shape));
            } else {
                codes.push(self.codes_of(input)?);
                layouts.push(input.layout.clone());
            }
        }
        let flags_of = |nth: usize| flags(codes[nth].as_deref(), &layouts[nth]);
        let operand =
            |nth: usize| if kernel.controls(nth) { inputs[nth].data() } else { flags_of(nth) };
        let operands: Vec<_> = (0..inputs.len()).map(operand).collect();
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
            self.raise(kernel, inputs, flags_of(nth))?;
        }
        Ok(())
    }

    /// Marks each element that an unfinished kernel may have given something uninitialized.
    fn suspect(&mut self, kernel: &Kernel, inputs: &[Held]) -> Result<(), Fault> {
        let is_aligned = kernel.can_read_its_output() || matches!(kernel, Kernel::Scatter { .. });
        for input in inputs {
            if is_sound(input) {
                continue;
            }
            if is_aligned {
                let codes = self.codes_of(input)?;
                self.raise(kernel, inputs, flags(codes.as_deref(), input.layout))?;
            } else {
                // Following the marks exactly would take as long as the kernel itself.
                let code =
                    Buffer::from_fn(DType::UInt8, 1, |_| Scalar::Int(UNLISTED_GARBAGE.into()))?;
                let everywhere = Layout::constant(&self.region.shape);
                self.raise(kernel, inputs, flags(Some(&code), &everywhere))?;
            }
        }
        Ok(())
    }

    /// Raises the mark of each element that the kernel writes to at least that in `least`.
    fn raise(&mut self, kernel: &Kernel, inputs: &[Held], least: Operand) -> Result<(), Fault> {
        if let Kernel::Scatter { lookups, .. } = kernel {
            let indices = inputs[1..].iter().map(Held::data);
            let operands: Vec<_> = [least].into_iter().chain(indices).collect();
            return self.run(&raising(lookups), &operands);
        }
        let greater = Kernel::Map { function: Function::Maximum, flush_subnormals: false };
        self.run(&greater, &[flags(None, self.region), least])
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
        let target = target_in(&mut codes, DType::UInt8, layout)?;
        self.runner.execute(kernel, Domain::Flags, inputs, &mut [target])?;
        Ok(codes)
    }

    fn run(&mut self, kernel: &Kernel, inputs: &[Operand]) -> Result<(), Fault> {
        let target = target_in(&mut self.marks.codes, DType::UInt8, self.region)?;
        self.runner.execute(kernel, Domain::Flags, inputs, &mut [target]).map(drop)
    }
}

//! Running totals and extremes along the last dim.

use super::job::{Array, Job, Launch, THREADS};
use crate::{DType, Fault, Running, ScanOrder};

/// What fits into the shared memory of `scan.cu`.
const LONGEST_CHUNK: usize = 1024;
/// A row of more chunks than this gets a block for each.
const CHUNKS_PER_BLOCK: usize = 16;
/// How far a thread goes along its row in one launch.
const STEPS_PER_LAUNCH: usize = 1 << 14;

/// In the order of the actions in `scan.cu`.
#[derive(Clone, Copy)]
enum Action {
    InTurn,
    Branches,
    Trees,
}

pub(super) fn scan(job: &Job, running: Running, order: ScanOrder) -> Result<(), Fault> {
    let total = |identity, combine| Scan {
        file: include_str!("cu/running_total.cu"),
        combine,
        identity,
        state: job.number().unwrap_or(DType::UInt8),
        values: &job.inputs[0],
        is_nested: false,
    };
    let extreme = |holds| Scan {
        file: include_str!("cu/running_extreme.cu"),
        state: DType::Int64,
        ..total(-1.0, holds)
    };
    let scan = match running {
        _ if job.number().is_none() => total(0.0, "a + b"),
        Running::Sum => total(0.0, "a + b"),
        Running::Product => total(1.0, "a * b"),
        Running::LogSumExp if job.number().is_some_and(DType::is_complex) => {
            return Err(Fault::NoKernel("logcumsumexp of complex numbers"));
        }
        Running::LogSumExp => total(f64::NEG_INFINITY, "log_sum(a, b)"),
        Running::ArgExtreme { greatest: true } => extreme("exceeds(a, b)"),
        Running::ArgExtreme { greatest: false } => extreme("exceeds(b, a)"),
    };
    scan.run(job, order)
}

#[derive(Clone, Copy)]
struct Scan<'a> {
    /// What a state is, and how two of them are joined with the expression `combine`.
    file: &'static str,
    combine: &'static str,
    identity: f64,
    state: DType,
    /// The input of the outermost scan.
    values: &'a Array,
    /// Whether its elements are the states of another scan.
    is_nested: bool,
}

impl Scan<'_> {
    fn run(self, job: &Job, order: ScanOrder) -> Result<(), Fault> {
        let len = job.output.row_len();
        let rows = job.output.layout.numel() / len;
        match order {
            // Integers, places and flags come out the same in every order.
            _ if self.state.is_integral() && len > rows => {
                self.by_trees(job, rows, len.next_power_of_two().min(LONGEST_CHUNK))
            }
            ScanOrder::Sequential => self.in_turn(job, rows),
            ScanOrder::Tree { chunk: chunk @ 2..=LONGEST_CHUNK } if chunk.is_power_of_two() => {
                self.by_trees(job, rows, chunk)
            }
            ScanOrder::Tree { .. } => Err(Fault::NoKernel("this order of additions")),
        }
    }

    /// Each thread has a row, and leaves its state for the next launch.
    fn in_turn(self, job: &Job, rows: usize) -> Result<(), Fault> {
        let len = job.output.row_len();
        let carries = (len > STEPS_PER_LAUNCH).then(|| job.scratch(self.state, &[rows]));
        let carries = carries.transpose()?;
        for start in (0..len).step_by(STEPS_PER_LAUNCH) {
            if start > 0 {
                job.allow_interrupt()?;
            }
            let (carries, grid) = (carries.as_ref(), (rows.div_ceil(THREADS), THREADS));
            let stretch = [start, STEPS_PER_LAUNCH, 0];
            self.launch(job, Action::InTurn, carries.map(|(_, array)| array), stretch, grid)?;
        }
        Ok(())
    }

    /// What a chunk hands to the next is what it was handed, joined in turn with its first element
    /// and with the total of each branch of its tree. So a scan of those few totals tells every
    /// chunk its start, and the chunks then run side by side with no change in rounding.
    fn by_trees(self, job: &Job, rows: usize, chunk: usize) -> Result<(), Fault> {
        let (len, threads) = (job.output.row_len(), chunk / 2);
        let chunks = len.div_ceil(chunk);
        if chunks <= CHUNKS_PER_BLOCK {
            return self.launch(job, Action::Trees, None, [0, len, chunk], (rows, threads));
        }
        let branches = chunk.ilog2() as usize + 1;
        let (_buffer, totals) = job.scratch(self.state, &[rows, chunks * branches])?;
        let grid = (rows * chunks, threads);
        self.launch(job, Action::Branches, Some(&totals), [0, chunk, chunk], grid)?;
        let nested = Job { inputs: vec![totals.clone()], output: totals.clone(), ..*job };
        Self { is_nested: true, ..self }.run(&nested, ScanOrder::Sequential)?;
        self.launch(job, Action::Trees, Some(&totals), [0, chunk, chunk], grid)
    }

    fn launch(
        self,
        job: &Job,
        action: Action,
        carries: Option<&Array>,
        [start, span, chunk]: [usize; 3],
        grid: (usize, usize),
    ) -> Result<(), Fault> {
        let unread = Array { dtype: self.state, ..job.output.clone() };
        let inputs = [&job.inputs[0], carries.unwrap_or(&unread), self.values];
        let job = Job { inputs: inputs.map(Array::clone).into(), ..job.clone() };
        let (len, identity) = (job.output.row_len(), self.identity.to_bits() as usize);
        job.launch(&Launch {
            files: &[self.file, include_str!("cu/scan.cu")],
            defines: vec![
                ("COMBINE", self.combine.to_owned()),
                ("NESTED", self.is_nested.to_string()),
            ],
            params: vec![action as usize, len, start, span, chunk, identity],
            grid: Some(grid),
            faults: None,
        })
    }
}

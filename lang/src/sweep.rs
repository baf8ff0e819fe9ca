//! One expression on the same values in other layouts and dtypes, and on several devices.

use tsr_engine::{
    Arrangement, Aspect, Column, Comparison, DType, Outcome, Run, Tolerance, Variation,
};

use crate::error::Result;
use crate::eval::Interpreter;
use crate::side_by_side::{Body, NEITHER_TRUE_NOR_FALSE, Reach, is_typo};
use crate::value::{Dict, Native, Object, Value, shared};
use crate::{Document, show};

pub(crate) const ARRANGEMENTS: [Arrangement; 6] = [
    Arrangement::Contiguous,
    Arrangement::ChannelsLast,
    Arrangement::Permuted,
    Arrangement::Gapped,
    Arrangement::Offset,
    Arrangement::Broadcast,
];
const FLOATS: [DType; 4] = [DType::Float16, DType::BFloat16, DType::Float32, DType::Float64];
/// Up to this many inputs are also varied one at a time.
const MOST_SINGLED_OUT: usize = 4;

/// From the mildest to the gravest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// No input can have this layout.
    Skipped,
    Agree,
    /// Within rounding.
    Close,
    Unknown,
    /// As the reference does.
    RaiseAlike,
    Raise,
    Differ,
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Skipped => "-",
            Self::Agree => "agree",
            Self::Close => "close",
            Self::Unknown => "unknown",
            Self::RaiseAlike | Self::Raise => "raise",
            Self::Differ => "differ",
        }
    }
}

pub(crate) struct Cell {
    pub column: Column,
    pub arrangement: Arrangement,
    /// `None` for the inputs' own.
    pub dtype: Option<DType>,
    pub verdict: Verdict,
    /// Against the reference, unless that is the same.
    pub comparison: Option<Comparison>,
}

/// The reference for each dtype is the first column, on contiguous inputs.
pub(crate) struct Sweep {
    pub cells: Vec<Cell>,
    /// Of each column, on contiguous inputs of the given dtypes.
    pub runs: Vec<Run>,
}

struct Sweeper<'a> {
    this: &'a mut Interpreter,
    reach: &'a Reach,
    body: Body<'a>,
}

impl Sweeper<'_> {
    fn run(&mut self, column: &Column, variation: Variation) -> Result<Run> {
        let (run, result) = self.this.run_alone(column, Some(variation), self.reach, self.body)?;
        result.failure.filter(is_typo).map_or(Ok(run), Err)
    }

    fn cell(
        &mut self,
        reference: &Run,
        column: &Column,
        arrangement: Arrangement,
        dtype: Option<DType>,
    ) -> Result<Cell> {
        let mut cell = Cell {
            column: column.clone(),
            arrangement,
            dtype,
            verdict: Verdict::Skipped,
            comparison: None,
        };
        let inputs = reference.inputs.0;
        let is_plain = arrangement == Arrangement::Contiguous;
        let singles =
            if is_plain || !(2..=MOST_SINGLED_OUT).contains(&inputs) { 0 } else { inputs };
        for only in [None].into_iter().chain((0..singles).map(Some)) {
            let variation = Variation { arrangement, only, dtype };
            let run = self.run(column, variation)?;
            if run.inputs.1 == 0 && !is_plain {
                continue;
            }
            let reference = match arrangement {
                Arrangement::Broadcast => self.run(
                    &reference.column,
                    Variation { arrangement: Arrangement::Repeated, ..variation },
                )?,
                _ => reference.clone(),
            };
            let (verdict, comparison) = judge(reference, run, self.this.tolerance);
            if verdict > cell.verdict {
                (cell.verdict, cell.comparison) =
                    (verdict, (verdict >= Verdict::Unknown).then_some(comparison));
            }
        }
        Ok(cell)
    }
}

fn judge(reference: Run, run: Run, tolerance: Tolerance) -> (Verdict, Comparison) {
    let differs =
        |comparison: &Comparison| comparison.differences(1).iter().any(|&it| it != Aspect::Layout);
    let rounding = Tolerance { atol: tolerance.atol.max(rounding(&reference)), ..tolerance };
    let is_unknown =
        [&reference, &run].iter().any(|run| matches!(run.outcome, Outcome::Unknown(_)));
    let raises = matches!(run.outcome, Outcome::Raised { .. });
    let strict = Comparison::new(vec![reference, run], tolerance);
    let loose = Comparison::new(strict.runs().to_vec(), rounding);
    let verdict = match (differs(&strict), differs(&loose)) {
        _ if is_unknown => Verdict::Unknown,
        (false, _) if raises => Verdict::RaiseAlike,
        _ if raises => Verdict::Raise,
        (false, _) => Verdict::Agree,
        (true, false) => Verdict::Close,
        (true, true) => Verdict::Differ,
    };
    (verdict, loose)
}

/// A layout changes the order of additions. That may move a result by a few steps of its dtype,
/// at the size of its largest element.
fn rounding(run: &Run) -> f64 {
    let of = |tensor: &tsr_engine::Tensor| {
        let steps = match tensor.dtype().to_real() {
            DType::Float16 => 2.0 * 2f64.powi(-10),
            DType::BFloat16 => 2.0 * 2f64.powi(-7),
            DType::Float32 => 64.0 * f64::from(f32::EPSILON),
            DType::Float64 => 64.0 * f64::EPSILON,
            _ => return 0.0,
        };
        let storage = tensor.storage();
        let cells = tensor.storage_layout().without_repeats().positions();
        let sizes = cells
            .filter(|&cell| storage.mark(cell).is_none())
            .map(|cell| storage.get(cell))
            .map(|value| value.to_complex().norm());
        steps * sizes.filter(|size| size.is_finite()).fold(0.0, f64::max)
    };
    run.outcome.tensors().into_iter().map(of).fold(0.0, f64::max)
}

impl Interpreter {
    pub(crate) fn sweep(&mut self, named: Vec<Column>, reach: &Reach, body: Body) -> Result<Sweep> {
        let columns =
            self.columns_or_default(named).unwrap_or(vec![self.engine.default_device().into()]);
        let mut sweeper = Sweeper { this: self, reach, body };
        let mut cells = Vec::new();
        let plain = |dtype| Variation { arrangement: Arrangement::Contiguous, only: None, dtype };
        let runs = columns.iter().map(|column| sweeper.run(column, plain(None)));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let others = FLOATS
            .into_iter()
            .filter(|&dtype| runs[0].input_floats.iter().any(|&own| own != dtype));
        for dtype in [None].into_iter().chain(others.map(Some)) {
            let reference = sweeper.run(&columns[0], plain(dtype))?;
            for column in &columns {
                for arrangement in ARRANGEMENTS {
                    cells.push(sweeper.cell(&reference, column, arrangement, dtype)?);
                }
            }
        }
        let sweep = Sweep { cells, runs };
        sweep.worst().iter().for_each(|(_, comparison)| self.remember_difference(comparison));
        Ok(sweep)
    }
}

impl Sweep {
    /// The first of the cells that leave the reference in the gravest way.
    pub(crate) fn worst(&self) -> Option<(&Cell, &Comparison)> {
        let leaving = self.cells.iter().rev().filter(|cell| cell.verdict >= Verdict::Raise);
        let cell = leaving.max_by_key(|cell| cell.verdict)?;
        Some((cell, cell.comparison.as_ref()?))
    }
}

impl Object for Sweep {
    fn class(&self) -> &'static str {
        "tsr.Sweep"
    }

    fn repr(&self, this: &mut Interpreter) -> Result<String> {
        Ok(this.plain_text(&show::sweep(self)).trim_end().to_owned())
    }

    fn document(&self) -> Option<Document> {
        Some(show::sweep(self))
    }

    fn methods(&self) -> &'static [Native] {
        static METHODS: &[Native] = &[NEITHER_TRUE_NOR_FALSE];
        METHODS
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let entry = |cell: &Cell| {
            let key = vec![
                cell.column.to_string().into(),
                cell.arrangement.to_string().into(),
                cell.dtype.into(),
            ];
            (Value::tuple(key), cell.verdict.name().into())
        };
        let cells = Dict::from_entries(self.cells.iter().map(entry)).unwrap_or_default();
        let is_open = self.cells.iter().any(|cell| cell.verdict == Verdict::Unknown);
        let agree = if self.worst().is_some() { Some(false) } else { (!is_open).then_some(true) };
        vec![("agree".to_owned(), agree.into()), ("cells".to_owned(), Value::Dict(shared(cells)))]
    }
}

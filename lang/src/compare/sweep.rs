//! One expression on the same values in other layouts and dtypes, and on several devices.

use tsr_engine::{
    Arrangement, Aspect, Column, ColumnMode, Comparison, DType, Outcome, Run, UncertaintyKind,
    Variation,
};

use super::{Body, ComparedCode, NEITHER_TRUE_NOR_FALSE, is_typo, report};
use crate::Document;
use crate::error::Result;
use crate::eval::Interpreter;
use crate::value::{Dict, Native, Object, Value, shared};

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
const MAX_SINGLED_OUT: usize = 4;

/// The variants are ordered by severity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// No input can have this layout.
    Skipped,
    Agree,
    /// The results differ only by rounding.
    Close,
    /// Equal here, but a library may add in another order on this layout or device.
    Open,
    /// NaN or inf, where the dtypes as given have none.
    Overflow,
    Unknown,
    /// The code raises, and so does the reference.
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
            Self::Open => "open",
            Self::Overflow => "overflow",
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
    /// Each column's run on contiguous inputs of the original dtypes.
    pub runs: Vec<Run>,
}

struct Sweeper<'a> {
    this: &'a mut Interpreter,
    code: &'a ComparedCode<'a>,
    /// How many elements are NaN or infinite with the dtypes as given.
    nonfinite: usize,
}

/// A run, and how to make it again.
#[derive(Clone)]
struct Varied {
    run: Run,
    variation: Variation,
}

impl Sweeper<'_> {
    fn run(&mut self, column: &Column, variation: Variation) -> Result<Varied> {
        let (run, result) =
            self.this.run_column(self.code, column, ColumnMode::Varied(variation))?;
        result.failure.filter(is_typo).map_or(Ok(Varied { run, variation }), Err)
    }

    fn judge(&mut self, sides: [Varied; 2]) -> Result<(Verdict, Comparison)> {
        let tolerance = self.this.view.tolerance;
        let runs = Vec::from_iter(sides.iter().map(|side| side.run.clone()));
        let strict = Comparison::estimated(runs, tolerance, |nth, trial| {
            let Varied { run, variation } = &sides[nth];
            self.this.run_trial(self.code, &run.column, ColumnMode::Varied(*variation), trial)
        })?;
        let [reference, run] = [0, 1].map(|nth| &strict.runs()[nth]);
        let differs = strict.differences(1).iter().any(|&aspect| aspect != Aspect::Layout);
        let in_doubt = || (0..2).filter(|&nth| strict.is_in_doubt(nth));
        let is_unknown = strict.runs().iter().any(|run| matches!(run.outcome, Outcome::Unknown(_)));
        let is_unbounded = in_doubt().any(|nth| strict.spread(nth).is_none());
        let mut open = in_doubt().flat_map(|nth| strict.uncertainties(nth));
        // Repeated inputs are other numbers, which may overflow in any dtype.
        let is_comparable = sides[1].variation.arrangement != Arrangement::Broadcast;
        let verdict = if is_unknown {
            Verdict::Unknown
        } else if run.has_raised() {
            if differs { Verdict::Raise } else { Verdict::RaiseAlike }
        } else if strict.differs_beyond_rounding(1) {
            Verdict::Differ
        } else if is_comparable
            && sides[1].variation.dtype.is_some()
            && nonfinite(run) > self.nonfinite
        {
            Verdict::Overflow
        } else if is_unbounded || !reference.is_conclusive() || !run.is_conclusive() {
            Verdict::Unknown
        } else if open
            .any(|it| matches!(it.kind, UncertaintyKind::Order | UncertaintyKind::RunToRun))
        {
            Verdict::Open
        } else if differs || in_doubt().next().is_some() {
            Verdict::Close
        } else {
            Verdict::Agree
        };
        Ok((verdict, strict))
    }

    fn sweep(&mut self, columns: &[Column]) -> Result<Sweep> {
        let plain = |dtype| Variation { arrangement: Arrangement::Contiguous, only: None, dtype };
        let runs = columns.iter().map(|column| Ok(self.run(column, plain(None))?.run));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        self.nonfinite = nonfinite(&runs[0]);
        let others = FLOATS
            .into_iter()
            .filter(|&dtype| runs[0].input_floats.iter().any(|&own| own != dtype));
        let mut cells = Vec::new();
        for dtype in [None].into_iter().chain(others.map(Some)) {
            let reference = self.run(&columns[0], plain(dtype))?;
            for column in columns {
                for arrangement in ARRANGEMENTS {
                    cells.push(self.cell(&reference, column, arrangement, dtype)?);
                }
            }
        }
        Ok(Sweep { cells, runs })
    }

    fn cell(
        &mut self,
        reference: &Varied,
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
        let inputs = reference.run.inputs.0;
        let is_plain = arrangement == Arrangement::Contiguous;
        let singles = if is_plain || !(2..=MAX_SINGLED_OUT).contains(&inputs) { 0 } else { inputs };
        for only in [None].into_iter().chain((0..singles).map(Some)) {
            let variation = Variation { arrangement, only, dtype };
            let varied = self.run(column, variation)?;
            if varied.run.inputs.1 == 0 && !is_plain {
                continue;
            }
            let reference = match arrangement {
                Arrangement::Broadcast => self.run(
                    &reference.run.column,
                    Variation { arrangement: Arrangement::Repeated, ..variation },
                )?,
                _ => reference.clone(),
            };
            let (verdict, comparison) = self.judge([reference, varied])?;
            if verdict > cell.verdict {
                (cell.verdict, cell.comparison) =
                    (verdict, (verdict >= Verdict::Open).then_some(comparison));
            }
        }
        Ok(cell)
    }
}

/// How many initialized elements of the results and the gradients are NaN or infinite.
fn nonfinite(run: &Run) -> usize {
    let tensors =
        run.outcome.tensors().into_iter().chain(run.effects.iter().map(|effect| &effect.tensor));
    let in_tensors = tensors
        .filter(|tensor| tensor.check_visit().is_ok())
        .flat_map(|it| it.initialized_values());
    let number = match &run.outcome {
        Outcome::Value(value) => value.as_scalar(),
        _ => None,
    };
    in_tensors.chain([number]).flatten().filter(|value| !value.to_complex().is_finite()).count()
}

impl Interpreter {
    pub(crate) fn sweep(&mut self, named: Vec<Column>, body: Body) -> Result<Sweep> {
        let columns =
            self.columns_or_default(named).unwrap_or(vec![self.engine.default_device().into()]);
        let sweep = self.comparing(&columns, body, |this, code| {
            Sweeper { this, code, nonfinite: 0 }.sweep(&columns)
        })?;
        if let Some((_, comparison)) = sweep.worst() {
            self.remember_difference(comparison);
        }
        Ok(sweep)
    }
}

impl Sweep {
    /// `None` if no cell differs, but one could not be cleared, or there was nothing to vary.
    pub(crate) fn agree(&self) -> Option<bool> {
        if self.worst().is_some() {
            return Some(false);
        }
        // An op that lacks another dtype can still be right in the original ones.
        let is_clear = |cell: &Cell| match cell.verdict {
            Verdict::RaiseAlike => cell.dtype.is_some(),
            verdict => verdict <= Verdict::Close,
        };
        (self.runs[0].inputs.0 > 0 && self.cells.iter().all(is_clear)).then_some(true)
    }

    /// Returns the first of the cells that differ most severely from the reference.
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
        Ok(this.output.plain_text(&report::sweep(self)).trim_end().to_owned())
    }

    fn document(&self) -> Option<Document> {
        Some(report::sweep(self))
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
        vec![
            ("agree".to_owned(), self.agree().into()),
            ("cells".to_owned(), Value::Dict(shared(cells))),
        ]
    }
}

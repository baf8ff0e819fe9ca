//! What is not known of a column's results, and how much that can matter.

use tsr_engine::{Comparison, ResultSource, Run, Uncertainty, UncertaintyKind};

use crate::show::{count, listed};
use crate::{Document, Line, Role};

/// How many ops are named under one estimate.
const MAX_LISTED: usize = 4;

/// Rounds up to one significant digit, since an estimate is no more exact than that.
fn about(spread: f64) -> String {
    let exponent = spread.log10().floor();
    let digit = (spread / 10f64.powf(exponent) - 1e-9).ceil();
    let (digit, exponent) = if digit > 9.0 { (1.0, exponent + 1.0) } else { (digit, exponent) };
    let text = format!("{digit}e{exponent}");
    match text.parse::<f64>() {
        Ok(number) if (-3.0..4.0).contains(&exponent) => number.to_string(),
        _ => text,
    }
}

/// How far a column and the reference may differ, and the uncertainties that cause it.
struct ColumnEstimate<'a> {
    columns: Vec<String>,
    spread: f64,
    exceeds_tolerance: bool,
    varies: bool,
    uncertainties: Vec<&'a Uncertainty>,
}

impl<'a> ColumnEstimate<'a> {
    fn of(comparison: &'a Comparison, sides: [usize; 2]) -> Option<Self> {
        let mut uncertainties: Vec<&Uncertainty> = Vec::new();
        for uncertainty in sides.iter().flat_map(|&nth| comparison.uncertainties(nth)) {
            let is_same = |known: &&Uncertainty| {
                (&known.op, &known.place) == (&uncertainty.op, &uncertainty.place)
            };
            match uncertainties.iter_mut().find(|known| is_same(known)) {
                _ if !uncertainty.kind.is_bounded() => {}
                Some(known) if known.kind < uncertainty.kind => *known = uncertainty,
                Some(_) => {}
                None => uncertainties.push(uncertainty),
            }
        }
        uncertainties.sort_by_key(|uncertainty| std::cmp::Reverse(uncertainty.kind));
        let runs = sides.map(|nth| &comparison.runs()[nth]);
        let estimates = runs.iter().filter_map(|run| run.estimate.as_ref());
        let exceeds_tolerance = estimates.clone().any(|estimate| estimate.exceeds_tolerance);
        let spread = estimates.map(|estimate| estimate.spread).fold(0.0, f64::max);
        let varies = uncertainties.first()?.kind == UncertaintyKind::RunToRun;
        Some(Self {
            columns: vec![runs[0].column.to_string()],
            spread,
            exceeds_tolerance,
            varies,
            uncertainties,
        })
    }

    fn says_same_as(&self, other: &Self) -> bool {
        self.exceeds_tolerance == other.exceeds_tolerance
            && self.uncertainties == other.uncertainties
            && about(self.spread) == about(other.spread)
    }

    fn headline(&self) -> String {
        let (columns, is_one) = (listed(&self.columns), self.columns.len() == 1);
        let varies = if is_one { "varies" } else { "vary" };
        match self.spread {
            0.0 => format!("on {columns}, different rounding did not change the result"),
            f64::INFINITY if self.varies => {
                format!("{columns} {varies} from run to run, without bound")
            }
            f64::INFINITY => format!("on {columns}, different rounding may change the outcome"),
            spread if self.varies => {
                format!("{columns} {varies} from run to run, by about {}", about(spread))
            }
            spread => format!("{columns} may differ by about {}", about(spread)),
        }
    }
}

/// The estimates, and the uncertainties that have none. `label` goes before those in doubt.
pub(super) fn estimates(comparison: &Comparison, label: &str) -> Document {
    let mut document = unbounded(comparison, label);
    for estimate in bounded(comparison) {
        let prevents_verdict = estimate.exceeds_tolerance && comparison.agree().is_none();
        document.labelled(
            Role::Note,
            if prevents_verdict { label } else { "estimate" },
            estimate.headline(),
        );
        let row = |open: &&Uncertainty| {
            let what = format!("tsr does not know {}", open.what);
            vec![Line::new(Role::Faint, format!("  {open}")), what.into()]
        };
        document.table(estimate.uncertainties.iter().take(MAX_LISTED).map(row));
        if let more @ 1.. = estimate.uncertainties.len().saturating_sub(MAX_LISTED) {
            document.prose(Line::new(Role::Faint, format!("  and {}", count(more, "more op"))));
        }
    }
    document
}

fn unbounded(comparison: &Comparison, label: &str) -> Document {
    let mut document = Document::default();
    for (nth, run) in comparison.runs().iter().enumerate() {
        // A recording has no trials, so its first uncertainty stands for all.
        let decisive = match &run.estimate {
            Some(estimate) => estimate.decisive.as_ref(),
            None => comparison.uncertainties(nth).first(),
        };
        if let Some(open) = decisive {
            let text = format!(
                "on {}, {open} may give a different result: tsr does not know {}",
                run.column, open.what
            );
            document.labelled(Role::Note, label, text);
        }
    }
    document
}

/// Makes an estimate for each column except the reference. Columns that would say the same share
/// one.
fn bounded(comparison: &Comparison) -> Vec<ColumnEstimate<'_>> {
    let runs = comparison.runs();
    let is_known = |run: &Run| run.source() != ResultSource::Unknown;
    let Some(reference) = runs.iter().position(is_known) else { return Vec::new() };
    let mut estimates: Vec<ColumnEstimate> = Vec::new();
    for (nth, run) in runs.iter().enumerate() {
        let is_compared =
            (nth != reference || runs.len() == 1) && is_known(run) && !run.has_raised();
        let Some(estimate) =
            ColumnEstimate::of(comparison, [nth, reference]).filter(|_| is_compared)
        else {
            continue;
        };
        match estimates.iter_mut().find(|known| known.says_same_as(&estimate)) {
            Some(known) => known.columns.extend(estimate.columns),
            None => estimates.push(estimate),
        }
    }
    // If the columns differ, an estimate of zero is not worth showing.
    estimates.retain(|estimate| estimate.spread > 0.0 || comparison.agree() != Some(false));
    estimates
}

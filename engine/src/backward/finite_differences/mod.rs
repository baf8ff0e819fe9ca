//! Every op's gradients against finite differences. The calls are drawn at random from what each
//! signature takes, so a new op is covered without a word here. Each is tried with real numbers,
//! and then with complex ones.

mod dice;
mod exceptions;
mod trial;

use std::collections::BTreeSet;

use dice::{Dice, Kind};
use exceptions::{CONSTANT, CUTTING, OUT_OF_REACH, OVERWRITING, REFUSED, is_among};
use rand_mt::Mt;
use trial::{Slopes, Trial};

use crate::op::{Op, Visibility};
use crate::{Context, Entry, ErrorKind, Result, Value, ops};

#[derive(Default)]
struct Tally {
    refused: BTreeSet<String>,
    wrong: Vec<String>,
}

impl Tally {
    /// Gives the operands that no valid call was found for.
    fn check(&mut self, op: &'static Op) -> BTreeSet<&'static str> {
        let (cx, twister) = (&mut Context::new(), &mut Mt::new(0));
        cx.settings_mut().findings = false;
        let may_repeat = !is_among(op, OVERWRITING);
        let dice = &mut Dice { cx, twister, side: 2, rank: 0, may_repeat, complex_share: 0 };
        let entries = Vec::from_iter(Entry::of(op));
        let menus = Vec::from_iter(entries[0].overloads().iter().map(|it| dice.menu(op, it)));
        let is_operand = |kinds: &[Kind]| {
            !kinds.contains(&Kind::Word)
                && kinds.iter().any(|kind| [Kind::Floats, Kind::Several].contains(kind))
        };
        let operands = menus.iter().flatten().filter(|(_, _, kinds)| is_operand(kinds));
        let mut unseen = BTreeSet::from_iter(operands.map(|(name, ..)| *name));

        // Real calls that work show which other arguments fit, however rare those are.
        let (mut valid, has_node) = (Vec::new(), op.grad_fn.is_some());
        let mut has_floats = false;
        for attempt in 0..if has_node { 4000 } else { 150 } {
            let menu = &menus[dice.below(menus.len())];
            // Some ops take only complex numbers.
            dice.complex_share = if attempt >= 100 && attempt % 4 == 0 { 4 } else { 0 };
            let trial =
                Trial { entry: entries[attempt % entries.len()], arguments: dice.arguments(menu) };
            let Some(gives_floats) = self.run(dice.cx, &trial, &mut unseen) else { continue };
            has_floats |= gives_floats;
            valid.push(trial);
            let is_done = unseen.is_empty() || !has_node || !has_floats;
            if valid.len() >= 12 && is_done || valid.len() == 100 {
                break;
            }
        }
        for (nth, trial) in valid.iter().enumerate() {
            dice.complex_share = if nth % 3 == 2 { 2 } else { 4 };
            let complex = dice.made_complex(trial);
            self.run(dice.cx, &complex, &mut unseen);
        }
        unseen.retain(|_| has_node && (has_floats || valid.is_empty()));
        unseen
    }

    /// If the call is valid, checks each operand, and says whether a result has floats.
    fn run(
        &mut self,
        cx: &mut Context,
        trial: &Trial,
        unseen: &mut BTreeSet<&'static str>,
    ) -> Option<bool> {
        let operands = trial.operands();
        let (_, first) = operands.first()?;
        let total = trial.total(cx, (first, first)).ok()?;
        for (name, operand) in operands {
            if self.record(trial, name, trial.slopes(cx, operand)) {
                unseen.remove(name);
            }
        }
        Some(total.is_some())
    }

    /// Whether there was anything to record.
    fn record(&mut self, trial: &Trial, name: &str, slopes: Result<Option<Slopes>>) -> bool {
        let entry = trial.entry;
        let shown = || {
            trial.arguments.iter().map(|(name, value)| match value {
                Value::Tensor(tensor) => format!("{name}: {} {:?}", tensor.dtype(), tensor.shape()),
                other => format!("{name}: {other:?}").chars().take(100).collect(),
            })
        };
        match slopes {
            Ok(None) => return false,
            // PyTorch's gradient is an error or wrong for a `src` that is larger than its index.
            _ if name == "src"
                && trial
                    .shape("index")
                    .is_some_and(|it| it != trial.shape(name).unwrap_or_default()) =>
            {
                return false;
            }
            Ok(Some(Slopes { analytical, numerical, tolerance }))
                if (analytical - numerical).abs() <= tolerance * (1.0 + numerical.abs()) => {}
            Err(error)
                if error.kind() == ErrorKind::Unsupported
                    || error.to_string().contains("no derivative") =>
            {
                self.refused.insert(format!("{} {name}", entry.key()));
            }
            other => self
                .wrong
                .push(format!("{entry} by {name}: {other:?} for {:?}", Vec::from_iter(shown()))),
        }
        true
    }
}

#[test]
fn every_gradient_is_the_slope() {
    let (mut tally, mut unseen) = (Tally::default(), Vec::new());
    // Internal ops are reached through the others.
    let is_checked = |op: &&Op| {
        op.visibility == Visibility::Public && !is_among(op, CUTTING) && !is_among(op, &["_panic"])
    };
    for op in ops::all().filter(is_checked) {
        unseen.extend(tally.check(op).into_iter().map(|name| format!("{} {name}", op.key)));
    }
    let exempt = [CONSTANT, OUT_OF_REACH].concat();
    unseen.retain(|operand| !exempt.iter().any(|listed| operand.ends_with(listed)));
    let listed = BTreeSet::from_iter(REFUSED.iter().map(|&it| it.to_owned()));
    let mut problems = tally.wrong;
    problems.extend(tally.refused.difference(&listed).map(|it| format!("{it} is refused")));
    problems.extend(listed.difference(&tally.refused).map(|it| format!("{it} is not refused")));
    problems.extend(unseen.iter().map(|it| format!("no valid call was found for {it}")));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

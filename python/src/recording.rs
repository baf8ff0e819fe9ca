//! What `tsr python --record` keeps of a run, and `tsr diff` of two such files.
//!
//! A file has a [`Header`] and then a [`Step`] for each op, as lines of JSON. A step holds a sketch
//! of its result: sums of the elements with fixed random signs. Two sketches lie about as far apart
//! as their tensors do, so they notice order and sign.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use tsr_engine::{Drift, DriftStep, Place};
use tsr_lang::show::{self, count};
use tsr_lang::{Document, Status};

const LABEL: &[u8] = br#"{"format": "tsr program recording""#;
const VERSION: u32 = 1;
/// One version may make an op of several, so a counterpart is sought among so many.
const CANDIDATES: usize = 4;
/// An error that grows by less than this factor is put down to the op's condition.
const AMPLIFICATION: f64 = 30.0;

#[derive(Deserialize)]
struct Header {
    version: u32,
    /// The version of PyTorch, and the machine.
    source: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Step(Box<Step>),
    /// The last line, with the number of ops that ran and were not recorded.
    End {
        unrecorded: usize,
    },
}

#[derive(Deserialize)]
struct Step {
    op: String,
    file: String,
    line: usize,
    module: Option<String>,
    is_backward: bool,
    shape: Vec<usize>,
    /// That of the coarsest dtype among its tensors, or 0 for integers.
    eps: f64,
    /// Its float arguments, such as an epsilon or a learning rate.
    numbers: Vec<f64>,
    is_random: bool,
    /// Whether rounding in an operand can change some results wholly, as in `x / tiny` or `x > 0`.
    is_steep: bool,
    operands: Vec<usize>,
    /// Of the finite elements.
    norm: f64,
    nonfinite: usize,
    sketch: Vec<f64>,
}

struct Recording {
    source: String,
    steps: Vec<Step>,
    /// `None` if the program was killed.
    unrecorded: Option<usize>,
}

/// Whether `tsr python --record` has written the file.
pub fn is_recording(path: &Path) -> bool {
    let mut start = [0; LABEL.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == LABEL
}

impl Recording {
    fn read(path: &Path) -> Result<Self, String> {
        Self::parse(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    fn parse(path: &Path) -> io::Result<Self> {
        let mut lines = BufReader::new(File::open(path)?).lines();
        if !is_recording(path) {
            return Err(io::Error::other("it is no recording of `tsr python`"));
        }
        let Header { version, source } =
            serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
        if version > VERSION {
            return Err(io::Error::other(format!("its version {version} needs a newer tsr")));
        }
        let mut recording = Self { source, steps: Vec::new(), unrecorded: None };
        for (number, line) in (2..).zip(lines) {
            match serde_json::from_str(&line?) {
                Ok(Entry::Step(step)) => recording.steps.push(*step),
                Ok(Entry::End { unrecorded }) => recording.unrecorded = Some(unrecorded),
                Err(error) if error.is_eof() => break,
                Err(_) => return Err(io::Error::other(format!("line {number} is damaged"))),
            }
        }
        Ok(recording)
    }
}

impl Step {
    /// Lines differ between versions of a library, and layers do not.
    fn key(&self) -> (&str, Option<&str>, bool, &[usize]) {
        (&self.op, self.module.as_deref(), self.is_backward, &self.shape)
    }

    fn distance(&self, other: &Self) -> f64 {
        let squares = self.sketch.iter().zip(&other.sketch).map(|(a, b)| (a - b).powi(2));
        squares.sum::<f64>().sqrt()
    }

    fn error(&self, other: &Self) -> f64 {
        match self.distance(other) {
            _ if self.nonfinite != other.nonfinite => f64::INFINITY,
            0.0 => 0.0,
            distance => distance / self.norm.max(other.norm),
        }
    }

    fn has_other_numbers(&self, other: &Self) -> bool {
        let differs = |(a, b): (&f64, &f64)| (a - b).abs() > 1e-3 * a.abs().max(b.abs());
        self.numbers.len() == other.numbers.len()
            && self.numbers.iter().zip(&other.numbers).any(differs)
    }

    /// The relative error that one op may add by rounding alone.
    fn rounding(&self, other: &Self) -> f64 {
        let eps = self.eps.max(other.eps);
        if eps > 1e-4 { 4.0 * eps } else { 256.0 * eps }
    }
}

/// For each step of `run`, the number of the reference's that stands for the same call.
fn align<'a>(reference: &'a [Step], run: &'a [Step]) -> Vec<Option<usize>> {
    let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (nth, step) in reference.iter().enumerate() {
        waiting.entry(step.key()).or_default().push_back(nth);
    }
    let counterpart = |step: &'a Step| {
        let queue = waiting.get_mut(&step.key())?;
        let mut candidates = queue.iter().take(CANDIDATES).map(|&nth| &reference[nth]);
        queue.remove(candidates.position(|it| it.error(step) <= it.rounding(step)).unwrap_or(0))
    };
    run.iter().map(counterpart).collect()
}

/// Says where the second run leaves the first. It fails if that is by more than rounding.
pub fn diff(paths: [&Path; 2]) -> Result<(Document, Status), String> {
    let (reference, run) = (Recording::read(paths[0])?, Recording::read(paths[1])?);
    let pairs = align(&reference.steps, &run.steps);
    let counterparts = Vec::from_iter(pairs.iter().map(|it| it.map(|nth| &reference.steps[nth])));
    let (mut drift, mut real) = (Drift::default(), Vec::new());
    for (step, counterpart) in run.steps.iter().zip(&counterparts) {
        let pass = if step.is_backward { " (backward)" } else { "" };
        let nth = drift.push(DriftStep {
            op: format!("{}{pass}", step.op).into(),
            place: Some(Place { source: step.file.as_str().into(), line: Some(step.line) }),
            module: step.module.as_deref().map(Into::into),
            error: counterpart.map(|counterpart| counterpart.error(step)),
            operands: step.operands.clone(),
        });
        let Some(counterpart) = counterpart else { continue };
        // Where terms cancel, a result is only as sure as they are large.
        let operands = drift.steps()[nth].operands.iter().map(|&operand| run.steps[operand].norm);
        let explained = counterpart.rounding(step) * operands.fold(0.0, f64::max);
        let (error, inherited) = (drift.error(nth), drift.inherited(nth));
        let has_jumped = error > counterpart.rounding(step) + AMPLIFICATION * inherited
            && (error.is_infinite() || counterpart.distance(step) > explained)
            && !(step.is_steep && inherited > 0.0 && error.is_finite());
        if has_jumped || (error > 0.0 && counterpart.has_other_numbers(step)) {
            real.push(nth);
        }
    }

    let paired = counterparts.iter().flatten().count();
    let mut document = Document::default();
    for (path, recording) in paths.iter().zip([&reference, &run]) {
        let (ops, alone) = (count(recording.steps.len(), "op"), recording.steps.len() - paired);
        let text = format!(
            "{}: {}; {ops}, {alone} without a counterpart",
            path.display(),
            recording.source
        );
        document.append(Document::of_prose(text));
    }
    let status = if let Some(&first) = real.first() {
        document.append(show::drift_step(&drift, first, "first difference"));
        let step = &run.steps[first];
        if let Some(other) = counterparts[first].filter(|other| other.has_other_numbers(step)) {
            let text =
                format!("it is given {:?}, and in the first run {:?}", step.numbers, other.numbers);
            document.append(Document::of_prose(text));
        } else if step.is_random {
            let text = "the runs drew other random numbers; seed both, or turn dropout off";
            document.append(Document::of_prose(text));
        }
        let growth = |&nth: &usize| drift.growth(nth);
        let origin = real.iter().rev().max_by(|a, b| growth(a).total_cmp(&growth(b)));
        document.append(show::drift(&drift, origin.copied()));
        Status::Failed
    } else if let Some(reason) = reason_for_no_verdict([&reference, &run], &pairs) {
        document.append(Document::of_prose(format!("no verdict: {reason}")));
        Status::Unsupported
    } else {
        let is_same = (0..run.steps.len()).all(|nth| drift.error(nth) == 0.0);
        let verdict = if is_same { "no difference" } else { "only rounding differs" };
        document.append(Document::of_prose(format!("{verdict} in {}", count(paired, "op"))));
        // The last forward result is usually the loss or the logits.
        let last = run.steps.iter().rposition(|step| !step.is_backward && step.module.is_some());
        if let Some(last) = last.filter(|&last| drift.error(last) > 0.0) {
            let error = show::relative_error(drift.error(last));
            document.append(Document::of_prose(format!("the last layer has an error of {error}")));
        }
        Status::Success
    };
    Ok((document, status))
}

/// A step that only this run takes on results of both, and whose effect no later pair would show.
fn loose_end<'a>(steps: &'a [Step], paired: &HashSet<usize>) -> Option<&'a Step> {
    let (mut descendants, mut ancestors) = (paired.clone(), paired.clone());
    for (nth, step) in steps.iter().enumerate() {
        if step.operands.iter().any(|operand| descendants.contains(operand)) {
            descendants.insert(nth);
        }
    }
    for (nth, step) in steps.iter().enumerate().rev() {
        if ancestors.contains(&nth) {
            ancestors.extend(&step.operands);
        }
    }
    // Only the run on a GPU has to fetch its results.
    let loose = descendants.difference(&ancestors).filter(|&&nth| steps[nth].op != "_to_copy");
    loose.min().map(|&nth| &steps[nth])
}

fn reason_for_no_verdict(both: [&Recording; 2], pairs: &[Option<usize>]) -> Option<String> {
    let in_reference = HashSet::from_iter(pairs.iter().flatten().copied());
    let in_run = HashSet::from_iter((0..pairs.len()).filter(|&nth| pairs[nth].is_some()));
    let loose = loose_end(&both[1].steps, &in_run).or(loose_end(&both[0].steps, &in_reference));
    // A version may make an op of other ops, but it calls no other layers.
    let layers = both.map(|recording| {
        let forward = recording.steps.iter().filter(|step| !step.is_backward);
        let mut layers = Vec::from_iter(forward.filter_map(|step| step.module.as_deref()));
        layers.dedup();
        layers
    });
    let lone = |ours: &[&str], theirs: &[&str]| {
        ours.iter().find(|it| !theirs.contains(it)).map(ToString::to_string)
    };
    match both.map(|recording| recording.unrecorded) {
        [None, _] | [_, None] => Some("a recording was cut short".to_owned()),
        [Some(a), Some(b)] if a + b > 0 => {
            Some(format!("{} could not be recorded", count(a + b, "op")))
        }
        _ if let Some(layer) =
            lone(&layers[0], &layers[1]).or_else(|| lone(&layers[1], &layers[0])) =>
        {
            Some(format!("only one run calls {layer}"))
        }
        _ if both.iter().any(|recording| 4 * in_run.len() <= 3 * recording.steps.len()) => {
            Some("a quarter or more of a run's ops have no counterpart".to_owned())
        }
        _ => loose.map(|Step { op, file, line, .. }| {
            format!("only one run has {op} at {file}:{line}, and no later op shows what it did")
        }),
    }
}

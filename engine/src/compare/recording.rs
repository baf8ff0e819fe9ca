//! A column's run in a file, to be compared on another machine.
//!
//! The file is one frame. Its blobs are the storages, each followed by a byte for each of its
//! elements if any is uninitialized: 0 if sound, 1 if filled and 2 if garbage.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Outcome, Run, Step};
use crate::Callee;
use crate::encoding::{EncodedValue, Frame, View};
use crate::error::{ensure, error};
use crate::{
    Column, DType, Entry, Mark, MarkKind, Place, Result, ResultSource, Settings, Storage, Tensor,
    Uncertainty, UncertaintyKind,
};

const FORMAT: &str = "tsr recording";
const VERSION: u32 = 1;

/// A run, and what its code printed.
#[derive(Clone, Debug)]
pub struct Recording {
    /// Once it has been read from a file, its steps have no remarks and cannot be run again.
    pub run: Run,
    /// The code's standard output.
    pub printed: String,
}

/// What every version starts with.
#[derive(Deserialize)]
struct Label {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    column: String,
    source: String,
    hardware: Option<String>,
    printed: String,
    is_conclusive: bool,
    truncated: bool,
    outcome: Ending,
    steps: Vec<(String, Option<Line>, Ending)>,
    tensors: Vec<View>,
    /// Each op whose result a model or tsr's own kernels gave, and what is not known of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    uncertainties: Vec<(String, String)>,
}

/// A file, and a line of it.
type Line = (String, Option<usize>);

#[derive(Serialize, Deserialize)]
enum Ending {
    Value(EncodedValue),
    Raised(String, String),
    Unknown(String),
}

/// The tensors of a run, and their storages. Snapshots of one buffer are written once.
#[derive(Default)]
struct Tensors {
    views: Vec<View>,
    storages: Vec<Storage>,
    numbers: HashMap<(usize, usize, DType), usize>,
}

impl Tensors {
    fn add(&mut self, tensor: &Tensor) -> usize {
        let (storage, contents) = (tensor.storage(), tensor.storage().contents());
        let marks = contents.marks.map_or(0, |marks| Rc::as_ptr(&marks.codes).addr());
        let key = (Rc::as_ptr(&contents.data).addr(), marks, storage.dtype());
        let number = *self.numbers.entry(key).or_insert_with(|| {
            self.storages.push(storage.read_as(storage.dtype()));
            self.storages.len() - 1
        });
        self.views.push(View::of(tensor, number, tensor.device()));
        self.views.len() - 1
    }

    fn ending(&mut self, outcome: &Outcome) -> Result<Ending> {
        Ok(match outcome {
            Outcome::Value(value) => {
                Ending::Value(EncodedValue::of(value, &mut |tensor| self.add(tensor))?)
            }
            Outcome::Raised { class, message } => Ending::Raised(class.clone(), message.clone()),
            Outcome::Unknown(reason) => Ending::Unknown(reason.clone()),
        })
    }
}

impl Ending {
    fn into_outcome(self, tensors: &[Tensor]) -> Result<Outcome> {
        Ok(match self {
            Self::Value(value) => Outcome::Value(value.into_value(tensors)?),
            Self::Raised(class, message) => Outcome::Raised { class, message },
            Self::Unknown(reason) => Outcome::Unknown(reason),
        })
    }
}

impl Recording {
    /// Writes what [`Self::read`] takes, and flushes `to`.
    pub fn write(&self, to: &mut dyn Write) -> io::Result<()> {
        self.frame().map_err(io::Error::other)?.write(to)
    }

    fn frame(&self) -> Result<Frame> {
        let (run, mut tensors) = (&self.run, Tensors::default());
        let step = |step: &Step| {
            let place = step.place.as_ref().map(|place| (place.source.to_string(), place.line));
            Ok((step.op.recorded_name().to_owned(), place, tensors.ending(&step.outcome)?))
        };
        let header = Header {
            steps: run.steps.iter().map(step).collect::<Result<_>>()?,
            format: FORMAT.to_owned(),
            version: VERSION,
            column: run.column.to_string(),
            source: run.column.device().source(run.settings).name().to_owned(),
            hardware: run.hardware().map(str::to_owned),
            printed: self.printed.clone(),
            is_conclusive: run.used_device && run.strayed.is_none() && run.fallback().is_none(),
            truncated: run.truncated,
            outcome: tensors.ending(&run.outcome)?,
            tensors: tensors.views,
            uncertainties: run
                .uncertainties
                .iter()
                .map(|it| (it.to_string(), it.what.clone()))
                .collect(),
        };
        let mut blobs = Vec::new();
        for storage in tensors.storages {
            let code = |cell| {
                storage.mark(cell).map_or(0, |mark| 1 + u8::from(mark.kind == MarkKind::Garbage))
            };
            let coded = if storage.has_marks() { storage.numel() } else { 0 };
            blobs.push(storage.to_bytes()?);
            blobs.push((0..coded).map(code).collect());
        }
        Ok(Frame::new(&header, blobs))
    }

    /// `column` is the name under which the run is shown.
    pub fn read(from: &mut impl BufRead, column: &Column) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            error!(Value, "it is no whole recording of tsr's ({cause})")
        };
        let Frame { header, blobs } = Frame::read(from).map_err(|cause| damaged(&cause))?;
        let Label { format, version } =
            serde_json::from_slice(&header).map_err(|cause| damaged(&cause))?;
        ensure!(format == FORMAT, Value, "it is no recording of tsr's");
        ensure!(
            version <= VERSION,
            Value,
            "it has version {version} of the format, which needs a newer tsr"
        );
        let header: Header = serde_json::from_slice(&header).map_err(|cause| damaged(&cause))?;

        let marks = [MarkKind::Filled, MarkKind::Garbage].map(Mark::unlisted);
        let mut storages: HashMap<usize, Storage> = HashMap::new();
        let tensor = |view: &View| {
            let Some([bytes, codes]) = blobs.as_chunks().0.get(view.storage) else {
                return Err(damaged(&"a storage is missing"));
            };
            let mark_at = |cell: usize| marks.get(usize::from(*codes.get(cell)?).checked_sub(1)?);
            let storage = match storages.get(&view.storage) {
                Some(known) => known.clone(),
                None => Storage::from_marked_bytes(view.dtype()?, bytes, mark_at)?,
            };
            storages.insert(view.storage, storage.clone());
            let storage = if view.flipped { storage.flipped() } else { storage };
            Tensor::new(storage, view.layout(), view.device.parse()?)
        };
        let tensors = header.tensors.iter().map(tensor).collect::<Result<Vec<_>>>()?;

        let step = |(op, place, ending): (String, Option<Line>, Ending)| {
            let place = place.map(|(source, line)| Place { source: source.into(), line });
            let op =
                Entry::recorded_as(&op).map_or_else(|| Callee::External(op.into()), Callee::Op);
            let step = Step::new(op, place, ending.into_outcome(&tensors)?);
            // The file does not say which results are final, and the other columns do.
            Ok(Step { is_used: true, is_taken: true, ..step })
        };
        let mut sources =
            [ResultSource::Measured, ResultSource::Native, ResultSource::Model].into_iter();
        let source = sources
            .find(|it| it.name() == header.source)
            .ok_or_else(|| damaged(&"it has no source"))?;
        let hardware = header.hardware.map(|hardware| format!(", {hardware}")).unwrap_or_default();
        // A recording cannot run any trials, so none of its uncertainties has a bound.
        let uncertainty = |(op, what): (String, String)| Uncertainty {
            op: op.into(),
            place: None,
            kind: UncertaintyKind::Unspecified,
            what,
        };
        let run = Run {
            uncertainties: header.uncertainties.into_iter().map(uncertainty).collect(),
            outcome: header.outcome.into_outcome(&tensors)?,
            steps: header.steps.into_iter().map(step).collect::<Result<_>>()?,
            truncated: header.truncated,
            used_device: header.is_conclusive,
            recorded: Some((source, format!("recorded on {}{hardware}", header.column))),
            ..Run::new(
                column.recorded_on(header.column.parse::<Column>()?.device()),
                Settings::default(),
            )
        };
        Ok(Self { run, printed: header.printed })
    }
}

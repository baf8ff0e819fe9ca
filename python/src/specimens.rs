//! `--export` and `-i`: handing on the call behind a finding.

use std::error::Error;
use std::path::Path;

use tsr_engine::watch::Specimen;
use tsr_engine::{Column, FindingKind};
use tsr_lang::specimen::{self, Claim};

use crate::protocol::{Audited, Handle};

/// A script has each element written out.
const MAX_ELEMENTS: usize = 1 << 16;

type Texts = Result<[String; 2], Box<dyn Error>>;

/// A test and a report. The audit has shrunk its own case, since only it can run that.
pub(crate) fn export(found: &Specimen, handle: &Handle, audited: Option<Audited>) -> Texts {
    let kind: FindingKind = handle.kind.parse()?;
    let columns = handle.column.iter().map(|it| it.parse()).collect::<Result<Vec<Column>, _>>()?;
    let small = match audited {
        Some(_) => found.compact(true)?,
        None => found.shrunk(kind, &columns).ok_or("one call in the engine does not show it")?,
    };
    if small.tensors().iter().map(|it| it.storage().numel()).sum::<usize>() > MAX_ELEMENTS {
        return Err("its operands do not shrink".into());
    }
    let claim = match (&audited, &handle.column) {
        (Some(Audited { check: Some(check), .. }), _) => Claim::WrongValue(check),
        (Some(_), _) => Claim::WrongInLayout,
        (None, Some(column)) => Claim::Device(column),
        (None, None) => Claim::Finding(kind),
    };
    let preamble = audited.as_ref().map_or("", |audited| &audited.preamble);
    Ok([specimen::test(&small, &claim), specimen::report(&small, &claim, preamble)])
}

/// The script that binds the operands, and the call.
pub(crate) fn hand_off(found: &Specimen, file: &Path) -> Texts {
    Ok(specimen::hand_off(found, file)?.into())
}

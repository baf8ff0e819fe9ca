//! Where two tensors differ.

use tsr_engine::{DType, Difference, Mismatch, Result, Scalar, Tensor, Tolerance, Tuple};

use super::columns::arrange;
use super::count;
use super::side::{Marking, Side};
use crate::value::float_repr;
use crate::{Document, Line, Role};

/// `%diff`
pub fn diff(tensors: [(&str, &Tensor); 2], tolerance: Tolerance) -> Result<Document> {
    let [(_, a), (_, b)] = tensors;
    let difference = Difference::try_between(a, b, tolerance)?;
    let mut document = Document::default();
    match &difference {
        None => document.prose(Line::new(
            Role::Mismatch,
            format!("the shapes differ: {} and {}", Tuple(&a.shape()), Tuple(&b.shape())),
        )),
        Some(found) if found.differing > 0 => {
            document.prose(Line::new(Role::Mismatch, verdict(found)))
        }
        Some(found) if found.compared == 0 && found.left_out > 0 => {
            document.prose(Line::new(Role::Note, verdict(found)))
        }
        Some(found) => document.prose(Line::new(Role::Agreement, verdict(found))),
    }
    document.append(pair(tensors, difference.as_ref(), tolerance));
    Ok(document)
}

/// What `assert_same` finds.
pub enum Sameness {
    /// With a note, if uninitialized elements were left out.
    Same(Option<Document>),
    /// The message of the failure, and its details.
    Different(String, Document),
}

/// Two tensors are not the same if no element is initialized in both.
pub fn sameness(a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Result<Sameness> {
    let difference = Difference::try_between(a, b, tolerance)?;
    let message = match &difference {
        None => format!("the shapes differ: {} and {}", Tuple(&a.shape()), Tuple(&b.shape())),
        Some(found) if found.differing > 0 || (found.compared == 0 && found.left_out > 0) => {
            verdict(found)
        }
        Some(found) => {
            let note = || Document::of_note("note", format!("assert_same: {}", verdict(found)));
            return Ok(Sameness::Same((found.left_out > 0).then(note)));
        }
    };
    Ok(Sameness::Different(message, pair([("a", a), ("b", b)], difference.as_ref(), tolerance)))
}

/// The worst of the difference of two tensors, and the two side by side.
pub(crate) fn pair(
    tensors: [(&str, &Tensor); 2],
    difference: Option<&Difference>,
    tolerance: Tolerance,
) -> Document {
    let [(_, a), (_, b)] = tensors;
    let sides = tensors.map(|(name, tensor)| {
        let mut side = Side::new(Line::new(Role::Heading, name));
        side.layout("", tensor, Some(a));
        side.values("", tensor, Some(a), Marking { tolerance, one_sided: false });
        side
    });
    let mut document = furthest(a, b, difference);
    document.append(arrange(sides.into()));
    document
}

fn furthest(a: &Tensor, b: &Tensor, difference: Option<&Difference>) -> Document {
    let mismatch = difference.and_then(|difference| difference.worst.as_ref());
    mismatch
        .map(|mismatch| Document::of_prose(worst(mismatch, a.dtype(), b.dtype())))
        .unwrap_or_default()
}

/// How many of the initialized elements differ, and how many others were left out.
pub(crate) fn verdict(difference: &Difference) -> String {
    let Difference { compared, differing, left_out, .. } = *difference;
    let uninitialized = count(left_out, "uninitialized element");
    let found = match (differing, compared) {
        (0, 0) if left_out > 0 => {
            return format!("nothing to compare: left out all {uninitialized}");
        }
        (0, _) => format!("no difference in {}", count(compared, "element")),
        (1, _) => format!("1 of {} differs", count(compared, "element")),
        _ => format!("{differing} of {compared} elements differ"),
    };
    if left_out > 0 { format!("{found}; left out {uninitialized}") } else { found }
}

/// How the values of two columns differ, if they do.
pub(crate) fn differing(difference: &Difference) -> Option<String> {
    let total = count(difference.compared + difference.left_out, "element");
    match (difference.differing, difference.one_sided) {
        (0, 0) => None,
        (differing, 0) => Some(format!("{differing} of its {total}")),
        (0, one_sided) => Some(format!("{one_sided} of {total} initialized on one side only")),
        (differing, one_sided) => {
            Some(format!("in {differing} of {total}, and {one_sided} initialized on one side only"))
        }
    }
}

pub(crate) fn worst(mismatch: &Mismatch, first: DType, second: DType) -> String {
    let index: Vec<String> = mismatch.index.iter().map(usize::to_string).collect();
    let place =
        if index.is_empty() { String::new() } else { format!("worst at [{}]: ", index.join(", ")) };
    let values = format!(
        "{place}{} instead of {}",
        number(mismatch.values[1], Some(second)),
        number(mismatch.values[0], Some(first))
    );
    if !mismatch.absolute.is_finite() || first == DType::Bool {
        return values;
    }
    let distances = [
        Some(format!("abs {}", roughly(mismatch.absolute))),
        mismatch.relative.is_finite().then(|| format!("rel {}", roughly(mismatch.relative))),
        mismatch.ulps.map(|ulps| format!("{ulps} ULP")),
    ];
    format!("{values} ({})", distances.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// Writes a number with enough digits to tell it from its neighbours in `dtype`.
pub(crate) fn number(value: Scalar, dtype: Option<DType>) -> String {
    let real = |part: f64| match dtype.map(DType::to_real) {
        Some(DType::Float64) | None => float_repr(part),
        Some(_) => float_repr(format!("{:e}", part as f32).parse().unwrap_or(part)),
    };
    match value {
        Scalar::Bool(true) => "True".to_owned(),
        Scalar::Bool(false) => "False".to_owned(),
        Scalar::Int(int) => int.to_string(),
        Scalar::UInt(int) => int.to_string(),
        Scalar::Float(float) => real(float),
        Scalar::Complex(complex) => format!(
            "{}{}{}j",
            real(complex.re),
            if complex.im < 0.0 { "" } else { "+" },
            real(complex.im)
        ),
    }
}

/// To four significant digits, unless it is a whole number.
pub(crate) fn roughly(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return value.to_string();
    }
    float_repr(format!("{value:.3e}").parse().unwrap_or(value)).trim_end_matches(".0").to_owned()
}

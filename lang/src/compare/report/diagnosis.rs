//! The cause of a first difference, and which side is nearer to the float64 result.

use tsr_engine::{Cause, Diagnosis, Difference, Run, Tolerance};

use crate::show::difference::{number, roughly};
use crate::{Document, Line, Role};

fn in_words(cause: Cause) -> &'static str {
    match cause {
        Cause::Inherited => {
            "on equal inputs the op agrees; it magnifies differences within the tolerance"
        }
        Cause::Rounding => "on equal inputs, both are within rounding of the float64 result",
        Cause::Accumulator => "it differs on equal inputs too, by how it accumulates",
        Cause::Layout => "it comes from strides, and not from arithmetic",
        Cause::Validation => "given equal inputs, the devices check them differently",
        Cause::Rule => "it differs on equal inputs too, by the rules above",
        Cause::OpenChoice => {
            "both are right: PyTorch leaves the signs, phases and order of these vectors open"
        }
        Cause::Crash => "the process of real PyTorch did not finish this op",
        Cause::UndefinedBehaviour => "PyTorch promises no result for these inputs",
        _ => "it differs on equal inputs too, and by more than rounding",
    }
}

pub(super) fn diagnosis(diagnosis: &Diagnosis, runs: [&Run; 2]) -> Document {
    let mut document = Document::default();
    document.labelled(Role::Heading, &diagnosis.cause.to_string(), in_words(diagnosis.cause));
    let Some(([ours, theirs, exact], errors)) = diagnosis.results.as_ref().zip(diagnosis.errors())
    else {
        return document;
    };
    let Some(worst) = Difference::between(ours, theirs, Tolerance::EXACT).and_then(|it| it.worst)
    else {
        return document;
    };
    let names = runs.map(|run| run.column.to_string());
    let verdict = match errors {
        [a, b] if a < b => format!("{} is nearer", names[0]),
        [a, b] if b < a => format!("{} is nearer", names[1]),
        _ => "neither is nearer".to_owned(),
    };
    let values = [ours, theirs, exact].map(|tensor| {
        let value = tensor.initialized_at(&worst.index);
        value.map_or("?".to_owned(), |value| number(value, Some(tensor.dtype())))
    });
    let row = |label: String, cells: [String; 3]| {
        [Line::new(Role::Faint, format!("  {label}"))]
            .into_iter()
            .chain(cells.map(Line::from))
            .collect()
    };
    let place =
        if worst.index.is_empty() { "value".to_owned() } else { format!("at {:?}", worst.index) };
    let [first, second] = names;
    document.table([
        row(String::new(), [first, second, "float64".to_owned()]),
        row(place, values),
        row("worst error".to_owned(), [roughly(errors[0]), roughly(errors[1]), verdict]),
    ]);
    document
}

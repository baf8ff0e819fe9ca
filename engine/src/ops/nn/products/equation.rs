//! The equation of `einsum`.

use crate::error::{bail, ensure};
use crate::{Result, Scalar, Value};

/// One axis of a contraction. They sort in the order that an implicit output has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// A dim that `...` covers, counted back from the last of them, which is -1.
    Covered(isize),
    Letter(char),
}

pub(super) struct Equation {
    /// The label of each dim of each operand.
    pub operands: Vec<Vec<Label>>,
    /// Those of the output, and then those that are summed over.
    pub labels: Vec<Label>,
    pub output_rank: usize,
}

/// The letters of one operand, and where among them `...` stands.
struct Subscripts {
    letters: Vec<Label>,
    ellipsis: Option<usize>,
}

impl Subscripts {
    fn parse(text: &str) -> Result<Self> {
        let letters = |part: &str| {
            let letter = |letter: char| {
                ensure!(letter.is_ascii_alphabetic(), Runtime, "'{letter}' cannot be a subscript");
                Ok(Label::Letter(letter))
            };
            part.chars().filter(|&letter| letter != ' ').map(letter).collect::<Result<Vec<_>>>()
        };
        let Some((before, after)) = text.split_once("...") else {
            return Ok(Self { letters: letters(text)?, ellipsis: None });
        };
        let before = letters(before)?;
        Ok(Self { ellipsis: Some(before.len()), letters: [before, letters(after)?].concat() })
    }

    /// With `covered` dims in place of `...`.
    fn expanded(mut self, covered: usize) -> Vec<Label> {
        if let Some(at) = self.ellipsis {
            self.letters.splice(at..at, (-(covered as isize)..0).map(Label::Covered));
        }
        self.letters
    }
}

impl Equation {
    pub(super) fn parse(text: &str, ranks: &[usize]) -> Result<Self> {
        let (inputs, output) = text.split_once("->").unzip();
        let inputs: Vec<&str> = inputs.unwrap_or(text).split(',').collect();
        let (named, given) = (inputs.len(), ranks.len());
        ensure!(
            named == given,
            Runtime,
            "the equation has {named} operands, but {given} are given"
        );
        let operand = |(text, &rank): (&str, &usize)| {
            let subscripts = Subscripts::parse(text)?;
            let covered = rank.saturating_sub(subscripts.letters.len());
            let labels = subscripts.expanded(covered);
            ensure!(labels.len() == rank, Runtime, "'{text}' does not fit a tensor of {rank} dims");
            Ok(labels)
        };
        let operands: Vec<_> = inputs.into_iter().zip(ranks).map(operand).collect::<Result<_>>()?;

        let mut used = operands.concat();
        used.sort_unstable();
        let uses = used.chunk_by(PartialEq::eq);
        let is_covered = |label: &Label| matches!(label, Label::Covered(_));
        let distinct: Vec<Label> = uses.clone().map(|uses| uses[0]).collect();
        let mut labels = match output {
            Some(output) => {
                Subscripts::parse(output)?.expanded(distinct.partition_point(is_covered))
            }
            None => {
                let kept = uses.filter(|uses| uses.len() == 1 || is_covered(&uses[0]));
                kept.map(|uses| uses[0]).collect()
            }
        };
        for (nth, label) in labels.iter().enumerate() {
            match label {
                Label::Letter(letter) if labels[..nth].contains(label) => {
                    bail!(Runtime, "the output has '{letter}' twice")
                }
                Label::Letter(letter) if !distinct.contains(label) => {
                    bail!(Runtime, "the output has '{letter}', which no operand has")
                }
                _ => {}
            }
        }
        let output_rank = labels.len();
        let summed: Vec<_> = distinct.into_iter().filter(|label| !labels.contains(label)).collect();
        labels.extend(summed);
        Ok(Self { operands, labels, output_rank })
    }
}

/// The equation for arguments in which a list of numbers follows each tensor. One more list at the
/// end names the output.
pub(super) fn from_sublists(arguments: &[Value]) -> Result<String> {
    const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    const OTHER_FORM: &str = "einsum of anything but an equation and up to 8 tensors or a list of \
        them, or tensors with a list of subscripts after each";
    let subscript = |item: &Value| match item {
        Value::Ellipsis => Ok("..."),
        Value::Scalar(Scalar::Int(nth @ 0..52)) => Ok(&LETTERS[*nth as usize..][..1]),
        _ => bail!(Value, "a subscript is `...`, or an integer from 0 to 51"),
    };
    let subscripts = |list: &Value| {
        let Some(items) = list.items() else { bail!(Unsupported, "{OTHER_FORM}") };
        items.iter().map(subscript).collect::<Result<String>>()
    };
    let count = arguments.iter().rposition(|it| !matches!(it, Value::None)).map_or(0, |at| at + 1);
    let (mut inputs, mut output) = (Vec::new(), String::new());
    for pair in arguments[..count].chunks(2) {
        match pair {
            [Value::Tensor(_), list] => inputs.push(subscripts(list)?),
            [list] => output = format!("->{}", subscripts(list)?),
            _ => bail!(Unsupported, "{OTHER_FORM}"),
        }
    }
    Ok(inputs.join(",") + &output)
}

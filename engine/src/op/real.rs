//! PyTorch's own signatures, by which a call that tsr cannot bind is told from a mistake.

use super::{Entry, Signature};
use crate::Args;

/// One signature a line, after the path of its function. `tools/record_signatures.py` writes it.
/// A function that is written in Python has no types there.
const REAL: &str = include_str!("real_signatures.txt");

fn signatures(entry: Entry) -> impl Iterator<Item = Signature> {
    let path = entry.path();
    let lines = REAL.lines().filter_map(move |line| line.strip_prefix(&path)?.strip_prefix('('));
    lines.map(|text| Signature::parse(text.trim_end_matches(')'), false))
}

/// Whether PyTorch takes `args`, which no signature of tsr's does.
pub(super) fn takes(entry: Entry, args: &Args) -> bool {
    // If tsr has a place for every argument, only a real type can show that tsr's is too narrow.
    let has_places = entry.overloads().iter().any(|own| own.has_places_for(entry, args));
    signatures(entry).any(|real| real.takes(entry, args) && (real.is_typed() || !has_places))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorKind, Namespace, Overload, args};

    #[test]
    fn every_op_that_aten_has_is_on_record() {
        let is_in_aten = |name: &str| Overload::of_op(name).any(|it| it.entry().is_some());
        let functions = Entry::all().filter(|entry| !entry.is_method() && !entry.is_in_place());
        for entry in functions.filter(|entry| is_in_aten(entry.op.name.0)) {
            let is_recorded = signatures(entry).next().is_some();
            assert!(is_recorded, "run tools/record_signatures.py for {}", entry.path());
        }
    }

    /// An argument by position would otherwise mean one thing to PyTorch and another to tsr.
    #[test]
    fn parameters_of_one_name_are_in_one_place() {
        let mut moved = Vec::new();
        for entry in Entry::all() {
            let real = Vec::from_iter(signatures(entry));
            let places = |signatures: &[Signature], name| -> Vec<usize> {
                signatures.iter().filter_map(|signature| signature.place_of(entry, name)).collect()
            };
            for parameter in real.iter().flat_map(|signature| &signature.parameters) {
                let theirs = places(&real, parameter.name);
                let ours = places(entry.overloads(), parameter.name);
                let is_shared = ours.iter().any(|place| theirs.contains(place));
                if !is_shared && !ours.is_empty() && !theirs.is_empty() {
                    moved.push(format!("`{}` of {}", parameter.name, entry.path()));
                }
            }
        }
        assert!(moved.is_empty(), "PyTorch has these in another place: {moved:#?}");
    }

    #[test]
    fn a_parameter_that_pytorch_has_is_no_mistake() {
        let x = crate::Context::new().tensor("ones", args![1, 2, 2]).unwrap();
        let refusal = |namespace, name, args| {
            let entry = Entry::find(namespace, name).unwrap();
            Signature::bind(entry, &args).err().map(|error| error.kind())
        };
        let (torch, functional) = (Namespace::TORCH, Namespace::FUNCTIONAL);
        let (gap, mistake) = (Some(ErrorKind::Unsupported), Some(ErrorKind::Type));
        assert_eq!(refusal(functional, "avg_pool2d", args![&x, 1; out = &x]), gap);
        assert_eq!(refusal(functional, "avg_pool2d", args![&x, 1; into = &x]), mistake);
        assert_eq!(refusal(torch, "bmm", args![&x, &x, crate::DType::Float32]), gap);
        assert_eq!(refusal(torch, "bmm", args![&x, &x, 3]), mistake);
        assert_eq!(refusal(functional, "relu", args!["text"]), mistake);
    }
}

//! Finds the prefix by which the names of two files differ, such as `module.`.

use std::collections::{BTreeSet, HashSet};

/// A prefix has at most this many parts.
const MAX_PARTS: usize = 4;
/// This many names suggest the prefixes that are tried.
const PROBES: usize = 8;

/// Each way to split a name after a dot, or before its start.
fn splits(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let dots = name.match_indices('.').map(|(at, _)| at + 1).take(MAX_PARTS);
    [0].into_iter().chain(dots).map(|at| name.split_at(at))
}

/// `a` and `b` are the names that only one file has. The result is what some of each start with,
/// if swapping that pairs most of the names of one file.
pub(super) fn between(a: &[&str], b: &[&str]) -> Option<[String; 2]> {
    let (mut candidates, others) = (BTreeSet::new(), HashSet::<&str>::from_iter(b.iter().copied()));
    // The probes come from the shorter list, where most names must find a partner.
    let (probed, searched) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    for probe in probed.iter().step_by(probed.len() / PROBES + 1) {
        for (theirs, rest) in searched.iter().flat_map(|name| splits(name)) {
            if let Some((own, _)) = splits(probe).find(|(_, own_rest)| *own_rest == rest) {
                candidates.insert(if a.len() <= b.len() { [own, theirs] } else { [theirs, own] });
            }
        }
    }
    let pairs = |[from, to]: [&str; 2]| {
        let renamed = a.iter().filter_map(|name| Some(format!("{to}{}", name.strip_prefix(from)?)));
        renamed.filter(|name| others.contains(name.as_str())).count()
    };
    // Two numbered layers are different layers, and not one under two names.
    let is_numbered = |prefix: &&str| prefix.contains(|it: char| it.is_ascii_digit());
    let is_plausible = |both: &[&str; 2]| both.contains(&"") || !both.iter().any(is_numbered);
    let scored = candidates.into_iter().filter(is_plausible).map(|both| (pairs(both), both));
    let (paired, best) =
        scored.min_by_key(|&(paired, [x, y])| (usize::MAX - paired, x.len() + y.len()))?;
    (2 * paired > probed.len()).then(|| best.map(str::to_owned))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prefix_is_found_on_either_side_and_not_made_up() {
        let cases = [
            ("module.a.w module.b.w", "a.w b.w", Some(["module.", ""])),
            (
                "a.w b.w extra",
                "_orig_mod.module.a.w _orig_mod.module.b.w",
                Some(["", "_orig_mod.module."]),
            ),
            ("net.a.w net.b.w", "model.a.w model.b.w", Some(["net.", "model."])),
            ("model.module.a.w", "model.a.w", Some(["model.module.", "model."])),
            ("layers.1.w layers.1.b", "layers.2.w layers.2.b", None),
            ("a.w b.x c.y", "m.a.w d e", None),
        ];
        for (a, b, expected) in cases {
            let [a, b] = [a, b].map(|names| Vec::from_iter(names.split(' ')));
            assert_eq!(
                super::between(&a, &b),
                expected.map(|both| both.map(str::to_owned)),
                "{a:?}"
            );
        }
    }
}

//! Numbers and lists, as the stories write them.

use crate::Dims;
pub(super) use crate::numerals::element as number;

/// How many items a story lists.
pub(super) const MAX_LISTED: usize = 4;

pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn elements(number: usize) -> String {
    count(number, "element")
}

/// The first few, and a sign that there are more.
pub(super) fn some(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut listed: Vec<String> = items.into_iter().take(MAX_LISTED + 1).collect();
    if let Some(surplus) = listed.get_mut(MAX_LISTED) {
        *surplus = "…".to_owned();
    }
    listed.join(separator)
}

pub(super) fn indices(indices: impl IntoIterator<Item = Dims>) -> String {
    some(indices.into_iter().map(|index| format!("{index:?}")), " ")
}

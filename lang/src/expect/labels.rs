//! Tells a comment that expects output from one that was meant to, and from any other.

use std::sync::LazyLock;

use regex_lite::Regex;
use tsr_engine::Device;

static SETTINGS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[^\]]*\]").expect("the pattern is valid"));

/// The label and the text of a comment such as `#cuda> 2048`.
pub(super) fn split(comment: &str) -> Option<(&str, &str)> {
    let (label, text) = comment.strip_prefix('#')?.split_once('>')?;
    let is_label = label.is_empty()
        || (label.starts_with(|first: char| first.is_ascii_lowercase())
            && label.chars().all(|part| part.is_alphanumeric() || "_,:=[]".contains(part)));
    is_label.then(|| (label, text.strip_prefix(' ').unwrap_or(text)))
}

/// Whether an expectation, or a near miss of one, starts anywhere in `text` after a space.
pub(super) fn hides_expectation(text: &str) -> bool {
    text.match_indices(['#']).any(|(at, _)| {
        text[..at].ends_with(char::is_whitespace)
            && (split(&text[at..]).is_some() || is_near_miss(&text[at..]))
    })
}

/// Whether a comment that [`split`] refuses is still more like an expectation than like prose.
pub(super) fn is_near_miss(comment: &str) -> bool {
    let Some((label, text)) = comment.trim_start_matches('#').split_once('>') else { return false };
    // Prose has `>=`, `>>>` and arrows, and `# #>` is an expectation that was commented out.
    if text.starts_with(['=', '>']) || label.contains(['#', '<']) {
        return false;
    }
    if label.ends_with(['-', '=']) {
        return label.len() == 1 || is_device(&label[..label.len() - 1]);
    }
    let names = SETTINGS.replace_all(label, "");
    let words = names.split(|character: char| !character.is_alphanumeric() && character != ':');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let touches_arrow = !label.ends_with(char::is_whitespace);
    match words[..] {
        [] => label.trim().is_empty(),
        _ if words.iter().all(|word| is_device(word)) => true,
        [only] => touches_arrow && label == only && text.starts_with(' '),
        _ => touches_arrow && words.iter().any(|word| is_device(word)),
    }
}

fn is_device(word: &str) -> bool {
    let is_kind = |part: &str| Device::all().any(|device| device.kind().eq_ignore_ascii_case(part));
    word.eq_ignore_ascii_case("gpu") || word.split(':').any(is_kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_are_told_from_prose() {
        for comment in [
            "# > 4",
            "##> 4",
            "#=> 4",
            "#-> 4",
            "# cuda> 4",
            "#cpu > 4",
            "#cuda-> 4",
            "#CUDA> 4",
            "#Cdua> 4",
            "#cpu, cuda> 4",
            "#cpu, cdua> 4",
            "#cpu|mps> 4",
            "#cpu and mps> 4",
            "# torch:cpu > 4",
            "#cpu[accumulate = float16]> 4",
        ] {
            assert!(split(comment).is_none() && is_near_miss(comment), "{comment}");
        }
        for comment in [
            "# x > 0",
            "# x>0",
            "# -> (2, 3)",
            "# => 3",
            "# cpu -> cuda",
            "# cuda >= 12",
            "# >>> f()",
            "# #> 4",
            "# on cuda the error is > 1",
            "# <cuda>",
            "# ----->",
        ] {
            assert!(split(comment).is_none() && !is_near_miss(comment), "{comment}");
        }
    }
}

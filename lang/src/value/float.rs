//! Python's way of writing a float.

/// The shortest text that reads back as the same float.
pub(crate) fn float_repr(value: f64) -> String {
    // Rust switches to an exponent at the same sizes as Python, but writes it more briefly.
    let mut text = format!("{value:?}").to_lowercase();
    // Of two texts that are equally near, Python takes the even one, as Rust does when it rounds.
    if let Some((_, decimals)) = text.split_once('.').filter(|_| !text.contains('e')) {
        let rounded = format!("{value:.*}", decimals.len());
        text = if rounded.parse() == Ok(value) { rounded } else { text };
    }
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

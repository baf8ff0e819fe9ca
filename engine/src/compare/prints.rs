//! Comparing what two columns printed. Numbers get the tolerance, and the devices' own names and
//! the breaking of lines do not count.

use super::Run;
use crate::Scalar;
use crate::Tolerance;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    /// With the value of its last digit; 0 where that gets no slack.
    Number(f64, f64),
}

/// `text` without what names the device that `run` or `other` ran on.
fn placeless(text: &str, runs: [&Run; 2]) -> String {
    const SUFFIX: &str = "device='";
    let mut pieces = text.split(SUFFIX);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match (plain.trim_end().strip_suffix(','), piece.split_once('\'')) {
            (Some(before), Some((_, after))) => plain = format!("{before}{after}"),
            _ => plain.extend([SUFFIX, piece]),
        }
    }
    for device in runs.map(|run| run.column.device()) {
        let (kind, index) = (device.kind(), device.index().unwrap_or(0));
        let spellings = [
            format!("{kind}', index={index}"),
            format!("{kind}'"),
            device.resolved().to_string(),
            device.plain().resolved().to_string(),
            kind.to_owned(),
        ];
        for spelling in spellings {
            let quote = if spelling.contains('\'') { "'" } else { "" };
            plain = plain.replace(&spelling, &format!("device{quote}"));
        }
    }
    plain
}

/// The length of the number that `text` starts with.
fn number_len(text: &str) -> Option<usize> {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let after = |at: usize, marks: &[char]| at + usize::from(text[at..].starts_with(marks));
    let start = after(0, &['-']);
    let mut end = digits(start);
    if end == start {
        return None;
    }
    end = digits(after(end, &['.']));
    let exponent = after(after(end, &['e']), &['+', '-']);
    Some(if text[end..].starts_with('e') && digits(exponent) > exponent {
        digits(exponent)
    } else {
        end
    })
}

fn number(text: &str) -> Token<'_> {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let decimals = mantissa.split_once('.').map(|(_, decimals)| decimals.len() as f64);
    match (text.parse::<f64>(), exponent.parse::<f64>(), decimals) {
        (Ok(value), Ok(exponent), Some(decimals)) => {
            // A tensor prints four decimals. With fewer, a whole digit would hide real differences.
            Token::Number(
                value,
                if decimals >= 4.0 { 10f64.powf(exponent - decimals) } else { 0.0 },
            )
        }
        (Ok(value), ..) if value.abs() < 2f64.powi(53) => Token::Number(value, 0.0),
        _ => Token::Word(text),
    }
}

fn tokens(mut text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        let word_len = || {
            let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
            end.unwrap_or(text.len()).max(first.len_utf8())
        };
        let len = number_len(text);
        let (token, rest) = text.split_at(len.unwrap_or_else(word_len));
        tokens.push(if len.is_some() { number(token) } else { Token::Word(token) });
        text = rest;
    }
}

impl Run {
    /// The greatest distance between printed numbers that `tolerance` does not accept: 0 if there
    /// is none, and infinite if other text differs.
    pub(super) fn print_distance(&self, other: &Self, tolerance: Tolerance) -> f64 {
        let (Some(ours), Some(theirs)) = (&self.printed, &other.printed) else { return 0.0 };
        if ours == theirs {
            return 0.0;
        }
        let texts = [ours, theirs].map(|text| placeless(text, [self, other]));
        let (ours, theirs) = (tokens(&texts[0]), tokens(&texts[1]));
        if ours.len() != theirs.len() {
            return f64::INFINITY;
        }
        let distance = |pair| match pair {
            (a, b) if a == b => 0.0,
            (Token::Number(a, unit), Token::Number(b, other_unit)) => {
                // Numbers within a tolerance may still be rounded to different last digits.
                let digit =
                    if tolerance == Tolerance::EXACT { 0.0 } else { 1.5 * unit.max(other_unit) };
                let allowed = Tolerance { atol: tolerance.atol + digit, ..tolerance };
                if allowed.accepts(Scalar::Float(a), Scalar::Float(b)) {
                    0.0
                } else {
                    (a - b).abs()
                }
            }
            _ => f64::INFINITY,
        };
        ours.into_iter().zip(theirs).map(distance).fold(0.0, f64::max)
    }
}

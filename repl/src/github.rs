//! The runner of GitHub Actions obeys commands in a log: a line that starts with `::`, and `##[`
//! anywhere. This writes tsr's own, and keeps users' text from being taken for any.

use std::env;
use std::path::Path;

use crate::paths::real_path;

pub(crate) fn is_reading() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// The text, changed where the runner would obey it.
pub(crate) fn inert(text: String) -> String {
    if !is_reading() {
        return text;
    }
    let mut safe = String::new();
    for line in text.split_inclusive(['\n', '\r']) {
        // The runner skips space, and .NET's searches may skip invisible characters.
        let mut visible = line.chars().filter(char::is_ascii_graphic);
        if (visible.next(), visible.next()) == (Some(':'), Some(':')) {
            safe += "│ ";
        }
        safe += &without_brackets(line, " [");
    }
    safe
}

/// JSON can spell the bracket otherwise, so its values stay the same.
pub(crate) fn inert_json(json: String) -> String {
    if is_reading() { without_brackets(&json, "\\u005b") } else { json }
}

/// Puts `stand_in` for each `[` that follows `##`, with nothing but invisible characters between.
fn without_brackets(text: &str, stand_in: &str) -> String {
    let (mut safe, mut hashes) = (String::new(), 0);
    for character in text.chars() {
        if character == '[' && hashes >= 2 {
            safe += stand_in;
        } else {
            safe.push(character);
        }
        if character == '#' {
            hashes += 1;
        } else if character.is_ascii_graphic() || character.is_ascii_whitespace() {
            hashes = 0;
        }
    }
    safe
}

/// The command that annotates a file, at a line and a column if there is such a `place`.
pub(crate) fn error(file: &str, place: Option<(usize, usize)>, title: &str, text: &str) -> String {
    let data = |text: &str| {
        without_brackets(text, " [").replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place =
        place.map(|(line, column)| format!(",line={line},col={column}")).unwrap_or_default();
    let file = property(&in_workspace(Path::new(file)).unwrap_or_else(|| file.to_owned()));
    format!("::error file={file}{place},title={}::{}\n", property(title), data(text.trim_end()))
}

/// GitHub looks for the file from the root of the checkout, whichever folder the step runs in.
fn in_workspace(file: &Path) -> Option<String> {
    let workspace = real_path(Path::new(&env::var_os("GITHUB_WORKSPACE")?));
    let paths = [real_path(file), std::path::absolute(file).ok()?];
    let relative = paths.iter().find_map(|path| path.strip_prefix(&workspace).ok())?;
    Some(Vec::from_iter(relative.iter().map(|part| part.to_string_lossy())).join("/"))
}

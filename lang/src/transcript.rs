//! The session so far, as the text of a test file.

#[derive(Default)]
pub(crate) struct Transcript {
    lines: Vec<String>,
    pub statements: usize,
    /// The inputs that a file cannot repeat.
    pub left_out: usize,
    /// Why a file cannot repeat the statement that is running, once that is known.
    pub obstacle: Option<&'static str>,
}

impl Transcript {
    /// A script from `-c` or from standard input has no name to be run by.
    pub(crate) fn ran_script(&mut self, name: &str, text: &str) {
        self.add_line(if name.starts_with('<') { text.to_owned() } else { format!("%run {name}") });
    }

    pub(crate) fn add_line(&mut self, line: String) {
        self.lines.push(line);
    }

    /// Adds a statement, and its output as `#>` comments.
    pub(crate) fn add_statement(&mut self, code: &str, output: impl Iterator<Item = String>) {
        self.statements += 1;
        self.lines.push(code.to_owned());
        self.lines.extend(output.map(|line| format!("#> {line}").trim_end().to_owned()));
    }

    pub(crate) fn leave_out(&mut self, code: &str, reason: &str) {
        self.left_out += 1;
        self.lines.push(format!("# Left out, {reason}:"));
        self.lines.extend(code.lines().map(|line| format!("#   {line}")));
    }

    pub(crate) fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}

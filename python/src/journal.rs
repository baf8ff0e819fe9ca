//! The file in which the processes of one run leave their findings and their counts.
//!
//! It has a line of JSON for each entry, and lasts only as long as the run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tsr_lang::Warning;
use tsr_lang::show::count;

use crate::protocol::{Tally, Unseen};

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    /// With what tells it from other findings.
    Finding(String, Warning),
    Tally(Tally),
}

pub(crate) struct Journal<'a>(pub &'a Path);

/// What a whole run came to.
#[derive(Default)]
pub(crate) struct Summary {
    pub findings: Vec<Warning>,
    ops: usize,
    unseen: BTreeMap<Unseen, usize>,
    unported: BTreeSet<String>,
}

impl Journal<'_> {
    /// Gives false, and adds nothing, for a finding that is there already.
    pub(crate) fn add(&self, entry: &Entry) -> io::Result<bool> {
        let mut file =
            File::options().read(true).append(true).create(true).mode(0o600).open(self.0)?;
        file.lock()?;
        if let Entry::Finding(key, _) = entry {
            let is_same = |known: &Entry| matches!(known, Entry::Finding(own, _) if own == key);
            if entries(&file)?.iter().any(is_same) {
                return Ok(false);
            }
        }
        file.write_all((serde_json::to_string(entry)? + "\n").as_bytes())?;
        Ok(true)
    }

    pub(crate) fn summary(&self) -> io::Result<Summary> {
        let mut summary = Summary::default();
        let file = match File::open(self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(summary),
            file => file?,
        };
        file.lock_shared()?;
        for entry in entries(&file)? {
            match entry {
                Entry::Finding(_, finding) => summary.findings.push(finding),
                Entry::Tally(Tally { ops, unseen, unported }) => {
                    summary.unported.extend(unported);
                    summary.ops += ops;
                    for (what, number) in unseen {
                        *summary.unseen.entry(what).or_default() += number;
                    }
                }
            }
        }
        Ok(summary)
    }

    pub(crate) fn remove(&self) {
        // There is none if no process got as far as writing.
        let _ = fs::remove_file(self.0);
    }
}

fn entries(file: &File) -> io::Result<Vec<Entry>> {
    let entries = serde_json::Deserializer::from_reader(io::BufReader::new(file)).into_iter();
    Ok(entries.collect::<Result<_, _>>()?)
}

impl Summary {
    pub(crate) fn has_faults(&self) -> bool {
        self.unseen.contains_key(&Unseen::Fault)
    }

    /// `1 finding in 4,661 ops; not seen: 1 compiled region`
    pub(crate) fn line(&self) -> String {
        let mut line = match self.findings.len() {
            0 => "no findings".to_owned(),
            findings => count(findings, "finding"),
        };
        line += &format!(" in {}", counted(self.ops, "op"));
        if let denied @ 1.. = self.findings.iter().filter(|it| it.is_denied()).count() {
            line += &format!(", {denied} denied");
        }
        let unseen = Vec::from_iter(self.unseen.iter().map(|(what, &number)| match what {
            Unseen::Compiled => counted(number, "compiled region"),
            Unseen::Captured => format!("{} being traced or captured", counted(number, "op")),
            Unseen::HigherOrder => format!("{} such as torch.cond", counted(number, "op")),
            Unseen::Subclass => format!("{} on tensor subclasses", counted(number, "op")),
            Unseen::Layout => format!("{} on tensors without strides", counted(number, "op")),
            Unseen::Foreign => format!("what {} read", counted(number, "custom op")),
            Unseen::Thread => format!("{} from before the watch", counted(number, "thread")),
            Unseen::Unaudited => format!("{} that could not be run again", counted(number, "op")),
            Unseen::Unported => {
                let names = Vec::from_iter(self.unported.iter().map(String::as_str)).join(" ");
                format!("{} that a model does not know ({names})", counted(number, "op"))
            }
            Unseen::Fault => format!("{} on which tsr failed", counted(number, "op")),
        }));
        if !unseen.is_empty() {
            line += &format!("; not seen: {}", unseen.join(", "));
        }
        line
    }
}

/// As [`count`], with commas between the thousands.
fn counted(number: usize, noun: &str) -> String {
    let (mut text, digits) = (count(number, noun), number.to_string().len());
    (1..digits).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_set_apart() {
        let all = [1, 999, 4661, 123_456, 1_000_000].map(|number| super::counted(number, "op"));
        assert_eq!(all, ["1 op", "999 ops", "4,661 ops", "123,456 ops", "1,000,000 ops"]);
    }
}

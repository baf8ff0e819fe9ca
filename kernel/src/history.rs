//! The inputs of this run of the kernel, as a history request asks for them.

use jupyter_protocol::{HistoryEntry, HistoryRequest};

/// Earlier runs are not kept, so this is always the first.
const SESSION: usize = 1;

pub(crate) fn select(inputs: &[String], request: &HistoryRequest) -> Vec<HistoryEntry> {
    let mut found: Vec<(usize, &String)> = (1..).zip(inputs).collect();
    let (last, output) = match *request {
        HistoryRequest::Tail { n, output, .. } => (n, output),
        HistoryRequest::Range { session, start, stop, output, .. } => {
            let is_current = matches!(session, None | Some(0 | 1));
            let lines = i64::from(start)..if stop > 0 { stop.into() } else { i64::MAX };
            found.retain(|&(line, _)| is_current && lines.contains(&(line as i64)));
            (i32::MAX, output)
        }
        HistoryRequest::Search { ref pattern, unique, n, output, .. } => {
            let pattern = glob::Pattern::new(pattern);
            found.retain(|&(line, input)| {
                let comes_again = unique && inputs[line..].contains(input);
                !comes_again && pattern.as_ref().is_ok_and(|pattern| pattern.matches(input))
            });
            (n, output)
        }
    };
    let entry = |&(line, input): &(usize, &String)| {
        if output {
            // Results are not kept, because they would keep their tensors alive.
            HistoryEntry::InputOutput(SESSION, line, (input.clone(), String::new()))
        } else {
            HistoryEntry::Input(SESSION, line, input.clone())
        }
    };
    let skipped = found.len().saturating_sub(usize::try_from(last).unwrap_or(0));
    found[skipped..].iter().map(entry).collect()
}

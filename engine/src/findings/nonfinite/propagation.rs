//! Whether a NaN or an infinity goes on into a result, or is masked away.

use crate::Tensor;
use crate::findings::{Finding, words};
use crate::op::ActiveOp;

/// What becomes of the elements of each finding that has not been taken yet.
#[derive(Default)]
pub(crate) struct Propagations {
    count: usize,
    open: Vec<Propagation>,
}

struct Propagation {
    number: usize,
    /// Its place among the pending findings.
    nth: usize,
    through: Vec<String>,
    /// The op that left no trace of them in its result, if it was the last to be given them.
    masked: Option<String>,
}

impl Propagations {
    pub(crate) fn next_number(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    /// Starts to follow the elements of the `nth` pending finding.
    pub(super) fn open(&mut self, number: usize, nth: usize) {
        self.open.push(Propagation { number, nth, through: Vec::new(), masked: None });
    }

    pub(super) fn is_open(&self, number: usize) -> bool {
        self.open.iter().any(|open| open.number == number)
    }

    pub(super) fn follow(
        &mut self,
        number: usize,
        op: &ActiveOp,
        results: &[&Tensor],
        spreads: bool,
    ) {
        let Some(open) = self.open.iter_mut().find(|open| open.number == number) else { return };
        // A test such as isnan, or a look at the shape, decides nothing.
        if results.iter().any(|result| !result.dtype().is_integral()) {
            let name = op.callee.to_string();
            open.masked = (!spreads).then(|| name.clone());
            if spreads && op.has_computed && open.through.len() <= words::MAX_LISTED {
                open.through.push(name);
            }
        }
    }

    pub(crate) fn conclude(&mut self, findings: &mut [Finding]) {
        for Propagation { nth, through, masked, .. } in self.open.drain(..) {
            let way = if through.is_empty() {
                String::new()
            } else {
                format!(", through {}", words::some(through, ", "))
            };
            let fate = match masked {
                Some(op) => format!("masked away by {op}{way}"),
                None => format!("reaches the result{way}"),
            };
            findings[nth].story.push(("fate", fate));
        }
    }
}

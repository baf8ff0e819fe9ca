//! Code that expects the same random numbers from one seed on two devices. In tsr it gets them,
//! since all devices share a generator.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Seeds {
    /// The seed in force, and how many came before it.
    current: Option<(u64, usize)>,
    /// For a seed, and the CPU or an accelerator: the first seeding after which that one drew.
    draws: HashMap<(u64, bool), usize>,
    pub is_reused: bool,
}

impl Seeds {
    pub(super) fn note_seed(&mut self, seed: u64) {
        self.current = Some((seed, self.current.map_or(0, |(_, count)| count + 1)));
    }

    pub(super) fn note_draw(&mut self, is_host: bool) {
        let Some((seed, seeding)) = self.current else { return };
        self.draws.entry((seed, is_host)).or_insert(seeding);
        self.is_reused |= self.draws.get(&(seed, !is_host)).is_some_and(|&other| other < seeding);
    }
}

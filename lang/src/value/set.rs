//! Sets, which are dicts without values.

use super::{Dict, Value, shared};
use crate::error::Result;

/// CPython looks at this many neighbours of a taken slot before it jumps.
const LINEAR_PROBES: usize = 9;
const HASH_MODULUS: i128 = (1 << 61) - 1;

impl Value {
    pub(crate) fn set(members: Vec<Self>) -> Result<Self> {
        Ok(Self::Set(shared(Dict::from_entries(
            members.into_iter().map(|member| (member, Self::None)),
        )?)))
    }
}

impl Dict {
    /// Integers come in the order that CPython's table has once they are added one by one. The
    /// order of anything else differs between runs of CPython, and here is that of insertion.
    pub(crate) fn members(&self) -> Vec<Value> {
        let members: Vec<Value> = self.entries().map(|(member, _)| member.clone()).collect();
        let Some(hashes) = members.iter().map(hash).collect::<Option<Vec<_>>>() else {
            return members;
        };
        let mut table = vec![None; 8];
        for nth in 0..members.len() {
            place(&mut table, nth, hashes[nth]);
            if (nth + 1) * 5 >= (table.len() - 1) * 3 {
                let growth = if nth >= 50_000 { 2 } else { 4 };
                let old = std::mem::replace(
                    &mut table,
                    vec![None; ((nth + 1) * growth + 1).next_power_of_two()],
                );
                for nth in old.into_iter().flatten() {
                    place(&mut table, nth, hashes[nth]);
                }
            }
        }
        table.into_iter().flatten().map(|nth| members[nth].clone()).collect()
    }
}

fn hash(value: &Value) -> Option<usize> {
    let whole = value.as_float().filter(|float| float.fract() == 0.0).map(|float| float as i128);
    let hash = value.as_int().or(whole)? % HASH_MODULUS;
    Some(if hash == -1 { -2 } else { hash } as usize)
}

fn place(table: &mut [Option<usize>], member: usize, hash: usize) {
    let mask = table.len() - 1;
    let (mut start, mut noise) = (hash & mask, hash);
    loop {
        let end = if start + LINEAR_PROBES <= mask { start + LINEAR_PROBES } else { start };
        if let Some(free) = table[start..=end].iter_mut().find(|slot| slot.is_none()) {
            return *free = Some(member);
        }
        noise >>= 5;
        start = (start * 5 + 1).wrapping_add(noise) & mask;
    }
}

//! The Mersenne Twister MT19937. The crates that have it give one word at a time, which takes four
//! times as long as making them in vectors.

use super::simd::vectorized;

const WORDS: usize = 624;
/// How far ahead the third word of the recurrence lies.
const REACH: usize = 397;

/// A stream of random words.
#[derive(Clone)]
pub struct Twister {
    state: [u32; WORDS],
    /// How many words of the state have been given out.
    used: usize,
}

impl Twister {
    /// Seeded as the reference implementation's `init_genrand` does.
    pub fn new(seed: u32) -> Self {
        let mut state = [seed; WORDS];
        for at in 1..WORDS {
            let last = state[at - 1];
            state[at] = (last ^ last >> 30).wrapping_mul(1_812_433_253).wrapping_add(at as u32);
        }
        Self { state, used: WORDS }
    }

    /// The next word.
    #[inline]
    pub fn word(&mut self) -> u32 {
        tempered(self.take(1)[0])
    }

    /// With numbers in `[0, 1)`, each from the low 24 bits of a word.
    pub fn fill_units(&mut self, mut units: &mut [f32]) {
        const STEPS: u32 = 1 << f32::MANTISSA_DIGITS;
        while !units.is_empty() {
            let words = self.take(units.len());
            let next;
            (next, units) = units.split_at_mut(words.len());
            vectorized(
                #[inline(always)]
                || {
                    for (unit, &word) in next.iter_mut().zip(words) {
                        *unit = (tempered(word) % STEPS) as f32 / STEPS as f32;
                    }
                },
            );
        }
    }

    /// At least one word of the state.
    #[inline]
    fn take(&mut self, most: usize) -> &[u32] {
        if self.used == WORDS {
            self.twist();
        }
        let start = self.used;
        self.used = WORDS.min(start + most);
        &self.state[start..self.used]
    }

    fn twist(&mut self) {
        let state = &mut self.state;
        vectorized(
            #[inline(always)]
            || {
                for at in 0..WORDS - REACH {
                    state[at] = successor(state[at], state[at + 1], state[at + REACH]);
                }
                for at in WORDS - REACH..WORDS - 1 {
                    state[at] = successor(state[at], state[at + 1], state[at + REACH - WORDS]);
                }
            },
        );
        state[WORDS - 1] = successor(state[WORDS - 1], state[0], state[REACH - 1]);
        self.used = 0;
    }
}

#[inline(always)]
fn successor(word: u32, next: u32, far: u32) -> u32 {
    let joined = word & 0x8000_0000 | next & 0x7fff_ffff;
    far ^ joined >> 1 ^ if next & 1 == 0 { 0 } else { 0x9908_b0df }
}

#[inline(always)]
fn tempered(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c_5680;
    word ^= word << 15 & 0xefc6_0000;
    word ^ word >> 18
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ten_thousandth_word_is_the_one_that_the_cpp_standard_requires() {
        let mut twister = Twister::new(5489);
        twister.word();
        twister.fill_units(&mut [0.0; 9998]);
        assert_eq!(twister.word(), 4_123_659_995);
    }
}

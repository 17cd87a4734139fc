//! How long to wait before trying again. Retries never end.

use crate::time::Duration;

/// The longest wait before the first retry.
pub const FIRST_CEILING: Duration = Duration::from_millis(250);
/// The longest wait before any retry.
pub const LAST_CEILING: Duration = Duration::from_secs(30);

/// Exponential back-off with full jitter: each wait is uniform up to a ceiling that doubles, so a
/// fleet that lost its master at one moment comes back spread out.
#[derive(Clone, Debug)]
pub struct Backoff {
    ceiling_ms: u32,
    noise: u32,
}

impl Backoff {
    /// `seed` must differ between machines but need not be secret, so a broken random generator
    /// does not break this too.
    pub const fn new(seed: u32) -> Self {
        Self { ceiling_ms: FIRST_CEILING.as_millis() as u32, noise: seed }
    }

    pub fn next_wait(&mut self) -> Duration {
        // This is a Weyl sequence passed through MurmurHash3's finaliser, so every seed works, even
        // zero.
        self.noise = self.noise.wrapping_add(0x9e37_79b9);
        let mut mixed = (self.noise ^ self.noise >> 16).wrapping_mul(0x85eb_ca6b);
        mixed = (mixed ^ mixed >> 13).wrapping_mul(0xc2b2_ae35);
        let wait = 1 + (mixed ^ mixed >> 16) % self.ceiling_ms;
        self.ceiling_ms = (self.ceiling_ms * 2).min(LAST_CEILING.as_millis() as u32);
        Duration::from_millis(wait.into())
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.noise);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_the_last_ceiling_and_no_further() {
        let mut backoff = Backoff::new(0);
        assert!(backoff.next_wait() <= FIRST_CEILING);
        let waits: Vec<_> = (0..100_000).map(|_| backoff.next_wait().as_millis()).collect();
        assert_eq!(waits.iter().max(), Some(&LAST_CEILING.as_millis()));
        assert!((14_500..15_500).contains(&(waits.iter().sum::<u64>() / 100_000)));
        backoff.reset();
        assert!(backoff.next_wait() <= FIRST_CEILING);
    }

    #[test]
    fn a_fleet_comes_back_spread_out() {
        let mut per_second = [0; 30];
        for seed in 0..3000 {
            let mut backoff = Backoff::new(seed);
            let wait = (0..10).map(|_| backoff.next_wait()).last().unwrap();
            per_second[(wait.as_millis() as usize - 1) / 1000] += 1;
        }
        assert!(per_second.iter().all(|count| (60..140).contains(count)), "{per_second:?}");
    }
}

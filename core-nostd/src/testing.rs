//! What this crate's unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests take the same inputs on every run, so a failure is never a fluke.
pub(crate) fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(4507),
        failure_persistence: None,
        ..Config::default()
    }
}

pub(crate) fn key(seed: u8) -> crate::key::SecretKey {
    crate::key::SecretKey::from_bytes([seed; 32])
}

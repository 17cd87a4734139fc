//! Inputs for property tests, the same on every run.

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

pub fn config() -> Config {
    Config { rng_seed: RngSeed::Fixed(4507), failure_persistence: None, ..Config::with_cases(1000) }
}

/// Text made of the pieces that mean something to a parser or a terminal.
pub fn awkward_text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "a", "ö", "😀", "0", "17", "yes", " ", "  ", "\n", "\r", "\t", "\0", "\x1b[2J", "\u{9b}",
        "\u{202e}", ":", ": ", "- ", "-", "#", "'", "\"", "\\", "[", "]", "{", "}", ",", "&a ", "*a",
        "*", "?", "!", "|", "%", "=", ".", "<<", "master: ", "::1",
        "a run of words that is long enough to be folded before long",
    ];
    vec(select(PIECES), 0..10).prop_map(|pieces| pieces.concat())
}

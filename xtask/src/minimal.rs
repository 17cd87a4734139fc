//! The `minimal` suite: the minion with every optional module left out.

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use crate::{
    shell::{DENY_WARNINGS, Execute, cargo},
    tools::rust::{self, BuildDir},
};

const MINION: &str = "--locked --package skosh-minion --no-default-features";

pub fn run() -> Result<()> {
    rust::linters()?;
    // In `target/debug` this build would replace the full minion that the other tests run. The
    // folder stays locked until the test ends, so that another checkout cannot replace the program.
    let build_dir = BuildDir::claim("minimal")?;
    let minion = |verb| {
        let mut cargo = cargo(&format!("{verb} {MINION}"));
        cargo.env("CARGO_TARGET_DIR", build_dir.path());
        cargo
    };
    minion("clippy").args(DENY_WARNINGS).run()?;
    minion("build").run()?;
    let program = build_dir.path().join(format!("debug/skosh-minion{EXE_SUFFIX}"));
    cargo("test --locked --workspace --test minimal").env("SKOSH_TEST_MINIMAL", program).run()
}

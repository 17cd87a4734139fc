//! The `fuzz` suite: each target in `tests/fuzz/` in turn, or `SKOSH_FUZZ_TARGET`, on one core.

use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{
    shell::{Execute, command, root},
    tools::cargo_fuzz,
};

const DIR: &str = "tests/fuzz";
const DEFAULT_SECONDS: u32 = 120;
/// An input that takes longer is a finding.
const HANG_SECONDS: u32 = 60;

fn seconds() -> Result<u32> {
    let Ok(text) = env::var("SKOSH_FUZZ_SECONDS") else { return Ok(DEFAULT_SECONDS) };
    // To libFuzzer, zero means for ever.
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0);
    seconds.with_context(|| format!("SKOSH_FUZZ_SECONDS must be a number above 0, not `{text}`"))
}

pub fn run() -> Result<()> {
    let (seconds, program) = (seconds()?, cargo_fuzz::program()?);
    let fuzz = |verb: &str| {
        let mut fuzz = command(&program);
        fuzz.args([verb, "--fuzz-dir", DIR]).env("RUSTC_BOOTSTRAP", "1");
        // The parsers are safe code, in which a sanitizer would find nothing.
        fuzz.args(if verb == "list" { &[][..] } else { &["--sanitizer", "none"] });
        fuzz
    };
    // The copy gives the fuzzer the versions of the dependencies that are released.
    fs::copy(root().join("Cargo.lock"), root().join(DIR).join("Cargo.lock"))?;
    let only = env::var("SKOSH_FUZZ_TARGET").ok();
    fuzz("build").args(&only).run()?;
    let (targets, mut failed) = (only.map_or_else(|| fuzz("list").read(), Ok)?, Vec::new());
    for target in targets.lines() {
        // libFuzzer saves new inputs in the first folder.
        let inputs = ["corpus", "seeds"].map(|kind| format!("{DIR}/{kind}/{target}"));
        fs::create_dir_all(root().join(&inputs[0]))?;
        let limits = [format!("-max_total_time={seconds}"), format!("-timeout={HANG_SECONDS}")];
        let mut run = fuzz("run");
        run.arg(target).args(inputs).args(["--", "-verbosity=0", "-print_final_stats=1"]);
        if run.args(limits).run().is_err() {
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "see {DIR}/artifacts/ for what failed {}", failed.join(", "));
    Ok(())
}

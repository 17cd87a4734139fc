//! `probe-rs`, the program that talks to debug probes.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Unavailable, cache, install};
use crate::shell::{Execute, cargo, on_path};

const VERSION: &str = "0.32.0";

/// Returns the user's own `probe-rs`, or else builds one from its sources.
pub fn program() -> Result<PathBuf> {
    if on_path("probe-rs") {
        return Ok("probe-rs".into());
    }
    let dir = cache()?.join(format!("probe-rs-{VERSION}"));
    // An unoptimised build takes a fraction of the time, and the probe limits the speed anyway.
    let words = format!("install probe-rs-tools@{VERSION} --locked --debug --bin probe-rs --root");
    install(&dir, || cargo(&words).arg(&dir).env("CARGO_PROFILE_DEV_DEBUG", "false").run())
        .context(Unavailable(
            "probe-rs is missing and did not build; see https://probe.rs".into(),
        ))?;
    Ok(dir.join("bin/probe-rs"))
}

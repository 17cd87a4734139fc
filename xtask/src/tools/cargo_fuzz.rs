//! `cargo-fuzz`, which builds a target with libFuzzer and runs it.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Unavailable, cache, debian, install};
use crate::shell::{Execute, cargo, on_path};

const VERSION: &str = "0.13.2";

pub fn program() -> Result<PathBuf> {
    // libFuzzer is compiled from C++.
    if !on_path("c++") {
        debian::require(&["g++"])?;
    }
    let dir = cache()?.join(format!("cargo-fuzz-{VERSION}"));
    let words = format!("install cargo-fuzz@{VERSION} --locked --debug --root");
    install(&dir, || cargo(&words).arg(&dir).env("CARGO_PROFILE_DEV_DEBUG", "false").run())
        .context(Unavailable("cargo-fuzz did not build".into()))?;
    Ok(dir.join("bin/cargo-fuzz"))
}

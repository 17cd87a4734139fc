//! Zig, as the C compiler and linker for musl and macOS targets.

use std::process::Command;

use anyhow::{Context, Result};

use super::{Unavailable, cache, install, rust::Cross, salt::python};
use crate::shell::{Execute, command};

const ZIG: &str = "0.15.2";
const CARGO_ZIGBUILD: &str = "0.24.1";

/// `cargo zigbuild`, which takes the arguments of `cargo build`.
pub fn build(cross: &Cross) -> Result<Command> {
    let dir = cache()?.join(format!("zig-{ZIG}"));
    install(&dir, || {
        command(python()?).args(["-m", "venv"]).arg(&dir).run()?;
        command(dir.join("bin/python"))
            .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
            .args([format!("ziglang=={ZIG}"), format!("cargo-zigbuild=={CARGO_ZIGBUILD}")])
            .run()
    })
    .context(Unavailable("cannot install Zig".into()))?;
    let mut cargo = cross.cargo_with(&dir.join("bin"))?;
    cargo.arg("zigbuild");
    Ok(cargo)
}

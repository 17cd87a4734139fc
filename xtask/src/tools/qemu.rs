//! QEMU, for the emulated boards.

use std::{env, fs, process::Command};

use anyhow::{Context, Result};

use super::{Unavailable, cache, debian, install};
use crate::shell::{self, on_path};

/// One of QEMU's system emulators: the user's own, or else Debian's.
///
/// That is unpacked in the cache, because installing it can remove a newer `qemu-utils`.
pub fn command(program: &str) -> Result<Command> {
    if on_path(program) {
        return Ok(shell::command(program));
    }
    let dir = cache()?.join("qemu");
    install(&dir, || {
        // Later releases have RISC-V in a package of its own.
        let separate = ["qemu-system-arm", "qemu-system-riscv"];
        debian::unpack(&[&separate, &["qemu-system-arm", "qemu-system-misc"]], &dir)
    })
    .context(Unavailable(format!("install QEMU 7.2 or later, with {program}")))?;
    let folders = ["usr/lib", "lib"].into_iter().filter_map(|lib| fs::read_dir(dir.join(lib)).ok());
    let libraries = folders.flatten().flatten().map(|entry| entry.path());
    let mut qemu = shell::command(dir.join("usr/bin").join(program));
    qemu.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
    Ok(qemu)
}

//! `cargo xtask bench`: the programs as they are shipped, beside a real Salt.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::{Result, ensure};

use crate::{
    dist::Product,
    shell::{Run, cargo, root},
    tools::salt,
};

const PARTS: [&str; 3] = ["restart", "salt", "fleet"];

pub fn run(words: &[String]) -> Result<()> {
    ensure!(
        words.iter().all(|word| PARTS.contains(&&word[..])),
        "Usage: cargo xtask bench [{}]...",
        PARTS.join("|")
    );
    let (programs, target) =
        (root().join("target/bench"), format!("{}-unknown-linux-musl", std::env::consts::ARCH));
    fs::create_dir_all(&programs)?;
    for product in [Product::Minion, Product::Master] {
        for program in product.build(&target)? {
            let path = programs.join(&program.name);
            skosh_host::durable::write(&path, &program.bytes)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(program.mode))?;
        }
    }
    // The harness is built as tests are, which spares a second build of everything.
    let mut bench = cargo("test --locked --workspace --bench beside_salt --");
    bench.args(words).env("SKOSH_TEST_PROGRAMS", programs);
    if words.is_empty() || words.iter().any(|word| word == "salt") {
        bench.env("SKOSH_TEST_SALT", salt::programs(salt::DEFAULT_VERSION)?);
    }
    bench.run()
}

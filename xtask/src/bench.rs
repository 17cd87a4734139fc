//! `cargo xtask bench`: the programs as they are shipped, beside a real Salt.

use std::{fs, path::PathBuf};

use anyhow::{Result, bail};

use crate::{
    dist::Product,
    shell::{Execute, cargo, on_path, root},
    tools::{cfengine, debian, salt},
};

const USAGE: &str = "\
Usage: cargo xtask bench [PART...]

  speed     Memory and waiting, beside Salt
  cfengine  The processor time of a run that changes nothing, beside CFEngine
  metered   Bytes on the link, beside Salt
  delay     Round trips on slow links
  streams   A long fast link, compression, and a forwarded port
  restart   Recovery from a killed master, and stopping
  fleet     100, 1,000 and 10,000 minions
  highstate 100 templated states on 1,000 minions at once
  growth    Each kind of work at its usual size and at ten times that; fails past 15 times the cost
  record    Queries of 90 days of record for 10,000 minions, and a rollout to them
  soak      1,000 minions for 20 minutes; fails if anything grows (only when named)
  chart     Draws the chart from the tables in docs/reference/performance.md (only when named)";

const USUAL: &[&str] = &[
    "speed",
    "cfengine",
    "metered",
    "delay",
    "restart",
    "fleet",
    "highstate",
    "growth",
    "record",
    "streams",
];

pub fn run(words: &[String]) -> Result<()> {
    let named: Vec<_> = words.iter().map(String::as_str).collect();
    match named.iter().find(|word| !USUAL.contains(word) && !["soak", "chart"].contains(word)) {
        Some(&("--help" | "-h")) => println!("{USAGE}"),
        Some(word) => bail!("there is no part `{word}`\n\n{USAGE}"),
        None => measure(if named.is_empty() { USUAL } else { &named })?,
    }
    Ok(())
}

fn measure(parts: &[&str]) -> Result<()> {
    let programs = if parts == ["chart"] { PathBuf::new() } else { shipped_programs()? };
    for &part in parts {
        let mut bench = cargo("run --quiet --locked --profile harness --package skosh-bench --");
        bench.arg(part).env("SKOSH_TEST_PROGRAMS", &programs);
        if ["speed", "metered"].contains(&part) {
            bench.env("SKOSH_TEST_SALT", salt::programs(salt::DEFAULT_VERSION)?);
        }
        match part {
            "cfengine" => _ = bench.arg(cfengine::root()?),
            "metered" if !on_path("ip") => debian::require(&["iproute2"])?,
            "chart" => {
                _ = bench.args(["docs/reference/performance.md", "docs/reference/performance.svg"])
            }
            _ => {}
        }
        bench.run()?;
    }
    Ok(())
}

/// A folder with the static programs for this machine, as they are released.
pub fn shipped_programs() -> Result<PathBuf> {
    let programs = root().join("target/bench");
    let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    fs::create_dir_all(&programs)?;
    for product in [Product::Minion, Product::Master] {
        for program in product.build(&target)? {
            let path = programs.join(&program.name);
            skosh_host::durable::write(&path, &program.bytes)?;
            #[cfg(unix)]
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(programs)
}

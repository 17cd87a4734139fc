//! Tells the program its target, which it reports so that a master can pick the right update.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::io::Write;

    let target = std::env::var("TARGET")?;
    Ok(writeln!(
        std::io::stdout(),
        "cargo::rerun-if-changed=build.rs\ncargo::rustc-env=SKOSH_TARGET={target}"
    )?)
}

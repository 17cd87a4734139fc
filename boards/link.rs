//! The build script of every board: it links the runtime's script with the board's `memory.x`.

use std::env;

fn main() {
    let var = |name| env::var(name).unwrap_or_default();
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rustc-link-search={}", var("CARGO_MANIFEST_DIR"));
    // Arm's runtime includes it by itself.
    if var("CARGO_CFG_TARGET_ARCH") == "riscv32" {
        println!("cargo::rustc-link-arg=-Tmemory.x");
    }
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg=--nmagic");
}

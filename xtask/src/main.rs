//! Set-up, tests and builds: one module for each verb of `cargo xtask`.

fn main() {}

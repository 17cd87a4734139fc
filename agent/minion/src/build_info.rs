//! What this build is. A master reads the same bytes out of an update before it sends one, so the
//! two cannot disagree.

static STAMP: &str =
    concat!("\0skosh-build\0", env!("CARGO_PKG_VERSION"), "\0", env!("SKOSH_TARGET"), "\0");

fn field(index: usize) -> &'static str {
    // Without `black_box` the optimiser would keep only the fields, and the master could not find
    // the stamp.
    std::hint::black_box(STAMP).split('\0').nth(index).unwrap_or_default()
}

pub(crate) fn version() -> &'static str {
    field(2)
}

pub(crate) fn target() -> &'static str {
    field(3)
}

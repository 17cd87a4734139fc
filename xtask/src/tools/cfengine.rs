//! CFEngine, which the bench sets beside Skosh.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Unavailable, cache, debian, install};

/// The root of Debian's packages. They are unpacked in the cache, so no service is started.
pub fn root() -> Result<PathBuf> {
    let dir = cache()?.join("cfengine");
    install(&dir, || debian::unpack(&[&["cfengine3"]], &dir))
        .context(Unavailable("cannot unpack Debian's cfengine3".into()))?;
    Ok(dir)
}

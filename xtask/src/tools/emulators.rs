//! What runs the releases of other systems here: Wine, and QEMU for single programs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{Unavailable, cache, debian, install};
use crate::shell::{Execute, command, on_path};

/// Installs Debian's `packages`, unless `program` is there already.
pub fn require(program: &str, packages: &[&str]) -> Result<()> {
    if on_path(program) { Ok(()) } else { debian::require(packages) }
}

/// The folder of 32-bit Wine's `wine` and `wineserver32`.
///
/// It is unpacked in the cache, because installing it takes a second copy of half the system.
pub fn wine32() -> Result<PathBuf> {
    let dir = cache()?.join("wine32");
    if !Path::new("/lib/ld-linux.so.2").exists() {
        // The version must match, or apt would upgrade the system's own C library.
        let own =
            command("dpkg-query").args(["--show", "--showformat=${Version}", "libc6"]).read()?;
        debian::require(&[&format!("libc6-i386={own}"), "lib32gcc-s1"])?;
    }
    debian::require(&["libz-mingw-w64"])?;
    install(&dir, || {
        let state = dir.join("apt");
        fs::create_dir_all(state.join("lists/partial"))?;
        let apt_get = || {
            let mut apt_get = command("apt-get");
            apt_get.args(["--quiet=2", "-o", "APT::Architectures::=i386"]).current_dir(&dir);
            for option in ["Dir::State", "Dir::Cache"] {
                apt_get.arg("-o").arg(format!("{option}={}", state.display()));
            }
            apt_get
        };
        apt_get().arg("update").run()?;
        apt_get().args(["download", "wine32:i386", "libwine:i386"]).run()?;
        fs::remove_dir_all(&state)?;
        for archive in fs::read_dir(&dir)?.collect::<Result<Vec<_>, _>>()? {
            command("dpkg-deb").arg("--extract").arg(archive.path()).arg(&dir).run()?;
            fs::remove_file(archive.path())?;
        }
        // This marks the library as one of Wine's, as the package's own script would.
        let mut zlib = fs::read("/usr/i686-w64-mingw32/lib/zlib1.dll")?;
        zlib[64..96].fill(0);
        zlib[64..80].copy_from_slice(b"Wine builtin DLL");
        Ok(fs::write(dir.join("usr/lib/i386-linux-gnu/wine/i386-windows/zlib1.dll"), zlib)?)
    })
    .context(Unavailable("cannot unpack 32-bit Wine".into()))?;
    Ok(dir.join("usr/lib/wine"))
}

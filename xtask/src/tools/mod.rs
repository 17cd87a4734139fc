//! Installs what the verbs need, so that a fresh machine needs only Rust.

pub mod cargo_fuzz;
pub mod cfengine;
pub mod debian;
pub mod emulators;
pub mod oracle;
#[cfg(unix)]
pub mod pico;
pub mod powershell;
pub mod probe_rs;
pub mod qemu;
pub mod release;
pub mod roots;
pub mod rust;
pub mod salt;
pub mod tinyproxy;
pub mod zig;

use std::{
    env, fmt,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

/// A tool that this machine lacks and cannot get, as opposed to a failure of the project.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// Where tools and cross builds are kept. All of it can be deleted at any quiet moment.
pub fn cache() -> Result<PathBuf> {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = setting("SKOSH_CACHE_DIR")
        .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("skosh")))
        .or_else(|| Some(env::home_dir()?.join(".cache/skosh")))
        .context("there is no home folder to keep tools in: set SKOSH_CACHE_DIR")?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
    Ok(std::path::absolute(cache)?)
}

/// Keeps other runs away from `dir` until the result is dropped.
fn lock(dir: &Path) -> Result<File> {
    let path = dir.with_added_extension("lock");
    let file = File::create(&path).with_context(|| format!("cannot make {}", path.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another run to finish with {}", dir.display());
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}

/// This file is written last, to mark an install as complete. A tool cannot be built elsewhere and
/// renamed, since a Python environment records its own path.
const COMPLETE_MARK: &str = ".complete";

fn is_installed(dir: &Path) -> bool {
    dir.join(COMPLETE_MARK).exists()
}

/// Has `fill` install a tool into the empty folder `dir`, unless an earlier run finished doing so.
fn install(dir: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    let _lock = lock(dir)?;
    if is_installed(dir) {
        return Ok(());
    }
    eprintln!("Installing {}", dir.display());
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    fs::create_dir(dir)?;
    fill()?;
    Ok(fs::write(dir.join(COMPLETE_MARK), "")?)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn a_broken_install_starts_again_from_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let dir = cache.path().join("tool-1.2");
        let broken = install(&dir, || {
            fs::write(dir.join("half"), "")?;
            anyhow::bail!("cut off")
        });
        assert!(broken.is_err() && !is_installed(&dir));
        install(&dir, || Ok(())).unwrap();
        assert!(is_installed(&dir) && !dir.join("half").exists());
    }

    #[test]
    fn runs_at_the_same_time_install_once() {
        let cache = tempfile::tempdir().unwrap();
        let installs = AtomicU32::new(0);
        let fill = || {
            installs.fetch_add(1, Ordering::Relaxed);
            std::thread::yield_now();
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| install(&cache.path().join("tool"), fill).unwrap());
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }
}

//! Rust's own components, and builds for targets whose standard library we compile ourselves.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{Unavailable, cache, install, is_installed, lock};
use crate::shell::{Execute, cargo, command, on_path, root};

/// Where a toolchain keeps the `rust-src` component.
const SOURCES: &str = "lib/rustlib/src";

/// Installs `cargo fmt` and `cargo clippy` if they are missing.
pub fn linters() -> Result<()> {
    for (verb, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cargo(verb).arg("--version").read().is_err() {
            add_component(component).context(Unavailable(format!("install Rust's {component}")))?;
        }
    }
    Ok(())
}

fn add_component(name: &str) -> Result<()> {
    let _lock = lock(&cache()?.join("rustup"))?;
    eprintln!("Asking rustup for {name}");
    command("rustup").args(["component", "add", name]).read().map(drop)
}

/// A target folder in the cache, which all checkouts share so that the dependencies and the
/// standard library are compiled once. It is locked until this is dropped.
pub struct BuildDir {
    path: PathBuf,
    _lock: fs::File,
}

impl BuildDir {
    pub fn claim(name: &str) -> Result<Self> {
        let path = cache()?.join(name);
        let _lock = lock(&path)?;
        claim(&path, &root())?;
        Ok(Self { path, _lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A toolchain that has the standard library's sources, with its build folder.
pub struct Cross {
    sysroot: PathBuf,
    build_dir: BuildDir,
}

impl Cross {
    pub fn new() -> Result<Self> {
        Self::in_folder("cross")
    }

    /// Builds with flags of their own get a folder of their own.
    pub fn in_folder(name: &str) -> Result<Self> {
        linters()?;
        let sysroot = sysroot_with_sources().context(Unavailable(
            "cross builds need Rust's rust-src component, from rustup or through micromamba".into(),
        ))?;
        Ok(Self { sysroot, build_dir: BuildDir::claim(name)? })
    }

    pub fn build_dir(&self) -> &Path {
        self.build_dir.path()
    }

    /// Returns a cargo command that accepts `-Zbuild-std`.
    pub fn cargo(&self, words: &str) -> Result<Command> {
        let mut cargo = command(self.sysroot.join("bin/cargo"));
        cargo.args(words.split_whitespace());
        cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_TARGET_DIR", self.build_dir());
        cargo.env("CARGO", self.sysroot.join("bin/cargo"));
        // Unless its home is on the path, cargo looks there first for `cargo-clippy`, and rustup's
        // leads back to the toolchain without sources.
        let home = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
        cargo.env("PATH", prefer(self.sysroot.join("bin"), "PATH", home)?);
        // The compiler finds its sysroot by where its own library was loaded from.
        cargo.env("LD_LIBRARY_PATH", prefer(self.sysroot.join("lib"), "LD_LIBRARY_PATH", None)?);
        Ok(cargo)
    }

    /// Writes an edited copy of `target`'s specification, for what no flag can change. Cargo takes
    /// its path as `--target`, given `-Zjson-target-spec`.
    pub fn edited_target(&self, target: &str, edit: fn(&str) -> String) -> Result<PathBuf> {
        let words = ["-Zunstable-options", "--print", "target-spec-json", "--target", target];
        let spec = edit(&command("rustc").env("RUSTC_BOOTSTRAP", "1").args(words).read()?);
        let path = self.build_dir().join(format!("{target}.json"));
        if fs::read_to_string(&path).ok().as_ref() != Some(&spec) {
            fs::write(&path, spec)?;
        }
        Ok(path)
    }

    /// Returns that command with no arguments, and with the programs in `tools` first on the path.
    pub fn cargo_with(&self, tools: &Path) -> Result<Command> {
        let mut cargo = self.cargo("")?;
        let path = cargo.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
        let rest = env::split_paths(path.unwrap_or_default());
        let path = env::join_paths([tools.to_owned()].into_iter().chain(rest))?;
        cargo.env("PATH", path);
        Ok(cargo)
    }
}

/// The search path in `variable`, between `first` and `last`.
fn prefer(first: PathBuf, variable: &str, last: Option<PathBuf>) -> Result<OsString> {
    let now = env::var_os(variable);
    let now = now.iter().flat_map(env::split_paths);
    Ok(env::join_paths([first].into_iter().chain(now).chain(last))?)
}

fn sysroot_with_sources() -> Result<PathBuf> {
    let own = PathBuf::from(command("rustc").args(["--print", "sysroot"]).read()?);
    let about = command("rustc").arg("--version").read()?;
    let version = about.split(' ').nth(1).context("rustc does not tell its version")?;
    let copy = cache()?.join(format!("rust-{version}"));
    if own.join(SOURCES).exists() {
        return Ok(own);
    }
    if !is_installed(&copy) && add_component("rust-src").is_ok() {
        return Ok(own);
    }
    // The user's toolchain is not ours to change by hand, so the sources go into a copy of it.
    install(&copy, || {
        ensure!(on_path("micromamba"), "rustup cannot download it, and there is no micromamba");
        let download = copy.join("download");
        command("micromamba")
            .args(["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge"])
            .args([&format!("rust-src={version}"), "--prefix"])
            .arg(&download)
            .run()?;
        link_tree(&own.join("bin"), &copy.join("bin"))?;
        link_tree(&own.join("lib"), &copy.join("lib"))?;
        fs::rename(download.join(SOURCES), copy.join(SOURCES))?;
        Ok(fs::remove_dir_all(download)?)
    })?;
    Ok(copy)
}

/// Copies a folder, by hard links where the file system allows.
fn link_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        let file = from.canonicalize()?;
        return fs::hard_link(&file, to).or_else(|_| fs::copy(&file, to).map(drop));
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        link_tree(&from.join(&name), &to.join(&name))
    })
}

/// Records which checkout uses `build_dir`. Cargo judges freshness by file times alone, so it would
/// take another checkout's newer build of our crates for this one's. When the checkout changes,
/// those builds are deleted.
fn claim(build_dir: &Path, checkout: &Path) -> io::Result<()> {
    let record = build_dir.join("checkout");
    let owner = checkout.as_os_str().as_encoded_bytes();
    if fs::read(&record).is_ok_and(|last| last == owner) {
        return Ok(());
    }
    fs::create_dir_all(build_dir)?;
    forget_our_crates(build_dir)?;
    fs::write(record, owner)
}

fn forget_our_crates(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            continue;
        }
        if entry.file_name().as_encoded_bytes().starts_with(b"skosh") {
            fs::remove_dir_all(entry.path())?;
        } else {
            forget_our_crates(&entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_checkout_rebuilds_our_crates_and_no_others() {
        let dir = tempfile::tempdir().unwrap();
        let [ours, theirs] = ["skosh-core-01", "core-01"]
            .map(|name| dir.path().join("thumbv6m-none-eabi/release/.fingerprint").join(name));
        claim(dir.path(), Path::new("/a")).unwrap();
        fs::create_dir_all(&ours).and(fs::create_dir_all(&theirs)).unwrap();
        claim(dir.path(), Path::new("/a")).unwrap();
        assert!(ours.exists());
        claim(dir.path(), Path::new("/b")).unwrap();
        assert!(!ours.exists() && theirs.exists());
    }
}

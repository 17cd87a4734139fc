//! Building a board's program and its loader, and stamping the program with what it is.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use object::Architecture;
use skosh_api::{firmware, release::sha256};
use skosh_core::VERSION;
use skosh_data::value::Value;

use super::{
    board::Board,
    elf::{self, Elf},
};
use crate::{
    shell::{Execute, cargo, root},
    tools::rust::Cross,
};

pub const MANIFEST: &str = "--manifest-path boards/Cargo.toml";
pub const USAGE: &str = "\
Program
  --project DIR         Use a firmware of your own, as `cargo xtask new-firmware` makes one
  --example NAME        Use boards/BOARD/examples/NAME.rs
  --elf FILE            Use a program that is built already
  --version VERSION     Call it this version [the project's, or else Skosh's]";

/// SHA-256 as a loop is 9 KB smaller than unrolled. `Debug` output is only ever reached from a
/// panic, so it is left out, and so are the source locations of panics. The linker merges identical
/// functions.
const FLAGS: &str = "--cfg=sha2_backend_soft=\"compact\" -Zfmt-debug=none -Zlocation-detail=none \
    -Clink-arg=--icf=all";

const BUILDS: &str = "target/firmware";
/// The RAM above the stack that holds the note of the last boot.
const NOTE: u32 = 160;

/// Which program a board gets.
#[derive(Default)]
pub struct Choice {
    source: Option<Source>,
    version: Option<String>,
}

enum Source {
    Project(PathBuf),
    Example(String),
    Elf(PathBuf),
}

impl Choice {
    pub const OPTIONS: [&str; 4] = ["project", "example", "elf", "version"];

    /// `option` is one of [`Self::OPTIONS`].
    pub fn set(&mut self, option: &str, value: String) -> Result<()> {
        let source = match option {
            "project" => Source::Project(std::path::absolute(value)?),
            "example" => Source::Example(value),
            "elf" => Source::Elf(value.into()),
            _ => {
                self.version = Some(value);
                return Ok(());
            }
        };
        ensure!(
            self.source.replace(source).is_none(),
            "choose one of --project, --example and --elf"
        );
        Ok(())
    }
}

pub struct Firmware {
    pub name: String,
    pub version: String,
    /// The start of the program's hash, which is its `firmware_build` grain.
    pub build: String,
    pub elf: Vec<u8>,
    pub program: Vec<u8>,
    /// Without one, the program begins at the start of flash.
    pub loader: Option<Vec<u8>>,
    pub static_ram: u32,
    /// The RAM that the statics leave. The stack grows down from its end.
    pub stack: Range<u32>,
}

/// What cargo is asked to build.
struct Package {
    name: String,
    version: String,
    arguments: Vec<String>,
    /// Below [`output_dir`].
    file: String,
    /// What comes before a feature of the board's library.
    board_prefix: String,
}

impl Package {
    fn own(package: &str) -> Self {
        let words = format!("{MANIFEST} --locked --package {package}");
        Self {
            name: "skosh".into(),
            version: VERSION.into(),
            arguments: words.split(' ').map(String::from).collect(),
            file: package.into(),
            board_prefix: String::new(),
        }
    }

    fn project(library: &str, dir: &Path) -> Result<Self> {
        let manifest = dir.join("Cargo.toml").canonicalize();
        let manifest = manifest.with_context(|| format!("{} has no Cargo.toml", dir.display()))?;
        let mut metadata = cargo("metadata --no-deps --format-version 1 --manifest-path");
        let metadata: serde_json::Value = serde_json::from_str(&metadata.arg(&manifest).read()?)?;
        let find = |list: &serde_json::Value, key: &str, wanted: &str| {
            list.as_array()?.iter().find(|item| item[key] == wanted).cloned()
        };
        let manifest = manifest.to_string_lossy().into_owned();
        let package = find(&metadata["packages"], "manifest_path", &manifest);
        let package = package.with_context(|| format!("{manifest} describes no package"))?;
        let board = find(&package["dependencies"], "name", library);
        let board = board.with_context(|| format!("{manifest} does not depend on {library}"))?;
        let text = |key: &str| package[key].as_str().unwrap_or_default().to_owned();
        Ok(Self {
            name: text("name"),
            version: text("version"),
            arguments: vec!["--manifest-path".into(), manifest, "--bin".into(), text("name")],
            file: text("name"),
            board_prefix: format!("{}/", board["rename"].as_str().unwrap_or(library)),
        })
    }

    /// Returns the ELF file.
    fn build(&self, board: &Board, has_loader: bool) -> Result<Vec<u8>> {
        let cross = Cross::new()?;
        let mut cargo = cargo_build(&cross, board)?;
        cargo.arg("--quiet").args(&self.arguments);
        if !has_loader {
            cargo.arg(format!("--features={}no-loader", self.board_prefix));
        }
        cargo.run().context("the firmware did not build, so nothing was written")?;
        Ok(fs::read(output_dir(&cross, board).join(&self.file))?)
    }
}

/// The name and version in the stem of a file that `dist` wrote.
fn released_as<'a>(stem: &'a str, board: &str) -> Option<(&'a str, &'a str)> {
    let both = stem.strip_suffix(board)?.strip_suffix('-')?;
    let mut splits = both.match_indices('-').map(|(at, _)| (&both[..at], &both[at + 1..]));
    splits.find(|(_, version)| semver::Version::parse(version).is_ok())
}

impl Firmware {
    pub fn build(board: &Board, choice: &Choice) -> Result<Self> {
        let library = format!("skosh-{}", board.name);
        let mut package = Package::own(&library);
        match &choice.source {
            Some(Source::Project(dir)) => package = Package::project(&library, dir)?,
            Some(Source::Example(name)) => {
                package.arguments.extend(["--example".into(), name.clone()]);
                (package.name, package.file) = (name.clone(), format!("examples/{name}"));
            }
            Some(Source::Elf(path)) => {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                let (name, version) = released_as(&stem, board.name).unwrap_or((&stem, VERSION));
                (package.name, package.version) = (name.into(), version.into());
            }
            None => {}
        }
        package.version = choice.version.clone().unwrap_or(package.version);
        let Package { name, version, .. } = &package;
        semver::Version::parse(version)
            .with_context(|| format!("{version:?} is not like 1.2.3"))?;
        if let Some(label) = [name, version].iter().find(|label| !firmware::is_label(label)) {
            bail!("{label:?} must be up to {} letters, digits and `._+-`", firmware::MAX_LABEL);
        }

        let mut firmware = match &choice.source {
            Some(Source::Elf(path)) => {
                let elf =
                    fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                Self::read(board, &package, elf)
                    .with_context(|| format!("{} will not do", path.display()))?
            }
            _ => Self::read(board, &package, package.build(board, true)?)?,
        };
        let (size, slot) = (firmware.program.len(), board.layout.slot as usize);
        if firmware.loader.is_some() && size > slot {
            let fault = format!("{name} takes {size} bytes, and a slot holds {slot}");
            ensure!(board.name == "microbit", fault);
            let is_built = matches!(choice.source, Some(Source::Elf(_)));
            ensure!(!is_built, "{fault}: build it with the feature `no-loader` of {library}");
            eprintln!("{fault}.");
            firmware = Self::read(board, &package, package.build(board, false)?)?;
        }
        if firmware.loader.is_none() {
            eprintln!("It has no loader, so it cannot be updated over the air.");
        }
        fs::create_dir_all(root().join(BUILDS))?;
        skosh_host::durable::write(kept_elf(&firmware.build), &firmware.elf)?;
        Ok(firmware)
    }

    fn read(
        board: &Board,
        Package { name, version, .. }: &Package,
        bytes: Vec<u8>,
    ) -> Result<Self> {
        let elf = Elf::parse(board, &bytes)?;
        let (start, mut program) = elf::join(board, &elf.pieces()?)?;
        let build = format!("{:.8}", sha256(&mut &program[..])?);
        // A firmware of the first release has no place for this.
        if let Ok(place) = elf.symbol("SKOSH_STAMP") {
            let stamp = Value::from_iter([name, version, &build].map(String::as_str)).encode();
            ensure!(stamp.len() <= place.len(), "its name and version are too long");
            program[(place.start - start) as usize..][..stamp.len()].copy_from_slice(&stamp);
        }
        let stack = elf.symbol("__euninit")?.start..elf.symbol("_stack_start")?.start;
        let static_ram = stack.start.saturating_sub(elf.symbol("__sdata")?.start) + NOTE;
        let loader = (start != board.flash.start).then(|| loader(board)).transpose()?;
        let (name, version) = (name.clone(), version.clone());
        Ok(Self { name, version, build, elf: bytes, program, loader, static_ram, stack })
    }
}

fn loader(board: &Board) -> Result<Vec<u8>> {
    let bytes = Package::own(&format!("skosh-{}-loader", board.name)).build(board, true)?;
    Ok(elf::join(board, &Elf::parse(board, &bytes)?.pieces()?)?.1)
}

/// Where the ELF file of a build is kept, for `cargo xtask line`.
pub fn kept_elf(build: &str) -> PathBuf {
    root().join(BUILDS).join(format!("{build}.elf"))
}

/// `cargo build` with the target and flags of a board's firmware.
pub fn cargo_build(cross: &Cross, board: &Board) -> Result<Command> {
    let mut cargo = cross.cargo(
        "build --release -Zjson-target-spec -Zbuild-std=core -Zbuild-std-features=optimize_for_size",
    )?;
    // On Arm a function that never returns otherwise saves no return address, which a panic looks
    // for. The tables themselves are not linked.
    let unwinding = if board.architecture == Architecture::Arm { "yes" } else { "no" };
    let flags = format!("{FLAGS} -Cforce-unwind-tables={unwinding}");
    cargo.env("RUSTFLAGS", flags).env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.arg("--target").arg(leaner(cross, board.target)?);
    Ok(cargo)
}

/// Where [`cargo_build`] leaves its programs.
pub fn output_dir(cross: &Cross, board: &Board) -> PathBuf {
    cross.build_dir().join(board.target).join("release")
}

/// Writes a copy of `target`'s specification that gives smaller code. It has no frame pointers,
/// which no flag can turn off and which take one register in eight on a Cortex-M0. On RISC-V it
/// uses short calls, unaligned loads and bit operations, which QEMU has.
fn leaner(cross: &Cross, target: &str) -> Result<PathBuf> {
    cross.edited_target(target, |spec| {
        let spec =
            spec.replace("\"+m,+a,+c", "\"+relax,+unaligned-scalar-mem,+zba,+zbb,+zbs,+m,+a,+c");
        Vec::from_iter(spec.lines().filter(|line| !line.contains("\"frame-pointer\""))).join("\n")
    })
}

#[cfg(test)]
mod tests {
    use super::released_as;

    #[test]
    fn a_released_elf_file_keeps_its_name_and_version() {
        let read = |stem| released_as(stem, "qemu-virt");
        assert_eq!(read("my-gate-1.2.0-rc-1-qemu-virt"), Some(("my-gate", "1.2.0-rc-1")));
        assert_eq!([read("my-gate"), read("my-gate-qemu-virt")], [None, None]);
    }
}

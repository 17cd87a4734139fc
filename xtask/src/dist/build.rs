//! Release builds for each target.
//!
//! The standard library is compiled with the program, also where Rust ships one: that leaves out
//! its backtrace printer and unwind tables, and gives one recipe for every target.

use std::fs;

use anyhow::{Context, Result, ensure};
use object::{
    Endianness,
    elf::FileHeader32,
    read::elf::{FileHeader, ProgramHeader},
};
use skosh_api::release;

use super::{VERSION, archive::Member, imports};
use crate::{
    shell::Execute,
    tools::{debian, rust::Cross, zig},
};

/// The minion's crates that are not built at level "z", which takes an eighth off a program. The
/// cipher, whose generics compile in the core, is three times as fast at level 3.
const MINION_LEVELS: &[(&str, &str)] = &[
    ("skosh-core", "3"),
    ("chacha20", "3"),
    ("poly1305", "3"),
    ("sha2", "'s'"),
    ("curve25519-dalek", "'s'"),
    ("miniz_oxide", "'s'"),
    ("lzma-rust2", "'s'"),
    ("libbz2-rs-sys", "'s'"),
];

/// Routers have the largest code, and no vectors to gain from level 3.
const ROUTER_LEVELS: &[(&str, &str)] =
    &[("skosh-core", "'s'"), ("chacha20", "'s'"), ("poly1305", "'s'")];

/// The features that the Linux minions leave out, to fit their limit. None was in a release.
const NOT_ON_LINUX: &[&str] = &["code-pages"];
/// Those that the MIPS minions leave out as well.
const NOT_ON_MIPS: &[&str] = &[
    "alternatives",
    "beacon",
    "beacons",
    "dnsutil",
    "git",
    "host",
    "hosts",
    "http",
    "ini",
    "iptables",
    "keyboard",
    "kmod",
    "locale",
    "mount",
    "pip",
    "rpm-repos",
    "shadow",
    "ssh",
    "ssh_auth",
    "ssh_known_hosts",
    "timezone",
    "virtualenv",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Minion,
    Master,
}

impl Product {
    pub fn name(self) -> &'static str {
        self.programs()[0]
    }

    pub(super) fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Minion => &["skosh-minion"],
            Self::Master => {
                &["skosh-master", "skosh", "skosh-cp", "skosh-key", "skosh-remote", "skosh-run"]
            }
        }
    }

    pub fn build(self, target: &str) -> Result<Vec<Member>> {
        if self == Self::Master || !target.contains("linux") {
            return self.build_with(target, &[]);
        }
        let manifest = include_str!("../../../agent/minion/Cargo.toml");
        let defaults = manifest.split("default = [").nth(1).and_then(|it| it.split(']').next());
        let defaults = defaults.context("the minion has no default features")?.split('"');
        let is_left_out = |feature: &&str| {
            NOT_ON_LINUX.contains(feature)
                || target.starts_with("mips") && NOT_ON_MIPS.contains(feature)
        };
        let kept = Vec::from_iter(defaults.skip(1).step_by(2).filter(|it| !is_left_out(it)));
        self.build_with(target, &["--no-default-features", "--features", &kept.join(",")])
    }

    /// Builds as for a release, with further arguments for cargo.
    pub(super) fn build_with(self, target: &str, arguments: &[&str]) -> Result<Vec<Member>> {
        let is_windows = target.contains("windows");
        let cross = Cross::in_folder("dist")?;
        let mut cargo = if is_windows {
            let processor = if target.starts_with("i686") { "i686" } else { "x86-64" };
            debian::require(&[&format!("gcc-mingw-w64-{processor}-win32")])?;
            cross.cargo("build")?
        } else {
            zig::build(&cross)?
        };
        cargo.args(["--locked", "--release", "--package", self.name()]);
        if is_windows {
            // Windows needs unwind tables only to throw through the program, or to list its stack.
            let without_tables = |spec: &str| {
                spec.replace("\"requires-uwtable\": true", "\"requires-uwtable\": false")
            };
            cargo.args(["-Zjson-target-spec", "--target"]);
            cargo.arg(cross.edited_target(target, without_tables)?);
        } else {
            cargo.args(["--target", target]);
        }
        cargo.arg("-Zbuild-std=std,panic_abort").args(arguments);
        if self == Self::Minion {
            cargo.arg("-Zbuild-std-features=optimize_for_size");
            cargo.arg("--config=profile.release.opt-level='z'");
            // Linking for size vectorises nothing, which would leave the cipher a byte at a time.
            cargo.args([
                "-Zprofile-rustflags",
                "--config=profile.release.package.skosh-core.rustflags=['-Cpasses=loop-vectorize']",
            ]);
            let levels = if is_for_routers(target) { ROUTER_LEVELS } else { MINION_LEVELS };
            for (package, level) in levels {
                // Cargo forgets `strip` for a package that has settings of its own.
                for setting in [&format!("opt-level={level}"), "strip=true"] {
                    cargo.arg(format!("--config=profile.release.package.{package}.{setting}"));
                }
            }
        } else {
            cargo.args(["-Zbuild-std-features=", "--config=profile.release.opt-level=3"]);
        }
        // No path or time of the build may reach the program.
        cargo.args(["-Ztrim-paths", "--config", "profile.release.trim-paths=\"all\""]);
        cargo.env("SOURCE_DATE_EPOCH", super::archive::EPOCH.to_string());
        cargo.env("RUSTFLAGS", flags(self, target)).env_remove("CARGO_ENCODED_RUSTFLAGS").run()?;

        let read = |program: &&str| {
            let name = format!("{program}{}", if is_windows { ".exe" } else { "" });
            let path = cross.build_dir().join(target).join("release").join(&name);
            let mut bytes = fs::read(&path).with_context(|| path.display().to_string())?;
            if is_windows {
                imports::check(&path, target)?;
            } else if is_for_routers(target) {
                keep_only_segments(&mut bytes).context("the program is not a 32-bit ELF file")?;
            }
            let has_build_info = release::build_info_of(&bytes) == Some((VERSION, target));
            ensure!(
                has_build_info || self == Self::Master,
                "{name} lacks the stamp that updates need"
            );
            Ok(Member { name, bytes, mode: 0o755 })
        };
        self.programs().iter().map(read).collect()
    }
}

fn flags(product: Product, target: &str) -> String {
    let mut flags = vec!["-Cforce-unwind-tables=no"];
    if product == Product::Minion {
        // Level "z" turns this inlining off, though for tiny functions it makes the program smaller.
        flags.push("-Zinline-mir=yes -Zinline-mir-threshold=30 -Zinline-mir-hint-threshold=50");
        // Only a library's panic would print a derived `Debug`.
        flags.push("-Zfmt-debug=shallow");
        // Unrolled hashes take 25 to 55 kB, and a processor with instructions for them uses those.
        flags.push("--cfg sha2_backend_soft=\"compact\"");
        // Even at level "z", LLVM moves instructions about for speed, and the registers that this
        // takes must be saved and restored.
        flags.push("-Cllvm-args=-disable-machine-licm -Cllvm-args=-disable-machine-sink");
        flags.push("-Cllvm-args=-enable-shrink-wrap=false -Cllvm-args=-split-spill-mode=size");
        // A longer copy is a loop or a call, where it would be a load and a store for each word.
        flags.push("-Cllvm-args=-max-store-memcpy=2");
    }
    if product == Product::Minion && target.starts_with("x86_64") {
        // This shares repeated runs of instructions, which on ARM is done unasked.
        flags.push("-Cllvm-args=-enable-machine-outliner -Cllvm-args=-machine-outliner-reruns=2");
        // A run that finds its variables by the stack pointer cannot be shared.
        flags.push("-Cforce-frame-pointers=yes");
    }
    if product == Product::Minion && (target.starts_with("x86_64") || target.starts_with("mips")) {
        // A few comparisons are shorter than a jump table.
        flags.push("-Cllvm-args=-min-jump-table-entries=12");
    }
    if is_for_routers(target) || target == "x86_64-apple-darwin" {
        // The file and line of each possible panic take 50 kB or more. Its message is still logged.
        flags.push("-Zlocation-detail=none");
    }
    if target.contains("windows") {
        flags.push("-Clink-arg=-Wl,--no-insert-timestamp");
    }
    if target.contains("musl") {
        flags.push("-Clink-self-contained=no -Ctarget-feature=+crt-static");
        // The linker gives the program a fixed address, so code that could move would only be longer.
        flags.push("-Crelocation-model=static");
    }
    if target.starts_with("mips-") {
        // rustix pads a 64-bit time on the wrong side for a big-endian processor, and timers hang.
        // This has it convert to the 32-bit time of musl's older calls.
        flags.push("--cfg fix_y2038");
    } else if target.contains("musl") && !target.contains("64") {
        // Zig's musl has a 64-bit time. Without this the build succeeds, and then timers hang.
        flags.push("--cfg libc_unstable_musl_v1_2");
    }
    flags.join(" ")
}

/// MIPS and ARMv5, whose instructions all take four bytes.
fn is_for_routers(target: &str) -> bool {
    target.starts_with("mips") || target.starts_with("armv5")
}

/// Cuts off what is never loaded, as OpenWrt does. On MIPS that is 100 KB of tables for debuggers.
fn keep_only_segments(elf: &mut Vec<u8>) -> Option<()> {
    let header = FileHeader32::<Endianness>::parse(&elf[..]).ok()?;
    let order = header.endian().ok()?;
    let segments = header.program_headers(order, &elf[..]).ok()?;
    let end = segments.iter().map(|it| it.p_offset(order) + it.p_filesz(order)).max()?;
    elf.truncate(end as usize);
    // These fields hold the section table's offset, its length and the index of its names.
    elf.get_mut(32..36)?.fill(0);
    elf.get_mut(48..52)?.fill(0);
    Some(())
}

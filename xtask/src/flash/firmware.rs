//! Building a board's program, and reading what its ELF file says.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use object::{
    LittleEndian, Object, ObjectSymbol,
    elf::PT_LOAD,
    read::elf::{ElfFile32, ProgramHeader},
};

use super::board::Board;
use crate::{
    shell::{Execute, command},
    tools::rust::Cross,
};

pub const MANIFEST: &str = "--manifest-path boards/Cargo.toml";

/// SHA-256 as a loop is 9 KB smaller than unrolled. `Debug` output is only ever reached from a
/// panic, so it is left out, and so are the source locations of panics. The linker merges identical
/// functions.
const FLAGS: &str = "--cfg=sha2_backend_soft=\"compact\" -Zfmt-debug=none -Zlocation-detail=none \
    -Clink-arg=--icf=all";

pub struct Firmware {
    /// The image, from the start of flash.
    pub program: Vec<u8>,
    pub static_ram: u32,
    /// The RAM that the statics leave. The stack grows down from its end.
    pub stack: Range<u32>,
}

impl Firmware {
    pub fn build(board: &Board, example: Option<&str>) -> Result<Self> {
        let cross = Cross::new()?;
        let mut cargo = cargo_build(&cross, board)?;
        cargo.args(format!("{MANIFEST} --locked --package skosh-{}", board.name).split(' '));
        cargo.args(example.iter().flat_map(|name| ["--example", name]));
        cargo.run().context("the firmware did not build, so nothing was written")?;
        let file =
            example.map_or(format!("skosh-{}", board.name), |name| format!("examples/{name}"));
        Self::read(board, &output_dir(&cross, board).join(file))
    }

    pub fn read(board: &Board, path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(board, &bytes).with_context(|| format!("{} will not do", path.display()))
    }

    fn parse(board: &Board, bytes: &[u8]) -> Result<Self> {
        let elf = ElfFile32::<LittleEndian>::parse(bytes).context("it is not a 32-bit ELF file")?;
        let mut pieces = Vec::new();
        for segment in elf.elf_program_headers() {
            let data = segment.data(LittleEndian, bytes).ok().context("it is cut short")?;
            if segment.p_type(LittleEndian) == PT_LOAD && !data.is_empty() {
                pieces.push((segment.p_paddr(LittleEndian), data));
            }
        }
        let start = pieces.iter().map(|&(address, _)| address).min();
        ensure!(
            elf.architecture() == board.architecture && start == Some(board.flash.start),
            "it was built for another board than {}",
            board.name
        );
        let symbol = |name| {
            let symbol = elf.symbol_by_name(name).with_context(|| format!("it lacks {name}"))?;
            anyhow::Ok(symbol.address() as u32)
        };
        let stack = symbol("__euninit")?..symbol("_stack_start")?;
        let static_ram = stack.start.saturating_sub(symbol("__sdata")?);
        Ok(Self { program: join(board, &pieces)?, static_ram, stack })
    }
}

/// `cargo build` with the target and flags of a board's firmware.
pub fn cargo_build(cross: &Cross, board: &Board) -> Result<Command> {
    let mut cargo = cross.cargo(
        "build --release -Zjson-target-spec -Zbuild-std=core -Zbuild-std-features=optimize_for_size",
    )?;
    cargo.env("RUSTFLAGS", FLAGS).env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.arg("--target").arg(leaner(cross, board.target)?);
    Ok(cargo)
}

/// Where [`cargo_build`] leaves its programs.
pub fn output_dir(cross: &Cross, board: &Board) -> PathBuf {
    cross.build_dir().join(board.target).join("release")
}

/// Joins the pieces into one image, unless that would reach into Skosh's data.
fn join(board: &Board, pieces: &[(u32, &[u8])]) -> Result<Vec<u8>> {
    let place = |&(address, data): &(u32, &[u8])| {
        let start = (address - board.flash.start) as usize;
        start..start + data.len()
    };
    let len = pieces.iter().map(|piece| place(piece).end).max().unwrap_or(0);
    let room = (board.unit_address(0) - board.flash.start) as usize;
    ensure!(len <= room, "the image is too large: {len} bytes, where {} takes {room}", board.name);
    let mut program = vec![0xFF; len];
    pieces.iter().for_each(|piece| program[place(piece)].copy_from_slice(piece.1));
    Ok(program)
}

/// Writes a copy of `target`'s specification that gives smaller code. It has no frame pointers,
/// which no flag can turn off and which take one register in eight on a Cortex-M0. On RISC-V it
/// uses short calls, unaligned loads and bit operations, which QEMU has.
fn leaner(cross: &Cross, target: &str) -> Result<PathBuf> {
    let words = ["-Zunstable-options", "--print", "target-spec-json", "--target", target];
    let spec = command("rustc").env("RUSTC_BOOTSTRAP", "1").args(words).read()?;
    let spec = spec.replace("\"+m,+a,+c", "\"+relax,+unaligned-scalar-mem,+zba,+zbb,+zbs,+m,+a,+c");
    let lines: Vec<_> = spec.lines().filter(|line| !line.contains("\"frame-pointer\"")).collect();
    let path = cross.build_dir().join(format!("{target}.json"));
    if fs::read_to_string(&path).ok() != Some(lines.join("\n")) {
        fs::write(&path, lines.join("\n"))?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_may_end_where_the_data_begins_and_no_later() {
        let board = Board::named("microbit").unwrap();
        let last = board.unit_address(0) - 1;
        let program = join(board, &[(0, &[1, 2]), (last, &[3])]).unwrap();
        assert_eq!((&program[..3], program.last()), (&[1, 2, 0xFF][..], Some(&3)));
        let error = join(board, &[(0, &[1]), (last, &[3, 4])]).unwrap_err().to_string();
        assert_eq!(error, "the image is too large: 196609 bytes, where microbit takes 196608");
    }
}

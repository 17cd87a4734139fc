//! Releases for a master's `update_dir`, made from a program that exists.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use skosh_api::release;

use crate::fleet::{Master, program};

/// Replaces every `from` by `to`, which is as long.
fn patch(program: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut patched = program.to_vec();
    for start in (0..program.len()).filter(|&start| program[start] == from[0]) {
        if program[start..].starts_with(from) {
            patched[start..][..from.len()].copy_from_slice(to);
        }
    }
    assert!(patched != program, "the program does not hold {from:?}");
    patched
}

/// This version with every digit changed: 9 gives a later one, and 0 an earlier.
pub fn version(digit: char) -> String {
    let change = |c: char| if c.is_ascii_digit() { digit } else { c };
    env!("CARGO_PKG_VERSION").chars().map(change).collect()
}

/// The same program, which takes itself for [`version`].
pub fn restamp(program: &[u8], digit: char) -> Vec<u8> {
    let stamp = |version: &str| format!("\0skosh-build\0{version}\0").into_bytes();
    let (own, _) = release::build_info_of(program).unwrap();
    patch(program, &stamp(own), &stamp(&version(digit)))
}

/// The program without its debug tables, which are three quarters of it and would slow a download.
pub fn stripped(program: &Path) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    let stripped = dir.path().join("stripped");
    let done = Command::new("strip").arg("-o").arg(&stripped).arg(program).status();
    fs::read(if done.is_ok_and(|status| status.success()) { &stripped } else { program }).unwrap()
}

/// The same program with another name for its cipher, so that every handshake fails.
pub fn unable_to_connect(program: &[u8]) -> Vec<u8> {
    patch(program, b"ChaChaPoly", b"ChaChaCha!")
}

/// `start`, and then the stamp of a later version for the target of `program`.
pub fn impostor(start: &str, program: &[u8]) -> Vec<u8> {
    let (_, target) = release::build_info_of(program).unwrap();
    format!("{start}\n\0skosh-build\0{}\0{target}\0", version('9')).into()
}

/// Makes `program` the master's only release, under the name that its stamp gives.
pub fn publish(master: &Master, program: &[u8]) -> PathBuf {
    let (version, target) = release::build_info_of(program).unwrap();
    publish_as(master, program, version, target)
}

pub fn publish_as(master: &Master, program: &[u8], version: &str, target: &str) -> PathBuf {
    let folder = format!("skosh-minion-{version}-{target}");
    let (ending, archive) = if target.contains("windows") {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        zip.start_file(
            format!("{folder}/skosh-minion.exe"),
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
        zip.write_all(program).unwrap();
        ("zip", zip.finish().unwrap().into_inner())
    } else {
        let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        let (mut tar, mut header) = (tar::Builder::new(gzip), tar::Header::new_ustar());
        header.set_size(program.len() as u64);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        tar.append_data(&mut header, format!("{folder}/skosh-minion"), program).unwrap();
        ("tar.gz", tar.into_inner().unwrap().finish().unwrap())
    };
    let (dir, name) = (master.path("srv/skosh/dist"), format!("{folder}.{ending}"));
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join(&name), &archive).unwrap();
    let sum = release::sha256(&mut &archive[..]).unwrap();
    fs::write(dir.join("SHA256SUMS"), format!("{sum}  {name}\n")).unwrap();
    dir.join(name)
}

/// The result of `agent.update` on one minion.
#[track_caller]
pub fn update(master: &Master, id: &str, arguments: &[&str]) -> Value {
    master.outcome(&master.start_job(&[&[id, "agent.update"], arguments].concat()), id)
}

/// Checks that `result` tells of an update that was undone because of `why`, and that it was.
#[track_caller]
pub fn assert_undone(master: &Master, id: &str, result: &Value, why: &str) {
    let comment = result["comment"].as_str().unwrap_or_default();
    assert!(comment.contains("was undone") && comment.contains(why), "{result}");
    assert_eq!((&result["result"], &result["new"]), (&false.into(), &result["old"]));
    assert_eq!(master.job(&[id, "test.version"])[id], result["old"]);
}

/// Packs `minion`, and today's master too if asked, into the folder `out`.
pub fn packages(minion: &[u8], with_master: bool, out: &Path) {
    let programs = tempfile::tempdir().unwrap();
    let ending = if minion.starts_with(b"MZ") { ".exe" } else { "" };
    fs::write(programs.path().join(format!("skosh-minion{ending}")), minion).unwrap();
    let names = ["skosh-master", "skosh", "skosh-cp", "skosh-key", "skosh-remote", "skosh-run"];
    for name in names.into_iter().filter(|_| with_master) {
        fs::write(programs.path().join(name), stripped(&program(name))).unwrap();
    }
    // No limit is set on the wait, since the first run may install tools.
    let mut xtask = Command::new(program("xtask"));
    let done = xtask.arg("package").args([programs.path(), out]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

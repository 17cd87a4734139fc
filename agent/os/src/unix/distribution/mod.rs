//! Which Linux this is, by the names that Salt gives, quirks included: state trees branch on them.

use std::io;

use skosh_data::{os_family, value::Map};

use super::{decode_output, facts};

#[cfg(test)]
mod tests;

/// The most that is read of a release file.
const MAX_RELEASE_SIZE: u64 = 16 * 1024;

/// The `os` grain, by how the name starts once it is lower case and has no "Linux" and no spaces.
/// Any other system goes by its name without the "Linux".
const NAMES: &str = "redhatente=RedHat,oracleserv=OEL,amazonami=Amazon,almalinux=AlmaLinux,\
    cloudlinux=CloudLinux,scientific=ScientificLinux,alibabaclo=Alinux,sles=SUSE,linuxmint=Mint,\
    pop!_os=Pop,manjaro=Manjaro,archarm=Arch ARM,gentoobase=Gentoo";

/// Reads at most so many bytes of a file.
type Read<'a> = &'a dyn Fn(&str, u64) -> io::Result<Vec<u8>>;

pub(super) fn describe(grains: &mut Map, machine: &str, read: Read<'_>) -> io::Result<()> {
    let text = |path| read(path, MAX_RELEASE_SIZE).map(|bytes| decode_output(&bytes));
    // A system too bare to name itself can still be targeted.
    grains.insert("os", "Linux");
    grains.insert("os_family", "Linux");
    grains.insert("osarch", machine);
    let file = text("/etc/os-release").or_else(|e| text("/usr/lib/os-release").map_err(|_| e))?;
    let lsb = text("/etc/lsb-release").unwrap_or_default();
    // As in Salt, an `lsb-release` that names the system overrides `os-release` on its release.
    let field = |name: &str, lsb_name: &str| match value(&lsb, "DISTRIB_ID") {
        Some(_) => value(&lsb, lsb_name).or_else(|| value(&file, name)),
        None => value(&file, name),
    };

    let mut full_name = value(&file, "NAME").unwrap_or_else(|| "Linux".into());
    let mut os = short_name(&full_name);
    let mut release = field("VERSION_ID", "DISTRIB_RELEASE").unwrap_or_default();
    let codename = field("VERSION_CODENAME", "DISTRIB_CODENAME");
    let mut codename = codename.or_else(|| value(&file, "PRETTY_NAME")).unwrap_or_default();

    let lsb_id = value(&lsb, "DISTRIB_ID").unwrap_or_else(|| full_name.clone());
    let lsb_codename = codename.clone();

    if value(&file, "CPE_NAME").is_some_and(|cpe| cpe.contains("suse:")) {
        os = "SUSE".into();
        if full_name == "openSUSE Leap" {
            full_name = "Leap".into();
        }
    }
    if codename.starts_with("CentOS Linux") {
        // Only this file has the minor release.
        let line = text("/etc/centos-release").unwrap_or_default();
        let number = line.split(' ').find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        release = number.map_or(release, |number| number.trim().into());
    }
    if matches!(os.as_str(), "RedHat" | "Rocky" | "AlmaLinux") {
        let bracketed = codename.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
        codename = bracketed.map_or(codename.as_str(), |(inside, _)| inside).into();
    }
    if release.is_empty() && os == "Debian" {
        release = text("/etc/debian_version").unwrap_or_default().trim().into();
    }

    let lsb_grains = [
        ("lsb_distrib_id", lsb_id),
        ("lsb_distrib_release", release.clone()),
        ("lsb_distrib_codename", lsb_codename),
        ("lsb_distrib_description", value(&lsb, "DISTRIB_DESCRIPTION").unwrap_or_default()),
    ];
    for (name, text) in lsb_grains.into_iter().filter(|(_, text)| !text.is_empty()) {
        grains.insert(name, text);
    }

    let family = os_family::of(&os);
    if family == "Debian" {
        let header = read("/usr/bin/dpkg", 64).unwrap_or_default();
        grains.insert("osarch", debian_architecture(&header).unwrap_or(machine));
    }
    let major = release.split('.').next().unwrap_or_default();
    let finger = match os.as_str() {
        "Debian" | "Raspbian" | "AlmaLinux" => format!("{os}-{major}"),
        "Ubuntu" | "Pop" | "NixOS" => format!("{full_name}-{release}"),
        _ => format!("{full_name}-{major}"),
    };
    facts::insert_release(grains, &release, &finger);
    grains.insert("os_family", family);
    grains.insert("os", os);
    grains.insert("osfullname", full_name);
    grains.insert("oscodename", codename);
    Ok(())
}

/// The value that a file of shell assignments last gives to `name`.
fn value(file: &str, name: &str) -> Option<String> {
    let lines = file.trim_start_matches('\u{feff}').lines();
    let text = lines.rev().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='))?;
    Some(crate::words::split(text).map_or_else(|_| text.into(), |words| words.join(" ")))
}

fn short_name(full_name: &str) -> String {
    let name = full_name.replace(" GNU/Linux", "").replace(" Linux", "");
    let key: String = name.to_ascii_lowercase().chars().filter(|&c| c != ' ').collect();
    let mut known = NAMES.split(',').filter_map(|pair| pair.split_once('='));
    // Salt compares the first ten letters.
    let known = known.find(|(start, _)| key.get(..10).unwrap_or(&key) == *start);
    known.map_or(name, |(_, os)| os.into())
}

/// What `dpkg --print-architecture` would say, from that program's own ELF header. The kernel cannot
/// tell: many a Raspberry Pi runs a 32-bit system on a 64-bit one.
fn debian_architecture(header: &[u8]) -> Option<&'static str> {
    const HARD_FLOAT: u8 = 0x04;
    let [0x7f, b'E', b'L', b'F', class, order, ..] = *header else { return None };
    let (wide, little) = (class == 2, order == 1);
    let machine = header.get(if little { 18 } else { 19 })?;
    Some(match (machine, wide, little) {
        (3, ..) => "i386",
        (8, false, false) => "mips",
        (8, false, true) => "mipsel",
        (8, true, true) => "mips64el",
        (21, true, true) => "ppc64el",
        (22, true, _) => "s390x",
        (40, ..) if header.get(37)? & HARD_FLOAT != 0 => "armhf",
        (40, ..) => "armel",
        (62, true, _) => "amd64",
        (183, ..) => "arm64",
        (243, true, _) => "riscv64",
        _ => return None,
    })
}

//! One setting, in the kernel and in the file that a boot reads.

use std::path::{Path, PathBuf};

use crate::system::{
    Error, files,
    files::{At, Attributes},
};

const HEADING: &[u8] = b"#\n# Kernel sysctl configuration\n#\n";

fn is_same(a: &str, b: &str) -> bool {
    a.split_whitespace().eq(b.split_whitespace())
}

/// The kernel's file for a setting.
pub(super) fn live_path(name: &str) -> Result<PathBuf, Error> {
    // In a dotted name, a slash stands for a dot inside one part, such as an interface's name.
    let swap = |letter| match letter {
        '.' => '/',
        '/' => '.',
        other => other,
    };
    let is_dotted = name.find(['.', '/']).is_some_and(|at| name[at..].starts_with('.'));
    let relative = if is_dotted { name.chars().map(swap).collect() } else { name.to_owned() };
    files::below("/proc/sys".as_ref(), &relative)
}

pub(super) fn default_config() -> &'static str {
    let has_systemd = Path::new("/run/systemd/system").is_dir();
    if has_systemd { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }
}

/// The lines of a settings file. They stay bytes, since a comment may be in any encoding.
fn lines(config: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let lines = config.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}

/// The value in a line, if it sets `name`.
fn value_in<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let (key, value) = str::from_utf8(line).ok()?.split_once('=')?;
    (key.trim() == name).then_some(value)
}

/// The value that a boot would set, which is that of the last line for it.
fn saved_value<'a>(config: &'a [u8], name: &str) -> Option<&'a str> {
    lines(config).rev().find_map(|line| value_in(line, name))
}

fn with_setting(config: &[u8], name: &str, value: &str) -> Vec<u8> {
    let entry = format!("{name} = {value}");
    let is_outdated = |line| value_in(line, name).is_some_and(|old| !is_same(old, value));
    let kept = lines(config).map(|line| if is_outdated(line) { entry.as_bytes() } else { line });
    let added = saved_value(config, name).is_none().then_some(entry.as_bytes());
    kept.chain(added).flat_map(|line| line.iter().chain(b"\n")).copied().collect()
}

pub(super) fn assign(name: &str, value: &str) -> Result<(), Error> {
    let live = live_path(name)?;
    let written = std::fs::write(&live, format!("{value}\n")).at(&live);
    written.map_err(|problem| format!("Failed to set {name} to {value}: {problem}").into())
}

/// A value that is wanted, and how the machine stood to it when it was read.
pub(super) struct Setting<'a> {
    name: &'a str,
    value: &'a str,
    path: PathBuf,
    config: Vec<u8>,
    pub is_live: bool,
}

impl<'a> Setting<'a> {
    pub(super) fn read(name: &'a str, value: &'a str, config: Option<&str>) -> Result<Self, Error> {
        if [name, value].iter().any(|text| text.contains(['\n', '\r'])) {
            return Err(format!("The name and the value of {name} must each be one line").into());
        }
        let (live, path) = (live_path(name)?, files::absolute(config.unwrap_or(default_config()))?);
        let config = if path.exists() { files::read(&path)? } else { HEADING.into() };
        let is_live = std::fs::read_to_string(&live).is_ok_and(|now| is_same(&now, value));
        Ok(Self { name, value, path, config, is_live })
    }

    pub(super) fn saved(&self) -> Option<&str> {
        saved_value(&self.config, self.name)
    }

    pub(super) fn is_saved(&self) -> bool {
        self.saved().is_some_and(|saved| is_same(saved, self.value))
    }

    /// The kernel is written first, so that a value that it refuses is not saved for the next boot.
    pub(super) fn persist(&self) -> Result<(), Error> {
        if !self.is_live {
            assign(self.name, self.value)?;
        }
        if !self.is_saved() {
            files::make_folders(files::parent(&self.path), &Attributes::default())?;
            files::write(&self.path, &with_setting(&self.config, self.name, self.value))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_counts_and_only_lines_with_another_value_are_replaced() {
        let config = b"# caf\xe9\n#a.b=0\na.b=1\t2\n a.b = 3\nc=4";
        assert_eq!(saved_value(config, "a.b"), Some(" 3"));
        let edited = with_setting(config, "a.b", "1 2");
        assert_eq!(edited, b"# caf\xe9\n#a.b=0\na.b=1\t2\na.b = 1 2\nc=4\n");
        assert!(with_setting(config, "d", "5").ends_with(b"\nc=4\nd = 5\n"));
    }
}

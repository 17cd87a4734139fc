//! The grains that Linux tells through small files in `/sys`, `/proc`, `/run` and `/etc`.
//!
//! As in Salt, a grain whose file is missing or cannot be read is left out without a word: most
//! machines lack some of them.

mod hardware;
mod init;
mod network;
#[cfg(test)]
mod tests;
mod virtualization;

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use skosh_data::value::Map;

use super::decode_output;

/// The most that is read of any one file here. `/proc/cpuinfo` takes 3 KiB a processor.
const MAX_FACT_FILE_SIZE: u64 = 4 * 1024 * 1024;

/// The folder that stands for `/`, which a test can lay out as any machine.
#[derive(Clone, Copy)]
struct Root<'a>(&'a Path);

impl Root<'_> {
    fn of_this_machine() -> Self {
        Self(Path::new("/"))
    }

    fn path(self, absolute: &str) -> PathBuf {
        self.0.join(absolute.trim_start_matches('/'))
    }

    fn has(self, path: &str) -> bool {
        self.path(path).exists()
    }

    fn bytes(self, path: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(self.path(path)).ok()?.take(MAX_FACT_FILE_SIZE).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// The file's text, without the spaces and zero bytes around it.
    fn text(self, path: &str) -> Option<String> {
        let text = decode_output(&self.bytes(path)?);
        Some(text.trim_matches(|c: char| c.is_whitespace() || c == '\0').into())
    }

    /// The names in a folder, sorted.
    fn names(self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|it| it.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Where a system's own program of this name is.
    fn program(self, name: &str) -> Option<PathBuf> {
        let folders = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];
        folders.iter().map(|folder| self.path(folder).join(name)).find(|path| path.is_file())
    }
}

/// What the machine is, and whether it is a real one.
pub fn hardware(grains: &mut Map) -> io::Result<()> {
    hardware::describe(grains, Root::of_this_machine());
    virtualization::describe(grains, Root::of_this_machine());
    Ok(())
}

/// How the system was started.
pub fn init(grains: &mut Map) -> io::Result<()> {
    init::describe(grains, Root::of_this_machine())
}

/// The name servers and the default routes.
pub fn network(grains: &mut Map) -> io::Result<()> {
    network::describe(grains, Root::of_this_machine());
    Ok(())
}

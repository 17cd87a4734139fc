//! What the tests of several modules share.

use skosh_host::settings::MinionSettings;
pub(crate) use skosh_os::testing::{PATIENCE, eventually, until};
use tempfile::TempDir;

/// The settings that `yaml` gives, with every path inside a fresh folder.
pub(crate) fn settings(yaml: &str) -> (TempDir, MinionSettings) {
    let dir = tempfile::tempdir().unwrap();
    let text = format!("root_dir: '{}'\n{yaml}", dir.path().display());
    std::fs::write(dir.path().join("minion"), text).unwrap();
    let settings = MinionSettings::load(dir.path()).unwrap().settings;
    (dir, settings)
}

/// Checks that a file of the project has `made` after `mark`. With `SKOSH_UPDATE_DOCS` it rewrites
/// the file instead.
pub(crate) fn keep_current(file: &str, mark: &str, made: &str) {
    let path = format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let (prose, written) = page.split_once(mark).unwrap();
    if std::env::var_os("SKOSH_UPDATE_DOCS").is_some() {
        std::fs::write(path, [prose, mark, made].concat()).unwrap();
    } else {
        assert!(written == made, "{file} is out of date. {mark}");
    }
}

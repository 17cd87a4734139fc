//! The versions that packages' files hold.
//!
//! To learn one, the file must be fetched. So that an unchanged run fetches nothing, the file
//! `package-notes` in the state folder remembers it for each package:
//!
//! ```text
//! 1                                   the version of this format
//! NAME <tab> SHA-256 <tab> VERSION    a line for each package, the latest last
//! ```

use std::path::PathBuf;

use super::{Manager, PackageFile};
use crate::{
    job::JobContext,
    system::{Result, files},
};

/// The most packages whose files are remembered.
const MAX_NOTES: usize = 1000;
const NOTES_FORMAT: &str = "1";

impl PackageFile {
    /// The version of the package `name` that this file holds. If the manager cannot read files,
    /// that is known only after the file has been installed once.
    pub(crate) fn version(
        &self,
        job: &JobContext,
        manager: &dyn Manager,
        name: &str,
    ) -> Result<Option<String>> {
        if let Some(version) = noted(&read_notes(job), name, &self.hash(job)?) {
            return Ok(Some(version.into()));
        }
        let Some(query) = manager.file_query() else { return Ok(None) };
        let version = job.tool(&[query, &[&self.path(job)?]].concat())?.trim().to_owned();
        self.note(job, name, &version)?;
        Ok(Some(version))
    }

    pub(crate) fn note(&self, job: &JobContext, name: &str, version: &str) -> Result<()> {
        let notes = with_note(&read_notes(job), name, &self.hash(job)?, version);
        if let Err(error) = notes_path(job).and_then(|path| files::write(&path, notes.as_bytes())) {
            log::warn!("the file of the package {name} will be fetched again: {error}");
        }
        Ok(())
    }

    fn hash(&self, job: &JobContext) -> Result<String> {
        self.content.sha256(job).map(hex::encode)
    }
}

fn notes_path(job: &JobContext) -> Result<PathBuf> {
    Ok(job.state_dir()?.join("package-notes"))
}

/// Notes that cannot be read count as none.
fn read_notes(job: &JobContext) -> String {
    let bytes = notes_path(job).and_then(|path| files::read(&path)).unwrap_or_default();
    String::from_utf8(bytes).unwrap_or_default()
}

fn entries(notes: &str) -> impl Iterator<Item = &str> {
    let mut lines = notes.lines();
    let is_known = lines.next() == Some(NOTES_FORMAT);
    lines.filter(move |_| is_known)
}

fn noted<'a>(notes: &'a str, name: &str, hash: &str) -> Option<&'a str> {
    let key = format!("{name}\t{hash}\t");
    entries(notes).find_map(|line| line.strip_prefix(&key))
}

fn with_note(notes: &str, name: &str, hash: &str, version: &str) -> String {
    let others: Vec<_> =
        entries(notes).filter(|line| line.split('\t').next() != Some(name)).collect();
    let kept = &others[others.len().saturating_sub(MAX_NOTES - 1)..];
    [&[NOTES_FORMAT], kept, &[&format!("{name}\t{hash}\t{version}\n")]].concat().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_opens_and_another_format_counts_as_no_notes() {
        let sample = include_str!("../../../samples/package-notes-v1.txt");
        assert_eq!(with_note("", "Till App", "ab12", "1:2.0-1"), sample);
        assert_eq!(noted(sample, "Till App", "ab12"), Some("1:2.0-1"));
        assert_eq!(noted(sample, "Till App", "cd34"), None);
        assert_eq!(noted(&sample.replacen('1', "2", 1), "Till App", "ab12"), None);
    }

    #[test]
    fn a_package_has_one_note_and_the_oldest_is_evicted_at_the_bound() {
        let add = |notes: String, index: usize| with_note(&notes, &index.to_string(), "ab", "1");
        let full = with_note(&(0..MAX_NOTES).fold(String::new(), add), "0", "cd", "2");
        assert_eq!([noted(&full, "0", "ab"), noted(&full, "1", "ab")], [None, Some("1")]);
        let over = add(full, MAX_NOTES);
        assert_eq!([noted(&over, "0", "cd"), noted(&over, "1", "ab")], [Some("2"), None]);
        assert_eq!(entries(&over).count(), MAX_NOTES);
    }
}

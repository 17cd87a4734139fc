//! Files that are not finished, and files that are needed only for a while.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use skosh_os::files as os;

use super::{At, Attributes, hash};
use crate::system::Result;

/// A temporary file beside its target, which holds the target's next contents. It is removed if it
/// is dropped without a commit.
pub(crate) struct Draft {
    pub file: File,
    place: PathBuf,
    cleanup: RemoveOnDrop,
}

/// Removes its path when dropped. An empty path disarms it.
struct RemoveOnDrop(PathBuf);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        if !self.0.as_os_str().is_empty() {
            drop(super::remove(&self.0));
        }
    }
}

impl Draft {
    /// Opens the draft for `place`, with whatever an interrupted download left in it.
    pub(super) fn resume(place: &Path) -> Result<Self> {
        // The name is fixed, so that crashes cannot pile up drafts, and hidden, so that programs
        // which read a whole folder of settings pass over it.
        let name = place.file_name().unwrap_or_default().as_encoded_bytes();
        let tag = hex::encode(&hash::sha256(name)[..8]);
        let path = super::parent(place).join(format!(".skosh-{tag}.part"));
        Ok(Self {
            file: os::open_draft(&path).at(place)?,
            place: place.into(),
            cleanup: RemoveOnDrop(path),
        })
    }

    pub(crate) fn holding(place: &Path, bytes: &[u8]) -> Result<Self> {
        let mut draft = Self::resume(place)?;
        draft.file.set_len(0).and_then(|()| draft.file.write_all(bytes)).at(place)?;
        Ok(draft)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.cleanup.0
    }

    /// Leaves the draft on disk, so that a later job can resume it.
    pub(super) fn keep(mut self) {
        self.cleanup.0.clear();
    }

    /// Renames the draft over its target. An attribute that is not given stays as the old file had
    /// it.
    pub(crate) fn commit(self, attributes: &Attributes) -> Result<()> {
        let Self { file, place, mut cleanup } = self;
        let old = place.symlink_metadata().ok().filter(fs::Metadata::is_file);
        let (uid, gid) = old.as_ref().map(os::owner).unzip();
        let mode = attributes.mode.or(old.as_ref().map(os::mode)).unwrap_or_else(os::default_mode);
        os::set_attributes(&file, &place, attributes.uid.or(uid), attributes.gid.or(gid), mode)
            .at(&place)?;
        file.sync_all().and_then(|()| os::install(file, &cleanup.0, &place)).at(&place)?;
        cleanup.0.clear();
        Ok(())
    }
}

/// A new folder that only the agent can list, removed with all in it when dropped.
pub(crate) struct Scratch(RemoveOnDrop);

impl Scratch {
    /// Makes it in the system's temporary folder, unless another is given.
    pub(crate) fn new(inside: Option<&Path>) -> Result<Self> {
        let mut tag = [0; 8];
        getrandom::fill(&mut tag).map_err(|error| format!("No random numbers: {error}"))?;
        let inside = inside.map_or_else(std::env::temp_dir, Into::into);
        let path = inside.join(format!(".skosh-{}", hex::encode(tag)));
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(false).create(&path).at(&inside)?;
        Ok(Self(RemoveOnDrop(path)))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.0
    }

    /// A path in it that ends as `source` does, since programs go by a file's extension.
    pub(crate) fn file_like(&self, source: &str) -> PathBuf {
        let name = source.split(['?', '#']).next().unwrap_or_default();
        let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-_".contains(c), "_");
        self.path().join(if name.trim_matches('.').is_empty() { "file" } else { &name })
    }
}

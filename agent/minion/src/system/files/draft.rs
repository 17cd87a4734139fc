//! Files that are not finished, and files that are needed only for a while.

use std::{
    fs::{self, File},
    io::{ErrorKind, Seek, Write},
    path::{Path, PathBuf},
};

use skosh_os::{files as os, halt};

use super::{At, Attributes, Place, hash, scratch};
use crate::{job::JobContext, system::Result};

/// A temporary file beside its target, which holds the target's next contents. It is removed if it
/// is dropped without a commit.
pub(crate) struct Draft {
    pub file: File,
    target: Place,
    own: Temporary,
}

/// A file that is removed when this is dropped.
pub(crate) struct Temporary {
    pub place: Place,
    is_kept: bool,
}

impl Temporary {
    /// Chooses a new name that ends in `suffix`, in the system's temporary folder unless another is
    /// given.
    pub(crate) fn new(inside: Option<&Path>, suffix: &str) -> Result<Self> {
        Ok(Self {
            place: Place::of(&scratch::new_path(inside)?)?.with_suffix(suffix),
            is_kept: false,
        })
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.is_kept {
            halt::tidy_up(&mut || drop(self.place.entry().remove()));
        }
    }
}

impl Draft {
    /// Opens the draft for `target`, with whatever an interrupted download left in it.
    pub(super) fn resume(target: &Place) -> Result<Self> {
        scratch::sweep_once(&target.folder);
        // The name is fixed, so that crashes cannot pile up drafts, and hidden, so that programs
        // which read a whole folder of settings pass over it.
        let tag = hex::encode(&hash::sha256(target.name.as_encoded_bytes())[..8]);
        let place = target.sibling(format!(".skosh-{tag}.part").into());
        Ok(Self {
            file: os::open_draft(&place.folder, &place.name).at(&target.path)?,
            target: target.clone(),
            own: Temporary { place, is_kept: false },
        })
    }

    pub(crate) fn holding(target: &Place, bytes: &[u8]) -> Result<Self> {
        let mut draft = Self::resume(target)?;
        draft.file.set_len(0).and_then(|()| draft.file.write_all(bytes)).at(&target.path)?;
        Ok(draft)
    }

    /// A draft that holds the rest of `source`.
    pub(crate) fn copying(job: &JobContext, target: &Place, mut source: &File) -> Result<Self> {
        let (mut draft, path) = (Self::holding(target, &[])?, &target.path);
        hash::stream(job, &mut source, path, &mut |piece| draft.file.write_all(piece).at(path))?;
        Ok(draft)
    }

    /// Where the draft itself is, for a program that must read or fill it.
    #[cfg(feature = "archive")]
    pub(crate) fn path(&self) -> &Path {
        &self.own.place.path
    }

    /// The file, ready to be read from its start.
    pub(crate) fn rewound(&self) -> Result<&File> {
        (&self.file).rewind().at(&self.target.path).map(|()| &self.file)
    }

    /// Leaves the draft on disk, so that a later job can resume it.
    pub(super) fn keep(mut self) {
        self.own.is_kept = true;
    }

    /// Renames the draft over its target, or copies it into a target that is a mount point. An
    /// attribute that is not given stays as the old file had it.
    pub(crate) fn commit(self, attributes: &Attributes) -> Result<()> {
        let Self { file, target, mut own } = self;
        let (old, path) = (target.file_status()?, &target.path);
        let uid = attributes.uid.or(old.map(|old| old.uid));
        let gid = attributes.gid.or(old.map(|old| old.gid));
        let mode = attributes.mode.or(old.map(|old| old.mode)).unwrap_or_else(os::default_mode);
        // This is opened first, because the draft's new owner could swap it for another file. It is
        // no clone of `file`, which must be closed before a program can be run.
        let mut contents = cfg!(unix).then(|| own.place.open()).transpose()?;
        let replaced = old.and_then(|_| target.open().ok());
        os::set_attributes(&file, replaced.as_ref(), uid, gid, mode).at(path)?;
        drop(replaced);
        file.sync_all().at(path)?;
        match (os::install(file, &target.folder, &own.place.name, &target.name), &mut contents) {
            (Err(error), Some(contents)) if error.kind() == ErrorKind::ResourceBusy => {
                os::set_attributes(&target.overwrite(contents)?, None, uid, gid, mode).at(path)
            }
            (installed, _) => {
                own.is_kept = installed.is_ok();
                installed.at(path)
            }
        }
    }

    /// Commits so that the target stays the same file to its users: it keeps its extended
    /// attributes, and its other hard links get the new contents too.
    pub(crate) fn commit_as_edit(self) -> Result<()> {
        let Self { target, own, .. } = &self;
        if target.open().is_ok_and(|old| os::has_other_names(&old).unwrap_or(false)) {
            return target.overwrite(&mut self.rewound()?).map(drop);
        }
        target.folder.copy_labels(&target.name, &target.folder, &own.place.name);
        self.commit(&Attributes::default())
    }
}

/// A new folder that only the agent can list, removed with all in it when dropped.
pub(crate) struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        halt::tidy_up(&mut || drop(super::remove(&self.0)));
    }
}

impl Scratch {
    /// Makes it in the system's temporary folder, unless another is given.
    pub(crate) fn new(inside: Option<&Path>) -> Result<Self> {
        let path = scratch::new_path(inside)?;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(false).create(&path).at(super::parent(&path))?;
        Ok(Self(path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// A path in it that ends as `source` does, since programs go by a file's extension.
    pub(crate) fn file_like(&self, source: &str) -> PathBuf {
        let name = source.split(['?', '#']).next().unwrap_or_default();
        let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-_".contains(c), "_");
        self.path().join(if name.trim_matches('.').is_empty() { "file" } else { &name })
    }
}

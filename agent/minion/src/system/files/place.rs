//! Where one file is. Its folder is held open and its name is never followed, so whoever swaps
//! either for a link in the middle of a job cannot redirect what is done there.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use skosh_host::durable;
use skosh_os::folder::{Folder, Kind, Status};

use super::{At, Attributes, Draft, Entry, MAX_TEXT, locate, shown};
use crate::system::{Error, Result};

#[derive(Clone)]
pub(crate) struct Place {
    pub folder: Arc<Folder>,
    pub name: OsString,
    pub path: PathBuf,
}

impl Place {
    /// If `path` is a link, this is the link itself.
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let (folder, name) = locate(path)?;
        Ok(Self { folder: folder.into(), name: name.into(), path: path.into() })
    }

    /// If `path` is a link, this is the file that it leads to, which need not exist.
    pub(crate) fn behind(path: &Path) -> Result<Self> {
        Self::of(&durable::behind_links(path).at(path)?)
    }

    #[cfg(feature = "archive")]
    pub(crate) fn inside(folder: Folder, name: OsString) -> Self {
        Self { path: Entry::new(&folder, &name).path(), folder: folder.into(), name }
    }

    /// Another name in the same folder.
    pub(crate) fn sibling(&self, name: OsString) -> Self {
        Self { folder: self.folder.clone(), path: self.path.with_file_name(&name), name }
    }

    /// The place whose name is this one's with `suffix` after it.
    pub(crate) fn with_suffix(&self, suffix: &str) -> Self {
        let mut name = self.name.clone();
        name.push(suffix);
        self.sibling(name)
    }

    pub(crate) fn entry(&self) -> Entry<'_> {
        Entry::new(&self.folder, &self.name)
    }

    /// What is here, unless that is nothing or not a regular file.
    pub(crate) fn file_status(&self) -> Result<Option<Status>> {
        Ok(self.entry().find()?.filter(|status| status.kind == Kind::File))
    }

    pub(crate) fn open(&self) -> Result<File> {
        self.folder.open_file(&self.name).at(&self.path)
    }

    /// Reads a regular file of up to [`MAX_TEXT`] bytes.
    pub(crate) fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.take(MAX_TEXT + 1).read_to_end(&mut bytes).at(&self.path)?;
        if bytes.len() as u64 > MAX_TEXT {
            return Err(Error::too_large(shown(&self.path)));
        }
        Ok(bytes)
    }

    /// Gives the file new contents, and keeps all else about it. That happens in one step, unless
    /// the file has other names, is a mount point, or is in a folder that cannot be written to.
    pub(crate) fn rewrite(&self, bytes: &[u8]) -> Result<()> {
        if self.is_kernels() {
            let mut setting = self.folder.overwrite_file(&self.name).at(&self.path)?;
            return setting.write_all(bytes).at(&self.path);
        }
        match Draft::holding(self, bytes) {
            Err(error) if error.io().is_some_and(is_read_only) && self.file_status()?.is_some() => {
                self.overwrite(&mut &*bytes).map(drop)
            }
            draft => draft?.commit_as_edit(),
        }
    }

    pub(crate) fn create_empty(&self) -> Result<()> {
        self.folder.create_file(&self.name, 0o666).map(drop).at(&self.path)
    }

    /// Adds to the end of a regular file, beside whatever else is adding to it.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<()> {
        let mut file = self.folder.append_to_file(&self.name).at(&self.path)?;
        file.write_all(bytes).at(&self.path)?;
        if self.is_kernels() { Ok(()) } else { file.sync_all().at(&self.path) }
    }

    /// Writes into the file that is here. It is cut to length last, so it is never empty meanwhile.
    pub(super) fn overwrite(&self, contents: &mut dyn Read) -> Result<File> {
        let mut write = || {
            let mut file = self.folder.update_file(&self.name)?;
            io::copy(contents, &mut file)?;
            let len = file.stream_position()?;
            file.set_len(len)?;
            file.sync_all().map(|()| file)
        };
        write().at(&self.path)
    }

    /// The kernel's own files can be neither replaced nor synced.
    fn is_kernels(&self) -> bool {
        cfg!(unix) && ["/proc", "/sys"].iter().any(|top| self.path.starts_with(top))
    }

    pub(crate) fn apply(&self, attributes: &Attributes) -> Result<()> {
        attributes.apply_to(self.entry())
    }
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

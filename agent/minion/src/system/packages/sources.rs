//! A package that comes as a file.

use std::{cell::OnceCell, path::PathBuf};

use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{Attributes, Content, Scratch},
    },
};

pub(crate) struct PackageFile {
    source: String,
    pub(super) content: Content,
    /// The folder of the fetched copy, and its path.
    copy: OnceCell<(Scratch, PathBuf)>,
}

impl PackageFile {
    pub(crate) fn new(source: &str, content: Content) -> Self {
        Self { source: source.into(), content, copy: OnceCell::new() }
    }

    /// Its path on this machine. The first call fetches it.
    pub(super) fn path(&self, job: &JobContext) -> Result<String> {
        if let Content::Local(path) = &self.content {
            return Ok(files::shown(path));
        } else if let Some((_, path)) = self.copy.get() {
            return Ok(files::shown(path));
        }
        let scratch = Scratch::new(None)?;
        let path = scratch.file_like(&self.source);
        self.content.save(job, &path, None, &Attributes::default())?;
        Ok(files::shown(&self.copy.get_or_init(|| (scratch, path)).1))
    }
}

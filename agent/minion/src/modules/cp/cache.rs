//! The copies of the master's files and of downloads that the minion was asked to keep.

use std::path::{Path, PathBuf};

use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{Attributes, Content, Store, hash::Checksum},
    },
};

pub(crate) struct Cache<'a> {
    job: &'a JobContext,
    env: String,
    /// Salt has one folder for the master's files, and one for downloads.
    stores: [Store; 2],
}

impl<'a> Cache<'a> {
    pub(crate) fn new(job: &'a JobContext, env: String) -> Result<Self> {
        Ok(Self { job, env, stores: [Store::new(job, "files")?, Store::new(job, "extrn_files")?] })
    }

    /// Where the copy of an address is kept. A path on the minion has none.
    pub(crate) fn path_of(&self, url: &str) -> Result<Option<PathBuf>> {
        let (store, relative) = match url.split_once("://") {
            Some(("salt", rest)) => {
                let (path, env) = rest.split_once("?saltenv=").unwrap_or((rest, &self.env));
                (&self.stores[0], format!("{env}/{}", path.trim_start_matches('/')))
            }
            Some((_, rest)) if files::is_web(url) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                let host = authority.rsplit('@').next().unwrap_or_default().replace(':', "");
                let index = if path.is_empty() || path.ends_with('/') { "index.html" } else { "" };
                (&self.stores[1], format!("{}/{host}/{}{index}", self.env, path.replace('?', "-")))
            }
            _ => return Ok(None),
        };
        files::below(&store.root, &relative).map(Some)
    }

    /// Where a rendered template goes that has no other destination. Only the agent can get there.
    #[cfg(feature = "state")]
    pub(crate) fn path_for_rendered(&self, url: &str) -> Result<PathBuf> {
        let root = &self.stores[1].root;
        files::make_folders(root, &Attributes::default().with_mode(Some(0o700)))?;
        let name = url.rsplit("://").next().unwrap_or(url).replace([':', '?'], "");
        files::below(root, &format!("{}/{}", self.env, name.trim_start_matches('/')))
    }

    /// Saves the contents at a path from [`Self::path_of`], unless they are there already.
    pub(crate) fn put(
        &self,
        content: &Content,
        path: &Path,
        checksum: Option<(&Checksum, &str)>,
    ) -> Result<()> {
        self.stores[0].put(path, &|| match (content.is_at(self.job, path)?, checksum) {
            (true, Some((checksum, source))) => checksum.verify(self.job, path, source),
            (true, None) => Ok(()),
            (false, _) => content.save(
                self.job,
                path,
                checksum,
                &Attributes::default().with_mode(Some(0o600)),
            ),
        })
    }

    /// Each job that adds to the cache ends with this.
    pub(crate) fn trim(&self) -> Result<()> {
        self.stores.iter().try_for_each(Store::trim)
    }
}

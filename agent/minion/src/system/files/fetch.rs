//! The contents for a file, from memory, a local path, the web or the master.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use skosh_api::{
    http::Terms,
    plan, requests,
    requests::{Found, Source},
    url::Url,
};
use skosh_data::value::{Map, Value};
use skosh_os::files as os;

use super::{
    At, Attributes, Draft, MAX_TEXT, Place,
    hash::{self, Checksum},
    pieces::{Pieces, changed},
    resumable::{Resumable, Step},
};
use crate::{
    job::{Failure, JobContext},
    system::{
        Error, Result,
        web::{self, Download, Fetched},
    },
};

/// How often a master may say that it is still downloading a file. It waits before each answer,
/// and this side for a second after it, so this allows a day or more.
const MAX_WAITS: u32 = 86_400;

pub(crate) enum Content {
    Bytes(Vec<u8>),
    Local(PathBuf),
    /// What the minion itself has fetched from the web.
    Downloaded(Download),
    Remote {
        file: plan::File,
        env: String,
    },
}

pub(crate) fn is_web(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

/// A URL without its password, for a message.
pub(crate) fn redacted(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match rest.split('/').next().and_then(|authority| authority.rfind('@')) {
        Some(end) if is_web(url) => format!("{scheme}://<redacted>{}", &rest[end..]),
        _ => url.into(),
    }
}

/// How to fetch from the web, by Salt's arguments `verify_ssl` and `source_hash`.
pub(crate) fn terms(verify_ssl: Option<bool>, source_hash: Option<String>) -> Terms {
    let checksum = source_hash.and_then(|text| Checksum::parse(&text).ok()).map(|it| it.hex);
    Terms { trusts_any_certificate: verify_ssl == Some(false), checksum, ..Terms::default() }
}

impl Content {
    /// What a path on this machine or a URL stands for, if it exists.
    pub(crate) fn find(job: &JobContext, url: &str, env: &str) -> Result<Option<Self>> {
        Self::find_on(job, url, env, &Terms::default())
    }

    /// As [`find`](Self::find), with `terms` for a URL of the web.
    pub(crate) fn find_on(
        job: &JobContext,
        url: &str,
        env: &str,
        terms: &Terms,
    ) -> Result<Option<Self>> {
        if !url.starts_with("salt://") && !is_web(url) {
            let name = url.strip_prefix("file://").unwrap_or(url);
            if name.contains("://") {
                return Err(format!(
                    "The source {url} has a scheme that is not supported by Skosh"
                )
                .into());
            }
            let path = super::absolute(name)?;
            return Ok(path.is_file().then_some(Self::Local(path)));
        }
        let source = Source { url: url.into(), env: env.into() };
        let mut ask = |keys: Map| {
            let body = web::with_keys(source.clone().into_value(), keys);
            let pause = || job.sleep(std::time::Duration::from_secs(1));
            await_master(url, || job.ask_master(requests::FILE_STAT, body.clone()), pause)
        };
        let reply = match Url::parse(url) {
            Some(parsed) => {
                let here = &mut |is_private| web::download(job, &parsed, terms, is_private);
                let failed = |why| format!("the minion cannot download {}: {why}", redacted(url));
                match web::from_either_side(job, &parsed, terms, &mut ask, here)?.map_err(failed)? {
                    Fetched::Here(download) => return Ok(Some(Self::Downloaded(download))),
                    Fetched::ByMaster(reply) => reply,
                }
            }
            None => ask(Map::new())?,
        };
        let Found::File { hash, size, mode } =
            Found::from_value(&reply).ok_or("The master's answer is malformed")?
        else {
            return Ok(None);
        };
        let file = plan::File { source: source.url, path: String::new(), hash, size, mode };
        Ok(Some(Self::Remote { file, env: source.env }))
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Local(path) | Self::Downloaded(Download { path, .. }) => {
                path.metadata().map_or(0, |about| about.len())
            }
            Self::Remote { file, .. } => file.size,
        }
    }

    pub(crate) fn mode(&self) -> Option<u32> {
        match self {
            Self::Bytes(_) => None,
            Self::Local(path) => path.metadata().ok().as_ref().map(os::mode),
            Self::Downloaded(_) => Some(0o644),
            Self::Remote { file, .. } => Some(file.mode & 0o7777),
        }
    }

    pub(crate) fn sha256(&self, job: &JobContext) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(hash::sha256(bytes).into()),
            Self::Local(path) | Self::Downloaded(Download { path, .. }) => {
                hash::of_file(job, path, "sha256")
            }
            Self::Remote { file, .. } => Ok(file.hash.into()),
        }
    }

    /// Whether the file at `path` has these contents already.
    pub(crate) fn is_at(&self, job: &JobContext, path: &Path) -> Result<bool> {
        Ok(path.is_file() && self.is_in(job, &Place::behind(path)?)?)
    }

    /// Does as [`Self::is_at`], without following a link.
    pub(crate) fn is_in(&self, job: &JobContext, place: &Place) -> Result<bool> {
        // The kernel's own files, which can be a local source, do not tell their size.
        let may_be = |size| size == self.size() || matches!(self, Self::Local(_));
        Ok(place.file_status()?.is_some_and(|status| may_be(status.size))
            && hash::of_open(job, &place.open()?, &place.path, "sha256")? == self.sha256(job)?)
    }

    /// Reads the whole contents, which may take up to [`MAX_TEXT`] bytes.
    pub(crate) fn read(&self, job: &JobContext) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.clone()),
            Self::Local(path) | Self::Downloaded(Download { path, .. }) => super::read(path),
            Self::Remote { file, .. } if file.size > MAX_TEXT => {
                Err(Error::too_large(redacted(&file.source)))
            }
            _ if let Some(kept) = self.kept(job) => kept.read(job),
            Self::Remote { file, env } => {
                let (mut bytes, mut pieces) = (Vec::new(), Pieces::new(job, file, env));
                while (bytes.len() as u64) < file.size {
                    bytes.extend(pieces.at(bytes.len() as u64)?);
                }
                if hash::sha256(&bytes) == file.hash { Ok(bytes) } else { Err(changed(file)) }
            }
        }
    }

    /// A draft of `place` with these contents, unless they fail the checksum. The text beside the
    /// checksum is what the message calls them.
    pub(crate) fn stage(
        &self,
        job: &JobContext,
        place: &Place,
        checksum: Option<(&Checksum, &str)>,
    ) -> Result<Draft> {
        let draft = match self {
            Self::Bytes(bytes) => Draft::holding(place, bytes)?,
            Self::Local(path) | Self::Downloaded(Download { path, .. }) => {
                Draft::copying(job, place, &File::open(path).at(path)?)?
            }
            _ if let Some(kept) = self.kept(job) => kept.stage(job, place, None)?,
            Self::Remote { file, env } => download(job, file, env, place)?,
        };
        if let Some((checksum, source)) = checksum {
            checksum.verify_open(job, draft.rewound()?, source)?;
        }
        Ok(draft)
    }

    /// Puts it at `path` in one step, unless it fails the checksum. A link there is replaced.
    pub(crate) fn save(
        &self,
        job: &JobContext,
        path: &Path,
        checksum: Option<(&Checksum, &str)>,
        attributes: &Attributes,
    ) -> Result<()> {
        self.stage(job, &Place::of(path)?, checksum)?.commit(attributes)
    }
}

/// The master's first reply that does not say that it is still downloading.
fn await_master(
    url: &str,
    mut ask: impl FnMut() -> std::result::Result<Value, Failure>,
    pause: impl Fn() -> std::result::Result<(), Failure>,
) -> std::result::Result<Value, Failure> {
    for _ in 0..MAX_WAITS {
        match ask()? {
            reply if Found::from_value(&reply) == Some(Found::Pending) => pause()?,
            reply => return Ok(reply),
        }
    }
    Err(format!("The master never finished downloading {}", redacted(url)).into())
}

fn download(job: &JobContext, file: &plan::File, env: &str, target: &Place) -> Result<Draft> {
    let (draft, place) = (Draft::resume(target)?, &target.path);
    let part = draft.file.try_clone().at(place)?;
    let opened = Resumable::open(part, file.size, file.hash, &|| job.check_running().is_ok());
    job.check_running()?;
    let (mut download, mut pieces) = (opened.at(place)?, Pieces::new(job, file, env));
    loop {
        let offset = match download.step().at(place)? {
            Step::Fetch(offset) => offset,
            Step::Complete => return Ok(draft),
            Step::WrongHash => return Err(changed(file)),
        };
        match pieces.at(offset) {
            Ok(bytes) => download.write(&bytes).at(place)?,
            Err(error) => {
                if offset > 0 {
                    draft.keep();
                }
                return Err(error);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_awaited_up_to_the_limit() {
        let url = "https://ann:secret@site/big";
        let ready_at = |last: u32| {
            let file = Found::File { hash: [0; 32], size: 7, mode: 0o644 }.into_value();
            let mut answers = (1..last).map(|_| Found::Pending.into_value()).chain([file]);
            let found = await_master(url, || Ok(answers.next().unwrap()), || Ok(()));
            found
                .map(|reply| reply.get("size").unwrap().as_int().unwrap())
                .map_err(|error| error.to_string())
        };
        assert_eq!(ready_at(MAX_WAITS), Ok(7));
        let given_up = "The master never finished downloading https://<redacted>@site/big";
        assert_eq!(ready_at(MAX_WAITS + 1), Err(given_up.into()));
    }
}

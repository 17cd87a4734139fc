//! Contents for a file, from wherever they come. Those on the master arrive a piece at a time.

use std::{
    fs::File,
    io::{Seek, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use skosh_api::{
    plan, requests,
    requests::{Found, MAX_PIECE, Read, Source},
};
use skosh_data::value::Value;
use skosh_os::files as os;

use super::{
    At, Attributes, Draft, MAX_TEXT,
    hash::{self, Checksum},
};
use crate::job::JobContext;

/// How often a master may say that it is still downloading a file. It waits before each answer,
/// and this side for a second after it, so this allows a day or more.
const MAX_WAITS: u32 = 86_400;

pub(crate) enum Content {
    Bytes(Vec<u8>),
    Local(PathBuf),
    Remote { file: plan::File, env: String },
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

impl Content {
    /// What a path on this machine or a URL stands for, if it exists.
    pub(crate) fn find(work: &JobContext, url: &str, env: &str) -> Result<Option<Self>, String> {
        if !url.starts_with("salt://") && !is_web(url) {
            let name = url.strip_prefix("file://").unwrap_or(url);
            if name.contains("://") {
                return Err(format!("The source {url} has a scheme that Skosh does not support"));
            }
            let path = super::absolute(name)?;
            return Ok(path.is_file().then_some(Self::Local(path)));
        }
        let source = Source { url: url.into(), env: env.into() };
        let ask = || work.ask_master(requests::FILE_STAT, source.clone().into_value());
        Self::await_master(&source, ask, || work.sleep(std::time::Duration::from_secs(1)))
    }

    fn await_master(
        source: &Source,
        mut ask: impl FnMut() -> Result<Value, String>,
        pause: impl Fn() -> Result<(), String>,
    ) -> Result<Option<Self>, String> {
        for _ in 0..MAX_WAITS {
            match Found::from_value(&ask()?).ok_or("The master's answer is malformed")? {
                Found::Missing => return Ok(None),
                Found::Pending => pause()?,
                Found::File { hash, size, mode } => {
                    let Source { url, env } = source.clone();
                    let file = plan::File { source: url, path: String::new(), hash, size, mode };
                    return Ok(Some(Self::Remote { file, env }));
                }
            }
        }
        Err(format!("The master never finished downloading {}", redacted(&source.url)))
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Local(path) => path.metadata().map_or(0, |about| about.len()),
            Self::Remote { file, .. } => file.size,
        }
    }

    pub(crate) fn mode(&self) -> Option<u32> {
        match self {
            Self::Bytes(_) => None,
            Self::Local(path) => path.metadata().ok().as_ref().map(os::mode),
            Self::Remote { file, .. } => Some(file.mode & 0o7777),
        }
    }

    pub(crate) fn sha256(&self, work: &JobContext) -> Result<Vec<u8>, String> {
        match self {
            Self::Bytes(bytes) => Ok(hash::sha256(bytes).into()),
            Self::Local(path) => hash::of_file(work, path, "sha256"),
            Self::Remote { file, .. } => Ok(file.hash.into()),
        }
    }

    /// Whether the file at `path` has these contents already.
    pub(crate) fn is_at(&self, work: &JobContext, path: &Path) -> Result<bool, String> {
        Ok(path.metadata().is_ok_and(|about| about.is_file() && about.len() == self.size())
            && hash::of_file(work, path, "sha256")? == self.sha256(work)?)
    }

    /// All of it, up to [`MAX_TEXT`].
    pub(crate) fn read(&self, work: &JobContext) -> Result<Vec<u8>, String> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.clone()),
            Self::Local(path) => super::read(path),
            Self::Remote { file, .. } if file.size > MAX_TEXT => {
                Err(format!("{} is larger than {MAX_TEXT} bytes", redacted(&file.source)))
            }
            Self::Remote { file, env } => {
                let mut bytes = Vec::new();
                while (bytes.len() as u64) < file.size {
                    bytes.extend(piece(work, file, env, bytes.len() as u64, &mut || {})?);
                }
                if hash::sha256(&bytes) == file.hash { Ok(bytes) } else { Err(changed(file)) }
            }
        }
    }

    /// A draft of `place` with these contents, checked.
    pub(crate) fn stage(&self, work: &JobContext, place: &Path) -> Result<Draft, String> {
        match self {
            Self::Bytes(bytes) => Draft::holding(place, bytes),
            Self::Local(path) => {
                let (source, mut draft) = (File::open(path).at(path)?, Draft::holding(place, &[])?);
                hash::stream(work, &mut &source, path, &mut |it| {
                    draft.file.write_all(it).at(place)
                })?;
                Ok(draft)
            }
            Self::Remote { file, env } => download(work, file, env, place),
        }
    }

    /// Puts it at `place` in one step, unless it fails the checksum. `source` is for the message.
    pub(crate) fn save(
        &self,
        work: &JobContext,
        place: &Path,
        checksum: Option<(&Checksum, &str)>,
        attributes: &Attributes,
    ) -> Result<(), String> {
        let draft = self.stage(work, place)?;
        if let Some((checksum, source)) = checksum {
            checksum.verify(work, draft.path(), source)?;
        }
        draft.commit(attributes)
    }
}

fn changed(file: &plan::File) -> String {
    format!("{} changed on the master while it was being fetched", redacted(&file.source))
}

/// At least one byte, and none past the end.
fn piece(
    work: &JobContext,
    file: &plan::File,
    env: &str,
    offset: u64,
    meanwhile: &mut dyn FnMut(),
) -> Result<Vec<u8>, String> {
    let url = match file.path.as_str() {
        "" => file.source.clone(),
        path => {
            let (folder, query) =
                file.source.split_at(file.source.find('?').unwrap_or(file.source.len()));
            format!("{}/{path}{query}", folder.strip_suffix('/').unwrap_or(folder))
        }
    };
    let length = (file.size - offset).min(MAX_PIECE as u64) as usize;
    let read = Read { hash: file.hash, source: Source { url, env: env.into() }, offset, length };
    match work.ask_master_during(requests::FILE_READ, read.into_value(), meanwhile)? {
        Value::Bytes(bytes) if (1..=length).contains(&bytes.len()) => Ok(bytes),
        _ => Err(changed(file)),
    }
}

fn download(
    work: &JobContext,
    file: &plan::File,
    env: &str,
    place: &Path,
) -> Result<Draft, String> {
    let mut draft = Draft::resume(place)?;
    loop {
        let (mut hasher, mut held) = (Sha256::new(), 0);
        hash::stream(work, &mut &draft.file, place, &mut |piece| {
            hasher.update(piece);
            held += piece.len() as u64;
            Ok(())
        })?;
        let was_resumed = held > 0;
        // Each piece is written while the next is on its way.
        let mut last = Vec::new();
        while held < file.size {
            let mut written = Ok(());
            let next = piece(work, file, env, held, &mut || {
                hasher.update(&last);
                written = draft.file.write_all(&last);
            });
            written.at(place)?;
            last = match next {
                Ok(bytes) => bytes,
                Err(error) => {
                    if held > 0 {
                        draft.keep();
                    }
                    return Err(error);
                }
            };
            held += last.len() as u64;
        }
        draft.file.write_all(&last).at(place)?;
        hasher.update(&last);
        if hasher.finalize()[..] == file.hash {
            return Ok(draft);
        } else if !was_resumed {
            return Err(changed(file));
        }
        // What was left over belonged to other contents.
        draft.file.set_len(0).and_then(|()| draft.file.rewind()).at(place)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_awaited_up_to_the_limit() {
        let source = Source { url: "https://ann:secret@site/big".into(), env: "base".into() };
        let ready_at = |last: u32| {
            let file = Found::File { hash: [0; 32], size: 7, mode: 0o644 }.into_value();
            let mut answers = (1..last).map(|_| Found::Pending.into_value()).chain([file]);
            let found = Content::await_master(&source, || Ok(answers.next().unwrap()), || Ok(()));
            found.map(|content| content.unwrap().size())
        };
        assert_eq!(ready_at(MAX_WAITS), Ok(7));
        let given_up = "The master never finished downloading https://<redacted>@site/big";
        assert_eq!(ready_at(MAX_WAITS + 1), Err(given_up.into()));
    }
}

//! The state's `source`: what can be known of it without fetching it, and the fetch.

use std::{
    fs::{self, File},
    path::Path,
};

use skosh_os::Line;

use super::{
    error::{Error, Result},
    options::{Format, Options},
    read::compression::Compression,
};
use crate::{
    apply::{State, StateError},
    job::JobContext,
    system::files::{self, At, Content, Draft, Place, hash::Checksum},
};

pub(super) struct Source {
    pub url: String,
    /// The address without its password, or the path without links, as results show it.
    pub shown: String,
    pub checksum: Option<Checksum>,
    pub is_local: bool,
    /// This is looked for only when it is needed, since the master then downloads a web source.
    content: Option<Content>,
}

/// An archive on this machine, ready to be read. What was downloaded or decoded is removed on drop.
pub(super) struct Fetched {
    pub file: File,
    _drafts: Vec<Draft>,
    /// The archive's SHA-256, and its `source_hash` if it has that.
    pub digests: Vec<String>,
    /// A local archive that fails its `source_hash` is an error only once it is to be extracted.
    pub mismatch: Option<Error>,
}

impl Source {
    pub(super) fn new(state: &State<'_>) -> std::result::Result<Self, StateError> {
        let (url, checksum) =
            state.source()?.ok_or("Missing parameter source for state archive.extracted")?;
        let is_local = !url.starts_with("salt://") && !files::is_web(&url);
        let (mut shown, mut content) = (files::redacted(&url), None);
        if is_local {
            let missing = || format!("Source file '{shown}' does not exist");
            content = Some(state.find(&url)?.ok_or_else(missing)?);
        }
        if let Some(Content::Local(path)) = content.as_ref().filter(|_| cfg!(unix)) {
            shown = files::shown(&fs::canonicalize(path).at(path)?);
        }
        Ok(Self { url, shown, checksum, is_local, content })
    }

    pub(super) fn file_name(&self) -> &str {
        let path = self.url.split(|it| !self.is_local && "?#".contains(it)).next();
        path.and_then(|path| path.trim_end_matches('/').rsplit(['/', '\\']).next()).unwrap_or("")
    }

    /// The digests that the archive is to have. Where `source_hash` gives one, no other is worked
    /// out, unless the master has sent it anyway.
    pub(super) fn digests(&mut self, state: &State<'_>) -> Result<Vec<String>> {
        let mut digests = Vec::from_iter(self.checksum.as_ref().map(|it| it.hex.clone()));
        if digests.is_empty() || self.url.starts_with("salt://") {
            digests.push(hex::encode(self.content(state)?.sha256(state.job)?));
        }
        Ok(digests)
    }

    /// `folder` is where a download goes.
    pub(super) fn fetch(
        &mut self,
        state: &State<'_>,
        folder: &Path,
        options: &Options,
    ) -> Result<Fetched> {
        let (job, mut drafts) = (state.job, Vec::new());
        let content = self.content(state)?;
        let mut digests = vec![hex::encode(content.sha256(job)?)];
        let (file, path) = match content {
            Content::Local(path) => (File::open(path).at(path)?, path.clone()),
            content => {
                let draft = content.stage(job, &Place::of(&folder.join("archive"))?, None)?;
                let opened = (draft.rewound()?.try_clone().at(folder)?, draft.path().to_owned());
                drafts.push(draft);
                opened
            }
        };
        let mut mismatch = None;
        if let Some(checksum) = self.checksum.as_ref().filter(|it| !digests.contains(&it.hex)) {
            match checksum.verify_open(job, &file, &self.url) {
                Ok(()) => digests.push(checksum.hex.clone()),
                Err(error) if self.is_local => mismatch = Some(error.into()),
                Err(error) => return Err(error.into()),
            }
        }
        let Some(program) = decoding_program(&file, &path, options)? else {
            return Ok(Fetched { file, _drafts: drafts, digests, mismatch });
        };
        let decoded = decode(job, program, &path)?;
        let file = File::open(decoded.path()).at(decoded.path())?;
        Ok(Fetched { file, _drafts: vec![decoded], digests, mismatch })
    }

    fn content(&mut self, state: &State<'_>) -> Result<&Content> {
        let content = self.content.take().map_or_else(|| state.content(&self.url), Ok)?;
        Ok(self.content.insert(content))
    }
}

/// The command that must decode a tar file, if it is compressed in a way that the minion cannot read.
fn decoding_program<'a>(file: &File, path: &Path, options: &'a Options) -> Result<Option<&'a str>> {
    if options.format != Format::Tar {
        return Ok(None);
    }
    let compression = Compression::of(file).at(path)?;
    if options.compression.is_some_and(|asked| !asked.can_read(compression)) {
        return Err(Error::BadOptions("the archive is not compressed in the way they say".into()));
    }
    Ok(match (compression, options.decoder.as_deref()) {
        (Compression::None | Compression::Program(_), Some(command)) => Some(command),
        (Compression::Program(program), None) => Some(program),
        _ => None,
    })
}

/// Runs the command as tar would. Its output goes to the state folder, where no other user can
/// put a link in its place.
fn decode(job: &JobContext, command: &str, archive: &Path) -> Result<Draft> {
    let program = command.split_whitespace().next().unwrap_or_default();
    if cfg!(windows) || !(program.contains('/') || files::has_program(program)) {
        return Err(Error::Unsupported(format!("Without the program {program}, this compression")));
    }
    let draft = Draft::holding(&Place::of(&job.state_dir()?.join("archive.tar"))?, &[])?;
    let script = format!(r#"{command} -d < "$1" > "$2""#);
    let [from, to] = [archive, draft.path()].map(files::shown);
    job.launch(Line::of(&["sh", "-c", &script, "sh", &from, &to]), &[], &[])?.success(program)?;
    Ok(draft)
}

//! `file.stat`, `file.list` and `file.read`: the file server as minions see it.

use std::{fs::File, io, os::unix::fs::FileExt, rc::Rc};

use skosh_api::{
    deflate::Effort,
    http::Terms,
    requests::{Found, Read, Source},
    stream::{MAX_RECORD, Record, Stream},
};
use skosh_data::{text::quoted, value::Value};
use skosh_sls::{Roots, Stat, parse_salt_url};

use super::{
    Error, Services,
    contents::Content,
    downloads::{self, Wanted},
    file_server::FileServer,
    salt,
    streams::patiently,
};
use crate::hub::MinionRequest;

/// The longest URL or environment that a minion may name, in bytes.
const MAX_URL: usize = 8192;
/// The start of a file is deflated with care. For more, that would cost too much of the master's time.
const THOROUGH_PIECES: u64 = 8;

fn local_piece(roots: &Roots, env: &str, path: &str, read: &Read) -> Result<Vec<u8>, Error> {
    File::open(roots.locate(env, path)?.ok_or_else(|| Error::FileGone(path.into()))?)
        .and_then(|file| piece(&file, read))
        .map_err(|error| Error::FileUnreadable(path.into(), error))
}

pub(super) fn piece(file: &File, read: &Read) -> io::Result<Vec<u8>> {
    let left = file.metadata()?.len().saturating_sub(read.offset);
    let mut bytes = vec![0; left.min(read.length as u64) as usize];
    file.read_exact_at(&mut bytes, read.offset).map(|()| bytes)
}

/// What a source names, before anything is looked up.
fn locate(Source { url, env }: &Source, terms: Terms) -> Result<Content, Error> {
    if url.len().max(env.len()) > MAX_URL {
        return Err(Error::Invalid(format!("a source can be at most {MAX_URL} bytes long")));
    }
    match parse_salt_url(url, env) {
        Some(parsed) => Ok(parsed.map(|(env, path)| Content::Stored { env, path })?),
        None if url.starts_with("http://") || url.starts_with("https://") => {
            Ok(Content::Downloaded(Wanted { url: url.clone(), terms }))
        }
        None => Err(Error::Invalid(format!(
            "{} is not a salt://, http:// or https:// URL",
            quoted(url)
        ))),
    }
}

async fn with_files<T>(
    services: &Services,
    asked: &MinionRequest,
    work: impl AsyncFnOnce(&FileServer<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let setup = services.setup();
    setup.check_support("cp.get_file")?;
    work(&FileServer::of_states(services, &setup, &asked.minion, services.salt_master(asked))).await
}

/// Looks a source up, and lets the minion read what is there.
async fn find(
    services: &Rc<Services>,
    asked: &MinionRequest,
    content: Content,
) -> Result<Found, Error> {
    let minion = &asked.minion;
    let found = match content.clone() {
        Content::Stored { env, path } => {
            with_files(services, asked, async |files| files.hash(&env, &path).await).await?.map_or(
                Found::Missing,
                |Stat { hash, size, mode }| Found::File { hash, size, mode },
            )
        }
        Content::Downloaded(wanted) => {
            downloads::check_disks(services).await?;
            services.downloads.fetch(services.setup(), minion, &wanted).await?
        }
        Content::Rendered(_) => Found::Missing,
    };
    if let Found::File { hash, .. } = found {
        services.contents.borrow_mut().offer(minion, hash, content);
    }
    Ok(found)
}

pub(super) async fn stat(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let source = Source::from_value(&asked.body).ok_or(Error::Malformed)?;
    let content = locate(&source, Terms::from_value(&asked.body))?;
    match find(&services, &asked, content).await {
        Ok(Found::Pending) => Ok(Found::Pending.into_value()),
        found => downloads::reply(&services, &asked, found.map(Found::into_value)),
    }
}

pub(super) async fn list(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let source = Source::from_value(&asked.body).ok_or(Error::Malformed)?;
    let Content::Stored { env, path } = locate(&source, Terms::default())? else {
        return Err(Error::Invalid("only a salt:// folder can be listed".into()));
    };
    let all = with_files(&services, &asked, async |files| files.list(&env).await).await?;
    let prefix = if path.is_empty() { path } else { path + "/" };
    let below = all.iter().filter_map(|path| path.strip_prefix(&prefix));
    Ok(below.filter(|path| !path.is_empty()).collect())
}

pub(super) async fn read(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let read = Read::from_value(&asked.body).ok_or(Error::Malformed)?;
    let content = content_of(&services, &asked, &read).await?;
    Ok(Value::Bytes(read_piece(&services, &asked, content, read, None).await?.bytes))
}

/// Sends all of a file from an offset on.
pub(super) async fn send(
    services: &Rc<Services>,
    asked: &MinionRequest,
    stream: &Stream,
) -> Result<(), Error> {
    let read = Read::from_value(&asked.body).ok_or(Error::Malformed)?;
    let content = content_of(services, asked, &read).await?;
    // The length of a rendered template could tell an onlooker about the secrets in it.
    let is_deflated = !matches!(content, Content::Rendered(_));
    for index in 0_u64.. {
        patiently(stream.room()).await?;
        let offset = read.offset.saturating_add(index * MAX_RECORD as u64);
        let next = Read { offset, length: MAX_RECORD, ..read.clone() };
        let effort = if index < THOROUGH_PIECES { Effort::Usual } else { Effort::Quick };
        let piece =
            read_piece(services, asked, content.clone(), next, is_deflated.then_some(effort));
        let Record { kind, bytes } = piece.await?;
        if bytes.is_empty() {
            break;
        }
        stream.write_record(kind, &bytes);
    }
    patiently(stream.finish()).await
}

async fn content_of(
    services: &Rc<Services>,
    asked: &MinionRequest,
    read: &Read,
) -> Result<Content, Error> {
    let known = services.contents.borrow_mut().get(&asked.minion, read.hash);
    let lost = match known {
        Some(lost @ Content::Downloaded(_)) if !services.downloads.has(read.hash) => lost,
        Some(content) => return Ok(content),
        None => locate(&read.source, Terms::default()).map_err(|_| Error::SourceChanged)?,
    };
    find_again(services, asked, lost, read).await
}

/// With an `effort` the piece is deflated, on the thread that has read it.
async fn read_piece(
    services: &Rc<Services>,
    asked: &MinionRequest,
    content: Content,
    read: Read,
    effort: Option<Effort>,
) -> Result<Record, Error> {
    let record = move |bytes| match effort {
        Some(effort) => Record::of_file(bytes, effort),
        None => Record { kind: 0, bytes },
    };
    match content {
        Content::Rendered(bytes) => {
            let rest = usize::try_from(read.offset).ok().and_then(|offset| bytes.get(offset..));
            Ok(record(rest.unwrap_or_default().iter().take(read.length).copied().collect()))
        }
        Content::Stored { env, path } if services.bridge().is_some() => {
            let piece = salt::piece(services, asked, [&env, &path], &read).await?;
            let bytes = piece.ok_or(Error::FileGone(path))?;
            Ok(smol::unblock(move || record(bytes)).await)
        }
        Content::Stored { env, path } => {
            let piece = move |roots: &Roots, env: &str, path: &str| {
                Ok(record(local_piece(roots, env, path, &read)?))
            };
            services.setup().file_roots.call(&services.disk, [&env, &path], piece).await
        }
        Content::Downloaded(_) => downloads::piece(services, read, record).await,
    }
}

/// Finds content again by its source, after a restart or an eviction.
async fn find_again(
    services: &Rc<Services>,
    asked: &MinionRequest,
    content: Content,
    read: &Read,
) -> Result<Content, Error> {
    loop {
        match find(services, asked, content.clone()).await? {
            // This loop ends, since a download has limits of size and time.
            Found::Pending => {}
            Found::File { hash, .. } if hash == read.hash => return Ok(content),
            _ => return Err(Error::SourceChanged),
        }
    }
}

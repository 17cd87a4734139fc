//! `file.stat`, `file.list` and `file.read`: the file server as minions see it.

use std::{fs::File, io, os::unix::fs::FileExt, rc::Rc, sync::Arc};

use skosh_api::requests::{Found, Read, Source};
use skosh_data::{text::quoted, value::Value};
use skosh_sls::{Files, Roots, Stat, salt_url};

use super::{
    Setup, contents::Content, downloads, main_thread::MainThread, malformed, salt, salt::SaltFiles,
};
use crate::{daemon::Server, hub::Asked};

/// The longest URL or environment that a minion may name, in bytes.
const MAX_URL: usize = 8192;

/// Where one minion's `salt://` leads. Every method blocks.
pub(super) struct FileServer {
    setup: Arc<Setup>,
    files: Arc<dyn Files>,
}

impl FileServer {
    pub(super) fn new(setup: &Arc<Setup>, home: &MainThread) -> Self {
        let files: Arc<dyn Files> = match setup.settings.salt.is_on() {
            true => Arc::new(SaltFiles(home.clone())),
            false => setup.file_roots.clone(),
        };
        Self { setup: setup.clone(), files }
    }
}

impl Files for FileServer {
    fn environments(&self) -> Result<Vec<String>, String> {
        self.files.environments()
    }

    fn list(&self, env: &str) -> Result<Vec<String>, String> {
        self.files.list(env)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, String> {
        self.files.read(env, path)
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, String> {
        self.files.hash(env, path)
    }

    fn download(&self, url: &str) -> Result<Vec<u8>, String> {
        downloads::text(&self.setup.settings.files, url)
    }
}

fn local_piece(roots: &Roots, env: &str, path: &str, read: &Read) -> Result<Vec<u8>, String> {
    File::open(roots.locate(env, path).ok_or_else(|| gone(path))?)
        .and_then(|file| piece(&file, read))
        .map_err(|error| format!("the master cannot read {}: {error}", quoted(path)))
}

fn gone(path: &str) -> String {
    format!("{} is no longer on the file server", quoted(path))
}

fn piece(file: &File, read: &Read) -> io::Result<Vec<u8>> {
    let left = file.metadata()?.len().saturating_sub(read.offset);
    let mut bytes = vec![0; left.min(read.length as u64) as usize];
    file.read_exact_at(&mut bytes, read.offset).map(|()| bytes)
}

/// What a source names, before anything is looked up.
fn place(Source { url, env }: &Source) -> Result<Content, String> {
    if url.len().max(env.len()) > MAX_URL {
        return Err(format!("a source can be at most {MAX_URL} bytes long"));
    }
    match salt_url(url, env) {
        Some(place) => place.map(|(env, path)| Content::Stored { env, path }),
        None if url.starts_with("http://") || url.starts_with("https://") => {
            Ok(Content::Downloaded(url.clone()))
        }
        None => Err(format!("{} is not a salt://, http:// or https:// URL", quoted(url))),
    }
}

async fn with_files<T: Send + 'static>(
    server: &Rc<Server>,
    minion: &str,
    work: impl FnOnce(FileServer) -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let setup = server.states.setup();
    MainThread::work(server, &server.states.readers, minion, move |home| {
        work(FileServer::new(&setup, &home))
    })
    .await
}

/// Looks a place up, and lets the minion read what is there.
async fn find(server: &Rc<Server>, minion: &Rc<str>, place: Content) -> Result<Found, String> {
    let states = &server.states;
    let found = match place.clone() {
        Content::Stored { env, path } => {
            with_files(server, minion, move |files| files.hash(&env, &path)).await?.map_or(
                Found::Missing,
                |Stat { hash, size, mode }| Found::File { hash, size, mode },
            )
        }
        Content::Downloaded(url) => states.downloads.fetch(states.setup(), minion, &url).await?,
        Content::Rendered(_) => Found::Missing,
    };
    if let Found::File { hash, .. } = found {
        states.contents.borrow_mut().offer(minion, hash, place);
    }
    Ok(found)
}

pub(crate) async fn stat(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    let source = Source::from_value(&asked.body).ok_or_else(malformed)?;
    find(&server, &asked.minion, place(&source)?).await.map(Found::into_value)
}

pub(crate) async fn list(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    let source = Source::from_value(&asked.body).ok_or_else(malformed)?;
    let Content::Stored { env, path } = place(&source)? else {
        return Err("only a salt:// folder can be listed".into());
    };
    with_files(&server, &asked.minion, move |files| {
        let prefix = if path.is_empty() { path } else { path + "/" };
        let all = files.list(&env)?;
        let below = all.iter().filter_map(|path| path.strip_prefix(&prefix));
        Ok(below.filter(|path| !path.is_empty()).collect())
    })
    .await
}

pub(crate) async fn read(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    let read = Read::from_value(&asked.body).ok_or_else(malformed)?;
    let (states, minion) = (&server.states, &asked.minion);
    let known = states.contents.borrow_mut().get(minion, read.hash);
    let content = match known {
        Some(Content::Downloaded(url)) if states.downloads.cached(read.hash).is_none() => {
            find_again(&server, minion, Content::Downloaded(url), &read).await?
        }
        Some(content) => content,
        None => {
            find_again(&server, minion, place(&read.source).map_err(|_| changed())?, &read).await?
        }
    };
    let bytes = match content {
        Content::Rendered(bytes) => {
            let rest = usize::try_from(read.offset).ok().and_then(|offset| bytes.get(offset..));
            rest.unwrap_or_default().iter().take(read.length).copied().collect()
        }
        Content::Stored { env, path } if server.bridge().is_some() => {
            salt::piece(&server, minion, [&env, &path], &read).await?.ok_or_else(|| gone(&path))?
        }
        Content::Stored { env, path } => {
            let roots = states.setup().file_roots.clone();
            states.readers.run(minion, move || local_piece(&roots, &env, &path, &read)).await?
        }
        Content::Downloaded(_) => {
            let file = states.downloads.cached(read.hash).ok_or_else(changed)?;
            let unreadable = |error| format!("the master cannot read its download: {error}");
            states.readers.run(minion, move || piece(&file, &read).map_err(unreadable)).await?
        }
    };
    Ok(Value::Bytes(bytes))
}

/// After a restart, or once room was needed, contents are found by where they came from.
async fn find_again(
    server: &Rc<Server>,
    minion: &Rc<str>,
    place: Content,
    read: &Read,
) -> Result<Content, String> {
    loop {
        match find(server, minion, place.clone()).await? {
            // A download ends, by its limits of size and time.
            Found::Pending => {}
            Found::File { hash, .. } if hash == read.hash => return Ok(place),
            _ => return Err(changed()),
        }
    }
}

fn changed() -> String {
    "the source has changed, or the master no longer holds what it rendered; run this again".into()
}

//! `file.stat`, `file.list` and `file.read`: the file server as minions see it.

use std::{fs::File, io, os::unix::fs::FileExt, rc::Rc, sync::Arc};

use skosh_api::requests::{Found, Read, Source};
use skosh_data::{text::quoted, value::Value};
use skosh_sls::{CallbackError, Files, Roots, Stat, parse_salt_url};

use super::{
    Error, Services, Setup, contents::Content, downloads, main_thread::MainThread, salt,
    salt::SaltFiles,
};
use crate::hub::{MinionRequest, SaltMaster};

/// The longest URL or environment that a minion may name, in bytes.
const MAX_URL: usize = 8192;

/// Where one minion's `salt://` leads. Every method blocks.
pub(super) struct FileServer {
    setup: Arc<Setup>,
    files: Arc<dyn Files>,
}

impl FileServer {
    pub(super) fn new(
        setup: &Arc<Setup>,
        main_thread: &MainThread,
        salt_master: Option<SaltMaster>,
    ) -> Self {
        let files: Arc<dyn Files> = match setup.settings.salt.is_on() {
            true => Arc::new(SaltFiles { main_thread: main_thread.clone(), salt_master }),
            false => setup.file_roots.clone(),
        };
        Self { setup: setup.clone(), files }
    }
}

impl Files for FileServer {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        self.files.environments()
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError> {
        self.files.list(env)
    }

    fn links(&self, env: &str, directory: &str) -> Result<Vec<skosh_sls::Link>, CallbackError> {
        self.files.links(env, directory)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        self.files.read(env, path)
    }

    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError> {
        self.files.read_start(env, path, len)
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        self.files.hash(env, path)
    }

    fn download(&self, url: &str) -> Result<Vec<u8>, CallbackError> {
        Ok(downloads::text(&self.setup.settings.files, url).map_err(Error::Download)?)
    }
}

fn local_piece(roots: &Roots, env: &str, path: &str, read: &Read) -> Result<Vec<u8>, Error> {
    File::open(roots.locate(env, path).ok_or_else(|| Error::FileGone(path.into()))?)
        .and_then(|file| piece(&file, read))
        .map_err(|error| Error::FileUnreadable(path.into(), error))
}

fn piece(file: &File, read: &Read) -> io::Result<Vec<u8>> {
    let left = file.metadata()?.len().saturating_sub(read.offset);
    let mut bytes = vec![0; left.min(read.length as u64) as usize];
    file.read_exact_at(&mut bytes, read.offset).map(|()| bytes)
}

/// What a source names, before anything is looked up.
fn locate(Source { url, env }: &Source) -> Result<Content, Error> {
    if url.len().max(env.len()) > MAX_URL {
        return Err(Error::Invalid(format!("a source can be at most {MAX_URL} bytes long")));
    }
    match parse_salt_url(url, env) {
        Some(parsed) => Ok(parsed.map(|(env, path)| Content::Stored { env, path })?),
        None if url.starts_with("http://") || url.starts_with("https://") => {
            Ok(Content::Downloaded(url.clone()))
        }
        None => Err(Error::Invalid(format!(
            "{} is not a salt://, http:// or https:// URL",
            quoted(url)
        ))),
    }
}

async fn with_files<T: Send + 'static>(
    services: &Rc<Services>,
    asked: &MinionRequest,
    work: impl FnOnce(FileServer) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let (setup, salt_master) = (services.setup(), services.salt_master(asked));
    setup.check_support("cp.get_file")?;
    MainThread::work(services, &services.readers, &asked.minion, move |main_thread| {
        work(FileServer::new(&setup, &main_thread, salt_master))
    })
    .await
}

/// Looks a source up, and lets the minion read what is there.
async fn find(
    services: &Rc<Services>,
    asked: &MinionRequest,
    content: Content,
) -> Result<Found, Error> {
    let minion = &asked.minion;
    let found =
        match content.clone() {
            Content::Stored { env, path } => with_files(services, asked, move |files| {
                files.hash(&env, &path).map_err(Error::Files)
            })
            .await?
            .map_or(Found::Missing, |Stat { hash, size, mode }| Found::File { hash, size, mode }),
            Content::Downloaded(url) => {
                services.downloads.fetch(services.setup(), minion, &url).await?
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
    find(&services, &asked, locate(&source)?).await.map(Found::into_value)
}

pub(super) async fn list(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let source = Source::from_value(&asked.body).ok_or(Error::Malformed)?;
    let Content::Stored { env, path } = locate(&source)? else {
        return Err(Error::Invalid("only a salt:// folder can be listed".into()));
    };
    with_files(&services, &asked, move |files| {
        let prefix = if path.is_empty() { path } else { path + "/" };
        let all = files.list(&env).map_err(Error::Files)?;
        let below = all.iter().filter_map(|path| path.strip_prefix(&prefix));
        Ok(below.filter(|path| !path.is_empty()).collect())
    })
    .await
}

pub(super) async fn read(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let read = Read::from_value(&asked.body).ok_or(Error::Malformed)?;
    let minion = &asked.minion;
    let known = services.contents.borrow_mut().get(minion, read.hash);
    let content = match known {
        Some(Content::Downloaded(url)) if services.downloads.cached(read.hash).is_none() => {
            find_again(&services, &asked, Content::Downloaded(url), &read).await?
        }
        Some(content) => content,
        None => {
            find_again(
                &services,
                &asked,
                locate(&read.source).map_err(|_| Error::SourceChanged)?,
                &read,
            )
            .await?
        }
    };
    let bytes = match content {
        Content::Rendered(bytes) => {
            let rest = usize::try_from(read.offset).ok().and_then(|offset| bytes.get(offset..));
            rest.unwrap_or_default().iter().take(read.length).copied().collect()
        }
        Content::Stored { env, path } if services.bridge().is_some() => {
            salt::piece(&services, &asked, [&env, &path], &read)
                .await?
                .ok_or(Error::FileGone(path))?
        }
        Content::Stored { env, path } => {
            let roots = services.setup().file_roots.clone();
            services.readers.run(minion, move || local_piece(&roots, &env, &path, &read)).await?
        }
        Content::Downloaded(_) => {
            let file = services.downloads.cached(read.hash).ok_or(Error::SourceChanged)?;
            services
                .readers
                .run(minion, move || piece(&file, &read).map_err(Error::DownloadUnreadable))
                .await?
        }
    };
    Ok(Value::Bytes(bytes))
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
